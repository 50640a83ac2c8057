/* Turns a chunk of rows with texts into rows of features, which scorers take as any others. Plain C99. */
#include "../api/job.h"
#include "blocks.h"

#ifndef FLATWOOD_MODEL   /* Parameters, with examples for editors. */
#define N_ROW_VALUES 15  /* the most values that `make_row` holds, from the inputs on */
#define N_ROW_COLUMNS 99 /* of a row of features */
#define ROWS_ARE_DENSE 0 /* `make_row` writes them to `out`, and appends no entries */
flatwood_status make_row(double *v, const flatwood_rows *, entries *, double *out, flatwood_fault *);
#endif
STATIC_ASSERT(N_ROW_VALUES >= (TEXT_COLUMNS ? N_INPUTS : 1) && N_ROW_COLUMNS >= 1);

enum { ROW_MEMORY_SIZE = ROUND_UP(N_ROW_VALUES * sizeof(double), CACHE_LINE) };

/* Replaces the rows by their features, which live in the entries. `v` is ROW_MEMORY_SIZE bytes. */
static flatwood_status read_texts(flatwood_rows *rows, entries *e, double *v, flatwood_fault *fault) {
    const uint64_t n_rows = (uint64_t)rows->n_rows;
    double *dense = ROWS_ARE_DENSE ? reserve(&e->rows, n_rows * N_ROW_COLUMNS, sizeof *dense) : NULL;
    int64_t *starts = ROWS_ARE_DENSE ? NULL : reserve(&e->rows, n_rows + 1, sizeof *starts);
    if (!dense && !starts) return FLATWOOD_NO_MEMORY;
    if (!ROWS_ARE_DENSE) starts[0] = 0;
    for (int64_t r = 0; r < rows->n_rows; r++) {
        v[0] = (double)r; /* where a row is nothing but a text, its one input is that text's number */
        for (int i = 0; TEXT_COLUMNS && i < N_INPUTS; i++)
            v[i] = value_at(rows->values, is_wide(rows), r * rows->row_stride + i * rows->column_stride);
        const flatwood_status status =
            make_row(v, rows, e, ROWS_ARE_DENSE ? dense + r * N_ROW_COLUMNS : NULL, fault);
        if (status) return fault->row = r, status;
        if (!ROWS_ARE_DENSE) starts[r + 1] = (int64_t)e->count;
    }
    *rows = (flatwood_rows){.values = ROWS_ARE_DENSE ? dense : values_of(e),
                            .value_type = FLATWOOD_FLOAT64,
                            .index_type = FLATWOOD_INT64,
                            .n_rows = rows->n_rows,
                            .n_columns = N_ROW_COLUMNS,
                            .row_stride = N_ROW_COLUMNS,
                            .column_stride = 1,
                            .row_starts = starts,
                            .column_indices = ROWS_ARE_DENSE ? NULL : columns_of(e),
                            .n_stored = (int64_t)e->count,
                            .float32_groups = float32_groups_of(rows)};
    return FLATWOOD_OK;
}
