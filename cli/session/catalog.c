#include "cli/session/catalog.h"

#include "cli/text/failure.h"

#include <string.h>

enum { COMPONENTS = 1, ARCHETYPES = 2 };

static void add_subject(catalog *schema, subject added)
{
    arena_keep(&schema->memory, added.components.items);
    map_put(&schema->positions, added.name, schema->subjects.count);
    LIST_ADD(&schema->subjects, added);
}

static bool load_component(catalog *schema, orr_db *db, orr_component id)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    TRY(succeeded(orr_component_describe(db, id, &desc)));
    orr_field_desc *fields =
        arena_keep(&schema->memory, allocate(desc.field_count, sizeof *fields));
    for (size_t at = 0; at < desc.field_count; at++) {
        fields[at] = ORR_INIT(orr_field_desc);
        TRY(succeeded(orr_field_describe(db, id, at, &fields[at])));
    }
    desc.fields = fields;
    const component *made = component_make(&schema->memory, id, &desc);
    LIST_ADD(&schema->components, made);
    subject alone = {.name = desc.name};
    LIST_ADD(&alone.components, made);
    add_subject(schema, alone);
    return true;
}

static bool load_archetype(catalog *schema, orr_db *db, orr_archetype id)
{
    orr_archetype_desc desc = ORR_INIT(orr_archetype_desc);
    TRY(succeeded(orr_archetype_describe(db, id, &desc)));
    subject named = {.name = desc.name, .archetype = id};
    for (size_t at = 0, position; at < desc.component_count; at++) {
        if (map_get(&schema->positions, desc.components[at], &position)) {
            LIST_ADD(&named.components, schema->components.items[position]);
        }
    }
    add_subject(schema, named);
    return true;
}

bool catalog_load(catalog *schema, orr_db *db)
{
    catalog_free(schema);
    for (orr_component id = 0; (id = orr_component_next(db, id)) != 0;) {
        TRY(load_component(schema, db, id));
    }
    for (orr_archetype id = 0; (id = orr_archetype_next(db, id)) != 0;) {
        TRY(load_archetype(schema, db, id));
    }
    return true;
}

void catalog_free(catalog *schema)
{
    free(schema->components.items);
    free(schema->subjects.items);
    map_free(&schema->positions);
    arena_free(&schema->memory);
    *schema = (catalog){0};
}

const component *catalog_component(const catalog *schema, orr_component id)
{
    for (size_t at = 0; at < schema->components.count; at++) {
        if (schema->components.items[at]->id == id) {
            return schema->components.items[at];
        }
    }
    return NULL;
}

static int kind_of(const subject *named)
{
    return named->archetype != 0 ? ARCHETYPES : COMPONENTS;
}

static const subject *find(const catalog *schema, const char *name, int kinds)
{
    static const char *const words[] = {"", "component", "archetype", "component or archetype"};
    size_t position;
    if (map_get(&schema->positions, name, &position)) {
        const subject *found = &schema->subjects.items[position];
        if (kind_of(found) & kinds) {
            return found;
        }
        failure_set("%s is %s", name,
                    kinds == COMPONENTS ? "an archetype, not a component"
                                        : "a component, not an archetype");
        return NULL;
    }
    suggestion search = {.wanted = name};
    for (size_t at = 0; at < schema->subjects.count; at++) {
        if (kind_of(&schema->subjects.items[at]) & kinds) {
            suggestion_offer(&search, schema->subjects.items[at].name);
        }
    }
    failure_set("no %s is named %s", words[kinds], QUOTED(name));
    if (!suggestion_hint(&search)) {
        failure_append("; `schema` lists them");
    }
    return NULL;
}

const subject *find_subject(const catalog *schema, const char *name)
{
    return find(schema, name, COMPONENTS | ARCHETYPES);
}

const subject *find_archetype(const catalog *schema, const char *name)
{
    return find(schema, name, ARCHETYPES);
}

const component *find_component(const catalog *schema, const char *name)
{
    const subject *found = find(schema, name, COMPONENTS);
    return found != NULL ? found->components.items[0] : NULL;
}

static const field *fail_unqualified(const catalog *schema, const char *name)
{
    failure_set("%s is not of the form Component.field", QUOTED(name));
    for (size_t at = 0; at < schema->components.count; at++) {
        const component *owner = schema->components.items[at];
        for (size_t each = 0; each < owner->desc.field_count; each++) {
            if (strcmp(owner->fields[each].desc.name, name) == 0 ||
                strcmp(owner->desc.name, name) == 0) {
                failure_append("; did you mean %s?", owner->fields[each].key);
                return NULL;
            }
        }
    }
    return NULL;
}

const field *find_field(const catalog *schema, const char *key)
{
    const char *dot = strrchr(key, '.');
    if (dot == NULL) {
        return fail_unqualified(schema, key);
    }
    char *owner_name = allocated(strndup(key, (size_t)(dot - key)));
    const component *owner = find_component(schema, owner_name);
    free(owner_name);
    if (owner == NULL) {
        return NULL;
    }
    const char *names[ORR_MAX_FIELDS + 1] = {NULL};
    for (size_t at = 0; at < owner->desc.field_count; at++) {
        names[at] = owner->fields[at].desc.name;
    }
    size_t position;
    if (!choose_word("field", dot + 1, names, &position)) {
        failure_prefix("%s", owner->desc.name);
        return NULL;
    }
    return &owner->fields[position];
}

const field *find_assignment(const catalog *schema, char *word, const char **value)
{
    char *equals = strchr(word, '=');
    if (equals == NULL) {
        failure_set("%s is not of the form Component.field=VALUE", QUOTED(word));
        return NULL;
    }
    *equals = '\0';
    *value = equals + 1;
    return find_field(schema, word);
}

bool subject_has(const subject *of, const component *member)
{
    for (size_t at = 0; at < of->components.count; at++) {
        if (of->components.items[at] == member) {
            return true;
        }
    }
    return false;
}

size_t add_member_names(buffer *to, const subject *of)
{
    size_t count = 0;
    for (size_t at = 0; at < of->components.count; at++) {
        const component *member = of->components.items[at];
        if (is_assignable(member)) {
            buffer_format(to, "%s\"%s\"", count++ > 0 ? ", " : "", member->desc.name);
        }
    }
    return count;
}
