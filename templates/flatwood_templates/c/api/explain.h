/* Runs the explainer on one chunk of a call's rows. Plain C99.
 *
 * It is one more scorer, after the model's own, and its scores go straight to the caller's result.
 * In a file without one, all of this folds away. */
#ifndef FLATWOOD_EXPLAIN_H
#define FLATWOOD_EXPLAIN_H

#include "job.h"

#ifndef FLATWOOD_MODEL                /* Parameters, with examples for editors. */
#define N_SHAP_VALUES 10              /* of one row: [inputs][raw scores] */
#define SHAP_ROW_CYCLES 50000         /* as ROW_CYCLES */
#define SHAP_CHUNK_ROWS 32            /* as CHUNK_ROWS */
extern const double expected_value[]; /* [raw scores] */
#endif

#if !HAS_EXPLAINER
enum { N_SHAP_VALUES = 0, SHAP_ROW_CYCLES = 1, SHAP_CHUNK_ROWS = 1 };
static const double *const expected_value = NULL;
#endif

INLINE bool explains(const job *j) { return HAS_EXPLAINER && j->output == FLATWOOD_SHAP_VALUES; }

INLINE size_t explainer_memory_size(const job *j) {
    return j->scorers[N_SCORERS]->scratch_size(j->chunk_rows);
}

/* As score_chunk. */
INLINE flatwood_status explain_chunk(const job *j, int64_t first, char *memory, flatwood_fault *fault) {
    chunk work = {
        .rows = j->rows,
        .first = first,
        .count = (int)MIN(j->chunk_rows, j->rows->n_rows - first),
        .scratch = memory,
        .scores = (double *)j->result + first * N_SHAP_VALUES,
    };
    const flatwood_status status = j->scorers[N_SCORERS]->score(&work);
    if (status) *fault = work.fault;
    return status;
}

#endif
