/* Telling a caller's callback of each change in a record, with the value that it replaces. */
#ifndef ORR_ENGINE_LOG_CHANGES_H
#define ORR_ENGINE_LOG_CHANGES_H

#include "engine/log/replay.h"

/* Zeroed, it tells nobody. */
typedef struct orr_change_teller {
    /* The user's to set. The callback becomes NULL when it asks for no more. */
    orr_log_change_fn *callback;
    void *context;
    orr_entity entity;                  /* The only one to tell of, or ORR_NONE. */
    orr_log_record_fn *record_callback; /* May be NULL. */

    const orr_schema *schema;  /* Which `descs` describe, by id. */
    orr_component_desc *descs; /* One block with their fields, and with `values`. */
    uint8_t *values;           /* Room for two. */
} orr_change_teller;

/* Gets ready for a record that applies to a world of `schema`. */
orr_status orr_teller_prepare(orr_heap *heap, orr_change_teller *teller, const orr_schema *schema);

/* Between the two steps of `replay`. */
void orr_tell_changes(orr_change_teller *teller, const orr_replay *replay, const orr_world *world);

void orr_teller_free(orr_change_teller *teller);

#endif
