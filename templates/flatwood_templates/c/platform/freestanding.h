/* Runs a job one row at a time on the caller's stack: no heap, no threads, no system. Plain C99. */
#include "../api/routes.h"

INLINE int32_t pick_isa(int32_t cap) { return (void)cap, FLATWOOD_ISA_BASELINE; }

OUTLINE flatwood_status run_job(job *j, int32_t n_threads, flatwood_fault *fault) {
    (void)n_threads;
    j->chunk_rows = 1;
    /* The size depends on the model, the output and the layout alone. */
    const size_t size = chunk_memory_size(j);
    if (size > MAX_STACK_BYTES) return FLATWOOD_NO_MEMORY;
    double room[(size + CACHE_LINE) / sizeof(double)];
    char *memory = (char *)room + -(uintptr_t)room % CACHE_LINE;
    flatwood_status status = FLATWOOD_OK;
    for (int64_t row = 0; !status && row < j->rows->n_rows; row++) status = run_chunk(j, row, memory, fault);
    return status;
}
