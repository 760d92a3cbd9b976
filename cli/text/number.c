#include "cli/text/number.h"

#include "cli/text/failure.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char DIGITS[] = "0123456789";

/* From this size a spreadsheet shows a whole number as 1.23457E+11, and saves it so. */
static const uint64_t ABBREVIATED = 100000000000u;

/* From this size the 15 digits that are printed of a double may not be all of a whole number's. */
static const uint64_t ROUNDED = 1000000000000000u;

typedef struct decimal {
    const char *whole, *fraction;
    size_t whole_digits, fraction_digits;
    long exponent;
} decimal;

static const char *after_sign(const char *text)
{
    return text + (text[0] == '-' || text[0] == '+');
}

static bool split_decimal(const char *text, decimal *number)
{
    *number = (decimal){.whole = after_sign(text)};
    number->whole_digits = strspn(number->whole, DIGITS);
    const char *at = number->whole + number->whole_digits;
    number->fraction = at + (*at == '.');
    number->fraction_digits = strspn(number->fraction, DIGITS);
    at = number->fraction + number->fraction_digits;
    if (*at == 'e' || *at == 'E') {
        const size_t digits = strspn(after_sign(at + 1), DIGITS);
        if (digits > 0 && digits <= 5) {
            number->exponent = strtol(at + 1, NULL, 10);
            at = after_sign(at + 1) + digits;
        }
    }
    return (*at == '\0' && number->whole_digits + number->fraction_digits > 0) ||
           FAIL("%s is not a number", QUOTED(text));
}

static bool parse_hexadecimal(const char *text, const char *digits, uint64_t *magnitude)
{
    const size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if (length == 0 || length > 16 || digits[length] != '\0') {
        return FAIL("%s is not a number of at most 64 bits", QUOTED(text));
    }
    *magnitude = strtoull(digits, NULL, 16);
    return true;
}

/* From `suspect` on, a number such as 1.2e15 that leaves its last digits unwritten is refused. */
static bool read_whole(const char *text, uint64_t suspect, bool *negative, uint64_t *magnitude)
{
    *negative = text[0] == '-';
    *magnitude = 0;
    if (strncasecmp(after_sign(text), "0x", 2) == 0) {
        return parse_hexadecimal(text, after_sign(text) + 2, magnitude);
    }
    decimal number;
    TRY(split_decimal(text, &number));
    const long whole = (long)number.whole_digits, written = whole + (long)number.fraction_digits;
    const long point = whole + number.exponent;
    for (long at = 0; at < written || (at < point && *magnitude != 0); at++) {
        const int digit = at < whole     ? number.whole[at] - '0'
                          : at < written ? number.fraction[at - whole] - '0'
                                         : 0;
        if (at >= point && digit != 0) {
            return FAIL("%s is not a whole number", QUOTED(text));
        }
        if (at < point && (__builtin_mul_overflow(*magnitude, 10u, magnitude) ||
                           __builtin_add_overflow(*magnitude, (unsigned)digit, magnitude))) {
            return FAIL("%s does not fit 64 bits", QUOTED(text));
        }
    }
    if (number.fraction_digits > 0 && point > written && *magnitude >= suspect) {
        return FAIL("%s may have lost digits in a spreadsheet; write it in full", QUOTED(text));
    }
    return true;
}

bool parse_whole(const char *text, bool *negative, uint64_t *magnitude)
{
    return read_whole(text, ABBREVIATED, negative, magnitude);
}

bool parse_printed_whole(const char *text, bool *negative, uint64_t *magnitude)
{
    return read_whole(text, ROUNDED, negative, magnitude);
}

bool parse_count(const char *text, uint64_t *count)
{
    bool negative;
    TRY(parse_whole(text, &negative, count));
    return !negative || *count == 0 || FAIL("%s is negative", QUOTED(text));
}

bool parse_real(const char *text, bool single, double *value)
{
    const char *word = after_sign(text);
    const bool is_word =
        word[0] > '9' && (strcasecmp(word, "nan") == 0 || strcasecmp(word, "inf") == 0 ||
                          strcasecmp(word, "infinity") == 0);
    decimal number;
    TRY(is_word || split_decimal(text, &number));
    *value = single ? (double)strtof(text, NULL) : strtod(text, NULL);
    return is_word || isfinite(*value) ||
           FAIL("%s is too large for an %s", QUOTED(text), single ? "f32" : "f64");
}

static void add_scaled(buffer *to, bool negative, uint64_t digits, int decimals)
{
    char text[32];
    char *at = text + sizeof text;
    for (int place = 0; digits > 0 || place <= decimals; place++, digits /= 10) {
        if (place == decimals && place > 0) {
            *--at = '.';
        }
        *--at = DIGITS[digits % 10];
    }
    if (negative) {
        *--at = '-';
    }
    buffer_add(to, at, (size_t)(text + sizeof text - at));
}

void add_whole(buffer *to, bool negative, uint64_t magnitude)
{
    add_scaled(to, negative, magnitude, 0);
}

/* A double halfway between two floats rounds by parity, which its digits, read directly as a
 * float, may not. */
static bool rounds_to_float(double read, double value)
{
    uint64_t bits;
    memcpy(&bits, &read, sizeof bits);
    return (double)(float)read == value && (bits & 0x1fffffffu) != 0x10000000u;
}

/* The common case without printf: `digits` and `scale` are exact, so their quotient is the very
 * double that strtod() would give. Gives the decimals, or -1 if this way finds none. */
static int find_decimals(double size, bool single, double *digits, double *scale)
{
    *scale = 1;
    for (int decimals = 0; size >= 1e-4 && size * *scale < 1e15; decimals++) {
        *digits = (double)(uint64_t)(size * *scale + 0.5);
        if (single ? rounds_to_float(*digits / *scale, size) : *digits / *scale == size) {
            return decimals;
        }
        *scale *= 10;
    }
    return -1;
}

static void print_real(char *text, size_t size, double value, bool single)
{
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, size, "%.*g", digits, value);
        const double read = strtod(text, NULL);
        if (single ? rounds_to_float(read, value) : read == value) {
            return;
        }
    }
}

void add_real(buffer *to, double value, bool single)
{
    if (!isfinite(value)) {
        buffer_add_text(to, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    if (value == 0) {
        /* JSON readers take -0 for the integer 0. */
        buffer_add_text(to, signbit(value) ? "-0.0" : "0");
        return;
    }
    double digits, scale;
    const int decimals = find_decimals(fabs(value), single, &digits, &scale);
    if (decimals >= 0) {
        add_scaled(to, value < 0, (uint64_t)digits, decimals);
        return;
    }
    char text[40];
    print_real(text, sizeof text, value, single);
    buffer_add_text(to, text);
}

double widen_as_printed(float value)
{
    double digits, scale;
    if (value == 0 || !isfinite(value)) {
        return value;
    }
    if (find_decimals(fabsf(value), true, &digits, &scale) >= 0) {
        return copysign(digits / scale, value);
    }
    char text[40];
    print_real(text, sizeof text, value, true);
    return strtod(text, NULL);
}
