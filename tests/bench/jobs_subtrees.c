/* Jobs that disable, copy or pack a subtree. The first entity is the root of all, and each has a
 * key and is in two trees. */
#include "jobs.h"

static void link_tree(job_world *world, size_t children_each)
{
    job_populate(world);
    orr_txn *txn = job_begin(world);
    for (size_t at = 1; at < world->size; at++) {
        MUST(orr_reparent(txn, world->entities[at], world->entities[(at - 1) / children_each], 0));
    }
    MUST(orr_txn_commit(txn, NULL));
}

static void make_chain(job_world *world)
{
    link_tree(world, 1);
}

static void make_fan(job_world *world)
{
    link_tree(world, world->size);
}

/* Each entity also refers to another of the tree, which a copy has to look up. */
static void make_tangle(job_world *world)
{
    job_register_link(world, ORR_VERSIONED, ORR_ON_DESTROY_CLEAR, 0);
    link_tree(world, 4);
    orr_txn *txn = job_begin(world);
    for (size_t at = 0; at < world->size; at++) {
        MUST(orr_add(txn, world->entities[at], world->link, &world->entities[world->size - 1 - at],
                     sizeof(orr_entity)));
    }
    MUST(orr_txn_commit(txn, NULL));
}

static void commit_and_count(job_world *world, orr_txn *txn, size_t enabled)
{
    MUST(orr_txn_commit(txn, NULL));
    txn = job_begin(world);
    MUST(orr_find_range(txn, world->key, "key", NULL, &world->results));
    JOB_EXPECT(world->results.count == enabled);
    orr_txn_rollback(txn);
}

static size_t disable_and_enable(job_world *world)
{
    orr_txn *txn = job_begin(world);
    MUST(orr_disable(txn, world->entities[0]));
    commit_and_count(world, txn, 0);
    txn = job_begin(world);
    MUST(orr_enable(txn, world->entities[0]));
    commit_and_count(world, txn, world->size);
    return world->size;
}

/* Each has all those that were disabled before it as its descendants. */
static size_t disable_upwards(job_world *world)
{
    orr_txn *txn = job_begin(world);
    for (size_t at = world->size; at-- > 0;) {
        MUST(orr_disable(txn, world->entities[at]));
    }
    commit_and_count(world, txn, 0);
    return world->size;
}

static size_t copy_whole(job_world *world)
{
    orr_txn *txn = job_begin(world);
    MUST(orr_copy(txn, world->entities[0], 1, NULL, NULL));
    commit_and_count(world, txn, 2 * world->size);
    return world->size;
}

static size_t copy_leaf_many_times(job_world *world)
{
    orr_txn *txn = job_begin(world);
    MUST(orr_copy(txn, world->entities[world->size - 1], world->size, NULL, NULL));
    commit_and_count(world, txn, 2 * world->size);
    return world->size;
}

static size_t copy_each_leaf(job_world *world)
{
    orr_txn *txn = job_begin(world);
    for (size_t at = 1; at < world->size; at++) {
        MUST(orr_copy(txn, world->entities[at], 1, NULL, NULL));
    }
    commit_and_count(world, txn, 2 * world->size - 1);
    return world->size;
}

static size_t pack_and_unpack(job_world *world)
{
    orr_parcel parcel = ORR_INIT(orr_parcel);
    orr_txn *txn = job_begin(world);
    MUST(orr_pack(txn, world->entities[0], &parcel));
    MUST(orr_unpack(txn, parcel.bytes, parcel.size, NULL, NULL));
    orr_parcel_free(&parcel);
    commit_and_count(world, txn, 2 * world->size);
    return world->size;
}

const job subtree_jobs[] = {{"disable-subtree", 10000, 200, make_fan, disable_and_enable, false},
                            {"disable-chain", 10000, 200, make_chain, disable_and_enable, false},
                            {"disable-upwards", 10000, 200, make_chain, disable_upwards, false},
                            {"copy-subtree", 10000, 200, make_tangle, copy_whole, false},
                            {"copy-chain", 10000, 200, make_chain, copy_whole, false},
                            {"copy-many", 10000, 200, make_fan, copy_leaf_many_times, false},
                            {"copy-each", 10000, 200, make_fan, copy_each_leaf, false},
                            {"pack-and-unpack", 10000, 200, make_tangle, pack_and_unpack, false},
                            {0}};
