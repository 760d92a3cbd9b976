/* Answering questions. All of their runs are first cut into steps, and one loop then takes the
 * steps. That loop has no branch to mispredict, so the cache misses of many steps overlap. */
#ifndef ORR_SPATIAL_GRID_KERNELS_FIND_H
#define ORR_SPATIAL_GRID_KERNELS_FIND_H

#include "spatial/grid/kernels/filing.h"

enum { MOST_RUNS = 256, STEPS_AHEAD = 8 };

/* As cells_along(), for one point. */
KERNEL orr_int4 cell_at(const orr_grid_level *level, orr_float4 point)
{
    const orr_float4 scaled = point * level->scale;
    const orr_float4 clamped = orr_lesser4(orr_greater4(scaled, level->lowest), level->highest);
    return __builtin_convertvector(clamped, orr_int4);
}

typedef struct route {
    orr_step *next;
    orr_step *end;
} route;

/* Most runs take no more than a few steps, and those are written without a branch. */
KERNEL bool add_run(route *way, uint32_t aim, uint32_t place, uint32_t end)
{
    const orr_int4 stride = {ORR_STEP_PLACES, 0, 0, 0};
    const size_t wanted = (ORR_MAX(end, place) - place + ORR_STEP_PLACES - 1) / ORR_STEP_PLACES;
    orr_step *next = way->next;
    const bool fits = wanted <= (size_t)(way->end - next);
    orr_int4 step = {(int32_t)place, (int32_t)end, (int32_t)aim, 0};
    way->next = ORR_LIKELY(fits) ? next + wanted : way->end;
    do {
        for (size_t at = 0; at < ORR_SPARE_STEPS; at++, step += stride) {
            memcpy(next++, &step, sizeof step);
        }
    } while (ORR_UNLIKELY(next < way->next));
    return fits;
}

KERNEL bool add_level(route *way, const uint32_t *starts, const orr_grid_level *level,
                      const orr_aim *aim, uint32_t number)
{
    const orr_int4 low = cell_at(level, aim->min - (level->largest + aim->margin));
    const orr_int4 high = cell_at(level, aim->max + aim->margin);
    const uint32_t length = (uint32_t)high[0] - (uint32_t)low[0] + 1;
    const uint32_t rows = (uint32_t)high[1] - (uint32_t)low[1] + 1;
    const uint32_t layers = DIMENSIONS == 3 ? (uint32_t)high[2] - (uint32_t)low[2] + 1 : 1;
    const uint32_t mask = level->mask;
    const uint32_t span = ORR_MAX(rows, layers) - 1;
    const uint32_t before = aim->before;
    const uint32_t stride = level->strides[1];
    const uint32_t cell_count = level->cell_count;
    if (ORR_UNLIKELY((uint64_t)rows * layers > MOST_RUNS ||
                     (mask != UINT32_MAX &&
                      (span >= ORR_GRID_SPAN || length > level->longest_runs[span])))) {
        return false;
    }
    uint32_t corner = level->offset + (uint32_t)low[0] + (uint32_t)low[1] * stride;
    corner += DIMENSIONS == 3 ? (uint32_t)low[2] * level->strides[2] : 0;
    starts += level->first_cell;
    for (uint32_t layer = 0; layer < layers; layer++, corner += level->strides[2]) {
        for (uint32_t row = 0; row < rows; row++) {
            uint32_t cell = (corner + row * stride) & mask;
            uint32_t end = cell + length;
            if (ORR_UNLIKELY(end > cell_count)) {
                if (!add_run(way, number, starts[cell], ORR_MIN(starts[cell_count], before))) {
                    return false;
                }
                cell = 0;
                end &= mask;
            }
            if (!add_run(way, number, starts[cell], ORR_MIN(starts[end], before))) {
                return false;
            }
        }
    }
    return true;
}

/* Gives how many aims have all their steps, and sets how many steps those are. If that is none, it
 * leaves the steps that the first has so far. */
KERNEL size_t list_steps(const orr_grid *grid, const orr_aim *aims, size_t count,
                         const orr_found *found, size_t *step_count)
{
    route way = {found->steps, found->steps + found->patience};
    const uint32_t *starts = grid->starts;
    const orr_grid_level *end = grid->levels + grid->level_count;
    for (uint32_t number = 0; number < count; number++) {
        const orr_step *first = way.next;
        const orr_grid_level *level = grid->levels;
        do {
            if (ORR_UNLIKELY(!add_level(&way, starts, level, &aims[number], number))) {
                *step_count = (size_t)((number > 0 ? first : way.next) - found->steps);
                return number;
            }
        } while (++level < end && level->first_place < aims[number].before);
        found->ends[number] = 0;
    }
    *step_count = (size_t)(way.next - found->steps);
    return count;
}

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
    uint32_t *places;
    uint8_t *marks;
    size_t count;
    size_t cleared;
} scanner;

/* Of 16 places: those that may be within a reach, and those that must. */
typedef struct doubt {
    uint32_t may;
    uint32_t must;
} doubt;

KERNEL void test_boxes(const scanner *scan, const orr_aim *aim, size_t at, size_t shift,
                       doubt *outer)
{
    verdicts touches = ~(verdicts){0};
    verdicts inside = touches;
    EACH_AXIS (axis) {
        const floats low = load(scan->lower[axis] + at);
        const floats high = load(scan->upper[axis] + at);
        const floats min = splat(orr_load_float(&aim->min, axis));
        const floats max = splat(orr_load_float(&aim->max, axis));
        touches &= ordered(low, max) & ordered(min, high);
        inside &= ordered(min, low) & ordered(high, max);
    }
    outer->may |= mask_of(touches) << shift;
    outer->must |= mask_of(scan->held == BOUNDS ? inside : touches) << shift;
}

KERNEL void test_distances(const scanner *scan, const orr_aim *aim, size_t at, size_t shift,
                           doubt *outer, doubt *inner)
{
    floats nearest = {0};
    floats furthest = {0};
    EACH_AXIS (axis) {
        const floats low = load(scan->lower[axis] + at);
        const floats high = load(scan->upper[axis] + at);
        const floats min = splat(orr_load_float(&aim->min, axis));
        const floats max = splat(orr_load_float(&aim->max, axis));
        const floats gap = scan->held == POINTS_FROM_POINT
                               ? low - min
                               : greater(greater(low - max, min - high), splat(0));
        const floats span = greater(greater(high - max, min - low), splat(0));
        nearest = axis == 0 ? gap * gap : nearest + gap * gap;
        furthest = axis == 0 ? span * span : furthest + span * span;
    }
    furthest = scan->held == BOUNDS ? furthest : nearest;
    outer->may |= at_most(nearest, splat(aim->outer.may)) << shift;
    outer->must |= at_most(furthest, splat(aim->outer.must)) << shift;
    if (scan->kind == ORR_ASK_RINGS) {
        inner->may |= at_most(nearest, splat(aim->inner.may)) << shift;
        inner->must |= at_most(furthest, splat(aim->inner.must)) << shift;
    }
}

/* Measures the `unsure` lanes. Gives those that are hits, and above them those that are inner. */
static ORR_NOINLINE uint32_t measure_lanes(const orr_ask *ask, const orr_step *step,
                                           uint32_t unsure)
{
    uint32_t within = 0;
    ORR_EACH_BIT (lane, unsure) {
        const orr_ring ring = ask->measure(ask->context, step->aim, step->place + (uint32_t)lane);
        within |= (uint32_t)(ring != ORR_BEYOND) << lane | (uint32_t)(ring == ORR_INNER)
                                                               << (ORR_STEP_PLACES + lane);
    }
    return within;
}

/* Clears the marks of the `lanes`, and gives those that had one. */
KERNEL uint32_t clear_marks(uint8_t *marks, uint32_t lanes)
{
#if VECTOR_WIDTH == 16
    const __m128i bytes = _mm_loadu_si128((const __m128i *)marks);
    _mm_storeu_si128((__m128i *)marks, _mm_maskz_mov_epi8((__mmask16)~lanes, bytes));
    return _mm_test_epi8_mask(bytes, bytes) & lanes;
#elif VECTOR_WIDTH == 8
    const __m128i bytes = _mm_loadu_si128((const __m128i *)marks);
    const __m128i halves =
        _mm_shuffle_epi8(_mm_cvtsi32_si128((int)lanes), _mm_set_epi64x(0x0101010101010101, 0));
    const __m128i stays =
        _mm_cmpeq_epi8(halves & _mm_set1_epi64x((int64_t)0x8040201008040201), _mm_setzero_si128());
    _mm_storeu_si128((__m128i *)marks, bytes & stays);
    return (uint32_t)_mm_movemask_epi8(_mm_slli_epi16(bytes, 7)) & lanes;
#elif defined(VECTOR_NEON)
    const uint8x16_t bits = (uint8x16_t)vdupq_n_u64(0x8040201008040201);
    const uint8x16_t bytes = vld1q_u8(marks);
    const uint8x16_t goes =
        vtstq_u8(vcombine_u8(vdup_n_u8((uint8_t)lanes), vdup_n_u8((uint8_t)(lanes >> 8))), bits);
    const uint8x16_t marked = vtstq_u8(bytes, goes) & bits;
    vst1q_u8(marks, vbicq_u8(bytes, goes));
    return vaddv_u8(vget_low_u8(marked)) | (uint32_t)vaddv_u8(vget_high_u8(marked)) << 8;
#else
    /* The products spread 8 bits over 8 bytes, and gather them again. */
    const uint64_t ones = 0x0101010101010101;
    uint32_t marked = 0;
    for (size_t half = 0; half < 2; half++) {
        const uint64_t spread = (uint8_t)(lanes >> 8 * half) * ones & 0x8040201008040201;
        uint64_t bytes;
        memcpy(&bytes, marks + 8 * half, sizeof bytes);
        const uint64_t cleared = bytes & (spread + 0x7f * ones) >> 7;
        bytes ^= cleared;
        memcpy(marks + 8 * half, &bytes, sizeof bytes);
        marked |= (uint32_t)(cleared * 0x0102040810204080 >> 56) << 8 * half;
    }
    return marked;
#endif
}

KERNEL void take_step(scanner *scan, const orr_aim *aim, const orr_step *step)
{
    const uint32_t at = step->place;
    uint32_t wanted = (1U << ORR_MIN(step->end - at, ORR_STEP_PLACES)) - 1;
    doubt outer = {0, 0};
    doubt inner = {0, 0};
    words places[PARTS];
    EACH_PART (part) {
        const size_t shift = part * VECTOR_WIDTH;
        places[part] = lane_numbers(part) + at;
        if (scan->kind == ORR_ASK_BOX) {
            test_boxes(scan, aim, at + shift, shift, &outer);
        } else {
            test_distances(scan, aim, at + shift, shift, &outer, &inner);
        }
    }
    if (ORR_UNLIKELY(scan->categories != NULL)) {
        uint32_t shared = 0;
        EACH_PART (part) {
            const ints own = (ints)load(scan->categories + at + part * VECTOR_WIDTH);
            shared |= not_zero(own & (int32_t)scan->ask->categories) << part * VECTOR_WIDTH;
        }
        wanted &= shared;
    }
    if (scan->kind != ORR_ASK_RINGS) {
        wanted &= ~(1U << ORR_MIN(aim->except - at, ORR_STEP_PLACES));
    }
    uint32_t hits = outer.may & wanted;
    uint32_t unsure = scan->held == BOUNDS && scan->ask->is_rough ? hits : hits & ~outer.must;
    unsure |= scan->kind == ORR_ASK_RINGS ? hits & inner.may & ~inner.must : 0;
    if (ORR_UNLIKELY(unsure != 0)) {
        const uint32_t within = measure_lanes(scan->ask, step, unsure);
        hits &= ~unsure | within;
        inner.must |= within >> ORR_STEP_PLACES;
    }
    if (scan->kind == ORR_ASK_RINGS) {
        const uint32_t marked = clear_marks(scan->marks + at, hits);
        scan->cleared += (size_t)__builtin_popcount(marked);
        hits &= inner.must & ~marked;
        if (ORR_LIKELY(hits == 0)) {
            return;
        }
    }
    scan->count = append_lanes(scan->places, scan->count, places, hits);
}

KERNEL void prefetch_step(const scanner *scan, const orr_step *step)
{
    EACH_AXIS (axis) {
        ORR_PREFETCH(scan->lower[axis] + step->place);
        ORR_PREFETCH(scan->lower[axis] + step->place + ORR_STEP_PLACES - 1);
        if (scan->held != POINTS_FROM_POINT) {
            ORR_PREFETCH(scan->upper[axis] + step->place);
            ORR_PREFETCH(scan->upper[axis] + step->place + ORR_STEP_PLACES - 1);
        }
    }
}

KERNEL void take_steps(const orr_grid *grid, const orr_ask *ask, const orr_aim *aims,
                       size_t step_count, orr_found *found, orr_ask_kind kind, contents held)
{
    scanner scan = {kind,
                    held,
                    ask,
                    {NULL},
                    {NULL},
                    ask->categories != 0 ? grid->categories : NULL,
                    found->places,
                    found->marks,
                    0,
                    0};
    EACH_AXIS (axis) {
        scan.lower[axis] = grid->lower[axis];
        scan.upper[axis] = grid->upper[axis];
    }
    const orr_entity *entities =
        kind != ORR_ASK_RINGS && ask->wants_entities ? grid->entities : NULL;
    const orr_aim only = kind == ORR_ASK_RINGS ? *aims : (orr_aim){.margin = 0};
    uint32_t *ends = found->ends;
    for (const orr_step *step = found->steps, *end = step + step_count; step < end; step++) {
        if (kind != ORR_ASK_RINGS && entities != NULL && end - step > STEPS_AHEAD) {
            prefetch_step(&scan, step + STEPS_AHEAD);
        }
        if (entities != NULL) {
            ORR_PREFETCH(entities + step->place);
            ORR_PREFETCH(entities + ORR_MIN(step->end - 1, step->place + ORR_STEP_PLACES / 2));
        }
        take_step(&scan, kind == ORR_ASK_RINGS ? &only : &aims[step->aim], step);
        if (kind != ORR_ASK_RINGS) {
            ends[step->aim] = (uint32_t)scan.count;
        }
    }
    if (kind == ORR_ASK_RINGS) {
        ends[0] = (uint32_t)scan.count;
    }
    found->cleared = scan.cleared;
}

#define STEPPER(name, kind, held)                                                                  \
    static ORR_NOINLINE TARGET void name(const orr_grid *grid, const orr_ask *ask,                 \
                                         const orr_aim *aims, size_t step_count, orr_found *found) \
    {                                                                                              \
        take_steps(grid, ask, aims, step_count, found, kind, held);                                \
    }

STEPPER(step_box_exact, ORR_ASK_BOX, EXACT)
STEPPER(step_box_bounds, ORR_ASK_BOX, BOUNDS)
STEPPER(step_round_points, ORR_ASK_ROUND, POINTS_FROM_POINT)
STEPPER(step_round_exact, ORR_ASK_ROUND, EXACT)
STEPPER(step_round_bounds, ORR_ASK_ROUND, BOUNDS)
STEPPER(step_rings_points, ORR_ASK_RINGS, POINTS_FROM_POINT)
STEPPER(step_rings_exact, ORR_ASK_RINGS, EXACT)
STEPPER(step_rings_bounds, ORR_ASK_RINGS, BOUNDS)

static TARGET size_t find(const orr_grid *grid, const orr_ask *ask, const orr_aim *aims,
                          size_t count, orr_found *found)
{
    static void (*const steppers[3][3])(const orr_grid *, const orr_ask *, const orr_aim *, size_t,
                                        orr_found *) = {
        {step_box_exact, step_box_exact, step_box_bounds},
        {step_round_points, step_round_exact, step_round_bounds},
        {step_rings_points, step_rings_exact, step_rings_bounds}};
    const contents held = grid->is_rough || ask->is_rough     ? BOUNDS
                          : ask->is_point && !grid->has_boxes ? POINTS_FROM_POINT
                                                              : EXACT;
    size_t step_count;
    uint32_t *ends = found->ends;
    ends[0] = 0;
    const size_t listed = list_steps(grid, aims, count, found, &step_count);
    if (ORR_UNLIKELY(listed == 0 && ask->enough == 0)) {
        return 0;
    }
    steppers[ask->kind][held](grid, ask, aims, step_count, found);
    /* An aim with no step ends where the one before does. */
    for (size_t number = 1, end = ends[0]; number < listed; number++) {
        end = ORR_MAX(ends[number], end);
        ends[number] = (uint32_t)end;
    }
    return listed > 0 ? listed : ends[0] >= ask->enough;
}

#endif
