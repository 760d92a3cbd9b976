#include "cli/explore/samples.h"

#include "cli/commands/figures.h"
#include "cli/explore/members.h"

#include <string.h>

enum { MOST_SAMPLES = 3600, MOST_BYTES = 16 << 20, LEAST_MICROSECONDS_APART = 900000 };

void samples_start(samples *health)
{
    *health = (samples){ORR_INIT(orr_figures), PTHREAD_MUTEX_INITIALIZER, .server = "unknown"};
}

void samples_free(samples *health)
{
    for (size_t at = 0; at < health->kept.count; at++) {
        free(health->kept.items[at].json);
    }
    free(health->kept.items);
    orr_figures_free(&health->latest);
    pthread_mutex_destroy(&health->mutex);
}

/* {"time": ..., "tick": 7, "waits_total": {"read": 0, ...}, ...} */
static char *describe(const orr_figures *figures)
{
    buffer json = {0};
    const char *family = NULL; /* Whose object is open. */
    buffer_add_char(&json, '{');
    number_member(&json, "time", (double)figures->time);
    for (size_t at = 0; at < figures->count; at++) {
        const orr_figure *figure = orr_figure_at(figures, at);
        if (family != NULL && strcmp(family, figure->name) != 0) {
            buffer_add_char(&json, '}');
            family = NULL;
        }
        if (family == NULL && figure->label[0] != '\0') {
            family = figure->name;
            open_member(&json, family, '{');
        }
        number_member(&json, family != NULL ? figure->subject : figure->name, figure->value);
    }
    buffer_add_text(&json, family != NULL ? "}}" : "}");
    return allocated(realloc(json.bytes, json.length + 1));
}

static void keep(samples *health, sample taken)
{
    size_t dropped = 0;
    LIST_ADD(&health->kept, taken);
    health->bytes += strlen(taken.json);
    for (; health->kept.count - dropped > MOST_SAMPLES || health->bytes > MOST_BYTES; dropped++) {
        health->bytes -= strlen(health->kept.items[dropped].json);
        free(health->kept.items[dropped].json);
    }
    health->kept.count -= dropped;
    memmove(health->kept.items, health->kept.items + dropped, health->kept.count * sizeof taken);
}

void samples_take(samples *health, const char *path)
{
    const orr_figures *figures = &health->latest;
    const bool has_figures = orr_read_figures(path, &health->latest) == ORR_OK;
    pthread_mutex_lock(&health->mutex);
    health->server = has_figures ? server_state_name(figures) : "unknown";
    const int64_t last =
        health->kept.count > 0 ? health->kept.items[health->kept.count - 1].time : 0;
    /* The last figures of a server that has stopped are kept however soon they come. */
    if (has_figures && figures->time - last >
                           (figures->state == ORR_FIGURES_LIVE ? LEAST_MICROSECONDS_APART : 0)) {
        keep(health, (sample){figures->time, describe(figures)});
    }
    pthread_mutex_unlock(&health->mutex);
}

const char *samples_server(samples *health)
{
    pthread_mutex_lock(&health->mutex);
    const char *server = health->server;
    pthread_mutex_unlock(&health->mutex);
    return server;
}

void samples_add(samples *health, uint64_t after, uint64_t until, buffer *to)
{
    pthread_mutex_lock(&health->mutex);
    for (size_t at = 0; at < health->kept.count; at++) {
        const sample *each = &health->kept.items[at];
        if ((uint64_t)each->time > after && (uint64_t)each->time <= until) {
            start_member(to, NULL);
            buffer_add_text(to, each->json);
        }
    }
    pthread_mutex_unlock(&health->mutex);
}
