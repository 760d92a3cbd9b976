#include "storage/migrate.h"

#include "storage/fenced.h"
#include "storage/rows/reference_index.h"

#include <inttypes.h>

enum { ROWS_BETWEEN_REPORTS = 16384 };

typedef struct migration {
    const orr_plan *plan;
    const orr_world *from;
    orr_world *to;
    uint64_t stamp;
    size_t reported; /* Entities that the caller knows to be done. */
} migration;

orr_status orr_migration_review(const orr_plan *plan, const orr_world *world)
{
    const size_t count = world->tables.count;
    orr_population *populations = ORR_NEW_ARRAY(plan->heap, orr_population, count + 1);
    if (populations == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t at = 0; at < count; at++) {
        const orr_table *table = world->tables.items[at];
        populations[at] = (orr_population){orr_table_signature(table), table->count};
    }
    const orr_status status = orr_plan_review(plan, populations, count);
    orr_free(populations);
    return status;
}

static orr_status report(migration *work)
{
    const orr_schema_desc *desc = &work->plan->desc;
    work->reported = work->to->entity_count;
    if (desc->progress != NULL &&
        !desc->progress(desc->context, work->reported, work->from->entity_count)) {
        return ORR_FAIL(ORR_CANCELLED, "the migration was cancelled, and nothing has changed");
    }
    return ORR_OK;
}

/* Makes one value of the new world, of which either record may be a list. A list that it gives has
 * a reference. */
static orr_status carry_value(const migration *work, orr_component id, orr_entity entity,
                              const void *in, void *out)
{
    const orr_converter *converter = work->plan->converters[id];
    const orr_record *record = work->to->components[id]->record;
    if (record->item == NULL) {
        if (converter == NULL) {
            memcpy(out, in, record->size);
        }
        return converter != NULL ? orr_convert_items(converter, entity, in, out) : ORR_OK;
    }
    orr_list list;
    ORR_TRY(converter != NULL
                ? orr_list_convert(work->to->lists, converter, entity, in, &list)
                : orr_list_make(work->to->lists, record, orr_items_of(record, in), &list));
    memcpy(out, &list, sizeof list);
    return ORR_OK;
}

static orr_status carry_values(const migration *work, orr_component id, const orr_entity *entities,
                               const uint8_t *in, uint8_t *out, size_t count)
{
    const orr_record *from = work->from->components[id]->record;
    const orr_record *to = work->to->components[id]->record;
    if (from->item != NULL || to->item != NULL) {
        for (size_t row = 0; row < count; row++) {
            ORR_TRY(
                carry_value(work, id, entities[row], in + row * from->size, out + row * to->size));
        }
    } else if (from != to) {
        ORR_TRY(orr_convert(work->plan->converters[id], entities, in, out, count));
    } else {
        memcpy(out, in, count * to->size);
    }
    /* A new rule, or a callback, may meet an id that is dead. Both worlds have the same alive. */
    for (size_t row = 0; to->rule_count > 0 && row < count; row++) {
        void *value = out + row * to->size;
        ORR_TRY(orr_value_dangles(work->from, to, value)
                    ? orr_value_clear_dead(work->from, to, value)
                    : ORR_OK);
    }
    return ORR_OK;
}

/* Appends `rows` of the old table, which fit in one chunk of the new. */
static orr_status copy_rows(migration *work, const orr_table *old, orr_row_range rows,
                            orr_table *table)
{
    const size_t start = table->count;
    const orr_entity *entities = orr_world_ids_at(work->from, rows.first);
    orr_world_append(work->to, table, entities, rows.count, work->stamp);
    for (uint32_t at = 0; at < table->component_count; at++) {
        const orr_component id = table->components[at];
        const orr_component_data *component = work->to->components[id];
        if (!orr_table_has(old, id)) {
            orr_table_fill(table, &component->values, start, table->count,
                           component->record->defaults);
            continue;
        }
        const void *in = orr_column_at(&work->from->components[id]->values, rows.first);
        void *out = orr_column_at(&component->values, orr_table_location(table, start));
        ORR_TRY(carry_values(work, id, entities, in, out, rows.count));
    }
    return ORR_OK;
}

static orr_status copy_table(migration *work, const orr_table *old)
{
    const orr_signature before = orr_table_signature(old);
    const orr_signature after = orr_plan_map(work->plan, &before);
    orr_table *table;
    ORR_TRY(orr_world_table(work->to, &after, &table));
    ORR_TRY(orr_world_reserve(work->to, table, old->count));
    for (size_t position = 0; position < old->count;) {
        if (work->to->entity_count - work->reported >= ROWS_BETWEEN_REPORTS) {
            ORR_TRY(report(work));
        }
        orr_row_range rows = orr_table_range(old, position, old->count);
        rows.count = orr_table_range(table, table->count, table->count + rows.count).count;
        ORR_TRY(copy_rows(work, old, rows, table));
        position += rows.count;
    }
    return ORR_OK;
}

orr_status orr_migration_copy(const orr_plan *plan, orr_world *from, orr_world *to)
{
    migration work = {plan, from, to, orr_world_stamp(to), 0};
    ORR_TRY(report(&work));
    ORR_TRY(orr_ids_copy(to->heap, &from->allocator, &to->allocator));
    ORR_TRY(
        orr_slots_reserve(to->heap, &to->slots, to->allocator.bounds.slots, from->entity_count));
    orr_table_list tables = {0};
    orr_status status = orr_world_list_tables(from, &tables);
    for (size_t at = 0; at < tables.count && status == ORR_OK; at++) {
        status = copy_table(&work, tables.items[at]);
    }
    ORR_VEC_FREE(&tables);
    return status == ORR_OK && from->entity_count > 0 ? report(&work) : status;
}

static void copy_fenced_row(const migration *work, orr_component id, uint32_t row)
{
    const orr_component_data *old = work->from->components[id];
    orr_component_data *component = work->to->components[id];
    const orr_entity *entity = orr_world_ids_at(work->from, row);
    const uint32_t location = orr_world_find(work->to, *entity);
    const void *in = orr_column_at(old->fenced, row);
    void *out = orr_column_find(component->fenced, location);
    if (out == NULL || !orr_value_differs(in, orr_column_at(&old->values, row), old->values.size)) {
        return;
    }
    const void *shared = component->record->item != NULL ? orr_list_at(out).items : NULL;
    if (carry_value(work, id, *entity, in, out) == ORR_OK) {
        orr_block_release(shared);
    } else {
        /* The caller has since overwritten that value, so it may not refuse the migration. */
        memcpy(out, orr_column_at(&component->values, location), component->values.size);
    }
    orr_column_stamp(&component->values, location, work->stamp);
    component->written_in_place = work->stamp;
}

void orr_migration_copy_fenced(const orr_plan *plan, const orr_world *from, orr_world *to)
{
    orr_fenced_start(to);
    const migration work = {plan, from, to, orr_world_stamp(to), 0};
    for (orr_component id = 1; id < plan->current->component_limit; id++) {
        const orr_component_data *old = from->components[id];
        if (old == NULL || old->fenced == NULL || old->written_in_place <= from->fenced_at ||
            to->components[id] == NULL || to->components[id]->fenced == NULL) {
            continue;
        }
        for (size_t at = 0; at < old->tables.count; at++) {
            const orr_table *table = old->tables.items[at];
            for (size_t position = 0; position < table->count; position++) {
                copy_fenced_row(&work, id, orr_table_location(table, position));
            }
        }
    }
}

orr_status orr_migration_check_keys(const orr_world *world)
{
    orr_entity pair[2];
    const orr_index *index = orr_world_find_duplicate(world, pair);
    if (index != NULL) {
        return ORR_FAIL(ORR_DUPLICATE,
                        "%s.%s is unique, but after the migration entities %" PRIu64 " and %" PRIu64
                        " would have the same value",
                        index->record->name, index->key->name, pair[0], pair[1]);
    }
    return ORR_OK;
}
