/* Calls that give way answer exactly, whatever commits and fences they let by. A hook makes those
 * at every chance, and the model is a copy of the whole world for each transaction. */
#include "tests/support/allocator.h"
#include "tests/support/test.h"
#include "txn/state/latch.h"

#include <stdlib.h>

enum { CELLS = 900, FIRST_CELLS = 200, KEYS = 60, NO_CELL = -1 };

/* A cell is never used twice. Its spot is at its key. */
typedef struct cell {
    bool is_alive;
    bool tags[2];
    int64_t key;
    int parent;
} cell;

typedef struct model {
    orr_txn *txn;
    cell cells[CELLS];
} model;

typedef struct id_list {
    orr_entity items[CELLS];
    size_t count;
} id_list;

static struct {
    test_allocator allocator;
    orr_db *db;
    orr_component key, spot, heat, tags[2];
    orr_archetype thing;
    orr_query *untagged; /* Of the keys that lack the first tag. */
    orr_query *stored;   /* The same, for iterations over the world. */
    orr_batch *deferring;
    orr_results results;
    test_rng rng;
    orr_entity ids[CELLS];
    int64_t heats[CELLS];
    int used;
    model world, view;
    size_t hook_calls;
    size_t shrinks_left;
    size_t swap_call, restore_call;
    uint32_t commit_odds; /* The hook commits once in so many calls. */
} the;

static uint32_t below(size_t limit)
{
    return test_below(&the.rng, limit);
}

static void open_database(uint64_t stream, uint64_t history_bytes)
{
    memset(&the, 0, sizeof the);
    the.rng = test_rng_start(stream);
    the.results = ORR_INIT(orr_results);
    EXPECT_OK(orr_open(NULL,
                       &ORR_INIT(orr_options, .workers = 1, .history_bytes = history_bytes,
                                 .allocate = test_allocate, .release = test_release,
                                 .allocator_context = &the.allocator),
                       &the.db));
    const orr_field_desc key =
        ORR_INIT(orr_field_desc, .name = "key", .type = ORR_I64, .index = ORR_INDEX_ORDERED);
    const orr_field_desc at =
        ORR_INIT(orr_field_desc, .name = "at", .type = ORR_VEC2D, .spatial = ORR_SPATIAL_DYNAMIC);
    const orr_component_desc components[] = {
        ORR_INIT(orr_component_desc, .name = "Key", .fields = &key, .field_count = 1,
                 .id = &the.key),
        ORR_INIT(orr_component_desc, .name = "Spot", .fields = &at, .field_count = 1,
                 .id = &the.spot),
        ORR_INIT(orr_component_desc, .name = "Heat", .fields = &key, .field_count = 1,
                 .storage = ORR_SINGLE_VERSION, .id = &the.heat),
        ORR_TAG("First", .id = &the.tags[0]), ORR_TAG("Second", .id = &the.tags[1])};
    const orr_archetype_desc thing = ORR_ARCHETYPE("Thing", &the.thing, "Key", "Spot", "Heat");
    EXPECT_OK(orr_register(the.db, &ORR_INIT(orr_schema_desc, .components = components,
                                             .component_count = ORR_COUNT_OF(components),
                                             .archetypes = &thing, .archetype_count = 1)));
    const orr_term terms[] = {{the.key, ORR_READ}, {the.tags[0], ORR_WITHOUT}};
    const orr_query_desc query = ORR_INIT(orr_query_desc, .terms = terms, .term_count = 2);
    EXPECT_OK(orr_query_create(the.db, &query, &the.untagged));
    EXPECT_OK(orr_query_create(the.db, &query, &the.stored));
}

static void close_database(void)
{
    orr_yield_hook = NULL;
    orr_txn_rollback(the.view.txn);
    orr_results_free(&the.results);
    EXPECT_OK(orr_close(the.db));
    EXPECT_EQ(the.allocator.live_bytes, 0);
}

/* Changes, to a transaction and its model alike */

static int any_cell(const model *one)
{
    const int start = (int)below((size_t)the.used);
    for (int step = 0; step < the.used; step++) {
        if (one->cells[(start + step) % the.used].is_alive) {
            return (start + step) % the.used;
        }
    }
    return 0;
}

static bool is_within(const model *one, int at, int root)
{
    while (at != NO_CELL && at != root) {
        at = one->cells[at].parent;
    }
    return at == root;
}

static void set_key(model *one, int at, int64_t key)
{
    const double spot[2] = {(double)key, 0};
    EXPECT_OK(orr_set(one->txn, the.ids[at], the.key, &key, sizeof key));
    EXPECT_OK(orr_set(one->txn, the.ids[at], the.spot, spot, sizeof spot));
    one->cells[at].key = key;
}

static void reparent(model *one, int at, int parent)
{
    const bool is_cycle = parent != NO_CELL && is_within(one, parent, at);
    EXPECT_STATUS(
        orr_reparent(one->txn, the.ids[at], parent != NO_CELL ? the.ids[parent] : ORR_NONE, 0),
        is_cycle ? ORR_CYCLE : ORR_OK);
    one->cells[at].parent = is_cycle ? one->cells[at].parent : parent;
}

/* The first cell has many children, and never dies. */
static void spawn(model *one, size_t wanted)
{
    const int first = the.used;
    const int count = (int)ORR_MIN(wanted, (size_t)(CELLS - first));
    EXPECT_OK(orr_spawn_many(one->txn, the.thing, (size_t)count, NULL, 0, the.ids + first));
    the.used += count;
    for (int at = first; at < first + count; at++) {
        one->cells[at] = (cell){.is_alive = true, .parent = NO_CELL};
    }
    for (int at = first; at < first + count; at++) {
        set_key(one, at, below(KEYS));
        if (at > 0 && below(4) != 0) {
            reparent(one, at, below(2) ? 0 : at - 1 >= first ? at - 1 : any_cell(one));
        }
    }
}

static void destroy(model *one, int root, uint32_t flags)
{
    EXPECT_OK(orr_destroy(one->txn, the.ids[root], flags));
    for (int at = 0; flags == ORR_KEEP_CHILDREN && at < the.used; at++) {
        one->cells[at].parent = one->cells[at].parent == root ? NO_CELL : one->cells[at].parent;
    }
    for (int at = 0; at < the.used; at++) {
        one->cells[at].is_alive = one->cells[at].is_alive && !is_within(one, at, root);
    }
}

static void toggle(model *one, int at, uint32_t tag)
{
    bool *has = &one->cells[at].tags[tag];
    EXPECT_OK(*has ? orr_remove(one->txn, the.ids[at], the.tags[tag])
                   : orr_add(one->txn, the.ids[at], the.tags[tag], NULL, 0));
    *has = !*has;
}

static void change(model *one)
{
    const int at = any_cell(one);
    const uint32_t choice = below(16);
    if (choice < 4 || the.deferring != NULL) {
        /* A key that is written but not changed has the same entry in several layers. */
        set_key(one, at, below(2) ? below(KEYS) : one->cells[at].key);
    } else if (choice < 9) {
        toggle(one, at, below(2));
    } else if (choice == 9) {
        spawn(one, below(10) == 0 ? 20 : 1);
    } else if (at != 0 && choice == 10) {
        destroy(one, at, below(2) ? ORR_KEEP_CHILDREN : 0);
    } else if (at != 0) {
        reparent(one, at, choice < 13 ? 0 : choice < 15 ? NO_CELL : any_cell(one));
    }
}

static void commit_changes(size_t count)
{
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    while (count-- > 0) {
        change(&the.world);
    }
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
}

static void begin_view(void)
{
    orr_txn_rollback(the.view.txn);
    the.view = the.world;
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.view.txn));
}

static void populate(void)
{
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    spawn(&the.world, FIRST_CELLS);
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    begin_view();
}

static void stop_deferring(void)
{
    EXPECT_OK(orr_batch_close(the.deferring));
    the.deferring = NULL;
}

static void grow_and_shrink(void)
{
    static orr_entity crowd[17000];
    orr_txn *txn;
    stop_deferring();
    EXPECT_OK(orr_txn_begin(the.db, NULL, &txn));
    EXPECT_OK(orr_spawn_many(txn, the.thing, ORR_COUNT_OF(crowd), NULL, 0, crowd));
    for (size_t at = 0; at < ORR_COUNT_OF(crowd); at += 7) {
        EXPECT_OK(orr_reparent(txn, crowd[at], the.ids[0], 0));
    }
    EXPECT_OK(orr_txn_commit(txn, NULL));
    commit_changes(12);
    EXPECT_OK(orr_fence(the.db, NULL));
    EXPECT_OK(orr_txn_begin(the.db, NULL, &txn));
    for (size_t at = 0; at < ORR_COUNT_OF(crowd); at++) {
        EXPECT_OK(orr_destroy(txn, crowd[at], 0));
    }
    EXPECT_OK(orr_txn_commit(txn, NULL));
    for (int fence = 0; fence < 4; fence++) {
        EXPECT_OK(orr_fence(the.db, NULL));
    }
}

static void meddle(void)
{
    const size_t calls = the.allocator.calls;
    const size_t fail_at = atomic_exchange(&the.allocator.fail_at, 0);
    EXPECT_EQ(orr_latches_here, 0);
    the.hook_calls++;
    if (the.shrinks_left > 0 && below(400) == 0) {
        the.shrinks_left--;
        grow_and_shrink();
    }
    if (the.commit_odds != 0 && below(the.commit_odds) == 0) {
        commit_changes(1 + below(4));
        if (below(8) == 0) {
            stop_deferring();
            EXPECT_OK(orr_fence(the.db, NULL));
        }
    }
    the.allocator.fail_at = fail_at > calls ? fail_at + (the.allocator.calls - calls) : 0;
}

/* Questions */

/* Makes a call until it has had its memory, which at first it may lack. */
#define ASK(call)                                                                                  \
    do {                                                                                           \
        the.allocator.fail_at = below(4) == 0 ? the.allocator.calls + 1 + below(6) : 0;            \
        const orr_status first_status = (call);                                                    \
        the.allocator.fail_at = 0;                                                                 \
        EXPECT_OK(first_status == ORR_NO_MEMORY ? (call) : first_status);                          \
    } while (0)

static int compare_ids(const void *a, const void *b)
{
    return (*(const orr_entity *)a > *(const orr_entity *)b) -
           (*(const orr_entity *)a < *(const orr_entity *)b);
}

static void sort_from(id_list *list, size_t first)
{
    qsort(list->items + first, list->count - first, sizeof(orr_entity), compare_ids);
}

static void add_if(id_list *list, int at, bool is_wanted)
{
    if (the.view.cells[at].is_alive && is_wanted) {
        list->items[list->count++] = the.ids[at];
    }
}

static int cell_of(orr_entity entity)
{
    int at = 0;
    while (at < the.used && the.ids[at] != entity) {
        at++;
    }
    EXPECT(at < the.used);
    return at;
}

static void expect_results(const id_list *wanted)
{
    EXPECT_EQ(the.results.count, wanted->count);
    EXPECT(memcmp(the.results.entities, wanted->items, wanted->count * sizeof(orr_entity)) == 0);
}

static void check_range(int64_t low, int64_t high, size_t limit, bool descends)
{
    const orr_range range =
        ORR_INIT(orr_range, .flags = descends ? ORR_DESCENDING : 0, .low = &low,
                 .low_size = sizeof low, .high = &high, .high_size = sizeof high, .limit = limit);
    id_list wanted = {0};
    for (int64_t key = low; key <= high; key++) {
        const size_t first = wanted.count;
        for (int at = 0; at < the.used; at++) {
            add_if(&wanted, at, the.view.cells[at].key == key);
        }
        sort_from(&wanted, first);
    }
    if (below(4) == 0) {
        orr_results_free(&the.results);
    }
    ASK(orr_find_range(the.view.txn, the.key, "key", &range, &the.results));
    EXPECT_EQ(the.results.count, limit != 0 ? ORR_MIN(limit, wanted.count) : wanted.count);
    for (size_t at = 0; at < the.results.count; at++) {
        EXPECT_EQ(the.results.entities[at], wanted.items[descends ? wanted.count - 1 - at : at]);
    }
}

/* This makes long runs of hidden entries. */
static void take_from_one_end(void)
{
    const int64_t low = below(2) ? 0 : below(KEYS);
    const bool descends = below(2);
    for (uint32_t left = below(20); left > 0; left--) {
        check_range(low, KEYS, 1, descends);
        if (the.results.count > 0) {
            set_key(&the.view, cell_of(the.results.entities[0]), descends ? 0 : KEYS);
        }
    }
}

static void check_search(void)
{
    const double low = below(KEYS);
    const double high = low + below(KEYS);
    id_list wanted = {0};
    for (int at = 0; at < the.used; at++) {
        const double key = (double)the.view.cells[at].key;
        add_if(&wanted, at, key >= low && key <= high);
    }
    sort_from(&wanted, 0);
    ASK(orr_search_box(the.view.txn, the.spot, (double[2]){low, 0}, (double[2]){high, 0},
                       &ORR_INIT(orr_filter, .flags = ORR_ID_ORDER), &the.results));
    expect_results(&wanted);
}

static void check_family(int parent)
{
    id_list wanted = {0};
    size_t depth;
    for (int at = 0; at < the.used; at++) {
        add_if(&wanted, at, the.view.cells[at].parent == parent);
    }
    sort_from(&wanted, 0);
    ASK(orr_children_of(the.view.txn, the.ids[parent], &the.results));
    expect_results(&wanted);
    ASK(orr_depth_of(the.view.txn, the.ids[parent], &depth));
    for (int at = parent; the.view.cells[at].parent != NO_CELL; at = the.view.cells[at].parent) {
        depth--;
    }
    EXPECT_EQ(depth, 0);
}

/* This leaves the first cell's list mostly hidden. */
static void detach_many(void)
{
    for (int at = 1; at < the.used; at++) {
        if (the.view.cells[at].is_alive && the.view.cells[at].parent == 0 && below(4) != 0) {
            reparent(&the.view, at, NO_CELL);
        }
    }
}

static bool matches(const model *one, int at)
{
    return one->cells[at].is_alive && !one->cells[at].tags[0];
}

/* In the order of the world's rows, and then of the ids that match only for the transaction. */
static void list_matches(id_list *list)
{
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(the.stored, NULL, &batch));
    while (orr_batch_next(batch)) {
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            const int at = cell_of(orr_batch_entities(batch)[row]);
            add_if(list, at, matches(&the.view, at));
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    const size_t stored = list->count;
    for (int at = 0; at < the.used; at++) {
        add_if(list, at, matches(&the.view, at) && !matches(&the.world, at));
    }
    sort_from(list, stored);
}

static void check_query(bool stages_meanwhile)
{
    orr_batch *batch;
    id_list listed = {0};
    size_t next = 0;
    ASK(orr_batch_open(the.untagged, the.view.txn, &batch));
    stop_deferring();
    list_matches(&listed);
    for (uint32_t left = stages_meanwhile ? below(30) : 0; left > 0; left--) {
        change(&the.view);
    }
    while (orr_batch_next(batch)) {
        for (size_t row = 0; row < orr_batch_count(batch); row++, next++) {
            while (next < listed.count && !matches(&the.view, cell_of(listed.items[next]))) {
                next++;
            }
            EXPECT(next < listed.count && orr_batch_entities(batch)[row] == listed.items[next]);
            EXPECT_EQ(((const int64_t *)orr_batch_read(batch, 0))[row],
                      the.view.cells[cell_of(listed.items[next])].key);
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    for (; next < listed.count; next++) {
        EXPECT(!matches(&the.view, cell_of(listed.items[next])));
    }
}

static void take_step(void)
{
    const uint32_t choice = below(24);
    if (choice < 4) {
        check_range(below(KEYS / 2), below(KEYS + 1), below(2) ? 0 : below(20), below(2));
    } else if (choice < 6) {
        take_from_one_end();
    } else if (choice < 8) {
        check_search();
    } else if (choice < 12) {
        check_family(below(3) ? 0 : any_cell(&the.view));
    } else if (choice < 17) {
        check_query(below(3) == 0);
    } else if (choice < 22) {
        change(&the.view);
    } else if (choice == 22) {
        orr_yield_hook = NULL;
        commit_changes(below(3) ? 2 : 100);
    } else if (below(4) == 0 && the.deferring == NULL) {
        detach_many();
    } else if (the.deferring == NULL) {
        EXPECT_OK(orr_batch_open(the.stored, NULL, &the.deferring));
        orr_yield_hook = NULL;
        commit_changes(40);
    }
}

START_TEST(answers_match_the_model_across_every_chance_to_give_way)
{
    static const uint32_t odds[] = {0, 1, 4, 40, 400};
    const bool shrinks = _i == 4;
    for (size_t round = 0; round < test_scale(shrinks ? 1 : 4); round++) {
        open_database(round * ORR_COUNT_OF(odds) + (size_t)_i, 0);
        populate();
        the.commit_odds = odds[_i];
        the.shrinks_left = shrinks ? 2 : 0;
        for (size_t step = 1; step <= 240; step++) {
            orr_yield_hook = meddle;
            take_step();
            if (step % 80 == 0) {
                stop_deferring();
                begin_view();
            }
        }
        EXPECT(the.hook_calls > 1000 && the.shrinks_left == 0);
        close_database();
    }
}
END_TEST

/* New children join the head of a list, so a walk of it is among these. */
static void move_newest_children(void)
{
    the.allocator.fail_at = 0;
    if (the.hook_calls++ == 0) {
        EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
        reparent(&the.world, 1, NO_CELL);
        for (int at = 2; at < FIRST_CELLS / 2; at++) {
            reparent(&the.world, FIRST_CELLS + 1 - at, 1);
        }
        EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    }
}

START_TEST(a_walk_does_not_follow_a_child_to_another_parent)
{
    open_database(0, 0);
    populate();
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    for (int at = 1; at < FIRST_CELLS; at++) {
        reparent(&the.world, at, NO_CELL);
    }
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    for (int at = 1; at < FIRST_CELLS; at++) {
        EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
        reparent(&the.world, at, 0);
        EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    }
    begin_view();
    orr_yield_hook = move_newest_children;
    check_family(0);
    EXPECT(the.hook_calls > 0);
    close_database();
}
END_TEST

static void move(int at, int times)
{
    while (times-- > 0) {
        EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
        toggle(&the.world, at, 1);
        EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    }
}

/* The first two cells are the last rows of their table. They change places, and later the second
 * leaves, which puts the first back with no entry in the history. */
static void swap_and_restore(void)
{
    the.allocator.fail_at = 0;
    if (the.hook_calls == the.swap_call) {
        move(0, 8);
    } else if (the.hook_calls == the.restore_call) {
        move(1, 1);
    }
    the.hook_calls++;
}

START_TEST(a_query_sees_a_change_to_a_row_that_left_and_came_back)
{
    open_database(0, 0);
    populate();
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    reparent(&the.world, 1, NO_CELL);
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    move(0, 2);
    move(1, 2);
    begin_view();
    toggle(&the.view, 0, 0);
    check_query(false);
    for (int key = 0; key < 4; key++) {
        set_key(&the.view, 2, key);
    }
    toggle(&the.view, 0, 0);
    the.swap_call = (size_t)_i % 2;
    the.restore_call = 2 + (size_t)_i / 2;
    orr_yield_hook = swap_and_restore;
    check_query(false);
    close_database();
}
END_TEST

static void reheat(void)
{
    if (below(the.commit_odds) == 0) {
        const uint32_t at = below(FIRST_CELLS);
        the.heats[at] = below(KEYS);
        EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
        EXPECT_OK(orr_set(the.world.txn, the.ids[at], the.heat, &the.heats[at], sizeof(int64_t)));
        EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
        EXPECT_OK(orr_fence(the.db, NULL));
        the.hook_calls++;
    }
}

/* A fence also moves entries into the runs that the transaction's destroys have hidden. */
START_TEST(a_range_of_in_place_keys_is_as_of_one_fence)
{
    open_database(0, 0);
    populate();
    for (int at = FIRST_CELLS / 4; at < FIRST_CELLS * 3 / 4; at++) {
        EXPECT_OK(orr_destroy(the.view.txn, the.ids[at], ORR_KEEP_CHILDREN));
        the.view.cells[at].is_alive = false;
    }
    orr_yield_hook = reheat;
    for (size_t round = 0; round < test_scale(300); round++) {
        id_list wanted = {0};
        the.commit_odds = round % 2 == 0 ? 2 : 100;
        EXPECT_OK(orr_find_range(the.view.txn, the.heat, "key", NULL, &the.results));
        for (int64_t heat = 0; heat < KEYS; heat++) {
            const size_t first = wanted.count;
            for (int at = 0; at < FIRST_CELLS; at++) {
                add_if(&wanted, at, the.heats[at] == heat);
            }
            sort_from(&wanted, first);
        }
        expect_results(&wanted);
    }
    EXPECT(the.hook_calls > 100);
    close_database();
}
END_TEST

static orr_status ask_one_kind(int kind)
{
    orr_batch *batch;
    switch (kind) {
    case 0:
        return orr_find_range(the.view.txn, the.key, "key", NULL, &the.results);
    case 1:
        return orr_search_radius(the.view.txn, the.spot, (double[2]){0}, KEYS, NULL, &the.results);
    case 2:
        return orr_children_of(the.view.txn, the.ids[0], &the.results);
    case 3:
        return orr_destroy(the.view.txn, the.ids[0], 0);
    default: {
        const orr_status status = orr_batch_open(the.untagged, the.view.txn, &batch);
        return status == ORR_OK ? orr_batch_close(batch) : status;
    }
    }
}

enum { KINDS = 5 };

/* It adds more for every call to catch up with than a slice takes away. */
static void flood(void)
{
    orr_entity spawned[6];
    EXPECT(++the.hook_calls < 20000);
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    EXPECT_OK(orr_spawn_many(the.world.txn, the.thing, ORR_COUNT_OF(spawned), NULL, 0, spawned));
    for (size_t at = 0; at < ORR_COUNT_OF(spawned); at++) {
        const int64_t key = KEYS + (int64_t)the.hook_calls;
        EXPECT_OK(orr_set(the.world.txn, spawned[at], the.key, &key, sizeof key));
        EXPECT_OK(orr_reparent(the.world.txn, spawned[at], the.ids[0], 0));
    }
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
}

START_TEST(a_call_ends_though_a_writer_outruns_it)
{
    open_database(0, 0);
    populate();
    flood();
    orr_yield_hook = flood;
    EXPECT_OK(ask_one_kind(_i));
    EXPECT(the.hook_calls > 1);
    close_database();
}
END_TEST

static void outdate(void)
{
    orr_entity entity;
    for (int round = 0; round < 2000 && the.hook_calls == 0; round++) {
        EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
        EXPECT_OK(orr_spawn(the.world.txn, the.thing, &entity));
        EXPECT_OK(orr_spawn_many(the.world.txn, 0, 20, NULL, 0, NULL));
        EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    }
    the.hook_calls++;
}

START_TEST(a_snapshot_that_grows_too_old_in_mid_call_says_so)
{
    open_database(0, 1 << 20);
    populate();
    flood();
    the.hook_calls = 0;
    orr_yield_hook = outdate;
    EXPECT_STATUS(ask_one_kind(_i), ORR_TOO_OLD);
    EXPECT_EQ(orr_latches_here, 0);
    EXPECT_STATUS(ask_one_kind(_i), ORR_TOO_OLD);
    close_database();
}
END_TEST

/* Each has its number as its key. */
static void open_with_cells(int count, bool are_children)
{
    open_database(0, 0);
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    EXPECT_OK(orr_spawn_many(the.world.txn, the.thing, (size_t)count, NULL, 0, the.ids));
    the.used = count;
    for (int at = 0; at < count; at++) {
        the.world.cells[at] = (cell){.is_alive = true, .parent = NO_CELL};
        set_key(&the.world, at, at);
        if (are_children && at > 0) {
            reparent(&the.world, at, 0);
        }
    }
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
}

/* Key 20 is in both layers, and on the way down `_i` hidden entries come before it. */
START_TEST(a_gap_does_not_cover_a_deferred_entry)
{
    open_with_cells(60, false);
    EXPECT_OK(orr_batch_open(the.stored, NULL, &the.deferring));
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    set_key(&the.world, 59, 58);
    set_key(&the.world, 20, 20);
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    begin_view();
    for (int at = 8; at <= 20 + _i; at++) {
        if (at != 20) {
            set_key(&the.view, at, 55);
        }
    }
    for (int again = 0; again < 2; again++) {
        check_range(0, 40, 0, false);
        check_range(0, 40, 0, true);
        stop_deferring();
        EXPECT_OK(orr_fence(the.db, NULL));
    }
    close_database();
}
END_TEST

static orr_status list_children(void *argument, orr_txn *txn)
{
    (void)argument;
    return orr_children_of(txn, the.ids[0], &the.results);
}

static orr_status detach_and_fail(void *argument, orr_txn *txn)
{
    for (int at = 1; at < 20; at++) {
        EXPECT_OK(orr_reparent(txn, the.ids[at], ORR_NONE, 0));
    }
    EXPECT_OK(list_children(argument, txn));
    return ORR_CANCELLED;
}

START_TEST(a_rollback_brings_children_back)
{
    const bool destroys = _i;
    orr_commands *commands;
    orr_stats stats = ORR_INIT(orr_stats);
    open_with_cells(21, true);
    EXPECT_OK(orr_commands_begin(the.db, &commands));
    EXPECT_OK(orr_commands_transact(commands, detach_and_fail, NULL, 0));
    EXPECT_OK(destroys ? orr_commands_destroy(commands, the.ids[0], 0)
                       : orr_commands_transact(commands, list_children, NULL, 0));
    EXPECT_OK(orr_commands_play(commands, NULL));
    EXPECT_OK(orr_get_stats(the.db, &stats));
    EXPECT_EQ(stats.entities, destroys ? 0 : 21);
    EXPECT_EQ(the.results.count, destroys ? 1 : 20);
    close_database();
}
END_TEST

void test_register(void)
{
    test_add_loop(answers_match_the_model_across_every_chance_to_give_way, 5);
    test_add_loop(a_gap_does_not_cover_a_deferred_entry, 12);
    test_add_loop(a_rollback_brings_children_back, 2);
    test_add(a_walk_does_not_follow_a_child_to_another_parent);
    test_add_loop(a_query_sees_a_change_to_a_row_that_left_and_came_back, 8);
    test_add(a_range_of_in_place_keys_is_as_of_one_fence);
    test_add_loop(a_call_ends_though_a_writer_outruns_it, KINDS);
    test_add_loop(a_snapshot_that_grows_too_old_in_mid_call_says_so, KINDS);
}
