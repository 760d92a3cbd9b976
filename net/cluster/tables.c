#include "net/cluster/tables.h"

enum { TABLES_VERSION = 1 };

/* The catalog is open to all, so this tells what is missing from what is forbidden. */
static const char find_tables[] =
    "SELECT has_schema_privilege(n.oid, 'USAGE') FROM pg_namespace n"
    " JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = 'orrery_version'"
    " WHERE n.nspname = $1::name";

orr_status orr_tables_check(orr_pg *pg)
{
    const char *schema = pg->address->schema.text;
    ORR_TRY(ORR_PG_RUN(pg, find_tables, orr_pg_text(schema)));
    if (orr_pg_rows(pg) == 0) {
        return ORR_FAIL(ORR_NOT_FOUND, "PostgreSQL has no tables of Orrery's in the schema \"%s\"",
                        schema);
    }
    orr_pg_row row = orr_pg_row_at(pg, 0);
    if (!orr_pg_next_number(&row)) {
        return ORR_FAIL(ORR_DENIED, "PostgreSQL: permission denied for schema %s", schema);
    }
    ORR_TRY(orr_pg_run(pg, "SELECT max(version) FROM orrery_version", 0, NULL, 0));
    row = orr_pg_row_at(pg, 0);
    const uint64_t version = orr_pg_next_number(&row);
    if (version > TABLES_VERSION) {
        return ORR_FAIL(ORR_NEWER_FORMAT,
                        "the tables in the schema \"%s\" have version %u, and this release reads "
                        "version %d",
                        schema, (unsigned)version, TABLES_VERSION);
    }
    return ORR_OK;
}

/* Makers take turns, for as long as that takes. The key is the ASCII of "orrery". */
#define TAKE_TURN                                                                                  \
    " PERFORM set_config('lock_timeout', '0', true);"                                              \
    " PERFORM pg_advisory_xact_lock(122537186718329);"

/* No foreign keys: their shared locks on a zone's row would hide who holds it. CREATE SCHEMA IF NOT
 * EXISTS would need a privilege even when it does exist. */
static const char make_tables[] =
    "DO $$ DECLARE wanted text = current_setting('orrery.schema'); BEGIN" TAKE_TURN
    " IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = wanted) THEN"
    "  EXECUTE format('CREATE SCHEMA %I', wanted);"
    " END IF;"
    " IF EXISTS (SELECT FROM pg_tables WHERE schemaname = wanted AND tablename = 'orrery_version')"
    "  THEN RETURN;"
    " END IF;"
    " IF NOT has_schema_privilege(wanted, 'USAGE') THEN"
    "  RAISE insufficient_privilege USING MESSAGE = 'permission denied for schema ' || wanted;"
    " END IF;"
    " PERFORM set_config('search_path', quote_ident(wanted), true);"
    " CREATE TABLE orrery_version (version integer NOT NULL);"
    " INSERT INTO orrery_version VALUES (1);"
    " CREATE TABLE zones ("
    "  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE,"
    "  identity bigint NOT NULL DEFAULT (random() * 9e18)::bigint,"
    "  epoch bigint NOT NULL DEFAULT 0, turn bigint NOT NULL DEFAULT 0,"
    "  holder bigint NOT NULL DEFAULT 0, process text NOT NULL DEFAULT '',"
    "  lease interval NOT NULL DEFAULT '0', heard timestamptz NOT NULL DEFAULT clock_timestamp(),"
    "  is_released boolean NOT NULL DEFAULT true, is_settled boolean NOT NULL DEFAULT true,"
    "  lineage bigint NOT NULL DEFAULT 0, head bytea NOT NULL DEFAULT '',"
    "  head_record bigint NOT NULL DEFAULT 0, head_sequence bigint NOT NULL DEFAULT 0,"
    "  written_record bigint NOT NULL DEFAULT 0,"
    "  shelf integer NOT NULL DEFAULT 0, shelf_bytes bigint NOT NULL DEFAULT 0,"
    "  checkpoint_shelf integer NOT NULL DEFAULT 1, checkpoint_number bigint NOT NULL DEFAULT 0,"
    "  checkpoint_record bigint NOT NULL DEFAULT 0, checkpoint_parts bigint NOT NULL DEFAULT 0,"
    "  checkpoint_bytes bigint NOT NULL DEFAULT 0) WITH (fillfactor = 10);"
    " CREATE TABLE epochs ("
    "  zone bigint, epoch bigint, holder bigint NOT NULL, process text NOT NULL,"
    "  began timestamptz NOT NULL DEFAULT clock_timestamp(),"
    "  after_record bigint NOT NULL, after_sequence bigint NOT NULL, PRIMARY KEY (zone, epoch));"
    " CREATE UNLOGGED TABLE standbys ("
    "  zone bigint, holder bigint, process text NOT NULL, may_take_over boolean NOT NULL,"
    "  records_behind bigint NOT NULL, heard timestamptz NOT NULL, lease interval NOT NULL,"
    "  PRIMARY KEY (zone, holder)) WITH (fillfactor = 10);"
    " CREATE TABLE parcels ("
    "  number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    "  salt bigint NOT NULL DEFAULT (random() * 9e18)::bigint,"
    "  source text NOT NULL, target text NOT NULL, old_root bigint NOT NULL,"
    "  posted timestamptz NOT NULL DEFAULT clock_timestamp(),"
    "  retry_at timestamptz NOT NULL DEFAULT '-infinity', problem bytea NOT NULL DEFAULT '',"
    "  bytes bytea NOT NULL);"
    " ALTER TABLE parcels ALTER bytes SET STORAGE EXTERNAL;"
    " CREATE INDEX ON parcels (target, retry_at, number);"
    " CREATE TABLE posted (zone bigint, entity bigint, PRIMARY KEY (zone, entity));"
    " END $$";

/* A shelf is only added to and truncated. A vacuum would find nothing, and hold up the truncation.
 */
static const char make_zone[] =
    "DO $$ DECLARE made bigint; shelf text; BEGIN" TAKE_TURN
    " IF EXISTS (SELECT FROM zones WHERE name = current_setting('orrery.zone')) THEN RETURN; END "
    "IF;"
    " INSERT INTO zones (name) VALUES (current_setting('orrery.zone')) RETURNING id INTO made;"
    " FOREACH shelf IN ARRAY ARRAY[made || '_0', made || '_1'] LOOP EXECUTE format('"
    "  CREATE TABLE log_%1$s (lineage bigint, last_record bigint, part integer,"
    "   parts integer NOT NULL, first_record bigint NOT NULL, epoch bigint NOT NULL,"
    "   chain bigint NOT NULL, weight bigint NOT NULL,"
    "   bytes bytea NOT NULL, PRIMARY KEY (lineage, last_record, part))"
    "   WITH (autovacuum_enabled = false, toast_tuple_target = 8160);"
    "  ALTER TABLE log_%1$s ALTER bytes SET STORAGE EXTERNAL;"
    "  CREATE TABLE checkpoint_%1$s (number bigint, part integer, file text NOT NULL,"
    "   bytes bytea NOT NULL, PRIMARY KEY (number, part)) WITH (autovacuum_enabled = false);"
    "  ALTER TABLE checkpoint_%1$s ALTER bytes SET STORAGE EXTERNAL', shelf);"
    " END LOOP; END $$";

orr_status orr_tables_add_zone(orr_pg *pg, const char *name)
{
    ORR_TRY(orr_pg_set(pg, "schema", orr_pg_text(pg->address->schema.text)));
    ORR_TRY(orr_pg_set(pg, "zone", orr_pg_text(name)));
    const orr_status status = orr_pg_script(pg, make_tables, 0);
    if (status == ORR_EXISTS) {
        return ORR_FAIL(status, "%s; give Orrery a schema of its own", orr_error_message());
    }
    ORR_TRY(status);
    ORR_TRY(orr_tables_check(pg));
    return orr_pg_script(pg, make_zone, 0);
}

static const char drop_zone[] =
    "DO $$ BEGIN"
    " DELETE FROM zones WHERE id = # AND (is_released OR heard + lease <= clock_timestamp());"
    " IF NOT FOUND THEN RAISE serialization_failure; END IF;"
    " DELETE FROM epochs WHERE zone = #; DELETE FROM standbys WHERE zone = #;"
    " DELETE FROM posted WHERE zone = #;"
    " DROP TABLE log_#_0, log_#_1, checkpoint_#_0, checkpoint_#_1;"
    " END $$";

orr_status orr_tables_drop_zone(orr_pg *pg)
{
    return orr_pg_script(pg, drop_zone, 0);
}
