#include "tests/support/allocator.h"
#include "tests/support/game_db.h"

#include <dirent.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define STEP (1.0 / 30)

enum { CROWD = 5000, PATIENCE_MILLISECONDS = 60000 };

static orr_db *db;
static game_notes notes;

static void start(uint32_t workers, size_t movers)
{
    db = game_open(NULL, &ORR_INIT(orr_options, .workers = workers));
    notes = (game_notes){0};
    game_spawn_many(db, MOVER, movers, NULL);
}

static void add(const orr_system_desc *system)
{
    EXPECT_OK(orr_system_add(db, system));
}

static orr_frame_stats frame(double dt)
{
    orr_frame_stats stats = ORR_INIT(orr_frame_stats);
    EXPECT_OK(orr_frame(db, dt, &stats));
    return stats;
}

static void expect_notes(const char *wanted)
{
    EXPECT_MSG(strcmp(notes.text, wanted) == 0, "\"%s\" is not \"%s\"", notes.text, wanted);
    notes = (game_notes){0};
}

static void idle(orr_batch *batch, void *context)
{
    (void)batch, (void)context;
}

static void note_name(orr_batch *batch, void *name)
{
    (void)batch;
    game_note(&notes, "%s ", (const char *)name);
}

static orr_status note_dt(orr_db *own, double dt, void *name)
{
    game_note(&notes, "%s@%" PRIu64 ":%g ", (const char *)name, orr_current_tick(own), dt);
    return ORR_OK;
}

static void note_place(void *context, const orr_system_info *info)
{
    (void)context;
    EXPECT(info->total_seconds >= info->last_seconds);
    game_note(&notes, "%s/%s/%u.%u*%" PRIu64 " ", info->name, info->kind, info->group, info->stage,
              info->runs);
}

START_TEST(the_order_is_by_constraints_then_names_whatever_the_registration)
{
    const orr_system_desc systems[] = {
        *SYSTEM("a", .chunk = note_name, .context = "a", .after = "e"),
        *SYSTEM("ab", .chunk = note_name, .context = "ab"),
        *SYSTEM("c", .chunk = note_name, .context = "c", .after = "d,a"),
        *SYSTEM("d", .chunk = note_name, .context = "d"),
        *SYSTEM("e", .chunk = note_name, .context = "e", .before = " d, c ")};
    start(1, 1);
    for (size_t at = 0; at < LENGTH(systems); at++) {
        add(&systems[(at * (size_t)(_i + 1) + 2) % LENGTH(systems)]);
    }
    frame(STEP);
    expect_notes("ab e a d c ");
    EXPECT_OK(orr_system_remove(db, "ab"));
    frame(STEP);
    expect_notes("e a d c ");
    game_close(db);
}
END_TEST

START_TEST(a_cycle_is_refused_and_named)
{
    start(1, 1);
    add(SYSTEM("aim", .chunk = idle, .after = "fire"));
    add(SYSTEM("fire", .chunk = idle, .after = "move"));
    add(SYSTEM("move", .chunk = idle, .after = "steer"));
    EXPECT_REFUSED(orr_system_add(db, SYSTEM("steer", .chunk = idle, .after = "fire")), ORR_CYCLE,
                   "cycle: fire after move after steer after fire");
    EXPECT_REFUSED(orr_system_add(db, SYSTEM("self", .before = "self")), ORR_CYCLE,
                   "self after self");
    EXPECT_REFUSED(orr_frame(db, STEP, NULL), ORR_NOT_FOUND, "move is to run after steer");
    add(SYSTEM("steer", .group = ORR_GROUP_FRAME));
    EXPECT_STATUS(orr_visit_systems(db, note_place, NULL), ORR_NOT_FOUND);
    EXPECT_OK(orr_system_remove(db, "steer"));
    add(SYSTEM("steer"));
    EXPECT_EQ(frame(STEP).steps, 1);
    game_close(db);
}
END_TEST

static void count_by_worker(orr_batch *batch, void *counts)
{
    ((size_t *)counts)[orr_batch_worker(batch)] += orr_batch_count(batch);
    orr_batch_fail(batch, ORR_OK);
}

static void search_badly(orr_batch *batch, void *context)
{
    (void)context;
    orr_batch_fail(batch, orr_search_radius(orr_batch_txn(batch), POSITION, (double[3]){0}, -1,
                                            NULL, &ORR_INIT(orr_results)));
}

START_TEST(a_chunk_system_knows_its_worker_and_can_fail_the_frame)
{
    size_t counts[3] = {0};
    start(LENGTH(counts), CROWD);
    add(SYSTEM("count", .chunk = count_by_worker, .context = counts, TERMS({POSITION, ORR_READ})));
    frame(STEP);
    EXPECT_EQ(counts[0] + counts[1] + counts[2], CROWD);
    add(SYSTEM("look", .chunk = search_badly, TERMS({POSITION, ORR_READ})));
    EXPECT_REFUSED(orr_frame(db, STEP, NULL), ORR_INVALID, "system look: ");
    EXPECT(strstr(orr_error_message(), "radius") != NULL);
    EXPECT_EQ(orr_current_tick(db), 1);
    game_close(db);
}
END_TEST

START_TEST(bad_systems_are_refused)
{
    start(1, 0);
    char name[ORR_MAX_NAME + 2] = {0};
    memset(name, 'x', ORR_MAX_NAME + 1);
    const orr_system_desc *bad[] = {SYSTEM(NULL),
                                    SYSTEM(name),
                                    SYSTEM("two words"),
                                    SYSTEM("a", .group = 2),
                                    SYSTEM("a", .chunk = idle, .serial = note_dt),
                                    SYSTEM("a", .serial = note_dt, TERMS({HIT, ORR_READ})),
                                    SYSTEM("a", .chunk = idle, TERMS({HEALTH, ORR_WRITE}))};
    for (size_t at = 0; at < LENGTH(bad); at++) {
        EXPECT_STATUS(orr_system_add(db, bad[at]), ORR_INVALID);
    }
    for (int at = 0; at < ORR_MAX_SYSTEMS; at++) {
        snprintf(name, sizeof name, "s%d", at);
        add(SYSTEM(name));
    }
    EXPECT_STATUS(orr_system_add(db, SYSTEM("s7")), ORR_EXISTS);
    EXPECT_STATUS(orr_system_add(db, SYSTEM("more")), ORR_LIMIT);
    EXPECT_STATUS(orr_system_remove(db, "s"), ORR_NOT_FOUND);
    EXPECT_STATUS(orr_frame(db, -1, NULL), ORR_INVALID);
    EXPECT_STATUS(orr_frame(db, NAN, NULL), ORR_INVALID);
    game_close(db);
}
END_TEST

START_TEST(conflicts_and_constraints_start_new_stages)
{
    start(1, 1);
    add(SYSTEM("a", .chunk = idle, TERMS({POSITION, ORR_WRITE}, {HEALTH, ORR_READ})));
    add(SYSTEM("b", .chunk = idle, TERMS({VELOCITY, ORR_WRITE}, {HEALTH, ORR_READ})));
    add(SYSTEM("c", .chunk = idle, TERMS({POSITION, ORR_BY_ID})));
    add(SYSTEM("d", .chunk = idle, TERMS({POSITION, ORR_READ})));
    add(SYSTEM("e", .chunk = idle, .after = "c"));
    add(SYSTEM("f"));
    add(SYSTEM("g", .serial = note_dt, .context = "g", .group = ORR_GROUP_FRAME));
    frame(2 * STEP);
    notes = (game_notes){0};
    EXPECT_OK(orr_visit_systems(db, note_place, NULL));
    expect_notes("a/chunk/0.0*2 b/chunk/0.0*2 c/chunk/0.1*2 d/chunk/0.1*2 e/chunk/0.2*2 "
                 "f/sync/0.3*2 g/serial/1.0*1 ");
    game_close(db);
}
END_TEST

/* Returns only once two calls have begun, so it fails unless they overlap. */
static void meet(orr_batch *batch, void *context)
{
    (void)batch;
    atomic_int *arrived = context;
    ++*arrived;
    for (int waited = 0; *arrived < 2; waited++) {
        EXPECT(waited < PATIENCE_MILLISECONDS);
        usleep(1000);
    }
}

START_TEST(systems_of_one_stage_and_chunks_of_one_system_run_side_by_side)
{
    atomic_int arrived = 0;
    start(2, _i ? CROWD : 1);
    add(SYSTEM("a", .chunk = meet, .context = &arrived, TERMS({POSITION, ORR_WRITE})));
    if (_i == 0) {
        add(SYSTEM("b", .chunk = meet, .context = &arrived, TERMS({VELOCITY, ORR_WRITE})));
    }
    frame(STEP);
    EXPECT(arrived >= 2);
    game_close(db);
}
END_TEST

/* Every row adds to one entity's number, and checks that its chunk comes in its turn. */
static void tally(orr_batch *batch, void *context)
{
    int32_t *total = orr_batch_write_id(batch, 1, *(const orr_entity *)context);
    const int32_t before = *total;
    EXPECT_EQ(*(const int32_t *)orr_batch_read(batch, 0), before);
    usleep(200);
    *total = before + (int32_t)orr_batch_count(batch);
}

START_TEST(a_system_that_writes_by_id_gets_its_chunks_one_at_a_time_in_order)
{
    start(4, 0);
    int32_t ranks[CROWD];
    orr_entity counter = game_spawn(db, 0);
    for (int32_t at = 0; at < CROWD; at++) {
        ranks[at] = at;
    }
    game_add(db, counter, HIT, NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn_many(txn, MOVER, CROWD, &(orr_values){HEALTH, 4, ranks}, 1, NULL));
    game_commit(txn);
    add(SYSTEM("tally", .chunk = tally, .context = &counter,
               TERMS({HEALTH, ORR_READ}, {HIT, ORR_BY_ID | ORR_WRITE})));
    frame(STEP);
    EXPECT_EQ(game_number(db, counter, HIT), CROWD);
    game_close(db);
}
END_TEST

/* For each chunk, spawns a parent, and a child that also names it in a field. */
static void spawn_pair(orr_batch *batch, void *context)
{
    (void)context;
    orr_commands *commands = orr_batch_commands(batch);
    orr_entity parent = ORR_NONE, child = ORR_NONE;
    (void)orr_commands_spawn(commands, VEHICLE, &parent);
    (void)orr_commands_spawn(commands, NODE, &child);
    (void)orr_commands_reparent(commands, child, parent, 0);
    (void)orr_commands_add(commands, child, TARGET, &parent, sizeof parent);
}

static void count_pairs(orr_batch *batch, void *context)
{
    const orr_entity *parents = orr_batch_read(batch, 0), *targets = orr_batch_read(batch, 1);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        EXPECT(parents[row] == targets[row] && orr_batch_read_id(batch, 2, parents[row]) != NULL);
        ++*(size_t *)context;
    }
}

START_TEST(spawns_of_the_workers_appear_whole_at_the_next_sync_point)
{
    size_t before = 0, after = 0;
    start(4, CROWD);
    const uint64_t chunks = test_stats(db).chunks;
    const orr_term pairs[] = {{ORR_PARENT, ORR_READ}, {TARGET, ORR_READ}, {HULL, ORR_BY_ID}};
    add(SYSTEM("1", .chunk = spawn_pair, .archetype = MOVER));
    add(SYSTEM("2", .chunk = count_pairs, .context = &before, .terms = pairs, .term_count = 3,
               .after = "1"));
    add(_i ? SYSTEM("3") : SYSTEM("3", .serial = note_dt, .context = "3"));
    add(SYSTEM("4", .chunk = count_pairs, .context = &after, .terms = pairs, .term_count = 3));
    frame(STEP);
    EXPECT(before == 0 && after == chunks && chunks > 1);
    game_close(db);
}
END_TEST

typedef struct strike {
    orr_entity victim;
    int32_t base;
    bool reverses;
} strike;

static void hit_victim(orr_batch *batch, void *context)
{
    const strike *self = context;
    const orr_entity first = orr_batch_entities(batch)[0];
    const int32_t value = self->base + (first == self->victim);
    if (self->reverses) {
        orr_commands_sort_key(orr_batch_commands(batch), ~first);
    }
    EXPECT_OK(orr_commands_add(orr_batch_commands(batch), self->victim, HIT, &value, sizeof value));
}

START_TEST(playback_goes_by_system_then_sort_key_whichever_worker_recorded)
{
    orr_entity movers[CROWD];
    start(8, 0);
    game_spawn_many(db, MOVER, CROWD, movers);
    strike early = {movers[0], 10, false}, late = {movers[0], 20, _i};
    add(SYSTEM("b", .chunk = hit_victim, .context = &late, .archetype = MOVER));
    add(SYSTEM("a", .chunk = hit_victim, .context = &early, .archetype = MOVER));
    frame(STEP);
    EXPECT_EQ(game_number(db, movers[0], HIT), 20 + _i);
    game_close(db);
}
END_TEST

static void *heal(void *entity)
{
    game_write(db, WRITE_TRANSACTION, *(const orr_entity *)entity, HEALTH, &(int32_t){500});
    return NULL;
}

/* Another thread commits while the system is between its read and its write. */
static void poison(orr_batch *batch, void *context)
{
    (void)context;
    pthread_t healer;
    orr_entity entity = orr_batch_entities(batch)[0];
    EXPECT_EQ(pthread_create(&healer, NULL, heal, &entity), 0);
    pthread_join(healer, NULL);
    const int32_t left = *(const int32_t *)orr_batch_read(batch, 0) - 1;
    EXPECT_EQ(left, 99);
    EXPECT_OK(orr_commands_set(orr_batch_commands(batch), entity, HEALTH, &left, sizeof left));
}

START_TEST(a_write_over_a_commit_that_the_system_did_not_see_is_skipped_under_its_name)
{
    start(1, 0);
    const orr_entity entity = game_spawn(db, MOVER);
    orr_fence_stats fence = ORR_INIT(orr_fence_stats);
    EXPECT_OK(orr_on_skip(db, game_note_skip, &notes));
    add(SYSTEM("poison", .chunk = poison, TERMS({HEALTH, ORR_READ})));
    frame(STEP);
    game_expect_note(&notes, "ORR_CONFLICT in poison on %" PRIu64, entity);
    EXPECT_EQ(game_number(db, entity, HEALTH), 500);
    EXPECT_OK(orr_get_fence_stats(db, &fence));
    EXPECT(fence.tick == 1 && fence.commands == 1 && fence.commands_skipped == 1);
    game_close(db);
}
END_TEST

START_TEST(fixed_steps_follow_the_clock_up_to_the_cap)
{
    db = game_open(NULL, &ORR_INIT(orr_options, .fixed_step = 0.25, .max_steps = 3));
    add(SYSTEM("fixed", .serial = note_dt, .context = "fixed"));
    add(SYSTEM("frame", .serial = note_dt, .context = "frame", .group = ORR_GROUP_FRAME));
    orr_frame_stats stats = frame(0.125);
    EXPECT(stats.steps == 0 && stats.fraction == 0.5);
    stats = frame(0.4375);
    EXPECT(stats.steps == 2 && stats.fraction == 0.25 && stats.dropped_seconds == 0);
    expect_notes("frame@0:0.125 fixed@0:0.25 fixed@1:0.25 frame@2:0.4375 ");
    stats = frame(10.125);
    EXPECT(stats.steps == 3 && fabs(stats.fraction - 0.75) < 1e-6);
    EXPECT(fabs(stats.dropped_seconds - 9.25) < 1e-6);
    EXPECT_EQ(frame(0).steps, 0);
    stats = frame(1e300);
    EXPECT(stats.steps == 3 && stats.fraction < 1 && stats.dropped_seconds > 1e299);
    EXPECT_EQ(frame(0).steps, 0);
    game_close(db);
}
END_TEST

START_TEST(a_minute_of_frames_makes_1800_ticks_at_any_rate)
{
    const int rate = (const int[]){30, 60, 144}[_i];
    start(1, 0);
    for (int at = 0; at < 60 * rate; at++) {
        const orr_frame_stats stats = frame(1.0 / rate);
        EXPECT(stats.steps <= 1 && stats.fraction >= 0 && stats.fraction < 1);
    }
    EXPECT_EQ(orr_current_tick(db), 1800);
    game_close(db);
}
END_TEST

static void misbehave(orr_batch *batch, void *context)
{
    EXPECT_STATUS(orr_fence(db, NULL), ORR_ITERATING);
    EXPECT_STATUS(orr_close(db), ORR_ITERATING);
    EXPECT_STATUS(orr_system_add(db, SYSTEM("more")), ORR_BUSY);
    if (*(const int *)context == 0) {
        EXPECT(orr_batch_write(batch, 0) == NULL);
    } else if (*(const int *)context == 1) {
        EXPECT(!orr_batch_next(batch));
    } else {
        EXPECT_STATUS(orr_batch_close(batch), ORR_INVALID);
    }
}

START_TEST(a_failing_system_ends_the_frame_by_name_and_no_command_or_change_is_lost_half_way)
{
    int how = _i;
    start(4, CROWD);
    const uint64_t chunks = test_stats(db).chunks;
    add(SYSTEM("breed", .chunk = spawn_pair, TERMS({HEALTH, ORR_CHANGED})));
    add(SYSTEM("rogue", .chunk = misbehave, .context = &how, TERMS({POSITION, ORR_READ})));
    EXPECT_REFUSED(orr_frame(db, STEP, NULL), how == 0 ? ORR_UNDECLARED : ORR_INVALID,
                   "system rogue: ");
    EXPECT_OK(orr_sync(db, NULL));
    EXPECT(orr_current_tick(db) == 0 && test_stats(db).entities == CROWD);
    EXPECT_OK(orr_system_remove(db, "rogue"));
    EXPECT_EQ(frame(STEP).steps, 2);
    EXPECT_EQ(test_stats(db).parent_links, chunks);
    game_close(db);
}
END_TEST

static orr_status spawn_and_fail(orr_db *own, double dt, void *context)
{
    (void)dt, (void)context;
    game_spawn(own, MOVER);
    EXPECT_STATUS(orr_frame(own, 0, NULL), ORR_BUSY);
    EXPECT_STATUS(orr_close(own), ORR_ITERATING);
    return orr_system_remove(own, "serial");
}

START_TEST(a_serial_system_uses_transactions_and_its_failure_ends_the_frame)
{
    start(2, 0);
    add(SYSTEM("serial", .serial = spawn_and_fail));
    EXPECT_REFUSED(orr_frame(db, STEP, NULL), ORR_BUSY, "system serial: a frame is running");
    EXPECT(orr_current_tick(db) == 0 && test_stats(db).entities == 1);
    game_close(db);
}
END_TEST

START_TEST(a_tick_that_runs_out_of_memory_anywhere_happens_once)
{
    for (size_t failing = 1, failures = 1; failures > 0; failing++) {
        test_allocator allocator = {0};
        orr_observer *observer;
        orr_events events = ORR_INIT(orr_events);
        db = game_open(NULL, &ORR_INIT(orr_options, .workers = 1, .allocate = test_allocate,
                                       .release = test_release, .allocator_context = &allocator));
        game_spawn(db, MOVER);
        add(SYSTEM("breed", .chunk = spawn_pair, .archetype = MOVER));
        EXPECT_OK(
            orr_observer_create(db, &ORR_INIT(orr_observer_desc, .component = HULL), &observer));
        allocator.fail_at = allocator.calls + failing;
        const orr_status status = orr_frame(db, STEP, NULL);
        allocator.fail_at = 0;
        EXPECT(status == ORR_OK || status == ORR_NO_MEMORY);
        EXPECT_EQ(frame(0).steps, status != ORR_OK);
        EXPECT_EQ(orr_current_tick(db), 1);
        EXPECT_EQ(test_stats(db).parent_links, 1);
        EXPECT_OK(orr_observer_poll(observer, &events));
        EXPECT_EQ(events.count, 1);
        game_close(db);
        EXPECT_EQ(allocator.live_bytes, 0);
        failures = allocator.failures;
    }
}
END_TEST

/* Counts the pool's threads whose state in /proc is, or without `sleeping` is not, asleep. */
static int count_workers(bool sleeping)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    EXPECT(tasks != NULL);
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this thread's own. */
    for (const struct dirent *task; (task = readdir(tasks)) != NULL;) {
        char text[512];
        snprintf(text, sizeof text, "/proc/self/task/%s/stat", task->d_name);
        FILE *file = fopen(text, "r");
        if (file != NULL) {
            const char *name =
                fgets(text, sizeof text, file) ? strstr(text, "(orrery-worker)") : NULL;
            count += name != NULL && (name[strlen("(orrery-worker) ")] == 'S') == sleeping;
            fclose(file);
        }
    }
    closedir(tasks);
    return count;
}

START_TEST(idle_workers_sleep_and_one_worker_needs_no_thread)
{
    start(1 + (uint32_t)_i, CROWD);
    add(SYSTEM("idle", .chunk = idle));
    frame(STEP);
    for (int waited = 0; count_workers(true) < _i; waited++) {
        EXPECT(waited < PATIENCE_MILLISECONDS);
        usleep(1000);
    }
    EXPECT_EQ(count_workers(true) + count_workers(false), _i);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add_loop(the_order_is_by_constraints_then_names_whatever_the_registration, 4);
    test_add(a_cycle_is_refused_and_named);
    test_add(a_chunk_system_knows_its_worker_and_can_fail_the_frame);
    test_add(bad_systems_are_refused);
    test_add(conflicts_and_constraints_start_new_stages);
    test_add_loop(systems_of_one_stage_and_chunks_of_one_system_run_side_by_side, 2);
    test_add(a_system_that_writes_by_id_gets_its_chunks_one_at_a_time_in_order);
    test_add_loop(spawns_of_the_workers_appear_whole_at_the_next_sync_point, 2);
    test_add_loop(playback_goes_by_system_then_sort_key_whichever_worker_recorded, 2);
    test_add(a_write_over_a_commit_that_the_system_did_not_see_is_skipped_under_its_name);
    test_add(fixed_steps_follow_the_clock_up_to_the_cap);
    test_add_loop(a_minute_of_frames_makes_1800_ticks_at_any_rate, 3);
    test_add_loop(a_failing_system_ends_the_frame_by_name_and_no_command_or_change_is_lost_half_way,
                  3);
    test_add(a_serial_system_uses_transactions_and_its_failure_ends_the_frame);
    test_add(a_tick_that_runs_out_of_memory_anywhere_happens_once);
    test_add_loop(idle_workers_sleep_and_one_worker_needs_no_thread, 3);
}
