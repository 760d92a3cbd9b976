/* A random world of shapes, kept both in a database and in a plain array, for checking searches and
 * observers by brute force. Every call here fails the test unless it succeeds. */
#ifndef ORR_TESTS_SCENE_H
#define ORR_TESTS_SCENE_H

#include "tests/support/allocator.h"
#include "tests/support/game_db.h"

typedef enum scene_layout {
    SCENE_UNIFORM,
    SCENE_CLUSTERED,
    SCENE_MIXED_SIZES,
    SCENE_SPARSE,
    SCENE_HEAPED, /* On a few identical points. */
    SCENE_LINE,
    SCENE_LATTICE, /* Whole numbers, so that distances often tie. */
    SCENE_FAR,     /* Where the field's numbers are coarse. */
    SCENE_LAYOUTS
} scene_layout;

typedef enum scene_tree {
    SCENE_IN_PLACE,
    SCENE_VERSIONED,
    SCENE_LOCAL, /* In place and in local space. Its boxes turn about z. */
    SCENE_STATIC_IN_PLACE,
    SCENE_STATIC_VERSIONED,
    SCENE_TREES
} scene_tree;

typedef struct scene_plan {
    scene_layout layout;
    scene_tree tree;
    uint32_t type; /* From ORR_VEC2F to ORR_SPHERE3D. */
    size_t count;
    uint32_t workers;
    uint32_t vector_path;
    test_allocator *allocator; /* Or NULL. */
    int exponent;              /* The database has the array's numbers times two to this power. */
    uint64_t history_bytes;
} scene_plan;

enum { SCENE_PLANS = SCENE_LAYOUTS * SCENE_TREES, SCENE_EXTREMES = 24, SCENE_MACHINES = 3 };

/* One of SCENE_PLANS, which have every layout in every tree. The seed deals out the types. */
scene_plan scene_plan_of(int number, size_t count);

/* One of SCENE_EXTREMES: a lattice near one of the limits of floats or doubles. */
scene_plan scene_extreme_plan(int number, size_t count);

/* The same on one of SCENE_MACHINES, which have 1, 2 and 8 workers and each vector path. */
scene_plan scene_plan_on(scene_plan plan, int machine);

/* The components: the shape with its category, and two tags. */
enum { SCENE_SHAPE = 4, SCENE_RED, SCENE_BLUE };

/* The points within `radius` of a box, which is turned about its middle. */
typedef struct scene_shape {
    double min[3];
    double max[3];
    double radius;
    double angle;
    uint32_t category;
    bool is_nan;
} scene_shape;

typedef struct scene_body {
    orr_entity entity;
    scene_shape value;
    scene_shape placed; /* What the tree answers by. */
    bool has_shape;
    bool has_tags[2];
    bool is_unwritten;
    size_t round; /* Of its last change. */
} scene_body;

typedef struct scene {
    scene_plan plan;
    orr_db *db;
    test_rng rng;
    size_t dimensions;
    double side;     /* Of the cube that holds most of it. */
    double unit;     /* A distance that has a few bodies within it. */
    double slack;    /* How far a turned box may be from where the array has it. */
    bool is_between; /* It is a moment between two ticks, where that goes for its height too. */
    size_t round;    /* Of changes. */
    scene_body *bodies;
    uint32_t *by_slot;
} scene;

/* Equal plans give equal scenes, whatever their machines. */
scene scene_open(scene_plan plan);
void scene_close(scene *world);

/* A copy of the array as it is now, for a snapshot or another thread. */
scene scene_copy(const scene *world);
void scene_free_copy(scene *copy);

/* Moves so many bodies, or all of them, mostly by a little. */
void scene_move(scene *world, size_t count);

/* Makes up to so many changes of every other kind. With `txn` NULL they are committed. */
void scene_churn(scene *world, orr_txn *txn, size_t count);

orr_fence_stats scene_fence(scene *world);

/* What scene_fence() does to the array. */
void scene_note_fence(scene *world);

/* Straight after a fence. */
void scene_reindex(scene *world);

/* The body that is this entity now, or NULL. */
const scene_body *scene_find(const scene *world, orr_entity entity);

/* How many grids the tree has, and whether it keeps a journal. */
size_t scene_grids(const scene *world);
bool scene_has_journal(const scene *world);

/* Questions, and their answers by brute force */

/* The points within `reach` of a box. */
typedef struct scene_region {
    double min[3];
    double max[3];
    double reach;
} scene_region;

/* A place where a body might be, and a length of about so many units, which may be 0. */
void scene_pick_point(scene *world, double point[3]);
double scene_pick_length(scene *world, double units);

/* Any mix of categories, tags and an ignored entity. */
orr_filter scene_pick_filter(scene *world);

/* A filter's callback that skips a third of the entities. */
orr_filter_fn scene_skip_some;

/* `filter` may be NULL. */
bool scene_passes(const scene_body *body, const orr_filter *filter);

/* It is unsure only at the very edge of a turned box. */
typedef enum scene_answer { SCENE_OUT, SCENE_IN, SCENE_UNSURE } scene_answer;

scene_answer scene_judge(const scene *world, const scene_body *body, const scene_region *region,
                         const orr_filter *filter);

static inline uint64_t scene_mix(uint64_t hash, uint64_t value)
{
    return test_random(&(test_rng){hash ^ value});
}

#endif
