#include "base/log.h"

#include "base/callback.h"

#include <stdarg.h>
#include <stdio.h>

void orr_log(const orr_logger *logger, uint32_t level, const char *format, ...)
{
    if (logger->callback == NULL) {
        return;
    }
    char text[ORR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    orr_callback_scope scope = {logger->heap, "the log callback", .is_hook = true};
    orr_callback_enter(&scope);
    logger->callback(logger->context, level, text);
    orr_callback_leave(&scope);
}
