/* A list's value as text: text as it is, bytes in hexadecimal, and records as a JSON array of
 * objects. `item` is the list component's `record`. Needs no open database. */
#ifndef CLI_MODEL_LIST_H
#define CLI_MODEL_LIST_H

#include "cli/model/layout.h"

static inline const char *list_item(const component *item, const orr_list *list, size_t position)
{
    return (const char *)list->items + position * item->desc.size;
}

/* Moves a list's items into `room`, since the library's last only until it is read or changed. */
void keep_items(const component *item, orr_list *list, buffer *room);

void add_hex(buffer *to, const void *bytes, size_t size);
void add_list(buffer *to, const component *item, const orr_list *list);

/* No list takes more bytes than this in a file, with every quote and escape. */
size_t longest_list_text(const component *item);

/* Leaves the items in `memory`. A record's missing fields take their defaults, and one object
 * stands for a list of it. `names`, which may be NULL, resolves "$name". */
bool parse_list(const component *item, const char *text, const name_map *names, arena *memory,
                orr_list *list);

/* The same for a list of records whose JSON has been parsed. */
bool parse_records(const component *item, const json_value *given, const name_map *names,
                   arena *memory, orr_list *list);

/* As parse_value() and values_equal(), for any field: a list too. */
bool parse_field(const field *of, const char *text, const name_map *names, arena *memory,
                 void *value);
bool field_values_equal(const field *of, const void *a, const void *b);

#endif
