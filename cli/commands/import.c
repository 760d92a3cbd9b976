/* import: checks the rows of a file against the world, and stages them. */
#include "cli/commands/commands.h"

#include "cli/commands/assign.h"
#include "cli/import/import.h"
#include "cli/model/list.h"
#include "cli/session/indexes.h"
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

/* A key that holds the id of a new entity is no older entity's. */
static bool has_new_id(const key_index *index, const row_reference *references, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        for (size_t each = 0; each < index->field_count; each++) {
            if (index->fields[each] == references[at].of) {
                return true;
            }
        }
    }
    return false;
}

/* How many references, from `first` on, are in one value. */
static size_t count_references(const imported *rows, size_t first, size_t row, size_t position)
{
    size_t end = first;
    while (end < rows->references.count && rows->references.items[end].row == row &&
           rows->references.items[end].component == position) {
        end++;
    }
    return end - first;
}

static bool check_against_world(session *shell, const component *of, const char *value,
                                const row_reference *references, size_t count)
{
    for (size_t at = 0; at < of->index_count; at++) {
        TRY(has_new_id(&of->indexes[at], references, count) ||
            check_key_is_free(shell, &of->indexes[at], value));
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

static bool check_rows(session *shell, const imported *rows)
{
    for (size_t row = 0, first = 0; row < rows->lines.count; row++) {
        TRY(progress_step("checking keys", row, rows->lines.count));
        for (size_t at = 0; at < rows->components.count; at++) {
            const size_t count = count_references(rows, first, row, at);
            TRY(check_against_world(shell, rows->components.items[at],
                                    imported_value(rows, at, row),
                                    count > 0 ? &rows->references.items[first] : NULL, count) ||
                FAIL_IN("%s %zu", rows->unit, rows->lines.items[row]));
            first += count;
        }
    }
    return true;
}

/* The ids are known only once the rows are spawned, so the values that hold any are set again. */
static bool remap_rows(session *shell, const imported *rows, const orr_entity *entities)
{
    for (size_t at = 0; at < rows->references.count;) {
        const row_reference first = rows->references.items[at];
        for (const size_t end = at + count_references(rows, at, first.row, first.component);
             at < end; at++) {
            const row_reference *each = &rows->references.items[at];
            store_whole(&each->of->type, entities[each->target], each->cell);
            TRY(progress_step("remapping", at, rows->references.count));
        }
        const component *member = rows->components.items[first.component];
        TRY(succeeded(orr_set(shell->txn, entities[first.row], member->id,
                              imported_value(rows, first.component, first.row),
                              member->desc.size)));
    }
    return true;
}

static bool connect_rows(session *shell, imported *rows, const orr_entity *entities)
{
    TRY(remap_rows(shell, rows, entities));
    /* The transaction has its own copy, and linking makes another. */
    imported_free_values(rows);
    return link_rows(shell, rows, entities) && disable_rows(shell, rows, entities);
}

static bool stage_rows(session *shell, const subject *archetype, imported *rows)
{
    TRY(check_rows(shell, rows));
    orr_values *columns = session_scratch(shell, rows->components.count, sizeof *columns);
    for (size_t at = 0; at < rows->components.count; at++) {
        const component *member = rows->components.items[at];
        columns[at] = (orr_values){member->id, member->desc.size, rows->columns[at].bytes};
    }
    orr_entity *entities = allocate(rows->lines.count, sizeof *entities);
    const bool ok = (rows->lines.count == 0 ||
                     succeeded(orr_spawn_many(shell->txn, archetype->archetype, rows->lines.count,
                                              columns, rows->components.count, entities))) &&
                    (connect_rows(shell, rows, entities) || session_abandon(shell));
    free(entities);
    return ok;
}

static void remark_on_count(const char *what, size_t count)
{
    if (count > 0) {
        print_remark("%s: %zu", what, count);
    }
}

static void remark_on_references(const import_options *options, size_t count)
{
    if (options->remaps) {
        remark_on_count(options->outside == OUTSIDE_KEEP
                            ? "references to no row of the file, kept as ids"
                            : "references to no row of the file, cleared",
                        count);
    } else if (count > 0) {
        print_remark("references that were not remapped, and keep the file's ids: %zu; if they "
                     "are to its rows, import with %s--remap",
                     count, options->key.length == 0 ? "--key COLUMN " : "");
    }
}

static bool report_import(session *shell, const imported *rows, const import_options *options)
{
    if (rows->ignored.length > 0) {
        print_remark("ignored columns: %s", rows->ignored.bytes);
    }
    if (rows->unfilled.length > 0) {
        print_remark("fields with no column, left at their defaults: %s", rows->unfilled.bytes);
    }
    remark_on_count("lines skipped above the header", rows->titles);
    remark_on_count("comment lines skipped", rows->comments);
    remark_on_count("rows skipped for missing values", rows->skipped);
    remark_on_count("missing values filled in with defaults", rows->defaulted);
    remark_on_count("rows whose height was dropped for a 2D field", rows->heights_dropped);
    remark_on_count("rows with no height, taken as 0", rows->heights_lacking);
    remark_on_references(options, rows->outside);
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
        report_import(shell, &rows, options);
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
