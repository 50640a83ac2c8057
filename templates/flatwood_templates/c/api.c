/* The C API of flatwood.h, but for category text. */
#define _GNU_SOURCE /* for sched_getaffinity */
#include "api_tables.h"

#include "chunks.h"
#include "explain.h"
#include "routes.h"

#include "calls.h"

const char *flatwood_description(void) { return (const char *)description + DESCRIPTION_OFFSET; }

int32_t flatwood_format_version(void) { return FLATWOOD_FORMAT_VERSION; }

int32_t flatwood_isa_in_use(int32_t cap) { return pick_isa(cap); }

int64_t flatwood_n_inputs(void) { return N_INPUTS; }

const double *flatwood_expected_value(void) { return expected_value; }

int64_t flatwood_output_width(int32_t output) { return width_of(output); }

INLINE flatwood_status check_texts(const flatwood_rows *rows) {
    const bool has_offsets = rows->index_type == FLATWOOD_INT32 || rows->index_type == FLATWOOD_INT64;
    return has_offsets && rows->row_starts && (rows->values || !rows->n_stored) ? FLATWOOD_OK
                                                                                : FLATWOOD_BAD_ARGUMENT;
}

INLINE flatwood_status check_rows(const flatwood_rows *rows) {
    if (!rows || rows->n_rows < 0) return FLATWOOD_BAD_ARGUMENT;
    if (TAKES_TEXT && rows->value_type == FLATWOOD_TEXT) return check_texts(rows);
    if (rows->value_type != FLATWOOD_FLOAT32 && rows->value_type != FLATWOOD_FLOAT64)
        return FLATWOOD_BAD_ARGUMENT;
    if (WIDER_ROWS ? rows->n_columns < N_INPUTS : rows->n_columns != N_INPUTS) return FLATWOOD_WRONG_WIDTH;
    if (!TAKES_DENSE && !rows->row_starts) return FLATWOOD_NO_DENSE;
    if (!rows->row_starts) return rows->values || !rows->n_rows ? FLATWOOD_OK : FLATWOOD_BAD_ARGUMENT;
    if (!TAKES_SPARSE) return FLATWOOD_NO_SPARSE;
    if (rows->index_type != FLATWOOD_INT32 && rows->index_type != FLATWOOD_INT64)
        return FLATWOOD_BAD_ARGUMENT;
    return (rows->values && rows->column_indices) || !rows->n_stored ? FLATWOOD_OK : FLATWOOD_BAD_ARGUMENT;
}

/* `is_offered` says whether the model can give what the job asks for. */
static flatwood_status run_call(job *j, bool is_offered, const flatwood_options *options,
                                flatwood_fault *fault) {
    const flatwood_rows *rows = j->rows;
    flatwood_fault unwanted;
    fault = fault ? fault : &unwanted;
    *fault = (flatwood_fault){-1, -1};
    if (!is_offered) return FLATWOOD_BAD_ARGUMENT;
    const flatwood_status status = check_rows(rows);
    if (status || !rows->n_rows) return status;
    if (j->top ? !j->top->positions || !j->top->scores : !j->result) return FLATWOOD_BAD_ARGUMENT;

    int32_t isa = pick_isa(options ? options->isa : FLATWOOD_ISA_BEST);
    /* Rows that fit AVX2's planes would only fill twice the cache with AVX-512's. */
    if (isa == FLATWOOD_ISA_AVX512 && rows->n_rows <= 256) isa = pick_isa(FLATWOOD_ISA_AVX2);
    j->scorers = scorers[isa];
    return run_job(j, options ? options->n_threads : 1, fault);
}

int32_t flatwood_score(int32_t output, const flatwood_rows *rows, void *result, int32_t result_type,
                       const flatwood_options *options, flatwood_fault *fault) {
    const bool is_number = result_type >= FLATWOOD_FLOAT32 && result_type <= FLATWOOD_INT64;
    const bool fits = output == FLATWOOD_SHAP_VALUES ? result_type == FLATWOOD_FLOAT64 : is_number;
    job j = {.rows = rows, .output = output, .result_type = result_type, .result = result};
    return run_call(&j, width_of(output) && fits, options, fault);
}

int32_t flatwood_top_k(int32_t output, const flatwood_rows *rows, const flatwood_top *top,
                       const flatwood_options *options, flatwood_fault *fault) {
    const bool has_several = OFFERS_TOP && output < FLATWOOD_LEAVES && width_of(output) > 1;
    job j = {.rows = rows, .output = output, .top = top};
    return run_call(&j, has_several && top && top->k > 0, options, fault);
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
    case FLATWOOD_BAD_TEXT: return "a text is not UTF-8, or its offsets are out of range";
    case FLATWOOD_NO_DENSE:
        return "the model's trees test sums that cannot be repeated on dense rows; pass a sparse matrix";
    default: return "unknown status";
    }
}
