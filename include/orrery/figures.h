/* A server's figures: its tick times, systems, conflicts, skips, waits and the log's lag, by name.
 *
 * A handle that writes to a folder publishes them there twice a second, from a thread of its own
 * that waits for no commit, fence or flush. So they can be read beside the server, also while its
 * tick hangs, and after it has stopped. */
#ifndef ORRERY_FIGURES_H
#define ORRERY_FIGURES_H

#include <orrery/common.h>

enum {
    ORR_FIGURES_LIVE = 1,
    /* These two are old. */
    ORR_FIGURES_SILENT = 2, /* The server is there, but has published nothing for 5 seconds. */
    ORR_FIGURES_STOPPED = 3
};

/* A later release may add figures, and keeps the name and the meaning of each. */
typedef struct orr_figure {
    uint32_t struct_size;
    uint32_t is_counter; /* 1 if it only rises, from the opening. */
    const char *name;    /* As in Prometheus, less "orrery_". Times are in seconds. */
    const char *label;   /* What tells those of one name apart, such as "system", or "". */
    const char *subject; /* Which one this is, or "". */
    const char *help;
    double value;
} orr_figure;

/* Left as ORR_INIT(orr_figures), it keeps its memory for the next call, and is given back with
 * orr_figures_free(). What it points to lasts until then. One call at a time may use it. */
typedef struct orr_figures {
    uint32_t struct_size;
    uint32_t state; /* ORR_FIGURES_* */
    int64_t time;   /* When they were taken, in microseconds since 1970. */
    double age_seconds;
    size_t count;
    void *memory; /* The library's own, from malloc(). */
} orr_figures;

/* Takes the handle's own figures now. Threads: any. */
ORR_API orr_status orr_get_figures(orr_db *db, orr_figures *figures);

/* Reads those that the writer of the folder `path` last published. It loads no world, and needs no
 * right to write. Threads: any. Statuses: ORR_NOT_FOUND if there are none, ORR_CORRUPT, ORR_IO. */
ORR_API orr_status orr_read_figures(const char *path, orr_figures *figures);

/* One of them, from 0, or NULL past the last. Those of one name are together. */
ORR_API const orr_figure *orr_figure_at(const orr_figures *figures, size_t position);

/* The value of one by its name and subject, which may be NULL for none, or NaN. */
ORR_API double orr_figure_value(const orr_figures *figures, const char *name, const char *subject);

/* Gives them in Prometheus's text format, ended by a NUL. Each has the label `database`, unless
 * that is NULL. Threads: owner. */
ORR_API orr_status orr_figures_to_prometheus(orr_figures *figures, const char *database,
                                             const char **text);

/* Before or after orr_close(). It can then be used again. NULL is harmless. Threads: owner. */
ORR_API void orr_figures_free(orr_figures *figures);

#endif
