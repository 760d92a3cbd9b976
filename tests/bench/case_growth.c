/* growth: the cost for each entity in a larger world, or one with more archetypes, beside that in a
 * smaller one. A ratio of 1 is linear growth. An idle fence is timed whole, so there 1 is constant.
 */
#include "jobs.h"
#include "scene.h"

#include <stdio.h>
#include <stdlib.h>

enum { TAGS = 10, MAX_ARCHETYPES = 1000, NAME_BYTES = 32 };

typedef struct shape {
    const char *name;
    size_t count;
    size_t archetypes;
} shape;

typedef struct side {
    movers crowd;
    size_t archetype_count;
    orr_archetype archetypes[MAX_ARCHETYPES];
    scene world;
} side;

/* Each archetype is a mover with the tags of its number's bits. */
static void register_archetypes(side *one)
{
    static char tag_names[TAGS][NAME_BYTES];
    static char names[MAX_ARCHETYPES][NAME_BYTES];
    static const char *members[MAX_ARCHETYPES][2 + TAGS];
    static orr_archetype_desc archetypes[MAX_ARCHETYPES];
    orr_component_desc tags[TAGS];
    for (size_t tag = 0; tag < TAGS; tag++) {
        snprintf(tag_names[tag], NAME_BYTES, "Tag%zu", tag);
        tags[tag] = ORR_INIT(orr_component_desc, .name = tag_names[tag]);
    }
    for (size_t i = 0; i < one->archetype_count; i++) {
        size_t count = 0;
        members[i][count++] = "Bounds";
        members[i][count++] = "Motion";
        for (size_t tag = 0; tag < TAGS; tag++) {
            if ((i + 1) >> tag & 1) {
                members[i][count++] = tag_names[tag];
            }
        }
        snprintf(names[i], NAME_BYTES, "Kind%zu", i);
        archetypes[i] = ORR_INIT(orr_archetype_desc, .name = names[i], .components = members[i],
                                 .component_count = count, .id = &one->archetypes[i]);
    }
    MUST(orr_register(one->world.db, &ORR_INIT(orr_schema_desc, .components = tags,
                                               .component_count = TAGS, .archetypes = archetypes,
                                               .archetype_count = one->archetype_count)));
}

/* Opens the world, and gives the seconds that its one commit took. */
static double populate(side *one)
{
    const movers *crowd = &one->crowd;
    one->world = scene_open(bench_open(NULL, 1, ORR_VECTOR_BEST), crowd->arena);
    register_archetypes(one);
    orr_txn *txn;
    const double start = bench_now();
    MUST(orr_txn_begin(one->world.db, NULL, &txn));
    for (size_t i = 0; i < one->archetype_count; i++) {
        const size_t first = crowd->count * i / one->archetype_count;
        const size_t end = crowd->count * (i + 1) / one->archetype_count;
        const orr_values columns[] = {
            {one->world.bounds, (uint32_t)movers_box_bytes(2), crowd->boxes + 4 * first},
            {one->world.motion, sizeof(Motion), crowd->motions + first}};
        MUST(
            orr_spawn_many(txn, one->archetypes[i], end - first, columns, COUNT_OF(columns), NULL));
    }
    MUST(orr_txn_commit(txn, NULL));
    return bench_now() - start;
}

/* The sides differ in size and so cannot check each other: each is held to the plain arrays. */
static void check(side *one)
{
    while (one->crowd.arena.tick < one->world.arena.tick) {
        movers_step(&one->crowd);
    }
    const size_t size = movers_box_bytes(2);
    if (bench_digest_component(one->world.db, one->world.bounds, size) !=
        bench_digest(one->crowd.boxes, one->crowd.count, size)) {
        bench_fail("growth: the database differs from the plain arrays");
    }
}

static bench_lap spawn_round(void *state, size_t round)
{
    (void)round;
    side *one = state;
    scene_close(&one->world);
    return (bench_lap){.seconds = populate(one) / (double)one->crowd.count};
}

static size_t ticks_for(const side *one)
{
    return bench_ticks(1 +
                       3000000 / (one->crowd.count * (bench_is_tiny() ? BENCH_TINY_DIVISOR : 1)));
}

static bench_lap iterate_round(void *state, size_t round)
{
    (void)round;
    side *one = state;
    const size_t ticks = ticks_for(one);
    double seconds = 0;
    for (size_t tick = 0; tick < ticks; tick++) {
        const double start = bench_now();
        scene_move(&one->world);
        seconds += bench_now() - start;
        MUST(orr_fence(one->world.db, NULL));
    }
    return (bench_lap){.seconds = seconds / (double)(ticks * one->crowd.count)};
}

static bench_lap fence_round(void *state, size_t round)
{
    (void)round;
    side *one = state;
    return (bench_lap){.seconds =
                           scene_run(&one->world, ticks_for(one)) / (double)one->crowd.count};
}

static bench_lap idle_round(void *state, size_t round)
{
    (void)round;
    const side *one = state;
    const size_t ticks = bench_ticks(100);
    const double start = bench_now();
    for (size_t tick = 0; tick < ticks; tick++) {
        MUST(orr_fence(one->world.db, NULL));
    }
    return (bench_lap){.seconds = (bench_now() - start) / (double)ticks};
}

static const struct {
    const char *name;
    const char *unit;
    bench_round_fn *round;
} measures[] = {{"spawn", "ns", spawn_round},
                {"iterate", "ns", iterate_round},
                {"fence", "ns", fence_round},
                {"idle", "us", idle_round}};

static side *side_open(const shape *form)
{
    side *one = bench_allocate(1, sizeof *one);
    one->crowd = movers_make(&(movers_variant){.count = form->count, .dimensions = 2});
    one->archetype_count = form->archetypes;
    populate(one);
    return one;
}

static void side_close(side *one)
{
    check(one);
    scene_close(&one->world);
    movers_free(&one->crowd);
    free(one);
}

static void compare(const shape *large, const shape *small)
{
    side *sides[2] = {NULL, NULL};
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        char variant[64];
        snprintf(variant, sizeof variant, "%s-%s", measures[i].name, large->name);
        if (!bench_wants("growth", variant)) {
            continue;
        }
        bench_contest contest = {.name = "growth", .variant = variant, .unit = measures[i].unit};
        for (size_t at = 0; at < 2; at++) {
            if (!sides[at]) {
                sides[at] = side_open(at == 0 ? large : small);
            }
            if (measures[i].round != spawn_round && sides[at]->world.arena.tick == 0) {
                scene_run(&sides[at]->world, bench_ticks(MOVERS_SETTLED));
            }
            bench_enter(&contest, small->name, measures[i].round, sides[at]);
        }
        bench_run(&contest);
    }
    if (sides[0]) {
        side_close(sides[0]);
        side_close(sides[1]);
    }
}

typedef struct sized_job {
    const job *job;
    size_t size;
} sized_job;

static bench_lap job_round(void *state, size_t round)
{
    (void)round;
    const sized_job *one = state;
    job_world world = job_prepare(one->job, one->size, ORR_VECTOR_BEST);
    const double start = bench_now();
    const size_t items = one->job->run(&world);
    const double seconds = bench_now() - start;
    job_finish(&world);
    return (bench_lap){.seconds = seconds / (double)items};
}

static void compare_job(const job *one)
{
    const size_t size = bench_is_tiny() ? one->test_size : one->size;
    sized_job sizes[] = {{one, 10 * size}, {one, size}};
    char smaller[NAME_BYTES];
    snprintf(smaller, sizeof smaller, "size %zu", size);
    bench_contest contest = {.name = "growth", .variant = one->name, .unit = "ns", .rounds = 3};
    bench_enter(&contest, smaller, job_round, &sizes[0]);
    bench_enter(&contest, smaller, job_round, &sizes[1]);
    bench_run(&contest);
}

void bench_growth(void)
{
    for (size_t at = 0; job_at(at) != NULL; at++) {
        if (bench_wants("growth", job_at(at)->name)) {
            compare_job(job_at(at));
        }
    }
    compare(&(shape){"1m", 1000000, 1}, &(shape){"100k entities", 100000, 1});
    compare(&(shape){"10m", 10000000, 1}, &(shape){"1M entities", 1000000, 1});
    compare(&(shape){"1000-archetypes", 1000000, MAX_ARCHETYPES},
            &(shape){"10 archetypes", 1000000, 10});
}
