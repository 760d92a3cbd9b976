/* Rewind: a spatial field keeps its last ticks, and a search can be asked as of one of them.
 *
 * Tick T is the world as the fence left it after which orr_current_tick() was T. So the first is 1.
 * To search it, set `as_of` in the search's orr_filter. The answer is the one that the search would
 * have had then: by the shapes, categories and components of that tick, and by who was disabled. It
 * may name entities that have since been destroyed. It is the same for every transaction, whatever
 * its snapshot and its own changes. A filter's callback still reads the transaction's present.
 *
 * With a `fraction`, the entities of tick T have gone that part of their way to where they were at
 * T + 1. One that had no shape at T + 1 stays where it was, and one that teleports is left out.
 *
 * Such a search gives ORR_GONE for a tick that is no longer kept, ORR_INVALID for one that has not
 * ended, and ORR_NOT_FOUND if the component keeps no past. */
#ifndef ORRERY_PAST_H
#define ORRERY_PAST_H

#include <orrery/common.h>

#define ORR_MAX_PAST_TICKS 1024

/* From the next fence on, keeps the last `ticks` ticks of a component's spatial field. With 0 it
 * keeps none. A shape whose centre goes further than `teleport_distance` in one tick teleports.
 * That may be INFINITY.
 *
 * A call that changes either setting drops the ticks so far, as does a migration. The settings last
 * until the database is closed; neither they nor the ticks are stored.
 * Threads: exclusive. Statuses: ORR_NOT_FOUND, ORR_LIMIT, ORR_READ_ONLY for a handle that has no
 * fences. */
ORR_API orr_status orr_keep_past(orr_db *db, orr_component component, uint32_t ticks,
                                 double teleport_distance);

/* The ticks that can be searched are those from `*oldest` to `*newest`. Both are 0 if there are
 * none. Threads: any. Statuses: ORR_NOT_FOUND if the component has no spatial field. */
ORR_API orr_status orr_kept_ticks(orr_db *db, orr_component component, uint64_t *oldest,
                                  uint64_t *newest);

#endif
