/* The syntax of a command line: words, quotes, comments and options. */
#ifndef CLI_TEXT_WORDS_H
#define CLI_TEXT_WORDS_H

#include "cli/text/memory.h"

/* Bytes in a command, a line of a file or a CSV record. */
#define MAX_LINE ((size_t)4 << 20)

/* Each item is the list's own. */
typedef LIST(char *) word_list;

void words_free(word_list *words);

#define SPACES " \t\r\n"

/* Whether a command ends where a word would start: at the line's end, at '#', or at "--" with no
 * letter after it. With one it is an option, so that a misspelt --dry-run is never passed over. */
bool is_comment(const char *text);

/* Passes the spaces and the "--" comments before a command. */
const char *command_start(const char *line);

/* Adds a word, which keeps its quotes, and moves past it and its spaces. It ends at a space outside
 * double quotes and JSON records. */
bool take_word(const char **text, word_list *words);

/* The same for every word up to a comment. */
bool split_words(const char **text, word_list *words);

/* Splits at the commas outside double quotes, and trims the pieces. */
bool split_commas(const char *text, word_list *pieces);

/* Replaces `text` with what a word stands for: itself, or if it is in double quotes their content,
 * with JSON's escapes undone. */
bool unquote(const char *word, buffer *text);

typedef struct given_option {
    const char *name; /* With its dashes. */
    char *value;      /* As written, or NULL for a switch. */
} given_option;

/* A command's words, sorted out. They point into the words that they were made from. */
typedef struct arguments {
    LIST(char *) words;
    LIST(given_option) options;
} arguments;

/* `usage` is the command's line of help, in which "[--limit N]" allows an option with a value and
 * "[--dry-run]" a switch. Takes "--name value" and "--name=value". */
bool arguments_parse(char **words, size_t count, const char *usage, arguments *parsed);
void arguments_free(arguments *parsed);

/* Whether the word after these would be an option's value. */
bool awaits_value(char *const *words, size_t count, const char *usage);

/* Adds the options that `usage` allows to `names`. */
void usage_options(const char *usage, word_list *names);

bool has_option(const arguments *parsed, const char *name);

/* The option's value as written, or NULL. */
const char *option_value(const arguments *parsed, const char *name);

/* Each leaves its result alone if the option is absent. `names` ends with NULL. */
bool option_count(const arguments *parsed, const char *name, size_t *count);
bool option_text(const arguments *parsed, const char *name, buffer *text);
bool option_choice(const arguments *parsed, const char *name, const char *const *names,
                   size_t *position);

/* The value of --limit, or SIZE_MAX. */
bool option_limit(const arguments *parsed, size_t *limit);

#endif
