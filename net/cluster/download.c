#include "net/cluster/download.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

/* The checkpoint */

/* What is missing is damage, unless a later checkpoint has made it needless. */
static orr_status explain_gap(orr_zone_shared *shared, bool is_of_checkpoint, uint64_t number)
{
    orr_zone_row now;
    ORR_TRY(orr_lease_look(&shared->pg, &now));
    if (is_of_checkpoint) {
        return now.checkpoint_number != number
                   ? ORR_FAIL(ORR_GONE, "the checkpoint was replaced while it was being loaded")
                   : ORR_FAIL(ORR_CORRUPT, "a part of the checkpoint is missing from PostgreSQL");
    }
    if (now.lineage != shared->row.lineage || number <= now.checkpoint_record) {
        return ORR_FAIL(ORR_GONE,
                        "PostgreSQL no longer has record %" PRIu64
                        ": open the zone again, to start from its checkpoint",
                        number);
    }
    return ORR_FAIL(ORR_CORRUPT, "record %" PRIu64 " is missing from PostgreSQL", number);
}

static orr_status flush_file(const orr_zone_shared *shared, const orr_name *file)
{
    const orr_home_path path = orr_home_find(&shared->home, ORR_INCOMING, file->text);
    return file->text[0] != '\0' ? orr_home_append(&path, NULL, 0, true) : ORR_OK;
}

/* `file` is that of the part before. */
static orr_status load_part(orr_zone_shared *shared, uint64_t part, orr_name *file,
                            orr_bytes *bytes)
{
    const orr_zone_row *row = &shared->row;
    ORR_TRY(ORR_PG_RUN_ON(
        &shared->pg, "SELECT file, bytes FROM checkpoint_#_^ WHERE number = $1 AND part = $2",
        row->checkpoint_shelf, orr_pg_number(row->checkpoint_number), orr_pg_number(part)));
    if (orr_pg_rows(&shared->pg) == 0) {
        return explain_gap(shared, true, row->checkpoint_number);
    }
    orr_pg_row in = orr_pg_row_at(&shared->pg, 0);
    const orr_name name = orr_pg_next_name(&in);
    if (name.text[0] == '\0' || name.text[0] == '.' || strchr(name.text, '/') != NULL) {
        return ORR_FAIL(ORR_CORRUPT, "part %" PRIu64 " of the checkpoint names no plain file",
                        part);
    }
    bytes->count = 0;
    const orr_status status = orr_piece_open(&shared->packer, orr_pg_next_bytes(&in),
                                             orr_piece_seed(row->checkpoint_number, part), bytes);
    if (status != ORR_OK) {
        return ORR_FAIL(status, "part %" PRIu64 " of the checkpoint: %s", part,
                        orr_error_message());
    }
    ORR_TRY(strcmp(name.text, file->text) != 0 ? flush_file(shared, file) : ORR_OK);
    *file = name;
    const orr_home_path path = orr_home_find(&shared->home, ORR_INCOMING, name.text);
    return orr_home_append(&path, bytes->items, bytes->count, false);
}

orr_status orr_download_world(orr_zone_shared *shared)
{
    const orr_home_path folder = orr_home_find(&shared->home, ORR_INCOMING, NULL);
    orr_name file = {0};
    orr_bytes bytes = {0};
    ORR_TRY(orr_home_clear(&shared->home, ORR_INCOMING));
    orr_status status = mkdir(folder.text, 0777) == 0
                            ? ORR_OK
                            : orr_fail_system(errno, "could not make %s", folder.text);
    for (uint64_t part = 0; status == ORR_OK && part < shared->row.checkpoint_parts; part++) {
        status = load_part(shared, part, &file, &bytes);
    }
    ORR_VEC_FREE(&bytes);
    status = status == ORR_OK ? flush_file(shared, &file) : status;
    status = status == ORR_OK ? orr_home_move(&shared->home, ORR_INCOMING, ORR_WORLD) : status;
    if (status != ORR_OK) {
        orr_failure first = {0};
        orr_failure_keep(&first, status);
        orr_home_clear(&shared->home, ORR_INCOMING);
        return orr_failure_raise(&first);
    }
    return ORR_OK;
}

/* The log */

#define AFTER_CURSOR                                                                               \
    " WHERE lineage = $1 AND (last_record, part) > ($2, $3) AND last_record <= $4"                 \
    " ORDER BY last_record, part LIMIT 512)"

/* Rows past the head may be the first parts of a batch that was never finished. */
static const char read_log[] =
    "SELECT first_record, last_record, part, parts, bytes FROM ("
    " SELECT *, sum(octet_length(bytes)) OVER (ORDER BY last_record, part) AS total FROM ("
    "  (SELECT * FROM log_#_0" AFTER_CURSOR " UNION ALL (SELECT * FROM log_#_1" AFTER_CURSOR
    "  ORDER BY last_record, part LIMIT 512) AS next) AS sized"
    " WHERE total - octet_length(bytes) < 4194304 ORDER BY last_record, part";

enum { ENOUGH_BYTES = 8 << 20 };

typedef struct log_reading {
    orr_zone_shared *shared;
    orr_bytes *records;
    size_t whole;   /* Of those, the bytes of whole batches. */
    uint64_t last;  /* Of the last whole batch. */
    uint64_t batch; /* The last record of the one that is being read. */
    uint64_t parts; /* Of that, so far. */
} log_reading;

/* Checks the batch at the end of the records, and drops those of it that the reader has. */
static orr_status end_batch(log_reading *reading, uint64_t first)
{
    orr_bytes *records = reading->records;
    uint8_t *start = records->items + reading->whole;
    orr_byte_reader in = {start, records->count - reading->whole, false};
    orr_byte_reader wanted = in;
    uint64_t record = first;
    for (; in.left > 0 && !in.overrun; record++) {
        orr_take_shipped(&in);
        wanted = record <= reading->last ? in : wanted;
    }
    if (in.overrun || record != reading->batch + 1) {
        return ORR_FAIL(ORR_CORRUPT, "its row in PostgreSQL has other records than it says");
    }
    if (wanted.at != start) {
        memmove(start, wanted.at, wanted.left);
    }
    reading->whole = records->count = reading->whole + wanted.left;
    reading->last = reading->batch;
    reading->parts = 0;
    return ORR_OK;
}

static orr_status take_part(log_reading *reading, orr_pg_row in)
{
    const uint64_t first = orr_pg_next_number(&in);
    const uint64_t last = orr_pg_next_number(&in);
    const uint64_t part = orr_pg_next_number(&in);
    const uint64_t parts = orr_pg_next_number(&in);
    if (first > reading->last + 1 || part != reading->parts ||
        (part > 0 && last != reading->batch)) {
        return explain_gap(reading->shared, false, reading->last + 1);
    }
    reading->batch = last;
    reading->parts++;
    orr_status status = orr_piece_open(&reading->shared->packer, orr_pg_next_bytes(&in),
                                       orr_piece_seed(last, part), reading->records);
    status = status == ORR_OK && reading->parts == parts ? end_batch(reading, first) : status;
    return status == ORR_OK
               ? ORR_OK
               : ORR_FAIL(status, "record %" PRIu64 ": %s", reading->last + 1, orr_error_message());
}

static orr_status read_rows(log_reading *reading)
{
    orr_zone_shared *shared = reading->shared;
    const bool is_in_batch = reading->parts > 0;
    ORR_TRY(ORR_PG_RUN(&shared->pg, read_log, orr_pg_number(shared->row.lineage),
                       orr_pg_number(is_in_batch ? reading->batch : reading->last),
                       orr_pg_number(is_in_batch ? reading->parts - 1 : INT32_MAX),
                       orr_pg_number(shared->row.head.record)));
    const int rows = orr_pg_rows(&shared->pg);
    for (int row = 0; row < rows && reading->whole < ENOUGH_BYTES; row++) {
        ORR_TRY(take_part(reading, orr_pg_row_at(&shared->pg, row)));
    }
    return rows > 0 ? ORR_OK : explain_gap(shared, false, reading->last + 1);
}

orr_status orr_download_records(orr_zone_shared *shared, uint64_t *last, orr_bytes *records)
{
    log_reading reading = {shared, records, .last = *last};
    orr_status status = ORR_OK;
    ORR_VEC_RECYCLE(records, (size_t)4 * ENOUGH_BYTES);
    while (status == ORR_OK && reading.whole == 0) {
        status = read_rows(&reading);
    }
    /* What came before a failure is good, and the next call meets the failure first. */
    records->count = reading.whole;
    *last = reading.last;
    return reading.whole > 0 ? ORR_OK : status;
}
