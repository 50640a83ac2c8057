/* The system's threads. A platform without POSIX's defines FLATWOOD_NO_THREADS, and the caller works alone.
 */
#include <stdbool.h>
#include <stdint.h>

#ifdef FLATWOOD_NO_THREADS
typedef int thread;

static inline int64_t usable_cores(void) { return 1; }

static inline bool start_thread(thread *started, void *(*work)(void *), void *argument) {
    return (void)started, (void)work, (void)argument, false;
}

static inline void join_thread(thread started) { (void)started; }
#else
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

typedef pthread_t thread;

static inline int64_t usable_cores(void) {
#ifdef CPU_COUNT /* on Linux, with _GNU_SOURCE */
    cpu_set_t allowed;
    if (!sched_getaffinity(0, sizeof allowed, &allowed)) return CPU_COUNT(&allowed);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

/* False if the system denies it. The thread starts in the caller's floating-point mode. */
static inline bool start_thread(thread *started, void *(*work)(void *), void *argument) {
    /* Signals stay with the host's own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool is_started = !pthread_create(started, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_started;
}

static inline void join_thread(thread started) { pthread_join(started, NULL); }
#endif
