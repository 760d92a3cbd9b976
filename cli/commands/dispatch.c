#include "cli/commands/commands.h"

#include "cli/sql/sql.h"
#include "cli/text/progress.h"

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

/* For a line that went to `schema`, and whose second word may be a misspelt `load`. */
static bool hint_at_second_word(const command *found, const char *word)
{
    const size_t length = strlen(found->name);
    suggestion search = {.wanted = word};
    for (const command *each = COMMANDS; each->name != NULL; each++) {
        if (strncmp(each->name, found->name, length) == 0 && each->name[length] == ' ') {
            suggestion_offer(&search, each->name + length + 1);
        }
    }
    return search.best != NULL && FAIL_HINT("; did you mean %s %s?", found->name, search.best);
}

static bool check_word_count(const command *found, char *const *words, size_t count)
{
    if (count >= found->least && count <= found->most) {
        return true;
    }
    failure_set("too %s words; usage: %s%s%s", count < found->least ? "few" : "many", found->name,
                found->usage[0] != '\0' ? " " : "", found->usage);
    for (size_t at = 0; at + 1 < count; at++) {
        if (words[at][strlen(words[at]) - 1] == ',') {
            return FAIL_HINT("; no space follows a comma");
        }
    }
    return false;
}

static bool prepare(session *shell, const command *found)
{
    if ((found->flags & WRITES) && !shell->is_writable) {
        return FAIL("the database is open read-only; start the shell with --write for %s",
                    found->name);
    }
    if ((found->flags & OUTSIDE) && shell->has_begun) {
        return FAIL("%s cannot run inside a transaction; commit or rollback first", found->name);
    }
    shell->has_unfenced |= (found->flags & WRITES) != 0;
    return !(found->flags & READS) || shell->has_begun || session_begin(shell);
}

static bool run_command(session *shell, const command *found, const arguments *given)
{
    TRY(check_word_count(found, given->words.items, given->words.count) && prepare(shell, found) &&
        found->run(shell, given));
    const bool commits_itself = (found->flags & WRITES) && (found->flags & READS);
    return !commits_itself || shell->has_begun || shell->txn == NULL || session_commit(shell);
}

static bool run_words(session *shell, const word_list *words, arguments *given)
{
    size_t taken;
    const command *found = find_command(words->items, words->count, &taken);
    if (found == NULL || found->run == NULL) {
        return fail_unknown_command(words->items[0]);
    }
    return (arguments_parse(words->items + taken, words->count - taken, found->usage, given) &&
            run_command(shell, found, given)) ||
           (words->count > 1 && hint_at_second_word(found, words->items[1]));
}

static bool run_statement(session *shell, const char *line)
{
    return (shell->has_begun || session_begin(shell)) && sql_run(shell, line, sql_length(line));
}

static bool run_and_print(session *shell, const char *line, const word_list *words)
{
    progress_start();
    output_start(&shell->out, shell->file, shell->format);
    arguments given = {0};
    bool ok = words->count > 0 ? run_words(shell, words, &given) : run_statement(shell, line);
    if (!shell->has_begun) {
        session_rollback(shell);
    }
    progress_end();
    ok = output_finish(&shell->out, ok) && ok && remark_on_passed_over(shell);
    arguments_free(&given);
    arena_free(&shell->scratch);
    shell->shown.count = shell->archetypes_read.count = 0;
    return ok;
}

bool run_line(session *shell, const char *line)
{
    word_list words = {0};
    const bool ok = is_sql(line) ? run_and_print(shell, line, &words)
                                 : split_words(line, &words) &&
                                       (words.count == 0 || run_and_print(shell, line, &words));
    words_free(&words);
    return ok;
}
