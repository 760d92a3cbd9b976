/* Wrong settings and damaged tables: each gives a status and a message that names the cause. */
#include "tests/cluster/site.h"
#include "tests/support/log_files.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECRET "hunter2"

static const orr_cluster_visitor nobody = {.struct_size = sizeof nobody};

static void expect_refusal(orr_status got, orr_status wanted, const char *words)
{
    EXPECT_REFUSED(got, wanted, words);
    EXPECT_MSG(strstr(orr_error_message(), SECRET) == NULL, "%s", orr_error_message());
}

/* By each of the three calls that take a connection. */
static void expect_all_refuse(site *one, orr_status wanted, const char *words)
{
    const orr_zone_desc *desc = &one->desc;
    expect_refusal(site_try_open(one), wanted, words);
    expect_refusal(orr_cluster_visit(desc->connection, desc->schema, &nobody), wanted, words);
    expect_refusal(orr_cluster_drop_zone(desc->connection, desc->schema, desc->name), wanted,
                   words);
    EXPECT(!site_has_logged(one, SECRET));
}

__attribute__((format(printf, 2, 3))) static void connect_by(site *one, const char *format, ...)
{
    static char connection[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(connection, sizeof connection, format, arguments);
    va_end(arguments);
    one->desc.connection = connection;
}

START_TEST(a_wrong_address_is_named)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    const test_address nowhere = postgres_new_address();
    connect_by(a, "%s password=" SECRET, nowhere.connection);
    expect_all_refuse(a, ORR_UNREACHABLE, nowhere.folder);

    connect_by(a, "%s password=" SECRET " dbname=nonesuch", cluster->address.connection);
    expect_all_refuse(a, ORR_DENIED, "nonesuch");
    EXPECT(strstr(orr_error_message(), "LOCATION") == NULL);
    cluster_end(cluster);
}
END_TEST

/* Both pass, so a caller who retries only ORR_UNREACHABLE must be given that. */
START_TEST(a_server_that_is_read_only_or_has_no_room_is_unreachable_and_not_denying)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    connect_by(a, "%s options=--default_transaction_read_only=on", cluster->address.connection);
    expect_refusal(site_try_open(a), ORR_UNREACHABLE, "read-only");
    sql_run(cluster_sql(cluster), "CREATE ROLE %s LOGIN CONNECTION LIMIT 0", cluster->schema.name);
    connect_by(a, "%s user=%s", cluster->address.connection, cluster->schema.name);
    expect_all_refuse(a, ORR_UNREACHABLE, "too many connections");
    cluster_end(cluster);
}
END_TEST

START_TEST(an_address_that_never_answers_is_given_up)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    proxy_set(a->proxy, PROXY_BLACK_HOLE);
    EXPECT_REFUSED(site_try_open(a), ORR_UNREACHABLE, "PostgreSQL");
    cluster_end(cluster);
}
END_TEST

/* postgres.sh has the role `guarded` give a password. */
START_TEST(a_wrong_password_is_denied_and_never_repeated)
{
    test_postgres server = postgres_create();
    test_cluster *cluster = cluster_start(&server);
    sql_run(cluster_sql(cluster),
            "CREATE ROLE guarded LOGIN SUPERUSER PASSWORD 'right-" SECRET "'");
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    const char *address = proxy_address(a->proxy)->connection;
    connect_by(a, "%s user=guarded password=wrong-" SECRET, address);
    expect_all_refuse(a, ORR_DENIED, "password");
    connect_by(a, "%s user=guarded passfile=%s", address, test_path("none"));
    expect_all_refuse(a, ORR_DENIED, "password");
    connect_by(a, "%s user=stranger password=" SECRET, address);
    expect_all_refuse(a, ORR_DENIED, "stranger");

    /* It is changed under a running zone, and then changed back. */
    connect_by(a, "%s user=guarded password=right-" SECRET, address);
    site_open(a, ORR_ZONE_WRITER);
    sql_run(cluster_sql(cluster), "ALTER ROLE guarded PASSWORD 'another'");
    proxy_plan(a->proxy, PROXY_DROP_BEFORE, "", 0, PROXY_OPEN);
    POLL_UNTIL(cluster, a->state.problem == ORR_DENIED);
    EXPECT(a->state.role == ORR_ZONE_WRITER && strstr(a->state.message, "password") != NULL);
    EXPECT(strstr(a->state.message, SECRET) == NULL);
    player_spawn(a->db, 10);
    sql_run(cluster_sql(cluster), "ALTER ROLE guarded PASSWORD 'right-" SECRET "'");
    site_ship(a);
    EXPECT(site_has_logged(a, "password") && !site_has_logged(a, SECRET));
    cluster_end(cluster);
    postgres_destroy(&server);
}
END_TEST

/* libpq's own messages would quote the password in most of these. None of them can be parsed, so
 * none is connected to. */
START_TEST(a_malformed_connection_string_is_refused_without_being_quoted)
{
    static const char *const malformed[] = {
        "password=my " SECRET,
        "password='" SECRET,
        "password=my " SECRET "=1",
        "postgresql://me:" SECRET "%zz@/world",
        "postgresql://me:" SECRET "%00@/world",
        "postgresql://me:" SECRET "@[/world",
        "postgresql://me:" SECRET "@[]/world",
        "postgresql:///world?password=" SECRET "=1",
        "postgresql:///world?password=my&" SECRET,
    };
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    for (size_t at = 0; at < LENGTH(malformed); at++) {
        EXPECT(PQconninfoParse(malformed[at], NULL) == NULL);
        a->desc.connection = malformed[at];
        expect_all_refuse(a, ORR_INVALID, "connection");
    }
    cluster_end(cluster);
}
END_TEST

/* These parse, but put some of the password where libpq or the server would quote it. */
START_TEST(a_password_that_is_misread_as_something_else_is_not_quoted)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    connect_by(a, "postgresql://orrery:my/" SECRET "@db/postgres?host=%s&port=%d&user=orrery",
               cluster->address.folder, POSTGRES_PORT);
    EXPECT(site_try_open(a) != ORR_OK);
    expect_all_refuse(a, a->status, NULL);
    /* With a slip in its scheme, a URI is taken for the name of a database, at PGHOST. */
    EXPECT(getenv("PGHOST") != NULL); /* NOLINT(concurrency-mt-unsafe) */
    a->desc.connection = "postgre://orrery:" SECRET "@db/postgres";
    EXPECT(site_try_open(a) != ORR_OK);
    expect_all_refuse(a, a->status, NULL);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_missing_privilege_is_denied_and_named)
{
    test_cluster *cluster = cluster_start(NULL);
    const char *name = cluster->schema.name; /* Of the role too. */
    sql_run(cluster_sql(cluster), "CREATE ROLE %s LOGIN", name);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    connect_by(a, "%s user=%s password=" SECRET, cluster->address.connection, name);
    expect_refusal(site_try_open(a), ORR_DENIED, "permission denied");

    site_writer(cluster, "east", "b");
    expect_all_refuse(a, ORR_DENIED, "permission denied");
    sql_run(cluster_sql(cluster),
            "GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON ALL TABLES IN SCHEMA %s TO %s", name,
            name, name, name);
    EXPECT_OK(orr_cluster_visit(a->desc.connection, name, &nobody));
    expect_refusal(site_try_open(a), ORR_DENIED, "permission denied");
    EXPECT_EQ(sql_number(cluster_sql(cluster), "SELECT count(*) FROM zones"), 1);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_role_that_owns_only_its_schema_is_enough)
{
    test_cluster *cluster = cluster_start(NULL);
    const char *name = cluster->schema.name;
    sql_run(cluster_sql(cluster), "CREATE ROLE %s LOGIN; CREATE SCHEMA AUTHORIZATION %s", name,
            name);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    connect_by(a, "%s user=%s", cluster->address.connection, name);
    player_spawn(site_open(a, ORR_ZONE_WRITER)->db, 10);
    site_checkpoint(a);
    EXPECT_EQ(player_count(site_reader(cluster, "west", "b")->db), 1);
    cluster_end(cluster);
}
END_TEST

START_TEST(tables_of_a_later_release_are_refused)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    site_ship(a);
    sql_run(cluster_sql(cluster), "UPDATE orrery_version SET version = 777");
    expect_all_refuse(site_new(cluster, "east", "b", ORR_ZONE_CREATE), ORR_NEWER_FORMAT, "777");
    proxy_plan(a->proxy, PROXY_DROP_BEFORE, "", 0, PROXY_OPEN);
    POLL_UNTIL(cluster, a->status == ORR_NEWER_FORMAT);
    EXPECT_EQ(sql_number(cluster_sql(cluster), "SELECT version FROM orrery_version"), 777);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_missing_schema_or_zone_is_named_and_not_made)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", 0);
    expect_all_refuse(a, ORR_NOT_FOUND, cluster->schema.name);
    EXPECT(
        sql_number(cluster_sql(cluster), "SELECT to_regnamespace('%s') IS NULL", a->desc.schema));
    site_writer(cluster, "east", "b");
    EXPECT_REFUSED(site_try_open(a), ORR_NOT_FOUND, "west");
    cluster_end(cluster);
}
END_TEST

START_TEST(a_folder_of_another_database_or_zone_is_refused_and_left_as_it_was)
{
    test_cluster *cluster = cluster_start(NULL), *elsewhere = cluster_start(NULL);
    site_close(site_writer(cluster, "west", "a"));
    site *b = _i == 0 ? site_writer(cluster, "east", "b") : site_writer(elsewhere, "west", "b");
    player_spawn(b->db, 10);
    site_close(b);
    if (_i == 2) {
        test_remove(site_path(b, "zone"));
    }
    site *mistaken = site_new(cluster, "west", "b", ORR_ZONE_CREATE);
    mistaken->desc.folder = b->desc.folder;
    EXPECT_REFUSED(site_try_open(mistaken), ORR_DIVERGED, b->desc.folder);
    EXPECT_EQ(player_count(site_reader(cluster, "west", "c")->db), 0);
    orr_db *world = test_open(site_path(b, "world"), ORR_OPEN_READ_ONLY);
    EXPECT_EQ(player_count(world), 1);
    game_close(world);
    cluster_end(elsewhere);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_folder_that_is_in_use_is_refused)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    EXPECT_STATUS(site_try_open(site_new(cluster, "west", "a", 0)), ORR_BUSY);
    player_spawn(a->db, 10);
    site_ship(a);
    cluster_end(cluster);
}
END_TEST

/* Each is an UPDATE's SET clause. */
static const char *const damages[] = {
    "bytes = set_byte(bytes, length(bytes) / 2, get_byte(bytes, length(bytes) / 2) # 4)",
    "bytes = set_byte(bytes, 0, get_byte(bytes, 0) # 255)",
    "bytes = substring(bytes FOR length(bytes) - 1)",
    "bytes = ''",
    "part = part + 1",
};

/* In both of the zone's tables of that kind. `which` chooses the rows. */
static void damage(test_cluster *cluster, const char *table, size_t kind, const char *which)
{
    const long long id = cluster_zone_id(cluster, "west");
    for (int shelf = 0; shelf < 2; shelf++) {
        if (kind < LENGTH(damages)) {
            sql_run(cluster_sql(cluster), "UPDATE %s_%lld_%d SET %s WHERE %s", table, id, shelf,
                    damages[kind], which);
        } else {
            sql_run(cluster_sql(cluster), "DELETE FROM %s_%lld_%d WHERE %s", table, id, shelf,
                    which);
        }
    }
}

START_TEST(a_damaged_record_is_named_and_never_applied_or_passed_over)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a"), *b = site_reader(cluster, "west", "b");
    const orr_entity player = player_spawn(a->db, 10);
    site_catch_up(b, a);
    proxy_set(b->proxy, PROXY_CUT);
    player_set_gold(a->db, player, 11);
    site_ship(a);
    char which[64];
    snprintf(which, sizeof which, "last_record = %llu",
             (unsigned long long)test_position(a->db).record);
    player_set_gold(a->db, player, 12);
    site_close(a);
    damage(cluster, "log", (size_t)_i, which);

    proxy_set(b->proxy, PROXY_OPEN);
    AWAIT(site_poll(b) != ORR_OK);
    EXPECT_REFUSED(b->status, ORR_CORRUPT, "record");
    EXPECT(b->state.role == ORR_ZONE_ENDED && game_number(b->db, player, GOLD) == 10);
    EXPECT_REFUSED(site_try_open(site_new(cluster, "west", "c", 0)), ORR_CORRUPT, "record");
    cluster_end(cluster);
}
END_TEST

START_TEST(a_damaged_checkpoint_is_named_and_the_next_one_mends_it)
{
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_writer(cluster, "west", "a");
    player_spawn(a->db, 10);
    site_checkpoint(a);
    site *b = site_new(cluster, "west", "b", ORR_ZONE_FOLLOW_ONLY);
    damage(cluster, "checkpoint", (size_t)_i, "part = (SELECT checkpoint_parts - 1 FROM zones)");
    EXPECT_REFUSED(site_try_open(b), ORR_CORRUPT, "checkpoint");
    player_spawn(a->db, 20);
    site_checkpoint(a);
    EXPECT_EQ(player_count(site_open(b, ORR_ZONE_STANDBY)->db), 2);
    cluster_end(cluster);
}
END_TEST

START_TEST(a_checkpoint_cannot_name_a_file_outside_its_folder)
{
    test_cluster *cluster = cluster_start(NULL);
    site_close(site_writer(cluster, "west", "a"));
    const long long id = cluster_zone_id(cluster, "west");
    for (int shelf = 0; shelf < 2; shelf++) {
        sql_run(cluster_sql(cluster), "UPDATE checkpoint_%lld_%d SET file = '../../escaped'", id,
                shelf);
    }
    EXPECT_REFUSED(site_try_open(site_new(cluster, "west", "b", 0)), ORR_CORRUPT, "checkpoint");
    EXPECT(access(test_path("escaped"), F_OK) != 0);
    cluster_end(cluster);
}
END_TEST

static void count_named(void *wanted, const orr_zone_info *zone)
{
    const char **name = wanted;
    if (*name != NULL && strcmp(zone->name, *name) == 0 && strcmp(zone->writer, *name) == 0) {
        *name = NULL;
    }
}

START_TEST(names_with_quotes_and_sql_in_them_are_only_names)
{
    static const char *const names[] = {
        "'; DROP TABLE zones; --",
        "\"; DROP TABLE zones; --",
        "$1 $$ %s %n \\ {a,b} @ #",
        "Z\xc3\xbcrich.\xe6\x9d\xb1\n../x",
    };
    test_cluster *cluster = cluster_start(NULL);
    char schema[ORR_MAX_NAME + 1];
    snprintf(schema, sizeof schema, "%s%s", names[_i], cluster->schema.name);
    site *a = site_new(cluster, names[_i], "a", ORR_ZONE_CREATE);
    site *b = site_new(cluster, names[(size_t)(_i + 1) % LENGTH(names)], "b", ORR_ZONE_CREATE);
    site *c = site_new(cluster, b->desc.name, "c", ORR_ZONE_FOLLOW_ONLY);
    for (site *one = a; one <= c; one++) {
        one->desc.schema = schema;
        one->desc.process = one->desc.name;
        site_open(one, one == c ? ORR_ZONE_STANDBY : ORR_ZONE_WRITER);
    }
    cluster->session = sql_connect(&cluster->address, schema);
    player_hand_over(a, player_spawn(a->db, 10), b->desc.name);
    cluster_settle(cluster);
    site_checkpoint(b);
    site_catch_up(c, b);
    EXPECT_EQ(player_count(c->db), 1);
    site_close(a);
    site_close(site_open(a, ORR_ZONE_WRITER));

    const char *unseen = a->desc.name;
    EXPECT_OK(orr_cluster_visit(
        cluster->address.connection, schema,
        &ORR_INIT(orr_cluster_visitor, .zone = count_named, .context = (void *)&unseen)));
    EXPECT(unseen == NULL);
    EXPECT_OK(orr_cluster_drop_zone(cluster->address.connection, schema, a->desc.name));
    EXPECT_EQ(sql_number(cluster_sql(cluster), "SELECT count(*) FROM zones"), 1);
    cluster_end(cluster);
}
END_TEST

/* libpq writes the server's notices to standard error unless it is told not to. */
START_TEST(nothing_is_printed_whatever_the_server_says)
{
    const int output = open(test_path("output"), O_WRONLY | O_CREAT, 0600);
    const int before = dup(STDERR_FILENO);
    EXPECT(output >= 0 && dup2(output, STDERR_FILENO) >= 0);
    test_cluster *cluster = cluster_start(NULL);
    site *a = site_new(cluster, "west", "a", ORR_ZONE_CREATE);
    connect_by(a, "%s options=--client_min_messages=debug5", cluster->address.connection);
    site_checkpoint(site_open(a, ORR_ZONE_WRITER));
    site_close(a);
    EXPECT_OK(orr_cluster_drop_zone(a->desc.connection, a->desc.schema, "west"));
    cluster_end(cluster);
    EXPECT(dup2(before, STDERR_FILENO) >= 0);
    EXPECT_EQ(lseek(output, 0, SEEK_END), 0);
}
END_TEST

void test_register(void)
{
    test_add(a_wrong_address_is_named);
    test_add(a_server_that_is_read_only_or_has_no_room_is_unreachable_and_not_denying);
    test_add(an_address_that_never_answers_is_given_up);
    test_add(a_wrong_password_is_denied_and_never_repeated);
    test_add(a_malformed_connection_string_is_refused_without_being_quoted);
    test_add(a_password_that_is_misread_as_something_else_is_not_quoted);
    test_add(a_missing_privilege_is_denied_and_named);
    test_add(a_role_that_owns_only_its_schema_is_enough);
    test_add(tables_of_a_later_release_are_refused);
    test_add(a_missing_schema_or_zone_is_named_and_not_made);
    test_add_loop(a_folder_of_another_database_or_zone_is_refused_and_left_as_it_was, 3);
    test_add(a_folder_that_is_in_use_is_refused);
    test_add_loop(a_damaged_record_is_named_and_never_applied_or_passed_over, LENGTH(damages) + 1);
    test_add_loop(a_damaged_checkpoint_is_named_and_the_next_one_mends_it, LENGTH(damages) + 1);
    test_add(a_checkpoint_cannot_name_a_file_outside_its_folder);
    test_add_loop(names_with_quotes_and_sql_in_them_are_only_names, 4);
    test_add(nothing_is_printed_whatever_the_server_says);
}
