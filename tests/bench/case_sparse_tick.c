/* sparse_tick: the bytes that reach the disk when one entity in a thousand changes in a tick. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ENTITIES = 1000000, ONE_IN = 1000, BUDGET = 5, CHECKPOINTS = 3, TINY_TICKS = 20 };

typedef struct State {
    uint32_t words[6];
} State;

typedef struct sparse_world {
    orr_db *db;
    orr_component state;
    orr_archetype archetype;
    orr_query *query;
    size_t count;
    orr_entity *entities;
    State *states; /* What the database must hold. */
    uint64_t random;
} sparse_world;

/* Changes one entity of each thousand in the model, so no two are the same, and gives its number.
 */
static size_t change_one(sparse_world *world, size_t thousand)
{
    const size_t which = thousand * ONE_IN + bench_random(&world->random) % ONE_IN;
    for (size_t word = 0; word < COUNT_OF(world->states->words); word++) {
        world->states[which].words[word] = (uint32_t)bench_random(&world->random);
    }
    return which;
}

/* Each of these makes a tick's changes, and gives the bytes of the ids and values in them. */

static size_t write_in_place(sparse_world *world)
{
    orr_batch *batch;
    MUST(orr_batch_open(world->query, NULL, &batch));
    MUST(orr_batch_next(batch) ? ORR_OK : ORR_NOT_FOUND);
    for (size_t thousand = 0, first = 0; thousand < world->count / ONE_IN; thousand++) {
        const size_t which = change_one(world, thousand);
        while (which >= first + orr_batch_count(batch)) {
            first += orr_batch_count(batch);
            orr_batch_next(batch);
        }
        ((State *)orr_batch_write(batch, 0))[which - first] = world->states[which];
    }
    MUST(orr_batch_close(batch));
    return world->count / ONE_IN * (sizeof(orr_entity) + sizeof(State));
}

static orr_txn *begin(const sparse_world *world)
{
    orr_txn *txn;
    MUST(orr_txn_begin(world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC), &txn));
    return txn;
}

/* A commit for each entity, which is the most that a record's own bytes can weigh. */
static size_t commit_each(sparse_world *world)
{
    for (size_t thousand = 0; thousand < world->count / ONE_IN; thousand++) {
        const size_t which = change_one(world, thousand);
        orr_txn *txn = begin(world);
        MUST(orr_set(txn, world->entities[which], world->state, &world->states[which],
                     sizeof(State)));
        MUST(orr_txn_commit(txn, NULL));
    }
    return world->count / ONE_IN * (sizeof(orr_entity) + sizeof(State));
}

static size_t churn(sparse_world *world)
{
    orr_txn *txn = begin(world);
    for (size_t thousand = 0; thousand < world->count / ONE_IN; thousand++) {
        const size_t which = change_one(world, thousand);
        const orr_values value = {world->state, sizeof(State), &world->states[which]};
        MUST(orr_destroy(txn, world->entities[which], 0));
        MUST(orr_spawn_many(txn, world->archetype, 1, &value, 1, &world->entities[which]));
    }
    MUST(orr_txn_commit(txn, NULL));
    return world->count / ONE_IN * (2 * sizeof(orr_entity) + sizeof(State));
}

typedef struct sparse_variant {
    const char *name;
    uint32_t storage;
    size_t (*tick)(sparse_world *world);
} sparse_variant;

static const sparse_variant variants[] = {{"1m-in-place", ORR_SINGLE_VERSION, write_in_place},
                                          {"1m-commits", ORR_VERSIONED, commit_each},
                                          {"1m-churn", ORR_SINGLE_VERSION, churn}};

/* The kernel's count of what this process has sent towards a disk, in whole pages. */
static double bytes_written(void)
{
    static const char label[] = "write_bytes:";
    FILE *file = fopen("/proc/self/io", "re");
    double bytes = -1;
    for (char line[128]; file && fgets(line, sizeof line, file);) {
        bytes =
            strncmp(line, label, strlen(label)) == 0 ? strtod(line + strlen(label), NULL) : bytes;
    }
    if (file) {
        fclose(file);
    }
    if (bytes < 0 && !bench_is_tiny()) {
        bench_fail("sparse_tick needs /proc/self/io");
    }
    return bytes;
}

static sparse_world make_world(const sparse_variant *variant, const char *path)
{
    sparse_world world = {
        .db = bench_open(path, 0, ORR_VECTOR_BEST), .count = bench_size(ENTITIES), .random = 11};
    world.entities = bench_allocate(world.count, sizeof *world.entities);
    world.states = bench_allocate(world.count, sizeof *world.states);
    const orr_field_desc fields[] = {ORR_FIELD(State, words, ORR_U32, .count = 6)};
    const orr_component_desc component =
        ORR_COMPONENT(State, fields, .storage = variant->storage, .id = &world.state);
    world.archetype = bench_register_one(world.db, &component);
    bench_spawn(world.db, world.archetype, world.count, NULL, 0, world.entities);
    MUST(orr_close(world.db));
    world.db = bench_open(path, 0, ORR_VECTOR_BEST);
    if (variant->tick == write_in_place) {
        world.query = bench_query(world.db, &(orr_term){world.state, ORR_WRITE}, 1);
    }
    return world;
}

/* The count ends with a checkpoint, so that each byte of log has paid its share of one. */
static void run_variant(const sparse_variant *variant)
{
    const bench_path path = bench_disk_path("states");
    sparse_world world = make_world(variant, path.text);
    const double start = bytes_written();
    double changed = 0;
    size_t ticks = 0;
    for (; bench_is_tiny() ? ticks < TINY_TICKS : bench_stats(world.db).checkpoints < CHECKPOINTS;
         ticks++) {
        changed += (double)variant->tick(&world);
        MUST(orr_fence(world.db, NULL));
        /* As between two real ticks, whose writes no flush would join. */
        MUST(orr_wait_durable(world.db, ORR_EVERYTHING));
    }
    const double written = bytes_written() - start;
    MUST(orr_close(world.db));
    orr_db *reopened = bench_open(path.text, 1, ORR_VECTOR_BEST);
    if (bench_digest_component(reopened, world.state, sizeof(State)) !=
        bench_digest(world.states, world.count, sizeof(State))) {
        bench_fail("sparse_tick: the reopened database differs from the model");
    }
    MUST(orr_close(reopened));
    bench_report("sparse_tick", variant->name, "kB", written / 1e3 / (double)ticks,
                 "5 times the change", BUDGET * changed / 1e3 / (double)ticks);
    free(world.entities);
    free(world.states);
    bench_clear_disk();
}

void bench_sparse_tick(void)
{
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (bench_wants("sparse_tick", variants[i].name)) {
            run_variant(&variants[i]);
        }
    }
}
