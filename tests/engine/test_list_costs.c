/* What lists cost in log and memory, and lists that many threads use at once. */
#include "tests/support/damage.h"
#include "tests/support/log_files.h"
#include "tests/support/town_db.h"

#include <pthread.h>
#include <stdatomic.h>

enum { LEDGER = 4, JOURNAL, PLACE, WALKER = 1 };
enum { LONG = 20000, MOST = 1 << 17 };

static orr_db *db;
static uint64_t numbers[MOST];

/* Ledger is versioned, and Journal single_version. */
static void start(const char *path, orr_options options)
{
    options.struct_size = sizeof options;
    options.flags = ORR_OPEN_CREATE | ORR_OPEN_ASYNC;
    options.workers += options.workers == 0;
    EXPECT_OK(orr_open(path, &options, &db));
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Ledger", .list_max = MOST, FIELDS(FIELD("n", ORR_U64))),
                           RECORD("Journal", .list_max = MOST, .storage = ORR_SINGLE_VERSION,
                                  FIELDS(FIELD("n", ORR_U64))),
                           RECORD("Place", .storage = ORR_SINGLE_VERSION,
                                  FIELDS(FIELD("at", ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC)))),
                   ARCHETYPES(ORR_ARCHETYPE("Walker", NULL, "Ledger", "Journal", "Place")))));
    for (uint64_t at = 0; at < MOST; at++) {
        numbers[at] = at * 0x9e3779b97f4a7c15u;
    }
}

static void append(write_path path, orr_entity entity, orr_component component,
                   const uint64_t *item)
{
    if (path == WRITE_TRANSACTION) {
        orr_txn *txn = game_begin(db);
        EXPECT_OK(orr_list_append(txn, entity, component, item, sizeof *item));
        game_commit(txn);
    } else if (path == WRITE_OWN_BUFFER) {
        orr_commands *commands = town_begin_commands(db);
        EXPECT_OK(orr_commands_list_append(commands, entity, component, item, sizeof *item));
        town_play_expecting(db, commands, ORR_OK);
    } else {
        const town_editor editor = town_edit(db, component);
        EXPECT_OK(orr_batch_list_append(editor.batch, 0, entity, item, sizeof *item));
        town_end_edit(editor);
    }
}

static uint64_t logged_bytes(void)
{
    test_settle(db);
    return test_stats(db).logged_bytes;
}

START_TEST(appending_to_a_long_list_logs_the_change_and_not_the_list)
{
    static const write_path paths[] = {WRITE_TRANSACTION, WRITE_OWN_BUFFER, WRITE_BY_ID};
    enum { APPENDS = 20 };
    const orr_component component = _i < 2 ? LEDGER : JOURNAL;
    start(test_path("db"), (orr_options){0});
    const orr_entity owner = game_spawn(db, WALKER), neighbour = game_spawn(db, WALKER);
    town_put_list(db, owner, component, ORR_LIST(numbers, LONG));
    town_put_list(db, neighbour, component, ORR_LIST(numbers, LONG));
    game_fence(db);
    const uint64_t before = logged_bytes();
    for (size_t at = LONG; at < LONG + APPENDS; at++) {
        append(paths[_i % 3], owner, component, &numbers[at]);
        game_fence(db);
    }
    EXPECT_MSG(logged_bytes() - before < (uint64_t)APPENDS * 600, "%llu bytes",
               (unsigned long long)(logged_bytes() - before));
    test_folder_copy(test_path("db"), test_path("killed"));
    game_close(db);
    db = test_open(test_path("killed"), 0);
    town_expect_list(db, owner, component, ORR_LIST(numbers, LONG + APPENDS));
    town_expect_list(db, neighbour, component, ORR_LIST(numbers, LONG));
    game_close(db);
}
END_TEST

START_TEST(a_queue_that_drops_its_oldest_item_logs_little)
{
    start(test_path("db"), (orr_options){0});
    const orr_entity owner = game_spawn(db, WALKER);
    town_put_list(db, owner, LEDGER, ORR_LIST(numbers, LONG));
    const uint64_t before = logged_bytes();
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_list_remove(txn, owner, LEDGER, 0, 1));
    EXPECT_OK(orr_list_append(txn, owner, LEDGER, &numbers[LONG], sizeof *numbers));
    game_commit(txn);
    EXPECT(logged_bytes() - before < 600);
    town_expect_list(db, owner, LEDGER, ORR_LIST(numbers + 1, LONG));
    game_close(db);
}
END_TEST

START_TEST(a_list_of_the_largest_size_is_stored_and_read_back)
{
    static uint8_t bytes[ORR_MAX_LIST_BYTES];
    orr_component blob;
    db = test_open(test_path("db"), ORR_OPEN_CREATE | ORR_OPEN_ASYNC);
    EXPECT_OK(
        orr_register(db, SCHEMA(RECORDS(ORR_BYTES("Blob", ORR_MAX_LIST_BYTES, .id = &blob)))));
    const orr_entity owner = game_spawn(db, 0);
    bytes[0] = bytes[sizeof bytes - 1] = 7;
    town_put_list(db, owner, blob, ORR_LIST(bytes, sizeof bytes));
    db = town_reopen(db);
    town_expect_list(db, owner, blob, ORR_LIST(bytes, sizeof bytes));
    game_close(db);
}
END_TEST

static uint64_t settled_memory(void)
{
    for (int fence = 0; fence < 8; fence++) {
        game_fence(db);
    }
    return test_stats(db).memory_bytes;
}

static void fill(const orr_entity *entities, size_t count, orr_component component, size_t length)
{
    orr_txn *txn = game_begin(db);
    for (size_t at = 0; at < count; at++) {
        EXPECT_OK(town_try_put_list(txn, entities[at], component, ORR_LIST(numbers, length)));
    }
    game_commit(txn);
}

START_TEST(the_memory_of_lists_returns_when_they_are_emptied_removed_or_destroyed)
{
    enum { COUNT = 2000, LENGTH = 500 };
    static orr_entity entities[COUNT];
    const orr_component component = _i % 2 ? JOURNAL : LEDGER;
    start(NULL, (orr_options){0});
    game_spawn_many(db, WALKER, COUNT, entities);
    const uint64_t empty = settled_memory();
    for (size_t length = 1; length < LENGTH; length *= 3) {
        fill(entities, COUNT, component, length);
    }
    fill(entities, COUNT, component, LENGTH);
    const uint64_t full = settled_memory(), items = sizeof *numbers * COUNT * LENGTH;
    EXPECT_MSG(full > empty + items && full < empty + 3 * items, "%llu", (unsigned long long)full);
    orr_txn *txn = game_begin(db);
    for (size_t at = 0; at < COUNT; at++) {
        EXPECT_OK(_i < 2   ? orr_list_remove(txn, entities[at], component, 0, ORR_LIST_END)
                  : _i < 4 ? orr_remove(txn, entities[at], component)
                           : orr_destroy(txn, entities[at], 0));
    }
    game_commit(txn);
    EXPECT_MSG(settled_memory() < empty + items / 4, "%llu of %llu bytes stay",
               (unsigned long long)(settled_memory() - empty), (unsigned long long)(full - empty));
    game_close(db);
}
END_TEST

START_TEST(endless_edits_take_no_more_memory_than_the_first)
{
    static const write_path paths[] = {WRITE_TRANSACTION, WRITE_OWN_BUFFER, WRITE_BY_ID};
    const orr_component component = _i < 2 ? LEDGER : JOURNAL;
    uint64_t early = 0;
    start(NULL, (orr_options){0});
    const orr_entity owner = game_spawn(db, WALKER);
    for (size_t round = 0; round < 400; round++) {
        town_put_list(db, owner, component, ORR_LIST(numbers, 1000 + round % 20 * 100));
        append(paths[_i % 3], owner, component, numbers);
        game_fence(db);
        early = round == 39 ? test_stats(db).memory_bytes : early;
    }
    EXPECT(test_stats(db).memory_bytes < early + 100000);
    game_close(db);
}
END_TEST

START_TEST(old_lists_count_against_the_history)
{
    enum { CAP = 1 << 20 };
    start(NULL, (orr_options){.history_bytes = CAP});
    const orr_entity owner = game_spawn(db, WALKER);
    town_put_list(db, owner, LEDGER, ORR_LIST(numbers, LONG));
    const uint64_t before = settled_memory();
    orr_txn *readers[40];
    for (size_t round = 0; round < LENGTH(readers); round++) {
        readers[round] = game_begin(db);
        town_put_list(db, owner, LEDGER, ORR_LIST(numbers + 1 + round, LONG));
        EXPECT(test_stats(db).history_bytes <= CAP);
        EXPECT(round > 0 || test_stats(db).history_bytes >= LONG * sizeof *numbers);
    }
    EXPECT(settled_memory() < before + (uint64_t)2 * CAP);
    EXPECT_STATUS(orr_get(readers[0], owner, LEDGER, &(orr_list){0}, sizeof(orr_list)),
                  ORR_TOO_OLD);
    town_expect_list_in(readers[39], owner, LEDGER, ORR_LIST(numbers + 39, LONG));
    game_close(db);
}
END_TEST

START_TEST(items_outlast_the_snapshot_that_they_were_read_from)
{
    start(NULL, (orr_options){.history_bytes = 1 << 18});
    const orr_entity owner = game_spawn(db, WALKER);
    town_put_list(db, owner, LEDGER, ORR_LIST(numbers, LONG));
    orr_txn *reader = game_begin(db);
    const orr_list read = town_get_list(reader, owner, LEDGER);
    for (size_t round = 1; round < 10; round++) {
        orr_txn *later = game_begin(db);
        town_put_list(db, owner, LEDGER, ORR_LIST(numbers + round, LONG));
        game_fence(db);
        (void)later; /* Left open, so that each version is kept. */
    }
    EXPECT_STATUS(orr_get(reader, owner, LEDGER, NULL, 0), ORR_TOO_OLD);
    EXPECT(memcmp(read.items, numbers, LONG * sizeof *numbers) == 0);
    game_close(db);
}
END_TEST

/* Threads. Every list is always a start of `numbers`. */

enum { WALKERS = 3000, LONGEST = 9 };

static orr_entity walkers[WALKERS];
static atomic_bool is_over;

static void expect_counting(orr_list list)
{
    EXPECT(list.count <= LONGEST &&
           (list.count == 0 || memcmp(list.items, numbers, list.count * sizeof *numbers) == 0));
}

static void count_on(orr_batch *batch, void *context)
{
    (void)context;
    const orr_list *journals = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const orr_entity entity = orr_batch_entities(batch)[row];
        const size_t count = journals[row].count, removed = count == LONGEST ? count : 0;
        const uint64_t *next = &numbers[count - removed];
        EXPECT_OK(orr_batch_list_splice(batch, 0, entity, count - removed, removed, next, 8));
        EXPECT_EQ(journals[row].count, count - removed + 1);
        expect_counting(journals[row]);
        EXPECT_OK(orr_commands_list_splice(orr_batch_commands(batch), entity, LEDGER,
                                           count - removed, removed, next, 8));
    }
}

static bool count_on_in_join(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)matches;
    count_on(batch, context);
    return true;
}

static void read_batch(orr_batch *batch, void *context)
{
    (void)context;
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        expect_counting(((const orr_list *)orr_batch_read(batch, 0))[row]);
        expect_counting(((const orr_list *)orr_batch_read(batch, 1))[row]);
    }
}

static void *read_lists(void *context)
{
    orr_query *query = QUERY(db, {JOURNAL, ORR_READ}, {LEDGER, ORR_READ});
    for (size_t round = context != NULL; !is_over; round++) {
        orr_txn *txn = game_begin(db);
        const orr_list journal = town_get_list(txn, walkers[round % WALKERS], JOURNAL);
        const orr_list ledger = town_get_list(txn, walkers[round % WALKERS], LEDGER);
        orr_txn *other = round % 2 ? game_begin(db) : NULL;
        game_iterate(query, other, read_batch, NULL);
        orr_txn_rollback(other);
        expect_counting(journal);
        expect_counting(ledger);
        orr_txn_rollback(txn);
    }
    return NULL;
}

START_TEST(workers_edit_lists_in_place_in_systems_and_joins_beside_readers)
{
    const size_t ticks = test_scale(12);
    pthread_t readers[2];
    start(test_path("db"), (orr_options){.workers = 4, .journal_bytes = 200000});
    game_spawn_many(db, WALKER, WALKERS, walkers);
    orr_query *query = QUERY(db, {JOURNAL, ORR_WRITE});
    EXPECT_OK(orr_system_add(db, SYSTEM("count", .chunk = count_on, TERMS({JOURNAL, ORR_WRITE}))));
    orr_txn *txn = game_begin(db);
    for (size_t at = 0; at < WALKERS; at++) {
        EXPECT_OK(orr_set(txn, walkers[at], PLACE, (float[]){(float)at, 0}, sizeof(float[2])));
    }
    game_commit(txn);
    game_fence(db);
    for (size_t at = 0; at < LENGTH(readers); at++) {
        EXPECT_EQ(pthread_create(&readers[at], NULL, read_lists, at == 0 ? NULL : db), 0);
    }
    for (size_t tick = 0; tick < ticks; tick++) {
        EXPECT_OK(orr_join(query, &ORR_INIT(orr_join_desc, .component = PLACE, .radius = 1),
                           count_on_in_join, NULL));
        EXPECT_OK(orr_sync(db, NULL));
        EXPECT_OK(orr_frame(db, 1.0 / 30, NULL));
    }
    is_over = true;
    for (size_t at = 0; at < LENGTH(readers); at++) {
        EXPECT_EQ(pthread_join(readers[at], NULL), 0);
    }
    const size_t length = (2 * ticks - 1) % LONGEST + 1;
    const uint64_t hash = test_hash(db);
    test_settle(db);
    test_folder_copy(test_path("db"), test_path("killed"));
    game_close(db);
    db = test_open(test_path("killed"), 0);
    EXPECT(test_hash(db) == hash);
    for (size_t at = 0; at < WALKERS; at++) {
        town_expect_list(db, walkers[at], JOURNAL, ORR_LIST(numbers, length));
        town_expect_list(db, walkers[at], LEDGER, ORR_LIST(numbers, length));
    }
    game_close(db);
}
END_TEST

START_TEST(an_iteration_keeps_its_versioned_lists_while_commits_replace_them)
{
    orr_batch *batch;
    start(NULL, (orr_options){0});
    const orr_entity owner = game_spawn(db, WALKER);
    town_put_list(db, owner, LEDGER, ORR_LIST(numbers, 3));
    EXPECT_OK(orr_batch_open(QUERY(db, {LEDGER, ORR_READ}), NULL, &batch));
    EXPECT(orr_batch_next(batch));
    for (size_t count = 3; count < 100; count++) {
        append(WRITE_TRANSACTION, owner, LEDGER, &numbers[count]);
        town_expect_list(db, owner, LEDGER, ORR_LIST(numbers, count + 1));
    }
    town_put_list(db, owner, LEDGER, ORR_LIST(numbers + 5, 3));
    const orr_list *seen = orr_batch_read(batch, 0);
    EXPECT_EQ(seen->count, 3);
    expect_counting(*seen);
    EXPECT_OK(orr_batch_close(batch));
    game_fence(db);
    town_expect_list(db, owner, LEDGER, ORR_LIST(numbers + 5, 3));
    game_close(db);
}
END_TEST

START_TEST(appends_do_not_charge_the_history_for_the_items_that_stay)
{
    start(NULL, (orr_options){0});
    const orr_entity owner = game_spawn(db, WALKER);
    town_put_list(db, owner, LEDGER, ORR_LIST(numbers, LONG));
    orr_txn *reader = game_begin(db);
    /* This moves the list to a block with room to spare. */
    EXPECT_OK(orr_list_append(reader, owner, LEDGER, numbers + LONG, LONG / 2 * sizeof *numbers));
    game_commit(reader);
    reader = game_begin(db);
    const uint64_t before = test_stats(db).history_bytes;
    for (size_t at = 0; at < 20; at++) {
        append(WRITE_TRANSACTION, owner, LEDGER, &numbers[at]);
    }
    EXPECT(test_stats(db).history_bytes < before + LONG * sizeof *numbers);
    town_expect_list_in(reader, owner, LEDGER, ORR_LIST(numbers, LONG + LONG / 2));
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add_loop(appending_to_a_long_list_logs_the_change_and_not_the_list, 5);
    test_add(a_queue_that_drops_its_oldest_item_logs_little);
    test_add(a_list_of_the_largest_size_is_stored_and_read_back);
    test_add_loop(the_memory_of_lists_returns_when_they_are_emptied_removed_or_destroyed, 6);
    test_add_loop(endless_edits_take_no_more_memory_than_the_first, 5);
    test_add(old_lists_count_against_the_history);
    test_add(items_outlast_the_snapshot_that_they_were_read_from);
    test_add(workers_edit_lists_in_place_in_systems_and_joins_beside_readers);
    test_add(an_iteration_keeps_its_versioned_lists_while_commits_replace_them);
    test_add(appends_do_not_charge_the_history_for_the_items_that_stay);
}
