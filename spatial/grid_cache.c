#include "spatial/grid_cache.h"

enum { IDLE_FENCES = 64 };

void orr_cached_grid_empty(orr_cached_grid *entry)
{
    orr_grid_free(&entry->grid);
    ORR_VEC_FREE(&entry->categories);
    ORR_VEC_FREE(&entry->places_by_slot);
}

static void drop_idle(orr_grid_cache *cache, unsigned most_fences)
{
    orr_cached_grid *kept = NULL;
    for (orr_cached_grid *entry = cache->first, *next; entry != NULL; entry = next) {
        next = entry->next;
        if (++entry->idle_fences > most_fences) {
            orr_cached_grid_empty(entry);
            orr_free(entry);
        } else {
            entry->next = kept;
            kept = entry;
        }
    }
    atomic_store_explicit(&cache->first, kept, memory_order_relaxed);
}

void orr_grid_cache_age(orr_grid_cache *cache)
{
    drop_idle(cache, IDLE_FENCES);
}

void orr_grid_cache_clear(orr_grid_cache *cache)
{
    drop_idle(cache, 0);
}

void orr_grid_cache_free(orr_grid_cache *cache)
{
    orr_grid_cache_clear(cache);
    pthread_mutex_destroy(&cache->mutex);
}
