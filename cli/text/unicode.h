/* UTF-8, and the forms in which a user's text is safe to show. */
#ifndef CLI_TEXT_UNICODE_H
#define CLI_TEXT_UNICODE_H

#include "cli/text/memory.h"

#include <stdint.h>

/* From here on all text is UTF-8, whatever the environment says, and numbers keep C's spelling.
 * Call it before any thread starts. */
void use_utf8(void);

bool utf8_is_valid(const char *text, size_t length);

/* How many bytes of `text` fit `room` columns of a terminal, and how many columns they take. */
size_t utf8_fit(const char *text, size_t room, size_t *width);
size_t utf8_width(const char *text);

/* A copy that is the same for every case and composition of the letters. The caller frees it. */
char *utf8_fold(const char *text);

/* Adds text with its control characters and stray bytes spelled out, so that none acts on a
 * terminal. */
void add_visible(buffer *to, const char *text, size_t length);

/* Adds text as a JSON string, with every control character escaped. Stray bytes become U+FFFD. */
void add_json_string(buffer *to, const char *text, size_t length);

/* Narrows text to what lies between its spaces, tabs, line ends and no-break spaces. */
const char *trim(const char *text, size_t *length);
bool is_blank(const char *text);

#endif
