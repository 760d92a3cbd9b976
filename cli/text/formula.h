/* A spreadsheet runs a cell that starts with = + - or @. CSV output puts an apostrophe before such
 * text and import takes it off. Text that already has apostrophes there gets one more, so the two
 * are exact inverses. */
#ifndef CLI_TEXT_FORMULA_H
#define CLI_TEXT_FORMULA_H

#include <stdbool.h>
#include <string.h>

static inline bool looks_like_formula(const char *text)
{
    const char first = text[strspn(text, "' \n")];
    return first != '\0' && strchr("=+-@\t\r", first) != NULL;
}

static inline const char *without_formula_guard(const char *text)
{
    return text + (text[0] == '\'' && looks_like_formula(text));
}

#endif
