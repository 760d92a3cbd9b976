/* World poses as a transaction sees them. Every call reads LocalTransform, and none recurses. */
#ifndef ORR_TXN_POSES_H
#define ORR_TXN_POSES_H

#include "txn/view.h"

/* The fresh world pose of any id, or the identity for one that has no LocalTransform. */
orr_status orr_view_matrix(orr_transaction *txn, orr_entity entity, orr_matrix *matrix);
orr_status orr_view_pose(orr_transaction *txn, orr_entity entity, orr_transform *pose);

/* Copies out the value of a component that the entity has, at any alignment. A LocalToWorld that is
 * staged has no value until the commit, so it is computed. */
static inline orr_status orr_view_copy(orr_transaction *txn, const orr_entity_ref *ref,
                                       orr_component component, void *value)
{
    if (component == ORR_LOCAL_TO_WORLD && orr_write_set_value(&txn->writes, ref, component)) {
        orr_matrix matrix;
        ORR_TRY(orr_view_matrix(txn, ref->entity, &matrix));
        memcpy(value, &matrix, sizeof matrix);
    } else {
        orr_copy_value(value, orr_view_value(txn, ref, component),
                       txn->state->world.components[component]->values.size);
    }
    return ORR_OK;
}

/* For a commit: stages the LocalToWorld of each entity that gains one, in time linear in their
 * number and their ancestors'. */
orr_status orr_stage_new_matrices(orr_transaction *txn);

/* Once any commit has been applied: lets the next one use the ancestors' matrices that it found. */
void orr_keep_new_matrices(const orr_transaction *txn);

#endif
