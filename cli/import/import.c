#include "cli/import/import.h"

#include "cli/import/readers.h"
#include "cli/model/list.h"
#include "cli/text/failure.h"
#include "cli/text/path.h"

#include <string.h>

size_t format_of_path(const char *path)
{
    if (has_extension(path, ".jsonl") || has_extension(path, ".ndjson") ||
        has_extension(path, ".json")) {
        return FORMAT_JSON;
    }
    return has_extension(path, ".csv") ? FORMAT_CSV : FORMAT_BY_CONTENT;
}

static bool parse_delimiter(const arguments *given, char *delimiter)
{
    buffer text = {0};
    bool ok = option_text(given, "--delimiter", &text);
    if (ok && has_option(given, "--delimiter")) {
        if (strcmp(text.bytes, "tab") == 0) {
            *delimiter = '\t';
        } else if (text.length == 1 && strchr("\"\r\n", text.bytes[0]) == NULL) {
            *delimiter = text.bytes[0];
        } else {
            ok = FAIL("--delimiter takes one character, or the word tab");
        }
    }
    buffer_free(&text);
    return ok;
}

static bool check_options_agree(const arguments *given, const import_options *options)
{
    TRY(options->parent.length == 0 || options->key.length > 0 ||
        FAIL("--parent needs --key, the column that its values refer to"));
    TRY(!options->remaps || options->key.length > 0 ||
        FAIL("--remap needs --key, the column that entity fields refer to"));
    TRY(options->remaps || !has_option(given, "--outside") || FAIL("--outside needs --remap"));
    return !options->has_no_header || options->header_line == 0 ||
           FAIL("give one of --no-header and --header-line");
}

bool import_options_parse(const arguments *given, const char *path, import_options *options)
{
    static const char *const missing[] = {"error", "default", "skip", NULL};
    static const char *const formats[] = {"csv", "jsonl", "json", "geojson", NULL};
    static const char *const outside[] = {"error", "keep", "clear", NULL};
    static const char *const marks[] = {"point", "comma", NULL};
    size_t mark = 2;
    options->format = format_of_path(path);
    TRY(option_choice(given, "--format", formats, &options->format));
    TRY(option_choice(given, "--missing", missing, &options->missing));
    TRY(option_choice(given, "--decimal", marks, &mark));
    options->decimal = ".,"[mark];
    TRY(parse_delimiter(given, &options->delimiter));
    TRY(option_text(given, "--encoding", &options->encoding));
    TRY(option_text(given, "--key", &options->key));
    TRY(option_text(given, "--parent", &options->parent));
    TRY(option_count(given, "--header-line", &options->header_line));
    TRY(option_count(given, "--first-line", &options->first_line));
    TRY(option_count(given, "--last-line", &options->last_line));
    TRY(option_choice(given, "--outside", outside, &options->outside));
    options->has_no_header = has_option(given, "--no-header");
    options->skips_comments = has_option(given, "--skip-comments");
    options->remaps = has_option(given, "--remap");
    return check_options_agree(given, options);
}

bool import_options_map(import_options *options, const field *target, const char *columns)
{
    for (size_t at = 0; at < options->mappings.count; at++) {
        TRY(options->mappings.items[at].target != target || FAIL("%s is given twice", target->key));
    }
    LIST_ADD(&options->mappings, (mapping){.target = target});
    word_list *names = &options->mappings.items[options->mappings.count - 1].columns;
    TRY(split_commas(columns, names));
    if (names->count != 1 && !field_takes(target, names->count)) {
        return FAIL("%s takes %zu column%s, not %zu", target->key, target->type.scalars,
                    target->type.scalars == 1 ? "" : "s", names->count);
    }
    for (size_t at = 0; at < names->count; at++) {
        buffer name = {0};
        const bool ok = unquote(names->items[at], &name);
        free(names->items[at]);
        names->items[at] = name.bytes;
        TRY(ok && (name.length > 0 || FAIL("%s is given a column with no name", target->key)));
    }
    return true;
}

void import_options_free(import_options *options)
{
    for (size_t at = 0; at < options->mappings.count; at++) {
        words_free(&options->mappings.items[at].columns);
    }
    free(options->mappings.items);
    buffer_free(&options->key);
    buffer_free(&options->parent);
    buffer_free(&options->encoding);
}

static bool read_rows(source *from, row_builder *rows)
{
    /* Whatever export writes can be read again. */
    for (size_t at = 0; at < rows->fields.count; at++) {
        const component *item = rows->fields.items[at]->type.item;
        from->longest += item != NULL ? longest_list_text(item) : 0;
    }
    const size_t format = rows->options->format;
    const bool is_json =
        format == FORMAT_BY_CONTENT ? starts_like_json(source_peek(from)) : format != FORMAT_CSV;
    return (is_json ? read_json(from, rows) : read_csv(from, rows)) && rows_finish(rows);
}

bool import_read(FILE *file, const subject *archetype, const import_options *options,
                 imported *result)
{
    row_builder rows;
    rows_start(&rows, archetype, options, result);
    source from;
    const char *encoding = options->encoding.length > 0 ? options->encoding.bytes : NULL;
    const char *remedy = encoding != NULL
                             ? "the file is in another encoding, or is damaged"
                             : "name the file's encoding, as in --encoding windows-1252";
    const bool ok = source_open(&from, file, encoding, remedy) && read_rows(&from, &rows);
    source_close(&from);
    rows_free(&rows);
    return ok;
}

void imported_free_values(imported *result)
{
    for (size_t at = 0; at < result->components.count; at++) {
        buffer_free(&result->columns[at]);
    }
    arena_free(&result->items);
    free(result->references.items);
    result->references.items = NULL;
    result->references.count = 0;
}

void imported_free(imported *result)
{
    imported_free_values(result);
    free(result->columns);
    free(result->components.items);
    free(result->lines.items);
    free(result->links.items);
    free(result->disabled.items);
    buffer_free(&result->ignored);
    buffer_free(&result->unfilled);
}
