/* Turns a chunk's scores into the output that it asks for. Plain C99.
 *
 * It has the calls of a scorer, so that a costly head can be compiled for each instruction set as one is. */
#include "steps.h"

#ifndef FLATWOOD_MODEL  /* Parameters, with examples for editors. */
#define N_HEAD_SCORES 1 /* of all scorers, side by side */
#define N_HEAD_VALUES 2 /* the most values that the program of an output holds for a row */
#define N_ANSWERS 1     /* the width of the widest output */
#define HEAD_LANES 32   /* the rows that the programs run on at once */
/* Each output, its program, its width, the first score that it reads, and how many it needs a copy of. */
#define EACH_HEAD(DO) DO(FLATWOOD_PREDICT, NULL, 1, 0, 1)
#endif
STATIC_ASSERT(N_HEAD_VALUES >= 1 && 1 <= HEAD_LANES && HEAD_LANES <= MAX_LANES);

typedef flatwood_status head_program(double *values, int lanes, uint64_t float32_groups, double *answers,
                                     layout to, flatwood_fault *fault);

static size_t scratch_size(int n_rows) {
    return (n_rows < HEAD_LANES ? 1 : HEAD_LANES) * ((size_t)N_HEAD_VALUES + N_ANSWERS) * sizeof(double);
}

/* Answers the chunk's rows from `start` to `end`, `lanes` at a time. */
INLINE flatwood_status run_lanes(head_program *program, int width, int first, int n_copied, int lanes,
                                 int start, int end, chunk *work) {
    double *restrict v = work->scratch, *restrict answers = v + (size_t)N_HEAD_VALUES * lanes;
    const uint64_t float32_groups = float32_groups_of(work->rows);
    double *scores = work->scores + (size_t)start * N_HEAD_SCORES + first;
    void *const result = work->result;
    const int32_t type = work->result_type;
    const bool is_direct = (width > 2 || lanes > 1) && type == FLATWOOD_FLOAT64;
    for (int64_t row = work->first + start, last = work->first + end; row < last; row += lanes) {
        if (can_transpose(lanes, n_copied))
            transpose_values(scores, N_HEAD_SCORES, lanes, n_copied, v, lanes);
        else
            EACH(n_copied) V(i) = scores[(size_t)r * N_HEAD_SCORES + i];
        double *out = is_direct ? (double *)result + row * width : answers;
        const flatwood_status status =
            program(n_copied ? v : scores, lanes, float32_groups, out, (layout){width, 1}, &work->fault);
        if (status) return work->fault.row += row, status;
        for (int i = 0; !is_direct && i < lanes * width; i++)
            store_result(result, type, row * width + i, answers[i]);
        scores += (size_t)lanes * N_HEAD_SCORES;
    }
    return FLATWOOD_OK;
}

/* A program that makes no values of its own reads the scores where they lie, a row at a time. */
INLINE flatwood_status run_head(head_program *program, int width, int first, int n_copied, chunk *work) {
    const int in_lanes = HEAD_LANES > 1 && n_copied ? work->count - work->count % HEAD_LANES : 0;
    const flatwood_status status = run_lanes(program, width, first, n_copied, HEAD_LANES, 0, in_lanes, work);
    return status ? status : run_lanes(program, width, first, n_copied, 1, in_lanes, work->count, work);
}

static flatwood_status score(chunk *work) {
    switch (work->output) {
#define RUN_HEAD(output, program, width, first, n_copied)                                                    \
    case output: return run_head(program, width, first, n_copied, work);
        EACH_HEAD(RUN_HEAD)
    default: return FLATWOOD_BAD_ARGUMENT;
    }
}
