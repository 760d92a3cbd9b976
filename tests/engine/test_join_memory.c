/* The memory that a join takes, gives back and is refused. */
#include "tests/engine/join_row.h"

#include "tests/support/allocator.h"

#include <stdlib.h>

enum { PILE = 100000, IDLE_FENCES = 64, MIB = 1 << 20 };

static test_allocator allocator;
static atomic_size_t peak_bytes;

static void *allocate_watched(void *context, size_t size)
{
    void *memory = test_allocate(context, size);
    const size_t live = allocator.live_bytes;
    for (size_t peak = peak_bytes; peak < live;) {
        atomic_compare_exchange_weak(&peak_bytes, &peak, live);
        peak = peak_bytes;
    }
    return memory;
}

static orr_options watched(uint32_t workers)
{
    return ORR_INIT(orr_options, .workers = workers, .allocate = allocate_watched,
                    .release = test_release, .allocator_context = &allocator);
}

static void close_all(orr_db *db)
{
    EXPECT_OK(orr_close(db));
    EXPECT_EQ(allocator.live_bytes, 0);
}

/* Movers on a square lattice, or with a `spacing` of 0 all at the origin. */
static orr_db *open_crowd(uint32_t workers, size_t count, float spacing)
{
    const orr_options options = watched(workers);
    orr_db *db = game_open(NULL, &options);
    Position *positions = calloc(count, sizeof *positions);
    EXPECT(positions != NULL);
    for (uint32_t at = 0; at < count; at++) {
        positions[at] =
            (Position){{spacing * (float)(at & 255), spacing * (float)(at >> 8)}, 1 + at % 2};
    }
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn_many(txn, MOVER, count,
                             &(orr_values){POSITION, sizeof *positions, positions}, 1, NULL));
    game_commit(txn);
    game_fence(db);
    free(positions);
    return db;
}

static bool take_some_batches(orr_batch *batch, const orr_matches *matches, void *totals)
{
    EXPECT(matches->starts[orr_batch_count(batch)] < 5 * PILE);
    return add_up(batch, matches, totals) && ((join_totals *)totals)->batches < 200;
}

/* Whole, these would have 10 and 5 billion matches. */
START_TEST(a_join_over_a_pile_streams_and_stops)
{
    orr_db *db = open_crowd(2, PILE, 0);
    orr_query *query = QUERY(db, {VELOCITY, ORR_WRITE});
    const size_t before = allocator.live_bytes;
    peak_bytes = before;
    for (uint32_t at = 0; at < 4; at++) {
        join_totals totals = {0};
        EXPECT_OK(
            orr_join(query, JOIN(.kind = at % 2, .radius = at >> 1), take_some_batches, &totals));
        EXPECT(totals.batches == 200 || totals.batches == 201);
        EXPECT(at % 2 == ORR_JOIN_PAIRS || totals.matches == totals.rows * (PILE - 1));
    }
    EXPECT_MSG(peak_bytes - before < (size_t)20 * MIB, "the peak is %zu bytes",
               peak_bytes - before);
    close_all(db);
}
END_TEST

static bool check_odd(orr_batch *batch, const orr_matches *matches, void *totals)
{
    for (uint32_t at = 0; at < matches->starts[orr_batch_count(batch)]; at++) {
        EXPECT_EQ(((const Position *)matches->values)[matches->indexes[at]].category, 2);
    }
    return add_up(batch, matches, totals);
}

/* The pile is more than a grid has patience for. */
START_TEST(a_limit_tames_a_pile)
{
    enum { COUNT = 6000 };
    orr_db *db = open_crowd(2, COUNT, 0);
    orr_query *query = game_query(db, NULL, 0);
    join_totals totals = {0};
    expect_totals(query, JOIN(.radius = 1, .filter = FILTER(.limit = 3)), COUNT, (size_t)3 * COUNT);
    expect_totals(query, JOIN(.kind = ORR_JOIN_PAIRS, .filter = FILTER(.limit = 1)), COUNT - 1,
                  COUNT - 1);
    EXPECT_OK(orr_join(
        query,
        JOIN(.radius = 1, .filter = FILTER(.limit = 3, .categories = 2), .carried = POSITION),
        check_odd, &totals));
    EXPECT_EQ(totals.matches, 3 * COUNT);
    expect_totals(query, JOIN(.filter = FILTER(.limit = 2900, .categories = 2)), COUNT,
                  (size_t)2900 * COUNT);
    close_all(db);
}
END_TEST

static void fence_often(orr_db *db, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        game_fence(db);
    }
}

START_TEST(a_grid_lasts_from_its_first_join_until_it_has_long_been_idle)
{
    enum { COUNT = 20000 };
    orr_db *db = open_crowd(1, COUNT, 1);
    orr_query *query = game_query(db, NULL, 0);
    fence_often(db, IDLE_FENCES + 1);
    const size_t before = allocator.live_bytes;
    expect_totals(query, JOIN(.radius = 0.5), COUNT, 0);
    const size_t with_grid = allocator.live_bytes;
    EXPECT(with_grid - before > (size_t)28 * COUNT && with_grid - before < (size_t)64 * COUNT);
    fence_often(db, IDLE_FENCES);
    expect_totals(query, JOIN(.radius = 0.5), COUNT, 0);
    fence_often(db, IDLE_FENCES);
    EXPECT_EQ(allocator.live_bytes, with_grid);
    game_fence(db);
    EXPECT(allocator.live_bytes < before + 1024);
    close_all(db);
}
END_TEST

/* Failing allocations */

static bool add_up_and_record(orr_batch *batch, const orr_matches *matches, void *totals)
{
    orr_commands *commands = orr_batch_commands(batch);
    EXPECT(orr_batch_write(batch, 0) != NULL);
    if (commands != NULL) {
        (void)orr_commands_add(commands, orr_batch_entities(batch)[0], FROZEN, NULL, 0);
    }
    return add_up(batch, matches, totals);
}

/* Every 20th mover has a Hull, and a few of those are large enough for a level of their own. */
static orr_db *open_hulls(uint32_t workers)
{
    const orr_options options = watched(workers);
    orr_db *db = row_open(NULL, &options);
    for (size_t at = 0; at < ROW; at += 20) {
        const float x = (float)at;
        game_add(db, row_ids[at], HULL,
                 &(Box){{x, 0, 0}, {x + (at % 400 == 0 ? 300.0F : 1), 1, 1}});
    }
    game_fence(db);
    return db;
}

/* Gives whether it got as far as the allocation that fails. The grids are built anew each time. */
static bool join_failing(orr_db *db, const orr_join_desc *desc, size_t call,
                         const join_totals *wanted)
{
    fence_often(db, IDLE_FENCES + 1);
    orr_query *query = QUERY(db, {HIT, ORR_WRITE}, {VELOCITY, ORR_READ});
    join_totals totals = {0};
    allocator.failures = 0;
    allocator.fail_at = allocator.calls + call;
    const orr_status status = orr_join(query, desc, add_up_and_record, &totals);
    allocator.fail_at = 0;
    const bool failed = allocator.failures > 0;
    EXPECT_REFUSED(status, failed ? ORR_NO_MEMORY : ORR_OK, failed ? "memory" : NULL);
    EXPECT(failed || totals.matches == wanted->matches);
    EXPECT_EQ(game_fence(db).commands, failed ? 0 : totals.batches);
    expect_totals(query, desc, wanted->rows, wanted->matches);
    orr_query_destroy(query);
    return failed;
}

START_TEST(each_allocation_may_fail)
{
    const orr_join_desc *descs[] = {
        JOIN(.radius = 2, .carried = HEALTH, .filter = FILTER(.categories = 2)),
        JOIN(.kind = ORR_JOIN_PAIRS, .other = HULL, .radius = 1),
        JOIN(.radius = 1e30, .other = HULL),
        JOIN(.radius = 129, .filter = FILTER(.flags = ORR_ID_ORDER, .limit = 2))};
    orr_db *db = open_hulls(1 + (uint32_t)_i % 2);
    join_totals totals = {0};
    EXPECT_OK(orr_join(QUERY(db, {HIT, ORR_READ}), descs[_i], add_up, &totals));
    size_t call = 1;
    while (join_failing(db, descs[_i], call, &totals)) {
        call++;
    }
    EXPECT(call > 10);
    close_all(db);
}
END_TEST

void test_register(void)
{
    test_add(a_join_over_a_pile_streams_and_stops);
    test_add(a_limit_tames_a_pile);
    test_add(a_grid_lasts_from_its_first_join_until_it_has_long_been_idle);
    test_add_loop(each_allocation_may_fail, 4);
}
