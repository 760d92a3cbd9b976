/* One observer's filter and events. Its settings change with the latch held; its events only in a
 * fence, or in a poll, which has the latch shared. */
#ifndef ORR_ENGINE_INTEREST_OBSERVER_H
#define ORR_ENGINE_INTEREST_OBSERVER_H

#include "engine/interest/observers.h"
#include "spatial/shapes/probe.h"

#include <orrery/interest.h>

typedef ORR_VEC(orr_event) orr_event_list;

struct orr_observer_state {
    /* All that a poll with no events reads is in the first cache line. */
    orr_observers *owner;
    orr_event_list queued;
    orr_event_list polled;
    uint32_t max_events;
    bool has_dropped;       /* It has stopped queueing events, and owes a resynchronisation. */
    uint8_t trimming_polls; /* So many more free the list that they replace. */

    uint64_t tick;      /* Of the fence that last changed its set. */
    orr_handle *handle; /* The caller's orr_observer. */
    size_t position;    /* Of its orr_interest in its owner's list. */
    orr_filter filter;  /* Its lists point into `components`. */
    orr_component *components;
};

/* orr_observer_create(). */
orr_status orr_observers_create(orr_observers *owner, const orr_observer_desc *desc,
                                orr_observer **observer);

/* Its region, around its origin. The box may be infinite. */
ORR_INLINE orr_probe orr_interest_region(const orr_interest *interest, uint32_t dimensions)
{
    orr_probe region = {.kind = ORR_PROBE_AROUND,
                        .dimensions = dimensions,
                        .reach = interest->leave_radius,
                        .inner_reach = interest->enter_radius};
    for (size_t axis = 0; axis < 3; axis++) {
        const double centre = interest->origin[axis] + interest->centre[axis];
        region.min[axis] = centre - interest->half_size[axis];
        region.max[axis] = centre + interest->half_size[axis];
    }
    return region;
}

/* The same, checked. */
orr_status orr_interest_probe(const orr_interest *interest, uint32_t dimensions, orr_probe *probe);

/* In a fence. On failure nothing has changed. */
orr_status orr_observer_queue(orr_observer_state *observer, const orr_difference *difference,
                              uint64_t tick);

void orr_observer_free(orr_observer_state *observer);

/* With exclusive access: frees its lists of events, each as soon as nobody needs it. */
void orr_observer_trim(orr_observer_state *observer);

#endif
