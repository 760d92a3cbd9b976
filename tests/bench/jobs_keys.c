/* Jobs on look-ups by key. */
#include "jobs.h"

static orr_entity first_key(job_world *world, orr_txn *txn, uint32_t flags)
{
    MUST(orr_find_range(txn, world->key, "key", &ORR_INIT(orr_range, .flags = flags, .limit = 1),
                        &world->results));
    JOB_EXPECT(world->results.count == 1);
    return world->results.entities[0];
}

static void set_key(job_world *world, orr_txn *txn, orr_entity entity, int64_t key)
{
    MUST(orr_set(txn, entity, world->key, &key, sizeof key));
}

/* Gives entity i the key `first` + i * `step`, in a commit of its own. */
static void rekey(job_world *world, int64_t first, int64_t step)
{
    orr_txn *txn;
    MUST(orr_txn_begin(world->db, NULL, &txn));
    for (size_t at = 0; at < world->size; at++) {
        set_key(world, txn, world->entities[at], first + (int64_t)at * step);
    }
    MUST(orr_txn_commit(txn, NULL));
}

static size_t requeue_lowest(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        JOB_EXPECT(first_key(world, world->txn, 0) == world->entities[at]);
        set_key(world, world->txn, world->entities[at], (int64_t)(world->size + at));
    }
    return world->size;
}

static size_t take_lowest(job_world *world)
{
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    return requeue_lowest(world);
}

/* Others commit meanwhile, so that there is something to validate. */
static size_t take_lowest_serializably(job_world *world)
{
    orr_txn *other;
    MUST(orr_txn_begin(world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE),
                       &world->txn));
    MUST(orr_txn_begin(world->db, NULL, &other));
    MUST(orr_spawn_many(other, 0, world->size, NULL, 0, NULL));
    MUST(orr_txn_commit(other, NULL));
    requeue_lowest(world);
    MUST(orr_txn_commit(world->txn, NULL));
    world->txn = NULL;
    return world->size;
}

static size_t destroy_highest(job_world *world)
{
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    for (size_t at = world->size; at-- > 0;) {
        JOB_EXPECT(first_key(world, world->txn, ORR_DESCENDING) == world->entities[at]);
        MUST(orr_destroy(world->txn, world->entities[at], 0));
    }
    return world->size;
}

/* The disabled keys all lie before the one that is wanted. */
static size_t disable_lowest(job_world *world)
{
    world->txn = job_begin(world);
    for (size_t at = 0; at < world->size; at++) {
        JOB_EXPECT(first_key(world, world->txn, 0) == world->entities[at]);
        MUST(orr_disable(world->txn, world->entities[at]));
    }
    return world->size;
}

static size_t disable_lowest_by_commits(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        orr_txn *txn = job_begin(world);
        JOB_EXPECT(first_key(world, txn, 0) == world->entities[at]);
        MUST(orr_disable(txn, world->entities[at]));
        MUST(orr_txn_commit(txn, NULL));
    }
    return world->size;
}

static void populate_free_slots(job_world *world)
{
    job_populate(world);
    rekey(world, 0, 0);
}

static void take_slot(job_world *world, orr_txn *txn)
{
    const int64_t is_free = 0;
    orr_entity slot;
    MUST(orr_find(txn, world->key, "key", &is_free, sizeof is_free, &slot));
    set_key(world, txn, slot, 1);
}

static size_t take_free_slots(job_world *world)
{
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    for (size_t at = 0; at < world->size; at++) {
        take_slot(world, world->txn);
    }
    return world->size;
}

typedef struct request {
    job_world *world;
    bool backs_out;
} request;

static orr_status serve(void *argument, orr_txn *txn)
{
    const request *one = argument;
    take_slot(one->world, txn);
    /* The second look shows the change to the index before it is taken back. */
    first_key(one->world, txn, 0);
    return one->backs_out ? ORR_CANCELLED : ORR_OK;
}

static size_t take_free_slots_in_playback(job_world *world)
{
    orr_commands *commands;
    orr_playback playback = ORR_INIT(orr_playback);
    MUST(orr_commands_begin(world->db, &commands));
    for (size_t at = 0; at < world->size; at++) {
        const request one = {world, at % 2 == 1};
        MUST(orr_commands_transact(commands, serve, &one, sizeof one));
    }
    MUST(orr_commands_play(commands, &playback));
    JOB_EXPECT(playback.skipped == world->size / 2);
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    JOB_EXPECT(first_key(world, world->txn, 0) == world->entities[world->size / 2]);
    return world->size;
}

/* Every key has since moved below those that the snapshot sees. */
static void age_keys(job_world *world)
{
    job_populate(world);
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    rekey(world, -1, -1);
}

static size_t find_lowest_often(job_world *world)
{
    for (size_t at = 0; at < world->size; at++) {
        JOB_EXPECT(first_key(world, world->txn, 0) == world->entities[0]);
    }
    return world->size;
}

static void age_spots(job_world *world)
{
    orr_txn *txn;
    job_populate(world);
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    MUST(orr_txn_begin(world->db, NULL, &txn));
    for (size_t at = 0; at < world->size; at++) {
        const double away[2] = {-1 - (double)at, 0};
        MUST(orr_set(txn, world->entities[at], world->spot, away, sizeof away));
    }
    MUST(orr_txn_commit(txn, NULL));
}

static size_t search_once(job_world *world)
{
    MUST(orr_search_radius(world->txn, world->spot, (double[2]){1, 0}, 0.5, NULL, &world->results));
    JOB_EXPECT(world->results.count == 1 && world->results.entities[0] == world->entities[1]);
    return world->size;
}

static void stage_spawns(job_world *world)
{
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    job_stage_all(world, world->txn);
}

static size_t find_once(job_world *world)
{
    JOB_EXPECT(first_key(world, world->txn, 0) == world->entities[0]);
    return world->size;
}

static size_t get_once(job_world *world)
{
    int64_t gold;
    MUST(orr_get(world->txn, world->entities[1], world->gold, &gold, sizeof gold));
    JOB_EXPECT(gold == 1);
    return world->size;
}

static size_t list_all(job_world *world)
{
    MUST(orr_txn_begin(world->db, NULL, &world->txn));
    MUST(orr_find_range(world->txn, world->key, "key", NULL, &world->results));
    JOB_EXPECT(world->results.count == world->size);
    return world->size;
}

/* Each page is one entity, in a transaction of its own. */
static size_t read_in_pages(job_world *world)
{
    orr_paging paging = {0};
    const orr_range range = ORR_INIT(orr_range, .limit = 1, .paging = &paging);
    size_t read = 0;
    while (!paging.is_at_end) {
        orr_txn *txn = job_begin(world);
        MUST(orr_find_range(txn, world->key, "key", &range, &world->results));
        orr_txn_rollback(txn);
        JOB_EXPECT(world->results.count == (read < world->size));
        JOB_EXPECT(paging.is_at_end || world->results.entities[0] == world->entities[read++]);
    }
    JOB_EXPECT(read == world->size);
    return world->size;
}

const job key_jobs[] = {
    {"lowest-key", 10000, 300, job_populate, take_lowest, false},
    {"lowest-key-serializable", 10000, 300, job_populate, take_lowest_serializably, false},
    {"highest-key", 10000, 300, job_populate, destroy_highest, false},
    {"lowest-key-disable", 10000, 300, job_populate, disable_lowest, false},
    {"lowest-key-disable-commits", 10000, 300, job_populate, disable_lowest_by_commits, false},
    {"free-slot", 10000, 300, populate_free_slots, take_free_slots, false},
    {"free-slot-playback", 10000, 300, populate_free_slots, take_free_slots_in_playback, false},
    {"lowest-key-old", 10000, 400, age_keys, find_lowest_often, true},
    {"first-search-old", 10000, 300, age_spots, search_once, true},
    {"first-find-staged", 20000, 1000, stage_spawns, find_once, true},
    {"first-get-staged", 100000, 5000, stage_spawns, get_once, true},
    {"whole-range", 20000, 1500, job_populate, list_all, true},
    {"pages", 10000, 300, job_populate, read_in_pages, false},
    {"pages-of-one-key", 10000, 300, populate_free_slots, read_in_pages, false},
    {0}};
