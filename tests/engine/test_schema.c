#include "tests/engine/one_step.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

typedef struct Wallet {
    int64_t gold;
    char owner[6];
} Wallet;

static orr_component wallet;
static orr_component frozen;
static orr_archetype account;

static const orr_field_desc wallet_fields[] = {
    ORR_FIELD(Wallet, gold, ORR_I64, .default_value = &(int64_t){50}, .index = ORR_INDEX_ORDERED),
    ORR_FIELD(Wallet, owner, ORR_STRING, .default_value = "nobody"),
};

static orr_status register_wallet(orr_db *db, uint32_t flags)
{
    return orr_register(
        db, SCHEMA(.flags = flags,
                   RECORDS(ORR_COMPONENT(Wallet, wallet_fields, .id = &wallet),
                           RECORD("Frozen", .id = &frozen)),
                   ARCHETYPES(ORR_ARCHETYPE("Account", &account, "Wallet", "LocalTransform"))));
}

static orr_db *open_wallets(const char *path)
{
    orr_db *db = open_with(path, ORR_OPEN_CREATE);
    EXPECT_OK(register_wallet(db, 0));
    return db;
}

static orr_status register_second(orr_db *db, uint32_t flags)
{
    return orr_register(
        db,
        SCHEMA(.flags = flags, RECORDS(RECORD("Wallet", .revision = 2,
                                              FIELDS(FIELD("gems", ORR_I64), FIELD("gold", ORR_I64),
                                                     FIELD("owner", ORR_STRING, .length = 8))))));
}

#define FIRST_HISTORY "Wallet 1: gold owner*\nFrozen 1:*\n"
#define SECOND_HISTORY "Wallet 1: gold owner\nFrozen 1:*\nWallet 2: gems gold owner*\n"

START_TEST(a_program_that_lacks_the_records_can_read_them)
{
    EXPECT_OK(orr_close(open_wallets(test_path("db"))));
    orr_db *db = open_with(test_path("db"), ORR_OPEN_READ_ONLY);
    test_steps listed = {0};
    for (orr_component id = 0; (id = orr_component_next(db, id)) != 0;) {
        orr_component_desc desc = ORR_INIT(orr_component_desc);
        orr_field_desc fields[3] = {ORR_INIT(orr_field_desc), ORR_INIT(orr_field_desc),
                                    ORR_INIT(orr_field_desc)};
        orr_component found;
        EXPECT_OK(orr_component_describe(db, id, &desc));
        EXPECT_OK(orr_component_find(db, desc.name, &found));
        EXPECT(found == id && desc.fields == NULL);
        for (size_t position = 0; position < desc.field_count; position++) {
            EXPECT_OK(orr_field_describe(db, id, position, &fields[position]));
        }
        EXPECT_STATUS(orr_field_describe(db, id, desc.field_count, fields), ORR_NOT_FOUND);
        desc.fields = fields;
        EXPECT_OK(orr_register(db, SCHEMA(.components = &desc, .component_count = 1)));
        test_note_revision(&listed, &ORR_INIT(orr_revision, .component = &desc));
    }
    ck_assert_str_eq(listed.text, "LocalTransform 1: position scale rotation\n"
                                  "LocalToWorld 1: matrix\nParent 1: entity\n"
                                  "Wallet 1: gold owner\nFrozen 1:\n");
    orr_archetype_desc desc = ORR_INIT(orr_archetype_desc);
    orr_archetype found;
    EXPECT_OK(orr_archetype_find(db, "Account", &found));
    EXPECT(found == account && orr_archetype_next(db, 0) == account);
    EXPECT(orr_archetype_next(db, account) == 0 && orr_component_next(db, UINT32_MAX) == 0);
    EXPECT_OK(orr_archetype_describe(db, account, &desc));
    EXPECT(desc.component_count == 3 && strcmp(desc.components[2], "Wallet") == 0);
    EXPECT_OK(orr_register(db, SCHEMA(.archetypes = &desc, .archetype_count = 1)));
    EXPECT_REFUSED(orr_component_find(db, "wallet", &found), ORR_NOT_FOUND, "wallet");
    EXPECT_REFUSED(orr_archetype_find(db, "Bank", &found), ORR_NOT_FOUND, "Bank");
    EXPECT_STATUS(orr_archetype_describe(db, 99, &desc), ORR_NOT_FOUND);
    EXPECT_STATUS(orr_component_describe(db, 0, &ORR_INIT(orr_component_desc)), ORR_NOT_FOUND);
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(a_new_entity_has_the_defaults_and_lists_its_components)
{
    orr_db *db = open_wallets(NULL);
    orr_txn *txn = begin(db);
    orr_entity entity;
    Wallet value;
    orr_transform transform;
    orr_component components[3];
    size_t count;
    EXPECT_OK(orr_spawn(txn, account, &entity));
    EXPECT_OK(orr_components_of(txn, entity, components, 3, &count));
    EXPECT(count == 3 && components[1] == ORR_LOCAL_TO_WORLD && components[2] == wallet);
    EXPECT_OK(orr_txn_commit(txn, NULL));
    EXPECT_OK(get_one(db, entity, wallet, &value, sizeof value));
    EXPECT(value.gold == 50 && memcmp(value.owner, "nobody", 6) == 0);
    EXPECT_OK(get_one(db, entity, ORR_LOCAL_TRANSFORM, &transform, sizeof transform));
    EXPECT(transform.scale == 1 && transform.rotation[3] == 1);
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(ids_do_not_depend_on_the_order_of_a_later_registration)
{
    orr_db *db = reopen(open_wallets(test_path("db")), test_path("db"));
    orr_component ids[2];
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("New", .id = &ids[0]), RECORD("Frozen", .id = &ids[1])))));
    EXPECT(ids[0] > frozen && ids[1] == frozen);
    EXPECT_OK(register_wallet(db, 0));
    expect_history(db, FIRST_HISTORY "New 1:*\n");
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(a_refused_or_dry_registration_registers_nothing)
{
    orr_db *db = open_with(NULL, 0);
    EXPECT_REFUSED(orr_register(db, SCHEMA(RECORDS(RECORD("Good", .id = &frozen), RECORD("9")))),
                   ORR_INVALID, "\"9\"");
    EXPECT_STATUS(orr_register(db, NULL), ORR_INVALID);
    EXPECT_OK(register_wallet(db, ORR_SCHEMA_DRY_RUN));
    EXPECT(wallet == 0 && frozen == 0 && orr_component_next(db, ORR_PARENT) == 0);
    expect_history(db, "");
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(an_older_build_is_refused_and_the_history_is_kept)
{
    orr_db *db = open_wallets(_i == 0 ? NULL : test_path("db"));
    orr_field_desc field = ORR_INIT(orr_field_desc);
    EXPECT_OK(orr_field_describe(db, wallet, 1, &field));
    EXPECT_OK(register_second(db, 0));
    EXPECT_REFUSED(register_wallet(db, 0), ORR_SCHEMA, "Wallet is stored at revision 2");
    EXPECT(strcmp(field.name, "owner") == 0 && strcmp(field.default_value, "nobody") == 0);
    EXPECT_OK(orr_backup(db, test_path("copy")));
    db = reopen(db, test_path("copy"));
    expect_history(db, SECOND_HISTORY);
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(a_reader_may_plan_but_not_change_and_follows_a_migration_on_refresh)
{
    orr_db *writer = open_wallets(test_path("db"));
    const orr_entity entity =
        spawn_one(writer, account, wallet, &(Wallet){7, "ann"}, sizeof(Wallet));
    orr_db *reader = open_with(test_path("db"), ORR_OPEN_READ_ONLY);
    EXPECT_OK(register_wallet(reader, 0));
    EXPECT_OK(register_second(reader, ORR_SCHEMA_DRY_RUN));
    EXPECT_STATUS(register_second(reader, 0), ORR_READ_ONLY);
    EXPECT_STATUS(orr_register(reader, SCHEMA(RECORDS(RECORD("New")))), ORR_READ_ONLY);
    EXPECT_OK(register_second(writer, 0));
    expect_history(reader, FIRST_HISTORY);
    EXPECT_OK(orr_refresh(reader));
    expect_history(reader, SECOND_HISTORY);
    int64_t value[3];
    EXPECT_OK(get_one(reader, entity, wallet, value, sizeof value));
    EXPECT_EQ(value[1], 7);
    EXPECT_OK(orr_close(reader));
    EXPECT_OK(orr_close(writer));
}
END_TEST

START_TEST(a_lost_catalog_is_rebuilt_and_a_damaged_one_is_named)
{
    const char *file = test_path("db/catalog.sqlite");
    orr_db *db = open_wallets(test_path("db"));
    spawn_one(db, account, wallet, &(Wallet){7, "ann"}, sizeof(Wallet));
    const uint64_t hash = hash_of(db);
    EXPECT(truncate(file, 5000) == 0);
    EXPECT_STATUS(orr_check(db, NULL, NULL), ORR_CORRUPT);
    EXPECT_REFUSED(register_second(db, 0), ORR_CORRUPT, "catalog.sqlite is damaged");
    EXPECT_OK(orr_close(db));
    EXPECT_REFUSED(orr_open(test_path("db"), NULL, &db), ORR_CORRUPT, "catalog.sqlite is damaged");
    EXPECT(unlink(file) == 0);
    for (uint32_t writes = 0; writes <= 1; writes++) {
        orr_recovery recovery = ORR_INIT(orr_recovery);
        db = open_with(test_path("db"), writes ? 0 : ORR_OPEN_READ_ONLY);
        EXPECT_OK(orr_get_recovery(db, &recovery));
        EXPECT_EQ(recovery.catalog_rebuilt, writes);
        EXPECT_EQ(access(file, F_OK) == 0, writes);
        EXPECT_EQ(hash_of(db), hash);
        expect_history(db, FIRST_HISTORY);
        EXPECT_OK(orr_close(db));
    }
}
END_TEST

START_TEST(a_reference_to_a_recycled_slot_resolves_in_a_backup)
{
    orr_db *db = open_wallets(test_path("db"));
    orr_component link;
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Link", .id = &link, FIELDS(FIELD("to", ORR_ENTITY)))))));
    const orr_entity dead = spawn_one(db, 0, wallet, NULL, 0);
    orr_txn *txn = begin(db);
    EXPECT_OK(orr_destroy(txn, dead, 0));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    orr_entity target = spawn_one(db, 0, wallet, &(Wallet){9, "bo"}, sizeof(Wallet));
    const orr_entity source = spawn_one(db, 0, link, &target, sizeof target);
    EXPECT_OK(orr_backup(db, test_path("copy")));
    db = reopen(db, test_path("copy"));
    Wallet value;
    EXPECT_OK(get_one(db, source, link, &target, sizeof target));
    EXPECT_OK(get_one(db, target, wallet, &value, sizeof value));
    EXPECT_EQ(value.gold, 9);
    EXPECT_STATUS(get_one(db, dead, wallet, NULL, 0), ORR_NO_ENTITY);
    EXPECT_OK(orr_close(db));
}
END_TEST

static atomic_bool stops;

static void *keep_spawning(void *db)
{
    while (!stops) {
        const orr_entity entity = spawn_one(db, 0, frozen, NULL, 0);
        EXPECT_OK(get_one(db, entity, frozen, NULL, 0));
        EXPECT(revision_of(db, wallet) > 0);
        usleep(100);
    }
    return NULL;
}

START_TEST(registering_is_safe_beside_other_threads)
{
    orr_db *db = open_wallets(NULL);
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, keep_spawning, db) == 0);
    orr_component_desc revised = ORR_COMPONENT(Wallet, wallet_fields);
    for (uint32_t round = 2; round < 40; round++) {
        char name[16];
        orr_component id;
        snprintf(name, sizeof name, "Tag%u", round);
        orr_txn *open = begin(db);
        EXPECT_OK(orr_register(db, SCHEMA(RECORDS(RECORD(name, .id = &id)))));
        orr_txn_rollback(open);
        spawn_one(db, 0, id, NULL, 0);
        revised.revision = round;
        orr_status status;
        while ((status = orr_register(db, SCHEMA(.components = &revised, .component_count = 1))) ==
               ORR_BUSY) {
            usleep(30);
        }
        EXPECT_OK(status);
    }
    stops = true;
    pthread_join(thread, NULL);
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}
END_TEST

void test_register(void)
{
    test_add(a_program_that_lacks_the_records_can_read_them);
    test_add(a_new_entity_has_the_defaults_and_lists_its_components);
    test_add(ids_do_not_depend_on_the_order_of_a_later_registration);
    test_add(a_refused_or_dry_registration_registers_nothing);
    test_add_loop(an_older_build_is_refused_and_the_history_is_kept, 2);
    test_add(a_reader_may_plan_but_not_change_and_follows_a_migration_on_refresh);
    test_add(a_lost_catalog_is_rebuilt_and_a_damaged_one_is_named);
    test_add(a_reference_to_a_recycled_slot_resolves_in_a_backup);
    test_add(registering_is_safe_beside_other_threads);
}
