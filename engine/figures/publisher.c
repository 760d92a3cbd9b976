#include "engine/figures/publisher.h"

#include "base/thread.h"
#include "storage/disk/checksum.h"
#include "storage/disk/folder.h"

#include <fcntl.h>
#include <orrery/figures.h>

#define FIGURES_FILE "live.figures"
#define PERIOD_SECONDS 0.5

enum { SILENT_MICROSECONDS = 5000000, SERVER_PIN = 0, READ_ATTEMPTS = 20 };

static uint64_t checksum_of(const orr_reading *reading)
{
    return orr_checksum((const uint8_t *)reading + sizeof reading->checksum,
                        orr_reading_size(reading) - sizeof reading->checksum, 0);
}

static void publish(const orr_publisher *publisher, orr_file *file, bool is_last)
{
    orr_reading reading;
    publisher->take(publisher->context, &reading);
    reading.is_last = is_last;
    reading.checksum = checksum_of(&reading);
    /* Someone may have deleted it. */
    if (!orr_file_is_in_place(file)) {
        orr_file_close(file);
        if (orr_folder_provide(file, publisher->folder, FIGURES_FILE) != ORR_OK) {
            return;
        }
    }
    /* Only then, or the last server's figures would pass for this one's. */
    if (orr_file_write(file, &reading, orr_reading_size(&reading), 0) == ORR_OK) {
        orr_file_pin(file, SERVER_PIN);
    }
}

/* False if it is to stop. */
static bool rest(orr_publisher *publisher)
{
    const double until = orr_now() + PERIOD_SECONDS;
    pthread_mutex_lock(&publisher->mutex);
    while (!publisher->is_stopping && orr_wait_until(&publisher->told, &publisher->mutex, until)) {
    }
    const bool goes_on = !publisher->is_stopping;
    pthread_mutex_unlock(&publisher->mutex);
    return goes_on;
}

static void *run(void *argument)
{
    orr_publisher *publisher = argument;
    orr_file file = {.folder = publisher->folder};
    while (rest(publisher)) {
        publish(publisher, &file, false);
    }
    if (orr_file_is_open(&file)) {
        publish(publisher, &file, true);
    }
    orr_file_close(&file);
    return NULL;
}

orr_status orr_publisher_start(orr_publisher *publisher, const char *folder, orr_reading_fn *take,
                               void *context)
{
    *publisher = (orr_publisher){folder, take, context, .mutex = PTHREAD_MUTEX_INITIALIZER};
    orr_condition_init(&publisher->told);
    const orr_status status =
        orr_thread_start(&publisher->thread, "orrery-figures", run, publisher);
    if (status != ORR_OK) {
        pthread_cond_destroy(&publisher->told);
        publisher->folder = NULL;
    }
    return status;
}

void orr_publisher_stop(orr_publisher *publisher)
{
    if (publisher->folder == NULL) {
        return;
    }
    pthread_mutex_lock(&publisher->mutex);
    publisher->is_stopping = true;
    pthread_mutex_unlock(&publisher->mutex);
    pthread_cond_signal(&publisher->told);
    pthread_join(publisher->thread, NULL);
    pthread_cond_destroy(&publisher->told);
    pthread_mutex_destroy(&publisher->mutex);
    publisher->folder = NULL;
}

/* A read that meets a write may get a part of each. */
static orr_status read_whole(const orr_file *file, orr_reading *reading)
{
    size_t size = 0;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++, orr_nap()) {
        ORR_TRY(orr_file_read_some(file, reading, sizeof *reading, 0, &size));
        if (size >= offsetof(orr_reading, systems) && reading->system_count <= ORR_MAX_SYSTEMS &&
            size >= orr_reading_size(reading) && reading->checksum == checksum_of(reading)) {
            return ORR_OK;
        }
    }
    return size == 0 ? ORR_NOT_FOUND : ORR_DAMAGED(file, "the next server writes it again");
}

orr_status orr_published_read(const char *path, orr_reading *reading, uint32_t *state)
{
    orr_path folder;
    orr_file file;
    ORR_TRY(orr_folder_find(path, NULL, &folder));
    orr_status status = orr_file_open(&file, folder.text, FIGURES_FILE, O_RDONLY);
    const bool is_there = orr_file_is_pinned(&file, SERVER_PIN);
    status = status == ORR_OK ? read_whole(&file, reading) : status;
    orr_file_close(&file);
    if (status == ORR_NOT_FOUND) {
        return ORR_FAIL(status, "%s has no figures: no server has had it open for a second",
                        folder.text);
    }
    ORR_TRY(status);
    *state = !is_there || reading->is_last                            ? ORR_FIGURES_STOPPED
             : reading->time < orr_wall_clock() - SILENT_MICROSECONDS ? ORR_FIGURES_SILENT
                                                                      : ORR_FIGURES_LIVE;
    return ORR_OK;
}
