/* Worlds through a dump and back, their differences, and both beside faults. */
#include "engine/database.h"
#include "schema/codec.h"
#include "tests/engine/dump_fixture.h"
#include "tests/support/town.h"

#include <sys/stat.h>

static random_world world;

/* All that is stored of them, but for the generation that they start with. */
static void expect_same_schema(orr_db *a, orr_db *b)
{
    orr_heap heap = {0};
    orr_bytes first = {0}, second = {0};
    EXPECT_OK(orr_schema_encode(&heap, orr_db_schema(a), &first));
    EXPECT_OK(orr_schema_encode(&heap, orr_db_schema(b), &second));
    EXPECT(first.count == second.count &&
           memcmp(first.items + 8, second.items + 8, first.count - 8) == 0);
    ORR_VEC_FREE(&first);
    ORR_VEC_FREE(&second);
}

static orr_db *copy_by_dump(orr_db *db, const char *folder)
{
    orr_db *copy = open_new(folder, NULL);
    EXPECT_OK(orr_dump(db, test_path("dump"), NULL));
    EXPECT_OK(orr_load(copy, test_path("dump"), NULL));
    EXPECT(test_hash(copy) == test_hash(db));
    EXPECT_EQ(orr_current_tick(copy), orr_current_tick(db));
    expect_same_schema(db, copy);
    return copy;
}

START_TEST(random_worlds_of_every_type_keep_their_hash_schema_tick_and_next_ids)
{
    for (size_t round = 0; round < test_scale(8); round++) {
        orr_db *db = open_new(NULL, NULL);
        random_world_fill(&world, db, round, round % 4 == 0);
        orr_db *copy = copy_by_dump(db, round % 4 == 1 ? test_path("copy") : NULL);
        EXPECT_EQ(count_differences(db, copy), 0);
        orr_check(copy, fail_on_damage, NULL);
        if (round % 4 == 1) {
            test_settle(copy);
            orr_db *reader = test_open(test_path("copy"), ORR_OPEN_READ_ONLY);
            EXPECT(test_hash(reader) == test_hash(db) && orr_current_tick(reader) == 2);
            EXPECT_OK(orr_close(reader));
        }
        for (size_t spawn = 0; spawn < 4; spawn++) {
            EXPECT_EQ(game_spawn(copy, 0), game_spawn(db, 0));
        }
        /* This clears the dead references that were written in place. */
        game_fence(db);
        game_fence(copy);
        EXPECT(test_hash(copy) == test_hash(db));
        EXPECT_OK(orr_close(copy));
        EXPECT_OK(orr_close(db));
        test_remove(test_path("copy"));
    }
}
END_TEST

START_TEST(a_loaded_town_goes_on_as_its_model_does)
{
    static town run;
    town_attach(&run, open_new(NULL, NULL), 0);
    for (size_t life = 0; life < test_scale(4); life++) {
        EXPECT_OK(town_migrate(&run));
        for (size_t step = 0; step < 40; step++) {
            EXPECT_OK((step % 4 == 0   ? town_write_in_place
                       : step % 4 == 1 ? town_play
                                       : town_transact)(&run));
            town_expect(&run);
        }
        EXPECT_OK(town_fence(&run));
        orr_db *copy = copy_by_dump(run.db, NULL);
        EXPECT(town_digest_of(copy) == town_digest_of(run.db));
        game_close(run.db);
        town_attach(&run, copy, life + 1);
        town_expect(&run);
    }
    game_close(run.db);
}
END_TEST

START_TEST(no_id_of_the_source_is_given_out_again)
{
    enum { COUNT = 30 };
    orr_entity used[3 * COUNT], fresh[4 * COUNT];
    orr_db *db = game_open(test_path("db"), NULL);
    orr_db *reader = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    for (size_t at = 0; at < (size_t)2 * COUNT; at++) {
        used[at] = game_spawn(db, MOVER);
        if (at % 3 != 0) {
            game_destroy(db, used[at]);
        }
    }
    /* The writer also knows of ids that no commit has. */
    orr_txn *open = game_begin(db);
    EXPECT_OK(orr_spawn_many(open, MOVER, COUNT, NULL, 0, used + (size_t)2 * COUNT));
    EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
    EXPECT_OK(orr_refresh(reader));
    EXPECT_OK(orr_close(copy_by_dump(_i == 0 ? db : reader, test_path("copy"))));
    orr_db *copy = test_open(test_path("copy"), 0);
    game_spawn_many(copy, MOVER, LENGTH(fresh), fresh);
    for (size_t at = 0; at < LENGTH(fresh) * (_i == 0 ? 3 : 2) * COUNT; at++) {
        EXPECT(fresh[at % LENGTH(fresh)] != used[at / LENGTH(fresh)]);
    }
    game_close(copy);
    EXPECT_OK(orr_close(reader));
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(a_load_reaches_readers_and_followers_and_outlasts_a_crash)
{
    orr_db *source = game_open(NULL, NULL), *db = open_new(test_path("db"), NULL);
    const orr_entity mover = game_spawn(source, MOVER);
    game_fence(source);
    game_fence(source);
    orr_position position;
    orr_feed *feed;
    EXPECT_OK(orr_seed_follower(db, test_path("follower"), &position));
    EXPECT_OK(orr_feed_open(db, &position, &feed));
    orr_db *follower = test_open(test_path("follower"), ORR_OPEN_FOLLOW);
    orr_db *reader = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
    EXPECT_OK(orr_dump(source, test_path("dump"), NULL));
    EXPECT_STATUS(orr_load(reader, test_path("dump"), NULL), ORR_READ_ONLY);
    EXPECT_STATUS(orr_load(follower, test_path("dump"), NULL), ORR_READ_ONLY);
    EXPECT_OK(orr_load(db, test_path("dump"), NULL));
    orr_log_record record = ORR_INIT(orr_log_record);
    EXPECT_OK(orr_feed_next(feed, 60, &record));
    EXPECT_OK(orr_apply(follower, record.bytes, record.size, NULL, NULL));
    EXPECT_OK(orr_refresh(reader));
    test_settle(db);
    test_folder_copy(test_path("db"), test_path("killed"));
    EXPECT_OK(orr_close(db));
    orr_db *all[] = {follower, reader, test_open(test_path("killed"), 0),
                     test_open(test_path("db"), 0)};
    for (size_t at = 0; at < LENGTH(all); at++) {
        EXPECT(test_hash(all[at]) == test_hash(source) && orr_current_tick(all[at]) == 2);
        EXPECT_EQ(game_at(all[at], POSITION, 0, 0, 0), mover);
        game_close(all[at]);
    }
    game_close(source);
}
END_TEST

START_TEST(only_a_new_database_takes_a_dump)
{
    const char *path = test_path("dump");
    orr_db *source = game_open(NULL, NULL), *db = open_new(NULL, NULL);
    EXPECT_OK(orr_dump(source, path, NULL));
    EXPECT_REFUSED(orr_load(source, path, NULL), ORR_EXISTS, "has a schema");
    orr_txn *txn = game_begin(db);
    EXPECT_STATUS(orr_load(db, path, NULL), ORR_BUSY);
    orr_txn_rollback(txn);
    const orr_entity entity = game_spawn(db, 0);
    EXPECT_REFUSED(orr_load(db, path, NULL), ORR_EXISTS, "has entities");
    game_destroy(db, entity);
    EXPECT_REFUSED(orr_load(db, path, NULL), ORR_EXISTS, "has had entities");
    game_close(db);
    game_close(source);
}
END_TEST

/* Beside a server */

static void *run_a_tick(void *db)
{
    game_spawn(db, MOVER);
    game_fence(db);
    return NULL;
}

static bool let_a_tick_by(void *db, uint64_t done, uint64_t total)
{
    pthread_t thread;
    EXPECT(done <= total);
    EXPECT_STATUS(orr_fence(db, NULL), ORR_INVALID);
    EXPECT(pthread_create(&thread, NULL, run_a_tick, db) == 0 && pthread_join(thread, NULL) == 0);
    return true;
}

START_TEST(a_dump_is_of_one_moment_and_ticks_go_on_while_it_is_written)
{
    orr_db *db = game_open(NULL, NULL), *copy = open_new(NULL, NULL);
    game_spawn_many(db, MOVER, 2100, NULL);
    const uint64_t hash = test_hash(db);
    EXPECT_OK(orr_dump(db, test_path("dump"),
                       &ORR_INIT(orr_dump_options, .progress = let_a_tick_by, .context = db)));
    EXPECT(orr_current_tick(db) >= 2);
    EXPECT_OK(orr_load(copy, test_path("dump"), NULL));
    EXPECT(test_hash(copy) == hash && orr_current_tick(copy) == 0);
    game_close(copy);
    game_close(db);
}
END_TEST

/* Differences */

typedef struct difference {
    orr_entity entity;
    uint32_t kind;
    orr_component component;
    int32_t before, after; /* Of Health, or 0. */
} difference;

typedef struct differences {
    difference items[1024];
    size_t count;
} differences;

static bool note_difference(void *context, const orr_log_change *change)
{
    differences *found = context;
    const bool is_health = change->component == HEALTH;
    EXPECT(found->count < LENGTH(found->items) && change->record == NULL);
    found->items[found->count++] =
        (difference){change->entity, change->kind, change->component,
                     is_health && change->before != NULL ? *(const int32_t *)change->before : 0,
                     is_health && change->after != NULL ? *(const int32_t *)change->after : 0};
    return true;
}

/* Changes a Mover, or only seems to, and notes what should be found. */
static void plant(orr_db *db, test_rng *rng, orr_entity entity, differences *planted)
{
    difference *next = planted->items + planted->count;
    const int32_t health = (int32_t)test_below(rng, 99);
    orr_txn *txn = game_begin(db);
    switch (test_below(rng, 9)) {
    case 0:
        EXPECT_OK(orr_set(txn, entity, HEALTH, &health, sizeof health));
        *next++ = (difference){entity, ORR_CHANGE_SET, HEALTH, 100, health};
        break;
    case 1:
        EXPECT_OK(orr_add(txn, entity, FROZEN, NULL, 0));
        EXPECT_OK(orr_remove(txn, entity, HEALTH));
        *next++ = (difference){entity, ORR_CHANGE_REMOVE, HEALTH, 100, 0};
        *next++ = (difference){entity, ORR_CHANGE_ADD, FROZEN, 0, 0};
        break;
    case 2:
        EXPECT_OK(orr_disable(txn, entity));
        *next++ = (difference){entity, ORR_CHANGE_DISABLE, 0, 0, 0};
        break;
    case 3:
        EXPECT_OK(orr_destroy(txn, entity, 0));
        *next++ = (difference){entity, ORR_CHANGE_DESTROY, 0, 0, 0};
        *next++ = (difference){entity, ORR_CHANGE_DESTROY, POSITION, 0, 0};
        *next++ = (difference){entity, ORR_CHANGE_DESTROY, VELOCITY, 0, 0};
        *next++ = (difference){entity, ORR_CHANGE_DESTROY, HEALTH, 100, 0};
        break;
    case 4:
        game_write(db, WRITE_BY_ID, entity, VELOCITY, (const float[]){0, -0.0f, 0});
        *next++ = (difference){entity, ORR_CHANGE_SET, VELOCITY, 0, 0};
        break;
    case 5:
        EXPECT_OK(orr_set(txn, entity, HEALTH, &(int32_t){100}, sizeof health));
        break;
    default:
        break;
    }
    game_commit(txn);
    planted->count = (size_t)(next - planted->items);
}

START_TEST(the_differences_are_exactly_those_that_were_planted)
{
    static differences planted, found;
    orr_entity movers[200];
    for (size_t round = 0; round < test_scale(3); round++) {
        test_rng rng = test_rng_start(round);
        orr_db *before = game_open(NULL, NULL);
        game_spawn_many(before, MOVER, LENGTH(movers), movers);
        orr_db *after = copy_by_dump(before, NULL);
        planted.count = found.count = 0;
        for (size_t at = 0; at < LENGTH(movers); at++) {
            plant(after, &rng, movers[at], &planted);
        }
        /* It takes the slot of one that was destroyed. */
        const orr_entity node = game_spawn(after, NODE);
        planted.items[planted.count++] = (difference){node, ORR_CHANGE_SPAWN, 0, 0, 0};
        planted.items[planted.count++] =
            (difference){node, ORR_CHANGE_SPAWN, ORR_LOCAL_TRANSFORM, 0, 0};
        EXPECT_OK(orr_visit_differences(before, after, note_difference, &found, NULL));
        EXPECT_EQ(found.count, planted.count);
        EXPECT(memcmp(found.items, planted.items, found.count * sizeof *found.items) == 0);
        EXPECT_EQ(count_differences(after, before), planted.count);
        game_close(after);
        game_close(before);
    }
}
END_TEST

START_TEST(two_towns_differ_exactly_if_their_hashes_do)
{
    static town run;
    size_t same = 0;
    town_attach(&run, open_new(NULL, NULL), 9);
    EXPECT_OK(town_migrate(&run));
    for (size_t step = 0; step < test_scale(40); step++) {
        orr_db *before = copy_by_dump(run.db, NULL);
        EXPECT_OK((step % 20 == 19 ? town_migrate
                   : step % 5 == 4 ? town_fence
                   : step % 5 == 3 ? town_write_in_place
                                   : town_transact)(&run));
        const bool is_same = test_hash(before) == test_hash(run.db);
        EXPECT_EQ(count_differences(before, run.db) == 0, is_same);
        same += is_same;
        EXPECT_OK(orr_close(before));
    }
    EXPECT(same > 0 && same < test_scale(40));
    game_close(run.db);
}
END_TEST

/* Faults */

static void count_entry(void *count, const char *name)
{
    *(size_t *)count += strstr(name, "partial") != NULL;
}

static void expect_no_partial_file(void)
{
    size_t count = 0;
    test_folder_each(test_path("."), count_entry, &count);
    EXPECT_EQ(count, 0);
}

/* A few entities of the town's schema, which has every feature. */
static orr_db *open_small_town(test_allocator *allocator)
{
    static town run;
    town_attach(&run, open_new(NULL, allocator), 3);
    EXPECT_OK(town_migrate(&run));
    while (run.now.count < 4) {
        EXPECT_OK(town_transact(&run));
    }
    return run.db;
}

START_TEST(any_allocation_may_fail_with_nothing_left_behind)
{
    static test_allocator allocator;
    const char *path = test_path("dump");
    orr_db *db = open_small_town(&allocator), *target = open_new(NULL, &allocator);
    EXPECT_OK(_i == 0 ? ORR_OK : orr_dump(db, path, NULL));
    /* The long run leaves none out. */
    const size_t stride = test_scale(1) > 1 ? 1 : 3;
    size_t failures = 0, count = 0;
    for (orr_status status = ORR_NO_MEMORY; status != ORR_OK; failures++) {
        allocator.fail_at = allocator.calls + 1 + failures * stride;
        status = _i == 0   ? orr_dump(db, path, NULL)
                 : _i == 1 ? orr_load(target, path, NULL)
                           : orr_visit_differences(target, db, count_change, &count, NULL);
        allocator.fail_at = 0;
        if (status != ORR_OK) {
            EXPECT_STATUS(status, ORR_NO_MEMORY);
            EXPECT_EQ(test_file_exists(path), _i != 0);
            expect_empty(target);
        }
    }
    EXPECT(failures > 20);
    expect_no_partial_file();
    EXPECT_OK(_i == 1 ? ORR_OK : orr_load(target, path, NULL));
    EXPECT(test_hash(target) == test_hash(db));
    game_close(target);
    game_close(db);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

static bool stop_at_zero(void *left, uint64_t done, uint64_t total)
{
    EXPECT(done <= total && total > 0);
    return (*(size_t *)left)-- > 0;
}

START_TEST(each_can_be_cancelled_at_any_report)
{
    const char *path = test_path("dump");
    orr_db *db = game_open(NULL, NULL), *target = open_new(NULL, NULL);
    game_spawn_many(db, PLAYER, 1, NULL);
    game_spawn_many(db, NODE, 4200, NULL);
    size_t left, count = 0;
    const orr_dump_options options =
        ORR_INIT(orr_dump_options, .progress = stop_at_zero, .context = &left);
    for (int job = 0; job < 3; job++) {
        size_t reports = 0;
        for (orr_status status = ORR_CANCELLED; status != ORR_OK; reports++) {
            EXPECT_STATUS(status, ORR_CANCELLED);
            EXPECT_EQ(test_file_exists(path), job > 0);
            expect_empty(target);
            left = reports;
            status = job == 0   ? orr_dump(db, path, &options)
                     : job == 1 ? orr_visit_differences(target, db, count_change, &count, &options)
                                : orr_load(target, path, &options);
        }
        EXPECT(reports > 2);
    }
    expect_no_partial_file();
    game_close(target);
    game_close(db);
}
END_TEST

START_TEST(a_dump_that_meets_a_bad_disk_leaves_the_older_one)
{
    const char *path = test_path("out/dump");
    orr_db *db = game_open(NULL, NULL);
    EXPECT_REFUSED(orr_dump(db, path, NULL), ORR_NOT_FOUND, "no folder");
    EXPECT_EQ(mkdir(test_path("out"), 0700), 0);
    test_io_skip_flushes();
    test_io_plan(TEST_IO_NONE, 0);
    EXPECT_OK(orr_dump(db, path, NULL));
    const size_t calls = test_io_calls();
    const uint64_t older = test_folder_digest(test_path("out"));
    game_spawn(db, MOVER);
    /* The last call flushes the folder, when the new dump has its name. */
    for (size_t call = 1; call < calls; call++) {
        test_io_plan(call % 2 ? TEST_IO_FAIL_ONCE : TEST_IO_DISK_FULL, call);
        EXPECT_STATUS(orr_dump(db, path, NULL), call % 2 ? ORR_IO : ORR_FULL);
        EXPECT(test_folder_digest(test_path("out")) == older);
    }
    test_io_plan(TEST_IO_NONE, 0);
    EXPECT_OK(orr_dump(db, path, NULL));
    EXPECT(calls > 10 && test_folder_digest(test_path("out")) != older);
    game_close(db);
}
END_TEST

START_TEST(a_dump_replaces_no_other_file_nor_one_that_is_being_edited)
{
    orr_db *db = game_open(test_path("db"), NULL);
    struct stat about;
    EXPECT_REFUSED(orr_dump(db, test_path("db/catalog.sqlite"), NULL), ORR_EXISTS, "not a dump");
    EXPECT_STATUS(orr_dump(db, test_path("db/data.mdb"), NULL), ORR_EXISTS);
    EXPECT_STATUS(orr_dump(db, test_path("db"), NULL), ORR_EXISTS);
    EXPECT_OK(orr_dump(db, test_path("dump"), NULL));
    EXPECT_EQ(chmod(test_path("dump"), 0600), 0);
    EXPECT_OK(orr_dump(db, test_path("dump"), NULL));
    EXPECT(stat(test_path("dump"), &about) == 0 && (about.st_mode & 0777) == 0600);
    test_file_save(test_path("dump-journal"), "x", 1);
    EXPECT_REFUSED(orr_dump(db, test_path("dump"), NULL), ORR_BUSY, "dump-journal");
    expect_no_partial_file();
    game_close(db);
}
END_TEST

static void load_until_killed(void *call)
{
    orr_db *db = open_new(test_path("db"), NULL);
    test_io_plan(TEST_IO_KILL, *(size_t *)call);
    EXPECT_OK(orr_load(db, test_path("dump"), NULL));
    test_io_plan(TEST_IO_NONE, 0);
    EXPECT_OK(orr_close(db));
}

START_TEST(a_load_that_is_killed_leaves_all_or_nothing)
{
    orr_db *source = game_open(NULL, &ORR_INIT(orr_options, .workers = 1));
    game_spawn_many(source, MOVER, 10, NULL);
    game_fence(source);
    EXPECT_OK(orr_dump(source, test_path("dump"), NULL));
    const uint64_t hash = test_hash(source);
    game_close(source);
    size_t left_empty = 0;
    for (size_t call = 1; test_child_wait(test_child_start(load_until_killed, &call));
         call += test_scale(1) > 1 ? 1 : 3) {
        orr_db *db = open_new(test_path("db"), NULL);
        if (test_hash(db) != hash) {
            expect_empty(db);
            left_empty++;
            EXPECT_OK(orr_load(db, test_path("dump"), NULL));
        }
        EXPECT(test_hash(db) == hash && orr_current_tick(db) == 1);
        game_close(db);
        test_remove(test_path("db"));
    }
    EXPECT(left_empty > 1);
}
END_TEST

void test_register(void)
{
    test_add(random_worlds_of_every_type_keep_their_hash_schema_tick_and_next_ids);
    test_add(a_loaded_town_goes_on_as_its_model_does);
    test_add_loop(no_id_of_the_source_is_given_out_again, 2);
    test_add(a_load_reaches_readers_and_followers_and_outlasts_a_crash);
    test_add(only_a_new_database_takes_a_dump);
    test_add(a_dump_is_of_one_moment_and_ticks_go_on_while_it_is_written);
    test_add(the_differences_are_exactly_those_that_were_planted);
    test_add(two_towns_differ_exactly_if_their_hashes_do);
    test_add_loop(any_allocation_may_fail_with_nothing_left_behind, 3);
    test_add(each_can_be_cancelled_at_any_report);
    test_add(a_dump_that_meets_a_bad_disk_leaves_the_older_one);
    test_add(a_dump_replaces_no_other_file_nor_one_that_is_being_edited);
    test_add(a_load_that_is_killed_leaves_all_or_nothing);
}
