/* transform: a fence in which every world matrix changes, for each matrix. */
#include "forest.h"

void bench_transform(void)
{
    static const struct {
        const char *name;
        forest_shape shape;
        size_t count;
    } variants[] = {{"100k-wide", FOREST_WIDE, 100000},
                    {"100k-deep", FOREST_DEEP, 100000},
                    {"1m-wide", FOREST_WIDE, 1000000},
                    {"1m-deep", FOREST_DEEP, 1000000}};
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (!bench_wants("transform", variants[i].name)) {
            continue;
        }
        const size_t count = bench_size(variants[i].count);
        forest *ours =
            forest_in_orrery(bench_open(NULL, 1, ORR_VECTOR_BEST), variants[i].shape, count);
        forest *arrays = forest_in_arrays(variants[i].shape, count);
        bench_contest contest = {.name = "transform",
                                 .variant = variants[i].name,
                                 .unit = "ns",
                                 .rounds = 9,
                                 .tolerance = FOREST_TOLERANCE};
        bench_enter(&contest, "Orrery", forest_round, ours);
        bench_enter(&contest, "Depth-sorted array", forest_round, arrays);
        bench_run(&contest);
        forest_free(ours);
        forest_free(arrays);
    }
}
