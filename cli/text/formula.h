/* A spreadsheet runs a cell that starts with = + - or @. CSV output puts an apostrophe before such
 * text and import takes it off. Text that already has apostrophes there gets one more, so the two
 * are exact inverses.
 *
 * A spreadsheet that splits at semicolons or tabs does not see the quotes around a text, so a cell
 * may also start after each of those, and after each line break, inside it. */
#ifndef CLI_TEXT_FORMULA_H
#define CLI_TEXT_FORMULA_H

#include "cli/text/memory.h"

void add_formula_guards(buffer *to, const char *text);

/* Gives `text` itself, or a copy in `room`. */
const char *without_formula_guards(const char *text, buffer *room);

#endif
