/* Parent links, child lists and remembered depths against an array of parents. */
#include "storage/rows/links.h"
#include "tests/support/allocator.h"
#include "tests/support/test.h"

/* The slots are spread over several pages. */
enum { NODES = 60, SPACING = 97 };

static uint32_t parents[NODES];

static size_t depth_of(uint32_t node)
{
    size_t depth = 0;
    for (; parents[node] != 0; node = parents[node]) {
        depth++;
    }
    return depth;
}

static size_t deepest_in_model(void)
{
    size_t deepest = 0;
    for (uint32_t node = 1; node < NODES; node++) {
        deepest = ORR_MAX(deepest, depth_of(node));
    }
    return deepest;
}

static bool is_within(uint32_t node, uint32_t root)
{
    while (node != 0 && node != root) {
        node = parents[node];
    }
    return node == root;
}

static void move(orr_heap *heap, orr_links *links, uint32_t child, uint32_t parent)
{
    if (parents[child] != 0) {
        orr_links_detach(links, child * SPACING);
    }
    parents[child] = is_within(parent, child) ? 0 : parent;
    if (parents[child] != 0) {
        EXPECT_OK(orr_links_reserve(heap, links, child * SPACING, parent * SPACING));
        orr_links_attach(links, child * SPACING, parent * SPACING);
    }
}

static void expect_same_forest(const orr_links *links)
{
    size_t linked = 0;
    size_t listed = 0;
    size_t reached;
    for (uint32_t node = 1; node < NODES; node++) {
        linked += parents[node] != 0;
        ORR_EACH_CHILD (child, links, node * SPACING) {
            EXPECT_EQ(parents[child / SPACING], node);
            listed++;
        }
    }
    EXPECT_EQ(orr_links_walk(links, &reached), deepest_in_model());
    EXPECT(listed == linked && reached == linked && links->count == linked);
}

/* Half of the moves go under the node before, which makes deep trees. Slices come between moves. */
START_TEST(the_greatest_depth_matches_the_model_however_seldom_it_is_asked)
{
    test_allocator allocator = {0};
    orr_heap heap = TEST_HEAP(&allocator);
    orr_links links = {0};
    test_rng rng = test_rng_start((uint64_t)_i);
    memset(parents, 0, sizeof parents);
    EXPECT_EQ(orr_links_max_depth(&heap, &links), 0);
    for (size_t step = 0; step < test_scale(20000); step++) {
        const uint32_t child = 1 + test_below(&rng, NODES - 1);
        move(&heap, &links, child, test_below(&rng, 2) ? child - 1 : test_below(&rng, NODES));
        if (test_below(&rng, 2)) {
            orr_links_settle(&heap, &links);
        }
        if (test_below(&rng, (size_t)1 << 2 * _i) == 0) {
            EXPECT_EQ(orr_links_max_depth(&heap, &links), deepest_in_model());
        }
    }
    orr_links_free(&links);
    EXPECT_EQ(heap.bytes, 0);
}
END_TEST

/* Each pair moves under the one before, and the last to move is settled first. */
START_TEST(an_unlucky_order_of_moves_is_settled_in_linear_time_or_with_no_memory)
{
    enum { SLOTS = 4000 };
    test_allocator allocator = {0};
    orr_heap heap = TEST_HEAP(&allocator);
    orr_links links = {0};
    for (uint32_t first = 1; first < SLOTS; first += 2) {
        EXPECT_OK(orr_links_reserve(&heap, &links, first + 1, first));
        orr_links_attach(&links, first + 1, first);
        if (first > 1) {
            orr_links_attach(&links, first, first - 1);
        }
    }
    allocator.fail_at = allocator.calls + 1;
    EXPECT_EQ(orr_links_max_depth(&heap, &links), SLOTS - 1);
    EXPECT_EQ(allocator.failures, 1);
    for (size_t slices = 0; !orr_links_settle(&heap, &links); slices++) {
        EXPECT(slices < (size_t)2 * SLOTS);
    }
    EXPECT_EQ(orr_links_max_depth(&heap, &links), SLOTS - 1);
    orr_links_detach(&links, SLOTS / 4);
    EXPECT_EQ(orr_links_max_depth(&heap, &links), SLOTS - SLOTS / 4);
    orr_links_free(&links);
}
END_TEST

/* The second time, the epoch that dates the depths wraps round on the way. */
START_TEST(links_and_depths_match_the_model)
{
    orr_heap heap = {0};
    orr_links links = {.epoch = _i ? UINT32_MAX - 200 : 0};
    test_rng rng = test_rng_start((uint64_t)_i);
    memset(parents, 0, sizeof parents);
    for (size_t step = 0; step < test_scale(5000); step++) {
        const uint32_t child = 1 + test_below(&rng, NODES - 1);
        move(&heap, &links, child, test_below(&rng, NODES));
        for (int asked = 0; asked < 8; asked++) {
            const uint32_t node = 1 + test_below(&rng, NODES - 1);
            EXPECT_EQ(orr_links_depth(&links, node * SPACING), depth_of(node));
        }
        expect_same_forest(&links);
    }
    orr_links_free(&links);
    EXPECT_EQ(heap.bytes, 0);
}
END_TEST

void test_register(void)
{
    test_add_loop(links_and_depths_match_the_model, 2);
    test_add_loop(the_greatest_depth_matches_the_model_however_seldom_it_is_asked, 4);
    test_add(an_unlucky_order_of_moves_is_settled_in_linear_time_or_with_no_memory);
}
