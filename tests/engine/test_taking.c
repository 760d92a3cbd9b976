/* One transaction takes the first hit of a search, changes it and asks again, beside brute force.
 */
#include "tests/support/allocator.h"
#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <math.h>

enum { SPOT = 4, TAKEN, THINGS = 2500, SIDE = 40, QUESTIONS = 11 };

typedef struct thing {
    orr_entity entity;
    double at[2];
    bool is_alive;
    bool is_taken;
} thing;

typedef struct model {
    test_rng rng;
    test_allocator allocator;
    orr_db *db;
    orr_txn *txn;
    orr_results results;
    thing things[THINGS];
} model;

static void pick_spot(model *self, double at[2])
{
    const bool is_piled = test_below(&self->rng, 3) == 0;
    at[0] = is_piled ? 17 : test_below(&self->rng, SIDE);
    at[1] = is_piled ? 20 : test_below(&self->rng, SIDE);
}

static void open_model(model *self, double margin)
{
    EXPECT_OK(orr_open(NULL,
                       &ORR_INIT(orr_options, .workers = 1, .allocate = test_allocate,
                                 .release = test_release, .allocator_context = &self->allocator),
                       &self->db));
    EXPECT_OK(orr_register(
        self->db,
        SCHEMA(RECORDS(RECORD("Spot", FIELDS(FIELD("at", ORR_VEC2D, .spatial = ORR_SPATIAL_DYNAMIC,
                                                   .margin = margin))),
                       RECORD("Taken")))));
    orr_txn *txn = game_begin(self->db);
    for (thing *one = self->things; one < self->things + THINGS; one++) {
        one->is_alive = true;
        pick_spot(self, one->at);
        EXPECT_OK(orr_spawn(txn, 0, &one->entity));
        EXPECT_OK(orr_add(txn, one->entity, SPOT, one->at, sizeof one->at));
    }
    game_commit(txn);
    self->txn = game_begin(self->db);
    self->results = ORR_INIT(orr_results);
}

/* The nearest, or the lowest id within a radius. */
typedef struct question {
    double point[2];
    bool is_by_id;
    bool wants_taken;
    bool has_filter;
} question;

static question question_of(uint32_t number)
{
    return (question){{15 + floor(number / 4.0), 20}, number == 5, number == 3, number % 3 != 2};
}

static thing *first_by_scan(model *self, const question *asked)
{
    thing *first = NULL;
    double least = INFINITY;
    for (thing *one = self->things; one < self->things + THINGS; one++) {
        const double x = one->at[0] - asked->point[0], y = one->at[1] - asked->point[1];
        const double square = x * x + y * y;
        const double rank = !asked->is_by_id ? square : square <= 100 ? 0 : INFINITY;
        if (one->is_alive && (!asked->has_filter || one->is_taken == asked->wants_taken) &&
            rank < least) {
            least = rank;
            first = one;
        }
    }
    return first;
}

static orr_status search(model *self, const question *asked)
{
    static const orr_component taken = TAKEN;
    const orr_filter filter =
        ORR_INIT(orr_filter, .flags = asked->is_by_id ? ORR_ID_ORDER : 0, .limit = 1,
                 .required = &taken, .required_count = asked->has_filter && asked->wants_taken,
                 .excluded = &taken, .excluded_count = asked->has_filter && !asked->wants_taken);
    return asked->is_by_id
               ? orr_search_radius(self->txn, SPOT, asked->point, 10, &filter, &self->results)
               : orr_search_nearest(self->txn, SPOT, asked->point, 1, INFINITY, &filter,
                                    &self->results);
}

/* A search that finds no memory either does without or fails, and the next is right. */
static thing *check_first(model *self, const question *asked)
{
    thing *first = first_by_scan(self, asked);
    self->allocator.fail_at = self->allocator.calls + 1 + test_below(&self->rng, 3);
    const orr_status status = search(self, asked);
    self->allocator.fail_at = 0;
    EXPECT_OK(status == ORR_NO_MEMORY ? search(self, asked) : status);
    EXPECT_EQ(self->results.count, first != NULL);
    EXPECT(first == NULL || self->results.entities[0] == first->entity);
    return first;
}

static void flip_tag(model *self, thing *one)
{
    one->is_taken = !one->is_taken;
    EXPECT_OK(one->is_taken ? orr_add(self->txn, one->entity, TAKEN, NULL, 0)
                            : orr_remove(self->txn, one->entity, TAKEN));
}

static void take(model *self, thing *one, uint32_t way)
{
    if (way == 0) {
        one->is_alive = false;
        EXPECT_OK(orr_destroy(self->txn, one->entity, 0));
    } else if (way == 1) {
        pick_spot(self, one->at);
        EXPECT_OK(orr_set(self->txn, one->entity, SPOT, one->at, sizeof one->at));
    } else {
        flip_tag(self, one);
    }
}

/* The snapshot does not see it, but the shared tree changes. */
static void move_elsewhere(model *self)
{
    orr_txn *txn = game_begin(self->db);
    for (int moved = 0; moved < 20; moved++) {
        double at[2];
        pick_spot(self, at);
        EXPECT_OK(
            orr_set(txn, self->things[test_below(&self->rng, THINGS)].entity, SPOT, at, sizeof at));
    }
    game_commit(txn);
}

START_TEST(each_search_finds_the_first_of_what_is_left)
{
    static model self;
    self = (model){.rng = test_rng_start((uint64_t)_i)};
    open_model(&self, _i % 2);
    for (size_t step = 0; step < THINGS; step++) {
        const uint32_t number = test_below(&self.rng, _i < 2 ? 3 : QUESTIONS);
        const question asked = question_of(number);
        thing *first = check_first(&self, &asked);
        thing *any = &self.things[test_below(&self.rng, THINGS)];
        if (first != NULL) {
            take(&self, first, test_below(&self.rng, _i % 4 < 2 ? 20 : 3));
        }
        if (any->is_alive && test_below(&self.rng, 4) == 0) {
            flip_tag(&self, any);
        }
        if (test_below(&self.rng, 200) == 0) {
            move_elsewhere(&self);
        }
    }
    orr_txn_rollback(self.txn);
    orr_results_free(&self.results);
    game_close(self.db);
}
END_TEST

void test_register(void)
{
    test_add_loop(each_search_finds_the_first_of_what_is_left, 6);
}
