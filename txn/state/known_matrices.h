/* World matrices that a commit worked out for the ancestors of its new ones.
 *
 * After a pose has changed, no stored matrix can be trusted until the fence, so a commit has to
 * climb to a root. If that was a long way, it leaves what it found for the next. An entity is known
 * only with all of its ancestors, so a change to any other entity leaves these right.
 *
 * Only commits use it, with the latch held. */
#ifndef ORR_TXN_STATE_KNOWN_MATRICES_H
#define ORR_TXN_STATE_KNOWN_MATRICES_H

#include "base/map.h"
#include "base/vec.h"

#include <orrery/hierarchy.h>

/* The position of an ancestor that has no transform, and so stands for the origin. */
#define ORR_AT_ORIGIN UINT64_MAX

/* Zeroed, it knows none. */
typedef struct orr_known_matrices {
    orr_map positions; /* From an entity to its place in `matrices`. */
    ORR_VEC(orr_matrix) matrices;
    /* No change to a transform or a link that they allow for has a higher stamp. It is 0 until
     * their commit has succeeded. */
    uint64_t stamp;
} orr_known_matrices;

static inline void orr_known_matrices_free(orr_known_matrices *known)
{
    if (known->positions.capacity > 0) {
        orr_map_free(&known->positions);
        ORR_VEC_FREE(&known->matrices);
    }
}

#endif
