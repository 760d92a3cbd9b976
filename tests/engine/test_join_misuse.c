/* What orr_join() refuses, and what is refused inside one. */
#include "tests/engine/join_row.h"

#include "tests/support/records.h"

#include <math.h>

static void expect_refused(orr_query *query, const orr_join_desc *desc, orr_status status,
                           const char *words)
{
    join_totals totals = {0};
    EXPECT_REFUSED(orr_join(query, desc, add_up, &totals), status, words);
    EXPECT_EQ(totals.batches, 0);
}

static void expect_usable(orr_query *query)
{
    expect_totals(query, JOIN(.radius = 1), ROW, 2 * ROW - 2);
}

START_TEST(a_bad_description_is_refused_by_its_cause)
{
    orr_db *db = row_open(NULL, NULL);
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    orr_component flat;
    EXPECT_OK(orr_register(
        db,
        SCHEMA(RECORDS(RECORD("Flat", .id = &flat,
                              FIELDS(FIELD("at", ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC)))))));
    expect_refused(query, JOIN(.radius = -1), ORR_INVALID, "radius is negative");
    expect_refused(query, JOIN(.radius = -INFINITY), ORR_INVALID, "radius is negative");
    expect_refused(query, JOIN(.radius = NAN), ORR_INVALID, "radius is NaN");
    expect_refused(query, JOIN(.radius = INFINITY), ORR_INVALID, "radius is infinite");
    expect_refused(query, JOIN(.kind = 2), ORR_INVALID, "kind");
    expect_refused(query, JOIN(.flags = 2), ORR_INVALID, "flag");
    expect_refused(query, JOIN(.other = flat), ORR_INVALID, "Position is 3D and Flat is 2D");
    expect_refused(query, JOIN(.other = HEALTH), ORR_NOT_FOUND, "Health has no spatial field");
    expect_refused(query, JOIN(.other = 999), ORR_NOT_FOUND, "999");
    expect_refused(query, JOIN(.carried = 60000), ORR_NOT_FOUND, "60000");
    expect_refused(query, JOIN(.carried_field = "at"), ORR_INVALID, "no `carried`");
    expect_refused(query, JOIN(.carried = HIT, .carried_field = "at"), ORR_NOT_FOUND,
                   "Hit has no field at");
    expect_refused(query, &ORR_INIT(orr_join_desc), ORR_NOT_FOUND, "component");
    expect_refused(query, &(orr_join_desc){.component = POSITION}, ORR_INVALID, "struct_size");
    expect_refused(query, NULL, ORR_INVALID, "desc");
    expect_refused(NULL, JOIN(.radius = 1), ORR_INVALID, "query");
    EXPECT_REFUSED(orr_join(query, JOIN(.radius = 1), NULL, NULL), ORR_INVALID, "callback");
    expect_totals(query, JOIN(.radius = -0.0), ROW, 0);
    expect_usable(query);
    game_close(db);
}
END_TEST

START_TEST(a_bad_filter_or_query_is_refused_by_its_cause)
{
    orr_db *db = row_open(NULL, NULL);
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    const orr_component unknown = 999;
    expect_refused(query, JOIN(.filter = &(orr_filter){0}), ORR_INVALID, "struct_size");
    expect_refused(query, JOIN(.filter = FILTER(.flags = 64)), ORR_INVALID, "flag");
    expect_refused(query, JOIN(.filter = FILTER(.required_count = 1)), ORR_INVALID, "required");
    expect_refused(query, JOIN(.filter = FILTER(.excluded = &unknown, .excluded_count = 1)),
                   ORR_NOT_FOUND, "999");
    expect_refused(query, JOIN(.other = HULL, .filter = FILTER(.categories = 1)), ORR_INVALID,
                   "Hull names no category");
    expect_refused(QUERY(db, {HIT, ORR_WRITE}, {HIT, ORR_WRITE | ORR_BY_ID}), JOIN(.radius = 1),
                   ORR_INVALID, "writes Hit and has it in two terms");
    expect_refused(QUERY(db, {HIT, ORR_WRITE}, {HIT, ORR_BY_ID}), JOIN(.radius = 1), ORR_INVALID,
                   "writes Hit and has it in two terms");
    expect_refused(QUERY(db, {HIT, ORR_READ}, {HIT, ORR_WRITE | ORR_BY_ID}), JOIN(.radius = 1),
                   ORR_INVALID, "writes Hit and has it in two terms");
    expect_refused(QUERY(db, {HIT, ORR_WRITE}, {HIT, ORR_WRITE}), JOIN(.radius = 1), ORR_INVALID,
                   "writes Hit and has it in two terms");
    expect_usable(query);
    orr_query_destroy(query);
    expect_refused(query, JOIN(.radius = 1), ORR_INVALID, "query");
    game_close(db);
}
END_TEST

START_TEST(a_join_does_not_wait_inside_an_iteration)
{
    orr_db *db = row_open(NULL, NULL);
    orr_query *query = QUERY(db, {HEALTH, ORR_READ});
    orr_query *writer = QUERY(db, {HIT, ORR_WRITE}, {HULL, ORR_WRITE | ORR_OPTIONAL});
    orr_batch *batch;
    EXPECT_OK(orr_batch_open(writer, NULL, &batch));
    expect_refused(writer, JOIN(.radius = 1), ORR_BUSY, "batch open");
    expect_refused(query, JOIN(.carried = HIT), ORR_ITERATING, "cannot wait");
    expect_refused(query, JOIN(.other = HULL), ORR_ITERATING, "cannot wait");
    expect_refused(query, &ORR_INIT(orr_join_desc, .component = HULL, .other = POSITION),
                   ORR_ITERATING, "cannot wait");
    EXPECT_EQ(game_iterate(query, NULL, NULL, NULL), ROW);
    expect_usable(query);
    EXPECT_OK(orr_batch_close(batch));
    game_close(db);
}
END_TEST

typedef struct inside {
    orr_db *db;
    orr_query *query;
    orr_query *spare;
    atomic_size_t calls;
} inside;

static inside inside_open(void)
{
    orr_db *db = row_open(NULL, NULL);
    return (inside){db, QUERY(db, {HEALTH, ORR_READ}), QUERY(db, {HEALTH, ORR_READ}), 0};
}

static bool meddle(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)batch, (void)matches;
    inside *self = context;
    orr_query *mover = QUERY(self->db, {POSITION, ORR_WRITE});
    orr_batch *other;
    expect_refused(self->query, JOIN(.radius = 1), ORR_BUSY, "batch open");
    EXPECT_STATUS(orr_batch_open(self->query, NULL, &other), ORR_BUSY);
    EXPECT_STATUS(orr_batch_open(mover, NULL, &other), ORR_ITERATING);
    EXPECT_STATUS(orr_fence(self->db, NULL), ORR_ITERATING);
    EXPECT_STATUS(orr_reindex(self->db, POSITION), ORR_ITERATING);
    EXPECT_STATUS(orr_close(self->db), ORR_ITERATING);
    if (self->calls++ == 0) {
        expect_totals(self->spare, JOIN(.radius = 64), ROW, 128 * ROW - 64 * 65);
    }
    return true;
}

START_TEST(a_batch_cannot_change_what_its_join_stands_on)
{
    inside self = inside_open();
    EXPECT_OK(orr_join(self.query, JOIN(.radius = 1), meddle, &self));
    EXPECT(self.calls > 1);
    expect_usable(self.query);
    game_close(self.db);
}
END_TEST

static bool move_on(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)matches;
    inside *self = context;
    if (self->calls == 0) {
        EXPECT(!orr_batch_next(batch));
    } else if (self->calls == 1) {
        EXPECT_STATUS(orr_batch_close(batch), ORR_INVALID);
    } else {
        orr_query_destroy(self->query);
    }
    return true;
}

START_TEST(moving_closing_or_destroying_under_a_join_fails_it)
{
    inside self = inside_open();
    for (; self.calls < 3; self.calls++) {
        /* Only its owner may destroy a query. */
        const uint32_t flags = self.calls == 2 ? ORR_JOIN_IN_ORDER : 0;
        EXPECT_REFUSED(orr_join(self.query, JOIN(.flags = flags), move_on, &self), ORR_INVALID,
                       "is handed each batch");
        expect_usable(self.query);
    }
    game_close(self.db);
}
END_TEST

static orr_verdict join_from_filter(void *context, orr_entity entity)
{
    (void)entity;
    inside *self = context;
    expect_refused(self->spare, JOIN(.radius = 1), ORR_INVALID, "cannot be called from");
    self->calls++;
    return ORR_KEEP;
}

static orr_status join_from_playback(void *argument, orr_txn *txn)
{
    (void)txn;
    join_from_filter(*(void **)argument, ORR_NONE);
    return ORR_OK;
}

START_TEST(a_join_is_refused_in_callbacks)
{
    inside self = inside_open();
    const orr_filter *filter =
        FILTER(.callback = join_from_filter, .context = &self, .flags = ORR_COUNT_ONLY);
    expect_totals(self.query, JOIN(.filter = filter), ROW, 0);
    EXPECT_EQ(self.calls, ROW);
    orr_txn *txn = game_begin(self.db);
    EXPECT_OK(orr_search_radius(txn, POSITION, (double[3]){0}, 0, filter, &ORR_INIT(orr_results)));
    orr_txn_rollback(txn);
    orr_commands *commands;
    EXPECT_OK(orr_commands_begin(self.db, &commands));
    EXPECT_OK(
        orr_commands_transact(commands, join_from_playback, &(void *){&self}, sizeof(void *)));
    EXPECT_OK(orr_commands_play(commands, NULL));
    EXPECT_EQ(self.calls, ROW + 2);
    game_close(self.db);
}
END_TEST

static void join_from_chunk(orr_batch *batch, void *context)
{
    inside *self = context;
    if (self->calls++ == 0) {
        orr_batch_fail(batch, orr_join(self->query, JOIN(.radius = 1), add_up, &(join_totals){0}));
    }
}

START_TEST(a_chunk_system_cannot_join_over_what_it_writes)
{
    inside self = inside_open();
    EXPECT_OK(orr_system_add(self.db, SYSTEM("move", .chunk = join_from_chunk, .context = &self,
                                             TERMS({POSITION, ORR_WRITE}))));
    EXPECT_REFUSED(orr_frame(self.db, 0.04, NULL), ORR_ITERATING, "cannot wait");
    expect_usable(self.query);
    game_close(self.db);
}
END_TEST

void test_register(void)
{
    test_add(a_bad_description_is_refused_by_its_cause);
    test_add(a_bad_filter_or_query_is_refused_by_its_cause);
    test_add(a_join_does_not_wait_inside_an_iteration);
    test_add(a_batch_cannot_change_what_its_join_stands_on);
    test_add(moving_closing_or_destroying_under_a_join_fails_it);
    test_add(a_join_is_refused_in_callbacks);
    test_add(a_chunk_system_cannot_join_over_what_it_writes);
}
