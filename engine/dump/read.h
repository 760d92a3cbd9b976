/* Reading a dump into a new state. Failures stay in the connection. */
#ifndef ORR_ENGINE_DUMP_READ_H
#define ORR_ENGINE_DUMP_READ_H

#include "engine/dump/progress.h"
#include "schema/sql.h"
#include "txn/state/state.h"

/* Gives a state like `current` that has the next schema and only its rows, and the dump's tick. The
 * caller destroys it, also after a failure, when it may be NULL. */
orr_state *orr_dump_read(orr_sql *sql, const orr_state *current, orr_meter *progress,
                         uint64_t *tick);

/* The last check, which needs that state to be indexed. */
void orr_dump_check_keys(orr_sql *sql, const orr_world *world);

#endif
