/* Joins of scenes with disabled entities, beside brute force. */
#include "tests/support/game_db.h"
#include "tests/support/join_scene.h"
#include "tests/support/records.h"

enum { MOST = 600, FEW = 120, LIMIT = 3 };

static const uint32_t choices[] = {0, ORR_ONLY_DISABLED, ORR_WITH_DISABLED};

static struct {
    scene world;
    orr_db *db;
    bool is_disabled[MOST];
    orr_join_desc desc;
    scene_span spans[MOST][MOST];

    /* Of the last join that listed all. */
    bool has_row[MOST];
    size_t lengths[MOST];
    orr_entity lowest[MOST][LIMIT];
    uint8_t listed[MOST][MOST];
} model;

static bool takes_part(size_t number, orr_component component, uint32_t flags)
{
    const scene_entity *entity = &model.world.entities[number];
    return scene_has(entity, component) && entity->shapes[component - SCENE_FIRST].is_valid &&
           (flags == ORR_WITH_DISABLED || model.is_disabled[number] == (flags != 0));
}

static void measure(void)
{
    const scene *world = &model.world;
    for (size_t own = 0; own < world->count; own++) {
        const scene_shape *whole = &world->entities[own].shapes[0];
        const scene_shape from = model.desc.kind == ORR_JOIN_PAIRS ? *whole : scene_centre(whole);
        for (size_t other = 0; other < world->count; other++) {
            model.spans[own][other] = scene_distance(
                world, &from, &world->entities[other].shapes[model.desc.other - SCENE_FIRST]);
        }
    }
}

static bool note_lists(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)context;
    const uint32_t *numbers = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const uint32_t own = numbers[row];
        EXPECT(!model.has_row[own]);
        model.has_row[own] = true;
        for (uint32_t at = matches->starts[row]; at < matches->starts[row + 1]; at++) {
            const uint32_t other = ((const uint32_t *)matches->values)[matches->indexes[at]];
            EXPECT(matches->entities[matches->indexes[at]] == model.world.entities[other].id);
            model.listed[own][other]++;
            if (model.lengths[own]++ < LIMIT) {
                model.lowest[own][model.lengths[own] - 1] = model.world.entities[other].id;
            }
        }
    }
    return true;
}

/* Counts, or the lowest ids, are those of the whole lists. */
static bool compare_lists(orr_batch *batch, const orr_matches *matches, void *rows)
{
    const uint32_t *numbers = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++, ++*(size_t *)rows) {
        const size_t whole = model.lengths[numbers[row]];
        const uint32_t first = matches->starts[row];
        const size_t length = matches->starts[row + 1] - first;
        EXPECT_EQ(length, matches->indexes != NULL && whole > LIMIT ? LIMIT : whole);
        for (size_t at = 0; matches->indexes != NULL && at < length; at++) {
            EXPECT(matches->entities[matches->indexes[first + at]] ==
                   model.lowest[numbers[row]][at]);
        }
    }
    return true;
}

static void run(uint32_t own_flags, orr_filter filter, orr_join_fn *callback, void *context)
{
    orr_query *query;
    orr_join_desc desc = model.desc;
    desc.filter = &filter;
    EXPECT_OK(orr_query_create(
        model.db, &ORR_INIT(orr_query_desc, TERMS({SCENE_NUMBER, ORR_READ}), .flags = own_flags),
        &query));
    EXPECT_OK(orr_join(query, &desc, callback, context));
    orr_query_destroy(query);
}

static bool may_list(size_t own, size_t other, uint32_t own_flags, uint32_t flags)
{
    return own != other && takes_part(own, SCENE_FIRST, own_flags) &&
           takes_part(other, model.desc.other, flags);
}

/* Gives the number of rows. */
static size_t check_lists(uint32_t own_flags, uint32_t flags)
{
    const bool is_pairs = model.desc.kind == ORR_JOIN_PAIRS;
    size_t rows = 0;
    for (size_t own = 0; own < model.world.count; own++) {
        EXPECT_EQ(model.has_row[own],
                  is_pairs ? model.lengths[own] > 0 : takes_part(own, SCENE_FIRST, own_flags));
        rows += model.has_row[own];
        for (size_t other = 0; other < model.world.count; other++) {
            const scene_span span = model.spans[own][other];
            const int times =
                model.listed[own][other] +
                (is_pairs && model.desc.other == SCENE_FIRST ? model.listed[other][own] : 0);
            if (may_list(own, other, own_flags, flags)) {
                EXPECT(times >= (span.most <= model.desc.radius) &&
                       times <= (span.least <= model.desc.radius));
            } else {
                EXPECT_EQ(model.listed[own][other], 0);
            }
        }
    }
    return rows;
}

static void check_join(uint32_t own_flags, uint32_t flags)
{
    size_t counted = 0, limited = 0;
    memset(model.has_row, 0, sizeof model.has_row);
    memset(model.lengths, 0, sizeof model.lengths);
    memset(model.listed, 0, sizeof model.listed);
    run(own_flags, ORR_INIT(orr_filter, .flags = flags | ORR_ID_ORDER), note_lists, NULL);
    const size_t rows = check_lists(own_flags, flags);
    run(own_flags, ORR_INIT(orr_filter, .flags = flags | ORR_COUNT_ONLY), compare_lists, &counted);
    run(own_flags, ORR_INIT(orr_filter, .flags = flags | ORR_ID_ORDER, .limit = LIMIT),
        compare_lists, &limited);
    EXPECT(counted == rows && limited == rows);
}

static void flip_some(test_rng *rng, uint32_t rarity)
{
    orr_txn *txn = game_begin(model.db);
    for (size_t at = 0; at < model.world.count; at++) {
        if (test_below(rng, rarity) == 0) {
            const orr_entity entity = model.world.entities[at].id;
            model.is_disabled[at] = !model.is_disabled[at];
            EXPECT_OK(model.is_disabled[at] ? orr_disable(txn, entity) : orr_enable(txn, entity));
        }
    }
    game_commit(txn);
}

static void check_scene(test_rng *rng, scene world, int number)
{
    model.world = world;
    model.db = scene_load(&model.world, NULL, ORR_VECTOR_BEST, 1);
    model.desc = ORR_INIT(orr_join_desc, .kind = (uint32_t)number % 2, .component = SCENE_FIRST,
                          .other = number / 2 % 3 == 2 ? SCENE_SECOND : SCENE_FIRST,
                          .radius = 1.5 * world.unit, .carried = SCENE_NUMBER);
    memset(model.is_disabled, 0, sizeof model.is_disabled);
    measure();
    check_join(ORR_WITH_DISABLED, ORR_WITH_DISABLED);
    check_join(ORR_WITH_DISABLED, ORR_ONLY_DISABLED);
    flip_some(rng, 2);
    for (size_t at = 0; at < 9; at++) {
        check_join(choices[at / 3], choices[at % 3]);
    }
    flip_some(rng, 8);
    check_join(ORR_WITH_DISABLED, ORR_WITH_DISABLED);
    EXPECT_OK(orr_close(model.db));
    scene_free(&model.world);
}

START_TEST(each_side_of_a_join_takes_the_enabled_the_disabled_or_both)
{
    test_rng rng = test_rng_start((uint64_t)_i);
    for (size_t round = 0; round < test_scale(1); round++) {
        const scene_layout layout = (scene_layout)test_below(&rng, SCENE_LAYOUTS);
        const int dimensions = 2 + (int)test_below(&rng, 2);
        check_scene(&rng, scene_make(&rng, layout, dimensions, (uint32_t)_i, FEW),
                    (int)test_below(&rng, 6));
    }
}
END_TEST

/* A pile is too much for a grid, so the trees are asked. Those of static floats hold the shapes. */
START_TEST(a_pile_is_joined_across_both_twins)
{
    test_rng rng = test_rng_start((uint64_t)_i);
    const scene world = scene_make(&rng, SCENE_SAME, 2, _i % 4 < 2 ? 7 : 2, MOST);
    check_scene(&rng, world, _i);
}
END_TEST

START_TEST(a_join_refuses_to_carry_a_list)
{
    orr_db *db = game_open(NULL, NULL);
    orr_component bio;
    EXPECT_OK(orr_register(db, SCHEMA(RECORDS(ORR_TEXT("Bio", 20, .id = &bio)))));
    EXPECT_REFUSED(orr_join(QUERY(db, {POSITION, ORR_READ}),
                            &ORR_INIT(orr_join_desc, .component = POSITION, .carried = bio),
                            note_lists, NULL),
                   ORR_INVALID, "Bio is a list");
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_join_refuses_to_carry_a_list);
    test_add_loop(each_side_of_a_join_takes_the_enabled_the_disabled_or_both, SCENE_FORMATS);
    test_add_loop(a_pile_is_joined_across_both_twins, 4);
}
