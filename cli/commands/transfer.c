/* import and export. */
#include "cli/commands/commands.h"

#include "cli/commands/assign.h"
#include "cli/import/import.h"
#include "cli/model/list.h"
#include "cli/output/new_file.h"
#include "cli/session/indexes.h"
#include "cli/text/path.h"
#include "cli/text/progress.h"

#include <inttypes.h>

static bool read_mappings(session *shell, const arguments *given, const subject *archetype,
                          import_options *options)
{
    for (size_t at = 2; at < given->words.count; at++) {
        const char *columns;
        const field *target = find_assignment(&shell->schema, given->words.items[at], &columns);
        TRY(target != NULL && check_assignable(target, archetype) &&
            import_options_map(options, target, columns));
    }
    return true;
}

/* The commit would refuse a taken key too, but could not say which line has it. */
static bool check_key_is_free(session *shell, const key_index *index, const char *value)
{
    orr_entity holder = ORR_NONE;
    TRY(!key_is_unique(index, value) || find_holder(shell, index, value, &holder));
    if (holder == ORR_NONE) {
        return true;
    }
    buffer_cut(&shell->word, 0);
    add_key(&shell->word, index, value);
    return FAIL("%s is unique, and entity %" PRIu64 " has %s already", index->key, holder,
                QUOTED(shell->word.bytes));
}

/* The same goes for a reference to nothing, in a field that has a rule. */
static bool check_references(session *shell, const field *ruled, const orr_list *records)
{
    for (size_t at = 0; at < records->count; at++) {
        const char *value = list_item(ruled->owner, records, at) + ruled->desc.offset;
        for (size_t part = 0, count; part < ruled->type.scalars; part++) {
            const orr_entity target =
                load_whole(&ruled->type, scalar_at(&ruled->type, value, part));
            const orr_status status = target != ORR_NONE
                                          ? orr_components_of(shell->txn, target, NULL, 0, &count)
                                          : ORR_OK;
            TRY(status != ORR_NO_ENTITY ||
                FAIL("%s has an on_destroy rule, and entity %" PRIu64 " is not alive", ruled->key,
                     target));
            TRY(succeeded(status));
        }
    }
    return true;
}

static bool check_against_world(session *shell, const component *of, const char *value)
{
    for (size_t at = 0; at < of->index_count; at++) {
        TRY(check_key_is_free(shell, &of->indexes[at], value));
    }
    const orr_list alone = {value, 1, of->desc.size};
    for (size_t at = 0; at < of->record->desc.field_count; at++) {
        const field *each = &of->record->fields[at];
        TRY(each->desc.on_destroy == 0 ||
            check_references(shell, each, is_list(of) ? (const void *)value : &alone));
    }
    return true;
}

static bool disable_rows(session *shell, const imported *rows, const orr_entity *entities)
{
    for (size_t at = 0; at < rows->disabled.count; at++) {
        TRY(progress_step("disabling", at, rows->disabled.count) &&
            succeeded(orr_disable(shell->txn, entities[rows->disabled.items[at]])));
    }
    return true;
}

static bool link_rows(session *shell, const imported *rows, const orr_entity *entities)
{
    for (size_t at = 0; at < rows->links.count; at++) {
        const row_link link = rows->links.items[at];
        TRY(progress_step("linking", at, rows->links.count) &&
            succeeded(orr_reparent(shell->txn, entities[link.child], entities[link.parent], 0)));
    }
    return true;
}

static bool stage_rows(session *shell, const subject *archetype, const imported *rows)
{
    orr_values *columns = session_scratch(shell, rows->components.count, sizeof *columns);
    for (size_t at = 0; at < rows->components.count; at++) {
        const component *member = rows->components.items[at];
        columns[at] = (orr_values){member->id, member->desc.size, rows->columns[at].bytes};
        for (size_t row = 0; row < rows->lines.count; row++) {
            TRY(progress_step("checking keys", row, rows->lines.count));
            TRY(check_against_world(shell, member,
                                    rows->columns[at].bytes + row * member->desc.size) ||
                FAIL_IN("line %zu", rows->lines.items[row]));
        }
    }
    orr_entity *entities = session_scratch(shell, rows->lines.count, sizeof *entities);
    TRY(rows->lines.count == 0 ||
        succeeded(orr_spawn_many(shell->txn, archetype->archetype, rows->lines.count, columns,
                                 rows->components.count, entities)));
    return (link_rows(shell, rows, entities) && disable_rows(shell, rows, entities)) ||
           session_abandon(shell);
}

static bool report_import(session *shell, const imported *rows)
{
    if (rows->ignored.length > 0) {
        print_remark("ignored columns: %s", rows->ignored.bytes);
    }
    if (rows->skipped > 0) {
        print_remark("rows skipped for missing values: %zu", rows->skipped);
    }
    add_columns(&shell->out, "imported");
    put_count(&shell->out, rows->lines.count);
    return end_row(&shell->out);
}

static bool import_file(session *shell, const char *path, const subject *archetype,
                        const import_options *options)
{
    FILE *file = fopen(path, "re");
    TRY(file != NULL || FAIL_SYSTEM("read", path));
    imported rows;
    const bool ok =
        ((import_read(file, archetype, options, &rows) && stage_rows(shell, archetype, &rows)) ||
         FAIL_IN("%s", path)) &&
        report_import(shell, &rows);
    imported_free(&rows);
    fclose(file);
    return ok;
}

bool run_import(session *shell, const arguments *given)
{
    const char *path = session_text(shell, given->words.items[0]);
    TRY(path != NULL);
    const subject *archetype = find_archetype(&shell->schema, given->words.items[1]);
    TRY(archetype != NULL);
    import_options options = {0};
    const bool ok = import_options_parse(given, path, &options) &&
                    read_mappings(shell, given, archetype, &options) &&
                    import_file(shell, path, archetype, &options);
    import_options_free(&options);
    return ok;
}

static bool any_has_parent(session *shell, bool *found)
{
    orr_entity parent = ORR_NONE;
    for (size_t at = 0; at < shell->entities.count && parent == ORR_NONE; at++) {
        TRY(succeeded(orr_parent_of(shell->txn, shell->entities.items[at], &parent)));
    }
    *found = parent != ORR_NONE;
    return true;
}

/* An archetype is written with what it takes to import it again: its links, and no world matrix. */
static bool choose_exported(session *shell, const subject *exported)
{
    size_t count;
    bool has_links = false;
    TRY(select_subject(shell, exported, shell->disabled_flags, &shell->entities, &count));
    TRY(exported->archetype == 0 || any_has_parent(shell, &has_links));
    if (has_links) {
        add_fields(&shell->shown, catalog_component(&shell->schema, ORR_PARENT));
    }
    for (size_t at = 0; at < exported->components.count; at++) {
        const component *member = exported->components.items[at];
        if (exported->archetype == 0 || is_assignable(member)) {
            add_fields(&shell->shown, member);
        }
    }
    return true;
}

static bool write_rows(session *shell, FILE *file, size_t format, char delimiter)
{
    const output own = shell->out;
    output_start(&shell->out, file, format == FORMAT_JSONL ? OUTPUT_JSONL : OUTPUT_CSV);
    shell->out.delimiter = delimiter;
    add_columns(&shell->out, "entity");
    add_shown_columns(shell, DISABLED_COLUMN);
    bool ok = put_entities(shell, shell->entities.items, shell->entities.count);
    ok = output_finish(&shell->out, ok) && ok;
    shell->out = own;
    return ok;
}

bool run_export(session *shell, const arguments *given)
{
    const subject *exported = find_subject(&shell->schema, given->words.items[0]);
    TRY(exported != NULL);
    const char *path = session_text(shell, given->words.items[1]);
    TRY(path != NULL);
    size_t format = format_of_path(path);
    TRY(option_choice(given, "--format", FILE_FORMAT_NAMES, &format));
    const char delimiter = has_extension(path, ".tsv") ? '\t' : ',';
    size_t left_out = 0;
    TRY(shell->disabled_flags != 0 ||
        select_subject(shell, exported, ORR_ONLY_DISABLED, NULL, &left_out));
    new_file target;
    TRY(choose_exported(shell, exported) && new_file_open(&target, path, shell->path));
    TRY(new_file_close(&target, write_rows(shell, target.file, format, delimiter)));
    output_note(&shell->out, "wrote %zu rows to %s", shell->entities.count, path);
    if (left_out > 0) {
        print_remark("%s: left out %zu disabled %s; --with-disabled takes them in", exported->name,
                     left_out, left_out == 1 ? "entity" : "entities");
    }
    return true;
}
