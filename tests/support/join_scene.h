/* Random worlds of shapes for the suites of joins, and the distances in them, found in ways that
 * share nothing with the library's. In 2D every z is 0. */
#ifndef ORR_TESTS_JOIN_SCENE_H
#define ORR_TESTS_JOIN_SCENE_H

#include "tests/support/test.h"

typedef enum scene_layout {
    SCENE_EVEN,
    SCENE_CLUMPS,
    SCENE_SIZES, /* A few are far larger, and a few of those larger again. */
    SCENE_PILE,  /* Half are one and the same. */
    SCENE_SAME,
    SCENE_LINE,
    SCENE_FEW,     /* None, one or two. */
    SCENE_INVALID, /* Some are NaN, infinite or inverted. */
    SCENE_SPARSE,  /* Clumps so far apart that a grid wraps. From here on none is in local space. */
    SCENE_WHOLE,   /* Whole numbers, so that ties are exact. */
    SCENE_TENTHS,  /* Ties but for rounding. */
    SCENE_FAR,
    SCENE_VAST, /* Out to the ends of the format. */
    SCENE_TINY, /* A few of the least floats apart. */
    SCENE_LAYOUTS
} scene_layout;

/* The components. Number is an entity's position in the scene, a uint32_t, and the last two are
 * tags. */
enum { SCENE_FIRST = 4, SCENE_SECOND, SCENE_NUMBER, SCENE_RED, SCENE_ROUND };

typedef enum scene_kind { SCENE_POINT, SCENE_BOX, SCENE_SPHERE } scene_kind;

typedef struct scene_format {
    scene_kind kind;
    bool is_double;
    bool is_static;
    bool is_local;
} scene_format;

enum { SCENE_FORMATS = 24 };

/* All within `radius` of a box, which lies along `axes` from `origin` if it is local. */
typedef struct scene_shape {
    bool is_valid;
    bool is_local;
    double min[3], max[3], radius;
    double origin[3], axes[3][3];
} scene_shape;

typedef struct scene_entity {
    orr_entity id;
    uint32_t components; /* A bit for each. */
    orr_transform pose;
    double values[2][6]; /* The numbers of SCENE_FIRST and SCENE_SECOND. */
    scene_shape shapes[2];
} scene_entity;

typedef struct scene {
    scene_layout layout;
    int dimensions;
    scene_format formats[2];
    double unit; /* A radius that finds a few. */
    double side;
    double clumps[6][3];
    size_t count;
    scene_entity *entities;
    test_rng rng;
} scene;

/* `format`, below SCENE_FORMATS, is that of SCENE_FIRST. */
scene scene_make(test_rng *rng, scene_layout layout, int dimensions, uint32_t format, size_t count);
void scene_free(scene *world);

static inline bool scene_has(const scene_entity *entity, orr_component component)
{
    return entity->components >> component & 1;
}

/* Makes a database of the scene, in memory for a NULL path. NULL if the CPU lacks the path. */
orr_db *scene_load(scene *world, const char *path, uint32_t vector_path, uint32_t workers);

/* Gives a third of the entities new shapes. */
void scene_stir(scene *world);

/* Writes all shapes in place, and brings the trees up to them. */
void scene_write(const scene *world, orr_db *db);

scene_shape scene_centre(const scene_shape *shape);

/* A correct distance lies between the two. It is not above 0 for shapes that touch. */
typedef struct scene_span {
    double least, most;
} scene_span;

scene_span scene_distance(const scene *world, const scene_shape *a, const scene_shape *b);

#endif
