/* Packing a subtree, and unpacking it in other schemas and from damaged bytes. */
#include "tests/support/parcel_trial.h"
#include "tests/support/town_db.h"
#include "txn/copy/parcel.h"

#include <stdio.h>
#include <stdlib.h>

static orr_parcel parcel = {.struct_size = sizeof parcel};
static orr_db *db;
static orr_entity root;

#define OPTIONS(...) (&ORR_INIT(orr_copy_options, __VA_ARGS__))

static void pack_and_close(orr_entity entity)
{
    EXPECT_OK(orr_pack(game_begin(db), entity, &parcel));
    game_close(db);
}

/* Commits whatever the status, and expects a refusal to have changed nothing. */
static void expect_unpack(const orr_copy_options *options, orr_status wanted, const char *words)
{
    const uint64_t hash = test_hash(db);
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(orr_unpack(txn, parcel.bytes, parcel.size, options, &root), wanted, words);
    game_commit(txn);
    EXPECT((test_hash(db) == hash) == (wanted != ORR_OK));
}

static void finish(void)
{
    game_close(db);
    orr_parcel_free(&parcel);
}

typedef struct OldItem {
    orr_entity item;
    int32_t count;
    int32_t worn;
} OldItem;

typedef struct Item {
    int64_t amount;
    int32_t worn;
    int32_t quality;
    orr_entity item;
} Item;

static void pack_old_player(void)
{
    orr_component name, items, owner, heat;
    db = town_open_schema(SCHEMA(
        RECORDS(ORR_TEXT("Name", 8, .id = &name),
                RECORD("Items", .id = &items, .list_max = 2,
                       FIELDS(FIELD("item", ORR_ENTITY), FIELD("count", ORR_I32),
                              FIELD("worn", ORR_I32))),
                RECORD("Owner", .id = &owner, FIELDS(FIELD("who", ORR_ENTITY))),
                RECORD("Heat", .id = &heat, .storage = ORR_TRANSIENT, FIELDS(FIELD("n", ORR_I32)))),
        ARCHETYPES(ORR_LASTING("Player", 1, NULL, "Name", "Items"))));
    const orr_entity player = town_spawn_under(db, 1, game_spawn(db, 0));
    const orr_entity sword = town_spawn_under(db, 0, player);
    town_put_list(db, player, name, TEXT("ada"));
    town_put_list(db, player, items, ORR_LIST(((OldItem[]){{sword, -3, 1}, {player, 2, 0}}), 2));
    game_add(db, sword, owner, &player);
    game_add(db, sword, heat, &(int32_t){99});
    game_add(db, sword, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(1, 2, 3));
    town_disable(db, sword);
    pack_and_close(player);
}

static orr_status rate_item(void *context, orr_entity entity, const orr_old_value *old, void *value)
{
    (void)context, (void)entity;
    ((Item *)value)->quality += (int32_t)orr_old_revision(old);
    return ORR_OK;
}

START_TEST(a_subtree_keeps_its_values_and_references_in_another_order_and_a_later_revision)
{
    orr_component name, items, owner, heat, level;
    orr_archetype player;
    const orr_schema_desc *later = SCHEMA(
        RECORDS(
            RECORD("Level", .id = &level,
                   FIELDS(FIELD("n", ORR_I32, .default_value = &(int32_t){1}))),
            RECORD("Heat", .id = &heat, .storage = ORR_TRANSIENT, FIELDS(FIELD("n", ORR_I32))),
            RECORD("Holder", .id = &owner, .revision = 2, .renamed_from = "Owner",
                   FIELDS(FIELD("who", ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_DESTROY))),
            RECORD("Items", .id = &items, .list_max = 9, .revision = 3, .migrate = rate_item,
                   FIELDS(FIELD("amount", ORR_I64, .renamed_from = "count"), FIELD("worn", ORR_I32),
                          FIELD("quality", ORR_I32, .default_value = &(int32_t){10}),
                          FIELD("item", ORR_ENTITY))),
            ORR_TEXT("Name", 20, .id = &name, .revision = 2, .storage = ORR_SINGLE_VERSION)),
        ARCHETYPES(ORR_LASTING("Other", 1, NULL, "Name", "Items"),
                   ORR_LASTING("Player", 2, &player, "Name", "Items", "Level")));
    orr_entity holder;
    orr_transform pose;
    pack_old_player();
    EXPECT_EQ(parcel.entities, 2);
    db = town_open_schema(later);
    game_spawn_many(db, 0, 5, NULL);
    expect_unpack(NULL, ORR_SCHEMA, "`migrations`");
    expect_unpack(OPTIONS(.migrations = later), ORR_OK, NULL);
    const orr_entity sword = town_only_child(game_begin(db), root);
    const Item wanted[] = {{-3, 1, 11, sword}, {2, 0, 11, root}};
    town_expect_list(db, root, items, ORR_LIST(wanted, 2));
    town_expect_list(db, root, name, TEXT("ada"));
    game_read(db, sword, owner, &holder);
    game_read(db, sword, ORR_LOCAL_TRANSFORM, &pose);
    EXPECT(holder == root && pose.position[2] == 3 && game_number(db, sword, heat) == 0);
    EXPECT(town_archetype(db, root) == player && game_number(db, root, level) == 1);
    EXPECT(game_parent(db, root) == ORR_NONE && town_disabled(db, sword) == ORR_DISABLED_ITSELF);
    finish();
}
END_TEST

#define NUMBER(type, ...) RECORD("Number", FIELDS(FIELD("n", type)), __VA_ARGS__)

static void expect_unpack_into(const orr_schema_desc *schema, uint32_t flags, orr_status wanted,
                               const char *words)
{
    db = town_open_schema(schema);
    expect_unpack(OPTIONS(.flags = flags), wanted, words);
    if (wanted != ORR_OK) {
        game_close(db);
    }
}

START_TEST(a_schema_that_cannot_take_the_values_is_refused_by_name)
{
    db = town_open_schema(SCHEMA(RECORDS(NUMBER(ORR_I64, .revision = 2))));
    game_add(db, root = game_spawn(db, 0), 4, &(int64_t){INT64_MAX});
    pack_and_close(root);
    const orr_schema_desc *older = SCHEMA(RECORDS(NUMBER(ORR_I64, .revision = 1)));
    const orr_schema_desc *differing = SCHEMA(RECORDS(NUMBER(ORR_U64, .revision = 2)));
    const orr_schema_desc *narrower = SCHEMA(RECORDS(NUMBER(ORR_I32, .revision = 3)));
    const orr_schema_desc *lacking = SCHEMA(RECORDS(ORR_TAG("Other")));
    expect_unpack_into(older, ORR_COPY_ALLOW_LOSS, ORR_SCHEMA, "Number");
    expect_unpack_into(differing, ORR_COPY_ALLOW_LOSS, ORR_SCHEMA, "Number");
    expect_unpack_into(narrower, 0, ORR_WOULD_LOSE, "Number");
    expect_unpack_into(lacking, 0, ORR_WOULD_LOSE, "Number");
    expect_unpack_into(lacking, ORR_COPY_ALLOW_LOSS, ORR_OK, NULL);
    EXPECT(!game_has(db, root, 4));
    game_close(db);
    expect_unpack_into(narrower, ORR_COPY_ALLOW_LOSS, ORR_OK, NULL);
    EXPECT_EQ(game_number(db, root, 4), INT32_MAX);
    finish();
}
END_TEST

START_TEST(a_lasting_archetype_must_be_known_at_its_revision_or_a_later_one)
{
#define KNIGHT(revision, ...)                                                                      \
    SCHEMA(RECORDS(ORR_TAG("A"), ORR_TAG("B")),                                                    \
           ARCHETYPES(ORR_LASTING("Knight", revision, NULL, __VA_ARGS__)))
    db = town_open_schema(KNIGHT(2, "A"));
    pack_and_close(game_spawn(db, 1));
    expect_unpack_into(KNIGHT(1, "A"), 0, ORR_SCHEMA, "Knight");
    expect_unpack_into(KNIGHT(2, "A", "B"), 0, ORR_SCHEMA, "Knight");
    expect_unpack_into(KNIGHT(3, "B"), 0, ORR_WOULD_LOSE, "archetype no longer has, A");
    expect_unpack_into(SCHEMA(RECORDS(ORR_TAG("A"))), 0, ORR_WOULD_LOSE, "Knight");
    expect_unpack_into(KNIGHT(3, "B"), ORR_COPY_ALLOW_LOSS, ORR_OK, NULL);
    EXPECT(town_archetype(db, root) == 1 && !game_has(db, root, 4) && game_has(db, root, 5));
    finish();
}
END_TEST

static orr_status map_to_context(void *context, orr_txn *txn, orr_entity *entity)
{
    (void)txn;
    *entity = *(const orr_entity *)context;
    return ORR_OK;
}

static orr_entity second_in_bag(void)
{
    orr_txn *txn = game_begin(db);
    const orr_entity target = ((const Link *)town_get_list(txn, root, BAG).items)[1].target;
    orr_txn_rollback(txn);
    return target;
}

START_TEST(a_reference_that_points_out_is_refused_unless_the_caller_decides)
{
    EXPECT(parcel_pack_sample(&parcel));
    db = parcel_open(1);
    orr_entity local = game_spawn(db, 0);
    expect_unpack(NULL, ORR_INVALID, "outside");
    expect_unpack(OPTIONS(.outside = ORR_OUTSIDE_CLEAR, .parent = local), ORR_OK, NULL);
    EXPECT(second_in_bag() == ORR_NONE && game_parent(db, root) == local);
    game_destroy(db, root);
    expect_unpack(OPTIONS(.map = map_to_context, .context = &local), ORR_OK, NULL);
    EXPECT_EQ(second_in_bag(), local);
    finish();
}
END_TEST

static orr_status refuse_value(void *context, orr_entity entity, const orr_old_value *old,
                               void *value)
{
    (void)entity, (void)old;
    *(uint8_t *)value = 2;
    return context != NULL ? ORR_USER : ORR_OK;
}

START_TEST(a_callback_that_fails_or_makes_a_bad_value_stops_the_unpacking)
{
    const orr_schema_desc *later = SCHEMA(RECORDS(NUMBER(
        ORR_BOOL, .revision = 2, .migrate = refuse_value, .migrate_context = _i ? &db : NULL)));
    db = town_open_schema(SCHEMA(RECORDS(NUMBER(ORR_BOOL, .revision = 1))));
    game_add(db, root = game_spawn(db, 0), 4, NULL);
    pack_and_close(root);
    db = town_open_schema(later);
    expect_unpack(OPTIONS(.migrations = later), _i ? ORR_USER : ORR_INVALID, NULL);
    finish();
}
END_TEST

/* From an allocation of its own, so that a read past its end is caught. */
static orr_status try_bytes(const uint8_t *bytes, size_t size, bool seals)
{
    orr_status status;
    uint8_t *copy = malloc(size + (size == 0));
    EXPECT(copy != NULL);
    memcpy(copy, bytes, size);
    if (seals) {
        parcel_seal(copy, size);
    }
    const char *broken = parcel_try(db, copy, size, &status);
    EXPECT_MSG(broken == NULL, "not so: %s: %s", broken, orr_error_message());
    free(copy);
    return status;
}

static uint8_t damaged[8192];

static void start_damaging(uint32_t revision)
{
    EXPECT(parcel_pack_sample(&parcel) && parcel.size < sizeof damaged / 2);
    db = parcel_open(revision);
    memcpy(damaged, parcel.bytes, parcel.size);
    parcel_seal(damaged, parcel.size);
    EXPECT(memcmp(damaged, parcel.bytes, parcel.size) == 0);
    EXPECT_OK(try_bytes(damaged, parcel.size, false));
}

START_TEST(a_parcel_cut_at_any_length_or_damaged_at_any_byte_is_refused)
{
    start_damaging(1);
    for (size_t at = 0; at < parcel.size; at++) {
        EXPECT_STATUS(try_bytes(damaged, at, false), ORR_CORRUPT);
        damaged[at] ^= (uint8_t)(1 << at % 8);
        EXPECT_STATUS(try_bytes(damaged, parcel.size, false), ORR_CORRUPT);
        damaged[at] ^= (uint8_t)(1 << at % 8);
        EXPECT(try_bytes(damaged, at, true) != ORR_OK);
    }
    EXPECT_STATUS(try_bytes(damaged, parcel.size + 1, false), ORR_CORRUPT);
    EXPECT(try_bytes(damaged, parcel.size + 1, true) != ORR_OK);
    finish();
}
END_TEST

START_TEST(damage_under_a_right_checksum_is_refused_or_gives_a_sound_subtree)
{
    static const uint8_t edges[] = {0, 1, 2, 0x7f, 0x80, 0xff};
    test_rng rng = test_rng_start((uint64_t)_i);
    size_t accepted = 0;
    start_damaging(1 + (uint32_t)_i);
    const size_t rounds = test_scale(parcel.size);
    for (size_t round = 0; round < rounds; round++) {
        memcpy(damaged, parcel.bytes, parcel.size);
        size_t at = round % parcel.size;
        do {
            damaged[at] = test_below(&rng, 2)
                              ? edges[test_below(&rng, sizeof edges)]
                              : (uint8_t)(damaged[at] + 1 - 2 * test_below(&rng, 2));
            at = test_below(&rng, 2) ? at + 1 : test_below(&rng, parcel.size);
        } while (test_below(&rng, 3) == 0);
        accepted += try_bytes(damaged, parcel.size, true) == ORR_OK;
    }
    EXPECT(accepted > 0 && accepted < rounds);
    finish();
}
END_TEST

static orr_entity chain[ORR_MAX_PARCEL_DEPTH + 2];

static void spawn_chain(orr_txn *txn)
{
    EXPECT_OK(orr_spawn_many(txn, 0, LENGTH(chain), NULL, 0, chain));
    for (size_t at = 1; at < LENGTH(chain); at++) {
        EXPECT_OK(orr_reparent(txn, chain[at], chain[at - 1], 0));
    }
}

START_TEST(a_subtree_past_the_stated_depth_is_not_packed)
{
    db = town_open(NULL);
    orr_txn *txn = game_begin(db);
    spawn_chain(txn);
    EXPECT_REFUSED(orr_pack(txn, chain[0], &parcel), ORR_LIMIT, "4096");
    EXPECT_OK(orr_copy(txn, chain[0], 1, NULL, NULL));
    EXPECT_OK(orr_pack(txn, chain[1], &parcel));
    orr_txn_rollback(txn);
    expect_unpack(NULL, ORR_OK, NULL);
    EXPECT_EQ(test_stats(db).hierarchy_depth, ORR_MAX_PARCEL_DEPTH);
    finish();
}
END_TEST

START_TEST(a_parcel_that_claims_more_depth_or_a_later_format_is_refused)
{
    static uint8_t bytes[16 * ORR_MAX_PARCEL_DEPTH];
    db = town_open(NULL);
    orr_txn *txn = game_begin(db);
    spawn_chain(txn);
    EXPECT_OK(orr_reparent(txn, chain[LENGTH(chain) - 1], chain[LENGTH(chain) - 3], 0));
    EXPECT_OK(orr_pack(txn, chain[0], &parcel));
    EXPECT(parcel.size <= sizeof bytes);
    memcpy(bytes, parcel.bytes, parcel.size);
    /* The last entity ends with its parent's position and its set. It goes under its sibling. */
    uint8_t *parent = bytes + parcel.size - 3;
    EXPECT(parent[0] == 0xff && parent[1] == 0x1f);
    memcpy(parent, (uint8_t[]){0x80, 0x20}, 2);
    parcel_seal(bytes, parcel.size);
    EXPECT_REFUSED(orr_unpack(txn, bytes, parcel.size, NULL, NULL), ORR_LIMIT, "4096");
    bytes[offsetof(orr_parcel_head, version)]++;
    parcel_seal(bytes, parcel.size);
    EXPECT_STATUS(orr_unpack(txn, bytes, parcel.size, NULL, NULL), ORR_NEWER_FORMAT);
    finish();
}
END_TEST

START_TEST(a_subtree_of_too_many_different_sets_is_not_packed)
{
    enum { TAGS = 13 };
    char name[8];
    orr_entity child = ORR_NONE;
    db = town_open_schema(SCHEMA(RECORDS(ORR_TAG("Spare"))));
    for (int tag = 0; tag < TAGS; tag++) {
        snprintf(name, sizeof name, "T%d", tag);
        EXPECT_OK(orr_register(db, SCHEMA(RECORDS(ORR_TAG(name)))));
    }
    root = game_spawn(db, 0);
    orr_txn *txn = game_begin(db);
    for (uint32_t set = 1; set <= ORR_MAX_PARCEL_SETS; set++) {
        EXPECT_OK(orr_spawn(txn, 0, &child));
        EXPECT_OK(orr_reparent(txn, child, root, 0));
        for (uint32_t tag = 0; tag < TAGS; tag++) {
            EXPECT_OK(set >> tag & 1 ? orr_add(txn, child, 5 + tag, NULL, 0) : ORR_OK);
        }
    }
    EXPECT_REFUSED(orr_pack(txn, root, &parcel), ORR_LIMIT, "4096");
    EXPECT_OK(orr_destroy(txn, child, 0));
    EXPECT_OK(orr_pack(txn, root, &parcel));
    orr_txn_rollback(txn);
    expect_unpack(NULL, ORR_OK, NULL);
    finish();
}
END_TEST

START_TEST(a_parcel_that_claims_too_many_entities_is_refused)
{
    db = town_open(NULL);
    root = game_spawn(db, 0);
    town_spawn_under(db, 0, town_spawn_under(db, 0, root));
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_pack(txn, root, &parcel));
    memcpy(damaged, parcel.bytes, parcel.size);
    /* The count is before the entities, which take 10 bytes each. */
    uint8_t *count = damaged + parcel.size - 30 - sizeof(uint32_t);
    EXPECT_EQ(*count, 3);
    memcpy(count, &(uint32_t){ORR_MAX_PARCEL_ENTITIES + 1}, sizeof(uint32_t));
    parcel_seal(damaged, parcel.size);
    EXPECT_REFUSED(orr_unpack(txn, damaged, parcel.size, NULL, NULL), ORR_LIMIT, "1048576");
    finish();
}
END_TEST

START_TEST(a_small_parcel_cannot_unpack_to_more_than_the_stated_size)
{
    enum { COUNT = ORR_MAX_PARCEL_BYTES / ORR_MAX_COMPONENT_SIZE + 1 };
    static orr_entity children[COUNT];
    db = town_open_schema(SCHEMA(RECORDS(NUMBER(ORR_U8, .revision = 1)),
                                 ARCHETYPES(ORR_ARCHETYPE("Counter", NULL, "Number"))));
    root = game_spawn(db, 0);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn_many(txn, 1, COUNT, NULL, 0, children));
    for (size_t at = 0; at < COUNT; at++) {
        EXPECT_OK(orr_reparent(txn, children[at], root, 0));
    }
    game_commit(txn);
    pack_and_close(root);
    db = town_open_schema(SCHEMA(RECORDS(RECORD(
        "Number", .revision = 2, FIELDS(FIELD("n", ORR_U8, .count = ORR_MAX_COMPONENT_SIZE))))));
    expect_unpack(NULL, ORR_LIMIT, NULL);
    finish();
}
END_TEST

START_TEST(packing_only_reads_and_a_parcel_can_be_used_again)
{
    orr_txn *txn;
    db = town_open(NULL);
    const orr_entity small = game_spawn(db, 0), large = game_spawn(db, HERO);
    town_spawn_under(db, FOLK, large);
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), &txn));
    EXPECT_OK(orr_pack(txn, large, &parcel));
    EXPECT_STATUS(orr_unpack(txn, parcel.bytes, parcel.size, NULL, NULL), ORR_READ_ONLY);
    EXPECT_STATUS(orr_pack(txn, large + 99, &parcel), ORR_NO_ENTITY);
    EXPECT_STATUS(orr_pack(txn, large, NULL), ORR_INVALID);
    EXPECT_STATUS(orr_pack(txn, large, &(orr_parcel){0}), ORR_INVALID);
    EXPECT_STATUS(orr_unpack(game_begin(db), NULL, 100, NULL, NULL), ORR_INVALID);
    EXPECT_OK(orr_pack(txn, small, &parcel));
    EXPECT_EQ(parcel.entities, 1);
    orr_parcel_free(&parcel);
    orr_parcel_free(NULL);
    EXPECT_OK(orr_pack(txn, large, &parcel));
    expect_unpack(NULL, ORR_OK, NULL);
    EXPECT_EQ(town_count(db, NULL, HERO, 0), 2);
    finish();
}
END_TEST

#define PURSE(...) RECORD(__VA_ARGS__, FIELDS(FIELD("gold", ORR_I32)))

static void pack_purse(orr_component purse)
{
    game_add(db, root = game_spawn(db, 0), purse, &(int32_t){500});
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_pack(txn, root, &parcel));
    orr_txn_rollback(txn);
}

START_TEST(a_name_that_was_used_again_gets_only_the_values_of_its_new_owner)
{
    enum { BANK = 4, WALLET };
    db = town_open_schema(SCHEMA(RECORDS(PURSE("Wallet"))));
    pack_purse(BANK);
    for (uint32_t revision = 1; revision <= 2; revision++) {
        EXPECT_OK(
            orr_register(db, SCHEMA(RECORDS(PURSE("Bank", .revision = 2, .renamed_from = "Wallet"),
                                            PURSE("Wallet", .revision = revision)))));
        expect_unpack(NULL, ORR_OK, NULL);
        EXPECT_EQ(game_number(db, root, revision == 1 ? BANK : WALLET), 500);
        EXPECT(!game_has(db, root, revision == 1 ? WALLET : BANK));
        pack_purse(WALLET);
    }
    finish();
}
END_TEST

START_TEST(a_database_from_before_a_rename_does_not_drop_the_renamed_value)
{
    db = town_open_schema(SCHEMA(RECORDS(PURSE("Bank", .revision = 2, .renamed_from = "Wallet"))));
    pack_purse(4);
    game_close(db);
    expect_unpack_into(SCHEMA(RECORDS(PURSE("Wallet"))), ORR_COPY_ALLOW_LOSS, ORR_SCHEMA, "Wallet");
    orr_parcel_free(&parcel);
}
END_TEST

START_TEST(an_archetype_that_has_become_lasting_takes_in_a_packed_entity_as_it_did_the_stored)
{
    enum { FROZEN_TAG = 5, LEVEL };
    db = town_open_schema(SCHEMA(RECORDS(PURSE("Wallet"), ORR_TAG("Frozen"), PURSE("Level")),
                                 ARCHETYPES(ORR_ARCHETYPE("Player", NULL, "Wallet"))));
    game_add(db, root = game_spawn(db, 1), FROZEN_TAG, NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_pack(txn, root, &parcel));
    orr_txn_rollback(txn);
    EXPECT_OK(
        orr_register(db, SCHEMA(ARCHETYPES(ORR_LASTING("Player", 2, NULL, "Wallet", "Level")))));
    EXPECT_EQ(town_archetype(db, root), 1);
    expect_unpack(NULL, ORR_OK, NULL);
    EXPECT(town_archetype(db, root) == 1 && game_has(db, root, LEVEL) &&
           game_has(db, root, FROZEN_TAG));
    finish();
}
END_TEST

void test_register(void)
{
    test_add(a_subtree_keeps_its_values_and_references_in_another_order_and_a_later_revision);
    test_add(a_schema_that_cannot_take_the_values_is_refused_by_name);
    test_add(a_lasting_archetype_must_be_known_at_its_revision_or_a_later_one);
    test_add(a_reference_that_points_out_is_refused_unless_the_caller_decides);
    test_add_loop(a_callback_that_fails_or_makes_a_bad_value_stops_the_unpacking, 2);
    test_add(a_parcel_cut_at_any_length_or_damaged_at_any_byte_is_refused);
    test_add_loop(damage_under_a_right_checksum_is_refused_or_gives_a_sound_subtree, 2);
    test_add(a_subtree_past_the_stated_depth_is_not_packed);
    test_add(a_parcel_that_claims_more_depth_or_a_later_format_is_refused);
    test_add(a_subtree_of_too_many_different_sets_is_not_packed);
    test_add(a_parcel_that_claims_too_many_entities_is_refused);
    test_add(a_small_parcel_cannot_unpack_to_more_than_the_stated_size);
    test_add(packing_only_reads_and_a_parcel_can_be_used_again);
    test_add(a_name_that_was_used_again_gets_only_the_values_of_its_new_owner);
    test_add(a_database_from_before_a_rename_does_not_drop_the_renamed_value);
    test_add(an_archetype_that_has_become_lasting_takes_in_a_packed_entity_as_it_did_the_stored);
}
