/* The thread's message, and the names of statuses. The rest of base/ has no state that a library on
 * top of this one must share, so that can have a copy of its own. */
#include "base/error.h"

#include <string.h>

static _Thread_local char kept[ORR_MESSAGE_SIZE];

orr_status orr_fail(orr_status status, const char *message)
{
    const size_t length = message != NULL ? strnlen(message, sizeof kept - 1) : 0;
    memmove(kept, message != NULL ? message : "", length);
    kept[length] = '\0';
    return status;
}

void orr_clear_message(void)
{
    kept[0] = '\0';
}

const char *orr_error_message(void)
{
    return kept;
}

#define NAMED(status) [status] = #status

const char *orr_status_name(orr_status status)
{
    static const char *const names[] = {
        NAMED(ORR_OK),           NAMED(ORR_INVALID),      NAMED(ORR_NO_MEMORY),
        NAMED(ORR_NOT_FOUND),    NAMED(ORR_NO_ENTITY),    NAMED(ORR_EXISTS),
        NAMED(ORR_CONFLICT),     NAMED(ORR_TOO_OLD),      NAMED(ORR_DUPLICATE),
        NAMED(ORR_CYCLE),        NAMED(ORR_ITERATING),    NAMED(ORR_UNDECLARED),
        NAMED(ORR_READ_ONLY),    NAMED(ORR_BUSY),         NAMED(ORR_OVERFLOW),
        NAMED(ORR_LIMIT),        NAMED(ORR_SCHEMA),       NAMED(ORR_WOULD_LOSE),
        NAMED(ORR_IO),           NAMED(ORR_FULL),         NAMED(ORR_CORRUPT),
        NAMED(ORR_NOT_DATABASE), NAMED(ORR_NEWER_FORMAT), NAMED(ORR_CANCELLED),
        NAMED(ORR_UNSUPPORTED),  NAMED(ORR_NO_COMPONENT), NAMED(ORR_GONE),
        NAMED(ORR_DIVERGED),     NAMED(ORR_REFERENCED),   NAMED(ORR_UNREACHABLE),
        NAMED(ORR_DENIED),       NAMED(ORR_LEASE_LOST),   NAMED(ORR_TIMED_OUT),
    };
    if (status >= ORR_USER) {
        return "ORR_USER";
    }
    return (size_t)status < ORR_COUNT_OF(names) ? names[status] : "an unknown status";
}
