/* schema save: the schema as a file for `schema load`. */
#include "cli/commands/commands.h"

#include "cli/output/new_file.h"
#include "cli/text/number.h"

/* The library allows nothing in a name that JSON would escape. */
static void add_field_record(buffer *to, const field *of)
{
    const orr_field_desc *desc = &of->desc;
    buffer_format(to, "      {\"name\": \"%s\", \"type\": \"%s\"", desc->name, of->type.name);
    if (desc->type == ORR_STRING) {
        buffer_format(to, ", \"length\": %u", desc->length);
    }
    if (desc->count > 1) {
        buffer_format(to, ", \"count\": %u", desc->count);
    }
    if (has_default(of)) {
        buffer_add_text(to, ", \"default\": ");
        add_json_value(to, &of->type, desc->default_value);
    }
    if (desc->renamed_from != NULL) {
        buffer_format(to, ", \"renamed_from\": \"%s\"", desc->renamed_from);
    }
    if (desc->index != 0) {
        buffer_format(to, ", \"index\": \"%s\"", INDEX_NAMES[desc->index - 1]);
    }
    if (desc->on_destroy != 0) {
        buffer_format(to, ", \"on_destroy\": \"%s\"", RULE_NAMES[desc->on_destroy - 1]);
    }
    if (desc->spatial != 0) {
        buffer_format(to,
                      ",\n       \"spatial\": {\"mode\": \"%s\", \"space\": \"%s\", \"margin\": ",
                      MODE_NAMES[desc->spatial - 1], SPACE_NAMES[desc->space]);
        add_real(to, desc->margin, false);
        if (desc->category != NULL) {
            buffer_format(to, ", \"category\": \"%s\"", desc->category);
        }
        buffer_add_char(to, '}');
    }
    buffer_add_char(to, '}');
}

static void add_index_records(buffer *to, const orr_component_desc *desc)
{
    for (size_t at = 0; at < desc->index_count; at++) {
        const orr_index_desc *index = &desc->indexes[at];
        buffer_format(to, "%s\n      {\"name\": \"%s\", \"index\": \"%s\", \"fields\": [",
                      at > 0 ? "," : ",\n     \"indexes\": [", index->name,
                      INDEX_NAMES[index->kind - 1]);
        add_index_fields(to, index);
        buffer_add_text(to, at + 1 < desc->index_count ? "]}" : "]}]");
    }
}

static void add_component_record(buffer *to, const component *of)
{
    const orr_component_desc *desc = &of->desc;
    const bool has_fields = desc->list == 0 || is_list_of_records(of);
    buffer_format(to, "    {\"name\": \"%s\", \"revision\": %u, \"storage\": \"%s\"", desc->name,
                  desc->revision, STORAGE_NAMES[desc->storage]);
    if (desc->number != 0) {
        buffer_format(to, ", \"number\": %u", desc->number);
    }
    if (desc->renamed_from != NULL) {
        buffer_format(to, ", \"renamed_from\": \"%s\"", desc->renamed_from);
    }
    if (is_list_of_records(of)) {
        buffer_format(to, ", \"list\": {\"max\": %u}", desc->list_max);
    } else if (desc->list != 0) {
        buffer_format(to, ", \"list\": {\"of\": \"%s\", \"max\": %u}", LIST_NAMES[desc->list - 1],
                      desc->list_max);
    }
    buffer_add_text(to, has_fields ? ", \"fields\": [" : "");
    for (size_t at = 0; at < desc->field_count; at++) {
        buffer_add_text(to, at > 0 ? ",\n" : "\n");
        add_field_record(to, &of->fields[at]);
    }
    buffer_add_text(to, has_fields ? "]" : "");
    add_index_records(to, desc);
    buffer_add_char(to, '}');
}

static void add_archetype_record(buffer *to, const subject *of)
{
    buffer_format(to, "    {\"name\": \"%s\"", of->name);
    if (of->is_lasting) {
        buffer_format(to, ", \"lasting\": true, \"revision\": %u", of->revision);
    }
    buffer_add_text(to, ", \"components\": [");
    add_member_names(to, of);
    buffer_add_text(to, "]}");
}

/* A schema that sends nothing has no "send", so that release 1.0 can load its file. */
static void add_send_rules(buffer *to, const catalog *schema)
{
    for (size_t at = 0; at < schema->send_rule_count; at++) {
        const orr_send_rule *rule = &schema->send_rules[at];
        buffer_format(to, "%s\n    {\"component\": \"%s\"", at > 0 ? "," : ",\n  \"send\": [",
                      rule->component);
        if (rule->field != NULL) {
            buffer_format(to, ", \"field\": \"%s\"", rule->field);
        }
        buffer_format(to, ", \"to\": \"%s\"", SEND_NAMES[rule->to - 1]);
        if (rule->step != 0) {
            buffer_add_text(to, ", \"step\": ");
            add_real(to, rule->step, false);
        }
        buffer_add_text(to, at + 1 < schema->send_rule_count ? "}" : "}\n  ]");
    }
}

bool run_schema_save(session *shell, const arguments *given)
{
    const catalog *schema = &shell->schema;
    const char *path = session_text(shell, given->words.items[0]);
    new_file target;
    TRY(path != NULL && new_file_open(&target, path, shell->path));
    buffer components = {0}, archetypes = {0}, rules = {0};
    for (size_t at = 0; at < schema->subjects.count; at++) {
        const subject *each = &schema->subjects.items[at];
        if (each->archetype != 0) {
            buffer_join(&archetypes, ",", "\n");
            add_archetype_record(&archetypes, each);
        } else if (!is_built_in(each->components.items[0]) &&
                   !is_clusters(each->components.items[0])) {
            buffer_join(&components, ",", "\n");
            add_component_record(&components, each->components.items[0]->record);
        }
    }
    add_send_rules(&rules, schema);
    fprintf(target.file, "{\n  \"components\": [%s\n  ],\n  \"archetypes\": [%s\n  ]%s\n}\n",
            buffer_text(&components), buffer_text(&archetypes), buffer_text(&rules));
    buffer_free(&components);
    buffer_free(&archetypes);
    buffer_free(&rules);
    TRY(new_file_close(&target, true));
    output_note(&shell->out, "wrote the schema to %s", path);
    return true;
}
