/* Calls that each make a transaction of their own, and that must succeed. */
#ifndef ORR_TESTS_ENGINE_ONE_STEP_H
#define ORR_TESTS_ENGINE_ONE_STEP_H

#include "tests/support/records.h"
#include "tests/support/test.h"

static inline orr_db *open_with(const char *path, uint32_t flags)
{
    orr_db *db = NULL;
    EXPECT_OK(orr_open(path, &ORR_INIT(orr_options, .flags = flags, .workers = 1), &db));
    return db;
}

static inline orr_db *reopen(orr_db *db, const char *path)
{
    EXPECT_OK(orr_close(db));
    return open_with(path, ORR_OPEN_ASYNC);
}

static inline orr_txn *begin(orr_db *db)
{
    orr_txn *txn = NULL;
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    return txn;
}

static inline orr_entity spawn_one(orr_db *db, orr_archetype archetype, orr_component component,
                                   const void *value, size_t size)
{
    orr_txn *txn = begin(db);
    orr_entity entity = ORR_NONE;
    EXPECT_OK(orr_spawn(txn, archetype, &entity));
    EXPECT_OK((archetype != 0 ? orr_set : orr_add)(txn, entity, component, value, size));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    return entity;
}

/* Gives the status of orr_get(). */
static inline orr_status get_one(orr_db *db, orr_entity entity, orr_component component,
                                 void *value, size_t size)
{
    orr_txn *txn = begin(db);
    const orr_status status = orr_get(txn, entity, component, value, size);
    orr_txn_rollback(txn);
    return status;
}

static inline orr_entity find_one(orr_db *db, orr_component component, const char *field,
                                  const void *key, size_t size)
{
    orr_txn *txn = begin(db);
    orr_entity entity = ORR_NONE;
    EXPECT_OK(orr_find(txn, component, field, key, size, &entity));
    orr_txn_rollback(txn);
    return entity;
}

/* Overwrites the start of a value in place. */
static inline void write_in_place(orr_db *db, orr_entity entity, orr_component component,
                                  const void *bytes, size_t size)
{
    const orr_term terms[] = {{component, ORR_WRITE | ORR_BY_ID}};
    orr_query *query = NULL;
    orr_batch *batch = NULL;
    EXPECT_OK(
        orr_query_create(db, &ORR_INIT(orr_query_desc, .terms = terms, .term_count = 1), &query));
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    void *value = orr_batch_write_id(batch, 0, entity);
    EXPECT(value != NULL);
    memcpy(value, bytes, size);
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
}

static inline uint64_t hash_of(orr_db *db)
{
    uint64_t hash = 0;
    EXPECT_OK(orr_hash(db, &hash));
    return hash;
}

static inline uint32_t revision_of(orr_db *db, orr_component component)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    EXPECT_OK(orr_component_describe(db, component, &desc));
    return desc.revision;
}

static inline void expect_history(orr_db *db, const char *wanted)
{
    test_steps history = {0};
    EXPECT_OK(orr_visit_revisions(db, test_note_revision, &history));
    ck_assert_str_eq(history.text, wanted);
}

#endif
