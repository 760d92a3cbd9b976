/* What ORR_TXN_SERIALIZABLE conflicts over, and what it does not. */
#include "tests/support/allocator.h"
#include "tests/support/sample_db.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

enum { LOTS = 2000, SELLERS = 4 };

static orr_db *db;

/* A sale is a Purse whose amount is the lot's number. */
static orr_status sell(void *lot, orr_txn *txn)
{
    if (sample_holder_of(txn, PURSE, *(int32_t *)lot) == ORR_NONE) {
        sched_yield();
        sample_spawn(txn, TRADER, *(int32_t *)lot);
    }
    return ORR_OK;
}

static void *sell_all(void *context)
{
    for (int32_t lot = 0; lot < LOTS; lot++) {
        EXPECT_OK(orr_transact(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE), sell,
                               &lot, NULL));
    }
    return context;
}

START_TEST(a_sale_that_is_guarded_by_a_look_up_happens_once)
{
    pthread_t sellers[SELLERS];
    db = sample_open(NULL, NULL);
    for (size_t at = 0; at < SELLERS; at++) {
        EXPECT(pthread_create(&sellers[at], NULL, sell_all, NULL) == 0);
    }
    for (size_t at = 0; at < SELLERS; at++) {
        EXPECT(pthread_join(sellers[at], NULL) == 0);
    }
    EXPECT_EQ(test_stats(db).entities, LOTS);
    sample_close(db);
}
END_TEST

static orr_entity build(orr_txn *txn, orr_component tree, int32_t x)
{
    orr_entity entity;
    const sample_value value = sample_value_of(x);
    EXPECT_OK(orr_spawn(txn, 0, &entity));
    EXPECT_OK(orr_add(txn, entity, tree, &value, sizeof value));
    return entity;
}

static orr_txn *claim(orr_component tree, int32_t x)
{
    orr_results near = ORR_INIT(orr_results);
    orr_txn *txn = sample_begin(db, ORR_TXN_SERIALIZABLE);
    EXPECT_OK(orr_search_radius(txn, tree, (double[]){x, 0}, 5, NULL, &near));
    EXPECT_EQ(near.count, 0);
    orr_results_free(&near);
    build(txn, tree, x);
    return txn;
}

START_TEST(of_two_claims_on_one_place_one_commits_and_of_two_apart_both)
{
    const orr_component tree = (orr_component[]){SPOT, SITE, BODY}[_i];
    db = sample_open(NULL, NULL);
    orr_txn *claims[] = {claim(tree, 7), claim(tree, 8), claim(tree, 100), claim(tree, 200)};
    sample_commit(claims[0]);
    EXPECT_REFUSED(orr_txn_commit(claims[1], NULL), ORR_CONFLICT, "within a search");
    sample_commit(claims[2]);
    sample_commit(claims[3]);
    sample_close(db);
}
END_TEST

/* Traders stand at 10, 20 and 30, with as much in their purses. */
static orr_entity traders[3];

typedef enum {
    TWO_NEAREST,
    FIRST_ON_RAY,
    TWO_LOWEST,
    TWO_HIGHEST,
    OPEN_RANGE,
    LOWEST_ID,
    FLAGGED,
    CATEGORY_2,
    NOT_THE_FIRST,
    NONE_BY_CALLBACK,
    TOO_MANY,
    PURSES,
    REFUSED_REMOVE,
    REFUSED_CYCLE
} question;

static orr_verdict refuse_all(void *context, orr_entity entity)
{
    (void)context, (void)entity;
    return ORR_SKIP;
}

static void ask(orr_txn *txn, question which)
{
    static const double start[2] = {0, 0}, along[2] = {1, 0};
    orr_results found = ORR_INIT(orr_results);
    orr_filter filter = ORR_INIT(orr_filter);
    orr_range range =
        ORR_INIT(orr_range, .limit = 2, .flags = which == TWO_HIGHEST ? ORR_DESCENDING : 0);
    const orr_component flag = FLAG;
    const int32_t low = 10, high = 20;
    if (which == OPEN_RANGE) {
        range = ORR_INIT(orr_range, .flags = ORR_ABOVE_LOW | ORR_BELOW_HIGH, .low = &low,
                         .low_size = 4, .high = &high, .high_size = 4);
    }
    filter.limit = which == FIRST_ON_RAY || which == LOWEST_ID;
    filter.flags = which == LOWEST_ID ? ORR_ID_ORDER : 0;
    filter.required = &flag;
    filter.required_count = which == FLAGGED;
    filter.categories = which == CATEGORY_2 ? 2 : 0;
    filter.ignore = which == NOT_THE_FIRST ? traders[0] : ORR_NONE;
    filter.callback = which == NONE_BY_CALLBACK ? refuse_all : NULL;
    if (which == TWO_NEAREST) {
        EXPECT_OK(orr_search_nearest(txn, SPOT, start, 2, INFINITY, NULL, &found));
    } else if (which == FIRST_ON_RAY) {
        EXPECT_OK(orr_search_ray(txn, SPOT, start, along, INFINITY, &filter, &found));
    } else if (which <= OPEN_RANGE) {
        EXPECT_OK(orr_find_range(txn, PURSE, "amount", &range, &found));
    } else if (which < TOO_MANY) {
        EXPECT_OK(orr_search_radius(txn, SPOT, start, 25, &filter, &found));
    } else if (which == TOO_MANY) {
        EXPECT_STATUS(
            orr_search_radius(txn, SPOT, start, 25, NULL,
                              &ORR_INIT(orr_results, .entities = &(orr_entity){0}, .capacity = 1)),
            ORR_OVERFLOW);
    } else if (which == PURSES) {
        EXPECT_EQ(sample_total(sample_query(db, PURSE, ORR_READ), txn), 60);
    } else if (which == REFUSED_REMOVE) {
        EXPECT_STATUS(orr_remove(txn, traders[0], FLAG), ORR_NO_COMPONENT);
    } else {
        EXPECT_STATUS(orr_reparent(txn, traders[1], traders[2], 0), ORR_CYCLE);
    }
    orr_results_free(&found);
}

typedef enum { SPAWN_AT, DESTROY, FLAG_IT, MOVE_FIRST_TO, PAY_FIRST, RECOLOUR, DETACH } change;

static void commit_change(change what, int32_t number)
{
    orr_txn *txn = sample_begin(db, 0);
    if (what == SPAWN_AT) {
        sample_spawn(txn, TRADER, number);
    } else if (what == DESTROY) {
        EXPECT_OK(orr_destroy(txn, traders[number], ORR_KEEP_CHILDREN));
    } else if (what == FLAG_IT) {
        EXPECT_OK(orr_add(txn, traders[number], FLAG, NULL, 0));
    } else if (what == RECOLOUR) {
        const sample_value value = {{10, 0}, 99, (uint32_t)number};
        EXPECT_OK(orr_set(txn, traders[0], SPOT, &value, sizeof value));
    } else if (what == DETACH) {
        EXPECT_OK(orr_reparent(txn, traders[2], ORR_NONE, 0));
    } else {
        sample_set(txn, traders[0], what == PAY_FIRST ? PURSE : SPOT, number);
    }
    sample_commit(txn);
}

static const struct {
    question asked;
    change made;
    int32_t number;
    bool conflicts;
} cases[] = {
    {TWO_NEAREST, SPAWN_AT, 19, true},
    {TWO_NEAREST, SPAWN_AT, 20, false},
    {TWO_NEAREST, DESTROY, 1, true},
    {TWO_NEAREST, DESTROY, 2, false},
    {TWO_NEAREST, MOVE_FIRST_TO, 99, true},
    {TWO_NEAREST, RECOLOUR, 1, false},
    {TWO_NEAREST, FLAG_IT, 0, false},
    {TWO_NEAREST, PAY_FIRST, 1, false},
    {FIRST_ON_RAY, SPAWN_AT, 9, true},
    {FIRST_ON_RAY, SPAWN_AT, 11, false},
    {FIRST_ON_RAY, SPAWN_AT, -1, false},
    {TWO_LOWEST, SPAWN_AT, 19, true},
    {TWO_LOWEST, SPAWN_AT, 20, false},
    {TWO_LOWEST, DESTROY, 1, true},
    {TWO_LOWEST, PAY_FIRST, 99, true},
    {TWO_LOWEST, PAY_FIRST, 10, false},
    {TWO_HIGHEST, SPAWN_AT, 20, true},
    {TWO_HIGHEST, SPAWN_AT, 19, false},
    {TWO_HIGHEST, DESTROY, 1, true},
    {OPEN_RANGE, SPAWN_AT, 11, true},
    {OPEN_RANGE, SPAWN_AT, 10, false},
    {OPEN_RANGE, SPAWN_AT, 20, false},
    {LOWEST_ID, SPAWN_AT, 1, false},
    {LOWEST_ID, DESTROY, 0, true},
    {FLAGGED, FLAG_IT, 1, true},
    {FLAGGED, FLAG_IT, 2, false},
    {FLAGGED, SPAWN_AT, 1, false},
    {CATEGORY_2, RECOLOUR, 3, true},
    {CATEGORY_2, SPAWN_AT, 1, false},
    {NOT_THE_FIRST, DESTROY, 0, false},
    {NONE_BY_CALLBACK, SPAWN_AT, 1, true},
    {TOO_MANY, SPAWN_AT, 24, true},
    {PURSES, PAY_FIRST, 1, true},
    {PURSES, SPAWN_AT, 99, true},
    {PURSES, MOVE_FIRST_TO, 1, false},
    {PURSES, FLAG_IT, 0, false},
    {REFUSED_REMOVE, FLAG_IT, 0, true},
    {REFUSED_REMOVE, PAY_FIRST, 1, false},
    {REFUSED_CYCLE, DETACH, 0, true},
    {REFUSED_CYCLE, FLAG_IT, 2, false},
};

static void open_market(const orr_options *options)
{
    db = sample_open(NULL, options);
    for (int32_t at = 0; at < 3; at++) {
        traders[at] = sample_spawn_now(db, TRADER, 10 * (at + 1));
    }
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_OK(orr_reparent(txn, traders[2], traders[1], 0));
    sample_commit(txn);
}

START_TEST(only_a_change_that_could_alter_an_answer_conflicts)
{
    for (size_t at = 0; at < LENGTH(cases); at++) {
        open_market(NULL);
        orr_txn *writer = sample_begin(db, ORR_TXN_SERIALIZABLE);
        orr_txn *reader = sample_begin(db, ORR_TXN_SERIALIZABLE);
        ask(writer, cases[at].asked);
        ask(reader, cases[at].asked);
        commit_change(cases[at].made, cases[at].number);
        EXPECT_OK(orr_spawn(writer, 0, NULL));
        const orr_status status = orr_txn_commit(writer, NULL);
        EXPECT_MSG(status == (cases[at].conflicts ? ORR_CONFLICT : ORR_OK), "case %zu gives %s", at,
                   orr_status_name(status));
        sample_commit(reader);
        sample_close(db);
    }
}
END_TEST

START_TEST(an_entity_that_passes_a_filter_by_the_transactions_own_change_is_validated)
{
    open_market(NULL);
    orr_txn *txn = sample_begin(db, ORR_TXN_SERIALIZABLE);
    EXPECT_OK(orr_add(txn, traders[0], FLAG, NULL, 0));
    ask(txn, FLAGGED);
    EXPECT_OK(_i == 0 ? ORR_OK : orr_remove(txn, traders[0], FLAG));
    commit_change(MOVE_FIRST_TO, 99);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    sample_close(db);
}
END_TEST

START_TEST(an_entity_that_the_transaction_has_moved_into_its_search_is_validated)
{
    open_market(NULL);
    orr_txn *txn = sample_begin(db, ORR_TXN_SERIALIZABLE);
    sample_set(txn, traders[2], SPOT, 1);
    ask(txn, FLAGGED);
    commit_change(FLAG_IT, 2);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    sample_close(db);
}
END_TEST

START_TEST(a_change_that_is_kept_aside_from_an_iteration_conflicts_too)
{
    orr_batch *batch;
    open_market(NULL);
    const orr_entity player = sample_spawn_now(db, PLAYER, 1);
    EXPECT_OK(orr_batch_open(sample_query(db, SPOT, ORR_READ), NULL, &batch));
    orr_txn *txn = sample_begin(db, ORR_TXN_SERIALIZABLE);
    EXPECT_EQ(sample_count_between(txn, SPOT, 50, 60), 0);
    sample_set(txn, player, ACCOUNT, 2);
    commit_change(MOVE_FIRST_TO, 55);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    EXPECT_OK(orr_batch_close(batch));
    sample_close(db);
}
END_TEST

/* The entity was indexed at 10 and has been written to 500 since, which its index has not followed.
 */
START_TEST(a_hit_that_is_counted_and_not_listed_is_validated)
{
    const orr_component component = _i == 0 ? SITE : BODY;
    orr_entity listed;
    orr_results one = ORR_INIT(orr_results, .entities = &listed, .capacity = 1);
    db = sample_open(NULL, NULL);
    orr_txn *txn = sample_begin(db, 0);
    build(txn, component, 9);
    const orr_entity entity = build(txn, component, 10);
    sample_commit(txn);
    sample_set_now(db, entity, component, 500);

    txn = sample_begin(db, ORR_TXN_SERIALIZABLE);
    if (_i < 2) {
        EXPECT_EQ(sample_count_between(txn, component, 0, 20), 2);
    } else {
        const orr_range low = ORR_INIT(orr_range, .high = &(int32_t){20}, .high_size = 4);
        EXPECT_STATUS(orr_find_range(txn, BODY, "amount", &low, &one), ORR_OVERFLOW);
    }
    EXPECT_OK(orr_spawn(txn, 0, NULL));
    sample_destroy_now(db, entity);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    sample_close(db);
}
END_TEST

START_TEST(a_static_shape_that_is_moved_and_reindexed_conflicts)
{
    db = sample_open(NULL, NULL);
    const orr_entity site = sample_spawn_now(db, HAULER, 500);
    orr_txn *txn = claim(SITE, 7);
    sample_set_now(db, site, SITE, 8);
    EXPECT_OK(orr_reindex(db, SITE));
    EXPECT_REFUSED(orr_txn_commit(txn, NULL), ORR_CONFLICT, "reindexed");
    sample_close(db);
}
END_TEST

START_TEST(out_of_memory_a_phantom_is_never_let_through)
{
    for (size_t failing = 1, failures = 1; failures > 0; failing++) {
        test_allocator allocator = {0};
        open_market(&ORR_INIT(orr_options, .allocate = test_allocate, .release = test_release,
                              .allocator_context = &allocator));
        orr_txn *txn = sample_begin(db, ORR_TXN_SERIALIZABLE);
        ask(txn, OPEN_RANGE);
        ask(txn, TWO_NEAREST);
        EXPECT_OK(orr_spawn(txn, 0, NULL));
        commit_change(SPAWN_AT, 1);
        allocator.fail_at = allocator.calls + failing;
        const orr_status status = orr_txn_commit(txn, NULL);
        allocator.fail_at = 0;
        failures = allocator.failures;
        EXPECT(status == ORR_CONFLICT || (status == ORR_NO_MEMORY && failures > 0));
        sample_close(db);
        EXPECT_EQ(allocator.live_bytes, 0);
    }
}
END_TEST

void test_register(void)
{
    test_add(a_sale_that_is_guarded_by_a_look_up_happens_once);
    test_add_loop(of_two_claims_on_one_place_one_commits_and_of_two_apart_both, 3);
    test_add(only_a_change_that_could_alter_an_answer_conflicts);
    test_add_loop(an_entity_that_passes_a_filter_by_the_transactions_own_change_is_validated, 2);
    test_add(an_entity_that_the_transaction_has_moved_into_its_search_is_validated);
    test_add(a_change_that_is_kept_aside_from_an_iteration_conflicts_too);
    test_add_loop(a_hit_that_is_counted_and_not_listed_is_validated, 3);
    test_add(a_static_shape_that_is_moved_and_reindexed_conflicts);
    test_add(out_of_memory_a_phantom_is_never_let_through);
}
