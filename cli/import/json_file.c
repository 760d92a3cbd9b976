/* JSON Lines, a JSON array and GeoJSON. Each holds only one row in memory at a time. */
#include "cli/import/readers.h"

#include "cli/import/objects.h"
#include "cli/text/progress.h"
#include "cli/text/unicode.h"

#include <string.h>

enum { PIECE = 65536 };

/* Where the rows of a document are, as the number of arrays and objects around them. */
enum { ONE_FEATURE = 0, ARRAY = 1, COLLECTION = 2 };

typedef struct json_reader {
    object_reader objects;
    bool wants_features; /* The command asks for GeoJSON, or for a geometry. */
    size_t row_depth;
    size_t items;
    bool counts_items; /* In place of lines, since there is only one. */
} json_reader;

static bool is_feature(const json_value *object)
{
    return has_geojson_type(object, "Feature") && json_member(object, GEOMETRY_COLUMN) != NULL;
}

static bool read_line(json_reader *reader, buffer *line, size_t number)
{
    buffer_cut(line, strcspn(line->bytes, "\r\n"));
    const char *start = line->bytes + strspn(line->bytes, " \t");
    if (start[0] == '[') {
        return FAIL("line %zu starts a JSON array, but JSON Lines has one object on each line%s",
                    number,
                    number == 1 && reader->objects.rows->options->format == FORMAT_JSONL
                        ? "; --format json reads an array"
                        : "");
    }
    if (start[0] == '{' && is_blank(start + 1)) {
        return FAIL("line %zu starts an object of several lines, but JSON Lines has one object on "
                    "each line; such rows need an array around them, and nothing around that",
                    number);
    }
    json_value object;
    TRY(parse_json(line->bytes, number, &object));
    reader->objects.shape = (geometry){0};
    /* Unless asked, a feature is an object like any other, with `geometry.coordinates`. */
    const bool ok = object.form != JSON_FORM_OBJECT
                        ? FAIL("line %zu is %s, but JSON Lines has one object on each line", number,
                               json_kind(&object))
                    : reader->wants_features && is_feature(&object)
                        ? read_feature(&reader->objects, &object, number)
                        : read_object(&reader->objects, &object, number);
    json_free(&object);
    return ok;
}

static bool read_lines(json_reader *reader, source *from)
{
    for (;;) {
        TRY(source_next(from));
        if (from->line.length == 0) {
            return true;
        }
        if (rows_want_line(reader->objects.rows, from->line_number) &&
            !is_blank(from->line.bytes)) {
            TRY(read_line(reader, &from->line, from->line_number));
        }
    }
}

static bool has_key(const json_parser *parser, size_t depth, const char *key)
{
    const char *given = parser->open[depth].value->key;
    return given != NULL && strcmp(given, key) == 0;
}

/* Whether the value that has ended is an array within a feature's coordinates. */
static bool ends_coordinates(const json_reader *reader, const json_parser *parser)
{
    size_t depth = parser->depth;
    if (reader->row_depth == ARRAY || depth < reader->row_depth + 3 ||
        parser->open[depth].value->form != JSON_FORM_ARRAY ||
        parser->open[depth].value->key != NULL) {
        return false;
    }
    while (parser->open[depth].value->key == NULL && depth > reader->row_depth) {
        depth--;
    }
    const bool is_of_geometry =
        depth == reader->row_depth + 2 ||
        (depth > reader->row_depth + 2 && has_key(parser, depth - 2, "geometries"));
    return is_of_geometry && has_key(parser, depth, "coordinates") &&
           has_key(parser, reader->row_depth + 1, GEOMETRY_COLUMN);
}

static bool read_item(json_reader *reader, const json_value *item, size_t place)
{
    if (reader->row_depth != ARRAY || is_feature(item)) {
        return read_feature(&reader->objects, item, place);
    }
    return item->form == JSON_FORM_OBJECT
               ? read_object(&reader->objects, item, place)
               : FAIL("%s %zu: the array holds %s, and each row must be an object",
                      reader->objects.rows->result->unit, place, json_kind(item));
}

static bool visit(void *context, json_parser *parser, const json_value *ended)
{
    json_reader *reader = context;
    row_builder *rows = reader->objects.rows;
    if (parser->depth < reader->row_depth ||
        (reader->row_depth == COLLECTION && !has_key(parser, 1, "features"))) {
        return true;
    }
    const size_t place =
        reader->counts_items ? reader->items + 1 : parser->open[reader->row_depth].line;
    if (parser->depth == reader->row_depth) {
        reader->items++;
        TRY(!rows_want_line(rows, place) || read_item(reader, ended, place));
        reader->objects.shape = (geometry){0};
    } else if (ends_coordinates(reader, parser)) {
        /* A coastline may be far longer than a row, and only its bounds are wanted. */
        rows->line = place;
        TRY(!rows_want_line(rows, place) ||
            geometry_add_coordinates(&reader->objects.shape, ended) ||
            row_fail(rows, GEOMETRY_COLUMN));
    } else {
        return true;
    }
    if (parser->depth > 0) {
        json_parser_drop(parser);
    }
    return true;
}

static bool parse_pieces(json_parser *parser, source *from)
{
    /* yajl reads an unfinished token again with each piece, so the pieces grow with it. */
    for (;;) {
        TRY(keep_going() &&
            source_next_piece(from, parser->undigested > PIECE ? parser->undigested : PIECE));
        if (from->line.length == 0) {
            return json_parser_finish(parser);
        }
        TRY(json_parser_feed(parser, from->line.bytes));
    }
}

static bool read_document(json_reader *reader, source *from)
{
    const char *start = source_peek(from);
    reader->counts_items = is_blank(start + strcspn(start, "\r\n"));
    if (reader->counts_items) {
        rows_count_in(reader->objects.rows, reader->row_depth == ARRAY ? "item" : "feature");
    }
    json_parser parser;
    json_parser_start(&parser, 1, from->longest, visit, reader);
    const bool ok = parse_pieces(&parser, from) &&
                    (reader->row_depth != COLLECTION ||
                     json_is(json_member(&parser.root, "features"), JSON_FORM_ARRAY) ||
                     FAIL("the GeoJSON has no array of \"features\""));
    json_parser_free(&parser);
    return ok;
}

/* Tells GeoJSON from JSON Lines by as much of the first object as the first block has. Its members
 * may come in any order. */
static bool find_features(const json_reader *reader, const char *start, size_t *row_depth)
{
    json_parser parser;
    json_parser_start(&parser, 0, SIZE_MAX, NULL, NULL);
    /* The block may end inside an escape. */
    char *text = copy_text(start), *escape = strrchr(text, '\\');
    while (escape != NULL && strlen(escape) < sizeof "\\ud800\\udc00") {
        *escape = '\0';
        escape = strrchr(text, '\\');
    }
    /* This fails at the second line of JSON Lines, and leaves the first in the tree. */
    json_parser_feed(&parser, text);
    const json_value *root = &parser.root, *features = json_member(root, "features");
    const json_value *first = json_count(features) > 0 ? json_child(features, 0) : NULL;
    const bool is_collection =
        has_geojson_type(root, "FeatureCollection") ||
        (json_member(root, "type") == NULL && json_member(first, GEOMETRY_COLUMN) != NULL &&
         (parser.depth > 0 || reader->wants_features));
    const char after_brace = start[1 + strspn(start + 1, " \t")];
    const bool is_over_lines = after_brace == '\r' || after_brace == '\n';
    const bool is_one = is_over_lines && json_member(root, GEOMETRY_COLUMN) != NULL;
    *row_depth = is_collection ? COLLECTION : ONE_FEATURE;
    json_parser_free(&parser);
    free(text);
    return is_collection || is_one;
}

bool starts_like_json(const char *start)
{
    if (start[0] != '[') {
        return start[0] == '{';
    }
    /* A header may have its names in brackets. */
    const char next = start[1 + strspn(start + 1, " \t\r\n")];
    return next == '{' || next == ']';
}

static bool read_any(json_reader *reader, source *from)
{
    const import_options *options = reader->objects.rows->options;
    const char *start = source_peek(from);
    const bool may_be_title = options->first_line > 1 && !starts_like_json(start);
    if (options->format == FORMAT_JSONL || may_be_title) {
        return read_lines(reader, from);
    }
    reader->row_depth = ARRAY;
    const bool is_document =
        start[0] == '[' || (start[0] == '{' && find_features(reader, start, &reader->row_depth));
    return is_document ? read_document(reader, from) : read_lines(reader, from);
}

bool read_json(source *from, row_builder *rows)
{
    json_reader reader = {.objects = {.rows = rows},
                          .wants_features = rows->options->format == FORMAT_GEOJSON};
    for (size_t at = 0; at < rows->names.named.count; at++) {
        reader.wants_features |= strcmp(rows->names.named.items[at].wanted, GEOMETRY_COLUMN) == 0;
    }
    const bool ok = read_any(&reader, from) && objects_finish(&reader.objects);
    objects_free(&reader.objects);
    return ok;
}
