/* Numbers as spreadsheets write them: a decimal point or comma, and perhaps grouped thousands.
 *
 * 1,234 alone could be either. It is read as a decimal, and the file is accepted only if another of
 * its numbers, such as 1,5, shows that this was right. */
#ifndef CLI_IMPORT_DECIMAL_H
#define CLI_IMPORT_DECIMAL_H

#include "cli/text/failure.h"

typedef struct decimal_sample {
    size_t line; /* 0 until there is one. */
    excerpt column, text;
} decimal_sample;

typedef struct decimal_marks {
    char declared;           /* '.' or ',' from --decimal, else 0. */
    const char *unit;        /* What a sample's `line` counts. */
    bool point_is_usual;     /* 1.234 needs no proof. */
    decimal_sample proof[2]; /* For the point and the comma: a number that shows it is the mark, */
    decimal_sample assumed[2]; /* and one in which it was taken to be. */
} decimal_marks;

/* Replaces `plain` with the number in C's spelling, or with `text` itself if that has no digits
 * to rewrite. Fails for a point where the mark is a comma. */
bool decimal_rewrite(decimal_marks *marks, const char *text, size_t line, const char *column,
                     buffer *plain);

/* Adds the option that may help to the failure about `text`. */
void decimal_hint(const decimal_marks *marks, const char *text);

/* At the end of the file: fails unless every number can only mean what it was read as. */
bool decimal_check(const decimal_marks *marks);

#endif
