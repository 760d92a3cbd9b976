#include "schema/schema.h"

#include "schema/name.h"

#include <string.h>

static orr_status add_built_ins(orr_heap *heap, orr_schema *schema)
{
    const orr_transform at_rest = ORR_TRANSFORM_AT(0, 0, 0);
    const orr_matrix identity = {{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}};
    const orr_field_desc transform[] = {
        ORR_FIELD(orr_transform, position, ORR_VEC3F),
        ORR_FIELD(orr_transform, scale, ORR_F32, .default_value = &at_rest.scale),
        ORR_FIELD(orr_transform, rotation, ORR_QUATF, .default_value = at_rest.rotation)};
    const orr_field_desc matrix =
        ORR_INIT(orr_field_desc, .name = "matrix", .type = ORR_MAT4F, .default_value = &identity);
    const orr_field_desc link = ORR_INIT(orr_field_desc, .name = "entity", .type = ORR_ENTITY);
    const orr_component_desc descs[] = {
        [ORR_LOCAL_TRANSFORM] = {.name = "LocalTransform",
                                 .storage = ORR_SINGLE_VERSION,
                                 .fields = transform,
                                 .field_count = ORR_COUNT_OF(transform)},
        [ORR_LOCAL_TO_WORLD] = {.name = "LocalToWorld",
                                .storage = ORR_TRANSIENT,
                                .fields = &matrix,
                                .field_count = 1},
        [ORR_PARENT] = {.name = "Parent", .fields = &link, .field_count = 1}};
    for (orr_component id = 1; id < ORR_FIRST_OWN_COMPONENT; id++) {
        ORR_TRY(orr_record_make(heap, &descs[id], id, &schema->components[id]));
    }
    return ORR_OK;
}

orr_status orr_schema_start(orr_heap *heap, const orr_schema *earlier, uint32_t component_limit,
                            uint32_t archetype_limit, orr_schema **schema)
{
    const size_t slots = (size_t)component_limit + archetype_limit;
    orr_schema *made = orr_alloc_zeroed(heap, sizeof *made + slots * sizeof(void *));
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    atomic_init(&made->references, 1);
    made->generation = earlier != NULL ? earlier->generation + 1 : 1;
    made->component_limit = component_limit;
    made->archetype_limit = archetype_limit;
    made->unpinned_from = component_limit;
    made->components = (const orr_record **)(made + 1);
    made->archetypes = (const orr_named_archetype **)(made->components + component_limit);
    for (orr_component id = 1; earlier != NULL && id < ORR_FIRST_OWN_COMPONENT; id++) {
        made->components[id] = orr_record_retain(earlier->components[id]);
    }
    const orr_status status = earlier != NULL ? ORR_OK : add_built_ins(heap, made);
    if (status != ORR_OK) {
        orr_schema_release(made);
        return status;
    }
    *schema = made;
    return ORR_OK;
}

orr_status orr_schema_initial(orr_heap *heap, const orr_schema **schema)
{
    orr_schema *made;
    ORR_TRY(orr_schema_start(heap, NULL, ORR_FIRST_OWN_COMPONENT, 1, &made));
    *schema = made;
    return ORR_OK;
}

const orr_schema *orr_schema_retain(const orr_schema *schema)
{
    if (schema != NULL) {
        atomic_fetch_add(&((orr_schema *)schema)->references, 1);
    }
    return schema;
}

const orr_send_rules *orr_send_rules_retain(const orr_send_rules *rules)
{
    atomic_fetch_add(&((orr_send_rules *)rules)->references, 1);
    return rules;
}

static void release_send_rules(const orr_send_rules *rules)
{
    orr_send_rules *owned = (orr_send_rules *)rules;
    if (owned != NULL && atomic_fetch_sub(&owned->references, 1) == 1) {
        orr_free(owned);
    }
}

void orr_schema_release(const orr_schema *schema)
{
    orr_schema *owned = (orr_schema *)schema;
    if (owned == NULL || atomic_fetch_sub(&owned->references, 1) > 1) {
        return;
    }
    for (orr_component id = 1; id < owned->component_limit; id++) {
        orr_record_release(owned->components[id]);
    }
    for (orr_archetype id = 1; id < owned->archetype_limit; id++) {
        orr_named_archetype_release(owned->archetypes[id]);
    }
    release_send_rules(owned->send_rules);
    orr_free(owned);
}

const orr_record *orr_schema_find_component(const orr_schema *schema, const char *name)
{
    for (orr_component id = 1; id < schema->component_limit; id++) {
        if (schema->components[id] != NULL && strcmp(schema->components[id]->name, name) == 0) {
            return schema->components[id];
        }
    }
    return NULL;
}

const orr_named_archetype *orr_schema_find_archetype(const orr_schema *schema, const char *name)
{
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        if (schema->archetypes[id] != NULL && strcmp(schema->archetypes[id]->name, name) == 0) {
            return schema->archetypes[id];
        }
    }
    return NULL;
}

bool orr_named_archetype_matches(const orr_named_archetype *archetype, const orr_bitset *components,
                                 orr_archetype lasting)
{
    if (archetype->is_lasting || lasting != 0) {
        return lasting == archetype->id;
    }
    orr_bitset own = *components;
    orr_bitset_remove(&own, ORR_PARENT);
    return orr_bitset_equal(&archetype->components, &own);
}

const orr_named_archetype *orr_schema_archetype_of(const orr_schema *schema,
                                                   const orr_bitset *components,
                                                   orr_archetype lasting)
{
    if (lasting != 0) {
        return schema->archetypes[lasting];
    }
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        const orr_named_archetype *archetype = schema->archetypes[id];
        if (archetype != NULL && orr_named_archetype_matches(archetype, components, 0)) {
            return archetype;
        }
    }
    return NULL;
}

bool orr_schema_passes_over(const orr_schema *schema, const orr_named_archetype *archetype,
                            const orr_bitset *components, orr_archetype lasting)
{
    if (archetype->is_lasting || lasting != 0 ||
        !orr_bitset_contains(components, &archetype->components) ||
        orr_named_archetype_matches(archetype, components, 0)) {
        return false;
    }
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        const orr_named_archetype *larger = schema->archetypes[id];
        if (larger != NULL && !larger->is_lasting &&
            larger->component_count > archetype->component_count &&
            orr_bitset_contains(&larger->components, &archetype->components) &&
            orr_bitset_contains(components, &larger->components)) {
            return false;
        }
    }
    return true;
}

const orr_named_archetype *orr_schema_sole_passer(const orr_schema *schema,
                                                  const orr_bitset *components,
                                                  orr_archetype lasting)
{
    const orr_named_archetype *passer = NULL;
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        const orr_named_archetype *archetype = schema->archetypes[id];
        if (archetype != NULL && orr_schema_passes_over(schema, archetype, components, lasting)) {
            if (passer != NULL) {
                return NULL;
            }
            passer = archetype;
        }
    }
    return passer;
}

orr_archetype_desc orr_named_archetype_describe(const orr_named_archetype *archetype)
{
    return ORR_INIT(orr_archetype_desc, .name = archetype->name,
                    .components = archetype->component_names,
                    .component_count = archetype->component_count,
                    .flags = archetype->is_lasting ? ORR_ARCHETYPE_LASTING : 0,
                    .revision = archetype->revision);
}

static orr_status complete_set(const orr_schema *schema, const char *name, orr_bitset *set)
{
    if (orr_bitset_has(set, ORR_PARENT)) {
        return ORR_FAIL(ORR_INVALID, "archetype %s cannot list Parent, which reparenting sets",
                        name);
    }
    if (orr_bitset_has(set, ORR_LOCAL_TRANSFORM)) {
        orr_bitset_add(set, ORR_LOCAL_TO_WORLD);
    } else if (orr_bitset_has(set, ORR_LOCAL_TO_WORLD)) {
        return ORR_FAIL(ORR_INVALID, "archetype %s has LocalToWorld without LocalTransform", name);
    }
    ORR_BITSET_EACH (component, set) {
        if (orr_schema_component(schema, component) == NULL) {
            return ORR_FAIL(ORR_NOT_FOUND, "archetype %s has the unknown component %u", name,
                            component);
        }
    }
    return ORR_OK;
}

orr_status orr_named_archetype_make(orr_heap *heap, const orr_schema *schema,
                                    const orr_archetype_desc *desc, orr_archetype id,
                                    const orr_bitset *components,
                                    const orr_named_archetype **archetype)
{
    orr_bitset set = *components;
    const char *name = desc->name;
    ORR_TRY(orr_name_check(ORR_NAME_ARCHETYPE, name));
    ORR_TRY(orr_check_flags(desc->flags, ORR_ARCHETYPE_LASTING, name));
    ORR_TRY(complete_set(schema, name, &set));
    uint32_t count = 0;
    size_t names_size = 0;
    ORR_BITSET_EACH (component, &set) {
        count++;
        names_size += sizeof(char *) + strlen(schema->components[component]->name) + 1;
    }
    orr_named_archetype *made = orr_alloc_zeroed(heap, sizeof *made + names_size);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    /* The names are copies, since the archetype may outlive this revision of its components. */
    const char **names = (const char **)(made + 1);
    char *text = (char *)(names + count);
    atomic_init(&made->references, 1);
    orr_name_copy(made->name, name);
    made->id = id;
    made->revision = ORR_MAX(desc->revision, 1);
    made->is_lasting = desc->flags & ORR_ARCHETYPE_LASTING;
    made->component_count = count;
    made->components = set;
    made->component_names = names;
    ORR_BITSET_EACH (component, &set) {
        *names++ = text;
        text = stpcpy(text, schema->components[component]->name) + 1;
    }
    *archetype = made;
    return ORR_OK;
}

const orr_named_archetype *orr_named_archetype_retain(const orr_named_archetype *archetype)
{
    if (archetype != NULL) {
        atomic_fetch_add(&((orr_named_archetype *)archetype)->references, 1);
    }
    return archetype;
}

void orr_named_archetype_release(const orr_named_archetype *archetype)
{
    orr_named_archetype *owned = (orr_named_archetype *)archetype;
    if (owned != NULL && atomic_fetch_sub(&owned->references, 1) == 1) {
        orr_free(owned);
    }
}

bool orr_schema_extends(const orr_schema *schema, const orr_schema *earlier)
{
    bool extends = schema->component_limit >= earlier->component_limit &&
                   schema->archetype_limit >= earlier->archetype_limit;
    for (orr_component id = 1; extends && id < earlier->component_limit; id++) {
        extends =
            earlier->components[id] == NULL || earlier->components[id] == schema->components[id];
    }
    for (orr_archetype id = 1; extends && id < earlier->archetype_limit; id++) {
        extends =
            earlier->archetypes[id] == NULL || earlier->archetypes[id] == schema->archetypes[id];
    }
    return extends;
}

bool orr_named_archetypes_equal(const orr_named_archetype *a, const orr_named_archetype *b)
{
    bool are_equal = strcmp(a->name, b->name) == 0 && a->revision == b->revision &&
                     a->is_lasting == b->is_lasting &&
                     orr_bitset_equal(&a->components, &b->components);
    for (uint32_t at = 0; are_equal && at < a->component_count; at++) {
        are_equal = strcmp(a->component_names[at], b->component_names[at]) == 0;
    }
    return are_equal;
}

bool orr_record_has_options(const orr_record *record)
{
    return record->item != NULL || record->is_pinned || record->renamed_from[0] != '\0' ||
           record->rule_count + record->declared_count > 0;
}
