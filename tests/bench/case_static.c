/* Cases over boxes and points that stand still: nearest, ray, build and open. */
#include "crash.h"
#include "trees.h"

#include <stdio.h>
#include <stdlib.h>

enum { TIMED_SEARCHES = 30000, CHECKED_SEARCHES = 1000 };

typedef struct workload {
    const char *variant;
    movers walls;
    float *points;
    tree_ray *rays;
    size_t k;
    size_t search_count;
    size_t checked_count;
    scene world;
    bench_path path;
    bench_path crashed; /* Empty, or what each round opens a copy of. */
} workload;

typedef struct rival {
    const workload *work;
    const tree_peer *peer;
    void *tree;
} rival;

static tree_input input_of(const workload *work)
{
    return (tree_input){work->walls.arena.dimensions, work->walls.count, work->walls.boxes, NULL};
}

/* Each of these four does the first `count` searches, and adds up their distances. */

static double our_nearest_sum(const workload *work, size_t count)
{
    orr_results results = ORR_INIT(orr_results);
    orr_txn *txn = scene_read(&work->world);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const float *at = work->points + 3 * i;
        const double point[3] = {at[0], at[1], at[2]};
        MUST(orr_search_nearest(txn, work->world.wall, point, work->k, INFINITY, NULL, &results));
        for (size_t hit = 0; hit < results.count; hit++) {
            sum += results.distances[hit];
        }
    }
    orr_txn_rollback(txn);
    orr_results_free(&results);
    return sum;
}

static double their_nearest_sum(const rival *side, size_t count)
{
    const workload *work = side->work;
    const size_t dimensions = work->walls.arena.dimensions;
    uint32_t keys[TREE_NEAREST + 1];
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const float *point = work->points + 3 * i;
        const size_t found = side->peer->nearest(side->tree, point, work->k, keys);
        for (size_t hit = 0; hit < found; hit++) {
            const float *box = work->walls.boxes + 2 * dimensions * keys[hit];
            sum += trees_point_distance(point, box, dimensions);
        }
    }
    return sum;
}

static double our_ray_sum(const workload *work, size_t count)
{
    orr_results results = ORR_INIT(orr_results);
    orr_txn *txn = scene_read(&work->world);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const double entry = scene_cast(txn, work->world.wall, &work->rays[i], &results);
        sum += entry <= 1 ? entry : 2;
    }
    orr_txn_rollback(txn);
    orr_results_free(&results);
    return sum;
}

static double their_ray_sum(const rival *side, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const double entry = side->peer->ray(side->tree, &side->work->rays[i]);
        sum += entry <= 1 ? entry : 2;
    }
    return sum;
}

static bench_lap our_nearest(void *state, size_t round)
{
    (void)round;
    const workload *work = state;
    const double start = bench_now();
    const double sum = our_nearest_sum(work, work->search_count);
    return (bench_lap){(bench_now() - start) / (double)work->search_count, 0, sum};
}

/* A peer gives no distances, so those for the comparison are worked out off the clock. */
static bench_lap their_nearest(void *state, size_t round)
{
    (void)round;
    const rival *side = state;
    const size_t count = side->work->search_count;
    uint32_t keys[TREE_NEAREST + 1];
    const double start = bench_now();
    for (size_t i = 0; i < count; i++) {
        side->peer->nearest(side->tree, side->work->points + 3 * i, side->work->k, keys);
    }
    const double seconds = bench_now() - start;
    return (bench_lap){seconds / (double)count, 0, their_nearest_sum(side, count)};
}

static bench_lap our_rays(void *state, size_t round)
{
    (void)round;
    const workload *work = state;
    const double start = bench_now();
    const double sum = our_ray_sum(work, work->search_count);
    return (bench_lap){(bench_now() - start) / (double)work->search_count, 0, sum};
}

static bench_lap their_rays(void *state, size_t round)
{
    (void)round;
    const rival *side = state;
    const double start = bench_now();
    const double sum = their_ray_sum(side, side->work->search_count);
    return (bench_lap){(bench_now() - start) / (double)side->work->search_count, 0, sum};
}

static bench_lap our_build(void *state, size_t round)
{
    (void)round;
    const workload *work = state;
    const double start = bench_now();
    MUST(orr_reindex(work->world.db, work->world.wall));
    const double seconds = bench_now() - start;
    return (bench_lap){seconds, 0, our_nearest_sum(work, work->checked_count)};
}

static bench_lap their_build(void *state, size_t round)
{
    (void)round;
    rival *side = state;
    const tree_input input = input_of(side->work);
    side->peer->destroy(side->tree);
    const double start = bench_now();
    side->tree = side->peer->create(&input);
    const double seconds = bench_now() - start;
    return (bench_lap){seconds, 0, their_nearest_sum(side, side->work->checked_count)};
}

static bench_lap our_open(void *state, size_t round)
{
    (void)round;
    workload *work = state;
    scene_close(&work->world);
    if (work->crashed.text[0]) {
        crash_copy_folder(work->crashed.text, work->path.text);
    }
    const double start = bench_now();
    work->world = scene_open(bench_open(work->path.text, 0, ORR_VECTOR_BEST), work->walls.arena);
    const double seconds = bench_now() - start;
    return (bench_lap){seconds, 0, our_nearest_sum(work, work->checked_count)};
}

typedef struct static_case {
    const char *name;
    const char *unit;
    bench_round_fn *ours;
    bench_round_fn *theirs;
    tree_use use;
    bool on_disk;
    bool on_all_cores; /* With the default workers. */
    crash_log log;
    bool only_one;      /* Of the nearest. */
    const char *suffix; /* Of the variants' names. */
} static_case;

static const static_case cases[] = {
    {"nearest", "us", our_nearest, their_nearest, TREES_PACKED, .only_one = true, .suffix = "-k1"},
    {"nearest", "us", our_nearest, their_nearest, TREES_PACKED, .suffix = "-k10"},
    {"nearest", "us", our_nearest, their_nearest, TREES_POINTS, .only_one = true,
     .suffix = "-points-k1"},
    {"nearest", "us", our_nearest, their_nearest, TREES_POINTS, .suffix = "-points-k10"},
    {"ray", "us", our_rays, their_rays, TREES_RAYS, .suffix = ""},
    {"build", "ms", our_build, their_build, TREES_PACKED, .suffix = ""},
    {"build", "ms", our_build, their_build, TREES_PACKED, .on_all_cores = true,
     .suffix = "-all-cores"},
    {"open", "ms", our_open, their_build, TREES_PACKED, true, .suffix = ""},
    {"open", "ms", our_open, their_build, TREES_PACKED, true, .log = CRASH_COMMITS,
     .suffix = "-crash-commits"},
    {"open", "ms", our_open, their_build, TREES_PACKED, true, .log = CRASH_ROWS,
     .suffix = "-crash-rows"},
    {"open", "ms", our_open, their_build, TREES_PACKED, true, .log = CRASH_CHUNKS,
     .suffix = "-crash-chunks"},
};

/* Shrinks each wall to its least corner, and gives Orrery those as a field of points. */
static void add_points(workload *work)
{
    const size_t dimensions = work->walls.arena.dimensions;
    const size_t size = dimensions * sizeof(float);
    float *points = bench_allocate(work->walls.count, size);
    for (size_t key = 0; key < work->walls.count; key++) {
        float *box = work->walls.boxes + 2 * dimensions * key;
        memcpy(box + dimensions, box, size);
        memcpy(points + dimensions * key, box, size);
    }
    const orr_field_desc field =
        ORR_INIT(orr_field_desc, .name = "at", .type = dimensions == 2 ? ORR_VEC2F : ORR_VEC3F,
                 .spatial = ORR_SPATIAL_STATIC);
    const orr_archetype posts = bench_register_one(
        work->world.db, &ORR_INIT(orr_component_desc, .name = "Post", .storage = ORR_SINGLE_VERSION,
                                  .fields = &field, .field_count = 1, .id = &work->world.wall));
    const orr_values column = {work->world.wall, (uint32_t)size, points};
    bench_spawn(work->world.db, posts, work->walls.count, &column, 1, NULL);
    free(points);
}

static void run_case(const static_case *which, workload *work)
{
    if (which->on_disk) {
        work->path = bench_disk_path("walls");
    }
    orr_db *db = bench_open(which->on_disk ? work->path.text : NULL, which->on_all_cores ? 0 : 1,
                            ORR_VECTOR_BEST);
    work->world = scene_open(db, work->walls.arena);
    if (which->use == TREES_POINTS) {
        add_points(work);
    } else {
        scene_add_walls(&work->world, &work->walls);
    }
    if (which->log != CRASH_NONE) {
        work->crashed = bench_disk_path("crashed");
        crash_make(&work->world, &work->walls, which->log, work->path.text, work->crashed.text);
    }
    bench_contest contest = {
        .name = which->name, .variant = work->variant, .unit = which->unit, .tolerance = 1e-9};
    bench_enter(&contest, "Orrery", which->ours, work);

    const tree_input input = input_of(work);
    const tree_peer *peers[MAX_TREE_PEERS];
    rival rivals[MAX_TREE_PEERS];
    const size_t rival_count = trees_list_for(which->use, input.dimensions, peers);
    for (size_t i = 0; i < rival_count; i++) {
        rivals[i] = (rival){work, peers[i], peers[i]->create(&input)};
        bench_enter(&contest, peers[i]->name, which->theirs, &rivals[i]);
    }
    bench_run(&contest);
    for (size_t i = 0; i < rival_count; i++) {
        rivals[i].peer->destroy(rivals[i].tree);
    }
    scene_close(&work->world);
    bench_clear_disk();
}

void bench_static(void)
{
    for (size_t i = 0; i < COUNT_OF(cases) * PLAIN_VARIANTS; i++) {
        const static_case *which = &cases[i / PLAIN_VARIANTS];
        const movers_variant *variant = &movers_variants[i % PLAIN_VARIANTS];
        char name[64];
        snprintf(name, sizeof name, "%s%s", variant->name, which->suffix);
        if (!bench_wants(which->name, name)) {
            continue;
        }
        workload work = {.variant = name,
                         .walls = movers_make(variant),
                         .k = which->only_one ? 1 : TREE_NEAREST,
                         .search_count = bench_size(TIMED_SEARCHES),
                         .checked_count = bench_size(CHECKED_SEARCHES)};
        work.points = movers_points(&work.walls.arena, work.search_count, 5);
        work.rays = movers_rays(&work.walls.arena, work.search_count, 6);
        run_case(which, &work);
        free(work.rays);
        free(work.points);
        movers_free(&work.walls);
    }
}
