/* Observers: who entered and who left a region, worked out at each fence. */
#ifndef ORRERY_INTEREST_H
#define ORRERY_INTEREST_H

#include <orrery/spatial.h>

typedef struct orr_observer orr_observer;

/* The region is every point within a radius of the box `centre` +- `half_size`: a sphere when
 * `half_size` is zero, and a box when the radii are. */
typedef struct orr_observer_desc {
    uint32_t struct_size;
    orr_component component; /* Whose tree is watched. */
    /* If not ORR_NONE, `centre` is relative to this entity, and the region is empty while it is
     * gone or disabled. It is where the centre of its `follow_component` is, by default
     * `component`. That may be any component with a spatial field, or ORR_LOCAL_TO_WORLD. */
    orr_entity follow;
    orr_component follow_component;
    uint32_t max_events; /* Unread events before a resynchronisation. Default 65,536. */
    double centre[3];
    double half_size[3];
    double enter_radius;
    double leave_radius; /* At least `enter_radius`, which is the default. */
    /* Any filter with no limit, and no flag but ORR_WITH_DISABLED or ORR_ONLY_DISABLED. The
     * callback runs on the workers, during the fence, and must not call the library. An observer
     * that has one searches at every fence. */
    const orr_filter *filter;
} orr_observer_desc;

/* Observers are not stored. Threads: any. The observer lasts until orr_observer_destroy() or
 * orr_close(). Statuses: ORR_NOT_FOUND. */
ORR_API orr_status orr_observer_create(orr_db *db, const orr_observer_desc *desc,
                                       orr_observer **observer);

/* Replaces the region and the filter. The next fence reports the difference.
 * Threads: owner. Statuses: ORR_NOT_FOUND. */
ORR_API orr_status orr_observer_change(orr_observer *observer, const orr_observer_desc *desc);

/* NULL is harmless. Threads: owner. */
ORR_API void orr_observer_destroy(orr_observer *observer);

enum { ORR_ENTERED = 1, ORR_LEFT = 2 };

typedef struct orr_event {
    orr_entity entity;
    uint64_t tick; /* orr_current_tick() after the fence that saw it. */
    uint32_t kind; /* ORR_ENTERED or ORR_LEFT */
    uint32_t reserved;
} orr_event;

typedef struct orr_events {
    uint32_t struct_size;
    uint32_t resynchronise; /* 1: events were dropped, and these enters are the whole set. */
    const orr_event *events;
    size_t count;
} orr_events;

/* Takes the events since the last poll: fence by fence, the leaves and then the enters, each in id
 * order. The first fence reports the whole set, and each enter is followed by exactly one leave.
 * Threads: owner. The events last until the observer's next poll or its end. */
ORR_API orr_status orr_observer_poll(orr_observer *observer, orr_events *events);

#endif
