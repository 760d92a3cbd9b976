/* Bad arguments to the calls of txn.h, database.h and inspect.h: a status that names the cause, and
 * nothing changed. */
#include "tests/support/allocator.h"
#include "tests/support/sample_db.h"

#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#define EXPECT_INVALID(call, words) EXPECT_REFUSED(call, ORR_INVALID, words)

static orr_db *db;
static orr_txn *txn;
static orr_entity trader;
static sample_value value;
static uint64_t hash;

static void start(void)
{
    db = sample_open(NULL, NULL);
    trader = sample_spawn_now(db, TRADER, 10);
    value = sample_value_of(3);
    hash = test_hash(db);
    txn = sample_begin(db, 0);
}

static void expect_nothing_staged(void)
{
    const uint64_t commits = test_stats(db).commits;
    sample_commit(txn);
    EXPECT_EQ(test_stats(db).commits, commits);
    EXPECT(test_hash(db) == hash);
    sample_close(db);
}

START_TEST(a_null_transaction_is_refused)
{
    orr_entity entity;
    size_t count;
    EXPECT_INVALID(orr_txn_commit(NULL, NULL), "`txn`");
    EXPECT_INVALID(orr_spawn(NULL, 0, &entity), "`txn`");
    EXPECT_INVALID(orr_spawn_many(NULL, 0, 1, NULL, 0, NULL), "`txn`");
    EXPECT_INVALID(orr_destroy(NULL, 1, 0), "`txn`");
    EXPECT_INVALID(orr_add(NULL, 1, PURSE, NULL, 0), "`txn`");
    EXPECT_INVALID(orr_remove(NULL, 1, PURSE), "`txn`");
    EXPECT_INVALID(orr_set(NULL, 1, PURSE, &value, sizeof value), "`txn`");
    EXPECT_INVALID(orr_get(NULL, 1, PURSE, &value, sizeof value), "`txn`");
    EXPECT_INVALID(orr_components_of(NULL, 1, NULL, 0, &count), "`txn`");
    orr_txn_rollback(NULL);
}
END_TEST

static orr_status do_nothing(void *context, orr_txn *lent)
{
    (void)context, (void)lent;
    return ORR_OK;
}

static void count_archetype(void *context, const orr_archetype_stats *stats)
{
    *(uint64_t *)context += stats->entities * (stats->named == TRADER);
}

static bool count_entry(void *context, uint32_t level, const double *min, const double *max,
                        orr_entity entity)
{
    *(uint64_t *)context += level == 0 && entity == trader && min[0] <= 10 && max[0] >= 10;
    return true;
}

START_TEST(a_null_database_is_refused)
{
    EXPECT_INVALID(orr_txn_begin(NULL, NULL, &txn), "`db`");
    EXPECT_INVALID(orr_transact(NULL, NULL, do_nothing, NULL, NULL), "`db`");
    EXPECT_INVALID(orr_refresh(NULL), "`db`");
    EXPECT_INVALID(orr_wait_durable(NULL, 0), "`db`");
    EXPECT_INVALID(orr_health(NULL), "`db`");
    EXPECT_INVALID(orr_backup(NULL, test_path("backup")), "`db`");
    EXPECT_INVALID(orr_get_stats(NULL, &ORR_INIT(orr_stats)), "`db`");
    EXPECT_INVALID(orr_get_recovery(NULL, &ORR_INIT(orr_recovery)), "`db`");
    EXPECT_INVALID(orr_visit_archetypes(NULL, count_archetype, NULL), "`db`");
    EXPECT_INVALID(orr_get_tree_stats(NULL, SPOT, &ORR_INIT(orr_tree_stats)), "`db`");
    EXPECT_INVALID(orr_visit_tree(NULL, SPOT, count_entry, NULL), "`db`");
    EXPECT_INVALID(orr_hash(NULL, &hash), "`db`");
    EXPECT_INVALID(orr_check(NULL, NULL, NULL), "`db`");
    EXPECT_EQ(orr_durable_sequence(NULL), 0);
    EXPECT_OK(orr_close(NULL));
}
END_TEST

START_TEST(bad_arguments_to_a_database_are_refused)
{
    start();
    EXPECT_INVALID(orr_txn_begin(db, NULL, NULL), "`txn`");
    EXPECT_INVALID(orr_transact(db, NULL, NULL, NULL, NULL), "`body`");
    EXPECT_INVALID(orr_wait_durable(db, test_stats(db).sequence + 1), "no commit");
    EXPECT_INVALID(orr_backup(db, NULL), "`path`");
    EXPECT_INVALID(orr_get_stats(db, NULL), "`stats`");
    EXPECT_INVALID(orr_get_stats(db, &(orr_stats){0}), "ORR_INIT");
    EXPECT_INVALID(orr_get_recovery(db, NULL), "`recovery`");
    EXPECT_INVALID(orr_get_recovery(db, &(orr_recovery){0}), "ORR_INIT");
    EXPECT_INVALID(orr_visit_archetypes(db, NULL, NULL), "`callback`");
    EXPECT_INVALID(orr_get_tree_stats(db, SPOT, NULL), "`stats`");
    EXPECT_INVALID(orr_get_tree_stats(db, SPOT, &(orr_tree_stats){0}), "ORR_INIT");
    EXPECT_REFUSED(orr_get_tree_stats(db, PURSE, &ORR_INIT(orr_tree_stats)), ORR_NOT_FOUND,
                   "Purse");
    EXPECT_INVALID(orr_visit_tree(db, SPOT, NULL, NULL), "`callback`");
    EXPECT_STATUS(orr_visit_tree(db, UINT32_MAX, count_entry, NULL), ORR_NOT_FOUND);
    EXPECT_INVALID(orr_hash(db, NULL), "`hash`");
    EXPECT_STATUS(orr_backup(db, test_path("missing/backup")), ORR_NOT_FOUND);
    EXPECT_OK(orr_backup(db, test_path("backup")));
    EXPECT_STATUS(orr_backup(db, test_path("backup")), ORR_EXISTS);
    expect_nothing_staged();
}
END_TEST

START_TEST(inspection_describes_the_database)
{
    start();
    uint64_t seen = 0;
    EXPECT_OK(orr_visit_archetypes(db, count_archetype, &seen));
    EXPECT_OK(orr_visit_tree(db, SPOT, count_entry, &seen));
    EXPECT_EQ(seen, 2);
    struct {
        orr_stats stats;
        uint64_t of_a_later_release;
    } longer = {{.struct_size = sizeof longer}, 7};
    EXPECT_OK(orr_get_stats(db, &longer.stats));
    EXPECT(longer.stats.entities == 1 && longer.stats.snapshots == 1);
    EXPECT_EQ(longer.of_a_later_release, 0);
    orr_stats shorter = {.struct_size = offsetof(orr_stats, entities), .entities = 7};
    EXPECT_OK(orr_get_stats(db, &shorter));
    EXPECT(shorter.sequence == 1 && shorter.entities == 7);
    EXPECT_EQ(orr_durable_sequence(db), 1);
    EXPECT_OK(orr_wait_durable(db, 1));
    EXPECT_OK(orr_health(db));
    EXPECT_OK(orr_refresh(db));
    expect_nothing_staged();
}
END_TEST

START_TEST(bad_options_open_and_make_nothing)
{
    const uint32_t create = ORR_OPEN_CREATE;
    const struct {
        orr_options options;
        orr_status status;
        const char *words;
    } cases[] = {
        {{.flags = create}, ORR_INVALID, "ORR_INIT"},
        {ORR_INIT(orr_options, .flags = create | 64), ORR_INVALID, "0x40"},
        {ORR_INIT(orr_options, .flags = create | ORR_OPEN_READ_ONLY), ORR_INVALID, "read-only"},
        {ORR_INIT(orr_options, .flags = create, .allocate = test_allocate), ORR_INVALID, "release"},
        {ORR_INIT(orr_options, .flags = create, .workers = UINT32_MAX), ORR_LIMIT, "workers"},
        {ORR_INIT(orr_options, .flags = create, .max_lag = -2), ORR_INVALID, "max_lag"},
        {ORR_INIT(orr_options, .flags = create, .fixed_step = NAN), ORR_INVALID, "fixed_step"},
        {ORR_INIT(orr_options, .flags = create, .fixed_step = -1), ORR_INVALID, "fixed_step"},
        {ORR_INIT(orr_options, .flags = create, .vector_path = 99), ORR_INVALID, "vector"},
        {ORR_INIT(orr_options), ORR_NOT_FOUND, test_path("db")},
        {ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY), ORR_NOT_FOUND, test_path("db")}};
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
        db = (orr_db *)&hash;
        EXPECT_REFUSED(orr_open(test_path("db"), &cases[at].options, &db), cases[at].status,
                       cases[at].words);
        EXPECT(db == NULL && stat(test_path("db"), &(struct stat){0}) != 0);
    }
    char path[1024];
    snprintf(path, sizeof path, "%s/%0250d", test_path("."), 1);
    EXPECT_EQ(mkdir(path, 0700), 0);
    snprintf(path, sizeof path, "%s/%0250d/%0250d", test_path("."), 1, 2);
    EXPECT_REFUSED(orr_open(path, &ORR_INIT(orr_options, .flags = create), &db), ORR_LIMIT, "488");
    EXPECT(stat(path, &(struct stat){0}) != 0);
    EXPECT_INVALID(orr_open(NULL, NULL, NULL), "`db`");
    EXPECT_INVALID(orr_open(NULL, &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY), &db),
                   "read-only");
    EXPECT(orr_open("", &ORR_INIT(orr_options, .flags = create), &db) != ORR_OK);
}
END_TEST

START_TEST(bad_transaction_options_are_refused)
{
    const orr_txn_options cases[] = {
        {0},
        ORR_INIT(orr_txn_options, .flags = ORR_OPEN_ASYNC),
        ORR_INIT(orr_txn_options, .flags = ORR_TXN_DURABLE | ORR_TXN_ASYNC)};
    start();
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
        orr_txn *refused = txn;
        EXPECT_STATUS(orr_txn_begin(db, &cases[at], &refused), ORR_INVALID);
        EXPECT(refused == NULL);
        EXPECT_STATUS(orr_transact(db, &cases[at], do_nothing, NULL, NULL), ORR_INVALID);
    }
    expect_nothing_staged();
}
END_TEST

START_TEST(ids_that_name_nothing_are_refused)
{
    start();
    const orr_entity entities[] = {ORR_NONE,   trader + 1,          trader | (orr_entity)1 << 32,
                                   UINT32_MAX, trader | 1ull << 63, UINT64_MAX << 32,
                                   UINT64_MAX};
    for (size_t at = 0; at < sizeof entities / sizeof *entities; at++) {
        const orr_entity entity = entities[at];
        EXPECT_REFUSED(orr_destroy(txn, entity, 0), ORR_NO_ENTITY, "not alive");
        EXPECT_STATUS(orr_add(txn, entity, FLAG, NULL, 0), ORR_NO_ENTITY);
        EXPECT_STATUS(orr_remove(txn, entity, PURSE), ORR_NO_ENTITY);
        EXPECT_STATUS(orr_set(txn, entity, PURSE, &value, sizeof value), ORR_NO_ENTITY);
        EXPECT_STATUS(orr_get(txn, entity, PURSE, &value, sizeof value), ORR_NO_ENTITY);
        EXPECT(!sample_is_alive(txn, entity));
    }
    const uint32_t unknown[] = {0, SAMPLE_COMPONENT_END, ORR_MAX_COMPONENTS + 1, UINT32_MAX};
    for (size_t at = 0; at < sizeof unknown / sizeof *unknown; at++) {
        const orr_values column = {unknown[at], sizeof value, &value};
        EXPECT_REFUSED(orr_add(txn, trader, unknown[at], NULL, 0), ORR_NOT_FOUND, "no component");
        EXPECT_STATUS(orr_remove(txn, trader, unknown[at]), ORR_NOT_FOUND);
        EXPECT_STATUS(orr_set(txn, trader, unknown[at], &value, sizeof value), ORR_NOT_FOUND);
        EXPECT_STATUS(orr_get(txn, trader, unknown[at], NULL, 0), ORR_NOT_FOUND);
        EXPECT_STATUS(orr_spawn_many(txn, TRADER, 1, &column, 1, NULL), ORR_NOT_FOUND);
        EXPECT_REFUSED(orr_spawn(txn, unknown[at] | 64, NULL), ORR_NOT_FOUND, "no archetype");
    }
    expect_nothing_staged();
}
END_TEST

START_TEST(bad_values_and_components_are_refused)
{
    start();
    const sample_value lost = {.at = {NAN, 0}};
    const sample_value far = {.at = {0, INFINITY}};
    orr_component components[2] = {0};
    size_t count;
    EXPECT_INVALID(orr_set(txn, trader, PURSE, &value, sizeof value - 1), "16 bytes, not 15");
    EXPECT_INVALID(orr_set(txn, trader, PURSE, NULL, sizeof value), "NULL");
    EXPECT_INVALID(orr_set(txn, trader, PURSE, NULL, 0), "Purse");
    EXPECT_INVALID(orr_set(txn, trader, SPOT, &lost, sizeof lost), "Spot.at");
    EXPECT_INVALID(orr_add(txn, trader, SITE, &far, sizeof far), "Site.at");
    EXPECT_INVALID(orr_add(txn, trader, SITE, &value, 0), "Site");
    EXPECT_INVALID(orr_add(txn, trader, FLAG, &value, sizeof value), "Flag");
    EXPECT_INVALID(orr_get(txn, trader, PURSE, &value, SIZE_MAX), "Purse");
    EXPECT_INVALID(orr_get(txn, trader, PURSE, NULL, sizeof value), "NULL");
    EXPECT_INVALID(orr_destroy(txn, trader, 2), "flags");
    EXPECT_INVALID(orr_add(txn, trader, ORR_PARENT, &trader, sizeof trader), "reparenting");
    EXPECT_INVALID(orr_remove(txn, trader, ORR_LOCAL_TO_WORLD), "LocalTransform");
    EXPECT_REFUSED(orr_add(txn, trader, PURSE, NULL, 0), ORR_EXISTS, "Purse");
    EXPECT_REFUSED(orr_remove(txn, trader, BODY), ORR_NO_COMPONENT, "Body");
    EXPECT_REFUSED(orr_set(txn, trader, BODY, &value, sizeof value), ORR_NO_COMPONENT, "Body");
    EXPECT_REFUSED(orr_get(txn, trader, BODY, NULL, 0), ORR_NO_COMPONENT, "Body");
    EXPECT_STATUS(orr_components_of(txn, trader, components, 1, &count), ORR_OVERFLOW);
    EXPECT(count == 2 && components[0] == PURSE && components[1] == 0);
    expect_nothing_staged();
}
END_TEST

START_TEST(a_bad_batch_of_spawns_is_refused_whole)
{
    start();
    const sample_value values[] = {value, value, {.at = {NAN, 0}}};
    const orr_values spots[] = {{SPOT, sizeof value, values}, {SPOT, sizeof value, values}};
    EXPECT_INVALID(orr_spawn_many(txn, TRADER, 3, spots, 1, NULL), "Spot.at");
    EXPECT_INVALID(orr_spawn_many(txn, TRADER, 2, spots, 2, NULL), "two columns");
    EXPECT_INVALID(orr_spawn_many(txn, TRADER, 2, NULL, 1, NULL), "`columns`");
    EXPECT_INVALID(orr_spawn_many(txn, TRADER, 2, &(orr_values){SPOT, 16, NULL}, 1, NULL), "NULL");
    EXPECT_INVALID(orr_spawn_many(txn, TRADER, 2, &(orr_values){SPOT, 8, values}, 1, NULL),
                   "not 8");
    EXPECT_REFUSED(orr_spawn_many(txn, WALKER, 2, spots, 1, NULL), ORR_NOT_FOUND, "Spot");
    EXPECT_STATUS(orr_spawn_many(txn, TRADER, SIZE_MAX, NULL, 0, NULL), ORR_LIMIT);
    EXPECT_OK(orr_spawn_many(txn, TRADER, 0, spots, 1, NULL));
    expect_nothing_staged();
}
END_TEST

static void expect_read_only(orr_txn *reader)
{
    EXPECT_REFUSED(orr_spawn(reader, TRADER, NULL), ORR_READ_ONLY, "read");
    EXPECT_STATUS(orr_destroy(reader, trader, 0), ORR_READ_ONLY);
    EXPECT_STATUS(orr_add(reader, trader, FLAG, NULL, 0), ORR_READ_ONLY);
    EXPECT_STATUS(orr_remove(reader, trader, PURSE), ORR_READ_ONLY);
    EXPECT_STATUS(orr_set(reader, trader, PURSE, &value, sizeof value), ORR_READ_ONLY);
    EXPECT_STATUS(orr_reparent(reader, trader, ORR_NONE, 0), ORR_READ_ONLY);
    EXPECT(sample_is_alive(reader, trader));
}

START_TEST(what_only_reads_stages_nothing)
{
    start();
    expect_read_only(sample_begin(db, ORR_TXN_READ_ONLY));
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(sample_query(db, PURSE, ORR_READ), NULL, &batch));
    expect_read_only(orr_batch_txn(batch));
    EXPECT_INVALID(orr_txn_commit(orr_batch_txn(batch), NULL), "lent");
    EXPECT_OK(orr_batch_close(batch));
    EXPECT_OK(orr_backup(db, test_path("backup")));
    orr_db *copy =
        sample_open(test_path("backup"), &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY));
    expect_read_only(sample_begin(copy, 0));
    EXPECT_STATUS(orr_fence(copy, NULL), ORR_READ_ONLY);
    EXPECT_STATUS(orr_refresh(copy), ORR_BUSY);
    sample_close(copy);
    expect_nothing_staged();
}
END_TEST

static orr_status try_to_end(void *context, orr_txn *lent)
{
    (void)context;
    EXPECT_INVALID(orr_txn_commit(lent, NULL), "lent");
    orr_txn_rollback(lent);
    EXPECT_EQ(sample_get(lent, trader, PURSE), 10);
    return ORR_OK;
}

static orr_verdict try_to_change(void *context, orr_entity entity)
{
    EXPECT_INVALID(orr_destroy(txn, entity, 0), "callback");
    EXPECT_INVALID(orr_get(txn, entity, BODY, &value, sizeof value), "in-place");
    return try_to_end(context, txn) == ORR_OK ? ORR_KEEP : ORR_SKIP;
}

START_TEST(a_callback_cannot_end_or_disturb_its_transaction)
{
    start();
    orr_entity found = ORR_NONE;
    EXPECT_OK(orr_transact(db, NULL, try_to_end, NULL, NULL));
    EXPECT_OK(orr_search_radius(txn, SPOT, (double[]){0, 0}, 99,
                                &ORR_INIT(orr_filter, .callback = try_to_change),
                                &ORR_INIT(orr_results, .entities = &found, .capacity = 1)));
    EXPECT_EQ(found, trader);
    expect_nothing_staged();
}
END_TEST

START_TEST(closing_frees_any_number_of_unfinished_transactions)
{
    test_allocator allocator = {0};
    orr_txn *open[200];
    db = sample_open(_i ? test_path("db") : NULL,
                     &ORR_INIT(orr_options, .allocate = test_allocate, .release = test_release,
                               .allocator_context = &allocator));
    for (int at = 0; at < 200; at++) {
        open[at] = sample_begin(db, 0);
        sample_spawn(open[at], HAULER, at);
        EXPECT_EQ(sample_count_between(open[at], SITE, 0, 200), 1);
    }
    for (int at = 0; at < 200; at += 2) {
        orr_txn_rollback(open[at]);
    }
    EXPECT_EQ(test_stats(db).snapshots, 100);
    sample_close(db);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

START_TEST(reserved_members_must_be_zero)
{
    const double origin[2] = {0};
    orr_txn *refused;
    start();
    EXPECT_INVALID(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .reserved = 1), &refused),
                   "`reserved`");
    EXPECT_INVALID(orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "a", .reserved = 1)),
                   "`reserved`");
    EXPECT_INVALID(orr_search_radius(txn, SPOT, origin, 1, &ORR_INIT(orr_filter, .reserved = 1),
                                     &ORR_INIT(orr_results)),
                   "`reserved`");
    EXPECT_INVALID(
        orr_search_radius(txn, SPOT, origin, 1, NULL, &ORR_INIT(orr_results, .reserved = 1)),
        "`reserved`");
    EXPECT_INVALID(
        orr_find_range(txn, PURSE, "amount", NULL, &ORR_INIT(orr_results, .reserved = 1)),
        "`reserved`");
    expect_nothing_staged();
}
END_TEST

void test_register(void)
{
    test_add(a_null_transaction_is_refused);
    test_add(a_null_database_is_refused);
    test_add(bad_arguments_to_a_database_are_refused);
    test_add(inspection_describes_the_database);
    test_add(bad_options_open_and_make_nothing);
    test_add(bad_transaction_options_are_refused);
    test_add(ids_that_name_nothing_are_refused);
    test_add(bad_values_and_components_are_refused);
    test_add(a_bad_batch_of_spawns_is_refused_whole);
    test_add(what_only_reads_stages_nothing);
    test_add(a_callback_cannot_end_or_disturb_its_transaction);
    test_add_loop(closing_frees_any_number_of_unfinished_transactions, 2);
    test_add(reserved_members_must_be_zero);
}
