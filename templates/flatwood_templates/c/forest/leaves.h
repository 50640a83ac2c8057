/* What the forest kernels do with the leaves they find. Plain C99.
 *
 * Every output's sum takes its trees in their stored order, as the source library does. */
#ifndef FLATWOOD_LEAVES_H
#define FLATWOOD_LEAVES_H

#include "../steps/columns.h"

#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#define N_TREES 100
#define WIDTH 1 /* the values in a leaf */
typedef double leaf_t;
typedef double sum_t;
extern const leaf_t leaf_values[];    /* [entries][WIDTH] */
extern const uint32_t leaf_starts[];  /* [N_TREES] the entry of each tree's leaf code 0 */
extern const int32_t tree_outputs[];  /* [N_TREES] the first output that each adds to */
extern const sum_t base_scores[];     /* [N_OUTPUTS] */
#define HAS_LINEAR_LEAVES 0           /* then a leaf's value serves only rows that lack one of its features */
extern const double leaf_constants[]; /* [entries] */
extern const int32_t term_starts[];   /* [entries + 1] */
extern const int32_t term_features[]; /* [terms] */
extern const double term_weights[];   /* [terms] */
#endif
STATIC_ASSERT(N_TREES >= 1 && N_OUTPUTS % WIDTH == 0);
STATIC_ASSERT(!HAS_LINEAR_LEAVES || WIDTH == 1);

INLINE const leaf_t *leaves_of(int tree) { return leaf_values + (size_t)leaf_starts[tree] * WIDTH; }

INLINE int output_of(int tree) { return N_OUTPUTS == WIDTH ? 0 : tree_outputs[tree]; }

#if HAS_LINEAR_LEAVES
INLINE double linear_leaf(size_t entry, const features *x, int row) {
    double total = leaf_constants[entry];
    bool missing = false;
    for (int32_t term = term_starts[entry]; term < term_starts[entry + 1]; term++) {
        double value = feature_at(x, row, term_features[term]);
        missing |= isnan(value) != 0;
        total += term_weights[term] * value;
    }
    return missing ? leaf_values[entry] : total;
}
#endif

/* Adds a leaf to WIDTH sums. Only linear leaves look at the row. */
INLINE void add_leaf(sum_t *restrict sums, const leaf_t *restrict leaf, const features *x, int row) {
#if HAS_LINEAR_LEAVES
    sums[0] = (sum_t)(sums[0] + linear_leaf((size_t)(leaf - leaf_values), x, row));
#else
    (void)x, (void)row;
    for (int i = 0; i < WIDTH; i++) sums[i] = (sum_t)(sums[i] + leaf[i]);
#endif
}

INLINE void start_sums(sum_t *sums) {
    for (int i = 0; i < N_OUTPUTS; i++) sums[i] = base_scores[i];
}

INLINE void store_sums(const chunk *work, int row, const sum_t *sums) {
    for (int i = 0; i < N_OUTPUTS; i++) scores_of(work, row)[i] = sums[i];
}

#endif
