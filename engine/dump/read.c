#include "engine/dump/read.h"

#include "engine/dump/read_entities.h"
#include "engine/dump/read_schema.h"
#include "txn/values.h"

#include <inttypes.h>

typedef struct value_reader {
    orr_dump_reader *reader;
    orr_world *world;
    orr_map invalid; /* The values that need not be valid, by orr_aspect_code(). */

    /* Of the component that is being read. */
    const orr_record *record;
    orr_dump_layout layout;
    orr_scan scans[ORR_DUMP_MOST_TABLES]; /* Of the tables that have values. They keep in step. */
    size_t scan_count;
    orr_bytes items; /* Of one list. */
} value_reader;

static void read_invalid_values(value_reader *self)
{
    const orr_record *record = NULL;
    orr_scan scan = orr_scan_own(self->reader, ORR_TABLE_INVALID_VALUES);
    while (orr_scan_next(&scan, 0)) {
        const orr_entity entity = orr_scan_number(&scan, 0, 1, INT64_MAX);
        const char *name = orr_scan_name(&scan, 1);
        if (name == NULL || record == NULL || strcmp(record->name, name) != 0) {
            record = orr_schema_find_component(orr_world_schema(self->world), name ? name : "");
        }
        if (record == NULL ||
            (record->storage != ORR_SINGLE_VERSION && !record->has_entity_fields) ||
            orr_world_value(self->world, entity, record->id) == NULL) {
            orr_scan_refuse(&scan,
                            "the entity has no component of that name that could be invalid");
        } else if (orr_map_find(&self->invalid, orr_aspect_code(entity, record->id)) != NULL) {
            orr_scan_refuse(&scan, "it is repeated");
        } else {
            orr_scan_check(&scan, -1,
                           orr_map_set(self->reader->heap, &self->invalid,
                                       orr_aspect_code(entity, record->id), true));
        }
    }
    orr_scan_close(&scan);
}

/* What a commit would check of a record, an item, or a list of bytes. */
static orr_status admit(const value_reader *self, orr_entity entity, orr_items items)
{
    const orr_record *record = self->record;
    if (orr_map_find(&self->invalid, orr_aspect_code(entity, record->id)) == NULL) {
        ORR_TRY(orr_refuse_placeholders(record, items));
    } else if (record->storage == ORR_SINGLE_VERSION) {
        return ORR_OK;
    }
    if (self->layout.form == ORR_FORM_BYTES) {
        return orr_items_admit(record, items.bytes, items.count, &items);
    }
    for (uint32_t rule = 0; rule < record->rule_count; rule++) {
        const orr_references all = orr_references_in(record, record->ruled[rule], items);
        for (size_t at = 0; at < all.count; at++) {
            const orr_entity target = orr_reference_at(&all, at);
            if (target != ORR_NONE && orr_world_find(self->world, target) == ORR_NO_LOCATION) {
                return ORR_FAIL(ORR_INVALID,
                                "%s has an on_destroy rule, and there is no entity %" PRIu64,
                                record->ruled[rule]->name, target);
            }
        }
    }
    return orr_values_admit(orr_record_layout(record), items.bytes, 1);
}

/* Moves every scan on to the same key. False at the end, and after a failure. */
static bool next_row(value_reader *self)
{
    orr_scan *first = &self->scans[0];
    const bool has_row = orr_scan_next_in_order(first, self->layout.form != ORR_FORM_ITEMS);
    for (orr_scan *other = first + 1; other < first + self->scan_count; other++) {
        const bool has_other = orr_scan_next_in_order(other, 0);
        if (has_other == has_row && memcmp(first->keys, other->keys, sizeof first->keys) == 0) {
            continue;
        }
        const int key = first->keys[0] == other->keys[0];
        const bool first_is_alone = !has_other || (has_row && first->keys[key] < other->keys[key]);
        return orr_scan_refuse(first_is_alone ? first : other, "table %s has no such row",
                               (first_is_alone ? other : first)->table->name);
    }
    return has_row && orr_dump_is_sound(self->reader);
}

/* The value of the row's entity, or NULL after a failure. */
static void *find_value(value_reader *self)
{
    void *value =
        orr_world_value(self->world, (orr_entity)self->scans[0].keys[0], self->record->id);
    if (value == NULL) {
        orr_scan_refuse(&self->scans[0], "the entity has no row in table %s", self->record->name);
    }
    return value;
}

static void read_scalars(value_reader *self, uint8_t *value)
{
    const orr_scalar *scalar = self->layout.scalars.items;
    for (orr_scan *scan = self->scans; scan < self->scans + self->scan_count; scan++) {
        for (int column = scan->table->key_count; column < scan->table->column_count; column++) {
            if (!orr_scan_check(scan, column, orr_cell_read(scan->row, column, scalar++, value))) {
                return;
            }
        }
    }
    orr_scan_check(self->scans, -1,
                   admit(self, (orr_entity)self->scans[0].keys[0], (orr_items){value, 1}));
}

static void read_records(value_reader *self)
{
    for (void *value; next_row(self) && (value = find_value(self)) != NULL;) {
        read_scalars(self, value);
    }
}

static void read_bytes(value_reader *self)
{
    const orr_record *record = self->record;
    orr_scan *scan = self->scans;
    for (orr_list *list; next_row(self) && (list = find_value(self)) != NULL;) {
        orr_items bytes = {0};
        if (orr_scan_check(scan, 1, orr_cell_read_bytes(scan->row, 1, record->list_max, &bytes)) &&
            orr_scan_check(scan, -1, admit(self, (orr_entity)scan->keys[0], bytes))) {
            orr_scan_check(scan, -1, orr_list_make(self->world->lists, record, bytes, list));
        }
    }
}

/* Makes a list of the items that have been read, if there are any. */
static void finish_list(value_reader *self, orr_list *list)
{
    const orr_items items = {self->items.items, self->items.count / self->record->item->size};
    if (items.count > 0 && orr_dump_is_sound(self->reader)) {
        orr_sql_keep(self->reader->sql,
                     orr_list_make(self->world->lists, self->record, items, list));
    }
    self->items.count = 0;
}

static void read_items(value_reader *self)
{
    const orr_record *record = self->record;
    const size_t size = record->item->size;
    orr_scan *scan = self->scans;
    orr_list *open = NULL;
    for (orr_list *list; next_row(self) && (list = find_value(self)) != NULL; open = list) {
        if (list != open) {
            finish_list(self, open);
        }
        const size_t count = self->items.count / size;
        if ((size_t)scan->keys[1] != count) {
            orr_scan_refuse(scan, "item %zu is missing", count);
        } else if (count == record->list_max) {
            orr_scan_refuse(scan, "%s holds at most %u items", record->name, record->list_max);
        } else if (orr_scan_check(
                       scan, -1,
                       ORR_VEC_EXTEND(self->reader->heap, &self->items, (count + 1) * size))) {
            read_scalars(self, self->items.items + count * size);
        }
    }
    finish_list(self, open);
}

static void read_values(value_reader *self, const orr_record *record)
{
    orr_dump_layout *layout = &self->layout;
    if (!orr_sql_keep(self->reader->sql, orr_dump_lay_out(self->reader->heap, record, layout)) ||
        layout->form == ORR_FORM_PRESENCE) {
        return;
    }
    self->record = record;
    self->scan_count = layout->table_count - layout->first_of_scalars;
    for (size_t at = 0; at < self->scan_count; at++) {
        const orr_dump_table *table = &layout->tables[layout->first_of_scalars + at];
        self->scans[at] = orr_scan_open(self->reader, table, table->column_count);
    }
    if (layout->form == ORR_FORM_RECORD) {
        read_records(self);
    } else if (layout->form == ORR_FORM_BYTES) {
        read_bytes(self);
    } else {
        read_items(self);
    }
    for (size_t at = 0; at < self->scan_count; at++) {
        orr_scan_close(&self->scans[at]);
    }
}

static void read_world(orr_dump_reader *reader, orr_id_bounds bounds, orr_world *world)
{
    const orr_schema *schema = orr_world_schema(world);
    value_reader self = {.reader = reader, .world = world};
    orr_dump_read_entities(reader, bounds, world);
    read_invalid_values(&self);
    for (orr_component id = 1; id < schema->component_limit && orr_dump_is_sound(reader); id++) {
        if (orr_has_dump_tables(schema->components[id])) {
            read_values(&self, schema->components[id]);
        }
    }
    orr_dump_check_all_read(reader);
    orr_map_free(&self.invalid);
    orr_dump_layout_free(&self.layout);
    ORR_VEC_FREE(&self.items);
}

orr_state *orr_dump_read(orr_sql *sql, const orr_state *current, orr_meter *progress,
                         uint64_t *tick)
{
    orr_dump_reader reader = {.heap = current->world.heap, .sql = sql, .progress = progress};
    orr_state *state = NULL;
    orr_dump_list_tables(&reader);
    const orr_dump_head head = orr_dump_read_head(&reader);
    const orr_schema *schema =
        orr_dump_read_schema(&reader, &head, orr_world_schema(&current->world));
    if (schema != NULL && orr_sql_keep(sql, orr_state_create(&current->config, schema, &state))) {
        read_world(&reader, head.bounds, &state->world);
    }
    orr_schema_release(schema);
    orr_map_free(&reader.tables);
    *tick = head.tick;
    return state;
}

void orr_dump_check_keys(orr_sql *sql, const orr_world *world)
{
    orr_entity pair[2];
    const orr_index *index = orr_world_find_duplicate(world, pair);
    if (index != NULL) {
        orr_dump_refuse(&(orr_dump_reader){.sql = sql}, index->record->name, "entity",
                        ORR_MAX(pair[0], pair[1]),
                        "%s is unique, and entity %" PRIu64 " has the same value", index->key->name,
                        ORR_MIN(pair[0], pair[1]));
    }
}
