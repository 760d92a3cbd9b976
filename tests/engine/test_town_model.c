/* Random steps over the whole data model against town_model.h: beside old snapshots and rival
 * transactions, and through everything that stores, copies or follows a world. */
#include "tests/support/damage.h"
#include "tests/support/game_db.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/town.h"

enum { SNAPSHOTS = 3, RIVALS = 2, HOUR = 3600 };

static town run;

static struct {
    orr_txn *txn;
    town_world world;
} snapshots[SNAPSHOTS];

static town_rival rivals[RIVALS];
static size_t rivals_committed, rivals_refused;

static void fail_on_problem(void *context, const orr_problem *problem)
{
    (void)context;
    EXPECT_MSG(false, "entity %llu: %s", (unsigned long long)problem->entity, problem->message);
}

static void use_snapshot(size_t at, bool ends)
{
    if (snapshots[at].txn != NULL) {
        town_expect_in(&run, snapshots[at].txn, &snapshots[at].world, TOWN_VERSIONED);
    } else {
        snapshots[at].txn = game_begin(run.db);
        town_assign(&snapshots[at].world, &run.now);
    }
    if (ends) {
        orr_txn_rollback(snapshots[at].txn);
        snapshots[at].txn = NULL;
    }
}

static void use_rival(town_rival *rival)
{
    if (rival->txn != NULL) {
        ++*(town_commit_rival(&run, rival) == ORR_OK ? &rivals_committed : &rivals_refused);
    } else if (run.now.count >= 4) {
        town_start_rival(&run, rival, test_below(&run.rng, 2) ? ORR_TXN_SERIALIZABLE : 0);
    }
}

static void end_transactions(void)
{
    for (size_t at = 0; at < SNAPSHOTS; at++) {
        use_snapshot(at, true);
    }
    for (town_rival *rival = rivals; rival < rivals + RIVALS; rival++) {
        if (rival->txn != NULL) {
            use_rival(rival);
        }
    }
}

static void take_step(void)
{
    const uint32_t choice = test_below(&run.rng, 200);
    if (choice < 1) {
        end_transactions();
        EXPECT_OK(town_migrate(&run));
    } else if (choice < 4) {
        EXPECT_OK(orr_check(run.db, fail_on_problem, NULL));
    } else if (choice < 24) {
        use_snapshot(choice % SNAPSHOTS, test_below(&run.rng, 4) == 0);
    } else if (choice < 64) {
        use_rival(&rivals[choice % RIVALS]);
    } else {
        EXPECT_OK((choice < 80    ? town_fence
                   : choice < 110 ? town_write_in_place
                   : choice < 150 ? town_play
                                  : town_transact)(&run));
    }
    town_expect(&run);
}

static void start(const char *path, orr_options options, uint64_t stream)
{
    orr_db *db;
    options.struct_size = sizeof options;
    options.flags |= ORR_OPEN_CREATE | ORR_OPEN_ASYNC;
    EXPECT_OK(orr_open(path, &options, &db));
    const bool has_dead_ids = town_attach(&run, db, stream);
    if (run.now.revision == 0) {
        EXPECT_OK(town_migrate(&run));
    }
    if (has_dead_ids) {
        EXPECT_OK(orr_fence(db, NULL));
    }
    town_expect(&run);
}

static void finish(void)
{
    end_transactions();
    EXPECT_OK(orr_check(run.db, fail_on_problem, NULL));
    EXPECT_OK(orr_close(run.db));
}

START_TEST(every_way_to_change_a_world_agrees_with_the_model)
{
    static test_allocator allocator;
    start(NULL,
          (orr_options){.workers = 1 + (uint32_t)_i,
                        .allocate = test_allocate,
                        .release = test_release,
                        .allocator_context = &allocator},
          (uint64_t)_i);
    for (size_t step = 0; step < test_scale(700); step++) {
        take_step();
    }
    finish();
    EXPECT_EQ(allocator.live_bytes, 0);
    for (size_t verb = 0; verb < TOWN_VERBS; verb++) {
        EXPECT(run.taken[verb] > 0);
    }
    EXPECT(run.refused[TOWN_DESTROY] > 0 && run.refused[TOWN_SPLICE] > 0);
    EXPECT(run.refused_commits != 0);
    EXPECT(rivals_committed > 0 && rivals_refused > 0);
}
END_TEST

static void expect_folder(const char *path, uint64_t digest, uint64_t hash)
{
    orr_db *db = test_open(path, ORR_OPEN_READ_ONLY);
    EXPECT(town_digest_of(db) == digest);
    EXPECT(hash == 0 || test_hash(db) == hash);
    EXPECT_OK(orr_check(db, fail_on_problem, NULL));
    EXPECT_OK(orr_close(db));
    test_remove(path);
}

static void take_steps(size_t count)
{
    while (count-- > 0) {
        take_step();
    }
    end_transactions();
}

START_TEST(a_world_is_the_same_after_a_crash_a_close_a_backup_and_a_restore)
{
    const char *path = test_path("db"), *copy = test_path("copy");
    for (size_t life = 0; life < test_scale(6); life++) {
        start(path, (orr_options){.workers = 1, .journal_bytes = life % 3 ? 4000 : 0}, life);
        test_retain(run.db, HOUR, 0);
        take_steps(30);
        EXPECT_OK(town_fence(&run));
        const orr_moment tick =
            ORR_INIT(orr_moment, .by = ORR_AT_TICK, .value = orr_current_tick(run.db));
        const uint64_t digest = town_digest(&run.now), hash = test_hash(run.db);
        take_steps(30);
        EXPECT_OK(life % 4 == 1 ? orr_compact(run.db) : ORR_OK);
        EXPECT_OK(orr_backup(run.db, copy));
        expect_folder(copy, town_digest(&run.stored), 0);
        EXPECT_OK(orr_restore(run.db, &tick, copy));
        expect_folder(copy, digest, hash);

        const bool crashes = life % 2 == 1;
        const uint64_t left = town_digest(crashes ? &run.stored : &run.now);
        const uint64_t left_hash = crashes ? 0 : test_hash(run.db);
        test_settle(run.db);
        test_folder_copy(path, test_path("killed"));
        finish();
        if (crashes) {
            test_folder_copy(test_path("killed"), path);
        }
        test_folder_copy(path, copy);
        expect_folder(copy, left, left_hash);
    }
}
END_TEST

/* A world made only of the changes that a follower was told. */
static town_world told;

static void note_value(town_cell *cell, const orr_log_change *change, bool is_gone)
{
    const orr_component component = change->component;
    const town_kind *kind = town_kind_of(component);
    const bool is_told = component != BADGE && kind->storage != ORR_TRANSIENT;
    const bool is_new = change->kind == ORR_CHANGE_SPAWN || change->kind == ORR_CHANGE_ADD;
    town_value *value = TOWN_VALUE(cell, component);
    EXPECT_EQ(!(cell->has & TOWN_BIT(component)), is_new);
    EXPECT_EQ(change->before != NULL, is_told && !is_new);
    EXPECT_EQ(change->after != NULL, is_told && !is_gone);
    EXPECT_EQ(change->desc->list, kind->list);
    if (change->before != NULL) {
        town_expect_value(cell, component, change->before);
    }
    const town_value old = *value;
    *value = change->after != NULL ? town_value_from(component, change->after) : (town_value){0};
    EXPECT(change->kind != ORR_CHANGE_SET || !is_told || memcmp(&old, value, sizeof old) != 0);
    cell->has = is_gone ? cell->has & ~TOWN_BIT(component) : cell->has | TOWN_BIT(component);
}

static uint32_t lasting_of(const orr_log_change *change)
{
    return change->lasting == NULL ? 0 : strcmp(change->lasting, "Hero") == 0 ? HERO : TWIN;
}

/* The spawns of a record wait here, since it may tell of them before its destroys. */
static town_world newcomers;

static bool note_change(void *context, const orr_log_change *change)
{
    (void)context;
    const bool is_gone = change->kind == ORR_CHANGE_DESTROY || change->kind == ORR_CHANGE_REMOVE;
    if (change->entity == ORR_NONE) {
        return true;
    }
    if (change->kind == ORR_CHANGE_SPAWN && change->component == 0) {
        newcomers.cells[newcomers.count++] =
            (town_cell){.id = change->entity, .lasting = lasting_of(change)};
    }
    town_cell *cell = town_cell_of(&told, change->entity);
    cell = cell != NULL ? cell : town_cell_of(&newcomers, change->entity);
    EXPECT(cell != NULL && cell->lasting == lasting_of(change));
    if (change->kind == ORR_CHANGE_DISABLE || change->kind == ORR_CHANGE_ENABLE) {
        EXPECT(cell->disabled != change->disabled);
        cell->disabled = change->disabled;
    } else if (change->component == ORR_PARENT) {
        cell->parent = is_gone ? ORR_NONE : *(const orr_entity *)change->after;
    } else if (change->component != 0) {
        note_value(cell, change, is_gone);
    }
    return true;
}

/* Every living entity has a Mark. */
static void end_record(void)
{
    uint32_t kept = 0;
    TOWN_EACH_CELL (cell, &told) {
        if (cell->has != 0) {
            memmove(&told.cells[kept++], cell, sizeof *cell);
        }
    }
    EXPECT(kept + newcomers.count <= TOWN_CELLS);
    memcpy(told.cells + kept, newcomers.cells, newcomers.count * sizeof(town_cell));
    told.count = kept + newcomers.count;
    newcomers.count = 0;
}

static void follow(orr_feed *feed, orr_db *follower)
{
    orr_log_record record = ORR_INIT(orr_log_record);
    EXPECT_OK(orr_wait_durable(run.db, ORR_EVERYTHING));
    for (;;) {
        EXPECT_OK(orr_feed_next(feed, 0, &record));
        if (record.kind == 0) {
            return;
        }
        EXPECT_OK(orr_apply(follower, record.bytes, record.size, note_change, NULL));
        end_record();
        if (record.kind == ORR_RECORD_MIGRATION) {
            town_read(follower, &told);
        }
    }
}

START_TEST(a_follower_has_the_same_hash_at_each_fence_and_is_told_every_change)
{
    orr_feed *feed;
    start(test_path("db"), (orr_options){.workers = 1, .journal_bytes = 8000}, 0);
    EXPECT_OK(orr_backup(run.db, test_path("follower")));
    orr_db *follower = test_open(test_path("follower"), ORR_OPEN_FOLLOW);
    const orr_position position = test_position(follower);
    EXPECT_OK(orr_feed_open(run.db, &position, &feed));
    told.revision = run.now.revision;
    for (size_t step = 0; step < test_scale(300); step++) {
        take_step();
        follow(feed, follower);
        const uint64_t stored = town_digest(&run.stored);
        EXPECT(town_digest_of(follower) == stored);
        EXPECT(town_digest(&told) == stored);
        EXPECT(!run.is_fenced || test_hash(follower) == test_hash(run.db));
    }
    finish();
    EXPECT_OK(orr_promote(follower));
    town_attach(&run, follower, 1);
    EXPECT_OK(orr_fence(follower, NULL));
    take_steps(100);
    finish();
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add_loop(every_way_to_change_a_world_agrees_with_the_model, 2);
    test_add(a_world_is_the_same_after_a_crash_a_close_a_backup_and_a_restore);
    test_add(a_follower_has_the_same_hash_at_each_fence_and_is_told_every_change);
}
