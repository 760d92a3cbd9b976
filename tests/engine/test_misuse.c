/* Handles that have ended, and calls that a callback may not make, get a status. */
#include "tests/support/allocator.h"
#include "tests/support/game_db.h"
#include "tests/support/records.h"

#define EXPECT_ENDED(call) EXPECT_REFUSED(call, ORR_INVALID, "has ended")

static orr_db *db;
static orr_entity mover;
static const double origin[3];

static void start_with(const orr_options *options)
{
    db = game_open(NULL, options);
    mover = game_spawn(db, MOVER);
}

/* Ended handles */

static void expect_txn_ended(orr_txn *txn)
{
    int32_t number = 0;
    orr_entity entity;
    orr_matrix matrix;
    orr_batch *batch;
    size_t count;
    orr_results found = ORR_INIT(orr_results);
    const double ahead[3] = {1};
    orr_txn_rollback(txn);
    EXPECT_ENDED(orr_txn_commit(txn, NULL));
    EXPECT_ENDED(orr_spawn(txn, MOVER, &entity));
    EXPECT_ENDED(orr_destroy(txn, mover, 0));
    EXPECT_ENDED(orr_add(txn, mover, HIT, NULL, 0));
    EXPECT_ENDED(orr_remove(txn, mover, HEALTH));
    EXPECT_ENDED(orr_set(txn, mover, HEALTH, &number, sizeof number));
    EXPECT_ENDED(orr_get(txn, mover, HEALTH, &number, sizeof number));
    EXPECT_ENDED(orr_components_of(txn, mover, NULL, 0, &count));
    EXPECT_ENDED(orr_reparent(txn, mover, ORR_NONE, 0));
    EXPECT_ENDED(orr_parent_of(txn, mover, &entity));
    EXPECT_ENDED(orr_children_of(txn, mover, &found));
    EXPECT_ENDED(orr_depth_of(txn, mover, &count));
    EXPECT_ENDED(orr_world_pose(txn, mover, &matrix));
    EXPECT_ENDED(orr_find(txn, ACCOUNT, "number", &number, sizeof number, &entity));
    EXPECT_ENDED(orr_search_box(txn, POSITION, origin, origin, NULL, &found));
    EXPECT_ENDED(orr_search_radius(txn, POSITION, origin, 1, NULL, &found));
    EXPECT_ENDED(orr_search_nearest(txn, POSITION, origin, 1, 1, NULL, &found));
    EXPECT_ENDED(orr_search_ray(txn, POSITION, origin, ahead, 1, NULL, &found));
    EXPECT_ENDED(orr_search_sweep(txn, POSITION, origin, origin, ahead, 1, NULL, &found));
    EXPECT_ENDED(orr_search_frustum(txn, POSITION, NULL, 0, NULL, &found));
    EXPECT_ENDED(orr_batch_open(QUERY(db, {HEALTH, ORR_READ}), txn, &batch));
}

START_TEST(a_rollback_after_a_failed_commit_is_harmless_even_to_the_next_transaction)
{
    start_with(NULL);
    orr_txn *loser = game_begin(db);
    EXPECT_OK(orr_set(loser, mover, HEALTH, &(int32_t){1}, sizeof(int32_t)));
    game_write(db, WRITE_TRANSACTION, mover, HEALTH, &(int32_t){2});
    EXPECT_STATUS(orr_txn_commit(loser, NULL), ORR_CONFLICT);
    orr_txn_rollback(loser);
    EXPECT(strstr(orr_error_message(), "changed the Health") != NULL);
    for (int32_t round = 0; round < 2000; round++) {
        orr_txn *next = game_begin(db);
        EXPECT_OK(orr_set(next, mover, HEALTH, &round, sizeof round));
        orr_txn_rollback(loser);
        game_commit(next);
    }
    expect_txn_ended(loser);
    EXPECT_EQ(game_number(db, mover, HEALTH), 1999);
    game_close(db);
}
END_TEST

START_TEST(many_handles_that_were_open_at_once_are_each_noticed)
{
    static orr_txn *txns[5000];
    start_with(NULL);
    for (size_t at = 0; at < LENGTH(txns); at++) {
        txns[at] = game_begin(db);
    }
    for (size_t at = 0; at < LENGTH(txns); at++) {
        game_commit(txns[at]);
    }
    for (size_t at = 0; at < LENGTH(txns); at++) {
        EXPECT_ENDED(orr_txn_commit(txns[at], NULL));
    }
    game_close(db);
}
END_TEST

static orr_txn *kept_txn;

static orr_status keep_txn(void *context, orr_txn *txn)
{
    (void)context;
    if (kept_txn != NULL) {
        EXPECT_ENDED(orr_get(kept_txn, mover, HEALTH, NULL, 0));
    }
    kept_txn = txn;
    EXPECT_REFUSED(orr_txn_commit(txn, NULL), ORR_INVALID, "lent");
    EXPECT_STATUS(orr_close(db), ORR_INVALID);
    return ORR_OK;
}

static void expect_buffer_ended(orr_commands *commands)
{
    orr_commands_discard(commands);
    orr_commands_sort_key(commands, 1);
    EXPECT_ENDED(orr_commands_play(commands, NULL));
    EXPECT_ENDED(orr_commands_spawn(commands, MOVER, NULL));
    EXPECT_ENDED(orr_commands_destroy(commands, mover, 0));
    EXPECT_ENDED(orr_commands_add(commands, mover, HIT, NULL, 0));
    EXPECT_ENDED(orr_commands_remove(commands, mover, HEALTH));
    EXPECT_ENDED(orr_commands_set(commands, mover, HEALTH, &(int32_t){1}, sizeof(int32_t)));
    EXPECT_ENDED(orr_commands_reparent(commands, mover, ORR_NONE, 0));
    EXPECT_ENDED(orr_commands_transact(commands, keep_txn, NULL, 0));
}

START_TEST(a_buffer_and_a_lent_transaction_end_with_their_use)
{
    orr_commands *commands, *next;
    start_with(NULL);
    EXPECT_OK(orr_transact(db, NULL, keep_txn, NULL, NULL));
    EXPECT_OK(orr_commands_begin(db, &commands));
    EXPECT_OK(orr_commands_transact(commands, keep_txn, NULL, 0));
    EXPECT_OK(orr_commands_transact(commands, keep_txn, NULL, 0));
    if (_i == 0) {
        EXPECT_OK(orr_commands_play(commands, NULL));
    } else {
        orr_commands_discard(commands);
    }
    EXPECT_OK(orr_commands_begin(db, &next));
    expect_buffer_ended(commands);
    expect_txn_ended(kept_txn);
    EXPECT_OK(orr_commands_play(next, NULL));
    game_close(db);
}
END_TEST

static orr_batch *kept_batch;
static orr_commands *kept_commands;

static void keep_batch(orr_batch *batch, void *context)
{
    (void)context;
    kept_batch = batch;
    kept_txn = orr_batch_txn(batch);
    kept_commands = orr_batch_commands(batch);
}

/* Of a query or a system, which is still there or is gone. */
START_TEST(a_batch_that_has_ended_gives_nothing)
{
    const void *value = &value;
    start_with(NULL);
    if (_i < 2) {
        orr_query *query = QUERY(db, {POSITION, ORR_WRITE}, {HIT, ORR_BY_ID | ORR_WRITE});
        game_iterate(query, NULL, keep_batch, NULL);
        orr_query_destroy(_i == 1 ? query : NULL);
    } else {
        EXPECT_OK(
            orr_system_add(db, SYSTEM("keep", .chunk = keep_batch,
                                      TERMS({POSITION, ORR_WRITE}, {HIT, ORR_BY_ID | ORR_WRITE}))));
        EXPECT_OK(orr_frame(db, 1.0 / 30, NULL));
        EXPECT_OK(_i == 3 ? orr_system_remove(db, "keep") : ORR_OK);
    }
    game_add(db, mover, HIT, NULL);
    orr_batch_read_ids(kept_batch, 1, 1, &mover, &value);
    orr_batch_fail(kept_batch, ORR_USER);
    EXPECT(value == NULL && !orr_batch_next(kept_batch) && orr_batch_count(kept_batch) == 0);
    EXPECT(!orr_batch_entities(kept_batch) && !orr_batch_read(kept_batch, 0) &&
           !orr_batch_write(kept_batch, 0));
    EXPECT(!orr_batch_read_id(kept_batch, 1, mover) && !orr_batch_write_id(kept_batch, 1, mover));
    EXPECT(!orr_batch_txn(kept_batch) && !orr_batch_commands(kept_batch));
    EXPECT_REFUSED(orr_batch_close(kept_batch), ORR_INVALID, "closed already");
    expect_txn_ended(kept_txn);
    expect_buffer_ended(kept_commands);
    game_close(db);
}
END_TEST

START_TEST(a_batch_that_outlives_its_transaction_fails)
{
    orr_batch *batch;
    start_with(NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_batch_open(QUERY(db, {HEALTH, ORR_READ}), txn, &batch));
    orr_txn_rollback(txn);
    EXPECT(!orr_batch_next(batch));
    EXPECT_ENDED(orr_batch_close(batch));
    game_close(db);
}
END_TEST

START_TEST(a_batch_that_outlives_its_transaction_and_a_migration_has_only_its_copies)
{
    orr_batch *batch;
    start_with(NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_batch_open(QUERY(db, {HEALTH, ORR_READ}), txn, &batch));
    EXPECT(orr_batch_next(batch));
    orr_txn_rollback(txn);
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Account", .revision = 2, FIELDS(FIELD("number", ORR_I64)))))));
    EXPECT_EQ(*(const int32_t *)orr_batch_read(batch, 0), 100);
    EXPECT(orr_batch_write(batch, 0) == NULL);
    EXPECT_REFUSED(orr_batch_close(batch), ORR_UNDECLARED, "Health");
    game_close(db);
}
END_TEST

static orr_observer *watch(const orr_filter *filter)
{
    orr_observer *observer;
    EXPECT_OK(orr_observer_create(
        db,
        &ORR_INIT(orr_observer_desc, .component = POSITION, .enter_radius = 1, .filter = filter),
        &observer));
    return observer;
}

START_TEST(a_query_and_an_observer_may_be_destroyed_twice)
{
    orr_batch *batch;
    start_with(NULL);
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    orr_observer *observer = watch(NULL);
    for (int round = 0; round < 2; round++) {
        orr_query_destroy(query);
        orr_observer_destroy(observer);
    }
    EXPECT_ENDED(orr_batch_open(query, NULL, &batch));
    EXPECT_ENDED(orr_observer_poll(observer, &ORR_INIT(orr_events)));
    EXPECT_ENDED(
        orr_observer_change(observer, &ORR_INIT(orr_observer_desc, .component = POSITION)));
    game_close(db);
}
END_TEST

/* Callbacks */

static struct {
    bool is_armed;
    size_t calls;
    orr_db *other;
    orr_txn *txn;
    orr_commands *commands;
    orr_query *query;
    orr_observer *observer;
} trap;

static void ignore_archetype(void *context, const orr_archetype_stats *stats)
{
    (void)context, (void)stats;
}

#define EXPECT_FORBIDDEN(call) EXPECT_REFUSED(call, ORR_INVALID, "cannot be called from")

static void misbehave(void)
{
    orr_txn *txn;
    orr_commands *commands;
    orr_batch *batch;
    orr_component component;
    uint64_t number;
    if (!trap.is_armed) {
        return;
    }
    trap.is_armed = false;
    trap.calls++;
    EXPECT_FORBIDDEN(orr_txn_begin(db, NULL, &txn));
    EXPECT_FORBIDDEN(orr_transact(db, NULL, keep_txn, NULL, NULL));
    EXPECT_FORBIDDEN(orr_get(trap.txn, mover, HEALTH, NULL, 0));
    EXPECT_FORBIDDEN(orr_txn_commit(trap.txn, NULL));
    EXPECT_FORBIDDEN(orr_commands_begin(db, &commands));
    EXPECT_FORBIDDEN(orr_commands_play(trap.commands, NULL));
    EXPECT_FORBIDDEN(orr_batch_open(trap.query, NULL, &batch));
    EXPECT_FORBIDDEN(orr_observer_poll(trap.observer, &ORR_INIT(orr_events)));
    EXPECT_FORBIDDEN(orr_sync(db, NULL));
    EXPECT_FORBIDDEN(orr_fence(db, NULL));
    EXPECT_FORBIDDEN(orr_frame(db, 1, NULL));
    EXPECT_FORBIDDEN(orr_system_remove(db, "none"));
    EXPECT_FORBIDDEN(orr_get_stats(db, &ORR_INIT(orr_stats)));
    EXPECT_FORBIDDEN(orr_visit_archetypes(db, ignore_archetype, NULL));
    EXPECT_FORBIDDEN(orr_hash(db, &number));
    EXPECT_FORBIDDEN(orr_check(db, NULL, NULL));
    EXPECT_FORBIDDEN(orr_register(db, &ORR_INIT(orr_schema_desc)));
    EXPECT_FORBIDDEN(orr_backup(db, test_path("backup")));
    EXPECT_FORBIDDEN(orr_close(db));
    orr_txn_rollback(trap.txn);
    orr_commands_discard(trap.commands);
    orr_observer_destroy(trap.observer);

    /* What takes no lock, and any other database, serve as ever. */
    EXPECT_OK(orr_component_find(db, "Health", &component));
    EXPECT(orr_health(db) == ORR_OK && orr_current_tick(db) == 0);
    game_spawn(trap.other, MOVER);
}

static void from_skip(void *context, const orr_skip *skip)
{
    (void)context;
    misbehave();
    EXPECT(strstr(skip->message, "not alive") != NULL);
}

static orr_verdict from_filter(void *txn, orr_entity entity)
{
    misbehave();
    EXPECT(txn == NULL ||
           orr_get(txn, entity, VELOCITY, (float[3]){0}, sizeof(float[3])) == ORR_OK);
    return ORR_KEEP;
}

static orr_status from_body(void *context, orr_txn *txn)
{
    (void)context;
    misbehave();
    return orr_get(txn, mover, HEALTH, NULL, 0);
}

static void from_log(void *context, uint32_t level, const char *message)
{
    (void)context, (void)level, (void)message;
    misbehave();
}

static void *from_allocator(void *context, size_t size)
{
    if (((test_allocator *)context)->keeps_failing) {
        misbehave();
    }
    return test_allocate(context, size);
}

static void from_archetypes(void *context, const orr_archetype_stats *stats)
{
    (void)context, (void)stats;
    misbehave();
}

static bool from_tree(void *context, uint32_t level, const double *min, const double *max,
                      orr_entity entity)
{
    (void)context, (void)level, (void)min, (void)max, (void)entity;
    misbehave();
    return true;
}

static void from_systems(void *context, const orr_system_info *info)
{
    (void)context, (void)info;
    misbehave();
}

static void from_plan(void *context, const orr_plan_step *step)
{
    (void)context, (void)step;
    misbehave();
}

static void from_revisions(void *context, const orr_revision *revision)
{
    (void)context, (void)revision;
    misbehave();
}

static void from_check(void *context, const orr_problem *problem)
{
    (void)context;
    misbehave();
    EXPECT(strstr(problem->message, "inverted") != NULL);
}

typedef enum {
    SKIP_HANDLER,
    LOG,
    BODY,
    SEARCH_FILTER,
    OBSERVER_FILTER,
    ALLOCATOR,
    ARCHETYPE_VISIT,
    TREE_VISIT,
    SYSTEM_VISIT,
    PLAN,
    REVISION_VISIT,
    CHECK,
    CALLBACKS
} callback_kind;

static orr_status play_into(callback_kind kind)
{
    orr_commands *commands;
    EXPECT_OK(orr_on_skip(db, kind == SKIP_HANDLER ? from_skip : NULL, NULL));
    EXPECT_OK(orr_commands_begin(db, &commands));
    EXPECT_OK(kind == BODY ? orr_commands_transact(commands, from_body, NULL, 0)
                           : orr_commands_destroy(commands, mover + 1, 0));
    return orr_commands_play(commands, NULL);
}

static orr_status call_back(callback_kind kind, test_allocator *allocator)
{
    orr_txn *txn = game_begin(db);
    const orr_filter filter =
        ORR_INIT(orr_filter, .flags = kind == SEARCH_FILTER ? ORR_COUNT_ONLY : 0,
                 .callback = from_filter, .context = kind == SEARCH_FILTER ? txn : NULL);
    switch (kind) {
    case SEARCH_FILTER:
        return orr_search_radius(txn, POSITION, origin, 1, &filter, &ORR_INIT(orr_results));
    case OBSERVER_FILTER:
        watch(&filter);
        return orr_fence(db, NULL);
    case ALLOCATOR:
        allocator->keeps_failing = true; /* With no `fail_at`, this only tells the hook. */
        return orr_spawn_many(txn, MOVER, 1000, NULL, 0, NULL);
    case ARCHETYPE_VISIT:
        return orr_visit_archetypes(db, from_archetypes, NULL);
    case TREE_VISIT:
        return orr_visit_tree(db, POSITION, from_tree, NULL);
    case SYSTEM_VISIT:
        EXPECT_OK(orr_system_add(db, SYSTEM("sync")));
        return orr_visit_systems(db, from_systems, NULL);
    case PLAN:
        return orr_register(db, SCHEMA(RECORDS(RECORD("New")), .plan = from_plan));
    case REVISION_VISIT:
        return orr_visit_revisions(db, from_revisions, NULL);
    case CHECK:
        game_add(db, mover, HULL, NULL);
        game_write(db, WRITE_COLUMN, mover, HULL, &(Box){{1}, {0}});
        EXPECT_STATUS(orr_check(db, from_check, NULL), ORR_CORRUPT);
        return ORR_OK;
    default:
        return play_into(kind);
    }
}

START_TEST(a_call_that_a_callback_may_not_make_gets_a_status)
{
    test_allocator allocator = {0};
    start_with(&ORR_INIT(orr_options, .workers = 1, .log = from_log, .allocate = from_allocator,
                         .release = test_release, .allocator_context = &allocator));
    trap.other = game_open(NULL, NULL);
    trap.txn = game_begin(db);
    trap.query = QUERY(db, {HEALTH, ORR_READ});
    trap.observer = watch(NULL);
    EXPECT_OK(orr_commands_begin(db, &trap.commands));
    trap.is_armed = true;
    EXPECT_OK(call_back((callback_kind)_i, &allocator));
    EXPECT_EQ(trap.calls, 1);
    game_commit(trap.txn);
    EXPECT_OK(orr_commands_play(trap.commands, NULL));
    EXPECT_OK(orr_observer_poll(trap.observer, &ORR_INIT(orr_events)));
    EXPECT_OK(orr_close(db));
    game_close(trap.other);
}
END_TEST

static orr_verdict close_the_batch(void *batch, orr_entity entity)
{
    (void)entity;
    EXPECT_REFUSED(orr_batch_close(batch), ORR_INVALID, "filter");
    return ORR_KEEP;
}

START_TEST(a_filter_cannot_close_the_batch_that_it_searches_under)
{
    orr_batch *batch;
    orr_results found = ORR_INIT(orr_results);
    start_with(NULL);
    EXPECT_OK(orr_batch_open(QUERY(db, {POSITION, ORR_READ}), NULL, &batch));
    const orr_filter filter = ORR_INIT(orr_filter, .flags = ORR_COUNT_ONLY,
                                       .callback = close_the_batch, .context = batch);
    EXPECT_OK(orr_search_radius(orr_batch_txn(batch), POSITION, origin, 1, &filter, &found));
    EXPECT_REFUSED(orr_batch_close(batch), ORR_INVALID, "filter");
    EXPECT_EQ(found.total, 1);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_rollback_after_a_failed_commit_is_harmless_even_to_the_next_transaction);
    test_add(many_handles_that_were_open_at_once_are_each_noticed);
    test_add_loop(a_buffer_and_a_lent_transaction_end_with_their_use, 2);
    test_add_loop(a_batch_that_has_ended_gives_nothing, 4);
    test_add(a_batch_that_outlives_its_transaction_fails);
    test_add(a_batch_that_outlives_its_transaction_and_a_migration_has_only_its_copies);
    test_add(a_query_and_an_observer_may_be_destroyed_twice);
    test_add_loop(a_call_that_a_callback_may_not_make_gets_a_status, CALLBACKS);
    test_add(a_filter_cannot_close_the_batch_that_it_searches_under);
}
