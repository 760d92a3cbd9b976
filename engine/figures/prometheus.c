/* Figures in Prometheus's text format. */
#include "base/utf8.h"
#include "engine/figures/names.h"

#include <inttypes.h>
#include <stdio.h>

static void put_text(orr_encoder *out, const char *text)
{
    orr_put(out, text, strlen(text));
}

/* The bytes of the character at `text`, or 0 if it is not valid or could act on a terminal. */
static size_t printable_length(const uint8_t *text)
{
    const size_t length = text[0] < 0x80 ? 1 : text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    const bool is_control = text[0] < ' ' || text[0] == 0x7f || (text[0] == 0xc2 && text[1] < 0xa0);
    return !is_control && orr_utf8_length(text, length) == length ? length : 0;
}

/* The format has no escape for a byte, so the value itself spells one as \xNN. */
static void put_label(orr_encoder *out, const char *separator, const char *label, const char *value)
{
    put_text(out, separator);
    put_text(out, label);
    put_text(out, "=\"");
    for (const uint8_t *at = (const uint8_t *)value; *at != '\0';) {
        const size_t length = printable_length(at);
        char escape[8];
        snprintf(escape, sizeof escape, *at == '\n' ? "\\n" : "\\\\x%02x", *at);
        put_text(out, length == 0 ? escape : *at == '"' || *at == '\\' ? "\\" : "");
        orr_put(out, at, length);
        at += ORR_MAX(length, (size_t)1);
    }
    put_text(out, "\"");
}

/* Not by %g, whose decimal mark is the program's locale's. */
static void put_value(orr_encoder *out, double value)
{
    char text[40];
    const uint64_t whole = (uint64_t)value;
    const uint32_t billionths = (uint32_t)ORR_MIN((value - (double)whole) * 1e9 + 0.5, 999999999.0);
    size_t length = (size_t)snprintf(text, sizeof text, " %" PRIu64 ".%09u", whole, billionths);
    while (text[length - 1] == '0') {
        length--;
    }
    orr_put(out, text, length - (text[length - 1] == '.'));
    put_text(out, "\n");
}

static bool is_of_histogram(const orr_figure *figure)
{
    return strncmp(figure->name, ORR_TICK_HISTOGRAM, strlen(ORR_TICK_HISTOGRAM)) == 0;
}

static const char *family_of(const orr_figure *figure)
{
    return is_of_histogram(figure) ? ORR_TICK_HISTOGRAM : figure->name;
}

static void put_heading(orr_encoder *out, const orr_figure *figure)
{
    const char *type = is_of_histogram(figure) ? "histogram"
                       : figure->is_counter    ? "counter"
                                               : "gauge";
    char text[ORR_MESSAGE_SIZE];
    snprintf(text, sizeof text, "# HELP orrery_%s %s\n# TYPE orrery_%s %s\n", family_of(figure),
             figure->help, family_of(figure), type);
    put_text(out, text);
}

static void put_sample(orr_encoder *out, const orr_figure *figure, const char *database)
{
    const bool has_label = figure->label[0] != '\0';
    put_text(out, "orrery_");
    put_text(out, figure->name);
    if (database != NULL) {
        put_label(out, "{", "database", database);
    }
    if (has_label) {
        put_label(out, database != NULL ? "," : "{", figure->label, figure->subject);
    }
    put_text(out, database != NULL || has_label ? "}" : "");
    put_value(out, figure->value);
}

orr_status orr_figures_to_prometheus(orr_figures *figures, const char *database, const char **text)
{
    ORR_REQUIRE(text);
    *text = "";
    if (orr_figure_at(figures, 0) == NULL) {
        return ORR_FAIL(ORR_INVALID, "%s: `figures` has not been filled in", __func__);
    }
    orr_figure_set *set = figures->memory;
    orr_encoder out = {set->heap, &set->text, ORR_OK};
    set->text.count = 0;
    for (size_t at = 0; at < set->figures.count; at++) {
        const orr_figure *figure = &set->figures.items[at];
        if (at == 0 || strcmp(family_of(figure), family_of(figure - 1)) != 0) {
            put_heading(&out, figure);
        }
        put_sample(&out, figure, database);
    }
    orr_put(&out, "", 1);
    ORR_TRY(out.status);
    *text = (const char *)set->text.items;
    return ORR_OK;
}
