/* The figures of the server that has the folder. */
#include "cli/commands/figures.h"

#include <math.h>
#include <string.h>

const char *server_state_name(const orr_figures *figures)
{
    return figures->state == ORR_FIGURES_LIVE     ? "live"
           : figures->state == ORR_FIGURES_SILENT ? "silent"
                                                  : "stopped";
}

static bool read_figures(const char *path, orr_figures *figures)
{
    TRY(succeeded(orr_read_figures(path, figures)));
    if (figures->state != ORR_FIGURES_LIVE) {
        print_remark("these figures are old: the server %s, and they were taken %.0f s ago",
                     figures->state == ORR_FIGURES_SILENT ? "is silent" : "has stopped",
                     figures->age_seconds);
    }
    return true;
}

/* The label is the folder's whole path, since every zone's is named `world`. */
static bool write_prometheus(const char *path, orr_figures *figures, const char **text)
{
    char *whole = path != NULL ? realpath(path, NULL) : NULL;
    const bool ok = succeeded(orr_figures_to_prometheus(figures, whole, text));
    free(whole);
    return ok;
}

bool print_prometheus(const char *path, FILE *file)
{
    orr_figures figures = ORR_INIT(orr_figures);
    const char *text;
    const bool ok =
        succeeded(orr_read_figures(path, &figures)) && write_prometheus(path, &figures, &text) &&
        ((fputs(text, file) >= 0 && fflush(file) == 0) || FAIL("the figures could not be written"));
    orr_figures_free(&figures);
    return ok;
}

static void put_rounded(output *out, double value)
{
    if (isfinite(value)) {
        put_real(out, round(value * 1000) / 1000);
    } else {
        put_absent(out, 1);
    }
}

static void put_whole(output *out, double value)
{
    if (isfinite(value)) {
        put_count(out, (uint64_t)value);
    } else {
        put_absent(out, 1);
    }
}

static bool end_figures_row(output *out, const orr_figures *figures)
{
    put_bool(out, figures->state != ORR_FIGURES_LIVE);
    return end_row(out);
}

/* Ranking */

typedef LIST(const orr_figure *) figure_list;

static int by_falling_value(const void *first, const void *second)
{
    const orr_figure *a = *(const orr_figure *const *)first;
    const orr_figure *b = *(const orr_figure *const *)second;
    return a->value != b->value ? (a->value < b->value) - (a->value > b->value)
                                : strcmp(a->subject, b->subject);
}

static figure_list rank(const orr_figures *figures, const char *name)
{
    figure_list ranked = {0};
    for (size_t at = 0; at < figures->count; at++) {
        if (strcmp(orr_figure_at(figures, at)->name, name) == 0) {
            LIST_ADD(&ranked, orr_figure_at(figures, at));
        }
    }
    if (ranked.count > 0) {
        qsort((void *)ranked.items, ranked.count, sizeof(const orr_figure *), by_falling_value);
    }
    return ranked;
}

static void put_slowest(output *out, const orr_figures *figures, const char *name)
{
    const figure_list ranked = rank(figures, name);
    put_text(out, ranked.count > 0 ? ranked.items[0]->subject : NULL);
    free((void *)ranked.items);
}

/* The views */

static bool put_summary(output *out, const orr_figures *figures)
{
    static const struct {
        const char *column;
        const char *figure;
        double scale; /* 0 for a count. */
    } cells[] = {{"tick", "tick", 0},
                 {"last_tick_age_s", "last_tick_age_seconds", 1},
                 {"step_ms", "step_seconds", 1000},
                 {"last_tick_ms", "last_tick_seconds", 1000},
                 {"slowest_tick_ms", "slowest_tick_seconds", 1000},
                 {"entities", "entities", 0},
                 {"commits", "commits_total", 0},
                 {"conflicts", "conflicts_total", 0},
                 {"skips", "skips_total", 0},
                 {"lag_commits", "log_lag_commits", 0},
                 {"lag_ms", "log_lag_seconds", 1000},
                 {"oldest_snapshot_s", "oldest_snapshot_seconds", 1},
                 {"uptime_s", "uptime_seconds", 1}};
    add_columns(out, "server age_s");
    for (size_t at = 0; at < COUNT_OF(cells); at++) {
        add_column(out, cells[at].column, NULL);
    }
    add_columns(out, "slowest_pass slowest_system disk_failed old");
    put_text(out, server_state_name(figures));
    put_rounded(out, figures->age_seconds);
    for (size_t at = 0; at < COUNT_OF(cells); at++) {
        const double value = orr_figure_value(figures, cells[at].figure, NULL);
        if (cells[at].scale > 0) {
            put_rounded(out, value * cells[at].scale);
        } else {
            put_whole(out, value);
        }
    }
    put_slowest(out, figures, "pass_in_slowest_tick_seconds");
    put_slowest(out, figures, "system_slowest_seconds");
    put_bool(out, orr_figure_value(figures, "disk_failed", NULL) > 0);
    return end_figures_row(out, figures);
}

/* The figures of a pass or of a system. */
typedef struct breakdown {
    const char *columns;
    const char *slowest, *last, *total, *runs;
    bool has_own_runs;
} breakdown;

static bool put_breakdown(output *out, const orr_figures *figures, const breakdown *by)
{
    const figure_list ranked = rank(figures, by->slowest);
    bool ok = true;
    add_columns(out, by->columns);
    for (size_t at = 0; ok && at < ranked.count; at++) {
        const char *name = ranked.items[at]->subject;
        const double runs = orr_figure_value(figures, by->runs, by->has_own_runs ? name : NULL);
        put_text(out, name);
        put_rounded(out, 1000 * ranked.items[at]->value);
        put_rounded(out, 1000 * orr_figure_value(figures, by->last, name));
        put_rounded(out, runs > 0 ? 1000 * orr_figure_value(figures, by->total, name) / runs : NAN);
        put_whole(out, runs);
        ok = end_figures_row(out, figures);
    }
    free((void *)ranked.items);
    return ok;
}

static bool put_all(output *out, const orr_figures *figures)
{
    add_columns(out, "figure of value old");
    for (size_t at = 0; at < figures->count; at++) {
        const orr_figure *figure = orr_figure_at(figures, at);
        put_text(out, figure->name);
        put_text(out, figure->label[0] != '\0' ? figure->subject : NULL);
        if (figure->value == floor(figure->value)) {
            put_whole(out, figure->value);
        } else {
            put_real(out, round(figure->value * 1e9) / 1e9);
        }
        TRY(end_figures_row(out, figures));
    }
    return true;
}

static bool put_view(session *shell, orr_figures *figures, const char *view)
{
    static const char *const views[] = {"passes", "systems", "all", "prometheus", NULL};
    static const breakdown breakdowns[] = {
        {"pass in_slowest_tick_ms last_ms mean_ms runs old", "pass_in_slowest_tick_seconds",
         "pass_last_seconds", "pass_seconds_total", "tick_seconds_count", false},
        {"system slowest_ms last_ms mean_ms runs old", "system_slowest_seconds",
         "system_last_seconds", "system_seconds_total", "system_runs_total", true}};
    size_t chosen = 0;
    const char *text;
    TRY(view == NULL || choose_word("view", view, views, &chosen));
    /* A shell that writes is the server itself. */
    TRY(shell->is_writable ? succeeded(orr_get_figures(shell->db, figures))
                           : read_figures(shell->path, figures));
    if (view == NULL) {
        return put_summary(&shell->out, figures);
    }
    if (chosen < COUNT_OF(breakdowns)) {
        return put_breakdown(&shell->out, figures, &breakdowns[chosen]);
    }
    return strcmp(view, "all") == 0 ? put_all(&shell->out, figures)
                                    : write_prometheus(shell->path, figures, &text) &&
                                          put_document(&shell->out, "metrics", text);
}

bool run_figures(session *shell, const arguments *given)
{
    orr_figures figures = ORR_INIT(orr_figures);
    const bool ok =
        put_view(shell, &figures, given->words.count > 0 ? given->words.items[0] : NULL);
    orr_figures_free(&figures);
    return ok;
}
