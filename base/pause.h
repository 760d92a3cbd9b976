/* How long work under a lock lets others by. The work knows nothing of the lock. */
#ifndef ORR_BASE_PAUSE_H
#define ORR_BASE_PAUSE_H

#include "base/cpu.h"
#include "base/error.h"

/* Called between two slices of the work, and may give way. ORR_OK means that all that the work
 * reads is as it was. After any other status the work must read none of it, and ends. */
typedef orr_status orr_pause_fn(void *context);

/* Zeroed, it never gives way. */
typedef struct orr_pause {
    orr_pause_fn *call;
    void *context;
} orr_pause;

static inline orr_status orr_pause_take(const orr_pause *pause)
{
    return pause->call != NULL ? pause->call(pause->context) : ORR_OK;
}

/* For work that is awaited, and may well end before giving way would pay: whether it has gone on
 * for `seconds` since it first asked. `since` starts at 0. Checked builds give no grace, so that
 * their tests repeat. */
static inline bool orr_grace_is_over(double *since, double seconds)
{
#ifdef ORR_CHECKED
    seconds = 0;
#endif
    const double now = orr_now();
    *since = *since > 0 ? *since : now;
    return now - *since >= seconds;
}

#endif
