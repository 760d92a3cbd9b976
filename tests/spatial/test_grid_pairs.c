/* The shapes that a grid says may pair. A join's batches follow from them, so even those that turn
 * out not to must be the same on every vector path. */
#include "base/cpu.h"
#include "spatial/grid/ask.h"
#include "tests/support/test.h"

enum { BOXES = 400 };

static float boxes[BOXES][4];

/* A few are endless, and so not valid. */
static void make_boxes(test_rng *rng, double origin)
{
    for (size_t at = 0; at < BOXES; at++) {
        for (size_t axis = 0; axis < 2; axis++) {
            boxes[at][axis] = (float)(origin + test_between(rng, 0, 80));
            boxes[at][2 + axis] = (float)(boxes[at][axis] + test_between(rng, 0, 1));
        }
        if (test_below(rng, 20) == 0) {
            boxes[at][0] = boxes[at][1] = (float)origin;
            boxes[at][2] = boxes[at][3] = INFINITY;
        }
    }
}

static bool has_earlier_near(const orr_grid *grid, uint32_t place, double margin)
{
    bool found = false;
    for (uint32_t other = grid->first; other < place && !found; other++) {
        found = true;
        for (size_t axis = 0; axis < 2; axis++) {
            found &= grid->lower[axis][place] - margin <= grid->upper[axis][other] &&
                     grid->lower[axis][other] - margin <= grid->upper[axis][place];
        }
    }
    return found;
}

static void find_candidates(uint32_t vector_path, float margin, bool candidates[BOXES])
{
    orr_heap heap = {0};
    orr_row_ranges ranges = {0};
    orr_pages pages = {0};
    orr_grid grid = {0};
    EXPECT_OK(orr_grid_page_list(&heap, boxes, sizeof *boxes, BOXES, &ranges, &pages));
    EXPECT_OK(orr_grid_build(&heap, &grid,
                             &(orr_grid_source){2, .has_boxes = true, .shapes = &pages,
                                                .ranges = ranges.items, .range_count = ranges.count,
                                                .vector_path = vector_path}));
    for (uint32_t place = grid.first; place < grid.end; place++) {
        const uint32_t lane = place % ORR_STEP_PLACES;
        const bool may_pair = grid.kernels->may_pair(&grid, place - lane, margin) >> lane & 1;
        EXPECT(may_pair || !has_earlier_near(&grid, place, margin));
        candidates[place - ORR_GRID_PADDING] = may_pair;
    }
    orr_grid_free(&grid);
    ORR_VEC_FREE(&ranges);
    ORR_VEC_FREE(&pages);
}

START_TEST(every_path_gives_the_same_candidates_and_misses_no_pair)
{
    test_rng rng = test_rng_start(0);
    for (size_t round = 0; round < test_scale(100); round++) {
        const float margin = round % 3 == 0 ? 0 : (float)test_between(&rng, 0, 1);
        bool candidates[VECTOR_PATHS][BOXES] = {{false}};
        make_boxes(&rng, round % 2 == 0 ? 0 : 5e6);
        for (uint32_t at = 0, path;
             at < VECTOR_PATHS && orr_cpu_choose(test_vector_path(at), &path) == ORR_OK; at++) {
            find_candidates(path, margin, candidates[at]);
            EXPECT(memcmp(candidates[at], candidates[0], BOXES) == 0);
        }
    }
}
END_TEST

void test_register(void)
{
    test_add(every_path_gives_the_same_candidates_and_misses_no_pair);
}
