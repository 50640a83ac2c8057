/* Runs the whole model on one chunk of a call's rows: the scorers, then the head. Plain C99. */
#ifndef FLATWOOD_CHUNKS_H
#define FLATWOOD_CHUNKS_H

#include "../steps/steps.h"
#include "job.h"

#ifndef FLATWOOD_MODEL     /* Parameters, with examples for editors. */
#define N_SCORES 1         /* of all scorers, side by side */
#define N_LEAF_NUMBERS 100 /* the width of FLATWOOD_LEAVES, or 0 */
#define N_HEAD_VALUES 2    /* the most values that the program of an output holds */
#define WHOLE_OUTPUTS 0x20 /* bit i is set if flatwood_output i is integers */
/* Each output, its program, its width, the first score that it reads, and how many it needs a copy of. */
#define EACH_HEAD(DO) DO(FLATWOOD_PREDICT, NULL, 1, 0, 1)
extern const int64_t output_widths[]; /* by flatwood_output; 0 if it is not offered */
#endif
STATIC_ASSERT(N_SCORES >= 1 && N_HEAD_VALUES >= 1);

/* A thread's memory holds the scores, then the leaf numbers if wanted, then the kernels' scratch. */
INLINE size_t leaves_offset(const job *j) {
    return ROUND_UP((size_t)j->chunk_rows * N_SCORES * sizeof(double), CACHE_LINE);
}

INLINE size_t scratch_offset(const job *j) {
    const size_t n_leaves = j->output == FLATWOOD_LEAVES ? (size_t)j->chunk_rows * N_LEAF_NUMBERS : 0;
    return leaves_offset(j) + ROUND_UP(n_leaves * sizeof(int32_t), CACHE_LINE);
}

INLINE size_t memory_size(const job *j) {
    size_t scratch = (N_HEAD_VALUES + (size_t)output_widths[j->output]) * sizeof(double);
    for (int i = 0; i < N_SCORERS; i++) {
        const size_t needed = j->scorers[i]->scratch_size(j->chunk_rows);
        scratch = MAX(scratch, needed);
    }
    return scratch_offset(j) + ROUND_UP(scratch, CACHE_LINE);
}

INLINE void store_result(void *result, int32_t type, int64_t i, double value) {
    if (type == FLATWOOD_FLOAT64 || type == FLATWOOD_FLOAT32) {
        set_value(result, type == FLATWOOD_FLOAT64, i, value);
        return;
    }
    const int32_t whole = fabs(value) < 0x1p31 ? (int32_t)value : 0;
    if (type == FLATWOOD_INT64)
        ((int64_t *)result)[i] = whole;
    else
        ((int32_t *)result)[i] = whole;
}

typedef flatwood_status head_program(double *values, int lanes, uint64_t float32_groups, double *answers,
                                     layout to, flatwood_fault *fault);

/* A program that makes no values of its own reads the scores where they lie. */
INLINE flatwood_status run_head(head_program *program, int width, int first, int n_copied, const job *j,
                                chunk *work) {
    double *restrict values = work->scratch, *restrict answers = values + N_HEAD_VALUES;
    const uint64_t float32_groups = float32_groups_of(j->rows);
    double *scores = work->scores + first;
    void *const result = j->result;
    const int32_t type = j->result_type;
    const bool is_direct = width > 2 && type == FLATWOOD_FLOAT64;
    for (int64_t row = work->first, end = row + work->count; row < end; row++, scores += N_SCORES) {
        for (int i = 0; i < n_copied; i++) values[i] = scores[i];
        double *out = is_direct ? (double *)result + row * width : answers;
        const flatwood_status status =
            program(n_copied ? values : scores, 1, float32_groups, out, (layout){0, 1}, &work->fault);
        if (status) return work->fault.row = row, status;
        for (int i = 0; !is_direct && i < width; i++) store_result(result, type, row * width + i, answers[i]);
    }
    return FLATWOOD_OK;
}

static flatwood_status finish_chunk(const job *j, chunk *work) {
    switch (j->output) {
#define RUN_HEAD(output, program, width, first, n_copied)                                                    \
    case output: return run_head(program, width, first, n_copied, j, work);
        EACH_HEAD(RUN_HEAD)
    default:
        for (int64_t i = 0; i < (int64_t)work->count * N_LEAF_NUMBERS; i++)
            store_result(j->result, j->result_type, work->first * N_LEAF_NUMBERS + i, work->leaves[i]);
        return FLATWOOD_OK;
    }
}

/* Scores the chunk that starts at row `first`. `memory` is memory_size bytes, aligned to CACHE_LINE. */
static flatwood_status score_chunk(const job *j, int64_t first, char *memory, flatwood_fault *fault) {
    chunk work = {
        .rows = j->rows,
        .first = first,
        .count = (int)MIN(j->chunk_rows, j->rows->n_rows - first),
        .scratch = memory + scratch_offset(j),
        .scores = (double *)memory,
        .leaves = j->output == FLATWOOD_LEAVES ? (int32_t *)(memory + leaves_offset(j)) : NULL,
    };
    flatwood_status status = FLATWOOD_OK;
    for (int i = 0; !status && i < N_SCORERS; i++) status = j->scorers[i]->score(&work);
    if (!status) status = finish_chunk(j, &work);
    if (status) *fault = work.fault;
    return status;
}

#endif
