/* The C API of flatwood.h, but for category text. */
#define _GNU_SOURCE /* for sched_getaffinity */
#include "api_tables.h"

#include "chunks.h"
#include "explain.h"

#include "calls.h"

const char *flatwood_description(void) { return (const char *)description + DESCRIPTION_OFFSET; }

int32_t flatwood_format_version(void) { return FLATWOOD_FORMAT_VERSION; }

int32_t flatwood_isa_in_use(int32_t cap) { return pick_isa(cap); }

int64_t flatwood_n_inputs(void) { return N_INPUTS; }

const double *flatwood_expected_value(void) { return expected_value; }

INLINE int64_t width_of(int32_t output) {
    if (output == FLATWOOD_SHAP_VALUES) return N_SHAP_VALUES;
    return output >= 0 && output <= FLATWOOD_LEAVES ? output_widths[output] : 0;
}

int64_t flatwood_output_width(int32_t output) { return width_of(output); }

INLINE flatwood_status check_rows(const flatwood_rows *rows) {
    if (!rows || rows->n_rows < 0) return FLATWOOD_BAD_ARGUMENT;
    if (rows->value_type != FLATWOOD_FLOAT32 && rows->value_type != FLATWOOD_FLOAT64)
        return FLATWOOD_BAD_ARGUMENT;
    if (WIDER_ROWS ? rows->n_columns < N_INPUTS : rows->n_columns != N_INPUTS) return FLATWOOD_WRONG_WIDTH;
    if (!rows->row_starts) return rows->values || !rows->n_rows ? FLATWOOD_OK : FLATWOOD_BAD_ARGUMENT;
    if (!TAKES_SPARSE) return FLATWOOD_NO_SPARSE;
    if (rows->index_type != FLATWOOD_INT32 && rows->index_type != FLATWOOD_INT64)
        return FLATWOOD_BAD_ARGUMENT;
    return (rows->values && rows->column_indices) || !rows->n_stored ? FLATWOOD_OK : FLATWOOD_BAD_ARGUMENT;
}

int32_t flatwood_score(int32_t output, const flatwood_rows *rows, void *result, int32_t result_type,
                       const flatwood_options *options, flatwood_fault *fault) {
    flatwood_fault unwanted;
    fault = fault ? fault : &unwanted;
    *fault = (flatwood_fault){-1, -1};
    if (!width_of(output) || result_type < FLATWOOD_FLOAT32 || result_type > FLATWOOD_INT64)
        return FLATWOOD_BAD_ARGUMENT;
    if (output == FLATWOOD_SHAP_VALUES && result_type != FLATWOOD_FLOAT64) return FLATWOOD_BAD_ARGUMENT;
    const flatwood_status status = check_rows(rows);
    if (status || !rows->n_rows) return status;
    if (!result) return FLATWOOD_BAD_ARGUMENT;

    int32_t isa = pick_isa(options ? options->isa : FLATWOOD_ISA_BEST);
    /* Rows that fit AVX2's planes would only fill twice the cache with AVX-512's. */
    if (isa == FLATWOOD_ISA_AVX512 && rows->n_rows <= 256) isa = pick_isa(FLATWOOD_ISA_AVX2);
    job j = {.rows = rows,
             .scorers = scorers[isa],
             .output = output,
             .result_type = result_type,
             .result = result};
    return run_job(&j, options ? options->n_threads : 1, fault);
}

const char *flatwood_status_text(int32_t status) {
    switch (status) {
    case FLATWOOD_OK: return "no error";
    case FLATWOOD_BAD_ARGUMENT:
        return "an argument is null, negative, or a type or output that is not offered";
    case FLATWOOD_WRONG_WIDTH: return "the rows have the wrong number of columns";
    case FLATWOOD_NO_SPARSE: return "the model takes dense rows only";
    case FLATWOOD_BAD_SPARSE: return "an index of the sparse matrix is out of range";
    case FLATWOOD_MISSING_VALUE: return "the model does not accept a missing value here";
    case FLATWOOD_VALUE_TOO_LARGE: return "the value is infinite, or too large for the model";
    case FLATWOOD_UNKNOWN_CATEGORY: return "the model does not know this category";
    case FLATWOOD_NO_MEMORY: return "out of memory";
    default: return "unknown status";
    }
}
