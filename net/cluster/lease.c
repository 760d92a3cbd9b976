#include "net/cluster/lease.h"

#include <inttypes.h>

#define LEASE ORR_PG_MICROSECONDS("lease")
#define LEASE_LEFT ORR_PG_MICROSECONDS("heard + lease - clock_timestamp()")
#define ROW_COLUMNS                                                                                \
    " identity, epoch, turn, holder, process, is_released, " LEASE ", " LEASE_LEFT ", lineage,"    \
    " head, shelf, shelf_bytes, checkpoint_shelf, checkpoint_number, checkpoint_record,"           \
    " checkpoint_parts, checkpoint_bytes"

static void read_row(const orr_pg *pg, orr_zone_row *row)
{
    orr_pg_row in = orr_pg_row_at(pg, 0);
    row->identity = orr_pg_next_number(&in);
    row->epoch = orr_pg_next_number(&in);
    row->turn = orr_pg_next_number(&in);
    row->holder = orr_pg_next_number(&in);
    row->process = orr_pg_next_name(&in);
    row->is_released = orr_pg_next_number(&in);
    row->lease = orr_pg_next_seconds(&in);
    row->lease_left = orr_pg_next_seconds(&in);
    row->lineage = orr_pg_next_number(&in);
    orr_byte_reader head = orr_pg_next_bytes(&in);
    orr_take_into(&head, &row->head, sizeof row->head);
    row->shelf = orr_pg_next_number(&in) != 0;
    row->shelf_bytes = orr_pg_next_number(&in);
    row->checkpoint_shelf = orr_pg_next_number(&in) != 0;
    row->checkpoint_number = orr_pg_next_number(&in);
    row->checkpoint_record = orr_pg_next_number(&in);
    row->checkpoint_parts = orr_pg_next_number(&in);
    row->checkpoint_bytes = orr_pg_next_number(&in);
}

orr_status orr_lease_check(const orr_pg *pg, orr_status status)
{
    if (status == ORR_OK && orr_pg_rows(pg) == 0) {
        return ORR_FAIL(ORR_CONFLICT, "PostgreSQL refused a write that was out of turn");
    }
    return status;
}

orr_status orr_lease_find_zone(orr_pg *pg, const char *name)
{
    ORR_TRY(ORR_PG_RUN(pg, "SELECT id FROM zones WHERE name = $1", orr_pg_text(name)));
    if (orr_pg_rows(pg) == 0) {
        return ORR_FAIL(ORR_NOT_FOUND, "the schema \"%s\" has no zone named \"%s\"",
                        pg->address->schema.text, name);
    }
    orr_pg_row in = orr_pg_row_at(pg, 0);
    pg->zone = (int64_t)orr_pg_next_number(&in);
    return ORR_OK;
}

orr_status orr_lease_look(orr_pg *pg, orr_zone_row *row)
{
    ORR_TRY(orr_pg_run(pg, "SELECT" ROW_COLUMNS " FROM zones WHERE id = #", 0, NULL, 0));
    if (orr_pg_rows(pg) == 0) {
        return ORR_FAIL(ORR_NOT_FOUND, "the zone has been dropped from PostgreSQL");
    }
    read_row(pg, row);
    return ORR_OK;
}

static orr_pg_value lease_of(const orr_claimant *claimant)
{
    return orr_pg_number((uint64_t)(claimant->lease * 1e6));
}

/* A process that froze in the middle of a request keeps its lock on the row, and no timeout of the
 * server's notices. */
static const char evict[] =
    "SELECT pg_terminate_backend(a.pid) FROM zones z"
    " JOIN pg_stat_activity a ON a.backend_xid = z.xmax WHERE z.id = #"
    " AND a.xact_start < clock_timestamp() - current_setting('lock_timeout')::interval";

/* Follows a statement that takes the row. After ORR_BUSY, the next try finds it free. */
static orr_status take_row(orr_pg *pg, orr_status status, orr_zone_row *row)
{
    if (status == ORR_BUSY) {
        ORR_TRY(orr_pg_run(pg, evict, 0, NULL, 0));
        return ORR_FAIL(ORR_BUSY, "a stalled connection had locked the zone's row in PostgreSQL");
    }
    ORR_TRY(orr_lease_check(pg, status));
    read_row(pg, row);
    return ORR_OK;
}

static const char claim[] =
    "WITH z AS (UPDATE zones SET" ORR_RENEWED ", epoch = epoch + 1, turn = turn + 1, holder = $4,"
    "  process = $5, lease = $6 * interval '1 microsecond', is_released = false,"
    "  is_settled = false, written_record = head_record WHERE id = # AND epoch = $1 AND head = $2"
    "  AND (is_released OR heard + lease <= clock_timestamp() OR holder = $3) RETURNING *),"
    " noted AS (INSERT INTO epochs (zone, epoch, holder, process, after_record, after_sequence)"
    "  SELECT id, epoch, holder, process, head_record, head_sequence FROM z),"
    " pruned AS (DELETE FROM epochs e USING z WHERE e.zone = z.id AND e.epoch <= z.epoch - 1000),"
    " raised AS (DELETE FROM standbys WHERE zone = # AND holder IN (SELECT s.holder FROM standbys s"
    "  JOIN z ON s.zone = z.id AND s.holder = z.holder FOR UPDATE OF s SKIP LOCKED))"
    " SELECT" ROW_COLUMNS " FROM z";

orr_status orr_lease_claim(orr_pg *pg, const orr_claimant *claimant, uint64_t forerunner,
                           orr_zone_row *row)
{
    const size_t head_size = row->lineage > 0 ? sizeof row->head : 0;
    return take_row(pg,
                    ORR_PG_RUN(pg, claim, orr_pg_number(row->epoch),
                               orr_pg_bytes(&row->head, head_size), orr_pg_number(forerunner),
                               orr_pg_number(claimant->holder), orr_pg_text(claimant->process.text),
                               lease_of(claimant)),
                    row);
}

static const char resume[] = "UPDATE zones SET" ORR_RENEWED ", turn = turn + 1"
                             " WHERE id = # AND holder = $1 AND NOT is_released"
                             " RETURNING" ROW_COLUMNS;

orr_status orr_lease_resume(orr_pg *pg, const orr_claimant *claimant, orr_zone_row *row)
{
    orr_zone_row found;
    /* A look first, so that a writer that has been replaced evicts nobody. */
    ORR_TRY(orr_lease_look(pg, &found));
    if (found.holder != claimant->holder || found.is_released) {
        return ORR_FAIL(ORR_LEASE_LOST,
                        "the lease is lost: %s became the writer, in epoch %" PRIu64,
                        found.process.text, found.epoch);
    }
    return take_row(pg, ORR_PG_RUN(pg, resume, orr_pg_number(claimant->holder)), row);
}

orr_status orr_lease_renew(orr_pg *pg, const orr_zone_row *row, uint64_t written)
{
    static const char renew[] =
        "UPDATE zones SET" ORR_RENEWED ", written_record = $3" ORR_IN_TURN " RETURNING id";
    return orr_lease_check(pg, ORR_PG_RUN(pg, renew, ORR_TURN_OF(row), orr_pg_number(written)));
}

orr_status orr_lease_release(orr_pg *pg, const orr_zone_row *row, bool is_settled)
{
    static const char release[] =
        "UPDATE zones SET" ORR_RENEWED ", is_released = true,"
        " is_settled = $3 <> 0, turn = turn + 1" ORR_IN_TURN " RETURNING id";
    return orr_lease_check(pg,
                           ORR_PG_RUN(pg, release, ORR_TURN_OF(row), orr_pg_number(is_settled)));
}

static uint64_t only_number(const orr_pg *pg)
{
    orr_pg_row in = orr_pg_row_at(pg, 0);
    return orr_pg_rows(pg) > 0 ? orr_pg_next_number(&in) : 0;
}

orr_status orr_lease_last_sequence(orr_pg *pg, uint64_t epoch, uint64_t *sequence)
{
    ORR_TRY(ORR_PG_RUN(pg, "SELECT after_sequence FROM epochs WHERE zone = # AND epoch = $1 + 1",
                       orr_pg_number(epoch)));
    *sequence = only_number(pg);
    return ORR_OK;
}

static const char report[] =
    "WITH pruned AS (DELETE FROM standbys WHERE zone = # AND holder IN (SELECT holder"
    "  FROM standbys WHERE zone = # AND holder <> $1 AND heard + lease < clock_timestamp()"
    "  FOR UPDATE SKIP LOCKED))"
    " INSERT INTO standbys"
    " VALUES (#, $1, $2, $3 <> 0, $4, clock_timestamp(), $5 * interval '1 microsecond')"
    " ON CONFLICT (zone, holder) DO UPDATE SET records_behind = $4, heard = clock_timestamp()";

orr_status orr_lease_report(orr_pg *pg, const orr_claimant *standby, bool may_take_over,
                            uint64_t records_behind)
{
    return ORR_PG_RUN(pg, report, orr_pg_number(standby->holder),
                      orr_pg_text(standby->process.text), orr_pg_number(may_take_over),
                      orr_pg_number(records_behind), lease_of(standby));
}

orr_status orr_lease_withdraw(orr_pg *pg, const orr_claimant *standby)
{
    return ORR_PG_RUN(pg, "DELETE FROM standbys WHERE zone = # AND holder = $1",
                      orr_pg_number(standby->holder));
}

orr_status orr_lease_has_heir(orr_pg *pg, bool *has_heir)
{
    static const char find[] = "SELECT EXISTS (SELECT FROM standbys WHERE zone = #"
                               " AND may_take_over AND heard + lease > clock_timestamp())";
    ORR_TRY(orr_pg_run(pg, find, 0, NULL, 0));
    *has_heir = only_number(pg);
    return ORR_OK;
}
