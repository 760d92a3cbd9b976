/* A world with its indexes: all that a commit changes, and that a migration or a refresh replaces.
 * Guarded by the latch. */
#ifndef ORR_TXN_STATE_STATE_H
#define ORR_TXN_STATE_STATE_H

#include "spatial/spatial_index.h"
#include "txn/state/known_matrices.h"

/* What a state is for. */
typedef struct orr_state_config {
    orr_heap *heap;
    uint32_t vector_path;
    orr_pool *pool;     /* May be NULL. It must outlive the state. */
    bool has_indexes;   /* Without them it is only rows, and is never derived. */
    bool may_be_fenced; /* It has room for fenced values. */
} orr_state_config;

typedef struct orr_state {
    orr_world world;
    orr_spatial_index *trees[ORR_MAX_COMPONENTS + 1]; /* A short cut by component; NULL for most. */
    orr_vec32 with_past;                              /* The components that keep their past. */
    /* The child lists, described as an index on Parent so that they can have private indexes. It
     * has no entries and no component lists it: the world's links do that job. */
    orr_index child_lists;
    orr_key_spec parent_key;
    orr_known_matrices known_matrices;
    orr_state_config config;
    /* False while it is being loaded or migrated into, when only its rows are kept up. Links,
     * matrices, trees and indexes are then made once, from the finished rows. */
    bool is_derived;
    bool may_dangle;        /* Any row's in-place reference may be to a dead entity. */
    uint64_t sets_reserved; /* How many write sets it has made room for. */
    uint64_t transformed;   /* The stamps of the last transform pass and the last index pass. */
    uint64_t maintained;
} orr_state;

/* An empty state that is not derived. It takes a reference to `schema`. */
orr_status orr_state_create(const orr_state_config *config, const orr_schema *schema,
                            orr_state **state);

/* NULL is harmless. */
void orr_state_destroy(orr_state *state);

/* Adds the components that `next` has beyond the world's schema. They stay out of reach until the
 * world's schema is `next`. */
orr_status orr_state_add_components(orr_state *state, const orr_schema *next);

/* Then makes that the world's schema. */
void orr_state_extend(orr_state *state, const orr_schema *next);

/* Or takes back the components that the world's schema does not have. */
void orr_state_prune_components(orr_state *state);

/* Builds every index from the rows and their matrices, and marks the state derived.
 */
orr_status orr_state_build_indexes(orr_state *state);

/* orr_keep_past(), for settings that have been checked. Statuses: ORR_NOT_FOUND. */
orr_status orr_state_keep_past(orr_state *state, orr_component component, uint32_t ticks,
                               double teleport_distance);

/* The same with the settings of the state that it will replace, for the trees that both have. */
orr_status orr_state_keep_pasts_as(orr_state *state, const orr_state *old);

/* Statuses: ORR_NOT_FOUND. */
static inline orr_status orr_state_tree(const orr_state *state, orr_component component,
                                        orr_spatial_index **index)
{
    const orr_record *record;
    ORR_TRY(orr_find_record(orr_world_schema(&state->world), component, &record));
    *index = state->trees[component];
    if (ORR_UNLIKELY(*index == NULL)) {
        return ORR_FAIL(ORR_NOT_FOUND, "%s has no spatial field", record->name);
    }
    return ORR_OK;
}

#endif
