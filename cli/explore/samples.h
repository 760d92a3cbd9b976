/* The server's figures over the last hour, for the page's charts. The server keeps only its latest,
 * so these go back no further than the explorer's start. */
#ifndef CLI_EXPLORE_SAMPLES_H
#define CLI_EXPLORE_SAMPLES_H

#include "cli/text/memory.h"

#include <orrery/figures.h>
#include <pthread.h>

typedef struct sample {
    int64_t time;
    char *json;
} sample;

typedef struct samples {
    orr_figures latest;    /* The sampling thread's own. */
    pthread_mutex_t mutex; /* Guards the rest. */
    const char *server;    /* "live", "silent", "stopped", or "unknown" if it has published none. */
    LIST(sample) kept;     /* Oldest first. */
    size_t bytes;
} samples;

void samples_start(samples *health);
void samples_free(samples *health);

/* From one thread, several times a second. It keeps about one sample a second. */
void samples_take(samples *health, const char *path);

const char *samples_server(samples *health);

/* Adds, as elements of an array, those that were taken after `after` and up to `until`. */
void samples_add(samples *health, uint64_t after, uint64_t until, buffer *to);

#endif
