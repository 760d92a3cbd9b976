/* What must hold when a decoder is given any bytes. It needs no test framework, so the fuzz target
 * shares it. Each call gives the promise that was broken, or NULL. */
#ifndef ORR_TESTS_DECODER_TRIAL_H
#define ORR_TESTS_DECODER_TRIAL_H

#include "tests/support/wire_sample.h"

#include <orrery_decoder.h>

typedef struct decoder_trial {
    /* Set these first, if at all. */
    uint64_t max_bytes;
    uint32_t session;
    size_t fail_in; /* If not 0, it counts down the allocations, and the one at 0 fails. */

    orr_decoder *decoder; /* NULL if the description was refused. */
    /* It is given only the packets that `decoder` applied. So if a refusal left anything behind
     * where it cannot be read, the two come to differ. */
    orr_decoder *twin;
    orr_decoder_status status; /* Of the last call. */
    orr_decoder_error error;
    uint32_t schema_hash, components;
    uint64_t digest; /* Of the copy. */
    size_t live_bytes;
    bool has_passed_limit;
} decoder_trial;

const char *trial_start(decoder_trial *trial, const void *description, size_t size);
const char *trial_apply(decoder_trial *trial, const void *packet, size_t size);
const char *trial_end(decoder_trial *trial);

/* A script is a description and then packets, each after its size in 16 bits. They lack their
 * checks, and packets have 0 for the right schema hash, so that damage gets past both. */
void trial_sample_script(wire_writer *script);

/* Adds the number of packets that were applied to `applied`. */
const char *trial_run_script(const uint8_t *script, size_t size, size_t *applied);

#endif
