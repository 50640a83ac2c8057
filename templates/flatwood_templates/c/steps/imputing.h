/* The steps of flatwood/ir/imputing.py, for `lanes` rows at once. See steps.h for the layout of `v`. Plain
 * C99.
 *
 * Their `n` results start as copies of the sources, at `filled`. Only rows with NaN get any more work. */
#ifndef FLATWOOD_IMPUTING_H
#define FLATWOOD_IMPUTING_H

#include "../api/common.h"

enum { DONOR_BLOCK = 32 };

INLINE bool has_nan(const double *filled, int stride, int n) {
    int64_t any = 0;
    for (int i = 0; i < n; i++) any |= filled[i * stride] != filled[i * stride];
    return any != 0;
}

/* Writes the distances of a block of donors, [n][DONOR_BLOCK], to one row. */
INLINE void measure_block(const double *row, int n, const double *restrict block,
                          double *restrict distances) {
    double sums[DONOR_BLOCK] = {0}, counts[DONOR_BLOCK] = {0};
    for (int i = 0; i < n; i++, block += DONOR_BLOCK) {
        const double x = row[i];
        if (isnan(x)) continue;
        for (int d = 0; d < DONOR_BLOCK; d++) {
            /* A gap of NaN adds 0 to both. GCC does not vectorise this if it is written as a test for NaN. */
            const double gap = x - block[d], square = gap * gap;
            sums[d] += MAX(square, 0.0);
            counts[d] += square + 1 > 0;
        }
    }
    for (int d = 0; d < DONOR_BLOCK; d++) distances[d] = sums[d] / counts[d];
}

/* `nearest` has k ascending distances, which start as infinite, and then their donors' values. */
INLINE void admit_block(double *restrict nearest, int k, const double *distances, const double *values) {
    int64_t any = 0;
    for (int d = 0; d < DONOR_BLOCK; d++) any |= distances[d] < nearest[k - 1];
    for (int d = 0; any && d < DONOR_BLOCK; d++) {
        if (!(distances[d] < nearest[k - 1]) || isnan(values[d])) continue;
        int at = k - 1;
        for (; at && nearest[at - 1] > distances[d]; at--)
            nearest[at] = nearest[at - 1], nearest[k + at] = nearest[k + at - 1];
        nearest[at] = distances[d], nearest[k + at] = values[d];
    }
}

INLINE double mean_of_nearest(const double *nearest, const double *values, int k, bool by_distance) {
    double total = 0, weights = 0;
    for (int i = 0; i < k && nearest[i] < INFINITY; i++) {
        const double weight = !by_distance ? 1 : nearest[0] == 0 ? nearest[i] == 0 : 1 / sqrt(nearest[i]);
        total += weight * values[i], weights += weight;
    }
    return total / weights;
}

/* Whether a donor within `margin` of `distance` has another value than this one in the column. */
OUTLINE bool has_rival(const double *row, int n, const double *block, int n_blocks, int column, double value,
                       double distance, double margin) {
    for (; n_blocks--; block += n * DONOR_BLOCK) {
        const double *values = block + column * DONOR_BLOCK;
        double distances[DONOR_BLOCK];
        measure_block(row, n, block, distances);
        for (int d = 0; d < DONOR_BLOCK; d++)
            if (fabs(distances[d] - distance) <= margin && islessgreater(values[d], value)) return true;
    }
    return false;
}

/* `donors` are [n_blocks][n][DONOR_BLOCK], padded with NaN. `room` holds (2 * k + 3) * n values: the row as
 * it was given, and for each column the k nearest donors and the runner-up, which shows a tie. */
OUTLINE void fill_from_neighbours(double *filled, int lanes, int n, double *room, const double *donors,
                                  int n_blocks, const double *means, int k, bool by_distance,
                                  const double *tie_margin) {
    const int n_kept = k + 1;
    double *const given = room, *const found = room + n;
    for (double *row = filled; row < filled + lanes; row++) {
        if (!has_nan(row, lanes, n)) continue;
        for (int i = 0; i < n; i++) given[i] = row[i * lanes];
        for (int i = 0; i < 2 * n_kept * n; i++) found[i] = INFINITY;
        for (int b = 0; b < n_blocks; b++) {
            const double *block = donors + (size_t)b * n * DONOR_BLOCK;
            double distances[DONOR_BLOCK];
            measure_block(given, n, block, distances);
            for (int i = 0; i < n; i++)
                if (isnan(given[i]))
                    admit_block(found + 2 * n_kept * i, n_kept, distances, block + i * DONOR_BLOCK);
        }
        for (int i = 0; i < n; i++) {
            if (!isnan(given[i])) continue;
            const double *nearest = found + 2 * n_kept * i, *values = nearest + n_kept;
            const double last = nearest[k - 1], margin = *tie_margin * last;
            if (nearest[0] == INFINITY)
                row[i * lanes] = means[i];
            else if (!(nearest[k] - last <= margin &&
                       has_rival(given, n, donors, n_blocks, i, values[k - 1], last, margin)))
                row[i * lanes] = mean_of_nearest(nearest, values, k, by_distance);
        }
    }
}

/* `limits` are [3][n]: the initial, least and greatest values. `room` holds n values. */
OUTLINE void fill_by_regression(double *filled, int lanes, int n, double *room, int n_turns,
                                const int32_t *targets, const double *weights, const double *intercepts,
                                const double *limits) {
    for (double *row = filled; row < filled + lanes; row++) {
        if (!has_nan(row, lanes, n)) continue;
        for (int i = 0; i < n; i++) room[i] = isnan(row[i * lanes]) ? limits[i] : row[i * lanes];
        for (int turn = 0; turn < n_turns; turn++) {
            const int target = targets[turn];
            if (!isnan(row[target * lanes])) continue;
            double sum = 0;
            for (int i = 0; i < n; i++) sum += room[i] * weights[(size_t)turn * n + i];
            sum += intercepts[turn];
            const double low = limits[n + target], high = limits[2 * n + target];
            room[target] = sum < low ? low : sum > high ? high : sum;
        }
        for (int i = 0; i < n; i++) row[i * lanes] = room[i];
    }
}

#endif
