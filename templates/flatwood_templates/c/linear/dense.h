/* A linear scorer. Plain C99, in loops that compilers vectorise without changing the order of a sum,
 * so every instruction set gives the same bits. */
#include "dot.h"

#ifndef FLATWOOD_MODEL    /* Parameters, with examples for editors. */
#define ORDERED 0         /* the terms are added one by one, in weight_t. Otherwise term i is feature i */
#define SCREEN_BY_SCORE 1 /* a value that must be refused makes its row's score NaN or infinite */
extern const int32_t term_features[]; /* [N_TERMS] if ORDERED */
#endif
STATIC_ASSERT(ORDERED || (N_TERMS == N_FEATURES && sizeof(weight_t) == sizeof(double)));

#define IS_DOT_PRODUCT (N_OUTPUTS == 1 && !ORDERED)

#define IS_MATRIX_PRODUCT (N_OUTPUTS > 1 && !ORDERED)

#if IS_MATRIX_PRODUCT
#include "product.h"
#else
enum { PRODUCT_ROOM = 0 };
#endif

enum { LOADED_ROWS = 32, BYTES_AHEAD = 2048 };

/* The scratch memory holds the sums of `n_rows` rows, and then their features. */
INLINE size_t sum_room(int n_rows) {
    return ROUND_UP(IS_MATRIX_PRODUCT ? (size_t)n_rows * PRODUCT_ROOM : N_OUTPUTS,
                    CACHE_LINE / sizeof(double));
}

static size_t scratch_size(int n_rows) {
    const int loaded = MIN(n_rows, LOADED_ROWS);
    const size_t by_row = (sum_room(loaded) + FEATURE_ROOM(loaded)) * sizeof(double);
    if (IS_DOT_PRODUCT && n_rows >= LOADED_ROWS)
        return MAX(by_row, (size_t)n_rows * DOT_ROOM * sizeof(double));
    return by_row;
}

INLINE void add_term(weight_t *restrict sums, weight_t x, size_t term) {
    for (int k = 0; k < N_OUTPUTS; k++) sums[k] += x * weights[term * WEIGHT_STRIDE + k];
}

#if ORDERED
INLINE void score_row(const void *row, bool wide, weight_t *restrict partial, double *restrict scores) {
    for (int k = 0; k < N_OUTPUTS; k++) partial[k] = intercepts[k];
    for (int i = 0; i < N_TERMS; i++) add_term(partial, (weight_t)value_at(row, wide, term_features[i]), i);
    for (int k = 0; k < N_OUTPUTS; k++) scores[k] = partial[k];
}

#elif IS_DOT_PRODUCT
INLINE void score_row(const void *row, bool wide, weight_t *restrict partial, double *restrict scores) {
    (void)partial;
    scores[0] = dot_row(row, wide);
}

#endif

INLINE void fetch_ahead(const char *row, int size) {
    if (size < BYTES_AHEAD) /* hardware foresees longer rows by itself */
        UNROLLED_FOR (int at = 0; at < size; at += CACHE_LINE) PREFETCH(row + at);
}

/* Steps leave the caller's next rows unread while the products run. */
INLINE void fetch_next_rows(const chunk *work, int start, bool wide) {
    const flatwood_rows *rows = work->rows;
    for (int r = start + LOADED_ROWS; r < MIN(start + 2 * LOADED_ROWS, work->count); r++)
        fetch_ahead(address_of(rows->values, wide, (work->first + r) * rows->row_stride),
                    N_INPUTS * (wide ? 8 : 4));
}

/* Returns whether every row's first score is finite. */
INLINE bool score_rows(const features *x, bool wide, int count, void *sums, double *scores) {
    bool finite = true;
#if IS_MATRIX_PRODUCT
    multiply(x, count, sums, scores);
#endif
    for (int r = 0; r < count; r++, scores += N_SCORES) {
        const char *row = address_of(x->values, wide, r * x->row_stride);
        if (!HAS_DENSE_STEPS) fetch_ahead(row + BYTES_AHEAD, N_FEATURES * (wide ? 8 : 4));
#if !IS_MATRIX_PRODUCT
        score_row(row, wide, sums, scores);
#endif
        finite &= isfinite(scores[0]) != 0;
    }
    return finite;
}

#if STORED_TERMS_ONLY && !ORDERED
/* The cost follows the stored entries, and the order is SciPy's, so the bits are too. */
static void score_stored(const chunk *work) {
    const flatwood_rows *rows = work->rows;
    for (int r = 0; r < work->count; r++) {
        double *sums = scores_of(work, r);
        for (int k = 0; k < N_OUTPUTS; k++) sums[k] = 0;
        for (int64_t i = row_start(rows, work->first + r), end = row_start(rows, work->first + r + 1);
             i < end; i++) {
            const int64_t place = place_of_input(column_of(rows, i));
            if (place >= 0) add_term(sums, value_at(rows->values, is_wide(rows), i), (size_t)place);
        }
        for (int k = 0; k < N_OUTPUTS; k++) sums[k] += intercepts[k];
    }
}
#endif

#if HAS_STORED && !ORDERED
/* The same after steps. False if they refuse a row. */
static bool score_entries(const chunk *work, double *room) {
    for (int r = 0; r < work->count; r++) {
        double *sums = scores_of(work, r);
        for (int k = 0; k < N_OUTPUTS; k++) sums[k] = 0;
        row_entries row;
        if (!make_entries(work->rows, work->first + r, room, &row)) return false;
        for (int i = 0; i < row.count; i++) {
            const int feature = entry_features[row.places[i]];
            if (feature >= 0) add_term(sums, row.values[i], (size_t)feature);
        }
        for (int k = 0; k < N_OUTPUTS; k++) sums[k] += intercepts[k];
    }
    return true;
}
#endif

static flatwood_status score(chunk *work) {
    double *sums = work->scratch, *room = sums + sum_room(MIN(work->count, LOADED_ROWS));
#if STORED_TERMS_ONLY && !ORDERED
    if (work->rows->row_starts) return score_stored(work), screen_rows(work, 0, work->count);
#elif HAS_STORED && !ORDERED
    if (work->rows->row_starts && score_entries(work, room)) return screen_rows(work, 0, work->count);
#endif
    const bool screen_late = SCREEN_BY_SCORE && !work->rows->row_starts;
    if (IS_DOT_PRODUCT && N_TERMS > PARTIAL_SUMS && screen_late && work->rows->row_stride == 1 &&
        work->count >= LOADED_ROWS)
        return dot_columns(work) ? FLATWOOD_OK : screen_rows(work, 0, work->count);
    for (int start = 0; start < work->count; start += LOADED_ROWS) {
        const int count = MIN(work->count - start, LOADED_ROWS);
        features x;
        flatwood_status status = screen_late ? load_features(work, start, count, false, room, &x)
                                             : load_screened_features(work, start, count, false, room, &x);
        if (status) return status;
        if (HAS_DENSE_STEPS && !FIRST_SCORE && !work->rows->row_starts && work->rows->column_stride == 1)
            is_wide(work->rows) ? fetch_next_rows(work, start, true) : fetch_next_rows(work, start, false);
        const bool finite = x.wide ? score_rows(&x, true, count, sums, scores_of(work, start))
                                   : score_rows(&x, false, count, sums, scores_of(work, start));
        if (screen_late && !finite && (status = screen_rows(work, start, count))) return status;
    }
    return FLATWOOD_OK;
}
