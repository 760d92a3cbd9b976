/* A query: its terms, what they may touch, and the tables that match, kept from run to run.
 * It belongs to one thread at a time. */
#ifndef ORR_ENGINE_QUERY_QUERY_H
#define ORR_ENGINE_QUERY_QUERY_H

#include "engine/query/batch.h"

/* All the queries of one database. */
typedef struct orr_queries {
    /* Fixed. */
    orr_heap *heap;
    orr_locks *locks;
    const orr_versions *versions;
    orr_durability *durability;
    orr_transactions *transactions;
    orr_command_queue *commands;
    float dt; /* What a batch outside a system gives. */

    orr_batch_pool batches;

    pthread_mutex_t mutex;          /* Guards the rest. */
    ORR_VEC(orr_query_state *) all; /* The caller's, which closing frees. A system owns its own. */
    orr_handle_table handles;
} orr_queries;

struct orr_query_state {
    orr_queries *owner;
    orr_handle *handle; /* If it is the caller's: the orr_query, */
    size_t position;    /* and its place in the list. */
    orr_archetype archetype;
    uint32_t term_count;
    bool filters_changes;
    bool is_sequential; /* It has a component both by id and written. */
    orr_match match;    /* Its named archetype is of the state that it was last bound to. */
    orr_access access;
    orr_declared declared;

    /* Of the state that it was last bound to. */
    uint64_t epoch;
    orr_table_list tables; /* Those with rows, in an order that depends only on their components. */
    orr_table_list arrivals; /* Working memory. */
    uint64_t turns_seen;
    uint64_t last_run; /* A stamp. */

    size_t searches;       /* That its last run made: see txn/search_grid.h. */
    uint64_t wanted_grids; /* Likewise. */
    bool has_counted;      /* A batch of this run has ended, so that count is this run's. */
    orr_bytes carried;     /* For its joins. */

    orr_iteration iteration;
    orr_batch *batch; /* If it is the caller's. */
    orr_bound_term terms[];
};

/* Finds the query behind a handle, for the public function `call`. */
static inline orr_status orr_query_resolve(orr_query *handle, const char *call,
                                           orr_query_state **query)
{
    *query = orr_handle_object(handle, call, "query");
    return *query != NULL ? orr_refuse_in_hook((*query)->owner->heap, call) : ORR_INVALID;
}

/* A query that is in no list. Statuses: ORR_NOT_FOUND, ORR_LIMIT. */
orr_status orr_query_make(orr_queries *owner, const orr_query_desc *desc, orr_query_state **query);

/* NULL is harmless. */
void orr_query_free(orr_query_state *query);

/* Catches up with the state, which the caller holds still. Statuses: ORR_NOT_FOUND and ORR_INVALID
 * if a migration has taken what its terms need. */
orr_status orr_query_bind(orr_query_state *query);

/* The next chunk of a bound query, less those that its filter finds unchanged. */
bool orr_query_next_chunk(const orr_query_state *query, orr_chunk_walk *walk, orr_row_range *rows);

#endif
