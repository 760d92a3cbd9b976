#include "cli/import/rows.h"

#include "cli/model/list.h"
#include "cli/text/progress.h"
#include "cli/text/unicode.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_NOTE = 1000 };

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
    rows_count_in(rows, "line");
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
        rows->slots[at] =
            (slot){.component = owner,
                   .mapped_parts = target->type.scalars,
                   .columns = allocate(target->type.scalars + MAX_AXES, sizeof(const char *)),
                   .is_required = is_world_position(target)};
    }
    matcher_start(&rows->names, &rows->fields, options);
    for (size_t at = 0; at < rows->names.named.count; at++) {
        const use *named = &rows->names.named.items[at];
        if (named->kind == USE_FIELD) {
            slot *state = &rows->slots[named->field];
            state->is_required = true;
            state->mapped_parts =
                named->part != WHOLE_VALUE ? named->part + 1 : state->mapped_parts;
        }
    }
}

void rows_count_in(row_builder *rows, const char *unit)
{
    rows->result->unit = rows->marks.unit = unit;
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
    references_free(&rows->targets);
    map_free(&rows->ignored);
    buffer_free(&rows->key);
    buffer_free(&rows->parent);
    buffer_free(&rows->trimmed);
    buffer_free(&rows->number);
}

static void add_to_note(buffer *note, const char *name)
{
    if (note->length < LONGEST_NOTE) {
        buffer_join(note, ", ", name);
        buffer_add_text(note, note->length >= LONGEST_NOTE ? ", ..." : "");
    }
}

bool rows_finish(row_builder *rows)
{
    for (size_t at = 0; at < rows->fields.count && rows->result->lines.count > 0; at++) {
        const slot *state = &rows->slots[at];
        if (state->was_given || state->is_required) {
            rows->result->defaulted += state->absences;
        } else {
            add_to_note(&rows->result->unfilled, rows->fields.items[at]->key);
        }
    }
    const buffer *parent = &rows->options->parent;
    return decimal_check(&rows->marks) &&
           (parent->length == 0 || linker_finish(&rows->links, parent->bytes, rows->result)) &&
           references_finish(&rows->targets, &rows->links, rows->options, rows->result);
}

bool rows_want_line(const row_builder *rows, size_t line)
{
    const import_options *options = rows->options;
    return line >= options->first_line && (options->last_line == 0 || line <= options->last_line);
}

bool row_fail(const row_builder *rows, const char *column)
{
    const char *unit = rows->result->unit;
    return column != NULL ? FAIL_IN("%s %zu, column %s", unit, rows->line, QUOTED(column))
                          : FAIL_IN("%s %zu", unit, rows->line);
}

bool rows_fail_unmatched(const row_builder *rows, const column_list *columns)
{
    const bool has_mappings = rows->options->mappings.count > 0;
    failure_set("no column matches %sa field of %s; the file has ",
                has_mappings ? "a mapping or " : "", rows->archetype);
    hint_at_columns(columns);
    if (rows->fields.count > 0 && !has_mappings) {
        failure_append("; map them, as in %s=%s", rows->fields.items[0]->key,
                       rows->options->has_no_header ? "1" : "COLUMN");
    }
    return false;
}

void rows_note_ignored(row_builder *rows, const char *column)
{
    size_t unused;
    if (rows->result->ignored.length < LONGEST_NOTE && !map_get(&rows->ignored, column, &unused)) {
        map_put(&rows->ignored, column, 0);
        add_to_note(&rows->result->ignored, column);
    }
}

bool rows_bind(row_builder *rows, column_list *columns)
{
    matcher_bind(&rows->names, columns);
    for (size_t at = 0; at < columns->count; at++) {
        const bound_column *column = &columns->items[at];
        for (size_t each = 0; each < column->uses.count; each++) {
            TRY(matcher_check(&rows->names, column->name, &column->uses.items[each]));
        }
        if (column->uses.count == 0 && column->name[0] != '\0') {
            rows_note_ignored(rows, QUOTED(column->name));
        }
    }
    return true;
}

const value_type *use_type(const row_builder *rows, const use *target)
{
    return target->kind == USE_FIELD ? &rows->fields.items[target->field]->type : NULL;
}

size_t use_width(const row_builder *rows, const use *target)
{
    const bool is_whole = target->kind == USE_FIELD && target->part == WHOLE_VALUE;
    return is_whole ? rows->fields.items[target->field]->type.scalars : 1;
}

bool use_takes_axes(const row_builder *rows, const use *target)
{
    return target->kind == USE_FIELD && target->part == WHOLE_VALUE &&
           use_width(rows, target) == 1 && field_takes(rows->fields.items[target->field], MAX_AXES);
}

bool row_expect_parts(row_builder *rows, const use *target, const char *column, size_t count)
{
    const field *whole = rows->fields.items[target->field];
    if (field_takes(whole, count)) {
        rows->slots[target->field].parts = count;
        return true;
    }
    failure_set("%s takes %zu value%s, not %zu", whole->key, whole->type.scalars,
                whole->type.scalars > 1 ? "s" : ", or one for each axis", count);
    return row_fail(rows, column);
}

void row_begin(row_builder *rows, size_t line)
{
    rows->line = line;
    rows->disabled = 0;
    rows->drops_height = rows->lacks_height = false;
    buffer_cut(&rows->key, 0);
    buffer_cut(&rows->parent, 0);
    for (size_t at = 0; at < rows->result->components.count; at++) {
        const component *member = rows->result->components.items[at];
        buffer_add(&rows->result->columns[at], member->defaults, member->desc.size);
    }
    for (size_t at = 0; at < rows->fields.count; at++) {
        slot *state = &rows->slots[at];
        memset(state->columns, 0, state->parts * sizeof(const char *));
        state->parts = state->mapped_parts;
        state->gap = NULL;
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
    rows->lacks_digits = strpbrk(text, "0123456789") == NULL;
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

static bool claim(row_builder *rows, const use *target, const char *column)
{
    slot *state = &rows->slots[target->field];
    const size_t part = target->part != WHOLE_VALUE ? target->part : 0;
    if (state->columns[part] != NULL) {
        failure_set("column %s gives %s too; ", QUOTED(state->columns[part]),
                    rows->fields.items[target->field]->key);
        failure_append(target->wanted == NULL                      ? "choose with a mapping"
                       : strcmp(state->columns[part], column) == 0 ? "the file has the name twice"
                                                                   : "spell one of them exactly");
        return row_fail(rows, column);
    }
    state->columns[part] = column;
    state->was_given = true;
    return true;
}

bool row_put_records(row_builder *rows, const use *target, const char *column,
                     const json_value *records)
{
    return claim(rows, target, column) &&
           (parse_records(use_type(rows, target)->item, records, NULL, &rows->result->items,
                          (void *)value_of(rows, target->field)) ||
            row_fail(rows, column));
}

static bool put_field(row_builder *rows, const use *target, const char *column, const char *text,
                      bool is_localised)
{
    const value_type *type = use_type(rows, target);
    slot *state = &rows->slots[target->field];
    const size_t part = target->part != WHOLE_VALUE ? target->part : 0;
    TRY(claim(rows, target, column));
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
    char *scalar = state->parts > type->scalars
                       ? (char *)&rows->axes[part]
                       : value_of(rows, target->field) + part * type->scalar_size;
    if (type->scalar == ORR_ENTITY && rows->options->remaps) {
        store_whole(type, references_defer(&rows->targets, text), scalar);
        return true;
    }
    const bool ok = is_localised && is_numeric(type) ? put_number(rows, type, column, text, scalar)
                                                     : parse_scalar(type, text, scalar);
    if (!ok && type->scalar == ORR_ENTITY) {
        failure_append("; if it is the key of a row, add %s--remap",
                       rows->options->key.length == 0 ? "--key COLUMN " : "");
    }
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

/* Says which column would have given a part of a field. */
static bool fail_absent(const row_builder *rows, size_t position, size_t part, bool has_others)
{
    const field *target = rows->fields.items[position];
    for (size_t at = 0; at < rows->names.named.count; at++) {
        const use *named = &rows->names.named.items[at];
        if (named->kind == USE_FIELD && named->field == position &&
            (named->part == part || named->part == WHOLE_VALUE)) {
            failure_set("the row has no column %s for %s; %s", QUOTED(named->wanted), target->key,
                        MISSING_OPTIONS);
            return row_fail(rows, NULL);
        }
    }
    buffer name = {0};
    buffer_add_text(&name, target->key);
    if (has_others) {
        add_part_name(&name, &target->type, part, '.');
    }
    failure_set("no column gives %s; name one with %s=%s, or %s", name.bytes, target->key,
                rows->has_geometry && target->type.dimensions > 0 ? "geometry"
                : target->type.scalars > 1                        ? "COLUMN,COLUMN..."
                                                                  : "COLUMN",
                MISSING_OPTIONS);
    buffer_free(&name);
    return row_fail(rows, NULL);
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
    for (size_t part = state->parts; part-- > 0;) {
        given += state->columns[part] != NULL;
        absent = state->columns[part] == NULL ? part : absent;
    }
    return given == state->parts || (given == 0 && !state->is_required) ||
           fail_absent(rows, position, absent, given > 0);
}

/* Puts the line, and the column that gave one scalar of a field, before the failure. */
static bool fail_at_field(const row_builder *rows, size_t position, size_t part)
{
    const char *column = rows->slots[position].columns[part];
    return column != NULL ? row_fail(rows, column)
                          : FAIL_IN("%s %zu, the default of %s", rows->result->unit, rows->line,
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
        failure_set("%s is on %s %zu too, and %s is unique", QUOTED(rows->number.bytes),
                    rows->result->unit, earlier, seen->index->key);
        return fail_at_field(rows, seen->position, 0);
    }
    map_put(&seen->lines, rows->number.bytes, rows->line);
    return true;
}

/* A transform has one scale. Exporters give one for each axis, which differ by their rounding: of
 * floats, or to six decimals. */
static bool join_axes(row_builder *rows, size_t position)
{
    const field *target = rows->fields.items[position];
    const size_t count = rows->slots[position].parts;
    const double x = rows->axes[0], y = rows->axes[1], z = rows->axes[count - 1];
    const double low = fmin(x, fmin(y, z)), high = fmax(x, fmax(y, z)), size = fmax(high, -low);
    for (size_t axis = 0; axis < count; axis++) {
        size_t unused;
        TRY(check_bounds(&target->type, &rows->axes[axis], &unused) ||
            fail_at_field(rows, position, axis));
    }
    if (high - low > fmax(1e-5 * size, fmin(2.5e-6, 1e-3 * size))) {
        failure_set("the scale is %.7g on one axis and %.7g on another, and %s is the same on all",
                    low, high, target->key);
        return fail_at_field(rows, position, 0);
    }
    const double middle = fmax(fmin(x, y), fmin(fmax(x, y), z));
    store_real(&target->type, middle, value_of(rows, position));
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

/* Gives its default to each field that the row lacks, unless the options say otherwise. */
static bool fill_gaps(row_builder *rows, bool *is_skipped)
{
    for (size_t at = 0; at < rows->fields.count; at++) {
        const field *target = rows->fields.items[at];
        slot *state = &rows->slots[at];
        if (check_present(rows, at)) {
            continue;
        }
        TRY(rows->options->missing != MISSING_ERROR);
        if (rows->options->missing == MISSING_SKIP) {
            *is_skipped = true;
            return true;
        }
        /* Half of a position is no position, so the whole field takes its default. */
        memcpy(value_of(rows, at), target->owner->defaults + target->desc.offset,
               target->desc.size);
        memset(state->columns, 0, state->parts * sizeof(const char *));
    }
    return true;
}

bool row_end(row_builder *rows)
{
    const import_options *options = rows->options;
    bool is_skipped = false;
    TRY(fill_gaps(rows, &is_skipped));
    if (is_skipped) {
        drop_row(rows);
        return keep_going();
    }
    for (size_t at = 0; at < rows->fields.count; at++) {
        slot *state = &rows->slots[at];
        state->absences += state->columns[0] == NULL;
        TRY(state->parts == rows->fields.items[at]->type.scalars || state->columns[0] == NULL ||
            join_axes(rows, at));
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
    rows->result->heights_dropped += rows->drops_height;
    rows->result->heights_lacking += rows->lacks_height;
    LIST_ADD(&rows->result->lines, rows->line);
    return progress_step("rows read", rows->result->lines.count, 0);
}
