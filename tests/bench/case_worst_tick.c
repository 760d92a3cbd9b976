/* worst_tick: the slowest of many ticks beside a thread that only reads, and without it.
 *
 * Each tick moves every entity's body in place, commits new spots for a fiftieth of them, and ends
 * with a fence. */
#include "jobs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum { PARTS = 50, FAMILY = 10, WARM_UP_TICKS = 50 };

#define STEP 0.0625

typedef struct game game;

typedef struct neighbour {
    const char *name;
    void (*run)(game *self); /* On its own thread, from before the first tick. */
    size_t ticks;            /* At least. They go on until it has done its job once. */
    bool is_on_disk;
} neighbour;

struct game {
    const neighbour *beside;
    job_world world;
    bench_path folder;
    size_t ticks;
    atomic_size_t ticks_beside;
    atomic_bool has_started, has_done_job, is_over;
};

static void move_bodies(orr_batch *batch, void *context)
{
    const game *self = context;
    const double step = self->ticks % 80 < 40 ? STEP : -STEP;
    double(*bodies)[2] = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        bodies[row][row % 2] += step;
    }
}

static double tick(game *self)
{
    const job_world *world = &self->world;
    const size_t part = self->ticks % PARTS;
    orr_txn *txn;
    const double start = bench_now();
    bench_iterate(world->query, move_bodies, self);
    MUST(orr_txn_begin(world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC), &txn));
    for (size_t at = world->size * part / PARTS; at < world->size * (part + 1) / PARTS; at++) {
        double spot[2];
        job_place(at, spot);
        spot[0] += (double)((self->ticks / PARTS + 1) % 8) / 64;
        MUST(orr_set(txn, world->entities[at], world->spot, spot, sizeof spot));
    }
    MUST(orr_txn_commit(txn, NULL));
    MUST(orr_fence(world->db, NULL));
    self->ticks++;
    return bench_now() - start;
}

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static orr_txn *begin_reading(game *self)
{
    orr_txn *txn;
    MUST(orr_txn_begin(self->world.db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY),
                       &txn));
    self->has_started = true;
    return txn;
}

/* Its first search comes once every spot has changed. It then searches near and everywhere. */
static void search_old_snapshot(game *self)
{
    const job_world *world = &self->world;
    orr_results results = ORR_INIT(orr_results);
    orr_txn *txn = begin_reading(self);
    while (self->ticks_beside < PARTS) {
        nap();
    }
    for (uint64_t seed = 1; !self->is_over; self->has_done_job = true) {
        for (int search = 0; search < 1000; search++) {
            const size_t number = bench_random(&seed) % world->size;
            double point[2];
            job_place(number, point);
            MUST(orr_search_nearest(txn, world->spot, point, 1, 10, NULL, &results));
            JOB_EXPECT(results.count == 1 && results.entities[0] == world->entities[number]);
        }
        MUST(orr_search_radius(txn, world->spot, (double[]){0, 0}, 1e9, NULL, &results));
        JOB_EXPECT(results.count == world->size);
    }
    orr_txn_rollback(txn);
    orr_results_free(&results);
}

/* Of the bodies, whose tree changes at every fence. */
static void search_at_length(game *self)
{
    const job_world *world = &self->world;
    const size_t count = world->size / 10;
    double(*centres)[2] = bench_allocate(count, sizeof *centres);
    double *radii = bench_allocate(count, sizeof *radii);
    size_t *starts = bench_allocate(count + 1, sizeof *starts);
    orr_results results = ORR_INIT(orr_results);
    for (uint64_t seed = 1, at = 0; at < count; at++) {
        job_place(bench_random(&seed) % world->size, centres[at]);
        radii[at] = 3;
    }
    for (; !self->is_over; self->has_done_job = true) {
        orr_txn *txn = begin_reading(self);
        MUST(orr_search_radius_many(txn, world->body, count, centres[0], radii, NULL, &results,
                                    starts));
        JOB_EXPECT(results.count >= count);
        MUST(orr_search_radius(txn, world->body, (double[]){0, 0}, 1e9, NULL, &results));
        JOB_EXPECT(results.count == world->size);
        orr_txn_rollback(txn);
    }
    orr_results_free(&results);
    free(starts);
    free(radii);
    free(centres);
}

/* Younger snapshots come and go, so every commit keeps its old versions until the limit is met. */
static void forget_snapshot(game *self)
{
    const job_world *world = &self->world;
    orr_txn *forgotten = begin_reading(self);
    while (!self->is_over) {
        orr_txn *young = begin_reading(self);
        nap();
        orr_txn_rollback(young);
        if (orr_get(forgotten, world->entities[0], world->gold, NULL, 0) == ORR_TOO_OLD) {
            self->has_done_job = true;
        }
    }
    orr_txn_rollback(forgotten);
}

static void count_entities(void *count, const orr_archetype_stats *stats)
{
    *(uint64_t *)count += stats->entities;
}

static void take_statistics(game *self)
{
    const job_world *world = &self->world;
    for (self->has_started = true; !self->is_over; self->has_done_job = true) {
        orr_tree_stats tree = ORR_INIT(orr_tree_stats);
        uint64_t entities = 0;
        JOB_EXPECT(bench_stats(world->db).hierarchy_depth == 1);
        MUST(orr_get_timings(world->db, &ORR_INIT(orr_timings)));
        MUST(orr_visit_archetypes(world->db, count_entities, &entities));
        MUST(orr_get_tree_stats(world->db, world->body, &tree));
        JOB_EXPECT(entities == world->size && tree.entries == world->size);
    }
}

static void back_up(game *self)
{
    const bench_path copy = bench_disk_path("backup");
    for (self->has_started = true; !self->is_over; self->has_done_job = true) {
        MUST(orr_backup(self->world.db, copy.text));
        bench_remove(copy.text);
    }
}

/* As the shell does, but without a pause. */
static void refresh(game *self)
{
    orr_db *reader;
    self->has_started = true;
    MUST(orr_open(self->folder.text, &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY), &reader));
    for (; !self->is_over; self->has_done_job = true) {
        MUST(orr_refresh(reader));
        JOB_EXPECT(bench_stats(reader).entities == self->world.size);
    }
    MUST(orr_close(reader));
}

static const neighbour neighbours[] = {{"old-snapshot", search_old_snapshot, 150, false},
                                       {"forgotten-snapshot", forget_snapshot, 300, false},
                                       {"large-searches", search_at_length, 100, false},
                                       {"statistics", take_statistics, 100, false},
                                       {"backup-memory", back_up, 100, false},
                                       {"backup", back_up, 60, true},
                                       {"refresh", refresh, 60, true}};

static void *run_neighbour(void *self)
{
    ((game *)self)->beside->run(self);
    return NULL;
}

static bench_lap tick_beside(void *state, size_t round)
{
    (void)round;
    game *self = state;
    pthread_t thread;
    double worst = 0;
    self->ticks_beside = 0;
    self->has_started = self->has_done_job = self->is_over = false;
    JOB_EXPECT(pthread_create(&thread, NULL, run_neighbour, self) == 0);
    while (!self->has_started) {
        nap();
    }
    for (; self->ticks_beside < self->beside->ticks || !self->has_done_job; self->ticks_beside++) {
        const double seconds = tick(self);
        worst = seconds > worst ? seconds : worst;
    }
    self->is_over = true;
    pthread_join(thread, NULL);
    return (bench_lap){.seconds = worst};
}

/* For as many ticks as the other side has just had. */
static bench_lap tick_alone(void *state, size_t round)
{
    (void)round;
    game *self = state;
    double worst = 0;
    for (size_t at = 0; at < self->ticks_beside; at++) {
        const double seconds = tick(self);
        worst = seconds > worst ? seconds : worst;
    }
    return (bench_lap){.seconds = worst};
}

static void start(game *self)
{
    const size_t size = bench_size(1000000);
    const orr_options options =
        ORR_INIT(orr_options, .flags = self->beside->is_on_disk ? ORR_OPEN_CREATE : 0, .workers = 1,
                 .history_bytes = bench_is_tiny() ? 1 << 20 : 0);
    job_world *world = &self->world;
    orr_db *db;
    orr_txn *txn;
    self->folder = bench_disk_path("world");
    MUST(orr_open(self->beside->is_on_disk ? self->folder.text : NULL, &options, &db));
    *world = job_open(db, size, 10 * STEP);
    MUST(orr_txn_begin(db, NULL, &txn));
    job_stage_all(world, txn);
    for (size_t at = 0; at < size; at++) {
        const size_t parent = at - at % FAMILY;
        MUST(at > parent ? orr_reparent(txn, world->entities[at], world->entities[parent], 0)
                         : ORR_OK);
    }
    MUST(orr_txn_commit(txn, NULL));
    world->query = bench_query(db, &(orr_term){world->body, ORR_WRITE}, 1);
    for (size_t at = 0; at < WARM_UP_TICKS; at++) {
        tick(self);
    }
}

void bench_worst_tick(void)
{
    for (size_t at = 0; at < COUNT_OF(neighbours); at++) {
        if (!bench_wants("worst_tick", neighbours[at].name)) {
            continue;
        }
        game self = {.beside = &neighbours[at]};
        bench_contest contest = {
            .name = "worst_tick", .variant = neighbours[at].name, .unit = "ms", .rounds = 3};
        start(&self);
        bench_enter(&contest, "Beside", tick_beside, &self);
        bench_enter(&contest, "Alone", tick_alone, &self);
        bench_run(&contest);
        job_finish(&self.world);
        bench_clear_disk();
    }
}
