#include "storage/pose.h"

#include <cglm/cglm.h>
#include <string.h>

/* A rotation need not be of unit length, and a zero one counts as none. */
static void unit_rotation(const orr_transform *transform, versor rotation)
{
    memcpy(rotation, transform->rotation, sizeof(versor));
    glm_quat_normalize(rotation);
}

void orr_pose_matrix(const orr_matrix *parent, const orr_transform *local, orr_matrix *world)
{
    versor rotation;
    mat4 matrix;
    unit_rotation(local, rotation);
    glm_quat_mat4(rotation, matrix);
    glm_scale_uni(matrix, local->scale);
    memcpy(matrix[3], local->position, sizeof local->position);
    if (parent != NULL) {
        mat4 above;
        memcpy(above, parent, sizeof above);
        glm_mul(above, matrix, matrix);
    }
    memcpy(world, matrix, sizeof matrix);
}

bool orr_pose_update(const orr_matrix *parent, const orr_transform *local, orr_matrix *world)
{
    orr_matrix fresh;
    orr_pose_matrix(parent, local, &fresh);
    const bool changed = memcmp(&fresh, world, sizeof fresh) != 0;
    *world = fresh;
    return changed;
}

orr_transform orr_pose_combine(const orr_transform *parent, const orr_transform *local)
{
    versor above;
    versor own;
    versor both;
    unit_rotation(parent, above);
    unit_rotation(local, own);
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
    unit_rotation(parent, back);
    glm_quat_conjugate(back, back);
    unit_rotation(world, own);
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
