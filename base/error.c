#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void orr_set_message(const char *format, ...)
{
    char text[ORR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    orr_fail(ORR_OK, text);
}

/* glibc's strerror_r() returns the text, which may not be in `room`. POSIX's returns a status. */
static const char *describe(int number, char *room, size_t size)
{
#ifdef __GLIBC__
    return strerror_r(number, room, size);
#else
    return strerror_r(number, room, size) == 0 ? room : "an unknown error";
#endif
}

orr_status orr_fail_system(int number, const char *format, ...)
{
    char text[ORR_MESSAGE_SIZE];
    char reason[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    orr_set_message("%s: %s", text, describe(number, reason, sizeof reason));
    if (number == ENOSPC || number == EDQUOT || number == EFBIG) {
        return ORR_FULL;
    }
    return number == ENOMEM ? ORR_NO_MEMORY : ORR_IO;
}

orr_status orr_callback_gave(orr_status status)
{
    if (status >= ORR_USER) {
        orr_set_message("the callback gave ORR_USER + %d", (int)(status - ORR_USER));
    } else if (status != ORR_OK && orr_error_message()[0] == '\0') {
        orr_set_message("the callback gave %s", orr_status_name(status));
    }
    return status;
}

void orr_failure_keep(orr_failure *failure, orr_status status)
{
    if (status != ORR_OK && failure->status == ORR_OK) {
        failure->status = status;
        snprintf(failure->message, sizeof failure->message, "%s", orr_error_message());
    }
}

orr_status orr_failure_raise(const orr_failure *failure)
{
    return failure->status != ORR_OK ? orr_fail(failure->status, failure->message) : ORR_OK;
}
