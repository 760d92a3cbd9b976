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
    for (size_t at = 0; at < desc.field_count; at++) {
        if (fields[at].on_destroy != 0) {
            LIST_ADD(&schema->ruled_fields, &made->record->fields[at]);
        }
    }
    subject alone = {.name = desc.name};
    LIST_ADD(&alone.components, made);
    add_subject(schema, alone);
    return true;
}

static bool load_archetype(catalog *schema, orr_db *db, orr_archetype id)
{
    orr_archetype_desc desc = ORR_INIT(orr_archetype_desc);
    TRY(succeeded(orr_archetype_describe(db, id, &desc)));
    subject named = {.name = desc.name,
                     .archetype = id,
                     .is_lasting = (desc.flags & ORR_ARCHETYPE_LASTING) != 0,
                     .revision = desc.revision};
    for (size_t at = 0, position; at < desc.component_count; at++) {
        if (map_get(&schema->positions, desc.components[at], &position)) {
            LIST_ADD(&named.components, schema->components.items[position]);
        }
    }
    add_subject(schema, named);
    return true;
}

static bool load_send_rules(catalog *schema, orr_db *db)
{
    TRY(succeeded(orr_get_send_rules(db, &schema->send_rules, &schema->send_rule_count)));
    for (size_t at = 0; at < schema->send_rule_count; at++) {
        if (schema->send_rules[at].field == NULL) {
            map_put(&schema->send_positions, schema->send_rules[at].component, at);
        }
    }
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
    return load_send_rules(schema, db);
}

void catalog_free(catalog *schema)
{
    free(schema->components.items);
    free(schema->subjects.items);
    free(schema->ruled_fields.items);
    map_free(&schema->positions);
    map_free(&schema->send_positions);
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

const subject *catalog_archetype(const catalog *schema, orr_archetype id)
{
    for (size_t at = schema->components.count; id != 0 && at < schema->subjects.count; at++) {
        if (schema->subjects.items[at].archetype == id) {
            return &schema->subjects.items[at];
        }
    }
    return NULL;
}

const orr_send_rule *catalog_send_rule(const catalog *schema, const component *of,
                                       const char *field_name)
{
    const orr_send_rule *rules = schema->send_rules;
    size_t at;
    if (!map_get(&schema->send_positions, of->desc.name, &at)) {
        return NULL;
    }
    if (field_name == NULL) {
        return &rules[at];
    }
    while (++at < schema->send_rule_count && rules[at].field != NULL) {
        if (strcmp(rules[at].field, field_name) == 0) {
            return &rules[at];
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

const component *find_list(const catalog *schema, const char *name)
{
    const component *found = find_component(schema, name);
    if (found != NULL && !is_list(found)) {
        failure_set("%s is not a list", name);
        return NULL;
    }
    return found;
}

static const field *fail_unqualified(const catalog *schema, const char *name)
{
    suggestion lists = {.wanted = name};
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
        if (is_list(owner)) {
            suggestion_offer(&lists, owner->desc.name);
        }
    }
    suggestion_hint(&lists);
    return NULL;
}

/* The component that is named before `dot`. */
static const component *find_owner(const catalog *schema, const char *key, const char *dot)
{
    char *name = allocated(strndup(key, (size_t)(dot - key)));
    const component *owner = find_component(schema, name);
    free(name);
    return owner;
}

const field *find_field(const catalog *schema, const char *key)
{
    size_t position;
    if (map_get(&schema->positions, key, &position) && position < schema->components.count &&
        is_list(schema->components.items[position])) {
        return schema->components.items[position]->fields;
    }
    const char *dot = strrchr(key, '.');
    if (dot == NULL) {
        return fail_unqualified(schema, key);
    }
    const component *owner = find_owner(schema, key, dot);
    if (owner == NULL) {
        return NULL;
    }
    if (is_list(owner)) {
        failure_set("%s is a list, which is named whole, as %s", owner->desc.name,
                    owner->desc.name);
        return NULL;
    }
    const char *names[ORR_MAX_FIELDS + 1];
    list_field_names(owner, names);
    if (!choose_word("field", dot + 1, names, &position)) {
        failure_prefix("%s", owner->desc.name);
        return NULL;
    }
    return &owner->fields[position];
}

const key_index *find_index(const catalog *schema, const char *key)
{
    const char *dot = strrchr(key, '.');
    const component *owner =
        dot != NULL ? find_owner(schema, key, dot) : find_component(schema, key);
    if (owner == NULL) {
        return NULL;
    }
    failure_set("%s is no index; %s has", QUOTED(key), owner->desc.name);
    for (size_t at = 0; at < owner->index_count; at++) {
        if (strcmp(owner->indexes[at].key, key) == 0) {
            return &owner->indexes[at];
        }
        failure_append("%s %s", at > 0 ? "," : "", owner->indexes[at].key);
    }
    failure_append("%s", owner->index_count == 0 ? " none" : "");
    return NULL;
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

void add_index_fields(buffer *to, const orr_index_desc *index)
{
    for (size_t at = 0; at < index->field_count; at++) {
        buffer_format(to, "%s\"%s\"", at > 0 ? ", " : "", index->fields[at]);
    }
}
