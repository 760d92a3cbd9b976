/* transform: a fence in which every world matrix changes, for each matrix. */
#include "forest.h"

typedef struct variant {
    const char *name;
    size_t count;
    forest_shape shape;
    bool only_roots_move;
} variant;

static void run_variant(const variant *chosen)
{
    const size_t count = bench_size(chosen->count);
    forest *ours = forest_in_orrery(bench_open(NULL, 1, ORR_VECTOR_BEST), chosen->shape, count);
    forest *arrays = forest_in_arrays(chosen->shape, count);
    forest *caching = NULL;
    bench_contest contest = {.name = "transform",
                             .variant = chosen->name,
                             .unit = "ns",
                             .rounds = 9,
                             .tolerance = FOREST_TOLERANCE};
    bench_enter(&contest, "Orrery", forest_round, ours);
    bench_enter(&contest, "Depth-sorted array", forest_round, arrays);
    if (chosen->only_roots_move) {
        caching = forest_in_arrays(chosen->shape, count);
        forest_move_only_roots(ours, false);
        forest_move_only_roots(arrays, false);
        forest_move_only_roots(caching, true);
        bench_enter(&contest, "Depth-sorted, cached", forest_round, caching);
    }
    bench_run(&contest);
    forest_free(ours);
    forest_free(arrays);
    if (caching) {
        forest_free(caching);
    }
}

void bench_transform(void)
{
    static const variant variants[] = {{"100k-wide", 100000, FOREST_WIDE, false},
                                       {"100k-deep", 100000, FOREST_DEEP, false},
                                       {"1m-wide", 1000000, FOREST_WIDE, false},
                                       {"1m-deep", 1000000, FOREST_DEEP, false},
                                       {"100k-wide-roots", 100000, FOREST_WIDE, true},
                                       {"100k-deep-roots", 100000, FOREST_DEEP, true},
                                       {"1m-wide-roots", 1000000, FOREST_WIDE, true},
                                       {"1m-deep-roots", 1000000, FOREST_DEEP, true}};
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (bench_wants("transform", variants[i].name)) {
            run_variant(&variants[i]);
        }
    }
}
