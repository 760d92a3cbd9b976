/* Send rules: stating them, storing them, and what migrations make of them. */
#include "tests/support/allocator.h"
#include "tests/support/log_files.h"
#include "tests/support/town_db.h"

#include <math.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

enum { ALL = ORR_SEND_ALL, OWNER = ORR_SEND_OWNER, NOBODY = ORR_SEND_NOBODY };
enum { LOSE = ORR_SCHEMA_ALLOW_LOSS, COMPLETE = ORR_SCHEMA_COMPLETE };

static orr_db *db;

#define STATE(...) orr_register(db, SCHEMA(SENDS(__VA_ARGS__)))
#define REVISE(...) orr_register(db, SCHEMA(.flags = LOSE, RECORDS(RECORD(__VA_ARGS__))))
#define HP FIELD("hp", ORR_F32)
#define GOLD FIELD("gold", ORR_I32)
#define STATS RECORD("Stats", FIELDS(HP, GOLD))
#define BAG RECORD("Bag", .list_max = 4, FIELDS(FIELD("item", ORR_U32), FIELD("wear", ORR_F32)))
#define PRIVATE_GOLD ORR_SEND("Stats", .step = 0.5), ORR_SEND("Stats", .field = "gold", .to = OWNER)
#define PRIVATE_GOLD_TEXT "Stats all 0.5, Stats.gold owner, "

static void start(const char *path)
{
    db = test_open(path, ORR_OPEN_CREATE | ORR_OPEN_ASYNC);
    EXPECT_OK(orr_register(db, SCHEMA(RECORDS(STATS, BAG, ORR_TAG("Frozen")))));
}

static void spell(game_notes *notes, const orr_send_rule *rule)
{
    static const char *const words[] = {"unresolved", "all", "owner", "nobody"};
    char step[32] = "";
    if (rule->step != 0) {
        snprintf(step, sizeof step, " %g", rule->step);
    }
    const size_t length = strlen(notes->text);
    snprintf(notes->text + length, sizeof notes->text - length, "%s%s%s %s%s, ", rule->component,
             rule->field != NULL ? "." : "", rule->field != NULL ? rule->field : "",
             words[rule->to], step);
}

static const orr_send_rule *expect_rules(orr_db *handle, const char *wanted)
{
    const orr_send_rule *rules;
    size_t count;
    game_notes notes = {0};
    EXPECT_OK(orr_get_send_rules(handle, &rules, &count));
    for (size_t at = 0; at < count; at++) {
        spell(&notes, &rules[at]);
    }
    ck_assert_str_eq(notes.text, wanted);
    return rules;
}

START_TEST(rules_come_back_in_order_with_their_audience_resolved)
{
    const char *const wanted =
        "Bag owner, Bag.wear nobody, Frozen all, LocalTransform all 0.001, "
        "LocalTransform.position all 0.01, LocalTransform.scale nobody, Parent all, "
        "Stats owner, Stats.hp owner 0.25, ";
    start(test_path("db"));
    EXPECT(expect_rules(db, "") == NULL);
    EXPECT_OK(STATE(ORR_SEND("LocalTransform", .field = "scale", .to = NOBODY),
                    ORR_SEND("Stats", .field = "hp", .step = 0.25), ORR_SEND("Parent"),
                    ORR_SEND("Bag", .field = "wear", .to = NOBODY), ORR_SEND("Frozen"),
                    ORR_SEND("LocalTransform", .field = "position", .step = 0.01),
                    ORR_SEND("LocalToWorld", .to = NOBODY), ORR_SEND("Stats", .to = OWNER),
                    ORR_SEND("LocalTransform", .step = 0.001), ORR_SEND("Bag", .to = OWNER)));
    expect_rules(db, wanted);
    db = town_reopen(db);
    expect_rules(db, wanted);
    game_close(db);
}
END_TEST

START_TEST(a_rule_that_could_not_work_is_refused_and_changes_nothing)
{
    const orr_send_rule stats = ORR_SEND("Stats");
    start(NULL);
    EXPECT_OK(STATE(PRIVATE_GOLD));
    EXPECT_REFUSED(STATE(ORR_SEND("Stat")), ORR_NOT_FOUND, "Stat, which is not a component");
    EXPECT_REFUSED(STATE(ORR_SEND(NULL)), ORR_INVALID, "a send rule");
    EXPECT_REFUSED(STATE(stats, ORR_SEND("Stats", .field = "mana")), ORR_NOT_FOUND,
                   "mana, which is not a field of Stats");
    EXPECT_REFUSED(STATE(stats, ORR_SEND("Stats", .field = "")), ORR_INVALID, "of Stats");
    EXPECT_REFUSED(STATE(stats, ORR_SEND("Bag"), stats), ORR_INVALID, "Stats: it is listed twice");
    EXPECT_REFUSED(STATE(PRIVATE_GOLD, ORR_SEND("Stats", .field = "gold")), ORR_INVALID,
                   "Stats.gold: it is listed twice");
    EXPECT_REFUSED(STATE(ORR_SEND("Bag"), ORR_SEND("Stats", .field = "hp")), ORR_INVALID,
                   "Stats.hp: Stats needs a rule of its own");
    EXPECT_REFUSED(
        STATE(ORR_SEND("Stats", .to = OWNER), ORR_SEND("Stats", .field = "hp", .to = ALL)),
        ORR_INVALID, "may only narrow");
    EXPECT_REFUSED(STATE(stats, ORR_SEND("Stats", .field = "gold", .step = 1)), ORR_INVALID,
                   "its type is i32");
    EXPECT_REFUSED(STATE(ORR_SEND("Parent", .step = 1)), ORR_INVALID, "it has none");
    EXPECT_REFUSED(STATE(ORR_SEND("Bag"), ORR_SEND("Bag", .field = "item", .to = OWNER)),
                   ORR_INVALID, "Bag.item: a field of a list");
    EXPECT_REFUSED(STATE(ORR_SEND("Stats", .to = 4)), ORR_INVALID, "`to` is 4");
    EXPECT_REFUSED(STATE(ORR_SEND("Stats", .reserved = 1)), ORR_INVALID, "reserved");
    const double steps[] = {NAN, INFINITY, -1, nextafter(0x1p-60, 0), nextafter(0x1p60, INFINITY)};
    for (size_t at = 0; at < LENGTH(steps); at++) {
        EXPECT_REFUSED(STATE(ORR_SEND("Stats", .step = steps[at])), ORR_INVALID, "2^-60 to 2^60");
    }
    EXPECT_REFUSED(orr_register(db, SCHEMA(.send_rule_count = 1)), ORR_INVALID, "NULL");
    EXPECT_STATUS(orr_register(db, SCHEMA(.send_rules = &stats, .send_rule_count = SIZE_MAX)),
                  ORR_LIMIT);
    expect_rules(db, PRIVATE_GOLD_TEXT);
    EXPECT_OK(STATE(ORR_SEND("Stats", .step = 0x1p-60), ORR_SEND("Bag", .step = 0x1p60)));
    game_close(db);
}
END_TEST

START_TEST(rules_change_beside_a_transaction_and_are_no_part_of_hashes_or_parcels)
{
    orr_parcel parcels[2] = {ORR_INIT(orr_parcel), ORR_INIT(orr_parcel)};
    start(NULL);
    const orr_entity entity = game_spawn(db, 0);
    game_add(db, entity, 4, NULL);
    const uint64_t hash = test_hash(db);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(STATE(ORR_SEND("Frozen")));
    EXPECT_OK(orr_pack(txn, entity, &parcels[0]));
    EXPECT_OK(STATE(PRIVATE_GOLD));
    EXPECT_OK(orr_pack(txn, entity, &parcels[1]));
    game_commit(txn);
    EXPECT(test_hash(db) == hash && parcels[0].size == parcels[1].size);
    orr_parcel_free(&parcels[0]);
    orr_parcel_free(&parcels[1]);
    game_close(db);
}
END_TEST

START_TEST(the_same_rules_change_nothing_even_read_only)
{
    start(test_path("db"));
    EXPECT_OK(STATE(PRIVATE_GOLD));
    const orr_send_rule *rules = expect_rules(db, PRIVATE_GOLD_TEXT);
    const uint64_t record = test_position(db).record;
    EXPECT_OK(STATE(PRIVATE_GOLD, ORR_SEND("Bag", .to = NOBODY)));
    EXPECT_EQ(test_position(db).record, record);
    EXPECT_OK(REVISE("Stats", .revision = 2, FIELDS(HP, GOLD, FIELD("mana", ORR_F32))));
    EXPECT(expect_rules(db, PRIVATE_GOLD_TEXT) == rules);
    game_close(db);
    db = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    EXPECT_OK(STATE(PRIVATE_GOLD));
    EXPECT_STATUS(STATE(ORR_SEND("Stats")), ORR_READ_ONLY);
    game_close(db);
}
END_TEST

START_TEST(a_complete_schema_has_all_the_rules_unless_its_caller_knows_of_none)
{
    orr_schema_desc *complete = SCHEMA(.flags = COMPLETE | LOSE, RECORDS(STATS));
    start(NULL);
    EXPECT_OK(STATE(PRIVATE_GOLD, ORR_SEND("Bag"), ORR_SEND("Parent")));
    complete->struct_size = offsetof(orr_schema_desc, send_rules);
    EXPECT_OK(orr_register(db, complete));
    EXPECT_OK(orr_register(db, SCHEMA(RECORDS(BAG))));
    expect_rules(db, "Parent all, " PRIVATE_GOLD_TEXT);
    complete->struct_size = sizeof *complete;
    EXPECT_OK(orr_register(db, complete));
    expect_rules(db, "");
    game_close(db);
}
END_TEST

START_TEST(the_plan_tells_of_each_change_and_a_dry_run_makes_none)
{
    test_steps steps = {0};
    start(NULL);
    EXPECT_OK(STATE(PRIVATE_GOLD, ORR_SEND("Frozen"), ORR_SEND("Parent")));
    EXPECT_OK(orr_register(
        db, SCHEMA(.flags = ORR_SCHEMA_DRY_RUN, .plan = test_note_step, .context = &steps,
                   SENDS(ORR_SEND("Stats"), ORR_SEND("Stats", .field = "hp", .step = 0.1),
                         ORR_SEND("Frozen", .to = NOBODY), ORR_SEND("Bag", .to = OWNER),
                         ORR_SEND("Parent")))));
    ck_assert_str_eq(steps.text, "Stats: send to all, without its step of 0.5, 0\n"
                                 "Stats.hp: send to all, with a step of 0.1, 0\n"
                                 "Stats.gold: send as its component is sent, 0\n"
                                 "Bag: send to its owner, 0\n"
                                 "Frozen: stop sending, 0\n");
    expect_rules(db, "Frozen all, Parent all, " PRIVATE_GOLD_TEXT);
    game_close(db);
}
END_TEST

START_TEST(rules_follow_renames_and_new_types_and_go_with_what_is_dropped)
{
    start(test_path("db"));
    EXPECT_OK(STATE(PRIVATE_GOLD, ORR_SEND("Stats", .field = "hp", .step = 2), ORR_SEND("Bag")));
    EXPECT_OK(REVISE("Stats", .revision = 2,
                     FIELDS(FIELD("hp", ORR_I64, .renamed_from = "gold"),
                            FIELD("gold", ORR_F64, .renamed_from = "hp"))));
    expect_rules(db, "Bag all, Stats all 0.5, Stats.hp owner, Stats.gold all 2, ");
    EXPECT_OK(
        orr_register(db, SCHEMA(.flags = LOSE,
                                RECORDS(RECORD("Attributes", .renamed_from = "Stats", .revision = 3,
                                               FIELDS(FIELD("hp", ORR_STRING, .length = 8), GOLD)),
                                        RECORD("Stats", .revision = 1)))));
    db = town_reopen(db);
    expect_rules(db, "Attributes all, Attributes.hp owner, Attributes.gold all, Bag all, ");
    EXPECT_OK(REVISE("Attributes", .revision = 4, FIELDS(GOLD)));
    expect_rules(db, "Attributes all, Attributes.gold all, Bag all, ");
    game_close(db);
}
END_TEST

START_TEST(a_migration_that_could_publish_a_private_field_must_state_the_rules)
{
    const orr_component_desc revisions[] = {
        RECORD("Stats", .revision = 2, FIELDS(HP, FIELD("coins", ORR_I32))),
        RECORD("Stats", .revision = 2, .list_max = 3, FIELDS(HP, GOLD)),
        ORR_TEXT("Stats", 20, .revision = 2)};
    orr_schema_desc *desc = SCHEMA(.flags = LOSE, .components = &revisions[_i],
                                   .component_count = 1, SENDS(ORR_SEND("Stats", .to = OWNER)));
    start(NULL);
    EXPECT_OK(STATE(PRIVATE_GOLD));
    desc->send_rule_count = 0;
    EXPECT_REFUSED(orr_register(db, desc), ORR_SCHEMA, "Stats.gold is sent to its owner alone");
    expect_rules(db, PRIVATE_GOLD_TEXT);
    desc->send_rule_count = 1;
    EXPECT_OK(orr_register(db, desc));
    expect_rules(db, "Stats owner, ");
    game_close(db);
}
END_TEST

static void edit_catalog(const char *statement)
{
    sqlite3 *catalog;
    EXPECT_EQ(sqlite3_open(test_path("db/catalog.sqlite"), &catalog), SQLITE_OK);
    EXPECT_EQ(sqlite3_exec(catalog, statement, NULL, NULL, NULL), SQLITE_OK);
    EXPECT(sqlite3_changes(catalog) > 0);
    sqlite3_close(catalog);
}

START_TEST(the_catalog_is_rebuilt_with_the_rules_and_must_agree_about_them)
{
    start(test_path("db"));
    EXPECT_OK(STATE(PRIVATE_GOLD));
    game_close(db);
    EXPECT_EQ(unlink(test_path("db/catalog.sqlite")), 0);
    game_close(test_open(test_path("db"), ORR_OPEN_ASYNC));
    /* What a registration that did not finish leaves. */
    edit_catalog("INSERT INTO generations VALUES(4, 0);"
                 "INSERT INTO send_rules VALUES(4, 0, 'Bag', NULL, 'all', 0)");
    db = test_open(test_path("db"), ORR_OPEN_ASYNC);
    EXPECT_OK(orr_register(db, SCHEMA(RECORDS(ORR_TAG("Later")))));
    expect_rules(db, PRIVATE_GOLD_TEXT);
    game_close(db);
    edit_catalog("UPDATE send_rules SET sent_to = 'all' WHERE field = 'gold'");
    EXPECT_REFUSED(orr_open(test_path("db"), NULL, &db), ORR_CORRUPT, "send rules");
}
END_TEST

/* One component's rules in the model, or none if its `to` is NOBODY. */
typedef struct model {
    orr_send_rule own;
    orr_send_rule field;
} model;

static void state_at_random(test_rng *rng, model *models, size_t count)
{
    const bool is_complete = test_below(rng, 5) == 0;
    orr_send_rule rules[6];
    size_t stated = 0;
    for (model *some = models; some < models + count; some++) {
        if (test_below(rng, 2) == 0) {
            some->own.to = is_complete ? NOBODY : some->own.to;
            continue;
        }
        some->own.to = 1 + test_below(rng, 3);
        some->own.step = test_below(rng, 3) / 10.0;
        some->field.to = test_below(rng, 2) ? NOBODY : some->own.to;
        rules[stated++] = some->field;
        rules[stated++] = some->own;
    }
    EXPECT_OK(orr_register(db, SCHEMA(.flags = is_complete ? COMPLETE : 0,
                                      RECORDS(STATS, BAG, ORR_TAG("Frozen")), .send_rules = rules,
                                      .send_rule_count = stated)));
}

static void follow(orr_db *follower)
{
    const orr_position position = test_position(follower);
    orr_log_record record = ORR_INIT(orr_log_record);
    orr_feed *feed;
    EXPECT_OK(orr_feed_open(db, &position, &feed));
    while (test_position(follower).record < test_position(db).record) {
        EXPECT_OK(orr_feed_next(feed, 0, &record));
        EXPECT_OK(orr_apply(follower, record.bytes, record.size, NULL, NULL));
    }
    orr_feed_close(feed);
}

START_TEST(readers_followers_and_backups_have_the_rules_of_a_model)
{
    test_rng rng = test_rng_start(0);
    model models[] = {
        {ORR_SEND("Bag", .to = NOBODY), ORR_SEND("Bag", .field = "item")},
        {ORR_SEND("LocalTransform", .to = NOBODY), ORR_SEND("LocalTransform", .field = "scale")},
        {ORR_SEND("Stats", .to = NOBODY), ORR_SEND("Stats", .field = "hp", .step = 4)}};
    start(test_path("db"));
    EXPECT_OK(orr_backup(db, test_path("follower")));
    orr_db *follower = test_open(test_path("follower"), ORR_OPEN_FOLLOW);
    orr_db *reader = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    for (size_t step = 0; step < test_scale(24); step++) {
        game_notes wanted = {0};
        state_at_random(&rng, models, LENGTH(models));
        for (size_t at = 0; at < LENGTH(models); at++) {
            if (models[at].own.to != NOBODY) {
                spell(&wanted, &models[at].own);
                spell(&wanted, &models[at].field);
            }
        }
        follow(follower);
        EXPECT_OK(orr_refresh(reader));
        expect_rules(db, wanted.text);
        expect_rules(follower, wanted.text);
        expect_rules(reader, wanted.text);
        if (step % 8 == 7) {
            EXPECT_OK(orr_backup(follower, test_path("copy")));
            orr_db *copy = test_open(test_path("copy"), ORR_OPEN_READ_ONLY);
            expect_rules(copy, wanted.text);
            game_close(copy);
            test_remove(test_path("copy"));
        }
    }
    game_close(reader);
    game_close(follower);
    game_close(db);
}
END_TEST

START_TEST(any_allocation_may_fail_and_leave_the_rules_as_they_were)
{
    test_allocator allocator = {0};
    EXPECT_OK(orr_open(NULL,
                       &ORR_INIT(orr_options, .workers = 1, .allocate = test_allocate,
                                 .release = test_release, .allocator_context = &allocator),
                       &db));
    EXPECT_OK(orr_register(db, SCHEMA(RECORDS(STATS), SENDS(PRIVATE_GOLD))));
    const orr_schema_desc *next = SCHEMA(RECORDS(RECORD("Stats", .revision = 2, FIELDS(GOLD, HP))),
                                         SENDS(ORR_SEND("Parent")));
    orr_status status = ORR_NO_MEMORY;
    for (size_t nth = 1; status == ORR_NO_MEMORY; nth++) {
        expect_rules(db, PRIVATE_GOLD_TEXT);
        allocator.fail_at = allocator.calls + nth;
        status = orr_register(db, next);
    }
    allocator.fail_at = 0;
    EXPECT(status == ORR_OK && allocator.failures > 3);
    expect_rules(db, "Parent all, " PRIVATE_GOLD_TEXT);
    game_close(db);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

void test_register(void)
{
    test_add(rules_come_back_in_order_with_their_audience_resolved);
    test_add(a_rule_that_could_not_work_is_refused_and_changes_nothing);
    test_add(rules_change_beside_a_transaction_and_are_no_part_of_hashes_or_parcels);
    test_add(the_same_rules_change_nothing_even_read_only);
    test_add(a_complete_schema_has_all_the_rules_unless_its_caller_knows_of_none);
    test_add(the_plan_tells_of_each_change_and_a_dry_run_makes_none);
    test_add(rules_follow_renames_and_new_types_and_go_with_what_is_dropped);
    test_add_loop(a_migration_that_could_publish_a_private_field_must_state_the_rules, 3);
    test_add(the_catalog_is_rebuilt_with_the_rules_and_must_agree_about_them);
    test_add(readers_followers_and_backups_have_the_rules_of_a_model);
    test_add(any_allocation_may_fail_and_leave_the_rules_as_they_were);
}
