/* Reading the in-place changes that a fence has stored. */
#include "storage/fenced.h"

#include <inttypes.h>

enum { PREFETCH_AHEAD = 16 };

typedef struct entry_reader {
    const orr_world *world;
    orr_byte_reader in;
    orr_fenced_fn *callback;
    void *context;
    orr_component_data *component;
    size_t count;
    orr_fenced_reading *making; /* NULL once the entries have been checked. */
} entry_reader;

static orr_status cut_short(void)
{
    return ORR_FAIL(ORR_CORRUPT, "a fence's changes are cut short");
}

static orr_status find_row(const entry_reader *reader, orr_entity entity, uint32_t *location)
{
    *location = orr_world_find(reader->world, entity);
    if (orr_column_find(&reader->component->values, *location) == NULL) {
        return ORR_FAIL(ORR_CORRUPT, "a fence writes %s, which entity %" PRIu64 " lacks",
                        reader->component->record->name, entity);
    }
    return ORR_OK;
}

static orr_status read_rows(entry_reader *reader)
{
    const size_t stride = sizeof(orr_entity) + reader->component->values.size;
    const uint8_t *row = orr_take(&reader->in, reader->count * stride);
    if (row == NULL) {
        return cut_short();
    }
    for (size_t left = reader->count; left > 0; left--, row += stride) {
        uint32_t location;
        if (left > PREFETCH_AHEAD) {
            orr_slots_prefetch(&reader->world->slots, orr_entity_at(row + PREFETCH_AHEAD * stride));
        }
        ORR_TRY(find_row(reader, orr_entity_at(row), &location));
        if (reader->callback != NULL) {
            reader->callback(reader->context, reader->component, (orr_row_range){location, 1},
                             row + sizeof(orr_entity));
        }
    }
    return ORR_OK;
}

/* The same records leave rows in the same order. The two ids make sure of it. */
static orr_status read_run(entry_reader *reader)
{
    const orr_world *world = reader->world;
    const size_t size = reader->component->values.size;
    const orr_entity first = orr_take_u64(&reader->in);
    const orr_entity last = orr_take_u64(&reader->in);
    const uint8_t *values = orr_take(&reader->in, reader->count * size);
    uint32_t location;
    if (values == NULL) {
        return cut_short();
    }
    ORR_TRY(find_row(reader, first, &location));
    const orr_table *table = orr_world_table_at(world, location);
    size_t position = orr_world_position(world, location);
    const size_t end = position + reader->count;
    if (end > table->count ||
        *orr_world_ids_at(world, orr_table_location(table, end - 1)) != last) {
        return ORR_FAIL(ORR_CORRUPT,
                        "a fence writes %zu rows from entity %" PRIu64 " to %" PRIu64
                        ", which are not in that order",
                        reader->count, first, last);
    }
    while (reader->callback != NULL && position < end) {
        const orr_row_range rows = orr_table_range(table, position, end);
        reader->callback(reader->context, reader->component, rows, values);
        values += rows.count * size;
        position += rows.count;
    }
    return ORR_OK;
}

static orr_status read_lists(entry_reader *reader)
{
    const orr_world *world = reader->world;
    const orr_record *record = reader->component->record;
    for (size_t left = reader->count; left > 0; left--) {
        orr_fenced_list made = {.component = reader->component};
        const orr_entity entity = orr_take_u64(&reader->in);
        if (reader->making == NULL) {
            orr_skip_list_change(&reader->in, record);
            continue;
        }
        ORR_TRY(find_row(reader, entity, &made.location));
        ORR_TRY(ORR_VEC_RESERVE(world->heap, &reader->making->lists, 1));
        ORR_TRY(orr_take_list_change(
            &reader->in, world->lists, record,
            orr_list_at(orr_column_at(&made.component->values, made.location)), &made.list));
        ORR_VEC_PUSH(&reader->making->lists, made);
    }
    return ORR_OK;
}

static bool is_well_formed(const orr_record *record, orr_fenced_entry entry)
{
    if (record == NULL || record->storage != ORR_SINGLE_VERSION || record->size == 0 ||
        entry.count == 0) {
        return false;
    }
    return record->item != NULL ? entry.kind == ORR_FENCED_LISTS
                                : entry.kind == ORR_FENCED_ROWS || entry.kind == ORR_FENCED_RUN;
}

static orr_status read_entries(entry_reader *reader)
{
    while (reader->in.left > 0) {
        orr_fenced_entry entry;
        orr_take_into(&reader->in, &entry, sizeof entry);
        const orr_record *record =
            orr_schema_component(orr_world_schema(reader->world), entry.component);
        if (!is_well_formed(record, entry)) {
            return ORR_FAIL(ORR_CORRUPT,
                            "a fence has a malformed entry, of kind %u for component %u",
                            entry.kind, entry.component);
        }
        reader->component = reader->world->components[entry.component];
        reader->count = entry.count;
        ORR_TRY(entry.kind == ORR_FENCED_ROWS  ? read_rows(reader)
                : entry.kind == ORR_FENCED_RUN ? read_run(reader)
                                               : read_lists(reader));
        if (reader->making != NULL && entry.kind == ORR_FENCED_RUN) {
            reader->making->run_bytes += reader->count * record->size;
        }
    }
    return ORR_OK;
}

orr_status orr_fenced_prepare(orr_fenced_reading *reading, const orr_world *world,
                              orr_byte_reader in)
{
    reading->entries = in;
    return read_entries(&(entry_reader){world, in, .making = reading});
}

void orr_fenced_visit(const orr_fenced_reading *reading, const orr_world *world,
                      orr_fenced_fn *callback, void *context)
{
    const orr_status status =
        read_entries(&(entry_reader){world, reading->entries, callback, .context = context});
    ORR_ASSERT(status == ORR_OK);
    for (size_t at = 0; at < reading->lists.count; at++) {
        const orr_fenced_list *one = &reading->lists.items[at];
        callback(context, one->component, (orr_row_range){one->location, 1},
                 (const uint8_t *)&one->list);
    }
}

void orr_fenced_reading_free(orr_fenced_reading *reading)
{
    for (size_t at = 0; at < reading->lists.count; at++) {
        orr_block_release(reading->lists.items[at].list.items);
    }
    ORR_VEC_FREE(&reading->lists);
    reading->run_bytes = 0;
}
