/* Components and their fields, as the shell needs them. Needs no open database. */
#ifndef CLI_MODEL_LAYOUT_H
#define CLI_MODEL_LAYOUT_H

#include "cli/model/value.h"

typedef struct field {
    const struct component *owner;
    orr_field_desc desc;
    value_type type;
    char key[2 * ORR_MAX_NAME + 2]; /* "Component.field", or a list's name. */
    bool is_key;                    /* In some index. */
} field;

/* A field's own index, or one that the component's record lists. */
typedef struct key_index {
    const struct component *owner;
    const char *name;
    char key[2 * ORR_MAX_NAME + 2]; /* "Component.name" */
    uint32_t kind;                  /* ORR_INDEX_* */
    bool is_listed;                 /* Its keys are whole values of the component. */
    const field *fields[ORR_MAX_INDEX_FIELDS];
    size_t field_count;
} key_index;

/* A list looks like a component of one field, which has the component's name and holds an orr_list.
 * So whatever moves values about need not tell the two apart. */
typedef struct component {
    orr_component id;
    orr_component_desc desc; /* Without its `fields`. */
    field *fields;
    const field *spatial; /* NULL if it has no tree. */
    char *defaults;       /* A whole value. */
    key_index *indexes;
    size_t index_count;
    /* The component as the schema has it: this one, or for a list one item. */
    const struct component *record;
} component;

typedef LIST(const component *) component_list;
typedef LIST(const field *) field_list;

/* What a name stands for where either will do: a named archetype, or one component. */
typedef struct subject {
    const char *name;
    orr_archetype archetype; /* 0 for a component. */
    component_list components;
    bool is_lasting;
    uint32_t revision; /* Of an archetype. */
} subject;

/* `desc` has its fields, each with its offset, size and default as reflection gives them. The
 * result lasts as long as `memory` and the texts that `desc` points to. */
const component *component_make(arena *memory, orr_component id, const orr_component_desc *desc);

static inline bool is_list(const component *of)
{
    return of->record != of;
}

static inline bool is_list_of_records(const component *of)
{
    return of->desc.list == ORR_LIST_RECORDS;
}

/* Whether a reader has only its defaults. LocalToWorld is not stored either, but is computed. */
static inline bool is_transient(const component *of)
{
    return of->desc.storage == ORR_TRANSIENT && of->id != ORR_LOCAL_TO_WORLD;
}

/* Whether no other entity may share the key of `value`, a whole value of the index's component. */
bool key_is_unique(const key_index *index, const void *value);

/* Adds that key as text, which differs for keys that differ. */
void add_key(buffer *to, const key_index *index, const void *value);

/* False for the two that the engine writes: LocalToWorld and Parent. */
bool is_assignable(const component *of);

/* Whether a field's default is anything but zeros. */
bool has_default(const field *of);

void add_fields(field_list *fields, const component *of);

/* Fills `names` with those of the fields, and a NULL. */
void list_field_names(const component *of, const char *names[ORR_MAX_FIELDS + 1]);

/* Words of the schema file, in the order of their ORR_* numbers; each list ends with NULL. Storage
 * and spaces are numbered from 0, and the others from 1. */
extern const char *const STORAGE_NAMES[];
extern const char *const INDEX_NAMES[];
extern const char *const MODE_NAMES[];
extern const char *const SPACE_NAMES[];
extern const char *const LIST_NAMES[];
extern const char *const RULE_NAMES[];
extern const char *const SEND_NAMES[];

/* Whether an entity is disabled, as a column beside the user's own: in SQL, and in files. */
#define DISABLED_COLUMN "_disabled"

/* The word for what orr_disabled_of() gives, or NULL for an entity that is enabled. */
const char *disabled_name(uint32_t disabled);

#endif
