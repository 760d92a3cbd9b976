/* The maths of transforms. Every world matrix comes from orr_pose_matrix(), one level at a time,
 * so it has the same bits whether a commit, the transform pass or a caller asked for it. */
#ifndef ORR_STORAGE_POSE_H
#define ORR_STORAGE_POSE_H

#include <orrery/hierarchy.h>

/* The world matrix of `local` under `parent`, which is NULL for the origin. `world` may be
 * `parent`. */
void orr_pose_matrix(const orr_matrix *parent, const orr_transform *local, orr_matrix *world);

/* The same, over a stored matrix. Gives whether its bits have changed. */
bool orr_pose_update(const orr_matrix *parent, const orr_transform *local, orr_matrix *world);

/* `local` under `parent`, as one transform. */
orr_transform orr_pose_combine(const orr_transform *parent, const orr_transform *local);

/* The transform that has the pose `world` under `parent`, whose scale is not 0. */
orr_transform orr_pose_relative(const orr_transform *parent, const orr_transform *world);

#endif
