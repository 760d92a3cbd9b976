/* zone: a whole durable tick. */
#include "zone.h"

static bench_lap our_round(void *state, size_t round)
{
    (void)round;
    our_zone *zone = state;
    const double start = bench_now();
    for (size_t tick = 0; tick < zone->plan->ticks_per_round; tick++) {
        our_zone_tick(zone);
    }
    return our_zone_end_lap(zone, (bench_now() - start) / (double)zone->plan->ticks_per_round);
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
    zone_plan plan = zone_plan_make();
    const bench_path path = bench_disk_path("zone");
    our_zone ours;
    our_zone_open(&ours, &plan, bench_open(path.text, 0, ORR_VECTOR_BEST));
    bench_enter(&contest, "Orrery", our_round, &ours);
    enter_peers(&contest, &plan);
    for (size_t i = 0; i < ZONE_WARM_UP_ROUNDS * contest.side_count; i++) {
        const bench_side *warming = &contest.sides[i / ZONE_WARM_UP_ROUNDS];
        warming->round(warming->state, 0);
    }
    bench_run(&contest);
    for (size_t i = 1; i < contest.side_count; i++) {
        hand_zone_close(contest.sides[i].state);
    }
    MUST(orr_close(ours.world.db));
    our_zone_free(&ours);
    zone_plan_free(&plan);
    bench_clear_disk();
}
