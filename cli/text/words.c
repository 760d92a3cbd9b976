#include "cli/text/words.h"

#include "cli/text/failure.h"
#include "cli/text/json.h"
#include "cli/text/number.h"
#include "cli/text/unicode.h"

#include <ctype.h>
#include <string.h>

void words_free(word_list *words)
{
    for (size_t at = 0; at < words->count; at++) {
        free(words->items[at]);
    }
    free(words->items);
    *words = (word_list){0};
}

/* Only a list of records or one record: a file's or a column's name may start with a bracket. */
static bool starts_records(const char *text)
{
    if (text[0] != '[' && text[0] != '{') {
        return false;
    }
    const char next = text[1 + strspn(text + 1, SPACES)];
    return text[0] == '[' ? next == '{' || next == ']' : next == '"' || next == '}';
}

/* Measures up to the first of `stops` that is outside quotes and, if `takes_json`, outside a value
 * in JSON. */
static bool measure(const char *text, const char *stops, bool takes_json, size_t *length)
{
    bool quoted = false;
    size_t at = 0, depth = 0;
    for (; text[at] != '\0' && (quoted || depth > 0 || strchr(stops, text[at]) == NULL); at++) {
        if (text[at] == '"') {
            quoted = !quoted;
        } else if (quoted) {
            at += text[at] == '\\' && text[at + 1] != '\0';
        } else if (depth > 0) {
            depth += text[at] == '[' || text[at] == '{';
            depth -= text[at] == ']' || text[at] == '}';
        } else {
            depth = takes_json && (at == 0 || text[at - 1] == '=') && starts_records(text + at);
        }
    }
    *length = at;
    return !quoted || FAIL("a double quote is not closed in %s", QUOTED(text));
}

bool is_comment(const char *text)
{
    return text[0] == '\0' || text[0] == '#' ||
           (text[0] == '-' && text[1] == '-' && !isalpha((unsigned char)text[2]));
}

const char *command_start(const char *line)
{
    line += strspn(line, SPACES);
    while (line[0] == '-' && line[1] == '-') {
        line = strchrnul(line, '\n');
        line += strspn(line, SPACES);
    }
    return line;
}

bool take_word(const char **text, word_list *words)
{
    size_t length;
    TRY(measure(*text, SPACES, true, &length));
    LIST_ADD(words, allocated(strndup(*text, length)));
    *text += length + strspn(*text + length, SPACES);
    return true;
}

bool split_words(const char **text, word_list *words)
{
    for (*text += strspn(*text, SPACES); !is_comment(*text);) {
        TRY(take_word(text, words));
    }
    return true;
}

bool split_commas(const char *text, word_list *pieces)
{
    for (;;) {
        size_t length;
        TRY(measure(text, ",", false, &length));
        size_t trimmed = length;
        const char *piece = trim(text, &trimmed);
        LIST_ADD(pieces, allocated(strndup(piece, trimmed)));
        if (text[length] == '\0') {
            return true;
        }
        text += length + 1;
    }
}

bool unquote(const char *word, buffer *text)
{
    buffer_cut(text, 0);
    if (word[0] != '"') {
        buffer_add_text(text, word);
        return true;
    }
    json_value string;
    TRY(utf8_is_valid(word, strlen(word)) || FAIL("bad quoted text: it is not valid UTF-8"));
    TRY(parse_json(word, 0, &string) || FAIL_IN("bad quoted text"));
    buffer_add_text(text, json_text(&string));
    json_free(&string);
    return true;
}

void usage_options(const char *usage, word_list *names)
{
    for (const char *at = usage; (at = strstr(at, "--")) != NULL; at += 2) {
        LIST_ADD(names, allocated(strndup(at, strcspn(at, " ]"))));
    }
}

static bool fail_unknown_option(const char *name, const char *usage)
{
    word_list names = {0};
    usage_options(usage, &names);
    LIST_ADD(&names, NULL);
    size_t position;
    choose_word("option", name, (const char *const *)names.items, &position);
    words_free(&names);
    return false;
}

/* Gives what follows the option in `usage`, or NULL if it is not there. */
static const char *find_in_usage(const char *usage, const char *name)
{
    const size_t length = strlen(name);
    for (const char *at = usage; (at = strstr(at, "--")) != NULL; at += 2) {
        if (strcspn(at, " ]") == length && strncmp(at, name, length) == 0) {
            return at + length;
        }
    }
    return NULL;
}

bool awaits_value(char *const *words, size_t count, const char *usage)
{
    bool awaits = false;
    for (size_t at = 0; at < count; at++) {
        const char *rest = awaits ? NULL : find_in_usage(usage, words[at]);
        awaits = rest != NULL && *rest == ' ';
    }
    return awaits;
}

bool arguments_parse(char **words, size_t count, const char *usage, arguments *parsed)
{
    for (size_t at = 0; at < count; at++) {
        if (strncmp(words[at], "--", 2) != 0) {
            LIST_ADD(&parsed->words, words[at]);
            continue;
        }
        given_option given = {.name = words[at], .value = strchr(words[at], '=')};
        if (given.value != NULL) {
            *given.value++ = '\0';
        }
        const char *rest = find_in_usage(usage, given.name);
        if (rest == NULL) {
            return fail_unknown_option(given.name, usage);
        }
        const bool takes_value = *rest == ' ';
        if (takes_value && given.value == NULL && at + 1 < count) {
            given.value = words[++at];
        }
        if (takes_value != (given.value != NULL)) {
            return FAIL("%s %s value", given.name, takes_value ? "needs a" : "takes no");
        }
        if (has_option(parsed, given.name)) {
            return FAIL("%s is given twice", given.name);
        }
        LIST_ADD(&parsed->options, given);
    }
    return true;
}

void arguments_free(arguments *parsed)
{
    free(parsed->words.items);
    free(parsed->options.items);
    *parsed = (arguments){0};
}

static const given_option *find_option(const arguments *parsed, const char *name)
{
    for (size_t at = 0; at < parsed->options.count; at++) {
        if (strcmp(parsed->options.items[at].name, name) == 0) {
            return &parsed->options.items[at];
        }
    }
    return NULL;
}

bool has_option(const arguments *parsed, const char *name)
{
    return find_option(parsed, name) != NULL;
}

const char *option_value(const arguments *parsed, const char *name)
{
    const given_option *found = find_option(parsed, name);
    return found != NULL ? found->value : NULL;
}

bool option_count(const arguments *parsed, const char *name, size_t *count)
{
    const char *value = option_value(parsed, name);
    uint64_t number = *count;
    TRY(value == NULL || parse_count(value, &number) || FAIL_IN("%s", name));
    *count = (size_t)number;
    return true;
}

bool option_text(const arguments *parsed, const char *name, buffer *text)
{
    const char *value = option_value(parsed, name);
    return value == NULL || unquote(value, text) || FAIL_IN("%s", name);
}

bool option_choice(const arguments *parsed, const char *name, const char *const *names,
                   size_t *position)
{
    const char *value = option_value(parsed, name);
    return value == NULL || choose_word("value", value, names, position) || FAIL_IN("%s", name);
}

bool option_limit(const arguments *parsed, size_t *limit)
{
    *limit = SIZE_MAX;
    return option_count(parsed, "--limit", limit);
}
