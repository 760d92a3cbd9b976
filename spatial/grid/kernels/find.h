/* Answering one question: for each level and each strip, a run of places, 16 at a time. */
#ifndef ORR_SPATIAL_GRID_KERNELS_FIND_H
#define ORR_SPATIAL_GRID_KERNELS_FIND_H

#include "spatial/grid/kernels/filing.h"

enum { MOST_RUNS = 256 };

/* What the lanes hold, and what they are tested against. */
typedef enum contents {
    POINTS_FROM_POINT,
    EXACT, /* Points or boxes. */
    BOUNDS
} contents;

typedef struct scanner {
    orr_ask_kind kind; /* These two are constants wherever this is inlined. */
    contents held;
    const orr_ask *ask;
    const float *lower[DIMENSIONS];
    const float *upper[DIMENSIONS];
    const uint32_t *categories; /* NULL if there is nothing to test. */
    floats min[DIMENSIONS];
    floats max[DIMENSIONS];
    floats outer[2];
    floats inner[2];
    uint32_t except;
    uint32_t *places;
    uint32_t *outer_places;
    size_t count;
    size_t outer_count;
} scanner;

/* Of 16 places: those that may be within a reach, and those that must. */
typedef struct doubt {
    uint32_t may;
    uint32_t must;
} doubt;

KERNEL void test_boxes(const scanner *scan, size_t at, size_t shift, doubt *outer)
{
    verdicts touches = ~(verdicts){0};
    verdicts inside = touches;
    EACH_AXIS (axis) {
        const floats low = load(scan->lower[axis] + at);
        const floats high = load(scan->upper[axis] + at);
        touches &= ordered(low, scan->max[axis]) & ordered(scan->min[axis], high);
        inside &= ordered(scan->min[axis], low) & ordered(high, scan->max[axis]);
    }
    outer->may |= mask_of(touches) << shift;
    outer->must |= mask_of(scan->held == BOUNDS ? inside : touches) << shift;
}

KERNEL void test_distances(const scanner *scan, size_t at, size_t shift, doubt *outer, doubt *inner)
{
    floats nearest = {0};
    floats furthest = {0};
    EACH_AXIS (axis) {
        const floats low = load(scan->lower[axis] + at);
        const floats high = load(scan->upper[axis] + at);
        const floats gap =
            scan->held == POINTS_FROM_POINT
                ? low - scan->min[axis]
                : greater(greater(low - scan->max[axis], scan->min[axis] - high), splat(0));
        const floats span =
            greater(greater(high - scan->max[axis], scan->min[axis] - low), splat(0));
        nearest = axis == 0 ? gap * gap : nearest + gap * gap;
        furthest = axis == 0 ? span * span : furthest + span * span;
    }
    furthest = scan->held == BOUNDS ? furthest : nearest;
    outer->may |= at_most(nearest, scan->outer[0]) << shift;
    outer->must |= at_most(furthest, scan->outer[1]) << shift;
    inner->may |= at_most(nearest, scan->inner[0]) << shift;
    inner->must |= at_most(furthest, scan->inner[1]) << shift;
}

/* Measures the `unsure` lanes. Gives those within the reach, and above them those within the inner
 * one. */
static ORR_NOINLINE __attribute__((cold)) uint32_t measure_lanes(const orr_ask *ask, uint32_t at,
                                                                 uint32_t unsure)
{
    uint32_t within = 0;
    ORR_EACH_BIT (lane, unsure) {
        const double distance = ask->measure(ask->context, at + (uint32_t)lane);
        const bool is_inner = ask->kind == ORR_ASK_RINGS && distance <= ask->inner_reach;
        within |= (uint32_t)(distance <= ask->reach) << lane | (uint32_t)is_inner
                                                                   << (ORR_NODE_LANES + lane);
    }
    return within;
}

KERNEL void scan_lanes(scanner *scan, uint32_t at, uint32_t wanted)
{
    doubt outer = {0, 0};
    doubt inner = {0, 0};
    words places[PARTS];
    uint32_t shared = 0;
    EACH_PART (part) {
        const size_t shift = part * VECTOR_WIDTH;
        places[part] = lane_numbers(part) + at;
        if (scan->kind == ORR_ASK_BOX) {
            test_boxes(scan, at + shift, shift, &outer);
        } else {
            test_distances(scan, at + shift, shift, &outer, &inner);
        }
        if (ORR_UNLIKELY(scan->categories != NULL)) {
            shared |=
                not_zero((ints)load(scan->categories + at + shift) & (int32_t)scan->ask->categories)
                << shift;
        }
    }
    wanted &= ORR_UNLIKELY(scan->categories != NULL) ? shared : ALL_LANES;
    if (scan->kind != ORR_ASK_RINGS) {
        wanted &= ~(1U << ORR_MIN(scan->except - at, ORR_NODE_LANES));
    }
    uint32_t hits = outer.may & wanted;
    uint32_t unsure = scan->held == BOUNDS && scan->ask->is_rough ? hits : hits & ~outer.must;
    unsure |= scan->kind == ORR_ASK_RINGS ? hits & inner.may & ~inner.must : 0;
    if (ORR_UNLIKELY(unsure != 0)) {
        const uint32_t within = measure_lanes(scan->ask, at, unsure);
        hits &= ~unsure | within;
        inner.must |= within >> ORR_NODE_LANES;
    }
    if (scan->kind == ORR_ASK_RINGS) {
        scan->outer_count =
            append_lanes(scan->outer_places, scan->outer_count, places, hits & ~inner.must);
        hits &= inner.must;
    }
    scan->count = append_lanes(scan->places, scan->count, places, hits);
}

KERNEL void scan_run(scanner *scan, uint32_t at, uint32_t end)
{
    for (; at < end; at += ORR_NODE_LANES) {
        scan_lanes(scan, at, (1U << ORR_MIN(end - at, ORR_NODE_LANES)) - 1);
    }
}

typedef int32_t int4 __attribute__((vector_size(sizeof(orr_float4))));

/* As cells_along(), for one point. */
KERNEL int4 cell_at(const orr_grid_level *level, orr_float4 point)
{
    const orr_float4 scaled = point * level->scale;
#if defined(__SSE2__)
    const orr_float4 clamped = _mm_min_ps(_mm_max_ps(scaled, level->lowest), level->highest);
#else
    const orr_float4 clamped = lesser(greater(scaled, level->lowest), level->highest);
#endif
    return __builtin_convertvector(clamped, int4);
}

typedef struct run_list {
    size_t count;
    uint32_t begins[2 * MOST_RUNS];
    uint32_t ends[2 * MOST_RUNS];
} run_list;

/* All of a question's runs are listed first, so that their cache misses overlap. */
KERNEL bool list_runs(const orr_grid *grid, const orr_grid_level *level, const orr_ask *ask,
                      run_list *runs)
{
    const int4 low = cell_at(level, ask->min - (level->largest + ask->margin));
    const int4 high = cell_at(level, ask->max + ask->margin);
    const uint32_t length = (uint32_t)high[0] - (uint32_t)low[0] + 1;
    const uint32_t rows = (uint32_t)high[1] - (uint32_t)low[1] + 1;
    const uint32_t layers = DIMENSIONS == 3 ? (uint32_t)high[2] - (uint32_t)low[2] + 1 : 1;
    const uint32_t mask = level->mask;
    const uint32_t span = ORR_MAX(rows, layers) - 1;
    if (ORR_UNLIKELY((uint64_t)rows * layers + runs->count > MOST_RUNS ||
                     (mask != UINT32_MAX &&
                      (span >= ORR_GRID_SPAN || length > level->longest_runs[span])))) {
        return false;
    }
    const uint32_t *starts = grid->starts + level->first_cell;
    uint32_t corner = level->offset + (uint32_t)low[0] + (uint32_t)low[1] * level->strides[1];
    corner += DIMENSIONS == 3 ? (uint32_t)low[2] * level->strides[2] : 0;
    size_t count = runs->count;
    for (uint32_t layer = 0; layer < layers; layer++, corner += level->strides[2]) {
        for (uint32_t row = 0; row < rows; row++) {
            uint32_t cell = (corner + row * level->strides[1]) & mask;
            uint32_t end = cell + length;
            if (ORR_UNLIKELY(end > level->cell_count)) {
                runs->begins[count] = starts[cell];
                runs->ends[count++] = starts[level->cell_count];
                cell = 0;
                end &= mask;
            }
            runs->begins[count] = starts[cell];
            runs->ends[count++] = starts[end];
        }
    }
    runs->count = count;
    return true;
}

KERNEL bool find_as(const orr_grid *grid, const orr_ask *ask, orr_found *found, orr_ask_kind kind,
                    contents held)
{
    run_list runs;
    runs.count = 0;
    for (const orr_grid_level *level = grid->levels;
         level < grid->levels + grid->level_count && level->first_place < ask->before; level++) {
        if (!list_runs(grid, level, ask, &runs)) {
            return false;
        }
    }
    scanner scan = {kind,
                    held,
                    ask,
                    .categories = ask->categories != 0 ? grid->categories : NULL,
                    .except = ask->except,
                    .places = found->places,
                    .outer_places = found->outer_places};
    EACH_AXIS (axis) {
        scan.lower[axis] = grid->lower[axis];
        scan.upper[axis] = grid->upper[axis];
        scan.min[axis] = splat(ask->min[axis]);
        scan.max[axis] = splat(ask->max[axis]);
    }
    if (kind != ORR_ASK_BOX) {
        scan.outer[0] = splat(ask->outer.may);
        scan.outer[1] = splat(ask->outer.must);
    }
    if (kind == ORR_ASK_RINGS) {
        scan.inner[0] = splat(ask->inner.may);
        scan.inner[1] = splat(ask->inner.must);
    }
    const uint32_t before = ask->before;
    int64_t patience = (int64_t)found->patience;
    for (size_t run = 0; run < runs.count && patience >= 0; run++) {
        const uint32_t begin = runs.begins[run];
        const uint32_t length = ORR_MAX(ORR_MIN(runs.ends[run], before), begin) - begin;
        scan_run(&scan, begin, begin + (uint32_t)ORR_MIN(length, patience));
        patience -= length;
    }
    found->count = scan.count;
    found->outer_count = scan.outer_count;
    return patience >= 0 || scan.count >= ask->enough;
}

#define FINDER(name, kind, held)                                                                   \
    static ORR_NOINLINE TARGET bool name(const orr_grid *grid, const orr_ask *ask,                 \
                                         orr_found *found)                                         \
    {                                                                                              \
        return find_as(grid, ask, found, kind, held);                                              \
    }

FINDER(find_box_exact, ORR_ASK_BOX, EXACT)
FINDER(find_box_bounds, ORR_ASK_BOX, BOUNDS)
FINDER(find_round_points, ORR_ASK_ROUND, POINTS_FROM_POINT)
FINDER(find_round_exact, ORR_ASK_ROUND, EXACT)
FINDER(find_round_bounds, ORR_ASK_ROUND, BOUNDS)
FINDER(find_rings_points, ORR_ASK_RINGS, POINTS_FROM_POINT)
FINDER(find_rings_exact, ORR_ASK_RINGS, EXACT)
FINDER(find_rings_bounds, ORR_ASK_RINGS, BOUNDS)

static bool find(const orr_grid *grid, const orr_ask *ask, orr_found *found)
{
    static bool (*const finders[3][3])(const orr_grid *, const orr_ask *, orr_found *) = {
        {find_box_exact, find_box_exact, find_box_bounds},
        {find_round_points, find_round_exact, find_round_bounds},
        {find_rings_points, find_rings_exact, find_rings_bounds}};
    const contents held = grid->is_rough || ask->is_rough     ? BOUNDS
                          : ask->is_point && !grid->has_boxes ? POINTS_FROM_POINT
                                                              : EXACT;
    return finders[ask->kind][held](grid, ask, found);
}

#endif
