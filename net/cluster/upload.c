#include "net/cluster/upload.h"

#include "base/thread.h"

#include <dirent.h>
#include <errno.h>
#include <sys/resource.h>

/* A commit that is waited for may queue behind one of these. */
enum { PART_BYTES = 1 << 20 };
enum { NICENESS = 10 };

static orr_status list_file(orr_upload *upload, const char *text)
{
    orr_name name;
    ORR_TRY(orr_name_take(&name, text, "a file's name"));
    return ORR_VEC_APPEND(upload->shared->heap, &upload->files, name);
}

static orr_status list_files(orr_upload *upload, const char *path)
{
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return orr_fail_system(errno, "could not list %s", path);
    }
    orr_status status = ORR_OK;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream. */
    for (const struct dirent *entry; status == ORR_OK && (errno = 0, entry = readdir(folder));) {
        status = entry->d_name[0] != '.' ? list_file(upload, entry->d_name) : ORR_OK;
    }
    if (status == ORR_OK && errno != 0) {
        status = orr_fail_system(errno, "could not list %s", path);
    }
    closedir(folder);
    return status;
}

static orr_status make_copy(orr_upload *upload)
{
    const orr_zone_shared *shared = upload->shared;
    const orr_home_path path = orr_home_find(&shared->home, ORR_OUTGOING, NULL);
    ORR_TRY(orr_home_clear(&shared->home, ORR_OUTGOING));
    ORR_TRY(orr_feed_open(shared->db, NULL, &upload->hold));
    ORR_TRY(orr_seed_follower(shared->db, path.text, &upload->position));
    return list_files(upload, path.text);
}

static void *run_copier(void *argument)
{
    orr_upload *upload = argument;
    /* So that it takes no core from a tick. On Linux this is the thread's alone. */
    setpriority(PRIO_PROCESS, 0, ORR_MIN(getpriority(PRIO_PROCESS, 0) + NICENESS, 19));
    orr_failure_keep(&upload->failure, make_copy(upload));
    upload->has_copied = true;
    return NULL;
}

/* An unfinished checkpoint has had its shelf emptied, and the records there since are needed. */
static const char turn_shelf[] =
    "DO $$ DECLARE was integer; BEGIN"
    " SELECT shelf INTO was FROM zones WHERE id = # AND checkpoint_shelf <> ^"
    "  AND turn = current_setting('orrery.turn')::bigint FOR UPDATE;"
    " IF NOT FOUND THEN RAISE serialization_failure; END IF;"
    " TRUNCATE checkpoint_#_^;"
    " IF was <> ^ THEN"
    "  TRUNCATE log_#_^; UPDATE zones SET shelf = ^, shelf_bytes = 0 WHERE id = #;"
    " END IF; END $$";

/* A standby that froze while it read would keep the shelf for ever. Others, such as pg_dump, are
 * waited for. */
static const char evict_readers[] =
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid IN (SELECT pid FROM pg_locks"
    "  WHERE relation IN ('log_#_^'::regclass, 'checkpoint_#_^'::regclass))"
    " AND datname = current_database() AND application_name = current_setting('application_name')"
    " AND xact_start < clock_timestamp() - (SELECT lease FROM zones WHERE id = #)";

orr_status orr_upload_start(orr_upload *upload)
{
    orr_zone_shared *shared = upload->shared;
    orr_zone_row *row = &shared->row;
    const int64_t shelf = 1 - row->checkpoint_shelf;
    ORR_TRY(orr_pg_set(&shared->pg, "turn", orr_pg_number(row->turn)));
    const orr_status status = orr_pg_script(&shared->pg, turn_shelf, shelf);
    if (status == ORR_BUSY) {
        ORR_TRY(orr_pg_run(&shared->pg, evict_readers, shelf, NULL, 0));
        return ORR_FAIL(ORR_CANCELLED, "another session of PostgreSQL is reading the older shelf");
    }
    ORR_TRY(status);
    row->shelf_bytes = row->shelf == shelf ? row->shelf_bytes : 0;
    row->shelf = shelf;
    *upload = (orr_upload){shared, .number = row->checkpoint_number + 1};
    if (orr_thread_start(&upload->copier, "orrery-copy", run_copier, upload) != ORR_OK) {
        return ORR_CANCELLED;
    }
    upload->step = ORR_UPLOAD_COPYING;
    return ORR_OK;
}

void orr_upload_end(orr_upload *upload)
{
    if (upload->step == ORR_UPLOAD_IDLE) {
        return;
    }
    if (upload->step == ORR_UPLOAD_COPYING) {
        pthread_join(upload->copier, NULL);
    }
    orr_feed_close(upload->hold);
    ORR_VEC_FREE(&upload->files);
    ORR_VEC_FREE(&upload->buffer);
    /* What stays is removed before the next copy. */
    orr_home_clear(&upload->shared->home, ORR_OUTGOING);
    upload->step = ORR_UPLOAD_IDLE;
}

/* Ends it, and keeps the thread's message. */
static orr_status abandon(orr_upload *upload, orr_status status)
{
    orr_failure first = {0};
    orr_failure_keep(&first, status);
    orr_upload_end(upload);
    return orr_failure_raise(&first);
}

/* Follows a statement of a checkpoint's. If that was refused, PostgreSQL may have lost parts. */
static orr_status check(orr_upload *upload, orr_status status)
{
    status = orr_lease_check(&upload->shared->pg, status);
    return status == ORR_CONFLICT ? abandon(upload, status) : status;
}

#define ON_NEW_SHELF ORR_IN_TURN " AND shelf = ^ AND checkpoint_shelf <> ^"

static const char put_part[] =
    "WITH z AS (UPDATE zones SET" ORR_RENEWED ON_NEW_SHELF " RETURNING id),"
    " put AS (INSERT INTO checkpoint_#_^ SELECT $3, $4, $5, $6 FROM z ON CONFLICT DO NOTHING)"
    " SELECT id FROM z";

static orr_status read_part(orr_upload *upload, size_t *size)
{
    orr_zone_shared *shared = upload->shared;
    const orr_home_path path =
        orr_home_find(&shared->home, ORR_OUTGOING, upload->files.items[upload->file].text);
    *size = PART_BYTES;
    ORR_TRY(ORR_VEC_RESERVE(shared->heap, &upload->buffer, PART_BYTES));
    ORR_TRY(orr_home_read_at(&path, upload->offset, upload->buffer.items, size));
    return orr_piece_make(&shared->packer, upload->buffer.items, *size,
                          orr_piece_seed(upload->number, upload->parts));
}

static orr_status send_part(orr_upload *upload)
{
    orr_zone_shared *shared = upload->shared;
    const orr_bytes *piece = &shared->packer.piece;
    size_t size;
    if (read_part(upload, &size) != ORR_OK) {
        return abandon(upload, ORR_CANCELLED);
    }
    ORR_TRY(check(upload,
                  ORR_PG_RUN_ON(&shared->pg, put_part, shared->row.shelf, ORR_TURN_OF(&shared->row),
                                orr_pg_number(upload->number), orr_pg_number(upload->parts),
                                orr_pg_text(upload->files.items[upload->file].text),
                                orr_pg_bytes(piece->items, piece->count))));
    upload->parts++;
    upload->bytes += size;
    upload->stored_bytes += piece->count;
    upload->offset = size == PART_BYTES ? upload->offset + size : 0;
    upload->file += size < PART_BYTES;
    upload->step = upload->file < upload->files.count ? ORR_UPLOAD_SENDING : ORR_UPLOAD_SENT;
    return ORR_OK;
}

orr_status orr_upload_go_on(orr_upload *upload)
{
    if (upload->step == ORR_UPLOAD_COPYING && upload->has_copied) {
        if (orr_failure_raise(&upload->failure) != ORR_OK) {
            return abandon(upload, ORR_CANCELLED);
        }
        pthread_join(upload->copier, NULL);
        upload->step = ORR_UPLOAD_SENDING;
    }
    return upload->step == ORR_UPLOAD_SENDING ? send_part(upload) : ORR_OK;
}

#define PUBLISHED                                                                                  \
    "UPDATE zones SET" ORR_RENEWED ", checkpoint_shelf = ^, checkpoint_number = $3,"               \
    " checkpoint_record = $4, checkpoint_parts = $5, checkpoint_bytes = $6"
#define IS_WHOLE ON_NEW_SHELF " AND (SELECT count(*) FROM checkpoint_#_^ WHERE number = $3) = $5"

static const char publish[] = PUBLISHED IS_WHOLE " AND head_record >= $4 RETURNING id";

/* The marks of another world's parcels would be taken for those of this one's. */
static const char publish_as_head[] =
    "WITH z AS (" PUBLISHED ", lineage = lineage + 1, head = $7, head_record = $4,"
    "  head_sequence = $8, written_record = $4" IS_WHOLE " RETURNING id),"
    " unmarked AS (DELETE FROM posted USING z WHERE zone = z.id AND $9 <> 0)"
    " SELECT id FROM z";

orr_status orr_upload_publish(orr_upload *upload, bool replaces_log, bool is_foreign)
{
    orr_zone_shared *shared = upload->shared;
    const orr_position *position = &upload->position;
    const orr_pg_value values[] = {
        ORR_TURN_OF(&shared->row),         orr_pg_number(upload->number),
        orr_pg_number(position->record),   orr_pg_number(upload->parts),
        orr_pg_number(upload->bytes),      orr_pg_bytes(position, sizeof *position),
        orr_pg_number(position->sequence), orr_pg_number(is_foreign)};
    return check(upload, orr_pg_run(&shared->pg, replaces_log ? publish_as_head : publish,
                                    shared->row.shelf, values, replaces_log ? 9 : 6));
}
