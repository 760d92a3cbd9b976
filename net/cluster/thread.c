/* The loop of a zone's thread: connecting, and what becomes of each failure. */
#include "base/thread.h"
#include "net/cluster/tables.h"
#include "net/cluster/zone.h"

static bool is_passing(orr_status status)
{
    return status == ORR_UNREACHABLE || status == ORR_DENIED || status == ORR_FULL ||
           status == ORR_BUSY || status == ORR_CONFLICT || status == ORR_NO_MEMORY;
}

static orr_status reconnect(orr_pg *pg)
{
    ORR_TRY(orr_pg_connect(pg));
    const orr_status status = orr_tables_check(pg);
    if (status != ORR_OK) {
        orr_pg_close(pg);
    }
    return status;
}

/* Ends the zone for a failure on this machine, and lets a standby have it at once. */
static void fail_here(orr_zone *zone, orr_status status)
{
    orr_failure failure = {0};
    orr_failure_keep(&failure, status);
    if (zone->has_lease) {
        orr_shipper_give_up(&zone->shipper);
    }
    orr_shared_end(&zone->shared, orr_failure_raise(&failure));
}

static orr_status take_step(orr_zone *zone)
{
    orr_zone_shared *shared = &zone->shared;
    ORR_TRY(shared->pg.connection == NULL ? reconnect(&shared->pg) : ORR_OK);
    if (zone->has_lease) {
        return orr_shipper_step(&zone->shipper);
    }
    ORR_TRY(orr_standby_step(&zone->standby, &zone->has_lease));
    const orr_status status =
        zone->has_lease ? orr_shipper_begin(&zone->shipper, shared, &zone->mail.bag, false)
                        : ORR_OK;
    if (status != ORR_OK) {
        fail_here(zone, status);
    }
    return ORR_OK;
}

/* Both of these only spare others a wait, so a failure does not matter. */
static void leave(orr_zone *zone)
{
    orr_zone_shared *shared = &zone->shared;
    orr_shared_lock(shared);
    const bool was_writer = shared->was_writer;
    orr_shared_unlock(shared);
    if (zone->has_lease && !was_writer) {
        (void)orr_lease_release(&shared->pg, &shared->row, false);
    } else if (!zone->has_lease && zone->standby.next_report > 0) {
        (void)orr_lease_withdraw(&shared->pg, &shared->claimant);
    }
    orr_pg_close(&shared->pg);
}

static void *run(void *argument)
{
    orr_zone *zone = argument;
    orr_zone_shared *shared = &zone->shared;
    double pause = 0;
    while (orr_shared_rest(shared, pause)) {
        const orr_status health = orr_health(shared->db);
        const orr_status status = health != ORR_OK ? health : take_step(zone);
        if (status == ORR_LEASE_LOST || status == ORR_NEWER_FORMAT) {
            orr_shared_end(shared, status);
        } else if (health != ORR_OK || (status != ORR_OK && !is_passing(status))) {
            fail_here(zone, status);
        } else if (status != ORR_CONFLICT) {
            orr_shared_note(shared, status);
        }
        /* At once the first time, and then never so seldom that a standby's wait could run out. */
        pause = status == ORR_OK ? 0 : ORR_MIN(2 * pause + 0.001, shared->claimant.lease / 8);
    }
    leave(zone);
    return NULL;
}

orr_status orr_zone_start_thread(orr_zone *zone)
{
    ORR_TRY(orr_thread_start(&zone->thread, "orrery-zone", run, zone));
    zone->has_thread = true;
    return ORR_OK;
}

void orr_zone_stop_thread(orr_zone *zone)
{
    orr_shared_lock(&zone->shared);
    zone->shared.is_stopping = true;
    orr_shared_tell_thread(&zone->shared);
    if (zone->has_thread) {
        pthread_join(zone->thread, NULL);
    } else {
        leave(zone);
    }
    zone->has_thread = false;
    orr_shipper_free(&zone->shipper);
}
