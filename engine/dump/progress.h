/* Telling a caller how far a dump, a load or a comparison is, and hearing that it should stop. */
#ifndef ORR_ENGINE_DUMP_PROGRESS_H
#define ORR_ENGINE_DUMP_PROGRESS_H

#include "base/error.h"

#include <orrery/dump.h>

enum { ORR_STEPS_BETWEEN_REPORTS = 4096 };

typedef struct orr_meter {
    orr_dump_options options;
    const char *job; /* "dump" */
    uint64_t done;
    uint64_t total; /* It may be a guess. */
    uint64_t steps;
} orr_meter;

/* Statuses: ORR_CANCELLED. */
static inline orr_status orr_meter_report(const orr_meter *progress)
{
    const orr_dump_options *options = &progress->options;
    if (options->progress != NULL && !options->progress(options->context, progress->done,
                                                        ORR_MAX(progress->total, progress->done))) {
        return ORR_FAIL(ORR_CANCELLED, "the %s was cancelled, and nothing has changed",
                        progress->job);
    }
    return ORR_OK;
}

/* One row's work, which finishes `done` of the total. Now and then it reports. */
static inline orr_status orr_meter_step(orr_meter *progress, uint64_t done)
{
    progress->done += done;
    return ++progress->steps % ORR_STEPS_BETWEEN_REPORTS == 0 ? orr_meter_report(progress) : ORR_OK;
}

/* The last report, which is of all being done. */
static inline orr_status orr_meter_end(orr_meter *progress)
{
    progress->done = progress->total = ORR_MAX(progress->total, progress->done);
    return orr_meter_report(progress);
}

#endif
