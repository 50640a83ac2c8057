/* The circuit: scores a block of rows at once. It finds every row's leaf code in a few trees, with
 * operations on vectors of rows, and then adds those leaves. */
#include "leaves.h"
#include "shapes.h"

#ifndef FLATWOOD_MODEL                /* Parameters, with examples for editors. */
extern const int32_t tree_order[];    /* [N_TREES] by output; the circuit's tables are in this order */
extern const int32_t bundle_starts[]; /* [N_OUTPUTS / WIDTH + 1] the trees that add to the same outputs */
#endif

#if SHAPE == SYMMETRIC
#include "circuit_symmetric.h"
#else
#include "circuit_marks.h"
#endif

enum { GROUP = 8 };

typedef struct {
    codes found[GROUP];
    sum_t sums[BLOCK_ROWS * WIDTH] ALIGNED;
    code_scratch finding;
    double room[];
} circuit_scratch;

INLINE size_t circuit_scratch_size(int n_rows) {
    return sizeof(circuit_scratch) + FEATURE_ROOM(MIN(n_rows, BLOCK_ROWS)) * sizeof(double);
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
                four_codes four;
                memcpy(&four, found[g].of_row + r + i / 4 * 4, sizeof four);
                const size_t code = (code_t)(four >> i % 4 * CODE_BITS);
                add_leaf(total + i, leaves[g] + code, NULL, 0);
                KEEP_IN_REGISTER(total[i]);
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
    UNROLLED_BY_8_FOR (size_t i = 0; i < size; i += CACHE_LINE) __builtin_prefetch(leaves + i);
}

INLINE void run_block(const features *x, int count, int parts, circuit_scratch *s, double *scores) {
    start_block(x, count, parts, &s->finding);
    for (int bundle = 0; bundle < N_OUTPUTS / WIDTH; bundle++) {
        for (int r = 0; r < ROUND_UP(count, 8); r++)
            for (int i = 0; i < WIDTH; i++) s->sums[r * WIDTH + i] = base_scores[bundle * WIDTH + i];
        for (int first = bundle_starts[bundle], end = bundle_starts[bundle + 1]; first < end;
             first += GROUP) {
            const int n_trees = MIN(GROUP, end - first);
            for (int g = 0; g < n_trees; g++) {
                prefetch_leaves(first + g, count);
                find_codes(first + g, count, parts, &s->finding, s->found + g);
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
    if (SHAPE != SYMMETRIC && MAX_PARTS > 1 && count > PART_ROWS)
        run_block(&x, count, MAX_PARTS, s, scores_of(work, start));
    else
        run_block(&x, count, 1, s, scores_of(work, start));
    return FLATWOOD_OK;
}
