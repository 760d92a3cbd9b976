/* This example ends at any failure of its own. Bad bytes from the network are not one. */
#ifndef ARENA_FAIL_H
#define ARENA_FAIL_H

#include <stdio.h>
#include <stdlib.h>

static inline _Noreturn void fail(const char *message)
{
    fprintf(stderr, "arena: %s\n", message);
    _Exit(1);
}

static inline _Noreturn void fail_with_errno(const char *message)
{
    perror(message);
    _Exit(1);
}

static inline void *allocated(void *memory)
{
    if (memory == NULL) {
        fail("out of memory");
    }
    return memory;
}

#endif
