#include "cli/text/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static _Noreturn void out_of_memory(void)
{
    fputs("orrery: out of memory; nothing more was committed\n", stderr);
    _Exit(EXIT_FAILURE);
}

void *allocated(void *memory)
{
    if (memory == NULL) {
        out_of_memory();
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return allocated(calloc(count > 0 ? count : 1, size > 0 ? size : 1));
}

char *copy_text(const char *text)
{
    return allocated(strdup(text));
}

void *list_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted <= *capacity) {
        return items;
    }
    *capacity = wanted > 2 * *capacity ? wanted + 8 : 2 * *capacity;
    return allocated(reallocarray(items, *capacity, item_size));
}

void *arena_keep(arena *owner, void *memory)
{
    LIST_ADD(owner, memory);
    return memory;
}

void arena_free(arena *owner)
{
    for (size_t at = 0; at < owner->count; at++) {
        free(owner->items[at]);
    }
    free(owner->items);
    *owner = (arena){0};
}

static char *buffer_extend(buffer *to, size_t length)
{
    to->bytes = list_reserve(to->bytes, &to->capacity, to->length + length + 1, 1);
    to->length += length;
    to->bytes[to->length] = '\0';
    return to->bytes + to->length - length;
}

void buffer_add(buffer *to, const void *bytes, size_t length)
{
    char *room = buffer_extend(to, length);
    if (length > 0) {
        memcpy(room, bytes, length);
    }
}

void buffer_add_text(buffer *to, const char *text)
{
    buffer_add(to, text, strlen(text));
}

void buffer_add_char(buffer *to, char character)
{
    *buffer_extend(to, 1) = character;
}

void buffer_format(buffer *to, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        out_of_memory();
    }
    buffer_add(to, text, (size_t)length);
    free(text);
}

void buffer_join(buffer *to, const char *separator, const char *text)
{
    buffer_add_text(to, to->length > 0 ? separator : "");
    buffer_add_text(to, text);
}

void buffer_cut(buffer *to, size_t length)
{
    to->length = length;
    buffer_extend(to, 0);
}

const char *buffer_text(const buffer *from)
{
    return from->bytes != NULL ? from->bytes : "";
}

void buffer_free(buffer *owner)
{
    free(owner->bytes);
    *owner = (buffer){0};
}

/* The slot that holds the name, or the free one where it belongs. */
static map_slot *find_slot(const name_map *map, const char *name, size_t hash)
{
    for (size_t at = hash;; at++) {
        map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->name == 0 ||
            (slot->hash == hash && strcmp(map->entries.bytes + slot->name, name) == 0)) {
            return slot;
        }
    }
}

static size_t hash_name(const char *name)
{
    return (size_t)XXH3_64bits(name, strlen(name));
}

static void grow_map(name_map *map)
{
    const name_map old = *map;
    map->capacity = old.capacity > 0 ? 2 * old.capacity : 16;
    map->slots = allocate(map->capacity, sizeof *map->slots);
    for (size_t at = 0; at < old.capacity; at++) {
        const map_slot moved = old.slots[at];
        if (moved.name != 0) {
            *find_slot(map, map->entries.bytes + moved.name, moved.hash) = moved;
        }
    }
    free(old.slots);
}

bool map_get(const name_map *map, const char *name, size_t *value)
{
    const size_t found = map->count > 0 ? find_slot(map, name, hash_name(name))->name : 0;
    if (found != 0) {
        memcpy(value, map->entries.bytes + found - sizeof *value, sizeof *value);
    }
    return found != 0;
}

void map_put(name_map *map, const char *name, size_t value)
{
    if (2 * map->count >= map->capacity) {
        grow_map(map);
    }
    const size_t hash = hash_name(name);
    map_slot *slot = find_slot(map, name, hash);
    if (slot->name == 0) {
        buffer_extend(&map->entries, sizeof value);
        *slot = (map_slot){hash, map->entries.length};
        buffer_add(&map->entries, name, strlen(name) + 1);
        map->count++;
    }
    memcpy(map->entries.bytes + slot->name - sizeof value, &value, sizeof value);
}

void map_free(name_map *map)
{
    free(map->slots);
    buffer_free(&map->entries);
    *map = (name_map){0};
}
