/* Checking a moment that a caller names. */
#ifndef ORR_ENGINE_LOG_MOMENT_H
#define ORR_ENGINE_LOG_MOMENT_H

#include "txn/state/log_summary.h"

orr_status orr_moment_read(const orr_moment *theirs, orr_moment *ours);

/* For a world that has come to the end of the log, at the commit `sequence`.
 * Statuses: ORR_NOT_FOUND. */
orr_status orr_moment_check_has_come(const orr_moment *moment, uint64_t sequence,
                                     const orr_log_summary *summary);

#endif
