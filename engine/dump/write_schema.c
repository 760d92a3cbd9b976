#include "engine/dump/write_schema.h"

#include "engine/dump/cells.h"
#include "schema/send_rules.h"

static void write_field(orr_sql *sql, const orr_record *record, uint32_t position)
{
    enum { DEFAULT_PARAMETER = 14 };
    const orr_record *layout = orr_record_layout(record);
    const orr_field *field = &layout->fields[position];
    const orr_field_desc desc = orr_record_describe_field(record, position);
    sqlite3_stmt *insert = orr_sql_start(
        sql, "INSERT INTO orr_fields VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "tuttuutttdtttb", record->name, position, desc.name,
        orr_choice_word(ORR_CHOICE_TYPE, desc.type), desc.count, desc.length,
        orr_choice_word(ORR_CHOICE_INDEX, desc.index),
        orr_choice_word(ORR_CHOICE_SPATIAL, desc.spatial),
        orr_choice_word(ORR_CHOICE_SPACE, desc.space), desc.margin, desc.category,
        orr_choice_word(ORR_CHOICE_RULE, desc.on_destroy), desc.renamed_from, desc.default_value,
        desc.size);
    if (insert != NULL && orr_field_scalar_count(field) == 1) {
        const orr_scalar scalar = orr_field_scalar(field, 0);
        orr_sql_note(sql, orr_cell_bind(insert, DEFAULT_PARAMETER, &scalar, layout->defaults));
    }
    orr_sql_row(sql, insert);
}

static void write_component(orr_sql *sql, const orr_record *record)
{
    const orr_component_desc desc = orr_record_describe(record);
    ORR_SQL_RUN(sql, "INSERT INTO orr_components VALUES(?, ?, ?, ?, ?, ?, ?, ?)", "ututtuut",
                record->id, desc.name, desc.revision,
                orr_choice_word(ORR_CHOICE_STORAGE, desc.storage),
                orr_choice_word(ORR_CHOICE_LIST, desc.list), desc.list_max,
                (uint32_t)record->is_pinned, desc.renamed_from);
    for (uint32_t position = 0; position < desc.field_count; position++) {
        write_field(sql, record, position);
    }
    for (uint32_t at = 0, position = 0; at < record->declared_count; at++) {
        const orr_index_desc *index = &record->declared[at];
        for (size_t part = 0; part < index->field_count; part++) {
            ORR_SQL_RUN(sql, "INSERT INTO orr_index_fields VALUES(?, ?, ?, ?, ?)", "tuttt",
                        desc.name, position++, index->name,
                        orr_choice_word(ORR_CHOICE_INDEX, index->kind), index->fields[part]);
        }
    }
}

static void write_archetype(orr_sql *sql, const orr_schema *schema,
                            const orr_named_archetype *archetype)
{
    ORR_SQL_RUN(sql, "INSERT INTO orr_archetypes VALUES(?, ?, ?, ?)", "utuu", archetype->id,
                archetype->name, archetype->revision, (uint32_t)archetype->is_lasting);
    ORR_BITSET_EACH (component, &archetype->components) {
        if (component != ORR_LOCAL_TO_WORLD) {
            ORR_SQL_RUN(sql, "INSERT INTO orr_archetype_components VALUES(?, ?)", "tt",
                        archetype->name, schema->components[component]->name);
        }
    }
}

void orr_dump_write_schema(orr_sql *sql, const orr_schema *schema)
{
    for (orr_component id = ORR_FIRST_OWN_COMPONENT; id < schema->component_limit; id++) {
        if (schema->components[id] != NULL) {
            write_component(sql, schema->components[id]);
        }
    }
    for (orr_archetype id = 1; id < schema->archetype_limit; id++) {
        if (schema->archetypes[id] != NULL) {
            write_archetype(sql, schema, schema->archetypes[id]);
        }
    }
    const orr_send_span rules = orr_schema_send_rules(schema);
    for (size_t at = 0; at < rules.count; at++) {
        const orr_send_rule *rule = &rules.items[at];
        ORR_SQL_RUN(sql, "INSERT INTO orr_send_rules VALUES(?, ?, ?, ?)", "tttd", rule->component,
                    rule->field, orr_choice_word(ORR_CHOICE_SEND, rule->to), rule->step);
    }
}
