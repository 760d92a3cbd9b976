/* What one playback has skipped or overwritten.
 *
 * Playback may take commands back and play them again, and may fail and be repeated, so nothing is
 * reported until it has committed. */
#ifndef ORR_TXN_COMMANDS_SKIPS_H
#define ORR_TXN_COMMANDS_SKIPS_H

#include "txn/commands/commands.h"

typedef struct orr_kept_skip {
    orr_status reason;
    orr_entity entity;
    const char *system;
    size_t message; /* In `messages`. */
} orr_kept_skip;

/* Copied, and later put back, it forgets all that came between. */
typedef struct orr_skip_counts {
    size_t skipped;
    uint64_t overwritten;
} orr_skip_counts;

/* Zeroed but for its queue, it is empty. */
typedef struct orr_skips {
    const orr_command_queue *queue;
    orr_skip_counts counts;
    ORR_VEC(orr_kept_skip) kept; /* All of them for a handler, and the first few for the log. */
    ORR_VEC(orr_kept_skip) refusals;
    orr_map refused; /* From the address of a command or a spawn to its place in `refusals`. */
    orr_bytes messages;
    struct {
        orr_entity entity;
        const orr_record *record;
        const char *system;
    } first_overwrite;
} orr_skips;

/* Counts a skip, which the thread's message explains. */
orr_status orr_skips_add(orr_skips *skips, orr_status reason, orr_entity entity,
                         const char *system);

void orr_skips_add_overwrite(orr_skips *skips, orr_entity entity, const orr_record *record,
                             const char *system);

/* Settles that a command, or a spawn, is to be skipped whenever it is played from now on. The
 * thread's message says why. The first refusal stands. */
orr_status orr_skips_refuse(orr_skips *skips, const void *subject, orr_status reason);

static inline bool orr_skips_has_refused(const orr_skips *skips, const void *subject)
{
    return orr_map_find(&skips->refused, (uintptr_t)subject) != NULL;
}

/* Gives the reason, and the message, of one that is refused. */
orr_status orr_skips_raise(const orr_skips *skips, const void *subject);

/* Tells the handler or the log, while the buffers still have their systems' names. */
void orr_skips_report(const orr_skips *skips);

void orr_skips_free(orr_skips *skips);

#endif
