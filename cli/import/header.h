/* Finds the delimiter and the header of a CSV file. They are the pair, among the first lines, under
 * which the most cells name something that the import wants. */
#ifndef CLI_IMPORT_HEADER_H
#define CLI_IMPORT_HEADER_H

#include "cli/import/rows.h"
#include "cli/text/source.h"

typedef struct csv_sample {
    word_list lines;
    size_t first_line;
    size_t comments; /* How many of the lines come before the first that is no comment. */
} csv_sample;

typedef struct header_guess {
    char delimiter;
    size_t line; /* With --no-header, that of the first row. */
    size_t matches;
    size_t width;
} header_guess;

static inline bool is_comment_line(const char *line)
{
    return line[0] == '#';
}

/* Takes lines from the source, which its caller must still read. Free them also after a failure. */
bool take_sample(source *from, const import_options *options, csv_sample *sample);

bool guess_header(const row_builder *rows, const csv_sample *sample, header_guess *best);

#endif
