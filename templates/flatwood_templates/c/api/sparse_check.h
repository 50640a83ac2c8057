/* Checks the indices of a caller's CSR rows, before any scorer trusts them. Plain C99.
 *
 * Without SUMS_REPEATS, a scorer would keep one entry of a repeated column and lose the other. */
#include "explain.h"

/* A bit for each input, to find repeats in rows that are not sorted. It need not be cleared. */
enum { MARKS_SIZE = ROUND_UP(N_INPUTS, 8 * CACHE_LINE) / 8 };

/* Whether any of these entries is in no column. 32-bit indices get a loop of their own, which vectorises. */
INLINE bool any_outside(const flatwood_rows *rows, int64_t start, int64_t end) {
    int32_t outside = 0;
    if (rows->index_type == FLATWOOD_INT32) {
        const int32_t *columns = rows->column_indices, last = (int32_t)MIN(rows->n_columns - 1, INT32_MAX);
        for (int64_t i = start; i < end; i++) outside |= (columns[i] < 0) | (columns[i] > last);
    } else {
        for (int64_t i = start; i < end; i++)
            outside |= (uint64_t)column_of(rows, i) >= (uint64_t)rows->n_columns;
    }
    return outside;
}

/* Whether these entries, at least one, are in columns that exist and ascend: the usual case, in one pass. */
INLINE bool are_sorted_inside(const flatwood_rows *rows, int64_t start, int64_t end) {
    int32_t falls = 0;
    if (rows->index_type == FLATWOOD_INT32) {
        const int32_t *columns = rows->column_indices;
        for (int64_t i = start + 1; i < end; i++) falls |= columns[i] <= columns[i - 1];
    } else {
        for (int64_t i = start + 1; i < end; i++) falls |= column_of(rows, i) <= column_of(rows, i - 1);
    }
    return !falls && column_of(rows, start) >= 0 && column_of(rows, end - 1) < rows->n_columns;
}

/* The first input that these entries hold twice, or -1. */
static int64_t find_repeat(const flatwood_rows *rows, int64_t start, int64_t end, uint8_t *restrict marks) {
    for (int64_t i = start; i < end; i++)
        if (column_of(rows, i) < N_INPUTS) marks[(uint64_t)column_of(rows, i) / 8] = 0;
    for (int64_t i = start; i < end; i++) {
        const uint64_t column = (uint64_t)column_of(rows, i);
        if (column >= N_INPUTS) continue;
        if (marks[column / 8] >> column % 8 & 1) return (int64_t)column;
        marks[column / 8] |= (uint8_t)(1 << column % 8);
    }
    return -1;
}

INLINE bool refuses_repeats(const job *j) { return !SUMS_REPEATS || explains(j); }

/* Checks the chunk that starts at row `first`. If the job refuses repeats, `marks` is MARKS_SIZE bytes. */
static flatwood_status check_sparse(const job *j, int64_t first, uint8_t *marks, flatwood_fault *fault) {
    const flatwood_rows *rows = j->rows;
    for (int64_t row = first, stop = MIN(first + j->chunk_rows, rows->n_rows); row < stop; row++) {
        const int64_t start = row_start(rows, row), end = row_start(rows, row + 1);
        const bool is_stored = start >= 0 && start <= end && end <= rows->n_stored;
        if (is_stored && (start == end || (refuses_repeats(j) && are_sorted_inside(rows, start, end))))
            continue;
        if (!is_stored || any_outside(rows, start, end))
            return *fault = (flatwood_fault){row, -1}, FLATWOOD_BAD_SPARSE;
        const int64_t repeat = refuses_repeats(j) ? find_repeat(rows, start, end, marks) : -1;
        if (repeat >= 0) return *fault = (flatwood_fault){row, repeat}, FLATWOOD_REPEATED_COLUMN;
    }
    return FLATWOOD_OK;
}
