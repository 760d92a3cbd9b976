/* Finding what a line asks for, in a table of commands. */
#include "cli/commands/commands.h"

#include "cli/commands/watch.h"
#include "cli/text/unicode.h"

#include <ctype.h>
#include <sqlite3.h>
#include <string.h>
#include <strings.h>

enum { MOST_OPTIONS = 64 };

static const char *const WRITING_SQL[] = {"insert", "update", "delete", "create",
                                          "drop",   "alter",  NULL};
static const char *const LATER_CLAUSES[] = {"from",  "join",  "left",  "inner", "cross",
                                            "where", "and",   "or",    "group", "having",
                                            "order", "limit", "union", NULL};

static bool starts_with_any(const char *line, const char *const *keywords)
{
    line += strspn(line, SPACES);
    size_t length = 0;
    while (isalpha((unsigned char)line[length])) {
        length++;
    }
    for (; *keywords != NULL; keywords++) {
        if (strlen(*keywords) == length && strncasecmp(line, *keywords, length) == 0) {
            return true;
        }
    }
    return false;
}

bool is_sql(const char *line)
{
    return starts_with_any(line, (const char *const[]){"select", "with", "explain", NULL});
}

const char *statement_in(const char *line)
{
    line = command_start(line);
    line = watched_in(line) != NULL ? watched_in(line) : line;
    return is_sql(line) ? line : NULL;
}

const command *find_command(char *const *words, size_t count, size_t *taken)
{
    /* SQL's INSERT is not the command of that name. */
    if (strcasecmp(words[0], "insert") == 0 && count > 1 &&
        starts_with_any(words[1], (const char *const[]){"into", "or", NULL})) {
        return NULL;
    }
    const char *first = strcasecmp(words[0], "exit") == 0 ? "quit" : words[0];
    const size_t length = strlen(first);
    const command *found = NULL;
    for (const command *each = COMMANDS; each->name != NULL; each++) {
        if (strncasecmp(each->name, first, length) != 0) {
            continue;
        }
        const char *rest = each->name + length;
        if (rest[0] == ' ' && count > 1 && strcasecmp(rest + 1, words[1]) == 0) {
            *taken = 2;
            return each;
        }
        found = rest[0] == '\0' ? each : found;
    }
    *taken = 1;
    return found;
}

bool command_awaits_value(char *const *words, size_t count)
{
    size_t taken;
    const command *found = count > 0 ? find_command(words, count, &taken) : NULL;
    return found != NULL && awaits_value(words + taken, count - taken, found->usage);
}

bool split_command(const char *line, word_list *words)
{
    TRY(utf8_is_valid(line, strlen(line)) || FAIL("the command is not UTF-8"));
    TRY(split_words(&line, words));
    /* An option's value may be "--". No command takes one option twice, which bounds the work. */
    for (size_t values = 0;
         *line == '-' && values < MOST_OPTIONS && command_awaits_value(words->items, words->count);
         values++) {
        TRY(take_word(&line, words) && split_words(&line, words));
    }
    return true;
}

static suggestion nearest_command(const char *word)
{
    suggestion search = {.wanted = word};
    for (const command *each = COMMANDS; each->name != NULL; each++) {
        suggestion_offer(&search, each->name);
    }
    return search;
}

bool starts_command(const char *line)
{
    line += strspn(line, SPACES);
    const size_t length = strcspn(line, SPACES ";");
    char *word = allocated(strndup(line, length));
    /* SQLite would take a misspelt `commit` for the alias of the table before it. */
    const bool is_slip = is_comment(line + length + strspn(line + length, SPACES)) &&
                         !sqlite3_keyword_check(word, (int)length) && length > 0 &&
                         nearest_command(word).best != NULL;
    size_t taken;
    const bool starts = is_slip || is_sql(line) || find_command(&word, 1, &taken) != NULL ||
                        starts_with_any(word, WRITING_SQL);
    free(word);
    return starts;
}

bool fail_unknown_command(const char *word)
{
    if (starts_with_any(word, WRITING_SQL)) {
        return FAIL("SQL here only reads; spawn, set, destroy and schema load make changes");
    }
    if (starts_with_any(word, LATER_CLAUSES)) {
        return FAIL("unknown command %s; SQL runs once it is complete, except in a script that is "
                    "a file, so put this word at the end of the line before",
                    QUOTED(word));
    }
    if (starts_with_any(word + (word[0] == '.' || word[0] == '\\'),
                        (const char *const[]){"tables", "show", "describe", "d", "dt", NULL})) {
        return FAIL("unknown command %s; `schema` lists the tables and their fields", QUOTED(word));
    }
    const suggestion search = nearest_command(word);
    failure_set("unknown command %s", QUOTED(word));
    return !suggestion_hint(&search) && FAIL_HINT("; `help` lists them");
}
