/* How large a fat box is, and where it lies around its shape. No result depends on it. */
#ifndef ORR_SPATIAL_TREE_FAT_BOX_H
#define ORR_SPATIAL_TREE_FAT_BOX_H

#include "base/float4.h"
#include "spatial/shapes/solid.h"

/* A mover's fat box reaches as far ahead as it goes in ORR_LEAD_STEPS steps like its last. The rest
 * are in margins. */
#define ORR_LEAD_STEPS 20.0F
#define ORR_LEAST_LEAD 1.5F
#define ORR_MOST_LEAD(dimensions)                                                                  \
    ((dimensions) == 2 ? 20.0F : 6.0F) /* Its volume grows faster in 3D. */
#define ORR_TRAIL 0.5F
#define ORR_LONGEST_STEP 4.0F /* A longer one is a jump, and says nothing of the next. */

/* A factor for the first margin of a row, from 0.25 to 1.75, so that movers that arrive together do
 * not escape together. */
ORR_INLINE float orr_fat_stagger(uint32_t location)
{
    return 0.25F + (float)(location * 0x9e3779b1U >> 8) * (1.5F * 0x1p-24F);
}

/* A factor for a lead, from 0.7 to 1.4, so that movers that escape together part. The box's lower
 * corner makes it new each time, or they would meet again. */
ORR_INLINE float orr_fat_stretch(orr_float4 corner)
{
    const orr_int4 bits = (orr_int4)corner;
    const uint32_t mixed =
        ((uint32_t)bits[0] + 3 * (uint32_t)bits[1] + 5 * (uint32_t)bits[2]) * 0x9e3779b1U;
    return 0.7F + (float)((mixed ^ mixed >> 15) * 0xc13fa9a9U >> 8) * (0.7F * 0x1p-24F);
}

/* How far a fat box reaches below and above a shape that has just moved by `step`. It is in vectors
 * so that it has no branch. A step from a shape that was not valid is NaN, and counts as none. */
ORR_INLINE void orr_fat_reach(size_t dimensions, orr_float4 step, float margin, float stretch,
                              orr_float4 *below, orr_float4 *above)
{
    const orr_float4 none = orr_splat4(0);
    const orr_float4 margins = orr_splat4(margin);
    const orr_float4 up = orr_greater4(step, none);
    const orr_float4 down = orr_greater4(-step, none);
    const orr_float4 lengths = up + down;
    const orr_float4 longest = orr_greater4(
        orr_greater4(orr_splat4(lengths[0]), orr_splat4(lengths[1])), orr_splat4(lengths[2]));
    const orr_float4 lead =
        stretch * orr_lesser4(orr_greater4(ORR_LEAD_STEPS * longest, ORR_LEAST_LEAD * margins),
                              ORR_MOST_LEAD(dimensions) * margins);
    const orr_int4 leads =
        (longest > FLT_MIN) & (longest <= ORR_LONGEST_STEP * margins) & (lead <= FLT_MAX);
    const orr_float4 scale = 1 / orr_greater4(longest, orr_splat4(FLT_MIN));
    const orr_float4 ahead = lead - margins;
    const orr_float4 behind = (1 - ORR_TRAIL) * margins;
    *below = margins + (orr_float4)((orr_int4)(down * scale * ahead - up * scale * behind) & leads);
    *above = margins + (orr_float4)((orr_int4)(up * scale * ahead - down * scale * behind) & leads);
}

/* Gives whether the shape is valid. `previous` is the one that it had a step ago, or NULL. A finite
 * box gets a finite fat box, so that the sweep finds an infinite coordinate without looking for
 * one. */
ORR_INLINE bool orr_fatten(orr_shape_format format, const void *shape, const void *previous,
                           float margin, float *fat_box)
{
    const size_t dimensions = format.dimensions;
    float box[6];
    float steps[3] = {0, 0, 0};
    const bool valid = orr_shape_bound(format, shape, box);
    const float *upper = box + dimensions;
    const orr_float4 low = {box[0], box[1], dimensions == 3 ? box[2] : 0, 0};
    const orr_float4 high = {upper[0], upper[1], dimensions == 3 ? upper[2] : 0, 0};
    orr_float4 below = orr_splat4(margin);
    orr_float4 above = below;
    if (previous != NULL) {
        for (size_t axis = 0; axis < dimensions; axis++) {
            steps[axis] = (float)(orr_shape_scalar(format, shape, axis) -
                                  orr_shape_scalar(format, previous, axis));
        }
        orr_fat_reach(dimensions, (orr_float4){steps[0], steps[1], steps[2], 0}, margin,
                      orr_fat_stretch(low), &below, &above);
    }

    const orr_float4 fat_low = orr_greater4(low - orr_greater4(below, orr_splat4(0)),
                                            orr_lesser4(low, orr_splat4(-FLT_MAX)));
    const orr_float4 fat_high = orr_lesser4(high + orr_greater4(above, orr_splat4(0)),
                                            orr_greater4(high, orr_splat4(FLT_MAX)));
    for (size_t axis = 0; axis < dimensions; axis++) {
        fat_box[axis] = fat_low[axis];
        fat_box[dimensions + axis] = fat_high[axis];
    }
    if (ORR_UNLIKELY(!valid)) {
        fat_box[0] = NAN;
    }
    return valid;
}

#endif
