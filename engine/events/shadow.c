#include "engine/events/shadow.h"

/* Commits note the rows of a versioned component that they write, up to this share of them. Past
 * it, comparing whole chunks is about as fast. */
enum { LEAST_NOTED = 256, ROWS_PER_NOTED = 16 };

static bool holds_lists(const orr_shadow_column *column)
{
    return column->values != NULL && column->component->record->item != NULL;
}

orr_shadow_column *orr_shadow_column_of(orr_shadow_table *table, orr_component component)
{
    uint32_t low = 0;
    uint32_t high = orr_table_has(table->table, component) ? table->column_count : 0;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        const orr_component found = table->columns[middle].component->record->id;
        if (found == component) {
            return &table->columns[middle];
        }
        low = found < component ? middle + 1 : low;
        high = found < component ? high : middle;
    }
    return NULL;
}

static void drop_rows_from(orr_shadow_table *table, size_t count)
{
    for (uint32_t at = 0; at < table->column_count; at++) {
        const orr_shadow_column *column = &table->columns[at];
        for (size_t row = count; holds_lists(column) && row < table->count; row++) {
            orr_block_release(((const orr_list *)column->values)[row].items);
        }
    }
    table->count = ORR_MIN(count, table->count);
}

static orr_status set_capacity(orr_heap *heap, orr_shadow_table *table, size_t capacity)
{
    /* If only some of the arrays change, this is what all of them have. */
    table->capacity = ORR_MIN(table->capacity, capacity);
    orr_entity *ids = orr_realloc(heap, table->ids, capacity * sizeof *ids);
    if (ids == NULL) {
        return ORR_NO_MEMORY;
    }
    table->ids = ids;
    for (uint32_t at = 0; at < table->column_count; at++) {
        orr_shadow_column *column = &table->columns[at];
        const size_t size = column->component->values.size;
        uint8_t *values = size > 0 ? orr_realloc(heap, column->values, capacity * size) : NULL;
        if (size > 0 && values == NULL) {
            return ORR_NO_MEMORY;
        }
        column->values = values;
    }
    table->capacity = capacity;
    return ORR_OK;
}

orr_status orr_shadow_resize(orr_heap *heap, orr_shadow_table *table)
{
    const size_t count = table->table->count;
    drop_rows_from(table, count);
    if (count > table->capacity || count + 1 < table->capacity / 4) {
        ORR_TRY(set_capacity(heap, table, count + count / 4 + 1));
    }
    for (uint32_t at = 0; count > table->count && at < table->column_count; at++) {
        if (holds_lists(&table->columns[at])) {
            memset((orr_list *)table->columns[at].values + table->count, 0,
                   (count - table->count) * sizeof(orr_list));
        }
    }
    table->count = count;
    return ORR_OK;
}

void orr_shadow_copy_value(const orr_shadow_column *column, size_t position, uint32_t location)
{
    uint8_t *copy = orr_shadow_value(column, position);
    if (copy != NULL) {
        const void *value = orr_column_at(&column->component->values, location);
        if (holds_lists(column)) {
            orr_block_retain(orr_list_at(value).items);
            orr_block_release(orr_list_at(copy).items);
        }
        orr_copy_value(copy, value, column->component->values.size);
    }
}

void orr_shadow_copy_row(orr_shadow_table *table, size_t position)
{
    const uint32_t location = orr_table_location(table->table, position);
    table->ids[position] = *(const orr_entity *)orr_column_at(table->table->columns[0], location);
    for (uint32_t at = 0; at < table->column_count; at++) {
        orr_shadow_copy_value(&table->columns[at], position, location);
    }
}

static orr_status add_table(orr_shadow *shadow, const orr_table *table)
{
    orr_world *world = shadow->world;
    uint32_t chosen = 0;
    for (uint32_t at = 0; at < table->component_count; at++) {
        chosen += orr_bitset_has(&shadow->components, table->components[at]);
    }
    if (chosen == 0 && !shadow->has_every_table) {
        return ORR_OK;
    }
    ORR_TRY(ORR_VEC_EXTEND(world->heap, &shadow->tables, (size_t)table->id + 1));
    orr_shadow_table *made =
        orr_alloc_zeroed(world->heap, sizeof *made + chosen * sizeof(orr_shadow_column));
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->table = table;
    for (uint32_t at = 0; at < table->component_count; at++) {
        if (orr_bitset_has(&shadow->components, table->components[at])) {
            made->columns[made->column_count++].component =
                world->components[table->components[at]];
        }
    }
    shadow->tables.items[table->id] = made;
    return ORR_OK;
}

orr_status orr_shadow_add_tables(orr_shadow *shadow)
{
    for (; shadow->tables_seen < shadow->world->tables.count; shadow->tables_seen++) {
        ORR_TRY(add_table(shadow, shadow->world->tables.items[shadow->tables_seen]));
    }
    return ORR_OK;
}

/* With no memory, fewer rows are noted, and the next diff compares whole chunks. */
static void start_noting(orr_heap *heap, orr_component_data *component)
{
    size_t rows = 0;
    component->written.count = 0;
    for (size_t at = 0; at < component->tables.count; at++) {
        rows += component->tables.items[at]->count;
    }
    (void)ORR_VEC_RESERVE(heap, &component->written, LEAST_NOTED + rows / ROWS_PER_NOTED);
}

void orr_shadow_settle(orr_shadow *shadow)
{
    ORR_BITSET_EACH (id, &shadow->components) {
        orr_component_data *component = shadow->world->components[id];
        if (component != NULL && component->record->storage == ORR_VERSIONED &&
            (component->values.newest > shadow->stamp || shadow->stamp == 0)) {
            start_noting(shadow->world->heap, component);
        }
    }
    shadow->stamp = orr_world_stamp(shadow->world);
}

orr_status orr_shadow_start(orr_shadow *shadow, orr_world *world, const orr_bitset *components,
                            bool has_every_table)
{
    *shadow = (orr_shadow){world, *components, .has_every_table = has_every_table};
    ORR_TRY(orr_shadow_add_tables(shadow));
    for (size_t id = 0; id < shadow->tables.count; id++) {
        orr_shadow_table *table = shadow->tables.items[id];
        ORR_TRY(table != NULL ? orr_shadow_resize(world->heap, table) : ORR_OK);
        for (size_t position = 0; table != NULL && position < table->count; position++) {
            orr_shadow_copy_row(table, position);
        }
    }
    orr_shadow_settle(shadow);
    return ORR_OK;
}

static void free_table(orr_shadow_table *table)
{
    if (table != NULL) {
        drop_rows_from(table, 0);
        for (uint32_t at = 0; at < table->column_count; at++) {
            orr_free(table->columns[at].values);
        }
        orr_free(table->ids);
        orr_free(table);
    }
}

void orr_shadow_free(orr_shadow *shadow)
{
    for (size_t id = 0; id < shadow->tables.count; id++) {
        free_table(shadow->tables.items[id]);
    }
    ORR_BITSET_EACH (id, &shadow->components) {
        if (shadow->world->components[id] != NULL) {
            ORR_VEC_FREE(&shadow->world->components[id]->written);
        }
    }
    ORR_VEC_FREE(&shadow->tables);
    *shadow = (orr_shadow){0};
}
