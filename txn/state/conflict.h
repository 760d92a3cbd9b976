/* Whether a change would overwrite, or throw away, what was committed after its author's snapshot.
 *
 * A commit asks this of its write set, and playback of each command, so that the two agree. Every
 * call is made with the latch held. Statuses: ORR_CONFLICT, ORR_TOO_OLD. */
#ifndef ORR_TXN_STATE_CONFLICT_H
#define ORR_TXN_STATE_CONFLICT_H

#include "txn/state/versions.h"

static inline bool orr_has_unseen_commits(const orr_versions *versions, const orr_snapshot *seen)
{
    return seen->too_old || versions->history.last_logged > seen->sequence;
}

/* For a write, an add or a remove, and for a read that is validated. */
orr_status orr_check_unchanged(const orr_versions *versions, const orr_snapshot *seen,
                               orr_entity entity, uint32_t aspect);

/* For each entity that a destroy takes: its components, parent and versioned values. */
orr_status orr_check_discardable(const orr_versions *versions, const orr_snapshot *seen,
                                 orr_entity entity);

/* A child list has no entry of its own, so the links that changed are looked for in the history,
 * once for any number of checks. Zeroed but for `oldest`, it is ready. */
typedef struct orr_child_list_changes {
    uint64_t oldest; /* The `position` of the oldest snapshot that will be asked about. */
    bool is_built;
    orr_map newest; /* From a parent to the last commit that gave it a child or took one. */
} orr_child_list_changes;

orr_status orr_check_children(const orr_versions *versions, const orr_snapshot *seen,
                              orr_child_list_changes *changes, orr_entity parent);

#endif
