/* Jobs that grow one list. Its items are the ids of the world's entities, and the first of those
 * holds it. */
#include "jobs.h"

static void make_list(job_world *world, uint32_t storage, uint32_t rule)
{
    job_register_link(world, storage, rule, world->size);
    job_spawn_bare(world);
    orr_txn *txn = job_begin(world);
    MUST(orr_add(txn, world->entities[0], world->link, NULL, 0));
    MUST(orr_txn_commit(txn, NULL));
}

static void versioned(job_world *world)
{
    make_list(world, ORR_VERSIONED, 0);
}

static void in_place(job_world *world)
{
    make_list(world, ORR_SINGLE_VERSION, 0);
}

static void versioned_with_rule(job_world *world)
{
    make_list(world, ORR_VERSIONED, ORR_ON_DESTROY_CLEAR);
}

static void in_place_with_rule(job_world *world)
{
    make_list(world, ORR_SINGLE_VERSION, ORR_ON_DESTROY_CLEAR);
}

static size_t expect_all(job_world *world)
{
    orr_list list;
    orr_txn *txn = job_begin(world);
    MUST(orr_get(txn, world->entities[0], world->link, &list, sizeof list));
    JOB_EXPECT(list.count == world->size);
    for (size_t at = 0; at < world->size; at++) {
        JOB_EXPECT(((const orr_entity *)list.items)[at] == world->entities[at]);
    }
    orr_txn_rollback(txn);
    return world->size;
}

/* `step` divides the size. */
static size_t append_by_commits(job_world *world, size_t step)
{
    for (size_t at = 0; at < world->size;) {
        orr_txn *txn = job_begin(world);
        for (const size_t end = at + step; at < end; at++) {
            MUST(orr_list_append(txn, world->entities[0], world->link, &world->entities[at],
                                 sizeof(orr_entity)));
        }
        MUST(orr_txn_commit(txn, NULL));
    }
    return expect_all(world);
}

static size_t in_one_commit(job_world *world)
{
    return append_by_commits(world, world->size);
}

static size_t in_a_commit_each(job_world *world)
{
    return append_by_commits(world, 1);
}

/* Every version of the list is kept meanwhile. */
static size_t beside_a_snapshot(job_world *world)
{
    orr_list list;
    world->txn = job_begin(world);
    in_a_commit_each(world);
    MUST(orr_get(world->txn, world->entities[0], world->link, &list, sizeof list));
    JOB_EXPECT(list.count == 0);
    return world->size;
}

static size_t in_one_buffer(job_world *world)
{
    orr_commands *commands;
    MUST(orr_commands_begin(world->db, &commands));
    for (size_t at = 0; at < world->size; at++) {
        MUST(orr_commands_list_append(commands, world->entities[0], world->link,
                                      &world->entities[at], sizeof(orr_entity)));
    }
    MUST(orr_commands_play(commands, NULL));
    return expect_all(world);
}

static size_t append_by_ticks(job_world *world, size_t step)
{
    const orr_term term = {world->link, ORR_WRITE};
    MUST(orr_query_create(world->db, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1),
                          &world->query));
    for (size_t at = 0; at < world->size;) {
        orr_batch *batch;
        MUST(orr_batch_open(world->query, NULL, &batch));
        JOB_EXPECT(orr_batch_next(batch));
        for (const size_t end = at + step; at < end; at++) {
            MUST(orr_batch_list_append(batch, 0, world->entities[0], &world->entities[at],
                                       sizeof(orr_entity)));
        }
        MUST(orr_batch_close(batch));
        MUST(orr_fence(world->db, NULL));
    }
    return expect_all(world);
}

static size_t in_one_tick(job_world *world)
{
    return append_by_ticks(world, world->size);
}

static size_t in_a_tick_each(job_world *world)
{
    return append_by_ticks(world, 1);
}

/* The test's sizes are large enough that a copy of the list for each append would show. */
const job list_jobs[] = {
    {"append", 20000, 1000, versioned, in_one_commit, false},
    {"append-commits", 10000, 1000, versioned, in_a_commit_each, false},
    {"append-commits-old", 10000, 1000, versioned, beside_a_snapshot, false},
    {"append-commits-single", 10000, 1000, in_place, in_a_commit_each, false},
    {"append-buffer", 20000, 1000, versioned, in_one_buffer, false},
    {"append-in-place", 20000, 1000, in_place, in_one_tick, false},
    {"append-ticks", 10000, 1000, in_place, in_a_tick_each, false},
    {"append-references", 10000, 500, versioned_with_rule, in_one_commit, false},
    {"append-references-commits", 10000, 1000, versioned_with_rule, in_a_commit_each, false},
    {"append-references-ticks", 10000, 1000, in_place_with_rule, in_a_tick_each, false},
    {0}};
