/* The circuit: scores a block of rows at once, with bitwise operations on planes of rows.
 *
 * Number a tree's leaves from left to right, and let mark[k] be the rows whose leaf is k or later.
 * A split that divides the leaves from `low` up to `high` at `cut` is then
 *
 *     mark[cut] = mark[high] | (mark[low] & test)
 *
 * Crossing mark k flips bit ctz(k) of a Gray code, so XORs of the marks give each row's leaf code.
 * Trees come in three shapes, of which the lowering picks one for the forest:
 *
 *   FREE       any tree: a table lists the splits, parents first
 *   FULL       padded to LEAF_BITS levels: the splits are known here, and the marks stay in registers
 *   SYMMETRIC  one test for each level: the tests are the code */
#include "circuit_tests.h"

#define FREE 0
#define FULL 1
#define SYMMETRIC 2

enum { LEAVES = 1 << LEAF_BITS, CODE_BYTES = LEAF_BITS > 8 ? 2 : 1, CODE_BITS = 8 * CODE_BYTES, GROUP = 8 };

/* Each row's leaf code in one tree, low bytes apart from high bytes. */
typedef struct {
    uint8_t byte[CODE_BYTES][BLOCK_ROWS] ALIGNED;
} codes;

typedef struct {
    codes found[GROUP];
    bits marks[(SHAPE == FREE ? MAX(LEAVES, 8) + 2 : 1) * MAX_PARTS];
    sum_t sums[BLOCK_ROWS * WIDTH] ALIGNED;
    test_scratch columns;
    bits tests[(size_t)N_TESTS * MAX_PARTS];
    double room[];
} circuit_scratch;

INLINE size_t circuit_scratch_size(int n_rows) {
    return sizeof(circuit_scratch) + FEATURE_ROOM(MIN(n_rows, BLOCK_ROWS)) * sizeof(double);
}

INLINE void store_codes(bits planes[CODE_BITS], int part, codes *to) {
    UNROLLED_FOR (int b = 0; b < CODE_BYTES; b++) {
        transpose_bits(planes + 8 * b);
        UNROLLED_FOR (int i = 0; i < 8; i++) ((bits *)to->byte[b])[8 * part + i] = planes[8 * b + i];
    }
}

#if SHAPE == FREE
/* Split i writes slot 2 + i, after a slot of all rows and one of none: a store whose address had to be
 * loaded would hold up the loads behind it. Record k also says which slot holds mark k. Slots are
 * stored times 8, which x86 addressing can scale to any size of plane. */
typedef struct {
    test_t test;
    uint16_t low, high, mark;
} split;

/* Loads are the bottleneck, so one of them brings all the fields. */
INLINE split load_split(const split *from) {
    if (sizeof(split) != sizeof(uint64_t)) return *from;
    uint64_t word;
    memcpy(&word, from, sizeof word);
    KEEP_SCALAR(word);
    return (split){(uint16_t)word, (uint32_t)word >> 16, (uint16_t)(word >> 32), 0};
}

INLINE const bits *slot_at(const bits *slots, size_t scaled, int parts) {
    return (const bits *)((const char *)slots + scaled * (size_t)(parts * VECTOR_BYTES / 8));
}

/* A tree's records are padded to a multiple of 8, and the table ends with SPLITS_AHEAD spare ones. */
INLINE void find_codes(int tree, const bits *restrict tests, int parts, bits *restrict slots, codes *to) {
    const split *splits = (const split *)split_table + split_starts[tree];
    const split *end = (const split *)split_table + split_starts[tree + 1];
    UNROLLED_FOR (int p = 0; p < parts; p++) slots[p] = ALL_ROWS, slots[parts + p] = NO_ROWS;
    bits *cut = slots + 2 * parts;
    for (const split *eight = splits; eight < end; eight += 8)
        UNROLLED_FOR (int i = 0; i < 8; i++, cut += parts) {
            __builtin_prefetch(tests + (size_t)eight[i + SPLITS_AHEAD].test * parts);
            const split s = load_split(eight + i);
            const bits *test = tests + (size_t)s.test * parts;
            const bits *low = slot_at(slots, s.low, parts), *high = slot_at(slots, s.high, parts);
            UNROLLED_FOR (int p = 0; p < parts; p++) cut[p] = high[p] | (low[p] & test[p]);
        }

    bits planes[MAX_PARTS][CODE_BITS] = {{NO_ROWS}};
    for (const split *eight = splits; eight < end; eight += 8)
        UNROLLED_FOR (int k = 1; k < 8; k++)
            UNROLLED_FOR (int p = 0; p < parts; p++)
                planes[p][__builtin_ctz(k)] ^= slot_at(slots, eight[k].mark, parts)[p];
    UNROLLED_FOR (int bit = 3; bit < LEAF_BITS; bit++)
        for (ptrdiff_t k = 1 << bit; k < end - splits; k += 2 << bit)
            UNROLLED_FOR (int p = 0; p < parts; p++)
                planes[p][bit] ^= slot_at(slots, splits[k].mark, parts)[p];
    UNROLLED_FOR (int p = 0; p < parts; p++) store_codes(planes[p], p, to);
}

#elif SHAPE == FULL
/* The table lists each tree's tests depth first, which keeps few marks alive at a time. */
INLINE void find_codes(int tree, const bits *restrict tests, int parts, bits *restrict marks, codes *to) {
    (void)marks;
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
        store_codes(planes, p, to);
    }
}

#else
INLINE void find_codes(int tree, const bits *restrict tests, int parts, bits *restrict marks, codes *to) {
    (void)marks;
    const test_t *test = split_table + (size_t)tree * LEAF_BITS;
    for (int p = 0; p < parts; p++) {
        bits planes[CODE_BITS] = {NO_ROWS};
        UNROLLED_FOR (int bit = 0; bit < LEAF_BITS; bit++) planes[bit] = tests[(size_t)test[bit] * parts + p];
        store_codes(planes, p, to);
    }
}
#endif

INLINE size_t code_of(const codes *found, size_t row) {
    size_t code = found->byte[0][row];
    if (CODE_BYTES == 2) code |= (size_t)found->byte[CODE_BYTES - 1][row] << 8;
    KEEP_SCALAR(code);
    return code;
}

/* Adds `n_trees` trees to the sums of eight rows at a time, whose additions overlap. */
INLINE void add_scalar_leaves(const leaf_t *const *leaves, int n_trees, const codes *found, int count,
                              sum_t *restrict sums) {
    for (size_t r = 0; r < (size_t)count; r += 8) {
        sum_t total[8];
        UNROLLED_FOR (int i = 0; i < 8; i++) total[i] = sums[r + i];
        UNROLLED_FOR (int g = 0; g < n_trees; g++)
            UNROLLED_FOR (int i = 0; i < 8; i++) {
                /* Loads are the bottleneck, so one load brings four codes. */
                uint32_t four;
                memcpy(&four, found[g].byte[0] + r + i / 4 * 4, sizeof four);
                const size_t code =
                    CODE_BYTES == 1 ? (uint8_t)(four >> i % 4 * 8) : code_of(found + g, r + i);
                add_leaf(total + i, leaves[g] + code, NULL, 0);
                KEEP_SCALAR_FLOAT(total[i]);
            }
        UNROLLED_FOR (int i = 0; i < 8; i++) sums[r + i] = total[i];
    }
}

/* Adds `n_trees` trees, from position `first` in the circuit's order, to every row's sums. */
INLINE void add_trees(int first, int n_trees, const codes *found, const features *x, int count,
                      sum_t *restrict sums) {
    const leaf_t *leaves[GROUP];
    UNROLLED_FOR (int g = 0; g < n_trees; g++) {
        leaves[g] = leaves_of(tree_order[first + g]);
        KEEP_SCALAR(leaves[g]);
    }
    if (WIDTH == 1 && !LINEAR_LEAVES) {
        add_scalar_leaves(leaves, n_trees, found, count, sums);
        return;
    }
    for (size_t r = 0; r < (size_t)count; r++)
        UNROLLED_FOR (int g = 0; g < n_trees; g++)
            add_leaf(sums + r * WIDTH, leaves[g] + code_of(found + g, r) * WIDTH, x, (int)r);
}

OUTLINE void add_group(int first, int n_trees, const features *x, int count, circuit_scratch *s) {
    if (N_TREES >= GROUP && n_trees == GROUP)
        add_trees(first, GROUP, s->found, x, count, s->sums);
    else
        for (int g = 0; g < n_trees; g++) add_trees(first + g, 1, s->found + g, x, count, s->sums);
}

INLINE void prefetch_leaves(int position, int count) {
    const size_t size = (size_t)LEAVES * WIDTH * sizeof(leaf_t);
    if (size > (size_t)count * CACHE_LINE) return; /* the rows would not use most of the lines */
    const char *leaves = (const char *)leaves_of(tree_order[position]);
#pragma GCC unroll 8
    for (size_t i = 0; i < size; i += CACHE_LINE) __builtin_prefetch(leaves + i);
}

/* Trees are ordered by output: those of output bundle b are bundle_starts[b] up to bundle_starts[b + 1]. */
INLINE void run_block(const features *x, int count, int parts, circuit_scratch *s, double *scores) {
    make_tests(x, count, parts, &s->columns, s->tests);
    for (int bundle = 0; bundle < N_OUTPUTS / WIDTH; bundle++) {
        for (int r = 0; r < ROUND_UP(count, 8); r++)
            for (int i = 0; i < WIDTH; i++) s->sums[r * WIDTH + i] = base_scores[bundle * WIDTH + i];
        for (int first = bundle_starts[bundle], end = bundle_starts[bundle + 1]; first < end;
             first += GROUP) {
            const int n_trees = MIN(GROUP, end - first);
            for (int g = 0; g < n_trees; g++) {
                prefetch_leaves(first + g, count);
                find_codes(first + g, s->tests, parts, s->marks, s->found + g);
            }
            add_group(first, n_trees, x, count, s);
        }
        for (size_t r = 0; r < (size_t)count; r++)
            for (int i = 0; i < WIDTH; i++)
                scores[r * N_SCORES + bundle * WIDTH + i] = s->sums[r * WIDTH + i];
    }
}

/* Scores up to BLOCK_ROWS rows, from row `start` of the chunk. */
OUTLINE flatwood_status circuit_score(chunk *work, int start, int count) {
    circuit_scratch *s = work->scratch;
    features x;
    flatwood_status status = load_screened_features(work, start, count, true, s->room, &x);
    if (status) return status;
    if (MAX_PARTS > 1 && count > PART_ROWS)
        run_block(&x, count, MAX_PARTS, s, scores_of(work, start));
    else
        run_block(&x, count, 1, s, scores_of(work, start));
    return FLATWOOD_OK;
}
