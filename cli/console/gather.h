/* Gathers lines into one command. Only SQL takes more than one line, alone or after `watch`.
 *
 * For each line: if the command under way does not take it, run that command and reset; add the
 * line; and unless the command then waits, run it and reset. A line that would have run by itself
 * reaches `text` unchanged, since SQLite names a column by its text, comments included. */
#ifndef CLI_CONSOLE_GATHER_H
#define CLI_CONSOLE_GATHER_H

#include "cli/session/session.h"

/* Start it with the first two members alone. */
typedef struct gatherer {
    session *shell;
    bool looks_ahead; /* The next line can be read without keeping anyone waiting. */

    buffer text; /* For run_line(). */
    size_t lines;
    bool is_open;        /* It is SQL, and has had no ';'. */
    size_t sql_start;    /* In `text`. */
    size_t code_end;     /* In `text`, before any spaces and line comment that end it. */
    const char *awaited; /* What closes the quote or the comment that `text` ends in, or NULL. */
    bool is_in_quote;
    size_t depth; /* Of brackets and CASE. */
    bool ends_in_comma;
    bool lacks_from; /* Of the last SELECT outside brackets. */
} gatherer;

bool gatherer_takes(gatherer *self, const char *line);

/* Fails if the command grows too long. */
bool gatherer_add(gatherer *self, const char *line);

bool gatherer_waits(gatherer *self);

/* Also frees its memory. */
void gatherer_reset(gatherer *self);

#endif
