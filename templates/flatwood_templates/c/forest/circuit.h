/* The circuit: scores a block of rows at once. It finds every row's leaf code in a few trees, with
 * operations on vectors of rows, and then adds those leaves. */
#include "circuit_leaves.h"

#ifndef FLATWOOD_MODEL                /* Parameters, with examples for editors. */
extern const int32_t tree_order[];    /* [N_TREES] by output; the circuit's tables are in this order */
extern const int32_t bundle_starts[]; /* [N_OUTPUTS / WIDTH + 1] the trees that add to the same outputs */
#endif

#if SHAPE == SYMMETRIC
#include "circuit_symmetric.h"
#else
#include "circuit_marks.h"
#endif

typedef struct {
    leaf_scratch adding;
    code_scratch finding;
    double room[];
} circuit_scratch;

INLINE size_t circuit_scratch_size(int n_rows) {
    return sizeof(circuit_scratch) + FEATURE_ROOM(MIN(n_rows, BLOCK_ROWS)) * sizeof(double);
}

/* Scores up to BLOCK_ROWS rows, from row `start` of the chunk. */
OUTLINE flatwood_status circuit_score(chunk *work, int start, int count) {
    circuit_scratch *s = work->scratch;
    features x;
    flatwood_status status = load_screened_features(work, start, count, true, s->room, &x);
    if (status) return status;
    start_block(&x, count, &s->finding);
    for (int bundle = 0; bundle < N_OUTPUTS / WIDTH; bundle++) {
        start_block_sums(base_scores + bundle * WIDTH, count, &s->adding);
        for (int first = bundle_starts[bundle], end = bundle_starts[bundle + 1]; first < end;
             first += GROUP) {
            const int n_trees = MIN(GROUP, end - first);
            for (int g = 0; g < n_trees; g++) prefetch_leaves(tree_order[first + g], count);
            find_codes(first, n_trees, count, &s->finding, s->adding.found);
            add_group(tree_order + first, n_trees, &x, count, &s->adding);
        }
        for (int r = 0; r < count; r++)
            for (int i = 0; i < WIDTH; i++)
                scores_of(work, start + r)[bundle * WIDTH + i] = sums_of(&s->adding, count, r)[i];
    }
    return FLATWOOD_OK;
}
