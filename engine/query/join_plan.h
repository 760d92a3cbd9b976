/* What a join works out before its first batch. The workers then only read it. */
#ifndef ORR_ENGINE_QUERY_JOIN_PLAN_H
#define ORR_ENGINE_QUERY_JOIN_PLAN_H

#include "engine/query/query.h"
#include "spatial/join.h"

#include <orrery/join.h>

/* Zeroed, it can be freed. */
typedef struct orr_join_plan {
    orr_join_desc desc; /* With the defaults filled in. */
    orr_filter filter;
    orr_rows_wanted other_rows; /* Those that the filter takes. */
    size_t carried_offset;
    size_t carried_size;
    orr_spatial_join join;
    orr_bytes own_part; /* What the sides' `takes_part` point to. */
    orr_bytes other_part;
    uint8_t *values; /* The carried ones, by place. */
} orr_join_plan;

/* Checks the caller's description, and adds what the join reads to `access`. Statuses:
 * ORR_NOT_FOUND, ORR_LIMIT. */
orr_status orr_join_plan_read(const orr_query_state *query, const orr_join_desc *desc,
                              orr_join_plan *plan, orr_access *access);

/* The rest, once the iteration has begun and the query is bound. `memory` is for the values. */
orr_status orr_join_plan_complete(const orr_query_state *query, orr_pool *pool, orr_bytes *memory,
                                  orr_join_plan *plan);

void orr_join_plan_free(orr_join_plan *plan);

#endif
