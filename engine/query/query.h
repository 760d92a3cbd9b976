/* A query: its terms, what they may touch, and the tables that match, kept from run to run. */
#ifndef ORR_ENGINE_QUERY_QUERY_H
#define ORR_ENGINE_QUERY_QUERY_H

#include "engine/query/batch.h"

/* The caller's queries, which closing frees. */
typedef struct orr_query_list {
    pthread_mutex_t mutex;
    ORR_VEC(orr_query_state *) all;
    orr_tickets tickets;
} orr_query_list;

struct orr_query_state {
    orr_db *db;
    orr_ticket *ticket; /* If it is the caller's: the orr_query, */
    size_t position;    /* and its place in the list. */
    orr_archetype archetype;
    uint32_t term_count;
    bool filters_changes;
    bool is_sequential; /* It has a component both by id and written. */
    orr_match match;    /* Its named archetype is of the state that it was last bound to. */
    orr_access access;
    orr_permit permit;

    /* Of the state that it was last bound to. */
    uint64_t epoch;
    orr_table_list tables; /* In an order that depends only on their components. */
    size_t tables_seen;
    uint64_t last_run; /* A stamp. */

    orr_hold hold;
    orr_batch *batch; /* If it is the caller's. */
    orr_bound_term terms[];
};

void orr_query_list_init(orr_query_list *list);
void orr_query_list_free(orr_query_list *list);

/* Finds the query behind a handle, for the public function `call`. */
orr_status orr_query_resolve(orr_query *handle, const char *call, orr_query_state **query);

/* A query that is in no list. Statuses: ORR_NOT_FOUND, ORR_LIMIT. */
orr_status orr_query_make(orr_db *db, const orr_query_desc *desc, orr_query_state **query);

/* NULL is harmless. */
void orr_query_free(orr_query_state *query);

/* Catches up with the state, which the caller holds still. Statuses: ORR_NOT_FOUND and ORR_INVALID
 * if a migration has taken what its terms need. */
orr_status orr_query_bind(orr_query_state *query);

/* The next chunk of a bound query, less those that its filter finds unchanged. */
bool orr_query_next_chunk(const orr_query_state *query, orr_chunk_walk *walk, orr_key_range *rows);

#endif
