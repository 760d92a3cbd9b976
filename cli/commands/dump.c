/* The commands about a whole world: dump, load and diff. */
#include "cli/commands/commands.h"

#include "cli/commands/change_rows.h"
#include "cli/text/progress.h"

static bool report(void *activity, uint64_t done, uint64_t total)
{
    return progress_report(activity, done, total);
}

static orr_dump_options showing(const char *activity)
{
    return ORR_INIT(orr_dump_options, .progress = report, .context = (void *)activity);
}

static bool note_moment(session *shell, const char *what, const char *path)
{
    orr_stats stats = ORR_INIT(orr_stats);
    TRY(succeeded(orr_get_stats(shell->db, &stats)));
    output_note(&shell->out, "%s %s: %llu %s, at tick %llu", what, path,
                (unsigned long long)stats.entities, stats.entities == 1 ? "entity" : "entities",
                (unsigned long long)stats.tick);
    return true;
}

bool run_dump(session *shell, const arguments *given)
{
    const orr_dump_options options = showing("dumping");
    const char *path = session_text(shell, given->words.items[0]);
    return path != NULL && succeeded(orr_dump(shell->db, path, &options)) &&
           note_moment(shell, "wrote", path);
}

bool run_load(session *shell, const arguments *given)
{
    const orr_dump_options options = showing("loading");
    const char *path = session_text(shell, given->words.items[0]);
    TRY(path != NULL);
    const orr_status status = orr_load(shell->db, path, &options);
    if (!succeeded(status)) {
        return status == ORR_EXISTS && FAIL_HINT("; --create makes one in a new folder");
    }
    return session_reload(shell) && note_moment(shell, "loaded", path);
}

bool run_diff(session *shell, const arguments *given)
{
    const orr_dump_options options = showing("comparing");
    const char *path = session_text(shell, given->words.items[0]);
    orr_db *other;
    TRY(path != NULL &&
        succeeded(orr_open(path, &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY, .workers = 1),
                           &other)));
    change_rows rows = change_rows_start(shell);
    add_columns(&shell->out, "entity change field before after");
    const bool ok = change_rows_end(
        &rows, orr_visit_differences(other, shell->db, put_change, &rows, &options));
    orr_close(other);
    return ok;
}
