/* JSON input through Jansson, with bounded depth and all 64 bits of an unsigned integer. */
#ifndef CLI_TEXT_JSON_H
#define CLI_TEXT_JSON_H

#include "cli/text/memory.h"

#include <jansson.h>

enum { MAX_JSON_DEPTH = 32 };

/* Parses a text that starts on line `first_line` of its file, or for 0 is a value by itself. An
 * integer of 19 digits or more arrives as a string. A repeated key is refused. */
bool parse_json(const char *text, size_t first_line, json_t **value);

/* Replaces `text` with a string, a number or a boolean as plain text. Fails for anything else. */
bool json_scalar_text(const json_t *value, buffer *text);

/* "an array", "a number" and so on. */
const char *json_kind(const json_t *value);

#endif
