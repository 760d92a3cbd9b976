#include "base/map.h"

#include <string.h>

enum { SMALLEST = 16 };

orr_status orr_map_grow(orr_heap *heap, orr_map *map, size_t extra)
{
    orr_map grown = {.capacity = SMALLEST, .count = map->count};
    while (grown.capacity / 2 < map->count + extra && grown.capacity < SIZE_MAX / 4) {
        grown.capacity *= 2;
    }
    grown.slots = ORR_NEW_ARRAY(heap, orr_map_slot, grown.capacity);
    if (grown.slots == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t at = 0; at < map->capacity; at++) {
        if (map->slots[at].key != 0) {
            *orr_map_probe(&grown, map->slots[at].key) = map->slots[at];
        }
    }
    orr_free(map->slots);
    *map = grown;
    return ORR_OK;
}

void orr_map_remove(orr_map *map, uint64_t key)
{
    if (orr_map_find(map, key) == NULL) {
        return;
    }
    /* Later keys of the run move back into the hole, so that no search needs a tombstone. */
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(orr_map_probe(map, key) - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].key != 0; at = (at + 1) & mask) {
        const size_t home = orr_map_home(map, map->slots[at].key);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].key = 0;
    map->count--;
}

void orr_map_clear(orr_map *map)
{
    if (map->count == 0) {
        return;
    }
    if (map->capacity > (size_t)4 * SMALLEST && map->capacity / 16 > map->count) {
        orr_map_free(map);
    } else {
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
        map->count = 0;
    }
}

void orr_map_free(orr_map *map)
{
    orr_free(map->slots);
    *map = (orr_map){0};
}
