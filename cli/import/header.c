#include "cli/import/header.h"

#include "cli/import/records.h"
#include "cli/text/unicode.h"

enum { SAMPLE_LINES = 50, SAMPLE_COMMENTS = 10000 };

bool take_sample(source *from, const import_options *options, csv_sample *sample)
{
    const size_t first_line = options->has_no_header ? options->first_line : options->header_line;
    *sample = (csv_sample){.first_line = first_line > 0 ? first_line : 1};
    word_list *lines = &sample->lines;
    for (size_t bytes = 0; lines->count < sample->comments + SAMPLE_LINES && bytes < MAX_LINE;) {
        TRY(source_next(from));
        if (from->line.length == 0) {
            break;
        }
        if (from->line_number >= sample->first_line) {
            const char *line = from->line.bytes;
            sample->comments += sample->comments == lines->count &&
                                sample->comments < SAMPLE_COMMENTS &&
                                (is_comment_line(line) || is_blank(line));
            LIST_ADD(lines, copy_text(line));
            bytes += from->line.length;
        }
    }
    return true;
}

static size_t count_matches(const matcher *names, const record_parser *records)
{
    column_list columns = {0};
    for (size_t at = 0; at < records->starts.count; at++) {
        LIST_ADD(&columns, (bound_column){.name = copy_text(record_cell(records, at))});
    }
    matcher_bind(names, &columns);
    size_t matches = 0;
    for (size_t at = 0; at < columns.count; at++) {
        matches += columns.items[at].uses.count;
    }
    columns_free(&columns);
    return matches;
}

/* Each line is tried by itself, so that a stray quote in a title does not hide the header. The
 * guess has no line if no record starts at `start`. */
static header_guess try_line(const row_builder *rows, const csv_sample *sample, size_t start,
                             char delimiter)
{
    header_guess guess = {.delimiter = delimiter};
    record_parser records;
    records_start(&records, delimiter, MAX_LINE);
    bool ok = !(rows->options->skips_comments && is_comment_line(sample->lines.items[start]));
    for (size_t at = start; ok && at < sample->lines.count && (at == start || records.bytes > 0);
         at++) {
        ok = records_feed(&records, sample->lines.items[at], sample->first_line + at);
    }
    if (ok && records.is_complete) {
        const bool is_data = rows->options->has_no_header;
        guess.line = records.line;
        guess.matches = is_data ? 0 : count_matches(&rows->names, &records);
        guess.width = is_data ? records.starts.count : record_width(&records);
    }
    records_free(&records);
    return guess;
}

/* A header may start with '#', and a comment may mention the columns. So up to the first line that
 * is no comment, a later line wins a tie. That one also wins if it cannot be a row. */
static bool is_better(const header_guess *guess, const header_guess *best, const csv_sample *sample)
{
    const size_t first_plain = sample->first_line + sample->comments;
    if (best->line < guess->line && guess->line <= first_plain && guess->matches > 0 &&
        (guess->matches == best->matches ||
         (guess->line == first_plain && guess->width != best->width &&
          guess->delimiter == best->delimiter && guess->width > 1))) {
        return true;
    }
    const bool may_widen = guess->line == best->line || guess->matches == 0 || best->width == 1;
    return guess->matches > best->matches ||
           (guess->matches == best->matches && may_widen && guess->width > best->width);
}

/* Whether every row of the sample has as many cells as the first. */
static bool is_even(const row_builder *rows, const csv_sample *sample, const header_guess *first)
{
    record_parser records;
    records_start(&records, first->delimiter, MAX_LINE);
    bool ok = true;
    for (size_t at = first->line - sample->first_line; ok && at < sample->lines.count; at++) {
        const char *line = sample->lines.items[at];
        if (records.bytes > 0 || (rows_want_line(rows, sample->first_line + at) &&
                                  !(rows->options->skips_comments && is_comment_line(line)))) {
            ok = records_feed(&records, line, sample->first_line + at) &&
                 (!records.is_complete || records.starts.count == first->width);
        }
    }
    records_free(&records);
    return ok;
}

/* With no names to go by, the delimiter is the one that splits every row alike. */
static bool guess_delimiter(const row_builder *rows, const csv_sample *sample,
                            const char *delimiters, header_guess *best)
{
    bool is_settled = false;
    for (const char *delimiter = delimiters; *delimiter != '\0'; delimiter++) {
        header_guess guess = {0};
        for (size_t at = 0; guess.line == 0 && at < sample->lines.count; at++) {
            guess = try_line(rows, sample, at, *delimiter);
        }
        const bool fits = guess.width > 1 && is_even(rows, sample, &guess);
        TRY(!fits || !is_settled ||
            FAIL("line %zu could be split at '%c' or at '%c'; say which with --delimiter",
                 guess.line, best->delimiter, *delimiter));
        if (fits || (!is_settled && guess.width > best->width)) {
            *best = guess;
        }
        is_settled |= fits;
    }
    /* Whatever is wrong with the first lines is then found by reading them. */
    best->line = sample->first_line;
    return true;
}

bool guess_header(const row_builder *rows, const csv_sample *sample, header_guess *best)
{
    const import_options *options = rows->options;
    const char chosen[] = {options->delimiter, '\0'};
    const char *delimiters = options->delimiter != 0 ? chosen : ",;\t|";
    *best = (header_guess){.delimiter = delimiters[0]};
    if (options->has_no_header) {
        return guess_delimiter(rows, sample, delimiters, best);
    }
    for (size_t at = 0; at < sample->lines.count && (at == 0 || options->header_line == 0); at++) {
        for (const char *delimiter = delimiters; *delimiter != '\0'; delimiter++) {
            const header_guess guess = try_line(rows, sample, at, *delimiter);
            if (guess.line != 0 && (best->line == 0 || is_better(&guess, best, sample))) {
                *best = guess;
            }
        }
    }
    return true;
}
