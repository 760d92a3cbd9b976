/* The catalog, and every schema that has been live since the database was opened.
 *
 * Guarded by its own mutex, which is the first lock to take: see txn/state/locks.h. */
#ifndef ORR_ENGINE_SCHEMAS_H
#define ORR_ENGINE_SCHEMAS_H

#include "base/vec.h"
#include "schema/catalog.h"
#include "txn/state/gate.h"

/* Zeroed but for its heap and mutex, it is empty. */
typedef struct orr_schemas {
    orr_heap *heap;
    pthread_mutex_t mutex;
    orr_catalog *catalog;
    ORR_VEC(const orr_schema *) kept; /* Callers' descriptions point into these. */
} orr_schemas;

/* Takes the mutex. Its holder may be waiting for iterations, so a thread that is inside one of
 * `gate` cannot wait for it. Statuses: ORR_ITERATING. */
orr_status orr_schemas_lock(orr_schemas *schemas, const orr_gate *gate);
void orr_schemas_unlock(orr_schemas *schemas);

/* Keeps a reference to `schema` until the database closes. */
orr_status orr_schemas_keep(orr_schemas *schemas, const orr_schema *schema);

/* After every state is freed. */
void orr_schemas_free(orr_schemas *schemas);

#endif
