/* Components and their fields, as the shell needs them. Needs no open database. */
#ifndef CLI_MODEL_LAYOUT_H
#define CLI_MODEL_LAYOUT_H

#include "cli/model/value.h"

typedef struct field {
    const struct component *owner;
    orr_field_desc desc;
    value_type type;
    char key[2 * ORR_MAX_NAME + 2]; /* "Component.field" */
} field;

typedef struct component {
    orr_component id;
    orr_component_desc desc; /* Without its `fields`. */
    field *fields;
    const field *spatial; /* NULL if it has no tree. */
    char *defaults;       /* A whole value. */
} component;

typedef LIST(const component *) component_list;
typedef LIST(const field *) field_list;

/* What a name stands for where either will do: a named archetype, or one component. */
typedef struct subject {
    const char *name;
    orr_archetype archetype; /* 0 for a component. */
    component_list components;
} subject;

/* `desc` has its fields, each with its offset, size and default as reflection gives them. The
 * result lasts as long as `memory` and the texts that `desc` points to. */
const component *component_make(arena *memory, orr_component id, const orr_component_desc *desc);

/* False for the two that the engine writes: LocalToWorld and Parent. */
bool is_assignable(const component *of);

/* Whether a field's default is anything but zeros. */
bool has_default(const field *of);

void add_fields(field_list *fields, const component *of);

/* Words of the schema file, in the order of their ORR_* numbers; each list ends with NULL. Indexes
 * and modes are numbered from 1. */
extern const char *const STORAGE_NAMES[], *const INDEX_NAMES[], *const MODE_NAMES[],
                                                                    *const SPACE_NAMES[];

#endif
