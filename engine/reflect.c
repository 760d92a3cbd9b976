/* Reading the schema back. */
#include "base/sized.h"
#include "engine/database.h"
#include "schema/send_rules.h"

orr_status orr_component_find(orr_db *db, const char *name, orr_component *component)
{
    ORR_REQUIRE(db);
    ORR_REQUIRE(name);
    ORR_REQUIRE(component);
    const orr_record *record = orr_schema_find_component(orr_db_schema(db), name);
    if (record == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "no component is named %.*s", ORR_MAX_NAME, name);
    }
    *component = record->id;
    return ORR_OK;
}

orr_status orr_archetype_find(orr_db *db, const char *name, orr_archetype *archetype)
{
    ORR_REQUIRE(db);
    ORR_REQUIRE(name);
    ORR_REQUIRE(archetype);
    const orr_named_archetype *named = orr_schema_find_archetype(orr_db_schema(db), name);
    if (named == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "no archetype is named %.*s", ORR_MAX_NAME, name);
    }
    *archetype = named->id;
    return ORR_OK;
}

orr_component orr_component_next(orr_db *db, orr_component after)
{
    const orr_schema *schema = db != NULL ? orr_db_schema(db) : NULL;
    for (uint64_t id = (uint64_t)after + 1; schema != NULL && id < schema->component_limit; id++) {
        if (schema->components[id] != NULL) {
            return (orr_component)id;
        }
    }
    return 0;
}

orr_archetype orr_archetype_next(orr_db *db, orr_archetype after)
{
    const orr_schema *schema = db != NULL ? orr_db_schema(db) : NULL;
    for (uint64_t id = (uint64_t)after + 1; schema != NULL && id < schema->archetype_limit; id++) {
        if (schema->archetypes[id] != NULL) {
            return (orr_archetype)id;
        }
    }
    return 0;
}

orr_status orr_component_describe(orr_db *db, orr_component component, orr_component_desc *desc)
{
    const orr_record *record;
    ORR_REQUIRE(db);
    ORR_REQUIRE(desc);
    ORR_TRY(orr_find_record(orr_db_schema(db), component, &record));
    const orr_component_desc ours = orr_record_describe(record);
    return ORR_SIZED_WRITE(orr_component_desc, desc, &ours);
}

orr_status orr_field_describe(orr_db *db, orr_component component, size_t position,
                              orr_field_desc *desc)
{
    const orr_record *record;
    ORR_REQUIRE(db);
    ORR_REQUIRE(desc);
    ORR_TRY(orr_find_record(orr_db_schema(db), component, &record));
    record = orr_record_layout(record);
    if (position >= record->field_count) {
        return ORR_FAIL(ORR_NOT_FOUND, "%s has %u fields, so none at position %zu", record->name,
                        record->field_count, position);
    }
    const orr_field_desc ours = orr_record_describe_field(record, position);
    return ORR_SIZED_WRITE(orr_field_desc, desc, &ours);
}

orr_status orr_archetype_describe(orr_db *db, orr_archetype archetype, orr_archetype_desc *desc)
{
    const orr_named_archetype *named;
    ORR_REQUIRE(db);
    ORR_REQUIRE(desc);
    ORR_TRY(orr_find_named(orr_db_schema(db), archetype, &named));
    const orr_archetype_desc ours = orr_named_archetype_describe(named);
    return ORR_SIZED_WRITE(orr_archetype_desc, desc, &ours);
}

orr_status orr_get_send_rules(orr_db *db, const orr_send_rule **rules, size_t *count)
{
    ORR_REQUIRE(db);
    ORR_REQUIRE(rules);
    ORR_REQUIRE(count);
    const orr_send_span all = orr_schema_send_rules(orr_db_schema(db));
    *rules = all.items;
    *count = all.count;
    return ORR_OK;
}

orr_status orr_visit_revisions(orr_db *db, orr_revision_fn *callback, void *context)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(callback);
    orr_callback_scope scope = {.heap = &db->heap, .name = "the callback of orr_visit_revisions()"};
    orr_callback_enter(&scope);
    const orr_status status =
        orr_catalog_history(db->schemas.catalog, orr_db_schema(db), callback, context);
    orr_callback_leave(&scope);
    return status;
}
