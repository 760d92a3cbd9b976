#include "schema/catalog_rows.h"

#include "schema/catalog_options.h"
#include "schema/catalog_send.h"
#include "schema/codec.h"
#include "schema/field.h"

void orr_rows_create_tables(orr_sql *sql)
{
    orr_sql_script(
        sql,
        "CREATE TABLE identity(uuid BLOB NOT NULL, format_version INTEGER NOT NULL);"
        "CREATE TABLE generations(generation INTEGER PRIMARY KEY, registered_at INTEGER NOT NULL);"
        "CREATE TABLE components(id INTEGER, generation INTEGER, name TEXT, revision INTEGER,"
        " storage TEXT, size INTEGER, checksum INTEGER,"
        " PRIMARY KEY(id, generation)) WITHOUT ROWID;"
        "CREATE TABLE fields(component INTEGER, generation INTEGER, position INTEGER, name TEXT,"
        " type TEXT, count INTEGER, length INTEGER, byte_offset INTEGER, size INTEGER,"
        " default_value, renamed_from TEXT, index_kind TEXT, spatial TEXT, space TEXT, margin REAL,"
        " category TEXT, PRIMARY KEY(component, generation, position)) WITHOUT ROWID;"
        "CREATE TABLE archetypes(id INTEGER, generation INTEGER, name TEXT,"
        " PRIMARY KEY(id, generation)) WITHOUT ROWID;"
        "CREATE TABLE archetype_components(archetype INTEGER, generation INTEGER,"
        " component INTEGER, PRIMARY KEY(archetype, generation, component)) WITHOUT ROWID");
}

void orr_rows_delete_above(orr_sql *sql, uint64_t generation)
{
    static const char *const statements[] = {
        "DELETE FROM generations WHERE generation > ?",
        "DELETE FROM components WHERE generation > ?",
        "DELETE FROM fields WHERE generation > ?",
        "DELETE FROM archetypes WHERE generation > ?",
        "DELETE FROM archetype_components WHERE generation > ?",
    };
    for (size_t at = 0; at < ORR_COUNT_OF(statements); at++) {
        ORR_SQL_RUN(sql, statements[at], "l", generation);
    }
    orr_options_delete_above(sql, generation);
    orr_send_rows_delete_above(sql, generation);
}

static uint64_t checksum_of(orr_sql *sql, orr_heap *heap, const orr_record *record)
{
    uint64_t checksum = 0;
    if (sql->status == ORR_OK) {
        sql->status = orr_record_checksum(heap, record, &checksum);
    }
    return checksum;
}

static bool holds_component(orr_sql *sql, orr_heap *heap, const orr_schema *schema,
                            orr_component id)
{
    const orr_record *record = schema->components[id];
    sqlite3_stmt *row = orr_sql_start(sql,
                                      "SELECT name, checksum FROM components WHERE id = ? AND "
                                      "generation <= ? ORDER BY generation DESC LIMIT 1",
                                      "ul", id, schema->generation);
    if (!orr_sql_row(sql, row) || orr_sql_text(row, 0) == NULL) {
        return record == NULL;
    }
    return record != NULL &&
           (uint64_t)sqlite3_column_int64(row, 1) == checksum_of(sql, heap, record);
}

static bool holds_archetype(orr_sql *sql, const orr_schema *schema, orr_archetype id)
{
    const orr_named_archetype *archetype = schema->archetypes[id];
    sqlite3_stmt *row = orr_sql_start(sql,
                                      "SELECT name, generation FROM archetypes WHERE id = ? AND "
                                      "generation <= ? ORDER BY generation DESC LIMIT 1",
                                      "ul", id, schema->generation);
    if (!orr_sql_row(sql, row) || orr_sql_text(row, 0) == NULL) {
        return archetype == NULL;
    }
    if (archetype == NULL || strcmp(orr_sql_text(row, 0), archetype->name) != 0) {
        return false;
    }
    if (!orr_options_hold_archetype(sql, (uint64_t)sqlite3_column_int64(row, 1), archetype)) {
        return false;
    }
    orr_bitset set = {0};
    sqlite3_stmt *member = orr_sql_start(
        sql, "SELECT component FROM archetype_components WHERE archetype = ? AND generation = ?",
        "ul", id, (uint64_t)sqlite3_column_int64(row, 1));
    while (orr_sql_row(sql, member)) {
        const orr_component component = orr_sql_u32(member, 0);
        if (component >= ORR_BITSET_END) {
            return false;
        }
        orr_bitset_add(&set, component);
    }
    return orr_bitset_equal(&set, &archetype->components);
}

void orr_rows_compare(orr_sql *sql, orr_heap *heap, const orr_schema *schema)
{
    for (orr_component id = 1; id < schema->component_limit; id++) {
        if (!holds_component(sql, heap, schema, id)) {
            const orr_record *record = schema->components[id];
            orr_sql_damaged(sql, "it disagrees with the data about component %u (%s)", id,
                            record != NULL ? record->name : "dropped");
        }
    }
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        if (!holds_archetype(sql, schema, id)) {
            const orr_named_archetype *archetype = schema->archetypes[id];
            orr_sql_damaged(sql, "it disagrees with the data about archetype %u (%s)", id,
                            archetype != NULL ? archetype->name : "dropped");
        }
    }
    if (!orr_send_rows_hold(sql, schema)) {
        orr_sql_damaged(sql, "it disagrees with the data about the send rules");
    }
}

static void write_field(orr_sql *sql, uint64_t generation, const orr_record *record,
                        uint32_t position)
{
    const orr_field_desc field = orr_record_describe_field(record, position);
    const bool is_text = orr_field_is_text(&record->fields[position]);
    ORR_SQL_RUN(sql,
                "INSERT INTO fields VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, coalesce(?, ?), ?, ?, ?, ?, "
                "?, ?)",
                "uluttuuuutbttttdt", record->id, generation, position, field.name,
                orr_choice_word(ORR_CHOICE_TYPE, field.type), field.count, field.length,
                field.offset, field.size, is_text ? (const char *)field.default_value : NULL,
                field.default_value, field.size, field.renamed_from,
                orr_choice_word(ORR_CHOICE_INDEX, field.index),
                orr_choice_word(ORR_CHOICE_SPATIAL, field.spatial),
                orr_choice_word(ORR_CHOICE_SPACE, field.space), field.margin, field.category);
}

static void write_component(orr_sql *sql, orr_heap *heap, const orr_schema *schema,
                            orr_component id)
{
    const orr_record *record = schema->components[id];
    if (record == NULL) {
        ORR_SQL_RUN(sql, "INSERT INTO components(id, generation) VALUES(?, ?)", "ul", id,
                    schema->generation);
        return;
    }
    const orr_record *layout = orr_record_layout(record);
    const uint64_t checksum = checksum_of(sql, heap, record);
    ORR_SQL_RUN(sql, "INSERT INTO components VALUES(?, ?, ?, ?, ?, ?, ?)", "ultutul", id,
                schema->generation, record->name, record->revision,
                orr_choice_word(ORR_CHOICE_STORAGE, record->storage), layout->size, checksum);
    for (uint32_t position = 0; position < layout->field_count; position++) {
        write_field(sql, schema->generation, layout, position);
    }
    orr_options_write_component(sql, schema->generation, record);
}

static void write_archetype(orr_sql *sql, const orr_schema *schema, orr_archetype id)
{
    const orr_named_archetype *archetype = schema->archetypes[id];
    ORR_SQL_RUN(sql, "INSERT INTO archetypes VALUES(?, ?, ?)", "ult", id, schema->generation,
                archetype != NULL ? archetype->name : NULL);
    if (archetype == NULL) {
        return;
    }
    orr_options_write_archetype(sql, schema->generation, archetype);
    ORR_BITSET_EACH (component, &archetype->components) {
        ORR_SQL_RUN(sql, "INSERT INTO archetype_components VALUES(?, ?, ?)", "ulu", id,
                    schema->generation, component);
    }
}

void orr_rows_write(orr_sql *sql, orr_heap *heap, const orr_schema *stored,
                    const orr_schema *schema)
{
    ORR_SQL_RUN(sql, "INSERT INTO generations VALUES(?, CAST(strftime('%s') AS INTEGER))", "l",
                schema->generation);
    for (orr_component id = 1; id < schema->component_limit; id++) {
        if (stored != NULL ? orr_schema_component(stored, id) != schema->components[id]
                           : !holds_component(sql, heap, schema, id)) {
            write_component(sql, heap, schema, id);
        }
    }
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        if (stored != NULL ? orr_schema_archetype(stored, id) != schema->archetypes[id]
                           : !holds_archetype(sql, schema, id)) {
            write_archetype(sql, schema, id);
        }
    }
    if (stored != NULL ? stored->send_rules != schema->send_rules
                       : !orr_send_rows_hold(sql, schema)) {
        orr_send_rows_write(sql, schema);
    }
}

/* A record's fields as they are read. A row's texts last only until the next, so each is copied. */
typedef struct field_reader {
    orr_heap *heap;
    orr_status status;
    ORR_VEC(orr_field_desc) fields;
    ORR_VEC(void *) copies;
} field_reader;

/* Gives the column's bytes with a NUL after them, and zeros up to `least`; or NULL for NULL. */
static void *copy_column(field_reader *reader, sqlite3_stmt *row, int column, size_t least)
{
    const void *bytes = sqlite3_column_blob(row, column);
    const size_t size = (size_t)sqlite3_column_bytes(row, column);
    if (bytes == NULL || reader->status != ORR_OK) {
        return NULL;
    }
    void *copy = orr_alloc_zeroed(reader->heap, ORR_MAX(size, least) + 1);
    if (copy == NULL || ORR_VEC_APPEND(reader->heap, &reader->copies, copy) != ORR_OK) {
        orr_free(copy);
        reader->status = ORR_NO_MEMORY;
        return NULL;
    }
    return memcpy(copy, bytes, size);
}

static void read_field(field_reader *reader, sqlite3_stmt *row)
{
    orr_field_desc field = {
        .struct_size = sizeof field,
        .type = orr_choice_value(ORR_CHOICE_TYPE, orr_sql_text(row, 1)),
        .count = orr_sql_u32(row, 2),
        .length = orr_sql_u32(row, 3),
        .offset = orr_sql_u32(row, 4),
        .size = orr_sql_u32(row, 5),
        .index = orr_choice_value(ORR_CHOICE_INDEX, orr_sql_text(row, 8)),
        .spatial = orr_choice_value(ORR_CHOICE_SPATIAL, orr_sql_text(row, 9)),
        .space = orr_choice_value(ORR_CHOICE_SPACE, orr_sql_text(row, 10)),
        .margin = sqlite3_column_double(row, 11),
    };
    field.name = copy_column(reader, row, 0, 0);
    field.renamed_from = copy_column(reader, row, 7, 0);
    field.category = copy_column(reader, row, 12, 0);
    /* Validation reads a default only once it has found a given size to be right. */
    if (field.size > 0 && field.size <= ORR_MAX_COMPONENT_SIZE) {
        field.default_value = copy_column(reader, row, 6, field.size);
    }
    if (reader->status == ORR_OK) {
        reader->status = ORR_VEC_APPEND(reader->heap, &reader->fields, field);
    }
}

/* `row` has the columns of `components`. Gives NULL after a failure. */
static const orr_record *read_record(orr_sql *sql, orr_heap *heap, sqlite3_stmt *row)
{
    const orr_component id = orr_sql_u32(row, 0);
    field_reader reader = {.heap = heap};
    sqlite3_stmt *field = orr_sql_start(
        sql,
        "SELECT name, type, count, length, byte_offset, size, default_value, renamed_from, "
        "index_kind, spatial, space, margin, category FROM fields "
        "WHERE component = ? AND generation = ? ORDER BY position",
        "ul", id, (uint64_t)sqlite3_column_int64(row, 1));
    while (reader.fields.count <= ORR_MAX_FIELDS && orr_sql_row(sql, field)) {
        read_field(&reader, field);
    }
    orr_component_desc desc = {
        .name = orr_sql_text(row, 2),
        .revision = orr_sql_u32(row, 3),
        .storage = orr_choice_value(ORR_CHOICE_STORAGE, orr_sql_text(row, 4)),
        .size = orr_sql_u32(row, 5),
        .fields = reader.fields.items,
        .field_count = reader.fields.count,
    };
    orr_option_room room;
    orr_options_read_component(sql, id, (uint64_t)sqlite3_column_int64(row, 1), &desc,
                               reader.fields.items, &room);
    const orr_record *record = NULL;
    if (sql->status == ORR_OK && reader.status == ORR_OK) {
        reader.status = orr_record_make(heap, &desc, id, &record);
    }
    if (reader.status == ORR_NO_MEMORY) {
        sql->status = ORR_NO_MEMORY;
    } else if (reader.status != ORR_OK) {
        orr_sql_damaged(sql, "%s", orr_error_message());
    }
    for (size_t at = 0; at < reader.copies.count; at++) {
        orr_free(reader.copies.items[at]);
    }
    ORR_VEC_FREE(&reader.copies);
    ORR_VEC_FREE(&reader.fields);
    return record;
}

void orr_rows_read(orr_sql *sql, orr_heap *heap, uint64_t generation, orr_past_records *records)
{
    sqlite3_stmt *row = orr_sql_start(
        sql,
        "SELECT id, generation, name, revision, storage, size, checksum, registered_at "
        "FROM components LEFT JOIN generations USING(generation) "
        "WHERE generation <= ? AND name IS NOT NULL ORDER BY generation, id",
        "l", generation);
    while (orr_sql_row(sql, row) && (sql->status = ORR_VEC_RESERVE(heap, records, 1)) == ORR_OK) {
        const orr_record *record = read_record(sql, heap, row);
        if (record == NULL) {
            return;
        }
        ORR_VEC_PUSH(records, (orr_past_record){record, sqlite3_column_int64(row, 7)});
        if (checksum_of(sql, heap, record) != (uint64_t)sqlite3_column_int64(row, 6)) {
            orr_sql_damaged(sql, "revision %u of %s fails its checksum", record->revision,
                            record->name);
        }
    }
}

void orr_past_records_free(orr_past_records *records)
{
    for (size_t at = 0; at < records->count; at++) {
        orr_record_release(records->items[at].record);
    }
    ORR_VEC_FREE(records);
}
