/* Loops of many callers on one pool, with its own threads and with every manner of host. */
#include "base/pool.h"
#include "base/thread.h"
#include "tests/support/allocator.h"
#include "tests/support/host.h"

#include <fenv.h>

enum { WORKERS = 4, CALLERS = 5, TASKS = 40, OWN_THREADS = HOST_MANNERS };

typedef struct rig {
    test_host *host;
    orr_pool *pool;
} rig;

static rig start_rig(int manner, uint32_t workers)
{
    rig made = {0};
    if (manner == OWN_THREADS) {
        EXPECT_OK(orr_pool_create(&ORR_INIT(orr_pool_desc, .workers = workers), &made.pool));
    } else {
        made.host = host_start((host_manner)manner, workers - 1);
        made.pool = host_pool(made.host, workers);
    }
    return made;
}

static void stop_rig(rig made)
{
    const size_t workers = orr_pool_workers(made.pool);
    EXPECT_OK(orr_pool_destroy(made.pool));
    if (made.host != NULL) {
        EXPECT(host_most_tickets(made.host) <= 4 * workers);
        host_stop(made.host);
    }
}

typedef struct tally {
    orr_pool *pool;
    bool nests;
    int runs[TASKS];
    atomic_bool is_busy[WORKERS];
} tally;

static void run_and_check(orr_pool *pool, bool nests);

static void count_task(void *context, size_t task, uint32_t worker)
{
    tally *counts = context;
    EXPECT(worker < WORKERS && !atomic_exchange(&counts->is_busy[worker], true));
    EXPECT_EQ(fegetround(), FE_UPWARD);
    counts->runs[task]++;
    if (counts->nests && task % 16 == 0) {
        run_and_check(counts->pool, false);
        sched_yield();
    }
    counts->is_busy[worker] = false;
}

static void run_and_check(orr_pool *pool, bool nests)
{
    tally counts = {.pool = pool, .nests = nests};
    orr_pool_run(pool, TASKS, count_task, &counts);
    for (int task = 0; task < TASKS; task++) {
        EXPECT_EQ(counts.runs[task], 1);
    }
}

static void *call_often(void *pool)
{
    fesetround(FE_UPWARD);
    for (size_t loop = 0; loop < test_scale(60); loop++) {
        run_and_check(pool, true);
    }
    return NULL;
}

START_TEST(each_task_runs_once_in_its_callers_mode_with_a_worker_to_itself)
{
    const rig made = start_rig(_i, WORKERS);
    pthread_t callers[CALLERS];
    for (size_t at = 0; at < CALLERS; at++) {
        EXPECT_EQ(pthread_create(&callers[at], NULL, call_often, made.pool), 0);
    }
    for (size_t at = 0; at < CALLERS; at++) {
        pthread_join(callers[at], NULL);
    }
    stop_rig(made);
}
END_TEST

enum { ENOUGH_HELP = 10, RIVALS = 3, RIVAL_TASKS = 20000 };

typedef struct rival {
    orr_pool *pool;
    struct rival *all;
    atomic_int helped;
} rival;

/* Every loop stays open until all have had their share, which a helper that keeps to one loop
 * would give the others only after that loop had run out of tasks. */
static void wait_for_shares(void *context, size_t task, uint32_t worker)
{
    rival *self = context;
    self->helped += worker != 0;
    for (size_t at = 0; at < RIVALS; at++) {
        if (self->all[at].helped < ENOUGH_HELP) {
            EXPECT_MSG(task < RIVAL_TASKS - 1, "a loop is starved of help");
            orr_nap();
            return;
        }
    }
}

static void *compete(void *argument)
{
    rival *self = argument;
    orr_pool_run(self->pool, RIVAL_TASKS, wait_for_shares, self);
    return NULL;
}

START_TEST(loops_take_turns_with_the_only_helper)
{
    static const int manners[] = {OWN_THREADS, HOST_WAITS, HOST_HELPS};
    const rig made = start_rig(manners[_i], 2);
    rival rivals[RIVALS];
    pthread_t callers[RIVALS];
    for (size_t at = 0; at < RIVALS; at++) {
        rivals[at] = (rival){.pool = made.pool, .all = rivals};
    }
    for (size_t at = 0; at < RIVALS; at++) {
        EXPECT_EQ(pthread_create(&callers[at], NULL, compete, &rivals[at]), 0);
    }
    for (size_t at = 0; at < RIVALS; at++) {
        pthread_join(callers[at], NULL);
    }
    stop_rig(made);
}
END_TEST

typedef struct errand {
    test_host *host;
    void *ticket;
    atomic_bool is_queued;
    atomic_bool has_run;
} errand;

static void run_errand(void *argument)
{
    ((errand *)argument)->has_run = true;
}

static void wait_for_errand(void *context, size_t task, uint32_t worker)
{
    errand *hosts = context;
    if (worker != 0 && !atomic_exchange(&hosts->is_queued, true)) {
        hosts->ticket = host_submit(hosts->host, run_errand, hosts);
    }
    if (!hosts->has_run) {
        EXPECT_MSG(task < RIVAL_TASKS - 1, "the host's thread is never given back");
        orr_nap();
    }
}

START_TEST(a_long_loop_lets_the_hosts_only_thread_do_other_work)
{
    const rig made = start_rig(HOST_WAITS, 2);
    errand hosts = {.host = made.host};
    orr_pool_run(made.pool, RIVAL_TASKS, wait_for_errand, &hosts);
    host_await(made.host, hosts.ticket);
    stop_rig(made);
}
END_TEST

static void *enqueue_nothing(void *context, orr_work_fn *work, void *argument)
{
    (void)context, (void)work, (void)argument;
    return NULL;
}

static void finish_nothing(void *context, void *ticket)
{
    (void)context, (void)ticket;
}

START_TEST(a_bad_description_is_refused)
{
    orr_pool *pool;
    EXPECT_REFUSED(orr_pool_create(NULL, NULL), ORR_INVALID, "`pool`");
    EXPECT_STATUS(orr_pool_create(&(orr_pool_desc){0}, &pool), ORR_INVALID);
    EXPECT_STATUS(orr_pool_create(&ORR_INIT(orr_pool_desc, .workers = 257), &pool), ORR_LIMIT);
    EXPECT_REFUSED(orr_pool_create(&ORR_INIT(orr_pool_desc, .enqueue = enqueue_nothing), &pool),
                   ORR_INVALID, "`finish`");
    EXPECT_REFUSED(orr_pool_create(&ORR_INIT(orr_pool_desc, .release = test_release), &pool),
                   ORR_INVALID, "`allocate`");
    EXPECT(pool == NULL);
    EXPECT_OK(orr_pool_destroy(NULL));
}
END_TEST

START_TEST(a_pool_that_cannot_be_allocated_leaves_nothing)
{
    test_allocator allocator = {0};
    const orr_pool_desc desc =
        ORR_INIT(orr_pool_desc, .workers = 3, .enqueue = _i ? enqueue_nothing : NULL,
                 .finish = _i ? finish_nothing : NULL, .allocate = test_allocate,
                 .release = test_release, .allocator_context = &allocator);
    orr_pool *pool = NULL;
    for (size_t nth = 1; pool == NULL; nth++) {
        EXPECT_EQ(allocator.live_bytes, 0);
        allocator.fail_at = allocator.calls + nth;
        const orr_status status = orr_pool_create(&desc, &pool);
        EXPECT_STATUS(status, allocator.failures == nth ? ORR_NO_MEMORY : ORR_OK);
    }
    EXPECT_OK(orr_pool_destroy(pool));
    EXPECT(allocator.failures > 1 && allocator.live_bytes == 0);
}
END_TEST

static void *measure_stack(void *size)
{
    pthread_attr_t attributes;
    EXPECT_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
    pthread_attr_getstacksize(&attributes, size);
    pthread_attr_destroy(&attributes);
    return NULL;
}

START_TEST(a_thread_has_the_default_stack_unless_that_is_small)
{
    const size_t mib = 1 << 20, usual = _i == 0 ? mib / 8 : 6 * mib;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, usual);
    EXPECT_EQ(pthread_setattr_default_np(&attributes), 0);
    pthread_attr_destroy(&attributes);
    pthread_t thread;
    size_t size = 0;
    EXPECT_OK(orr_thread_start(&thread, "measured", measure_stack, &size));
    pthread_join(thread, NULL);
    EXPECT(size >= usual && size >= 2 * mib);
}
END_TEST

void test_register(void)
{
    test_add_loop(each_task_runs_once_in_its_callers_mode_with_a_worker_to_itself, OWN_THREADS + 1);
    test_add_loop(loops_take_turns_with_the_only_helper, 3);
    test_add(a_long_loop_lets_the_hosts_only_thread_do_other_work);
    test_add(a_bad_description_is_refused);
    test_add_loop(a_thread_has_the_default_stack_unless_that_is_small, 2);
    test_add_loop(a_pool_that_cannot_be_allocated_leaves_nothing, 2);
}
