/* A tracked member: what the client has of it, whether it is due, and its record. */
#ifndef ORR_NET_TRACKING_H
#define ORR_NET_TRACKING_H

#include "net/flights.h"
#include "net/parts.h"
#include "net/view.h"

/* Counts what has been acknowledged, and stops tracking a member that is in step again. `row` is
 * its own, or NULL if it has left. Gives whether it is due. It is called in every round. */
bool orr_tracked_is_due(orr_view *view, uint32_t place, const orr_flights *flights,
                        const orr_mirror *mirror, const orr_mirror_row *row);

/* Writes its record, less the gap. What does not fit is queued as a large value, and counted in
 * `*waiting`. */
orr_status orr_put_tracked(orr_bit_writer *out, orr_member *member, const orr_mirror *mirror,
                           uint32_t *waiting);

/* One of these two follows, for each that is due. */
void orr_member_send(orr_member *member, uint64_t round);
void orr_member_put_off(orr_member *member, uint64_t round);

#endif
