/* An open database. Only the files beside this one see it whole: each part is wired in
 * engine/open.c to the few others that it needs, and its own header says which lock guards it. */
#ifndef ORR_ENGINE_DATABASE_H
#define ORR_ENGINE_DATABASE_H

#include "engine/query/queries.h"
#include "engine/schemas.h"
#include "engine/tick/frame.h"

#include <orrery/orrery.h>

struct orr_db {
    /* Fixed once it is open. */
    orr_heap heap;
    orr_options options; /* With the defaults filled in. */
    orr_logger logger;
    orr_pool *pool;
    uint8_t uuid[ORR_UUID_SIZE];

    /* Each part uses only those above it. */
    orr_versions versions;
    orr_locks locks;
    orr_durability durability;
    orr_transactions transactions;
    orr_command_queue commands;
    orr_queries queries;
    orr_observers observers;
    orr_scheduler scheduler;
    orr_fence_state fence;
    orr_frames frames;
    orr_schemas schemas;

    orr_recovery recovery; /* Guarded by the latch. */
    bool is_behind; /* A refresh has read the store, and then failed. Guarded by the schemas' mutex.
                     */
};

/* Starts a public function that takes any of the database's locks. */
#define ORR_REQUIRE_DB(db)                                                                         \
    do {                                                                                           \
        ORR_REQUIRE(db);                                                                           \
        ORR_TRY(orr_refuse_in_callback(&(db)->heap, NULL, __func__));                              \
    } while (0)

static inline const orr_schema *orr_db_schema(const orr_db *db)
{
    return orr_versions_schema(&db->versions);
}

/* With exclusive access: ORR_BUSY if anything still points into the state. `action` is what cannot
 * be done, as in "migrate". */
orr_status orr_db_check_replaceable(orr_db *db, const char *action);

/* With exclusive access, after that check: makes a derived state, whose schema is kept, the live
 * one. */
void orr_db_install(orr_db *db, orr_state *state, uint64_t sequence, orr_timeline time);

#endif
