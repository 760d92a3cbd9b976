#include "cli/text/progress.h"

#include "cli/text/failure.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const double QUIET_SECONDS = 0.5, REDRAW_SECONDS = 0.1;

static atomic_bool cancelled;
static double next_draw;
static bool is_drawn;
static _Thread_local const canceller *own_canceller;

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void progress_cancel(void)
{
    cancelled = true;
}

void progress_use_canceller(const canceller *asked)
{
    own_canceller = asked;
}

bool progress_is_cancelled(void)
{
    return cancelled || (own_canceller != NULL && own_canceller->ask(own_canceller->context));
}

void progress_start(void)
{
    cancelled = false;
    next_draw = seconds_now() + QUIET_SECONDS;
}

void progress_end(void)
{
    if (is_drawn) {
        fputs("\r\033[K", stderr);
        is_drawn = false;
    }
}

bool keep_going(void)
{
    return !progress_is_cancelled() || FAIL("cancelled");
}

bool progress_report(const char *activity, uint64_t done, uint64_t total)
{
    const double now = seconds_now();
    if (next_draw > 0 && now >= next_draw && isatty(STDERR_FILENO)) {
        next_draw = now + REDRAW_SECONDS;
        is_drawn = true;
        if (total > 0) {
            fprintf(stderr, "\r%s: %.0f%%\033[K", activity, 100 * (double)done / (double)total);
        } else {
            fprintf(stderr, "\r%s: %" PRIu64 "\033[K", activity, done);
        }
    }
    return keep_going();
}
