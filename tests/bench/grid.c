#include "grid.h"

#include <stdlib.h>
#include <string.h>

uint8_t grid_set_lanes[256][8];

static void list_set_lanes(void)
{
    for (uint32_t mask = 0; mask < 256; mask++) {
        for (uint32_t rest = mask, at = 0; rest != 0; rest &= rest - 1) {
            grid_set_lanes[mask][at++] = (uint8_t)__builtin_ctz(rest);
        }
    }
}

grid grid_make(const float *shapes, size_t count, bool has_boxes, float arena_side, float cell)
{
    list_set_lanes();
    grid cells = {.count = count,
                  .has_boxes = has_boxes,
                  .tier_count = 1,
                  .tier_by_key = bench_allocate_huge(count, 1),
                  .cell_by_key = bench_allocate_huge(count, sizeof(uint32_t)),
                  .keys = bench_allocate_huge(count + GRID_LANES, sizeof(uint32_t))};
    for (size_t axis = 0; axis < 2; axis++) {
        cells.low[axis] = bench_allocate_huge(count + GRID_LANES, sizeof(float));
        cells.high[axis] = bench_allocate_huge(has_boxes ? count + GRID_LANES : 0, sizeof(float));
    }
    for (size_t key = 0; has_boxes && key < count; key++) {
        const float *box = shapes + 4 * key;
        const float size = fmaxf(box[2] - box[0], box[3] - box[1]);
        const size_t tier = size <= cell ? 0 : size <= 4 * cell ? 1 : 2;
        cells.tier_by_key[key] = (uint8_t)tier;
        /* A box's size may drift by the rounding of its corners. */
        cells.tiers[tier].largest = fmaxf(cells.tiers[tier].largest, size * 1.001F);
        cells.tier_count = tier < cells.tier_count ? cells.tier_count : tier + 1;
    }
    for (grid_tier *tier = cells.tiers; tier < cells.tiers + cells.tier_count; tier++) {
        tier->cells_per_unit = 1 / cell;
        tier->side = (int)(arena_side / cell) + 1;
        tier->base = (uint32_t)cells.cell_count;
        cells.cell_count += (size_t)tier->side * (size_t)tier->side;
        cell *= 4;
    }
    cells.firsts = bench_allocate_huge(cells.cell_count + 2, sizeof(uint32_t));
    grid_rebuild(&cells, shapes);
    return cells;
}

GRID_INLINE void rebuild(const grid cells, const float *restrict shapes, bool has_boxes,
                         bool has_tiers)
{
    const size_t floats = has_boxes ? 4 : 2;
    uint32_t *restrict cell_by_key = cells.cell_by_key;
    for (size_t key = 0; key < cells.count; key++) {
        const grid_tier *tier = &cells.tiers[has_tiers ? cells.tier_by_key[key] : 0];
        const int row = grid_index(tier, shapes[floats * key + 1]);
        cell_by_key[key] =
            tier->base + (uint32_t)(row * tier->side + grid_index(tier, shapes[floats * key]));
    }
    /* Counted two places on, each cell's entry is its first once the keys are filed. */
    uint32_t *restrict next = cells.firsts + 1;
    memset(cells.firsts, 0, (cells.cell_count + 2) * sizeof(uint32_t));
    for (size_t key = 0; key < cells.count; key++) {
        next[cell_by_key[key] + 1]++;
    }
    uint32_t total = 0;
    for (size_t cell = 0; cell <= cells.cell_count; cell++) {
        total += next[cell];
        next[cell] = total;
    }
    for (uint32_t key = 0; key < cells.count; key++) {
        cells.keys[next[cell_by_key[key]]++] = key;
    }
    for (size_t at = 0; at < cells.count; at++) {
        float shape[4];
        memcpy(shape, shapes + floats * cells.keys[at], floats * sizeof(float));
        for (size_t axis = 0; axis < 2; axis++) {
            cells.low[axis][at] = shape[axis];
            if (has_boxes) {
                cells.high[axis][at] = shape[2 + axis];
            }
        }
    }
}

void grid_rebuild(const grid *cells, const float *shapes)
{
    if (!cells->has_boxes) {
        rebuild(*cells, shapes, false, false);
    } else if (cells->tier_count == 1) {
        rebuild(*cells, shapes, true, false);
    } else {
        rebuild(*cells, shapes, true, true);
    }
}

void grid_free(grid *cells)
{
    for (size_t axis = 0; axis < 2; axis++) {
        free(cells->low[axis]);
        free(cells->high[axis]);
    }
    free(cells->tier_by_key);
    free(cells->cell_by_key);
    free(cells->firsts);
    free(cells->keys);
}
