#include "trees.h"

#include "bench.h"

#include <stdlib.h>

double trees_point_distance(const float *point, const float *box, size_t dimensions)
{
    double squared = 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        const double at = point[axis];
        const double gap = fmax(0, fmax(box[axis] - at, at - box[dimensions + axis]));
        squared += gap * gap;
    }
    return sqrt(squared);
}

static void *scan_create(const tree_input *input)
{
    return bench_copy(input, 1, sizeof *input);
}

/* A scan reads the caller's boxes as they are, so it has nothing to bring up to date. */
static void scan_maintain(void *tree)
{
    (void)tree;
}

static const float *box_at(const tree_input *input, size_t key)
{
    return input->boxes + key * 2 * input->dimensions;
}

static size_t scan_box(void *tree, const float *box, uint32_t *keys)
{
    const tree_input *input = tree;
    size_t found = 0;
    for (uint32_t key = 0; key < input->count; key++) {
        if (tree_overlaps(box, box_at(input, key), input->dimensions)) {
            keys[found++] = key;
        }
    }
    return found;
}

static size_t scan_nearest(void *tree, const float *point, size_t k, uint32_t *keys)
{
    const tree_input *input = tree;
    double distances[TREE_NEAREST + 1];
    size_t found = 0;
    for (uint32_t key = 0; key < input->count; key++) {
        const double distance = trees_point_distance(point, box_at(input, key), input->dimensions);
        size_t at = found;
        for (; at > 0 && distances[at - 1] > distance; at--) {
            distances[at] = distances[at - 1];
            keys[at] = keys[at - 1];
        }
        distances[at] = distance;
        keys[at] = key;
        found += found < k;
    }
    return found;
}

static double scan_ray(void *tree, const tree_ray *ray)
{
    const tree_input *input = tree;
    double first = INFINITY;
    for (size_t key = 0; key < input->count; key++) {
        first = fmin(first, tree_ray_entry(ray, box_at(input, key), input->dimensions));
    }
    return first;
}

static const tree_peer scan = {"A scan",      3,        true,         scan_create, free,
                               scan_maintain, scan_box, scan_nearest, scan_ray};

size_t trees_list_for(tree_use use, size_t dimensions, const tree_peer *peers[MAX_TREE_PEERS])
{
    static const struct {
        const tree_peer *peer;
        unsigned uses;
    } built[] = {
#ifdef BENCH_BOOST
        {&boost_rstar, TREES_MOVING | TREES_RAYS | TREES_PACKED},
        {&boost_quadratic, TREES_MOVING | TREES_RAYS | TREES_PACKED},
        {&boost_points, TREES_POINTS},
#endif
#ifdef BENCH_BOX2D
        {&box2d_tree, TREES_MOVING | TREES_RAYS},
#endif
#ifdef BENCH_BULLET
        {&bullet_tree, TREES_MOVING | TREES_RAYS},
#endif
#ifdef BENCH_EMBREE
        {&embree_tree, TREES_RAYS},
#endif
#ifdef BENCH_NANOFLANN
        {&nanoflann_points, TREES_POINTS},
#endif
        {&scan, TREES_MOVING | TREES_RAYS | TREES_PACKED | TREES_POINTS}};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(built); i++) {
        const tree_peer *peer = built[i].peer;
        const bool wanted = peer == &scan ? bench_is_tiny() : bench_wants_peer(peer->name);
        if (wanted && (built[i].uses & use) && dimensions <= peer->max_dimensions) {
            peers[count++] = peer;
        }
    }
    return count;
}

size_t trees_list(size_t dimensions, const tree_peer *peers[MAX_TREE_PEERS])
{
    return trees_list_for(TREES_MOVING, dimensions, peers);
}
