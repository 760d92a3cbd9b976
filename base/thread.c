#include "base/thread.h"

#include <signal.h>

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
