/* A player goes east and straight back, and one zone's process is killed on the way. */
#include "tests/cluster/child.h"

enum { WEST, EAST, SIDES };
enum { AT_FIRST = 1, GOING_EAST = 10, GOING_HOME = 20 }; /* The player's gold, and its heat. */

/* A side appends at most this often: for the departure and the arrival, and to forget each. A step
 * is just before or just after one of them, and the last is inside the arrival's transaction. */
enum { APPENDS = 4, IN_ADMIT = 2 * APPENDS, STEPS };

static const char *const zones[SIDES] = {"west", "east"};

typedef struct trip {
    int victim, step;
    bool loses_folder;
    atomic_bool has_died, is_over;
    atomic_bool is_at_rest[SIDES];
} trip;

static orr_status die(void *context, orr_txn *txn, const orr_arrival *arrival)
{
    (void)context, (void)txn, (void)arrival;
    raise(SIGKILL);
    return ORR_OK;
}

/* Any writer of the zone can go on from what it finds. Gives whether it has nothing to do. */
static bool send_on(site *one, int side)
{
    const orr_entity player = player_only(one->db);
    if (player == ORR_NONE) {
        return side == EAST;
    }
    const int32_t gold = game_number(one->db, player, GOLD);
    if (side == WEST && gold == GOING_HOME) {
        return true;
    }
    EXPECT(side == WEST ||
           (gold >= GOING_EAST && game_number(one->db, player, HEAT) >= GOING_EAST));
    const int32_t next = side == WEST ? GOING_EAST : GOING_HOME;
    player_set_gold(one->db, player, next);
    game_write(one->db, WRITE_COLUMN, player, HEAT, &next);
    player_hand_over(one, player, zones[1 - side]);
    return false;
}

static site *join(test_cluster *cluster, const trip *plan, int side, bool is_doomed)
{
    const bool is_successor = side == plan->victim && !is_doomed;
    const char *process = is_successor && plan->loses_folder ? "successor" : zones[side];
    site *one = site_new(cluster, zones[side], process, ORR_ZONE_CREATE);
    one->desc.admit = is_doomed && plan->step == IN_ADMIT ? die : NULL;
    EXPECT_OK(site_try_open(one));
    if (side == WEST && !is_successor) {
        player_spawn(one->db, AT_FIRST);
    }
    if (is_doomed) {
        site_ship(one);
    }
    if (is_doomed && plan->step != IN_ADMIT) {
        proxy_plan(one->proxy, plan->step % 2 ? PROXY_DROP_AFTER : PROXY_DROP_BEFORE, SQL_APPEND,
                   (size_t)plan->step / 2, PROXY_CUT);
    }
    return one;
}

static void ship_unless_struck(site *one)
{
    AWAIT(orr_zone_wait(one->zone, ORR_EVERYTHING, 0.01) == ORR_OK || proxy_struck(one->proxy));
}

/* Shipping after each poll gives each step an append of its own. */
static void serve(test_cluster *cluster, trip *plan, int side, bool is_doomed)
{
    site *one = join(cluster, plan, side, is_doomed);
    UNTIL (plan->is_over) {
        EXPECT_OK(site_poll(one));
        if (one->state.role != ORR_ZONE_WRITER) {
            continue;
        }
        const bool is_idle = send_on(one, side) && !site_has_errands(one);
        ship_unless_struck(one);
        plan->is_at_rest[side] = is_idle && cluster_parcels(cluster) == 0;
        if (is_doomed &&
            (proxy_struck(one->proxy) || (plan->is_at_rest[WEST] && plan->is_at_rest[EAST]))) {
            EXPECT(proxy_struck(one->proxy) || plan->step >= 4);
            EXPECT_OK(orr_wait_durable(one->db, ORR_EVERYTHING));
            raise(SIGKILL);
        }
    }
    cluster_settle(cluster);
}

static void serve_victim(test_cluster *cluster, void *shared)
{
    trip *plan = shared;
    serve(cluster, plan, plan->victim, !plan->has_died);
}

static void serve_other(test_cluster *cluster, void *shared)
{
    trip *plan = shared;
    serve(cluster, plan, 1 - plan->victim, false);
}

static int step;

/* Either side dies, and comes back with its folder or is replaced. */
static void travel(int variant)
{
    test_cluster *cluster = cluster_start(NULL);
    trip *plan = child_share(sizeof *plan);
    *plan = (trip){variant % SIDES, step, .loses_folder = (variant / SIDES + step / 2) % 2};
    const pid_t other = child_start(cluster, serve_other, plan);
    child_await(child_start(cluster, serve_victim, plan), SIGKILL);
    plan->has_died = true;
    plan->is_at_rest[plan->victim] = false;
    const pid_t successor = child_start(cluster, serve_victim, plan);
    AWAIT(plan->is_at_rest[plan->victim] && plan->is_at_rest[1 - plan->victim]);
    plan->is_over = true;
    child_await(other, 0);
    child_await(successor, 0);

    for (int side = WEST; side < SIDES; side++) {
        site *one = site_new(cluster, zones[side], "judge", ORR_ZONE_FOLLOW_ONLY);
        one->desc.folder = NULL;
        orr_db *db = site_open(one, ORR_ZONE_STANDBY)->db;
        EXPECT_EQ(test_stats(db).entities, side == WEST);
        if (side == WEST) {
            EXPECT_EQ(game_number(db, player_only(db), GOLD), GOING_HOME);
            EXPECT_EQ(game_number(db, player_only(db), HEAT), GOING_HOME);
        }
    }
    EXPECT_EQ(cluster_parcels(cluster), 0);
    cluster_end(cluster);
}

START_TEST(there_is_one_player_with_the_newest_values_whoever_dies_at_whichever_step)
{
    step = _i;
#ifdef ORR_SANITIZED
    child_run_variants(travel, SIDES); /* The folder is lost at half of the steps. */
#else
    child_run_variants(travel, 2 * SIDES);
#endif
}
END_TEST

void test_register(void)
{
    test_add_loop(there_is_one_player_with_the_newest_values_whoever_dies_at_whichever_step, STEPS);
}
