/* For the suites of orr_join(): a row of movers one apart along x, each with its position in the
 * row as its Health, so that within a radius of 1 each has the one before and the one after. */
#ifndef ORR_TESTS_ENGINE_JOIN_ROW_H
#define ORR_TESTS_ENGINE_JOIN_ROW_H

#include "tests/support/game_db.h"

#include <stdatomic.h>

enum { ROW = 1800 };

#define JOIN(...) (&ORR_INIT(orr_join_desc, .component = POSITION, __VA_ARGS__))
#define FILTER(...) (&ORR_INIT(orr_filter, __VA_ARGS__))

static orr_entity row_ids[ROW];

/* They are spawned from the far end, so that ids do not rise along x. The odd ones are of category
 * 2, and every third has a Hit, of minus its position. */
static inline orr_db *row_open(const char *path, const orr_options *options)
{
    orr_db *db = game_open(path, options != NULL ? options : &ORR_INIT(orr_options, .workers = 4));
    orr_txn *txn = game_begin(db);
    for (int32_t at = ROW; at-- > 0;) {
        const Position position = {{(float)at, 0, 0}, 1 + (uint32_t)at % 2};
        EXPECT_OK(orr_spawn(txn, MOVER, &row_ids[at]));
        EXPECT_OK(orr_set(txn, row_ids[at], POSITION, &position, sizeof position));
        EXPECT_OK(orr_set(txn, row_ids[at], HEALTH, &at, sizeof at));
        EXPECT_OK(at % 3 == 0 ? orr_add(txn, row_ids[at], HIT, &(int32_t){-at}, sizeof at)
                              : ORR_OK);
    }
    game_commit(txn);
    game_fence(db);
    return db;
}

typedef struct join_totals {
    atomic_size_t batches, rows, matches;
} join_totals;

static inline bool add_up(orr_batch *batch, const orr_matches *matches, void *context)
{
    join_totals *totals = context;
    totals->batches++;
    totals->rows += orr_batch_count(batch);
    totals->matches += matches->starts[orr_batch_count(batch)] - matches->starts[0];
    return true;
}

static inline bool add_up_and_stop(orr_batch *batch, const orr_matches *matches, void *context)
{
    return !add_up(batch, matches, context);
}

static inline void expect_totals(orr_query *query, const orr_join_desc *desc, size_t rows,
                                 size_t matches)
{
    join_totals totals = {0};
    EXPECT_OK(orr_join(query, desc, add_up, &totals));
    EXPECT_EQ(totals.rows, rows);
    EXPECT_EQ(totals.matches, matches);
}

#endif
