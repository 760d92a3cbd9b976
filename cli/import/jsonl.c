/* JSON Lines: an object a line. The keys of an inner object are columns too, as "outer.inner". */
#include "cli/import/readers.h"

#include "cli/text/json.h"
#include "cli/text/unicode.h"

#include <string.h>

enum { LONGEST_COLUMN_NAME = 1024 };

typedef struct json_cell {
    char *column;
    const json_t *value;
} json_cell;

typedef struct jsonl_reader {
    row_builder *rows;
    LIST(json_cell) cells;
    name_map exact; /* The columns of this line that the command names to the letter. */
    use_list uses;
    buffer path, text;
    bool has_parents; /* Some line had the --parent column. */
} jsonl_reader;

/* The depth is bounded by MAX_JSON_DEPTH. */
static bool flatten(jsonl_reader *reader, json_t *object)
{
    const size_t outer = reader->path.length;
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        json_t *value = json_object_iter_value(at);
        buffer_join(&reader->path, ".", json_object_iter_key(at));
        if (reader->path.length > LONGEST_COLUMN_NAME) {
            return FAIL("line %zu: the key %s is longer than %d bytes", reader->rows->line,
                        QUOTED(reader->path.bytes), LONGEST_COLUMN_NAME);
        }
        if (json_is_object(value)) {
            TRY(flatten(reader, value));
        } else {
            LIST_ADD(&reader->cells, (json_cell){copy_text(reader->path.bytes), value});
        }
        buffer_cut(&reader->path, outer);
    }
    return true;
}

static void find_exact_columns(jsonl_reader *reader)
{
    const use_list *named = &reader->rows->names.named;
    for (size_t at = 0; at < reader->cells.count; at++) {
        for (size_t each = 0; each < named->count; each++) {
            if (strcmp(reader->cells.items[at].column, named->items[each].wanted) == 0) {
                map_put(&reader->exact, named->items[each].wanted, at);
            }
        }
    }
}

static bool put_scalar(jsonl_reader *reader, const use *target, const char *column,
                       const json_t *value)
{
    if (json_is_null(value)) {
        return row_put(reader->rows, target, column, NULL, false);
    }
    TRY(json_scalar_text(value, &reader->text) || row_fail(reader->rows, column));
    return row_put(reader->rows, target, column, reader->text.bytes, json_is_string(value));
}

static bool put_cell(jsonl_reader *reader, const use *target, const json_cell *cell)
{
    TRY(matcher_check(&reader->rows->names, cell->column, target) ||
        FAIL_IN("line %zu", reader->rows->line));
    reader->has_parents |= target->kind == USE_PARENT;
    if (json_is_array(cell->value) && target->kind == USE_FIELD &&
        is_list_of_records(reader->rows->fields.items[target->field]->owner)) {
        char *text = allocated(json_dumps(cell->value, JSON_COMPACT));
        const bool ok = row_put(reader->rows, target, cell->column, text, false);
        free(text);
        return ok;
    }
    if (use_width(reader->rows, target) == 1 || json_is_null(cell->value)) {
        return put_scalar(reader, target, cell->column, cell->value);
    }
    const size_t count = json_is_array(cell->value) ? json_array_size(cell->value) : 1;
    TRY(row_check_width(reader->rows, target, cell->column, count));
    for (use part = {.field = target->field}; part.part < count; part.part++) {
        TRY(put_scalar(reader, &part, cell->column, json_array_get(cell->value, part.part)));
    }
    return true;
}

static bool fail_unmatched(jsonl_reader *reader)
{
    buffer_cut(&reader->text, 0);
    for (size_t at = 0; at < reader->cells.count; at++) {
        buffer_join(&reader->text, ", ", QUOTED(reader->cells.items[at].column));
    }
    rows_fail_unmatched(reader->rows, reader->text.bytes);
    return FAIL_IN("line %zu", reader->rows->line);
}

static bool read_object(jsonl_reader *reader, json_t *object, size_t line)
{
    row_builder *rows = reader->rows;
    if (!json_is_object(object)) {
        return FAIL("line %zu is %s, but JSON Lines has one object on each line", line,
                    json_kind(object));
    }
    row_begin(rows, line);
    TRY(flatten(reader, object));
    find_exact_columns(reader);
    size_t matches = 0;
    for (size_t at = 0; at < reader->cells.count; at++) {
        const json_cell *cell = &reader->cells.items[at];
        reader->uses.count = 0;
        matcher_find(&rows->names, cell->column, &reader->exact, &reader->uses);
        for (size_t each = 0; each < reader->uses.count; each++) {
            TRY(put_cell(reader, &reader->uses.items[each], cell));
        }
        if (reader->uses.count == 0) {
            rows_note_ignored(rows, cell->column);
        }
        matches += reader->uses.count;
    }
    const bool is_suspect = matches == 0 && reader->cells.count > 0 && rows->fields.count > 0;
    return is_suspect && rows->options->missing == MISSING_ERROR ? fail_unmatched(reader)
                                                                 : row_end(rows);
}

static bool read_line(jsonl_reader *reader, buffer *line, size_t number)
{
    buffer_cut(line, strcspn(line->bytes, "\r\n"));
    if (line->bytes[strspn(line->bytes, " \t")] == '[') {
        return FAIL("line %zu starts a JSON array, but JSON Lines has one object on each line; "
                    "`jq -c '.[]'` converts it",
                    number);
    }
    json_t *object;
    const bool ok = parse_json(line->bytes, number, &object) && read_object(reader, object, number);
    for (size_t at = 0; at < reader->cells.count; at++) {
        free(reader->cells.items[at].column);
    }
    reader->cells.count = 0;
    map_free(&reader->exact);
    json_decref(object);
    return ok;
}

static bool read_lines(jsonl_reader *reader, source *from)
{
    const row_builder *rows = reader->rows;
    for (;;) {
        TRY(source_next(from));
        if (from->line.length == 0) {
            break;
        }
        if (rows_want_line(rows, from->line_number) && !is_blank(from->line.bytes)) {
            TRY(read_line(reader, &from->line, from->line_number));
        }
    }
    const buffer *parent = &rows->options->parent;
    return parent->length == 0 || reader->has_parents || rows->result->lines.count == 0 ||
           FAIL("no line has the key %s that --parent names", QUOTED(parent->bytes));
}

bool read_jsonl(source *from, row_builder *rows)
{
    jsonl_reader reader = {.rows = rows};
    const bool ok = read_lines(&reader, from);
    free(reader.cells.items);
    free(reader.uses.items);
    buffer_free(&reader.path);
    buffer_free(&reader.text);
    return ok;
}
