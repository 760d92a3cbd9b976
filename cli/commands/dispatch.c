#include "cli/commands/commands.h"

#include "cli/sql/sql.h"
#include "cli/text/progress.h"

#include <string.h>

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
    TRY(!(found->flags & WRITES) || check_writable(shell, found->name));
    if ((found->flags & OUTSIDE) && shell->has_begun) {
        return FAIL("%s cannot run inside a transaction; commit or rollback first", found->name);
    }
    shell->has_unfenced |= (found->flags & WRITES) != 0;
    return !(found->flags & READS) || shell->has_begun || session_begin(shell);
}

static bool run_command(session *shell, const command *found, const arguments *given)
{
    command_fn *run = found->flags & DESCRIBES ? run_help : found->run;
    TRY(check_word_count(found, given->words.items, given->words.count) &&
        read_disabled_options(shell, given) && prepare(shell, found) && run(shell, given));
    const bool commits_itself = (found->flags & WRITES) && (found->flags & READS);
    return !commits_itself || shell->has_begun || shell->txn == NULL || session_commit(shell);
}

static bool run_words(session *shell, const word_list *words, arguments *given)
{
    size_t taken;
    const command *found = find_command(words->items, words->count, &taken);
    if (found == NULL || (found->run == NULL && !(found->flags & DESCRIBES))) {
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
    shell->disabled_flags = 0;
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
