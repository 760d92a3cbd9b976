#include "base/thread.h"

#include "base/cores.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

/* A thread inherits its maker's cores, and a tick's thread is often pinned to one. Gives whether a
 * new thread should have others. */
static bool find_other_cores(cpu_set_t *cores)
{
    cpu_set_t inherited;
    return sched_getaffinity(0, sizeof inherited, &inherited) == 0 && orr_cores_allowed(cores) &&
           !CPU_EQUAL(&inherited, cores);
}

/* Workers run the caller's systems, and musl's default is only 128 KiB. */
static int create_with_stack(pthread_t *thread, void *(*body)(void *), void *argument)
{
    const size_t least = (size_t)2 << 20;
    pthread_attr_t attributes;
    size_t size = 0;
    int failed = pthread_getattr_default_np(&attributes);
    if (failed) {
        return failed;
    }
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_setstacksize(&attributes, ORR_MAX(size, least));
    failed = pthread_create(thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    return failed;
}

orr_status orr_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                            void *argument)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    /* Before the thread exists, or it would count as one more that is confined to this core. */
    cpu_set_t cores;
    const bool has_other_cores = find_other_cores(&cores);
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t at = 0; at < ORR_COUNT_OF(faults); at++) {
        sigdelset(&blocked, faults[at]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const int failed = create_with_stack(thread, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failed) {
        orr_fail_system(failed, "could not start the thread %s", name);
        return ORR_NO_MEMORY;
    }
    pthread_setname_np(*thread, name);
    if (has_other_cores) {
        /* If the system refuses, the thread is only slower. */
        pthread_setaffinity_np(*thread, sizeof cores, &cores);
    }
    return ORR_OK;
}

void orr_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool orr_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double time)
{
    time = ORR_MIN(time, (double)INT32_MAX);
    struct timespec until = {.tv_sec = (time_t)time};
    until.tv_nsec = (long)((time - (double)until.tv_sec) * 1e9);
    return pthread_cond_timedwait(condition, mutex, &until) != ETIMEDOUT;
}

void orr_nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}
