/* Reads a file as lines of UTF-8, whatever its byte-order mark and line ends, in bounded memory. */
#ifndef CLI_TEXT_SOURCE_H
#define CLI_TEXT_SOURCE_H

#include "cli/text/memory.h"

#include <iconv.h>
#include <stdio.h>

typedef struct source {
    buffer line;        /* With its line end. Valid UTF-8 with no NUL; empty at the end. */
    size_t line_number; /* From 1. */
    size_t longest;     /* Bytes in a line: MAX_LINE, unless it is set after the opening. */

    FILE *file;
    const char *encoding; /* NULL for UTF-8, which needs no converter. */
    iconv_t converter;
    const char *remedy;
    buffer raw;     /* Read, and not yet converted. */
    buffer decoded; /* Converted, and given out up to `position`. */
    size_t position;
    bool is_within_line;
    bool is_exhausted;
    bool is_undecodable; /* What follows `decoded` is not in the encoding. */
} source;

/* With a NULL `encoding`, detects UTF-8, UTF-16 and UTF-32. `remedy` ends the message about a file
 * that is in none of them. Close the source also after a failure; the file stays open. */
bool source_open(source *from, FILE *file, const char *encoding, const char *remedy);
void source_close(source *from);

/* Moves to the next line. */
bool source_next(source *from);

/* The same for a file that may be one long line, which it cuts at a comma some way past `enough`
 * bytes. `longest` then bounds the piece. */
bool source_next_piece(source *from, size_t enough);

/* Before the first line: the file's first block from its first character that is not a space. It is
 * not validated. */
const char *source_peek(const source *from);

#endif
