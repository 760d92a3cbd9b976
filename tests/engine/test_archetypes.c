/* Entities that wander among many archetypes, which fill and empty, compared with an array. */
#include "engine/database.h"
#include "tests/support/game_db.h"

enum { ENTITIES = 120, KINDS = 6 };

static const orr_component kinds[KINDS] = {HIT, SCRATCH, HEALTH, ACCOUNT, FROZEN, VELOCITY};

typedef struct model {
    orr_db *db;
    orr_entity entities[ENTITIES];
    uint32_t sets[ENTITIES]; /* A bit for each kind. */
    int32_t hits[ENTITIES];
    uint64_t order; /* A digest of the entities, as they were visited. */
} model;

static size_t number_of(const model *world, orr_entity entity)
{
    size_t number = 0;
    while (world->entities[number] != entity) {
        EXPECT(++number < ENTITIES);
    }
    return number;
}

static void toggle(model *world, size_t number, size_t kind)
{
    const int32_t value[3] = {(int32_t)number};
    if (world->sets[number] >> kind & 1) {
        game_remove(world->db, world->entities[number], kinds[kind]);
    } else {
        game_add(world->db, world->entities[number], kinds[kind], value);
        world->hits[number] = kinds[kind] == HIT ? value[0] : world->hits[number];
    }
    world->sets[number] ^= 1U << kind;
}

static void check_hits(orr_batch *batch, void *context)
{
    model *world = context;
    const int32_t *hits = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const orr_entity entity = orr_batch_entities(batch)[row];
        EXPECT_EQ(hits[row], world->hits[number_of(world, entity)]);
        world->order = world->order * 31 + entity;
    }
}

static uint64_t check_query(model *world, orr_query *query)
{
    size_t expected = 0;
    for (size_t number = 0; number < ENTITIES; number++) {
        expected += world->sets[number] & 1;
    }
    world->order = 0;
    EXPECT_EQ(game_iterate(query, NULL, check_hits, world), expected);
    return world->order;
}

static void check_counts(const model *world)
{
    uint64_t sets = 0;
    for (size_t number = 0; number < ENTITIES; number++) {
        sets |= (uint64_t)1 << world->sets[number];
    }
    const orr_stats stats = test_stats(world->db);
    EXPECT_EQ(stats.archetypes, __builtin_popcountll(sets));
    EXPECT_EQ(stats.chunks, stats.archetypes);
}

static void write_hit(model *world, orr_query *changed, size_t number, test_rng *rng)
{
    game_iterate(changed, NULL, NULL, NULL);
    world->hits[number] = (int32_t)test_below(rng, 1000);
    game_write(world->db, (write_path)test_below(rng, WRITE_PATHS), world->entities[number], HIT,
               &world->hits[number]);
    EXPECT(game_iterate(changed, NULL, check_hits, world) > 0);
    EXPECT_EQ(game_iterate(changed, NULL, NULL, NULL), 0);
    EXPECT_EQ(game_number(world->db, world->entities[number], HIT), world->hits[number]);
}

START_TEST(a_query_that_catches_up_lists_what_a_new_one_does)
{
    test_rng rng = test_rng_start((uint64_t)_i);
    model world = {.db = game_open(test_path("world"), NULL)};
    orr_query *kept = QUERY(world.db, {HIT, ORR_READ});
    orr_query *changed = QUERY(world.db, {HIT, ORR_CHANGED});
    bool was_sparse = false;
    game_spawn_many(world.db, 0, ENTITIES, world.entities);
    for (size_t step = 0; step < test_scale(200); step++) {
        for (size_t moves = step % 10 == 9 ? 100 : 1 + test_below(&rng, 3); moves > 0; moves--) {
            toggle(&world, test_below(&rng, ENTITIES), test_below(&rng, KINDS));
        }
        const size_t number = test_below(&rng, ENTITIES);
        if (world.sets[number] & 1) {
            write_hit(&world, changed, number, &rng);
        }
        orr_query *fresh = QUERY(world.db, {HIT, ORR_READ});
        EXPECT_EQ(check_query(&world, kept), check_query(&world, fresh));
        orr_query_destroy(fresh);
        check_counts(&world);
        game_fence(world.db);
        was_sparse |=
            orr_column_is_sparse(&world.db->versions.state->world.components[HIT]->values);
    }
    EXPECT(was_sparse);
    const uint64_t hash = test_hash(world.db);
    game_close(world.db);
    world.db = game_open(test_path("world"), NULL);
    EXPECT_EQ(test_hash(world.db), hash);
    game_close(world.db);
}
END_TEST

static bool add_up_matches(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)context;
    int32_t *hits = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        for (size_t at = matches->starts[row]; at < matches->starts[row + 1]; at++) {
            hits[row] += ((const int32_t *)matches->values)[matches->indexes[at]];
        }
    }
    return true;
}

START_TEST(a_join_carries_and_writes_a_sparse_column)
{
    model world = {.db = game_open(NULL, NULL)};
    game_spawn_many(world.db, 0, ENTITIES, world.entities);
    for (size_t number = 0; number < ENTITIES; number++) {
        for (size_t kind = 1; kind < KINDS; kind++) {
            if (number >> kind & 1) {
                toggle(&world, number, kind);
            }
        }
    }
    /* Last, so that its few chunks come after many. */
    for (size_t number = 1; number <= 3; number++) {
        game_add(world.db, world.entities[number], POSITION, NULL);
        toggle(&world, number, 0);
    }
    game_fence(world.db);
    EXPECT(orr_column_is_sparse(&world.db->versions.state->world.components[HIT]->values));
    orr_query *changed = QUERY(world.db, {HIT, ORR_CHANGED});
    EXPECT_EQ(game_iterate(changed, NULL, NULL, NULL), 3);
    EXPECT_OK(orr_join(QUERY(world.db, {HIT, ORR_WRITE}),
                       &ORR_INIT(orr_join_desc, .component = POSITION, .radius = 1, .carried = HIT),
                       add_up_matches, NULL));
    world.hits[1] = world.hits[2] = world.hits[3] = 1 + 2 + 3;
    EXPECT_EQ(game_iterate(changed, NULL, check_hits, &world), 3);
    game_close(world.db);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_query_that_catches_up_lists_what_a_new_one_does, 2);
    test_add(a_join_carries_and_writes_a_sparse_column);
}
