#include "cli/output/output.h"

#include "cli/model/list.h"
#include "cli/output/cells.h"
#include "cli/text/failure.h"
#include "cli/text/formula.h"
#include "cli/text/progress.h"
#include "cli/text/unicode.h"

#include <csv.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK_BYTES = 1 << 18, PAGE_ROWS = 1000 };

static _Thread_local buffer *collected;

#define SCALAR(kind, size)                                                                         \
    (&(value_type){                                                                                \
        .type = (kind), .scalar = (kind), .scalar_size = (size), .parts = 1, .scalars = 1})

bool parse_format(const char *word, size_t *format)
{
    static const char *const formats[] = {"table", "csv", "json", NULL};
    return choose_word("format", word, formats, format);
}

void output_start(output *out, FILE *file, size_t format)
{
    *out = (output){.file = file,
                    .format = format,
                    .delimiter = ',',
                    .is_terminal = file != NULL && isatty(fileno(file))};
    table_start(&out->page, out->is_terminal ? terminal_width(fileno(file)) : 0);
}

void add_column(output *out, const char *name, const value_type *type)
{
    buffer key = {0};
    add_json_string(&key, name, strlen(name));
    buffer_add_char(&key, ':');
    LIST_ADD(&out->columns, (output_column){copy_text(name), key.bytes, type});
    table_add_column(&out->page, name);
}

void add_unstored_column(output *out, const char *name, const value_type *type)
{
    buffer heading = {0};
    buffer_format(&heading, "%s%s", name, out->format == OUTPUT_TABLE ? " (not stored)" : "");
    add_column(out, heading.bytes, type);
    buffer_free(&heading);
}

void add_columns(output *out, const char *names)
{
    for (size_t length; *names != '\0'; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        buffer_cut(&out->text, 0);
        buffer_add(&out->text, names, length);
        add_column(out, out->text.bytes, NULL);
    }
}

static void add_csv_text(output *out, const char *text, bool always_quote)
{
    buffer visible = {0}, safe = {0};
    if (out->is_terminal) {
        add_visible(&visible, text, strlen(text));
        text = buffer_text(&visible);
    }
    buffer_cut(&safe, 0);
    add_formula_guards(&safe, text);
    buffer_free(&visible);
    if (always_quote || strpbrk(safe.bytes, "\",;\t\r\n ") != NULL) {
        const size_t room = 2 * safe.length + 2;
        char *quoted = allocate(room, 1);
        buffer_add(&out->pending, quoted, csv_write(quoted, room, safe.bytes, safe.length));
        free(quoted);
    } else {
        buffer_add(&out->pending, safe.bytes, safe.length);
    }
    buffer_free(&safe);
}

static size_t column_scalars(const output_column *column)
{
    return column->type != NULL ? column->type->scalars : 1;
}

static void add_csv_header(output *out)
{
    for (size_t at = 0; at < out->columns.count; at++) {
        const output_column *column = &out->columns.items[at];
        for (size_t part = 0; part < column_scalars(column); part++) {
            buffer_cut(&out->text, 0);
            buffer_add_text(&out->text, column->name);
            if (column->type != NULL) {
                add_part_name(&out->text, column->type, part, '.');
            }
            buffer_add(&out->pending, &out->delimiter, at + part > 0);
            add_csv_text(out, out->text.bytes, false);
        }
    }
    buffer_add(&out->pending, "\n", out->columns.count > 0);
}

static void put_csv(output *out, const value_type *type, const void *value)
{
    if (out->rows == 0 && out->cell == 0) {
        add_csv_header(out);
    }
    for (size_t part = 0; part < column_scalars(&out->columns.items[out->cell]); part++) {
        buffer_add(&out->pending, &out->delimiter, out->cell + part > 0);
        if (value != NULL && type->scalar == ORR_STRING) {
            buffer_cut(&out->text, 0);
            add_scalar(&out->text, type, scalar_at(type, value, part));
            add_csv_text(out, out->text.bytes, true);
        } else if (value != NULL) {
            add_scalar(&out->pending, type, scalar_at(type, value, part));
        }
    }
}

static void put_json(output *out, const value_type *type, const void *value)
{
    if (out->cell == 0 && out->format == OUTPUT_JSON) {
        buffer_add_char(&out->pending, out->rows == 0 ? '[' : ',');
    }
    buffer_add_char(&out->pending, out->cell == 0 ? '{' : ',');
    buffer_add_text(&out->pending, out->columns.items[out->cell].json_key);
    if (value != NULL && type->item != NULL) {
        add_list(&out->pending, type->item, value);
    } else if (value != NULL) {
        add_json_value(&out->pending, type, value);
    } else {
        buffer_add_text(&out->pending, "null");
    }
}

/* Into `out->text`. A vector is spelled as in a command, so that it can be pasted into one. */
static void spell(output *out, const value_type *type, const void *value)
{
    buffer_cut(&out->text, 0);
    for (size_t part = 0; value != NULL && part < type->scalars; part++) {
        const char *scalar = scalar_at(type, value, part);
        buffer_add(&out->text, ",", part > 0);
        if (type->scalar == ORR_STRING && type->scalars > 1) {
            add_json_string(&out->text, scalar, strnlen(scalar, type->scalar_size));
        } else if (type->scalar == ORR_ENTITY && load_whole(type, scalar) == ORR_NONE) {
            buffer_add_text(&out->text, "none");
        } else {
            add_scalar(&out->text, type, scalar);
        }
    }
}

static void put_table(output *out, const value_type *type, const void *value)
{
    spell(out, type, value);
    const bool is_number =
        value != NULL && type->scalars == 1 && (is_numeric(type) || type->scalar == ORR_ENTITY);
    table_add_cell(&out->page, out->text.bytes, is_number);
}

static void put_cell(output *out, const value_type *type, const void *value)
{
    if (out->format == OUTPUT_TABLE) {
        put_table(out, type, value);
    } else if (out->format == OUTPUT_CSV && value != NULL &&
               type->scalars > column_scalars(&out->columns.items[out->cell])) {
        spell(out, type, value);
        char *text = copy_text(out->text.bytes);
        put_csv(out, SCALAR(ORR_STRING, strlen(text)), text);
        free(text);
    } else if (out->format == OUTPUT_CSV) {
        put_csv(out, type, value);
    } else {
        put_json(out, type, value);
    }
    out->cell++;
}

void put_value(output *out, const value_type *type, const void *value)
{
    if (out->format == OUTPUT_CELLS) {
        buffer_add_char(&out->pending, out->cell++ == 0 ? '[' : ',');
        add_cell(&out->pending, type, value);
        return;
    }
    const bool is_json = out->format == OUTPUT_JSON || out->format == OUTPUT_JSONL;
    if (value == NULL || type->item == NULL || (is_json && is_list_of_records(type->item))) {
        put_cell(out, type, value);
        return;
    }
    buffer text = {0};
    add_list(&text, type->item, value);
    put_cell(out, SCALAR(ORR_STRING, text.length), buffer_text(&text));
    buffer_free(&text);
}

void put_text(output *out, const char *text)
{
    put_value(out, SCALAR(ORR_STRING, text != NULL ? strlen(text) : 0), text);
}

void put_count(output *out, uint64_t count)
{
    put_value(out, SCALAR(ORR_U64, sizeof count), &count);
}

void put_size(output *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    if (out->format != OUTPUT_TABLE) {
        put_count(out, bytes);
        return;
    }
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++) {
        size /= 1024;
    }
    char text[32];
    snprintf(text, sizeof text, "%.*f %s", unit > 0, size, units[unit]);
    put_text(out, text);
}

void put_integer(output *out, int64_t number)
{
    put_value(out, SCALAR(ORR_I64, sizeof number), &number);
}

void put_real(output *out, double number)
{
    put_value(out, SCALAR(ORR_F64, sizeof number), &number);
}

void put_bool(output *out, bool flag)
{
    put_value(out, SCALAR(ORR_BOOL, sizeof flag), &flag);
}

void put_entity(output *out, orr_entity entity)
{
    put_value(out, SCALAR(ORR_ENTITY, sizeof entity), &entity);
}

void put_absent(output *out, size_t cells)
{
    for (size_t at = 0; at < cells; at++) {
        put_text(out, NULL);
    }
}

static bool flush(output *out)
{
    if (out->is_terminal) {
        progress_end();
    }
    const size_t length = out->pending.length;
    out->has_written |= length > 0;
    const bool ok = fwrite(buffer_text(&out->pending), 1, length, out->file) == length &&
                    fflush(out->file) == 0;
    buffer_cut(&out->pending, 0);
    return ok || FAIL_SYSTEM("write", "the output");
}

static bool check_fits(output *out)
{
    out->is_cut = (out->most_rows > 0 && out->rows > out->most_rows) ||
                  (out->most_bytes > 0 && out->pending.length > out->most_bytes);
    if (out->is_cut) {
        const char *end = memrchr(out->pending.bytes, '\n', out->pending.length - 1);
        buffer_cut(&out->pending, end != NULL ? (size_t)(end + 1 - out->pending.bytes) : 0);
        out->rows--;
    }
    return !out->is_cut || FAIL("the answer is too long");
}

bool end_row(output *out)
{
    static const char *const endings[] = {"", "\n", "}", "}\n", "]\n"};
    buffer_add_text(&out->pending, endings[out->format]);
    out->cell = 0;
    out->rows++;
    if (out->format == OUTPUT_CELLS) {
        return check_fits(out) && keep_going();
    }
    if (out->format == OUTPUT_TABLE && out->rows % PAGE_ROWS == 0) {
        table_render(&out->page, &out->pending);
        TRY(flush(out));
    }
    return (out->pending.length < BLOCK_BYTES || flush(out)) && keep_going();
}

bool put_document(output *out, const char *key, const char *text)
{
    if (out->format != OUTPUT_JSON) {
        buffer_add_text(&out->pending, text);
        return true;
    }
    add_column(out, key, NULL);
    put_text(out, text);
    return end_row(out);
}

static void add_ending(output *out)
{
    if (out->format == OUTPUT_JSON) {
        buffer_add_text(&out->pending, out->rows == 0 ? "[]\n" : "]\n");
    } else if (out->format == OUTPUT_CSV && out->rows == 0) {
        add_csv_header(out);
    } else if (out->format == OUTPUT_TABLE && out->columns.count > 0) {
        table_render(&out->page, &out->pending);
        if (out->is_terminal && out->rows != 1) {
            buffer_format(&out->pending, "(%zu rows)\n", out->rows);
        }
    }
}

bool output_finish(output *out, bool keep)
{
    bool ok = true;
    if (keep && !out->is_finished) {
        add_ending(out);
        ok = flush(out);
    } else if (out->has_written && out->format == OUTPUT_JSON) {
        /* The array stays open, so that no reader takes part of an answer for the whole. */
        fputc('\n', out->file);
        fflush(out->file);
    }
    for (size_t at = 0; at < out->columns.count; at++) {
        free(out->columns.items[at].name);
        free(out->columns.items[at].json_key);
    }
    free(out->columns.items);
    buffer_free(&out->pending);
    buffer_free(&out->text);
    table_free(&out->page);
    *out = (output){.file = out->file, .format = out->format, .is_finished = true};
    return ok;
}

void collect_remarks(buffer *lines)
{
    collected = lines;
}

void print_message(const char *label, const char *text)
{
    if (collected != NULL) {
        buffer_format(collected, "%s%s\n", label, text);
        return;
    }
    buffer line = {0};
    buffer_add_text(&line, label);
    add_visible(&line, text, strlen(text));
    progress_end();
    fprintf(stderr, "%s\n", line.bytes);
    buffer_free(&line);
}

static void PRINTF_LIKE(1, 0) print_formatted(const char *format, va_list arguments)
{
    char *text;
    print_message("", allocated(vasprintf(&text, format, arguments) >= 0 ? text : NULL));
    free(text);
}

void print_remark(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_formatted(format, arguments);
    va_end(arguments);
}

void output_note(const output *out, const char *format, ...)
{
    if (out->format == OUTPUT_TABLE) {
        va_list arguments;
        va_start(arguments, format);
        print_formatted(format, arguments);
        va_end(arguments);
    }
}
