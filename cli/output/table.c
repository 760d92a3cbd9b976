#include "cli/output/table.h"

#include "cli/text/unicode.h"

#include <string.h>
#include <sys/ioctl.h>

enum { GAP = 2, NARROWEST_TEXT = 20, USUAL_WIDTH = 80, WIDEST_LONE_ROW = 100 };

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

size_t terminal_width(int descriptor)
{
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : USUAL_WIDTH;
}

void table_start(table *page, size_t room)
{
    *page = (table){.room = room};
}

void table_free(table *page)
{
    free(page->columns.items);
    buffer_free(&page->names);
    buffer_free(&page->cells);
}

/* Gives the text's width. */
static size_t store(buffer *to, const char *text)
{
    const size_t start = to->length;
    add_visible(to, text, strlen(text));
    buffer_add_char(to, '\0');
    return utf8_width(to->bytes + start);
}

void table_add_column(table *page, const char *name)
{
    const size_t start = page->names.length, width = larger(2, store(&page->names, name));
    LIST_ADD(&page->columns, (table_column){.name = start, .narrowest = width, .widest = width});
}

void table_add_cell(table *page, const char *text, bool is_number)
{
    table_column *column = &page->columns.items[page->cell_count++ % page->columns.count];
    const size_t width = store(&page->cells, text);
    column->widest = larger(column->widest, width);
    column->narrowest =
        larger(column->narrowest, is_number || width < NARROWEST_TEXT ? width : NARROWEST_TEXT);
    column->has_numbers |= is_number;
    column->has_text |= !is_number && width > 0;
}

/* Gives the table's width when no column is wider than `cap`, unless it must be. */
static size_t apply_cap(table *page, size_t cap)
{
    size_t total = GAP * (page->columns.count - 1);
    for (size_t at = 0; at < page->columns.count; at++) {
        table_column *column = &page->columns.items[at];
        column->width = column->widest < cap ? column->widest : larger(cap, column->narrowest);
        total += column->width;
    }
    return total;
}

static bool fit_columns(table *page, size_t rows)
{
    const size_t natural = apply_cap(page, SIZE_MAX);
    if (rows == 1 && page->rows_rendered == 0 && page->columns.count > 1) {
        return natural <= (page->room > 0 ? page->room : WIDEST_LONE_ROW);
    }
    for (size_t cap = page->room; cap > 0; cap--) {
        if (apply_cap(page, cap) <= page->room) {
            return true;
        }
    }
    return page->room == 0 || rows == 0;
}

static void add_repeated(buffer *to, char character, size_t count)
{
    while (count-- > 0) {
        buffer_add_char(to, character);
    }
}

/* Adds as much of `*text` as fits, breaking after a space or a comma, and moves past it. */
static void add_piece(buffer *to, const char **text, size_t room, bool align_right, bool pad)
{
    size_t width;
    size_t length = utf8_fit(*text, room, &width);
    if ((*text)[length] != '\0') {
        for (size_t at = length; at > 0; at--) {
            if ((*text)[at - 1] == ' ' || (*text)[at - 1] == ',') {
                char *kept = allocated(strndup(*text, at));
                width = utf8_width(kept);
                free(kept);
                length = at;
                break;
            }
        }
    }
    add_repeated(to, ' ', align_right ? room - width : 0);
    buffer_add(to, *text, length);
    add_repeated(to, ' ', pad && !align_right ? room - width : 0);
    *text += length + (length > 0 && (*text)[length] == ' ');
}

static void end_line(buffer *to)
{
    while (to->length > 0 && to->bytes[to->length - 1] == ' ') {
        to->length--;
    }
    buffer_add_char(to, '\n');
}

/* Gives the text that follows the row's. */
static const char *add_row(const table *page, const char *texts, const char **rest, buffer *to)
{
    for (size_t at = 0; at < page->columns.count; at++, texts += strlen(texts) + 1) {
        rest[at] = texts;
    }
    for (bool has_more = true; has_more; end_line(to)) {
        has_more = false;
        for (size_t at = 0; at < page->columns.count; at++) {
            const table_column *column = &page->columns.items[at];
            add_piece(to, &rest[at], column->width, column->has_numbers && !column->has_text, true);
            add_repeated(to, ' ', GAP);
            has_more |= rest[at][0] != '\0';
        }
    }
    return texts;
}

static void render_columns(const table *page, size_t rows, buffer *to)
{
    const char **rest = allocate(page->columns.count, sizeof(const char *));
    if (page->rows_rendered == 0) {
        add_row(page, page->names.bytes, rest, to);
        for (size_t at = 0; at < page->columns.count; at++) {
            add_repeated(to, '-', page->columns.items[at].width);
            add_repeated(to, ' ', GAP);
        }
        end_line(to);
    }
    const char *texts = page->cells.bytes;
    for (size_t row = 0; row < rows; row++) {
        texts = add_row(page, texts, rest, to);
    }
    free(rest);
}

static void render_blocks(const table *page, size_t rows, buffer *to)
{
    size_t indent = 0;
    for (size_t at = 0; at < page->columns.count; at++) {
        indent = larger(indent, utf8_width(page->names.bytes + page->columns.items[at].name) + GAP);
    }
    const size_t room = page->room >= indent + NARROWEST_TEXT ? page->room - indent : SIZE_MAX;
    const char *text = page->cells.bytes;
    for (size_t row = 0; row < rows; row++) {
        add_repeated(to, '\n', page->rows_rendered + row > 0);
        for (size_t at = 0; at < page->columns.count; at++, text++) {
            const char *name = page->names.bytes + page->columns.items[at].name;
            do {
                add_piece(to, &name, indent, false, true);
                add_piece(to, &text, room, false, false);
                end_line(to);
            } while (*text != '\0');
        }
    }
}

void table_render(table *page, buffer *to)
{
    const size_t rows = page->cell_count / page->columns.count;
    const bool fits = fit_columns(page, rows);
    page->is_blocks |= !fits && page->rows_rendered == 0;
    if (page->is_blocks) {
        render_blocks(page, rows, to);
    } else {
        render_columns(page, rows, to);
    }
    page->rows_rendered += rows;
    page->cell_count = 0;
    buffer_cut(&page->cells, 0);
}
