#include "tests/engine/one_step.h"

#include <math.h>
#include <stdlib.h>

typedef struct Stats1 {
    int32_t hp;
    int32_t mp;
} Stats1;

typedef struct Stats2 {
    int32_t mp;
    int32_t armor;
    int64_t hp;
} Stats2;

#define HP FIELD("hp", ORR_I32)
#define MP FIELD("mp", ORR_I32)
#define SECOND_FIELDS                                                                              \
    FIELDS(MP, FIELD("armor", ORR_I32, .default_value = &(int32_t){5}), FIELD("hp", ORR_I64))

static orr_db *db;
static const char *path;
static orr_component stats;
static orr_component tag;
static orr_archetype unit;

static void start(uint32_t storage)
{
    path = test_path("db");
    db = open_with(path, ORR_OPEN_CREATE | ORR_OPEN_ASYNC);
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Stats", .id = &stats, .storage = storage, FIELDS(HP, MP)),
                           RECORD("Tag", .id = &tag)),
                   ARCHETYPES(ORR_ARCHETYPE("Unit", &unit, "Stats")))));
}

static void finish(void)
{
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}

static orr_entity spawn_unit(int32_t hp, int32_t mp)
{
    return spawn_one(db, unit, stats, &(Stats1){hp, mp}, sizeof(Stats1));
}

/* Unit number n has n for its hp and -n for its mp. The ids are from malloc(). */
static orr_entity *spawn_units(size_t count)
{
    Stats1 *values = malloc(count * sizeof *values);
    orr_entity *entities = malloc(count * sizeof *entities);
    for (size_t at = 0; at < count; at++) {
        values[at] = (Stats1){(int32_t)at, -(int32_t)at};
    }
    orr_txn *txn = begin(db);
    EXPECT_OK(orr_spawn_many(txn, unit, count, &(orr_values){stats, sizeof *values, values}, 1,
                             entities));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    free(values);
    return entities;
}

#define REVISE(schema_flags, ...)                                                                  \
    orr_register(db, SCHEMA(.flags = (schema_flags), RECORDS(RECORD("Stats", __VA_ARGS__))))

START_TEST(fields_are_added_reordered_and_widened_in_every_change_of_durable_mode)
{
    const uint32_t after = (uint32_t)_i / 2;
    start((uint32_t)_i % 2);
    const orr_entity entity = spawn_unit(7, 3);
    EXPECT_OK(orr_fence(db, NULL));
    EXPECT_OK(REVISE(0, .revision = 2, .storage = after, SECOND_FIELDS));
    for (int opening = 0; opening < 2; opening++) {
        Stats2 value;
        EXPECT_OK(get_one(db, entity, stats, &value, sizeof value));
        EXPECT(value.mp == 3 && value.armor == 5 && value.hp == 7);
        EXPECT_STATUS(get_one(db, entity, stats, &value, sizeof(Stats1)), ORR_INVALID);
        EXPECT_EQ(orr_current_tick(db), 1);
        db = reopen(db, path);
    }
    EXPECT_OK(REVISE(0, .revision = 2, .storage = after, SECOND_FIELDS));
    finish();
}
END_TEST

START_TEST(a_write_in_place_that_no_fence_has_stored_is_migrated)
{
    start(ORR_SINGLE_VERSION);
    const orr_entity entity = spawn_unit(1, 2);
    write_in_place(db, entity, stats, &(int32_t){8}, sizeof(int32_t));
    EXPECT_OK(REVISE(0, .revision = 2, SECOND_FIELDS));
    orr_db *reader = open_with(path, ORR_OPEN_READ_ONLY);
    Stats2 value;
    EXPECT_OK(get_one(reader, entity, stats, &value, sizeof value));
    EXPECT_EQ(value.hp, 8);
    EXPECT_OK(orr_close(reader));
    finish();
}
END_TEST

static size_t list_rows(orr_query *query, orr_entity *rows)
{
    orr_batch *batch;
    size_t count = 0;
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
        memcpy(rows + count, orr_batch_entities(batch), orr_batch_count(batch) * sizeof *rows);
        count += orr_batch_count(batch);
    }
    EXPECT_OK(orr_batch_close(batch));
    return count;
}

static orr_query *query_of(orr_component component, uint32_t flags)
{
    orr_query *query = NULL;
    const orr_term term = {component, flags};
    EXPECT_OK(
        orr_query_create(db, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1), &query));
    return query;
}

/* The new value is so large that the new chunks hold fewer rows than the old. */
START_TEST(ids_links_row_order_and_free_slots_are_kept)
{
    enum { COUNT = 3000, PADDING = 400 };
    static orr_entity rows[2][COUNT];
    start((uint32_t)_i);
    orr_entity *units = spawn_units(COUNT);
    orr_txn *txn = begin(db);
    for (size_t at = 10; at < COUNT; at += 10) {
        EXPECT_OK(orr_destroy(txn, units[at], 0));
        EXPECT_OK(orr_reparent(txn, units[at + 1], units[at - 9], 0));
        EXPECT_OK(orr_add(txn, units[at + 2], tag, NULL, 0));
    }
    EXPECT_OK(orr_txn_commit(txn, NULL));
    EXPECT_OK(orr_fence(db, NULL));
    EXPECT_OK(orr_backup(db, test_path("twin")));
    orr_query *query = query_of(stats, ORR_CHANGED);
    const size_t count = list_rows(query, rows[0]);

    EXPECT_OK(REVISE(0, .revision = 2, FIELDS(HP, MP, FIELD("more", ORR_I32, .count = PADDING))));
    EXPECT_EQ(list_rows(query, rows[1]), count);
    EXPECT(memcmp(rows[0], rows[1], sizeof rows[0]) == 0);
    txn = begin(db);
    for (size_t at = 1; at < COUNT; at++) {
        int32_t value[2 + PADDING];
        orr_entity parent;
        EXPECT_STATUS(orr_get(txn, units[at], stats, value, sizeof value),
                      at % 10 == 0 ? ORR_NO_ENTITY : ORR_OK);
        if (at % 10 != 0) {
            EXPECT_OK(orr_parent_of(txn, units[at], &parent));
            EXPECT(value[0] == (int32_t)at && value[1] == -(int32_t)at);
            EXPECT_EQ(parent, at % 10 == 1 && at > 1 ? units[at - 10] : ORR_NONE);
        }
    }
    orr_txn_rollback(txn);
    orr_db *twin = open_with(test_path("twin"), 0);
    EXPECT_EQ(spawn_one(db, 0, tag, NULL, 0), spawn_one(twin, 0, tag, NULL, 0));
    EXPECT_OK(orr_close(twin));
    free(units);
    finish();
}
END_TEST

START_TEST(indexes_come_and_go_and_a_unique_one_checks_the_stored_keys)
{
    start(ORR_VERSIONED);
    const orr_entity first = spawn_unit(1, 5);
    spawn_unit(2, 5);
    const uint64_t hash = hash_of(db);
    EXPECT_REFUSED(REVISE(0, .revision = 2, FIELDS(HP, FIELD("mp", ORR_I32, .index = 2))),
                   ORR_DUPLICATE, "Stats.mp is unique");
    EXPECT(hash_of(db) == hash && revision_of(db, stats) == 1);
    EXPECT_OK(REVISE(0, .revision = 2,
                     FIELDS(FIELD("life", ORR_I64, .renamed_from = "hp", .index = 2),
                            FIELD("mp", ORR_I32, .index = ORR_INDEX_ORDERED))));
    EXPECT_EQ(find_one(db, stats, "life", &(int64_t){1}, 8), first);
    EXPECT_EQ(find_one(db, stats, "mp", &(int32_t){5}, 4), first);
    EXPECT_OK(REVISE(0, .revision = 3, FIELDS(FIELD("life", ORR_I64), MP)));
    orr_txn *txn = begin(db);
    EXPECT_STATUS(orr_find(txn, stats, "mp", &(int32_t){5}, 4, &(orr_entity){0}), ORR_INVALID);
    orr_txn_rollback(txn);
    expect_history(db, "Stats 1: hp mp\nTag 1:*\nStats 2: life mp\nStats 3: life mp*\n");
    finish();
}
END_TEST

static orr_component place;

static orr_status revise_place(uint32_t revision, uint32_t storage, uint32_t mode, double margin)
{
    return orr_register(
        db,
        SCHEMA(RECORDS(RECORD("Place", .id = &place, .revision = revision, .storage = storage,
                              FIELDS(FIELD("at", ORR_VEC2F, .spatial = mode, .margin = margin))))));
}

static size_t found_at(double x)
{
    orr_results results = ORR_INIT(orr_results);
    orr_txn *txn = begin(db);
    EXPECT_OK(orr_search_radius(txn, place, (double[]){x, 0}, 0.1, NULL, &results));
    orr_txn_rollback(txn);
    const size_t count = results.count;
    orr_results_free(&results);
    return count;
}

static orr_fence_stats move_and_fence(orr_entity entity, float x)
{
    orr_fence_stats fence = ORR_INIT(orr_fence_stats);
    write_in_place(db, entity, place, &x, sizeof x);
    EXPECT_OK(orr_fence(db, &fence));
    return fence;
}

START_TEST(a_tree_is_added_reclassified_and_given_a_new_margin)
{
    start(ORR_VERSIONED);
    EXPECT_OK(revise_place(1, ORR_SINGLE_VERSION, 0, 0));
    const orr_entity entity = spawn_one(db, 0, place, (float[]){1, 0}, 8);
    EXPECT_OK(revise_place(2, ORR_SINGLE_VERSION, ORR_SPATIAL_STATIC, 0));
    EXPECT(move_and_fence(entity, 2).checked == 0 && found_at(1) == 1);
    EXPECT_OK(revise_place(3, ORR_SINGLE_VERSION, ORR_SPATIAL_DYNAMIC, 0.5));
    EXPECT(found_at(1) == 0 && found_at(2) == 1);
    EXPECT(move_and_fence(entity, 5).escaped == 1 && found_at(5) == 1);
    EXPECT_OK(revise_place(4, ORR_SINGLE_VERSION, ORR_SPATIAL_DYNAMIC, 10));
    EXPECT(move_and_fence(entity, 8).escaped == 0 && found_at(8) == 1);

    EXPECT_EQ(move_and_fence(entity, NAN).invalid, 1);
    EXPECT_REFUSED(revise_place(5, ORR_VERSIONED, ORR_SPATIAL_DYNAMIC, 1), ORR_INVALID, "Place.at");
    EXPECT_OK(revise_place(5, ORR_SINGLE_VERSION, ORR_SPATIAL_DYNAMIC, 1));
    EXPECT(move_and_fence(entity, 9).invalid == 0 && found_at(9) == 1);
    EXPECT_OK(revise_place(6, ORR_VERSIONED, ORR_SPATIAL_DYNAMIC, 1));
    EXPECT_EQ(found_at(9), 1);
    finish();
}
END_TEST

/* Fences, and gives the kind of the one event that follows, or 0 for none. */
static uint32_t next_event(orr_observer *observer)
{
    orr_events events = ORR_INIT(orr_events);
    EXPECT_OK(orr_fence(db, NULL));
    EXPECT_OK(orr_observer_poll(observer, &events));
    EXPECT(events.count <= 1);
    return events.count > 0 ? events.events[0].kind : 0;
}

START_TEST(observers_and_queries_outlive_a_migration_that_takes_what_they_need)
{
    start(ORR_VERSIONED);
    EXPECT_OK(revise_place(1, ORR_SINGLE_VERSION, ORR_SPATIAL_DYNAMIC, 0));
    spawn_one(db, 0, place, (float[]){1, 0}, 8);
    orr_query *writer = query_of(place, ORR_WRITE);
    orr_observer *observer;
    EXPECT_OK(orr_observer_create(
        db, &ORR_INIT(orr_observer_desc, .component = place, .enter_radius = 5), &observer));
    EXPECT_EQ(next_event(observer), ORR_ENTERED);
    EXPECT_OK(revise_place(2, ORR_VERSIONED, ORR_SPATIAL_STATIC, 0));
    EXPECT_EQ(next_event(observer), 0);
    EXPECT_REFUSED(orr_batch_open(writer, NULL, &(orr_batch *){NULL}), ORR_INVALID, "Place");
    EXPECT_OK(revise_place(3, ORR_SINGLE_VERSION, 0, 0));
    EXPECT_EQ(next_event(observer), ORR_LEFT);
    EXPECT_EQ(list_rows(writer, &(orr_entity){0}), 1);
    finish();
}
END_TEST

START_TEST(an_archetypes_entities_gain_its_new_components)
{
    start((uint32_t)_i);
    const orr_entity child = spawn_unit(1, 1);
    const orr_entity tagged = spawn_unit(2, 2);
    const orr_entity root =
        spawn_one(db, 0, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(30, 0, 0), sizeof(orr_transform));
    orr_txn *txn = begin(db);
    EXPECT_OK(orr_reparent(txn, child, root, 0));
    EXPECT_OK(orr_add(txn, tagged, tag, NULL, 0));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Place", .id = &place, .storage = ORR_SINGLE_VERSION,
                                  FIELDS(FIELD("at", ORR_VEC2F, .default_value = (float[]){1, 0},
                                               .spatial = 1, .space = ORR_SPACE_LOCAL)))),
                   ARCHETYPES(ORR_ARCHETYPE("Unit", NULL, "Stats", "Place", "LocalTransform")))));
    for (int opening = 0; opening < 2; opening++) {
        orr_matrix pose;
        EXPECT_OK(get_one(db, child, ORR_LOCAL_TO_WORLD, &pose, sizeof pose));
        EXPECT(pose.m[12] == 30 && found_at(31) == 1);
        EXPECT_STATUS(get_one(db, tagged, place, NULL, 0), ORR_NO_COMPONENT);
        db = reopen(db, path);
    }
    EXPECT_REFUSED(orr_register(db, SCHEMA(ARCHETYPES(ORR_ARCHETYPE("Unit", NULL, "Stats")))),
                   ORR_WOULD_LOSE, "Unit (remove Place)");
    finish();
}
END_TEST

START_TEST(loss_is_planned_refused_and_then_done_with_consent)
{
    start((uint32_t)_i);
    const orr_entity units[] = {spawn_unit(1000, 3), spawn_unit(-4, 3)};
    const orr_entity bare = spawn_one(db, 0, tag, NULL, 0);
    orr_txn *txn = begin(db);
    EXPECT_OK(orr_add(txn, units[0], tag, NULL, 0));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    const uint64_t hash = hash_of(db);
    orr_query *query = query_of(tag, ORR_READ);
    test_steps steps = {0};
    orr_schema_desc *desc =
        SCHEMA(.flags = ORR_SCHEMA_COMPLETE, .plan = test_note_step, .context = &steps,
               RECORDS(RECORD("Stats", .revision = 2, .storage = (uint32_t)_i,
                              FIELDS(FIELD("hp", ORR_I8)))),
               ARCHETYPES(ORR_ARCHETYPE("Unit", NULL, "Stats")));
    EXPECT_REFUSED(orr_register(db, desc), ORR_WOULD_LOSE,
                   "Stats.hp (narrow from i32 to i8), Stats.mp (drop the field), Tag (drop");
    desc->flags = ORR_SCHEMA_COMPLETE | ORR_SCHEMA_DRY_RUN;
    EXPECT_OK(orr_register(db, desc));
    ck_assert_str_eq(steps.text, "Stats: go from revision 1 to 2, 2\n"
                                 "Stats.hp: narrow from i32 to i8, 2!\n"
                                 "Stats.mp: drop the field, 2!\nTag: drop the component, 2!\n");
    EXPECT_EQ(hash_of(db), hash);
    desc->flags = ORR_SCHEMA_COMPLETE | ORR_SCHEMA_ALLOW_LOSS;
    EXPECT_OK(orr_register(db, desc));
    EXPECT_STATUS(orr_batch_open(query, NULL, &(orr_batch *){NULL}), ORR_NOT_FOUND);
    db = reopen(db, path);
    int8_t hp[2];
    size_t count;
    EXPECT_OK(get_one(db, units[0], stats, &hp[0], 1));
    EXPECT_OK(get_one(db, units[1], stats, &hp[1], 1));
    txn = begin(db);
    EXPECT_OK(orr_components_of(txn, bare, NULL, 0, &count));
    EXPECT(hp[0] == INT8_MAX && hp[1] == -4 && count == 0);
    EXPECT_STATUS(orr_add(txn, bare, tag, NULL, 0), ORR_NOT_FOUND);
    orr_txn_rollback(txn);
    finish();
}
END_TEST

START_TEST(a_component_that_turns_transient_keeps_its_values_until_it_is_reopened)
{
    start(ORR_VERSIONED);
    const orr_entity entity = spawn_unit(7, 3);
    Stats1 value;
    EXPECT_REFUSED(REVISE(0, .revision = 2, .storage = ORR_TRANSIENT, FIELDS(HP, MP)),
                   ORR_WOULD_LOSE, "transient");
    EXPECT_OK(
        REVISE(ORR_SCHEMA_ALLOW_LOSS, .revision = 2, .storage = ORR_TRANSIENT, FIELDS(HP, MP)));
    EXPECT_OK(REVISE(0, .revision = 3, FIELDS(HP, MP)));
    db = reopen(db, path);
    EXPECT(get_one(db, entity, stats, &value, sizeof value) == ORR_OK && value.hp == 7);
    EXPECT_OK(
        REVISE(ORR_SCHEMA_ALLOW_LOSS, .revision = 4, .storage = ORR_TRANSIENT, FIELDS(HP, MP)));
    db = reopen(db, path);
    EXPECT(get_one(db, entity, stats, &value, sizeof value) == ORR_OK && value.hp == 0);
    finish();
}
END_TEST

/* Revision 2 brought `armor`, and revision 3 doubles it. */
static orr_status bring_forward(void *context, orr_entity entity, const orr_old_value *old,
                                void *value)
{
    Stats2 *next = value;
    if (entity == *(const orr_entity *)context) {
        return ORR_UNSUPPORTED;
    }
    if (orr_old_revision(old) < 2) {
        EXPECT_OK(orr_old_field(old, "hp", &next->armor, sizeof next->armor));
    }
    next->armor *= 2;
    return ORR_OK;
}

START_TEST(a_callback_brings_a_database_forward_from_any_revision)
{
    start(ORR_VERSIONED);
    const orr_entity entity = spawn_unit(7, 3);
    orr_entity refused = spawn_unit(8, 4);
    if (_i == 1) {
        EXPECT_OK(REVISE(0, .revision = 2, SECOND_FIELDS));
    }
    const uint64_t hash = hash_of(db);
    orr_schema_desc *desc = SCHEMA(RECORDS(RECORD("Stats", .revision = 3, .migrate = bring_forward,
                                                  .migrate_context = &refused, SECOND_FIELDS)));
    EXPECT_REFUSED(orr_register(db, desc), ORR_UNSUPPORTED, "callback of Stats");
    EXPECT_EQ(hash_of(db), hash);
    refused = ORR_NONE;
    EXPECT_OK(orr_register(db, desc));
    EXPECT_OK(orr_register(db, desc));
    Stats2 value;
    EXPECT_OK(get_one(db, entity, stats, &value, sizeof value));
    EXPECT(value.hp == 7 && value.armor == (_i == 1 ? 10 : 14));
    finish();
}
END_TEST

typedef struct progress {
    uint64_t stop_at;
    uint64_t done;
    size_t calls;
} progress;

enum { MANY = 40000 };

static bool note_progress(void *context, uint64_t done, uint64_t total)
{
    progress *seen = context;
    EXPECT(total == MANY && done <= total && (seen->calls++ == 0 || done > seen->done));
    seen->done = done;
    return done < seen->stop_at;
}

START_TEST(a_long_migration_reports_progress_and_can_be_cancelled)
{
    start(ORR_VERSIONED);
    free(spawn_units(MANY));
    progress seen = {.stop_at = 1};
    orr_schema_desc *desc = SCHEMA(.progress = note_progress, .context = &seen,
                                   RECORDS(RECORD("Stats", .revision = 2, SECOND_FIELDS)));
    EXPECT_STATUS(orr_register(db, desc), ORR_CANCELLED);
    EXPECT(seen.done < MANY && revision_of(db, stats) == 1);
    seen = (progress){.stop_at = UINT64_MAX};
    EXPECT_OK(orr_register(db, desc));
    EXPECT(seen.done == MANY && seen.calls > 2);
    finish();
}
END_TEST

START_TEST(a_migration_is_refused_while_anything_holds_the_old_layout)
{
    start(ORR_VERSIONED);
    const orr_entity entity = spawn_unit(7, 3);
    orr_txn *txn = begin(db);
    EXPECT_STATUS(REVISE(0, .revision = 2, SECOND_FIELDS), ORR_BUSY);
    EXPECT_OK(REVISE(ORR_SCHEMA_DRY_RUN, .revision = 2, SECOND_FIELDS));
    orr_txn_rollback(txn);
    orr_commands *commands;
    EXPECT_OK(orr_commands_begin(db, &commands));
    EXPECT_STATUS(REVISE(0, .revision = 2, SECOND_FIELDS), ORR_BUSY);
    orr_commands_discard(commands);

    orr_batch *batch;
    EXPECT_OK(orr_batch_open(query_of(stats, ORR_READ), NULL, &batch));
    EXPECT(orr_batch_next(batch));
    EXPECT_OK(orr_commands_set(orr_batch_commands(batch), entity, stats, &(Stats1){9, 9}, 8));
    EXPECT_STATUS(REVISE(0, .revision = 2, SECOND_FIELDS), ORR_ITERATING);
    EXPECT_OK(orr_batch_close(batch));
    EXPECT_STATUS(REVISE(0, .revision = 2, SECOND_FIELDS), ORR_BUSY);
    EXPECT_OK(orr_sync(db, NULL));
    EXPECT_OK(REVISE(0, .revision = 2, SECOND_FIELDS));
    Stats2 value;
    EXPECT(get_one(db, entity, stats, &value, sizeof value) == ORR_OK && value.hp == 9);
    finish();
}
END_TEST

void test_register(void)
{
    test_add_loop(fields_are_added_reordered_and_widened_in_every_change_of_durable_mode, 4);
    test_add(a_write_in_place_that_no_fence_has_stored_is_migrated);
    test_add_loop(ids_links_row_order_and_free_slots_are_kept, 2);
    test_add(indexes_come_and_go_and_a_unique_one_checks_the_stored_keys);
    test_add(a_tree_is_added_reclassified_and_given_a_new_margin);
    test_add(observers_and_queries_outlive_a_migration_that_takes_what_they_need);
    test_add_loop(an_archetypes_entities_gain_its_new_components, 2);
    test_add_loop(loss_is_planned_refused_and_then_done_with_consent, 2);
    test_add(a_component_that_turns_transient_keeps_its_values_until_it_is_reopened);
    test_add_loop(a_callback_brings_a_database_forward_from_any_revision, 2);
    test_add(a_long_migration_reports_progress_and_can_be_cancelled);
    test_add(a_migration_is_refused_while_anything_holds_the_old_layout);
}
