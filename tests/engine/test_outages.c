/* Power cuts and kills, across everything that writes. Each must leave the world as of one whole
 * record, and no earlier than the last that was acknowledged. */
#include "tests/support/chronicle.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/power_cut.h"
#include "tests/support/readings.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CUTS_IN_A_LIFE = 25, LIVES_OF_A_FOLDER = 4 };
enum { IN_CHECKPOINT = CHRONICLE_ACTIVITIES, IN_RECYCLING, TALLIES };

static chronicle run;

/* Every other folder starts as release 1.0 left it, and two of three use the whole data model. */
static void start_folder(chronicle_notes *notes, size_t number)
{
    memset(notes, 0, sizeof *notes);
    notes->has_town = number % 3 != 1;
    test_remove(test_path("db"));
    if (number % 2 == 1) {
        test_folder_copy(RELEASE_FOLDER "/format-1", test_path("db"));
        orr_db *db = test_open(test_path("db"), ORR_OPEN_READ_ONLY);
        notes->strangers = test_stats(db).entities;
        notes->entries[0] =
            (chronicle_entry){.sequence = test_stats(db).sequence, .hash = test_hash(db)};
        EXPECT_OK(orr_close(db));
    }
}

typedef struct life {
    orr_options options;
    uint64_t stream;
    uint64_t retained_bytes;
    size_t steps;
    bool is_in_step; /* No step starts while a thread is writing, so the writes have one order. */
} life;

static life random_life(test_rng *rng, bool is_in_step)
{
    life made = {.stream = test_random(rng), .is_in_step = is_in_step};
    made.options.flags = !is_in_step && test_below(rng, 2) ? ORR_OPEN_ASYNC : 0;
    made.options.max_lag = is_in_step || test_below(rng, 2) ? ORR_NO_LAG : 3;
    made.options.journal_bytes = test_below(rng, 4) ? 1500 : 0;
    made.options.store_interval = test_below(rng, 4) ? 1 : 3;
    made.retained_bytes = test_below(rng, 3) ? 0 : 600000;
    made.steps = 10 + test_below(rng, 120);
    return made;
}

static void live(const life *plan, chronicle_notes *notes)
{
    chronicle_open(&run, test_path("db"), plan->options, notes, plan->stream);
    test_retain(run.db, 0, plan->retained_bytes);
    for (size_t step = 0; step < plan->steps; step++) {
        chronicle_step(&run);
        if (plan->is_in_step) {
            test_settle(run.db);
        }
    }
    chronicle_do(&run, CHRONICLE_CLOSE);
}

static void report(const char *what, size_t count, const size_t *tallies)
{
    static const char *const names[TALLIES] = {
        "openings",   "upgrades",    "commits", "in-place writes", "fences",    "new records",
        "migrations", "compactions", "closes",  "checkpoints",     "recyclings"};
    printf("%zu %s:", count, what);
    for (size_t at = 0; at < TALLIES; at++) {
        printf(" %zu in %s%s", tallies[at], names[at], at + 1 < TALLIES ? "," : "\n");
    }
    fflush(stdout);
}

/* Power cuts */

static void pass_on(const chronicle_notes *notes)
{
    power_note((power_label){notes->acknowledged, notes->activity});
}

static size_t record_life(const life *plan, chronicle_notes *notes)
{
    notes->tell = pass_on;
    pass_on(notes);
    power_start(test_path("db"));
    live(plan, notes);
    return power_stop();
}

/* A few are early, since an opening has few events and much to get wrong. */
static uint64_t cut_and_examine(size_t events, test_rng *rng, const chronicle_notes *notes,
                                size_t *tallies)
{
    const size_t count =
        test_below(rng, test_below(rng, 8) == 0 ? ORR_MIN(events, 40) : events + 1);
    const power_moment moment = power_moment_at(count);
    tallies[moment.label.activity]++;
    tallies[IN_CHECKPOINT] += moment.has_unflushed_checkpoint;
    tallies[IN_RECYCLING] += moment.is_recycling;
    power_cut(count, rng, test_path("cut"));
    return chronicle_expect_recovered(test_path("cut"), notes, moment.label.acknowledged);
}

static void expect_takes_writes(const chronicle_notes *notes, uint64_t record)
{
    orr_db *db = test_open(test_path("cut"), ORR_OPEN_CREATE);
    chronicle_expect(db, notes, record);
    EXPECT_OK(orr_fence(db, NULL));
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}

START_TEST(a_power_cut_loses_nothing_that_was_acknowledged_and_leaves_no_half_tick)
{
    test_rng rng = test_rng_start((uint64_t)_i);
    chronicle_notes *notes = test_shared_memory(sizeof *notes);
    size_t tallies[TALLIES] = {0};
    const size_t lives = test_scale(20);
    for (size_t number = 0; number < lives; number++) {
        if (number % LIVES_OF_A_FOLDER == 0) {
            start_folder(notes, number / LIVES_OF_A_FOLDER);
        }
        const life plan = random_life(&rng, _i == 0);
        const size_t events = record_life(&plan, notes);
        for (size_t cut = 1; cut < CUTS_IN_A_LIFE; cut++) {
            const uint64_t record = cut_and_examine(events, &rng, notes, tallies);
            if (cut % 4 == 0) {
                expect_takes_writes(notes, record);
            }
        }
        /* The next life recovers from the last cut, and is cut in its turn. */
        notes->acknowledged = cut_and_examine(events, &rng, notes, tallies);
        test_remove(test_path("db"));
        rename(test_path("cut"), test_path("db"));
    }
    power_forget();
    report("cuts", lives * CUTS_IN_A_LIFE, tallies);
    EXPECT(tallies[CHRONICLE_COMMIT] > 0 && tallies[CHRONICLE_COMPACTION] > 0 &&
           tallies[IN_CHECKPOINT] > 0);
    EXPECT(tallies[CHRONICLE_FENCE] > 0 && tallies[CHRONICLE_MIGRATION] > 0);
}
END_TEST

/* These are too short for a random cut to be sure of meeting them. */
START_TEST(every_event_of_an_upgrade_and_of_recycling_can_be_cut_at)
{
    test_rng rng = test_rng_start(0);
    chronicle_notes *notes = test_shared_memory(sizeof *notes);
    size_t upgrades = 0, recyclings = 0;
    start_folder(notes, 1);
    life plan = random_life(&rng, true);
    plan.options.journal_bytes = 1500;
    plan.retained_bytes = 0;
    plan.steps = 300;
    const size_t events = record_life(&plan, notes);
    for (size_t count = 0; count <= events; count++) {
        const power_moment moment = power_moment_at(count);
        const bool is_upgrade = moment.label.activity == CHRONICLE_UPGRADE;
        if (is_upgrade || (moment.is_recycling && recyclings < test_scale(30))) {
            power_cut(count, &rng, test_path("cut"));
            expect_takes_writes(notes, chronicle_expect_recovered(test_path("cut"), notes,
                                                                  moment.label.acknowledged));
            ++*(is_upgrade ? &upgrades : &recyclings);
        }
    }
    power_forget();
    EXPECT(upgrades > 10 && recyclings > 5);
}
END_TEST

START_TEST(one_seed_gives_the_same_writes_and_so_the_same_cuts)
{
    test_rng rng = test_rng_start(0);
    chronicle_notes *notes = test_shared_memory(sizeof *notes);
    const life plan = random_life(&rng, true);
    uint64_t shapes[2];
    for (size_t round = 0; round < 2; round++) {
        start_folder(notes, 0);
        record_life(&plan, notes);
        shapes[round] = power_shape();
    }
    power_forget();
    EXPECT(shapes[0] == shapes[1]);
}
END_TEST

static void write_and_flush_one(void)
{
    static const char bytes[2048] = {1, [2047] = 1};
    orr_file files[2];
    EXPECT_OK(orr_file_open(&files[0], test_path("db"), "flushed", O_RDWR));
    EXPECT_OK(orr_file_open(&files[1], test_path("db"), "unflushed", O_RDWR));
    for (size_t at = 0; at < 2; at++) {
        EXPECT_OK(orr_file_write(&files[at], bytes, sizeof bytes, 0));
        EXPECT_OK(at == 0 ? orr_file_flush(&files[at]) : ORR_OK);
        orr_file_close(&files[at]);
    }
    EXPECT_OK(orr_folder_rename(test_path("db"), "old", "new"));
}

START_TEST(the_simulation_keeps_what_was_flushed_and_any_part_of_the_rest)
{
    test_rng rng = test_rng_start(0);
    bool ends_seen[2][2] = {{false}};
    size_t renamed = 0;
    EXPECT(mkdir(test_path("db"), 0755) == 0);
    test_file_save(test_path("db/flushed"), "", 0);
    test_file_save(test_path("db/unflushed"), (char[2048]){0}, 2048);
    test_file_save(test_path("db/old"), "", 0);
    power_start(test_path("db"));
    write_and_flush_one();
    const size_t events = power_stop();
    for (size_t cut = 0; cut < 400; cut++) {
        size_t size;
        power_cut(events, &rng, test_path("cut"));
        EXPECT_EQ(test_file_size(test_path("cut/flushed")), 2048);
        uint8_t *bytes = test_file_load(test_path("cut/unflushed"), &size);
        ends_seen[bytes[0]][bytes[2047]] = true;
        free(bytes);
        EXPECT(test_file_exists(test_path("cut/old")) != test_file_exists(test_path("cut/new")));
        renamed += test_file_exists(test_path("cut/new"));
    }
    power_forget();
    EXPECT(ends_seen[0][0] && ends_seen[0][1] && ends_seen[1][0] && ends_seen[1][1]);
    EXPECT(renamed > 0 && renamed < 400);
}
END_TEST

/* Kills */

typedef struct victim {
    chronicle_notes notes;
    life plan;
    uint32_t
        fatal; /* An activity, soon after whose start it is killed, or one of the other tallies. */
    size_t writes_left; /* For those others. */
    _Atomic uint64_t is_doomed;
} victim;

static victim *child;

static void watch_activity(const chronicle_notes *notes)
{
    /* After a kill before the upgrade, the next opening is one too. */
    child->is_doomed |= notes->activity == child->fatal ||
                        (notes->activity == CHRONICLE_UPGRADE && child->fatal == CHRONICLE_OPENING);
}

static void doom_if(bool is_time)
{
    if (is_time && !child->is_doomed) {
        test_io_plan(TEST_IO_KILL, child->writes_left);
        child->is_doomed = 1;
    }
}

static void watch_write(int file, const void *bytes, size_t size, off_t offset, bool flushes)
{
    (void)file, (void)bytes, (void)size, (void)offset, (void)flushes;
    char thread[16];
    pthread_getname_np(pthread_self(), thread, sizeof thread);
    doom_if(child->fatal == IN_CHECKPOINT && strcmp(thread, "orrery-chkpoint") == 0);
}

static void watch_flush(int file)
{
    (void)file;
}

static void watch_rename(const char *from, const char *to)
{
    doom_if(child->fatal == IN_RECYCLING && to != NULL && strstr(from, ".seg") != NULL);
}

static void live_in_child(void *context)
{
    static const test_io_watcher watcher = {watch_write, watch_flush, watch_rename, NULL};
    (void)context;
    child->notes.tell = watch_activity;
    test_io_watch(&watcher);
    live(&child->plan, &child->notes);
}

/* False if the child had closed the database before the kill came. */
static bool live_until_killed(test_rng *rng, uint32_t fatal)
{
    child->plan = random_life(rng, false);
    child->plan.steps = fatal == CHRONICLE_CLOSE ? child->plan.steps : SIZE_MAX;
    if (fatal >= IN_CHECKPOINT) {
        child->plan.options.journal_bytes = 1500;
        child->plan.retained_bytes = 0;
    }
    child->fatal = fatal;
    child->writes_left = 1 + test_below(rng, 4);
    child->is_doomed = 0;
    const pid_t process = test_child_start(live_in_child, NULL);
    if (fatal >= IN_CHECKPOINT) {
        return test_child_wait(process);
    }
    test_await_count(&child->is_doomed, 1);
    usleep(test_below(rng, fatal == CHRONICLE_COMMIT  ? 30000
                           : fatal == CHRONICLE_FENCE ? 200
                                                      : 2000));
    return test_child_kill(process);
}

START_TEST(a_kill_loses_nothing_that_was_acknowledged_and_leaves_no_half_tick)
{
    static const uint32_t fatal[] = {CHRONICLE_OPENING,   CHRONICLE_COMMIT,     CHRONICLE_FENCE,
                                     CHRONICLE_MIGRATION, CHRONICLE_COMPACTION, CHRONICLE_CLOSE,
                                     IN_CHECKPOINT,       IN_RECYCLING};
    test_rng rng = test_rng_start(0);
    size_t tallies[TALLIES] = {0};
    size_t kills = 0;
    child = test_shared_memory(sizeof *child);
    chronicle_notes *notes = &child->notes;
    for (size_t number = 0; kills < test_scale(50); number++) {
        if (number % 5 == 0) {
            start_folder(notes, number / 5);
        }
        if (live_until_killed(&rng, number % 10 == 5
                                        ? CHRONICLE_UPGRADE
                                        : fatal[test_below(&rng, ORR_COUNT_OF(fatal))])) {
            tallies[child->fatal >= IN_CHECKPOINT ? child->fatal : notes->activity]++;
            kills++;
        }
        notes->acknowledged =
            chronicle_expect_recovered(test_path("db"), notes, notes->acknowledged);
    }
    report("kills", kills, tallies);
}
END_TEST

void test_register(void)
{
    test_add(the_simulation_keeps_what_was_flushed_and_any_part_of_the_rest);
    test_add(one_seed_gives_the_same_writes_and_so_the_same_cuts);
    test_add_loop(a_power_cut_loses_nothing_that_was_acknowledged_and_leaves_no_half_tick, 2);
    test_add(every_event_of_an_upgrade_and_of_recycling_can_be_cut_at);
    test_add(a_kill_loses_nothing_that_was_acknowledged_and_leaves_no_half_tick);
}
