/* Taking a subscriber's events into the mirror. */
#ifndef ORR_NET_INTAKE_H
#define ORR_NET_INTAKE_H

#include "net/mirror.h"

#include <orrery/events.h>

/* After a failure, giving the same events again finishes it. `db` lends its workers. */
orr_status orr_mirror_take_events(orr_mirror *mirror, orr_db *db, uint32_t vector_path,
                                  const orr_change_events *events);

#endif
