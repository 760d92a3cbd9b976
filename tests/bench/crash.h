/* A folder of walls as a crash would leave it, with the longest log that the defaults allow. */
#ifndef BENCH_CRASH_H
#define BENCH_CRASH_H

#include "scene.h"

/* What the log is made of. The walls end as they began. */
typedef enum crash_log {
    CRASH_NONE,
    CRASH_COMMITS, /* Of one wall each. */
    CRASH_ROWS,    /* Fences, with one wall in a hundred changed. */
    CRASH_CHUNKS   /* Fences, with every wall changed. */
} crash_log;

/* `world` is open on `path`, and has `walls`. Leaves the crashed folder at `crashed`. */
void crash_make(scene *world, const movers *walls, crash_log log, const char *path,
                const char *crashed);

/* Replaces the folder `to` with a flushed copy of the files in `from`. */
void crash_copy_folder(const char *from, const char *to);

#endif
