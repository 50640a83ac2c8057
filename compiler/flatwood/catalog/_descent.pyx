# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Dual coordinate descent on LinearSVC's objective, for all classes in one pass over the rows."""

import numpy as np

from libc.math cimport fabsf
from libc.stdint cimport int32_t, int64_t


def sweep(
    const int64_t[::1] starts,
    const int32_t[::1] columns,
    const float[::1] values,
    const int64_t[::1] labels,
    const int64_t[::1] order,
    float C,
    float[:, ::1] weights,
    float[:, ::1] duals,
):
    cdef Py_ssize_t n_classes = weights.shape[1], last = weights.shape[0] - 1, turn, row, entry, k
    cdef float[::1] room = np.empty(n_classes, np.float32)
    cdef float *scores = &room[0]
    cdef const float *line
    cdef float ridge = 1 / (2 * C), worst = 0, x, curvature, sign, slope, dual, step
    with nogil:
        for turn in range(order.shape[0]):
            row, curvature = order[turn], 1 + ridge
            for k in range(n_classes):
                scores[k] = weights[last, k]
            for entry in range(starts[row], starts[row + 1]):
                x, line = values[entry], &weights[columns[entry], 0]
                curvature += x * x
                for k in range(n_classes):
                    scores[k] += x * line[k]
            for k in range(n_classes):
                sign, dual = 1 if k == labels[row] else -1, duals[row, k]
                slope = sign * scores[k] - 1 + ridge * dual
                if dual == 0 and slope >= 0:
                    continue
                worst = max(worst, fabsf(slope))
                duals[row, k] = max(dual - slope / curvature, <float>0)
                step = sign * (duals[row, k] - dual)
                weights[last, k] += step
                for entry in range(starts[row], starts[row + 1]):
                    weights[columns[entry], k] += step * values[entry]
    return worst
