/* Starting the library's own threads, and waiting for a time. */
#ifndef ORR_BASE_THREAD_H
#define ORR_BASE_THREAD_H

#include "base/error.h"

#include <pthread.h>

/* Starts a thread with every asynchronous signal blocked, so that the program's handlers run on its
 * own threads. It may run on all the process's cores. `name`, of at most 15 bytes, is what a
 * debugger shows. */
orr_status orr_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                            void *argument);

/* Makes a condition that orr_wait_until() can wait for. */
void orr_condition_init(pthread_cond_t *condition);

/* False if `time`, on the clock of orr_now(), has come. */
bool orr_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double time);

/* Sleeps for about a millisecond, between two looks at something that cannot be waited for. */
void orr_nap(void);

#endif
