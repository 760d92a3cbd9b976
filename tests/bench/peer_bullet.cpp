// Bullet's dynamic bounding volume tree, through the calls that reuse their stack.
#include "peer_tree.hpp"

#include <BulletCollision/BroadphaseCollision/btDbvt.h>

namespace
{

template <class Visit> struct Collector final : btDbvt::ICollide {
    explicit Collector(Visit visitor) : visit(visitor)
    {
    }

    void Process(const btDbvtNode *leaf) override
    {
        visit(static_cast<uint32_t>(reinterpret_cast<uintptr_t>(leaf->data)));
    }

    Visit visit;
};

template <size_t Dimensions> class BulletTree final : public FatTree<Dimensions>
{
    static btVector3 to_vector(const float *at, float flat_z)
    {
        return btVector3(at[0], at[1], Dimensions == 3 ? at[Dimensions - 1] : flat_z);
    }

    static btDbvtVolume to_volume(const float *box)
    {
        return btDbvtVolume::FromMM(to_vector(box, -1), to_vector(box + Dimensions, 1));
    }

    btDbvt tree;
    std::vector<btDbvtNode *> leaves;
    btNodeStack stack;

  public:
    explicit BulletTree(const tree_input &input) : FatTree<Dimensions>(input)
    {
        for (uint32_t key = 0; key < this->count; key++) {
            leaves.push_back(tree.insert(to_volume(this->indexed(key)),
                                         reinterpret_cast<void *>(uintptr_t{key})));
        }
        tree.optimizeTopDown(8);
    }

    void maintain() override
    {
        this->for_each_escapee([&](uint32_t key, const float *) {
            btDbvtVolume volume = to_volume(this->indexed(key));
            tree.update(leaves[key], volume);
        });
        tree.optimizeIncremental(1);
    }

    size_t box(const float *box, uint32_t *keys) override
    {
        size_t found = 0;
        Collector collector([&](uint32_t key) { keys[found++] = key; });
        tree.collideTVNoStackAlloc(tree.m_root, to_volume(box), stack, collector);
        return this->keep_exact(box, keys, found);
    }

    double ray(const tree_ray &ray) override
    {
        const btVector3 from = to_vector(ray.from, 0);
        const btVector3 to = to_vector(ray.to, 0);
        btVector3 inverse;
        unsigned signs[3];
        for (int axis = 0; axis < 3; axis++) {
            inverse[axis] = to[axis] == from[axis] ? BT_LARGE_FLOAT : 1 / (to[axis] - from[axis]);
            signs[axis] = inverse[axis] < 0;
        }
        double first = INFINITY;
        Collector collector([&](uint32_t key) {
            first = std::min(first, tree_ray_entry(&ray, this->exact(key), Dimensions));
        });
        // Bullet tests in floats, and without a little thickness it misses some grazing hits.
        const btVector3 skin(0x1p-8F, 0x1p-8F, 0x1p-8F);
        tree.rayTestInternal(tree.m_root, from, to, inverse, signs, 1, -skin, skin, stack,
                             collector);
        return first;
    }
};

} // namespace

const tree_peer bullet_tree = describe_tree<BulletTree<2>, BulletTree<3>>("Bullet", 3, false);
