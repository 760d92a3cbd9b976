/* Showing, loading and saving the schema. */
#include "cli/commands/commands.h"

#include "cli/model/schema_file.h"
#include "cli/output/new_file.h"
#include "cli/text/number.h"
#include "cli/text/progress.h"

#include <string.h>
#include <time.h>

static void add_type(buffer *to, const char *type_name, const orr_field_desc *desc)
{
    buffer_add_text(to, type_name);
    if (desc->type == ORR_STRING) {
        buffer_format(to, "(%u)", desc->length);
    }
    if (desc->count > 1) {
        buffer_format(to, "[%u]", desc->count);
    }
}

static void add_field_details(buffer *to, const field *of)
{
    const orr_field_desc *desc = &of->desc;
    if (desc->index != 0) {
        buffer_join(to, ", ", INDEX_NAMES[desc->index - 1]);
    }
    if (desc->spatial != 0) {
        buffer_join(to, ", ", MODE_NAMES[desc->spatial - 1]);
        buffer_add_text(to, desc->space == ORR_SPACE_LOCAL ? " tree, local space" : " tree");
    }
    if (desc->margin != 0) {
        buffer_join(to, ", ", "margin ");
        add_real(to, desc->margin, false);
    }
    if (desc->category != NULL) {
        buffer_format(to, ", category %s", desc->category);
    }
    if (has_default(of)) {
        buffer_join(to, ", ", "default ");
        add_json_value(to, &of->type, desc->default_value);
    }
}

static bool put_component(session *shell, const component *of)
{
    output *out = &shell->out;
    for (size_t at = 0; at == 0 || at < of->desc.field_count; at++) {
        /* A table names the component once, above its other fields. */
        const bool repeats = at > 0 && out->format == OUTPUT_TABLE;
        put_text(out, repeats ? NULL : of->desc.name);
        put_text(out, repeats ? NULL : STORAGE_NAMES[of->desc.storage]);
        if (repeats) {
            put_absent(out, 1);
        } else {
            put_count(out, of->desc.revision);
        }
        if (of->desc.field_count == 0) {
            put_absent(out, 2);
            put_text(out, "tag");
            return end_row(out);
        }
        put_text(out, of->fields[at].desc.name);
        buffer_cut(&shell->word, 0);
        add_type(&shell->word, of->fields[at].type.name, &of->fields[at].desc);
        put_text(out, shell->word.bytes);
        buffer_cut(&shell->word, 0);
        add_field_details(&shell->word, &of->fields[at]);
        put_text(out, shell->word.bytes);
        TRY(end_row(out));
    }
    return true;
}

static bool put_archetype(session *shell, const subject *of)
{
    buffer_cut(&shell->word, 0);
    for (size_t at = 0; at < of->components.count; at++) {
        buffer_join(&shell->word, ", ", of->components.items[at]->desc.name);
    }
    put_text(&shell->out, of->name);
    put_text(&shell->out, "archetype");
    put_absent(&shell->out, 3);
    put_text(&shell->out, shell->word.bytes);
    return end_row(&shell->out);
}

bool run_schema(session *shell, const arguments *given)
{
    const catalog *schema = &shell->schema;
    const subject *only = NULL;
    if (given->words.count > 0) {
        only = find_subject(schema, given->words.items[0]);
        TRY(only != NULL);
    }
    add_columns(&shell->out, "name kind revision field type details");
    for (size_t at = 0; at < schema->subjects.count; at++) {
        const subject *each = &schema->subjects.items[at];
        if (each->archetype != 0) {
            TRY((only != NULL && each != only) || put_archetype(shell, each));
        } else if (only == NULL || subject_has(only, each->components.items[0])) {
            TRY(put_component(shell, each->components.items[0]));
        }
    }
    return true;
}

/* A callback of the library cannot call it, so the names of the types are looked up beforehand. */
typedef struct history_rows {
    session *shell;
    LIST(const char *) type_names;
    bool ok;
} history_rows;

static void put_revision(void *context, const orr_revision *revision)
{
    history_rows *rows = context;
    output *out = &rows->shell->out;
    const orr_component_desc *desc = revision->component;
    char when[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)revision->registered_at}, &parts) != NULL) {
        strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", &parts);
    }
    buffer fields = {0};
    for (size_t at = 0; at < desc->field_count; at++) {
        buffer_join(&fields, ", ", desc->fields[at].name);
        buffer_add_char(&fields, ' ');
        add_type(&fields, rows->type_names.items[desc->fields[at].type - 1], &desc->fields[at]);
    }
    put_text(out, desc->name);
    put_count(out, desc->revision);
    put_bool(out, revision->is_live != 0);
    put_text(out, when);
    put_text(out, STORAGE_NAMES[desc->storage]);
    put_text(out, buffer_text(&fields));
    rows->ok &= end_row(out);
    buffer_free(&fields);
}

bool run_schema_history(session *shell, const arguments *given)
{
    (void)given;
    history_rows rows = {.shell = shell, .ok = true};
    orr_type_info info = ORR_INIT(orr_type_info);
    for (uint32_t type = 1; orr_type_describe(type, &info) == ORR_OK; type++) {
        LIST_ADD(&rows.type_names, info.name);
    }
    arena_keep(&shell->scratch, rows.type_names.items);
    add_columns(&shell->out, "name revision live registered_at storage fields");
    return succeeded(orr_visit_revisions(shell->db, put_revision, &rows)) && rows.ok;
}

static void put_step(void *context, const orr_plan_step *step)
{
    output *out = context;
    put_text(out, step->subject);
    put_text(out, step->change);
    put_count(out, step->entities);
    put_bool(out, step->loses_data != 0);
    /* A cancellation reaches the library through report_progress(), and a failed write is met
     * again when the output is finished. */
    end_row(out);
}

static bool report_progress(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    return progress_report("migrating", done, total);
}

static bool register_schema(session *shell, const arguments *given, orr_schema_desc *desc)
{
    const bool merges = has_option(given, "--merge");
    desc->flags = (has_option(given, "--dry-run") ? ORR_SCHEMA_DRY_RUN : 0u) |
                  (has_option(given, "--allow-loss") ? ORR_SCHEMA_ALLOW_LOSS : 0u) |
                  (merges ? 0u : ORR_SCHEMA_COMPLETE);
    desc->plan = put_step;
    desc->progress = report_progress;
    desc->context = &shell->out;
    add_columns(&shell->out, "subject change entities loses_data");
    const orr_status status = orr_register(shell->db, desc);
    if (succeeded(status)) {
        return session_reload(shell);
    }
    if (status == ORR_WOULD_LOSE) {
        failure_append("; --dry-run shows the plan and --allow-loss consents%s",
                       merges ? "" : "; --merge keeps the components that the file leaves out");
    }
    return status == ORR_READ_ONLY && FAIL_HINT("; start the shell with --write");
}

bool run_schema_load(session *shell, const arguments *given)
{
    const char *path = session_text(shell, given->words.items[0]);
    TRY(path != NULL);
    FILE *file = fopen(path, "re");
    TRY(file != NULL || FAIL_SYSTEM("read", path));
    schema_file schema;
    const bool ok = schema_file_read(file, &schema) && register_schema(shell, given, &schema.desc);
    schema_file_free(&schema);
    fclose(file);
    return ok || FAIL_IN("%s", path);
}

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

static void add_component_record(buffer *to, const component *of)
{
    buffer_format(to, "    {\"name\": \"%s\", \"revision\": %u, \"storage\": \"%s\", \"fields\": [",
                  of->desc.name, of->desc.revision, STORAGE_NAMES[of->desc.storage]);
    for (size_t at = 0; at < of->desc.field_count; at++) {
        buffer_add_text(to, at > 0 ? ",\n" : "\n");
        add_field_record(to, &of->fields[at]);
    }
    buffer_add_text(to, "]}");
}

static void add_archetype_record(buffer *to, const subject *of)
{
    buffer_format(to, "    {\"name\": \"%s\", \"components\": [", of->name);
    add_member_names(to, of);
    buffer_add_text(to, "]}");
}

bool run_schema_save(session *shell, const arguments *given)
{
    const catalog *schema = &shell->schema;
    const char *path = session_text(shell, given->words.items[0]);
    new_file target;
    TRY(path != NULL && new_file_open(&target, path, shell->path));
    buffer components = {0}, archetypes = {0};
    for (size_t at = 0; at < schema->subjects.count; at++) {
        const subject *each = &schema->subjects.items[at];
        if (each->archetype != 0) {
            buffer_join(&archetypes, ",", "\n");
            add_archetype_record(&archetypes, each);
        } else if (!is_built_in(each->components.items[0])) {
            buffer_join(&components, ",", "\n");
            add_component_record(&components, each->components.items[0]);
        }
    }
    fprintf(target.file, "{\n  \"components\": [%s\n  ],\n  \"archetypes\": [%s\n  ]\n}\n",
            buffer_text(&components), buffer_text(&archetypes));
    buffer_free(&components);
    buffer_free(&archetypes);
    TRY(new_file_close(&target, true));
    output_note(&shell->out, "wrote the schema to %s", path);
    return true;
}
