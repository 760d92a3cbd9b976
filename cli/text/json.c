#include "cli/text/json.h"

#include "cli/text/failure.h"
#include "cli/text/number.h"
#include "cli/text/unicode.h"

#include <string.h>

static size_t string_length(const char *text)
{
    size_t at = 1;
    while (text[at] != '\0' && text[at] != '"') {
        at += text[at] == '\\' && text[at + 1] != '\0' ? 2 : 1;
    }
    return at + (text[at] == '"');
}

/* Jansson refuses an integer above INT64_MAX, so the long ones are handed to it in quotes. */
static bool prepare(const char *text, size_t line, buffer *prepared)
{
    const bool has_lines = line > 0;
    const char *copied = text;
    long depth = 0;
    for (const char *at = text; *at != '\0';) {
        size_t length = 1;
        if (*at == '"') {
            length = string_length(at);
        } else if (*at == '-' || (*at >= '0' && *at <= '9')) {
            length = strspn(at, "0123456789+-.eE");
            if (length >= 19 && strspn(at, "-0123456789") == length) {
                buffer_add(prepared, copied, (size_t)(at - copied));
                buffer_format(prepared, "\"%.*s\"", (int)length, at);
                copied = at + length;
            }
        } else {
            line += *at == '\n';
            depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
            if (depth > MAX_JSON_DEPTH) {
                failure_set("JSON is nested more than %d deep", MAX_JSON_DEPTH);
                return has_lines && FAIL_IN("line %zu", line);
            }
        }
        at += length;
    }
    buffer_add_text(prepared, copied);
    return true;
}

/* Names the habits from other languages that Jansson reports only as a bad token. */
static const char *explain(const char *text, const json_error_t *error)
{
    size_t length = strnlen(text, error->position > 0 ? (size_t)error->position : 0);
    if (length == 0) {
        return "";
    }
    if (strstr(error->text, "near 'NaN'") != NULL ||
        strstr(error->text, "near 'Infinity'") != NULL) {
        return "; JSON has no such number, so write it in double quotes";
    }
    const char last = text[--length];
    text = trim(text, &length);
    if ((last == ']' || last == '}') && length > 0 && text[length - 1] == ',') {
        return "; JSON allows no comma after the last item";
    }
    switch (last) {
    case '/':
    case '#':
        return "; JSON has no comments";
    case '$':
        return "; a $name goes in double quotes";
    case '`':
        return "; remove the Markdown code fence";
    case '\'':
        return "; JSON takes double quotes";
    default:
        return "";
    }
}

bool parse_json(const char *text, size_t first_line, json_t **value)
{
    buffer prepared = {0};
    *value = NULL;
    if (prepare(text, first_line, &prepared)) {
        json_error_t error;
        *value = json_loads(prepared.bytes, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
        if (*value == NULL) {
            const bool has_nul = json_error_code(&error) == json_error_null_character;
            failure_set("%s%s", has_nul ? "text cannot hold a NUL" : error.text,
                        explain(prepared.bytes, &error));
            if (first_line > 0) {
                failure_prefix("line %zu, column %d", first_line + (size_t)error.line - 1,
                               error.column);
            }
        }
    }
    buffer_free(&prepared);
    return *value != NULL;
}

bool json_scalar_text(const json_t *value, buffer *text)
{
    buffer_cut(text, 0);
    if (json_is_string(value)) {
        buffer_add_text(text, json_string_value(value));
    } else if (json_is_integer(value)) {
        const json_int_t number = json_integer_value(value);
        add_whole(text, number < 0, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
    } else if (json_is_real(value)) {
        add_real(text, json_real_value(value), false);
    } else if (json_is_boolean(value)) {
        buffer_add_text(text, json_is_true(value) ? "true" : "false");
    } else {
        return FAIL("found %s where a single value belongs", json_kind(value));
    }
    return true;
}

const char *json_kind(const json_t *value)
{
    return json_is_object(value)    ? "an object"
           : json_is_array(value)   ? "an array"
           : json_is_string(value)  ? "text"
           : json_is_number(value)  ? "a number"
           : json_is_boolean(value) ? "a boolean"
                                    : "null";
}
