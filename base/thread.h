/* Starting the library's own threads. */
#ifndef ORR_BASE_THREAD_H
#define ORR_BASE_THREAD_H

#include "base/error.h"

#include <pthread.h>

/* Starts a thread with every asynchronous signal blocked, so that the program's handlers run on its
 * own threads. `name`, of at most 15 bytes, is what a debugger shows. */
orr_status orr_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                            void *argument);

#endif
