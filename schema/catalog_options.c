#include "schema/catalog_options.h"

#include "schema/type.h"

#include <stdio.h>

static bool has_tables(orr_sql *sql)
{
    return orr_sql_row(
        sql,
        orr_sql_start(sql, "SELECT 1 FROM sqlite_master WHERE name = 'component_options'", ""));
}

static void need_tables(orr_sql *sql)
{
    if (has_tables(sql)) {
        return;
    }
    orr_sql_script(
        sql,
        "CREATE TABLE component_options(component INTEGER, generation INTEGER, renamed_from TEXT,"
        " is_pinned INTEGER, list TEXT, list_max INTEGER,"
        " PRIMARY KEY(component, generation)) WITHOUT ROWID;"
        "CREATE TABLE field_rules(component INTEGER, generation INTEGER, position INTEGER,"
        " on_destroy TEXT, PRIMARY KEY(component, generation, position)) WITHOUT ROWID;"
        "CREATE TABLE index_fields(component INTEGER, generation INTEGER, position INTEGER,"
        " part INTEGER, name TEXT, index_kind TEXT, field TEXT,"
        " PRIMARY KEY(component, generation, position, part)) WITHOUT ROWID;"
        "CREATE TABLE archetype_options(archetype INTEGER, generation INTEGER, is_lasting INTEGER,"
        " revision INTEGER, PRIMARY KEY(archetype, generation)) WITHOUT ROWID");
}

void orr_options_delete_above(orr_sql *sql, uint64_t generation)
{
    if (has_tables(sql)) {
        ORR_SQL_RUN(sql, "DELETE FROM component_options WHERE generation > ?", "l", generation);
        ORR_SQL_RUN(sql, "DELETE FROM field_rules WHERE generation > ?", "l", generation);
        ORR_SQL_RUN(sql, "DELETE FROM index_fields WHERE generation > ?", "l", generation);
        ORR_SQL_RUN(sql, "DELETE FROM archetype_options WHERE generation > ?", "l", generation);
    }
}

void orr_options_write_component(orr_sql *sql, uint64_t generation, const orr_record *record)
{
    if (!orr_record_has_options(record)) {
        return;
    }
    need_tables(sql);
    ORR_SQL_RUN(sql, "INSERT INTO component_options VALUES(?, ?, ?, ?, ?, ?)", "ultutu", record->id,
                generation, orr_record_describe(record).renamed_from, (uint32_t)record->is_pinned,
                orr_choice_word(ORR_CHOICE_LIST, record->list), record->list_max);
    for (uint32_t at = 0; at < record->rule_count; at++) {
        const orr_field *field = record->ruled[at];
        ORR_SQL_RUN(sql, "INSERT INTO field_rules VALUES(?, ?, ?, ?)", "ulut", record->id,
                    generation, (uint32_t)(field - orr_record_layout(record)->fields),
                    orr_choice_word(ORR_CHOICE_RULE, field->on_destroy));
    }
    for (uint32_t at = 0; at < record->declared_count; at++) {
        const orr_index_desc *index = &record->declared[at];
        for (uint32_t part = 0; part < index->field_count; part++) {
            ORR_SQL_RUN(sql, "INSERT INTO index_fields VALUES(?, ?, ?, ?, ?, ?, ?)", "uluuttt",
                        record->id, generation, at, part, index->name,
                        orr_choice_word(ORR_CHOICE_INDEX, index->kind), index->fields[part]);
        }
    }
}

void orr_options_write_archetype(orr_sql *sql, uint64_t generation,
                                 const orr_named_archetype *archetype)
{
    if (orr_named_archetype_has_options(archetype)) {
        need_tables(sql);
        ORR_SQL_RUN(sql, "INSERT INTO archetype_options VALUES(?, ?, ?, ?)", "uluu", archetype->id,
                    generation, (uint32_t)archetype->is_lasting, archetype->revision);
    }
}

bool orr_options_hold_archetype(orr_sql *sql, uint64_t generation,
                                const orr_named_archetype *archetype)
{
    sqlite3_stmt *row = has_tables(sql)
                            ? orr_sql_start(sql,
                                            "SELECT is_lasting, revision FROM archetype_options "
                                            "WHERE archetype = ? AND generation = ?",
                                            "ul", archetype->id, generation)
                            : NULL;
    if (row == NULL || !orr_sql_row(sql, row)) {
        return !orr_named_archetype_has_options(archetype);
    }
    return orr_sql_u32(row, 0) == archetype->is_lasting &&
           orr_sql_u32(row, 1) == archetype->revision;
}

static const char *keep_name(orr_option_room *room, sqlite3_stmt *row, int column)
{
    if (orr_sql_text(row, column) == NULL) {
        return NULL;
    }
    char *name = room->names[room->name_count++];
    snprintf(name, sizeof room->names[0], "%s", orr_sql_text(row, column));
    return name;
}

static void read_indexes(orr_sql *sql, sqlite3_stmt *row, orr_component_desc *desc,
                         orr_option_room *room)
{
    orr_index_desc *descs = room->indexes.descs;
    desc->indexes = descs;
    while (orr_sql_row(sql, row)) {
        const uint32_t at = orr_sql_u32(row, 0);
        if (at == desc->index_count && at < ORR_MAX_INDEXES) {
            descs[desc->index_count++] =
                ORR_INIT(orr_index_desc, .name = keep_name(room, row, 1),
                         .kind = orr_choice_value(ORR_CHOICE_INDEX, orr_sql_text(row, 2)),
                         .fields = room->indexes.fields[at]);
        }
        if (at >= desc->index_count || descs[at].field_count == ORR_MAX_INDEX_FIELDS) {
            orr_sql_damaged(sql, "the indexes of %s are out of order", desc->name);
            return;
        }
        room->indexes.fields[at][descs[at].field_count++] = keep_name(room, row, 3);
    }
}

void orr_options_read_component(orr_sql *sql, orr_component id, uint64_t generation,
                                orr_component_desc *desc, orr_field_desc *fields,
                                orr_option_room *room)
{
    sqlite3_stmt *row =
        has_tables(sql) ? orr_sql_start(sql,
                                        "SELECT renamed_from, is_pinned, list, list_max FROM "
                                        "component_options WHERE component = ? AND generation = ?",
                                        "ul", id, generation)
                        : NULL;
    if (row == NULL || !orr_sql_row(sql, row)) {
        return;
    }
    room->name_count = 0;
    desc->renamed_from = keep_name(room, row, 0);
    desc->number = orr_sql_u32(row, 1) != 0 ? id : 0;
    desc->list = orr_choice_value(ORR_CHOICE_LIST, orr_sql_text(row, 2));
    desc->list_max = orr_sql_u32(row, 3);
    row = orr_sql_start(
        sql, "SELECT position, on_destroy FROM field_rules WHERE component = ? AND generation = ?",
        "ul", id, generation);
    while (orr_sql_row(sql, row) && orr_sql_u32(row, 0) < desc->field_count) {
        fields[orr_sql_u32(row, 0)].on_destroy =
            orr_choice_value(ORR_CHOICE_RULE, orr_sql_text(row, 1));
    }
    read_indexes(sql,
                 orr_sql_start(sql,
                               "SELECT position, name, index_kind, field FROM index_fields WHERE "
                               "component = ? AND generation = ? ORDER BY position, part",
                               "ul", id, generation),
                 desc, room);
}
