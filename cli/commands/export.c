/* export. */
#include "cli/commands/commands.h"

#include "cli/import/import.h"
#include "cli/output/new_file.h"
#include "cli/text/path.h"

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

/* Counts the entities that have a component which their lasting archetype does not list. */
static bool count_gainers(session *shell, const subject *exported, size_t *gainers)
{
    for (size_t at = 0; exported->is_lasting && at < shell->entities.count; at++) {
        orr_component own[ORR_MAX_COMPONENTS];
        size_t count, listed = 0;
        TRY(succeeded(
            orr_components_of(shell->txn, shell->entities.items[at], own, COUNT_OF(own), &count)));
        for (size_t each = 0; each < exported->components.count; each++) {
            listed += is_assignable(exported->components.items[each]);
        }
        for (size_t each = 0; each < count; each++) {
            listed += !is_assignable(catalog_component(&shell->schema, own[each]));
        }
        *gainers += count > listed;
    }
    return true;
}

static bool remark_on_export(session *shell, const subject *exported)
{
    size_t disabled = 0, gainers = 0;
    TRY(count_gainers(shell, exported, &gainers));
    TRY(shell->disabled_flags != 0 ||
        select_subject(shell, exported, ORR_ONLY_DISABLED, NULL, &disabled));
    if (disabled > 0) {
        print_remark("%s: left out %zu disabled %s; --with-disabled takes them in", exported->name,
                     disabled, disabled == 1 ? "entity" : "entities");
    }
    if (gainers > 0) {
        print_remark("%s: left out the further components of %zu %s; `dump` keeps them",
                     exported->name, gainers, gainers == 1 ? "entity" : "entities");
    }
    for (size_t at = 0; at < exported->components.count && shell->entities.count > 0; at++) {
        const component *member = exported->components.items[at];
        if (member->record->desc.storage == ORR_TRANSIENT && is_assignable(member) &&
            member->desc.field_count > 0) {
            print_remark("%s is transient, so the file has no stored values of it",
                         member->desc.name);
        }
    }
    return true;
}

bool run_export(session *shell, const arguments *given)
{
    static const char *const formats[] = {"csv", "jsonl", NULL};
    const subject *exported = find_subject(&shell->schema, given->words.items[0]);
    TRY(exported != NULL);
    const char *path = session_text(shell, given->words.items[1]);
    TRY(path != NULL);
    size_t format = format_of_path(path) == FORMAT_JSON ? FORMAT_JSONL : FORMAT_CSV;
    TRY(option_choice(given, "--format", formats, &format));
    const char delimiter = has_extension(path, ".tsv") ? '\t' : ',';
    new_file target;
    TRY(choose_exported(shell, exported) && new_file_open(&target, path, shell->path));
    TRY(new_file_close(&target, write_rows(shell, target.file, format, delimiter)));
    output_note(&shell->out, "wrote %zu rows to %s", shell->entities.count, path);
    return remark_on_export(shell, exported);
}
