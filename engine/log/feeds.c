#include "engine/log/feeds.h"

#include "base/callback.h"
#include "base/cpu.h"
#include "base/sized.h"
#include "base/thread.h"
#include "storage/disk/folder.h"

#include <inttypes.h>

#define LONGEST_WAIT 60.0 /* In one go, which keeps a clock's arithmetic away from infinity. */

enum { KEPT_BYTES = 1 << 20 };

typedef struct orr_subscriber {
    orr_feeds *owner;
    struct orr_subscriber *next;
    orr_handle *handle;
    orr_store *store;
    orr_cursor cursor;
    orr_bytes wrapped;
    orr_bytes foreseen;
} orr_subscriber;

static void free_subscriber(orr_subscriber *subscriber)
{
    orr_cursor_free(&subscriber->cursor);
    ORR_VEC_FREE(&subscriber->foreseen);
    ORR_VEC_FREE(&subscriber->wrapped);
    orr_free(subscriber);
}

/* A copy that no writer has opened has no log yet, and then only its data file knows the position.
 */
static orr_status find_place(orr_cursor *cursor)
{
    const orr_status status = orr_cursor_seek(cursor);
    if (status != ORR_GONE) {
        return status;
    }
    orr_failure gone = {0};
    orr_head head;
    orr_failure_keep(&gone, status);
    ORR_TRY(orr_data_file_head(cursor->heap, cursor->folder, ORR_DATA_FILE, &head));
    if (head.last.position.record > cursor->position.record) {
        return orr_failure_raise(&gone);
    }
    if (!orr_position_equal(&head.last.position, &cursor->position)) {
        return ORR_FAIL(ORR_DIVERGED,
                        "record %" PRIu64
                        " is not of the history of %s: start again from a new copy",
                        cursor->position.record, cursor->folder);
    }
    cursor->lacks_log = true;
    return orr_cursor_seek(cursor);
}

orr_status orr_feeds_open(orr_feeds *feeds, orr_store *store, const uint8_t uuid[ORR_UUID_SIZE],
                          const orr_position *after, orr_feed **feed)
{
    orr_subscriber *made = ORR_NEW(feeds->heap, orr_subscriber);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->owner = feeds;
    made->store = store;
    orr_cursor_init(&made->cursor, feeds->heap, store->folder.text, uuid, after);
    orr_status status = find_place(&made->cursor);
    pthread_mutex_lock(&feeds->mutex);
    status = status == ORR_OK ? orr_handle_open(feeds->heap, &feeds->handles, made, &made->handle)
                              : status;
    if (status == ORR_OK) {
        made->next = feeds->first;
        feeds->first = made;
        *feed = (orr_feed *)made->handle;
    }
    pthread_mutex_unlock(&feeds->mutex);
    if (status != ORR_OK) {
        free_subscriber(made);
    }
    return status;
}

static orr_status await_record(orr_subscriber *subscriber, double seconds,
                               orr_stored_record *record)
{
    orr_cursor *cursor = &subscriber->cursor;
    ORR_TRY(orr_cursor_peek(cursor, record));
    for (const double until = orr_now() + seconds; record->kind == 0;) {
        orr_cursor_look(cursor);
        ORR_TRY(orr_cursor_peek(cursor, record));
        const double now = orr_now();
        if (record->kind != 0 || now >= until) {
            break;
        }
        if (subscriber->store->is_started) {
            orr_writer_watch(&subscriber->store->writer, cursor->position.record,
                             ORR_MIN(until, now + LONGEST_WAIT));
        } else {
            orr_nap();
        }
    }
    return ORR_OK;
}

/* Starts a call that gives a record. */
static orr_status resolve(orr_feed *feed, const char *call, const orr_log_record *record,
                          orr_subscriber **subscriber)
{
    *subscriber = orr_handle_object(feed, call, "feed");
    if (*subscriber == NULL) {
        return ORR_INVALID;
    }
    if (record == NULL) {
        return ORR_FAIL(ORR_INVALID, "%s: `record` is NULL", call);
    }
    ORR_TRY(orr_sized_check(record, "orr_log_record"));
    return orr_refuse_in_hook((*subscriber)->cursor.heap, call);
}

/* `stored` follows `before`, or has no kind. */
static orr_status give(orr_subscriber *subscriber, const orr_position *before,
                       const orr_stored_record *stored, orr_log_record *record)
{
    orr_log_record ours = ORR_INIT(orr_log_record, .position = *before, .note = "");
    if (stored->kind == 0) {
        ORR_VEC_RECYCLE(&subscriber->wrapped, KEPT_BYTES);
    } else {
        ORR_TRY(orr_record_wrap(subscriber->cursor.heap, stored, before->checksum,
                                &subscriber->wrapped));
        ours = orr_record_describe_stored(stored);
        ours.bytes = subscriber->wrapped.items;
        ours.size = subscriber->wrapped.count;
    }
    return ORR_SIZED_WRITE(orr_log_record, record, &ours);
}

orr_status orr_feed_next(orr_feed *feed, double seconds, orr_log_record *record)
{
    orr_subscriber *subscriber;
    orr_stored_record stored;
    ORR_TRY(resolve(feed, __func__, record, &subscriber));
    if (!(seconds >= 0)) {
        return ORR_FAIL(ORR_INVALID, "seconds is %g; give 0 or more", seconds);
    }
    ORR_TRY(await_record(subscriber, seconds, &stored));
    ORR_TRY(give(subscriber, &subscriber->cursor.position, &stored, record));
    if (stored.kind != 0) {
        orr_cursor_take(&subscriber->cursor, &stored);
    }
    return ORR_OK;
}

orr_status orr_feed_foresee(orr_feed *feed, const orr_position *after, orr_log_record *record)
{
    orr_subscriber *subscriber;
    orr_stored_record stored = {0};
    ORR_TRY(resolve(feed, __func__, record, &subscriber));
    ORR_REQUIRE(after);
    if (!subscriber->store->is_started) {
        return ORR_FAIL(ORR_READ_ONLY, "only a handle that writes to its folder has a queue");
    }
    const orr_position before = *after;
    orr_bytes *bytes = &subscriber->foreseen;
    ORR_TRY(orr_writer_copy_queued(&subscriber->store->writer, &before, bytes));
    if (orr_record_take(&(orr_byte_reader){bytes->items, bytes->count, false}, &stored)) {
        stored.position = before;
        orr_position_advance(&stored.position, &stored);
    }
    return give(subscriber, &before, &stored, record);
}

void orr_feed_close(orr_feed *feed)
{
    if (!orr_handle_is_live(feed)) {
        return;
    }
    orr_subscriber *subscriber = orr_handle_object(feed, __func__, "feed");
    orr_feeds *feeds = subscriber->owner;
    pthread_mutex_lock(&feeds->mutex);
    orr_subscriber **link = &feeds->first;
    while (*link != subscriber) {
        link = &(*link)->next;
    }
    *link = subscriber->next;
    orr_handle_close(&feeds->handles, &subscriber->handle);
    pthread_mutex_unlock(&feeds->mutex);
    free_subscriber(subscriber);
}

void orr_feeds_free(orr_feeds *feeds)
{
    for (orr_subscriber *next; feeds->first != NULL; feeds->first = next) {
        next = feeds->first->next;
        free_subscriber(feeds->first);
    }
    orr_handle_table_free(&feeds->handles);
    pthread_mutex_destroy(&feeds->mutex);
}
