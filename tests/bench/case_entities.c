/* Cases over plain entities: iterate, iterate_cpp, get, get_txn, spawn, churn and churn_lab. */
#include "case_systems.h"
#include "population.h"
#include "population_cpp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHURN_PER_FRAME = 5000, FRAMES_PER_ROUND = 10, READS = 1000000, MAX_STORES = 3 };

/* One store, and by slot what it held when it was last listed. */
typedef struct side {
    const store_peer *peer;
    void *store;
    size_t count;
    uint64_t *entities;
    vector3 *positions;
    vector3 *velocities;
    void (*destroy_some)(void *store, size_t count, const uint64_t *victims);
} side;

/* The z of the velocity is 0, so that the z of the position stays the slot. */
static void invent(uint64_t *random, size_t slot, vector3 *position, vector3 *velocity)
{
    position->x = (float)(bench_random(random) % 1024);
    position->y = (float)bench_uniform(random);
    position->z = (float)slot;
    velocity->x = (float)bench_uniform(random);
    velocity->y = (float)bench_uniform(random);
    velocity->z = 0;
}

static uint64_t digest_values(const side *one)
{
    return bench_digest(one->positions, one->count, sizeof(vector3)) +
           3 * bench_digest(one->velocities, one->count, sizeof(vector3));
}

static uint64_t relist(side *one)
{
    memset(one->positions, 0, one->count * sizeof(vector3));
    memset(one->velocities, 0, one->count * sizeof(vector3));
    const size_t listed =
        one->peer->list(one->store, one->entities, one->positions, one->velocities);
    if (listed != one->count) {
        bench_fail("%s holds %zu entities, not %zu", one->peer->name, listed, one->count);
    }
    return digest_values(one);
}

static side side_open(const store_peer *peer, size_t count)
{
    side one = {.peer = peer,
                .store = peer->create(),
                .count = count,
                .entities = bench_allocate(count, sizeof(uint64_t)),
                .positions = bench_allocate(count, sizeof(vector3)),
                .velocities = bench_allocate(count, sizeof(vector3))};
    uint64_t random = 7;
    for (size_t slot = 0; slot < count; slot++) {
        invent(&random, slot, &one.positions[slot], &one.velocities[slot]);
    }
    peer->spawn(one.store, count, one.positions, one.velocities);
    relist(&one);
    return one;
}

static void side_close(side *one)
{
    one->peer->destroy(one->store);
    free(one->entities);
    free(one->positions);
    free(one->velocities);
}

/* Distinct random entities, and new values for their slots. */
typedef struct turnover {
    uint64_t *victims;
    vector3 *positions;
    vector3 *velocities;
} turnover;

static turnover turnover_pick(const side *one, size_t count, uint64_t seed)
{
    const turnover picked = {bench_allocate(count, sizeof(uint64_t)),
                             bench_allocate(count, sizeof(vector3)),
                             bench_allocate(count, sizeof(vector3))};
    bool *taken = bench_allocate(one->count, sizeof(bool));
    uint64_t random = bench_mix(seed);
    for (size_t i = 0; i < count;) {
        const size_t slot = bench_random(&random) % one->count;
        if (!taken[slot]) {
            taken[slot] = true;
            picked.victims[i] = one->entities[slot];
            invent(&random, slot, &picked.positions[i], &picked.velocities[i]);
            i++;
        }
    }
    free(taken);
    return picked;
}

static void turnover_free(turnover *picked)
{
    free(picked->victims);
    free(picked->positions);
    free(picked->velocities);
}

static double churn_frames(side *one, size_t frames, uint64_t seed)
{
    const size_t each = bench_size(CHURN_PER_FRAME);
    turnover picked = turnover_pick(one, frames * each, seed);
    const double start = bench_now();
    for (size_t at = 0; at < frames * each; at += each) {
        one->peer->churn(one->store, each, picked.victims + at, picked.positions + at,
                         picked.velocities + at);
    }
    const double seconds = bench_now() - start;
    turnover_free(&picked);
    return seconds / (double)frames;
}

/* Replaces half of the entities, so that ids and rows are no longer in step. */
static void age(side *one)
{
    churn_frames(one, one->count / 2 / bench_size(CHURN_PER_FRAME), 100);
    relist(one);
}

static bench_lap churn_round(void *state, size_t round)
{
    const double seconds = churn_frames(state, FRAMES_PER_ROUND, round);
    return (bench_lap){seconds, relist(state), 0};
}

static bench_lap spawn_round(void *state, size_t round)
{
    (void)round;
    side *one = state;
    one->peer->destroy(one->store);
    one->store = one->peer->create();
    const double start = bench_now();
    one->peer->spawn(one->store, one->count, one->positions, one->velocities);
    const double seconds = bench_now() - start;
    return (bench_lap){seconds / (double)one->count, relist(one), 0};
}

static bench_lap get_round(void *state, size_t round)
{
    const side *one = state;
    const size_t reads = bench_size(READS);
    uint64_t *wanted = bench_allocate(reads, sizeof *wanted);
    uint64_t random = bench_mix(round);
    uint64_t expected = 0;
    for (size_t i = 0; i < reads; i++) {
        const size_t slot = bench_random(&random) % one->count;
        wanted[i] = one->entities[slot];
        expected += float_bits(one->positions[slot].x);
    }
    const double start = bench_now();
    const uint64_t sum = one->peer->get(one->store, reads, wanted);
    const double seconds = bench_now() - start;
    if (sum != expected) {
        bench_fail("%s read the wrong values by id", one->peer->name);
    }
    free(wanted);
    return (bench_lap){seconds / (double)reads, sum, 0};
}

static void run_beside_entt(const store_peer *ours, bench_contest contest, size_t count,
                            bench_round_fn *round)
{
    const store_peer *const peers[] = {
        ours,
#ifdef BENCH_ENTT
        &entt_view,
        &entt_group,
#endif
    };
    side sides[MAX_STORES];
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        if (i == 0 || bench_wants_peer(peers[i]->name)) {
            side *one = &sides[contest.side_count];
            *one = side_open(peers[i], count);
            age(one);
            bench_enter(&contest, peers[i]->name, round, one);
        }
    }
    bench_run(&contest);
    for (size_t i = 0; i < contest.side_count; i++) {
        side_close(&sides[i]);
    }
}

static void run_stores(bench_contest contest, size_t count, bench_round_fn *round)
{
    run_beside_entt(&orrery_store, contest, count, round);
}

static void run_lists(bench_contest contest, size_t count, bench_round_fn *round)
{
    run_beside_entt(&orrery_list_store, contest, count, round);
}

static void run_beside_system(const store_peer *in_txn, const store_peer *in_system,
                              bench_contest contest, size_t count, bench_round_fn *round)
{
    side ours = side_open(in_txn, count);
    side theirs = side_open(in_system, count);
    age(&ours);
    age(&theirs);
    bench_enter(&contest, "Orrery", round, &ours);
    bench_enter(&contest, "Inside a system", round, &theirs);
    bench_run(&contest);
    side_close(&ours);
    side_close(&theirs);
}

static void run_txn(bench_contest contest, size_t count, bench_round_fn *round)
{
    run_beside_system(&orrery_txn_store, &orrery_store, contest, count, round);
}

static void run_versioned_txn(bench_contest contest, size_t count, bench_round_fn *round)
{
    run_beside_system(&orrery_versioned_txn_store, &orrery_versioned_store, contest, count, round);
}

static size_t passes_over(size_t count)
{
    return bench_size(30000000) / count;
}

static bench_lap iterate_chunks(void *state, size_t round)
{
    (void)round;
    side *one = state;
    const size_t passes = passes_over(one->count);
    const double start = bench_now();
    for (size_t pass = 0; pass < passes; pass++) {
        population_integrate(one->store);
    }
    const double seconds = bench_now() - start;
    return (bench_lap){seconds / (double)(passes * one->count), relist(one), 0};
}

static bench_lap iterate_arrays(void *state, size_t round)
{
    (void)round;
    const side *one = state;
    const size_t passes = passes_over(one->count);
    const double start = bench_now();
    for (size_t pass = 0; pass < passes; pass++) {
        population_integrate_arrays(one->positions, one->velocities, one->count);
    }
    const double seconds = bench_now() - start;
    return (bench_lap){seconds / (double)(passes * one->count), digest_values(one), 0};
}

static void run_iterate(bench_contest contest, size_t count, bench_round_fn *round)
{
    side ours = side_open(&orrery_store, count);
    age(&ours);
    side arrays = {.count = count,
                   .positions = bench_copy(ours.positions, count, sizeof(vector3)),
                   .velocities = bench_copy(ours.velocities, count, sizeof(vector3))};
    bench_enter(&contest, "Orrery", round, &ours);
    bench_enter(&contest, "Plain arrays", iterate_arrays, &arrays);
    bench_run(&contest);
    free(arrays.positions);
    free(arrays.velocities);
    side_close(&ours);
}

#ifdef BENCH_CPP
static bench_lap iterate_cpp(void *state, size_t round)
{
    (void)round;
    side *one = state;
    const size_t passes = passes_over(one->count);
    const double start = bench_now();
    MUST(population_integrate_cpp(population_db(one->store), passes));
    const double seconds = bench_now() - start;
    return (bench_lap){seconds / (double)(passes * one->count), relist(one), 0};
}

static void run_iterate_cpp(bench_contest contest, size_t count, bench_round_fn *round)
{
    side from_cpp = side_open(&orrery_store, count);
    side from_c = side_open(&orrery_store, count);
    age(&from_cpp);
    age(&from_c);
    bench_enter(&contest, "Orrery", round, &from_cpp);
    bench_enter(&contest, "The same from C", iterate_chunks, &from_c);
    bench_run(&contest);
    side_close(&from_cpp);
    side_close(&from_c);
}
#endif

static bench_lap destroy_round(void *state, size_t round)
{
    side *one = state;
    const size_t count = bench_size(CHURN_PER_FRAME);
    turnover picked = turnover_pick(one, count, round);
    const double start = bench_now();
    one->destroy_some(one->store, count, picked.victims);
    const double seconds = bench_now() - start;
    one->peer->spawn(one->store, count, picked.positions, picked.velocities);
    turnover_free(&picked);
    return (bench_lap){seconds, relist(one), 0};
}

static void run_churn_lab(bench_contest contest, size_t count, bench_round_fn *round)
{
    side buffered = side_open(&orrery_store, count);
    side singly = side_open(&orrery_store, count);
    buffered.destroy_some = population_destroy_buffered;
    singly.destroy_some = population_destroy_singly;
    bench_enter(&contest, "Orrery", round, &buffered);
    bench_enter(&contest, "A commit for each", round, &singly);
    bench_run(&contest);
    side_close(&buffered);
    side_close(&singly);
}

void bench_entities(void)
{
    static const struct {
        const char *name;
        const char *suffix; /* Of its variants. */
        const char *unit;
        void (*run)(bench_contest contest, size_t count, bench_round_fn *round);
        bench_round_fn *round;
    } cases[] = {
        {"iterate", "", "ns", run_iterate, iterate_chunks},
#ifdef BENCH_CPP
        {"iterate_cpp", "", "ns", run_iterate_cpp, iterate_cpp},
#endif
        {"get", "", "ns", run_stores, get_round},
        {"get", "-lists", "ns", run_lists, get_round},
        {"get_txn", "", "ns", run_txn, get_round},
        {"get_txn", "-versioned", "ns", run_versioned_txn, get_round},
        {"spawn", "", "ns", run_stores, spawn_round},
        {"churn", "", "ms", run_stores, churn_round},
        {"churn_lab", "", "ms", run_churn_lab, destroy_round},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t size = 0; size < COUNT_OF(bench_sizes); size++) {
            char variant[32];
            snprintf(variant, sizeof variant, "%s%s", bench_sizes[size].name, cases[i].suffix);
            const bench_contest contest = {
                .name = cases[i].name, .variant = variant, .unit = cases[i].unit, .rounds = 9};
            if (bench_wants(contest.name, contest.variant)) {
                cases[i].run(contest, bench_size(bench_sizes[size].count), cases[i].round);
            }
        }
    }
    bench_systems();
}
