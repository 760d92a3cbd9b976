#include "cli/import/decimal.h"

#include <string.h>

static const char DIGITS[] = "0123456789";
static const char MARKS[] = ".,";
static const char *const MARK_NAMES[] = {"point", "comma"};
static const char OPTIONS[] = "say which with --decimal point or --decimal comma";

/* The bytes of a thousands separator that is followed by exactly three digits, else 0. */
static size_t group_separator(const char *text, char decimal)
{
    static const char *const separators[] = {".", ",", " ", "'", "\u00a0", "\u202f", "\u2019"};
    for (size_t at = 0; at < COUNT_OF(separators) && text[0] != decimal; at++) {
        const size_t length = strlen(separators[at]);
        if (strncmp(text, separators[at], length) == 0 && strspn(text + length, DIGITS) == 3) {
            return length;
        }
    }
    return 0;
}

static bool can_lead_groups(const char *digits)
{
    const size_t length = strspn(digits, DIGITS);
    return length >= 1 && length <= 3 && digits[0] != '0';
}

/* The decimal mark that unsigned digits point to, or 0 if they have neither. */
static char infer_mark(const char *digits, bool *is_certain)
{
    const char *first = strpbrk(digits, MARKS), *last = first;
    *is_certain = true;
    if (first == NULL) {
        return 0;
    }
    for (const char *at = first; (at = strpbrk(at + 1, MARKS)) != NULL;) {
        last = at;
    }
    if (first != last) {
        return MARKS[(*last == ',') != (*first == *last)];
    }
    *is_certain = !(can_lead_groups(digits) && first == digits + strspn(digits, DIGITS) &&
                    strspn(first + 1, DIGITS) == 3 && first[4] == '\0');
    return *first;
}

static bool rewrite(const char *digits, char decimal, buffer *plain)
{
    const char *at = digits + strspn(digits, DIGITS);
    buffer_add(plain, digits, (size_t)(at - digits));
    for (size_t length;
         *at != '\0' && can_lead_groups(digits) && (length = group_separator(at, decimal)) > 0;
         at += length + 3) {
        buffer_add(plain, at + length, 3);
    }
    if (*at == decimal) {
        buffer_add_char(plain, '.');
        at++;
    }
    buffer_add_text(plain, at);
    return at[strspn(at, "0123456789eE+-")] == '\0';
}

bool decimal_rewrite(decimal_marks *marks, const char *text, size_t line, const char *column,
                     buffer *plain)
{
    const size_t minus = text[0] == '-' ? 1 : strncmp(text, "\u2212", 3) == 0 ? 3 : 0;
    const char *digits = text + minus + (text[0] == '+');
    bool is_certain = true;
    char mark = marks->declared;
    if (mark == 0) {
        mark = infer_mark(digits, &is_certain);
    }
    buffer_cut(plain, 0);
    buffer_add(plain, "-", minus > 0);
    if (!rewrite(digits, MARKS[mark == ','], plain)) {
        buffer_cut(plain, 0);
        buffer_add_text(plain, text);
        return mark != ',' || strchr(text, '.') == NULL || FAIL("%s is not a number", QUOTED(text));
    }
    decimal_sample *sample = &(is_certain ? marks->proof : marks->assumed)[mark == ','];
    if (mark != 0 && sample->line == 0) {
        *sample = (decimal_sample){line, excerpt_of(column), excerpt_of(text)};
    }
    return true;
}

void decimal_hint(const decimal_marks *marks, const char *text)
{
    bool is_certain;
    const char mark = infer_mark(text + (text[0] == '-'), &is_certain);
    if (marks->declared != 0 && mark != 0 && mark != marks->declared) {
        failure_append(" with --decimal %s", MARK_NAMES[marks->declared == ',']);
    } else if (marks->declared == 0 && !is_certain) {
        failure_append("; if the %s in %s groups thousands, add --decimal %s",
                       MARK_NAMES[mark == ','], QUOTED(text), MARK_NAMES[mark != ',']);
    }
}

static bool fail_at_sample(const decimal_marks *marks, const decimal_sample *sample)
{
    return FAIL_IN("%s %zu, column %s", marks->unit, sample->line, sample->column.text);
}

bool decimal_check(const decimal_marks *marks)
{
    const decimal_sample *point = &marks->proof[0], *comma = &marks->proof[1];
    if (point->line != 0 && comma->line != 0) {
        failure_set("%s has a decimal comma, but %s on %s %zu has a decimal point; a file must "
                    "keep to one",
                    comma->text.text, point->text.text, marks->unit, point->line);
        return fail_at_sample(marks, comma);
    }
    for (size_t mark = 0; mark < 2; mark++) {
        const decimal_sample *assumed = &marks->assumed[mark];
        const bool is_usual = mark == 0 && marks->point_is_usual && comma->line == 0;
        if (assumed->line != 0 && marks->proof[mark].line == 0 && !is_usual) {
            failure_set("the %s in %s could mark decimals or thousands; %s", MARK_NAMES[mark],
                        assumed->text.text, OPTIONS);
            return fail_at_sample(marks, assumed);
        }
    }
    return true;
}
