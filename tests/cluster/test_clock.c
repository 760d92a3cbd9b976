/* A lease is kept by PostgreSQL's clock, whatever the zones' wall clocks do. */
#include "tests/cluster/child.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>

enum { HOUR = 3600 };
#define LEASE 2.0

static atomic_int skew; /* Seconds, for this process alone. */

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    const int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
        now->tv_sec += skew;
    }
    return result;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone)
{
    (void)zone;
    struct timespec exact;
    const int result = clock_gettime(CLOCK_REALTIME, &exact);
    *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    return result;
}

time_t time(time_t *out)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return out != NULL ? (*out = now.tv_sec) : now.tv_sec;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

enum { STARTING, WRITING, FOLLOWED, TO_BE_CUT_OFF, REPLACED };

typedef struct pair {
    int writer_skew, standby_skew;
    atomic_int stage;
} pair;

static void write_until_replaced(test_cluster *cluster, void *shared)
{
    pair *both = shared;
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    a->desc.lease_seconds = LEASE;
    const orr_entity player = player_spawn(site_open(a, ORR_ZONE_WRITER)->db, 0);
    both->stage = WRITING;
    AWAIT(both->stage >= FOLLOWED);
    skew = both->writer_skew;
    int32_t gold = 0;
    UNTIL (both->stage == TO_BE_CUT_OFF) {
        player_set_gold(a->db, player, ++gold);
        site_ship(a);
        EXPECT_OK(site_poll(a));
        EXPECT(a->state.lease_seconds <= LEASE);
        test_sleep(0.05);
    }
    proxy_set(a->proxy, PROXY_CUT);
    AWAIT(both->stage == REPLACED);
    EXPECT_OK(site_poll(a));
    EXPECT(a->state.lease_seconds == 0);
    proxy_set(a->proxy, PROXY_OPEN);
    player_set_gold(a->db, player, -1);
    EXPECT_STATUS(orr_zone_wait(a->zone, ORR_EVERYTHING, PATIENCE), ORR_LEASE_LOST);
}

/* The two clocks jump opposite ways. */
static void jump(int variant)
{
    const int writer_skew = variant == 0 ? HOUR : -HOUR, standby_skew = -writer_skew;
    test_cluster *cluster = cluster_start(NULL);
    pair *both = child_share(sizeof *both);
    *both = (pair){writer_skew, standby_skew, STARTING};
    const pid_t a = child_start(cluster, write_until_replaced, both);
    AWAIT(both->stage == WRITING);
    site *b = site_new(cluster, "west", "b", 0);
    b->desc.lease_seconds = LEASE;
    site_open(b, ORR_ZONE_STANDBY);
    both->stage = FOLLOWED;
    skew = standby_skew;
    const int64_t theirs = sql_number(cluster_sql(cluster), "SELECT extract(epoch FROM now())");
    EXPECT(llabs(time(NULL) - theirs - standby_skew) < HOUR / 2);
    DURING (1.25 * LEASE) {
        EXPECT_OK(site_poll(b));
        EXPECT_EQ(b->state.role, ORR_ZONE_STANDBY);
    }
    both->stage = TO_BE_CUT_OFF;
    POLL_UNTIL(cluster, b->state.role == ORR_ZONE_WRITER);
    both->stage = REPLACED;
    child_await(a, 0);
    EXPECT(game_number(b->db, player_only(b->db), GOLD) > 0);
    cluster_end(cluster);
}

START_TEST(clocks_that_jump_an_hour_never_make_two_writers_or_none)
{
    child_run_variants(jump, 2);
}
END_TEST

void test_register(void)
{
    test_add(clocks_that_jump_an_hour_never_make_two_writers_or_none);
}
