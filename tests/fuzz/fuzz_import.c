/* The CSV reader or, by FUZZ_FORMAT, that of JSON Lines, arrays and GeoJSON. The first two bytes
 * choose the options. Whatever is accepted must be fit to stage. */
#include "cli/import/import.h"
#include "cli/model/list.h"
#include "cli/text/unicode.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

typedef struct Thing {
    char name[12];
    float at[2];
    int16_t gold;
    bool alive;
    uint64_t serial;
    orr_entity owner;
    char tags[2][4];
} Thing;

static const orr_field_desc FIELDS[] = {
    ORR_FIELD(Thing, name, ORR_STRING, .length = 12),
    ORR_FIELD(Thing, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC),
    ORR_FIELD(Thing, gold, ORR_I16, .index = ORR_INDEX_ORDERED),
    ORR_FIELD(Thing, alive, ORR_BOOL),
    ORR_FIELD(Thing, serial, ORR_U64, .index = ORR_INDEX_UNIQUE),
    ORR_FIELD(Thing, owner, ORR_ENTITY),
    ORR_FIELD(Thing, tags, ORR_STRING, .length = 4, .count = 2),
};
static const orr_component_desc THING = ORR_COMPONENT(Thing, FIELDS);

static const orr_field_desc ITEM_FIELDS[] = {ORR_FIELD(Thing, name, ORR_STRING, .length = 12),
                                             ORR_FIELD(Thing, at, ORR_VEC2F),
                                             ORR_FIELD(Thing, owner, ORR_ENTITY)};
static const orr_component_desc LISTS[] = {ORR_TEXT("Bio", 16, .size = 1),
                                           ORR_BYTES("Icon", 4, .size = 1),
                                           {.name = "Bag",
                                            .size = offsetof(Thing, tags),
                                            .fields = ITEM_FIELDS,
                                            .field_count = 3,
                                            .list = ORR_LIST_RECORDS,
                                            .list_max = 3}};

static void check_lists(const imported *rows)
{
    for (size_t at = 1; at < rows->components.count; at++) {
        const component *item = rows->components.items[at]->record;
        for (size_t row = 0; row < rows->lines.count; row++) {
            const orr_list *list = (const orr_list *)(const void *)rows->columns[at].bytes + row;
            buffer text = {0};
            add_list(&text, item, list);
            REQUIRE(list->count <= item->desc.list_max && text.length <= longest_list_text(item));
            REQUIRE(utf8_is_valid(buffer_text(&text), text.length));
            buffer_free(&text);
        }
    }
    for (size_t at = 0; at < rows->disabled.count; at++) {
        REQUIRE(rows->disabled.items[at] < rows->lines.count);
    }
}

static void choose_options(uint8_t bits, uint8_t more, const component *thing,
                           import_options *options)
{
    *options = (import_options){
        .format = FUZZ_FORMAT, .missing = (bits & 3u) % 3, .decimal = "\0\0.,"[bits >> 2 & 3]};
    if (bits & 16) {
        buffer_add_text(&options->key, "id");
        buffer_add_text(&options->parent, "parent");
    }
    options->remaps = (bits & 16) && (more & 1);
    options->outside = (more >> 1 & 3u) % 3;
    options->skips_comments = more & 8;
    options->has_no_header = (more & 16) && bits >> 6 != 2;
    if (bits & 32) {
        const char *columns = options->has_no_header ? "1,2" : more & 32 ? "geometry" : "lon,lat";
        REQUIRE(import_options_map(options, thing->spatial, columns));
    }
    if (bits >> 6 == 1) {
        buffer_add_text(&options->encoding, "UTF-16LE");
    } else if (bits >> 6 == 2) {
        options->header_line = 2;
        options->first_line = 4;
        options->last_line = 9;
    }
}

static void check_rows(const component *thing, const imported *rows)
{
    REQUIRE(rows->columns[0].length == rows->lines.count * sizeof(Thing));
    for (size_t row = 0; row < rows->lines.count; row++) {
        const Thing *value = (const Thing *)(const void *)rows->columns[0].bytes + row;
        size_t part;
        REQUIRE(check_bounds(&thing->spatial->type, value->at, &part));
        REQUIRE(value->owner <= INT64_MAX);
        REQUIRE(utf8_is_valid(value->name, strnlen(value->name, sizeof value->name)));
    }
    for (size_t at = 0; at < rows->references.count; at++) {
        const row_reference *each = &rows->references.items[at];
        REQUIRE(each->target < rows->lines.count &&
                load_whole(&each->of->type, each->cell) == ORR_NONE);
    }
    bool *has_parent = allocate(rows->lines.count, sizeof *has_parent);
    for (size_t at = 0; at < rows->links.count; at++) {
        const row_link link = rows->links.items[at];
        REQUIRE(link.child != link.parent && !has_parent[link.child] && !has_parent[link.parent]);
        has_parent[link.child] = true;
    }
    free(has_parent);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 3) {
        return 0;
    }
    arena memory = {0};
    const component *thing = component_make(&memory, ORR_PARENT + 1, &THING);
    subject archetype = {.name = "Things"};
    LIST_ADD(&archetype.components, thing);
    for (orr_component at = 0; at < COUNT_OF(LISTS); at++) {
        LIST_ADD(&archetype.components, component_make(&memory, thing->id + 1 + at, &LISTS[at]));
    }
    arena_keep(&memory, archetype.components.items);
    import_options options;
    choose_options(data[0], data[1], thing, &options);
    FILE *file = open_input(data + 2, size - 2);
    imported rows;
    if (import_read(file, &archetype, &options, &rows)) {
        check_rows(thing, &rows);
        check_lists(&rows);
    }
    imported_free(&rows);
    fclose(file);
    import_options_free(&options);
    arena_free(&memory);
    return 0;
}
