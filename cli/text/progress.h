/* Long work: showing how far it is, on a terminal only, and stopping it with Ctrl-C. */
#ifndef CLI_TEXT_PROGRESS_H
#define CLI_TEXT_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* By a clock that never goes back. */
double seconds_now(void);

/* Safe in a signal handler. */
void progress_cancel(void);
bool progress_is_cancelled(void);

typedef struct canceller {
    bool (*ask)(void *context);
    void *context;
} canceller;

/* Until it is given NULL, this thread's work is also cancelled when `asked` says so. */
void progress_use_canceller(const canceller *asked);

/* Brackets a command. The end wipes the progress line. */
void progress_start(void);
void progress_end(void);

/* Fails once the command is cancelled. */
bool keep_going(void);

/* As keep_going(), and shows `done` of `total`, which is 0 when it is not known. */
bool progress_report(const char *activity, uint64_t done, uint64_t total);

/* As progress_report(), cheap enough to call for each of many items. */
static inline bool progress_step(const char *activity, uint64_t done, uint64_t total)
{
    return done % 4096 != 0 || progress_report(activity, done, total);
}

#endif
