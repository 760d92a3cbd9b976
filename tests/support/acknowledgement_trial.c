#include "tests/support/acknowledgement_trial.h"

#include "tests/support/promise.h"
#include "tests/support/wire_writer.h"

#include <inttypes.h>
#include <orrery/orrery.h>
#include <orrery_decoder.h>
#include <stdlib.h>
#include <string.h>

enum { ENTITIES = 12, VIEW_RADIUS = 100, MOST_TEXT = 600, MOST_STEPS = 200, MOST_WAIT = 2000 };

/* The two honest clients are treated alike, but the second has an orr_clients to itself. So the
 * liar has harmed nobody if they get the same packets. */
enum { HONEST, ALONE, LIAR, CLIENTS };

typedef struct Unit {
    float at[2];
    int32_t health;
    double secret; /* For the owner. */
} Unit;

/* The honest client's entity has it. No other value has these bits. */
static const double secret = 0x1.5ec2e75ec2e75p+77;

typedef struct peer {
    orr_client *client;
    orr_decoder *decoder;
    orr_packet packet;
} peer;

typedef struct trial {
    const uint8_t *script;
    size_t left;
    acknowledgement_counts *counts;
    orr_db *db;
    orr_component unit, note;
    orr_entity entities[ENTITIES];
    orr_clients *shared, *apart;
    uint32_t budget;
    peer peers[CLIENTS];
} trial;

/* Zeros follow the script's end. */
static uint8_t next_byte(trial *run)
{
    if (run->left == 0) {
        return 0;
    }
    run->left--;
    return *run->script++;
}

static const char *spawn(trial *run, orr_txn *txn, size_t position)
{
    const Unit unit = {{(float)position * 10, 0}, 100, position == 0 ? secret : 1};
    orr_entity *entity = &run->entities[position];
    PROMISE(orr_spawn(txn, 0, entity) == ORR_OK);
    PROMISE(orr_add(txn, *entity, run->unit, &unit, sizeof unit) == ORR_OK);
    PROMISE(orr_add(txn, *entity, run->note, NULL, 0) == ORR_OK);
    return NULL;
}

static const char *make_world(trial *run)
{
    const orr_field_desc fields[] = {ORR_FIELD(Unit, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC),
                                     ORR_FIELD(Unit, health, ORR_I32),
                                     ORR_FIELD(Unit, secret, ORR_F64)};
    const orr_component_desc components[] = {ORR_COMPONENT(Unit, fields, .id = &run->unit),
                                             ORR_TEXT("Note", MOST_TEXT, .id = &run->note)};
    const orr_send_rule rules[] = {ORR_SEND("Note"), ORR_SEND("Unit"),
                                   ORR_SEND("Unit", .field = "at", .step = 0.25),
                                   ORR_SEND("Unit", .field = "secret", .to = ORR_SEND_OWNER)};
    const orr_schema_desc schema =
        ORR_INIT(orr_schema_desc, .components = components, .component_count = 2,
                 .send_rules = rules, .send_rule_count = 4);
    orr_txn *txn;
    PROMISE(orr_open(NULL, &ORR_INIT(orr_options, .workers = 1), &run->db) == ORR_OK);
    PROMISE(orr_register(run->db, &schema) == ORR_OK);
    PROMISE(orr_txn_begin(run->db, NULL, &txn) == ORR_OK);
    for (size_t at = 0; at < ENTITIES; at++) {
        PROMISES_OF(spawn(run, txn, at));
    }
    PROMISE(orr_txn_commit(txn, NULL) == ORR_OK);
    return NULL;
}

static const char *connect_peers(trial *run)
{
    uint8_t description[256];
    size_t size;
    PROMISE(orr_describe_wire(run->db, description, sizeof description, &size) == ORR_OK);
    PROMISE(orr_clients_create(run->db, NULL, &run->shared) == ORR_OK);
    PROMISE(orr_clients_create(run->db, NULL, &run->apart) == ORR_OK);
    run->budget = ORR_MIN_PACKET + next_byte(run);
    const orr_observer_desc view =
        ORR_INIT(orr_observer_desc, .component = run->unit, .enter_radius = VIEW_RADIUS);
    for (size_t at = 0; at < CLIENTS; at++) {
        peer *one = &run->peers[at];
        const orr_client_desc desc = ORR_INIT(orr_client_desc, .view = &view, .budget = run->budget,
                                              .session = at == LIAR ? 2 : 1);
        PROMISE(orr_client_create(at == ALONE ? run->apart : run->shared, &desc, &one->client) ==
                ORR_OK);
        PROMISE(orr_client_relate(one->client, run->entities[at == LIAR], ORR_OWNED, 0) == ORR_OK);
        PROMISE(orr_decoder_create(description, size, NULL, &one->decoder, NULL) == ORR_DECODER_OK);
    }
    return NULL;
}

/* Positions are whole steps, so copies are exact. The two owned entities are never destroyed. */
static const char *stage_change(trial *run, orr_txn *txn)
{
    const uint8_t choice = next_byte(run), amount = next_byte(run);
    const size_t position = choice / 8 % ENTITIES;
    const orr_entity entity = run->entities[position];
    if (choice % 8 == 0 && position >= 2) {
        PROMISE(orr_destroy(txn, entity, 0) == ORR_OK);
        return spawn(run, txn, position);
    }
    if (choice % 8 == 1) {
        char text[MOST_TEXT];
        memset(text, 'a' + amount % 26, sizeof text);
        const orr_list note = ORR_LIST(text, amount * amount % MOST_TEXT);
        PROMISE(orr_set(txn, entity, run->note, &note, sizeof note) == ORR_OK);
        return NULL;
    }
    Unit unit;
    PROMISE(orr_get(txn, entity, run->unit, &unit, sizeof unit) == ORR_OK);
    if (choice % 8 == 2) {
        unit.health = amount % 4;
    } else if (choice % 8 == 3) {
        unit.at[0] = amount;
    } else {
        unit.at[choice % 2] += (float)(amount % 16 - 8) / 4;
    }
    PROMISE(orr_set(txn, entity, run->unit, &unit, sizeof unit) == ORR_OK);
    return NULL;
}

static bool has_secret(const orr_packet *packet)
{
    const uint8_t *bytes = packet->bytes;
    uint64_t wanted, window = 0;
    memcpy(&wanted, &secret, sizeof wanted);
    for (size_t bit = 0; bit < 8 * packet->size && window != wanted; bit++) {
        window = window >> 1 | (uint64_t)(bytes[bit / 8] >> bit % 8 & 1) << 63;
    }
    return window == wanted;
}

static const char *make_packets(trial *run)
{
    PROMISE(orr_fence(run->db, NULL) == ORR_OK);
    PROMISE(orr_clients_update(run->shared) == ORR_OK && orr_clients_update(run->apart) == ORR_OK);
    for (peer *one = run->peers; one < run->peers + CLIENTS; one++) {
        one->packet = ORR_INIT(orr_packet);
        PROMISE(orr_client_packet(one->client, &one->packet) == ORR_OK);
        PROMISE(one->packet.size > 0 && one->packet.size <= run->budget);
    }
    const orr_packet *honest = &run->peers[HONEST].packet, *alone = &run->peers[ALONE].packet;
    PROMISE(honest->size == alone->size && memcmp(honest->bytes, alone->bytes, alone->size) == 0);
    PROMISE(!has_secret(&run->peers[LIAR].packet));
    run->counts->secrets += run->counts->secrets == 0 && has_secret(honest);
    return NULL;
}

static orr_decoder_status deliver(peer *to)
{
    return orr_decoder_apply(to->decoder, to->packet.bytes, to->packet.size, NULL);
}

static orr_status acknowledge_truly(peer *from)
{
    uint8_t bytes[ORR_DECODER_MAX_ACKNOWLEDGEMENT];
    const size_t size = orr_decoder_acknowledge(from->decoder, bytes);
    return size > 0 ? orr_client_acknowledge(from->client, bytes, size) : ORR_OK;
}

enum { LOSE_PACKET = 1, LOSE_ANSWER = 2, LOSE_LIARS_PACKET = 4, LOSE_LIARS_ANSWER = 8 };

static const char *tick(trial *run, uint32_t losses)
{
    PROMISES_OF(make_packets(run));
    for (peer *one = run->peers; one < run->peers + LIAR; one++) {
        PROMISE((losses & LOSE_PACKET) || deliver(one) == ORR_DECODER_OK);
        PROMISE((losses & LOSE_ANSWER) || acknowledge_truly(one) == ORR_OK);
    }
    peer *liar = &run->peers[LIAR];
    run->counts->spoilt += !(losses & LOSE_LIARS_PACKET) && deliver(liar) != ORR_DECODER_OK;
    PROMISE((losses & LOSE_LIARS_ANSWER) || acknowledge_truly(liar) == ORR_OK);
    return NULL;
}

/* It starts as a true one would, up to a point that the script chooses. */
static void make_up(trial *run, wire_writer *out)
{
    enum { HEAD_BYTES = 10, TICK_AND_BITS = 12, NO_CHECK = 0x80 };
    const uint8_t choice = next_byte(run);
    const orr_packet *last = &run->peers[LIAR].packet;
    const size_t kept = choice % 32;
    out->bits = 0;
    wire_put(out, "u8:%d u8:1", 'A');
    wire_bytes(out, (const uint8_t *)last->bytes + 2, HEAD_BYTES - 2);
    size_t more = sizeof(uint64_t);
    if (kept >= TICK_AND_BITS) {
        const uint64_t back = next_byte(run);
        wire_put(out, "n:%" PRIu64, last->tick + 1 - (choice & 32 ? back : back % 8));
    } else {
        out->bits = 8 * (kept < HEAD_BYTES ? kept : HEAD_BYTES);
        more = next_byte(run) % 32;
    }
    for (; more > 0; more--) {
        wire_bits(out, next_byte(run), 8);
    }
    if (kept >= TICK_AND_BITS || !(choice & NO_CHECK)) {
        wire_seal(out);
    }
}

static const char *lie(trial *run)
{
    static wire_writer message;
    make_up(run, &message);
    orr_client *client = run->peers[LIAR].client;
    orr_packet before = ORR_INIT(orr_packet), after = before;
    PROMISE(orr_client_packet(client, &before) == ORR_OK);

    /* It ends where its block does, so that a read past it is caught. */
    const size_t size = wire_size(&message);
    uint8_t *block = malloc(1 + size);
    PROMISE(block != NULL);
    const orr_status status =
        orr_client_acknowledge(client, memcpy(block + 1, message.bytes, size), size);
    free(block);

    PROMISE(status == ORR_OK || status == ORR_CORRUPT || status == ORR_NEWER_FORMAT ||
            status == ORR_SCHEMA || status == ORR_DIVERGED);
    PROMISE(orr_client_packet(client, &after) == ORR_OK);
    PROMISE(status == ORR_OK || memcmp(&before, &after, sizeof after) == 0);
    PROMISE(after.acknowledged_tick >= before.acknowledged_tick &&
            after.acknowledged_tick <= after.tick);
    *(status == ORR_OK ? &run->counts->taken : &run->counts->refused) += 1;
    return NULL;
}

static const char *take_step(trial *run)
{
    enum { LONG_SILENCE = 70 }; /* Ticks. An acknowledgement reaches back only 64. */
    const uint8_t choice = next_byte(run);
    orr_txn *txn;
    PROMISE(orr_txn_begin(run->db, NULL, &txn) == ORR_OK);
    for (uint32_t changes = choice >> 4 & 3; changes > 0; changes--) {
        PROMISES_OF(stage_change(run, txn));
    }
    PROMISE(orr_txn_commit(txn, NULL) == ORR_OK);
    for (uint32_t ticks = choice >= 0xfc ? LONG_SILENCE : 1; ticks > 0; ticks--) {
        PROMISES_OF(tick(run, choice));
    }
    return lie(run);
}

static const char *compare_entity(const trial *run, orr_txn *txn, orr_entity entity, size_t *seen)
{
    const orr_decoder *decoder = run->peers[HONEST].decoder;
    orr_decoder_component its_unit, its_note;
    PROMISE(orr_decoder_find_component(decoder, "Unit", sizeof(Unit), &its_unit, NULL) ==
            ORR_DECODER_OK);
    PROMISE(orr_decoder_find_list(decoder, "Note", 1, &its_note, NULL) == ORR_DECODER_OK);
    Unit unit;
    orr_list note;
    PROMISE(orr_get(txn, entity, run->unit, &unit, sizeof unit) == ORR_OK);
    PROMISE(orr_get(txn, entity, run->note, &note, sizeof note) == ORR_OK);
    if (unit.at[0] * unit.at[0] + unit.at[1] * unit.at[1] > VIEW_RADIUS * VIEW_RADIUS) {
        return NULL;
    }
    size_t length;
    const Unit *copy = orr_decoder_get(decoder, entity, its_unit);
    const char *text = orr_decoder_get_list(decoder, entity, its_note, &length);
    PROMISE(copy != NULL && copy->at[0] == unit.at[0] && copy->at[1] == unit.at[1]);
    PROMISE(copy->health == unit.health &&
            copy->secret == (entity == run->entities[0] ? secret : 0));
    PROMISE(text != NULL && length == note.count &&
            (length == 0 || memcmp(text, note.items, length) == 0));
    ++*seen;
    return NULL;
}

static const char *converge(trial *run)
{
    size_t waited = 0, seen = 0, count;
    do {
        PROMISE(waited++ < MOST_WAIT);
        PROMISES_OF(tick(run, 0));
    } while (!run->peers[HONEST].packet.is_settled);
    orr_txn *txn;
    PROMISE(orr_txn_begin(run->db, NULL, &txn) == ORR_OK);
    for (size_t at = 0; at < ENTITIES; at++) {
        PROMISES_OF(compare_entity(run, txn, run->entities[at], &seen));
    }
    orr_txn_rollback(txn);
    orr_decoder_entities(run->peers[HONEST].decoder, &count);
    PROMISE(count == seen);
    return NULL;
}

static const char *play(trial *run)
{
    PROMISES_OF(make_world(run));
    PROMISES_OF(connect_peers(run));
    for (size_t step = 0; step < MOST_STEPS && run->left > 0; step++) {
        PROMISES_OF(take_step(run));
    }
    return converge(run);
}

const char *acknowledgements_try(const uint8_t *script, size_t size, acknowledgement_counts *counts)
{
    trial run = {.script = script, .left = size, .counts = counts};
    PROMISES_OF(play(&run));
    for (size_t at = 0; at < CLIENTS; at++) {
        orr_decoder_destroy(run.peers[at].decoder);
    }
    orr_clients_destroy(run.shared);
    orr_clients_destroy(run.apart);
    PROMISE(orr_close(run.db) == ORR_OK);
    return NULL;
}
