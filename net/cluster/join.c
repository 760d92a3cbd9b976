#include "net/cluster/join.h"

#include "net/cluster/download.h"
#include "net/cluster/tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define STALE "stale"

/* Each is lost only to another process, or to a checkpoint that is newer than the last one. */
enum { MOST_SETBACKS = 20 };

typedef struct joining {
    orr_zone_shared *shared;
    const orr_options *options;
    orr_joined *joined;
    orr_membership member; /* Zeroed unless it speaks of the world that is open. */
    bool is_downloaded;
    bool is_done;
} joining;

/* The folder's world */

static orr_status open_folder(joining *join, const char *subfolder, uint32_t flags)
{
    const orr_home_path path = orr_home_find(&join->shared->home, subfolder, NULL);
    orr_options options = *join->options;
    options.flags |= flags;
    return orr_open(path.text, &options, &join->shared->db);
}

static orr_status open_world(joining *join)
{
    return open_folder(join, ORR_WORLD, ORR_OPEN_FOLLOW);
}

static orr_status close_world(joining *join)
{
    orr_db *db = join->shared->db;
    join->shared->db = NULL;
    join->member = (orr_membership){0};
    return orr_close(db);
}

static orr_status find_world(joining *join)
{
    orr_zone_shared *shared = join->shared;
    if (!orr_home_has(&shared->home, ORR_WORLD "/data.mdb")) {
        return ORR_OK;
    }
    ORR_TRY(open_world(join));
    ORR_TRY(orr_home_read(&shared->home, &join->member));
    const orr_position own = orr_shared_position(shared);
    if (memcmp(join->member.timeline, own.timeline, sizeof own.timeline) != 0) {
        join->member = (orr_membership){0};
    } else if (strcmp(join->member.zone.text, shared->name.text) != 0) {
        return ORR_FAIL(ORR_DIVERGED, "%s is the folder of the zone \"%s\", not of \"%s\"",
                        shared->home.folder.text, join->member.zone.text, shared->name.text);
    }
    return ORR_OK;
}

/* A world that is made or loaded here is enrolled before it is in place. After a crash it would
 * otherwise pass for one that the caller had put there. */
static orr_status make_world(joining *join)
{
    const orr_home *home = &join->shared->home;
    ORR_TRY(orr_home_clear(home, ORR_INCOMING));
    ORR_TRY(open_folder(join, ORR_INCOMING, ORR_OPEN_CREATE));
    ORR_TRY(orr_shared_enrol(join->shared, true));
    ORR_TRY(close_world(join));
    ORR_TRY(orr_home_move(home, ORR_INCOMING, ORR_WORLD));
    return open_world(join);
}

static orr_status set_aside(joining *join, uint64_t shipped, uint64_t last)
{
    const orr_zone_shared *shared = join->shared;
    orr_name name;
    unsigned number = 0;
    do {
        snprintf(name.text, sizeof name.text, "aside-%u", ++number);
    } while (orr_home_has(&shared->home, name.text));
    ORR_TRY(orr_home_move(&shared->home, ORR_WORLD, name.text));
    const orr_home_path path = orr_home_find(&shared->home, name.text, NULL);
    if (shipped > 0 && last > shipped) {
        orr_log(&shared->logger, ORR_LOG_WARNING,
                "zone %s has gone on without commits %" PRIu64 " to %" PRIu64
                ", which were never shipped; they are set aside in %s",
                shared->name.text, shipped + 1, last, path.text);
    } else {
        orr_log(&shared->logger, ORR_LOG_WARNING,
                "zone %s has gone on from another history than this folder's, which is set aside "
                "in %s",
                shared->name.text, path.text);
    }
    return ORR_OK;
}

/* Makes way for the zone's checkpoint. A world that may have commits of its own, or whose timeline
 * was replaced, is kept for good; of those that are merely out of date, only the last is. */
static orr_status retire_world(joining *join, orr_status reason, bool is_foreign)
{
    orr_zone_shared *shared = join->shared;
    const uint64_t last = orr_shared_position(shared).sequence;
    const bool was_writers = join->member.holder != 0;
    const bool was_standbys = !was_writers && join->member.zone.text[0] != '\0';
    uint64_t shipped = 0;
    ORR_TRY(was_writers ? orr_lease_last_sequence(&shared->pg, join->member.epoch, &shipped)
                        : ORR_OK);
    ORR_TRY(close_world(join));
    if (is_foreign || (was_writers ? last > shipped : !(was_standbys && reason == ORR_GONE))) {
        return set_aside(join, shipped, last);
    }
    orr_log(&shared->logger, ORR_LOG_INFO,
            "zone %s has gone on without this folder's world, which has no commit of its own, and "
            "is kept as " STALE " until the next",
            shared->name.text);
    ORR_TRY(orr_home_clear(&shared->home, STALE));
    return orr_home_move(&shared->home, ORR_WORLD, STALE);
}

static orr_status load_world(joining *join)
{
    ORR_TRY(orr_shared_enrol(join->shared, false));
    ORR_TRY(orr_download_world(join->shared));
    join->is_downloaded = true;
    ORR_TRY(open_world(join));
    return orr_home_read(&join->shared->home, &join->member);
}

static orr_status apply_all(orr_db *db, const orr_bytes *records)
{
    for (orr_byte_reader in = {records->items, records->count, false}; in.left > 0;) {
        const orr_byte_reader record = orr_take_shipped(&in);
        ORR_TRY(orr_apply(db, record.at, record.left, NULL, NULL));
    }
    return ORR_OK;
}

static orr_status catch_up(orr_zone_shared *shared)
{
    orr_bytes records = {0};
    orr_status status = ORR_OK;
    for (uint64_t last = orr_shared_position(shared).record;
         status == ORR_OK && last < shared->row.head.record;) {
        status = orr_download_records(shared, &last, &records);
        status = status == ORR_OK ? apply_all(shared->db, &records) : status;
    }
    ORR_VEC_FREE(&records);
    ORR_TRY(status);
    const orr_position own = orr_shared_position(shared);
    return orr_is_same_position(&own, &shared->row.head)
               ? ORR_OK
               : ORR_FAIL(ORR_DIVERGED, "the log in PostgreSQL does not lead to its own head");
}

/* The lease */

/* Whether nobody has been the writer since this folder's last process, whose lock we now have. */
static bool is_own_lease(const joining *join)
{
    const uint64_t holder = join->shared->row.holder;
    return holder != 0 && (holder == join->member.holder || holder == join->member.claimant) &&
           !(join->shared->desc.flags & ORR_ZONE_FOLLOW_ONLY);
}

static orr_status claim(joining *join, bool is_foreign)
{
    orr_zone_shared *shared = join->shared;
    /* If this opening never learns that it has won, the next must, or it would lose the backlog. */
    if (is_own_lease(join)) {
        join->member.holder = shared->row.holder;
        join->member.claimant = shared->claimant.holder;
        ORR_TRY(orr_home_write(&shared->home, &join->member));
    }
    ORR_TRY(orr_lease_claim(&shared->pg, &shared->claimant, join->member.holder, &shared->row));
    *join->joined = (orr_joined){true, is_foreign, 0};
    join->is_done = true;
    return shared->db == NULL ? make_world(join) : ORR_OK;
}

/* For a zone that has no checkpoint yet. */
static orr_status found_zone(joining *join)
{
    orr_zone_shared *shared = join->shared;
    const bool is_free = orr_lease_is_free(&shared->row);
    if (is_own_lease(join) || (is_free && (shared->desc.flags & ORR_ZONE_CREATE))) {
        return claim(join, true);
    }
    if (is_free && shared->row.epoch > 0) {
        return ORR_FAIL(
            ORR_NOT_FOUND,
            "the zone \"%s\" has no world: its first writer ended before it shipped one",
            shared->name.text);
    }
    if (is_free && -shared->row.lease_left > shared->claimant.lease) {
        return ORR_FAIL(ORR_NOT_FOUND, "the zone \"%s\" has never had a writer", shared->name.text);
    }
    orr_shared_rest(shared, orr_look_seconds(shared));
    return ORR_OK;
}

static orr_status replace_world(joining *join)
{
    const orr_zone_shared *shared = join->shared;
    if (!(shared->desc.flags & ORR_ZONE_REPLACE)) {
        return ORR_FAIL(
            ORR_DIVERGED,
            "%s holds another database than the zone \"%s\", or another timeline of it; "
            "give another folder, or ORR_ZONE_REPLACE",
            shared->home.folder.text, shared->name.text);
    }
    if (!orr_lease_is_free(&shared->row)) {
        join->is_done = true;
        return ORR_FAIL(ORR_BUSY, "the zone \"%s\" cannot be replaced while %s is its writer",
                        shared->name.text, shared->row.process.text);
    }
    return claim(join, true);
}

/* For a world that was the last writer's. Its log may no longer go back to the head, but nobody
 * else has written since it did. */
static orr_status has_backlog(const orr_zone_shared *shared, bool *has)
{
    orr_feed *feed = NULL;
    const orr_status status = orr_shared_position(shared).record > shared->row.head.record
                                  ? orr_feed_open(shared->db, &shared->row.head, &feed)
                                  : ORR_DIVERGED;
    orr_feed_close(feed);
    *has = status == ORR_OK || status == ORR_GONE;
    return *has || status == ORR_DIVERGED ? ORR_OK : status;
}

/* For a world that is at the head. One that has stepped down leaves the lease to a standby. */
static orr_status choose_role(joining *join)
{
    orr_zone_shared *shared = join->shared;
    const bool is_own = is_own_lease(join);
    bool has_heir = false;
    ORR_TRY(is_own && shared->row.is_released ? orr_lease_has_heir(&shared->pg, &has_heir)
                                              : ORR_OK);
    if ((is_own || shared->row.is_released) && !has_heir &&
        !(shared->desc.flags & ORR_ZONE_FOLLOW_ONLY)) {
        return claim(join, false);
    }
    join->is_done = true;
    join->joined->forerunner = join->member.holder;
    return orr_shared_enrol(shared, false);
}

static orr_status follow(joining *join)
{
    orr_zone_shared *shared = join->shared;
    ORR_TRY(shared->db == NULL ? load_world(join) : ORR_OK);
    const orr_status status = catch_up(shared);
    if (status == ORR_DIVERGED && join->is_downloaded) {
        return ORR_FAIL(ORR_CORRUPT, "the log in PostgreSQL does not follow its checkpoint: %s",
                        orr_error_message());
    }
    if (status == ORR_GONE || status == ORR_DIVERGED) {
        ORR_TRY(retire_world(join, status, false));
        return ORR_FAIL(ORR_GONE, "PostgreSQL prunes the log faster than this process loads it");
    }
    ORR_TRY(status);
    join->is_downloaded = false;
    return choose_role(join);
}

static orr_status try_joining(joining *join)
{
    orr_zone_shared *shared = join->shared;
    ORR_TRY(orr_lease_look(&shared->pg, &shared->row));
    if (join->member.identity != shared->row.identity) {
        join->member = (orr_membership){0};
    }
    if (shared->row.lineage == 0) {
        return found_zone(join);
    }
    if (shared->db == NULL) {
        return follow(join);
    }
    const orr_position own = orr_shared_position(shared);
    const bool is_member = join->member.zone.text[0] != '\0';
    const bool is_foreign =
        memcmp(own.timeline, shared->row.head.timeline, sizeof own.timeline) != 0;
    if (!is_member && (is_foreign || (shared->desc.flags & ORR_ZONE_REPLACE))) {
        return replace_world(join);
    }
    /* Its own and foreign, it is a replacement that was cut short. */
    bool is_ahead = is_foreign && is_own_lease(join);
    ORR_TRY(!is_foreign && is_own_lease(join) ? has_backlog(shared, &is_ahead) : ORR_OK);
    if (is_ahead) {
        return claim(join, is_foreign);
    }
    return is_foreign ? retire_world(join, ORR_DIVERGED, true) : follow(join);
}

static orr_status find_zone(orr_zone_shared *shared)
{
    orr_pg *pg = &shared->pg;
    orr_status status = orr_tables_check(pg);
    status = status == ORR_OK ? orr_lease_find_zone(pg, shared->name.text) : status;
    if (status != ORR_NOT_FOUND || !(shared->desc.flags & ORR_ZONE_CREATE)) {
        return status;
    }
    ORR_TRY(orr_tables_add_zone(pg, shared->name.text));
    return orr_lease_find_zone(pg, shared->name.text);
}

static orr_status join_zone(joining *join)
{
    ORR_TRY(find_world(join));
    ORR_TRY(find_zone(join->shared));
    for (size_t setbacks = 0; !join->is_done;) {
        const orr_status status = try_joining(join);
        const bool is_setback = status == ORR_CONFLICT || status == ORR_GONE || status == ORR_BUSY;
        ORR_TRY(is_setback && !join->is_done && ++setbacks < MOST_SETBACKS ? ORR_OK : status);
    }
    const orr_zone_shared *shared = join->shared;
    if ((shared->desc.flags & ORR_ZONE_REPLACE) && !join->joined->is_foreign) {
        orr_log(&shared->logger, ORR_LOG_WARNING,
                "the world of zone %s was not replaced, since %s had none that is new to the zone; "
                "to go back to a backup, put that in a new folder",
                shared->name.text, shared->home.folder.text);
    }
    return ORR_OK;
}

orr_status orr_join_zone(orr_zone_shared *shared, const orr_options *options, orr_joined *joined)
{
    joining join = {shared, options, .joined = joined};
    int lock;
    *joined = (orr_joined){0};
    ORR_TRY(orr_home_lock(&shared->home, &lock));
    const orr_status status = join_zone(&join);
    close(lock);
    return status;
}
