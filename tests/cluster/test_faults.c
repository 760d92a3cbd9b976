/* A zone's own memory and disk fail. */
#include "tests/cluster/site.h"
#include "tests/support/allocator.h"
#include "tests/support/io_faults.h"

static test_allocator heap;

static site *on_heap(site *one)
{
    one->options.allocate = test_allocate;
    one->options.release = test_release;
    one->options.allocator_context = &heap;
    return one;
}

static void fail_allocation(size_t number)
{
    heap.failures = 0;
    heap.fail_at = number > 0 ? heap.calls + number : 0;
}

/* Most allocations are the database's own, which other suites fail one by one. A quick run takes a
 * share, which the seed chooses, and from ORRERY_LONG=24 on it takes each. */
static size_t next_number(size_t number, test_rng *rng)
{
    return number + 1 + test_below(rng, 24 / test_scale(1));
}

START_TEST(an_opening_that_runs_out_of_memory_leaks_nothing_and_can_be_repeated)
{
    const bool is_writer = _i == 0;
    test_cluster *cluster = cluster_start(NULL);
    test_rng rng = test_rng_start(0);
    site *a = site_writer(cluster, "west", "a");
    player_spawn(a->db, 10);
    site_ship(a);
    if (is_writer) {
        site_close(a);
    }
    site *one = on_heap(is_writer ? a : site_new(cluster, "west", "b", ORR_ZONE_FOLLOW_ONLY));
    one->has_own_schema = true;
    size_t refusals = 0;
    for (size_t number = 1; number == 1 || heap.failures > 0; number = next_number(number, &rng)) {
        fail_allocation(number);
        const orr_status status = site_try_open(one);
        heap.fail_at = 0;
        if (status == ORR_OK) {
            EXPECT_EQ(player_count(one->db), 1);
            site_close(one);
        } else {
            EXPECT_STATUS(status, ORR_NO_MEMORY);
            refusals++;
        }
        EXPECT_EQ(heap.live_bytes, 0);
        if (!is_writer) {
            test_remove(one->desc.folder);
        }
    }
    EXPECT(refusals > 0);
    cluster_end(cluster);
}
END_TEST

static orr_status leave(void *from, orr_txn *txn)
{
    site *one = from;
    return orr_zone_hand_over(one->zone, txn, one->newcomer,
                              strcmp(one->desc.name, "west") == 0 ? "east" : "west", "hello", 5);
}

static void poll_despite_memory(test_cluster *cluster)
{
    for (site *one = cluster->sites; one < cluster->sites + cluster->count; one++) {
        const orr_status status = site_poll(one);
        EXPECT_MSG(status == ORR_OK || status == ORR_NO_MEMORY, "%s: %s", one->desc.process,
                   orr_error_message());
        EXPECT_MSG(one->state.role != ORR_ZONE_ENDED, "%s", one->state.message);
    }
}

/* The source, the target and a standby share the allocator, on all of their threads. */
START_TEST(a_player_crosses_once_and_a_standby_follows_whichever_allocation_fails)
{
    test_cluster *cluster = cluster_start(NULL);
    test_rng rng = test_rng_start(0);
    site *sides[] = {on_heap(site_new(cluster, "west", "a", ORR_ZONE_CREATE)),
                     on_heap(site_new(cluster, "east", "b", ORR_ZONE_CREATE))};
    site_open(sides[0], ORR_ZONE_WRITER);
    sides[0]->newcomer = player_spawn(sides[0]->db, 10);
    site_open(sides[1], ORR_ZONE_WRITER);
    site *standby = on_heap(site_new(cluster, "west", "c", ORR_ZONE_FOLLOW_ONLY));
    site_open(standby, ORR_ZONE_STANDBY);
    size_t round = 0;
    for (size_t number = 1; number == 1 || heap.failures > 0; number = next_number(number, &rng)) {
        site *from = sides[round % 2], *to = sides[++round % 2];
        const size_t arrivals = to->arrivals;
        const uint64_t checkpoints = from->state.checkpoints;
        fail_allocation(number);
        const orr_status status = orr_transact(from->db, NULL, leave, from, NULL);
        if (status != ORR_OK) {
            EXPECT_STATUS(status, ORR_NO_MEMORY);
            EXPECT_OK(orr_transact(from->db, NULL, leave, from, NULL));
        }
        EXPECT_OK(orr_zone_checkpoint(from->zone));
        AWAIT((poll_despite_memory(cluster), to->arrivals > arrivals &&
                                                 from->state.checkpoints > checkpoints &&
                                                 cluster_parcels(cluster) == 0));
        heap.fail_at = 0;
        cluster_settle(cluster);
        EXPECT(player_count(from->db) == 0 && player_only(to->db) == to->newcomer);
        site_catch_up(standby, sides[0]);
        EXPECT_EQ(test_hash(standby->db), test_hash(sides[0]->db));
    }
    EXPECT_EQ(sides[0]->arrivals + sides[1]->arrivals, round);
    cluster_end(cluster);
    EXPECT_EQ(heap.live_bytes, 0);
}
END_TEST

/* The writer stays open and polls, so only a lease that it no longer renews lets another in. */
START_TEST(a_failed_disk_ends_the_zone_and_lets_a_standby_take_over)
{
    const orr_status failure = _i == 0 ? ORR_IO : ORR_FULL;
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    const orr_entity player = player_spawn(a->db, 10);
    site_ship(a);
    EXPECT_OK(orr_wait_durable(a->db, ORR_EVERYTHING));
    test_io_plan(_i == 0 ? TEST_IO_FAIL_ONCE : TEST_IO_DISK_FULL, 1);
    player_set_gold(a->db, player, 11);
    EXPECT_STATUS(orr_zone_wait(a->zone, ORR_EVERYTHING, PATIENCE), failure);
    POLL_UNTIL(cluster, a->state.role == ORR_ZONE_ENDED);
    EXPECT(a->status == failure && a->state.problem == failure);
    test_io_plan(TEST_IO_NONE, 0);

    /* The waiter may have sent the commit while its flush failed. */
    const bool was_shipped = a->state.shipped_sequence == test_stats(a->db).sequence;
    site *b = site_successor(cluster, "west", "b");
    EXPECT_EQ(game_number(b->db, player, GOLD), was_shipped ? 11 : 10);
    orr_zone_close(a->zone);
    a->zone = NULL;
    player_set_gold(b->db, player, 12);
    site_catch_up(site_open(a, ORR_ZONE_STANDBY), b);
    EXPECT_EQ(test_hash(a->db), test_hash(b->db));
    cluster_end(cluster);
}
END_TEST

START_TEST(a_standby_whose_disk_fails_does_not_keep_the_zone_from_another)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    a->desc.lease_seconds = LONG_LEASE;
    const orr_entity player = player_spawn(site_open(a, ORR_ZONE_WRITER)->db, 10);
    site *b = site_open(site_new(cluster, "west", "b", 0), ORR_ZONE_STANDBY);
    site_close(a);
    test_io_plan(TEST_IO_DISK_FULL, 1);
    POLL_UNTIL(cluster, b->state.role == ORR_ZONE_ENDED);
    EXPECT_EQ(b->status, ORR_FULL);
    test_io_plan(TEST_IO_NONE, 0);
    EXPECT_EQ(game_number(site_successor(cluster, "west", "c")->db, player, GOLD), 10);
    orr_zone_close(b->zone);
    b->zone = NULL;
    cluster_end(cluster);
}
END_TEST

void test_register(void)
{
    test_add_loop(an_opening_that_runs_out_of_memory_leaks_nothing_and_can_be_repeated, 2);
    test_add(a_player_crosses_once_and_a_standby_follows_whichever_allocation_fails);
    test_add_loop(a_failed_disk_ends_the_zone_and_lets_a_standby_take_over, 2);
    test_add(a_standby_whose_disk_fails_does_not_keep_the_zone_from_another);
}
