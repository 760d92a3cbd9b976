/* Showing and loading the schema. */
#include "cli/commands/commands.h"

#include "cli/model/schema_file.h"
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
    if (desc->on_destroy != 0) {
        buffer_join(to, ", ", "on_destroy ");
        buffer_add_text(to, RULE_NAMES[desc->on_destroy - 1]);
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

static void add_list_type(buffer *to, const orr_component_desc *desc)
{
    if (desc->list != 0) {
        buffer_format(to, "%s(%u)",
                      desc->list == ORR_LIST_RECORDS ? "list" : LIST_NAMES[desc->list - 1],
                      desc->list_max);
    }
}

static void add_index_details(buffer *to, const orr_index_desc *index)
{
    buffer_format(to, "%s over ", INDEX_NAMES[index->kind - 1]);
    for (size_t at = 0; at < index->field_count; at++) {
        buffer_format(to, "%s%s", at > 0 ? ", " : "", index->fields[at]);
    }
}

static void add_component_details(buffer *to, const char *separator, const orr_component_desc *desc)
{
    if (desc->number != 0) {
        buffer_join(to, separator, "number ");
        add_whole(to, false, desc->number);
    }
    if (desc->renamed_from != NULL) {
        buffer_join(to, separator, "renamed from ");
        buffer_add_text(to, desc->renamed_from);
    }
}

static void add_send_details(buffer *to, const orr_send_rule *rule)
{
    if (rule != NULL) {
        buffer_join(to, ", ", "sent to ");
        buffer_add_text(to, SEND_NAMES[rule->to - 1]);
    }
    if (rule != NULL && rule->step != 0) {
        buffer_add_text(to, ", step ");
        add_real(to, rule->step, false);
    }
}

/* One component's rows, and the texts of the next. */
typedef struct component_rows {
    output *out;
    const orr_component_desc *desc;
    size_t count;
    buffer type, details;
} component_rows;

static bool put_row(component_rows *rows, const char *name)
{
    output *out = rows->out;
    /* A table names the component once, above its other rows. */
    if (rows->count++ > 0 && out->format == OUTPUT_TABLE) {
        put_absent(out, 3);
    } else {
        put_text(out, rows->desc->name);
        put_text(out, STORAGE_NAMES[rows->desc->storage]);
        put_count(out, rows->desc->revision);
    }
    put_text(out, name);
    put_text(out, rows->type.length > 0 ? rows->type.bytes : NULL);
    put_text(out, buffer_text(&rows->details));
    buffer_free(&rows->type);
    buffer_free(&rows->details);
    return end_row(out);
}

/* A row for what is true of the whole, if anything is, then one for each field and listed index. */
static bool put_component(session *shell, const component *of)
{
    const orr_component_desc *desc = &of->desc;
    component_rows rows = {.out = &shell->out, .desc = desc};
    add_list_type(&rows.type, desc);
    if (desc->field_count == 0 && desc->list == 0) {
        buffer_add_text(&rows.details, "tag");
    }
    add_component_details(&rows.details, ", ", desc);
    add_send_details(&rows.details, catalog_send_rule(&shell->schema, of, NULL));
    TRY(rows.type.length + rows.details.length == 0 || put_row(&rows, NULL));
    for (size_t at = 0; at < desc->field_count; at++) {
        add_type(&rows.type, of->fields[at].type.name, &of->fields[at].desc);
        add_field_details(&rows.details, &of->fields[at]);
        const char *name = of->fields[at].desc.name;
        add_send_details(&rows.details, catalog_send_rule(&shell->schema, of, name));
        TRY(put_row(&rows, name));
    }
    for (size_t at = 0; at < desc->index_count; at++) {
        buffer_add_text(&rows.type, "index");
        add_index_details(&rows.details, &desc->indexes[at]);
        TRY(put_row(&rows, desc->indexes[at].name));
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
    if (of->is_lasting) {
        put_count(&shell->out, of->revision);
        put_absent(&shell->out, 1);
        put_text(&shell->out, "lasting");
    } else {
        put_absent(&shell->out, 3);
    }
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
            TRY(put_component(shell, each->components.items[0]->record));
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

static void add_layout(buffer *to, const history_rows *rows, const orr_component_desc *desc)
{
    add_list_type(to, desc);
    for (size_t at = 0; at < desc->field_count; at++) {
        const orr_field_desc *member = &desc->fields[at];
        buffer_join(to, at > 0 ? ", " : " of ", member->name);
        buffer_add_char(to, ' ');
        add_type(to, rows->type_names.items[member->type - 1], member);
        if (member->index == ORR_INDEX_UNIQUE_UNLESS_DEFAULT) {
            buffer_format(to, " %s", INDEX_NAMES[member->index - 1]);
        }
        if (member->on_destroy != 0) {
            buffer_format(to, " on_destroy %s", RULE_NAMES[member->on_destroy - 1]);
        }
    }
    for (size_t at = 0; at < desc->index_count; at++) {
        buffer_format(to, "; index %s ", desc->indexes[at].name);
        add_index_details(to, &desc->indexes[at]);
    }
    add_component_details(to, "; ", desc);
}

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
    add_layout(&fields, rows, desc);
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
        failure_append("; --dry-run shows the plan%s",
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
