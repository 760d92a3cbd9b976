/* A hash map from non-zero 64-bit keys to 64-bit values. A zeroed one is empty. */
#ifndef ORR_BASE_MAP_H
#define ORR_BASE_MAP_H

#include "base/heap.h"

typedef struct orr_map_slot {
    uint64_t key; /* 0 in an empty slot. */
    uint64_t value;
} orr_map_slot;

typedef struct orr_map {
    orr_map_slot *slots;
    size_t capacity; /* A power of two, at least twice `count`. */
    size_t count;
} orr_map;

static inline size_t orr_map_home(const orr_map *map, uint64_t key)
{
    key *= 0x9e3779b97f4a7c15u;
    return (size_t)(key ^ (key >> 32)) & (map->capacity - 1);
}

static inline void orr_map_prefetch(const orr_map *map, uint64_t key)
{
    if (map->capacity > 0) {
        ORR_PREFETCH(&map->slots[orr_map_home(map, key)]);
    }
}

/* The slot that holds `key`, or the empty one where it belongs. */
static inline orr_map_slot *orr_map_probe(const orr_map *map, uint64_t key)
{
    size_t at = orr_map_home(map, key);
    while (map->slots[at].key != key && map->slots[at].key != 0) {
        at = (at + 1) & (map->capacity - 1);
    }
    return &map->slots[at];
}

/* The value of `key`, or NULL. The pointer lasts until the map's keys next change. */
static inline uint64_t *orr_map_find(const orr_map *map, uint64_t key)
{
    if (map->count == 0) {
        return NULL;
    }
    orr_map_slot *slot = orr_map_probe(map, key);
    return slot->key != 0 ? &slot->value : NULL;
}

/* The value of `key`, added as 0 if it is new. There must be room. */
static inline uint64_t *orr_map_put(orr_map *map, uint64_t key)
{
    orr_map_slot *slot = orr_map_probe(map, key);
    if (slot->key == 0) {
        *slot = (orr_map_slot){key, 0};
        map->count++;
    }
    return &slot->value;
}

orr_status orr_map_grow(orr_heap *heap, orr_map *map, size_t extra);

/* Makes room for `extra` more keys. */
static inline orr_status orr_map_reserve(orr_heap *heap, orr_map *map, size_t extra)
{
    return extra <= map->capacity / 2 - map->count ? ORR_OK : orr_map_grow(heap, map, extra);
}

/* Makes room and sets the value of `key`. */
static inline orr_status orr_map_set(orr_heap *heap, orr_map *map, uint64_t key, uint64_t value)
{
    ORR_TRY(orr_map_reserve(heap, map, 1));
    *orr_map_put(map, key) = value;
    return ORR_OK;
}

void orr_map_remove(orr_map *map, uint64_t key);

/* Empties the map, in time proportional to what it held. */
void orr_map_clear(orr_map *map);

void orr_map_free(orr_map *map);

#endif
