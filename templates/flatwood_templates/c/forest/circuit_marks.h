/* Finds a block's leaf codes with bitwise operations on planes of rows.
 *
 * Number a tree's leaves from left to right, and let mark[k] be the rows whose leaf is k or later.
 * Crossing mark k flips bit ctz(k) of a Gray code, so XORs of the marks give each row's leaf code.
 * docs/architecture.md works through an example.
 *
 * A plane is `parts` vectors (see planes.h). A run is RUN neighbouring leaves, which share the high bits of
 * their codes: pass_run finds the low bits within each run, and find_codes the high bits from whole runs. */
#include "circuit_tests.h"

#ifndef FLATWOOD_MODEL                /* Parameters, with examples for editors. */
typedef uint16_t test_t;              /* holds the number of any test */
extern const test_t split_table[];    /* as the two shapes below describe it */
extern const uint32_t split_starts[]; /* [N_TREES + 1] if FREE */
#define SPLITS_AHEAD 32               /* how early a split's test is prefetched */
#define SLOT_SCALE 8                  /* see `split` */
#endif
STATIC_ASSERT(N_TESTS - 1 <= (test_t)-1 && VECTOR_BYTES % SLOT_SCALE == 0);

enum { RUN_BITS = 3, RUN = 1 << RUN_BITS, MOST_RUNS = SHAPE == FREE ? MAX(1, LEAVES / RUN) : 1 };

typedef struct {
    bits slots[(1 + MOST_RUNS * RUN) * MAX_PARTS], runs[MOST_RUNS * MAX_PARTS];
    test_scratch making;
    bits tests[(size_t)N_TESTS * MAX_PARTS];
} code_scratch;

INLINE void start_block(const features *x, int count, int parts, code_scratch *s) {
    make_tests(x, count, parts, &s->making, s->tests);
}

INLINE void store_planes(bits planes[CODE_BITS], int part, codes *to) {
    UNROLLED_FOR (int b = 0; b < CODE_BYTES; b++) transpose_bits(planes + 8 * b);
    UNROLLED_FOR (int i = 0; i < 8; i++)
        store_codes((bytes)planes[i], (bytes)planes[CODE_BITS - 8 + i], (size_t)(8 * part + i), to);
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
INLINE split load_split(const split *from) {
    uint64_t word = 0;
    memcpy(&word, from, sizeof(split));
    KEEP_SCALAR(word);
    return (split){(test_t)word, (test_t)(word >> 8 * sizeof(test_t))};
}

/* Passes RUN leaves, and returns in `all` the rows that pass every one. `low` holds the low bits of the
 * codes that rows would have if the tree began with the leaves done so far. */
INLINE void pass_run(const split *splits, const code_scratch *s, int parts, bits *slot, bits *all,
                     bits (*low)[RUN_BITS]) {
    bits passed[RUN][MAX_PARTS];
    UNROLLED_FOR (int k = RUN - 1; k >= 0; k--, splits++, slot += parts) {
        __builtin_prefetch(s->tests + (size_t)splits[SPLITS_AHEAD].test * parts);
        const split next = load_split(splits);
        size_t test_offset = (size_t)next.test * parts * VECTOR_BYTES;
        KEEP_SCALAR(test_offset);
        const bits *test = (const bits *)((const char *)s->tests + test_offset);
        const bits *last =
            (const bits *)((const char *)s->slots + (size_t)next.last * parts * (VECTOR_BYTES / SLOT_SCALE));
        UNROLLED_FOR (int p = 0; p < parts; p++) slot[p] = passed[k][p] = test[p] | last[p];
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

INLINE void find_codes(int tree, int count, int parts, code_scratch *s, codes *to) {
    (void)count;
    const split *splits = (const split *)split_table + split_starts[tree];
    const split *end = (const split *)split_table + split_starts[tree + 1];
    bits *run = s->runs, low[MAX_PARTS][RUN_BITS] = {{NO_ROWS}};
    UNROLLED_FOR (int p = 0; p < parts; p++) s->slots[p] = NO_ROWS;
    for (bits *slot = s->slots + parts; splits < end; splits += RUN, slot += RUN * parts, run += parts)
        pass_run(splits, s, parts, slot, run, low);

    bits planes[MAX_PARTS][CODE_BITS], mark[MAX_PARTS];
    UNROLLED_FOR (int p = 0; p < parts; p++) {
        UNROLLED_FOR (int bit = 0; bit < CODE_BITS; bit++)
            planes[p][bit] = bit < RUN_BITS ? low[p][bit] : NO_ROWS;
        mark[p] = ALL_ROWS;
    }
    for (unsigned k = RUN; (run -= parts) > s->runs; k += RUN)
        UNROLLED_FOR (int p = 0; p < parts; p++) {
            mark[p] &= run[p];
            planes[p][__builtin_ctz(k)] ^= mark[p];
        }
    UNROLLED_FOR (int p = 0; p < parts; p++) store_planes(planes[p], p, to);
}

#else
/* A split that divides the leaves from `low` up to `high` at `cut` is
 *
 *     mark[cut] = mark[high] | (mark[low] & test)
 *
 * The table lists each tree's tests depth first, which keeps few marks alive at a time. */
INLINE void find_codes(int tree, int count, int parts, code_scratch *s, codes *to) {
    (void)count;
    const bits *restrict tests = s->tests;
    for (int p = 0; p < parts; p++) {
        const test_t *test = split_table + (size_t)tree * (LEAVES - 1);
        bits planes[CODE_BITS] = {NO_ROWS}, mark[LEAVES + 1];
        mark[0] = ALL_ROWS, mark[LEAVES] = NO_ROWS;
        UNROLLED_FOR (int low = 0; low < LEAVES; low += 2)
            UNROLLED_FOR (int bit = LEAF_BITS - 1; bit >= 0; bit--) {
                if (low % (2 << bit)) continue;
                const int cut = low + (1 << bit), high = low + (2 << bit);
                mark[cut] = mark[high] | (mark[low] & tests[(size_t)*test++ * parts + p]);
                planes[bit] ^= mark[cut];
            }
        store_planes(planes, p, to);
    }
}

#endif
