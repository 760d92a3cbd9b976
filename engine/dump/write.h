/* Writing a world into a dump. Failures stay in the connection. */
#ifndef ORR_ENGINE_DUMP_WRITE_H
#define ORR_ENGINE_DUMP_WRITE_H

#include "engine/dump/progress.h"
#include "schema/sql.h"
#include "storage/rows/world.h"

/* `world` is the caller's alone, and needs only its rows. */
void orr_dump_write(orr_sql *sql, orr_world *world, uint64_t tick, orr_meter *progress);

#endif
