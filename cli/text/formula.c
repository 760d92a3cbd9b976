#include "cli/text/formula.h"

#include <string.h>

static bool looks_like_formula(const char *text, bool is_first)
{
    const char sign = text[strspn(text, is_first ? "' \n" : "' \"")];
    return sign != '\0' && strchr(is_first ? "=+-@\t\r" : "=+-@", sign) != NULL;
}

/* Up to where a spreadsheet could start another cell. */
static size_t piece_length(const char *text)
{
    const size_t length = strcspn(text, ";\t\r\n");
    return length + (text[length] != '\0');
}

void add_formula_guards(buffer *to, const char *text)
{
    for (const char *at = text; *at != '\0'; at += piece_length(at)) {
        buffer_add(to, "'", looks_like_formula(at, at == text));
        buffer_add(to, at, piece_length(at));
    }
}

const char *without_formula_guards(const char *text, buffer *room)
{
    if (strchr(text, '\'') == NULL) {
        return text;
    }
    buffer_cut(room, 0);
    for (const char *at = text; *at != '\0'; at += piece_length(at)) {
        at += at[0] == '\'' && looks_like_formula(at, at == text);
        buffer_add(room, at, piece_length(at));
    }
    return room->bytes;
}
