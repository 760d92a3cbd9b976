/* durable_tick: 24 bytes change in every entity, and the clock runs until they are on disk. */
#include "bench.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { WARM_CHECKPOINTS = 5 };

typedef struct State {
    uint32_t words[6];
} State;

typedef struct stored {
    orr_db *db;
    orr_component state;
    orr_query *query;
    size_t ticks; /* In a round. */
} stored;

typedef struct raw_file {
    int file;
    State *states;
    size_t count;
    size_t ticks;
} raw_file;

static void change(State *states, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t word = 0; word < COUNT_OF(states[i].words); word++) {
            states[i].words[word] = states[i].words[word] * 1664525U + 1013904223U;
        }
    }
}

static void change_batch(orr_batch *batch, void *context)
{
    (void)context;
    change(orr_batch_write(batch, 0), orr_batch_count(batch));
}

static bench_lap our_ticks(void *state, size_t round)
{
    (void)round;
    const stored *world = state;
    double seconds = 0;
    for (size_t tick = 0; tick < world->ticks; tick++) {
        bench_iterate(world->query, change_batch, NULL);
        const double start = bench_now();
        MUST(orr_fence(world->db, NULL));
        MUST(orr_wait_durable(world->db, ORR_EVERYTHING));
        seconds += bench_now() - start;
    }
    return (bench_lap){seconds / (double)world->ticks,
                       bench_digest_component(world->db, world->state, sizeof(State)), 0};
}

/* Overwrites one file in place: the least that the disk allows, and not safe against a crash. */
static bench_lap raw_ticks(void *state, size_t round)
{
    (void)round;
    const raw_file *raw = state;
    const size_t bytes = raw->count * sizeof(State);
    double seconds = 0;
    for (size_t tick = 0; tick < raw->ticks; tick++) {
        change(raw->states, raw->count);
        const double start = bench_now();
        if (pwrite(raw->file, raw->states, bytes, 0) != (ssize_t)bytes || fdatasync(raw->file)) {
            bench_fail("cannot write the raw file");
        }
        seconds += bench_now() - start;
    }
    return (bench_lap){seconds / (double)raw->ticks,
                       bench_digest(raw->states, raw->count, sizeof(State)), 0};
}

static void check_stored(const char *path, orr_component state, const raw_file *raw)
{
    orr_db *reopened = bench_open(path, 1, ORR_VECTOR_BEST);
    if (bench_digest_component(reopened, state, sizeof(State)) !=
        bench_digest(raw->states, raw->count, sizeof(State))) {
        bench_fail("durable_tick: the reopened database differs from the raw file");
    }
    MUST(orr_close(reopened));
}

static void run_variant(const bench_variant *variant)
{
    const size_t count = bench_size(variant->count);
    /* Enough that every round pays for a checkpoint. */
    const size_t ticks = bench_ticks(variant->count > 100000 ? 10 : 20);
    const bench_path raw_path = bench_disk_path("raw");
    raw_file raw = {open(raw_path.text, O_CREAT | O_WRONLY | O_CLOEXEC, 0600),
                    bench_allocate(count, sizeof(State)), count, ticks};
    if (raw.file < 0) {
        bench_fail("cannot make %s", raw_path.text);
    }
    uint64_t random = 9;
    for (size_t i = 0; i < count * 6; i++) {
        raw.states[i / 6].words[i % 6] = (uint32_t)bench_random(&random);
    }

    const bench_path path = bench_disk_path("states");
    stored world = {.db = bench_open(path.text, 1, ORR_VECTOR_BEST), .ticks = ticks};
    const orr_field_desc fields[] = {ORR_FIELD(State, words, ORR_U32, .count = 6)};
    const orr_component_desc component =
        ORR_COMPONENT(State, fields, .storage = ORR_SINGLE_VERSION, .id = &world.state);
    const orr_archetype archetype = bench_register_one(world.db, &component);
    bench_spawn(world.db, archetype, count, &(orr_values){world.state, sizeof(State), raw.states},
                1, NULL);
    world.query = bench_query(world.db, &(orr_term){world.state, ORR_WRITE}, 1);

    /* Both sides' files reach their steady size first. */
    do {
        our_ticks(&world, 0);
        raw_ticks(&raw, 0);
    } while (!bench_is_tiny() && bench_stats(world.db).checkpoints < WARM_CHECKPOINTS);
    bench_contest contest = {
        .name = "durable_tick", .variant = variant->name, .unit = "ms", .rounds = 9};
    bench_enter(&contest, "Orrery", our_ticks, &world);
    bench_enter(&contest, "Raw write and flush", raw_ticks, &raw);
    bench_run(&contest);

    MUST(orr_close(world.db));
    check_stored(path.text, world.state, &raw);
    close(raw.file);
    free(raw.states);
    bench_clear_disk();
}

void bench_durable_tick(void)
{
    for (size_t i = 0; i < COUNT_OF(bench_sizes); i++) {
        if (bench_wants("durable_tick", bench_sizes[i].name)) {
            run_variant(&bench_sizes[i]);
        }
    }
}
