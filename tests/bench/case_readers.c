/* readers: read-only transactions on two threads beside one. read_tail: a read beside the tick. */
#include "jobs.h"
#include "swarm.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static orr_txn *begin_reading(orr_db *db)
{
    orr_txn *txn;
    MUST(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), &txn));
    return txn;
}

/* Each asks about the entity `number`, and gives a digest of the answer. */
typedef uint64_t read_fn(const job_world *world, orr_txn *txn, size_t number, orr_results *results);

static uint64_t get(const job_world *world, orr_txn *txn, size_t number, orr_results *results)
{
    (void)results;
    uint64_t gold;
    MUST(orr_get(txn, world->entities[number], world->gold, &gold, sizeof gold));
    return gold;
}

static uint64_t find(const job_world *world, orr_txn *txn, size_t number, orr_results *results)
{
    (void)results;
    const int64_t key = (int64_t)number;
    orr_entity holder;
    MUST(orr_find(txn, world->key, "key", &key, sizeof key, &holder));
    return holder;
}

static uint64_t search(const job_world *world, orr_txn *txn, size_t number, orr_results *results)
{
    double centre[2];
    job_place(number, centre);
    MUST(orr_search_radius(txn, world->body, centre, 2.5, NULL, results));
    return results->count;
}

typedef struct reading {
    const char *name;
    read_fn *read;
    size_t per_transaction;
    size_t reads; /* In a round, by all threads together. */
} reading;

static const reading readings[] = {
    {"get-1", get, 1, 1000000},      {"get-100", get, 100, 8000000},
    {"find-1", find, 1, 400000},     {"find-100", find, 100, 400000},
    {"search-1", search, 1, 200000}, {"search-100", search, 100, 200000}};

/* One half of a round's reads. */
typedef struct half {
    const job_world *world;
    const reading *way;
    uint64_t seed;
    uint64_t digest;
} half;

static void *read_half(void *context)
{
    half *shared = context;
    half own = *shared;
    orr_results results = ORR_INIT(orr_results);
    for (size_t done = 0; done < bench_size(own.way->reads) / 2;) {
        orr_txn *txn = begin_reading(own.world->db);
        for (size_t at = 0; at < own.way->per_transaction; at++, done++) {
            const size_t number = (bench_random(&own.seed) >> 32) * own.world->size >> 32;
            own.digest += own.way->read(own.world, txn, number, &results);
        }
        MUST(orr_txn_commit(txn, NULL));
    }
    orr_results_free(&results);
    shared->digest = own.digest;
    return NULL;
}

static bench_lap read_both_halves(const half *plan, size_t round, bool at_once)
{
    half halves[] = {{plan->world, plan->way, 2 * round, 0},
                     {plan->world, plan->way, 2 * round + 1, 0}};
    pthread_t other;
    const double start = bench_now();
    JOB_EXPECT(!at_once || pthread_create(&other, NULL, read_half, &halves[1]) == 0);
    read_half(&halves[0]);
    if (at_once) {
        pthread_join(other, NULL);
    } else {
        read_half(&halves[1]);
    }
    return (bench_lap){(bench_now() - start) / (double)bench_size(plan->way->reads),
                       halves[0].digest + halves[1].digest, 0};
}

static bench_lap on_two_threads(void *plan, size_t round)
{
    return read_both_halves(plan, round, true);
}

static bench_lap on_one_thread(void *plan, size_t round)
{
    return read_both_halves(plan, round, false);
}

static void race_readers(void)
{
    job_world world = {0};
    for (size_t at = 0; at < COUNT_OF(readings); at++) {
        if (!bench_wants("readers", readings[at].name)) {
            continue;
        }
        if (world.db == NULL) {
            world = job_open(bench_open(NULL, 1, ORR_VECTOR_BEST), bench_size(100000), 0);
            job_populate(&world);
        }
        half plan = {.world = &world, .way = &readings[at]};
        bench_contest contest = {
            .name = "readers", .variant = readings[at].name, .unit = "ns", .rounds = 9};
        bench_enter(&contest, "2 threads", on_two_threads, &plan);
        bench_enter(&contest, "1 thread", on_one_thread, &plan);
        bench_run(&contest);
    }
    if (world.db != NULL) {
        job_finish(&world);
    }
}

/* read_tail */

#define READ_INTERVAL 50e-6

enum { TICKS = 100, WARM_UP_TICKS = 24, MOST_READS = 1 << 20 };

typedef struct login {
    job_world wallets;
    atomic_bool is_over;
    double *waits;
    size_t count;
} login;

/* Each read is timed from when it was due, so one long wait counts for all that it holds up. */
static void *read_on_schedule(void *context)
{
    login *self = context;
    uint64_t seed = 1;
    const double start = bench_now();
    do {
        const double due = start + (double)self->count * READ_INTERVAL;
        const size_t number = bench_random(&seed) % self->wallets.size;
        while (bench_now() < due) {
        }
        orr_txn *txn = begin_reading(self->wallets.db);
        JOB_EXPECT(get(&self->wallets, txn, number, NULL) == number);
        MUST(orr_txn_commit(txn, NULL));
        self->waits[self->count++] = bench_now() - due;
    } while (!self->is_over && self->count < MOST_READS);
    return NULL;
}

static double tick(swarm_db *stored, orr_observer *const *observers, size_t count)
{
    orr_events events = ORR_INIT(orr_events);
    swarm_step_stored(stored);
    const double seconds = bench_fence(stored->db);
    for (size_t at = 0; at < count; at++) {
        MUST(orr_observer_poll(observers[at], &events));
    }
    return seconds;
}

static void measure_tail(void)
{
    const size_t count = bench_size(10000);
    swarm arrays = swarm_make((swarm_plan){.count = 1000000, .speed = 0.15, .margin = 1.5});
    swarm_db stored = swarm_store(bench_open(NULL, 1, ORR_VECTOR_BEST), &arrays);
    orr_observer **observers = bench_allocate(count, sizeof(orr_observer *));
    login logins = {job_open(stored.db, count, 0),
                    .waits = bench_allocate(MOST_READS, sizeof(double))};
    double fences[TICKS];
    pthread_t reader;
    job_populate(&logins.wallets);
    for (size_t key = 0; key < count; key++) {
        const orr_observer_desc desc =
            ORR_INIT(orr_observer_desc, .component = stored.shape, .follow = stored.first + key,
                     .enter_radius = 48, .leave_radius = 52);
        MUST(orr_observer_create(stored.db, &desc, &observers[key]));
    }
    for (size_t at = 0; at < WARM_UP_TICKS; at++) {
        tick(&stored, observers, count);
    }
    JOB_EXPECT(pthread_create(&reader, NULL, read_on_schedule, &logins) == 0);
    for (size_t at = 0; at < TICKS; at++) {
        fences[at] = tick(&stored, observers, count);
    }
    logins.is_over = true;
    pthread_join(reader, NULL);
    bench_report("read_tail", "1m-10k", "us",
                 1e6 * bench_quantile(logins.waits, logins.count, 0.99), "2% of the fence",
                 1e6 * 0.02 * bench_quantile(fences, TICKS, 0.5));
    job_finish(&logins.wallets);
    free(logins.waits);
    free((void *)observers);
    swarm_free(&arrays);
}

void bench_readers(void)
{
    race_readers();
    if (bench_wants("read_tail", "1m-10k")) {
        measure_tail();
    }
}
