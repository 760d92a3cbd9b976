/* Joins beside brute force, and their order on every number of workers and every vector path. */
#include "tests/support/game_db.h"
#include "tests/support/join_scene.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_ENTITIES = 640 };

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return test_random(&(test_rng){hash ^ value});
}

static uint64_t hash_batch(orr_batch *batch, const orr_matches *matches)
{
    const orr_entity *entities = orr_batch_entities(batch);
    uint64_t hash = 0;
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        hash = mix(hash, entities[row]);
        for (uint32_t at = matches->starts[row]; at < matches->starts[row + 1]; at++) {
            hash = hash * 31 + matches->entities[matches->indexes[at]];
        }
    }
    return hash;
}

typedef struct question {
    uint32_t kind;
    orr_component other;
    double radius;
    orr_component own_needs; /* SCENE_NUMBER, which all have, or a tag. */
    orr_component other_needs;
    size_t limit;
    bool is_by_id;
    bool only_counts;
    bool has_option; /* Which takes the entities out of the order of their places. */
} question;

static question vary(test_rng *rng, question asked)
{
    const bool filters = test_below(rng, 3) == 0;
    asked.own_needs = (orr_component)(SCENE_NUMBER + (filters ? test_below(rng, 3) : 0));
    asked.other_needs = (orr_component)(SCENE_NUMBER + (filters ? test_below(rng, 3) : 0));
    asked.limit = test_below(rng, 6) == 0 ? 1 + test_below(rng, 20) : 0;
    asked.is_by_id = test_below(rng, 6) == 0;
    return asked;
}

static void ask(orr_db *db, const question *asked, uint32_t flags, orr_join_fn *callback,
                void *context)
{
    const orr_term terms[] = {
        {SCENE_NUMBER, ORR_READ}, {asked->own_needs, ORR_READ}, {SCENE_SECOND, ORR_OPTIONAL}};
    orr_query *query = game_query(db, terms, 2 + asked->has_option);
    const orr_filter filter = ORR_INIT(orr_filter,
                                       .flags = (asked->is_by_id ? ORR_ID_ORDER : 0) |
                                                (asked->only_counts ? ORR_COUNT_ONLY : 0),
                                       .limit = asked->limit, .required = &asked->other_needs,
                                       .required_count = asked->other_needs != SCENE_NUMBER);
    EXPECT_OK(orr_join(query,
                       &ORR_INIT(orr_join_desc, .kind = asked->kind, .component = SCENE_FIRST,
                                 .other = asked->other, .radius = asked->radius, .filter = &filter,
                                 .carried = SCENE_NUMBER, .flags = flags),
                       callback, context));
    orr_query_destroy(query);
}

static bool chain_batch(orr_batch *batch, const orr_matches *matches, void *chain)
{
    *(uint64_t *)chain = mix(*(uint64_t *)chain, hash_batch(batch, matches));
    return true;
}

static uint64_t order_of_batches(orr_db *db, const question *asked)
{
    uint64_t chain = 0;
    ask(db, asked, ORR_JOIN_IN_ORDER, chain_batch, &chain);
    return chain;
}

/* Brute force */

typedef struct model {
    scene world;
    orr_db *dbs[VECTOR_PATHS]; /* NULL for a path that the CPU lacks. */
    question asked;
    bool is_crowded; /* So it asks for the lowest ids. */
    scene_span spans[MOST_ENTITIES][MOST_ENTITIES];

    /* The answer. */
    uint64_t chain;
    bool has_row[MOST_ENTITIES];
    size_t lengths[MOST_ENTITIES];
    orr_entity last_matches[MOST_ENTITIES];
    bool listed[MOST_ENTITIES][MOST_ENTITIES];
} model;

static bool has_shape(const scene_entity *entity, orr_component component)
{
    return scene_has(entity, component) && entity->shapes[component - SCENE_FIRST].is_valid;
}

static void measure_all(model *self)
{
    const scene *world = &self->world;
    const orr_component other = self->asked.other;
    for (size_t own = 0; own < world->count; own++) {
        const scene_shape *whole = &world->entities[own].shapes[0];
        const scene_shape from = self->asked.kind == ORR_JOIN_PAIRS ? *whole : scene_centre(whole);
        for (size_t at = 0; at < world->count; at++) {
            const scene_entity *entity = &world->entities[at];
            self->spans[own][at] =
                at != own && has_shape(&world->entities[own], SCENE_FIRST) &&
                        has_shape(entity, other)
                    ? scene_distance(world, &from, &entity->shapes[other - SCENE_FIRST])
                    : (scene_span){INFINITY, INFINITY};
        }
    }
}

static bool note_batch(orr_batch *batch, const orr_matches *matches, void *context)
{
    model *self = context;
    const uint32_t *owns = orr_batch_read(batch, 0);
    const uint32_t *numbers = matches->values;
    EXPECT(orr_batch_count(batch) > 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const uint32_t own = owns[row];
        EXPECT_EQ(orr_batch_entities(batch)[row], self->world.entities[own].id);
        EXPECT(!self->has_row[own]);
        self->has_row[own] = true;
        for (uint32_t at = matches->starts[row]; at < matches->starts[row + 1]; at++) {
            const uint32_t number = numbers[matches->indexes[at]];
            const orr_entity id = matches->entities[matches->indexes[at]];
            EXPECT_EQ(id, self->world.entities[number].id);
            EXPECT(!self->listed[own][number]);
            EXPECT(!self->asked.is_by_id || id > self->last_matches[own]);
            self->listed[own][number] = true;
            self->last_matches[own] = id;
            self->lengths[own]++;
        }
    }
    return chain_batch(batch, matches, &self->chain);
}

static bool may_list(const model *self, size_t own, size_t other)
{
    return scene_has(&self->world.entities[own], self->asked.own_needs) &&
           scene_has(&self->world.entities[other], self->asked.other_needs);
}

static bool is_cut_off(const model *self, size_t own, size_t other)
{
    return self->asked.limit != 0 && self->lengths[own] == self->asked.limit &&
           (!self->asked.is_by_id || self->world.entities[other].id > self->last_matches[own]);
}

/* What is wrong with one entity's having or lacking another as a match, or NULL. */
static const char *fault_of(const model *self, size_t own, size_t other)
{
    const question *asked = &self->asked;
    const scene_span span = self->spans[own][other];
    const bool is_shared = asked->kind == ORR_JOIN_PAIRS && asked->other == SCENE_FIRST;
    if (self->listed[own][other]) {
        return span.least > asked->radius || !may_list(self, own, other) ? "is no match"
               : is_shared && self->listed[other][own]                   ? "is given twice"
                                                                         : NULL;
    }
    if (span.most > asked->radius || !may_list(self, own, other) || is_cut_off(self, own, other)) {
        return NULL;
    }
    return is_shared && may_list(self, other, own) &&
                   (self->listed[other][own] || is_cut_off(self, other, own))
               ? NULL
               : "is missing";
}

static void check_entity(const model *self, size_t own)
{
    const question *asked = &self->asked;
    const scene_entity *entity = &self->world.entities[own];
    EXPECT_EQ(self->has_row[own],
              asked->kind == ORR_JOIN_PAIRS
                  ? self->lengths[own] > 0
                  : has_shape(entity, SCENE_FIRST) && scene_has(entity, asked->own_needs));
    EXPECT(asked->limit == 0 || self->lengths[own] <= asked->limit);
    for (size_t other = 0; other < self->world.count; other++) {
        const char *fault = fault_of(self, own, other);
        EXPECT_MSG(fault == NULL, "for %zu, %zu %s at %.17g: kind %u, other %u, radius %.17g", own,
                   other, fault, self->spans[own][other].most, asked->kind, asked->other,
                   asked->radius);
    }
}

static bool count_batch(orr_batch *batch, const orr_matches *matches, void *context)
{
    size_t *lengths = context;
    const uint32_t *owns = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        lengths[owns[row]] += matches->starts[row + 1] - matches->starts[row];
    }
    return true;
}

/* Beside the lists, which have been checked. */
static void check_counts(const model *self)
{
    size_t lengths[MOST_ENTITIES] = {0};
    question counting = self->asked;
    counting.only_counts = true;
    ask(self->dbs[0], &counting, 0, count_batch, lengths);
    for (size_t own = 0; own < self->world.count; own++) {
        EXPECT_EQ(lengths[own], self->lengths[own]);
    }
}

static bool expect_same_ends(orr_batch *batch, const orr_matches *matches, void *context)
{
    const model *self = context;
    const uint32_t *owns = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const uint32_t end = matches->starts[row + 1];
        EXPECT(end == matches->starts[row] ||
               matches->entities[matches->indexes[end - 1]] == self->last_matches[owns[row]]);
    }
    return true;
}

static void check_radius(model *self, double radius)
{
    self->asked.radius = radius;
    self->asked = vary(&self->world.rng, self->asked);
    if (self->is_crowded) {
        self->asked.is_by_id = true;
        self->asked.has_option = test_below(&self->world.rng, 4) > 0;
        self->asked.limit = test_below(&self->world.rng, 6);
    }
    self->chain = 0;
    for (size_t own = 0; own < self->world.count; own++) {
        self->has_row[own] = false;
        self->lengths[own] = self->last_matches[own] = 0;
        memset(self->listed[own], 0, self->world.count);
    }
    ask(self->dbs[0], &self->asked, ORR_JOIN_IN_ORDER, note_batch, self);
    for (size_t own = 0; own < self->world.count; own++) {
        check_entity(self, own);
    }
    check_counts(self);
    if (self->asked.has_option) {
        question plain = self->asked;
        plain.has_option = false;
        ask(self->dbs[0], &plain, 0, expect_same_ends, self);
    }
    for (size_t path = 1; path < VECTOR_PATHS && self->dbs[path] != NULL; path++) {
        EXPECT_EQ(order_of_batches(self->dbs[path], &self->asked), self->chain);
    }
}

/* A short distance of the scene, and a hair more or less, which floats cannot tell from it. */
static double radius_at_edge(model *self)
{
    scene *world = &self->world;
    double least = world->unit * 8;
    for (size_t draw = 0; draw < world->count / 2; draw++) {
        const scene_span *row = self->spans[test_below(&world->rng, world->count)];
        const double distance = row[test_below(&world->rng, world->count)].most;
        least = distance > 0 ? fmin(distance, least) : least;
    }
    return least * (test_below(&world->rng, 2) ? 1 + 1e-11 : 1 - 1e-11);
}

static void check_radii(model *self, uint32_t kind, orr_component other)
{
    scene *world = &self->world;
    const double wide[] = {5 * world->unit, 20 * world->unit, 1e4, 1e17, 1e39, DBL_MAX};
    self->asked = (question){.kind = kind, .other = other};
    measure_all(self);
    check_radius(self, 0);
    check_radius(self, world->unit * (1 + test_below(&world->rng, 3)));
    check_radius(self, radius_at_edge(self));
    if (world->layout == SCENE_VAST || test_below(&world->rng, 2) == 0) {
        check_radius(self, wide[test_below(&world->rng, LENGTH(wide))]);
    }
}

static void check_scene(model *self)
{
    scene *world = &self->world;
    for (uint32_t path = 0; path < VECTOR_PATHS; path++) {
        self->dbs[path] = scene_load(world, NULL, test_vector_path(path), 1);
    }
    const uint32_t first = test_below(&world->rng, 4);
    for (uint32_t at = first; at < first + 4; at++) {
        check_radii(self, at % 2, (orr_component)(SCENE_FIRST + at / 2 % 2));
        if (at == first + 1) {
            scene_stir(world);
            for (size_t path = 0; path < VECTOR_PATHS && self->dbs[path] != NULL; path++) {
                scene_write(world, self->dbs[path]);
            }
        }
    }
    for (size_t path = 0; path < VECTOR_PATHS; path++) {
        EXPECT_OK(orr_close(self->dbs[path]));
    }
}

/* Each layout gets the 12 upright formats in turn, and a third of them in local space. */
START_TEST(joins_agree_with_brute_force)
{
    const scene_layout layout = (scene_layout)_i;
    test_rng rng = test_rng_start((uint64_t)_i);
    model *self = calloc(1, sizeof *self);
    EXPECT(self != NULL);
    for (uint32_t round = 0; round < test_scale(SCENE_FORMATS / 2); round++) {
        const uint32_t format = round % 12 + (test_below(&rng, 3) == 0 ? 12 : 0);
        const size_t count = layout == SCENE_SAME || layout == SCENE_PILE ? 70
                             : layout == SCENE_SIZES && round % 6 == 1    ? MOST_ENTITIES
                                                                       : 40 + test_below(&rng, 200);
        self->world = scene_make(&rng, layout, 2 + (int)test_below(&rng, 2), format, count);
        check_scene(self);
        scene_free(&self->world);
    }
    free(self);
}
END_TEST

START_TEST(the_lowest_ids_and_the_counts_in_a_crowd_agree_with_brute_force)
{
    const scene_layout layouts[] = {SCENE_SAME, SCENE_SAME, SCENE_SAME,
                                    SCENE_SAME, SCENE_PILE, SCENE_CLUMPS};
    test_rng rng = test_rng_start(100 + (uint64_t)_i);
    model *self = calloc(1, sizeof *self);
    EXPECT(self != NULL);
    self->is_crowded = true;
    for (size_t round = 0; round < test_scale(1); round++) {
        self->world = scene_make(&rng, layouts[_i], 2 + (int)test_below(&rng, 2),
                                 test_below(&rng, SCENE_FORMATS), MOST_ENTITIES);
        check_scene(self);
        scene_free(&self->world);
    }
    free(self);
}
END_TEST

/* Order */

typedef struct link {
    uint64_t *chain;
    uint64_t hash;
} link;

static orr_status play_link(void *argument, orr_txn *txn)
{
    (void)txn;
    const link *played = argument;
    *played->chain = mix(*played->chain, played->hash);
    return ORR_OK;
}

static bool record_batch(orr_batch *batch, const orr_matches *matches, void *chain)
{
    const link recorded = {chain, hash_batch(batch, matches)};
    EXPECT_OK(
        orr_commands_transact(orr_batch_commands(batch), play_link, &recorded, sizeof recorded));
    return true;
}

static uint64_t order_of_commands(orr_db *db, const question *asked)
{
    uint64_t chain = 0;
    ask(db, asked, 0, record_batch, &chain);
    EXPECT_OK(orr_sync(db, NULL));
    return chain;
}

enum { QUESTIONS = 4 };

typedef struct exam {
    question questions[QUESTIONS];
    uint64_t chains[QUESTIONS];
} exam;

static exam set_exam(test_rng *rng, orr_db *db, double radius)
{
    exam made;
    for (uint32_t at = 0; at < QUESTIONS; at++) {
        made.questions[at] = vary(rng, (question){at % 2, (orr_component)(SCENE_FIRST + at / 2),
                                                  .radius = radius * test_between(rng, 0.5, 2)});
        made.chains[at] = order_of_batches(db, &made.questions[at]);
        EXPECT(made.chains[at] != 0);
    }
    return made;
}

/* Backwards, so that other grids have been made before each. */
static void sit_exam(const exam *set, orr_db *db)
{
    for (size_t at = QUESTIONS; at-- > 0;) {
        EXPECT_EQ(order_of_commands(db, &set->questions[at]), set->chains[at]);
    }
    EXPECT_OK(orr_close(db));
}

/* Leaves the rows out of the order of their ids, and the trees unlike newly packed ones. */
static void churn(const scene *world, orr_db *db)
{
    orr_txn *txn = game_begin(db);
    for (size_t at = 0; at < world->count; at += 7) {
        const scene_entity *entity = &world->entities[at];
        EXPECT_OK(scene_has(entity, SCENE_RED) ? orr_remove(txn, entity->id, SCENE_RED)
                                               : orr_destroy(txn, entity->id, 0));
    }
    game_commit(txn);
    game_fence(db);
}

/* The last but one is answered by the tree. The last is large enough for the workers to share the
 * building of its grid. */
static const struct {
    scene_layout layout;
    uint32_t format;
    size_t count;
    double radius;
} ordered[] = {{SCENE_CLUMPS, 0, 1600, 1}, {SCENE_SIZES, 1, 1600, 1},   {SCENE_SPARSE, 5, 1600, 1},
               {SCENE_SIZES, 13, 1400, 1}, {SCENE_INVALID, 7, 1400, 1}, {SCENE_EVEN, 0, 200, 1e30},
               {SCENE_EVEN, 1, 42000, 1}};

START_TEST(the_order_depends_only_on_the_world)
{
    static const uint32_t workers[] = {1, 2, 8};
    test_rng rng = test_rng_start(100 + (uint64_t)_i);
    scene world = scene_make(&rng, ordered[_i].layout, 2 + (int)test_below(&rng, 2),
                             ordered[_i].format, ordered[_i].count);
    orr_db *db = scene_load(&world, test_path("db"), ORR_VECTOR_BEST, 2);
    churn(&world, db);
    const exam set = set_exam(&rng, db, ordered[_i].radius);
    sit_exam(&set, db);
    for (uint32_t at = 0; at<VECTOR_PATHS * LENGTH(workers); at += world.count> 10000 ? 4 : 1) {
        const orr_options options =
            ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC, .workers = workers[at % 3],
                     .vector_path = test_vector_path(at / 3));
        const orr_status status = orr_open(test_path("db"), &options, &db);
        if (status != ORR_UNSUPPORTED) {
            EXPECT_OK(status);
            sit_exam(&set, db);
        }
    }
    scene_free(&world);
}
END_TEST

/* Small boxes lie far apart, and large ones close together, so a second level is the finer. */
static void crowd_large_boxes(scene *world)
{
    for (size_t at = 0; at < world->count; at++) {
        double *box = world->entities[at].values[0];
        for (size_t axis = 0; axis < 2; axis++) {
            box[axis] = test_below(&world->rng, at % 16 == 0 ? 100 : 1000);
            box[2 + axis] = box[axis] + (at % 16 == 0 ? 24 : 1);
        }
    }
}

START_TEST(the_order_does_not_depend_on_earlier_joins)
{
    test_rng rng = test_rng_start(200);
    scene world = scene_make(&rng, SCENE_EVEN, 2, SCENE_BOX, 2000);
    crowd_large_boxes(&world);
    orr_db *db = scene_load(&world, NULL, ORR_VECTOR_BEST, 1);
    question asked = {ORR_JOIN_PAIRS, SCENE_FIRST, 0, SCENE_NUMBER, .other_needs = SCENE_NUMBER};
    const uint64_t chain = order_of_batches(db, &asked);
    for (int power = 3; power < 8; power++) {
        scene_write(&world, db);
        asked.radius = 1 << power;
        EXPECT(order_of_batches(db, &asked) != chain);
        asked.radius = 0;
        EXPECT_EQ(order_of_batches(db, &asked), chain);
    }
    EXPECT_OK(orr_close(db));
    scene_free(&world);
}
END_TEST

void test_register(void)
{
    test_add_loop(the_lowest_ids_and_the_counts_in_a_crowd_agree_with_brute_force, 6);
    test_add_loop(joins_agree_with_brute_force, SCENE_LAYOUTS);
    test_add_loop(the_order_depends_only_on_the_world, LENGTH(ordered));
    test_add(the_order_does_not_depend_on_earlier_joins);
}
