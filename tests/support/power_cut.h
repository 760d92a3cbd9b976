/* A simulated power cut.
 *
 * It records every write, flush, new name, rename and removal in one folder, LMDB's and SQLite's
 * too. It can then make the folder as a cut at any of those events might leave it. What was flushed
 * is there. Of the rest any subset is, each write whole, torn at sectors, or out of order. A file's
 * flush does not store its name, and a folder's does not store the folder's own. */
#ifndef ORR_TESTS_POWER_CUT_H
#define ORR_TESTS_POWER_CUT_H

#include "tests/support/test.h"

/* What is in the folder now, if it exists, counts as stored. */
void power_start(const char *folder);

/* Notes two numbers of the caller's, which hold from here on. */
typedef struct power_label {
    uint64_t acknowledged;
    uint32_t activity;
} power_label;

void power_note(power_label label);

/* Checks that the events add up to the folder as it is, and gives how many there are. */
size_t power_stop(void);

/* Replaces the folder `to` with what is left by a cut after `count` events. */
void power_cut(size_t count, test_rng *rng, const char *to);

/* What was going on at that cut. */
typedef struct power_moment {
    power_label label;
    bool has_unflushed_checkpoint;
    bool is_recycling; /* A segment has its new name, and the folder is not flushed. */
} power_moment;

power_moment power_moment_at(size_t count);

/* Of the events' kinds, names and places, but not their bytes, which have times and salts in them.
 */
uint64_t power_shape(void);

void power_forget(void);

#endif
