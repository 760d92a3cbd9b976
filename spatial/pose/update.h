/* What the vector paths of the pose kernels share. */
#ifndef ORR_SPATIAL_POSE_UPDATE_H
#define ORR_SPATIAL_POSE_UPDATE_H

#include "spatial/pose/axes.h"
#include "spatial/pose/pose.h"

static const _Alignas(ORR_CACHE_LINE) orr_matrix orr_origin_matrix = {
    {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}};

typedef struct orr_job_rows {
    const orr_matrix *parent;
    const orr_transform *local;
    orr_matrix *world;
} orr_job_rows;

/* A level's rows are spread through their chunks, in steps too long for the hardware to follow, so
 * each is fetched a block before its use. */
ORR_INLINE orr_job_rows orr_find_job_rows(const orr_pages *locals, const orr_pages *matrices,
                                          orr_pose_job job)
{
    orr_job_rows rows = {&orr_origin_matrix,
                         orr_pages_at(locals, job.location, sizeof(orr_transform)),
                         orr_pages_at(matrices, job.location, sizeof(orr_matrix))};
    ORR_PREFETCH(rows.local);
    ORR_PREFETCH_WRITE(rows.world);
    if (job.parent_location != ORR_NO_LOCATION) {
        rows.parent = orr_pages_at(matrices, job.parent_location, sizeof(orr_matrix));
        ORR_PREFETCH(rows.parent);
    }
    return rows;
}

typedef float orr_quad __attribute__((vector_size(4 * sizeof(float)), may_alias));

/* One half of a job's transform. */
ORR_INLINE orr_quad orr_job_quad(const orr_job_rows *rows, size_t offset)
{
    return *(const orr_quad *)((const uint8_t *)rows->local + offset);
}

extern const orr_pose_kernels orr_pose_kernels_portable;

/* Only on x86-64. */
extern const orr_pose_kernels orr_pose_kernels_avx2;
extern const orr_pose_kernels orr_pose_kernels_avx512;

#endif
