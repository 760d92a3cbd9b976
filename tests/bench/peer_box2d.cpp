// Box2D's dynamic tree, without the broad phase's pair finding.
#include "peer_tree.hpp"

#include <box2d/b2_dynamic_tree.h>

namespace
{

class Box2dTree final : public FatTree<2>
{
    static b2AABB to_aabb(const float *box)
    {
        return {{box[0], box[1]}, {box[2], box[3]}};
    }

    // The tree adds a margin of its own, which a fat box has already.
    static b2AABB less_extension(const float *fat)
    {
        const float extension = b2_aabbExtension;
        return {{fat[0] + extension, fat[1] + extension}, {fat[2] - extension, fat[3] - extension}};
    }

    uint32_t key_of(int32 proxy) const
    {
        return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(tree.GetUserData(proxy)));
    }

    b2DynamicTree tree;
    std::vector<int32> proxies;
    uint32_t *next_key = nullptr;
    const tree_ray *cast = nullptr;
    double first = INFINITY;

  public:
    explicit Box2dTree(const tree_input &input) : FatTree<2>(input)
    {
        for (uint32_t key = 0; key < count; key++) {
            const b2AABB box = input.fat ? less_extension(indexed(key)) : to_aabb(exact(key));
            proxies.push_back(tree.CreateProxy(box, reinterpret_cast<void *>(uintptr_t{key})));
        }
    }

    void maintain() override
    {
        for_each_escapee([&](uint32_t key, const float *) {
            tree.MoveProxy(proxies[key], less_extension(indexed(key)), b2Vec2(0, 0));
        });
    }

    bool QueryCallback(int32 proxy)
    {
        *next_key++ = key_of(proxy);
        return true;
    }

    size_t box(const float *box, uint32_t *keys) override
    {
        next_key = keys;
        tree.Query(this, to_aabb(box));
        return keep_exact(box, keys, next_key - keys);
    }

    // Each hit shortens the ray. A negative answer leaves it as it is.
    float RayCastCallback(const b2RayCastInput &, int32 proxy)
    {
        const double entry = tree_ray_entry(cast, exact(key_of(proxy)), 2);
        if (entry >= first) {
            return -1;
        }
        first = entry;
        return static_cast<float>(entry);
    }

    double ray(const tree_ray &ray) override
    {
        cast = &ray;
        first = INFINITY;
        tree.RayCast(this, {{ray.from[0], ray.from[1]}, {ray.to[0], ray.to[1]}, 1});
        return first;
    }
};

} // namespace

const tree_peer box2d_tree = describe_tree<Box2dTree, Box2dTree>("Box2D", 2, false);
