/* JSON input: yajl's events as a tree, whole or a part at a time. A number keeps its own text.
 *
 * Beyond what yajl checks, it refuses nesting past MAX_JSON_DEPTH, a repeated key, a NUL and half
 * of a surrogate pair. The text that it is given must be valid UTF-8. */
#ifndef CLI_TEXT_JSON_H
#define CLI_TEXT_JSON_H

#include "cli/text/memory.h"

enum { MAX_JSON_DEPTH = 32 };

typedef enum json_form {
    JSON_FORM_NULL,
    JSON_FORM_BOOLEAN,
    JSON_FORM_NUMBER,
    JSON_FORM_STRING,
    JSON_FORM_ARRAY,
    JSON_FORM_OBJECT
} json_form;

/* Zeroed, it is a null. It owns its key, its text and its children. */
typedef struct json_value {
    json_form form;
    char *key;  /* In an object, else NULL. */
    char *text; /* Of a boolean, a number or a string. */
    LIST(struct json_value) children;
} json_value;

/* Parses a text that starts on line `first_line` of its file, or for 0 is a value by itself. After
 * a failure there is nothing to free. */
bool parse_json(const char *text, size_t first_line, json_value *value);
void json_free(json_value *value);

/* These four take NULL, or a value of another form, and then give false, 0 or NULL. */

static inline bool json_is(const json_value *value, json_form form)
{
    return value != NULL && value->form == form;
}

static inline size_t json_count(const json_value *array)
{
    return json_is(array, JSON_FORM_ARRAY) ? array->children.count : 0;
}

static inline const char *json_text(const json_value *string)
{
    return json_is(string, JSON_FORM_STRING) ? string->text : NULL;
}

const json_value *json_member(const json_value *object, const char *key);

static inline const json_value *json_child(const json_value *of, size_t position)
{
    return &of->children.items[position];
}

/* Replaces `text` with a string, a number or a boolean as plain text, so that 1.50 and 15e-1 give
 * the same. Fails for anything else. With `is_exact`, no number is rounded to a double. */
bool json_scalar_text(const json_value *value, bool is_exact, buffer *text);

/* "an array", "a number" and so on. */
const char *json_kind(const json_value *value);

/* Streaming */

typedef struct json_parser json_parser;

/* Sees each value as it ends, inside the parser's `open` ones. It may take the value out of the
 * tree with json_parser_drop(), and stops the parser by failing. */
typedef bool json_visitor(void *context, json_parser *parser, const json_value *ended);

typedef struct json_level {
    json_value *value;
    size_t line; /* Where it starts, in a parser that has a visitor. */
    size_t held; /* By the tree before it. */
} json_level;

struct json_parser {
    json_value root; /* As much of it as has been read. */
    /* The arrays and objects that have not ended. For a visitor, the value that has comes next. */
    json_level open[MAX_JSON_DEPTH + 1];
    size_t depth;
    size_t undigested; /* Bytes fed since the last key or value, in whole pieces. */

    struct yajl_handle_t *yajl;
    json_visitor *visit;
    void *context;
    size_t held, most_held; /* About the bytes that the tree takes as text. */
    char *key;              /* Of the value to come. */
    const char *piece;      /* Being parsed. */
    size_t located;         /* How far into it `line` and `column` are. */
    size_t line, column;
    char last_mark;  /* The last character of the earlier pieces that is not a space. */
    bool is_refused; /* By the visitor, which has said where. */
};

/* `visit` may be NULL. The parser must not move. It fails once its tree, or one token, is longer
 * than `most_held` bytes. */
void json_parser_start(json_parser *parser, size_t first_line, size_t most_held,
                       json_visitor *visit, void *context);
void json_parser_free(json_parser *parser);

/* A piece must not end inside an escape, nor between those of a surrogate pair. */
bool json_parser_feed(json_parser *parser, const char *piece);
bool json_parser_finish(json_parser *parser);

/* For a visitor, unless the value is the root. */
void json_parser_drop(json_parser *parser);

#endif
