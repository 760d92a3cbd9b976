/* The maths of transforms. Every world matrix comes from one sequence of operations, a level at a
 * time, so it has the same bits whether a commit, the transform pass or a caller asked for it. */
#ifndef ORR_SPATIAL_POSE_POSE_H
#define ORR_SPATIAL_POSE_POSE_H

#include "base/pages.h"

#include <orrery/hierarchy.h>

/* The world matrix of `local` under `parent`, which is NULL for the origin. `world` may be
 * `parent`. */
void orr_pose_matrix(const orr_matrix *parent, const orr_transform *local, orr_matrix *world);

typedef struct orr_pose_job {
    uint32_t location;
    uint32_t parent_location; /* ORR_NO_LOCATION under the origin. */
} orr_pose_job;

/* A transform as a matrix: the three upper rows. */
typedef struct orr_local_matrix {
    _Alignas(16) float rows[3][4];
} orr_local_matrix;

/* What has become of a row's world matrix. */
enum { ORR_POSE_SKIPPED = 0, ORR_POSE_SAME = 1, ORR_POSE_CHANGED = 2 };

typedef struct orr_pose_tally {
    size_t computed;
    bool has_changed;
} orr_pose_tally;

/* orr_pose_matrix() over stored rows, on one vector path. A job comes after its parent's, if that
 * is among them. */
typedef struct orr_pose_kernels {
    /* Computes every job, and notes for each whether its matrix's bits have changed. */
    void (*update)(orr_pages locals, orr_pages matrices, const orr_pose_job *jobs, size_t count,
                   uint8_t *changed);

    /* The first half of that: gives each job's local matrix. */
    void (*expand)(orr_pages locals, const orr_pose_job *jobs, size_t count,
                   orr_local_matrix *expanded);

    /* The second half, for those of one chunk's jobs whose parents have changed. `outcomes` has an
     * ORR_POSE_* for each location; it reads the parents', and sets every job's. */
    orr_pose_tally (*propagate)(const orr_local_matrix *expanded, orr_pages matrices,
                                const orr_pose_job *jobs, size_t count, uint8_t *outcomes);
} orr_pose_kernels;

const orr_pose_kernels *orr_pose_kernels_for(uint32_t vector_path);

/* `local` under `parent`, as one transform. */
orr_transform orr_pose_combine(const orr_transform *parent, const orr_transform *local);

/* The transform that has the pose `world` under `parent`, whose scale is not 0. */
orr_transform orr_pose_relative(const orr_transform *parent, const orr_transform *world);

#endif
