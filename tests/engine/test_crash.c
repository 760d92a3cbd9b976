/* A mixed workload, killed at random moments and at every write, against a model. */
#include "base/map.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/test.h"
#include "tests/support/workload.h"

#include <stdio.h>
#include <unistd.h>

typedef struct life {
    workload_model model; /* As the child finds it. */
    orr_options options;
    size_t fatal_call; /* A write or flush, or 0. */
    uint64_t last_step;
    _Atomic uint64_t stage;
    workload_promises promises;
} life;

enum { STAGE_OPENING = 1, STAGE_RUNNING };

static void live(void *context)
{
    life *child = context;
    workload_model model = child->model;
    test_io_plan(child->fatal_call != 0 ? TEST_IO_KILL : TEST_IO_NONE, child->fatal_call);
    child->stage = STAGE_OPENING;
    workload run = workload_open(test_path("db"), child->options, &child->promises);
    child->stage = STAGE_RUNNING;
    workload_run(&run, &model, child->last_step);
    EXPECT_OK(orr_close(run.db));
}

static void print_problem(void *context, const orr_problem *problem)
{
    (void)context;
    test_fail(__FILE__, __LINE__, "entity %llu: %s", (unsigned long long)problem->entity,
              problem->message);
}

static void examine(life *child, uint32_t flags)
{
    workload run = workload_open(test_path("db"), (orr_options){.flags = flags}, NULL);
    workload_expect_recovered(&run, &child->model, &child->promises);
    EXPECT_OK(orr_check(run.db, print_problem, NULL));
    EXPECT_OK(orr_close(run.db));
}

/* Adds the ids that the recovered commits handed out to those of all earlier lives. */
static void expect_new_ids(life *child, orr_heap *heap, orr_map *ids)
{
    workload_promises *promises = &child->promises;
    for (size_t at = 0; at < promises->spawn_count; at++) {
        if (promises->spawns[at].step <= child->model.characters[0].purse.step) {
            EXPECT(orr_map_find(ids, promises->spawns[at].entity) == NULL);
            EXPECT_OK(orr_map_set(heap, ids, promises->spawns[at].entity, 1));
        }
    }
    promises->spawn_count = 0;
}

static orr_options random_options(test_rng *rng)
{
    static const int32_t lags[] = {ORR_NO_LAG, 1, 1, 4};
    orr_options options = {.flags = test_below(rng, 2) ? ORR_OPEN_ASYNC : 0};
    options.workers = 1 + test_below(rng, 2);
    options.max_lag = lags[test_below(rng, ORR_COUNT_OF(lags))];
    options.journal_bytes = test_below(rng, 2) ? 1500 : 0;
    return options;
}

/* One life in four is cut short as it opens, and the rest after some steps, at times in closing. */
static bool live_until_killed(life *child, test_rng *rng)
{
    const uint64_t fatal_step = child->model.step + 1 + test_below(rng, 60);
    child->options = random_options(rng);
    child->model.never_fences = test_below(rng, 4) == 0;
    child->last_step = fatal_step + test_below(rng, 100);
    child->promises.started_step = 0;
    child->stage = 0;
    const pid_t process = test_child_start(live, child);
    if (test_below(rng, 4) == 0) {
        test_await_count(&child->stage, STAGE_OPENING);
    } else {
        test_await_count(&child->promises.started_step, fatal_step);
    }
    usleep(test_below(rng, 2000));
    return test_child_kill(process);
}

START_TEST(a_kill_at_any_moment_leaves_a_fence_and_whole_commits)
{
    test_rng rng = test_rng_start(0);
    life *child = test_shared_memory(sizeof *child);
    child->model.character_count = WORKLOAD_MAX_CHARACTERS;
    EXPECT_OK(orr_close(
        workload_open(test_path("db"), (orr_options){.flags = ORR_OPEN_CREATE}, NULL).db));
    orr_heap heap = {0};
    orr_map ids = {0};
    size_t kills = 0;
    size_t kills_in_recovery = 0;
    while (kills < test_scale(40)) {
        kills += live_until_killed(child, &rng);
        kills_in_recovery += child->stage == STAGE_OPENING;
        /* Mostly read-only, which leaves the writer's recovery to the next child. */
        examine(child, test_below(&rng, 8) == 0 ? 0 : ORR_OPEN_READ_ONLY);
        expect_new_ids(child, &heap, &ids);
    }
    printf("%zu kills, %zu of them in recovery, over %llu steps and %zu new ids\n", kills,
           kills_in_recovery, (unsigned long long)child->model.step, ids.count);
    fflush(stdout);
    orr_map_free(&ids);
}
END_TEST

START_TEST(a_kill_at_any_write_from_creation_to_close_is_recovered)
{
    life *child = test_shared_memory(sizeof *child);
    test_io_skip_flushes();
    size_t call = 0;
    for (bool died = true; died;) {
        test_remove(test_path("db"));
        memset(child, 0, offsetof(life, promises.spawns));
        child->model.character_count = 40;
        child->options.flags = ORR_OPEN_CREATE;
        child->fatal_call = ++call;
        child->last_step = 17;
        died = test_child_wait(test_child_start(live, child));
        examine(child, ORR_OPEN_CREATE);
    }
    EXPECT(call > 40);
}
END_TEST

void test_register(void)
{
    test_add(a_kill_at_any_moment_leaves_a_fence_and_whole_commits);
    test_add(a_kill_at_any_write_from_creation_to_close_is_recovered);
}
