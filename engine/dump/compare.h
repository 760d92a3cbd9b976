/* Comparing two worlds, by the same things that their hashes are made of. */
#ifndef ORR_ENGINE_DUMP_COMPARE_H
#define ORR_ENGINE_DUMP_COMPARE_H

#include "engine/dump/progress.h"
#include "storage/rows/world.h"

/* As orr_visit_differences(). Both worlds are the caller's alone, and need only their rows. Their
 * values are made canonical on the way. */
orr_status orr_worlds_compare(orr_world *before, orr_world *after, orr_log_change_fn *callback,
                              void *context, orr_meter *progress);

#endif
