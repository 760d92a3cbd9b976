/* Quaternions through cglm's plain C, which gives the same bits on every CPU and under every
 * -march. Its intrinsics do not: they sum in another order, fuse multiplies, and spend a whole
 * vector on one quaternion where the compiler would give each lane an entity. */
#ifndef ORR_SPATIAL_POSE_ROTATION_H
#define ORR_SPATIAL_POSE_ROTATION_H

#include "base/compiler.h"

#undef __SSE__
#undef __SSE2__
#undef __SSE3__
#undef __SSE4_1__
#undef __SSE4_2__
#undef __AVX__
#undef __FMA__
#undef __ARM_NEON
#include <cglm/cglm.h>

#define ORR_LEAST_SQUARE 0x1p-100F
#define ORR_MOST_SQUARE 0x1p100F

/* Normalises a quaternion. False if its squares may have overflowed or vanished on the way. */
ORR_INLINE bool orr_unit_rotation_in_range(const float given[4], versor unit)
{
    versor rotation = {given[0], given[1], given[2], given[3]};
    const float squared = glm_vec4_norm2(rotation);
    glm_quat_normalize_to(rotation, unit);
    return (squared >= ORR_LEAST_SQUARE) & (squared <= ORR_MOST_SQUARE);
}

/* Any finite quaternion means its rotation, and a zero one none. Where the squares would overflow
 * or vanish, a power of two brings it into range first, which loses nothing. */
ORR_INLINE void orr_unit_rotation(const float given[4], versor unit)
{
    versor rotation = {given[0], given[1], given[2], given[3]};
    const float squared = glm_vec4_norm2(rotation);
    const float factor = squared > ORR_MOST_SQUARE    ? 0x1p-80F
                         : squared < ORR_LEAST_SQUARE ? 0x1p100F
                                                      : 1;
    glm_vec4_scale(rotation, factor, rotation);
    glm_quat_normalize_to(rotation, unit);
}

#endif
