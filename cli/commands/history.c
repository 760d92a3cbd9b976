/* The commands about the past: how much is kept, what changed, and going back. */
#include "cli/commands/commands.h"

#include "cli/commands/change_rows.h"
#include "cli/text/number.h"
#include "cli/text/units.h"

#include <string.h>
#include <strings.h>

static bool show_retention(session *shell, const orr_retained *kept)
{
    output *out = &shell->out;
    add_columns(out, "duration seconds bytes oldest_sequence oldest_tick oldest_time");
    if (kept->seconds > 0) {
        buffer_cut(&shell->word, 0);
        add_duration(&shell->word, kept->seconds);
        put_text(out, shell->word.bytes);
        put_count(out, kept->seconds);
    } else {
        put_text(out, "none");
        put_absent(out, 1);
    }
    if (kept->bytes > 0) {
        put_size(out, kept->bytes);
    } else {
        put_absent(out, 1);
    }
    put_count(out, kept->oldest_sequence);
    put_count(out, kept->oldest_tick);
    put_time(shell, kept->oldest_time);
    return end_row(out);
}

bool run_retain(session *shell, const arguments *given)
{
    orr_retained kept = ORR_INIT(orr_retained);
    const char *bytes = option_value(given, "--bytes");
    /* A whole new setting does not ask, so that history which is damaged can be dropped. */
    TRY(given->words.count > 0 || succeeded(orr_get_retained(shell->db, &kept)));
    if (given->words.count == 0 && bytes == NULL) {
        return show_retention(shell, &kept);
    }
    TRY(check_writable(shell, "retain"));
    orr_retention wanted = ORR_INIT(orr_retention, .seconds = kept.seconds);
    if (given->words.count > 0) {
        const char *duration = session_text(shell, given->words.items[0]);
        TRY(duration != NULL &&
            (strcasecmp(duration, "none") == 0 || parse_duration(duration, &wanted.seconds)));
    }
    if (bytes != NULL) {
        bytes = session_text(shell, bytes);
        TRY((bytes != NULL && parse_size(bytes, &wanted.bytes)) || FAIL_IN("--bytes"));
    }
    return succeeded(orr_set_retention(shell->db, &wanted));
}

bool run_log(session *shell, const arguments *given)
{
    change_rows rows = change_rows_start(shell);
    orr_retained kept = ORR_INIT(orr_retained);
    const char *only = option_value(given, "--entity");
    orr_entity entity = ORR_NONE;
    size_t from = 0;
    TRY(option_count(given, "--from", &from) && option_count(given, "--limit", &rows.limit));
    TRY(only == NULL || session_entity(shell, only, false, &entity) || FAIL_IN("--entity"));
    add_columns(&shell->out, "sequence tick time note entity change field before after");
    TRY(change_rows_end(&rows, orr_visit_changes(shell->db, from, entity, put_change, &rows)));
    if (orr_get_retained(shell->db, &kept) == ORR_OK && kept.seconds == 0 && kept.bytes == 0) {
        print_message("", "history is not kept, so this goes back only to the last checkpoint; "
                          "`retain 1h` keeps an hour");
    }
    return true;
}

static bool read_moment(session *shell, const arguments *given, orr_moment *moment)
{
    TRY(given->options.count == 1 || FAIL("give one of --sequence N, --tick N and --time T"));
    const given_option *option = &given->options.items[0];
    const char *text = session_text(shell, option->value);
    moment->by = has_option(given, "--time")   ? ORR_AT_TIME
                 : has_option(given, "--tick") ? ORR_AT_TICK
                                               : ORR_AT_SEQUENCE;
    return (text != NULL &&
            (moment->by == ORR_AT_TIME ? parse_time : parse_count)(text, &moment->value)) ||
           FAIL_IN("%s", option->name);
}

bool run_restore(session *shell, const arguments *given)
{
    orr_moment moment = ORR_INIT(orr_moment);
    const char *path = session_text(shell, given->words.items[0]);
    TRY(path != NULL && read_moment(shell, given, &moment) &&
        succeeded(orr_restore(shell->db, &moment, path)));
    output_note(&shell->out, "restored the database into %s", path);
    return true;
}

bool run_compact(session *shell, const arguments *given)
{
    (void)given;
    return succeeded(orr_compact(shell->db));
}
