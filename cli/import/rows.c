#include "cli/import/rows.h"

#include "cli/model/list.h"
#include "cli/text/progress.h"
#include "cli/text/unicode.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { IGNORED_NOTE_LENGTH = 200 };

static const char MISSING_OPTIONS[] =
    "--missing default stores the field's default, and --missing skip leaves such rows out";

static void add_component(row_builder *rows, const component *member)
{
    for (size_t at = 0; at < member->index_count; at++) {
        const key_index *index = &member->indexes[at];
        if (index->kind != ORR_INDEX_ORDERED) {
            const size_t first = (size_t)(index->fields[0] - member->fields);
            LIST_ADD(&rows->uniques, (unique_keys){index, rows->fields.count + first, {0}});
        }
    }
    LIST_ADD(&rows->result->components, member);
    add_fields(&rows->fields, member);
}

void rows_start(row_builder *rows, const subject *archetype, const import_options *options,
                imported *result)
{
    *result = (imported){.columns = allocate(archetype->components.count, sizeof(buffer))};
    *rows = (row_builder){.options = options,
                          .archetype = archetype->name,
                          .result = result,
                          .marks = {.declared = options->decimal, .point_is_usual = true}};
    for (size_t at = 0; at < archetype->components.count; at++) {
        const component *member = archetype->components.items[at];
        if (is_assignable(member) && member->desc.field_count > 0) {
            add_component(rows, member);
        }
    }
    rows->slots = allocate(rows->fields.count, sizeof *rows->slots);
    for (size_t at = 0, owner = 0; at < rows->fields.count; at++) {
        const field *target = rows->fields.items[at];
        owner += target->owner != result->components.items[owner];
        rows->slots[at] = (slot){.component = owner,
                                 .columns = allocate(target->type.scalars, sizeof(const char *)),
                                 .is_required = is_world_position(target)};
    }
    matcher_start(&rows->names, &rows->fields, options);
    for (size_t at = 0; at < rows->names.named.count; at++) {
        if (rows->names.named.items[at].kind == USE_FIELD) {
            rows->slots[rows->names.named.items[at].field].is_required = true;
        }
    }
}

void rows_free(row_builder *rows)
{
    for (size_t at = 0; at < rows->fields.count; at++) {
        free(rows->slots[at].columns);
    }
    for (size_t at = 0; at < rows->uniques.count; at++) {
        map_free(&rows->uniques.items[at].lines);
    }
    free(rows->uniques.items);
    free(rows->slots);
    free(rows->fields.items);
    matcher_free(&rows->names);
    linker_free(&rows->links);
    map_free(&rows->ignored);
    buffer_free(&rows->key);
    buffer_free(&rows->parent);
    buffer_free(&rows->trimmed);
    buffer_free(&rows->number);
}

bool rows_finish(row_builder *rows)
{
    const buffer *parent = &rows->options->parent;
    return decimal_check(&rows->marks) &&
           (parent->length == 0 || linker_finish(&rows->links, parent->bytes, rows->result));
}

bool rows_want_line(const row_builder *rows, size_t line)
{
    const import_options *options = rows->options;
    return line >= options->first_line && (options->last_line == 0 || line <= options->last_line);
}

bool row_fail(const row_builder *rows, const char *column)
{
    return FAIL_IN("line %zu, column %s", rows->line, QUOTED(column));
}

bool rows_fail_unmatched(const row_builder *rows, const char *columns)
{
    failure_set("no column matches a field of %s; the file has %.300s", rows->archetype, columns);
    if (rows->fields.count > 0) {
        failure_append("; map them, as in %s=COLUMN", rows->fields.items[0]->key);
    }
    return false;
}

void rows_note_ignored(row_builder *rows, const char *column)
{
    buffer *note = &rows->result->ignored;
    size_t unused;
    if (column[0] != '\0' && note->length < IGNORED_NOTE_LENGTH &&
        !map_get(&rows->ignored, column, &unused)) {
        map_put(&rows->ignored, column, 0);
        buffer_join(note, ", ", QUOTED(column));
        buffer_add_text(note, note->length >= IGNORED_NOTE_LENGTH ? ", ..." : "");
    }
}

size_t use_width(const row_builder *rows, const use *target)
{
    const bool is_whole = target->kind == USE_FIELD && target->part == WHOLE_VALUE;
    return is_whole ? rows->fields.items[target->field]->type.scalars : 1;
}

bool row_check_width(const row_builder *rows, const use *target, const char *column, size_t count)
{
    if (count == use_width(rows, target)) {
        return true;
    }
    failure_set("%s takes %zu values, not %zu", rows->fields.items[target->field]->key,
                use_width(rows, target), count);
    return row_fail(rows, column);
}

void row_begin(row_builder *rows, size_t line)
{
    rows->line = line;
    rows->disabled = 0;
    buffer_cut(&rows->key, 0);
    buffer_cut(&rows->parent, 0);
    for (size_t at = 0; at < rows->result->components.count; at++) {
        const component *member = rows->result->components.items[at];
        buffer_add(&rows->result->columns[at], member->defaults, member->desc.size);
    }
    for (size_t at = 0; at < rows->fields.count; at++) {
        rows->slots[at].gap = NULL;
        memset(rows->slots[at].columns, 0,
               rows->fields.items[at]->type.scalars * sizeof(const char *));
    }
}

static char *value_of(const row_builder *rows, size_t position)
{
    const field *target = rows->fields.items[position];
    const buffer *column = &rows->result->columns[rows->slots[position].component];
    return column->bytes + column->length - target->owner->desc.size + target->desc.offset;
}

static const char *trim_into(buffer *to, const char *text)
{
    size_t length = strlen(text);
    text = trim(text, &length);
    buffer_cut(to, 0);
    buffer_add(to, text, length);
    return to->bytes;
}

static bool put_number(row_builder *rows, const value_type *type, const char *column,
                       const char *text, char *scalar)
{
    if (decimal_rewrite(&rows->marks, text, rows->line, column, &rows->number) &&
        parse_scalar(type, rows->number.bytes, scalar)) {
        return true;
    }
    if (strcmp(rows->number.bytes, text) != 0) {
        failure_append(" (the file has %s)", QUOTED(text));
    }
    decimal_hint(&rows->marks, text);
    if (rows->result->lines.count == 0 && strpbrk(text, "0123456789") == NULL) {
        failure_append("; if this is a row of units, add --first-line %zu", rows->line + 1);
    }
    return false;
}

/* In a blank cell, a list of bytes or of records is empty. */
static bool put_list(row_builder *rows, const component *item, const char *text, void *list)
{
    text = item->desc.list == ORR_LIST_TEXT ? text : trim_into(&rows->trimmed, text);
    return text[0] == '\0' || parse_list(item, text, NULL, &rows->result->items, list);
}

static bool put_disabled(row_builder *rows, const char *text)
{
    text = trim_into(&rows->trimmed, text != NULL ? text : "");
    for (uint32_t way = ORR_DISABLED_ITSELF; way <= ORR_DISABLED_BY_ANCESTOR; way++) {
        rows->disabled = strcasecmp(text, disabled_name(way)) == 0 ? way : rows->disabled;
    }
    const value_type flag = value_type_of(ORR_BOOL, 0, 1);
    bool is_true = false;
    TRY(rows->disabled != 0 || text[0] == '\0' || parse_scalar(&flag, text, &is_true) ||
        FAIL("%s is not itself, by_ancestor, true, false or empty", QUOTED(text)));
    rows->disabled = is_true ? ORR_DISABLED_ITSELF : rows->disabled;
    return true;
}

/* Text may be empty, and so may an entity, for none. */
static bool is_missing(const value_type *type, const char *text)
{
    static const char *const words[] = {"", "n/a", "#n/a", "na", "null", "\\n"};
    if (type->scalar == ORR_STRING || type->scalar == ORR_ENTITY || isdigit((unsigned char)*text)) {
        return false;
    }
    for (size_t at = 0; at < COUNT_OF(words); at++) {
        if (strcasecmp(text, words[at]) == 0) {
            return true;
        }
    }
    return false;
}

static bool put_field(row_builder *rows, const use *target, const char *column, const char *text,
                      bool is_localised)
{
    const value_type *type = &rows->fields.items[target->field]->type;
    slot *state = &rows->slots[target->field];
    const size_t part = target->part != WHOLE_VALUE ? target->part : 0;
    if (state->columns[part] != NULL) {
        failure_set("column %s gives %s too; choose with a mapping", QUOTED(state->columns[part]),
                    rows->fields.items[target->field]->key);
        return row_fail(rows, column);
    }
    state->columns[part] = column;
    if (type->item != NULL && text != NULL) {
        return put_list(rows, type->item, text, value_of(rows, target->field)) ||
               row_fail(rows, column);
    }
    if (type->scalar == ORR_ENTITY && text == NULL) {
        text = "";
    } else if (type->scalar != ORR_STRING && text != NULL) {
        text = trim_into(&rows->trimmed, text);
    }
    if (text == NULL || is_missing(type, text)) {
        if (state->gap == NULL) {
            state->gap = column;
            state->gap_text = text != NULL ? excerpt_of(text) : (excerpt){"a null or absent cell"};
        }
        return true;
    }
    char *scalar = value_of(rows, target->field) + part * type->scalar_size;
    const bool ok = is_localised && is_numeric(type) ? put_number(rows, type, column, text, scalar)
                                                     : parse_scalar(type, text, scalar);
    return ok || row_fail(rows, column);
}

bool row_put(row_builder *rows, const use *target, const char *column, const char *text,
             bool is_localised)
{
    if (target->kind == USE_FIELD) {
        return put_field(rows, target, column, text, is_localised);
    }
    if (target->kind == USE_DISABLED) {
        return put_disabled(rows, text) || row_fail(rows, column);
    }
    trim_into(target->kind == USE_KEY ? &rows->key : &rows->parent, text != NULL ? text : "");
    return true;
}

/* Fails if the row lacks some or all of a field that it should have. */
static bool check_present(const row_builder *rows, size_t position)
{
    const field *target = rows->fields.items[position];
    const slot *state = &rows->slots[position];
    if (state->gap != NULL) {
        failure_set("%s is no value for %s; %s", state->gap_text.text, target->key,
                    MISSING_OPTIONS);
        return row_fail(rows, state->gap);
    }
    size_t given = 0, absent = 0;
    for (size_t part = target->type.scalars; part-- > 0;) {
        given += state->columns[part] != NULL;
        absent = state->columns[part] == NULL ? part : absent;
    }
    if (given == target->type.scalars || (given == 0 && !state->is_required)) {
        return true;
    }
    buffer name = {0};
    buffer_add_text(&name, target->key);
    if (given > 0) {
        add_part_name(&name, &target->type, absent, '.');
    }
    failure_set("line %zu: no column gives %s; name one with %s=COLUMN%s, or %s", rows->line,
                name.bytes, target->key, target->type.scalars > 1 ? ",COLUMN..." : "",
                MISSING_OPTIONS);
    buffer_free(&name);
    return false;
}

/* Puts the line, and the column that gave one scalar of a field, before the failure. */
static bool fail_at_field(const row_builder *rows, size_t position, size_t part)
{
    const char *column = rows->slots[position].columns[part];
    return column != NULL ? row_fail(rows, column)
                          : FAIL_IN("line %zu, the default of %s", rows->line,
                                    rows->fields.items[position]->key);
}

static bool check_unique(row_builder *rows, unique_keys *seen)
{
    const char *value = value_of(rows, seen->position) - seen->index->fields[0]->desc.offset;
    if (!key_is_unique(seen->index, value)) {
        return true;
    }
    buffer_cut(&rows->number, 0);
    add_key(&rows->number, seen->index, value);
    size_t earlier;
    if (map_get(&seen->lines, rows->number.bytes, &earlier)) {
        failure_set("%s is on line %zu too, and %s is unique", QUOTED(rows->number.bytes), earlier,
                    seen->index->key);
        return fail_at_field(rows, seen->position, 0);
    }
    map_put(&seen->lines, rows->number.bytes, rows->line);
    return true;
}

static bool check_value(row_builder *rows, size_t position)
{
    const field *target = rows->fields.items[position];
    const char *value = value_of(rows, position);
    size_t part = 0;
    const bool must_be_finite =
        target->desc.spatial != 0 || target->owner->id == ORR_LOCAL_TRANSFORM;
    TRY(!must_be_finite || check_bounds(&target->type, value, &part) ||
        fail_at_field(rows, position, part));
    if (target->is_key && is_real(&target->type) && isnan(load_real(&target->type, value))) {
        failure_set("NaN cannot be a key of %s", target->key);
        return fail_at_field(rows, position, 0);
    }
    return true;
}

static void drop_row(row_builder *rows)
{
    for (size_t at = 0; at < rows->result->components.count; at++) {
        buffer *column = &rows->result->columns[at];
        buffer_cut(column, column->length - rows->result->components.items[at]->desc.size);
    }
    rows->result->skipped++;
}

bool row_end(row_builder *rows)
{
    const import_options *options = rows->options;
    for (size_t at = 0; at < rows->fields.count; at++) {
        if (check_present(rows, at)) {
            continue;
        }
        TRY(options->missing != MISSING_ERROR);
        if (options->missing == MISSING_SKIP) {
            drop_row(rows);
            return keep_going();
        }
        /* Half of a position is no position, so the whole field takes its default. */
        const field *target = rows->fields.items[at];
        memcpy(value_of(rows, at), target->owner->defaults + target->desc.offset,
               target->desc.size);
    }
    for (size_t at = 0; at < rows->fields.count; at++) {
        TRY(check_value(rows, at));
    }
    for (size_t at = 0; at < rows->uniques.count; at++) {
        TRY(check_unique(rows, &rows->uniques.items[at]));
    }
    if (options->key.length > 0) {
        TRY(((rows->key.length > 0 || FAIL("the key is empty")) &&
             linker_add(&rows->links, rows->result, rows->key.bytes, rows->parent.bytes)) ||
            row_fail(rows, options->key.bytes));
    }
    /* A row that loses its ancestors on the way in must not come back to life. */
    if (rows->disabled == ORR_DISABLED_ITSELF ||
        (rows->disabled != 0 && rows->parent.length == 0)) {
        LIST_ADD(&rows->result->disabled, rows->result->lines.count);
    }
    LIST_ADD(&rows->result->lines, rows->line);
    return progress_step("rows read", rows->result->lines.count, 0);
}
