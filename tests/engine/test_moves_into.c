/* Sweeps and rays that start in contact, under ORR_MOVES_INTO. */
#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <math.h>

enum { BALL = FROZEN + 1 };

static orr_db *db;
static orr_entity first;
static double distance;
static orr_contact contact;

/* A cube of half-side `half` about `centre`. Gives the number of hits, and keeps the first. */
static size_t sweep(orr_component tree, const double *centre, double half, const double *direction,
                    uint32_t flags)
{
    const double min[3] = {centre[0] - half, centre[1] - half, centre[2] - half};
    const double max[3] = {centre[0] + half, centre[1] + half, centre[2] + half};
    orr_results found = ORR_INIT(orr_results);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_search_sweep(txn, tree, min, max, direction, 1000,
                               &ORR_INIT(orr_filter, .flags = flags), &found));
    orr_txn_rollback(txn);
    const size_t count = found.count;
    if (count > 0) {
        first = found.entities[0];
        distance = found.distances[0];
        contact = found.contacts[0];
    }
    orr_results_free(&found);
    return count;
}

#define V(...) ((const double[3]){__VA_ARGS__})

static void expect_first(orr_entity entity, double at, const double *normal)
{
    EXPECT_MSG(first == entity && fabs(distance - at) < 1e-5, "it hits %d at %g", (int)first,
               distance);
    for (int axis = 0; axis < 3; axis++) {
        EXPECT(fabs(contact.normal[axis] - normal[axis]) < 1e-5);
    }
}

static orr_entity build(Box box)
{
    const orr_entity entity = game_spawn(db, VEHICLE);
    game_write(db, WRITE_TRANSACTION, entity, HULL, &box);
    game_fence(db);
    return entity;
}

/* It rests exactly, or has sunk in by the rounding of a float. A half of 0 makes it a ray. */
START_TEST(a_box_on_a_floor_hits_only_what_it_moves_into)
{
    const double half = _i / 2 ? 0 : 0.5;
    const double *start = V(1, 0, 3 + half - (_i % 2 ? 2e-7 : 0));
    db = game_open(NULL, NULL);
    const orr_entity tile = build((Box){{0, -5, 2}, {10, 5, 3}});
    build((Box){{10, -5, 2}, {20, 5, 3}});
    const orr_entity wall = build((Box){{15, -5, 0}, {15, 5, 9}});

    EXPECT_EQ(sweep(HULL, start, half, V(1, 0, 0), 0), 3);
    expect_first(tile, 0, V(0));
    EXPECT_EQ(sweep(HULL, start, half, V(1, 0, 0), ORR_MOVES_INTO), 1);
    expect_first(wall, 14 - half, V(-1, 0, 0));
    EXPECT_EQ(sweep(HULL, start, half, V(0, 0, 1), ORR_MOVES_INTO), 0);
    EXPECT_EQ(sweep(HULL, start, half, V(-1, 1, 0), ORR_MOVES_INTO), 0);
    EXPECT_EQ(sweep(HULL, start, half, V(-1, 0, -0.01), ORR_MOVES_INTO), 1);
    expect_first(tile, 0, V(0, 0, 1));

    /* Against the wall, and then deep in the floor. */
    EXPECT_EQ(sweep(HULL, V(15 - half, 0, 5), half, V(-1, 1, 0), ORR_MOVES_INTO), 0);
    EXPECT_EQ(sweep(HULL, V(5, 0, 2.9), half, V(0, 0, 1), ORR_MOVES_INTO), 0);
    EXPECT_EQ(sweep(HULL, V(5, 0, 2.9), half, V(0, 0, -1), ORR_MOVES_INTO), 1);
    game_close(db);
}
END_TEST

/* Each lands on a ramp, as a character controller would, and goes on from there in floats. */
START_TEST(a_box_that_has_landed_on_a_ramp_slides_along_it)
{
    test_rng rng = test_rng_start(0);
    db = game_open(NULL, NULL);
    const orr_entity ramp = build((Box){{-40, -40, -1}, {40, 40, 0}});
    for (int round = 0; round < 200; round++) {
        const float x = (float)test_between(&rng, -900, 900), half = round % 4 ? 0.5F : 0;
        const orr_transform pose = {
            {x, 7, 20},
            1,
            {(float)test_between(&rng, -0.3, 0.3), (float)test_between(&rng, -0.3, 0.3), 0.2F, 1}};
        game_write(db, WRITE_TRANSACTION, ramp, ORR_LOCAL_TRANSFORM, &pose);
        game_fence(db);
        EXPECT_EQ(sweep(HULL, V(x + 3, 5, 60), half, V(0, 0, -1), ORR_MOVES_INTO), 1);
        const orr_contact landed = contact;
        const double *up = landed.normal;
        const double *rest =
            V((float)landed.point[0], (float)landed.point[1], (float)landed.point[2]);
        EXPECT_EQ(sweep(HULL, rest, half, V((float)up[2], 0, (float)-up[0]), ORR_MOVES_INTO), 0);
        EXPECT_EQ(sweep(HULL, rest, half, V(0, (float)-up[2], (float)up[1]), ORR_MOVES_INTO), 0);
        EXPECT_EQ(sweep(HULL, rest, half, up, ORR_MOVES_INTO), 0);
        EXPECT_EQ(sweep(HULL, rest, half, V(0, 0, -1), ORR_MOVES_INTO), 1);
        expect_first(ramp, 0, up);
    }
    game_close(db);
}
END_TEST

/* A quarter or half turn in floats leaves the second tile's top a little off the first's. */
START_TEST(a_box_slides_onto_a_tile_that_is_turned_by_right_angles)
{
    const float half = _i % 2 ? 50 : 5, angle = (float)(_i / 2 ? M_PI : M_PI / 2);
    const Box flat = {{-half, -half, -0.5F}, {half, half, 0.5F}};
    const orr_transform poses[] = {ORR_TRANSFORM_AT(-half, 0, -0.5F),
                                   {{half, 0, -0.5F}, 1, {sinf(angle / 2), 0, 0, cosf(angle / 2)}}};
    db = game_open(NULL, NULL);
    const orr_entity tiles[] = {
        build(flat), build(_i / 2 ? flat : (Box){{-half, -0.5F, -half}, {half, 0.5F, half}})};
    for (size_t at = 0; at < LENGTH(tiles); at++) {
        game_write(db, WRITE_TRANSACTION, tiles[at], ORR_LOCAL_TRANSFORM, &poses[at]);
    }
    game_fence(db);
    EXPECT_EQ(sweep(HULL, V(-2, 0, 0.25), 0.25, V(1, 0, 0), ORR_MOVES_INTO), 0);
    EXPECT_EQ(sweep(HULL, V(2, 0, 0.25), 0.25, V(0, 0, -1), ORR_MOVES_INTO), 1);
    game_close(db);
}
END_TEST

START_TEST(a_box_on_a_sphere_hits_it_only_by_moving_into_it)
{
    db = game_open(NULL, NULL);
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD(
                "Ball", FIELDS(FIELD("ball", ORR_SPHERE3D, .spatial = ORR_SPATIAL_STATIC)))))));
    const orr_entity ball = game_spawn(db, 0);
    game_add(db, ball, BALL, (double[]){0, 0, 0, 5});
    EXPECT_EQ(sweep(BALL, V(4, 0, 5), 1, V(4, 0, -3), 0), 1);
    EXPECT_EQ(sweep(BALL, V(4, 0, 5), 1, V(4, 0, -3), ORR_MOVES_INTO), 0);
    EXPECT_EQ(sweep(BALL, V(4, 0, 5), 1, V(0, 0, 1), ORR_MOVES_INTO), 0);
    EXPECT_EQ(sweep(BALL, V(-9, 0, 6), 1, V(1, 0, 0), ORR_MOVES_INTO), 0);
    EXPECT_EQ(sweep(BALL, V(4, 0, 5), 1, V(0, 0, -1), ORR_MOVES_INTO), 1);
    expect_first(ball, 0, V(0.6, 0, 0.8));
    EXPECT_EQ(sweep(BALL, V(9, 0, 0), 1, V(-1, 0, 0), ORR_MOVES_INTO), 1);
    expect_first(ball, 3, V(1, 0, 0));
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_box_on_a_floor_hits_only_what_it_moves_into, 4);
    test_add(a_box_that_has_landed_on_a_ramp_slides_along_it);
    test_add_loop(a_box_slides_onto_a_tile_that_is_turned_by_right_angles, 4);
    test_add(a_box_on_a_sphere_hits_it_only_by_moving_into_it);
}
