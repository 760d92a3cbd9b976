#include "tests/support/remote.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

/* The world */

static const orr_send_rule rules[] = {ORR_SEND("Place", .step = PLACE_STEP),
                                      ORR_SEND("Vitals"),
                                      ORR_SEND("Vitals", .field = "secret", .to = ORR_SEND_OWNER),
                                      ORR_SEND("Vitals", .field = "hidden", .to = ORR_SEND_NOBODY),
                                      ORR_SEND("Stance", .step = 0.001),
                                      ORR_SEND("Stance", .field = "aim", .step = 0.000001),
                                      ORR_SEND("Purse", .to = ORR_SEND_OWNER),
                                      ORR_SEND("Bio"),
                                      ORR_SEND("Items", .step = 0.1),
                                      ORR_SEND("Items", .field = "hidden", .to = ORR_SEND_NOBODY),
                                      ORR_SEND("Diary", .to = ORR_SEND_OWNER),
                                      ORR_SEND("Flagged"),
                                      ORR_SEND("Parent")};

#define NUMBER(its_name, its_type, ...)                                                            \
    ORR_INIT(orr_component_desc, .name = (its_name), .field_count = 1,                             \
             .fields = &ORR_INIT(orr_field_desc, .name = "value", .type = (its_type)),             \
             __VA_ARGS__)

orr_db *remote_open(orr_options options)
{
    static const orr_field_desc place[] = {
        ORR_FIELD(Place, at, ORR_VEC3F, .spatial = ORR_SPATIAL_DYNAMIC)};
    static const orr_field_desc vitals[] = {ORR_FIELD(Vitals, secret, ORR_U64),
                                            ORR_FIELD(Vitals, hidden, ORR_U64),
                                            ORR_FIELD(Vitals, rival, ORR_ENTITY),
                                            ORR_FIELD(Vitals, score, ORR_I64),
                                            ORR_FIELD(Vitals, hp, ORR_I32),
                                            ORR_FIELD(Vitals, exact, ORR_F32),
                                            ORR_FIELD(Vitals, small, ORR_I16, .count = 2),
                                            ORR_FIELD(Vitals, name, ORR_STRING),
                                            ORR_FIELD(Vitals, is_awake, ORR_BOOL),
                                            ORR_FIELD(Vitals, mood, ORR_I8)};
    static const orr_field_desc stance[] = {ORR_FIELD(Stance, aim, ORR_VEC2D),
                                            ORR_FIELD(Stance, rotation, ORR_QUATF)};
    static const orr_field_desc item[] = {
        ORR_FIELD(Item, maker, ORR_ENTITY), ORR_FIELD(Item, weight, ORR_F32),
        ORR_FIELD(Item, kind, ORR_U16), ORR_FIELD(Item, hidden, ORR_U16)};
    const orr_component_desc components[] = {
        ORR_COMPONENT(Place, place, .number = PLACE, .storage = ORR_SINGLE_VERSION),
        ORR_COMPONENT(Vitals, vitals, .number = VITALS, .storage = ORR_SINGLE_VERSION),
        ORR_COMPONENT(Stance, stance, .number = STANCE, .storage = ORR_TRANSIENT),
        NUMBER("Purse", ORR_U64, .number = PURSE),
        ORR_TEXT("Bio", 1 << 20, .number = BIO),
        ORR_INIT(orr_component_desc, .name = "Items", .fields = item, .field_count = LENGTH(item),
                 .size = sizeof(Item), .list_max = 500, .number = ITEMS),
        ORR_BYTES("Diary", 5000, .number = DIARY),
        ORR_TAG("Flagged", .number = FLAGGED),
        NUMBER("Unsent", ORR_I32, .number = UNSENT)};
    const orr_archetype_desc walker = ORR_ARCHETYPE("Walker", NULL, "Place", "Vitals");
    orr_db *db;
    options.struct_size = sizeof options;
    options.workers = options.workers != 0 ? options.workers : 1;
    EXPECT_OK(orr_open(NULL, &options, &db));
    EXPECT_OK(orr_register(db, &ORR_INIT(orr_schema_desc, .components = components,
                                         .component_count = LENGTH(components),
                                         .archetypes = &walker, .archetype_count = 1,
                                         .send_rules = rules, .send_rule_count = LENGTH(rules))));
    return db;
}

orr_status remote_try_migrate(orr_db *db, uint32_t revision)
{
    const orr_component_desc unsent =
        NUMBER("Unsent", ORR_I32, .number = UNSENT, .revision = revision, .storage = revision % 2);
    return orr_register(db,
                        &ORR_INIT(orr_schema_desc, .components = &unsent, .component_count = 1));
}

/* Not the random default, so that a seed replays. */
static uint32_t sessions;

orr_clients *remote_clients(orr_db *db)
{
    sessions = 0;
    orr_clients *clients;
    EXPECT_OK(orr_clients_create(db, NULL, &clients));
    return clients;
}

orr_decoder *remote_decoder(orr_db *db)
{
    uint8_t description[4096];
    size_t size;
    orr_decoder *decoder;
    orr_decoder_error error;
    EXPECT_OK(orr_describe_wire(db, description, sizeof description, &size));
    EXPECT_MSG(orr_decoder_create(description, size, NULL, &decoder, &error) == ORR_DECODER_OK,
               "%s", error.message);
    return decoder;
}

/* The network */

void remote_start(remote *peer, orr_db *db, orr_clients *clients, orr_client_desc desc)
{
    *peer = (remote){db, .decoder = remote_decoder(db),
                     .budget = desc.budget != 0 ? desc.budget : 1200};
    desc.struct_size = sizeof desc;
    desc.session = desc.session != 0 ? desc.session : ++sessions;
    EXPECT_OK(orr_client_create(clients, &desc, &peer->client));
    peer->rng = test_rng_start(remote_packet(peer).session);
}

void remote_end(remote *peer)
{
    while (peer->down.count > 0) {
        free(peer->down.messages[--peer->down.count].bytes);
    }
    while (peer->up.count > 0) {
        free(peer->up.messages[--peer->up.count].bytes);
    }
    orr_decoder_destroy(peer->decoder);
    orr_client_destroy(peer->client);
}

orr_packet remote_packet(const remote *peer)
{
    orr_packet packet = ORR_INIT(orr_packet);
    EXPECT_OK(orr_client_packet(peer->client, &packet));
    return packet;
}

static void post(remote *peer, remote_queue *queue, const void *bytes, size_t size)
{
    const uint32_t copies = 1 + (test_below(&peer->rng, 100) < peer->percent_repeated);
    for (uint32_t copy = 0; size > 0 && copy < copies; copy++) {
        if (test_below(&peer->rng, 100) >= peer->percent_lost &&
            queue->count < LENGTH(queue->messages)) {
            uint8_t *held = malloc(size);
            EXPECT(held != NULL);
            queue->messages[queue->count++] = (remote_message){
                memcpy(held, bytes, size), size,
                peer->now + peer->delay + test_below(&peer->rng, peer->jitter + 1)};
        }
    }
}

static void deliver(remote *peer, remote_queue *queue, void (*take)(remote *, const void *, size_t))
{
    size_t kept = 0;
    for (size_t at = 0; at < queue->count; at++) {
        const remote_message message = queue->messages[at];
        if (message.due > peer->now) {
            queue->messages[kept++] = message;
        } else {
            take(peer, message.bytes, message.size);
            free(message.bytes);
        }
    }
    queue->count = kept;
}

static void take_packet(remote *peer, const void *bytes, size_t size)
{
    orr_decoder_error error;
    const orr_decoder_status status = orr_decoder_apply(peer->decoder, bytes, size, &error);
    EXPECT_MSG(status == ORR_DECODER_OK || status == ORR_DECODER_IGNORED, "%s", error.message);
    if (status == ORR_DECODER_OK && peer->on_packet != NULL) {
        peer->on_packet(peer);
    }
}

static void take_acknowledgement(remote *peer, const void *bytes, size_t size)
{
    EXPECT_OK(orr_client_acknowledge(peer->client, bytes, size));
}

void remote_exchange(remote *peer)
{
    uint8_t bytes[ORR_DECODER_MAX_ACKNOWLEDGEMENT];
    const orr_packet packet = remote_packet(peer);
    EXPECT(packet.size <= peer->budget);
    peer->bytes += packet.size;
    peer->digest = XXH3_64bits_withSeed(packet.bytes, packet.size, peer->digest);
    post(peer, &peer->down, packet.bytes, packet.size);
    deliver(peer, &peer->down, take_packet);
    if (peer->now % (peer->quiet_ticks + 1) == 0) {
        post(peer, &peer->up, bytes, orr_decoder_acknowledge(peer->decoder, bytes));
    }
    deliver(peer, &peer->up, take_acknowledgement);
    peer->now++;
}

void remote_receive(remote *peer)
{
    const orr_packet packet = remote_packet(peer);
    take_packet(peer, packet.bytes, packet.size);
    EXPECT_EQ(orr_decoder_tick(peer->decoder), packet.tick);
}

void remote_acknowledge(remote *peer)
{
    uint8_t bytes[ORR_DECODER_MAX_ACKNOWLEDGEMENT];
    take_acknowledgement(peer, bytes, orr_decoder_acknowledge(peer->decoder, bytes));
}

/* The copy */

static orr_component_desc describe(orr_db *db, orr_component component)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    EXPECT_OK(orr_component_describe(db, component, &desc));
    return desc;
}

orr_decoder_component remote_component(const remote *peer, orr_component component)
{
    const orr_component_desc desc = describe(peer->db, component);
    orr_decoder_component found = 0;
    (desc.list != 0 ? orr_decoder_find_list : orr_decoder_find_component)(peer->decoder, desc.name,
                                                                          desc.size, &found, NULL);
    return found;
}

const void *remote_value(const remote *peer, orr_entity entity, orr_component component)
{
    const void *value = orr_decoder_get(peer->decoder, entity, remote_component(peer, component));
    EXPECT(value != NULL);
    return value;
}

/* `field` is NULL for the component's own. */
static orr_send_rule rule_for(const char *component, const char *field)
{
    orr_send_rule found = {.to = ORR_SEND_NOBODY};
    for (const orr_send_rule *rule = rules; rule < rules + LENGTH(rules); rule++) {
        if (strcmp(rule->component, component) == 0 &&
            (rule->field == NULL || (field != NULL && strcmp(rule->field, field) == 0))) {
            found.to = rule->to != 0 || rule->field == NULL ? rule->to : found.to;
            found.step = rule->step != 0 ? rule->step : found.step;
        }
    }
    return found;
}

static bool is_sent(orr_send_rule rule, bool is_owner)
{
    return rule.to != ORR_SEND_NOBODY && (is_owner || rule.to != ORR_SEND_OWNER);
}

static void expect_field(const orr_field_desc *field, orr_send_rule rule, bool is_owner,
                         const uint8_t *value, const uint8_t *copy)
{
    static const uint8_t zeros[16];
    orr_type_info type = ORR_INIT(orr_type_info);
    EXPECT_OK(orr_type_describe(field->type, &type));
    if (!is_sent(rule, is_owner) || rule.step == 0 ||
        (type.scalar != ORR_F32 && type.scalar != ORR_F64)) {
        EXPECT_MSG(memcmp(is_sent(rule, is_owner) ? value : zeros, copy, field->size) == 0,
                   "%s differs", field->name);
        return;
    }
    for (size_t at = 0; at < type.scalars; at++) {
        const double real =
            type.scalar == ORR_F32 ? ((const float *)value)[at] : ((const double *)value)[at];
        const double got =
            type.scalar == ORR_F32 ? ((const float *)copy)[at] : ((const double *)copy)[at];
        EXPECT_MSG(fabs(real - got) <= rule.step / 2 || real == got || (isnan(real) && isnan(got)),
                   "%s is %.9g, not %.9g", field->name, got, real);
    }
}

static void expect_component(const remote *peer, orr_txn *txn, orr_entity entity,
                             orr_component component, bool is_owner)
{
    const orr_component_desc desc = describe(peer->db, component);
    const orr_decoder_component theirs = remote_component(peer, component);
    const bool has = orr_get(txn, entity, component, NULL, 0) == ORR_OK &&
                     is_sent(rule_for(desc.name, NULL), is_owner);
    EXPECT_MSG(orr_decoder_has(peer->decoder, entity, theirs) == has, "the client %s %s of %llu",
               has ? "lacks" : "has", desc.name, (unsigned long long)entity);
    if (!has || desc.size == 0) {
        return;
    }
    uint64_t value[16];
    orr_list list = {value, 1, desc.size};
    size_t count;
    EXPECT_OK(desc.list != 0 ? orr_get(txn, entity, component, &list, sizeof list)
                             : orr_get(txn, entity, component, value, desc.size));
    const uint8_t *copy = orr_decoder_get_list(peer->decoder, entity, theirs, &count);
    EXPECT_EQ(count, list.count);
    EXPECT(desc.field_count > 0 || count == 0 || memcmp(copy, list.items, count) == 0);
    for (size_t position = 0; position < desc.field_count; position++) {
        orr_field_desc field = ORR_INIT(orr_field_desc);
        EXPECT_OK(orr_field_describe(peer->db, component, position, &field));
        const orr_send_rule rule = rule_for(desc.name, field.name);
        for (size_t offset = field.offset; offset < count * desc.size; offset += desc.size) {
            expect_field(&field, rule, is_owner, (const uint8_t *)list.items + offset,
                         copy + offset);
        }
    }
}

void remote_expect_entity(const remote *peer, orr_txn *txn, orr_entity entity, bool is_owner)
{
    uint32_t disabled;
    EXPECT(orr_decoder_contains(peer->decoder, entity));
    EXPECT_OK(orr_disabled_of(txn, entity, &disabled));
    EXPECT_EQ(orr_decoder_has(peer->decoder, entity, ORR_DECODER_DISABLED), disabled != 0);
    expect_component(peer, txn, entity, ORR_PARENT, is_owner);
    for (orr_component component = PLACE; component < REMOTE_END; component++) {
        expect_component(peer, txn, entity, component, is_owner);
    }
}
