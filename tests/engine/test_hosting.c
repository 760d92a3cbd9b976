/* Orrery as a guest: many databases on one pool, and threads that keep to the process's cores. */
#include "base/cores.h"
#include "tests/support/game_db.h"
#include "tests/support/host.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DATABASES = 32, TICKS = 6, WORKERS = 4, MOVERS = 2100, TICKERS = 8 };

static void move(orr_batch *batch, void *context)
{
    (void)context;
    Position *positions = orr_batch_write(batch, 0);
    const orr_entity *entities = orr_batch_entities(batch);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        positions[row].at[entities[row] % 2] += (float)(entities[row] % 97) / 7;
    }
    orr_entity made;
    orr_commands *commands = orr_batch_commands(batch);
    EXPECT_OK(orr_commands_destroy(commands, entities[0], 0));
    EXPECT_OK(orr_commands_spawn(commands, MOVER, &made));
    EXPECT_OK(orr_commands_add(commands, made, TARGET, entities, sizeof *entities));
    /* So that a helper gets a turn on a machine with few cores. */
    sched_yield();
}

static orr_db *open_zone(const char *path, orr_options options, size_t number)
{
    options.fixed_step = 1;
    orr_db *db = game_open(path, &options);
    game_spawn_many(db, MOVER, MOVERS + number, NULL);
    EXPECT_OK(orr_system_add(db, SYSTEM("move", .chunk = move, TERMS({POSITION, ORR_WRITE}))));
    return db;
}

static void tick(void *db)
{
    EXPECT_OK(orr_frame(db, 1, NULL));
}

static void open_zones(orr_pool *pool, orr_db **zones)
{
    for (size_t at = 0; at < DATABASES; at++) {
        zones[at] = open_zone(NULL, ORR_INIT(orr_options, .pool = pool), at);
    }
}

/* Closes them, and expects each to have ended as it does alone. */
static void compare_zones(orr_db **zones)
{
    for (size_t at = 0; at < DATABASES; at++) {
        orr_db *alone = open_zone(NULL, ORR_INIT(orr_options, .workers = 1), at);
        for (size_t step = 0; step < TICKS; step++) {
            tick(alone);
        }
        EXPECT_EQ(test_hash(zones[at]), test_hash(alone));
        EXPECT_OK(orr_close(alone));
        game_close(zones[at]);
    }
}

static void *tick_share(void *first)
{
    for (size_t step = 0; step < TICKS; step++) {
        for (size_t at = 0; at < DATABASES / TICKERS; at++) {
            tick(((orr_db **)first)[at]);
        }
    }
    return NULL;
}

START_TEST(databases_on_one_pool_share_its_threads_and_end_as_they_do_alone)
{
    orr_pool *pool;
    orr_db *zones[DATABASES];
    pthread_t tickers[TICKERS];
    EXPECT_OK(orr_pool_create(&ORR_INIT(orr_pool_desc, .workers = WORKERS), &pool));
    open_zones(pool, zones);
    for (size_t at = 0; at < TICKERS; at++) {
        EXPECT_EQ(
            pthread_create(&tickers[at], NULL, tick_share, zones + at * (DATABASES / TICKERS)), 0);
    }
    for (size_t at = 0; at < TICKERS; at++) {
        pthread_join(tickers[at], NULL);
    }
    EXPECT_EQ(test_count_threads("orrery-", 0), WORKERS - 1);
    EXPECT_EQ(test_stats(zones[0]).workers, WORKERS);
    compare_zones(zones);
    EXPECT_OK(orr_pool_destroy(pool));
}
END_TEST

/* Frames take up all the host's threads, so the pool's tasks queue behind them. */
START_TEST(databases_that_tick_in_a_hosts_tasks_start_no_thread_and_end_as_they_do_alone)
{
    test_host *host = host_start((host_manner)_i, 3);
    orr_pool *pool = host_pool(host, WORKERS);
    orr_db *zones[DATABASES];
    void *tickets[DATABASES];
    open_zones(pool, zones);
    for (size_t step = 0; step <= TICKS; step++) {
        for (size_t at = 0; at < DATABASES; at++) {
            if (step > 0) {
                host_await(host, tickets[at]);
            }
            tickets[at] = step < TICKS ? host_submit(host, tick, zones[at]) : NULL;
        }
    }
    EXPECT_EQ(test_count_threads("orrery-", 0), 0);
    EXPECT(host_most_tickets(host) > 0 || _i == HOST_REFUSES);
    compare_zones(zones);
    EXPECT_OK(orr_pool_destroy(pool));
    host_stop(host);
}
END_TEST

START_TEST(a_pool_cannot_be_destroyed_while_a_database_has_it)
{
    orr_pool *pool;
    orr_db *db;
    EXPECT_OK(orr_pool_create(NULL, &pool));
    EXPECT_REFUSED(orr_open(NULL, &ORR_INIT(orr_options, .pool = pool, .workers = 2), &db),
                   ORR_INVALID, "both `pool` and `workers`");
    EXPECT_STATUS(orr_open(test_path("missing"), &ORR_INIT(orr_options, .pool = pool), &db),
                  ORR_NOT_FOUND);
    orr_db *first = open_zone(test_path("first"), ORR_INIT(orr_options, .pool = pool), 0);
    orr_db *second = open_zone(NULL, ORR_INIT(orr_options, .pool = pool), 0);
    EXPECT_REFUSED(orr_pool_destroy(pool), ORR_BUSY, "2 open databases");
    game_close(second);
    EXPECT_REFUSED(orr_pool_destroy(pool), ORR_BUSY, "1 open database;");
    tick(first);
    game_close(first);
    EXPECT_OK(orr_pool_destroy(pool));
}
END_TEST

/* Cores */

static int own_cores(void)
{
    cpu_set_t cores;
    EXPECT_EQ(sched_getaffinity(0, sizeof cores, &cores), 0);
    return CPU_COUNT(&cores);
}

static void pin(pthread_t thread, size_t core)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    EXPECT_EQ(pthread_setaffinity_np(thread, sizeof one, &one), 0);
}

static void expect_threads_on(int cores, uint32_t default_workers)
{
    orr_db *db;
    EXPECT_OK(orr_open(NULL, NULL, &db));
    EXPECT_EQ(test_stats(db).workers, default_workers);
    EXPECT_OK(orr_close(db));
    db = open_zone(test_path("world"), ORR_INIT(orr_options, .workers = 3), 0);
    tick(db);
    EXPECT_EQ(test_count_threads("orrery-worker", cores), 2);
    EXPECT_EQ(test_count_threads("orrery-writer", cores), 1);
    EXPECT_EQ(test_count_threads("orrery-chkpoint", cores), 1);
    game_close(db);
}

static void *pin_and_open(void *unused)
{
    const int cores = own_cores();
    const uint32_t workers = orr_cores_usable("");
    pin(pthread_self(), (size_t)sched_getcpu());
    expect_threads_on(cores, workers);
    EXPECT_EQ(own_cores(), 1);
    return unused;
}

START_TEST(a_pinned_thread_does_not_pin_the_librarys)
{
    pthread_t thread;
    if (_i == 0) {
        pin_and_open(NULL);
    } else {
        EXPECT_EQ(pthread_create(&thread, NULL, pin_and_open, NULL), 0);
        pthread_join(thread, NULL);
    }
}
END_TEST

#define CONFINED_TEST "a_process_that_starts_on_one_core_stays_there"
#define CONFINED_MARK "ORRERY_TEST_CONFINED"

/* It starts this suite again as taskset would, for this test alone. */
START_TEST(a_process_that_starts_on_one_core_stays_there)
{
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread. */
    if (getenv(CONFINED_MARK) != NULL) {
        expect_threads_on(1, 1);
        return;
    }
    int status;
    pin(pthread_self(), (size_t)sched_getcpu());
    const pid_t child = fork();
    if (child == 0) {
        execvpe(program_invocation_name, (char *[]){"confined", NULL},
                (char *[]){CONFINED_MARK "=1", "CK_RUN_CASE=" CONFINED_TEST, NULL});
        _exit(1);
    }
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}
END_TEST

/* As `taskset --all-tasks --pid` does. */
START_TEST(a_process_whose_threads_are_all_moved_to_one_core_stays_there)
{
    test_host *host = host_start(HOST_WAITS, 2);
    test_pin_all_threads((size_t)sched_getcpu());
    expect_threads_on(1, 1);
    host_stop(host);
}
END_TEST

void test_register(void)
{
    test_add(databases_on_one_pool_share_its_threads_and_end_as_they_do_alone);
    test_add_loop(databases_that_tick_in_a_hosts_tasks_start_no_thread_and_end_as_they_do_alone,
                  HOST_MANNERS);
    test_add(a_pool_cannot_be_destroyed_while_a_database_has_it);
    test_add_loop(a_pinned_thread_does_not_pin_the_librarys, 2);
    test_add(a_process_that_starts_on_one_core_stays_there);
    test_add(a_process_whose_threads_are_all_moved_to_one_core_stays_there);
}
