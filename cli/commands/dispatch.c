#include "cli/commands/commands.h"

#include "cli/commands/watch.h"
#include "cli/sql/sql.h"
#include "cli/text/progress.h"
#include "cli/text/sql_tokens.h"

#include <string.h>
#include <sys/stat.h>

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
    if (found == NULL) {
        return fail_unknown_command(words->items[0]);
    }
    if (found->run == NULL && !(found->flags & DESCRIBES)) {
        return FAIL("too few words; usage: %s %s", found->name, found->usage);
    }
    return (arguments_parse(words->items + taken, words->count - taken, found->usage, given) &&
            run_command(shell, found, given)) ||
           (words->count > 1 && hint_at_second_word(found, words->items[1]));
}

static bool run_statement(session *shell, const char *line)
{
    return (shell->has_begun || session_begin(shell)) && sql_run(shell, line, sql_length(line));
}

/* Runs `words` or, with none, the SQL in `line`. `left_trace` is whether a failure printed rows,
 * ended the user's transaction or was asked for. */
static bool run_and_print(session *shell, const char *line, const word_list *words,
                          bool *left_trace)
{
    progress_start();
    output_start(&shell->out, shell->file, shell->format);
    const bool had_begun = shell->has_begun;
    arguments given = {0};
    bool ok = words->count > 0 ? run_words(shell, words, &given) : run_statement(shell, line);
    if (!shell->has_begun) {
        session_rollback(shell);
    }
    progress_end();
    *left_trace = ok || shell->out.has_written || shell->out.is_finished ||
                  shell->has_begun != had_begun || progress_is_cancelled();
    ok = output_finish(&shell->out, ok) && ok && remark_on_reads(shell);
    arguments_free(&given);
    arena_free(&shell->scratch);
    shell->shown.count = shell->archetypes_read.count = shell->transients_read.count = 0;
    shell->disabled_flags = 0;
    return ok;
}

static bool ends_in_semicolon(const word_list *words)
{
    const char *last = words->count > 0 ? words->items[words->count - 1] : "";
    return last[0] != '\0' && last[strlen(last) - 1] == ';';
}

/* As in `--delimiter ;`, where dropping it could only give a second failure that hid the first. */
static bool is_whole_value(const word_list *words)
{
    const char *last = words->items[words->count - 1], *equals = strchr(last, '=');
    return strcmp(last, ";") == 0
               ? command_awaits_value(words->items, words->count - 1)
               : strncmp(last, "--", 2) == 0 && equals != NULL && strcmp(equals, "=;") == 0;
}

/* Only a column's name can fail for its ';' once the file is open: a mapping or an option. */
static bool may_drain_pipe(session *shell, const word_list *words)
{
    const char *last = words->items[words->count - 1];
    size_t taken;
    const command *found = find_command(words->items, words->count, &taken);
    struct stat about;
    return found != NULL && (found->flags & USES_FILE) && taken < words->count &&
           (strchr(last, '=') != NULL || command_awaits_value(words->items, words->count - 1)) &&
           unquote(words->items[taken], &shell->word) && stat(shell->word.bytes, &about) == 0 &&
           S_ISFIFO(about.st_mode);
}

/* Standing alone or after an entity's name, which is also found without it. */
static bool semicolon_is_harmless(const word_list *words)
{
    const char *last = words->items[words->count - 1];
    return strcmp(last, ";") == 0 || strchr(last, '$') != NULL ||
           (words->count > 2 && strcmp(words->items[words->count - 2], "as") == 0);
}

static bool run_without_semicolon(session *shell, const char *line)
{
    word_list words = {0};
    bool left_trace, ok = split_command(line, &words);
    if (ok) {
        char *last = words.items[words.count - 1];
        last[strlen(last) - 1] = '\0';
        if (last[0] == '\0') {
            free(words.items[--words.count]);
        }
        ok = words.count == 0 || run_and_print(shell, line, &words, &left_trace);
    }
    words_free(&words);
    return ok;
}

/* A ';' can end a file's name, a column's or a text, so only running the command tells whether it
 * belongs there. A failure changes nothing, so the command can then be run again. */
static bool run_with_semicolon(session *shell, const char *line, const word_list *words)
{
    const excerpt last = excerpt_of(words->items[words->count - 1]);
    const bool is_harmless = semicolon_is_harmless(words);
    const bool is_one_shot = may_drain_pipe(shell, words);
    bool left_trace;
    if (run_and_print(shell, line, words, &left_trace)) {
        if (!is_harmless) {
            print_remark("the final ; is part of %s; with a space before it, it ends the command",
                         last.text);
        }
        return true;
    }
    TRY(!is_one_shot ||
        FAIL_HINT("; a pipe cannot be read again, so put a space before a final ;"));
    return !left_trace && run_without_semicolon(shell, line);
}

static bool run_once(session *shell, const char *line)
{
    const bool was_timed = shell->shows_times, is_statement = is_sql(line);
    const double start = seconds_now();
    word_list words = {0};
    bool left_trace, ok = is_statement || split_command(line, &words);
    const bool is_blank_line = !is_statement && words.count == 0;
    if (ok && !is_blank_line) {
        ok = ends_in_semicolon(&words) && !is_whole_value(&words)
                 ? run_with_semicolon(shell, line, &words)
                 : run_and_print(shell, line, &words, &left_trace);
    }
    if (ok && !is_blank_line && was_timed && shell->shows_times) {
        print_remark("time: %.3f ms", (seconds_now() - start) * 1000);
    }
    words_free(&words);
    return ok;
}

static bool reads_world(const char *line)
{
    char *word = allocated(strndup(line, strcspn(line, SPACES ";")));
    size_t taken;
    const command *found = find_command(&word, 1, &taken);
    free(word);
    return found == NULL || !(found->flags & ASKS_SERVER);
}

bool run_line(session *shell, const char *line)
{
    line = command_start(line);
    const char *watched = watched_in(line);
    return watched != NULL ? watch(shell, line, reads_world(watched), run_once)
                           : run_once(shell, line);
}
