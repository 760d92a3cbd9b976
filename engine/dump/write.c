#include "engine/dump/write.h"

#include "engine/dump/tables.h"
#include "engine/dump/write_schema.h"
#include "storage/rows/reference_index.h"
#include "txn/values.h"

typedef struct writer {
    orr_sql *sql;
    orr_world *world;
    orr_meter *progress;
    /* Rows are written in the order of their keys, so that SQLite only ever appends. */
    orr_vec64 entities;

    /* Of the component that is being written. */
    const orr_record *record;
    orr_dump_layout layout;
    sqlite3_stmt *inserts[ORR_DUMP_MOST_TABLES];
} writer;

static void create_table(orr_sql *sql, const orr_dump_table *table)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "CREATE TABLE \"%w\"(", table->name);
    for (int at = 0; at < table->column_count; at++) {
        sqlite3_str_appendf(text, "%s\"%w\"%s", at > 0 ? ", " : "", table->columns[at].name,
                            table->columns[at].declaration);
    }
    for (int at = 0; at < table->key_count; at++) {
        sqlite3_str_appendf(text, ", %s\"%w\"", at > 0 ? "" : "PRIMARY KEY(",
                            table->columns[at].name);
    }
    sqlite3_str_appendall(text, table->key_count > 0 ? "))" : ")");
    sqlite3_str_appendall(text, table->key_count > 1 ? " WITHOUT ROWID" : "");
    sqlite3_stmt *create = orr_sql_prepare(sql, text);
    orr_sql_row(sql, create);
    sqlite3_finalize(create);
}

static sqlite3_stmt *prepare_insert(orr_sql *sql, const orr_dump_table *table)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "INSERT INTO \"%w\" VALUES(?", table->name);
    for (int at = 1; at < table->column_count; at++) {
        sqlite3_str_appendall(text, ", ?");
    }
    sqlite3_str_appendall(text, ")");
    return orr_sql_prepare(sql, text);
}

/* False after any failure. */
static bool step(writer *self, uint64_t done)
{
    return self->sql->status == ORR_OK &&
           orr_sql_keep(self->sql, orr_meter_step(self->progress, done));
}

static bool list_entities(writer *self, const orr_table_list *tables)
{
    return self->sql->status == ORR_OK &&
           orr_sql_keep(self->sql, orr_world_list_entities(self->world, tables, &self->entities));
}

/* Entities */

static void write_entities(writer *self)
{
    const orr_world *world = self->world;
    if (!list_entities(self, &world->tables)) {
        return;
    }
    for (size_t at = 0; at < self->entities.count && step(self, 1); at++) {
        const orr_entity entity = self->entities.items[at];
        const orr_table *table = orr_world_table_of(world, entity);
        const orr_entity *parent = orr_world_value(world, entity, ORR_PARENT);
        const orr_named_archetype *lasting =
            orr_schema_archetype(orr_world_schema(world), table->lasting);
        ORR_SQL_RUN(self->sql, "INSERT INTO orr_entities VALUES(?, nullif(?, 0), ?, ?)", "lltu",
                    entity, parent != NULL ? *parent : ORR_NONE,
                    lasting != NULL ? lasting->name : NULL, table->disabled & ORR_DISABLED_ITSELF);
    }
}

static void write_free_ids(writer *self)
{
    const orr_id_allocator *ids = &self->world->allocator;
    const size_t count = orr_ids_free_count(ids);
    for (uint64_t position = 0; position < count && step(self, 1); position++) {
        orr_entity entity;
        orr_ids_read_free(ids, count - 1 - position, 1, &entity);
        ORR_SQL_RUN(self->sql, "INSERT INTO orr_free_ids VALUES(?, ?)", "ll", position, entity);
    }
}

/* Values */

static void insert_row(writer *self, size_t table, orr_entity entity)
{
    sqlite3_stmt *insert = self->inserts[table];
    orr_sql_note(self->sql, sqlite3_bind_int64(insert, 1, (int64_t)entity));
    orr_sql_row(self->sql, insert);
    sqlite3_reset(insert);
}

/* A record, or the item at `position`, as a row of each table that has its scalars. */
static void write_scalars(writer *self, orr_entity entity, size_t position, const uint8_t *value)
{
    const orr_dump_layout *layout = &self->layout;
    const orr_scalar *scalar = layout->scalars.items;
    for (size_t at = layout->first_of_scalars; at < layout->table_count; at++) {
        const orr_dump_table *table = &layout->tables[at];
        sqlite3_stmt *insert = self->inserts[at];
        if (layout->form == ORR_FORM_ITEMS) {
            orr_sql_note(self->sql, sqlite3_bind_int64(insert, 2, (int64_t)position));
        }
        for (int column = table->key_count; column < table->column_count; column++) {
            orr_sql_note(self->sql, orr_cell_bind(insert, column + 1, scalar++, value));
        }
        insert_row(self, at, entity);
    }
}

/* A value that was written in place can be one that no commit would take. Any value can have a
 * placeholder from a default or a migration's callback. */
static bool is_invalid(const writer *self, const void *value)
{
    const orr_record *record = self->record;
    return orr_refuse_placeholders(record, orr_items_of(record, value)) != ORR_OK ||
           (record->storage == ORR_SINGLE_VERSION &&
            (orr_values_admit(record, value, 1) != ORR_OK ||
             (record->rule_count > 0 && orr_value_dangles(self->world, record, value))));
}

/* A load takes it only because it is listed, and so can still refuse an edit that makes one. */
static void note_if_invalid(writer *self, orr_entity entity, const void *value)
{
    const orr_record *record = self->record;
    if (self->sql->status == ORR_OK && is_invalid(self, value)) {
        ORR_SQL_RUN(self->sql, "INSERT INTO orr_invalid_values VALUES(?, ?)", "lt", entity,
                    record->name);
    }
}

static void write_value(writer *self, orr_entity entity)
{
    const orr_record *record = self->record;
    const orr_dump_form form = self->layout.form;
    if (form == ORR_FORM_PRESENCE) {
        insert_row(self, 0, entity);
        return;
    }
    const void *value = orr_world_value(self->world, entity, record->id);
    const orr_items items = orr_items_of(record, value);
    if (form == ORR_FORM_RECORD) {
        write_scalars(self, entity, 0, value);
    } else if (form == ORR_FORM_BYTES) {
        orr_sql_note(self->sql, orr_cell_bind_bytes(self->inserts[0], 2, items,
                                                    record->list == ORR_LIST_TEXT));
        insert_row(self, 0, entity);
    } else {
        insert_row(self, 0, entity);
        for (size_t at = 0; at < items.count && step(self, 0); at++) {
            write_scalars(self, entity, at, items.bytes + at * record->item->size);
        }
    }
    note_if_invalid(self, entity, value);
}

static void write_component(writer *self, const orr_component_data *component)
{
    orr_dump_layout *layout = &self->layout;
    self->record = component->record;
    if (!list_entities(self, &component->tables) ||
        !orr_sql_keep(self->sql, orr_dump_lay_out(self->world->heap, self->record, layout))) {
        return;
    }
    for (size_t at = 0; at < layout->table_count; at++) {
        create_table(self->sql, &layout->tables[at]);
    }
    for (size_t at = 0; at < layout->table_count; at++) {
        self->inserts[at] = prepare_insert(self->sql, &layout->tables[at]);
    }
    for (size_t at = 0; at < self->entities.count && step(self, 1); at++) {
        write_value(self, self->entities.items[at]);
    }
    for (size_t at = 0; at < layout->table_count; at++) {
        sqlite3_finalize(self->inserts[at]);
    }
}

/* The whole */

/* Those that count towards the progress. */
static uint64_t count_rows(const orr_world *world)
{
    uint64_t rows = orr_ids_free_count(&world->allocator);
    for (size_t at = 0; at < world->tables.count; at++) {
        const orr_table *table = world->tables.items[at];
        rows += table->count;
        for (uint32_t own = 0; own < table->component_count; own++) {
            const orr_record *record = world->components[table->components[own]]->record;
            rows += orr_has_dump_tables(record) ? table->count : 0;
        }
    }
    return rows;
}

void orr_dump_write(orr_sql *sql, orr_world *world, uint64_t tick, orr_meter *progress)
{
    writer self = {.sql = sql, .world = world, .progress = progress};
    const orr_schema *schema = orr_world_schema(world);
    const orr_id_bounds bounds = world->allocator.bounds;
    progress->total = count_rows(world);
    for (size_t at = 0; at < ORR_OWN_TABLES; at++) {
        create_table(sql, &orr_own_tables[at]);
    }
    ORR_SQL_RUN(sql, "INSERT INTO orr_dump VALUES(?, ?, ?, ?, ?, ?, ?, ?)", "uluuuuul",
                (uint32_t)ORR_DUMP_FORMAT, tick, bounds.slots, bounds.generation,
                schema->component_limit, schema->unpinned_from, schema->archetype_limit,
                progress->total);
    orr_dump_write_schema(sql, schema);
    write_entities(&self);
    write_free_ids(&self);
    for (orr_component id = 1; id < schema->component_limit; id++) {
        if (orr_has_dump_tables(schema->components[id])) {
            write_component(&self, world->components[id]);
        }
    }
    if (sql->status == ORR_OK) {
        sql->status = orr_meter_end(progress);
    }
    orr_dump_layout_free(&self.layout);
    ORR_VEC_FREE(&self.entities);
}
