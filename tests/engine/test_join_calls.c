/* What a join does with its filter, its query's terms, what it carries and its commands. */
#include "tests/engine/join_row.h"

#include "tests/support/records.h"

#include <pthread.h>

enum { REACH = 3, THIRD = ROW / 3 };

static bool never_called(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)batch, (void)matches, (void)context;
    test_fail(__FILE__, __LINE__, "the join gave a batch");
}

/* Filters */

typedef struct sieve {
    bool (*takes)(int32_t at);
    size_t limit;
    uint32_t flags;
    atomic_size_t rows;
} sieve;

/* In the order of ids. Gives their number. */
static size_t list_wanted(const sieve *wanted, int32_t own, orr_entity ids[2 * REACH])
{
    size_t count = 0;
    for (int32_t at = own + REACH; at >= own - REACH; at--) {
        if (at >= 0 && at < ROW && at != own && wanted->takes(at)) {
            ids[count++] = row_ids[at];
        }
    }
    return count;
}

static bool check_lists(orr_batch *batch, const orr_matches *matches, void *context)
{
    sieve *wanted = context;
    const int32_t *owns = orr_batch_read(batch, 0);
    EXPECT_EQ(matches->indexes == NULL, (wanted->flags & ORR_COUNT_ONLY) != 0);
    EXPECT(matches->values == NULL);
    for (size_t row = 0; row < orr_batch_count(batch); row++, wanted->rows++) {
        orr_entity ids[2 * REACH];
        const size_t count = list_wanted(wanted, owns[row], ids);
        const size_t length = matches->starts[row + 1] - matches->starts[row];
        EXPECT_EQ(length, wanted->limit != 0 && wanted->limit < count ? wanted->limit : count);
        for (size_t at = 0; matches->indexes != NULL && at < length; at++) {
            const orr_entity id = matches->entities[matches->indexes[matches->starts[row] + at]];
            size_t found = 0;
            while (found < count && ids[found] != id) {
                found++;
            }
            EXPECT(wanted->flags & ORR_ID_ORDER ? found == at : found < count);
            ids[found] = ORR_NONE;
        }
    }
    return true;
}

/* With each limit, order and count besides. */
static void expect_sifted(orr_db *db, orr_filter filter, bool (*takes)(int32_t at))
{
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    for (uint32_t at = 0; at < 12; at++) {
        filter.flags = at % 4;
        filter.limit = at / 4;
        sieve wanted = {takes, filter.limit, filter.flags, 0};
        EXPECT_OK(orr_join(query, JOIN(.radius = REACH, .filter = &filter), check_lists, &wanted));
        EXPECT_EQ(wanted.rows, ROW);
    }
    orr_query_destroy(query);
}

static bool is_any(int32_t at)
{
    return at >= 0;
}

static bool is_hit(int32_t at)
{
    return at % 3 == 0;
}

static bool is_not_hit(int32_t at)
{
    return !is_hit(at);
}

static bool is_odd(int32_t at)
{
    return at % 2 == 1;
}

static bool is_odd_and_hit(int32_t at)
{
    return is_odd(at) && is_hit(at);
}

static bool is_not_seventh(int32_t at)
{
    return at != 7;
}

START_TEST(a_filter_sifts_cuts_orders_and_counts_each_list)
{
    orr_db *db = row_open(NULL, NULL);
    const orr_component hit = HIT;
    expect_sifted(db, ORR_INIT(orr_filter), is_any);
    expect_sifted(db, *FILTER(.required = &hit, .required_count = 1), is_hit);
    expect_sifted(db, *FILTER(.excluded = &hit, .excluded_count = 1), is_not_hit);
    expect_sifted(db, *FILTER(.categories = 2), is_odd);
    expect_sifted(db, *FILTER(.categories = 6, .required = &hit, .required_count = 1),
                  is_odd_and_hit);
    expect_sifted(db, *FILTER(.ignore = row_ids[7]), is_not_seventh);
    game_close(db);
}
END_TEST

static orr_verdict keep_odd(void *asked, orr_entity entity)
{
    int32_t at = 0;
    while (row_ids[at] != entity) {
        at++;
    }
    ((uint8_t *)asked)[at]++;
    return (orr_verdict)((is_odd(at) ? ORR_KEEP : ORR_SKIP) | (is_hit(at) ? ORR_SKIP_AND_STOP : 0));
}

START_TEST(a_filters_callback_is_asked_once_about_each_and_stops_nothing)
{
    orr_db *db = row_open(NULL, NULL);
    uint8_t asked[ROW] = {0};
    sieve wanted = {.takes = is_odd};
    EXPECT_OK(
        orr_join(QUERY(db, {HEALTH, ORR_READ}),
                 JOIN(.radius = REACH, .filter = FILTER(.callback = keep_odd, .context = asked)),
                 check_lists, &wanted));
    EXPECT_EQ(wanted.rows, ROW);
    for (size_t at = 0; at < ROW; at++) {
        EXPECT_EQ(asked[at], 1);
    }
    game_close(db);
}
END_TEST

/* Trees */

/* Each change is made with a grid at hand that it puts out of date. */
START_TEST(a_join_follows_its_tree)
{
    orr_db *db = row_open(NULL, NULL);
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    const orr_join_desc *odd = JOIN(.radius = 1, .filter = FILTER(.categories = 2));
    expect_totals(query, odd, ROW, ROW - 1);
    game_write(db, WRITE_COLUMN, row_ids[10], POSITION, &(Position){{10, 0, 0}, 2});
    expect_totals(query, odd, ROW, ROW - 1);
    game_fence(db);
    expect_totals(query, odd, ROW, ROW + 1);
    game_write(db, WRITE_BY_ID, row_ids[21], POSITION, &(Position){{21, 0.25F, 0}, 2});
    game_fence(db);
    expect_totals(query, odd, ROW, ROW - 1);
    game_destroy(db, row_ids[31]);
    expect_totals(query, odd, ROW - 1, ROW - 3);
    game_remove(db, row_ids[40], HEALTH);
    expect_totals(query, odd, ROW - 2, ROW - 5);
    game_spawn(db, MOVER);
    expect_totals(query, odd, ROW - 1, ROW - 4);
    game_close(db);
}
END_TEST

/* Couples, well apart, on three rails that lie far from each other. */
static void lay_rails(orr_batch *batch, void *shift)
{
    const int32_t *owns = orr_batch_read(batch, 0);
    Position *positions = orr_batch_write(batch, 1);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const int32_t rail = owns[row] / THIRD;
        const int32_t along = owns[row] * 3 - owns[row] % 2 * 2;
        positions[row].at[0] = (float)(along + rail * *(int32_t *)shift);
        positions[row].at[1] = (float)(rail * *(int32_t *)shift);
    }
}

/* Now and then a couple lies across the end of the table that the grid wraps round, and the beam
 * along the first rail is longer than that table. */
START_TEST(a_grid_that_wraps_loses_nothing_at_its_seam)
{
    orr_db *db = row_open(NULL, &ORR_INIT(orr_options, .workers = 1));
    orr_query *query = QUERY(db, {HEALTH, ORR_READ}, {POSITION, ORR_WRITE});
    test_rng rng = test_rng_start(0);
    game_add(db, row_ids[ROW - 1], HULL, &(Box){{-1, -1, -1}, {1e6F, 1, 1}});
    for (size_t round = 0; round < test_scale(600); round++) {
        game_iterate(query, NULL, lay_rails, &(int32_t){20000 + (int32_t)test_below(&rng, 80000)});
        game_fence(db);
        expect_totals(query, JOIN(.radius = 1), ROW, ROW);
        expect_totals(query, JOIN(.kind = ORR_JOIN_PAIRS, .radius = 1), ROW / 2, ROW / 2);
        expect_totals(
            query,
            &ORR_INIT(orr_join_desc, .kind = ORR_JOIN_PAIRS, .component = HULL, .other = POSITION),
            1, THIRD);
    }
    game_close(db);
}
END_TEST

typedef struct spots {
    orr_db *db;
    orr_component component;
    join_totals totals;
} spots;

static bool move_spot_away(orr_batch *batch, const orr_matches *matches, void *context)
{
    spots *self = context;
    const float away[3] = {0, 9, 0};
    orr_txn *txn = game_begin(self->db);
    EXPECT_OK(orr_set(txn, row_ids[ROW - 1], self->component, away, sizeof away));
    game_commit(txn);
    return add_up(batch, matches, &self->totals);
}

START_TEST(a_versioned_tree_stands_still_for_a_join_and_needs_no_fence)
{
    spots self = {.db = row_open(NULL, NULL)};
    orr_query *query = game_query(self.db, NULL, 0);
    EXPECT_OK(orr_register(
        self.db,
        SCHEMA(RECORDS(RECORD("Spot", .id = &self.component,
                              FIELDS(FIELD("at", ORR_VEC3F, .spatial = ORR_SPATIAL_DYNAMIC)))))));
    game_add(self.db, row_ids[ROW - 1], self.component, (float[3]){ROW - 10, 0.5F, 0});
    const orr_join_desc *desc =
        JOIN(.other = self.component, .radius = 1, .flags = ORR_JOIN_IN_ORDER);
    EXPECT_OK(orr_join(query, desc, move_spot_away, &self));
    EXPECT_EQ(self.totals.matches, 1);
    expect_totals(query, desc, ROW, 0);
    game_close(self.db);
}
END_TEST

/* Terms */

START_TEST(a_query_chooses_the_rows_but_not_the_matches)
{
    orr_db *db = row_open(NULL, NULL);
    const orr_join_desc *near = JOIN(.radius = 1);
    const orr_join_desc *pairs = JOIN(.kind = ORR_JOIN_PAIRS, .radius = 1);
    orr_query *movers;
    game_spawn(db, PLAYER);
    EXPECT_OK(orr_query_create(db, &ORR_INIT(orr_query_desc, .archetype = MOVER), &movers));
    expect_totals(game_query(db, NULL, 0), near, ROW, 2 * ROW - 2);
    expect_totals(QUERY(db, {HIT, ORR_READ}), near, THIRD, 2 * THIRD - 1);
    expect_totals(QUERY(db, {HIT, ORR_READ}), pairs, THIRD, 2 * THIRD - 1);
    expect_totals(QUERY(db, {HIT, ORR_WITHOUT}), near, ROW - THIRD, 4 * THIRD - 1);
    expect_totals(movers, near, ROW - THIRD, 4 * THIRD - 1);
    EXPECT_OK(orr_join(QUERY(db, {ACCOUNT, ORR_READ}), near, never_called, NULL));
    game_close(db);
}
END_TEST

static bool check_optional(orr_batch *batch, const orr_matches *matches, void *totals)
{
    const int32_t *owns = orr_batch_read(batch, 0);
    const int32_t *hits = orr_batch_read(batch, 1);
    const bool is_frozen = orr_batch_read(batch, 2) != NULL;
    EXPECT((uintptr_t)owns % 64 == 0 && (uintptr_t)hits % 64 == 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        EXPECT_EQ(orr_batch_entities(batch)[row], row_ids[owns[row]]);
        EXPECT(is_hit(owns[row]) ? hits != NULL && hits[row] == -owns[row] : hits == NULL);
        EXPECT_EQ(is_frozen, owns[row] % 50 == 0);
    }
    return add_up(batch, matches, totals);
}

START_TEST(a_batch_has_an_optional_column_for_all_of_its_rows_or_none)
{
    orr_db *db = row_open(NULL, NULL);
    join_totals totals = {0};
    for (size_t at = 0; at < ROW; at += 50) {
        game_add(db, row_ids[at], FROZEN, NULL);
    }
    EXPECT_OK(orr_join(QUERY(db, {HEALTH, ORR_READ}, {HIT, ORR_OPTIONAL}, {FROZEN, ORR_OPTIONAL}),
                       JOIN(.kind = (uint32_t)_i, .radius = 1), check_optional, &totals));
    EXPECT_EQ(totals.matches, _i == ORR_JOIN_PAIRS ? ROW - 1 : 2 * ROW - 2);
    game_close(db);
}
END_TEST

static size_t rows_of(orr_query *query)
{
    join_totals totals = {0};
    EXPECT_OK(orr_join(query, JOIN(.radius = 1), add_up, &totals));
    return totals.rows;
}

START_TEST(a_changed_term_takes_the_chunks_that_changed_since_a_whole_run)
{
    orr_db *db = row_open(NULL, NULL);
    orr_query *joined = QUERY(db, {VELOCITY, ORR_CHANGED});
    orr_query *iterated = QUERY(db, {VELOCITY, ORR_CHANGED});
    EXPECT_EQ(rows_of(joined), game_iterate(iterated, NULL, NULL, NULL));
    EXPECT_EQ(rows_of(joined), 0);
    game_write(db, WRITE_COLUMN, row_ids[3], VELOCITY, (float[3]){1, 2, 3});
    const size_t changed = game_iterate(iterated, NULL, NULL, NULL);
    EXPECT(changed > 0 && changed < ROW);
    EXPECT_OK(orr_join(joined, JOIN(.radius = 1), add_up_and_stop, &(join_totals){0}));
    EXPECT_EQ(rows_of(joined), changed);
    EXPECT_EQ(rows_of(joined), 0);
    game_close(db);
}
END_TEST

/* Adds to each Hit those of its matches, as they were before the join. */
static bool add_hits(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)context;
    int32_t *hits = orr_batch_write(batch, 0);
    EXPECT(orr_batch_read(batch, 0) == hits);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        for (uint32_t at = matches->starts[row]; at < matches->starts[row + 1]; at++) {
            hits[row] += ((const int32_t *)matches->values)[matches->indexes[at]];
        }
    }
    return true;
}

static void expect_hits_added(orr_db *db)
{
    for (int32_t at = 3; at < ROW - 3; at += 3) {
        EXPECT_EQ(game_number(db, row_ids[at], HIT), -3 * at);
    }
}

START_TEST(a_written_column_is_stored_tracked_and_durable)
{
    orr_db *db = row_open(test_path("db"), NULL);
    orr_query *writer = QUERY(db, {HIT, ORR_WRITE | ORR_CHANGED}, {VELOCITY, ORR_WRITE});
    orr_query *hits = QUERY(db, {HIT, ORR_CHANGED});
    orr_query *velocities = QUERY(db, {VELOCITY, ORR_CHANGED});
    EXPECT_EQ(rows_of(hits) + rows_of(velocities), THIRD + ROW);
    EXPECT_OK(orr_join(writer, JOIN(.radius = 3, .carried = HIT), add_hits, NULL));
    expect_hits_added(db);
    EXPECT_EQ(game_iterate(hits, NULL, NULL, NULL), THIRD);
    EXPECT_EQ(game_iterate(velocities, NULL, NULL, NULL), 0);
    EXPECT_EQ(rows_of(writer), 0);
    game_fence(db);
    EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
    orr_db *reader =
        game_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY));
    expect_hits_added(reader);
    expect_totals(QUERY(reader, {HIT, ORR_READ}), JOIN(.radius = 1), THIRD, 2 * THIRD - 1);
    EXPECT_STATUS(orr_join(QUERY(reader, {HIT, ORR_WRITE}), JOIN(.radius = 1), never_called, NULL),
                  ORR_READ_ONLY);
    game_close(reader);
    game_close(db);
}
END_TEST

static bool spread_out(orr_batch *batch, const orr_matches *matches, void *totals)
{
    Position *positions = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        positions[row].at[0] *= 2;
    }
    return add_up(batch, matches, totals);
}

START_TEST(shapes_that_a_join_writes_count_from_the_next_fence)
{
    orr_db *db = row_open(NULL, NULL);
    orr_query *query = QUERY(db, {POSITION, ORR_WRITE});
    join_totals totals = {0};
    EXPECT_OK(orr_join(query, JOIN(.radius = 1), spread_out, &totals));
    EXPECT_EQ(totals.matches, 2 * ROW - 2);
    expect_totals(query, JOIN(.radius = 1), ROW, 2 * ROW - 2);
    game_fence(db);
    expect_totals(query, JOIN(.radius = 1), ROW, 0);
    EXPECT_EQ(game_at(db, POSITION, 2 * ROW - 2, 0, 0), row_ids[ROW - 1]);
    game_close(db);
}
END_TEST

typedef struct Large {
    int32_t numbers[1000];
} Large;

static bool raise_large(orr_batch *batch, const orr_matches *matches, void *totals)
{
    const int32_t *owns = orr_batch_read(batch, 0);
    Large *large = orr_batch_write(batch, 1);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        large[row].numbers[999] += owns[row];
    }
    return add_up(batch, matches, totals);
}

START_TEST(large_columns_come_in_small_batches)
{
    orr_db *db = row_open(NULL, NULL);
    orr_component large;
    Large value = {.numbers[999] = 5};
    join_totals totals = {0};
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Large", .storage = ORR_SINGLE_VERSION, .id = &large,
                                  FIELDS(FIELD("numbers", ORR_I32, .count = 1000)))))));
    for (size_t at = 0; at < 300; at++) {
        game_add(db, row_ids[at], large, &value);
    }
    EXPECT_OK(orr_join(QUERY(db, {HEALTH, ORR_READ}, {large, ORR_WRITE}), JOIN(.radius = 1),
                       raise_large, &totals));
    EXPECT(totals.batches >= 4);
    for (size_t at = 0; at < 300; at++) {
        game_read(db, row_ids[at], large, &value);
        EXPECT_EQ(value.numbers[999], 5 + at);
    }
    game_close(db);
}
END_TEST

static bool count_by_id(orr_batch *batch, const orr_matches *matches, void *caller)
{
    EXPECT(pthread_equal(pthread_self(), *(pthread_t *)caller) && orr_batch_worker(batch) == 0);
    for (uint32_t at = 0; at < matches->starts[orr_batch_count(batch)]; at++) {
        const orr_entity id = matches->entities[matches->indexes[at]];
        const int32_t *other = orr_batch_read_id(batch, 1, id);
        int32_t *hit = orr_batch_write_id(batch, 0, id);
        EXPECT_EQ(row_ids[*other], id);
        EXPECT_EQ(hit != NULL, is_hit(*other));
        if (hit != NULL) {
            *hit -= *other;
        }
    }
    return true;
}

START_TEST(writing_by_id_keeps_the_batches_on_the_calling_thread)
{
    orr_db *db = row_open(NULL, NULL);
    pthread_t caller = pthread_self();
    EXPECT_OK(orr_join(QUERY(db, {HIT, ORR_BY_ID | ORR_WRITE}, {HEALTH, ORR_BY_ID}),
                       JOIN(.radius = 1), count_by_id, &caller));
    expect_hits_added(db);
    game_close(db);
}
END_TEST

/* A search from each row, through the batch's transaction, finds its matches and itself. */
static bool search_again(orr_batch *batch, const orr_matches *matches, void *totals)
{
    const Position *positions = orr_batch_read(batch, 0);
    EXPECT(orr_batch_worker(batch) < 4);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        orr_results results = ORR_INIT(orr_results);
        EXPECT_OK(orr_search_radius(orr_batch_txn(batch), POSITION,
                                    (double[3]){positions[row].at[0]}, REACH,
                                    FILTER(.flags = ORR_COUNT_ONLY), &results));
        EXPECT_EQ(results.total, matches->starts[row + 1] - matches->starts[row] + 1);
    }
    return add_up(batch, matches, totals);
}

START_TEST(a_batch_may_search)
{
    orr_db *db = row_open(NULL, NULL);
    orr_query *query = QUERY(db, {POSITION, ORR_READ});
    join_totals totals = {0};
    EXPECT_OK(orr_join(query, JOIN(.radius = REACH), search_again, &totals));
    EXPECT_OK(orr_join(query, JOIN(.radius = REACH), search_again, &totals));
    EXPECT_EQ(totals.rows, 2 * ROW);
    game_close(db);
}
END_TEST

/* Carried values */

static bool check_positions(orr_batch *batch, const orr_matches *matches, void *totals)
{
    for (uint32_t at = 0; at < matches->starts[orr_batch_count(batch)]; at++) {
        const Position *position = (const Position *)matches->values + matches->indexes[at];
        EXPECT_EQ(matches->entities[matches->indexes[at]], row_ids[(int)position->at[0]]);
        EXPECT_EQ(position->category, 1 + is_odd((int32_t)position->at[0]));
    }
    return add_up(batch, matches, totals);
}

static bool check_categories(orr_batch *batch, const orr_matches *matches, void *totals)
{
    const int32_t *owns = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        for (uint32_t at = matches->starts[row]; at < matches->starts[row + 1]; at++) {
            EXPECT_EQ(((const uint32_t *)matches->values)[matches->indexes[at]],
                      2 - is_odd(owns[row]));
        }
    }
    return add_up(batch, matches, totals);
}

START_TEST(a_match_has_what_is_carried_and_brings_it)
{
    orr_db *db = row_open(NULL, NULL);
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    join_totals totals = {0};
    EXPECT_OK(orr_join(query, JOIN(.radius = 1, .carried = POSITION, .carried_field = "category"),
                       check_categories, &totals));
    EXPECT_OK(orr_join(query, JOIN(.radius = 1, .carried = POSITION), check_positions, &totals));
    EXPECT_EQ(totals.matches, 2 * (2 * ROW - 2));
    expect_totals(query, JOIN(.radius = 1, .carried = HIT), ROW, 2 * THIRD - 1);
    expect_totals(query, JOIN(.radius = 1, .carried = TARGET), ROW, 0);
    game_add(db, row_ids[5], FROZEN, NULL);
    expect_totals(query, JOIN(.radius = 1, .carried = FROZEN), ROW, 2);
    game_close(db);
}
END_TEST

/* Commands, systems and stopping */

/* The further of each pair gets the nearer as its Target. */
static bool record_targets(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)context;
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        for (uint32_t at = matches->starts[row]; at < matches->starts[row + 1]; at++) {
            const orr_entity ids[] = {orr_batch_entities(batch)[row],
                                      matches->entities[matches->indexes[at]]};
            const size_t further = ids[1] < ids[0];
            EXPECT_OK(orr_commands_add(orr_batch_commands(batch), ids[further], TARGET,
                                       &ids[!further], sizeof *ids));
        }
    }
    return true;
}

static orr_status join_targets(orr_db *db, double dt, void *query)
{
    (void)db, (void)dt;
    return orr_join(query, JOIN(.kind = ORR_JOIN_PAIRS, .radius = 1), record_targets, NULL);
}

START_TEST(commands_are_played_at_the_next_sync_point_in_a_frame_or_out)
{
    orr_db *db = row_open(NULL, NULL);
    orr_query *query = game_query(db, NULL, 0);
    if (_i == 0) {
        EXPECT_OK(join_targets(db, 0, query));
        EXPECT(!game_has(db, row_ids[1], TARGET));
        EXPECT_EQ(game_fence(db).commands, ROW - 1);
    } else {
        EXPECT_OK(orr_system_add(db, SYSTEM("aim", .serial = join_targets, .context = query)));
        EXPECT_OK(orr_frame(db, 0.04, NULL));
    }
    EXPECT(!game_has(db, row_ids[0], TARGET));
    for (size_t at = 1; at < ROW; at++) {
        orr_entity target;
        game_read(db, row_ids[at], TARGET, &target);
        EXPECT_EQ(target, row_ids[at - 1]);
    }
    game_close(db);
}
END_TEST

/* Marks its first row in place, and by a command. */
static bool mark_and_stop(orr_batch *batch, const orr_matches *matches, void *marked)
{
    (void)matches;
    EXPECT_EQ(*(orr_entity *)marked, ORR_NONE);
    *(orr_entity *)marked = orr_batch_entities(batch)[0];
    *(int32_t *)orr_batch_write(batch, 0) = 77;
    EXPECT_OK(orr_commands_add(orr_batch_commands(batch), *(orr_entity *)marked, FROZEN, NULL, 0));
    return false;
}

static bool mark_and_fail(orr_batch *batch, const orr_matches *matches, void *marked)
{
    mark_and_stop(batch, matches, marked);
    EXPECT(orr_batch_read(batch, 1) == NULL);
    return true;
}

START_TEST(a_stop_keeps_writes_and_commands_and_a_failure_only_writes)
{
    orr_db *db = row_open(NULL, NULL);
    orr_query *query = QUERY(db, {HIT, ORR_WRITE});
    orr_entity marked = ORR_NONE;
    join_totals totals = {0};
    EXPECT_STATUS(orr_join(query, JOIN(.flags = ORR_JOIN_IN_ORDER),
                           _i ? mark_and_fail : mark_and_stop, &marked),
                  _i ? ORR_UNDECLARED : ORR_OK);
    game_fence(db);
    EXPECT_EQ(game_number(db, marked, HIT), 77);
    EXPECT_EQ(game_has(db, marked, FROZEN), !_i);
    EXPECT_OK(orr_join(query, JOIN(.radius = 1000), add_up_and_stop, &totals));
    EXPECT(totals.batches >= 1 && totals.batches <= 4);
    EXPECT_EQ(rows_of(query), THIRD);
    game_close(db);
}
END_TEST

static void *join_often(void *db)
{
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    for (size_t reach = 1; reach <= 32; reach *= 2) {
        expect_totals(query, JOIN(.radius = (double)reach), ROW,
                      2 * reach * ROW - reach * (reach + 1));
    }
    return NULL;
}

START_TEST(threads_may_join_at_once_while_rows_move)
{
    orr_db *db = row_open(NULL, NULL);
    pthread_t threads[3];
    for (size_t at = 0; at < LENGTH(threads); at++) {
        EXPECT_EQ(pthread_create(&threads[at], NULL, join_often, db), 0);
    }
    for (size_t at = 0; at < 20; at++) {
        game_add(db, row_ids[at], FROZEN, NULL);
        game_fence(db);
    }
    for (size_t at = 0; at < LENGTH(threads); at++) {
        EXPECT_EQ(pthread_join(threads[at], NULL), 0);
    }
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_filter_sifts_cuts_orders_and_counts_each_list);
    test_add(a_filters_callback_is_asked_once_about_each_and_stops_nothing);
    test_add(a_join_follows_its_tree);
    test_add(a_grid_that_wraps_loses_nothing_at_its_seam);
    test_add(a_versioned_tree_stands_still_for_a_join_and_needs_no_fence);
    test_add(a_query_chooses_the_rows_but_not_the_matches);
    test_add_loop(a_batch_has_an_optional_column_for_all_of_its_rows_or_none, 2);
    test_add(a_changed_term_takes_the_chunks_that_changed_since_a_whole_run);
    test_add(a_written_column_is_stored_tracked_and_durable);
    test_add(shapes_that_a_join_writes_count_from_the_next_fence);
    test_add(large_columns_come_in_small_batches);
    test_add(writing_by_id_keeps_the_batches_on_the_calling_thread);
    test_add(a_batch_may_search);
    test_add(a_match_has_what_is_carried_and_brings_it);
    test_add_loop(commands_are_played_at_the_next_sync_point_in_a_frame_or_out, 2);
    test_add_loop(a_stop_keeps_writes_and_commands_and_a_failure_only_writes, 2);
    test_add(threads_may_join_at_once_while_rows_move);
}
