/* What the forest kernels do with the leaves they find. Plain C99.
 *
 * Tree t's leaves are entries of leaf_values, [entries][WIDTH], counted from leaf_starts[t].
 * Every output's sum takes its trees in their stored order, as the source library does. */
#ifndef FLATWOOD_LEAVES_H
#define FLATWOOD_LEAVES_H

#include "../steps/columns.h"

INLINE const leaf_t *leaves_of(int tree) { return leaf_values + (size_t)leaf_starts[tree] * WIDTH; }

INLINE int output_of(int tree) { return N_OUTPUTS == WIDTH ? 0 : tree_outputs[tree]; }

#if LINEAR_LEAVES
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
#if LINEAR_LEAVES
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

/* A category feature holds a class: 1 for values in none of its sets, and 2 or more for the others. */
INLINE uint32_t class_of(double feature) { return isnan(feature) ? 0 : (uint32_t)feature; }

#if N_SET_FEATURES
/* A set is the run of set_bits from its offset, one bit for each class. */
INLINE bool has_bit(uint32_t position) { return set_bits[position / 32] >> position % 32 & 1; }
#endif

#endif
