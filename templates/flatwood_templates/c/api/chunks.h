/* Runs the whole model on one chunk of a call's rows: the scorers, then the head. Plain C99. */
#ifndef FLATWOOD_CHUNKS_H
#define FLATWOOD_CHUNKS_H

#include "job.h"

#ifndef FLATWOOD_MODEL                /* Parameters, with examples for editors. */
#define N_SCORES 1                    /* of all scorers, side by side */
#define N_LEAF_NUMBERS 100            /* the width of FLATWOOD_LEAVES, or 0 */
#define WHOLE_OUTPUTS 0x20            /* bit i is set if flatwood_output i is integers */
#define HAS_INLINE_HEAD 0             /* otherwise the head follows the scorers and the explainer */
extern const int64_t output_widths[]; /* by flatwood_output; 0 if it is not offered */
#endif
STATIC_ASSERT(N_SCORES >= 1);

#if HAS_INLINE_HEAD
#include "../steps/head.h"
INLINE scorer head_of(const job *j) { return (void)j, (scorer){scratch_size, score}; }
#else
INLINE scorer head_of(const job *j) { return *j->scorers[N_SCORERS + HAS_EXPLAINER]; }
#endif

/* A thread's memory holds the scores, then the leaf numbers if wanted, then the kernels' scratch. */
INLINE size_t leaves_offset(const job *j) {
    return ROUND_UP((size_t)j->chunk_rows * N_SCORES * sizeof(double), CACHE_LINE);
}

INLINE size_t scratch_offset(const job *j) {
    const size_t n_leaves = j->output == FLATWOOD_LEAVES ? (size_t)j->chunk_rows * N_LEAF_NUMBERS : 0;
    return leaves_offset(j) + ROUND_UP(n_leaves * sizeof(int32_t), CACHE_LINE);
}

INLINE size_t memory_size(const job *j) {
    size_t scratch = head_of(j).scratch_size(j->chunk_rows);
    for (int i = 0; i < N_SCORERS; i++) {
        const size_t needed = j->scorers[i]->scratch_size(j->chunk_rows);
        scratch = MAX(scratch, needed);
    }
    return scratch_offset(j) + ROUND_UP(scratch, CACHE_LINE);
}

static flatwood_status finish_chunk(const job *j, chunk *work) {
    if (j->output != FLATWOOD_LEAVES) return head_of(j).score(work);
    for (int64_t i = 0; i < (int64_t)work->count * N_LEAF_NUMBERS; i++)
        store_result(j->result, j->result_type, work->first * N_LEAF_NUMBERS + i, work->leaves[i]);
    return FLATWOOD_OK;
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
        .output = j->output,
        .result_type = j->result_type,
        .result = j->result,
    };
    flatwood_status status = FLATWOOD_OK;
    for (int i = 0; !status && i < N_SCORERS; i++) status = j->scorers[i]->score(&work);
    if (!status) status = finish_chunk(j, &work);
    if (status) *fault = work.fault;
    return status;
}

#endif
