#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

orr_status orr_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                            void *argument)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t at = 0; at < ORR_COUNT_OF(faults); at++) {
        sigdelset(&blocked, faults[at]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const int failed = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failed) {
        orr_fail_system(failed, "could not start the thread %s", name);
        return ORR_NO_MEMORY;
    }
    pthread_setname_np(*thread, name);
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
