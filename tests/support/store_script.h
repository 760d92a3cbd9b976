/* An endless, seeded run of records and checkpoints for the store, and a model of what it leaves.
 *
 * Step N appends record N, and may then submit a checkpoint. All bytes follow from the seed and the
 * step, so any process can tell from a store's extent exactly what it must hold. */
#ifndef ORR_TESTS_STORE_SCRIPT_H
#define ORR_TESTS_STORE_SCRIPT_H

#include "storage/disk/store.h"

/* Opens test_path("db") on the system's allocator. */
orr_status script_try_open(uint32_t flags, orr_store **store);
orr_store *script_open(uint32_t flags);

/* The two halves of a step. The second mostly does nothing, and its `heap` may be NULL. */
orr_status script_append(orr_store *store, uint64_t step);
orr_status script_checkpoint(orr_heap *heap, orr_store *store, uint64_t step);

/* Runs the steps from `first` to `last`, which must succeed, and waits for the disk after some. */
void script_run(orr_store *store, uint64_t first, uint64_t last);

/* Reads the store. If that succeeds, all that it gave must be as the script left it. */
orr_status script_try_check(orr_store *store, orr_store_extent *extent);

/* The read must succeed too. Gives the last step. */
uint64_t script_check(orr_store *store);

/* Checks the store, and submits the checkpoint that its last step may still lack. Gives that step.
 */
uint64_t script_resume(orr_store *store);

#endif
