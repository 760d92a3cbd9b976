/* How large a fat box is, and where it lies around its shape. No result depends on it. */
#ifndef ORR_SPATIAL_TREE_FAT_BOX_H
#define ORR_SPATIAL_TREE_FAT_BOX_H

#include "spatial/shapes/solid.h"

/* A mover's fat box reaches as far ahead as it goes in ORR_LEAD_STEPS steps like its last. The rest
 * are in margins. */
#define ORR_LEAD_STEPS 20.0F
#define ORR_LEAST_LEAD 1.5F
#define ORR_MOST_LEAD 24.0F
#define ORR_TRAIL 0.5F
#define ORR_LONGEST_STEP 4.0F /* A longer one is a jump, and says nothing of the next. */

/* A factor for the first margin of a row, from 0.25 to 1.75, so that movers that arrive together do
 * not escape together. */
ORR_INLINE float orr_fat_stagger(uint32_t location)
{
    return 0.25F + (float)(location * 0x9e3779b1U >> 8) * (1.5F * 0x1p-24F);
}

/* Gives whether the shape is valid. `previous` is the one that it had a step ago, or NULL. A finite
 * box gets a finite fat box, so that the sweep finds an infinite coordinate without looking for
 * one.
 */
ORR_INLINE bool orr_fatten(orr_shape_format format, const void *shape, const void *previous,
                           float margin, float *fat_box)
{
    const size_t dimensions = format.dimensions;
    float box[6];
    float steps[3] = {0, 0, 0};
    float longest = 0;
    const bool valid = orr_shape_bound(format, shape, box);
    for (size_t axis = 0; previous != NULL && axis < dimensions; axis++) {
        steps[axis] = (float)(orr_shape_scalar(format, shape, axis) -
                              orr_shape_scalar(format, previous, axis));
        longest = ORR_MAX(fabsf(steps[axis]), longest);
    }
    const float lead =
        ORR_MIN(ORR_MAX(ORR_LEAD_STEPS * longest, ORR_LEAST_LEAD * margin), ORR_MOST_LEAD * margin);
    const bool leads = longest > FLT_MIN && longest <= ORR_LONGEST_STEP * margin && lead <= FLT_MAX;
    const float ahead = leads ? (lead - margin) / longest : 0;
    const float behind = leads ? (1 - ORR_TRAIL) * margin / longest : 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        /* A step from a shape that was not valid is NaN, and passes neither comparison. */
        const float up = ORR_MAX(steps[axis], 0.0F);
        const float down = ORR_MAX(-steps[axis], 0.0F);
        const float below = margin + down * ahead - up * behind;
        const float above = margin + up * ahead - down * behind;
        const float low = box[axis];
        const float high = box[dimensions + axis];
        const float lowest = ORR_MIN(low, -FLT_MAX);
        const float highest = ORR_MAX(high, FLT_MAX);
        const float fat_low = low - ORR_MAX(below, 0.0F);
        const float fat_high = high + ORR_MAX(above, 0.0F);
        fat_box[axis] = ORR_MAX(fat_low, lowest);
        fat_box[dimensions + axis] = ORR_MIN(fat_high, highest);
    }
    if (ORR_UNLIKELY(!valid)) {
        fat_box[0] = NAN;
    }
    return valid;
}

#endif
