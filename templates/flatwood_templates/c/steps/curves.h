/* The steps that search ascending edges, for `lanes` rows at once. See steps.h for the layout of `v`. Plain
 * C99. */
#ifndef FLATWOOD_CURVES_H
#define FLATWOOD_CURVES_H

#include "lookups.h"

/* For each x, the last edge that is not above it, or else 0. The rows' searches overlap, and do not branch.
 */
INLINE void find_edges(const double *x, int lanes, const double *edges, int count, int64_t *restrict at) {
    for (int r = 0; r < lanes; r++) at[r] = 0;
    for (int64_t span = count; span > 1; span -= span / 2)
        for (int r = 0; r < lanes; r++) at[r] += -(int64_t)(edges[at[r] + span / 2] <= x[r]) & (span / 2);
}

/* Each source has `n_variants` tables. `choices` says where in `v` the variant is, if there are several. */
INLINE void run_staircases(double *v, int lanes, int first_result, int count, const int32_t *sources,
                           int n_variants, const int32_t *choices, const int32_t *offsets,
                           const double *edges, const double *values, const double *missing) {
    for (int i = 0; i < count; i++) {
        const int table = i * n_variants + (n_variants > 1 ? (int)v[(size_t)choices[i] * lanes] : 0);
        const double *x = v + (size_t)sources[i] * lanes, *own = values + offsets[table];
        double *restrict to = v + (size_t)(first_result + i) * lanes;
        int64_t at[MAX_LANES];
        find_edges(x, lanes, edges + offsets[table], offsets[table + 1] - offsets[table], at);
        for (int r = 0; r < lanes; r++) to[r] = isnan(x[r]) ? missing[table] : own[at[r]];
    }
}

/* `curves` are [count][3][n_knots]: the knots, their values, and the slopes that follow them. */
INLINE void run_interpolations(double *v, int lanes, int first_result, int count, const int32_t *sources,
                               int n_knots, const double *curves) {
    for (int i = 0; i < count; i++, curves += 3 * n_knots) {
        const double *x = v + (size_t)sources[i] * lanes, *values = curves + n_knots,
                     *slopes = values + n_knots;
        double *restrict to = v + (size_t)(first_result + i) * lanes;
        int64_t at[MAX_LANES];
        find_edges(x, lanes, curves, n_knots, at);
        for (int r = 0; r < lanes; r++) {
            const double knot = curves[at[r]], value = values[at[r]],
                         line = slopes[at[r]] * (x[r] - knot) + value;
            to[r] = ((x[r] <= knot) | (x[r] >= curves[n_knots - 1])) ? value : line;
        }
    }
}

#endif
