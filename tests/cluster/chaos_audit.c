#include "tests/cluster/chaos_audit.h"

#include <inttypes.h>
#include <orrery/cluster.h>
#include <stdio.h>

chaos_identity chaos_audit_identify(const test_address *address, uint32_t node, test_rng *rng)
{
    chaos_identity identity;
    snprintf(identity.connection, sizeof identity.connection,
             "%s options='-c chaos.node=%u -c chaos.opening=%" PRIx64 "'", address->connection,
             node, test_random(rng));
    return identity;
}

/* The row is locked while the trigger runs, so a zone's writes are numbered in their order. */
static const char make_trigger[] =
    "CREATE TABLE writes (number bigserial, node text, opening text, backend integer,"
    "  was zones, now zones, was_free boolean, first_record bigint, log_epoch bigint);"
    " CREATE FUNCTION note_write() RETURNS trigger LANGUAGE plpgsql AS $$"
    " DECLARE first_record bigint; log_epoch bigint; BEGIN"
    "  IF NEW.head <> OLD.head THEN EXECUTE format('SELECT first_record, epoch FROM log_%s_%s"
    "   WHERE lineage = $1 AND last_record = $2 AND part + 1 = parts', NEW.id, NEW.shelf)"
    "   INTO first_record, log_epoch USING NEW.lineage, NEW.head_record;"
    "  END IF;"
    "  INSERT INTO writes VALUES (DEFAULT, current_setting('chaos.node'),"
    "   current_setting('chaos.opening'), pg_backend_pid(), OLD, NEW,"
    "   OLD.is_released OR OLD.heard + OLD.lease <= clock_timestamp(), first_record, log_epoch);"
    "  RETURN NULL;"
    " END $$;"
    " CREATE TRIGGER audit AFTER UPDATE ON zones FOR EACH ROW EXECUTE FUNCTION note_write();"
    " CREATE VIEW story AS SELECT *, (now).epoch <> (was).epoch AS is_claim,"
    "  (now).head <> (was).head AS moves_head, (now).lineage = (was).lineage AS keeps_lineage,"
    "  lag(node) OVER zone AS node_before, lag(opening) OVER zone AS opening_before,"
    "  lag(backend) OVER zone AS backend_before"
    "  FROM writes WINDOW zone AS (PARTITION BY (now).id ORDER BY number)";

void chaos_audit_install(const test_address *server, const char *schema)
{
    orr_zone *zone;
    EXPECT_OK(orr_zone_open(&ORR_INIT(orr_zone_desc, .flags = ORR_ZONE_CREATE,
                                      .connection = server->connection, .schema = schema,
                                      .name = "first", .folder = test_path("first")),
                            &zone));
    EXPECT_OK(orr_zone_close(zone));
    EXPECT_OK(orr_cluster_drop_zone(server->connection, schema, "first"));
    test_remove(test_path("first"));
    PGconn *session = sql_connect(server, schema);
    sql_run(session, "%s", make_trigger);
    PQfinish(session);
}

static const struct {
    const char *what;
    const char *condition;
} offences[] = {
    {"two processes wrote in one epoch", "NOT is_claim AND opening <> opening_before"},
    {"a connection wrote in another's turn",
     "(now).turn = (was).turn AND backend <> backend_before"},
    {"a process wrote after it gave up the lease", "NOT is_claim AND (was).is_released"},
    {"an epoch was skipped or repeated", "is_claim AND (now).epoch <> (was).epoch + 1"},
    {"a lease was taken from another machine", "is_claim AND NOT was_free AND node <> node_before"},
    {"a claim moved the head", "is_claim AND moves_head"},
    {"the head went back", "moves_head AND ((now).head_record <= (was).head_record"
                           " OR (now).head_sequence < (was).head_sequence)"},
    {"records did not follow the head", "moves_head AND keeps_lineage AND (first_record, log_epoch)"
                                        " IS DISTINCT FROM ((was).head_record + 1, (now).epoch)"},
    {"a checkpoint was ahead of the log", "(now).checkpoint_record > (now).head_record"}};

static const struct {
    chaos_event event;
    const char *condition;
} sights[] = {{SAW_SHELF_TURN, "(now).shelf <> (was).shelf"},
              {SAW_NEW_LINEAGE, "NOT keeps_lineage AND (was).lineage > 0"},
              {SAW_LONG_BATCH, "NOT moves_head AND (now).shelf_bytes > (was).shelf_bytes"},
              {SAW_OWN_LEASE, "is_claim AND NOT was_free"}};

void chaos_audit_check(PGconn *session, chaos_ledger *ledger)
{
    EXPECT_EQ(sql_number(session, "SELECT count(DISTINCT (now).id) FROM story WHERE moves_head"),
              CHAOS_ZONES);
    for (size_t at = 0; at < sizeof offences / sizeof *offences; at++) {
        PGresult *rows = sql_rows(session, "SELECT story::text FROM story WHERE %s ORDER BY number",
                                  offences[at].condition);
        EXPECT_MSG(PQntuples(rows) == 0, "%s: %s", offences[at].what, PQgetvalue(rows, 0, 0));
        PQclear(rows);
    }
    for (size_t at = 0; at < sizeof sights / sizeof *sights; at++) {
        ledger->events[sights[at].event] += (uint64_t)sql_number(
            session, "SELECT count(*) FROM story WHERE %s", sights[at].condition);
    }
}
