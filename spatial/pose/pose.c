#include "spatial/pose/pose.h"

#include "base/cpu.h"
#include "spatial/pose/axes.h"
#include "spatial/pose/rotation.h"

#include <string.h>

/* A column of a matrix. */
typedef float column __attribute__((vector_size(4 * sizeof(float)), may_alias));
typedef uint64_t column_bits __attribute__((vector_size(sizeof(column)), may_alias));

static const column origin[4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}};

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
    memcpy(above, parent != NULL ? (const void *)parent : origin, sizeof above);
    orr_axes_load(&block, 0, local);
    orr_axes_find(ORR_VECTOR_PORTABLE, &block, 1);
    compose(above, &block, 0, local->position, matrix);
    memcpy(world, matrix, sizeof matrix);
}

typedef struct job_rows {
    const column *parent;
    const orr_transform *local;
    column_bits *world;
} job_rows;

/* A level's rows are spread through their chunks, in steps too long for the hardware to follow, so
 * each is fetched a block before its use. */
ORR_INLINE job_rows find_rows(const orr_pages *locals, const orr_pages *matrices, orr_pose_job job)
{
    job_rows rows = {origin, orr_pages_at(locals, job.location, sizeof(orr_transform)),
                     orr_pages_at(matrices, job.location, sizeof(orr_matrix))};
    ORR_PREFETCH(rows.local);
    ORR_PREFETCH_WRITE(rows.world);
    if (job.parent_location != ORR_NO_LOCATION) {
        rows.parent = orr_pages_at(matrices, job.parent_location, sizeof(orr_matrix));
        ORR_PREFETCH(rows.parent);
    }
    return rows;
}

/* Gives whether the bits have changed. */
ORR_INLINE bool overwrite(column_bits *stored, const column fresh[4])
{
    column_bits differences = {0};
    for (size_t at = 0; at < 4; at++) {
        const column_bits bits = (column_bits)fresh[at];
        differences |= stored[at] ^ bits;
        stored[at] = bits;
    }
    return (differences[0] | differences[1]) != 0;
}

ORR_INLINE void update(uint32_t vector_path, orr_pages locals, orr_pages matrices,
                       const orr_pose_job *jobs, size_t count, uint8_t *changed)
{
    orr_axes_block block;
    job_rows rows[ORR_AXES_LANES];
    for (size_t lane = 0; lane < ORR_MIN(count, (size_t)ORR_AXES_LANES); lane++) {
        rows[lane] = find_rows(&locals, &matrices, jobs[lane]);
    }
    for (size_t first = 0; first < count; first += ORR_AXES_LANES) {
        const size_t lanes = ORR_MIN(count - first, (size_t)ORR_AXES_LANES);
        for (size_t lane = 0; lane < lanes; lane++) {
            orr_axes_load(&block, lane, rows[lane].local);
        }
        orr_axes_find(vector_path, &block, lanes);
        for (size_t lane = 0; lane < lanes; lane++) {
            const job_rows own = rows[lane];
            const size_t next = first + lane + ORR_AXES_LANES;
            column fresh[4];
            if (next < count) {
                rows[lane] = find_rows(&locals, &matrices, jobs[next]);
            }
            compose(own.parent, &block, lane, own.local->position, fresh);
            changed[first + lane] = overwrite(own.world, fresh);
        }
    }
}

/* The same operations in the same order, and so the same bits, in fewer instructions. */
static ORR_TARGET_AVX2 void update_avx2(orr_pages locals, orr_pages matrices,
                                        const orr_pose_job *jobs, size_t count, uint8_t *changed)
{
    update(ORR_VECTOR_AVX2, locals, matrices, jobs, count, changed);
}

void orr_pose_update(uint32_t vector_path, const orr_pages *locals, const orr_pages *matrices,
                     const orr_pose_job *jobs, size_t count, uint8_t *changed)
{
    if (vector_path == ORR_VECTOR_PORTABLE) {
        update(vector_path, *locals, *matrices, jobs, count, changed);
    } else {
        update_avx2(*locals, *matrices, jobs, count, changed);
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
