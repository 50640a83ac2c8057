/* Turns texts into rows for the scorers: the twin of `Vectoriser` in flatwood/ir/text.py. Plain C99. */
#include <stdlib.h>

#include "../steps/steps.h"
#include "words.h"

#ifndef FLATWOOD_MODEL /* Parameters, with examples for editors. */
#define N_COLUMNS 1000 /* of a text's row */
#define MIN_WORDS 1    /* in a term */
#define MAX_WORDS 2
#define SIGNED 0      /* a term's hash also gives its sign */
#define TERM_SHIFT 21 /* with the two tables, the lexicon of terms; 0 if terms are hashed */
extern const uint32_t term_entries[];
extern const uint8_t term_spellings[];
typedef double term_t;          /* what the weigh_ functions round to */
#define WEIGHINGS weigh_l2(row) /* calls of those, in order */
#define N_PROJECTED 10          /* the columns that the row is projected to, or 0 */
typedef double projection_t;
extern const projection_t projection[]; /* [N_COLUMNS][N_PROJECTED] */
#endif
STATIC_ASSERT(N_COLUMNS >= 1 && TERM_SHIFT < 32);
STATIC_ASSERT(1 <= MIN_WORDS && MIN_WORDS <= MAX_WORDS);

enum { FEW_TERMS = 48, LEAST_BUFFER_BYTES = 512 };

typedef struct {
    void *data;
    size_t size;
} buffer;

/* What the texts of one chunk need. No size is known before they are read. */
typedef struct {
    buffer letters, word_starts, row_starts, columns, values, projected;
} text_buffers;

/* Makes room for `count` items, and keeps the contents. Returns null if memory runs out. */
INLINE void *reserve(buffer *b, uint64_t count, size_t item_size) {
    if (count > SIZE_MAX / 2 / item_size) return NULL;
    if (b->data && count * item_size <= b->size) return b->data;
    const size_t size = MAX(MAX(count * item_size, 2 * b->size), LEAST_BUFFER_BYTES);
    void *data = realloc(b->data, size);
    if (data) *b = (buffer){data, size};
    return data;
}

static void release(text_buffers *b) {
    free(b->letters.data), free(b->word_starts.data), free(b->row_starts.data);
    free(b->columns.data), free(b->values.data), free(b->projected.data);
}

/* The stored entries of one row. */
typedef struct {
    int64_t *columns;
    double *values;
    size_t count;
} term_row;

INLINE double rounded(double x) { return sizeof(term_t) == sizeof(float) ? to_float32(x) : x; }

INLINE void weigh_binary(term_row row) {
    for (size_t i = 0; i < row.count; i++) row.values[i] = 1;
}

/* NumPy's logarithm is not the C library's, so the usual counts have its results in a table. */
INLINE void weigh_log(term_row row, const term_t *table, int size) {
    for (size_t i = 0; i < row.count; i++)
        row.values[i] =
            row.values[i] <= size ? table[(int)row.values[i] - 1] : (term_t)log(row.values[i]) + 1;
}

INLINE void weigh_scale(term_row row, const double *factors) {
    for (size_t i = 0; i < row.count; i++) row.values[i] = rounded(row.values[i] * factors[row.columns[i]]);
}

INLINE void divide_row(term_row row, double norm) {
    for (size_t i = 0; norm != 0 && i < row.count; i++) row.values[i] = rounded(row.values[i] / norm);
}

INLINE void weigh_l1(term_row row) {
    double total = 0;
    for (size_t i = 0; i < row.count; i++) total += fabs(row.values[i]);
    divide_row(row, total);
}

INLINE void weigh_l2(term_row row) {
    double total = 0;
    for (size_t i = 0; i < row.count; i++) total += rounded(row.values[i] * row.values[i]);
    divide_row(row, sqrt(total));
}

/* Twice the term's column, plus 1 if it counts as -1. Negative for an unknown term. */
INLINE int64_t key_of(span term, uint32_t hash) {
#if TERM_SHIFT
    return 2 * look_up(term_entries, TERM_SHIFT, term_spellings, term, hash);
#else
    const uint32_t is_negative = hash >> 31;
    return (void)term, 2 * (int64_t)((is_negative ? -hash : hash) % N_COLUMNS) + (SIGNED && is_negative);
#endif
}

static int compare_keys(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void sort_keys(int64_t *keys, size_t count) {
    if (count > FEW_TERMS) {
        qsort(keys, count, sizeof *keys, compare_keys);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        const int64_t key = keys[i];
        size_t at = i;
        for (; at && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

/* Runs the next statement with `term` declared as each n-gram. */
#define EACH_NGRAM(term)                                                                                     \
    for (size_t n = MIN_WORDS; n <= MIN(MAX_WORDS, n_words); n++)                                            \
        for (size_t i = 0; i + n <= n_words; i++)                                                            \
            for (span term = {letters + starts[i], starts[i + n] - starts[i] - 1}; term.size; term.size = 0)

/* Fills `row`, which has room for every n-gram, with ascending columns and their counts. */
static void count_terms(const uint8_t *letters, const size_t *starts, size_t n_words, term_row *row) {
    int64_t *const keys = row->columns, *hashes = keys;
    EACH_NGRAM(term) {
        *hashes++ = murmur_hash(term);
#if TERM_SHIFT
        PREFETCH(home_of(term_entries, TERM_SHIFT, (uint32_t)hashes[-1])); /* so that the misses overlap */
#endif
    }
    size_t n_keys = 0;
    hashes = keys;
    EACH_NGRAM(term) {
        keys[n_keys] = key_of(term, (uint32_t)*hashes++);
        n_keys += keys[n_keys] >= 0;
    }
    sort_keys(keys, n_keys);
    for (size_t i = 0; i < n_keys; i++) {
        const int64_t column = keys[i] >> 1, sign = keys[i] & 1 ? -1 : 1;
        if (!row->count || row->columns[row->count - 1] != column)
            row->columns[row->count] = column, row->values[row->count++] = 0;
        row->values[row->count - 1] += (double)sign;
    }
}

/* Puts a text's row into the buffers, after the `n_stored` entries that they hold. */
static flatwood_status vectorise(span text, size_t n_stored, text_buffers *b, term_row *result) {
    uint8_t *letters = reserve(&b->letters, (uint64_t)text.size * FOLD_GROWTH + OVERREAD, 1);
    if (!letters) return FLATWOOD_NO_MEMORY;
    uint8_t *end = fold(text, letters);
    if (!end) return FLATWOOD_BAD_TEXT;
    size_t *starts = reserve(&b->word_starts, (size_t)(end - letters) / 3 + 2, sizeof(size_t));
    if (!starts) return FLATWOOD_NO_MEMORY;
    const size_t n_words = cut_words(letters, end, starts);
    const uint64_t most = n_stored + (uint64_t)n_words * MIN(MAX_WORDS - MIN_WORDS + 1, n_words);
    if (!reserve(&b->columns, most, sizeof(int64_t)) || !reserve(&b->values, most, sizeof(double)))
        return FLATWOOD_NO_MEMORY;
    term_row row = {(int64_t *)b->columns.data + n_stored, (double *)b->values.data + n_stored, 0};
    count_terms(letters, starts, n_words, &row);
    WEIGHINGS;
    *result = row;
    return FLATWOOD_OK;
}

#if N_PROJECTED
static flatwood_status project(text_buffers *b, flatwood_rows *rows) {
    projection_t *const all = reserve(&b->projected, (uint64_t)rows->n_rows * N_PROJECTED, sizeof *all);
    if (!all) return FLATWOOD_NO_MEMORY;
    for (int64_t r = 0; r < rows->n_rows; r++) {
        projection_t *restrict sums = all + r * N_PROJECTED;
        for (int k = 0; k < N_PROJECTED; k++) sums[k] = 0;
        for (int64_t i = row_start(rows, r); i < row_start(rows, r + 1); i++) {
            const projection_t x = (projection_t)value_at(rows->values, true, i);
            const projection_t *weights = projection + column_of(rows, i) * N_PROJECTED;
            for (int k = 0; k < N_PROJECTED; k++) sums[k] += x * weights[k];
        }
    }
    *rows = (flatwood_rows){.values = all,
                            .value_type = sizeof *all == sizeof(float) ? FLATWOOD_FLOAT32 : FLATWOOD_FLOAT64,
                            .n_rows = rows->n_rows,
                            .n_columns = N_PROJECTED,
                            .row_stride = N_PROJECTED,
                            .column_stride = 1};
    return FLATWOOD_OK;
}
#endif

/* Replaces texts by their rows, which live in the buffers. */
static flatwood_status read_texts(flatwood_rows *rows, text_buffers *b, flatwood_fault *fault) {
    int64_t *starts = reserve(&b->row_starts, (uint64_t)rows->n_rows + 1, sizeof *starts);
    if (!starts) return FLATWOOD_NO_MEMORY;
    starts[0] = 0;
    for (int64_t r = 0; r < rows->n_rows; r++) {
        const int64_t start = row_start(rows, r), end = row_start(rows, r + 1);
        flatwood_status status = FLATWOOD_BAD_TEXT;
        term_row row = {0};
        if (start >= 0 && start <= end && end <= rows->n_stored) {
            const span text = {end ? (const uint8_t *)rows->values + start : NULL, (size_t)(end - start)};
            status = vectorise(text, (size_t)starts[r], b, &row);
        }
        if (status) return *fault = (flatwood_fault){r, -1}, status;
        starts[r + 1] = starts[r] + (int64_t)row.count;
    }
    *rows = (flatwood_rows){.values = b->values.data,
                            .value_type = FLATWOOD_FLOAT64,
                            .index_type = FLATWOOD_INT64,
                            .n_rows = rows->n_rows,
                            .n_columns = N_COLUMNS,
                            .row_starts = starts,
                            .column_indices = b->columns.data,
                            .n_stored = starts[rows->n_rows]};
#if N_PROJECTED
    return project(b, rows);
#else
    return FLATWOOD_OK;
#endif
}
