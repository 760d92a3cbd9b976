/* The file through which a server's figures reach other processes, and the thread that writes it.
 *
 * The file is overwritten in place and never flushed, and a failure to write it is no failure of
 * the database. The thread pins its first byte, which shows that the server is there. */
#ifndef ORR_ENGINE_FIGURES_PUBLISHER_H
#define ORR_ENGINE_FIGURES_PUBLISHER_H

#include "engine/figures/reading.h"

/* Fills in all but the checksum and `is_last`. It must not allocate, or wait for long. */
typedef void orr_reading_fn(void *context, orr_reading *reading);

/* Zeroed, it is stopped. */
typedef struct orr_publisher {
    const char *folder;
    orr_reading_fn *take;
    void *context;
    pthread_t thread;
    pthread_mutex_t mutex; /* Guards `is_stopping`. */
    pthread_cond_t told;
    bool is_stopping;
} orr_publisher;

/* `folder` outlives it. A handle that closes before the first reading is due leaves no trace. */
orr_status orr_publisher_start(orr_publisher *publisher, const char *folder, orr_reading_fn *take,
                               void *context);
void orr_publisher_stop(orr_publisher *publisher);

/* Reads the last that was published, from any bytes, and gives its ORR_FIGURES_* state.
 * Statuses: those of orr_read_figures(). */
orr_status orr_published_read(const char *path, orr_reading *reading, uint32_t *state);

#endif
