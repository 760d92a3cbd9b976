#include "cli/text/memory.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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

bool map_get(const name_map *map, const char *name, size_t *value)
{
    const json_t *found = json_object_get(map->table, name);
    if (found != NULL) {
        *value = (size_t)json_integer_value(found);
    }
    return found != NULL;
}

void map_put(name_map *map, const char *name, size_t value)
{
    if (map->table == NULL) {
        map->table = allocated(json_object());
    }
    if (json_object_set_new_nocheck(map->table, name, json_integer((json_int_t)value)) != 0) {
        out_of_memory();
    }
}

void map_free(name_map *map)
{
    json_decref(map->table);
    map->table = NULL;
}
