/* The library's changes as rows of `entity change field before after`, for `log` and `diff`. A
 * change that is of a record has `sequence tick time note` before those. */
#ifndef CLI_COMMANDS_CHANGE_ROWS_H
#define CLI_COMMANDS_CHANGE_ROWS_H

#include "cli/session/session.h"

typedef struct change_rows {
    session *shell;
    size_t limit; /* Of rows. */
    bool ok;
    /* A spawn or a destroy, which needs a row of its own only if the entity has no components. */
    orr_log_change bare;
    orr_log_record bare_record;
    buffer bare_note;
    buffer key;
    bool has_told_layout[ORR_MAX_COMPONENTS + 1]; /* That it is not the same on the two sides. */
} change_rows;

static inline change_rows change_rows_start(session *shell)
{
    return (change_rows){.shell = shell, .limit = SIZE_MAX, .ok = true};
}

/* The callback for the library, with a change_rows as its context. */
bool put_change(void *context, const orr_log_change *change);

/* Takes the status of the library's call, and gives whether all went well. */
bool change_rows_end(change_rows *rows, orr_status status);

void put_time(session *shell, int64_t time);

#endif
