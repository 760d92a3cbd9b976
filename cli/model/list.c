#include "cli/model/list.h"

#include "cli/text/failure.h"
#include "cli/text/unicode.h"
#include "cli/text/words.h"

#include <ctype.h>
#include <string.h>

static const char HEX_DIGITS[] = "0123456789abcdef";

void keep_items(const component *item, orr_list *list, buffer *room)
{
    buffer_cut(room, 0);
    buffer_add(room, list->items, (size_t)list->count * item->desc.size);
    list->items = room->bytes;
}

void add_hex(buffer *to, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        const unsigned char byte = ((const unsigned char *)bytes)[at];
        buffer_add(to, (char[]){HEX_DIGITS[byte >> 4], HEX_DIGITS[byte & 15]}, 2);
    }
}

/* The library allows nothing in a name that JSON would escape. */
static void add_record(buffer *to, const component *item, const char *record)
{
    for (size_t at = 0; at < item->desc.field_count; at++) {
        const field *member = &item->fields[at];
        buffer_add_text(to, at == 0 ? "{\"" : ",\"");
        buffer_add_text(to, member->desc.name);
        buffer_add_text(to, "\":");
        add_json_value(to, &member->type, record + member->desc.offset);
    }
    buffer_add_char(to, '}');
}

void add_list(buffer *to, const component *item, const orr_list *list)
{
    if (item->desc.list == ORR_LIST_TEXT) {
        buffer_add(to, list->items, list->count);
    } else if (item->desc.list == ORR_LIST_BYTES) {
        add_hex(to, list->items, list->count);
    } else {
        buffer_add_char(to, '[');
        for (size_t at = 0; at < list->count; at++) {
            buffer_add(to, ",", at > 0);
            add_record(to, item, list_item(item, list, at));
        }
        buffer_add_char(to, ']');
    }
}

size_t longest_list_text(const component *item)
{
    /* A byte takes at most a \u escape, and a name or a text is also framed by doubled quotes. */
    enum { PER_BYTE = 6, FRAME = 10 };
    size_t longest = PER_BYTE * (size_t)item->desc.size;
    for (size_t at = 0; at < item->desc.field_count; at++) {
        longest += strlen(item->fields[at].desc.name) + FRAME * (item->fields[at].type.scalars + 1);
    }
    return longest * item->desc.list_max;
}

/* Gives the room for the items, or NULL if the list cannot have so many. */
static char *start_list(const component *item, size_t count, arena *memory, orr_list *list)
{
    if (count > item->desc.list_max) {
        failure_set("%zu %s are past the list's maximum of %u", count,
                    is_list_of_records(item) ? "items" : "bytes", item->desc.list_max);
        return NULL;
    }
    char *items = arena_keep(memory, allocate(count, item->desc.size));
    *list = (orr_list){items, (uint32_t)count, item->desc.size};
    return items;
}

static bool parse_text(const component *item, const char *text, arena *memory, orr_list *list)
{
    const size_t length = strlen(text);
    TRY(utf8_is_valid(text, length) || FAIL("the text is not UTF-8"));
    char *items = start_list(item, length, memory, list);
    TRY(items != NULL);
    memcpy(items, text, list->count);
    return true;
}

static int hex_value(char digit)
{
    return (int)(strchr(HEX_DIGITS, tolower((unsigned char)digit)) - HEX_DIGITS);
}

static bool parse_hex(const component *item, const char *text, arena *memory, orr_list *list)
{
    const size_t length = strspn(text, "0123456789abcdefABCDEF");
    if (text[length] != '\0' || length % 2 != 0) {
        return FAIL("%s is not bytes in hexadecimal, with two digits for each", QUOTED(text));
    }
    char *items = start_list(item, length / 2, memory, list);
    TRY(items != NULL);
    for (size_t at = 0; at < list->count; at++) {
        items[at] = (char)(hex_value(text[2 * at]) << 4 | hex_value(text[2 * at + 1]));
    }
    return true;
}

static bool parse_record(const component *item, const char *const *field_names,
                         const json_value *object, const name_map *names, char *record)
{
    TRY(json_is(object, JSON_FORM_OBJECT) ||
        FAIL("found %s where an object belongs", json_kind(object)));
    memcpy(record, item->defaults, item->desc.size);
    for (size_t at = 0; at < object->children.count; at++) {
        size_t position;
        TRY(choose_word("field", json_child(object, at)->key, field_names, &position));
        const field *member = &item->fields[position];
        TRY(parse_json_value(&member->type, json_child(object, at), names,
                             record + member->desc.offset) ||
            FAIL_IN("%s", member->desc.name));
    }
    return true;
}

bool parse_records(const component *item, const json_value *given, const name_map *names,
                   arena *memory, orr_list *list)
{
    const bool is_one = json_is(given, JSON_FORM_OBJECT);
    TRY(is_one || json_is(given, JSON_FORM_ARRAY) ||
        FAIL("found %s where an array of objects belongs", json_kind(given)));
    char *items = start_list(item, is_one ? 1 : json_count(given), memory, list);
    TRY(items != NULL);
    const char *field_names[ORR_MAX_FIELDS + 1];
    list_field_names(item, field_names);
    for (size_t at = 0; at < list->count; at++) {
        TRY(parse_record(item, field_names, is_one ? given : json_child(given, at), names,
                         items + at * item->desc.size) ||
            FAIL_IN("item %zu", at));
    }
    return true;
}

bool parse_list(const component *item, const char *text, const name_map *names, arena *memory,
                orr_list *list)
{
    if (!is_list_of_records(item)) {
        return (item->desc.list == ORR_LIST_TEXT ? parse_text : parse_hex)(item, text, memory,
                                                                           list);
    }
    json_value given;
    TRY(parse_json(text, 0, &given) ||
        FAIL_HINT("; a list is JSON, as in [{\"%s\": ...}]", item->fields[0].desc.name));
    const bool ok = parse_records(item, &given, names, memory, list);
    json_free(&given);
    return ok;
}

bool parse_field(const field *of, const char *text, const name_map *names, arena *memory,
                 void *value)
{
    const component *item = of->type.item;
    if (item == NULL) {
        return parse_value(&of->type, text, names, value);
    }
    if (item->desc.list == ORR_LIST_TEXT && text[0] != '"') {
        return FAIL("text goes in double quotes, as in %s", QUOTED(text));
    }
    buffer plain = {0};
    const bool ok = unquote(text, &plain) && parse_list(item, plain.bytes, names, memory, value);
    buffer_free(&plain);
    return ok;
}

static bool lists_equal(const component *item, const orr_list *a, const orr_list *b)
{
    if (a->count != b->count || a->count == 0 || !is_list_of_records(item)) {
        return a->count == b->count && (a->count == 0 || memcmp(a->items, b->items, a->count) == 0);
    }
    for (size_t at = 0; at < a->count; at++) {
        for (size_t each = 0; each < item->desc.field_count; each++) {
            const field *member = &item->fields[each];
            TRY(values_equal(&member->type, list_item(item, a, at) + member->desc.offset,
                             list_item(item, b, at) + member->desc.offset));
        }
    }
    return true;
}

bool field_values_equal(const field *of, const void *a, const void *b)
{
    return of->type.item != NULL ? lists_equal(of->type.item, a, b) : values_equal(&of->type, a, b);
}
