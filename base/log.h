/* The caller's log. */
#ifndef ORR_BASE_LOG_H
#define ORR_BASE_LOG_H

#include "base/heap.h"

typedef struct orr_logger {
    orr_log_fn *callback; /* May be NULL. */
    void *context;
    const orr_heap *heap; /* Names the database. */
} orr_logger;

void orr_log(const orr_logger *logger, uint32_t level, const char *format, ...) ORR_PRINTF(3, 4);

#endif
