/* zone: a whole durable tick, and Orrery's side of it. */
#include "scene.h"
#include "watchers.h"
#include "zone.h"

#include <stdlib.h>

enum { WARM_UP_ROUNDS = 4 };

typedef struct our_zone {
    const zone_plan *plan;
    scene world;
    orrery_wallets wallets;
    orr_observer **observers;
    orr_results results;
    uint64_t trade_random;
    bench_lap lap;
} our_zone;

static orr_status shoot_and_trade(orr_db *db, double dt, void *context)
{
    (void)db;
    (void)dt;
    our_zone *zone = context;
    const zone_plan *plan = zone->plan;
    const tree_ray *rays = zone_rays(plan, zone->world.arena.tick);
    orr_txn *txn = scene_read(&zone->world);
    for (size_t i = 0; i < plan->rays_per_tick; i++) {
        const double entry = scene_cast(txn, zone->world.wall, &rays[i], &zone->results);
        zone->lap.sum += entry <= 1 ? entry : 2;
    }
    orr_txn_rollback(txn);
    for (size_t i = 0; i < plan->trades_per_tick; i++) {
        orrery_ledger.pay(&zone->wallets, ledger_pick(&zone->trade_random, plan->crowd.count));
    }
    return ORR_OK;
}

static void open_zone(our_zone *zone, const zone_plan *plan)
{
    const bench_path path = bench_disk_path("zone");
    orr_db *db = bench_open(path.text, 0, ORR_VECTOR_BEST);
    *zone = (our_zone){.plan = plan,
                       .world = scene_open(db, plan->crowd.arena),
                       .observers = bench_allocate(plan->observers, sizeof(orr_observer *)),
                       .results = ORR_INIT(orr_results)};
    scene *world = &zone->world;
    scene_add_walls(world, &plan->walls);
    scene_add_movers(world, &plan->crowd);
    zone->wallets = orrery_wallets_make(db, plan->crowd.count, false);
    for (size_t i = 0; i < plan->observers; i++) {
        const orr_observer_desc desc =
            ORR_INIT(orr_observer_desc, .component = world->bounds, .follow = world->movers[i],
                     .half_size = {ZONE_SIGHT, ZONE_SIGHT});
        MUST(orr_observer_create(db, &desc, &zone->observers[i]));
    }
    const orr_term terms[] = {{world->bounds, ORR_WRITE}, {world->motion, ORR_WRITE}};
    MUST(orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "move", .chunk = scene_move_batch,
                                      .context = world, .terms = terms,
                                      .term_count = COUNT_OF(terms))));
    MUST(orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "shoot_and_trade", .after = "move",
                                      .serial = shoot_and_trade, .context = zone)));
}

static void close_zone(our_zone *zone)
{
    orr_results_free(&zone->results);
    scene_close(&zone->world);
    free(zone->wallets.entities);
    free((void *)zone->observers);
}

/* Like the peer's, the tick is on disk before the next begins. */
static void run_tick(our_zone *zone)
{
    bench_frame(zone->world.db);
    zone->lap.digest = watchers_poll(zone->observers, zone->plan->observers, zone->world.movers[0],
                                     zone->lap.digest);
    MUST(orr_wait_durable(zone->world.db, ORR_EVERYTHING));
    zone->world.arena.tick++;
}

static bench_lap our_round(void *state, size_t round)
{
    (void)round;
    our_zone *zone = state;
    zone->lap = (bench_lap){0};
    const double start = bench_now();
    for (size_t tick = 0; tick < zone->plan->ticks_per_round; tick++) {
        run_tick(zone);
    }
    zone->lap.seconds = (bench_now() - start) / (double)zone->plan->ticks_per_round;
    zone->lap.digest +=
        orrery_ledger.digest(&zone->wallets) +
        bench_digest_component(zone->world.db, zone->world.bounds, movers_box_bytes(2));
    return zone->lap;
}

static void enter_peers(bench_contest *contest, const zone_plan *plan)
{
#if defined(BENCH_ENTT) && defined(BENCH_BOOST)
    if (bench_wants_peer("EnTT, grid, Boost")) {
        bench_enter(contest, "EnTT, grid, Boost", hand_zone_round,
                    hand_zone_open(plan, &entt_herd, &boost_quadratic, "boost.sqlite"));
    }
#endif
#if defined(BENCH_ENTT) && defined(BENCH_EMBREE)
    if (bench_wants_peer("EnTT, grid, Embree")) {
        bench_enter(contest, "EnTT, grid, Embree", hand_zone_round,
                    hand_zone_open(plan, &entt_herd, &embree_tree, "embree.sqlite"));
    }
#endif
    (void)contest;
    (void)plan;
}

void bench_zone(void)
{
    bench_contest contest = {
        .name = "zone", .variant = "550k-2d", .unit = "ms", .rounds = 7, .tolerance = 1e-9};
    if (!bench_wants(contest.name, contest.variant)) {
        return;
    }
    zone_plan plan = {.walls = movers_make(&(movers_variant){.count = 500000, .dimensions = 2}),
                      .observers = bench_size(2000),
                      .rays_per_tick = bench_size(1000),
                      .trades_per_tick = bench_size(100),
                      .ticks_per_round = bench_ticks(MOVERS_SETTLED / WARM_UP_ROUNDS)};
    plan.crowd = movers_scatter(plan.walls.arena, bench_size(50000), 10);
    plan.rays = movers_rays(&plan.walls.arena, ZONE_RAY_SETS * plan.rays_per_tick, 11);
    our_zone ours;
    open_zone(&ours, &plan);
    bench_enter(&contest, "Orrery", our_round, &ours);
    enter_peers(&contest, &plan);
    for (size_t i = 0; i < WARM_UP_ROUNDS * contest.side_count; i++) {
        const bench_side *warming = &contest.sides[i / WARM_UP_ROUNDS];
        warming->round(warming->state, 0);
    }
    bench_run(&contest);
    for (size_t i = 1; i < contest.side_count; i++) {
        hand_zone_close(contest.sides[i].state);
    }
    close_zone(&ours);
    free(plan.rays);
    movers_free(&plan.crowd);
    movers_free(&plan.walls);
    bench_clear_disk();
}
