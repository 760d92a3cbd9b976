#include "tests/engine/one_step.h"
#include "tests/support/allocator.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"

enum { COUNT = 600 };

static const char *path;
static orr_component stats;
static uint64_t hashes[2]; /* Before and after. */

/* Either migrates both durable modes, an index, a tree and an archetype, or only adds. */
static orr_status change(orr_db *db, bool migrates)
{
    if (!migrates) {
        return orr_register(
            db, SCHEMA(RECORDS(RECORD("New", FIELDS(FIELD("key", ORR_U8, .index = 1))))));
    }
    return orr_register(
        db, SCHEMA(RECORDS(RECORD("Stats", .revision = 2,
                                  FIELDS(FIELD("mp", ORR_I32), FIELD("hp", ORR_I64, .index = 2))),
                           RECORD("Place", .revision = 2, .storage = ORR_SINGLE_VERSION,
                                  FIELDS(FIELD("at", ORR_VEC3D, .spatial = ORR_SPATIAL_DYNAMIC))),
                           RECORD("New")),
                   ARCHETYPES(ORR_ARCHETYPE("Unit", NULL, "Stats", "Place", "LocalTransform"))));
}

static void populate(orr_db *db)
{
    static int32_t values[COUNT];
    static orr_entity units[COUNT];
    orr_archetype unit;
    EXPECT_OK(
        orr_register(db, SCHEMA(RECORDS(RECORD("Stats", .id = &stats, FIELDS(FIELD("hp", ORR_I32))),
                                        RECORD("Place", .storage = ORR_SINGLE_VERSION,
                                               FIELDS(FIELD("at", ORR_VEC2F)))),
                                ARCHETYPES(ORR_ARCHETYPE("Unit", &unit, "Stats", "Place")))));
    for (int32_t at = 0; at < COUNT; at++) {
        values[at] = at;
    }
    orr_txn *txn = begin(db);
    EXPECT_OK(orr_spawn_many(txn, unit, COUNT, &(orr_values){stats, 4, values}, 1, units));
    EXPECT_OK(orr_reparent(txn, units[1], units[2], 0));
    EXPECT_OK(orr_txn_commit(txn, NULL));
}

/* Learns both hashes from a database in memory. */
static void start(bool migrates)
{
    path = test_path("db");
    orr_db *db = open_with(NULL, 0);
    populate(db);
    hashes[0] = hash_of(db);
    EXPECT_OK(change(db, migrates));
    hashes[1] = hash_of(db);
    EXPECT_OK(orr_close(db));
}

/* The entities are still in the journal when the change begins. */
static orr_db *open_fresh(void)
{
    orr_db *db = open_with(path, ORR_OPEN_CREATE);
    populate(db);
    return db;
}

/* Gives whether the change is there, having checked that all of it is or none. */
static bool is_changed(orr_db *db, bool migrates)
{
    const bool changed = orr_component_find(db, "New", &(orr_component){0}) == ORR_OK;
    EXPECT_EQ(revision_of(db, stats), changed && migrates ? 2 : 1);
    EXPECT_EQ(hash_of(db), hashes[changed]);
    return changed;
}

static bool recover(bool migrates)
{
    orr_db *db = open_with(path, ORR_OPEN_READ_ONLY);
    const bool changed = is_changed(db, migrates);
    db = reopen(db, path);
    EXPECT_EQ(is_changed(db, migrates), changed);
    test_steps history = {0};
    EXPECT_OK(orr_visit_revisions(db, test_note_revision, &history));
    EXPECT_EQ(strstr(history.text, "New") != NULL, changed);
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(change(db, migrates));
    EXPECT(is_changed(db, migrates));
    EXPECT_OK(orr_close(db));
    test_remove(path);
    return changed;
}

typedef struct attempt {
    size_t call;
    bool migrates;
} attempt;

static void change_until_killed(void *context)
{
    const attempt *plan = context;
    orr_db *db = open_fresh();
    test_io_plan(TEST_IO_KILL, plan->call);
    EXPECT_OK(change(db, plan->migrates));
    test_io_plan(TEST_IO_NONE, 0);
    EXPECT_OK(orr_close(db));
}

START_TEST(a_kill_at_each_write_leaves_the_world_wholly_old_or_wholly_new)
{
    attempt plan = {1, _i == 0};
    start(plan.migrates);
    for (bool changed = false; test_child_wait(test_child_start(change_until_killed, &plan));
         plan.call++) {
        const bool was_changed = changed;
        changed = recover(plan.migrates);
        EXPECT(changed || !was_changed);
    }
    EXPECT(recover(plan.migrates) && plan.call > 10);
}
END_TEST

START_TEST(a_failure_of_each_write_is_reported_and_leaves_old_or_new)
{
    start(true);
    size_t refusals = 0;
    bool struck = true;
    for (size_t call = 1; struck; call++) {
        orr_db *db = open_fresh();
        test_io_plan(call % 2 ? TEST_IO_FAIL_ONCE : TEST_IO_DISK_FULL, call);
        const orr_status status = change(db, true);
        /* A checkpoint follows in the background, and its writes fail in their turn. */
        test_await_checkpoint(db);
        struck = test_io_struck();
        test_io_plan(TEST_IO_NONE, 0);
        EXPECT_MSG(status == ORR_OK || status == ORR_IO || status == ORR_FULL, "%s",
                   orr_error_message());
        EXPECT_EQ(is_changed(db, true), status == ORR_OK);
        const orr_status health = orr_health(db);
        EXPECT_STATUS(orr_close(db), health);
        /* After a failed flush of its own, only reopening shows what LMDB kept. */
        const bool changed = recover(true);
        EXPECT(changed == (status == ORR_OK) || health != ORR_OK);
        refusals += status != ORR_OK;
    }
    EXPECT(refusals > 10);
}
END_TEST

START_TEST(a_new_world_that_outgrows_the_map_leaves_the_old_one)
{
    orr_db *db;
    start(true);
    EXPECT_OK(orr_open(path, &ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE, .map_bytes = 2 << 20),
                       &db));
    populate(db);
    EXPECT_STATUS(
        orr_register(db, SCHEMA(RECORDS(RECORD("Stats", .revision = 2,
                                               FIELDS(FIELD("hp", ORR_I32, .count = 4000)))))),
        ORR_FULL);
    EXPECT(!is_changed(db, true));
    EXPECT_OK(orr_close(db));
    EXPECT(!recover(true));
}
END_TEST

START_TEST(running_out_of_memory_at_each_allocation_changes_nothing)
{
    const bool migrates = _i == 0;
    test_allocator allocator = {0};
    orr_db *db;
    start(migrates);
    EXPECT_OK(orr_open(path,
                       &ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE, .workers = 1,
                                 .allocate = test_allocate, .release = test_release,
                                 .allocator_context = &allocator),
                       &db));
    populate(db);
    orr_status status = ORR_NO_MEMORY;
    for (size_t nth = 1; status != ORR_OK; nth++) {
        allocator.fail_at = allocator.calls + nth;
        status = change(db, migrates);
        allocator.fail_at = 0;
        EXPECT(status == ORR_NO_MEMORY || (status == ORR_OK && nth > 5));
        EXPECT_EQ(is_changed(db, migrates), status == ORR_OK);
    }
    EXPECT_OK(orr_close(db));
    EXPECT_EQ(allocator.live_bytes, 0);
    EXPECT(recover(migrates));
}
END_TEST

void test_register(void)
{
    test_add_loop(a_kill_at_each_write_leaves_the_world_wholly_old_or_wholly_new, 2);
    test_add(a_failure_of_each_write_is_reported_and_leaves_old_or_new);
    test_add(a_new_world_that_outgrows_the_map_leaves_the_old_one);
    test_add_loop(running_out_of_memory_at_each_allocation_changes_nothing, 2);
}
