/* Assertions: the library's own invariants, never a caller's input or a file's bytes.
 *
 * They are compiled in only where ORR_CHECKED is defined, which is in the library that the test
 * suites link and in sanitizer builds. The library that is installed never aborts. */
#ifndef ORR_BASE_ASSERT_H
#define ORR_BASE_ASSERT_H

#ifdef ORR_CHECKED

#include <stdio.h>
#include <stdlib.h>

#define ORR_ASSERT(condition)                                                                      \
    (__builtin_expect(!!(condition), 1)                                                            \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: assertion failed: %s\n", __FILE__, __LINE__, #condition),      \
            abort()))

/* Bookkeeping that only assertions read. */
#define ORR_WHEN_CHECKED(expression) ((void)(expression))

#else

/* The condition still has to compile, but is not evaluated. */
#define ORR_ASSERT(condition) ((void)(0 && (condition)))
#define ORR_WHEN_CHECKED(expression) ((void)0)

#endif

#endif
