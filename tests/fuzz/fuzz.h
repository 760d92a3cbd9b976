/* What the fuzz targets share. */
#ifndef ORR_TESTS_FUZZ_H
#define ORR_TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A promise that holds for every input. */
#define REQUIRE(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Takes what a trial of tests/support/ gives. */
static inline void require_kept(const char *broken)
{
    if (broken != NULL) {
        fprintf(stderr, "broken: %s\n", broken);
        abort();
    }
}

/* The input as a file to read. */
static inline FILE *open_input(const uint8_t *data, size_t size)
{
    FILE *file = fmemopen((void *)data, size, "r");
    REQUIRE(file != NULL);
    return file;
}

#endif
