/* Finds a block's leaf codes with bitwise operations on planes of rows.
 *
 * Number a tree's leaves from left to right, and let mark[k] be the rows whose leaf is k or later.
 * Crossing mark k flips bit ctz(k) of a Gray code, so XORs of the marks give each row's leaf code.
 * docs/architecture.md works through an example.
 *
 * A plane has `size` bytes (see planes.h). A run is RUN neighbouring leaves, which share the high bits of
 * their codes: pass_run finds the low bits within each run, and cross_marks the high bits from whole runs. */
#include "circuit_tests.h"

#ifndef FLATWOOD_MODEL                /* Parameters, with examples for editors. */
typedef uint16_t test_t;              /* holds the number of any test */
extern const test_t split_table[];    /* as the two shapes below describe it */
extern const uint32_t split_starts[]; /* [N_TREES + 1] if FREE */
#define SPLITS_AHEAD 32               /* how early a split's test is prefetched */
#define SLOT_SCALE 8                  /* see `split` */
#endif
STATIC_ASSERT(N_TESTS - 1 <= (test_t)-1 && MIN_PLANE % SLOT_SCALE == 0);

enum { RUN_BITS = 3, RUN = 1 << RUN_BITS, MOST_RUNS = SHAPE == FREE ? MAX(1, LEAVES / RUN) : 1 };
enum { UNROLLED_RUNS = MIN(MOST_RUNS, 32) };

typedef struct {
    bits slots[(1 + MOST_RUNS * RUN) * MAX_PARTS], runs[MOST_RUNS * MAX_PARTS];
    /* For each bit of a code, a plane for each tree of the group. */
    bits code_planes[MAX(LEAF_BITS, 1)][GROUP * MAX_PARTS];
    test_scratch tests;
} code_scratch;

INLINE void start_block(const features *x, int count, code_scratch *s) { make_tests(x, count, &s->tests); }

/* Kept apart from the planes' address, so that adding the two is left to the load. */
INLINE size_t plane_offset(int size, size_t test) {
    size_t offset = test * size;
    KEEP_SCALAR(offset);
    return offset;
}

INLINE void store_code_planes(int size, const bits planes[CODE_BITS], size_t part, code_scratch *s) {
    UNROLLED_FOR (int bit = 0; bit < LEAF_BITS; bit++)
        store_part(size, s->code_planes[bit], part, planes[bit]);
}

#if SHAPE == FREE
/* A row passes a leaf if it goes right at any split that has the leaf on its left. With `test` the split
 * between leaves k and k + 1, and `last` the last leaf below that split,
 *
 *     passed[k] = test | passed[last]        mark[k + 1] = mark[k] & passed[k]
 *
 * A tree has one record for each leaf, from right to left, after padding up to a multiple of RUN. Record
 * i writes slot 1 + i, and slot 0 is empty. The table ends with SPLITS_AHEAD spare records. */
typedef struct {
    test_t test, last; /* a slot times SLOT_SCALE, which x86 addressing can scale to any size of plane */
} split;

/* Loads are the bottleneck, so one of them brings both fields. */
INLINE void load_split(const split *from, size_t *test, size_t *last) {
    uint64_t word = 0;
    memcpy(&word, from, sizeof(split));
    KEEP_SCALAR(word);
    *test = (test_t)word, *last = (size_t)(word >> 8 * sizeof(test_t));
}

/* Passes RUN leaves, and returns in `all` the rows that pass every one. `low` holds the low bits of the
 * codes that rows would have if the tree began with the leaves done so far. */
INLINE void pass_run(int size, const split *splits, const code_scratch *s, char *slots, bits *all,
                     bits (*low)[RUN_BITS]) {
    const int parts = parts_in(size);
    bits passed[RUN][MAX_PARTS];
    UNROLLED_FOR (int k = RUN - 1; k >= 0; k--, splits++, slots += size) {
        /* Smaller planes stay near enough, and asking for them costs more than it saves. */
        if (size == CACHE_LINE)
            __builtin_prefetch(s->tests.planes + (size_t)splits[SPLITS_AHEAD].test * size);
        size_t test_number, last_slot;
        load_split(splits, &test_number, &last_slot);
        const uint8_t *test = s->tests.planes + plane_offset(size, test_number);
        const char *last = (const char *)s->slots + last_slot * (size / SLOT_SCALE);
        UNROLLED_FOR (int p = 0; p < parts; p++) {
            passed[k][p] = load_part(size, test, p) | load_part(size, last, p);
            store_part(size, slots, p, passed[k][p]);
        }
        /* Neighbours join into pairs, fours and eights as soon as they are known, which spares registers. */
        UNROLLED_FOR (int p = 0; p < parts; p++) {
            UNROLLED_FOR (int bit = 0; bit < RUN_BITS; bit++) {
                if (k % (2 << bit)) continue;
                const bits left = passed[k][p];
                passed[k][p] &= passed[k + (1 << bit)][p];
                low[p][bit] = left ^ (passed[k][p] & low[p][bit]);
            }
            KEEP_IN_REGISTER(low[p][0]);
        }
    }
    UNROLLED_FOR (int p = 0; p < parts; p++) all[p] = passed[0][p];
}

/* `place` is the tree's in its group. */
INLINE void cross_marks(int size, int tree, size_t place, code_scratch *s) {
    const int parts = parts_in(size);
    const split *splits = (const split *)split_table + split_starts[tree];
    const split *end = (const split *)split_table + split_starts[tree + 1];
    bits *run = s->runs, low[MAX_PARTS][RUN_BITS] = {{NO_ROWS}};
    UNROLLED_FOR (int p = 0; p < parts; p++) s->slots[p] = NO_ROWS;
    for (char *slots = (char *)s->slots + size; splits < end;
         splits += RUN, slots += RUN * size, run += parts)
        pass_run(size, splits, s, slots, run, low);

    bits planes[MAX_PARTS][CODE_BITS], mark[MAX_PARTS];
    UNROLLED_FOR (int p = 0; p < parts; p++) {
        UNROLLED_FOR (int bit = 0; bit < CODE_BITS; bit++)
            planes[p][bit] = bit < RUN_BITS ? low[p][bit] : NO_ROWS;
        mark[p] = ALL_ROWS;
    }
    /* Unrolled, so that each mark flips a bit that is known, and in a register. */
    for (int first = 0; first < MOST_RUNS && run > s->runs; first += UNROLLED_RUNS)
        UNROLLED_FOR (int k = 1; k <= UNROLLED_RUNS; k++) {
            if (k == MOST_RUNS || (run -= parts) == s->runs) break;
            UNROLLED_FOR (int p = 0; p < parts; p++) {
                mark[p] &= run[p];
                planes[p][RUN_BITS + __builtin_ctz(k < UNROLLED_RUNS ? k : first + k)] ^= mark[p];
            }
        }
    UNROLLED_FOR (int p = 0; p < parts; p++) store_code_planes(size, planes[p], place * parts + p, s);
}

#else
/* A split that divides the leaves from `low` up to `high` at `cut` is
 *
 *     mark[cut] = mark[high] | (mark[low] & test)
 *
 * The table lists each tree's tests depth first, which keeps few marks alive at a time. */
INLINE void cross_marks(int size, int tree, size_t place, code_scratch *s) {
    const int parts = parts_in(size);
    const test_t *test = split_table + (size_t)tree * (LEAVES - 1);
    bits planes[MAX_PARTS][CODE_BITS] = {{NO_ROWS}}, mark[MAX_PARTS][LEAVES + 1];
    UNROLLED_FOR (int p = 0; p < parts; p++) mark[p][0] = ALL_ROWS, mark[p][LEAVES] = NO_ROWS;
    UNROLLED_FOR (int low = 0; low < LEAVES; low += 2)
        UNROLLED_FOR (int bit = LEAF_BITS - 1; bit >= 0; bit--) {
            if (low % (2 << bit)) continue;
            const int cut = low + (1 << bit), high = low + (2 << bit);
            const uint8_t *plane = s->tests.planes + plane_offset(size, *test++);
            UNROLLED_FOR (int p = 0; p < parts; p++) {
                mark[p][cut] = mark[p][high] | (mark[p][low] & load_part(size, plane, p));
                bits flipped = planes[p][bit] ^ mark[p][cut];
                KEEP_IN_REGISTER(flipped); /* or every XOR is put off, and every mark stored until then */
                planes[p][bit] = flipped;
            }
        }
    UNROLLED_FOR (int p = 0; p < parts; p++) store_code_planes(size, planes[p], place * parts + p, s);
}

#endif

INLINE void cross_group_marks(int size, int first, int n_trees, code_scratch *s) {
    for (int g = 0; g < n_trees; g++) cross_marks(size, first + g, g, s);
}

/* Stores the codes that came of vector `v` of the group's code planes, which several trees may share. */
INLINE void store_group_codes(int size, size_t v, const bits low[8], const bits high[8], codes *to) {
    const size_t n = part_size(size), parts = parts_in(size), in_vector = VECTOR_BYTES / n;
    UNROLLED_FOR (size_t k = 0; k < in_vector; k++) {
        const size_t part = v * in_vector + k;
        code_t *rows = to[part / parts].of_row + part % parts * 8 * n;
        UNROLLED_FOR (int i = 0; i < 8; i++)
            store_codes((bytes)low[i], (bytes)high[i], k * n, n, rows + i * n);
    }
}

OUTLINE void find_codes(int first, int n_trees, int count, code_scratch *s, codes *restrict to) {
    const int size = plane_size(count);
    WITH_CONSTANT_SIZE(size, cross_group_marks, first, n_trees, s);
    /* A last vector that is not full gives codes to trees past `n_trees`, which nothing reads. */
    for (int v = 0; v * VECTOR_BYTES < n_trees * size; v++) {
        bits planes[CODE_BITS] = {NO_ROWS};
        UNROLLED_FOR (int bit = 0; bit < LEAF_BITS; bit++) planes[bit] = s->code_planes[bit][v];
        UNROLLED_FOR (int b = 0; b < CODE_BYTES; b++) transpose_bits(planes + 8 * b);
        WITH_CONSTANT_SIZE(size, store_group_codes, v, planes, planes + CODE_BITS - 8, to);
    }
}
