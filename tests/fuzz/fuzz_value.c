/* Values in commands. The first two bytes choose a type and an array length, and the text is also
 * tried as each kind of list. Whatever is accepted must print as text that reads back to the same
 * bytes. */
#include "cli/model/list.h"
#include "cli/text/unicode.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>
#include <string.h>

static void check_round_trip(const value_type *type, const char *scalar)
{
    buffer text = {0};
    add_scalar(&text, type, scalar);
    char *again = allocate(type->scalar_size, 1);
    REQUIRE(parse_scalar(type, buffer_text(&text), again));
    REQUIRE(memcmp(scalar, again, type->scalar_size) == 0 ||
            (is_real(type) && isnan(load_real(type, scalar)) && isnan(load_real(type, again))));
    free(again);
    buffer_free(&text);
}

/* A list of records has one field, of `type`. */
static void check_list(uint32_t kind, const value_type *type, const char *text,
                       const name_map *names)
{
    const bool has_fields = kind == ORR_LIST_RECORDS;
    const orr_field_desc only = {.name = "v",
                                 .type = type->type,
                                 .length = 12,
                                 .count = (uint32_t)(type->scalars / type->parts),
                                 .size = (uint32_t)value_size(type)};
    const orr_component_desc desc = {.name = "List",
                                     .list = kind,
                                     .list_max = 8,
                                     .fields = &only,
                                     .field_count = has_fields,
                                     .size = has_fields ? only.size : 1};
    arena memory = {0};
    const component *of = component_make(&memory, ORR_PARENT + 1, &desc);
    orr_list list;
    buffer first = {0}, second = {0};
    if (parse_field(of->fields, text, names, &memory, &list)) {
        add_list(&first, of->record, &list);
        REQUIRE(parse_list(of->record, buffer_text(&first), NULL, &memory, &list));
        add_list(&second, of->record, &list);
        REQUIRE(strcmp(buffer_text(&first), buffer_text(&second)) == 0);
        REQUIRE(first.length <= longest_list_text(of->record));
    }
    buffer_free(&first);
    buffer_free(&second);
    arena_free(&memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2) {
        return 0;
    }
    const value_type type = value_type_of(1u + data[0] % ORR_SPHERE3D, 12, data[1] % 4u);
    char *text = allocated(strndup((const char *)data + 2, size - 2));
    char *value = allocate(value_size(&type), 1);
    name_map names = {0};
    map_put(&names, "a", 7);
    if (parse_value(&type, text, &names, value)) {
        for (size_t at = 0; at < type.scalars; at++) {
            check_round_trip(&type, scalar_at(&type, value, at));
        }
        buffer json = {0};
        add_json_value(&json, &type, value);
        REQUIRE(utf8_is_valid(json.bytes, json.length) && strpbrk(json.bytes, "\n\033") == NULL);
        buffer_free(&json);
    }
    for (uint32_t kind = ORR_LIST_RECORDS; kind <= ORR_LIST_TEXT; kind++) {
        check_list(kind, &type, text, &names);
    }
    map_free(&names);
    free(value);
    free(text);
    return 0;
}
