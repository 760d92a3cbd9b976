/* What the two decoder targets share: a small world as the store holds it, and recovery from bytes
 * that have passed the store's checksums but may say anything.
 *
 * An image is a run of pieces: a key of 64 bits, a size of 16, and that many bytes. A log is a run
 * of records as they are stored. The samples are made at start-up, so they cannot fall behind the
 * format. */
#ifndef ORR_TESTS_FUZZ_STORED_H
#define ORR_TESTS_FUZZ_STORED_H

#include "tests/fuzz/fuzz.h"

#include <stdbool.h>

typedef struct pieces {
    const uint8_t *bytes;
    size_t size;
} pieces;

typedef struct stored_world {
    pieces image, log;
} stored_world;

stored_world stored_sample(void);

/* A world that is accepted must be sound. Gives whether it was. */
bool stored_recover(stored_world stored);

/* libFuzzer's own mutation, which now and then starts again from `start`. */
size_t mutate_from(pieces start, uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

#endif
