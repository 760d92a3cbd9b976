/* Events: what was added, removed, changed and destroyed, with the values, found at each fence.
 *
 * They cover every storage mode and every way of writing, on disk and in memory. A read-only handle
 * or a follower finds them at each orr_refresh() or orr_apply(). */
#ifndef ORRERY_EVENTS_H
#define ORRERY_EVENTS_H

#include <orrery/log.h>

typedef struct orr_subscriber orr_subscriber;

enum {
    /* Also tell of every entity's spawn, destroy, disabling and enabling, whatever it has. */
    ORR_EVERY_ENTITY = 1,
    /* A poll takes only the oldest fence that is unread, which saves merging. Fences are still
     * merged once they would take half of `max_bytes`. */
    ORR_EACH_FENCE = 2
};

/* Tells that orr_close() is about to end a subscriber. It must not call the library. */
typedef void orr_closing_fn(void *context);

typedef struct orr_subscriber_desc {
    uint32_t struct_size;
    uint32_t flags; /* ORR_EVERY_ENTITY, ORR_EACH_FENCE */
    const orr_component *components;
    size_t component_count;
    /* The most memory for the events of several fences, past which it must start again. Those of
     * one fence are always kept. Default 64 MiB. */
    uint64_t max_bytes;
    orr_closing_fn *closing; /* May be NULL. */
    void *context;
} orr_subscriber_desc;

/* Subscribers are not stored. While there are any, the database keeps a second copy of the values
 * that they have chosen. Threads: any. The subscriber lasts until orr_subscriber_destroy() or
 * orr_close(). Statuses: ORR_NOT_FOUND. */
ORR_API orr_status orr_subscriber_create(orr_db *db, const orr_subscriber_desc *desc,
                                         orr_subscriber **subscriber);

/* NULL is harmless. Threads: owner. */
ORR_API void orr_subscriber_destroy(orr_subscriber *subscriber);

/* Of a component, `kind` is ORR_CHANGE_ADD, ORR_CHANGE_SET or ORR_CHANGE_REMOVE. An entity that is
 * destroyed has a removal for each chosen component, and if it had any at the fence before, an
 * ORR_CHANGE_DESTROY. ORR_EVERY_ENTITY adds ORR_CHANGE_SPAWN, ORR_CHANGE_DISABLE and
 * ORR_CHANGE_ENABLE. Disabling by an ancestor counts, and an entity that is spawned disabled has
 * both of the first two. */
typedef struct orr_change_event {
    orr_entity entity;
    orr_component component; /* 0 if it is about the entity. */
    uint32_t kind;
    /* Aligned values, or NULL where there is none, as for a tag. A list's is an orr_list. */
    const void *before;
    const void *after;
} orr_change_event;

typedef struct orr_change_events {
    uint32_t struct_size;
    /* 1: forget all earlier events, since these add the whole world. So it is after the
     * subscriber's first fence, a migration, an overrun of `max_bytes`, or running out of memory.
     */
    uint32_t resynchronise;
    const orr_change_event *events;
    size_t count;
    uint64_t
        tick; /* orr_current_tick() after the fence that they lead to, or 0 before the first. */
    uint32_t has_more; /* 1 if, under ORR_EACH_FENCE, a later fence is unread. */
    uint32_t reserved;
} orr_change_events;

/* Takes the differences between the world as of the last poll and as of the newest fence. So each
 * value has at most one event, and a change that was undone has none. Removals come first, then
 * destroys, then the other events about entities, then adds and sets. The order does not depend on
 * the number of workers. A poll that resynchronises holds up commits and fences while it copies.
 * Threads: owner. The events and their values last until the subscriber's next poll or its end. */
ORR_API orr_status orr_subscriber_poll(orr_subscriber *subscriber, orr_change_events *events);

#endif
