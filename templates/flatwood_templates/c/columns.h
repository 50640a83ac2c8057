/* The columns stage: from the caller's rows, in any layout, to the features of one scorer. Plain C99.
 *
 * Of the N_INPUTS columns, N_READ are read. Without steps for the layout (DENSE_STEPS, SPARSE_STEPS)
 * those are the N_FEATURES features. Otherwise a generated program turns them into features. */
#ifndef FLATWOOD_COLUMNS_H
#define FLATWOOD_COLUMNS_H

#include "screen.h"

/* Feature f of row r is element `r * row_stride + f * column_stride` of `values`. */
typedef struct {
    const void *values;
    bool wide;
    int64_t row_stride, column_stride;
} features;

/* The doubles that load_features needs for `n_rows` rows. */
#define FEATURE_ROOM(n_rows) (N_VALUES + (size_t)(n_rows)*N_FEATURES)

#if N_READ == N_INPUTS
INLINE int64_t input_read_at(int place) { return place; }
INLINE int64_t place_of_input(int64_t column) { return column < N_INPUTS ? column : -1; }
#else
INLINE int64_t input_read_at(int place) { return read_inputs[place]; }
INLINE int64_t place_of_input(int64_t column) { return column < N_PLACES ? input_places[column] : -1; }
#endif

INLINE double *scores_of(const chunk *work, int row) {
    return work->scores + (size_t)row * N_SCORES + FIRST_SCORE;
}

INLINE double feature_at(const features *x, int row, int feature) {
    return value_at(x->values, x->wide, row * x->row_stride + feature * x->column_stride);
}

INLINE void read_sparse_row(const flatwood_rows *rows, bool wide, int64_t row, void *to, bool to_wide) {
    for (int place = 0; place < N_READ; place++) set_value(to, to_wide, place, ABSENT);
    for (int64_t i = row_start(rows, row), end = row_start(rows, row + 1); i < end; i++) {
        int64_t place = place_of_input(column_of(rows, i));
        if (place >= 0) set_value(to, to_wide, place, value_at(rows->values, wide, i));
    }
}

INLINE void read_dense_row(const flatwood_rows *rows, bool wide, int64_t row, double *restrict to) {
    const void *from = address_of(rows->values, wide, row * rows->row_stride);
    const int64_t stride = rows->column_stride;
    if (stride == 1)
        for (int place = 0; place < N_READ; place++) to[place] = value_at(from, wide, input_read_at(place));
    else
        for (int place = 0; place < N_READ; place++)
            to[place] = value_at(from, wide, input_read_at(place) * stride);
}

/* Copies rows side by side, a few columns at a time, so that column-major input is read in order too. */
INLINE void copy_rows(const flatwood_rows *rows, bool wide, int64_t first, int count, void *restrict to) {
    enum { BAND = 8 };
    if (rows->row_starts) {
        for (int r = 0; r < count; r++)
            read_sparse_row(rows, wide, first + r, (void *)address_of(to, wide, (int64_t)r * N_READ), wide);
        return;
    }
    const int64_t row_stride = rows->row_stride;
    const void *from = address_of(rows->values, wide, first * row_stride);
    for (int band = 0; band < N_READ; band += BAND) {
        const int start = MAX(0, MIN(band, N_READ - BAND)); /* the last band overlaps the one before */
        int64_t offsets[BAND];
        for (int i = 0; i < MIN(BAND, N_READ); i++)
            offsets[i] = input_read_at(start + i) * rows->column_stride;
        for (int64_t r = 0; r < count; r++)
            for (int i = 0; i < MIN(BAND, N_READ); i++)
                set_value(to, wide, r * N_READ + start + i,
                          value_at(from, wide, r * row_stride + offsets[i]));
    }
}

OUTLINE void copy_features(const flatwood_rows *rows, int64_t first, int count, void *to) {
    if (is_wide(rows))
        copy_rows(rows, true, first, count, to);
    else
        copy_rows(rows, false, first, count, to);
}

#if DENSE_STEPS || SPARSE_STEPS
OUTLINE flatwood_status compute_features(chunk *work, int64_t first, int count, double *restrict values,
                                         feature_t *restrict to) {
    const flatwood_rows *rows = work->rows;
    const uint64_t float32_groups = float32_groups_of(rows);
    for (int64_t row = first; row < first + count; row++, to += N_FEATURES) {
        flatwood_status status = FLATWOOD_OK;
        if (rows->row_starts) {
#if SPARSE_STEPS
            read_sparse_row(rows, is_wide(rows), row, values, true);
            status = sparse_columns(values, float32_groups, to, &work->fault.column);
#endif
        } else {
#if DENSE_STEPS
            if (is_wide(rows))
                read_dense_row(rows, true, row, values);
            else
                read_dense_row(rows, false, row, values);
            status = dense_columns(values, float32_groups, to, &work->fault.column);
#endif
        }
        if (status) return work->fault.row = row, status;
    }
    return FLATWOOD_OK;
}
#endif

/* The features of `count` rows, from row `start` of the chunk: the caller's own memory if it will
 * do, else a copy in `room`. The column stride is 1, unless `by_column` allows a row stride of 1. */
INLINE flatwood_status load_features(chunk *work, int start, int count, bool by_column, double *room,
                                     features *x) {
    const flatwood_rows *rows = work->rows;
    const int64_t first = work->first + start;
    double *copy = room + N_VALUES;
#if DENSE_STEPS || SPARSE_STEPS
    if (rows->row_starts ? SPARSE_STEPS != 0 : DENSE_STEPS != 0) {
        *x = (features){copy, sizeof(feature_t) == sizeof(double), N_FEATURES, 1};
        return compute_features(work, first, count, room, (feature_t *)copy);
    }
#endif
    const bool in_order = rows->column_stride == 1 || (by_column && rows->row_stride == 1);
    if (N_READ == N_INPUTS && !rows->row_starts && in_order) {
        const void *values = address_of(rows->values, is_wide(rows), first * rows->row_stride);
        *x = (features){values, is_wide(rows), rows->row_stride, rows->column_stride};
    } else {
        copy_features(rows, first, count, copy);
        *x = (features){copy, is_wide(rows), N_FEATURES, 1};
    }
    return FLATWOOD_OK;
}

/* As load_features, after screening the rows. */
INLINE flatwood_status load_screened_features(chunk *work, int start, int count, bool by_column, double *room,
                                              features *x) {
    flatwood_status status = screen_rows(work, start, count);
    return status ? status : load_features(work, start, count, by_column, room, x);
}

#endif
