/* Adds the leaves of a few trees to a block's sums, given every row's codes. Either a look-up fetches one
 * byte of the leaves of a whole vector of rows, or each leaf is loaded by itself. */
#include "../simd/slices.h"
#include "circuit_block.h"
#include "leaves.h"

#ifndef FLATWOOD_MODEL    /* Parameters, with examples for editors. */
#define SLICED_MIN_ROWS 0 /* the fewest rows that take the first way, or 0 for none */
#endif
STATIC_ASSERT(!SLICED_MIN_ROWS || (LEAF_BITS <= 8 && WIDTH == 1 && sizeof(leaf_t) == sizeof(sum_t)));

enum { LEAF_BYTES = sizeof(leaf_t), SLICE_VECTORS = SLICED_MIN_ROWS ? (LEAVES - 1) / VECTOR_BYTES + 1 : 1 };

enum { LOADING_ROWS = 8 }; /* that load their leaves together, so that their additions overlap */

typedef struct {
    codes found[GROUP];
    sum_t sums[BLOCK_ROWS * WIDTH] ALIGNED;
    bytes slices[GROUP][LEAF_BYTES][SLICE_VECTORS];
} leaf_scratch;

INLINE bool is_sliced(int count) { return SLICED_MIN_ROWS && count >= SLICED_MIN_ROWS; }

/* A row's WIDTH sums. */
INLINE const sum_t *sums_of(const leaf_scratch *s, int count, size_t row) {
    return s->sums + (is_sliced(count) ? joined_place(row, LEAF_BYTES) : row * WIDTH);
}

INLINE void start_block_sums(const sum_t *base, int count, leaf_scratch *s) {
    const int n_at_once = is_sliced(count) ? VECTOR_BYTES : LOADING_ROWS;
    for (int r = 0; r < ROUND_UP(count, n_at_once); r++)
        for (int i = 0; i < WIDTH; i++) s->sums[r * WIDTH + i] = base[i];
}

/* Slicing a tree again for each block costs little, and keeps a second table of leaves out of the file. This
 * reads past a small tree's leaves, for which the table ends in spare entries. */
INLINE void slice_leaves(const leaf_t *leaves, bytes (*slices)[SLICE_VECTORS]) {
    enum { N_VECTORS = (LEAVES * LEAF_BYTES - 1) / VECTOR_BYTES + 1 };
    for (int part = 0; part < SLICE_VECTORS; part++) {
        bytes v[LEAF_BYTES];
        UNROLLED_FOR (int i = 0; i < LEAF_BYTES; i++)
            v[i] = ((const loose_bytes *)leaves)[part * LEAF_BYTES + i % N_VECTORS];
        slice(v, LEAF_BYTES);
        UNROLLED_FOR (int i = 0; i < LEAF_BYTES; i++) slices[i][part] = v[i];
    }
}

INLINE void add_sliced_leaves(const int32_t *trees, int n_trees, int count, leaf_scratch *restrict s) {
    typedef VECTOR(sum_t, VECTOR_BYTES) sum_vector;
    for (int g = 0; g < n_trees; g++) slice_leaves(leaves_of(trees[g]), s->slices[g]);
    for (size_t r = 0; r < (size_t)count; r += VECTOR_BYTES) {
        sum_vector *sums = (sum_vector *)(s->sums + r), total[LEAF_BYTES];
        UNROLLED_FOR (int i = 0; i < LEAF_BYTES; i++) total[i] = sums[i];
        for (int g = 0; g < n_trees; g++) {
            const bytes code = *(const bytes *)(s->found[g].of_row + r);
            bytes v[LEAF_BYTES];
            UNROLLED_FOR (int i = 0; i < LEAF_BYTES; i++)
                v[i] = look_up((const uint8_t *)s->slices[g][i], MIN(LEAVES, 256), code);
            join(v, LEAF_BYTES);
            UNROLLED_FOR (int i = 0; i < LEAF_BYTES; i++) total[i] += (sum_vector)v[i];
        }
        UNROLLED_FOR (int i = 0; i < LEAF_BYTES; i++) sums[i] = total[i];
    }
}

INLINE void add_scalar_leaves(const leaf_t *const *leaves, int n_trees, const codes *found, int count,
                              sum_t *restrict sums) {
    for (size_t r = 0; r < (size_t)count; r += LOADING_ROWS) {
        sum_t total[LOADING_ROWS];
        UNROLLED_FOR (int i = 0; i < LOADING_ROWS; i++) total[i] = sums[r + i];
        UNROLLED_FOR (int g = 0; g < n_trees; g++)
            UNROLLED_FOR (int i = 0; i < LOADING_ROWS; i++) {
                /* Loads are the bottleneck, so one load brings four codes. */
                four_codes four;
                memcpy(&four, found[g].of_row + r + i / 4 * 4, sizeof four);
                const size_t code = (code_t)(four >> i % 4 * CODE_BITS);
                add_leaf(total + i, leaves[g] + code, NULL, 0);
                KEEP_IN_REGISTER(total[i]);
            }
        UNROLLED_FOR (int i = 0; i < LOADING_ROWS; i++) sums[r + i] = total[i];
    }
}

INLINE void add_loaded_leaves(const int32_t *trees, int n_trees, const codes *found, const features *x,
                              int count, sum_t *restrict sums) {
    const leaf_t *leaves[GROUP];
    UNROLLED_FOR (int g = 0; g < n_trees; g++) {
        leaves[g] = leaves_of(trees[g]);
        KEEP_SCALAR(leaves[g]);
    }
    if (WIDTH == 1 && !HAS_LINEAR_LEAVES) {
        add_scalar_leaves(leaves, n_trees, found, count, sums);
        return;
    }
    for (size_t r = 0; r < (size_t)count; r++)
        UNROLLED_FOR (int g = 0; g < n_trees; g++) {
            size_t code = found[g].of_row[r];
            KEEP_SCALAR(code);
            add_leaf(sums + r * WIDTH, leaves[g] + code * WIDTH, x, (int)r);
        }
}

/* Adds up to GROUP trees, in order. */
OUTLINE void add_group(const int32_t *trees, int n_trees, const features *x, int count, leaf_scratch *s) {
    if (is_sliced(count))
        add_sliced_leaves(trees, n_trees, count, s);
    else if (N_TREES >= GROUP && n_trees == GROUP)
        add_loaded_leaves(trees, GROUP, s->found, x, count, s->sums);
    else
        for (int g = 0; g < n_trees; g++) add_loaded_leaves(trees + g, 1, s->found + g, x, count, s->sums);
}

INLINE void prefetch_leaves(int tree, int count) {
    const size_t size = (size_t)LEAVES * WIDTH * LEAF_BYTES;
    if (!is_sliced(count) && count < 2 * LEAVES) return; /* few rows do not pay for it */
    UNROLLED_BY_8_FOR (size_t i = 0; i < size; i += CACHE_LINE)
        __builtin_prefetch((const char *)leaves_of(tree) + i);
}
