#include "cli/import/matcher.h"

#include "cli/text/failure.h"

#include <string.h>
#include <strings.h>

enum { RANK_EXACT, RANK_QUALIFIED, RANK_FIELD, RANK_PART };

bool is_world_position(const field *of)
{
    return of->desc.spatial != 0 && of->desc.space == ORR_SPACE_WORLD;
}

/* Lower case, with one underscore for each inner run of punctuation. The caller frees it. */
static char *plain_name(const char *name)
{
    buffer plain = {0};
    buffer_cut(&plain, 0);
    bool after_gap = false;
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0'; at++) {
        const bool is_no_break_space = at[0] == 0xc2 && at[1] == 0xa0;
        /* 0xc3 leads the letters of Latin-1, whose cases differ by the same bit as ASCII's. */
        const bool is_upper =
            (*at >= 'A' && *at <= 'Z') || (*at >= 0x80 && *at <= 0x9e && plain.length > 0 &&
                                           plain.bytes[plain.length - 1] == '\xc3');
        const bool is_kept =
            is_upper || (*at >= 'a' && *at <= 'z') || (*at >= '0' && *at <= '9') || *at >= 0x80;
        if (is_no_break_space || !is_kept) {
            after_gap = plain.length > 0;
            at += is_no_break_space;
            continue;
        }
        if (after_gap) {
            buffer_add_char(&plain, '_');
            after_gap = false;
        }
        buffer_add_char(&plain, (char)(is_upper ? *at | 0x20 : *at));
    }
    if (plain.length == 0) {
        buffer_add_text(&plain, name);
    }
    return plain.bytes;
}

static void add_named(matcher *names, use named)
{
    named.rival = named.field;
    LIST_ADD(&names->named, named);
    LIST_ADD(&names->plain, plain_name(named.wanted));
}

static void add_automatic(matcher *names, int rank, const char *name, size_t position, size_t part)
{
    char *key = rank == RANK_EXACT ? copy_text(name) : plain_name(name);
    size_t earlier;
    if (map_get(&names->ranks[rank], key, &earlier)) {
        names->automatic.items[earlier].rival = position;
    } else {
        map_put(&names->ranks[rank], key, names->automatic.count);
        LIST_ADD(&names->automatic, (use){.field = position, .part = part, .rival = position});
    }
    free(key);
}

static void add_names(matcher *names, size_t position, size_t part)
{
    const field *target = names->fields->items[position];
    buffer name = {0};
    buffer_add_text(&name, target->key);
    if (part != WHOLE_VALUE) {
        add_part_name(&name, &target->type, part, '.');
    }
    add_automatic(names, RANK_EXACT, name.bytes, position, part);
    add_automatic(names, RANK_QUALIFIED, name.bytes, position, part);
    if (!is_list(target->owner)) {
        add_automatic(names, RANK_FIELD, name.bytes + strlen(target->owner->desc.name) + 1,
                      position, part);
    }
    const bool is_position = is_world_position(target) ||
                             (target->owner->id == ORR_LOCAL_TRANSFORM && target->desc.offset == 0);
    if (part != WHOLE_VALUE && is_position) {
        add_automatic(names, RANK_PART, name.bytes + strlen(target->key) + 1, position, part);
    }
    buffer_free(&name);
}

static void add_field(matcher *names, size_t position, const import_options *options)
{
    const field *target = names->fields->items[position];
    for (size_t at = 0; at < options->mappings.count; at++) {
        const word_list *columns = &options->mappings.items[at].columns;
        if (options->mappings.items[at].target != target) {
            continue;
        }
        for (size_t part = 0; part < columns->count; part++) {
            add_named(names, (use){.field = position,
                                   .part = columns->count == 1 ? WHOLE_VALUE : part,
                                   .wanted = columns->items[part]});
        }
        return;
    }
    add_names(names, position, WHOLE_VALUE);
    for (size_t part = 0; target->type.scalars > 1 && part < target->type.scalars; part++) {
        add_names(names, position, part);
    }
}

void matcher_start(matcher *names, const field_list *fields, const import_options *options)
{
    *names = (matcher){.fields = fields};
    for (size_t position = 0; position < fields->count; position++) {
        add_field(names, position, options);
    }
    if (options->key.length > 0) {
        add_named(names, (use){.kind = USE_KEY, .wanted = options->key.bytes});
    }
    if (options->parent.length > 0) {
        add_named(names, (use){.kind = USE_PARENT, .wanted = options->parent.bytes});
    }
}

void matcher_free(matcher *names)
{
    free(names->named.items);
    words_free(&names->plain);
    free(names->automatic.items);
    for (int rank = 0; rank < MATCH_RANKS; rank++) {
        map_free(&names->ranks[rank]);
    }
}

void matcher_find(const matcher *names, const char *column, const name_map *siblings,
                  use_list *uses)
{
    char *plain = plain_name(column);
    bool is_mapped = false;
    size_t found;
    for (size_t at = 0; at < names->named.count; at++) {
        const use *named = &names->named.items[at];
        if (strcmp(named->wanted, column) == 0 || (strcmp(names->plain.items[at], plain) == 0 &&
                                                   !map_get(siblings, named->wanted, &found))) {
            LIST_ADD(uses, *named);
            is_mapped |= named->kind == USE_FIELD;
        }
    }
    if (!is_mapped && strcasecmp(column, DISABLED_COLUMN) == 0) {
        LIST_ADD(uses, (use){.kind = USE_DISABLED});
        is_mapped = true;
    }
    for (int rank = 0; !is_mapped && rank < MATCH_RANKS; rank++) {
        if (map_get(&names->ranks[rank], rank == RANK_EXACT ? column : plain, &found)) {
            LIST_ADD(uses, names->automatic.items[found]);
            break;
        }
    }
    free(plain);
}

bool matcher_check(const matcher *names, const char *column, const use *found)
{
    if (found->rival == found->field) {
        return true;
    }
    const char *first = names->fields->items[found->field]->key;
    return FAIL("column %s could be %s or %s; choose with a mapping such as %s=COLUMN",
                QUOTED(column), first, names->fields->items[found->rival]->key, first);
}
