/* What a peer implements to enter a contest. C++ peers include this too. */
#ifndef BENCH_PEERS_H
#define BENCH_PEERS_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Trees. A box is its least corner and then its greatest, and its key is its place in the array. */

#define TREE_MARGIN 1.0F
enum { TREE_MAX_HITS = 4096, TREE_NEAREST = 10 };

typedef struct tree_input {
    size_t dimensions;
    size_t count;
    const float *boxes; /* Lasts as long as the tree, and changes before each `maintain`. */
    const float *fat;   /* The fat boxes to start from, or NULL for a static tree. */
} tree_input;

typedef struct tree_ray {
    float from[3];
    float to[3];
} tree_ray;

/* `box` and `maintain` are for a dynamic tree, and the other searches for a static one. `k` is at
 * most TREE_NEAREST. */
typedef struct tree_peer {
    const char *name;
    size_t max_dimensions;
    int is_rtree; /* Only those have a bulk load and a search for the nearest boxes. */
    void *(*create)(const tree_input *input);
    void (*destroy)(void *tree);
    void (*maintain)(void *tree);
    size_t (*box)(void *tree, const float *box, uint32_t *keys);
    size_t (*nearest)(void *tree, const float *point, size_t k, uint32_t *keys);
    double (*ray)(void *tree, const tree_ray *ray); /* As tree_ray_entry(), for the first hit. */
} tree_peer;

extern const tree_peer boost_rstar, boost_quadratic, box2d_tree, bullet_tree;

/* It has only `ray`. */
extern const tree_peer embree_tree;

/* These have only `nearest`, and take each box for the point at its least corner. */
extern const tree_peer boost_points, nanoflann_points;

static inline int tree_overlaps(const float *a, const float *b, size_t dimensions)
{
    int overlaps = 1;
    for (size_t axis = 0; axis < dimensions; axis++) {
        overlaps &= (a[axis] <= b[dimensions + axis]) & (b[axis] <= a[dimensions + axis]);
    }
    return overlaps;
}

static inline int tree_contains(const float *outer, const float *inner, size_t dimensions)
{
    int contains = 1;
    for (size_t axis = 0; axis < dimensions; axis++) {
        contains &=
            (outer[axis] <= inner[axis]) & (inner[dimensions + axis] <= outer[dimensions + axis]);
    }
    return contains;
}

/* Gives `fat` a fresh margin if `box` has left it, and tells whether it had. */
static inline int tree_refatten(float *fat, const float *box, size_t dimensions)
{
    if (tree_contains(fat, box, dimensions)) {
        return 0;
    }
    for (size_t axis = 0; axis < dimensions; axis++) {
        fat[axis] = box[axis] - TREE_MARGIN;
        fat[dimensions + axis] = box[dimensions + axis] + TREE_MARGIN;
    }
    return 1;
}

/* The fraction of the ray at which it enters the box, or INFINITY. */
static inline double tree_ray_entry(const tree_ray *ray, const float *box, size_t dimensions)
{
    double enter = 0;
    double leave = 1;
    for (size_t axis = 0; axis < dimensions; axis++) {
        const double from = ray->from[axis];
        const double inverse = 1 / (ray->to[axis] - from);
        const double low = (box[inverse < 0 ? dimensions + axis : axis] - from) * inverse;
        const double high = (box[inverse < 0 ? axis : dimensions + axis] - from) * inverse;
        enter = low > enter ? low : enter;
        leave = high < leave ? high : leave;
    }
    return enter <= leave ? enter : INFINITY;
}

/* Entity stores. An entity has a position and a velocity, and is known to the benchmark by its
 * slot, a number that it carries as the position's z. */

typedef struct vector3 {
    float x, y, z;
} vector3;

static inline uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

typedef struct store_peer {
    const char *name;
    void *(*create)(void);
    void (*destroy)(void *store);
    void (*spawn)(void *store, size_t count, const vector3 *positions, const vector3 *velocities);
    /* One frame: destroys the victims, and spawns as many. */
    void (*churn)(void *store, size_t count, const uint64_t *victims, const vector3 *positions,
                  const vector3 *velocities);
    /* Adds up the x of each entity's position, as bits, so that no side waits on its adder. */
    uint64_t (*get)(void *store, size_t count, const uint64_t *entities);
    /* Lists every entity, with its values, by slot. Gives their number. */
    size_t (*list)(void *store, uint64_t *entities, vector3 *positions, vector3 *velocities);
} store_peer;

extern const store_peer entt_view, entt_group;

/* Short lists. A bag is known by its place in the array that the store was made from. */

enum { BAG_ROOM = 8 };

typedef struct Stack {
    uint32_t item, amount;
} Stack;

typedef struct bag {
    uint32_t count;
    Stack stacks[BAG_ROOM];
} bag;

/* Takes out the stack at that place, or puts `stack` in before it. */
typedef struct bag_edit {
    uint32_t bag, at;
    int removes;
    Stack stack;
} bag_edit;

/* The loop that every side runs over each of its lists. */
static inline uint64_t bag_sum(const Stack *stacks, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += stacks[i].amount;
    }
    return total;
}

typedef struct bag_peer {
    const char *name;
    void *(*create)(size_t count, const bag *contents);
    void (*destroy)(void *store);
    void (*edit)(void *store, size_t count, const bag_edit *edits);
    uint64_t (*sum)(void *store);
} bag_peer;

extern const bag_peer vector_bags;

/* The movers of a zone, in EnTT. */

typedef struct Motion {
    float velocity[3];
    uint32_t key;
    uint32_t first_tick; /* It stands still until then, which spreads the escapes over the ticks. */
    uint32_t seen;       /* Neighbours, where a case counts them. */
} Motion;

typedef void herd_fn(void *context, float *boxes, Motion *motions, size_t count);

typedef struct herd_peer {
    void *(*create)(size_t count, const float *boxes, const Motion *motions); /* In 2D. */
    void (*destroy)(void *herd);
    void (*each)(void *herd, herd_fn *visit, void *context); /* Page by page. */
} herd_peer;

extern const herd_peer entt_herd;

#ifdef __cplusplus
}
#endif

#endif
