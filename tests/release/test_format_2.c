/* Every build must read format-2/ to the values below, and its own copy of those files too.
 *
 * To take them to another machine, ORRERY_REALM_TO names a new folder for this build's copy, and
 * ORRERY_REALM_FROM one to read in place of format-2/. */
#include "tests/release/realm.h"
#include "tests/support/damage.h"
#include "tests/support/readings.h"

#include <inttypes.h>
#include <math.h>
#include <orrery_decoder.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    uint64_t tick, hash;
} PAST_HASHES[] = {{FOUNDED, 0xc32d228dc38e995u},
                   {MIGRATED, 0x3371290708eeb156u},
                   {BETRAYED, 0xaed457e5c398u},
                   {MOVING + 2, 0xd916bcc69ae734e7u},
                   {LAST_TICK, 0xae3d1c5fbd82817eu}};

#define LAST_HASH 0x8c43a71b5519e9ffu

enum { STORED, OWN, SOURCES };

static const char *source;

static const char *setting_or(const char *name, const char *usual)
{
    const char *value = getenv(name); /* NOLINT(concurrency-mt-unsafe): there is one thread. */
    return value != NULL ? value : usual;
}

static void choose_source(int which)
{
    source = setting_or("ORRERY_REALM_FROM", RELEASE_FOLDER "/format-2");
    if (which == OWN) {
        source = setting_or("ORRERY_REALM_TO", test_path("realm"));
        EXPECT(test_file_exists(source) ||
               test_child_wait(test_child_start(realm_write, (void *)source)));
    }
}

/* It lasts until the next call. */
static const char *path_of(const char *name)
{
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", source, name);
    return path;
}

static orr_db *open_at(const char *path, uint32_t flags)
{
    orr_db *db;
    EXPECT_OK(orr_open(path, &ORR_INIT(orr_options, .flags = flags), &db));
    return db;
}

static const char *copy_of(const char *name)
{
    const char *copy = test_path(name);
    test_folder_copy(path_of(name), copy);
    return copy;
}

static void for_each_item(const char *name, void (*visit)(void *, const void *, size_t),
                          void *context)
{
    size_t size;
    uint8_t *bytes = test_file_load(path_of(name), &size);
    for (size_t at = 0; at < size;) {
        uint32_t length;
        memcpy(&length, bytes + at, sizeof length);
        visit(context, bytes + at + sizeof length, length);
        at += sizeof length + length;
    }
    free(bytes);
}

/* The values */

#define EXPECT_HASH(db, wanted)                                                                    \
    EXPECT_MSG(test_hash(db) == (wanted), "the hash is 0x%" PRIx64, test_hash(db))

#define READ(txn, entity, component, type)                                                         \
    (*(type *)read_into(txn, entity, component, &(type){0}, sizeof(type)))

static void *read_into(orr_txn *txn, orr_entity entity, orr_component component, void *value,
                       size_t size)
{
    EXPECT_OK(orr_get(txn, entity, component, value, size));
    return value;
}

static void expect_sample(const void *bytes)
{
    EXPECT(memcmp(bytes, (const char *)&HERO_SAMPLE, offsetof(Sample, text) + 5) == 0);
}

static void expect_blob(const uint8_t *bytes, size_t size)
{
    EXPECT_EQ(size, BLOB_SIZE);
    for (size_t at = 0; at < size; at++) {
        EXPECT_EQ(bytes[at], blob_byte(at));
    }
}

static void expect_bag(const Item *items, size_t count, orr_entity sword)
{
    EXPECT_EQ(count, 2);
    EXPECT(items[0].maker == ORR_NONE && items[0].weight == 1.5F && items[0].kind == 1);
    EXPECT(items[1].maker == sword && items[1].weight == 3.5F && items[1].kind == 3);
}

static orr_entity only_child(orr_txn *txn, orr_entity parent, uint32_t wanted_disabled)
{
    orr_entity child;
    uint32_t disabled;
    orr_results one = ORR_INIT(orr_results, .entities = &child, .capacity = 1);
    EXPECT_OK(orr_children_of(txn, parent, &one));
    EXPECT_EQ(one.count, 1);
    EXPECT_OK(orr_disabled_of(txn, child, &disabled));
    EXPECT_EQ(disabled, wanted_disabled);
    EXPECT(READ(txn, child, ORR_LOCAL_TRANSFORM, orr_transform).rotation[1] == 0.6F);
    return child;
}

static void expect_hero(orr_txn *txn, orr_entity hero)
{
    const orr_entity sword = only_child(txn, hero, 0);
    const orr_entity gem = only_child(txn, sword, ORR_DISABLED_ITSELF);
    const Account account = READ(txn, hero, ACCOUNT, Account);
    const Ties ties = READ(txn, hero, TIES, Ties);
    const orr_list bio = READ(txn, hero, BIO, orr_list), blob = READ(txn, hero, BLOB, orr_list),
                   bag = READ(txn, hero, BAG, orr_list);
    orr_archetype archetype;
    Sample sample;
    only_child(txn, gem, ORR_DISABLED_BY_ANCESTOR);
    EXPECT(strcmp(account.name, "hero") == 0 && account.level == 3 && account.gold == 100);
    EXPECT(ties.guild == GUILD && ties.vault == gem && ties.rank == 2);
    EXPECT(bio.count == strlen(HERO_BIO) && memcmp(bio.items, HERO_BIO, bio.count) == 0);
    expect_blob(blob.items, blob.count);
    expect_bag(bag.items, bag.count, sword);
    EXPECT_OK(orr_get(txn, hero, SAMPLE, &sample, sizeof sample));
    expect_sample(&sample);
    EXPECT_EQ(READ(txn, hero, HEAT, int32_t), 20);
    EXPECT_OK(orr_get(txn, hero, FLAG, NULL, 0));
    EXPECT_OK(orr_get(txn, sword, LATE, NULL, 0));
    EXPECT_OK(orr_archetype_of(txn, hero, &archetype));
    EXPECT_EQ(archetype, PLAYERS);
}

static void expect_indexes(orr_txn *txn)
{
    orr_entity found;
    orr_results one = ORR_INIT(orr_results, .entities = &found, .capacity = 1);
    EXPECT_OK(orr_find(txn, ACCOUNT, "name", "rival", 5, &found));
    EXPECT_EQ(found, RIVAL);
    EXPECT_OK(orr_find(txn, TIES, "by_rank", &(Ties){.rank = 1}, sizeof(Ties), &found));
    EXPECT_EQ(found, RIVAL);
    EXPECT_OK(orr_referrers(txn, GUILD, 0, NULL, &one));
    EXPECT(one.count == 1 && found == HERO);
    EXPECT_OK(orr_search_radius(txn, BODY, (double[]){0, -4.25}, 0, NULL, &one));
    EXPECT(one.count == 1 && found == RIVAL);
}

static void expect_wire(orr_db *db)
{
    uint8_t made[4096];
    size_t size, stored_size;
    uint8_t *stored = test_file_load(path_of("wire"), &stored_size);
    EXPECT_OK(orr_describe_wire(db, made, sizeof made, &size));
    EXPECT(size == stored_size && memcmp(made, stored, size) == 0);
    free(stored);
}

/* It closes the database. */
static void expect_world(orr_db *db)
{
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    expect_hero(txn, HERO);
    expect_indexes(txn);
    EXPECT_EQ(READ(txn, RIVAL, ACCOUNT, Account).gold, INT64_MAX);
    EXPECT_STATUS(orr_get(txn, PET, TIES, &(Ties){0}, sizeof(Ties)), ORR_NO_ENTITY);
    for (uint32_t at = 0; at < MOVER_COUNT; at++) {
        const Body body = READ(txn, FIRST_MOVER + at, BODY, Body);
        EXPECT(body.at[0] == (float)(at + STEPS) && body.kind == 1u << at % 4);
    }
    orr_txn_rollback(txn);
    expect_wire(db);
    realm_register(db);
    EXPECT_HASH(db, LAST_HASH);
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}

/* The tests */

START_TEST(the_database_opens_to_the_same_values)
{
    orr_figures figures = ORR_INIT(orr_figures);
    choose_source(_i);
    const char *folder = copy_of("world");
    expect_world(open_at(folder, ORR_OPEN_READ_ONLY));
    expect_world(open_at(folder, 0));

    orr_txn *txn;
    orr_db *db = open_at(folder, 0);
    EXPECT_EQ(orr_current_tick(db), LAST_TICK + 1);
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    EXPECT_STATUS(orr_destroy(txn, GEM, 0), ORR_REFERENCED);
    EXPECT_STATUS(orr_remove(txn, HERO, BIO), ORR_INVALID);
    orr_txn_rollback(txn);
    expect_world(db);

    EXPECT_OK(orr_read_figures(path_of("world"), &figures));
    EXPECT_EQ(figures.state, ORR_FIGURES_STOPPED);
    EXPECT(orr_figure_value(&figures, "entities", NULL) > MOVER_COUNT);
    orr_figures_free(&figures);
}
END_TEST

static bool add_note(void *notes, const orr_log_record *record)
{
    const size_t length = strlen(notes);
    if (record->note[0] != '\0') {
        snprintf((char *)notes + length, 100 - length, "%d %s. ", (int)record->tick, record->note);
    }
    return true;
}

static bool ignore_change(void *context, const orr_log_change *change)
{
    (void)context, (void)change;
    return true;
}

START_TEST(its_history_has_the_same_moments_and_notes)
{
    char notes[100] = "";
    choose_source(_i);
    orr_db *db = open_at(copy_of("world"), ORR_OPEN_READ_ONLY);
    for (size_t at = 0; at < sizeof PAST_HASHES / sizeof *PAST_HASHES; at++) {
        const uint64_t tick = PAST_HASHES[at].tick;
        EXPECT_OK(orr_seek(db, &ORR_INIT(orr_moment, .by = ORR_AT_TICK, .value = tick)));
        EXPECT_HASH(db, PAST_HASHES[at].hash);
    }
    EXPECT_OK(orr_visit_history(db, &ORR_INIT(orr_history_desc, .change = ignore_change,
                                              .record = add_note, .context = notes)));
    EXPECT_MSG(strcmp(notes, "0 the founding. 2 the betrayal. 60 after the last fence. ") == 0,
               "%s", notes);
    EXPECT_OK(orr_close(db));
}
END_TEST

static void apply_record(void *db, const void *bytes, size_t size)
{
    EXPECT_OK(orr_apply(db, bytes, size, NULL, NULL));
}

START_TEST(its_feed_brings_a_follower_to_the_same_values)
{
    choose_source(_i);
    orr_db *db = open_at(copy_of("seed"), ORR_OPEN_FOLLOW);
    for_each_item("feed", apply_record, db);
    EXPECT_OK(orr_promote(db));
    expect_world(db);
}
END_TEST

START_TEST(its_dump_loads_to_the_same_values)
{
    choose_source(_i);
    orr_db *db = open_at(NULL, 0);
    EXPECT_OK(orr_load(db, path_of("dump"), NULL));
    expect_world(db);
}
END_TEST

START_TEST(its_parcel_unpacks_to_the_same_values)
{
    size_t size;
    orr_txn *txn;
    orr_entity hero;
    choose_source(_i);
    uint8_t *parcel = test_file_load(path_of("parcel"), &size);
    orr_db *db = open_at(copy_of("world"), 0);
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    EXPECT_OK(orr_unpack(txn, parcel, size,
                         &ORR_INIT(orr_copy_options, .outside = ORR_OUTSIDE_KEEP), &hero));
    EXPECT(hero != HERO);
    expect_hero(txn, hero);
    orr_txn_rollback(txn);
    EXPECT_OK(orr_close(db));
    free(parcel);
}
END_TEST

static void apply_packet(void *decoder, const void *bytes, size_t size)
{
    EXPECT_EQ(orr_decoder_apply(decoder, bytes, size, NULL), ORR_DECODER_OK);
}

/* With `count`, of a list. */
static const void *seen(const orr_decoder *decoder, orr_entity entity, const char *name,
                        size_t size, size_t *count)
{
    orr_decoder_component id;
    EXPECT_EQ((count != NULL ? orr_decoder_find_list : orr_decoder_find_component)(decoder, name,
                                                                                   size, &id, NULL),
              ORR_DECODER_OK);
    EXPECT_MSG(orr_decoder_has(decoder, entity, id), "%d lacks %s", (int)entity, name);
    return orr_decoder_get_list(decoder, entity, id, count != NULL ? count : &size);
}

static void expect_copy(const orr_decoder *decoder)
{
    enum { MOVERS_IN_VIEW = VIEW_RADIUS - STEPS + 1 };
    size_t count;
    const Account *own = seen(decoder, HERO, "Account", sizeof *own, NULL);
    const Account *other = seen(decoder, RIVAL, "Account", sizeof *other, NULL);
    const orr_transform *pose = seen(decoder, GEM, "LocalTransform", sizeof *pose, NULL);
    orr_decoder_entities(decoder, &count);
    EXPECT_EQ(count, MOVERS_IN_VIEW + 3);
    EXPECT_EQ(orr_decoder_tick(decoder), LAST_TICK);
    for (uint32_t at = 0; at < MOVERS_IN_VIEW; at++) {
        const Body *body = seen(decoder, FIRST_MOVER + at, "Body", sizeof *body, NULL);
        EXPECT(fabsf(body->at[0] - (float)(at + STEPS)) <= 0.005F && body->kind == 1u << at % 4);
    }
    EXPECT(strcmp(own->name, "hero") == 0 && own->level == 0 && own->gold == 100);
    EXPECT(strcmp(other->name, "rival") == 0 && other->gold == 0);
    EXPECT(fabsf(pose->rotation[1] - 0.6F) <= 0.0005F && fabsf(pose->position[2] - 3) <= 0.0005F);
    EXPECT(orr_decoder_has(decoder, GEM, ORR_DECODER_DISABLED));
    EXPECT_EQ(*(const orr_entity *)seen(decoder, GEM, "Parent", sizeof(orr_entity), NULL), SWORD);
    EXPECT(strcmp(seen(decoder, HERO, "Bio", 1, &count), HERO_BIO) == 0);
    expect_sample(seen(decoder, HERO, "Sample", sizeof(Sample), NULL));
    seen(decoder, HERO, "Flag", 0, NULL);
    const void *items = seen(decoder, HERO, "Blob", 1, &count);
    expect_blob(items, count);
    items = seen(decoder, HERO, "Bag", sizeof(Item), &count);
    expect_bag(items, count, SWORD);
}

START_TEST(its_packets_decode_to_the_same_values)
{
    size_t size;
    orr_decoder *decoder;
    choose_source(_i);
    uint8_t *wire = test_file_load(path_of("wire"), &size);
    EXPECT_EQ(orr_decoder_create(wire, size, NULL, &decoder, NULL), ORR_DECODER_OK);
    for_each_item("packets", apply_packet, decoder);
    expect_copy(decoder);
    orr_decoder_destroy(decoder);
    free(wire);
}
END_TEST

START_TEST(a_server_understands_its_clients_acknowledgement)
{
    size_t size;
    orr_clients *clients;
    orr_packet packet = ORR_INIT(orr_packet);
    choose_source(_i);
    uint8_t *receipt = test_file_load(path_of("receipt"), &size);
    orr_db *db = open_at(copy_of("world"), ORR_OPEN_READ_ONLY);
    const char *earlier = test_path("earlier");
    EXPECT_OK(
        orr_restore(db, &ORR_INIT(orr_moment, .by = ORR_AT_TICK, .value = BETRAYED), earlier));
    EXPECT_OK(orr_close(db));
    db = open_at(earlier, 0);
    orr_client *client = realm_connect(db, &clients);
    for (int tick = BETRAYED; tick < LAST_TICK; tick++) {
        EXPECT_OK(orr_fence(db, NULL));
        EXPECT_OK(orr_clients_update(clients));
    }
    EXPECT_OK(orr_client_acknowledge(client, receipt, size));
    EXPECT_OK(orr_client_packet(client, &packet));
    EXPECT_EQ(packet.acknowledged_tick, LAST_TICK);
    orr_clients_destroy(clients);
    EXPECT_OK(orr_close(db));
    free(receipt);
}
END_TEST

void test_register(void)
{
    test_add_loop(the_database_opens_to_the_same_values, SOURCES);
    test_add_loop(its_history_has_the_same_moments_and_notes, SOURCES);
    test_add_loop(its_feed_brings_a_follower_to_the_same_values, SOURCES);
    test_add_loop(its_dump_loads_to_the_same_values, SOURCES);
    test_add_loop(its_parcel_unpacks_to_the_same_values, SOURCES);
    test_add_loop(its_packets_decode_to_the_same_values, SOURCES);
    test_add_loop(a_server_understands_its_clients_acknowledgement, SOURCES);
}
