#include "cli/output/cells.h"

#include "cli/model/list.h"
#include "cli/text/unicode.h"

#include <string.h>

enum { MOST_TEXT = 16 << 10, MOST_ITEMS = 200, MOST_LIST_BYTES = 256 << 10 };

static void add_text(buffer *to, const char *text, size_t length)
{
    size_t kept = least(length, MOST_TEXT);
    while (kept > 0 && kept < length && ((unsigned char)text[kept] & 0xc0) == 0x80) {
        kept--;
    }
    buffer marked = {0};
    buffer_add_char(&marked, kept < length ? 'c' : 't');
    buffer_add(&marked, text, kept);
    add_json_string(to, marked.bytes, marked.length);
    buffer_free(&marked);
}

static void add_one(buffer *to, const value_type *type, const void *scalar)
{
    if (type->scalar == ORR_STRING) {
        add_text(to, scalar, strnlen(scalar, type->scalar_size));
    } else if (type->scalar == ORR_ENTITY && load_whole(type, scalar) == ORR_NONE) {
        buffer_add_text(to, "null");
    } else {
        buffer_add_text(to, type->scalar == ORR_ENTITY ? "\"e" : is_numeric(type) ? "\"n" : "\"b");
        add_scalar(to, type, scalar);
        buffer_add_char(to, '"');
    }
}

static void add_scalars(buffer *to, const value_type *type, const void *value)
{
    buffer_add(to, "[", type->scalars > 1);
    for (size_t at = 0; at < type->scalars; at++) {
        buffer_add(to, ",", at > 0);
        add_one(to, type, scalar_at(type, value, at));
    }
    buffer_add(to, "]", type->scalars > 1);
}

static void add_records(buffer *to, const component *item, const orr_list *list)
{
    const size_t start = to->length;
    buffer_format(to, "{\"count\":%u,\"fields\":[", list->count);
    for (size_t at = 0; at < item->desc.field_count; at++) {
        buffer_format(to, "%s\"%s\"", at > 0 ? "," : "", item->fields[at].desc.name);
    }
    buffer_add_text(to, "],\"items\":[");
    for (size_t row = 0;
         row < least(list->count, MOST_ITEMS) && to->length - start < MOST_LIST_BYTES; row++) {
        buffer_add_text(to, row > 0 ? ",[" : "[");
        for (size_t at = 0; at < item->desc.field_count; at++) {
            const field *member = &item->fields[at];
            buffer_add(to, ",", at > 0);
            add_scalars(to, &member->type, list_item(item, list, row) + member->desc.offset);
        }
        buffer_add_char(to, ']');
    }
    buffer_add_text(to, "]}");
}

void add_cell(buffer *to, const value_type *type, const void *value)
{
    if (value == NULL) {
        buffer_add_text(to, "null");
    } else if (type->item == NULL) {
        add_scalars(to, type, value);
    } else if (is_list_of_records(type->item)) {
        add_records(to, type->item, value);
    } else {
        /* One more than is shown, which tells that it goes on. */
        orr_list start = *(const orr_list *)value;
        start.count = (uint32_t)least(start.count, MOST_TEXT + 1);
        buffer text = {0};
        add_list(&text, type->item, &start);
        add_text(to, buffer_text(&text), text.length);
        buffer_free(&text);
    }
}
