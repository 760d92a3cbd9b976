#include "cli/model/layout.h"

#include <stdio.h>
#include <string.h>

const char *const STORAGE_NAMES[] = {"versioned", "single_version", "transient", NULL};
const char *const INDEX_NAMES[] = {"ordered", "unique", NULL};
const char *const MODE_NAMES[] = {"dynamic", "static", NULL};
const char *const SPACE_NAMES[] = {"world", "local", NULL};

const component *component_make(arena *memory, orr_component id, const orr_component_desc *desc)
{
    component *made = arena_keep(memory, allocate(1, sizeof *made));
    made->id = id;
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
    return made;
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
