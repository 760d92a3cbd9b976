#include "engine/schemas.h"

orr_status orr_schemas_lock(orr_schemas *schemas, const orr_gate *gate)
{
    if (pthread_mutex_trylock(&schemas->mutex) != 0) {
        ORR_TRY(orr_gate_refuse_iterating(gate));
        pthread_mutex_lock(&schemas->mutex);
    }
    return ORR_OK;
}

void orr_schemas_unlock(orr_schemas *schemas)
{
    pthread_mutex_unlock(&schemas->mutex);
}

orr_status orr_schemas_keep(orr_schemas *schemas, const orr_schema *schema)
{
    /* A refresh that finds the same schema adds nothing, so that memory levels off. */
    if (schemas->kept.count > 0 && schemas->kept.items[schemas->kept.count - 1] == schema) {
        return ORR_OK;
    }
    ORR_TRY(ORR_VEC_APPEND(schemas->heap, &schemas->kept, schema));
    orr_schema_retain(schema);
    return ORR_OK;
}

void orr_schemas_free(orr_schemas *schemas)
{
    orr_catalog_close(schemas->catalog);
    for (size_t at = 0; at < schemas->kept.count; at++) {
        orr_schema_release(schemas->kept.items[at]);
    }
    ORR_VEC_FREE(&schemas->kept);
    pthread_mutex_destroy(&schemas->mutex);
}
