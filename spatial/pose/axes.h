/* The first step from a transform to a matrix, for a block of entities with a vector lane each. */
#ifndef ORR_SPATIAL_POSE_AXES_H
#define ORR_SPATIAL_POSE_AXES_H

#include "base/compiler.h"

#include <orrery/hierarchy.h>

enum { ORR_AXES_LANES = 64 };

typedef struct orr_axes_block {
    _Alignas(ORR_CACHE_LINE) float rotations[4][ORR_AXES_LANES];
    float scales[ORR_AXES_LANES];
    float axes[3][3][ORR_AXES_LANES]; /* Where each lane's rotation and scale take x, y and z. */
} orr_axes_block;

static inline void orr_axes_load(orr_axes_block *block, size_t lane, const orr_transform *local)
{
    for (size_t at = 0; at < 4; at++) {
        block->rotations[at][lane] = local->rotation[at];
    }
    block->scales[lane] = local->scale;
}

/* Fills in the axes of the first `lanes`, with the same bits on every path and in every lane. A
 * rotation need not be of unit length, and a zero one counts as none. */
void orr_axes_find(uint32_t vector_path, orr_axes_block *block, size_t lanes);

#endif
