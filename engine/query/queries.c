#include "engine/query/queries.h"

#include "base/sized.h"

void orr_queries_init(orr_queries *owner)
{
    pthread_mutex_init(&owner->batches.mutex, NULL);
    pthread_mutex_init(&owner->mutex, NULL);
}

void orr_queries_free(orr_queries *owner)
{
    for (size_t at = 0; at < owner->all.count; at++) {
        orr_query_free(owner->all.items[at]);
    }
    ORR_VEC_FREE(&owner->all);
    orr_handle_table_free(&owner->handles);
    pthread_mutex_destroy(&owner->mutex);
    orr_batch_pool_free(&owner->batches);
}

/* With the mutex. */
static orr_status enlist(orr_queries *owner, orr_query_state *query)
{
    ORR_TRY(ORR_VEC_RESERVE(owner->heap, &owner->all, 1));
    ORR_TRY(orr_handle_open(owner->heap, &owner->handles, query, &query->handle));
    query->position = owner->all.count;
    ORR_VEC_PUSH(&owner->all, query);
    return ORR_OK;
}

orr_status orr_queries_create(orr_queries *owner, const orr_query_desc *desc, orr_query **query)
{
    orr_query_desc ours;
    orr_query_state *made;
    ORR_TRY(ORR_SIZED_READ(orr_query_desc, &ours, desc));
    ORR_TRY(orr_query_make(owner, &ours, &made));
    made->batch = orr_batch_take(owner->heap, &owner->batches);
    pthread_mutex_lock(&owner->mutex);
    const orr_status status = made->batch != NULL ? enlist(owner, made) : ORR_NO_MEMORY;
    pthread_mutex_unlock(&owner->mutex);
    if (status != ORR_OK) {
        orr_query_free(made);
        return status;
    }
    *query = (orr_query *)made->handle;
    return ORR_OK;
}

void orr_query_destroy(orr_query *handle)
{
    orr_query_state *query;
    if (!orr_handle_is_live(handle) || orr_query_resolve(handle, __func__, &query) != ORR_OK) {
        return;
    }
    (void)orr_batch_close(orr_batch_is_open(query->batch) ? query->batch : NULL);
    /* Its batch cannot be closed from here, and the gate still lists it. orr_close() frees it. */
    if (orr_batch_is_open(query->batch)) {
        return;
    }
    orr_queries *owner = query->owner;
    pthread_mutex_lock(&owner->mutex);
    orr_handle_close(&owner->handles, &query->handle);
    owner->all.items[query->position] = owner->all.items[--owner->all.count];
    owner->all.items[query->position]->position = query->position;
    pthread_mutex_unlock(&owner->mutex);
    orr_query_free(query);
}
