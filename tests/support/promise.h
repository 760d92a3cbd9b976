/* For the trials that suites and fuzz targets share. Each of their functions gives the promise that
 * was broken, or NULL. */
#ifndef ORR_TESTS_PROMISE_H
#define ORR_TESTS_PROMISE_H

#include <stddef.h>

#define PROMISE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            return #condition;                                                                     \
        }                                                                                          \
    } while (0)

/* Passes on what another such function gives. */
#define PROMISES_OF(call)                                                                          \
    do {                                                                                           \
        const char *broken_below = (call);                                                         \
        if (broken_below != NULL) {                                                                \
            return broken_below;                                                                   \
        }                                                                                          \
    } while (0)

#endif
