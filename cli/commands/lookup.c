/* Finding what a line asks for, in a table of commands. */
#include "cli/commands/commands.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool starts_with_any(const char *line, const char *const *keywords)
{
    line += strspn(line, " \t\r\n");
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

bool fail_unknown_command(const char *word)
{
    if (starts_with_any(word, (const char *const[]){"insert", "update", "delete", "create", "drop",
                                                    "alter", NULL})) {
        return FAIL("SQL here only reads; spawn, set, destroy and schema load make changes");
    }
    if (starts_with_any(word + (word[0] == '.' || word[0] == '\\'),
                        (const char *const[]){"tables", "show", "describe", "d", "dt", NULL})) {
        return FAIL("unknown command %s; `schema` lists the tables and their fields", QUOTED(word));
    }
    suggestion search = {.wanted = word};
    for (const command *each = COMMANDS; each->name != NULL; each++) {
        suggestion_offer(&search, each->name);
    }
    failure_set("unknown command %s", QUOTED(word));
    return !suggestion_hint(&search) && FAIL_HINT("; `help` lists them");
}
