/* Jobs on queries in a transaction. */
#include "jobs.h"

/* Of the entities with gold, and with the tag or without it. */
static void create_query(job_world *world, uint32_t tag_flags)
{
    const orr_term terms[] = {{world->gold, ORR_READ}, {world->tag, tag_flags}};
    orr_query_destroy(world->query);
    MUST(orr_query_create(world->db, &ORR_INIT(orr_query_desc, .terms = terms, .term_count = 2),
                          &world->query));
}

static size_t count_matches(job_world *world)
{
    orr_batch *batch;
    size_t count = 0;
    MUST(orr_batch_open(world->query, world->txn, &batch));
    while (orr_batch_next(batch)) {
        count += orr_batch_count(batch);
    }
    MUST(orr_batch_close(batch));
    return count;
}

static void tag(job_world *world, orr_txn *txn, orr_entity entity)
{
    MUST(orr_add(txn, entity, world->tag, NULL, 0));
}

/* The query matches only the first entity. */
static void populate_for_small_query(job_world *world)
{
    job_populate(world);
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    tag(world, world->txn, world->entities[0]);
    MUST(orr_txn_commit(world->txn, NULL));
    create_query(world, ORR_READ);
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
}

static size_t spawn_and_query(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        orr_entity spawned;
        MUST(orr_spawn(world->txn, world->thing, &spawned));
        JOB_EXPECT(count_matches(world) == 1);
    }
    return world->size;
}

/* Each query is made afresh, as a caller's helper function might. */
static size_t remove_and_query(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        MUST(orr_remove(world->txn, world->entities[at], world->key));
        create_query(world, ORR_READ);
        JOB_EXPECT(count_matches(world) == 1);
    }
    return world->size;
}

/* The entities come to match in the world, but not for the snapshot. */
static size_t commit_and_query(job_world *world)
{
    for (size_t at = 1; at < world->size; at++) {
        orr_txn *txn;
        MUST(orr_txn_begin(world->db, NULL, &txn));
        tag(world, txn, world->entities[at]);
        MUST(orr_txn_commit(txn, NULL));
        JOB_EXPECT(count_matches(world) == 1);
    }
    return world->size;
}

static void age_small_query(job_world *world)
{
    orr_txn *txn;
    populate_for_small_query(world);
    MUST(orr_txn_begin(world->db, NULL, &txn));
    for (size_t at = 1; at < world->size; at++) {
        tag(world, txn, world->entities[at]);
    }
    MUST(orr_txn_commit(txn, NULL));
}

static size_t query_often(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        JOB_EXPECT(count_matches(world) == 1);
    }
    return world->size;
}

static size_t query_serializably(job_world *world)
{
    orr_txn *other;
    orr_txn_rollback(world->txn);
    MUST(orr_txn_begin(world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE),
                       &world->txn));
    MUST(orr_txn_begin(world->db, NULL, &other));
    MUST(orr_spawn_many(other, 0, world->size, NULL, 0, NULL));
    MUST(orr_txn_commit(other, NULL));
    spawn_and_query(world);
    MUST(orr_txn_commit(world->txn, NULL));
    world->txn = NULL;
    return world->size;
}

/* The query matches every entity. */
static void populate_for_large_query(job_world *world)
{
    job_populate(world);
    create_query(world, ORR_WITHOUT);
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
}

static size_t drain_first_batches(job_world *world)
{
    for (size_t done = 0; done < world->size;) {
        orr_batch *batch;
        MUST(orr_batch_open(world->query, world->txn, &batch));
        JOB_EXPECT(orr_batch_next(batch));
        for (size_t row = 0; row < orr_batch_count(batch) && row < 32; row++) {
            JOB_EXPECT(orr_batch_entities(batch)[row] == world->entities[done]);
            tag(world, world->txn, world->entities[done++]);
        }
        MUST(orr_batch_close(batch));
    }
    return world->size;
}

static size_t query_after_a_change(job_world *world)
{
    tag(world, world->txn, world->entities[0]);
    JOB_EXPECT(count_matches(world) == world->size - 1);
    return world->size;
}

static size_t query_staged(job_world *world)
{
    create_query(world, ORR_WITHOUT);
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    job_stage_all(world, world->txn);
    JOB_EXPECT(count_matches(world) == world->size);
    return world->size;
}

/* One step of the iteration has to pass over them all. */
static size_t tag_all_while_iterating(job_world *world)
{
    orr_batch *batch;
    MUST(orr_batch_open(world->query, world->txn, &batch));
    for (size_t at = 0; at < world->size; at++) {
        tag(world, world->txn, world->entities[at]);
    }
    JOB_EXPECT(!orr_batch_next(batch));
    MUST(orr_batch_close(batch));
    return world->size;
}

const job query_jobs[] = {
    {"spawn-and-query", 10000, 200, populate_for_small_query, spawn_and_query, false},
    {"remove-and-query", 10000, 200, populate_for_small_query, remove_and_query, false},
    {"commit-and-query", 5000, 200, populate_for_small_query, commit_and_query, false},
    {"small-query-old", 10000, 400, age_small_query, query_often, true},
    {"small-query-serializable", 10000, 200, populate_for_small_query, query_serializably, false},
    {"first-batch", 10000, 800, populate_for_large_query, drain_first_batches, false},
    {"whole-query", 20000, 1500, populate_for_large_query, query_after_a_change, true},
    {"whole-query-staged", 20000, 1500, NULL, query_staged, true},
    {"tag-while-iterating", 20000, 1500, populate_for_large_query, tag_all_while_iterating, true},
    {0}};
