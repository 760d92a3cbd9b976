/* The calls of operators, which have a connection of their own and no zone open. */
#include "base/sized.h"
#include "net/cluster/lease.h"
#include "net/cluster/tables.h"

#include <inttypes.h>
#include <orrery/cluster.h>

#define PATIENCE_SECONDS 10.0

typedef orr_status errand(orr_pg *pg, const void *argument);

static orr_status run_errand(const char *connection, const char *schema, errand *body,
                             const void *argument)
{
    orr_heap heap = {0};
    orr_address address = {0};
    orr_pg pg = {&heap, &address, .patience = PATIENCE_SECONDS};
    orr_status status = orr_address_parse(&address, connection, schema);
    status = status == ORR_OK ? orr_pg_connect(&pg) : status;
    status = status == ORR_OK ? orr_tables_check(&pg) : status;
    status = status == ORR_OK ? body(&pg, argument) : status;
    orr_pg_close(&pg);
    orr_address_free(&address);
    return status;
}

static const char *next_text(orr_pg_row *in)
{
    return (const char *)orr_pg_next_bytes(in).at;
}

static void tell_zone(const orr_cluster_visitor *visitor, orr_pg_row in)
{
    orr_zone_info zone = ORR_INIT(orr_zone_info, .name = next_text(&in));
    zone.writer = next_text(&in);
    zone.epoch = orr_pg_next_number(&in);
    zone.lease_seconds = orr_pg_next_seconds(&in);
    zone.has_writer = zone.lease_seconds > 0;
    zone.heard_age = orr_pg_next_seconds(&in);
    zone.shipped_record = orr_pg_next_number(&in);
    zone.shipped_sequence = orr_pg_next_number(&in);
    zone.records_behind = orr_pg_next_number(&in);
    zone.checkpoint_record = orr_pg_next_number(&in);
    zone.stored_bytes = orr_pg_next_number(&in);
    visitor->zone(visitor->context, &zone);
}

static void tell_standby(const orr_cluster_visitor *visitor, orr_pg_row in)
{
    orr_standby_info standby = ORR_INIT(orr_standby_info, .zone = next_text(&in));
    standby.process = next_text(&in);
    standby.may_take_over = (uint32_t)orr_pg_next_number(&in);
    standby.records_behind = orr_pg_next_number(&in);
    standby.heard_age = orr_pg_next_seconds(&in);
    visitor->standby(visitor->context, &standby);
}

static void tell_parcel(const orr_cluster_visitor *visitor, orr_pg_row in)
{
    orr_parcel_info parcel = ORR_INIT(orr_parcel_info, .number = orr_pg_next_number(&in));
    parcel.source = next_text(&in);
    parcel.target = next_text(&in);
    parcel.has_target = (uint32_t)orr_pg_next_number(&in);
    parcel.old_root = orr_pg_next_number(&in);
    parcel.bytes = orr_pg_next_number(&in);
    parcel.age = orr_pg_next_seconds(&in);
    parcel.problem = next_text(&in);
    visitor->parcel(visitor->context, &parcel);
}

#define AGE_OF(time) ORR_PG_MICROSECONDS("greatest(now() - " time ", '0')")

static const char list_zones[] =
    "SELECT name, process, epoch, CASE WHEN is_released THEN 0 "
    "ELSE " ORR_PG_MICROSECONDS(
        "least(greatest(heard + lease - "
        "now(), '0'), lease)") " END, " AGE_OF("heard") ","
                                                        " head_record, head_sequence, "
                                                        "greatest(written_record - head_record, "
                                                        "0), "
                                                        "checkpoint_record,"
                                                        " (SELECT "
                                                        "sum(pg_total_relation_size(to_regclass("
                                                        "kind || id "
                                                        "|| shelf)))::bigint"
                                                        "  FROM "
                                                        "unnest('{log_,checkpoint_}'::text[]) AS "
                                                        "kind, unnest('{_0,_1}'::text[]) AS shelf)"
                                                        " FROM zones ORDER BY name COLLATE \"C\"";

static const char list_standbys[] =
    "SELECT z.name, s.process, may_take_over, records_behind, " AGE_OF(
        "s.heard") " FROM standbys s JOIN zones z ON z.id = s.zone WHERE s.heard + s.lease > now()"
                   " AND s.holder <> z.holder ORDER BY z.name COLLATE \"C\", s.process COLLATE "
                   "\"C\"";

static const char list_parcels[] =
    "SELECT number, source, target, EXISTS (SELECT FROM zones WHERE name = target), old_root,"
    " octet_length(bytes), " AGE_OF("posted") ", problem FROM parcels ORDER BY number";

/* The sizes lock every shelf for a moment, and may have to wait for one that is being emptied. */
static const char begin_visit[] = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                                  " SET LOCAL lock_timeout = '5s'; SET LOCAL enable_seqscan = on";

static orr_status visit(orr_pg *pg, const void *argument)
{
    const orr_cluster_visitor *visitor = argument;
    const struct {
        bool is_wanted;
        const char *text;
        void (*tell)(const orr_cluster_visitor *visitor, orr_pg_row in);
    } lists[] = {{visitor->zone != NULL, list_zones, tell_zone},
                 {visitor->standby != NULL, list_standbys, tell_standby},
                 {visitor->parcel != NULL, list_parcels, tell_parcel}};
    PGresult *results[ORR_COUNT_OF(lists)] = {0};
    orr_status status = orr_pg_script(pg, begin_visit, 0);
    for (size_t at = 0; status == ORR_OK && at < ORR_COUNT_OF(lists); at++) {
        if (lists[at].is_wanted &&
            (status = orr_pg_run(pg, lists[at].text, 0, NULL, 0)) == ORR_OK) {
            results[at] = pg->result;
            pg->result = NULL;
        }
    }
    /* Before any callback, since an open snapshot keeps the zones' rows from being pruned. */
    orr_pg_close(pg);
    for (size_t at = 0; at < ORR_COUNT_OF(lists); at++) {
        for (int row = 0; status == ORR_OK && lists[at].is_wanted && row < PQntuples(results[at]);
             row++) {
            lists[at].tell(visitor, (orr_pg_row){results[at], row, 0});
        }
        PQclear(results[at]);
    }
    return status;
}

orr_status orr_cluster_visit(const char *connection, const char *schema,
                             const orr_cluster_visitor *visitor)
{
    orr_cluster_visitor ours;
    ORR_REQUIRE(visitor);
    ORR_TRY(ORR_SIZED_READ(orr_cluster_visitor, &ours, visitor));
    ORR_TRY(orr_check_reserved(ours.reserved, "orr_cluster_visitor"));
    return run_errand(connection, schema, visit, &ours);
}

static orr_status drop_zone(orr_pg *pg, const void *name)
{
    ORR_TRY(orr_lease_find_zone(pg, name));
    const orr_status status = orr_tables_drop_zone(pg);
    if (status == ORR_CONFLICT) {
        return ORR_FAIL(ORR_BUSY, "the zone \"%s\" has a writer; stop that first",
                        (const char *)name);
    }
    return status;
}

orr_status orr_cluster_drop_zone(const char *connection, const char *schema, const char *name)
{
    orr_name zone;
    ORR_TRY(orr_name_take(&zone, name, "a zone's name"));
    return run_errand(connection, schema, drop_zone, zone.text);
}

typedef struct sending {
    uint64_t number;
    orr_name target; /* Empty to discard it. */
} sending;

/* A zone that did not step down may have a receipt that PostgreSQL has not heard of. The lock on
 * its row keeps a new writer out meanwhile. */
static const char redirect[] =
    "WITH p AS (SELECT number, target, retry_at FROM parcels WHERE number = $1 FOR UPDATE),"
    " z AS (SELECT is_settled FROM zones WHERE name = (SELECT target FROM p) FOR UPDATE),"
    " stuck AS (SELECT number FROM p"
    "  WHERE retry_at = 'infinity' OR NOT EXISTS (SELECT FROM z WHERE NOT is_settled)),"
    " sent AS (UPDATE parcels SET target = $2, retry_at = '-infinity', problem = ''"
    "  WHERE $2 <> '' AND number IN (SELECT number FROM stuck)),"
    " discarded AS (DELETE FROM parcels WHERE $2 = '' AND number IN (SELECT number FROM stuck))"
    " SELECT target, EXISTS (SELECT FROM stuck) FROM p";

static orr_status send_parcel(orr_pg *pg, const void *argument)
{
    const sending *order = argument;
    ORR_TRY(
        ORR_PG_RUN(pg, redirect, orr_pg_number(order->number), orr_pg_text(order->target.text)));
    if (orr_pg_rows(pg) == 0) {
        return ORR_FAIL(ORR_NOT_FOUND, "no parcel %" PRIu64 " is under way", order->number);
    }
    orr_pg_row in = orr_pg_row_at(pg, 0);
    const orr_name target = orr_pg_next_name(&in);
    if (!orr_pg_next_number(&in)) {
        return ORR_FAIL(ORR_BUSY,
                        "the zone \"%s\" may have unpacked parcel %" PRIu64
                        "; stop its standbys, and have its writer step down first",
                        target.text, order->number);
    }
    return ORR_OK;
}

orr_status orr_cluster_send_parcel(const char *connection, const char *schema, uint64_t number,
                                   const char *target)
{
    sending order = {.number = number};
    ORR_TRY(target != NULL ? orr_name_take(&order.target, target, "the target's name") : ORR_OK);
    return run_errand(connection, schema, send_parcel, &order);
}
