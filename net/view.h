/* A view: the entities that one client sees, each in the numbered place that packets know it by.
 *
 * Most members are *in step*: the client has them as of `known` (net/flights.h), and each packet
 * since has had their changes. Those need only their slot. The rest are *tracked* one by one: a
 * member that is new, has left, was put off, is owned, or has a large value under way. */
#ifndef ORR_NET_VIEW_H
#define ORR_NET_VIEW_H

#include "base/map.h"
#include "net/mirror.h"

#include <orrery/clients.h>

/* In a place's slot. As an int32_t, it is -1 and every entity's slot is positive. */
#define ORR_TRACKED UINT32_MAX

typedef enum orr_large_state {
    ORR_LARGE_QUEUED,
    ORR_LARGE_SENDING,
    ORR_LARGE_ARRIVED
} orr_large_state;

/* A component that goes by a transfer, and that records leave out until it has arrived. */
typedef struct orr_large_value {
    uint32_t index;
    orr_large_state state;
    uint64_t round;  /* In which it was queued, or else whose value is sent. */
    uint64_t serial; /* Of its transfer, once it has one. */
} orr_large_value;

typedef struct orr_member {
    orr_entity entity; /* ORR_NONE once it has left. */
    float weight;
    bool is_in_region;
    bool is_always_relevant;
    bool is_owned;

    /* While it is tracked. Each of its records has every change after `base`. */
    bool is_doubted;        /* What was sent after `base` may be lost. */
    uint64_t base;          /* The client has it as of then. 0 until it has the enter or leave. */
    uint64_t first_sent;    /* Of its records that are not resolved, or 0. */
    uint64_t last_sent;     /* Or 0. */
    uint64_t put_off;       /* The last round in which it was due and not sent. */
    uint64_t waiting_since; /* 0 unless that was its last chance so far. */
    ORR_VEC(orr_large_value) large;
} orr_member;

typedef struct orr_relation {
    orr_entity entity;
    uint32_t flags;
    float weight;
    uint64_t tick; /* It was alive in this one. */
} orr_relation;

/* Zeroed, it is empty. */
typedef struct orr_view {
    orr_vec32 slots; /* By place: the entity's slot, ORR_TRACKED, or 0 if it is empty. */
    ORR_VEC(orr_member) members; /* By place. */
    orr_vec32 free;              /* Places. It has room for all. */
    ORR_VEC(orr_relation) relations;
    orr_map relation_positions;  /* By entity. */
    uint64_t relations_sound_at; /* The round in which all were in the mirror, or 0. */
    orr_map places;              /* By entity. */
} orr_view;

void orr_view_free(orr_view *view);

/* After a failure, giving the same events again finishes it. */
orr_status orr_view_follow(orr_heap *heap, orr_view *view, const orr_events *events);

orr_status orr_view_relate(orr_heap *heap, orr_view *view, orr_relation relation);

/* Before each packet: forgets the relations of destroyed entities, keeps places below their limit,
 * and gives back those that a crowd has left. Statuses: ORR_LIMIT. */
orr_status orr_view_tidy(orr_view *view, const orr_mirror *mirror);

/* Starts tracking a member that is in step, as of `known`. */
void orr_view_track(orr_view *view, uint32_t place, uint64_t known);

/* NULL if the component is not one. */
orr_large_value *orr_member_large(const orr_member *member, uint32_t index);

#endif
