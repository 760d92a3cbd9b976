/* A call that runs on a thread of its own, so that a test can watch whether it waits. */
#ifndef ORR_TESTS_ERRAND_H
#define ORR_TESTS_ERRAND_H

#include "tests/support/test.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct errand {
    int64_t (*run)(void);
    pthread_t thread;
    atomic_bool is_done;
    int64_t result;
} errand;

static inline void *run_errand(void *context)
{
    errand *self = context;
    self->result = self->run();
    self->is_done = true;
    return NULL;
}

static inline void send(errand *self, int64_t (*run)(void))
{
    *self = (errand){.run = run};
    EXPECT_EQ(pthread_create(&self->thread, NULL, run_errand, self), 0);
}

static inline int64_t result_of(errand *self)
{
    EXPECT_EQ(pthread_join(self->thread, NULL), 0);
    return self->result;
}

static inline int64_t on_another_thread(int64_t (*run)(void))
{
    errand self;
    send(&self, run);
    return result_of(&self);
}

#endif
