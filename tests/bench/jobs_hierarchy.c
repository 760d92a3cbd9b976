/* Jobs on parent links. */
#include "jobs.h"

static void give_pose(orr_txn *txn, orr_entity entity)
{
    const orr_transform step = ORR_TRANSFORM_AT(1, 0, 0);
    MUST(orr_add(txn, entity, ORR_LOCAL_TRANSFORM, &step, sizeof step));
}

static void expect_depth(job_world *world, size_t depth)
{
    orr_stats stats = ORR_INIT(orr_stats);
    MUST(orr_get_stats(world->db, &stats));
    JOB_EXPECT(stats.hierarchy_depth == depth);
}

static size_t expect_chain(job_world *world)
{
    orr_matrix matrix;
    world->txn = job_begin(world);
    MUST(orr_get(world->txn, world->entities[world->size - 1], ORR_LOCAL_TO_WORLD, &matrix,
                 sizeof matrix));
    JOB_EXPECT(matrix.m[12] == (float)world->size);
    expect_depth(world, world->size - 1);
    return world->size;
}

static void stage_chain_link(job_world *world, orr_txn *txn, size_t at)
{
    give_pose(txn, world->entities[at]);
    MUST(orr_reparent(txn, world->entities[at], at > 0 ? world->entities[at - 1] : ORR_NONE, 0));
}

/* Another commit comes before its own, which is therefore validated. */
static orr_txn *begin_overtaken(job_world *world)
{
    orr_txn *txn = job_begin(world);
    orr_txn *other = job_begin(world);
    MUST(orr_spawn_many(other, 0, 1, NULL, 0, NULL));
    MUST(orr_txn_commit(other, NULL));
    return txn;
}

static size_t spawn_chain(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        orr_txn *txn = begin_overtaken(world);
        MUST(orr_spawn(txn, 0, &world->entities[at]));
        stage_chain_link(world, txn, at);
        MUST(orr_txn_commit(txn, NULL));
    }
    return expect_chain(world);
}

/* The same of entities that exist, so that no stored matrix can be trusted before a fence. */
static size_t link_chain(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        orr_txn *txn = begin_overtaken(world);
        stage_chain_link(world, txn, at);
        MUST(orr_txn_commit(txn, NULL));
    }
    return expect_chain(world);
}

static size_t grow_chain_each_tick(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        orr_txn *txn = job_begin(world);
        stage_chain_link(world, txn, at);
        MUST(orr_txn_commit(txn, NULL));
        MUST(orr_fence(world->db, NULL));
    }
    return expect_chain(world);
}

static size_t play_chain(job_world *world)
{
    const orr_transform step = ORR_TRANSFORM_AT(1, 0, 0);
    for (size_t at = 0; at < world->size; at++) {
        const orr_entity *entity = &world->entities[at];
        orr_commands *commands;
        MUST(orr_commands_begin(world->db, &commands));
        MUST(orr_commands_add(commands, *entity, ORR_LOCAL_TRANSFORM, &step, sizeof step));
        MUST(orr_commands_reparent(commands, *entity, at > 0 ? entity[-1] : ORR_NONE, 0));
        MUST(orr_commands_play(commands, NULL));
    }
    return expect_chain(world);
}

static void adopt_all(job_world *world)
{
    orr_txn *txn = job_begin(world);
    for (size_t at = 1; at < world->size; at++) {
        MUST(orr_reparent(txn, world->entities[at], world->entities[0], 0));
    }
    MUST(orr_txn_commit(txn, NULL));
}

/* The first entity is the parent of the rest. */
static void make_family(job_world *world)
{
    job_spawn_bare(world);
    adopt_all(world);
}

/* A pair of entities goes back and forth between two depths. */
static size_t reparent_and_count(job_world *world)
{
    const orr_entity *entities = world->entities;
    for (size_t at = 0; at < world->size; at++) {
        orr_txn *txn = job_begin(world);
        MUST(orr_reparent(txn, entities[2], entities[1], 0));
        MUST(orr_reparent(txn, entities[1], entities[at % 2 == 0 ? 0 : 3], 0));
        MUST(orr_txn_commit(txn, NULL));
        expect_depth(world, 2 + at % 2);
    }
    return world->size;
}

static void age_childless(job_world *world)
{
    job_spawn_bare(world);
    world->txn = job_begin(world);
    adopt_all(world);
}

static size_t ask_and_destroy(job_world *world)
{
    for (size_t at = 1; at < world->size; at++) {
        MUST(orr_children_of(world->txn, world->entities[0], &world->results));
        JOB_EXPECT(world->results.count == 0);
        MUST(orr_destroy(world->txn, world->entities[at], 0));
    }
    return world->size;
}

static size_t ask_after_losses(job_world *world)
{
    world->txn = job_begin(world);
    for (size_t at = 2; at < world->size; at++) {
        MUST(orr_reparent(world->txn, world->entities[at], ORR_NONE, 0));
    }
    for (size_t at = 0; at < world->size; at++) {
        MUST(orr_children_of(world->txn, world->entities[0], &world->results));
        JOB_EXPECT(world->results.count == 1);
    }
    return world->size;
}

static size_t list_family(job_world *world)
{
    world->txn = job_begin(world);
    MUST(orr_children_of(world->txn, world->entities[0], &world->results));
    JOB_EXPECT(world->results.count == world->size - 1);
    return world->size;
}

static size_t destroy_first(job_world *world, uint32_t flags, orr_status status_of_last)
{
    world->txn = job_begin(world);
    MUST(orr_destroy(world->txn, world->entities[0], flags));
    JOB_EXPECT(orr_components_of(world->txn, world->entities[world->size - 1], NULL, 0, NULL) ==
               status_of_last);
    return world->size;
}

static size_t destroy_family(job_world *world)
{
    return destroy_first(world, 0, ORR_NO_ENTITY);
}

static size_t orphan_family(job_world *world)
{
    return destroy_first(world, ORR_KEEP_CHILDREN, ORR_OK);
}

static size_t stage_chain_and_climb(job_world *world)
{
    const orr_entity last = world->entities[world->size - 1];
    size_t depth;
    world->txn = job_begin(world);
    for (size_t at = 0; at < world->size; at++) {
        stage_chain_link(world, world->txn, at);
    }
    MUST(orr_depth_of(world->txn, last, &depth));
    JOB_EXPECT(depth == world->size - 1);
    JOB_EXPECT(orr_reparent(world->txn, world->entities[0], last, 0) == ORR_CYCLE);
    return world->size;
}

const job hierarchy_jobs[] = {
    {"chain-of-spawns", 10000, 200, NULL, spawn_chain, false},
    {"chain-of-links", 10000, 200, job_spawn_bare, link_chain, false},
    {"chain-by-playback", 10000, 200, job_spawn_bare, play_chain, false},
    {"chain-by-ticks", 4000, 1500, job_spawn_bare, grow_chain_each_tick, false},
    {"stats-with-links", 10000, 300, make_family, reparent_and_count, false},
    {"children-old", 20000, 500, age_childless, ask_and_destroy, true},
    {"children-lost", 20000, 500, make_family, ask_after_losses, false},
    {"many-children", 50000, 3000, make_family, list_family, true},
    {"cascade", 50000, 3000, make_family, destroy_family, true},
    {"orphans", 50000, 2000, make_family, orphan_family, true},
    {"deep-climb", 10000, 1000, job_spawn_bare, stage_chain_and_climb, true},
    {0}};
