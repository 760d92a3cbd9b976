/* An open database. Only the files beside this one see it whole: each part is wired in
 * engine/open.c to the few others that it needs, and its own header says which lock guards it. */
#ifndef ORR_ENGINE_DATABASE_H
#define ORR_ENGINE_DATABASE_H

#include "engine/figures/publisher.h"
#include "engine/log/feeds.h"
#include "engine/log/replica.h"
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
    double opened; /* On the clock of orr_now(). */

    /* Each part uses only those above it. */
    orr_versions versions;
    orr_locks locks;
    orr_durability durability;
    orr_transactions transactions;
    orr_command_queue commands;
    orr_queries queries;
    orr_observers observers;
    orr_subscribers subscribers;
    orr_scheduler scheduler;
    orr_fence_state fence;
    orr_frames frames;
    orr_schemas schemas;

    orr_feeds feeds;
    orr_publisher publisher;

    /* What was found in the folder, or applied since. Guarded by the latch. */
    orr_recovery recovery;
    orr_position position; /* Of a handle that writes, only its timeline is kept up. */
    _Atomic uint32_t format_version;

    /* For following a log. Guarded by the schemas' mutex. */
    orr_reader *reader; /* A read-only handle's. */
    bool has_sought;    /* Since its last refresh, so it may be far back in the history. */
    orr_replay replay;
    orr_change_teller teller;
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

/* With the schemas' mutex and exclusive access, after that check: makes a state of the next schema
 * durable, as the world at `tick`, and keeps that schema. The caller then installs it.
 *
 * It waits for the disk under exclusive access: a commit in between would belong to neither world,
 * and a disk that is too full for the new world must leave the old one in use. */
orr_status orr_db_store_migration(orr_db *db, orr_state *state, uint64_t tick);

/* With exclusive access, after that check: makes a derived state, whose schema is kept, the live
 * one. */
void orr_db_install(orr_db *db, orr_state *state);

/* Likewise: says that the live state is at `position`, where the durability's summary is too. */
void orr_db_move_to(orr_db *db, const orr_position *position);

/* What the handle's own states are made with. */
orr_state_config orr_db_state_config(orr_db *db);

/* Makes the links, matrices and indexes of a state that has only its rows. Statuses: ORR_CORRUPT.
 */
orr_status orr_state_derive(orr_state *state);

/* With the schemas' mutex: loads and derives a moment of the folder for this handle, or for NULL
 * its newest durable state. `replica` is zeroed, and the caller frees it. */
orr_status orr_db_load(orr_db *db, const orr_moment *moment, orr_replica *replica);

/* With exclusive access, after the check: takes that state. */
void orr_db_adopt(orr_db *db, orr_replica *replica);

/* With no lock: refuses a handle whose folder has no log. Statuses: ORR_UNSUPPORTED. */
orr_status orr_db_check_has_log(orr_db *db, const char *call);

/* A reader that any thread may use beside the handle. */
static inline orr_reader orr_db_side_reader(orr_db *db)
{
    return (orr_reader){.heap = &db->heap, .folder = db->durability.store->folder.text};
}

#endif
