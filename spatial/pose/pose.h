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

/* The same over stored rows, each after its parent if that is among them. Notes for each job
 * whether its matrix's bits have changed. */
void orr_pose_update(uint32_t vector_path, const orr_pages *locals, const orr_pages *matrices,
                     const orr_pose_job *jobs, size_t count, uint8_t *changed);

/* `local` under `parent`, as one transform. */
orr_transform orr_pose_combine(const orr_transform *parent, const orr_transform *local);

/* The transform that has the pose `world` under `parent`, whose scale is not 0. */
orr_transform orr_pose_relative(const orr_transform *parent, const orr_transform *world);

#endif
