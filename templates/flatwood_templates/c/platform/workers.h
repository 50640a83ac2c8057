/* Shares a job's chunks among threads. None of them outlives the call, so fork is always safe. */
#include <stdlib.h>

#include "../api/routes.h"
#include "cpu.h"
#include "threads.h"

/* Starting and joining a thread costs about a tenth of this many cycles. */
enum { CYCLES_WORTH_A_THREAD = 800000, MAX_THREADS = 1024 };

typedef struct {
    const job *job;
    int64_t *next_row; /* shared: the first row that no worker has claimed */
    char *memory;
    thread thread;
    flatwood_status status;
    flatwood_fault fault;
} worker;

static int count_workers(int32_t asked, int64_t n_rows, int64_t row_cycles) {
    if (asked == 0 || asked == 1) return 1;
    const int64_t worthwhile = MIN(n_rows / (CYCLES_WORTH_A_THREAD / row_cycles + 1), MAX_THREADS);
    if (worthwhile < 2) return 1;
    const int64_t allowed = asked > 0 ? asked : usable_cores() + 1 + asked;
    return (int)MAX(1, MIN(allowed, worthwhile));
}

/* Chunks of one size, as many as keep all workers busy until the end. */
static int chunk_rows_for(int64_t n_rows, int n_workers, int most) {
    if (n_workers == 1) return (int)MIN(n_rows, most);
    const int64_t n_chunks = ROUND_UP(n_rows, (int64_t)n_workers * most) / most;
    return (int)((n_rows + n_chunks - 1) / n_chunks);
}

static void *work_on(void *self) {
    worker *w = self;
    const int64_t n_rows = w->job->rows->n_rows;
    while (!w->status) {
        const int64_t first = __atomic_fetch_add(w->next_row, w->job->chunk_rows, __ATOMIC_RELAXED);
        if (first >= n_rows) return NULL;
        w->status = run_chunk(w->job, first, w->memory, &w->fault);
    }
    __atomic_store_n(w->next_row, n_rows, __ATOMIC_RELAXED);
    return NULL;
}

OUTLINE flatwood_status run_job(job *j, int32_t n_threads, flatwood_fault *fault) {
    int n_workers = count_workers(n_threads, j->rows->n_rows, explains(j) ? SHAP_ROW_CYCLES : ROW_CYCLES);
    j->chunk_rows = chunk_rows_for(j->rows->n_rows, n_workers, most_chunk_rows(j));
    const size_t each = chunk_memory_size(j);
    worker *workers = malloc((size_t)n_workers * (sizeof(worker) + each) + CACHE_LINE);
    if (!workers) return FLATWOOD_NO_MEMORY;
    char *memory = (char *)(workers + n_workers);
    memory += -(uintptr_t)memory % CACHE_LINE;
    int64_t next_row = 0;
    for (int i = 0; i < n_workers; i++)
        workers[i] = (worker){.job = j, .next_row = &next_row, .memory = memory + (size_t)i * each};

    /* The caller is the first worker. If threads are denied, fewer do the work. */
    for (int i = 1; i < n_workers; i++)
        if (!start_thread(&workers[i].thread, work_on, workers + i)) n_workers = i;
    work_on(workers);
    flatwood_status status = FLATWOOD_OK;
    for (int i = 0; i < n_workers; i++) {
        if (i) join_thread(workers[i].thread);
        if (workers[i].status && (!status || workers[i].fault.row < fault->row))
            status = workers[i].status, *fault = workers[i].fault;
    }
    free(workers);
    return status;
}
