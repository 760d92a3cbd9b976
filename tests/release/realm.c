#include "tests/release/realm.h"

#include "tests/support/damage.h"
#include "tests/support/test.h"

#include <orrery_decoder.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The schema */

/* Account's first revision. */
typedef struct Purse {
    char name[12];
    int32_t coins;
} Purse;

static const orr_field_desc purse_fields[] = {
    ORR_FIELD(Purse, name, ORR_STRING, .index = ORR_INDEX_UNIQUE_UNLESS_DEFAULT),
    ORR_FIELD(Purse, coins, ORR_I32)};
static const orr_field_desc account_fields[] = {
    ORR_FIELD(Account, name, ORR_STRING, .index = ORR_INDEX_UNIQUE_UNLESS_DEFAULT),
    ORR_FIELD(Account, level, ORR_U16, .default_value = &(uint16_t){3}),
    ORR_FIELD(Account, gold, ORR_I64, .renamed_from = "coins")};
static const orr_field_desc body_fields[] = {
    ORR_FIELD(Body, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC, .category = "kind"),
    ORR_FIELD(Body, kind, ORR_U32)};
static const orr_field_desc ties_fields[] = {
    ORR_FIELD(Ties, guild, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_CLEAR),
    ORR_FIELD(Ties, owner, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_DESTROY),
    ORR_FIELD(Ties, vault, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_REFUSE),
    ORR_FIELD(Ties, rank, ORR_U8)};
static const orr_index_desc by_rank = ORR_INDEX("by_rank", ORR_INDEX_ORDERED, "guild", "rank");
static const orr_field_desc item_fields[] = {
    ORR_FIELD(Item, maker, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_CLEAR),
    ORR_FIELD(Item, weight, ORR_F32), ORR_FIELD(Item, kind, ORR_U16)};
static const orr_field_desc sample_fields[] = {
    ORR_FIELD(Sample, u64, ORR_U64),    ORR_FIELD(Sample, i64, ORR_I64),
    ORR_FIELD(Sample, f64, ORR_F64),    ORR_FIELD(Sample, entity, ORR_ENTITY),
    ORR_FIELD(Sample, u32, ORR_U32),    ORR_FIELD(Sample, i32, ORR_I32),
    ORR_FIELD(Sample, f32, ORR_F32),    ORR_FIELD(Sample, u16, ORR_U16),
    ORR_FIELD(Sample, i16, ORR_I16),    ORR_FIELD(Sample, u8, ORR_U8),
    ORR_FIELD(Sample, i8, ORR_I8),      ORR_FIELD(Sample, flag, ORR_BOOL),
    ORR_FIELD(Sample, text, ORR_STRING)};
static const orr_field_desc heat_field = {.struct_size = sizeof(orr_field_desc),
                                          .name = "degrees",
                                          .type = ORR_I32,
                                          .default_value = &(int32_t){20}};

static const orr_send_rule send_rules[] = {
    ORR_SEND("Account"),
    ORR_SEND("Account", .field = "level", .to = ORR_SEND_NOBODY),
    ORR_SEND("Account", .field = "gold", .to = ORR_SEND_OWNER),
    ORR_SEND("Body", .step = 0.01),
    ORR_SEND("Sample"),
    ORR_SEND("Bio"),
    ORR_SEND("Blob", .to = ORR_SEND_OWNER),
    ORR_SEND("Bag", .step = 0.1),
    ORR_SEND("Flag"),
    ORR_SEND("LocalTransform", .step = 0.001),
    ORR_SEND("Parent")};

static void register_revision(orr_db *db, uint32_t revision)
{
    const orr_component_desc accounts[] = {ORR_COMPONENT(Purse, purse_fields, .number = ACCOUNT),
                                           ORR_COMPONENT(Account, account_fields, .number = ACCOUNT,
                                                         .revision = 2, .renamed_from = "Purse")};
    const orr_component_desc components[] = {
        accounts[revision - 1],
        ORR_COMPONENT(Body, body_fields, .number = BODY, .storage = ORR_SINGLE_VERSION),
        ORR_COMPONENT(Ties, ties_fields, .number = TIES, .indexes = &by_rank, .index_count = 1),
        ORR_COMPONENT(Sample, sample_fields, .number = SAMPLE),
        ORR_TEXT("Bio", 100, .number = BIO),
        ORR_BYTES("Blob", BLOB_SIZE, .number = BLOB),
        ORR_INIT(orr_component_desc, .name = "Bag", .number = BAG, .storage = ORR_SINGLE_VERSION,
                 .size = sizeof(Item), .fields = item_fields, .field_count = 3, .list_max = 10),
        ORR_INIT(orr_component_desc, .name = "Heat", .number = HEAT, .storage = ORR_TRANSIENT,
                 .fields = &heat_field, .field_count = 1),
        ORR_TAG("Flag", .number = FLAG)};
    const orr_archetype_desc archetypes[] = {
        ORR_LASTING("Players", revision, NULL, accounts[revision - 1].name, "Body", "Bio", "Bag"),
        ORR_ARCHETYPE("Movers", NULL, "Body")};
    EXPECT_OK(orr_register(
        db,
        &ORR_INIT(orr_schema_desc, .components = components, .component_count = 9,
                  .archetypes = archetypes, .archetype_count = 2, .send_rules = send_rules,
                  .send_rule_count = revision == 2 ? sizeof send_rules / sizeof *send_rules : 0)));
}

void realm_register(orr_db *db)
{
    register_revision(db, 2);
}

orr_client *realm_connect(orr_db *db, orr_clients **clients)
{
    const orr_observer_desc view =
        ORR_INIT(orr_observer_desc, .component = BODY, .follow = HERO, .enter_radius = VIEW_RADIUS);
    orr_client *client;
    EXPECT_OK(orr_clients_create(db, NULL, clients));
    EXPECT_OK(orr_client_create(
        *clients, &ORR_INIT(orr_client_desc, .view = &view, .session = SESSION), &client));
    EXPECT_OK(orr_client_relate(client, HERO, ORR_OWNED, 0));
    EXPECT_OK(orr_client_relate(client, GEM, ORR_ALWAYS_RELEVANT, 0));
    return client;
}

/* The story */

static orr_txn *begin(orr_db *db, const char *note)
{
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    EXPECT_OK(orr_txn_note(txn, note));
    return txn;
}

static void found(orr_db *db)
{
    static uint8_t blob[BLOB_SIZE];
    const Item items[] = {{TRAITOR, 1.5F, 1}, {RIVAL, 2.5F, 2}, {SWORD, 3.5F, 3}};
    orr_txn *txn = begin(db, "the founding");
    EXPECT_OK(orr_spawn_many(txn, 0, HERO - GUILD, NULL, 0, NULL));
    EXPECT_OK(orr_spawn_many(txn, PLAYERS, SWORD - HERO, NULL, 0, NULL));
    EXPECT_OK(orr_spawn_many(txn, 0, FIRST_MOVER - SWORD, NULL, 0, NULL));
    for (uint32_t at = 0; at < MOVER_COUNT; at++) {
        const orr_values body = {BODY, sizeof(Body), &(Body){{(float)at, 0}, 1u << at % 4}};
        EXPECT_OK(orr_spawn_many(txn, MOVERS, 1, &body, 1, NULL));
    }
    for (size_t at = 0; at < BLOB_SIZE; at++) {
        blob[at] = blob_byte(at);
    }
    EXPECT_OK(orr_set(txn, HERO, ACCOUNT, &(Purse){"hero", 100}, sizeof(Purse)));
    EXPECT_OK(orr_set(txn, RIVAL, ACCOUNT, &(Purse){"rival", 50}, sizeof(Purse)));
    EXPECT_OK(orr_add(txn, HERO, TIES, &(Ties){GUILD, .vault = GEM, .rank = 2}, sizeof(Ties)));
    EXPECT_OK(orr_add(txn, RIVAL, TIES, &(Ties){TRAITOR, .rank = 1}, sizeof(Ties)));
    EXPECT_OK(orr_add(txn, PET, TIES, &(Ties){.owner = TRAITOR}, sizeof(Ties)));
    EXPECT_OK(orr_add(txn, HERO, SAMPLE, &HERO_SAMPLE, sizeof HERO_SAMPLE));
    EXPECT_OK(orr_add(txn, HERO, BLOB, &ORR_LIST(blob, BLOB_SIZE), sizeof(orr_list)));
    EXPECT_OK(orr_add(txn, HERO, HEAT, &(int32_t){99}, sizeof(int32_t)));
    EXPECT_OK(orr_list_append(txn, HERO, BIO, "Zo\xc3\xab of her name", 16));
    EXPECT_OK(orr_list_append(txn, HERO, BAG, items, sizeof items));
    for (orr_entity part = SWORD; part <= DUST; part++) {
        const orr_transform pose = {{1, 2, 3}, 1, {0, 0.6F, 0, 0.8F}};
        EXPECT_OK(orr_add(txn, part, ORR_LOCAL_TRANSFORM, &pose, sizeof pose));
        EXPECT_OK(orr_reparent(txn, part, part == SWORD ? HERO : part - 1, 0));
    }
    EXPECT_OK(orr_disable(txn, GEM));
    EXPECT_OK(orr_disable(txn, RIVAL));
    EXPECT_OK(orr_txn_commit(txn, NULL));
}

static void betray(orr_db *db)
{
    const orr_component_desc late = ORR_TAG("Late", .number = LATE);
    EXPECT_OK(
        orr_register(db, &ORR_INIT(orr_schema_desc, .components = &late, .component_count = 1)));
    orr_txn *txn = begin(db, "the betrayal");
    EXPECT_OK(orr_destroy(txn, TRAITOR, 0));
    EXPECT_OK(orr_enable(txn, RIVAL));
    EXPECT_OK(orr_add(txn, HERO, FLAG, NULL, 0));
    EXPECT_OK(orr_add(txn, SWORD, LATE, NULL, 0));
    EXPECT_OK(orr_list_insert(txn, HERO, BIO, 4, ", the first", 11));
    EXPECT_OK(orr_txn_commit(txn, NULL));
}

/* In place. Movers go a unit along x, and in the last step the rival and the hero's bag change. */
static void step(orr_db *db, bool is_last)
{
    const orr_term terms[] = {{BODY, ORR_WRITE}, {BAG, ORR_WRITE | ORR_OPTIONAL}};
    orr_query *query;
    orr_batch *batch;
    EXPECT_OK(
        orr_query_create(db, &ORR_INIT(orr_query_desc, .terms = terms, .term_count = 2), &query));
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
        Body *bodies = orr_batch_write(batch, 0);
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            const orr_entity entity = orr_batch_entities(batch)[row];
            bodies[row].at[0] += entity >= FIRST_MOVER ? 1.0F : 0;
            if (is_last && entity == RIVAL) {
                bodies[row].at[1] = -4.25F;
            } else if (is_last && entity == HERO) {
                EXPECT_OK(orr_batch_list_remove(batch, 1, HERO, 1, 1));
            }
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
}

/* The files */

static void add_item(FILE *file, const void *bytes, size_t size)
{
    EXPECT(fwrite(&(uint32_t){(uint32_t)size}, sizeof(uint32_t), 1, file) == 1);
    EXPECT(fwrite(bytes, 1, size, file) == size);
}

static void play_to_client(orr_db *db)
{
    uint8_t bytes[4096];
    size_t size;
    orr_clients *clients;
    orr_decoder *decoder;
    orr_client *client = realm_connect(db, &clients);
    FILE *file = fopen("packets", "wb");
    EXPECT(file != NULL);
    EXPECT_OK(orr_describe_wire(db, bytes, sizeof bytes, &size));
    test_file_save("wire", bytes, size);
    EXPECT_EQ(orr_decoder_create(bytes, size, NULL, &decoder, NULL), ORR_DECODER_OK);
    for (uint64_t tick = BETRAYED; tick < LAST_TICK; tick++) {
        orr_packet packet = ORR_INIT(orr_packet);
        if (tick >= MOVING && tick < MOVING + STEPS) {
            step(db, tick == MOVING + STEPS - 1);
        }
        EXPECT_OK(orr_fence(db, NULL));
        EXPECT_OK(orr_clients_update(clients));
        EXPECT_OK(orr_client_packet(client, &packet));
        if (tick % 4 != 0) {
            add_item(file, packet.bytes, packet.size);
            EXPECT_EQ(orr_decoder_apply(decoder, packet.bytes, packet.size, NULL), ORR_DECODER_OK);
            size = orr_decoder_acknowledge(decoder, bytes);
            EXPECT_OK(orr_client_acknowledge(client, bytes, size));
        }
    }
    test_file_save("receipt", bytes, size);
    EXPECT(fclose(file) == 0);
}

static void save_parcel(orr_db *db)
{
    orr_parcel parcel = ORR_INIT(orr_parcel);
    orr_txn *txn = begin(db, NULL);
    EXPECT_OK(orr_pack(txn, HERO, &parcel));
    test_file_save("parcel", parcel.bytes, parcel.size);
    orr_txn_rollback(txn);
}

static void save_feed(orr_db *db, const orr_position *seeded)
{
    orr_feed *feed;
    orr_log_record record = ORR_INIT(orr_log_record);
    FILE *file = fopen("feed", "wb");
    EXPECT(file != NULL);
    EXPECT_OK(orr_feed_open(db, seeded, &feed));
    for (EXPECT_OK(orr_feed_next(feed, 0, &record)); record.kind != 0;
         EXPECT_OK(orr_feed_next(feed, 0, &record))) {
        add_item(file, record.bytes, record.size);
    }
    EXPECT(fclose(file) == 0);
}

/* The close leaves a checkpoint, and all after it is only in the log. */
void realm_write(void *folder)
{
    orr_db *db;
    orr_position seeded;
    EXPECT(mkdir(folder, 0755) == 0 && chdir(folder) == 0);
    EXPECT_OK(orr_open("world", &ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE), &db));
    register_revision(db, 1);
    EXPECT_OK(orr_set_retention(db, &ORR_INIT(orr_retention, .bytes = 1 << 30)));
    EXPECT_OK(orr_seed_follower(db, "seed", &seeded));
    found(db);
    EXPECT_OK(orr_fence(db, NULL));
    register_revision(db, 2);
    EXPECT_OK(orr_fence(db, NULL));
    EXPECT_OK(orr_close(db));

    EXPECT_OK(orr_open("world", NULL, &db));
    betray(db);
    EXPECT_OK(orr_fence(db, NULL));
    play_to_client(db);
    orr_txn *txn = begin(db, "after the last fence");
    EXPECT_OK(orr_set(txn, RIVAL, ACCOUNT, &(Account){"rival", 4, INT64_MAX}, sizeof(Account)));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    save_parcel(db);
    save_feed(db, &seeded);
    EXPECT_OK(orr_dump(db, "dump", NULL));
    while (!test_file_exists("world/live.figures")) {
        usleep(10000);
    }
    raise(SIGKILL);
}
