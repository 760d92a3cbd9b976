/* Carrying a world's entities into a world of the next schema. The old world is only read, so a
 * migration that fails at any point has changed nothing. */
#ifndef ORR_STORAGE_MIGRATE_H
#define ORR_STORAGE_MIGRATE_H

#include "schema/plan.h"
#include "storage/rows/world.h"

/* orr_plan_review() for the entities of `world`. */
orr_status orr_migration_review(const orr_plan *plan, const orr_world *world);

/* Fills `to`, which has the components of the plan's next schema and no tables, with the same ids
 * and free slots. Rows keep their order; tables that merge follow each other in the order of their
 * components. Nothing is linked or indexed. Statuses: ORR_CANCELLED, and those of orr_convert(). */
orr_status orr_migration_copy(const orr_plan *plan, orr_world *from, orr_world *to);

/* Then starts the fenced values of `to` as those of `from`, converted. So a migration in mid-tick
 * stores no part of that tick, unless it makes a component versioned. */
void orr_migration_copy_fenced(const orr_plan *plan, const orr_world *from, orr_world *to);

/* For the new world, once it is indexed. Statuses: ORR_DUPLICATE. */
orr_status orr_migration_check_keys(const orr_world *world);

#endif
