/* Opening and closing a zone, and wiring its parts together. */
#include "base/sized.h"
#include "base/thread.h"
#include "base/utf8.h"
#include "base/uuid.h"
#include "net/cluster/join.h"
#include "net/cluster/zone.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

static orr_status name_process(orr_claimant *claimant, const char *given)
{
    char host[HOST_NAME_MAX + 1] = {0};
    char text[sizeof(orr_name)];
    uint8_t random[ORR_UUID_SIZE];
    gethostname(host, sizeof host - 1);
    snprintf(text, sizeof text, "%.*s:%d", (int)orr_utf8_length((const uint8_t *)host, 48), host,
             (int)getpid());
    ORR_TRY(orr_uuid_generate(random));
    memcpy(&claimant->holder, random, sizeof claimant->holder);
    return orr_name_take(&claimant->process, given != NULL ? given : text, "a process's name");
}

static orr_status read_desc(orr_zone_desc *desc, const orr_zone_desc *theirs, orr_options *options)
{
    ORR_TRY(ORR_SIZED_READ(orr_zone_desc, desc, theirs));
    ORR_TRY(ORR_SIZED_READ(orr_options, options, desc->options));
    options->struct_size = sizeof *options;
    ORR_TRY(orr_check_flags(desc->flags, ORR_ZONE_CREATE | ORR_ZONE_FOLLOW_ONLY | ORR_ZONE_REPLACE,
                            "orr_zone_desc"));
    if ((desc->flags & ORR_ZONE_FOLLOW_ONLY) && desc->flags != ORR_ZONE_FOLLOW_ONLY) {
        return ORR_FAIL(ORR_INVALID, "a process that only follows cannot create or replace a zone");
    }
    if (options->flags & ~(uint32_t)(ORR_OPEN_ASYNC | ORR_OPEN_SKIP_INVALID)) {
        return ORR_FAIL(ORR_INVALID, "a zone's options may have only the flags ORR_OPEN_ASYNC and "
                                     "ORR_OPEN_SKIP_INVALID; to make one, give ORR_ZONE_CREATE");
    }
    desc->lease_seconds = desc->lease_seconds != 0 ? desc->lease_seconds : 10;
    desc->ship_seconds = desc->ship_seconds != 0 ? desc->ship_seconds : 0.02;
    if (!(desc->lease_seconds >= ORR_MIN_LEASE_SECONDS &&
          desc->lease_seconds <= ORR_MAX_LEASE_SECONDS)) {
        return ORR_FAIL(ORR_INVALID, "lease_seconds is %g; give from %g to %d", desc->lease_seconds,
                        ORR_MIN_LEASE_SECONDS, ORR_MAX_LEASE_SECONDS);
    }
    if (!(desc->ship_seconds > 0)) {
        return ORR_FAIL(ORR_INVALID, "ship_seconds is %g; give more than 0", desc->ship_seconds);
    }
    return ORR_OK;
}

static orr_status read_unpack(orr_copy_options *unpack, const orr_copy_options *theirs)
{
    ORR_TRY(ORR_SIZED_READ(orr_copy_options, unpack, theirs));
    unpack->struct_size = sizeof *unpack;
    unpack->outside = unpack->outside == 0 && !unpack->map ? ORR_OUTSIDE_CLEAR : unpack->outside;
    return ORR_OK;
}

static void wire_parts(orr_zone *zone, orr_heap *heap, const orr_zone_desc *desc,
                       const orr_options *options)
{
    orr_zone_shared *shared = &zone->shared;
    shared->heap = shared->packer.heap = zone->mail.packer.heap = heap;
    shared->fetched.forecast.heap = heap;
    shared->logger = (orr_logger){options->log, options->log_context, heap};
    shared->desc = *desc;
    shared->claimant.lease = desc->lease_seconds;
    shared->pg = (orr_pg){heap, &zone->address, .patience = fmax(desc->lease_seconds / 2, 1)};
    pthread_mutex_init(&shared->mutex, NULL);
    orr_condition_init(&shared->for_thread);
    orr_condition_init(&shared->for_callers);
    zone->mail.shared = shared;
    zone->mail.found = ORR_INIT(orr_results);
}

static orr_status start(orr_zone *zone, const orr_zone_desc *desc, const orr_options *options)
{
    orr_zone_shared *shared = &zone->shared;
    orr_joined joined;
    ORR_TRY(orr_name_take(&shared->name, desc->name, "a zone's name"));
    ORR_TRY(name_process(&shared->claimant, desc->process));
    ORR_TRY(read_unpack(&zone->mail.unpack, desc->unpack));
    ORR_TRY(orr_address_parse(&zone->address, desc->connection, desc->schema));
    ORR_TRY(orr_pg_connect(&shared->pg));
    ORR_TRY(orr_home_open(&shared->home, desc->folder));
    orr_status status = orr_join_zone(shared, options, &joined);
    zone->has_lease = joined.has_won;
    zone->is_foreign = joined.is_foreign;
    ORR_TRY(status);
    if (zone->has_lease) {
        ORR_TRY(orr_shipper_begin(&zone->shipper, shared, &zone->mail.bag, joined.is_foreign));
    } else {
        orr_standby_begin(&zone->standby, shared, joined.forerunner);
    }
    ORR_TRY(orr_zone_start_thread(zone));
    return joined.has_won ? orr_zone_promote(zone) : ORR_OK;
}

/* After the thread has stopped and the database is closed. */
static void free_zone(orr_zone *zone, bool has_unshipped)
{
    orr_zone_shared *shared = &zone->shared;
    orr_heap *heap = shared->heap;
    if (!has_unshipped) {
        orr_home_discard(&shared->home);
    } else if (shared->home.is_temporary) {
        orr_log(&shared->logger, ORR_LOG_WARNING, "commits that were not shipped are kept in %s",
                shared->home.folder.text);
    }
    orr_standby_free(&zone->standby);
    orr_mail_free(&zone->mail);
    orr_packer_free(&shared->packer);
    orr_chain_free(&shared->fetched);
    ORR_VEC_FREE(&shared->inbox);
    orr_address_free(&zone->address);
    pthread_cond_destroy(&shared->for_thread);
    pthread_cond_destroy(&shared->for_callers);
    pthread_mutex_destroy(&shared->mutex);
    orr_free(zone);
    orr_heap_destroy(heap);
}

orr_status orr_zone_open(const orr_zone_desc *desc, orr_zone **zone)
{
    orr_zone_desc ours;
    orr_options options;
    orr_heap *heap;
    ORR_REQUIRE(zone);
    *zone = NULL;
    ORR_REQUIRE(desc);
    ORR_TRY(read_desc(&ours, desc, &options));
    ORR_TRY(orr_heap_create(options.allocate, options.release, options.allocator_context,
                            "orr_options", &heap));
    orr_zone *made = ORR_NEW(heap, orr_zone);
    if (made == NULL) {
        orr_heap_destroy(heap);
        return ORR_NO_MEMORY;
    }
    wire_parts(made, heap, &ours, &options);
    orr_failure first = {0};
    orr_failure_keep(&first, start(made, &ours, &options));
    if (first.status == ORR_OK) {
        *zone = made;
    } else {
        orr_zone_stop_thread(made);
        orr_close(made->shared.db);
        free_zone(made, false);
    }
    return orr_failure_raise(&first);
}

/* What a call gives from where it cannot be made, such as a system. */
static bool is_misplaced(orr_status status)
{
    return status == ORR_ITERATING || status == ORR_INVALID;
}

orr_status orr_zone_close(orr_zone *zone)
{
    if (zone == NULL) {
        return ORR_OK;
    }
    orr_zone_shared *shared = &zone->shared;
    orr_failure first = {0};
    orr_shared_lock(shared);
    const bool has_ended = shared->phase == ORR_ENDED;
    orr_shared_unlock(shared);
    orr_status status = orr_zone_step_down(zone, shared->claimant.lease);
    ORR_TRY(is_misplaced(status) ? status : ORR_OK);
    orr_failure_keep(&first, has_ended ? ORR_OK : status);

    orr_zone_stop_thread(zone);
    const bool has_unshipped =
        shared->was_writer &&
        (!shared->has_shipped || orr_shared_position(shared).sequence > shared->shipped.sequence);
    status = orr_close(shared->db);
    if (is_misplaced(status)) {
        return orr_shared_end(shared, status);
    }
    orr_failure_keep(&first, status);
    free_zone(zone, has_unshipped);
    return orr_failure_raise(&first);
}
