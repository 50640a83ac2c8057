/* Shares a job's chunks among threads. None of them outlives the call, so fork is always safe. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "../api/routes.h"
#include "cpu.h"

/* Starting and joining a thread costs about a tenth of this many cycles. */
enum { CYCLES_WORTH_A_THREAD = 800000, MAX_THREADS = 1024 };

typedef struct {
    const job *job;
    int64_t *next_row; /* shared: the first row that no worker has claimed */
    char *memory;
    pthread_t thread;
    flatwood_status status;
    flatwood_fault fault;
} worker;

static int64_t usable_cores(void) {
#ifdef CPU_COUNT /* on Linux, with _GNU_SOURCE */
    cpu_set_t allowed;
    if (!sched_getaffinity(0, sizeof allowed, &allowed)) return CPU_COUNT(&allowed);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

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

/* Returns how many workers there are, the caller included. If threads are denied, fewer do the work.
 * Each starts in the caller's floating-point mode. */
static int start_workers(worker *workers, int wanted) {
    /* Signals stay with the host's own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int started = 1;
    while (started < wanted && !pthread_create(&workers[started].thread, NULL, work_on, workers + started))
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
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

    if (n_workers > 1) n_workers = start_workers(workers, n_workers);
    work_on(workers);
    flatwood_status status = FLATWOOD_OK;
    for (int i = 0; i < n_workers; i++) {
        if (i) pthread_join(workers[i].thread, NULL);
        if (workers[i].status && (!status || workers[i].fault.row < fault->row))
            status = workers[i].status, *fault = workers[i].fault;
    }
    free(workers);
    return status;
}
