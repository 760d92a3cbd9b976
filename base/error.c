#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[ORR_MESSAGE_SIZE];

void orr_set_message(const char *format, ...)
{
    char text[ORR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

orr_status orr_fail_system(int number, const char *format, ...)
{
    char text[ORR_MESSAGE_SIZE];
    char reason[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    orr_set_message("%s: %s", text, strerror_r(number, reason, sizeof reason));
    if (number == ENOSPC || number == EDQUOT || number == EFBIG) {
        return ORR_FULL;
    }
    return number == ENOMEM ? ORR_NO_MEMORY : ORR_IO;
}

void orr_clear_message(void)
{
    message[0] = '\0';
}

orr_status orr_callback_gave(orr_status status)
{
    if (status >= ORR_USER) {
        orr_set_message("the callback gave ORR_USER + %d", (int)(status - ORR_USER));
    } else if (status != ORR_OK && message[0] == '\0') {
        orr_set_message("the callback gave %s", orr_status_name(status));
    }
    return status;
}

void orr_failure_keep(orr_failure *failure, orr_status status)
{
    if (status != ORR_OK && failure->status == ORR_OK) {
        failure->status = status;
        memcpy(failure->message, message, sizeof message);
    }
}

orr_status orr_failure_raise(const orr_failure *failure)
{
    if (failure->status != ORR_OK) {
        memcpy(message, failure->message, sizeof message);
    }
    return failure->status;
}

const char *orr_error_message(void)
{
    return message;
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
        NAMED(ORR_DIVERGED),     NAMED(ORR_REFERENCED),
    };
    if (status >= ORR_USER) {
        return "ORR_USER";
    }
    return (size_t)status < ORR_COUNT_OF(names) ? names[status] : "an unknown status";
}
