/* The faults that the other suites rely on do to PostgreSQL what they say. */
#include "tests/cluster/patience.h"
#include "tests/cluster/proxy.h"
#include "tests/cluster/sql.h"

static bool is_answered(PGconn *session)
{
    return PQconsumeInput(session) == 0 || !PQisBusy(session);
}

static void send_insert(PGconn *session)
{
    EXPECT(
        PQsendQueryParams(session, "INSERT INTO marks VALUES (1)", 0, NULL, NULL, NULL, NULL, 0));
}

static int64_t marks(PGconn *session)
{
    return sql_number(session, "SELECT count(*) FROM marks");
}

START_TEST(a_proxy_strikes_at_the_chosen_request)
{
    const proxy_fault fault = (proxy_fault)(PROXY_DROP_BEFORE + _i);
    const test_address server = postgres_shared();
    const test_schema schema = sql_fresh_schema();
    test_proxy *proxy = proxy_start(&server);
    PGconn *direct = sql_connect(&server, schema.name);
    PGconn *client = sql_connect(proxy_address(proxy), schema.name);
    proxy_plan(proxy, fault, "INSERT", fault != PROXY_HOLD_SYNC, PROXY_OPEN);
    sql_run(client, "CREATE SCHEMA %s; CREATE TABLE marks(mark int)", schema.name);
    sql_run(client, "INSERT INTO marks VALUES (0)");
    EXPECT(!proxy_struck(proxy));
    send_insert(client);
    AWAIT(proxy_struck(proxy));
    PQfinish(client);
    if (fault == PROXY_HOLD_SYNC) {
        AWAIT(sql_number(direct, "SELECT count(*) FROM pg_locks WHERE relation = 'marks'::regclass "
                                 "AND mode = 'RowExclusiveLock'") == 1);
    }
    EXPECT_EQ(marks(direct), fault == PROXY_DROP_AFTER ? 2 : 1);
    proxy_release(proxy);
    AWAIT(proxy_connections(proxy) == 0);
    EXPECT_EQ(marks(direct), fault == PROXY_DROP_BEFORE ? 1 : 2);
    PQfinish(direct);
    proxy_stop(proxy);
}
END_TEST

START_TEST(only_a_stalled_request_arrives_later)
{
    const proxy_mode mode = (proxy_mode)(PROXY_CUT + _i);
    const test_address server = postgres_shared();
    const test_schema schema = sql_fresh_schema();
    test_proxy *proxy = proxy_start(&server);
    PGconn *direct = sql_connect(&server, schema.name);
    PGconn *client = sql_connect(proxy_address(proxy), schema.name);
    sql_run(client, "CREATE SCHEMA %s; CREATE TABLE marks(mark int)", schema.name);
    proxy_set(proxy, mode);
    if (mode == PROXY_CUT) {
        EXPECT(PQconsumeInput(client) == 0);
    } else {
        send_insert(client);
        DURING (0.1) {
            EXPECT(!is_answered(client) && marks(direct) == 0);
        }
    }
    proxy_set(proxy, PROXY_OPEN);
    AWAIT(is_answered(client));
    PQfinish(client);
    AWAIT(proxy_connections(proxy) == 0);
    EXPECT_EQ(marks(direct), mode == PROXY_STALL);
    PQfinish(direct);
    proxy_stop(proxy);
}
END_TEST

START_TEST(a_server_keeps_its_commits_through_a_freeze_a_crash_and_a_stop)
{
    test_postgres server = postgres_create();
    PGconn *session = sql_connect(&server.address, "public");
    sql_run(session, "CREATE TABLE marks(mark int)");
    postgres_freeze(&server);
    send_insert(session);
    DURING (0.1) {
        EXPECT(!is_answered(session));
    }
    postgres_thaw(&server);
    AWAIT(is_answered(session));
    postgres_crash(&server);
    PQfinish(session);
    EXPECT_EQ(PQping(server.address.connection), PQPING_NO_RESPONSE);
    postgres_start(&server);
    postgres_stop(&server);
    EXPECT_EQ(PQping(server.address.connection), PQPING_NO_RESPONSE);
    postgres_start(&server);
    session = sql_connect(&server.address, "public");
    EXPECT_EQ(marks(session), 1);
    PQfinish(session);
    postgres_destroy(&server);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_proxy_strikes_at_the_chosen_request, 4);
    test_add_loop(only_a_stalled_request_arrives_later, 3);
    test_add(a_server_keeps_its_commits_through_a_freeze_a_crash_and_a_stop);
}
