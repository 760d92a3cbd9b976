/* The shell's lists, buffers and name maps. A zeroed one is empty.
 *
 * When memory runs out the shell says so and exits 1. That is as safe as a crash: whatever was not
 * committed was never part of the database. */
#ifndef CLI_TEXT_MEMORY_H
#define CLI_TEXT_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Passes on the result of another library's allocation, which must not be NULL. */
void *allocated(void *memory);

/* Zeroed, and never NULL. */
void *allocate(size_t count, size_t size);
char *copy_text(const char *text);

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type. */                             \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items may be pointers. */
#define LIST_ITEM_SIZE(list) sizeof(*(list)->items)

#define LIST_ADD(list, ...)                                                                        \
    ((list)->items =                                                                               \
         list_reserve((list)->items, &(list)->capacity, (list)->count + 1, LIST_ITEM_SIZE(list)),  \
     (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)

void *list_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Allocations that are freed together. */
typedef LIST(void *) arena;

void *arena_keep(arena *owner, void *memory);
void arena_free(arena *owner);

/* Bytes, always followed by a NUL. */
typedef struct buffer {
    char *bytes;
    size_t length;
    size_t capacity;
} buffer;

void buffer_add(buffer *to, const void *bytes, size_t length);
void buffer_add_text(buffer *to, const char *text);
void buffer_add_char(buffer *to, char character);
void buffer_format(buffer *to, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds `text`, after `separator` unless the buffer is empty. */
void buffer_join(buffer *to, const char *separator, const char *text);
void buffer_cut(buffer *to, size_t length);
const char *buffer_text(const buffer *from);
void buffer_free(buffer *owner);

typedef struct map_slot {
    size_t hash;
    size_t name; /* Where it starts in `entries`, or 0 in a free slot. */
} map_slot;

/* From text to a number. An import puts every row's key in one, so a name costs no allocation. */
typedef struct name_map {
    map_slot *slots; /* A power of two of them, at most half in use. */
    size_t count, capacity;
    buffer entries; /* Each is a value, then its name. */
} name_map;

bool map_get(const name_map *map, const char *name, size_t *value);
void map_put(name_map *map, const char *name, size_t value);
void map_free(name_map *map);

#endif
