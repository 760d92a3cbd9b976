/* A pass over all of a layer's entities, a few at a time. It reads the columns themselves, so the
 * thread may read no in-place value through a transaction meanwhile. */
#ifndef CLI_EXPLORE_SWEEP_H
#define CLI_EXPLORE_SWEEP_H

#include "cli/session/solid.h"

typedef struct sweep_rows {
    size_t count;
    const orr_entity *entities;
    const spans *shapes;
    const char *extras; /* Their values of the extra component, or NULL if they lack it. */
} sweep_rows;

/* Returns false to end the pass early. */
typedef bool sweep_fn(void *context, const sweep_rows *rows);

/* `extra` may be NULL, and `flags` are a query's. */
bool sweep_layer(orr_db *db, const component *layer, const component *extra, uint32_t flags,
                 sweep_fn *visit, void *context);

#endif
