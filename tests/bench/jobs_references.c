/* Jobs on references that have an on_destroy rule. The first entity refers to none. */
#include "jobs.h"

typedef size_t target_fn(size_t referrer);

static size_t the_first(size_t referrer)
{
    (void)referrer;
    return 0;
}

static size_t the_one_before(size_t referrer)
{
    return referrer - 1;
}

static void link_all(job_world *world, uint32_t storage, uint32_t rule, target_fn *target)
{
    job_register_link(world, storage, rule, 0);
    job_spawn_bare(world);
    orr_txn *txn = job_begin(world);
    for (size_t at = 1; at < world->size; at++) {
        MUST(orr_add(txn, world->entities[at], world->link, &world->entities[target(at)],
                     sizeof(orr_entity)));
    }
    MUST(orr_txn_commit(txn, NULL));
    MUST(orr_fence(world->db, NULL));
}

static void clearing_star(job_world *world)
{
    link_all(world, ORR_VERSIONED, ORR_ON_DESTROY_CLEAR, the_first);
}

static void clearing_star_in_place(job_world *world)
{
    link_all(world, ORR_SINGLE_VERSION, ORR_ON_DESTROY_CLEAR, the_first);
}

static void destroying_star(job_world *world)
{
    link_all(world, ORR_VERSIONED, ORR_ON_DESTROY_DESTROY, the_first);
}

static void clearing_chain(job_world *world)
{
    link_all(world, ORR_VERSIONED, ORR_ON_DESTROY_CLEAR, the_one_before);
}

static void clearing_chain_in_place(job_world *world)
{
    link_all(world, ORR_SINGLE_VERSION, ORR_ON_DESTROY_CLEAR, the_one_before);
}

static void destroying_chain(job_world *world)
{
    link_all(world, ORR_VERSIONED, ORR_ON_DESTROY_DESTROY, the_one_before);
}

static void destroying_chain_in_place(job_world *world)
{
    link_all(world, ORR_SINGLE_VERSION, ORR_ON_DESTROY_DESTROY, the_one_before);
}

static void commit_destroy(job_world *world, size_t at)
{
    orr_txn *txn = job_begin(world);
    MUST(orr_destroy(txn, world->entities[at], 0));
    MUST(orr_txn_commit(txn, NULL));
}

/* Of every `step`th entity, from the second. */
static size_t expect_cleared(job_world *world, size_t step)
{
    world->txn = job_begin(world);
    for (size_t at = 1; at < world->size; at += step) {
        orr_entity target;
        MUST(orr_get(world->txn, world->entities[at], world->link, &target, sizeof target));
        JOB_EXPECT(target == ORR_NONE);
    }
    return world->size;
}

static size_t clear_all(job_world *world)
{
    commit_destroy(world, 0);
    return expect_cleared(world, 1);
}

static size_t destroy_all(job_world *world)
{
    orr_stats stats = ORR_INIT(orr_stats);
    commit_destroy(world, 0);
    MUST(orr_get_stats(world->db, &stats));
    JOB_EXPECT(stats.entities == 0);
    return world->size;
}

static size_t destroy_half_singly(job_world *world)
{
    for (size_t at = 0; at < world->size; at += 2) {
        commit_destroy(world, at);
    }
    return expect_cleared(world, 2);
}

static size_t destroy_half_together(job_world *world)
{
    orr_txn *txn = job_begin(world);
    for (size_t at = 0; at < world->size; at += 2) {
        MUST(orr_destroy(txn, world->entities[at], 0));
    }
    MUST(orr_txn_commit(txn, NULL));
    return expect_cleared(world, 2);
}

static size_t list_referrers(job_world *world)
{
    world->txn = job_begin(world);
    MUST(orr_referrers(world->txn, world->entities[0], 0, NULL, &world->results));
    JOB_EXPECT(world->results.count == world->size - 1);
    return world->size;
}

const job reference_jobs[] = {
    {"rule-clears", 10000, 300, clearing_star, clear_all, false},
    {"rule-clears-single", 10000, 300, clearing_star_in_place, clear_all, false},
    {"rule-destroys", 10000, 300, destroying_star, destroy_all, false},
    {"rule-chain", 10000, 300, destroying_chain, destroy_all, false},
    {"rule-chain-single", 10000, 300, destroying_chain_in_place, destroy_all, false},
    {"rule-each", 10000, 300, clearing_chain, destroy_half_together, false},
    {"rule-each-commits", 10000, 300, clearing_chain, destroy_half_singly, false},
    {"rule-each-commits-single", 10000, 300, clearing_chain_in_place, destroy_half_singly, false},
    {"many-referrers", 20000, 1500, clearing_star, list_referrers, true},
    {0}};
