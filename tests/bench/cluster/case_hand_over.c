/* hand_over: from the source's commit until the target's code is told of the arrival. */
#include "server.h"

enum { PLAYERS = 200, PARTS = 10, VALUE_BYTES = 64 };

typedef struct Part {
    uint64_t words[VALUE_BYTES / 8];
} Part;

typedef struct journey {
    orr_zone *source, *target;
    orr_component part;
    orr_archetype archetype;
    uint64_t random;
    double seconds[PLAYERS];
    size_t sent, arrived;
} journey;

/* The message is the time of setting out. */
static void note_arrival(void *context, const orr_arrival *arrival)
{
    journey *trips = context;
    if (trips->arrived == trips->sent) {
        bench_fail("hand_over: more have arrived than were sent");
    }
    trips->seconds[trips->arrived++] = bench_now() - *(const double *)arrival->message;
}

static orr_status send_player(void *context, orr_txn *txn)
{
    journey *trips = context;
    orr_entity parts[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        Part value;
        for (size_t word = 0; word < COUNT_OF(value.words); word++) {
            value.words[word] = bench_random(&trips->random);
        }
        MUST(orr_spawn(txn, trips->archetype, &parts[i]));
        MUST(orr_set(txn, parts[i], trips->part, &value, sizeof value));
        MUST(i > 0 ? orr_reparent(txn, parts[i], parts[0], 0) : ORR_OK);
    }
    const double now = bench_now();
    return orr_zone_hand_over(trips->source, txn, parts[0], "target", &now, sizeof now);
}

static orr_zone *open_zone(journey *trips, const char *name)
{
    orr_zone *zone = server_open_zone(&(zone_wish){.name = name,
                                                   .process = "writer",
                                                   .workers = 1,
                                                   .arrived = note_arrival,
                                                   .context = trips});
    const orr_field_desc fields[] = {ORR_FIELD(Part, words, ORR_U64, .count = VALUE_BYTES / 8)};
    const orr_component_desc component = ORR_COMPONENT(Part, fields, .id = &trips->part);
    trips->archetype = bench_register_one(orr_zone_db(zone), &component);
    return zone;
}

void bench_hand_over(void)
{
    if (!bench_wants("hand_over", "30hz")) {
        return;
    }
    journey trips = {0};
    trips.target = open_zone(&trips, "target");
    trips.source = open_zone(&trips, "source");
    server_settle();
    const size_t players = bench_ticks(PLAYERS);
    const double start = bench_now();
    /* One sets out in each tick. The target's ticks fall half way between the source's. */
    for (size_t half = 0; trips.arrived < players; half++) {
        bench_sleep_until(start + (double)half / (2 * TICKS_A_SECOND));
        orr_zone *zone = half % 2 ? trips.target : trips.source;
        MUST(orr_zone_poll(zone, 0, NULL));
        if (zone == trips.source && trips.sent < players) {
            MUST(orr_transact(orr_zone_db(zone), &ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC),
                              send_player, &trips, NULL));
            trips.sent++;
        }
        bench_fence(orr_zone_db(zone));
        if (bench_now() > start + SERVER_PATIENCE) {
            bench_fail("hand_over: only %zu of %zu have arrived", trips.arrived, players);
        }
    }
    bench_report("hand_over", "30hz", "ms", 1e3 * bench_quantile(trips.seconds, players, 0.5), NULL,
                 0);
    bench_report("hand_over", "30hz-worst", "ms", 1e3 * bench_quantile(trips.seconds, players, 1),
                 NULL, 0);
    MUST(orr_zone_close(trips.source));
    MUST(orr_zone_close(trips.target));
    server_clear();
}
