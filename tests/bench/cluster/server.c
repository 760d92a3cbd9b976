#include "server.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *connection;
static char schema[32];
static PGconn *own_link;

static void execute_on(PGconn *link, const char *before, const char *after)
{
    char text[128];
    snprintf(text, sizeof text, "%s %s %s", before, schema, after);
    PQclear(server_must(link, PQexec(link, text)));
}

void server_name(const char *text)
{
    connection = text;
    snprintf(schema, sizeof schema, "orrery_bench_%d", (int)getpid());
}

PGresult *server_must(PGconn *link, PGresult *result)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK) {
        bench_fail("PostgreSQL: %s", PQerrorMessage(link));
    }
    return result;
}

PGconn *server_connect(void)
{
    /* libpq's message for a malformed string would quote it, password and all. */
    PQconninfoOption *parsed = PQconninfoParse(connection, NULL);
    if (!parsed) {
        bench_fail("ORRERY_POSTGRES is not a connection string");
    }
    PQconninfoFree(parsed);
    PGconn *link = PQconnectdb(connection);
    if (PQstatus(link) != CONNECTION_OK) {
        bench_fail("PostgreSQL: %s", PQerrorMessage(link));
    }
    execute_on(link, "SET client_min_messages = error; SET search_path =",
               "; SET synchronous_commit = on");
    return link;
}

static void reach(void)
{
    if (own_link) {
        return;
    }
    own_link = server_connect();
    PGresult *disk = server_must(
        own_link,
        PQexec(own_link, "SELECT current_setting('fsync'), current_setting('data_directory')"));
    if (!bench_is_tiny() &&
        (strcmp(PQgetvalue(disk, 0, 0), "on") != 0 || bench_is_in_memory(PQgetvalue(disk, 0, 1)))) {
        bench_fail("PostgreSQL has fsync off, or its data in memory, where a flush is free");
    }
    PQclear(disk);
    fprintf(stderr, "PostgreSQL %s\n", PQparameterStatus(own_link, "server_version"));
    execute_on(own_link, "CREATE SCHEMA", "");
}

void server_clear(void)
{
    execute_on(own_link, "DROP SCHEMA", "CASCADE");
    execute_on(own_link, "CREATE SCHEMA", "");
    bench_clear_disk();
}

void server_leave(void)
{
    if (own_link) {
        execute_on(own_link, "DROP SCHEMA", "CASCADE");
        PQfinish(own_link);
        own_link = NULL;
    }
}

PGresult *server_query(const char *text)
{
    reach();
    return server_must(own_link, PQexecParams(own_link, text, 0, NULL, NULL, NULL, NULL, 0));
}

void server_execute(const char *text)
{
    PQclear(server_query(text));
}

double server_number(const char *text)
{
    PGresult *result = server_query(text);
    if (PQntuples(result) != 1 || PQgetisnull(result, 0, 0)) {
        bench_fail("PostgreSQL has no answer to: %s", text);
    }
    const double number = strtod(PQgetvalue(result, 0, 0), NULL);
    PQclear(result);
    return number;
}

/* The number that follows `label` at the start of a line of /proc/PID/`file`, or 0. */
static double read_process(const char *pid, const char *file, const char *label)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%s/%s", pid, file);
    FILE *stream = fopen(line, "re");
    bool is_found = false;
    while (stream && !is_found && fgets(line, sizeof line, stream)) {
        is_found = strncmp(line, label, strlen(label)) == 0;
    }
    if (stream) {
        fclose(stream);
    }
    return is_found ? strtod(line + strlen(label), NULL) : 0;
}

static double cpu_seconds(void)
{
    PGresult *processes =
        server_query("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()");
    double seconds = 0;
    for (int row = 0; row < PQntuples(processes); row++) {
        seconds += read_process(PQgetvalue(processes, row, 0), "schedstat", "") * 1e-9;
    }
    PQclear(processes);
    return seconds;
}

server_usage server_get_usage(void)
{
    return (server_usage){server_number("SELECT xact_commit + xact_rollback FROM pg_stat_database "
                                        "WHERE datname = current_database()"),
                          server_number("SELECT pg_current_wal_insert_lsn() - '0/0'"),
                          cpu_seconds()};
}

double server_connection_bytes(void)
{
    PGresult *processes = server_query("SELECT pid FROM pg_stat_activity WHERE pid <> "
                                       "pg_backend_pid() AND backend_type = 'client backend'");
    double kib = 0;
    const int count = PQntuples(processes);
    for (int row = 0; row < count; row++) {
        const char *pid = PQgetvalue(processes, row, 0);
        kib += read_process(pid, "status", "RssAnon:") + read_process(pid, "status", "VmPTE:");
    }
    PQclear(processes);
    return 1024 * kib / count;
}

void server_settle(void)
{
    if (bench_is_tiny()) {
        return;
    }
    const double look = 0.1, until = bench_now() + SERVER_PATIENCE;
    for (int quiet_looks = 0; quiet_looks < 2;) {
        const double theirs = cpu_seconds(), ours = bench_cpu_now();
        bench_sleep_until(bench_now() + look);
        /* The server's total falls when one of its processes ends. */
        const double busy = bench_cpu_now() - ours + fabs(cpu_seconds() - theirs);
        quiet_looks = busy < look / 20 ? quiet_looks + 1 : 0;
        if (bench_now() > until) {
            bench_fail("PostgreSQL does not come to rest");
        }
    }
    server_execute("CHECKPOINT");
}

/* A warning tells of an outage, or of a backlog that was dropped in favour of a checkpoint. */
static void print_warning(void *context, uint32_t level, const char *message)
{
    (void)context;
    if (level != ORR_LOG_INFO) {
        fprintf(stderr, "Warning: %s\n", message);
    }
}

orr_zone *server_open_zone(const zone_wish *wish)
{
    reach();
    char folder[128];
    snprintf(folder, sizeof folder, "%s-%s", wish->name, wish->process);
    const bench_path path = bench_disk_path(folder);
    const orr_options options =
        ORR_INIT(orr_options, .workers = wish->workers, .fixed_step = BENCH_STEP,
                 .store_interval = wish->store_interval, .log = print_warning);
    orr_zone *zone;
    MUST(orr_zone_open(&ORR_INIT(orr_zone_desc, .flags = ORR_ZONE_CREATE, .connection = connection,
                                 .schema = schema, .name = wish->name, .process = wish->process,
                                 .folder = path.text, .options = &options,
                                 .lease_seconds = wish->lease_seconds, .arrived = wish->arrived,
                                 .context = wish->context),
                       &zone));
    return zone;
}

orr_zone_state server_zone_state(orr_zone *zone)
{
    orr_zone_state state = ORR_INIT(orr_zone_state);
    MUST(orr_zone_get_state(zone, &state));
    if (state.problem != ORR_OK) {
        bench_fail("a zone has a problem: %s", state.message);
    }
    return state;
}
