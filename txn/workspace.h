/* The working memory of rules, copies and parcels. A transaction keeps one from call to call. */
#ifndef ORR_TXN_WORKSPACE_H
#define ORR_TXN_WORKSPACE_H

#include "storage/rows/world.h"

/* A reference, with a rule, to an entity that a destroy takes. */
typedef struct orr_referral {
    orr_entity referrer;
    orr_entity target;
    const orr_index *index;
} orr_referral;

/* All that one destroy comes to: see txn/rules.h. */
typedef struct orr_doom {
    orr_vec64 entities;
    orr_map members;                 /* The same. */
    ORR_VEC(orr_referral) referrals; /* Those that clear or refuse. */
    orr_map cleared;                 /* The values that have been, by orr_aspect_code(). */
    orr_vec64 referrers;             /* Of one entity. */
} orr_doom;

/* One entity of a subtree that is being copied: see txn/copy/subtree.h. */
typedef struct orr_subtree_node {
    orr_entity original;
    orr_table *table;
    orr_table *destination; /* Of its copies. */
    size_t row;             /* In the subtree's bytes. */
    uint32_t parent;        /* Its position, but for the root. */
    bool has_children;
} orr_subtree_node;

/* A reference within a subtree. */
typedef struct orr_inner_reference {
    uint32_t node;
    orr_component component;
    uint32_t offset; /* In the value, or in a list's items. */
    uint32_t target;
} orr_inner_reference;

typedef struct orr_subtree {
    ORR_VEC(orr_subtree_node) nodes; /* Parents first. */
    orr_bytes bytes;
    orr_map positions;                  /* By original id. */
    ORR_VEC(const void *) blocks;       /* A reference for each list. */
    ORR_VEC(orr_inner_reference) inner; /* By node, and then by component. */
    orr_map outside;                    /* What each id outside becomes. */
    orr_vec64 ids;                      /* Of the copies, node by node. */
} orr_subtree;

typedef struct orr_workspace {
    orr_doom doom;
    orr_subtree subtree;
    orr_bytes value; /* Aligned for any type. */
} orr_workspace;

/* Takes the one at `*kept`, or makes one: a callback may need a second meanwhile. It is empty. */
orr_status orr_workspace_take(orr_heap *heap, orr_workspace **kept, orr_workspace **taken);

/* Empties it, and keeps it unless it has grown large. Passes `status` on. */
orr_status orr_workspace_return(orr_workspace **kept, orr_workspace *taken, orr_status status);

/* NULL is harmless. */
void orr_workspace_free(orr_workspace *workspace);

#endif
