/* The map's answers, against brute force over the shapes that were spawned. */
#include "tests/cli/explore/client.h"

#include <math.h>
#include <signal.h>

enum { COUNT = 12000, MOST_OUTLINES = 8000, CELLS = 16 };

typedef struct Ball {
    double shape[4];
    int32_t heat;
} Ball;

typedef struct outline {
    orr_entity entity;
    double colour, centre[2], half_edges[3][2];
} outline;

static Ball balls[COUNT];
static orr_transform poses[COUNT];
static orr_entity ids[COUNT];

/* Every 7th is disabled. `space` says whether a pose carries the ball. */
static void spawn_balls(test_rng *rng, uint32_t space)
{
    const orr_field_desc fields[] = {
        ORR_FIELD(Ball, shape, ORR_SPHERE3D, .spatial = ORR_SPATIAL_DYNAMIC, .space = space),
        ORR_FIELD(Ball, heat, ORR_I32)};
    orr_component ball;
    orr_archetype posed;
    const orr_archetype_desc both = ORR_ARCHETYPE("Posed", &posed, "Ball", "LocalTransform");
    orr_db *db;
    orr_txn *txn;
    EXPECT_OK(orr_open(test_path("world"), &ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE), &db));
    const orr_component_desc record =
        ORR_COMPONENT(Ball, fields, .storage = ORR_SINGLE_VERSION, .id = &ball);
    EXPECT_OK(
        orr_register(db, &ORR_INIT(orr_schema_desc, .components = &record, .component_count = 1,
                                   .archetypes = &both, .archetype_count = 1)));
    /* Whole numbers, so that both sides agree exactly on what touches a view. */
    for (size_t at = 0; at < COUNT; at++) {
        poses[at] = ORR_TRANSFORM_AT(0, 0, 0);
        for (int axis = 0; axis < 3; axis++) {
            balls[at].shape[axis] = test_below(rng, 1000);
            poses[at].position[axis] = (float)test_below(rng, 1000);
        }
        balls[at].shape[3] = test_below(rng, 5);
        balls[at].heat = (int32_t)test_below(rng, 100) - 50;
    }
    const orr_values columns[] = {{ball, sizeof *balls, balls},
                                  {ORR_LOCAL_TRANSFORM, sizeof *poses, poses}};
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    EXPECT_OK(orr_spawn_many(txn, posed, COUNT, columns, COUNT_OF(columns), ids));
    for (size_t at = 0; at < COUNT; at += 7) {
        EXPECT_OK(orr_disable(txn, ids[at]));
    }
    EXPECT_OK(orr_txn_commit(txn, NULL));
    EXPECT_OK(orr_close(db));
}

typedef struct question {
    int axes[2];
    double min[2], max[2];
    bool has_ball, has_pose, has_disabled;
} question;

static double centre_of(const question *asked, size_t at, int side)
{
    const int axis = asked->axes[side];
    return (asked->has_ball ? balls[at].shape[axis] : 0) +
           (asked->has_pose ? poses[at].position[axis] : 0);
}

/* A tree tests the sphere, and a pass over all of them its bounds. */
static bool is_in_view(const question *asked, size_t at, bool by_bounds)
{
    const double radius = asked->has_ball ? balls[at].shape[3] : 0;
    double gaps[2];
    for (int side = 0; side < 2; side++) {
        const double centre = centre_of(asked, at, side);
        gaps[side] = fmax(fmax(asked->min[side] - centre, centre - asked->max[side]), 0);
    }
    return (asked->has_disabled || at % 7 != 0) &&
           (by_bounds ? fmax(gaps[0], gaps[1]) : hypot(gaps[0], gaps[1])) <= radius;
}

static void expect_outlines(const question *asked, const outline *outlines)
{
    for (size_t at = 0; at < COUNT; at++) {
        if (is_in_view(asked, at, false)) {
            EXPECT_EQ(outlines->entity, ids[at]);
            EXPECT(outlines->colour == balls[at].heat &&
                   outlines->centre[0] == centre_of(asked, at, 0) &&
                   outlines->centre[1] == centre_of(asked, at, 1) &&
                   outlines->half_edges[0][0] == (asked->has_ball ? balls[at].shape[3] : 0));
            outlines++;
        }
    }
}

/* A cell with an entity's middle is shaded, and has the colour of one nearby. One far from any is
 * not. */
static void expect_density(const question *asked, const uint8_t *shades)
{
    const double *colours = (const double *)(shades + (size_t)CELLS * CELLS);
    bool is_near[CELLS][CELLS] = {{false}}, has_colour[CELLS][CELLS] = {{false}};
    for (size_t at = 0; at < COUNT; at++) {
        const int x = (int)floor((centre_of(asked, at, 0) - asked->min[0]) /
                                 (asked->max[0] - asked->min[0]) * CELLS);
        const int y = (int)floor((asked->max[1] - centre_of(asked, at, 1)) /
                                 (asked->max[1] - asked->min[1]) * CELLS);
        for (int near = 0; is_in_view(asked, at, true) && near < 9; near++) {
            const int column = x - 1 + near % 3, row = y - 1 + near / 3;
            if (column >= 0 && column < CELLS && row >= 0 && row < CELLS) {
                is_near[row][column] = true;
                has_colour[row][column] |= colours[row * CELLS + column] == (double)balls[at].heat;
                EXPECT(near != 4 || shades[row * CELLS + column] > 0);
            }
        }
    }
    for (int cell = 0; cell < CELLS * CELLS; cell++) {
        EXPECT(shades[cell] == 0 ||
               (is_near[cell / CELLS][cell % CELLS] && has_colour[cell / CELLS][cell % CELLS]));
    }
}

START_TEST(a_view_has_exactly_what_is_in_it_or_else_its_density)
{
    static const char *const planes[] = {"xy", "xz", "yz"};
    test_rng rng = test_rng_start((uint64_t)_i);
    size_t seen[2] = {0};
    spawn_balls(&rng, _i == 0 ? ORR_SPACE_WORLD : ORR_SPACE_LOCAL);
    start_explorer(NULL);
    for (size_t round = 0; round < test_scale(40); round++) {
        const char *plane = planes[test_below(&rng, 3)];
        question asked = {{plane[0] - 'x', plane[1] - 'x'},
                          .has_ball = round % 3 != 0,
                          .has_disabled = test_below(&rng, 2)};
        asked.has_pose = !asked.has_ball || _i == 1;
        for (int side = 0; side < 2; side++) {
            asked.min[side] = (double)test_below(&rng, 800) - (round % 2 == 0 ? 600 : 0);
            asked.max[side] = asked.min[side] + (round % 2 == 0 ? 2500 : 1 + test_below(&rng, 500));
        }
        const reply got =
            GET("map?plane=%s&left=%g&right=%g&bottom=%g&top=%g&columns=%d&rows=%d&layers=%s&"
                "colour=Ball.heat&disabled=%d",
                plane, asked.min[0], asked.max[0], asked.min[1], asked.max[1], CELLS, CELLS,
                asked.has_ball ? "Ball" : "LocalTransform", asked.has_disabled);
        size_t counts[2] = {0};
        for (size_t at = 0; at < COUNT; at++) {
            counts[0] += is_in_view(&asked, at, false);
            counts[1] += is_in_view(&asked, at, true);
        }
        const bool is_dense = counts[0] > MOST_OUTLINES;
        EXPECT_REPLY(
            got, 200,
            text_of("`count`:%zu,`isDense`:%s", counts[is_dense], is_dense ? "true" : "false"));
        is_dense ? expect_density(&asked, got.binary) : expect_outlines(&asked, got.binary);
        seen[is_dense]++;
    }
    EXPECT(seen[0] > 5 && seen[1] > 5);
    stop_explorer(SIGINT);
}
END_TEST

START_TEST(a_turned_box_keeps_its_turn_and_can_be_followed)
{
    create_world("{`components`: [{`name`: `Hull`, `storage`: `single_version`, `fields`: ["
                 "{`name`: `box`, `type`: `aabb2f`, `spatial`: {`space`: `local`}}, {`name`: "
                 "`flag`, `type`: `string`, `length`: 4}]}],"
                 "`archetypes`: [{`name`: `Ship`, `components`: [`Hull`, `LocalTransform`]}]}");
    answer("spawn Ship Hull.box=0,-1,4,1 Hull.flag=`NO` LocalTransform.position=100,50,0 "
           "LocalTransform.scale=2 LocalTransform.rotation=0,0,0.5,1\nfence");
    start_explorer(NULL);
    const reply got = GET("map?plane=xy&left=0&right=2&bottom=0&top=2&columns=1&rows=1&layers=Hull&"
                          "id=1&follow=1&colour=Hull.flag");
    EXPECT_REPLY(got, 200, "`count`:1,");
    EXPECT_REPLY(got, 200, "`value`:`tNO`");
    /* Its cosine is 0.6, and its sine 0.8. */
    const outline *ship = got.binary;
    const double wanted[] = {102.4, 53.2, 2.4, 3.2, -1.6, 1.2};
    const double found[] = {ship->centre[0],        ship->centre[1],        ship->half_edges[0][0],
                            ship->half_edges[0][1], ship->half_edges[1][0], ship->half_edges[1][1]};
    for (size_t at = 0; at < COUNT_OF(wanted); at++) {
        EXPECT_MSG(fabs(found[at] - wanted[at]) < 1e-5, "number %zu is %g", at, found[at]);
    }
    EXPECT_REPLY(GET("extent"), 200,
                 "{`layer`:`LocalTransform`,`min`:[100,50,0],`max`:[100,50,0]}");
    stop_explorer(SIGINT);
}
END_TEST

/* Two of each, behind another field, in floats and in doubles. */
static const struct {
    const char *type, *first, *second, *extent;
} SHAPES[] = {{"vec2", "1,2", "-5,9", "[-5,2,0],`max`:[1,9,0]"},
              {"vec3", "1,2,3", "-5,9,7", "[-5,2,3],`max`:[1,9,7]"},
              {"aabb2", "1,2,4,8", "-5,3,0,9", "[-5,2,0],`max`:[4,9,0]"},
              {"aabb3", "1,2,3,4,8,16", "-5,3,6,0,9,7", "[-5,2,3],`max`:[4,9,16]"},
              {"sphere2", "1,2,3", "-5,9,1", "[-6,-1,-3],`max`:[4,10,3]"},
              {"sphere3", "1,2,3,4", "-5,9,7,1", "[-6,-2,-1],`max`:[5,10,8]"}};

START_TEST(a_pass_over_the_columns_reads_each_kind_of_shape)
{
    create_world(text_of("{`components`: [{`name`: `Thing`, `fields`: [{`name`: `mass`, `type`: "
                         "`f64`}, {`name`: `at`, `type`: `%s%c`, `spatial`: {}}]}],"
                         "`archetypes`: [{`name`: `One`, `components`: [`Thing`]}]}",
                         SHAPES[_i / 2].type, "fd"[_i % 2]));
    answer(text_of("spawn One Thing.at=%s\nspawn One Thing.at=%s", SHAPES[_i / 2].first,
                   SHAPES[_i / 2].second));
    start_explorer(NULL);
    const reply got = GET("extent");
    EXPECT_REPLY(got, 200, text_of("{`layer`:`Thing`,`min`:%s}", SHAPES[_i / 2].extent));
    stop_explorer(SIGINT);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_view_has_exactly_what_is_in_it_or_else_its_density, 2);
    test_add_loop(a_pass_over_the_columns_reads_each_kind_of_shape, 2 * COUNT_OF(SHAPES));
    test_add(a_turned_box_keeps_its_turn_and_can_be_followed);
}
