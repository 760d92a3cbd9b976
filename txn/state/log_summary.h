/* What the records of a log add up to, beside the world. A writer and a reader keep it alike. */
#ifndef ORR_TXN_STATE_LOG_SUMMARY_H
#define ORR_TXN_STATE_LOG_SUMMARY_H

#include "storage/image.h"

/* Replaying a byte of single rows costs about as much as this many bytes of whole chunks. */
enum { ORR_ROW_BYTE_WORK = 9 };

typedef struct orr_log_summary {
    orr_tick_time time;   /* Its tick is that of the last stored fence or close. */
    bool is_closed;       /* The last record is a close, or there has been none. */
    orr_record_date date; /* Of the last record. */
    uint64_t commits;     /* Since the last record of another kind. */
    /* Since the last checkpoint. */
    uint64_t bytes;
    uint64_t commit_bytes;
    uint64_t work;
} orr_log_summary;

/* `run_bytes` of the record are whole chunks. */
static inline void orr_summary_add(orr_log_summary *summary, const orr_stored_record *record,
                                   size_t run_bytes)
{
    const size_t size = ORR_RECORD_FIXED_SIZE + record->note_size + record->body_size;
    const bool is_commit = record->kind == ORR_RECORD_COMMIT;
    if (orr_record_stores_in_place(record)) {
        summary->time.tick = record->tick;
    } else {
        summary->time.resume_tick = ORR_MAX(summary->time.resume_tick, record->tick + is_commit);
    }
    summary->is_closed = record->kind == ORR_RECORD_CLOSE;
    summary->date = orr_record_date_of(record);
    summary->commits = is_commit ? summary->commits + 1 : 0;
    summary->bytes += size;
    summary->commit_bytes += is_commit ? size : 0;
    summary->work += run_bytes + (size - run_bytes) * ORR_ROW_BYTE_WORK;
}

static inline void orr_summary_note_checkpoint(orr_log_summary *summary)
{
    summary->bytes = summary->commit_bytes = summary->work = 0;
}

/* Where the world goes on. After a crash the tick of the last commit is not run again, so that its
 * systems do not commit twice. */
static inline uint64_t orr_summary_tick(const orr_log_summary *summary)
{
    const orr_tick_time time = summary->time;
    return summary->is_closed ? time.tick : ORR_MAX(time.tick, time.resume_tick);
}

#endif
