/* Parent links and transforms. The thread rules and statuses of txn.h apply. */
#ifndef ORRERY_HIERARCHY_H
#define ORRERY_HIERARCHY_H

#include <orrery/results.h>

/* The built-in components. LocalToWorld comes and goes with LocalTransform, and Parent is set only
 * by orr_reparent(). */
#define ORR_LOCAL_TRANSFORM ORR_CAST_(orr_component, 1) /* orr_transform; single_version. */
#define ORR_LOCAL_TO_WORLD ORR_CAST_(orr_component, 2)  /* orr_matrix */
#define ORR_PARENT ORR_CAST_(orr_component, 3)          /* orr_entity */

/* Scale, then rotate, then move, in the parent's frame. A parent that has no LocalTransform counts
 * as the world's origin. */
typedef struct orr_transform {
    float position[3];
    float scale;
    float rotation[4]; /* A quaternion of any length: x, y, z, w. */
} orr_transform;

/* ORR_TRANSFORM_AT(x, y, z) has no rotation and a scale of 1. */
#define ORR_TRANSFORM_AT(x, y, z)                                                                  \
    ORR_VALUE_(orr_transform, {ORR_FLOAT_(x), ORR_FLOAT_(y), ORR_FLOAT_(z)}, 1, {0, 0, 0, 1})

/* Column-major: the position is m[12], m[13], m[14]. */
typedef struct orr_matrix {
    float m[16];
} orr_matrix;

enum { ORR_KEEP_WORLD = 2 /* Change the LocalTransform so that the entity stays where it is. */ };

/* Stages a link to `parent`, or with ORR_NONE a detachment.
 * Statuses: ORR_CYCLE, ORR_LIMIT, and ORR_INVALID for ORR_KEEP_WORLD under a scale of 0 or of a
 * pose that is not finite. */
ORR_API orr_status orr_reparent(orr_txn *txn, orr_entity entity, orr_entity parent, uint32_t flags);

/* Gives the parent, or ORR_NONE for a root. */
ORR_API orr_status orr_parent_of(orr_txn *txn, orr_entity entity, orr_entity *parent);

/* Lists the children in id order. Statuses: ORR_OVERFLOW. */
ORR_API orr_status orr_children_of(orr_txn *txn, orr_entity entity, orr_results *children);

/* Counts the ancestors, in time proportional to their number. */
ORR_API orr_status orr_depth_of(orr_txn *txn, orr_entity entity, size_t *depth);

/* Computes the world matrix from the LocalTransforms as they are now, where LocalToWorld has it as
 * of the last fence. Statuses: ORR_NO_COMPONENT if the entity has no LocalTransform. */
ORR_API orr_status orr_world_pose(orr_txn *txn, orr_entity entity, orr_matrix *matrix);

#endif
