/* Making a state from what a store holds: on opening, and on refreshing a read-only database.
 *
 * The state is private to the caller until that installs it, so no lock guards it. */
#ifndef ORR_ENGINE_RECOVERY_H
#define ORR_ENGINE_RECOVERY_H

#include "engine/schemas.h"
#include "txn/state/durability.h"

typedef struct orr_recovered {
    orr_state *state;
    orr_timeline time;
    orr_recovery report;
} orr_recovered;

/* With the schemas' mutex: reads the newest durable state, or with no store makes an empty one.
 * `live` is the schema in use, or NULL. Statuses: ORR_CORRUPT. */
orr_status orr_recover(const orr_durability *durability, orr_schemas *schemas,
                       const orr_schema *live, uint32_t vector_path, orr_recovered *recovered);

/* Makes the links, matrices and indexes of a state that has only its rows. Statuses: ORR_CORRUPT.
 */
orr_status orr_state_derive(orr_state *state);

#endif
