/* Reading a folder's world: a checkpoint, and then the records after it.
 *
 * It takes no lock and writes nothing. Where a writer overtakes it, it starts again.
 * One thread at a time uses a reader. */
#ifndef ORR_STORAGE_DISK_READER_H
#define ORR_STORAGE_DISK_READER_H

#include "storage/disk/cursor.h"
#include "storage/disk/data_file.h"

/* A status other than ORR_OK ends the read with that status. Either callback may be NULL. */
typedef struct orr_log_visitor {
    /* Called again if the read starts again, when all that went before is void. */
    orr_status (*checkpoint)(void *context, const orr_head *head, orr_block_source *blocks);
    /* The record lasts for the call. After a failure it is still the next one. */
    orr_status (*record)(void *context, const orr_stored_record *record);
    void *context;
} orr_log_visitor;

/* Zeroed but for its heap and folder, it is ready. It must not move while it is in use. */
typedef struct orr_reader {
    orr_heap *heap;
    const char *folder;
    bool is_writers;    /* As for a cursor. */
    orr_data_file data; /* Only its head, once the checkpoint is read. */
    orr_cursor cursor;
    orr_record_date date; /* Of the last record. */
} orr_reader;

void orr_reader_close(orr_reader *reader);

/* Visits the newest durable state. In format 1 the journal's commits come as records, whose
 * positions have only a sequence. Statuses: ORR_CORRUPT, ORR_NEWER_FORMAT, ORR_BUSY, ORR_IO. */
orr_status orr_reader_load(orr_reader *reader, const orr_log_visitor *visitor);

/* After a load, for a reader that stays: lets go of the data file, which a compaction may replace.
 */
void orr_reader_rest(orr_reader *reader);

/* After a load: visits the records that have come after `position`, as far as orr_reader_run()
 * would. ORR_GONE and ORR_DIVERGED mean that only a new load can go on. */
orr_status orr_reader_catch_up(orr_reader *reader, const orr_position *position,
                               const orr_moment *moment, const orr_log_visitor *visitor,
                               bool *has_more);

/* Whether catching up from a record to `moment`, or for NULL to the end, reads no more of the log
 * than a load would. Statuses: ORR_GONE, ORR_CORRUPT, ORR_IO. */
orr_status orr_reader_is_near(const orr_reader *reader, const orr_position *position,
                              orr_record_date date, const orr_moment *moment, bool *is_near);

/* Visits the newest checkpoint or base that is not after `moment`, or for NULL the oldest.
 * Statuses: ORR_GONE, and those of loading. */
orr_status orr_reader_load_base(orr_reader *reader, const orr_moment *moment,
                                const orr_log_visitor *visitor);

/* Then visits the records up to `moment`, or for NULL to the end. `has_more`, which may be NULL,
 * tells whether it stopped short of the end. Statuses: ORR_GONE. */
orr_status orr_reader_run(orr_reader *reader, const orr_moment *moment,
                          const orr_log_visitor *visitor, bool *has_more);

/* The head of the oldest checkpoint or base. */
orr_status orr_oldest_head(orr_heap *heap, const char *folder, orr_head *head);

/* Checks every page, block and frame that recovery or retention needs. */
orr_status orr_verify_folder(orr_heap *heap, const char *folder);

#endif
