/* From the caller's rows, in any layout, and earlier scorers' results to the features of one scorer. Plain
 * C99.
 *
 * Without steps for the rows' layout, the inputs that are read are the features. */
#ifndef FLATWOOD_COLUMNS_H
#define FLATWOOD_COLUMNS_H

#include "screen.h"

#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#define N_OUTPUTS 1    /* the scorer's results */
#define N_SCORES 10    /* those of all scorers, side by side */
#define FIRST_SCORE 0  /* where this one's start */
#define N_READ 8       /* of the N_INPUTS columns; with all of them, the next three are not used */
#define N_PLACES 10    /* the columns up to the last that is read */
extern const int32_t read_inputs[];  /* [N_READ] ascending */
extern const int32_t input_places[]; /* [N_PLACES] in read_inputs, or -1 */
#define N_SCORES_READ 2              /* of earlier scorers; the steps find them before the inputs */
extern const int32_t read_scores[];  /* [N_SCORES_READ] ascending, among the N_SCORES */
#define ABSENT 0.0                   /* what a CSR row holds where it stores nothing */
#define STORED_TERMS_ONLY 0          /* a CSR row's entries are its non-zero features, as they lie */
#define N_FEATURES 8                 /* what the scorer reads */
#define N_VALUES 16                  /* the most values that the steps hold for a row */
#define LANES 32                     /* the rows that they run on at once */
#define FEWEST_IN_LANES 9            /* fewer rows go one by one */
typedef double feature_t;            /* what they round the features to */
#define HAS_DENSE_STEPS 1
#define HAS_SPARSE_STEPS 1
flatwood_status dense_steps(double *, int, uint64_t, feature_t *, layout, flatwood_fault *);
flatwood_status sparse_steps(double *, int, uint64_t, feature_t *, layout, flatwood_fault *);
#define HAS_PROJECT_STORED 0
#define PROJECT_STORED(count, row, value) /* a PROJECT to v[0], after which sparse_steps starts */
#define HAS_STORED 0                      /* stored.h */
#endif
STATIC_ASSERT(1 <= N_READ && N_READ <= N_INPUTS && N_FEATURES >= 1);
STATIC_ASSERT(FIRST_SCORE + N_OUTPUTS <= N_SCORES);
STATIC_ASSERT(!N_SCORES_READ || HAS_DENSE_STEPS);
STATIC_ASSERT(LANES == 1 || LANES == MAX_LANES);

/* Feature f of row r is element `r * row_stride + f * column_stride` of `values`. */
typedef struct {
    const void *values;
    bool wide;
    int64_t row_stride, column_stride;
} features;

/* The doubles that load_features needs for `n_rows` rows. */
#define FEATURE_ROOM(n_rows) (SPARE_ROOM + VALUE_ROOM + ROUND_UP((size_t)(n_rows), LANES) * N_FEATURES)
#define SPARE_ROOM MAX(LANES, CACHE_LINE / sizeof(double)) /* see scatter */
#define VALUE_ROOM ROUND_UP((size_t)N_VALUES *LANES, CACHE_LINE / sizeof(double))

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

/* An entry that is not read lands at place -1, since a branch would be mispredicted often. What lay there, in
 * the row before or in SPARE_ROOM, is then put back. */
INLINE void scatter(const flatwood_rows *rows, bool wide, bool long_indices, int64_t row, void *to,
                    bool to_wide, int stride) {
    const void *values = rows->values, *columns = rows->column_indices;
    const double before = value_at(to, to_wide, -stride);
    const int64_t end = row_start(rows, row + 1);
    UNROLLED_BY_2_FOR (int64_t i = row_start(rows, row); i < end; i++) {
        int64_t place = place_of_input(integer_at(columns, long_indices, i));
        KEEP_SCALAR(place);
        set_value(to, to_wide, place * stride, value_at(values, wide, i));
    }
    set_value(to, to_wide, -stride, before);
}

/* Writes one row's inputs `stride` apart. */
INLINE void read_sparse_row(const flatwood_rows *rows, bool wide, int64_t row, void *to, bool to_wide,
                            int stride) {
    for (int64_t place = 0; place < N_READ; place++) set_value(to, to_wide, place * stride, ABSENT);
    if (rows->index_type == FLATWOOD_INT64)
        scatter(rows, wide, true, row, to, to_wide, stride);
    else
        scatter(rows, wide, false, row, to, to_wide, stride);
}

/* Copies rows side by side. Column-major input goes a few columns at a time, so that it is read in order.
 * The constants spare the compiler the layouts that load_features never sends here. */
INLINE void copy_rows(const flatwood_rows *rows, bool wide, int64_t first, int count, void *restrict to) {
    enum { BAND = 8 };
    if (!HAS_SPARSE_STEPS && (HAS_DENSE_STEPS || rows->row_starts)) {
        for (int r = 0; r < count; r++)
            read_sparse_row(rows, wide, first + r, (void *)address_of(to, wide, (int64_t)r * N_READ), wide,
                            1);
        return;
    }
    const int64_t row_stride = rows->row_stride;
    const void *from = address_of(rows->values, wide, first * row_stride);
    if (N_READ < N_INPUTS && rows->column_stride == 1) {
        for (int64_t r = 0; r < count; r++)
            for (int i = 0; i < N_READ; i++)
                set_value(to, wide, r * N_READ + i, value_at(from, wide, r * row_stride + input_read_at(i)));
        return;
    }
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

#if HAS_STORED
#include "stored.h"
#endif

#if HAS_DENSE_STEPS || HAS_SPARSE_STEPS
/* Reads `count` rows into the lanes of `v`. Spare lanes repeat the last row. */
INLINE void read_lanes(const flatwood_rows *rows, bool wide, int64_t first, int count, int lanes,
                       double *restrict v) {
    const int64_t row_stride = rows->row_stride, stride = rows->column_stride;
#if HAS_PROJECT_STORED
    /* The sparse program starts after its projection, so that the row is never made dense. */
    if (rows->row_starts) {
        const int64_t start = row_start(rows, first), n_stored = row_start(rows, first + 1) - start;
        PROJECT_STORED(n_stored, place_of_input(column_of(rows, start + i)),
                       value_at(rows->values, wide, start + i));
        return;
    }
#endif
    if (HAS_SPARSE_STEPS && (!HAS_DENSE_STEPS || rows->row_starts)) {
        for (int r = 0; r < lanes; r++)
            read_sparse_row(rows, wide, first + MIN(r, count - 1), v + r, true, lanes);
        return;
    }
    const void *from = address_of(rows->values, wide, first * row_stride);
#define INPUT_AT(lane, first) value_at(from, wide, input_read_at((first) + (lane)) * stride)
    if (lanes == 1 && stride == 1 && wide && N_READ == N_INPUTS)
        copy_row(from, N_READ, v);
    else if (lanes == 1 && stride == 1)
        EACH(N_READ) V(i) = value_at(from, wide, input_read_at(i));
    else if (lanes == 1)
        GATHER_ROW(v, N_READ, INPUT_AT);
    else if (count == lanes && stride == 1 && wide && N_READ == N_INPUTS && can_transpose(lanes, N_READ))
        transpose_values(from, row_stride, lanes, N_READ, v, lanes);
    else if (count == lanes && row_stride == 1)
        EACH(N_READ) V(i) = value_at(from, wide, r + input_read_at(i) * stride);
    else
        EACH(N_READ) V(i) = value_at(from, wide, MIN(r, count - 1) * row_stride + input_read_at(i) * stride);
}

INLINE void read_score_lanes(const double *restrict scores, int count, int lanes, double *restrict v) {
#if N_SCORES_READ
    const bool are_adjacent = read_scores[N_SCORES_READ - 1] - read_scores[0] == N_SCORES_READ - 1;
    if (lanes == 1 && are_adjacent)
        copy_row(scores + read_scores[0], N_SCORES_READ, v);
    else if (count == lanes && are_adjacent && can_transpose(lanes, N_SCORES_READ))
        transpose_values(scores + read_scores[0], N_SCORES, lanes, N_SCORES_READ, v, lanes);
    else
        EACH(N_SCORES_READ) V(i) = scores[(size_t)MIN(r, count - 1) * N_SCORES + read_scores[i]];
#else
    (void)scores, (void)count, (void)lanes, (void)v;
#endif
}

INLINE flatwood_status run_steps(chunk *work, int64_t first, int count, int lanes, double *v, feature_t *out,
                                 layout to) {
    const flatwood_rows *rows = work->rows;
    flatwood_status status = FLATWOOD_OK;
    if (is_wide(rows))
        read_lanes(rows, true, first, count, lanes, v + N_SCORES_READ * lanes);
    else
        read_lanes(rows, false, first, count, lanes, v + N_SCORES_READ * lanes);
    if (N_SCORES_READ) read_score_lanes(work->scores + (first - work->first) * N_SCORES, count, lanes, v);
#if HAS_SPARSE_STEPS
    if (rows->row_starts) status = sparse_steps(v, lanes, float32_groups_of(rows), out, to, &work->fault);
#endif
#if HAS_DENSE_STEPS
    if (!rows->row_starts) status = dense_steps(v, lanes, float32_groups_of(rows), out, to, &work->fault);
#endif
    if (status) work->fault.row += first;
    return status;
}

OUTLINE flatwood_status compute_features(chunk *work, int64_t first, int count, double *restrict v,
                                         feature_t *restrict out, layout to) {
    flatwood_status status = FLATWOOD_OK;
    int r = 0;
#if HAS_STORED
    if (work->rows->row_starts && spread_entries(work->rows, first, count, v, out, to)) return status;
#endif
    for (; LANES > 1 && !status && count - r >= FEWEST_IN_LANES; r += LANES)
        status = run_steps(work, first + r, MIN(count - r, LANES), LANES, v, out + r * to.row_stride, to);
    for (; !status && r < count; r++)
        status = run_steps(work, first + r, 1, 1, v, out + r * to.row_stride, to);
    return status;
}
#endif

/* The features of `count` rows, from row `start` of the chunk: the caller's own memory if it will
 * do, else a copy in `room`. The column stride is 1, unless `by_column` allows a row stride of 1. */
INLINE flatwood_status load_features(chunk *work, int start, int count, bool by_column, double *room,
                                     features *x) {
    const flatwood_rows *rows = work->rows;
    const int64_t first = work->first + start;
    double *v = room + SPARE_ROOM, *copy = v + VALUE_ROOM;
#if HAS_DENSE_STEPS || HAS_SPARSE_STEPS
    if (rows->row_starts ? HAS_SPARSE_STEPS != 0 : HAS_DENSE_STEPS != 0) {
        const layout to =
            by_column && LANES > 1 ? (layout){1, ROUND_UP(count, LANES)} : (layout){N_FEATURES, 1};
        *x = (features){copy, sizeof(feature_t) == sizeof(double), to.row_stride, to.column_stride};
        return compute_features(work, first, count, v, (feature_t *)copy, to);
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
