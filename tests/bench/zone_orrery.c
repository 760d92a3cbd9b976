/* The zone workload's plan, and Orrery's side of it. */
#include "watchers.h"
#include "zone.h"

#include <stdlib.h>

zone_plan zone_plan_make(void)
{
    zone_plan plan = {.walls = movers_make(&(movers_variant){.count = 500000, .dimensions = 2}),
                      .observers = bench_size(2000),
                      .rays_per_tick = bench_size(1000),
                      .trades_per_tick = bench_size(100),
                      .ticks_per_round = bench_ticks(MOVERS_SETTLED / ZONE_WARM_UP_ROUNDS)};
    plan.crowd = movers_scatter(plan.walls.arena, bench_size(50000), 10);
    plan.rays = movers_rays(&plan.walls.arena, ZONE_RAY_SETS * plan.rays_per_tick, 11);
    return plan;
}

void zone_plan_free(zone_plan *plan)
{
    free(plan->rays);
    movers_free(&plan->crowd);
    movers_free(&plan->walls);
}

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

static void start(our_zone *zone)
{
    const zone_plan *plan = zone->plan;
    scene *world = &zone->world;
    orr_db *db = world->db;
    zone->observers = bench_allocate(plan->observers, sizeof(orr_observer *));
    zone->results = ORR_INIT(orr_results);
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

void our_zone_open(our_zone *zone, const zone_plan *plan, orr_db *db)
{
    *zone = (our_zone){.plan = plan, .world = scene_open(db, plan->crowd.arena)};
    scene_add_walls(&zone->world, &plan->walls);
    scene_add_movers(&zone->world, &plan->crowd);
    zone->wallets = orrery_wallets_make(db, plan->crowd.count, false);
    start(zone);
}

void our_zone_resume(our_zone *zone, const zone_plan *plan, orr_db *db)
{
    *zone = (our_zone){.plan = plan, .world = scene_open(db, plan->crowd.arena)};
    zone->world.arena.tick = (uint32_t)orr_current_tick(db);
    zone->world.movers = bench_entities_with(db, zone->world.motion, plan->crowd.count);
    zone->wallets = orrery_wallets_find(db, plan->crowd.count);
    start(zone);
}

void our_zone_free(our_zone *zone)
{
    orr_results_free(&zone->results);
    free(zone->world.movers);
    free(zone->wallets.entities);
    free((void *)zone->observers);
}

/* Like the peer's, the tick is on disk before the next begins. */
void our_zone_tick(our_zone *zone)
{
    bench_frame(zone->world.db);
    zone->lap.digest = watchers_poll(zone->observers, zone->plan->observers, zone->world.movers[0],
                                     zone->lap.digest);
    MUST(orr_wait_durable(zone->world.db, ORR_EVERYTHING));
    zone->world.arena.tick++;
}

bench_lap our_zone_end_lap(our_zone *zone, double seconds)
{
    bench_lap lap = zone->lap;
    lap.seconds = seconds;
    lap.digest += orrery_ledger.digest(&zone->wallets) +
                  bench_digest_component(zone->world.db, zone->world.bounds, movers_box_bytes(2));
    zone->lap = (bench_lap){0};
    return lap;
}
