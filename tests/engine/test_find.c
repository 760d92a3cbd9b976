#include "tests/engine/one_step.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct Item {
    int32_t serial; /* Unique where the component is versioned. */
    int32_t score;
} Item;

enum { SLOTS = 48, SERIALS = 200, SCORES = 9, THREADS = 3 };

/* A place in the model that may hold an entity, which may have an Item. */
typedef struct slot {
    orr_entity entity;
    bool has_item;
    Item item;
} slot;

static orr_db *db;
static orr_component item;

static void start(const char *path, uint32_t storage)
{
    db = open_with(path, path != NULL ? ORR_OPEN_CREATE | ORR_OPEN_ASYNC : 0);
    const orr_field_desc fields[] = {
        ORR_FIELD(Item, serial, ORR_I32,
                  .index = storage == ORR_VERSIONED ? ORR_INDEX_UNIQUE : ORR_INDEX_ORDERED),
        ORR_FIELD(Item, score, ORR_I32, .index = ORR_INDEX_ORDERED)};
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(ORR_COMPONENT(Item, fields, .id = &item, .storage = storage)))));
}

static void finish(void)
{
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}

static int32_t random_key(test_rng *rng, bool by_score)
{
    return (int32_t)test_below(rng, by_score ? SCORES : SERIALS) - 4;
}

static Item random_item(test_rng *rng)
{
    const int32_t serial = random_key(rng, false);
    return (Item){serial, random_key(rng, true)};
}

typedef struct entry {
    int32_t key;
    orr_entity entity;
} entry;

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left;
    const entry *b = right;
    return a->key != b->key ? a->key - b->key : (a->entity > b->entity) - (a->entity < b->entity);
}

/* The model's entries with keys from `low` to `high`, in ascending order. */
static size_t select_entries(const slot *model, bool by_score, int32_t low, int32_t high,
                             entry *out)
{
    size_t count = 0;
    for (const slot *at = model; at < model + SLOTS; at++) {
        const int32_t key = by_score ? at->item.score : at->item.serial;
        if (at->has_item && key >= low && key <= high) {
            out[count++] = (entry){key, at->entity};
        }
    }
    qsort(out, count, sizeof *out, compare_entries);
    return count;
}

static bool has_duplicate(const slot *model)
{
    entry all[SLOTS];
    for (size_t count = select_entries(model, false, INT32_MIN, INT32_MAX, all); count > 1;
         count--) {
        if (all[count - 1].key == all[count - 2].key) {
            return true;
        }
    }
    return false;
}

static void expect_random_look_up(orr_txn *txn, const slot *model, test_rng *rng)
{
    const bool by_score = test_below(rng, 2);
    const char *field = by_score ? "score" : "serial";
    const int32_t low = random_key(rng, by_score);
    const int32_t high = random_key(rng, by_score);
    orr_range range =
        ORR_INIT(orr_range, .flags = test_below(rng, 8), .low_size = 4, .high_size = 4);
    range.low = test_below(rng, 3) ? &low : NULL;
    range.high = test_below(rng, 3) ? &high : NULL;
    range.limit = test_below(rng, 2) ? test_below(rng, 6) : 0;
    entry wanted[SLOTS];
    const size_t count = select_entries(
        model, by_score, range.low != NULL ? low + !!(range.flags & ORR_ABOVE_LOW) : INT32_MIN,
        range.high != NULL ? high - !!(range.flags & ORR_BELOW_HIGH) : INT32_MAX, wanted);
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(orr_find_range(txn, item, field, &range, &results));
    EXPECT_EQ(results.count, range.limit > 0 && range.limit < count ? range.limit : count);
    for (size_t at = 0; at < results.count; at++) {
        EXPECT_EQ(results.entities[at],
                  wanted[range.flags & ORR_DESCENDING ? count - 1 - at : at].entity);
    }
    orr_results_free(&results);
    orr_entity found;
    EXPECT_OK(orr_find(txn, item, field, &low, sizeof low, &found));
    EXPECT_EQ(found,
              select_entries(model, by_score, low, low, wanted) ? wanted[0].entity : ORR_NONE);
}

static void stage_random_change(orr_txn *txn, slot *at, test_rng *rng)
{
    const uint32_t choice = test_below(rng, 10);
    if (at->entity == ORR_NONE) {
        EXPECT_OK(orr_spawn(txn, 0, &at->entity));
    } else if (choice == 0) {
        EXPECT_OK(orr_destroy(txn, at->entity, 0));
        *at = (slot){0};
        return;
    } else if (choice == 1 && at->has_item) {
        EXPECT_OK(orr_remove(txn, at->entity, item));
        at->has_item = false;
        return;
    }
    at->item = random_item(rng);
    EXPECT_OK((at->has_item ? orr_set : orr_add)(txn, at->entity, item, &at->item, sizeof(Item)));
    at->has_item = true;
}

typedef struct open_txn {
    orr_txn *txn;
    slot view[SLOTS];
    uint64_t written;     /* A bit for each slot. */
    uint64_t overwritten; /* By the commits of others. */
} open_txn;

enum { OPEN = 4 };

/* True if the transaction committed. One that would conflict is rolled back instead. */
static bool end_txn(open_txn *all, open_txn *own, slot *committed)
{
    orr_txn *txn = own->txn;
    own->txn = NULL;
    if (own->written & own->overwritten) {
        orr_txn_rollback(txn);
        return false;
    }
    slot merged[SLOTS];
    for (size_t at = 0; at < SLOTS; at++) {
        merged[at] = own->written >> at & 1 ? own->view[at] : committed[at];
    }
    if (has_duplicate(merged)) {
        /* A key that it could not see is a conflict. With both kinds, either may be met first. */
        const orr_status status = orr_txn_commit(txn, NULL);
        EXPECT(status == ORR_CONFLICT ? own->overwritten != 0 : has_duplicate(own->view));
        EXPECT_REFUSED(status, status == ORR_CONFLICT ? status : ORR_DUPLICATE, "Item.serial");
        return false;
    }
    EXPECT_OK(orr_txn_commit(txn, NULL));
    memcpy(committed, merged, sizeof merged);
    for (size_t other = 0; other < OPEN; other++) {
        all[other].overwritten |= own->written;
    }
    return true;
}

START_TEST(look_ups_show_each_open_transaction_its_snapshot_and_its_own_changes)
{
    start(NULL, ORR_VERSIONED);
    test_rng rng = test_rng_start(1);
    slot committed[SLOTS] = {{0}};
    open_txn all[OPEN] = {{0}};
    size_t commits = 0;
    for (size_t step = 0; step < test_scale(30000); step++) {
        /* The first transaction is seldom chosen, and so keeps an old snapshot. */
        open_txn *own = &all[test_below(&rng, 40) == 0 ? 0 : 1 + test_below(&rng, OPEN - 1)];
        if (own->txn == NULL) {
            *own = (open_txn){.txn = begin(db)};
            memcpy(own->view, committed, sizeof committed);
        }
        const uint32_t at = test_below(&rng, SLOTS);
        stage_random_change(own->txn, &own->view[at], &rng);
        own->written |= (uint64_t)1 << at;
        expect_random_look_up(own->txn, own->view, &rng);
        if (test_below(&rng, 3) == 0) {
            commits += end_txn(all, own, committed);
        }
    }
    EXPECT(commits > 1000);
    for (size_t at = 0; at < OPEN; at++) {
        orr_txn_rollback(all[at].txn);
    }
    finish();
}
END_TEST

static orr_entity shared[SLOTS];
static atomic_uint next_stream;

static void run_threads(void *(*body)(void *))
{
    pthread_t threads[THREADS];
    for (size_t at = 0; at < THREADS; at++) {
        EXPECT(pthread_create(&threads[at], NULL, body, NULL) == 0);
    }
    for (size_t at = 0; at < THREADS; at++) {
        pthread_join(threads[at], NULL);
    }
}

/* The model is what the transaction reads by id. */
static void *trade_keys(void *unused)
{
    test_rng rng = test_rng_start(++next_stream);
    for (size_t round = 0; round < test_scale(1500); round++) {
        orr_txn *txn = begin(db);
        slot view[SLOTS];
        for (size_t at = 0; at < SLOTS; at++) {
            view[at] = (slot){.entity = shared[at]};
            view[at].has_item =
                orr_get(txn, shared[at], item, &view[at].item, sizeof(Item)) == ORR_OK;
        }
        EXPECT(!has_duplicate(view));
        slot *chosen = &view[test_below(&rng, SLOTS)];
        chosen->item = random_item(&rng);
        const bool removes = chosen->has_item && round % 16 == 0;
        EXPECT_OK(removes ? orr_remove(txn, chosen->entity, item)
                          : (chosen->has_item ? orr_set : orr_add)(txn, chosen->entity, item,
                                                                   &chosen->item, sizeof(Item)));
        chosen->has_item = !removes;
        expect_random_look_up(txn, view, &rng);
        const orr_status status = orr_txn_commit(txn, NULL);
        EXPECT(status == ORR_OK || status == ORR_CONFLICT || status == ORR_DUPLICATE);
    }
    return unused;
}

static void *keep_iterating(void *stops)
{
    const orr_term terms[] = {{item, ORR_READ}, {item, ORR_BY_ID}};
    orr_query *query;
    EXPECT_OK(
        orr_query_create(db, &ORR_INIT(orr_query_desc, .terms = terms, .term_count = 2), &query));
    while (!*(atomic_bool *)stops) {
        orr_batch *batch;
        EXPECT_OK(orr_batch_open(query, NULL, &batch));
        while (orr_batch_next(batch)) {
            const Item *items = orr_batch_read(batch, 0);
            for (size_t row = 0; row < orr_batch_count(batch); row++) {
                orr_entity found;
                EXPECT_OK(
                    orr_find(orr_batch_txn(batch), item, "serial", &items[row].serial, 4, &found));
                EXPECT_EQ(found, orr_batch_entities(batch)[row]);
            }
        }
        EXPECT_OK(orr_batch_close(batch));
    }
    return NULL;
}

START_TEST(keys_stay_unique_and_found_under_threads_and_iterations)
{
    start(NULL, ORR_VERSIONED);
    for (int32_t at = 0; at < SLOTS; at++) {
        shared[at] = spawn_one(db, 0, item, &(Item){at, 0}, sizeof(Item));
    }
    atomic_bool stops = false;
    pthread_t iterator;
    EXPECT(pthread_create(&iterator, NULL, keep_iterating, &stops) == 0);
    run_threads(trade_keys);
    stops = true;
    pthread_join(iterator, NULL);
    finish();
}
END_TEST

enum { ACCOUNTS = 200 };

static pthread_barrier_t all_staged;
static atomic_uint logins[ACCOUNTS];

static void *log_in(void *unused)
{
    for (int32_t account = 0; account < ACCOUNTS; account++) {
        orr_txn *txn = begin(db);
        orr_entity entity;
        EXPECT_OK(orr_find(txn, item, "serial", &account, sizeof account, &entity));
        EXPECT_EQ(entity, ORR_NONE);
        EXPECT_OK(orr_spawn(txn, 0, &entity));
        EXPECT_OK(orr_add(txn, entity, item, &(Item){account, 0}, sizeof(Item)));
        pthread_barrier_wait(&all_staged);
        const orr_status status = orr_txn_commit(txn, NULL);
        EXPECT(status == ORR_OK || status == ORR_CONFLICT);
        EXPECT_EQ(find_one(db, item, "serial", &account, sizeof account) == entity,
                  status == ORR_OK);
        logins[account] += status == ORR_OK;
    }
    return unused;
}

START_TEST(of_logins_that_spawn_one_account_at_once_one_commits)
{
    start(test_path("db"), ORR_VERSIONED);
    pthread_barrier_init(&all_staged, NULL, THREADS);
    run_threads(log_in);
    for (size_t account = 0; account < ACCOUNTS; account++) {
        EXPECT_EQ(logins[account], 1);
    }
    db = reopen(db, test_path("db"));
    orr_txn *txn = begin(db);
    EXPECT_OK(orr_set(txn, find_one(db, item, "serial", &(int32_t){1}, 4), item, &(Item){2, 0}, 8));
    EXPECT_OK(orr_set(txn, find_one(db, item, "serial", &(int32_t){2}, 4), item, &(Item){1, 0}, 8));
    EXPECT_OK(orr_txn_commit(txn, NULL));
    finish();
}
END_TEST

START_TEST(a_single_version_index_answers_by_the_last_fence)
{
    start(test_path("db"), ORR_SINGLE_VERSION);
    test_rng rng = test_rng_start(2);
    slot stored[SLOTS] = {{0}};
    slot indexed[SLOTS] = {{0}};
    for (size_t step = 1; step <= test_scale(4000); step++) {
        const uint32_t at = test_below(&rng, SLOTS);
        const uint32_t choice = test_below(&rng, 10);
        const Item value = random_item(&rng);
        orr_txn *txn = begin(db);
        if (stored[at].entity == ORR_NONE) {
            EXPECT_OK(orr_spawn(txn, 0, &stored[at].entity));
            EXPECT_OK(orr_add(txn, stored[at].entity, item, &value, sizeof value));
            indexed[at] = (slot){stored[at].entity, true, value};
        } else if (choice == 0) {
            EXPECT_OK(orr_destroy(txn, stored[at].entity, 0));
            indexed[at] = (slot){0};
        } else if (choice == 1) {
            EXPECT_OK(orr_set(txn, stored[at].entity, item, &value, sizeof value));
        } else {
            write_in_place(db, stored[at].entity, item, &value, sizeof value);
        }
        stored[at] = (slot){indexed[at].entity, indexed[at].has_item, value};
        expect_random_look_up(txn, indexed, &rng);
        EXPECT_OK(orr_txn_commit(txn, NULL));
        if (step % 100 == 0) {
            EXPECT_OK(orr_fence(db, NULL));
            db = step % 1000 == 0 ? reopen(db, test_path("db")) : db;
            memcpy(indexed, stored, sizeof stored);
        }
    }
    finish();
}
END_TEST

typedef struct Keys {
    char name[4];
    float weight;
    orr_entity owner;
} Keys;

static orr_entity keyed[4];

/* `wanted` has the positions in `keyed` as digits. */
static void expect_range(orr_txn *txn, const char *field, orr_range range, const char *wanted)
{
    orr_results results = ORR_INIT(orr_results);
    range.struct_size = sizeof range;
    EXPECT_OK(orr_find_range(txn, item, field, &range, &results));
    EXPECT_EQ(results.count, strlen(wanted));
    for (size_t at = 0; at < results.count; at++) {
        EXPECT_EQ(results.entities[at], keyed[wanted[at] - '0']);
    }
    orr_results_free(&results);
}

START_TEST(strings_floats_and_entities_are_keys)
{
    const orr_field_desc fields[] = {
        ORR_FIELD(Keys, name, ORR_STRING, .index = ORR_INDEX_UNIQUE),
        ORR_FIELD(Keys, weight, ORR_F32, .index = ORR_INDEX_ORDERED),
        ORR_FIELD(Keys, owner, ORR_ENTITY, .index = ORR_INDEX_ORDERED)};
    const Keys values[] = {{{'a', 'b', 'c', 'd'}, -0.0f, 7},
                           {"ab\0", -INFINITY, 9},
                           {"\xc3\xa9", 0.0f, 7},
                           {"", 2.5f, ORR_NONE}};
    db = open_with(NULL, 0);
    EXPECT_OK(orr_register(db, SCHEMA(RECORDS(ORR_COMPONENT(Keys, fields, .id = &item)))));
    for (size_t at = 0; at < 4; at++) {
        keyed[at] = spawn_one(db, 0, item, &values[at], sizeof(Keys));
    }
    EXPECT_EQ(find_one(db, item, "name", "abcd", 4), keyed[0]);
    EXPECT_EQ(find_one(db, item, "name", "abcde", 5), ORR_NONE);
    EXPECT_EQ(find_one(db, item, "name", "", 0), keyed[3]);
    EXPECT_EQ(find_one(db, item, "weight", &(float){0}, 4), keyed[0]);
    orr_txn *txn = begin(db);
    const orr_entity owner = 7;
    expect_range(txn, "name", (orr_range){0}, "3102");
    expect_range(txn, "name", (orr_range){.low = "abcde", .low_size = 5}, "2");
    expect_range(txn, "name", (orr_range){.flags = ORR_BELOW_HIGH, .high = "abcde", .high_size = 5},
                 "310");
    expect_range(txn, "weight", (orr_range){.flags = ORR_DESCENDING}, "3201");
    expect_range(txn, "owner",
                 (orr_range){.low = &owner, .low_size = 8, .high = &owner, .high_size = 8}, "02");

    orr_entity found[2];
    orr_results few = ORR_INIT(orr_results, .entities = found, .capacity = 2);
    EXPECT_STATUS(orr_find_range(txn, item, "name", NULL, &few), ORR_OVERFLOW);
    EXPECT(few.count == 2 && few.total == 4 && found[1] == keyed[1]);
    EXPECT_REFUSED(orr_find(txn, item, "weight", &(float){NAN}, 4, found), ORR_INVALID, "NaN");
    EXPECT_REFUSED(orr_find(txn, item, "weight", &owner, 8, found), ORR_INVALID, "4 bytes");
    EXPECT_REFUSED(orr_find(txn, item, "height", &owner, 8, found), ORR_NOT_FOUND, "height");
    EXPECT_REFUSED(orr_find(txn, ORR_PARENT, "entity", &owner, 8, found), ORR_INVALID, "index");
    EXPECT_STATUS(orr_set(txn, keyed[3], item, &(Keys){.weight = NAN}, sizeof(Keys)), ORR_INVALID);
    EXPECT_OK(orr_set(txn, keyed[3], item, &(Keys){.name = {'a', 'b', 0, 'x'}}, sizeof(Keys)));
    EXPECT_REFUSED(orr_txn_commit(txn, NULL), ORR_DUPLICATE, "Keys.name");
    finish();
}
END_TEST

void test_register(void)
{
    test_add(look_ups_show_each_open_transaction_its_snapshot_and_its_own_changes);
    test_add(keys_stay_unique_and_found_under_threads_and_iterations);
    test_add(of_logins_that_spawn_one_account_at_once_one_commits);
    test_add(a_single_version_index_answers_by_the_last_fence);
    test_add(strings_floats_and_entities_are_keys);
}
