/* The delta cases: the bytes of every client's packet, and the time to make them. */
#include "deltas.h"

#include <math.h>
#include <orrery_decoder.h>
#include <stdlib.h>
#include <string.h>

enum { CLIENTS = 2000, CYCLE = 90, WARM_UP_TICKS = 40, TICKS = 192 };

/* Clients are other machines, so only a sample decode here. More would empty the server's caches.
 */
enum { DECODES_ONE_IN = 40 };

static const double step = 0.01, rotation_step = 0.002;

/* In the town, each entity is seen by ten times as many clients. */
static const struct delta_variant {
    const char *name;
    size_t movers;
    bool has_facings;
    uint32_t workers;
} variants[] = {{"positions", 100000, false, 1},
                {"rotations", 100000, true, 1},
                {"positions-all-cores", 100000, false, 0},
                {"rotations-all-cores", 100000, true, 0},
                {"rotations-town", 10000, true, 1}};

typedef struct acknowledgement {
    size_t size;
    uint8_t bytes[ORR_DECODER_MAX_ACKNOWLEDGEMENT];
} acknowledgement;

typedef struct game {
    orr_db *db;
    orr_component ids[3];
    size_t count, client_count;
    delta_scene scene;
    orr_clients *all;
    orr_client **clients;
    orr_decoder **decoders;
    uint64_t *arrived; /* For each client, a bit for each of its last packets. */
    acknowledgement *under_way[DELTAS_ROUND_TRIP]; /* By tick, and then by client. */
    hand_client *by_hand;
} game;

/* Each walks a curve for 30 ticks of every 90, over gentle hills. One in a hundred is hurt. */
static void step_scene(const game *play, uint64_t tick)
{
    const delta_scene *scene = &play->scene;
    for (size_t slot = 1; slot <= play->count; slot++) {
        uint64_t random = slot;
        const uint64_t age = tick + bench_random(&random) % CYCLE;
        const double speed = 0.15 * (0.5 + bench_uniform(&random));
        const double angle = 2 * M_PI * bench_uniform(&random) + 0.03 * (double)age;
        float *at = scene->spots[slot].at;
        if (age % CYCLE < CYCLE / 3) {
            at[0] += (float)speed * cosf((float)angle);
            at[1] += (float)speed * sinf((float)angle);
            at[2] = 3 * sinf((at[0] + at[1]) / 20);
        }
        if (scene->facings != NULL && (age % CYCLE < CYCLE / 3 || tick == 0)) {
            scene->facings[slot] = (Facing){{0, 0, sinf((float)angle / 2), cosf((float)angle / 2)}};
        }
        scene->vigours[slot].hp -= bench_mix(tick << 24 | slot) % 100 == 0;
    }
}

static void store(orr_batch *batch, void *context)
{
    const delta_scene *scene = context;
    const size_t slot = ORR_SLOT_OF(orr_batch_entities(batch)[0]);
    const size_t count = orr_batch_count(batch);
    memcpy(orr_batch_write(batch, 0), scene->spots + slot, count * sizeof(Spot));
    memcpy(orr_batch_write(batch, 1), scene->vigours + slot, count * sizeof(Vigour));
    if (scene->facings != NULL) {
        memcpy(orr_batch_write(batch, 2), scene->facings + slot, count * sizeof(Facing));
    }
}

static orr_fence_stats end_tick(game *play)
{
    const orr_term terms[] = {
        {play->ids[0], ORR_WRITE}, {play->ids[1], ORR_WRITE}, {play->ids[2], ORR_WRITE}};
    orr_fence_stats stats = ORR_INIT(orr_fence_stats);
    orr_query *query = bench_query(play->db, terms, play->scene.facings != NULL ? 3 : 2);
    bench_iterate(query, store, &play->scene);
    orr_query_destroy(query);
    MUST(orr_fence(play->db, &stats));
    return stats;
}

static void build_world(game *play, bool has_facings)
{
    static const orr_field_desc spot[] = {
        ORR_FIELD(Spot, at, ORR_VEC3F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1.5)};
    static const orr_field_desc vigour[] = {ORR_FIELD(Vigour, hp, ORR_I32)};
    static const orr_field_desc facing[] = {ORR_FIELD(Facing, rotation, ORR_QUATF)};
    const orr_component_desc components[] = {
        ORR_COMPONENT(Spot, spot, .id = &play->ids[0], .storage = ORR_SINGLE_VERSION),
        ORR_COMPONENT(Vigour, vigour, .id = &play->ids[1], .storage = ORR_SINGLE_VERSION),
        ORR_COMPONENT(Facing, facing, .id = &play->ids[2], .storage = ORR_SINGLE_VERSION)};
    const orr_send_rule rules[] = {ORR_SEND("Spot", .step = step), ORR_SEND("Vigour"),
                                   ORR_SEND("Facing", .step = rotation_step)};
    const size_t kinds = has_facings ? 3 : 2;
    orr_archetype mover;
    orr_archetype_desc archetype = ORR_ARCHETYPE("Mover", &mover, "Spot", "Vigour", "Facing");
    archetype.component_count = kinds;
    MUST(orr_register(play->db,
                      &ORR_INIT(orr_schema_desc, .components = components, .component_count = kinds,
                                .archetypes = &archetype, .archetype_count = 1, .send_rules = rules,
                                .send_rule_count = kinds)));
    const double side = 33 * sqrt((double)play->count / 20);
    uint64_t random = 18;
    play->scene =
        (delta_scene){bench_allocate_huge(play->count + 1, sizeof(Spot)),
                      has_facings ? bench_allocate_huge(play->count + 1, sizeof(Facing)) : NULL,
                      bench_allocate_huge(play->count + 1, sizeof(Vigour))};
    for (size_t slot = 1; slot <= play->count; slot++) {
        float *at = play->scene.spots[slot].at;
        at[0] = (float)(side * bench_uniform(&random));
        at[1] = (float)(side * bench_uniform(&random));
        at[2] = 3 * sinf((at[0] + at[1]) / 20);
        play->scene.vigours[slot].hp = 100;
    }
    bench_spawn(play->db, mover, play->count, NULL, 0, NULL);
}

static void connect_clients(game *play)
{
    uint8_t description[512];
    size_t size;
    orr_observer **observers = bench_allocate(play->client_count, sizeof(orr_observer *));
    play->clients = bench_allocate(play->client_count, sizeof(orr_client *));
    play->decoders = bench_allocate(play->client_count, sizeof(orr_decoder *));
    play->arrived = bench_allocate(play->client_count, sizeof(uint64_t));
    for (size_t at = 0; at < DELTAS_ROUND_TRIP; at++) {
        play->under_way[at] = bench_allocate(play->client_count, sizeof(acknowledgement));
    }
    MUST(orr_describe_wire(play->db, description, sizeof description, &size));
    MUST(orr_clients_create(play->db, NULL, &play->all));
    for (size_t at = 0; at < play->client_count; at++) {
        const orr_observer_desc view =
            ORR_INIT(orr_observer_desc, .component = play->ids[0], .follow = at + 1,
                     .enter_radius = 51, .leave_radius = 54);
        MUST(orr_client_create(play->all,
                               &ORR_INIT(orr_client_desc, .view = &view, .budget = DELTAS_BUDGET),
                               &play->clients[at]));
        MUST(orr_observer_create(play->db, &view, &observers[at]));
        if (at % DECODES_ONE_IN == 0 &&
            orr_decoder_create(description, size, NULL, &play->decoders[at], NULL) !=
                ORR_DECODER_OK) {
            bench_fail("deltas: the decoder refuses the description");
        }
    }
    play->by_hand = hand_clients_make(observers, play->client_count);
    free((void *)observers);
}

typedef struct delta_lap {
    double seconds;
    size_t bytes, seen;
} delta_lap;

static delta_lap our_packets(const game *play, double event_seconds)
{
    const acknowledgement *arriving =
        play->under_way[orr_current_tick(play->db) % DELTAS_ROUND_TRIP];
    delta_lap lap = {0};
    orr_packet packet = ORR_INIT(orr_packet);
    const double start = bench_now();
    for (size_t at = 0; at < play->client_count; at++) {
        MUST(arriving[at].size > 0
                 ? orr_client_acknowledge(play->clients[at], arriving[at].bytes, arriving[at].size)
                 : ORR_OK);
    }
    MUST(orr_clients_update(play->all));
    for (size_t at = 0; at < play->client_count; at++) {
        MUST(orr_client_packet(play->clients[at], &packet));
        lap.bytes += packet.size;
        lap.seen += packet.entities;
    }
    lap.seconds = bench_now() - start + event_seconds;
    return lap;
}

static delta_lap their_packets(const game *play)
{
    delta_lap lap;
    const double start = bench_now();
    hand_clients_update(play->db, play->by_hand, play->client_count, &play->scene, &lap.bytes,
                        &lap.seen);
    lap.seconds = bench_now() - start;
    return lap;
}

/* The acknowledgement that a decoder would make of a packet, by docs/wire-format.md. */
static size_t acknowledge(const orr_packet *packet, uint64_t earlier, uint8_t *bytes)
{
    const uint8_t *head = packet->bytes;
    size_t size = 11;
    while (head[size - 1] & 0x80) {
        size++;
    }
    memcpy(mempcpy(bytes, head, size), &earlier, sizeof earlier);
    bytes[0] = 'A';
    size += sizeof earlier;
    uint32_t check = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        check = check >> 1 ^ (((check ^ bytes[bit / 8] >> bit % 8) & 1) * 0x82f63b78);
    }
    check = ~check;
    memcpy(bytes + size, &check, sizeof check);
    return size + sizeof check;
}

static void deliver(const game *play, bool loses)
{
    const uint64_t tick = orr_current_tick(play->db);
    acknowledgement *sent = play->under_way[tick % DELTAS_ROUND_TRIP];
    for (size_t at = 0; at < play->client_count; at++) {
        orr_packet packet = ORR_INIT(orr_packet);
        orr_decoder_error error;
        const bool arrives = !(loses && delta_is_lost(at, tick));
        MUST(orr_client_packet(play->clients[at], &packet));
        if (arrives && play->decoders[at] != NULL &&
            orr_decoder_apply(play->decoders[at], packet.bytes, packet.size, &error) !=
                ORR_DECODER_OK) {
            bench_fail("deltas: %s", error.message);
        }
        sent[at].size = arrives ? acknowledge(&packet, play->arrived[at], sent[at].bytes) : 0;
        play->arrived[at] = 2 * play->arrived[at] + arrives;
    }
}

/* Once the world is still, every copy must be right. */
static void check_copies(game *play)
{
    size_t seen = 0, held = 0;
    for (size_t tick = 0; tick < (size_t)3 * DELTAS_ROUND_TRIP; tick++) {
        end_tick(play);
        our_packets(play, 0);
        deliver(play, false);
    }
    for (size_t at = 0; at < play->client_count; at += DECODES_ONE_IN) {
        orr_packet packet = ORR_INIT(orr_packet);
        MUST(orr_client_packet(play->clients[at], &packet));
        seen += packet.entities;
        const orr_decoder *decoder = play->decoders[at];
        orr_decoder_component spot = 0;
        size_t count;
        const orr_entity *entities = orr_decoder_entities(decoder, &count);
        orr_decoder_find_component(decoder, "Spot", sizeof(Spot), &spot, NULL);
        for (size_t entity = 0; entity < count; entity++) {
            const Spot *copy = orr_decoder_get(decoder, entities[entity], spot);
            bool is_right = copy != NULL;
            for (size_t axis = 0; is_right && axis < 3; axis++) {
                is_right =
                    fabsf(copy->at[axis] -
                          play->scene.spots[ORR_SLOT_OF(entities[entity])].at[axis]) <= step / 2;
            }
            held += is_right;
        }
    }
    if (held != seen) {
        bench_fail("deltas: the clients have %zu of %zu entities right", held, seen);
    }
}

static void end_game(game *play)
{
    for (size_t at = 0; at < play->client_count; at++) {
        orr_decoder_destroy(play->decoders[at]);
    }
    for (size_t at = 0; at < DELTAS_ROUND_TRIP; at++) {
        free(play->under_way[at]);
    }
    hand_clients_free(play->by_hand, play->client_count);
    orr_clients_destroy(play->all);
    MUST(orr_close(play->db));
    free((void *)play->clients);
    free((void *)play->decoders);
    free(play->arrived);
    free(play->scene.spots);
    free(play->scene.facings);
    free(play->scene.vigours);
}

static void run_variant(const struct delta_variant *variant, bool wants_bytes, bool wants_time)
{
    game play = {bench_open(NULL, variant->workers, ORR_VECTOR_BEST),
                 .count = bench_size(variant->movers), .client_count = bench_size(CLIENTS)};
    double seconds[2][TICKS], bytes[2] = {0, 0};
    build_world(&play, variant->has_facings);
    connect_clients(&play);
    for (size_t tick = 0; tick < WARM_UP_TICKS + TICKS; tick++) {
        delta_lap laps[2];
        step_scene(&play, tick);
        const orr_fence_stats fence = end_tick(&play);
        for (size_t turn = tick; turn < tick + 2; turn++) {
            laps[turn % 2] =
                turn % 2 == 0 ? our_packets(&play, fence.event_seconds) : their_packets(&play);
        }
        deliver(&play, true);
        if (laps[0].seen != laps[1].seen) {
            bench_fail("deltas: the clients see %zu entities, but the baseline's %zu", laps[0].seen,
                       laps[1].seen);
        }
        for (size_t side = 0; tick >= WARM_UP_TICKS && side < 2; side++) {
            seconds[side][tick - WARM_UP_TICKS] = laps[side].seconds;
            bytes[side] += (double)laps[side].bytes / (double)(TICKS * play.client_count);
        }
    }
    check_copies(&play);
    if (wants_bytes) {
        bench_report("delta_bytes", variant->name, "B", bytes[0], "By hand", bytes[1]);
    }
    if (wants_time) {
        bench_report("delta_time", variant->name, "ms",
                     1e3 * bench_quantile(seconds[0], TICKS, 0.5), "By hand",
                     1e3 * bench_quantile(seconds[1], TICKS, 0.5));
    }
    end_game(&play);
}

void bench_deltas(void)
{
    for (size_t at = 0; at < COUNT_OF(variants); at++) {
        const bool wants_bytes =
            variants[at].workers == 1 && bench_wants("delta_bytes", variants[at].name);
        const bool wants_time = bench_wants("delta_time", variants[at].name);
        if (wants_bytes || wants_time) {
            run_variant(&variants[at], wants_bytes, wants_time);
        }
    }
}
