/* zone_shipped: the zone's tick with shipping, against the same tick with none. */
#include "server.h"

#include "tests/bench/zone.h"

#include <math.h>

/* A round is long enough to have a checkpoint shipped in it. */
enum { ROUND_TICKS = 750, MOST_TICKS_BEHIND = 32 };

typedef struct pace {
    const char *variant;
    double period; /* Or 0, for one tick straight after another. */
    size_t rounds;
    bool wanders;
} pace;

static const pace paces[] = {{"550k-30hz", 1.0 / TICKS_A_SECOND, 3, false},
                             {"550k-flat-out", 0, 15, false},
                             {"wandering-30hz", 1.0 / TICKS_A_SECOND, 3, true},
                             {"wandering-flat-out", 0, 5, true}};

typedef struct side {
    our_zone ours;
    const pace *pace;
    orr_zone *zone; /* NULL for the side that does not ship. */
    /* The worst of all rounds. */
    double tick_seconds;
    double ticks_behind;
    double drain_seconds; /* From a round's last tick until all of it was shipped. */
    /* The sums of all rounds. */
    uint64_t checkpoints; /* That ended during the ticks. */
    uint64_t ticks;
    uint64_t logged_bytes;
    uint64_t stored_bytes;
} side;

static double ticks_behind(const side *one, const orr_zone_state *now)
{
    return (double)now->records_behind / ((double)one->ours.plan->trades_per_tick + 1);
}

/* A writer that ran away would drop its backlog for a checkpoint, and be spared shipping it. */
static void poll_within_reach(const side *one, orr_zone_state *now)
{
    MUST(orr_zone_poll(one->zone, 0, now));
    while (ticks_behind(one, now) > MOST_TICKS_BEHIND) {
        MUST(orr_zone_wait(one->zone, now->shipped_sequence + 1, SERVER_PATIENCE));
        MUST(orr_zone_poll(one->zone, 0, now));
    }
}

static bench_lap tick_round(void *state, size_t round)
{
    (void)round;
    side *one = state;
    const size_t ticks = bench_ticks(ROUND_TICKS);
    const double period = one->pace->period / (bench_is_tiny() ? 10 : 1);
    server_settle();
    double total = 0;
    orr_zone_state now = ORR_INIT(orr_zone_state);
    MUST(one->zone ? orr_zone_get_state(one->zone, &now) : ORR_OK);
    const orr_zone_state before = now;
    const uint64_t logged = bench_stats(one->ours.world.db).logged_bytes;
    const double first = bench_now();
    for (size_t tick = 0; tick < ticks; tick++) {
        bench_sleep_until(first + (double)tick * period);
        const double start = bench_now();
        if (one->zone) {
            poll_within_reach(one, &now);
        }
        our_zone_tick(&one->ours);
        const double seconds = bench_now() - start;
        total += seconds;
        one->tick_seconds = fmax(one->tick_seconds, seconds);
        one->ticks_behind = fmax(one->ticks_behind, ticks_behind(one, &now));
    }
    const double end = bench_now();
    one->checkpoints += now.checkpoints - before.checkpoints;
    MUST(one->zone ? orr_zone_wait(one->zone, ORR_EVERYTHING, SERVER_PATIENCE) : ORR_OK);
    one->drain_seconds = fmax(one->drain_seconds, bench_now() - end);
    one->ticks += ticks;
    one->logged_bytes += bench_stats(one->ours.world.db).logged_bytes - logged;
    one->stored_bytes +=
        one->zone ? server_zone_state(one->zone).shipped_bytes - before.shipped_bytes : 0;
    return our_zone_end_lap(&one->ours, total / (double)ticks);
}

static void report_parts(const side *shipped, const side *alone)
{
    const char *variant = shipped->pace->variant;
    bench_report_part("zone_shipped", variant, "worst", "ms", 1e3 * shipped->tick_seconds);
    bench_report_part("zone_shipped", variant, "worst-alone", "ms", 1e3 * alone->tick_seconds);
    bench_report_part("zone_shipped", variant, "lag", "ticks", shipped->ticks_behind);
    bench_report_part("zone_shipped", variant, "drain", "ms", 1e3 * shipped->drain_seconds);
    bench_report_part("zone_shipped", variant, "checkpoints", "a round",
                      (double)shipped->checkpoints / (double)shipped->pace->rounds);
    bench_report_part("zone_shipped", variant, "logged", "kB/tick",
                      1e-3 * (double)shipped->logged_bytes / (double)shipped->ticks);
    bench_report_part("zone_shipped", variant, "stored", "kB/tick",
                      1e-3 * (double)shipped->stored_bytes / (double)shipped->ticks);
}

static void run_pace(const pace *which)
{
    zone_plan plan = zone_plan_make();
    plan.crowd.arena.wanders = which->wanders;
    const bench_path path = bench_disk_path("unshipped");
    side shipped = {.pace = which,
                    .zone = server_open_zone(&(zone_wish){.name = "zone", .process = "writer"})};
    side alone = {.pace = which};
    our_zone_open(&shipped.ours, &plan, orr_zone_db(shipped.zone));
    our_zone_open(&alone.ours, &plan, bench_open(path.text, 0, ORR_VECTOR_BEST));
    for (size_t tick = 0; tick < bench_ticks(MOVERS_SETTLED); tick++) {
        our_zone_tick(&shipped.ours);
        our_zone_tick(&alone.ours);
    }
    MUST(orr_zone_wait(shipped.zone, ORR_EVERYTHING, SERVER_PATIENCE));
    bench_contest contest = {
        .name = "zone_shipped", .variant = which->variant, .unit = "ms", .rounds = which->rounds};
    bench_enter(&contest, "Orrery", tick_round, &shipped);
    bench_enter(&contest, "No shipping", tick_round, &alone);
    bench_run(&contest);
    report_parts(&shipped, &alone);
    MUST(orr_zone_close(shipped.zone));
    MUST(orr_close(alone.ours.world.db));
    our_zone_free(&shipped.ours);
    our_zone_free(&alone.ours);
    zone_plan_free(&plan);
    server_clear();
}

void bench_zone_shipped(void)
{
    for (size_t i = 0; i < COUNT_OF(paces); i++) {
        if (bench_wants("zone_shipped", paces[i].variant)) {
            run_pace(&paces[i]);
        }
    }
}
