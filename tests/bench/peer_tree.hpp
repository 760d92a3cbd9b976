// What the peers' trees share: the sweep for escapees, the exact test, and the table of calls.
#ifndef BENCH_PEER_TREE_HPP
#define BENCH_PEER_TREE_HPP

#include "peers.h"

#include <algorithm>
#include <vector>

// A tree overrides the calls that it has.
class Tree
{
  public:
    virtual ~Tree() = default;
    virtual void maintain()
    {
    }
    virtual size_t box(const float *, uint32_t *)
    {
        return 0;
    }
    virtual double ray(const tree_ray &)
    {
        return INFINITY;
    }
    virtual size_t nearest(const float *, size_t, uint32_t *)
    {
        return 0;
    }
};

// The fat boxes lie in one dense array, so a tick touches the tree only for those that escaped.
template <size_t Dimensions> class FatTree : public Tree
{
  protected:
    static constexpr size_t width = 2 * Dimensions;

    explicit FatTree(const tree_input &input) : count(input.count), boxes(input.boxes)
    {
        if (input.fat) {
            fat.assign(input.fat, input.fat + count * width);
        }
    }

    const float *exact(uint32_t key) const
    {
        return boxes + key * width;
    }

    const float *indexed(uint32_t key) const
    {
        return fat.empty() ? exact(key) : &fat[key * width];
    }

    template <class Move> void for_each_escapee(Move move)
    {
        for (uint32_t key = 0; key < count; key++) {
            float before[width];
            std::copy_n(&fat[key * width], width, before);
            if (tree_refatten(&fat[key * width], exact(key), Dimensions)) {
                move(key, before);
            }
        }
    }

    // Compacts the candidates in a loop of their own, where their cache misses overlap.
    size_t keep_exact(const float *box, uint32_t *keys, size_t candidates) const
    {
        size_t kept = 0;
        for (size_t i = 0; i < candidates; i++) {
            const uint32_t key = keys[i];
            keys[kept] = key;
            kept += tree_overlaps(box, exact(key), Dimensions);
        }
        return kept;
    }

    const size_t count;

  private:
    const float *boxes;
    std::vector<float> fat;
};

template <class Flat, class Solid>
constexpr tree_peer describe_tree(const char *name, size_t max_dimensions, bool is_rtree)
{
    return {
        name,
        max_dimensions,
        is_rtree,
        [](const tree_input *input) -> void * {
            return input->dimensions == 2 ? static_cast<Tree *>(new Flat(*input))
                                          : static_cast<Tree *>(new Solid(*input));
        },
        [](void *tree) { delete static_cast<Tree *>(tree); },
        [](void *tree) { static_cast<Tree *>(tree)->maintain(); },
        [](void *tree, const float *box, uint32_t *keys) {
            return static_cast<Tree *>(tree)->box(box, keys);
        },
        [](void *tree, const float *point, size_t k, uint32_t *keys) {
            return static_cast<Tree *>(tree)->nearest(point, k, keys);
        },
        [](void *tree, const tree_ray *ray) { return static_cast<Tree *>(tree)->ray(*ray); },
    };
}

#endif
