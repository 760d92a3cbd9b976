/* kernels: each kind of work on each vector path that the CPU has, beside the portable path. All
 * are over 100k entities in 3D, and the paths must agree to the bit. */
#include "forest.h"
#include "scene.h"

#include <stdio.h>
#include <stdlib.h>

enum { ENTITIES = 100000, SEARCHES = 20000 };

typedef struct probe {
    double min[3], max[3], direction[3];
} probe;

typedef orr_status search_fn(orr_txn *txn, orr_component component, const probe *at,
                             orr_results *results);

static const orr_filter first_hit = {.struct_size = sizeof(orr_filter), .limit = 1};

static orr_status box(orr_txn *txn, orr_component component, const probe *at, orr_results *results)
{
    return orr_search_box(txn, component, at->min, at->max, NULL, results);
}

static orr_status radius(orr_txn *txn, orr_component component, const probe *at,
                         orr_results *results)
{
    return orr_search_radius(txn, component, at->min, 15, NULL, results);
}

static orr_status nearest(orr_txn *txn, orr_component component, const probe *at,
                          orr_results *results)
{
    return orr_search_nearest(txn, component, at->min, TREE_NEAREST, INFINITY, NULL, results);
}

static orr_status ray(orr_txn *txn, orr_component component, const probe *at, orr_results *results)
{
    return orr_search_ray(txn, component, at->min, at->direction, 256, &first_hit, results);
}

static orr_status sweep(orr_txn *txn, orr_component component, const probe *at,
                        orr_results *results)
{
    const double max[3] = {at->min[0] + 2, at->min[1] + 2, at->min[2] + 2};
    return orr_search_sweep(txn, component, at->min, max, at->direction, 256, &first_hit, results);
}

/* A pyramid that looks along x from the probe's least corner. */
static orr_status frustum(orr_txn *txn, orr_component component, const probe *at,
                          orr_results *results)
{
    const double x = at->min[0], y = at->min[1], z = at->min[2];
    const orr_plane planes[] = {{{1, 1, 0}, -x - y},
                                {{1, -1, 0}, y - x},
                                {{1, 0, 1}, -x - z},
                                {{1, 0, -1}, z - x},
                                {{-1, 0, 0}, at->max[0]}};
    return orr_search_frustum(txn, component, planes, COUNT_OF(planes), NULL, results);
}

typedef struct side {
    scene world;
    search_fn *search;
    const tree_ray *rays;
} side;

static bench_lap search_round(void *state, size_t round)
{
    (void)round;
    const side *one = state;
    const size_t count = bench_size(SEARCHES);
    orr_results results = ORR_INIT(orr_results);
    orr_txn *txn = scene_read(&one->world);
    uint64_t digest = 0;
    const double start = bench_now();
    for (size_t i = 0; i < count; i++) {
        probe at;
        for (size_t axis = 0; axis < 3; axis++) {
            at.min[axis] = one->rays[i].from[axis];
            at.max[axis] = at.min[axis] + movers_query_side(3);
            at.direction[axis] = one->rays[i].to[axis] - at.min[axis];
        }
        MUST(one->search(txn, one->world.bounds, &at, &results));
        for (size_t hit = 0; hit < results.count; hit++) {
            digest += results.entities[hit] * (i + 1);
        }
    }
    const double seconds = bench_now() - start;
    orr_txn_rollback(txn);
    orr_results_free(&results);
    return (bench_lap){seconds / (double)count, digest, 0};
}

static bench_lap maintain_round(void *state, size_t round)
{
    side *one = state;
    const double seconds = scene_run(&one->world, bench_ticks(30));
    return (bench_lap){seconds, search_round(one, round).digest, 0};
}

typedef struct kernel {
    const char *name;
    const char *unit;
    bench_round_fn *round;
    search_fn *search;
} kernel;

static const kernel kernels[] = {
    {"maintain", "ms", maintain_round, box},  {"box", "us", search_round, box},
    {"radius", "us", search_round, radius},   {"nearest", "us", search_round, nearest},
    {"ray", "us", search_round, ray},         {"sweep", "us", search_round, sweep},
    {"frustum", "us", search_round, frustum}, {"transform", "ns", forest_round, NULL},
};

static void run_spatial(bench_contest *contest, const kernel *which, orr_db *dbs[2])
{
    movers crowd = movers_make(&(movers_variant){.count = ENTITIES, .dimensions = 3});
    tree_ray *rays = movers_rays(&crowd.arena, bench_size(SEARCHES), 12);
    side sides[2];
    for (size_t i = 0; i < 2; i++) {
        sides[i] = (side){scene_open(dbs[i], crowd.arena), which->search, rays};
        scene_add_movers(&sides[i].world, &crowd);
        scene_run(&sides[i].world, MOVERS_SETTLED);
        bench_enter(contest, "Portable path", which->round, &sides[i]);
    }
    bench_run(contest);
    scene_close(&sides[0].world);
    scene_close(&sides[1].world);
    free(rays);
    movers_free(&crowd);
}

static void run_transform(bench_contest *contest, const kernel *which, orr_db *dbs[2])
{
    forest *forests[2];
    for (size_t i = 0; i < 2; i++) {
        forests[i] = forest_in_orrery(dbs[i], FOREST_WIDE, bench_size(ENTITIES));
        bench_enter(contest, "Portable path", which->round, forests[i]);
    }
    bench_run(contest);
    forest_free(forests[0]);
    forest_free(forests[1]);
}

static bool cpu_has(uint32_t path)
{
    orr_db *db;
    const orr_status status = orr_open(NULL, &ORR_INIT(orr_options, .vector_path = path), &db);
    if (status == ORR_UNSUPPORTED) {
        return false;
    }
    MUST(status);
    MUST(orr_close(db));
    return true;
}

void bench_kernels(void)
{
    static const char *const path_names[] = {
        [ORR_VECTOR_AVX2] = "avx2", [ORR_VECTOR_AVX512] = "avx512", [ORR_VECTOR_NEON] = "neon"};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        for (uint32_t path = ORR_VECTOR_AVX2; path < COUNT_OF(path_names); path++) {
            char variant[32];
            snprintf(variant, sizeof variant, "%s-%s", kernels[i].name, path_names[path]);
            if (!bench_wants("kernels", variant)) {
                continue;
            }
            if (!cpu_has(path)) {
                fprintf(stderr, "This CPU lacks %s: skipping %s.\n", path_names[path], variant);
                continue;
            }
            bench_contest contest = {
                .name = "kernels", .variant = variant, .unit = kernels[i].unit};
            orr_db *dbs[2] = {bench_open(NULL, 1, path), bench_open(NULL, 1, ORR_VECTOR_PORTABLE)};
            (kernels[i].search ? run_spatial : run_transform)(&contest, &kernels[i], dbs);
        }
    }
}
