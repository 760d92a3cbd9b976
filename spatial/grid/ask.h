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
    /* Of that, what is marked has its mark cleared and is counted, and what is not is a hit only if
     * it lies within the inner reach. Rings are asked one at a time. */
    ORR_ASK_RINGS
} orr_ask_kind;

typedef enum orr_ring { ORR_BEYOND, ORR_OUTER, ORR_INNER } orr_ring;

/* Where the shape in a place lies, exactly, for one of a call's aims. With one ring, either is a
 * hit. */
typedef orr_ring orr_measure_fn(const void *context, size_t aim, uint32_t place);

/* What the questions of one call share. */
typedef struct orr_ask {
    orr_ask_kind kind;
    bool is_point;
    bool is_rough;       /* The boxes are only the bounds of what asks, so every hit is measured. */
    bool wants_entities; /* They are fetched into the cache. */
    uint32_t categories; /* 0 takes all. */
    size_t enough;       /* If not 0, a question may end at so many hits. */
    orr_measure_fn *measure;
    const void *context;
} orr_ask;

/* Squared distances: nothing above `may` is within some reach, and all up to `must` is. */
typedef struct orr_thresholds {
    float may;
    float must;
} orr_thresholds;

/* One question. */
typedef struct orr_aim {
    orr_float4 min;
    orr_float4 max;
    float margin; /* No hit lies further from the box. */
    orr_thresholds outer;
    orr_thresholds inner;
    uint32_t before; /* Only earlier places are hits, */
    uint32_t except; /* and, with one ring, not this one. */
} orr_aim;

/* Up to 16 places that are tested at once. */
typedef struct orr_step {
    uint32_t place;
    uint32_t end; /* Of its run. */
    uint32_t aim;
    uint32_t unused;
} orr_step;

enum { ORR_STEP_PLACES = 16, ORR_SPARE_STEPS = 4 };

/* `steps` has room for ORR_SPARE_STEPS more than the `patience`, and `places` for those of
 * `patience` steps. */
typedef struct orr_found {
    size_t patience; /* The most steps to take. */
    orr_step *steps;
    uint32_t *places;
    uint32_t *ends; /* For each aim, where its hits end in `places`. */
    uint8_t *marks; /* For rings: 0 or 1 by place, padding included. */
    size_t cleared;
} orr_found;

/* Room for that on the stack. */
enum { ORR_PATIENCE = 320, ORR_MOST_AIMS = 64 };

typedef struct orr_found_memory {
    orr_step steps[ORR_PATIENCE + ORR_SPARE_STEPS];
    uint32_t places[ORR_PATIENCE * ORR_STEP_PLACES];
    uint32_t ends[ORR_MOST_AIMS];
} orr_found_memory;

ORR_INLINE orr_found orr_found_in(orr_found_memory *memory)
{
    return (orr_found){ORR_PATIENCE, memory->steps, memory->places, memory->ends, NULL, 0};
}

typedef ORR_VEC(orr_step) orr_steps;

/* Points that lie close together, and all the places that may be within reach of any. */
typedef struct orr_huddle {
    size_t count;
    float points[3][ORR_STEP_PLACES];
    uint32_t excepts[ORR_STEP_PLACES];
    orr_thresholds reach;
    size_t near_count;
    uint32_t *near; /* With room to be padded to whole steps. */
    float *planes;  /* Room for six floats for each of those, aligned. */
} orr_huddle;

/* The work that is compiled for each vector path and number of dimensions. */
typedef struct orr_grid_kernels {
    /* Answers the first few of `count` aims, and gives how many. It stops at one that is too wide
     * for this grid, or for what is left of the caller's patience. */
    size_t (*find)(const orr_grid *grid, const orr_ask *ask, const orr_aim *aims, size_t count,
                   orr_found *found);

    /* Answers a round question from each point of a huddle, into `places` and `ends`. This is
     * cheaper than asking one by one, since all test the same few dense vectors. */
    void (*find_huddled)(const orr_grid *grid, const orr_ask *ask, const orr_huddle *huddle,
                         uint32_t *places, uint32_t *ends);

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
extern const orr_grid_kernels orr_grid_neon_2d, orr_grid_neon_3d;

/* Beyond this, a square of floats may overflow, and a question is not put to a grid. */
#define ORR_ASK_LIMIT 0x1p60F

/* For a distance that is known to within `error`. */
ORR_INLINE orr_thresholds orr_thresholds_of(float reach, float error)
{
    const float most = reach * (1 + 0x1p-20F) + error;
    const float least = reach * (1 - 0x1p-20F) - error;
    return (orr_thresholds){most * most + 0x1p-120F, least * fabsf(least) - 0x1p-120F};
}

/* Sets the margin and the outer thresholds. False if the numbers are too large, or NaN. */
ORR_INLINE bool orr_aim_reach(orr_aim *aim, float reach, float error)
{
    aim->margin = reach * (1 + 0x1p-20F) + error + 0x1p-120F;
    aim->outer = orr_thresholds_of(reach, error);
    return reach + error * 0x1p22F < ORR_ASK_LIMIT;
}

/* Aims at what lies within `reach` of a box of doubles, which is 0 for ORR_ASK_BOX. False if the
 * box or the reach is not valid, or is beyond what floats can ask. */
ORR_INLINE bool orr_aim_box(orr_aim *aim, orr_ask_kind kind, size_t dimensions, const double *min,
                            const double *max, double reach)
{
    float low[3] = {0, 0, 0};
    float high[3] = {0, 0, 0};
    float magnitude = 0;
    bool is_valid = reach >= 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        /* A float compares with a box that is rounded inward exactly as it does with the true one.
         */
        low[axis] = kind == ORR_ASK_BOX ? orr_float_ceiling(min[axis]) : (float)min[axis];
        high[axis] = kind == ORR_ASK_BOX ? orr_float_floor(max[axis]) : (float)max[axis];
        magnitude += ORR_MAX(-low[axis], high[axis]);
        is_valid &= min[axis] <= max[axis];
    }
    aim->min = (orr_float4){low[0], low[1], low[2], 0};
    aim->max = (orr_float4){high[0], high[1], high[2], 0};
    aim->before = UINT32_MAX;
    aim->except = 0;
    return orr_aim_reach(aim, (float)reach, fabsf(magnitude) * 0x1p-22F) && is_valid;
}

/* Adds the inner ring to such an aim, of the same `reach`. With an inner reach of 0, all that is in
 * the box would be on the threshold and be measured. So the box is made a little smaller, and the
 * reaches longer. */
ORR_INLINE void orr_aim_rings(orr_aim *aim, size_t dimensions, double reach, double inner_reach)
{
    float error = 0;
    float narrowest = FLT_MAX;
    for (size_t axis = 0; axis < dimensions; axis++) {
        error += ORR_MAX(-aim->min[axis], aim->max[axis]) * 0x1p-22F;
        narrowest = ORR_MIN(aim->max[axis] - aim->min[axis], narrowest);
    }
    float longer = 0;
    if (inner_reach == 0 && narrowest > 16 * error) {
        const float inset = 4 * error;
        const orr_float4 insets = {inset, inset, dimensions == 3 ? inset : 0, 0};
        aim->min += insets;
        aim->max -= insets;
        /* A face is now further by the inset, and a corner by up to the root of 3 times that. */
        longer = 1.4F * inset;
        error += 0.4F * inset;
        orr_aim_reach(aim, (float)reach + longer, error);
    }
    aim->inner = orr_thresholds_of((float)inner_reach + longer, error);
}

ORR_INLINE bool orr_aim_probe_in(size_t dimensions, const orr_probe *probe, orr_ask *ask,
                                 orr_aim *aim)
{
    ask->is_point = true;
    for (size_t axis = 0; axis < dimensions; axis++) {
        ask->is_point &= probe->min[axis] == probe->max[axis];
    }
    if (probe->kind == ORR_PROBE_BOX) {
        ask->kind = ORR_ASK_BOX;
        return orr_aim_box(aim, ORR_ASK_BOX, dimensions, probe->min, probe->max, 0);
    }
    ask->kind = probe->kind == ORR_PROBE_AROUND ? ORR_ASK_RINGS : ORR_ASK_ROUND;
    const bool is_tame =
        orr_aim_box(aim, ORR_ASK_ROUND, dimensions, probe->min, probe->max, probe->reach);
    if (probe->kind == ORR_PROBE_AROUND) {
        orr_aim_rings(aim, dimensions, probe->reach, probe->inner_reach);
    }
    return is_tame;
}

/* The same for a box, radius or around probe. It sets the ask's `kind` and `is_point` too. */
ORR_INLINE bool orr_aim_probe(const orr_probe *probe, orr_ask *ask, orr_aim *aim)
{
    return probe->dimensions == 2 ? orr_aim_probe_in(2, probe, ask, aim)
                                  : orr_aim_probe_in(3, probe, ask, aim);
}

#endif
