#include "cli/model/layout.h"

#include <stdio.h>
#include <string.h>

const char *const STORAGE_NAMES[] = {"versioned", "single_version", "transient", NULL};
const char *const INDEX_NAMES[] = {"ordered", "unique", "unique_unless_default", NULL};
const char *const MODE_NAMES[] = {"dynamic", "static", NULL};
const char *const SPACE_NAMES[] = {"world", "local", NULL};
const char *const LIST_NAMES[] = {"records", "bytes", "text", NULL};
const char *const RULE_NAMES[] = {"clear", "destroy", "refuse", NULL};
const char *const SEND_NAMES[] = {"all", "owner", "nobody", NULL};

const char *disabled_name(uint32_t disabled)
{
    return disabled & ORR_DISABLED_ITSELF ? "itself" : disabled != 0 ? "by_ancestor" : NULL;
}

static key_index *add_index(component *to, const char *name, uint32_t kind)
{
    key_index *index = &to->indexes[to->index_count++];
    *index = (key_index){.owner = to, .name = name, .kind = kind};
    snprintf(index->key, sizeof index->key, "%s.%s", to->desc.name, name);
    return index;
}

static void add_indexes(arena *memory, component *to)
{
    size_t count = to->desc.index_count;
    for (size_t at = 0; at < to->desc.field_count; at++) {
        count += to->fields[at].desc.index != 0;
    }
    to->indexes = arena_keep(memory, allocate(count, sizeof *to->indexes));
    for (field *each = to->fields; each < to->fields + to->desc.field_count; each++) {
        if (each->desc.index != 0) {
            key_index *index = add_index(to, each->desc.name, each->desc.index);
            index->fields[index->field_count++] = each;
            each->is_key = true;
        }
    }
    for (size_t at = 0; at < to->desc.index_count; at++) {
        const orr_index_desc *listed = &to->desc.indexes[at];
        key_index *index = add_index(to, listed->name, listed->kind);
        index->is_listed = true;
        for (; index->field_count < listed->field_count; index->field_count++) {
            field *member = to->fields;
            while (strcmp(member->desc.name, listed->fields[index->field_count]) != 0) {
                member++;
            }
            index->fields[index->field_count] = member;
            member->is_key = true;
        }
    }
}

static component *make_record(arena *memory, orr_component id, const orr_component_desc *desc)
{
    component *made = arena_keep(memory, allocate(1, sizeof *made));
    made->id = id;
    made->record = made;
    made->desc = *desc;
    made->desc.fields = NULL;
    made->fields = arena_keep(memory, allocate(desc->field_count, sizeof *made->fields));
    made->defaults = arena_keep(memory, allocate(desc->size, 1));
    for (size_t at = 0; at < desc->field_count; at++) {
        const orr_field_desc *described = &desc->fields[at];
        field *member = &made->fields[at];
        member->owner = made;
        member->desc = *described;
        member->type = value_type_of(described->type, described->length, described->count);
        snprintf(member->key, sizeof member->key, "%s.%s", desc->name, described->name);
        if (described->default_value != NULL) {
            memcpy(made->defaults + described->offset, described->default_value, described->size);
        }
        if (described->spatial != 0) {
            made->spatial = member;
        }
    }
    add_indexes(memory, made);
    return made;
}

const component *component_make(arena *memory, orr_component id, const orr_component_desc *desc)
{
    const component *record = make_record(memory, id, desc);
    if (desc->list == 0) {
        return record;
    }
    const orr_field_desc whole = {.type = ORR_U8, .name = desc->name, .size = sizeof(orr_list)};
    orr_component_desc outer = *desc;
    outer.size = whole.size;
    outer.fields = &whole;
    outer.field_count = 1;
    component *list = make_record(memory, id, &outer);
    list->record = record;
    list->fields->type = (value_type){.name = LIST_NAMES[desc->list - 1],
                                      .scalar_size = whole.size,
                                      .parts = 1,
                                      .scalars = 1,
                                      .item = record};
    list->fields->key[strlen(desc->name)] = '\0';
    return list;
}

bool key_is_unique(const key_index *index, const void *value)
{
    const field *first = index->fields[0];
    return index->kind == ORR_INDEX_UNIQUE ||
           (index->kind == ORR_INDEX_UNIQUE_UNLESS_DEFAULT &&
            !values_equal(&first->type, (const char *)value + first->desc.offset,
                          index->owner->defaults + first->desc.offset));
}

void add_key(buffer *to, const key_index *index, const void *value)
{
    for (size_t at = 0; at < index->field_count; at++) {
        const field *part = index->fields[at];
        /* Quotes keep a comma in one text apart from the comma between two. */
        const bool is_quoted = index->field_count > 1 && part->type.scalar == ORR_STRING;
        buffer_add(to, ",", at > 0);
        (is_quoted ? add_json_value : add_scalar)(to, &part->type,
                                                  (const char *)value + part->desc.offset);
    }
}

bool is_assignable(const component *of)
{
    return of->id != ORR_LOCAL_TO_WORLD && of->id != ORR_PARENT;
}

bool has_default(const field *of)
{
    for (size_t at = 0; at < of->desc.size; at++) {
        if (of->owner->defaults[of->desc.offset + at] != 0) {
            return true;
        }
    }
    return false;
}

void add_fields(field_list *fields, const component *of)
{
    for (size_t at = 0; at < of->desc.field_count; at++) {
        LIST_ADD(fields, &of->fields[at]);
    }
}

void list_field_names(const component *of, const char *names[ORR_MAX_FIELDS + 1])
{
    for (size_t at = 0; at < of->desc.field_count; at++) {
        names[at] = of->fields[at].desc.name;
    }
    names[of->desc.field_count] = NULL;
}
