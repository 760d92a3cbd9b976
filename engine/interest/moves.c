#include "engine/interest/moves.h"

#include "spatial/shapes/exact.h"

/* When more of the rows change, most observers have to search anyway. */
enum { ROWS_PER_MOVE = 16, LEAST_MOVES = 16 };

void orr_moves_start(const orr_spatial_index *index)
{
    const size_t rows = orr_rtree_rows(index->tree);
    size_t capacity = LEAST_MOVES;
    while (capacity < rows / ROWS_PER_MOVE / 2) {
        capacity *= 2;
    }
    (void)orr_rtree_start_journal(index->tree, capacity);
}

static bool has_an_end(const orr_move *move)
{
    return isnan(move->before[0]) || isnan(move->after[0]);
}

static void span_move(const orr_move *move, size_t dimensions, float *box)
{
    const float *before = isnan(move->before[0]) ? move->after : move->before;
    const float *after = isnan(move->after[0]) ? move->before : move->after;
    for (size_t low = 0, high = dimensions; low < dimensions; low++, high++) {
        const float least = ORR_MIN(before[low], after[low]);
        const float most = ORR_MAX(before[high], after[high]);
        /* A move from no place to no place stays NaN, and is left out. */
        box[low] = isnan(before[0]) ? NAN : ORR_MAX(least, -FLT_MAX);
        box[high] = isnan(before[0]) ? NAN : ORR_MIN(most, FLT_MAX);
    }
}

orr_status orr_moves_read(orr_moves *moves, const orr_spatial_index *index, double reach)
{
    const orr_rtree_config *config = &index->config;
    const uint32_t dimensions = config->format.dimensions;
    const size_t floats = (size_t)2 * dimensions;
    moves->list = orr_rtree_journal(index->tree, &moves->count);
    moves->are_known = moves->list != NULL;
    moves->are_exact = orr_shape_fits_floats(config->format) && !config->has_obbs;
    if (!moves->are_known || moves->count == 0) {
        return ORR_OK;
    }
    ORR_TRY(ORR_VEC_RESERVE(index->heap, &moves->boxes, moves->count * floats));
    moves->has_ends = false;
    for (size_t at = 0; at < moves->count; at++) {
        moves->has_ends |= has_an_end(&moves->list[at]);
        span_move(&moves->list[at], dimensions, moves->boxes.items + at * floats);
    }
    ORR_TRY(orr_grid_page_list(index->heap, moves->boxes.items, floats * sizeof(float),
                               moves->count, &moves->ranges, &moves->pages));
    const orr_grid_source source = {.dimensions = dimensions,
                                    .has_boxes = true,
                                    .is_rough = true,
                                    .shapes = &moves->pages,
                                    .ranges = moves->ranges.items,
                                    .range_count = moves->ranges.count,
                                    .least_cell = (float)ORR_MIN(reach, ORR_ASK_LIMIT),
                                    .vector_path = config->vector_path};
    return orr_grid_build(index->heap, &moves->grid, &source);
}

typedef enum zone { INNER, BETWEEN, OUTSIDE, UNSURE } zone;

/* The zone of any shape that has these bounds. Near an edge it is not sure. */
static zone zone_of(const orr_moves *moves, const float *bounds, const orr_probe *region)
{
    if (isnan(bounds[0])) {
        return OUTSIDE;
    }
    double nearest = 0;
    double furthest = 0;
    for (size_t axis = 0; axis < region->dimensions; axis++) {
        const double low = bounds[axis];
        const double high = bounds[region->dimensions + axis];
        const double gap = ORR_MAX(ORR_MAX(low - region->max[axis], region->min[axis] - high), 0);
        const double span = ORR_MAX(ORR_MAX(high - region->max[axis], region->min[axis] - low), 0);
        /* So that a length too small to be squared is still not 0. */
        nearest += gap * gap;
        furthest +=
            moves->are_exact ? gap * gap + (gap > 0) * DBL_MIN : span * span + (span > 0) * DBL_MIN;
    }
    const double inner = region->inner_reach * region->inner_reach;
    const double outer = region->reach * region->reach;
    const double slack = 1 + 0x1p-20;
    if (furthest * slack <= inner) {
        return INNER;
    }
    if (nearest > outer * slack + DBL_MIN) {
        return OUTSIDE;
    }
    return nearest > inner * slack + DBL_MIN && furthest * slack <= outer ? BETWEEN : UNSURE;
}

typedef struct crossing {
    const orr_lookouts *lookouts;
    size_t first;
} crossing;

/* The grid asks this about each move that lies neither wholly within the inner reach nor beyond the
 * outer one. The answer is given on the side, and the move is no hit. */
static orr_ring measure_move(const void *context, size_t aim, uint32_t place)
{
    const crossing *self = context;
    const orr_moves *moves = self->lookouts->moves;
    const orr_move *move = &moves->list[moves->grid.locations[place]];
    const orr_probe region =
        orr_interest_region(self->lookouts->interests[self->first + aim], moves->grid.dimensions);
    const zone before = zone_of(moves, move->before, &region);
    *self->lookouts->are_due[self->first + aim] |=
        before == UNSURE || before != zone_of(moves, move->after, &region);
    return ORR_BEYOND;
}

void orr_lookouts_ask(orr_lookouts *lookouts)
{
    orr_found_memory memory;
    orr_found found = orr_found_in(&memory);
    crossing self = {lookouts, 0};
    const orr_ask ask = {.kind = ORR_ASK_ROUND, .measure = measure_move, .context = &self};
    while (self.first < lookouts->count) {
        const orr_moves *moves = lookouts->moves;
        const size_t count = moves->grid.kernels->find(
            &moves->grid, &ask, lookouts->aims + self.first, lookouts->count - self.first, &found);
        *lookouts->are_due[self.first] |= count == 0;
        /* The hits lie wholly within, so they matter only if they start or end there. */
        for (size_t aim = 0, at = 0; moves->has_ends && aim < count; aim++) {
            for (; at < memory.ends[aim]; at++) {
                *lookouts->are_due[self.first + aim] |=
                    has_an_end(&moves->list[moves->grid.locations[memory.places[at]]]);
            }
        }
        self.first += ORR_MAX(count, 1);
    }
    lookouts->count = 0;
}

ORR_INLINE bool take_aim(const orr_interest *interest, uint32_t dimensions, orr_aim *aim)
{
    const orr_probe region = orr_interest_region(interest, dimensions);
    const bool is_tame =
        orr_aim_box(aim, ORR_ASK_ROUND, dimensions, region.min, region.max, region.reach);
    orr_aim_rings(aim, dimensions, region.reach, region.inner_reach);
    aim->outer.must = aim->inner.must;
    return is_tame;
}

void orr_lookouts_add(orr_lookouts *lookouts, const orr_moves *moves, const orr_interest *interest,
                      uint32_t *is_due)
{
    if (!moves->are_known || moves->count == 0) {
        *is_due = !moves->are_known;
        return;
    }
    if (lookouts->count == ORR_MOST_AIMS || (lookouts->count > 0 && lookouts->moves != moves)) {
        orr_lookouts_ask(lookouts);
    }
    orr_aim *aim = &lookouts->aims[lookouts->count];
    *is_due =
        !(moves->grid.dimensions == 2 ? take_aim(interest, 2, aim) : take_aim(interest, 3, aim));
    lookouts->moves = moves;
    lookouts->interests[lookouts->count] = interest;
    lookouts->are_due[lookouts->count] = is_due;
    lookouts->count += !*is_due;
}

void orr_moves_free(orr_moves *moves)
{
    orr_grid_free(&moves->grid);
    ORR_VEC_FREE(&moves->boxes);
    ORR_VEC_FREE(&moves->ranges);
    ORR_VEC_FREE(&moves->pages);
}
