/* Compares the world with its shadow, and brings that up to it. */
#ifndef ORR_ENGINE_EVENTS_COMPARE_H
#define ORR_ENGINE_EVENTS_COMPARE_H

#include "base/pool.h"
#include "engine/events/diff.h"
#include "engine/events/shadow.h"

/* An entity whose row in the shadow is not its row in the world. */
typedef struct orr_displaced {
    orr_entity entity;
    orr_shadow_table *from; /* NULL if the shadow did not have it. */
    const orr_table *to;    /* NULL if it is dead. */
    uint32_t from_position;
    uint32_t location;
} orr_displaced;

/* Working memory. Zeroed, it is ready. The first two tell of the last comparison. */
typedef struct orr_comparison {
    ORR_VEC(orr_displaced) displaced;
    size_t removals; /* So many of the diff's events, at its start. */
    orr_map by_entity;
    ORR_VEC(struct orr_noted_value) noted;
    orr_map noted_entities; /* Of one component. */
    ORR_VEC(struct orr_compare_job) jobs;
    orr_shadow *shadow;
    orr_diff *diff;
} orr_comparison;

/* Fills an empty diff with the events of every chosen component. It has none about entities, which
 * follow from `displaced`. After a failure the shadow can only be freed. */
orr_status orr_compare(orr_comparison *comparison, orr_shadow *shadow, orr_pool *pool,
                       orr_diff *diff);

void orr_comparison_free(orr_comparison *comparison);

#endif
