# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The expected reciprocal rank at which a reader stops, over every order of tied rows."""

from libc.stdint cimport int64_t

import numpy as np

# exp(-42) is below the rounding error of a result.
cdef double NEGLIGIBLE_EXPONENT = 42


def reciprocal_ranks(
    const double[::1] stop, const int64_t[::1] query_offsets, const int64_t[::1] tie_sizes, int64_t k
):
    """See the stub."""
    results = np.zeros(len(query_offsets) - 1)
    cdef double[::1] result = results, passes = np.empty(len(stop) + 1)
    cdef int64_t query, row, size, rank, depth, j, tie = 0
    cdef double reaches
    for query in range(len(result)):
        row, reaches = query_offsets[query], 1
        while row < query_offsets[query + 1]:
            size, rank = tie_sizes[tie], row - query_offsets[query]
            if rank < k and reaches > 0:
                depth = chances_of_passing(&stop[row], size, min(size, k - rank), &passes[0])
                for j in range(1, depth + 1):
                    result[query] += reaches * (passes[j - 1] - passes[j]) / (rank + j)
                reaches *= passes[depth]
            row += size
            tie += 1
    return results


cdef int64_t chances_of_passing(const double *stop, int64_t size, int64_t depth, double *passes) noexcept:
    """Set passes[j] to the chance of reading past j of the rows, in a random order. Returns the last j."""
    cdef int64_t i, j, n_never = 0
    cdef double total = 0, share
    for i in range(size):
        total += stop[i]
        n_never += stop[i] == 0
    # passes[j] is below exp(-j * mean stop), by Maclaurin's inequality. That keeps a huge tie linear.
    if total * depth > NEGLIGIBLE_EXPONENT * size:
        depth = min(depth, <int64_t>(NEGLIGIBLE_EXPONENT * size / total) + 1)
    for j in range(depth + 1):
        passes[j] = j <= n_never
    # Add the other rows one by one: row i is among the first j with chance j / i.
    for i in range(n_never + 1, size + 1):
        share = 1.0 / i
        for j in range(min(i, depth), 0, -1):
            passes[j] += j * share * ((1 - stop[i - 1]) * passes[j - 1] - passes[j])
    return depth
