/* What a registration would do: the next schema, and how stored entities get there.
 *
 * A registration is orr_plan_make(), orr_plan_review(), then unless it is a dry run or there is
 * nothing to do, orr_catalog_append() and the switch to `next`; and at last orr_plan_give_ids(). */
#ifndef ORR_SCHEMA_PLAN_H
#define ORR_SCHEMA_PLAN_H

#include "base/vec.h"
#include "schema/convert.h"
#include "schema/schema.h"

typedef enum orr_plan_kind {
    ORR_PLAN_NOTHING,  /* `next` is `current`. */
    ORR_PLAN_ADDITIVE, /* `next` extends `current`, and may have other send rules. */
    ORR_PLAN_MIGRATION
} orr_plan_kind;

/* Where the caller wants an id. */
typedef struct orr_id_request {
    uint32_t *place;
    uint32_t id;
} orr_id_request;

typedef struct orr_plan {
    orr_plan_kind kind;
    orr_heap *heap;
    orr_schema_desc desc;      /* The caller's, at this release's size. */
    const orr_schema *current; /* The plan holds a reference to each. */
    const orr_schema *next;
    orr_converter **converters; /* By id below current's limit; NULL unless the record changes. */
    ORR_VEC(orr_id_request) requests;
} orr_plan;

/* Validates the caller's `desc`, which must outlive the plan. On failure there is nothing to free.
 * Statuses: ORR_INVALID, ORR_NOT_FOUND, ORR_LIMIT, ORR_SCHEMA, ORR_UNSUPPORTED. */
orr_status orr_plan_make(orr_heap *heap, const orr_schema *current, const orr_schema_desc *desc,
                         orr_plan *plan);

void orr_plan_free(orr_plan *plan);

/* The stored entities of one table. */
typedef struct orr_population {
    orr_signature signature;
    uint64_t entities;
} orr_population;

/* Tells the caller's `plan` callback of each step, and refuses a plan that may not go ahead. Only a
 * migration needs the populations.
 * Statuses: ORR_WOULD_LOSE, except in a dry run; ORR_SCHEMA if entities are of two named archetypes
 * that change differently. */
orr_status orr_plan_review(const orr_plan *plan, const orr_population *populations, size_t count);

/* What an entity with `before` has afterwards. The components that it gains take defaults. */
orr_signature orr_plan_map(const orr_plan *plan, const orr_signature *before);

/* Fills in the `id` pointers of the caller's records. In a dry run, new ones get 0. */
void orr_plan_give_ids(const orr_plan *plan);

#endif
