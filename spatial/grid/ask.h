/* Asking a grid for the places of what lies in a region.
 *
 * The kernels test in floats, against two thresholds that lie either side of the true one by more
 * than any rounding. Only a shape that falls between them is measured exactly. */
#ifndef ORR_SPATIAL_GRID_ASK_H
#define ORR_SPATIAL_GRID_ASK_H

#include "spatial/grid/grid.h"
#include "spatial/shapes/probe.h"
#include "spatial/shapes/solid.h"

typedef enum orr_ask_kind {
    ORR_ASK_BOX,   /* What touches the box. */
    ORR_ASK_ROUND, /* What lies within `reach` of it. */
    ORR_ASK_RINGS  /* The same, with what lies beyond `inner_reach` listed apart. */
} orr_ask_kind;

/* The exact distance to the shape in a place. */
typedef double orr_measure_fn(const void *context, uint32_t place);

/* Squared distances: nothing above `may` is within some reach, and all up to `must` is. */
typedef struct orr_thresholds {
    float may;
    float must;
} orr_thresholds;

typedef struct orr_ask {
    orr_float4 min;
    orr_float4 max;
    orr_ask_kind kind;
    bool is_point;
    bool is_rough; /* Its box is only the bounds of what asks, so every hit is measured. */
    float margin;  /* No hit lies further from the box. */
    orr_thresholds outer;
    orr_thresholds inner;
    uint32_t categories; /* 0 takes all. */
    uint32_t before;     /* Only earlier places are hits, */
    uint32_t except;     /* and not this one. */
    size_t enough;       /* It may stop at so many. */
    double reach;
    double inner_reach;
    orr_measure_fn *measure;
    const void *context;
} orr_ask;

/* Each list has room for ORR_GRID_PADDING more than the `patience`. */
typedef struct orr_found {
    size_t patience; /* The most shapes to test. */
    uint32_t *places;
    size_t count;
    uint32_t *outer_places; /* For rings. */
    size_t outer_count;
} orr_found;

/* The work that is compiled for each vector path and number of dimensions. */
typedef struct orr_grid_kernels {
    /* False if the question is too wide for this grid, or for the caller's patience. */
    bool (*find)(const orr_grid *grid, const orr_ask *ask, orr_found *found);

    /* A bit for each of the 16 places from `first` whose bounds may lie within `margin` of those in
     * an earlier place. */
    uint32_t (*may_pair)(const orr_grid *grid, uint32_t first, float margin);

    /* Writes the cell of each of `count` dense shapes, and raises `largest` to their sizes. Gives
     * how many are too large for the level. */
    size_t (*file)(const orr_grid_level *level, const float *shapes, bool has_boxes, size_t count,
                   uint32_t *cells, orr_float4 *largest);

    /* For each of `count` padded points, the greatest difference on any axis from the nearest
     * earlier one that differs. */
    void (*space)(float *const points[3], size_t count, float *distances);
} orr_grid_kernels;

/* The cells of shapes that are not valid, and for the moment of those that are too large. */
enum { ORR_CELL_INVALID, ORR_CELL_LARGE, ORR_FIRST_CELL };

extern const orr_grid_kernels orr_grid_portable_2d, orr_grid_portable_3d;
extern const orr_grid_kernels orr_grid_avx2_2d, orr_grid_avx2_3d;
extern const orr_grid_kernels orr_grid_avx512_2d, orr_grid_avx512_3d;

/* Beyond this, a square of floats may overflow, and a question is not put to a grid. */
#define ORR_ASK_LIMIT 0x1p60F

/* For a distance that is known to within `error`. */
ORR_INLINE orr_thresholds orr_thresholds_of(float reach, float error)
{
    const float most = reach * (1 + 0x1p-20F) + error;
    const float least = reach * (1 - 0x1p-20F) - error;
    return (orr_thresholds){most * most + 0x1p-120F, least * fabsf(least) - 0x1p-120F};
}

/* Sets all that follows from the reach, for a box whose faces are within `error` of the truth, or
 * were and have since been moved in by `inset`. False if the numbers are too large. */
ORR_INLINE bool orr_ask_reach(orr_ask *ask, float inset, float error)
{
    /* A face is now further by the inset, and a corner by up to the root of 3 times that. */
    const float reach = (float)ask->reach + 1.4F * inset;
    const float doubt = error + 0.4F * inset;
    ask->margin = reach * (1 + 0x1p-20F) + doubt + 0x1p-120F;
    ask->outer = orr_thresholds_of(reach, doubt);
    if (ask->kind == ORR_ASK_RINGS) {
        ask->inner = orr_thresholds_of((float)ask->inner_reach + 1.4F * inset, doubt);
    }
    return reach + error * 0x1p22F < ORR_ASK_LIMIT;
}

/* With an inner reach of 0, all that is in the box is on the threshold, and would be measured. So
 * the box is made a little smaller, and the reaches longer. Gives by how much. */
ORR_INLINE float orr_ask_inset(orr_ask *ask, uint32_t dimensions, float error)
{
    const float inset = 4 * error;
    for (size_t axis = 0; axis < dimensions; axis++) {
        if (!(ask->max[axis] - ask->min[axis] > 4 * inset)) {
            return 0;
        }
    }
    const orr_float4 insets = {inset, inset, dimensions == 3 ? inset : 0, 0};
    ask->min += insets;
    ask->max -= insets;
    return inset;
}

/* The question of a box, radius or around probe, but for its categories and how it measures. False
 * if the probe is beyond what floats can ask. */
ORR_INLINE bool orr_ask_probe(orr_ask *ask, const orr_probe *probe)
{
    float magnitude = 0;
    ask->is_point = true;
    ask->is_rough = false;
    ask->before = UINT32_MAX;
    ask->except = 0;
    ask->enough = SIZE_MAX;
    ask->reach = probe->reach;
    ask->kind = probe->reach == 0                 ? ORR_ASK_BOX
                : probe->kind == ORR_PROBE_AROUND ? ORR_ASK_RINGS
                                                  : ORR_ASK_ROUND;
    orr_float4 min = {(float)probe->min[0], (float)probe->min[1], (float)probe->min[2], 0};
    orr_float4 max = {(float)probe->max[0], (float)probe->max[1], (float)probe->max[2], 0};
    for (size_t axis = 0; axis < 3; axis++) {
        magnitude += fabsf(min[axis]) + fabsf(max[axis]);
        ask->is_point &= probe->min[axis] == probe->max[axis];
        if (ask->kind == ORR_ASK_BOX &&
            ORR_UNLIKELY((min[axis] < probe->min[axis]) | (max[axis] > probe->max[axis]))) {
            /* A float compares with these exactly as it does with the probe's. */
            min[axis] = orr_float_ceiling(probe->min[axis]);
            max[axis] = orr_float_floor(probe->max[axis]);
        }
    }
    ask->min = min;
    ask->max = max;
    const float error = magnitude * 0x1p-22F;
    const bool has_rings = ask->kind == ORR_ASK_RINGS;
    ask->inner_reach = has_rings ? probe->inner_reach : 0;
    const bool insets = has_rings && probe->inner_reach == 0;
    return orr_ask_reach(ask, insets ? orr_ask_inset(ask, probe->dimensions, error) : 0, error);
}

#endif
