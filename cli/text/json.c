#include "cli/text/json.h"

#include "cli/text/failure.h"
#include "cli/text/number.h"
#include "cli/text/unicode.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum { FEW_KEYS = 16, ESCAPE_LENGTH = 6 };

/* The depth is bounded by MAX_JSON_DEPTH. */
void json_free(json_value *value)
{
    for (size_t at = 0; at < value->children.count; at++) {
        json_free(&value->children.items[at]);
    }
    free(value->children.items);
    free(value->key);
    free(value->text);
    *value = (json_value){0};
}

const json_value *json_member(const json_value *object, const char *key)
{
    for (size_t at = 0; json_is(object, JSON_FORM_OBJECT) && at < object->children.count; at++) {
        if (strcmp(json_child(object, at)->key, key) == 0) {
            return json_child(object, at);
        }
    }
    return NULL;
}

const char *json_kind(const json_value *value)
{
    static const char *const kinds[] = {"null", "a boolean", "a number",
                                        "text", "an array",  "an object"};
    return kinds[value->form];
}

static void add_number(buffer *to, const char *number, bool is_exact)
{
    if (strpbrk(number, ".eE") == NULL) {
        buffer_add_text(to, strcmp(number, "-0") == 0 ? "0" : number);
        return;
    }
    bool negative;
    uint64_t magnitude;
    const double nearest = strtod(number, NULL);
    if (is_exact && parse_printed_whole(number, &negative, &magnitude)) {
        add_whole(to, negative && magnitude != 0, magnitude);
    } else if (!isfinite(nearest) || (is_exact && nearest == floor(nearest))) {
        /* Whoever wants a number is left to refuse it, by the digits that the file has. */
        buffer_add_text(to, number);
    } else {
        add_real(to, nearest, false);
    }
}

bool json_scalar_text(const json_value *value, bool is_exact, buffer *text)
{
    buffer_cut(text, 0);
    TRY(value->text != NULL || FAIL("found %s where a single value belongs", json_kind(value)));
    if (value->form == JSON_FORM_NUMBER) {
        add_number(text, value->text, is_exact);
    } else {
        buffer_add_text(text, value->text);
    }
    return true;
}

/* Building the tree */

/* Counts lines and characters up to `offset` in the piece. */
static void locate(json_parser *parser, size_t offset)
{
    for (const char *at; parser->located < offset; parser->located++) {
        at = parser->piece + parser->located;
        if (at[0] == '\0') {
            break;
        }
        const bool ends_line = at[0] == '\n' || (at[0] == '\r' && at[1] != '\n');
        parser->line += ends_line && parser->line > 0;
        parser->column = ends_line ? 0 : parser->column + ((at[0] & 0xc0) != 0x80);
    }
}

static bool fail_too_long(const json_parser *parser)
{
    return FAIL("a JSON value is longer than %zu MiB", parser->most_held >> 20);
}

static bool hold(json_parser *parser, size_t length)
{
    parser->undigested = 0;
    parser->held += length + 1;
    return parser->held <= parser->most_held || fail_too_long(parser);
}

static bool copy_token(const void *token, size_t length, char **copy)
{
    TRY(memchr(token, '\0', length) == NULL || FAIL("text cannot hold a NUL"));
    *copy = allocated(strndup(token, length));
    return true;
}

/* Adds a value to the tree, and leaves it in `open[depth]`. */
static bool begin_value(json_parser *parser, json_form form, size_t length)
{
    const json_value made = {.form = form, .key = parser->key};
    json_value *place = &parser->root;
    if (parser->depth > 0) {
        json_value *parent = parser->open[parser->depth - 1].value;
        LIST_ADD(&parent->children, made);
        place = &parent->children.items[parent->children.count - 1];
    }
    *place = made;
    parser->key = NULL;
    if (parser->visit != NULL) {
        locate(parser, yajl_get_bytes_consumed(parser->yajl));
    }
    parser->open[parser->depth] = (json_level){place, parser->line, parser->held};
    return hold(parser, length + (made.key != NULL ? strlen(made.key) + 3 : 0));
}

static bool end_value(json_parser *parser)
{
    parser->is_refused = parser->visit != NULL &&
                         !parser->visit(parser->context, parser, parser->open[parser->depth].value);
    return !parser->is_refused;
}

void json_parser_drop(json_parser *parser)
{
    json_free(parser->open[parser->depth].value);
    parser->open[parser->depth - 1].value->children.count--;
    parser->held = parser->open[parser->depth].held;
}

static bool add_scalar_value(json_parser *parser, json_form form, const void *token, size_t length)
{
    return begin_value(parser, form, length) &&
           copy_token(token, length, &parser->open[parser->depth].value->text) && end_value(parser);
}

static bool open_value(json_parser *parser, json_form form)
{
    TRY(parser->depth < MAX_JSON_DEPTH || FAIL("JSON is nested more than %d deep", MAX_JSON_DEPTH));
    TRY(begin_value(parser, form, 1));
    parser->depth++;
    return true;
}

static const char *find_repeated_key(const json_value *object)
{
    name_map seen = {0};
    const char *repeated = NULL;
    for (size_t at = 0, unused; repeated == NULL && at < object->children.count; at++) {
        const char *key = json_child(object, at)->key;
        if (object->children.count <= FEW_KEYS) {
            repeated = json_member(object, key) != json_child(object, at) ? key : NULL;
        } else {
            repeated = map_get(&seen, key, &unused) ? key : NULL;
            map_put(&seen, key, 0);
        }
    }
    map_free(&seen);
    return repeated;
}

static int on_null(void *parser)
{
    return begin_value(parser, JSON_FORM_NULL, 4) && end_value(parser);
}

static int on_boolean(void *parser, int is_true)
{
    const char *word = is_true ? "true" : "false";
    return add_scalar_value(parser, JSON_FORM_BOOLEAN, word, strlen(word));
}

static int on_number(void *parser, const char *token, size_t length)
{
    return add_scalar_value(parser, JSON_FORM_NUMBER, token, length);
}

static int on_string(void *parser, const unsigned char *token, size_t length)
{
    return add_scalar_value(parser, JSON_FORM_STRING, token, length);
}

static int on_key(void *context, const unsigned char *token, size_t length)
{
    json_parser *parser = context;
    parser->undigested = 0;
    return copy_token(token, length, &parser->key);
}

static int on_object(void *parser)
{
    return open_value(parser, JSON_FORM_OBJECT);
}

static int on_array(void *parser)
{
    return open_value(parser, JSON_FORM_ARRAY);
}

static int on_close(void *context)
{
    json_parser *parser = context;
    const json_value *closed = parser->open[--parser->depth].value;
    const char *repeated = closed->form == JSON_FORM_OBJECT ? find_repeated_key(closed) : NULL;
    return repeated != NULL ? FAIL("duplicate object key %s", QUOTED(repeated)) : end_value(parser);
}

/* Parsing */

void json_parser_start(json_parser *parser, size_t first_line, size_t most_held,
                       json_visitor *visit, void *context)
{
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_close};
    *parser = (json_parser){.yajl = allocated(yajl_alloc(&callbacks, NULL, parser)),
                            .visit = visit,
                            .context = context,
                            .most_held = most_held,
                            .piece = "",
                            .line = first_line};
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1);
}

void json_parser_free(json_parser *parser)
{
    yajl_free(parser->yajl);
    json_free(&parser->root);
    free(parser->key);
}

/* The last of the first `length` characters of the piece that is not a space, or of those before.
 */
static char mark_before(const json_parser *parser, size_t length)
{
    const char *text = trim(parser->piece, &length);
    return (length > 0 ? text + length - 1 : &parser->last_mark)[0];
}

/* Names the habits from other languages that yajl reports only as a bad token. */
static const char *explain(const json_parser *parser, size_t offset)
{
    const char *last = parser->piece + offset;
    if (strncmp(last, "NaN", 3) == 0 || strncmp(last + (*last == '-'), "Infinity", 8) == 0) {
        return "; JSON has no such number, so write it in double quotes";
    }
    switch (*last) {
    case ']':
    case '}':
        return mark_before(parser, offset) == ',' ? "; JSON allows no comma after the last item"
                                                  : "";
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

static bool fail_at(json_parser *parser, size_t offset)
{
    locate(parser, offset);
    return parser->line > 0 && FAIL_IN("line %zu, column %zu", parser->line, parser->column + 1);
}

static bool fail_parse(json_parser *parser, yajl_status status)
{
    const size_t consumed = strnlen(parser->piece, yajl_get_bytes_consumed(parser->yajl));
    /* yajl stops after the character at fault, but before a comment. */
    const size_t offset = consumed - (consumed > 0 && parser->piece[consumed] != '/');
    if (status == yajl_status_error) {
        unsigned char *message = allocated(yajl_get_error(parser->yajl, 0, NULL, 0));
        size_t length = strlen((const char *)message);
        const char *words = trim((const char *)message, &length);
        failure_set("%.*s%s", (int)(length - (length > 0 && words[length - 1] == '.')), words,
                    explain(parser, offset));
        yajl_free_error(parser->yajl, message);
    }
    return !parser->is_refused && fail_at(parser, offset);
}

/* 1 for the escape of a surrogate pair's first half, 2 for that of its second, else 0. */
static int surrogate_half(const char *escape)
{
    if (escape[0] != '\\' || escape[1] != 'u' || (escape[2] | 0x20) != 'd' ||
        strspn(escape + 3, "0123456789abcdefABCDEF") < 3) {
        return 0;
    }
    return escape[3] < '8' ? 0 : (escape[3] | 0x20) < 'c' ? 1 : 2;
}

/* yajl would turn half of a pair into another character without a word. */
static bool check_surrogates(json_parser *parser)
{
    for (const char *at = parser->piece; (at = strchr(at, '\\')) != NULL && at[1] != '\0';) {
        const int half = surrogate_half(at);
        if (half == 2 || (half == 1 && surrogate_half(at + ESCAPE_LENGTH) != 2)) {
            failure_set("%.6s is half of a surrogate pair, which is no character", at);
            return fail_at(parser, (size_t)(at - parser->piece));
        }
        at += half == 1 ? 2 * ESCAPE_LENGTH : 2;
    }
    return true;
}

bool json_parser_feed(json_parser *parser, const char *piece)
{
    const size_t length = strlen(piece);
    parser->piece = piece;
    parser->located = 0;
    parser->undigested += length;
    TRY(check_surrogates(parser));
    const yajl_status status = yajl_parse(parser->yajl, (const unsigned char *)piece, length);
    TRY(status == yajl_status_ok || fail_parse(parser, status));
    TRY(parser->undigested <= parser->most_held || fail_too_long(parser) || fail_at(parser, 0));
    locate(parser, parser->line > 0 ? length : 0);
    parser->last_mark = mark_before(parser, length);
    parser->piece = "";
    return true;
}

bool json_parser_finish(json_parser *parser)
{
    const yajl_status status = yajl_complete_parse(parser->yajl);
    return status == yajl_status_ok || fail_parse(parser, status);
}

bool parse_json(const char *text, size_t first_line, json_value *value)
{
    json_parser parser;
    json_parser_start(&parser, first_line, SIZE_MAX, NULL, NULL);
    const bool ok = json_parser_feed(&parser, text) && json_parser_finish(&parser);
    *value = (json_value){0};
    if (ok) {
        *value = parser.root;
        parser.root = (json_value){0};
    }
    json_parser_free(&parser);
    return ok;
}
