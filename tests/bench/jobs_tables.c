/* Jobs on many archetypes, and on worlds that shrink. */
#include "jobs.h"

#include <stdio.h>

/* Each number has a set of these tags, and so an archetype, of its own. */
enum { BITS = 16, IDLE_CALLS = 200 };

static orr_component bit_tag(const job_world *world, size_t bit)
{
    return world->tag + 1 + (orr_component)bit;
}

static void register_bits(job_world *world)
{
    char names[BITS][8];
    orr_component_desc tags[BITS];
    for (size_t bit = 0; bit < BITS; bit++) {
        snprintf(names[bit], sizeof names[bit], "Bit%zu", bit);
        tags[bit] = (orr_component_desc)ORR_TAG(names[bit]);
    }
    MUST(orr_register(world->db,
                      &ORR_INIT(orr_schema_desc, .components = tags, .component_count = BITS)));
}

static orr_query *query_of(const job_world *world, orr_component component)
{
    orr_query *query;
    const orr_term term = {component, ORR_READ};
    MUST(orr_query_create(world->db, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1),
                          &query));
    return query;
}

static void prepare_query(job_world *world)
{
    register_bits(world);
    world->query = query_of(world, world->gold);
}

static size_t count_rows(orr_query *query, size_t most)
{
    orr_batch *batch;
    size_t rows = 0;
    MUST(orr_batch_open(query, NULL, &batch));
    while (rows < most && orr_batch_next(batch)) {
        rows += orr_batch_count(batch);
    }
    MUST(orr_batch_close(batch));
    return rows;
}

/* Spawns an entity with gold. Numbers that follow each other get sets that differ by one tag. */
static orr_entity spawn_unique(job_world *world, size_t number)
{
    orr_txn *txn;
    orr_entity entity;
    MUST(orr_txn_begin(world->db, NULL, &txn));
    MUST(orr_spawn(txn, 0, &entity));
    MUST(orr_add(txn, entity, world->gold, NULL, 0));
    for (size_t bit = 0; bit < BITS; bit++) {
        if ((number ^ number >> 1) >> bit & 1) {
            MUST(orr_add(txn, entity, bit_tag(world, bit), NULL, 0));
        }
    }
    MUST(orr_txn_commit(txn, NULL));
    return entity;
}

static size_t take_first_batch_after_each(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        spawn_unique(world, at);
        JOB_EXPECT(count_rows(world->query, 1) == 1);
    }
    JOB_EXPECT(count_rows(world->query, SIZE_MAX) == world->size);
    return world->size;
}

static size_t make_a_query_after_each(job_world *world)
{
    orr_txn *txn;
    const orr_entity first = spawn_unique(world, 0);
    MUST(orr_txn_begin(world->db, NULL, &txn));
    MUST(orr_add(txn, first, world->tag, NULL, 0));
    MUST(orr_txn_commit(txn, NULL));
    for (size_t at = 0; at < world->size; at++) {
        spawn_unique(world, at);
        orr_query *query = query_of(world, world->tag);
        JOB_EXPECT(count_rows(query, SIZE_MAX) == 1);
        orr_query_destroy(query);
    }
    return world->size;
}

/* One entity wanders, and leaves every archetype empty behind it. */
static size_t iterate_after_each_move(job_world *world)
{
    const orr_entity entity = spawn_unique(world, 0);
    for (size_t at = 1; at <= world->size; at++) {
        const size_t bit = (size_t)__builtin_ctzll(at);
        orr_txn *txn;
        MUST(orr_txn_begin(world->db, NULL, &txn));
        MUST((at ^ at >> 1) >> bit & 1 ? orr_add(txn, entity, bit_tag(world, bit), NULL, 0)
                                       : orr_remove(txn, entity, bit_tag(world, bit)));
        MUST(orr_txn_commit(txn, NULL));
        JOB_EXPECT(count_rows(world->query, SIZE_MAX) == 1);
    }
    return world->size;
}

static void spawn_archetypes(job_world *world)
{
    register_bits(world);
    for (size_t at = 0; at < world->size; at++) {
        spawn_unique(world, at);
    }
    MUST(orr_fence(world->db, NULL));
}

static size_t fence_and_count(job_world *world)
{
    for (size_t call = 0; call < IDLE_CALLS; call++) {
        orr_stats stats = ORR_INIT(orr_stats);
        MUST(orr_fence(world->db, NULL));
        MUST(orr_get_stats(world->db, &stats));
        JOB_EXPECT(stats.archetypes == world->size && stats.chunks == world->size);
    }
    return IDLE_CALLS;
}

static orr_status count_run(orr_db *db, double dt, void *runs)
{
    (void)db, (void)dt;
    ++*(size_t *)runs;
    return ORR_OK;
}

/* Each runs after the one before. */
static size_t add_systems(job_world *world)
{
    char names[2][32] = {"", ""};
    size_t runs = 0;
    for (size_t at = 0; at < world->size; at++) {
        snprintf(names[at % 2], sizeof names[0], "system%zu", at);
        MUST(orr_system_add(world->db, &ORR_INIT(orr_system_desc, .name = names[at % 2],
                                                 .group = ORR_GROUP_FRAME, .serial = count_run,
                                                 .context = &runs, .after = names[1 - at % 2])));
    }
    MUST(orr_frame(world->db, 0, NULL));
    JOB_EXPECT(runs == world->size);
    return world->size;
}

static size_t dwindle(job_world *world)
{
    enum { PER_TICK = 100 };
    for (size_t first = 0; first < world->size; first += PER_TICK) {
        orr_txn *txn;
        MUST(orr_txn_begin(world->db, NULL, &txn));
        for (size_t at = first; at < first + PER_TICK; at++) {
            MUST(orr_destroy(txn, world->entities[at], 0));
        }
        MUST(orr_txn_commit(txn, NULL));
        MUST(orr_fence(world->db, NULL));
    }
    return world->size;
}

const job table_jobs[] = {
    {"archetypes-queried", 2000, 200, prepare_query, take_first_batch_after_each, false},
    {"archetypes-new-queries", 2000, 200, register_bits, make_a_query_after_each, false},
    {"archetypes-left-empty", 2000, 200, prepare_query, iterate_after_each_move, false},
    {"archetypes-idle", 2000, 200, spawn_archetypes, fence_and_count, false},
    {"systems-added", 100, 100, NULL, add_systems, false},
    {"dwindling", 50000, 4000, job_populate, dwindle, false},
    {0}};
