/* Jobs beside a snapshot that is old, and in one. */
#include "jobs.h"

#include <stdlib.h>

static int64_t gold_of(const job_world *world, orr_txn *txn, size_t number)
{
    int64_t gold;
    MUST(orr_get(txn, world->entities[number], world->gold, &gold, sizeof gold));
    return gold;
}

static void open_snapshot(job_world *world)
{
    job_populate(world);
    world->txn = job_begin(world);
}

/* A snapshot that has seen the last commit makes this one keep what it replaces. */
static void commit_watched(const job_world *world, orr_txn *txn)
{
    orr_txn *watcher = job_begin(world);
    MUST(orr_txn_commit(txn, NULL));
    orr_txn_rollback(watcher);
}

static size_t write_one_often(job_world *world)
{
    for (int64_t gold = 1; gold <= (int64_t)world->size; gold++) {
        orr_txn *txn = job_begin(world);
        MUST(orr_set(txn, world->entities[0], world->gold, &gold, sizeof gold));
        commit_watched(world, txn);
    }
    return world->size;
}

static size_t tag_one_often(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        orr_txn *txn = job_begin(world);
        MUST(at % 2 == 0 ? orr_add(txn, world->entities[0], world->tag, NULL, 0)
                         : orr_remove(txn, world->entities[0], world->tag));
        commit_watched(world, txn);
    }
    return world->size;
}

static size_t write_each_once(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        orr_txn *txn = job_begin(world);
        MUST(orr_set(txn, world->entities[at], world->gold, &(int64_t){-1}, sizeof(int64_t)));
        MUST(orr_txn_commit(txn, NULL));
    }
    return world->size;
}

/* Each new entity has the slot of the last. */
static size_t spawn_and_destroy(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        orr_entity entity;
        orr_txn *txn = job_begin(world);
        MUST(orr_spawn(txn, 0, &entity));
        MUST(orr_txn_commit(txn, NULL));
        txn = job_begin(world);
        MUST(orr_destroy(txn, entity, 0));
        MUST(orr_txn_commit(txn, NULL));
    }
    return world->size;
}

static void age_by_one(job_world *world)
{
    open_snapshot(world);
    write_one_often(world);
    tag_one_often(world);
}

static void age_by_all(job_world *world)
{
    open_snapshot(world);
    write_each_once(world);
}

static size_t read_one_often(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        JOB_EXPECT(gold_of(world, world->txn, 0) == 0);
    }
    return world->size;
}

static size_t read_each_once(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        JOB_EXPECT(gold_of(world, world->txn, at) == (int64_t)at);
    }
    return world->size;
}

static void age_validated(job_world *world)
{
    job_populate(world);
    MUST(orr_txn_begin(world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE),
                       &world->txn));
    write_one_often(world);
    tag_one_often(world);
}

/* It asks about a component that none of those commits has changed. */
static size_t validate_reads_of_one(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        int64_t key;
        MUST(orr_get(world->txn, world->entities[0], world->key, &key, sizeof key));
    }
    MUST(orr_set(world->txn, world->entities[1], world->gold, &(int64_t){0}, sizeof(int64_t)));
    MUST(orr_txn_commit(world->txn, NULL));
    return world->size;
}

/* They end in the order of their age, each after a commit of its own. */
static size_t keep_many_snapshots(job_world *world)
{
    orr_txn **txns = calloc(world->size, sizeof(orr_txn *));
    JOB_EXPECT(txns != NULL);
    for (size_t at = 0; at < world->size; at++) {
        const int64_t gold = (int64_t)at + 1;
        orr_txn *txn = job_begin(world);
        txns[at] = job_begin(world);
        MUST(orr_set(txn, world->entities[0], world->gold, &gold, sizeof gold));
        MUST(orr_txn_commit(txn, NULL));
    }
    for (size_t at = 0; at < world->size; at++) {
        JOB_EXPECT(gold_of(world, txns[at], 0) == (int64_t)at);
        orr_txn_rollback(txns[at]);
    }
    free((void *)txns);
    return world->size;
}

const job history_jobs[] = {
    {"old-write-one", 20000, 500, open_snapshot, write_one_often, false},
    {"old-write-each", 20000, 500, open_snapshot, write_each_once, false},
    {"old-tag-one", 20000, 500, open_snapshot, tag_one_often, false},
    {"old-reuse-slot", 20000, 500, open_snapshot, spawn_and_destroy, false},
    {"old-read-one", 20000, 500, age_by_one, read_one_often, true},
    {"old-read-each", 20000, 500, age_by_all, read_each_once, true},
    {"old-validate-one", 20000, 500, age_validated, validate_reads_of_one, false},
    {"many-snapshots", 5000, 500, job_populate, keep_many_snapshots, false},
    {0}};
