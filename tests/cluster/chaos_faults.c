#include "tests/cluster/chaos_faults.h"

#include "tests/cluster/chaos_game.h"
#include "tests/cluster/patience.h"

/* For how long a fault waits for its moment. */
#define AMBUSH_SECONDS (3 * CHAOS_LEASE)

typedef struct blow {
    chaos_fleet *fleet;
    test_rng rng;
    /* Two machines of the zone. If it has no writer, the first is any. */
    chaos_machine *writer;
    chaos_machine *standby;
    chaos_machine *victim; /* One of the two. */
    const char *detail;
} blow;

static void choose_machines(blow *hit, uint32_t zone)
{
    chaos_machine *own[CHAOS_NODES];
    size_t count = 0, writer = 0;
    for (size_t at = zone; at < CHAOS_NODES; at += CHAOS_ZONES) {
        own[count] = &hit->fleet->machines[at];
        writer = own[count]->node->epoch > own[writer]->node->epoch ? count : writer;
        count++;
    }
    EXPECT(count >= 2);
    hit->writer = own[writer];
    hit->standby = own[(writer + 1 + test_below(&hit->rng, count - 1)) % count];
    hit->victim = test_below(&hit->rng, 4) > 0 ? hit->writer : hit->standby;
}

/* Processes */

static bool kill_server(blow *hit)
{
    const bool was_running = hit->victim->is_running;
    chaos_fleet_kill(hit->fleet, hit->victim);
    return was_running;
}

static bool lose_folder(blow *hit)
{
    chaos_fleet_wipe(hit->fleet, hit->victim);
    return true;
}

static bool freeze(blow *hit)
{
    chaos_fleet_freeze(hit->fleet, hit->victim, true);
    return hit->victim->is_frozen;
}

static bool freeze_briefly(blow *hit)
{
    const bool is_frozen = freeze(hit);
    test_sleep(test_between(&hit->rng, 0.1, 0.7) * CHAOS_LEASE);
    chaos_fleet_freeze(hit->fleet, hit->victim, false);
    return is_frozen;
}

static bool freeze_for_long(blow *hit)
{
    const bool is_frozen = freeze(hit);
    test_sleep(1.1 * CHAOS_LEASE);
    return is_frozen;
}

/* Several times, each at another depth. */
static bool kill_while_opening(blow *hit)
{
    bool was_opening = false;
    (test_below(&hit->rng, 2) == 0 ? lose_folder : kill_server)(hit);
    for (size_t left = 4; left > 0; left--) {
        chaos_fleet_start(hit->fleet, hit->victim);
        test_sleep(test_between(&hit->rng, 0.005, 0.08));
        kill_server(hit);
        was_opening |= hit->victim->node->is_opening;
    }
    return was_opening;
}

static bool kill_at_arrival(blow *hit)
{
    chaos_machine *writer = hit->victim = hit->writer;
    const bool was_running = writer->is_running;
    writer->node->dies_at_arrival = true;
    for (const double ends = test_now() + AMBUSH_SECONDS;
         writer->is_running && test_now() < ends;) {
        test_sleep(0.005);
        chaos_fleet_watch(hit->fleet);
    }
    const bool has_died = was_running && !writer->is_running;
    /* Or it might die later, when the zone is counting on it. */
    kill_server(hit);
    writer->node->dies_at_arrival = false;
    return has_died;
}

static bool order_writer(blow *hit, uint32_t order)
{
    hit->victim = hit->writer;
    hit->writer->node->orders |= order;
    return hit->writer->node->epoch > 0;
}

static bool step_down(blow *hit)
{
    return order_writer(hit, ORDER_STEP_DOWN);
}

static bool load_cargo(blow *hit)
{
    return order_writer(hit, ORDER_CARGO);
}

static bool migrate(blow *hit)
{
    chaos_ledger *ledger = hit->fleet->ledger;
    const bool has_room = ledger->revision < CHAOS_MAX_REVISION;
    ledger->revision += has_room;
    return has_room;
}

/* The network */

static bool set_network(blow *hit, proxy_mode mode)
{
    proxy_set(hit->victim->proxy, mode);
    hit->victim->is_cut_off = true;
    return hit->victim->is_running;
}

static bool cut(blow *hit)
{
    return set_network(hit, PROXY_CUT);
}

static bool black_hole(blow *hit)
{
    return set_network(hit, PROXY_BLACK_HOLE);
}

static bool slow_network(blow *hit)
{
    return set_network(hit, PROXY_STALL);
}

/* One request */

typedef enum lure { NO_LURE, KILL_WRITER, RESTART, RESTART_EMPTY } lure;

/* A request of the library's, by words of its SQL, and what brings it about. */
typedef struct request {
    const char *name;
    const char *words;
    uint32_t order;
    size_t most_skipped;
    bool is_standbys;
    lure lure;
} request;

enum { CHECKPOINT_REQUESTS = 4, SETTLEMENT = CHECKPOINT_REQUESTS };

static const request requests[] = {
    {"a shelf's turn", "TRUNCATE", .order = ORDER_CHECKPOINT},
    {"a checkpoint's part", "INSERT INTO checkpoint_", .order = ORDER_CHECKPOINT, 1},
    {"a checkpoint's end", "checkpoint_parts = ", .order = ORDER_CHECKPOINT},
    {"a new turn", "AND NOT is_released RETURNING", .order = ORDER_CHECKPOINT},
    {"a settlement", "INSERT INTO posted", .most_skipped = 3},
    {"an append", "INSERT INTO log_", .most_skipped = 3},
    {"a long append", "INSERT INTO log_", .order = ORDER_CARGO, 3},
    {"a release", "is_released = true", .order = ORDER_STEP_DOWN},
    {"a claim of its own lease", "INSERT INTO epochs", .lure = RESTART},
    {"a standby's claim", "INSERT INTO epochs", .is_standbys = true, .lure = KILL_WRITER},
    {"a standby's report", "INSERT INTO standbys", .is_standbys = true},
    {"a read of the log", "SELECT first_record", .is_standbys = true},
    {"a read of the checkpoint", "SELECT file", .most_skipped = 1, true, RESTART_EMPTY}};

static bool ambush(blow *hit, const request *at, proxy_fault fault, proxy_mode then)
{
    chaos_machine *victim = hit->victim = at->is_standbys ? hit->standby : hit->writer;
    hit->detail = at->name;
    if (!chaos_fleet_can_work(hit->fleet, victim)) {
        return false;
    }
    if (at->lure == RESTART || at->lure == RESTART_EMPTY) {
        (at->lure == RESTART ? kill_server : lose_folder)(hit);
    }
    proxy_plan(victim->proxy, fault, at->words, test_below(&hit->rng, at->most_skipped + 1), then);
    if (at->lure == KILL_WRITER) {
        chaos_fleet_kill(hit->fleet, hit->writer);
    }
    chaos_fleet_start(hit->fleet, victim);
    victim->node->orders |= at->order;
    victim->is_cut_off = then != PROXY_OPEN;
    for (const double ends = test_now() + AMBUSH_SECONDS;
         !proxy_struck(victim->proxy) && test_now() < ends;) {
        test_sleep(0.002);
    }
    return proxy_struck(victim->proxy);
}

/* The process then goes on, or is cut off, frozen or killed before it learns the outcome. */
static bool strike_any_request(blow *hit, proxy_fault fault)
{
    const request *at = &requests[test_below(&hit->rng, sizeof requests / sizeof *requests)];
    const uint32_t sequel = test_below(&hit->rng, 5);
    if (!ambush(hit, at, fault, sequel < 2 ? PROXY_OPEN : PROXY_CUT)) {
        return false;
    }
    return sequel < 3 || (sequel == 3 ? freeze : kill_server)(hit);
}

static bool drop_before(blow *hit)
{
    return strike_any_request(hit, PROXY_DROP_BEFORE);
}

static bool drop_after(blow *hit)
{
    return strike_any_request(hit, PROXY_DROP_AFTER);
}

static bool delay_request(blow *hit)
{
    return strike_any_request(hit, PROXY_HOLD_BEFORE);
}

static bool stall_in_transaction(blow *hit)
{
    return strike_any_request(hit, PROXY_HOLD_SYNC);
}

static bool kill_at(blow *hit, const request *at)
{
    const proxy_fault fault = (proxy_fault)(PROXY_DROP_BEFORE + test_below(&hit->rng, 3));
    return ambush(hit, at, fault, PROXY_CUT) && kill_server(hit);
}

static bool kill_in_checkpoint(blow *hit)
{
    return kill_at(hit, &requests[test_below(&hit->rng, CHECKPOINT_REQUESTS)]);
}

static bool kill_in_settlement(blow *hit)
{
    return kill_at(hit, &requests[SETTLEMENT]);
}

/* PostgreSQL */

static bool stop_postgres(blow *hit)
{
    const bool was_up = hit->fleet->postgres.process != 0;
    chaos_fleet_stop_postgres(hit->fleet);
    return was_up;
}

static bool crash_postgres(blow *hit)
{
    const bool was_up = hit->fleet->postgres.process != 0;
    postgres_crash(&hit->fleet->postgres);
    return was_up;
}

static bool freeze_postgres(blow *hit)
{
    test_postgres *postgres = &hit->fleet->postgres;
    const bool is_up = postgres->process != 0 && postgres->thawer == 0;
    if (is_up) {
        postgres_freeze(postgres);
    }
    return is_up;
}

static const struct {
    const char *name;
    bool (*inflict)(blow *hit);
} kinds[CHAOS_FAULT_KINDS] = {
    [FAULT_KILL] = {"kill", kill_server},
    [FAULT_LOST_FOLDER] = {"lost folder", lose_folder},
    [FAULT_BRIEF_FREEZE] = {"freeze for less than a lease", freeze_briefly},
    [FAULT_LONG_FREEZE] = {"freeze for more than a lease", freeze_for_long},
    [FAULT_CUT] = {"cut connection", cut},
    [FAULT_BLACK_HOLE] = {"black hole", black_hole},
    [FAULT_SLOW_NETWORK] = {"stalled network", slow_network},
    [FAULT_DROP_BEFORE] = {"drop before a request", drop_before},
    [FAULT_DROP_AFTER] = {"drop after a request", drop_after},
    [FAULT_LATE_REQUEST] = {"request that comes late", delay_request},
    [FAULT_OPEN_TRANSACTION] = {"stall inside a transaction", stall_in_transaction},
    [FAULT_KILL_OPENING] = {"kill while opening", kill_while_opening},
    [FAULT_KILL_CHECKPOINT] = {"kill in a checkpoint", kill_in_checkpoint},
    [FAULT_KILL_SETTLEMENT] = {"kill in a settlement", kill_in_settlement},
    [FAULT_KILL_ARRIVAL] = {"kill at an arrival", kill_at_arrival},
    [FAULT_STEP_DOWN] = {"order to step down", step_down},
    [FAULT_LONG_COMMIT] = {"order for a long commit", load_cargo},
    [FAULT_MIGRATION] = {"new schema", migrate},
    [FAULT_POSTGRES_STOP] = {"PostgreSQL stopped", stop_postgres},
    [FAULT_POSTGRES_CRASH] = {"PostgreSQL crashed", crash_postgres},
    [FAULT_POSTGRES_FREEZE] = {"PostgreSQL frozen", freeze_postgres}};

const char *chaos_fault_name(chaos_fault_kind kind)
{
    return kinds[kind].name;
}

bool chaos_inflict(chaos_fleet *fleet, chaos_fault_kind kind, uint32_t zone, test_rng rng)
{
    blow hit = {fleet, rng, .detail = ""};
    choose_machines(&hit, zone);
    const bool has_struck = kinds[kind].inflict(&hit);
    if (kind >= FAULT_MIGRATION) {
        chaos_say(" %s%s", has_struck ? "" : "missed: ", kinds[kind].name);
    } else {
        chaos_say(" %s%s, node %u%s%s", has_struck ? "" : "missed: ", kinds[kind].name,
                  hit.victim->node->number, hit.detail[0] != '\0' ? ", at " : "", hit.detail);
    }
    return has_struck;
}
