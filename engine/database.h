/* An open database: the parts that the public calls of this folder are made from. */
#ifndef ORR_ENGINE_DATABASE_H
#define ORR_ENGINE_DATABASE_H

#include "engine/query/query.h"
#include "engine/tick/interest.h"
#include "engine/tick/schedule.h"
#include "engine/tick/transform.h"
#include "schema/catalog.h"
#include "txn/commands/commands.h"

#include <orrery/orrery.h>

struct orr_db {
    orr_core core;
    orr_heap heap;
    orr_options options; /* With the defaults filled in. */
    uint8_t uuid[ORR_UUID_SIZE];

    /* Taken before the core's locks, by whatever changes the schema or reads the catalog. */
    pthread_mutex_t schema_mutex;
    orr_catalog *catalog;
    bool is_behind; /* A refresh has read the store, and then failed. */
    ORR_VEC(const orr_schema *)
    schemas; /* Each that has been live: descriptions point into them. */
    _Atomic(const orr_schema *) schema;

    /* Changed with exclusive access. */
    orr_recovery recovery;
    orr_fence_stats last_fence;
    orr_transform_pass transforms;
    orr_key_ranges changed_rows;

    orr_command_queue commands;
    orr_batch_pool batches;
    orr_query_list queries;
    orr_observers observers;
    orr_scheduler scheduler;
};

/* Starts a public function that takes any of the database's locks. */
#define ORR_REQUIRE_DB(db)                                                                         \
    do {                                                                                           \
        ORR_REQUIRE(db);                                                                           \
        ORR_TRY(orr_refuse_in_callback(&(db)->heap, NULL, __func__));                              \
    } while (0)

static inline const orr_schema *orr_db_schema(orr_db *db)
{
    return atomic_load_explicit(&db->schema, memory_order_acquire);
}

/* Takes the schema mutex. Its holder may be waiting for iterations, so a thread that is inside one
 * cannot wait for it. Statuses: ORR_ITERATING. */
orr_status orr_db_lock_schema(orr_db *db);

/* Under the schema mutex: keeps a reference to `schema` until the database closes. */
orr_status orr_db_keep_schema(orr_db *db, const orr_schema *schema);

/* With exclusive access: ORR_BUSY if anything still points into the state. `action` is what cannot
 * be done, as in "migrate". */
orr_status orr_db_check_replaceable(orr_db *db, const char *action);

/* With exclusive access, after that check: makes a derived state, whose schema is kept, the live
 * one. */
void orr_db_install(orr_db *db, orr_state *state, uint64_t sequence, orr_timeline time);

/* Makes the links, matrices, trees and indexes of a state that has only its rows.
 * Statuses: ORR_CORRUPT. */
orr_status orr_db_derive(orr_db *db, orr_state *state);

/* What recovery makes of a store. */
typedef struct orr_recovered {
    orr_state *state;
    orr_timeline time;
    orr_recovery report;
} orr_recovered;

/* Under the schema mutex: reads the newest durable state, or with no store makes an empty one. */
orr_status orr_db_recover(orr_db *db, orr_recovered *recovered);

#endif
