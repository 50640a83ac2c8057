/* A forest's scorer: the circuit for blocks of many rows, and the walk for the rest. */
#include "walk.h"

#ifndef FLATWOOD_MODEL      /* Parameters, with examples for editors. */
#define CIRCUIT_MIN_ROWS 16 /* the fewest rows that go to the circuit, or 0 for none */
#define HAS_CIRCUIT 1       /* on some instruction set */
#endif
STATIC_ASSERT(HAS_CIRCUIT || !CIRCUIT_MIN_ROWS);

#if CIRCUIT_MIN_ROWS
#include "circuit.h"
#endif

static size_t scratch_size(int n_rows) {
#if CIRCUIT_MIN_ROWS
    if (n_rows >= CIRCUIT_MIN_ROWS)
        return MAX(circuit_scratch_size(n_rows), walk_scratch_size(MIN(n_rows, WALK_ROWS)));
#endif
    return walk_scratch_size(MIN(n_rows, WALK_ROWS));
}

static flatwood_status score(chunk *work) {
    flatwood_status status = FLATWOOD_OK;
    int done = 0;
#if CIRCUIT_MIN_ROWS
    for (; !status && !work->leaves && work->count - done >= CIRCUIT_MIN_ROWS; done += BLOCK_ROWS)
        status = circuit_score(work, done, MIN(work->count - done, BLOCK_ROWS));
#endif
    for (; !status && done < work->count; done += WALK_ROWS)
        status = walk_score(work, done, MIN(work->count - done, WALK_ROWS));
    return status;
}
