/* An endless, seeded run of records and checkpoints for the store, and a model of what it leaves.
 *
 * Step N appends record N, and may then submit a checkpoint. All bytes follow from the seed and the
 * step, so any process can tell from a store's position exactly what it must hold. */
#ifndef ORR_TESTS_STORE_SCRIPT_H
#define ORR_TESTS_STORE_SCRIPT_H

#include "storage/disk/store.h"

/* Opens test_path("db") to write, checks it and starts it. On failure `*store` is NULL. */
orr_status script_try_open(orr_heap *heap, orr_store_options options, orr_store **store);

/* The same on the system's allocator, with small segments. */
orr_store *script_open(uint32_t flags);

static inline uint64_t script_durable(const orr_store *store)
{
    return store->writer.durable_sequence;
}

/* The two halves of a step. The second mostly does nothing. */
orr_status script_append(orr_store *store, uint64_t step);
orr_status script_checkpoint(orr_store *store, uint64_t step);

/* Runs the steps from `first` to `last`, which must succeed, and waits for the disk after some. */
void script_run(orr_store *store, uint64_t first, uint64_t last);

/* Reads the folder. If that succeeds, all that it gave must be as the script left it. */
orr_status script_try_check(uint64_t *last_step);

/* The read must succeed too. Gives the last step. */
uint64_t script_check(void);

#endif
