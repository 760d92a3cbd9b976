#include "engine/log/moment.h"

#include "base/cpu.h"
#include "base/sized.h"

#include <inttypes.h>

orr_status orr_moment_read(const orr_moment *theirs, orr_moment *ours)
{
    ORR_TRY(ORR_SIZED_READ(orr_moment, ours, theirs));
    if (ours->by < ORR_AT_SEQUENCE || ours->by > ORR_AT_TIME) {
        return ORR_FAIL(ORR_INVALID,
                        "a moment is by ORR_AT_SEQUENCE, ORR_AT_TICK or ORR_AT_TIME, not %u",
                        ours->by);
    }
    return ORR_OK;
}

orr_status orr_moment_check_has_come(const orr_moment *moment, uint64_t sequence,
                                     const orr_log_summary *summary)
{
    const orr_tick_time time = summary->time;
    const uint64_t tick = ORR_MAX(time.tick, time.resume_tick - (time.resume_tick > 0));
    if (moment->by == ORR_AT_SEQUENCE && moment->value > sequence) {
        return ORR_FAIL(ORR_NOT_FOUND, "there is no commit %" PRIu64 " yet: the last is %" PRIu64,
                        moment->value, sequence);
    }
    if (moment->by == ORR_AT_TICK && moment->value > tick) {
        return ORR_FAIL(ORR_NOT_FOUND, "tick %" PRIu64 " is not stored yet: the last is %" PRIu64,
                        moment->value, tick);
    }
    if (moment->by == ORR_AT_TIME && moment->value > (uint64_t)orr_wall_clock()) {
        return ORR_FAIL(ORR_NOT_FOUND, "that time has not come yet");
    }
    return ORR_OK;
}
