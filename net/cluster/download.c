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
    "SELECT first_record, last_record, part, parts, chain, bytes FROM ("
    " SELECT *, sum(weight) OVER (ORDER BY last_record, part) AS total FROM ("
    "  (SELECT * FROM log_#_0" AFTER_CURSOR " UNION ALL (SELECT * FROM log_#_1" AFTER_CURSOR
    "  ORDER BY last_record, part LIMIT 512) AS next) AS sized"
    " WHERE total - weight < 2097152 ORDER BY last_record, part";

typedef struct log_row {
    uint64_t first;
    uint64_t last;
    uint64_t part;
    uint64_t parts;
    uint64_t chain;
    orr_byte_reader piece;
} log_row;

typedef struct log_reading {
    orr_zone_shared *shared;
    orr_bytes *records;
    uint64_t known; /* The last record that the caller had. */
    uint64_t last;  /* Of the last whole batch. Back at a chain's start, it is before that. */
    bool has_gone_back;
    /* The batch that is being read. */
    orr_bytes batch;
    uint64_t batch_end;
    uint64_t parts; /* So far. */
} log_reading;

enum { KEPT_BYTES = 32 << 20 };

static log_row read_row(const orr_pg *pg, int number)
{
    orr_pg_row in = orr_pg_row_at(pg, number);
    log_row row;
    row.first = orr_pg_next_number(&in);
    row.last = orr_pg_next_number(&in);
    row.part = orr_pg_next_number(&in);
    row.parts = orr_pg_next_number(&in);
    row.chain = orr_pg_next_number(&in);
    row.piece = orr_pg_next_bytes(&in);
    return row;
}

/* The first record that the caller lacks. */
static uint64_t wanted(const log_reading *reading)
{
    return ORR_MAX(reading->known, reading->last) + 1;
}

/* Adds the records of a whole batch, but for those that the caller has. */
static orr_status take_batch(log_reading *reading, const log_row *row)
{
    orr_bytes *records = reading->records;
    orr_byte_reader in = {reading->batch.items, reading->batch.count, false};
    uint64_t record = row->first;
    for (; in.left > 0; record++) {
        const size_t before = records->count;
        ORR_TRY(orr_chain_take(&reading->shared->fetched, &in, records));
        records->count = record >= wanted(reading) ? records->count : before;
    }
    return record == row->last + 1
               ? ORR_OK
               : ORR_FAIL(ORR_CORRUPT, "its row in PostgreSQL has other records than it says");
}

static orr_status end_batch(log_reading *reading, const log_row *row)
{
    orr_zone_shared *shared = reading->shared;
    const size_t before = reading->records->count;
    if (row->chain == row->first) {
        orr_chain_start(&shared->fetched, row->chain);
    }
    const orr_status status = take_batch(reading, row);
    if (status != ORR_OK) {
        reading->records->count = before;
        orr_chain_start(&shared->fetched, 0);
        return status;
    }
    reading->last = shared->fetched_record = row->last;
    reading->parts = reading->batch.count = 0;
    return ORR_OK;
}

static orr_status take_part(log_reading *reading, const log_row *row)
{
    if (row->first > reading->last + 1 || row->part != reading->parts ||
        (row->part > 0 && row->last != reading->batch_end)) {
        return explain_gap(reading->shared, false, wanted(reading));
    }
    reading->batch_end = row->last;
    reading->parts++;
    orr_status status = orr_piece_open(&reading->shared->packer, row->piece,
                                       orr_piece_seed(row->last, row->part), &reading->batch);
    status = status == ORR_OK && reading->parts == row->parts ? end_batch(reading, row) : status;
    return status == ORR_OK
               ? ORR_OK
               : ORR_FAIL(status, "record %" PRIu64 ": %s", reading->last + 1, orr_error_message());
}

/* Whether the row comes next, but needs batches of its chain that have not been read here. */
static bool is_in_mid_chain(const log_reading *reading, const log_row *row)
{
    const orr_zone_shared *shared = reading->shared;
    return row->first <= reading->last + 1 && row->chain != row->first &&
           (row->chain != shared->fetched.first || row->first != shared->fetched_record + 1);
}

static orr_status go_back(log_reading *reading, const log_row *row)
{
    if (reading->has_gone_back || row->chain == 0 || row->chain > row->first) {
        return ORR_FAIL(ORR_CORRUPT,
                        "record %" PRIu64
                        ": its row in PostgreSQL is not of the chain that it says",
                        row->first);
    }
    reading->has_gone_back = true;
    reading->known = wanted(reading) - 1;
    reading->last = row->chain - 1;
    reading->parts = reading->batch.count = 0;
    return ORR_OK;
}

static orr_status read_rows(log_reading *reading)
{
    orr_zone_shared *shared = reading->shared;
    const bool is_in_batch = reading->parts > 0;
    ORR_TRY(ORR_PG_RUN(&shared->pg, read_log, orr_pg_number(shared->row.lineage),
                       orr_pg_number(is_in_batch ? reading->batch_end : reading->last),
                       orr_pg_number(is_in_batch ? reading->parts - 1 : INT32_MAX),
                       orr_pg_number(shared->row.head.record)));
    const int rows = orr_pg_rows(&shared->pg);
    for (int number = 0; number < rows; number++) {
        const log_row row = read_row(&shared->pg, number);
        if (is_in_mid_chain(reading, &row)) {
            return go_back(reading, &row);
        }
        ORR_TRY(take_part(reading, &row));
    }
    return rows > 0 ? ORR_OK : explain_gap(shared, false, wanted(reading));
}

orr_status orr_download_records(orr_zone_shared *shared, uint64_t *last, orr_bytes *records)
{
    log_reading reading = {shared, records, .known = *last, .last = *last};
    orr_status status = ORR_OK;
    ORR_VEC_RECYCLE(records, KEPT_BYTES);
    while (status == ORR_OK && records->count == 0) {
        status = read_rows(&reading);
    }
    ORR_VEC_FREE(&reading.batch);
    /* What came before a failure is good, and the next call meets the failure first. */
    *last = wanted(&reading) - 1;
    if (records->count == 0 && status == ORR_CORRUPT && *last < shared->row.checkpoint_record) {
        return ORR_FAIL(ORR_GONE, "%s; open the zone again, to start from the checkpoint after it",
                        orr_error_message());
    }
    return records->count > 0 ? ORR_OK : status;
}
