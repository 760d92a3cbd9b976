/* A database of cells, and a model of it that is a copy of the whole world for each transaction:
 * the same changes to both, and every kind of answer compared. */
#ifndef ORR_TESTS_TXN_CELL_MODEL_H
#define ORR_TESTS_TXN_CELL_MODEL_H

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

static inline uint32_t below(size_t limit)
{
    return test_below(&the.rng, limit);
}

static inline void open_database(uint64_t stream, uint64_t history_bytes)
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

static inline void close_database(void)
{
    orr_yield_hook = NULL;
    orr_txn_rollback(the.view.txn);
    orr_results_free(&the.results);
    EXPECT_OK(orr_close(the.db));
    EXPECT_EQ(the.allocator.live_bytes, 0);
}

/* Changes, to a transaction and its model alike */

static inline int any_cell(const model *one)
{
    const int start = (int)below((size_t)the.used);
    for (int step = 0; step < the.used; step++) {
        if (one->cells[(start + step) % the.used].is_alive) {
            return (start + step) % the.used;
        }
    }
    return 0;
}

static inline bool is_within(const model *one, int at, int root)
{
    while (at != NO_CELL && at != root) {
        at = one->cells[at].parent;
    }
    return at == root;
}

static inline void set_key(model *one, int at, int64_t key)
{
    const double spot[2] = {(double)key, 0};
    EXPECT_OK(orr_set(one->txn, the.ids[at], the.key, &key, sizeof key));
    EXPECT_OK(orr_set(one->txn, the.ids[at], the.spot, spot, sizeof spot));
    one->cells[at].key = key;
}

static inline void reparent(model *one, int at, int parent)
{
    const bool is_cycle = parent != NO_CELL && is_within(one, parent, at);
    EXPECT_STATUS(
        orr_reparent(one->txn, the.ids[at], parent != NO_CELL ? the.ids[parent] : ORR_NONE, 0),
        is_cycle ? ORR_CYCLE : ORR_OK);
    one->cells[at].parent = is_cycle ? one->cells[at].parent : parent;
}

/* The first cell has many children, and never dies. */
static inline void spawn(model *one, size_t wanted)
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

static inline void destroy(model *one, int root, uint32_t flags)
{
    EXPECT_OK(orr_destroy(one->txn, the.ids[root], flags));
    for (int at = 0; flags == ORR_KEEP_CHILDREN && at < the.used; at++) {
        one->cells[at].parent = one->cells[at].parent == root ? NO_CELL : one->cells[at].parent;
    }
    for (int at = 0; at < the.used; at++) {
        one->cells[at].is_alive = one->cells[at].is_alive && !is_within(one, at, root);
    }
}

static inline void toggle(model *one, int at, uint32_t tag)
{
    bool *has = &one->cells[at].tags[tag];
    EXPECT_OK(*has ? orr_remove(one->txn, the.ids[at], the.tags[tag])
                   : orr_add(one->txn, the.ids[at], the.tags[tag], NULL, 0));
    *has = !*has;
}

static inline void change(model *one)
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

static inline void commit_changes(size_t count)
{
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    while (count-- > 0) {
        change(&the.world);
    }
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
}

static inline void begin_view(void)
{
    orr_txn_rollback(the.view.txn);
    the.view = the.world;
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.view.txn));
}

static inline void populate(void)
{
    EXPECT_OK(orr_txn_begin(the.db, NULL, &the.world.txn));
    spawn(&the.world, FIRST_CELLS);
    EXPECT_OK(orr_txn_commit(the.world.txn, NULL));
    begin_view();
}

static inline void stop_deferring(void)
{
    EXPECT_OK(orr_batch_close(the.deferring));
    the.deferring = NULL;
}

static inline void grow_and_shrink(void)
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

static inline void meddle(void)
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

static inline int compare_ids(const void *a, const void *b)
{
    return (*(const orr_entity *)a > *(const orr_entity *)b) -
           (*(const orr_entity *)a < *(const orr_entity *)b);
}

static inline void sort_from(id_list *list, size_t first)
{
    qsort(list->items + first, list->count - first, sizeof(orr_entity), compare_ids);
}

static inline void add_if(id_list *list, int at, bool is_wanted)
{
    if (the.view.cells[at].is_alive && is_wanted) {
        list->items[list->count++] = the.ids[at];
    }
}

static inline int cell_of(orr_entity entity)
{
    int at = 0;
    while (at < the.used && the.ids[at] != entity) {
        at++;
    }
    EXPECT(at < the.used);
    return at;
}

static inline void expect_results(const id_list *wanted)
{
    EXPECT_EQ(the.results.count, wanted->count);
    EXPECT(memcmp(the.results.entities, wanted->items, wanted->count * sizeof(orr_entity)) == 0);
}

static inline void check_range(int64_t low, int64_t high, size_t limit, bool descends)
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
static inline void take_from_one_end(void)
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

static inline void check_search(void)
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

static inline void check_family(int parent)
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
static inline void detach_many(void)
{
    for (int at = 1; at < the.used; at++) {
        if (the.view.cells[at].is_alive && the.view.cells[at].parent == 0 && below(4) != 0) {
            reparent(&the.view, at, NO_CELL);
        }
    }
}

static inline bool matches(const model *one, int at)
{
    return one->cells[at].is_alive && !one->cells[at].tags[0];
}

/* In the order of the world's rows, and then of the ids that match only for the transaction. */
static inline void list_matches(id_list *list)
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

static inline void check_query(bool stages_meanwhile)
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

static inline void take_step(void)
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

#endif
