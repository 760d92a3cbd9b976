#include "cli/text/failure.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_SIZE = 4096, LONGEST_EXCERPT = 80, LONGEST_SUGGESTION = 130 };

static _Thread_local char message[MESSAGE_SIZE];

void failure_set(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

void failure_append(const char *format, ...)
{
    const size_t length = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + length, sizeof message - length, format, arguments);
    va_end(arguments);
}

void failure_prefix(const char *format, ...)
{
    char cause[MESSAGE_SIZE];
    memcpy(cause, message, sizeof cause);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message / 2, format, arguments);
    va_end(arguments);
    failure_append(": %s", cause);
}

void failure_set_system(const char *action, const char *path)
{
    char words[128];
    failure_set("cannot %s %s: %s", action, path, strerror_r(errno, words, sizeof words));
}

const char *failure_message(void)
{
    return message;
}

excerpt excerpt_of(const char *text)
{
    size_t length = strnlen(text, LONGEST_EXCERPT);
    while (length > 0 && ((unsigned char)text[length] & 0xc0) == 0x80) {
        length--;
    }
    excerpt made;
    snprintf(made.text, sizeof made.text, "\"%.*s%s\"", (int)length, text,
             text[length] != '\0' ? "..." : "");
    return made;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours; case is free. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_SUGGESTION + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = least(least(above[j], row[j - 1]) + 1,
                           above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1])) {
                row[j] = least(row[j], two_above[j - 2] + 1);
            }
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestion_offer(suggestion *search, const char *name)
{
    const size_t wanted_length = strlen(search->wanted), length = strlen(name);
    if (wanted_length > LONGEST_SUGGESTION || length > LONGEST_SUGGESTION) {
        return;
    }
    const size_t distance = edit_distance(search->wanted, wanted_length, name, length);
    if (distance <= least(3, (wanted_length + 1) / 3) &&
        (search->best == NULL || distance < search->distance)) {
        search->best = name;
        search->distance = distance;
    }
}

bool suggestion_hint(const suggestion *search)
{
    /* A name that exists, but not where it was used, is no misspelling. */
    const bool is_other = search->best != NULL && strcmp(search->best, search->wanted) != 0;
    if (is_other) {
        failure_append("; did you mean %s?", search->best);
    }
    return is_other;
}

bool choose_word(const char *what, const char *word, const char *const *names, size_t *position)
{
    suggestion search = {.wanted = word};
    for (*position = 0; names[*position] != NULL; ++*position) {
        if (strcmp(names[*position], word) == 0) {
            return true;
        }
        suggestion_offer(&search, names[*position]);
    }
    failure_set("unknown %s %s", what, QUOTED(word));
    if (!suggestion_hint(&search)) {
        for (size_t at = 0; names[at] != NULL; at++) {
            failure_append("%s%s", at == 0 ? "; choose from " : ", ", names[at]);
        }
    }
    return false;
}
