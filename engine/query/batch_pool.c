#include "engine/query/batch.h"

orr_batch *orr_batch_take(orr_heap *heap, orr_batch_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    orr_batch *batch = pool->first;
    if (batch != NULL) {
        pool->first = batch->next_spare;
    }
    pthread_mutex_unlock(&pool->mutex);
    return batch != NULL ? batch : ORR_NEW(heap, orr_batch);
}

void orr_batch_give_back(orr_batch_pool *pool, orr_batch *batch)
{
    if (batch == NULL) {
        return;
    }
    if (batch->direct.declared != NULL) {
        orr_txn_free(&batch->direct);
    }
    ORR_VEC_FREE(&batch->copies.memory);
    memset(batch, 0, sizeof *batch);
    pthread_mutex_lock(&pool->mutex);
    *(pool->first != NULL ? &pool->last->next_spare : &pool->first) = batch;
    pool->last = batch;
    pthread_mutex_unlock(&pool->mutex);
}

void orr_batch_pool_free(orr_batch_pool *pool)
{
    while (pool->first != NULL) {
        orr_batch *batch = pool->first;
        pool->first = batch->next_spare;
        orr_free(batch);
    }
    pthread_mutex_destroy(&pool->mutex);
}
