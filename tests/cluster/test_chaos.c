/* Rounds of seeded faults strike three zones and their PostgreSQL, while players trade and cross.
 *
 * A *season* is some rounds on new zones. It ends with a census of the players, which is held
 * against the servers' ledger, and with PostgreSQL's audit of who wrote.
 *
 * ORRERY_LONG=20 makes 200 rounds, in which every fault and every way of recovering must happen.
 * CK_VERBOSITY=verbose also prints the library's log. */
#include "tests/cluster/chaos_audit.h"
#include "tests/cluster/chaos_census.h"
#include "tests/cluster/chaos_faults.h"
#include "tests/cluster/patience.h"

#include <inttypes.h>
#include <stdio.h>

enum { QUICK_ROUNDS = 10, SEASON_ROUNDS = 20, FULL_ROUNDS = 200, MOST_FAULTS = 4 };

/* ThreadSanitizer would fail a server only at its exit, and most are killed before that. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "halt_on_error=1";
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char *const event_names[CHAOS_EVENTS] = {
    [SAW_TRADE] = "trade that lasted",
    [SAW_HAND_OVER] = "hand-over that lasted",
    [SAW_LOST_DEED] = "deed lost before it was acknowledged",
    [SAW_REFUSAL] = "parcel refused",
    [SAW_HASH] = "standby's hash compared",
    [SAW_MIGRATION] = "migration",
    [SAW_TAKE_OVER] = "take-over",
    [SAW_OWN_LEASE] = "restart within its own lease",
    [SAW_STEP_DOWN] = "step-down",
    [SAW_LEASE_LOST] = "reopening after ORR_LEASE_LOST",
    [SAW_SET_ASIDE] = "world set aside",
    [SAW_GONE] = "reopening after ORR_GONE",
    [SAW_SHELF_TURN] = "shelf turned and pruned",
    [SAW_NEW_LINEAGE] = "checkpoint in place of a backlog",
    [SAW_LONG_BATCH] = "early part of a long batch",
    [SAW_EVICTION] = "session evicted"};

typedef struct trial {
    chaos_fleet fleet;
    test_rng rng; /* Nothing that depends on timing draws from it. */
    size_t round;
    chaos_fault_kind deck[CHAOS_FAULT_KINDS];
    size_t dealt;
    uint64_t faults[CHAOS_FAULT_KINDS];
    uint64_t crowded_rounds;
} trial;

/* Every kind comes once before any comes again. */
static chaos_fault_kind deal(trial *run)
{
    const size_t next = run->dealt++ % CHAOS_FAULT_KINDS;
    for (size_t at = 0; next == 0 && at < CHAOS_FAULT_KINDS; at++) {
        const size_t other = test_below(&run->rng, at + 1);
        run->deck[at] = run->deck[other];
        run->deck[other] = (chaos_fault_kind)at;
    }
    return run->deck[next];
}

/* One rise may be from before the call. */
static void await_rise(chaos_fleet *fleet, const _Atomic uint64_t *count, const char *what,
                       uint32_t number)
{
    const double deadline = test_now() + PATIENCE;
    for (const uint64_t goal = *count + 2; *count < goal; test_sleep(0.01)) {
        chaos_fleet_watch(fleet);
        EXPECT_MSG(test_now() < deadline, "%s %u is stuck", what, number);
    }
}

/* A zone with one sound machine must acknowledge commits, whatever has become of the others. */
static void await_zones(chaos_fleet *fleet)
{
    for (uint32_t zone = 0; zone < CHAOS_ZONES; zone++) {
        bool can_work = false;
        for (size_t at = zone; at < CHAOS_NODES; at += CHAOS_ZONES) {
            can_work |= chaos_fleet_can_work(fleet, &fleet->machines[at]);
        }
        if (can_work) {
            await_rise(fleet, &fleet->ledger->acknowledgements[zone], "zone", zone);
        }
    }
}

/* Most of a round's faults are in one zone. Some rounds end before anyone can take over, and some
 * leave no time to recover before the next. */
static void play_round(trial *run)
{
    test_rng *rng = &run->rng;
    const uint32_t zone = test_below(rng, CHAOS_ZONES);
    size_t struck = 0;
    chaos_say("round %zu", ++run->round);
    for (size_t left = 1 + test_below(rng, MOST_FAULTS); left > 0; left--) {
        const chaos_fault_kind kind = deal(run);
        const uint32_t where = test_below(rng, 3) > 0 ? zone : test_below(rng, CHAOS_ZONES);
        const bool has_struck =
            chaos_inflict(&run->fleet, kind, where, (test_rng){test_random(rng)});
        run->faults[kind] += has_struck;
        struck += has_struck;
        test_sleep(test_between(rng, 0, 0.1) * CHAOS_LEASE);
    }
    run->crowded_rounds += struck > 1;
    if (test_below(rng, 4) > 0) {
        test_sleep(test_between(rng, 0, 3) * CHAOS_LEASE);
        await_zones(&run->fleet);
    }
    chaos_fleet_heal(&run->fleet);
    if (test_below(rng, 4) > 0) {
        await_zones(&run->fleet);
    }
}

static void play_season(trial *run, size_t last_round)
{
    chaos_fleet *fleet = &run->fleet;
    chaos_sighting players[CHAOS_PLAYERS];
    chaos_fleet_renew(fleet);
    /* The first round strikes while the zones are being founded. */
    chaos_fleet_heal(fleet);
    test_sleep(test_between(&run->rng, 0, 0.5) * CHAOS_LEASE);
    do {
        play_round(run);
    } while (run->round < last_round && run->round % SEASON_ROUNDS != 0);
    for (uint32_t at = 0; at < CHAOS_NODES; at++) {
        await_rise(fleet, &fleet->machines[at].node->beats, "node", at);
    }
    chaos_fleet_halt(fleet);

    PGconn *session = sql_connect(&fleet->postgres.address, fleet->schema.name);
    chaos_audit_check(session, fleet->ledger);
    chaos_take_census(fleet, session, players);
    chaos_ledger_check(fleet->ledger, players);
    sql_run(session, "DROP SCHEMA %s CASCADE", fleet->schema.name);
    PQfinish(session);
}

/* Gives `name` if it never happened, and otherwise `missing`. */
static const char *tell(const char *name, uint64_t count, const char *missing)
{
    printf("%8" PRIu64 "  %s\n", count, name);
    return count == 0 ? name : missing;
}

static void tell_counts(const trial *run)
{
    const char *missing = tell("round with several faults", run->crowded_rounds, NULL);
    for (size_t kind = 0; kind < CHAOS_FAULT_KINDS; kind++) {
        missing = tell(chaos_fault_name((chaos_fault_kind)kind), run->faults[kind], missing);
    }
    for (size_t event = 0; event < CHAOS_EVENTS; event++) {
        missing = tell(event_names[event], run->fleet.ledger->events[event], missing);
    }
    fflush(stdout);
    EXPECT_MSG(missing == NULL || run->round < FULL_ROUNDS, "this never happened: %s", missing);
}

START_TEST(no_fault_loses_a_shipped_commit_or_a_player)
{
    const size_t rounds = test_scale(QUICK_ROUNDS);
    trial run = {.rng = test_rng_start(0)};
    chaos_fleet_create(&run.fleet);
    while (run.round < rounds) {
        play_season(&run, rounds);
    }
    chaos_fleet_destroy(&run.fleet);
    tell_counts(&run);
}
END_TEST

void test_register(void)
{
    test_add(no_fault_loses_a_shipped_commit_or_a_player);
}
