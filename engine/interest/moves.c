#include "engine/interest/moves.h"

#include "spatial/shapes/exact.h"

/* When more of the rows change, most observers have to search anyway. */
enum { ROWS_PER_MOVE = 16, LEAST_MOVES = 16, PATIENCE = 1024 };

void orr_moves_start(const orr_spatial_index *index)
{
    const size_t rows = orr_rtree_rows(index->tree);
    size_t capacity = LEAST_MOVES;
    while (capacity < rows / ROWS_PER_MOVE / 2) {
        capacity *= 2;
    }
    (void)orr_rtree_start_journal(index->tree, capacity);
}

static void span_move(const orr_move *move, size_t dimensions, float *box)
{
    const float *before = isnan(move->before[0]) ? move->after : move->before;
    const float *after = isnan(move->after[0]) ? move->before : move->after;
    for (size_t low = 0, high = dimensions; low < dimensions; low++, high++) {
        /* A move from no place to no place stays NaN, and is left out. */
        box[low] = isnan(before[0]) ? NAN : fmaxf(ORR_MIN(before[low], after[low]), -FLT_MAX);
        box[high] = isnan(before[0]) ? NAN : fminf(ORR_MAX(before[high], after[high]), FLT_MAX);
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
    for (size_t at = 0; at < moves->count; at++) {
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
    const orr_moves *moves;
    const orr_probe *region;
} crossing;

/* The grid asks about each move that is not plainly inside or outside all the way. One that crosses
 * no edge is put out of its reach, and one that may cross is put between its rings. */
static double measure_move(const void *context, uint32_t place)
{
    const crossing *self = context;
    const orr_move *move = &self->moves->list[self->moves->grid.locations[place]];
    const zone before = zone_of(self->moves, move->before, self->region);
    return before == UNSURE || before != zone_of(self->moves, move->after, self->region) ? 0
                                                                                         : INFINITY;
}

bool orr_moves_may_cross(const orr_moves *moves, const orr_probe *region)
{
    if (!moves->are_known || moves->count == 0) {
        return !moves->are_known;
    }
    uint32_t places[PATIENCE + ORR_GRID_PADDING];
    orr_found found = {.patience = PATIENCE, .places = places};
    const crossing self = {moves, region};
    orr_ask ask;
    ask.categories = 0;
    ask.measure = measure_move;
    ask.context = &self;
    if (!orr_ask_probe(&ask, region)) {
        return true;
    }
    /* Every move that comes near is measured. */
    ask.kind = ask.kind == ORR_ASK_RINGS ? ORR_ASK_ROUND : ask.kind;
    ask.is_rough = true;
    return !moves->grid.kernels->find(&moves->grid, &ask, &found) || found.count > 0;
}

void orr_moves_free(orr_moves *moves)
{
    orr_grid_free(&moves->grid);
    ORR_VEC_FREE(&moves->boxes);
    ORR_VEC_FREE(&moves->ranges);
    ORR_VEC_FREE(&moves->pages);
}
