/* CSV as people save it. */
#include "cli/import/readers.h"

#include "cli/import/header.h"
#include "cli/import/records.h"
#include "cli/text/formula.h"
#include "cli/text/unicode.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

typedef struct csv_reader {
    row_builder *rows;
    header_guess header;
    record_parser records;
    column_list columns;
    buffer cell;
    size_t totals_line; /* Of the latest row, if it looks like a row of totals. */
    bool is_comment;    /* The latest row starts like one. */
} csv_reader;

static bool is_bound(const csv_reader *reader, const use *named)
{
    for (size_t at = 0; at < reader->columns.count; at++) {
        const use_list *uses = &reader->columns.items[at].uses;
        for (size_t each = 0; each < uses->count; each++) {
            if (uses->items[each].wanted == named->wanted) {
                return true;
            }
        }
    }
    return false;
}

static bool fail_unbound(const csv_reader *reader, const char *wanted)
{
    if (reader->rows->options->has_no_header) {
        return FAIL("there is no column %s: with no header, they are numbered from 1 to %zu",
                    QUOTED(wanted), reader->columns.count);
    }
    suggestion search = {.wanted = wanted};
    for (size_t at = 0; at < reader->columns.count; at++) {
        suggestion_offer(&search, reader->columns.items[at].name);
    }
    failure_set("the header has no column %s", QUOTED(wanted));
    const bool is_number = wanted[strspn(wanted, "0123456789")] == '\0';
    if (is_number || !suggestion_hint(&search)) {
        failure_append("; it has ");
        hint_at_columns(&reader->columns);
    }
    return is_number && FAIL_HINT("; to take columns by number, add --no-header");
}

static bool check_header(const csv_reader *reader)
{
    const row_builder *rows = reader->rows;
    const use_list *named = &rows->names.named;
    for (size_t at = 0; at < named->count; at++) {
        TRY(is_bound(reader, &named->items[at]) || fail_unbound(reader, named->items[at].wanted));
    }
    if (reader->header.matches > 0 || named->count > 0 || rows->fields.count == 0) {
        return true;
    }
    rows_fail_unmatched(rows, &reader->columns);
    return !rows->options->has_no_header && rows->options->header_line == 0 &&
           FAIL_HINT("; if it has no header, add --no-header and map them by number");
}

static bool bind_header(csv_reader *reader)
{
    const record_parser *records = &reader->records;
    const bool is_numbered = reader->rows->options->has_no_header;
    for (size_t at = 0; at < records->starts.count; at++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", at + 1);
        const char *name = is_numbered ? number : record_cell(records, at);
        LIST_ADD(&reader->columns, (bound_column){.name = copy_text(name)});
    }
    if (is_numbered) {
        reader->header.line = records->line;
        reader->header.width = records->starts.count;
    }
    return (rows_bind(reader->rows, &reader->columns) && check_header(reader)) ||
           FAIL_IN("line %zu", records->line);
}

/* A whole vector in one cell: "1,2", or [1, 2], whose brackets tell it from a decimal comma. */
static bool put_list(csv_reader *reader, const use *target, const char *column, const char *cell)
{
    size_t length = strlen(cell);
    const char *start = trim(cell, &length);
    const bool has_brackets = length >= 2 && ((start[0] == '[' && start[length - 1] == ']') ||
                                              (start[0] == '(' && start[length - 1] == ')'));
    if (length > 0 && !has_brackets && reader->header.delimiter != ',') {
        failure_set("%s is not a list in brackets; %s takes %zu columns", QUOTED(cell),
                    reader->rows->fields.items[target->field]->key,
                    use_width(reader->rows, target));
        return row_fail(reader->rows, column);
    }
    if (length == 0) {
        return row_put(reader->rows, target, column, NULL, false);
    }
    char *inside = allocated(has_brackets ? strndup(start + 1, length - 2) : strdup(cell));
    word_list pieces = {0};
    bool ok = (split_commas(inside, &pieces) || row_fail(reader->rows, column)) &&
              row_expect_parts(reader->rows, target, column, pieces.count);
    buffer text = {0};
    for (use part = {.field = target->field}; ok && part.part < pieces.count; part.part++) {
        ok = (unquote(pieces.items[part.part], &text) || row_fail(reader->rows, column)) &&
             row_put(reader->rows, &part, column, text.bytes, false);
    }
    buffer_free(&text);
    words_free(&pieces);
    free(inside);
    return ok;
}

static bool looks_like_totals(const record_parser *records)
{
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum"};
    size_t first = 0;
    while (is_blank(record_cell(records, first))) {
        first++;
    }
    for (size_t at = 0; at < COUNT_OF(words); at++) {
        if (strcasecmp(record_cell(records, first), words[at]) == 0) {
            return true;
        }
    }
    return false;
}

static bool check_width(const csv_reader *reader)
{
    const record_parser *records = &reader->records;
    const size_t count = records->starts.count, wanted = reader->header.width;
    const bool is_long = count > reader->columns.count && record_width(records) > wanted;
    if (!is_long && (count >= wanted || reader->rows->options->missing != MISSING_ERROR)) {
        return true;
    }
    const import_options *options = reader->rows->options;
    failure_set("line %zu has %zu cell%s, starting with %s, but the %s on line %zu has %zu",
                records->line, count, count == 1 ? "" : "s", QUOTED(record_cell(records, 0)),
                options->has_no_header ? "row" : "header", reader->header.line, wanted);
    if (reader->is_comment) {
        return false;
    }
    if (is_long) {
        return FAIL_HINT("; put a cell that holds the delimiter in quotes%s",
                         options->delimiter == 0 ? ", or name another with --delimiter" : "");
    }
    if (options->last_line == 0) {
        failure_append("; if the data ends above it, add --last-line %zu", records->line - 1);
    }
    return FAIL_HINT("; if cells are left out, add --missing default");
}

/* A header often ends in a delimiter, so a column with no name counts only once it has a value. */
static void note_nameless(const csv_reader *reader, size_t position, const char *cell)
{
    if (cell != NULL && reader->columns.items[position].name[0] == '\0' && !is_blank(cell)) {
        char name[48];
        snprintf(name, sizeof name, "number %zu (no name)", position + 1);
        rows_note_ignored(reader->rows, name);
    }
}

static bool is_list_cell(const row_builder *rows, const use *target, const char *cell)
{
    return cell != NULL && (use_width(rows, target) > 1 ||
                            (use_takes_axes(rows, target) && (cell[0] == '[' || cell[0] == '(')));
}

static bool read_row(csv_reader *reader)
{
    const record_parser *records = &reader->records;
    TRY(check_width(reader));
    reader->totals_line = looks_like_totals(records) ? records->line : 0;
    row_begin(reader->rows, records->line);
    for (size_t at = 0; at < reader->columns.count; at++) {
        const bound_column *column = &reader->columns.items[at];
        const char *cell = at < records->starts.count
                               ? without_formula_guards(record_cell(records, at), &reader->cell)
                               : NULL;
        note_nameless(reader, at, cell);
        for (size_t each = 0; each < column->uses.count; each++) {
            const use *target = &column->uses.items[each];
            TRY(is_list_cell(reader->rows, target, cell)
                    ? put_list(reader, target, column->name, cell)
                    : row_put(reader->rows, target, column->name, cell, true));
        }
    }
    return row_end(reader->rows);
}

/* Offers only options that the command does not have yet. */
static bool hint_at_row(const csv_reader *reader)
{
    const row_builder *rows = reader->rows;
    const size_t line = reader->records.line;
    if (reader->is_comment) {
        return FAIL_HINT("; if this line is a comment, add --skip-comments");
    }
    if (rows->lacks_digits && rows->result->lines.count == 0 && rows->options->first_line == 0) {
        failure_append("; if this is a row of %s, add --first-line %zu",
                       rows->options->has_no_header ? "names" : "units", line + 1);
    }
    return reader->totals_line == line && rows->options->last_line == 0 &&
           FAIL_HINT("; to leave out this row of totals, add --last-line %zu", line - 1);
}

/* For a line that would start a record. */
static bool passes_over(const csv_reader *reader, const char *line, size_t number)
{
    const import_options *options = reader->rows->options;
    imported *result = reader->rows->result;
    const bool is_below_header = reader->columns.count > 0 || options->has_no_header;
    if (is_below_header && !rows_want_line(reader->rows, number)) {
        return true;
    }
    if (!is_below_header && number < reader->header.line) {
        result->titles += !is_comment_line(line) && !is_blank(line);
        return true;
    }
    const bool is_skipped = options->skips_comments && is_comment_line(line);
    result->comments += is_skipped;
    return is_skipped;
}

static bool read_line(csv_reader *reader, const char *line, size_t number)
{
    if (reader->records.bytes == 0) {
        if (passes_over(reader, line, number)) {
            return true;
        }
        reader->is_comment = is_comment_line(line);
    }
    TRY(records_feed(&reader->records, line, number));
    if (!reader->records.is_complete) {
        return true;
    }
    if (reader->columns.count == 0) {
        TRY(bind_header(reader));
        if (!reader->rows->options->has_no_header) {
            return true;
        }
    }
    return read_row(reader) || hint_at_row(reader);
}

static bool check_has_columns(const csv_reader *reader)
{
    const import_options *options = reader->rows->options;
    if (reader->columns.count > 0 || options->has_no_header) {
        return true;
    }
    return options->header_line > 1
               ? FAIL("the file ends before its header on line %zu", options->header_line)
               : FAIL("the file has no header; is it empty?");
}

static bool read_lines(csv_reader *reader, source *from, const csv_sample *sample)
{
    for (size_t at = 0; at < sample->lines.count; at++) {
        TRY(read_line(reader, sample->lines.items[at], sample->first_line + at));
    }
    for (;;) {
        TRY(source_next(from));
        if (from->line.length == 0) {
            break;
        }
        TRY(read_line(reader, from->line.bytes, from->line_number));
    }
    TRY(records_finish(&reader->records));
    TRY(check_has_columns(reader));
    if (reader->totals_line != 0 && reader->rows->options->last_line == 0) {
        return FAIL("line %zu looks like a row of totals; add --last-line %zu to leave it out, or "
                    "--last-line %zu to import it",
                    reader->totals_line, reader->totals_line - 1, reader->totals_line);
    }
    return true;
}

bool read_csv(source *from, row_builder *rows)
{
    csv_sample sample;
    csv_reader reader = {.rows = rows};
    bool ok =
        take_sample(from, rows->options, &sample) && guess_header(rows, &sample, &reader.header);
    if (ok) {
        rows->marks.point_is_usual = reader.header.delimiter != ';';
        records_start(&reader.records, reader.header.delimiter, from->longest);
        ok = read_lines(&reader, from, &sample);
        records_free(&reader.records);
    }
    columns_free(&reader.columns);
    buffer_free(&reader.cell);
    words_free(&sample.lines);
    return ok;
}
