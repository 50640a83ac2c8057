/* The operations on sparse blocks: the twins of those in flatwood/ir/blocks.py. Plain C99.
 *
 * A generated program builds a row at the end of the entries. Each operation here works on those from `start`
 * on, which are one block. If `narrow`, its values are rounded to float32. */
#ifndef FLATWOOD_BLOCKS_H
#define FLATWOOD_BLOCKS_H

#include "../steps/steps.h"
#include "entries.h"

#define EACH_ENTRY(x) for (double *x = values_of(e) + start, *end_ = values_of(e) + e->count; x < end_; x++)

/* Finds text `number` of the rows, which a caller may have got wrong. If `is_bare`, they are FLATWOOD_TEXT.
 */
INLINE flatwood_status find_text(const flatwood_rows *rows, bool is_bare, double number, span *text) {
    if (!is_bare && !(number >= 0 && number < (double)rows->n_stored && number == (double)(int64_t)number))
        return FLATWOOD_BAD_TEXT;
    const int64_t i = (int64_t)number, start = is_bare ? row_start(rows, i) : rows->text_starts[i],
                  end = is_bare ? row_start(rows, i + 1) : rows->text_starts[i + 1];
    if (start < 0 || start > end || end > (is_bare ? rows->n_stored : rows->text_starts[rows->n_stored]))
        return FLATWOOD_BAD_TEXT;
    const uint8_t *bytes = is_bare ? rows->values : (const void *)rows->texts;
    *text = (span){end ? bytes + start : NULL, (size_t)(end - start)};
    return FLATWOOD_OK;
}

/* Makes one text of several. */
INLINE flatwood_status join_texts(entries *e, const span *pieces, int count, span *text) {
    size_t size = 0;
    for (int i = 0; i < count; i++) {
        uint8_t *bytes = reserve(&e->joined, (uint64_t)size + pieces[i].size, 1);
        if (!bytes) return FLATWOOD_NO_MEMORY;
        if (pieces[i].size) memcpy(bytes + size, pieces[i].bytes, pieces[i].size);
        *text = (span){bytes, size += pieces[i].size};
    }
    return FLATWOOD_OK;
}

INLINE double rounded(double x, bool narrow) { return narrow ? to_float32(x) : x; }

INLINE void weigh_binary(entries *e, size_t start, bool narrow) {
    (void)narrow;
    EACH_ENTRY(x) *x = 1;
}

/* NumPy's logarithm is not the C library's, so the usual counts have its results in a table. */
INLINE void weigh_log(entries *e, size_t start, bool narrow, const double *table, int size) {
    EACH_ENTRY(x) *x = *x <= size ? table[(int)*x - 1] : rounded(rounded(log(*x), narrow) + 1, narrow);
}

INLINE void weigh_scale(entries *e, size_t start, bool narrow, const double *factors) {
    const int64_t *column = columns_of(e) + start;
    EACH_ENTRY(x) *x = rounded(*x * factors[*column++], narrow);
}

INLINE void divide_entries(entries *e, size_t start, bool narrow, double norm) {
    if (norm != 0) EACH_ENTRY(x) *x = rounded(*x / norm, narrow);
}

INLINE void weigh_l1(entries *e, size_t start, bool narrow) {
    double total = 0;
    EACH_ENTRY(x) total += fabs(*x);
    divide_entries(e, start, narrow, total);
}

INLINE void weigh_l2(entries *e, size_t start, bool narrow) {
    double total = 0;
    EACH_ENTRY(x) total += rounded(*x * *x, narrow);
    divide_entries(e, start, narrow, sqrt(total));
}

INLINE void shift_columns(entries *e, size_t start, int64_t by) {
    for (size_t i = start; i < e->count; i++) columns_of(e)[i] += by;
}

/* Moves each entry to the column that `places` gives its own, or drops it if that is negative. */
INLINE void select_columns(entries *e, size_t start, const int32_t *places) {
    int64_t *columns = columns_of(e);
    double *values = values_of(e);
    size_t kept = start;
    for (size_t i = start; i < e->count; i++) {
        columns[kept] = places[columns[i]], values[kept] = values[i];
        kept += columns[kept] >= 0;
    }
    e->count = kept;
}

/* Appends the values of `v` at `count` positions as the columns from `first` on. False if memory runs out. */
INLINE bool append_values(entries *e, const double *restrict v, const int32_t *positions, int count,
                          int64_t first, bool stores_zeros) {
    if (!reserve_more(e, (uint64_t)count)) return false;
    int64_t *restrict columns = columns_of(e) + e->count;
    double *restrict values = values_of(e) + e->count;
    size_t n_stored = 0;
    for (int i = 0; i < count; i++) {
        columns[n_stored] = first + i, values[n_stored] = v[positions[i]];
        n_stored += stores_zeros || values[n_stored] != 0;
    }
    e->count += n_stored;
    return true;
}

/* Takes the entries away, and writes their product with `weights`, [columns][width]. Floats are summed in
 * `room`, of the same size as `results`. Unlike PROJECT, this reads each row of weights in one piece, since a
 * large vocabulary's are not in cache. */
#define PROJECT_ENTRIES(sum_t, e, start, weights, width, results, room)                                      \
    {                                                                                                        \
        const bool is_narrow_ = sizeof(sum_t) < sizeof(double);                                              \
        sum_t *const sums_ = (sum_t *)(is_narrow_ ? (room) : (results));                                     \
        for (int k = 0; k < (width); k++) sums_[k] = 0;                                                      \
        for (size_t i = (start); i < (e)->count; i++) {                                                      \
            const sum_t x_ = (sum_t)values_of(e)[i];                                                         \
            const int64_t at_ = columns_of(e)[i] * (width);                                                  \
            for (int k = 0; k < (width); k++) sums_[k] += x_ * (weights)[at_ + k];                           \
        }                                                                                                    \
        for (int k = 0; is_narrow_ && k < (width); k++) (results)[k] = sums_[k];                             \
        (e)->count = (start);                                                                                \
    }

/* Takes the entries away, and writes them out as `count` dense values. */
INLINE void scatter_entries(entries *e, size_t start, double *dense, int count, double absent) {
    for (int i = 0; i < count; i++) dense[i] = absent;
    for (size_t i = start; i < e->count; i++) dense[columns_of(e)[i]] = values_of(e)[i];
    e->count = start;
}

#endif
