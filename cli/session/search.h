/* The spatial searches, as commands and SQL both ask them: a component and a run of numbers. */
#ifndef CLI_SESSION_SEARCH_H
#define CLI_SESSION_SEARCH_H

#include "cli/session/session.h"

enum { MAX_SEARCH_NUMBERS = 7 };

typedef struct search_kind {
    const char *name;
    size_t vectors;     /* Of the component's dimensions, first. */
    const char *scalar; /* What the one number after them is, or NULL if there is none. */
    bool has_distances;
} search_kind;

enum { SEARCH_BOX, SEARCH_NEAR, SEARCH_NEAREST, SEARCH_RAY, SEARCH_KINDS };
extern const search_kind SEARCHES[SEARCH_KINDS];

/* As find_component(), for one that has a tree. */
const component *find_spatial(const catalog *schema, const char *name);

size_t search_numbers(const search_kind *kind, const component *of);

/* Points are first rounded as the field would store them, so a printed position finds its entity.
 * A `limit` of 0 takes all, and `flags` are ORR_*_DISABLED. */
bool run_search(orr_txn *txn, const search_kind *kind, const component *of, const double *numbers,
                size_t limit, uint32_t flags, orr_results *results);

#endif
