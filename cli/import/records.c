#include "cli/import/records.h"

#include "cli/text/failure.h"
#include "cli/text/unicode.h"

#include <string.h>

enum { CELL_GROWTH = 65536 };

static int is_padding(unsigned char character)
{
    return character == ' ';
}

void records_start(record_parser *records, char delimiter, size_t longest)
{
    *records = (record_parser){.longest = longest};
    csv_init(&records->parser, CSV_STRICT | CSV_REPALL_NL);
    csv_set_delim(&records->parser, (unsigned char)delimiter);
    csv_set_blk_size(&records->parser, CELL_GROWTH);
    if (delimiter == '\t') {
        csv_set_space_func(&records->parser, is_padding);
    }
}

void records_free(record_parser *records)
{
    csv_free(&records->parser);
    buffer_free(&records->cells);
    free(records->starts.items);
}

static void end_cell(void *text, size_t length, void *context)
{
    record_parser *records = context;
    LIST_ADD(&records->starts, records->cells.length);
    buffer_add(&records->cells, text, length);
    buffer_add_char(&records->cells, '\0');
}

static void end_record(int terminator, void *context)
{
    (void)terminator;
    ((record_parser *)context)->bytes = 0;
}

/* Strict about a quoted cell, where a stray quote would swallow the rows below. A quote inside an
 * unquoted cell, as in 5" pipe, can only be itself. */
static bool parse(record_parser *records, const char *text, size_t length, size_t line_number)
{
    struct csv_parser *parser = &records->parser;
    for (size_t at = 0;;) {
        at += csv_parse(parser, text + at, length - at, end_cell, end_record, records);
        if (at >= length) {
            return true;
        }
        if (csv_error(parser) != CSV_EPARSE) {
            return FAIL("line %zu: %s", line_number, csv_strerror(csv_error(parser)));
        }
        if (parser->quoted) {
            return FAIL("line %zu, column %zu: text follows the closing quote%s; a quote inside "
                        "quotes is written twice",
                        records->line, records->starts.count + 1,
                        records->line < line_number ? " on a later line" : "");
        }
        csv_set_opts(parser, CSV_REPALL_NL);
        at += csv_parse(parser, text + at, 1, end_cell, end_record, records);
        csv_set_opts(parser, CSV_STRICT | CSV_REPALL_NL);
    }
}

bool records_feed(record_parser *records, const char *line, size_t line_number)
{
    if (records->bytes == 0) {
        buffer_cut(&records->cells, 0);
        records->starts.count = 0;
        records->line = line_number;
    }
    const size_t length = strlen(line);
    records->bytes += length;
    if (records->bytes > records->longest) {
        return FAIL("line %zu: the record is longer than %zu MiB; is a quote left open?",
                    records->line, records->longest >> 20);
    }
    TRY(parse(records, line, length, line_number));
    if (line[strcspn(line, "\r\n")] == '\0') {
        TRY(parse(records, "\n", 1, line_number));
    }
    if (records->starts.count > MAX_COLUMNS) {
        return FAIL("line %zu has more than %d columns", records->line, MAX_COLUMNS);
    }
    records->is_complete = records->bytes == 0 && record_width(records) > 0;
    return true;
}

bool records_finish(const record_parser *records)
{
    return records->bytes == 0 || FAIL("line %zu, column %zu: the quote is never closed",
                                       records->line, records->starts.count + 1);
}

size_t record_width(const record_parser *records)
{
    size_t width = records->starts.count;
    while (width > 0 && is_blank(record_cell(records, width - 1))) {
        width--;
    }
    return width;
}
