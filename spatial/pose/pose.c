#include "spatial/pose/pose.h"

#include "base/cpu.h"
#include "spatial/pose/rotation.h"
#include "spatial/pose/update.h"

#include <string.h>

/* A column of a matrix. */
typedef float column __attribute__((vector_size(4 * sizeof(float)), may_alias));

/* Column by column, since a lane's numbers lie apart: gathering them into a matrix would cost more
 * than the product. */
ORR_INLINE void compose(const column above[4], const orr_axes_block *block, size_t lane,
                        const float position[3], column world[4])
{
    world[3] = above[3];
    for (size_t axis = 0; axis < 3; axis++) {
        world[axis] = above[0] * block->axes[axis][0][lane] +
                      above[1] * block->axes[axis][1][lane] + above[2] * block->axes[axis][2][lane];
        world[3] += above[axis] * position[axis];
    }
}

void orr_pose_matrix(const orr_matrix *parent, const orr_transform *local, orr_matrix *world)
{
    orr_axes_block block;
    column above[4];
    column matrix[4];
    memcpy(above, parent != NULL ? parent : &orr_origin_matrix, sizeof above);
    orr_axes_load(&block, 0, local);
    orr_axes_find(ORR_VECTOR_PORTABLE, &block, 1);
    compose(above, &block, 0, local->position, matrix);
    memcpy(world, matrix, sizeof matrix);
}

const orr_pose_kernels *orr_pose_kernels_for(uint32_t vector_path)
{
    switch (vector_path) {
#if defined(__x86_64__)
    case ORR_VECTOR_AVX512:
        return &orr_pose_kernels_avx512;
    case ORR_VECTOR_AVX2:
        return &orr_pose_kernels_avx2;
#endif
    default:
        return &orr_pose_kernels_portable;
    }
}

orr_transform orr_pose_combine(const orr_transform *parent, const orr_transform *local)
{
    versor above;
    versor own;
    versor both;
    orr_unit_rotation(parent->rotation, above);
    orr_unit_rotation(local->rotation, own);
    glm_quat_mul(above, own, both);

    orr_transform start = *parent;
    orr_transform world = *local;
    glm_vec3_scale(world.position, parent->scale, world.position);
    glm_quat_rotatev(above, world.position, world.position);
    glm_vec3_add(world.position, start.position, world.position);
    world.scale *= parent->scale;
    memcpy(world.rotation, both, sizeof both);
    return world;
}

orr_transform orr_pose_relative(const orr_transform *parent, const orr_transform *world)
{
    versor back;
    versor own;
    versor both;
    orr_unit_rotation(parent->rotation, back);
    glm_quat_conjugate(back, back);
    orr_unit_rotation(world->rotation, own);
    glm_quat_mul(back, own, both);

    orr_transform start = *parent;
    orr_transform local = *world;
    glm_vec3_sub(local.position, start.position, local.position);
    glm_quat_rotatev(back, local.position, local.position);
    glm_vec3_divs(local.position, parent->scale, local.position);
    local.scale /= parent->scale;
    memcpy(local.rotation, both, sizeof both);
    return local;
}
