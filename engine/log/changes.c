#include "engine/log/changes.h"

#include "base/callback.h"
#include "schema/value.h"
#include "storage/fenced.h"

orr_status orr_teller_prepare(orr_heap *heap, orr_change_teller *teller, const orr_schema *schema)
{
    if (teller->callback == NULL || teller->schema == schema) {
        return ORR_OK;
    }
    size_t field_count = 0;
    for (orr_component id = 1; id < schema->component_limit; id++) {
        field_count += schema->components[id] != NULL
                           ? orr_record_layout(schema->components[id])->field_count
                           : 0;
    }
    orr_component_desc *descs = orr_alloc(heap, schema->component_limit * sizeof *descs +
                                                    field_count * sizeof(orr_field_desc) +
                                                    2 * (size_t)ORR_MAX_COMPONENT_SIZE);
    if (descs == NULL) {
        return ORR_NO_MEMORY;
    }
    orr_field_desc *fields = (orr_field_desc *)(descs + schema->component_limit);
    for (orr_component id = 1; id < schema->component_limit; id++) {
        const orr_record *record = schema->components[id];
        if (record != NULL) {
            descs[id] = orr_record_describe(record);
            descs[id].fields = fields;
            for (uint32_t position = 0; position < descs[id].field_count; position++) {
                *fields++ = orr_record_describe_field(record, position);
            }
        }
    }
    orr_teller_free(teller);
    teller->schema = orr_schema_retain(schema);
    teller->descs = descs;
    teller->values = (uint8_t *)fields;
    return ORR_OK;
}

void orr_teller_free(orr_change_teller *teller)
{
    orr_schema_release(teller->schema);
    orr_free(teller->descs);
}

typedef struct telling {
    orr_change_teller *teller;
    const orr_world *world;
    orr_log_record record;
    const orr_table *table; /* Of the entity that is being told of, or NULL. */
    bool has_told;
} telling;

static bool is_wanted(const telling *told, uint32_t kind, orr_entity entity)
{
    const orr_change_teller *teller = told->teller;
    return teller->callback != NULL &&
           (teller->entity == ORR_NONE || teller->entity == entity || kind == ORR_CHANGE_SCHEMA);
}

/* A value that was written in place may have anything in its padding, and one in a record is not
 * aligned. */
static const void *clean_copy(const orr_record *record, const void *value, uint8_t *room)
{
    if (value == NULL || orr_stored_size(record) == 0) {
        return NULL;
    }
    orr_copy_value(room, value, record->size);
    orr_values_canonicalise(record, room, 1);
    return room;
}

static bool are_equal(const orr_record *record, const void *before, const void *after)
{
    const orr_items a = orr_items_of(record, before);
    const orr_items b = orr_items_of(record, after);
    return a.count == b.count &&
           (a.count == 0 || a.bytes == b.bytes ||
            !orr_value_differs(a.bytes, b.bytes, a.count * orr_record_layout(record)->size));
}

static void tell(telling *told, uint32_t kind, orr_entity entity, orr_component component,
                 const void *before, const void *after)
{
    orr_change_teller *teller = told->teller;
    /* LocalToWorld comes and goes with LocalTransform, and has no stored value. */
    if (!is_wanted(told, kind, entity) || component == ORR_LOCAL_TO_WORLD) {
        return;
    }
    orr_log_change change = ORR_INIT(orr_log_change, .kind = kind, .record = &told->record,
                                     .entity = entity, .component = component);
    if (told->table != NULL) {
        const orr_named_archetype *lasting =
            orr_schema_archetype(teller->schema, told->table->lasting);
        change.lasting = change.before_lasting = lasting != NULL ? lasting->name : NULL;
        change.disabled = told->table->disabled;
    }
    if (component != 0) {
        const orr_record *record = teller->schema->components[component];
        change.desc = change.before_desc = &teller->descs[component];
        change.before = clean_copy(record, before, teller->values);
        change.after = clean_copy(record, after, teller->values + ORR_MAX_COMPONENT_SIZE);
        if (kind == ORR_CHANGE_SET &&
            (change.after == NULL || are_equal(record, change.before, change.after))) {
            return;
        }
    }
    told->has_told = true;
    if (!teller->callback(teller->context, &change)) {
        teller->callback = NULL;
    }
}

static void tell_of_change(telling *told, const orr_write_set *set, const orr_change *change)
{
    const orr_entity entity = change->entity;
    told->table = change->to != NULL ? change->to : change->from;
    if (told->table->disabled != change->from->disabled) {
        tell(told,
             told->table->disabled & ~change->from->disabled ? ORR_CHANGE_DISABLE
                                                             : ORR_CHANGE_ENABLE,
             entity, 0, NULL, NULL);
    }
    if (change->to == NULL) {
        tell(told, ORR_CHANGE_DESTROY, entity, 0, NULL, NULL);
    }
    for (uint32_t at = 0; change->to != change->from && at < change->from->component_count; at++) {
        const orr_component id = change->from->components[at];
        if (change->to == NULL || !orr_table_has(change->to, id)) {
            tell(told, change->to == NULL ? ORR_CHANGE_DESTROY : ORR_CHANGE_REMOVE, entity, id,
                 orr_world_value(told->world, entity, id), NULL);
        }
    }
    for (uint32_t at = 0; change->to != NULL && at < change->to->component_count; at++) {
        const orr_component id = change->to->components[at];
        const orr_staged *staged = orr_change_staged(set, change, id);
        if (staged != NULL) {
            tell(told, staged->added ? ORR_CHANGE_ADD : ORR_CHANGE_SET, entity, id,
                 orr_world_value(told->world, entity, id), staged + 1);
        }
    }
}

static void tell_of_spawns(telling *told, const orr_spawn_group *spawned)
{
    told->table = spawned->table;
    for (size_t row = 0; row < spawned->count; row++) {
        const orr_entity entity = orr_spawned_ids(spawned)[row];
        tell(told, ORR_CHANGE_SPAWN, entity, 0, NULL, NULL);
        for (uint32_t at = 0; at < spawned->table->component_count; at++) {
            tell(told, ORR_CHANGE_SPAWN, entity, spawned->table->components[at], NULL,
                 orr_spawned_cell(spawned, at + 1, row));
        }
        if (spawned->table->disabled != 0) {
            tell(told, ORR_CHANGE_DISABLE, entity, 0, NULL, NULL);
        }
    }
}

static void tell_of_rows(void *context, orr_component_data *component, orr_row_range rows,
                         const uint8_t *values)
{
    telling *told = context;
    told->table = orr_world_table_at(told->world, rows.first);
    for (uint32_t row = 0; row < rows.count; row++) {
        tell(told, ORR_CHANGE_SET, *orr_world_ids_at(told->world, rows.first + row),
             component->record->id, orr_column_at(&component->values, rows.first + row),
             values + (size_t)row * component->values.size);
    }
}

static void tell_of_commit(telling *told, const orr_write_set *set)
{
    for (size_t at = 0; at < set->changes.count; at++) {
        tell_of_change(told, set, &set->changes.items[at]);
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        tell_of_spawns(told, &set->spawned.items[group]);
    }
    told->table = NULL;
    if (!told->has_told && told->record.note[0] != '\0') {
        tell(told, ORR_CHANGE_NOTE, ORR_NONE, 0, NULL, NULL);
    }
}

void orr_tell_changes(orr_change_teller *teller, const orr_replay *replay, const orr_world *world)
{
    if (teller->callback == NULL) {
        return;
    }
    ORR_ASSERT(teller->schema == orr_world_schema(world));
    telling told = {teller, world, .record = orr_record_describe_stored(replay->record)};
    orr_callback_scope scope = {.heap = world->heap, .name = "a callback for the changes of a log"};
    orr_callback_enter(&scope);
    if (teller->record_callback != NULL &&
        !teller->record_callback(teller->context, &told.record)) {
        teller->callback = NULL;
    } else if (replay->record->kind == ORR_RECORD_COMMIT) {
        tell_of_commit(&told, &replay->set);
    } else if (orr_record_stores_in_place(replay->record)) {
        orr_fenced_visit(&replay->fenced, world, tell_of_rows, &told);
    } else if (replay->schema != NULL && (teller->entity == ORR_NONE || replay->next != NULL)) {
        /* A migration may change any entity, so it is news whichever one is asked for. */
        tell(&told, ORR_CHANGE_SCHEMA, ORR_NONE, 0, NULL, NULL);
    }
    orr_callback_leave(&scope);
}
