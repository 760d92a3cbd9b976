/* CSV as people save it. The delimiter and the header are the pair, among the first lines, under
 * which the most cells name something that the import wants. */
#include "cli/import/readers.h"

#include "cli/import/records.h"
#include "cli/text/formula.h"
#include "cli/text/unicode.h"

#include <string.h>
#include <strings.h>

enum { SAMPLE_LINES = 50 };

typedef struct header_guess {
    char delimiter;
    size_t line;
    size_t matches;
    size_t width;
} header_guess;

typedef struct csv_column {
    char *name;
    use_list uses;
} csv_column;

typedef struct csv_reader {
    row_builder *rows;
    header_guess header;
    record_parser records;
    LIST(csv_column) columns;
    buffer cell;
    size_t totals_line; /* Of the latest row, if it looks like a row of totals. */
} csv_reader;

static size_t count_matches(const matcher *names, const record_parser *records)
{
    use_list uses = {0};
    for (size_t at = 0; at < records->starts.count; at++) {
        matcher_find(names, record_cell(records, at), &(name_map){0}, &uses);
    }
    free(uses.items);
    return uses.count;
}

/* Each line is tried by itself, so that a stray quote in a title does not hide the header. */
static void try_header(const row_builder *rows, const word_list *sample, size_t start,
                       size_t first_line, char delimiter, header_guess *best)
{
    record_parser records;
    records_start(&records, delimiter, MAX_LINE);
    bool ok = true;
    for (size_t at = start; ok && at < sample->count && (at == start || records.bytes > 0); at++) {
        ok = records_feed(&records, sample->items[at], first_line + at);
    }
    if (ok && records.is_complete) {
        const header_guess guess = {delimiter, records.line, count_matches(&rows->names, &records),
                                    record_width(&records)};
        const bool may_widen = guess.line == best->line || guess.matches == 0 || best->width == 1;
        if (best->line == 0 || guess.matches > best->matches ||
            (guess.matches == best->matches && may_widen && guess.width > best->width)) {
            *best = guess;
        }
    }
    records_free(&records);
}

static header_guess guess_header(const row_builder *rows, const word_list *sample,
                                 size_t first_line)
{
    const import_options *options = rows->options;
    const char chosen[] = {options->delimiter, '\0'};
    const char *delimiters = options->delimiter != 0 ? chosen : ",;\t|";
    header_guess best = {.delimiter = delimiters[0]};
    for (size_t at = 0; at < sample->count && (at == 0 || options->header_line == 0); at++) {
        for (const char *delimiter = delimiters; *delimiter != '\0'; delimiter++) {
            try_header(rows, sample, at, first_line, *delimiter, &best);
        }
    }
    return best;
}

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

static bool check_header(const csv_reader *reader, const char *listing)
{
    const use_list *named = &reader->rows->names.named;
    for (size_t at = 0; at < named->count; at++) {
        if (is_bound(reader, &named->items[at])) {
            continue;
        }
        suggestion search = {.wanted = named->items[at].wanted};
        for (size_t each = 0; each < reader->columns.count; each++) {
            suggestion_offer(&search, reader->columns.items[each].name);
        }
        failure_set("the header has no column %s", QUOTED(search.wanted));
        return !suggestion_hint(&search) && FAIL_HINT("; it has %.300s", listing);
    }
    return reader->header.matches > 0 || reader->rows->fields.count == 0 ||
           rows_fail_unmatched(reader->rows, listing);
}

static bool bind_header(csv_reader *reader)
{
    const record_parser *records = &reader->records;
    name_map siblings = {0};
    buffer listing = {0};
    for (size_t at = 0; at < records->starts.count; at++) {
        LIST_ADD(&reader->columns, (csv_column){.name = copy_text(record_cell(records, at))});
        map_put(&siblings, record_cell(records, at), at);
        buffer_join(&listing, ", ", QUOTED(record_cell(records, at)));
    }
    bool ok = true;
    for (size_t at = 0; ok && at < reader->columns.count; at++) {
        csv_column *column = &reader->columns.items[at];
        matcher_find(&reader->rows->names, column->name, &siblings, &column->uses);
        for (size_t each = 0; ok && each < column->uses.count; each++) {
            ok = matcher_check(&reader->rows->names, column->name, &column->uses.items[each]);
        }
        if (column->uses.count == 0) {
            rows_note_ignored(reader->rows, column->name);
        }
    }
    ok = ok && check_header(reader, buffer_text(&listing));
    map_free(&siblings);
    buffer_free(&listing);
    return ok || FAIL_IN("line %zu", records->line);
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
              row_check_width(reader->rows, target, column, pieces.count);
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
    failure_set("line %zu has %zu cell%s, starting with %s, but the header on line %zu has %zu",
                records->line, count, count == 1 ? "" : "s", QUOTED(record_cell(records, 0)),
                reader->header.line, wanted);
    return is_long ? FAIL_HINT("; put a cell that holds the delimiter in quotes, or name another "
                               "with --delimiter")
                   : FAIL_HINT("; if the data ends above it, add --last-line %zu, and if cells are "
                               "left out, --missing default",
                               records->line - 1);
}

static bool read_row(csv_reader *reader)
{
    const record_parser *records = &reader->records;
    TRY(check_width(reader));
    reader->totals_line = looks_like_totals(records) ? records->line : 0;
    row_begin(reader->rows, records->line);
    for (size_t at = 0; at < reader->columns.count; at++) {
        const csv_column *column = &reader->columns.items[at];
        const char *cell = at < records->starts.count
                               ? without_formula_guards(record_cell(records, at), &reader->cell)
                               : NULL;
        for (size_t each = 0; each < column->uses.count; each++) {
            const use *target = &column->uses.items[each];
            TRY(cell != NULL && use_width(reader->rows, target) > 1
                    ? put_list(reader, target, column->name, cell)
                    : row_put(reader->rows, target, column->name, cell, true));
        }
    }
    return row_end(reader->rows);
}

static bool hint_at_totals(const csv_reader *reader)
{
    return reader->totals_line != 0 &&
           FAIL_HINT("; to leave out this row of totals, add --last-line %zu",
                     reader->totals_line - 1);
}

static bool read_line(csv_reader *reader, const char *line, size_t number)
{
    const bool has_header = reader->columns.count > 0;
    const bool is_wanted =
        has_header ? rows_want_line(reader->rows, number) : number >= reader->header.line;
    if (!is_wanted && reader->records.bytes == 0) {
        return true;
    }
    TRY(records_feed(&reader->records, line, number));
    if (!reader->records.is_complete) {
        return true;
    }
    return has_header ? read_row(reader) || hint_at_totals(reader) : bind_header(reader);
}

static bool read_lines(csv_reader *reader, source *from, const word_list *sample, size_t first_line)
{
    for (size_t at = 0; at < sample->count; at++) {
        TRY(read_line(reader, sample->items[at], first_line + at));
    }
    for (;;) {
        TRY(source_next(from));
        if (from->line.length == 0) {
            break;
        }
        TRY(read_line(reader, from->line.bytes, from->line_number));
    }
    TRY(records_finish(&reader->records));
    TRY(reader->columns.count > 0 || FAIL("the file has no header; is it empty?"));
    if (reader->totals_line != 0 && reader->rows->options->last_line == 0) {
        return FAIL("line %zu looks like a row of totals; add --last-line %zu to leave it out, or "
                    "--last-line %zu to import it",
                    reader->totals_line, reader->totals_line - 1, reader->totals_line);
    }
    return true;
}

static bool take_sample(source *from, size_t first_line, word_list *sample)
{
    for (size_t bytes = 0; sample->count < SAMPLE_LINES && bytes < MAX_LINE;) {
        TRY(source_next(from));
        if (from->line.length == 0) {
            break;
        }
        if (from->line_number >= first_line) {
            LIST_ADD(sample, copy_text(from->line.bytes));
            bytes += from->line.length;
        }
    }
    return true;
}

bool read_csv(source *from, row_builder *rows)
{
    const size_t first_line = rows->options->header_line > 0 ? rows->options->header_line : 1;
    word_list sample = {0};
    csv_reader reader = {.rows = rows};
    bool ok = take_sample(from, first_line, &sample);
    if (ok) {
        reader.header = guess_header(rows, &sample, first_line);
        rows->marks.point_is_usual = reader.header.delimiter != ';';
        records_start(&reader.records, reader.header.delimiter, from->longest);
        ok = read_lines(&reader, from, &sample, first_line);
        records_free(&reader.records);
    }
    for (size_t at = 0; at < reader.columns.count; at++) {
        free(reader.columns.items[at].name);
        free(reader.columns.items[at].uses.items);
    }
    free(reader.columns.items);
    buffer_free(&reader.cell);
    words_free(&sample);
    return ok;
}
