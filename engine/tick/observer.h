/* One observer. Its settings change with the latch held; its set and events only in a fence, or in
 * a poll, which has the latch shared. */
#ifndef ORR_ENGINE_TICK_OBSERVER_H
#define ORR_ENGINE_TICK_OBSERVER_H

#include "engine/tick/observers.h"
#include "spatial/shapes/probe.h"

#include <orrery/interest.h>

typedef ORR_VEC(orr_event) orr_event_list;

struct orr_observer_state {
    orr_observers *owner;
    orr_handle *handle;     /* The caller's orr_observer. */
    size_t position;        /* In its owner's list. */
    orr_observer_desc desc; /* With the defaults filled in, and no `filter`. */
    orr_filter filter;      /* Its lists point into `components`. */
    orr_component *components;
    bool is_new;       /* Made or changed since the last fence. */
    bool has_dropped;  /* It has stopped queueing events, and owes a resynchronisation. */
    uint64_t tick;     /* Of the fence that last changed its set. */
    orr_vec64 members; /* In id order. */
    orr_event_list queued;
    orr_event_list polled;
};

/* orr_observer_create(). */
orr_status orr_observers_create(orr_observers *owner, const orr_observer_desc *desc,
                                orr_observer **observer);

/* The region of `desc`, with its centre taken from `origin`. */
orr_status orr_observer_probe(const orr_observer_desc *desc, uint32_t dimensions,
                              const double origin[3], orr_probe *probe);

void orr_observer_free(orr_observer_state *observer);

#endif
