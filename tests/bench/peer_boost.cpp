// Boost.Geometry's R-tree, bulk loaded, with 16 entries a node fixed at compile time.
#define BOOST_ALLOW_DEPRECATED_HEADERS
#include "peer_tree.hpp"

#include <boost/geometry.hpp>
#include <boost/geometry/index/rtree.hpp>
#include <boost/iterator/function_output_iterator.hpp>
#include <cstring>

namespace
{

namespace geometry = boost::geometry;
namespace spatial = boost::geometry::index;

template <size_t Dimensions>
using PointIn = geometry::model::point<float, Dimensions, geometry::cs::cartesian>;

template <size_t Dimensions> PointIn<Dimensions> to_point(const float *at)
{
    if constexpr (Dimensions == 2) {
        return {at[0], at[1]};
    } else {
        return {at[0], at[1], at[2]};
    }
}

template <class Index, class Predicate>
size_t list(const Index &tree, const Predicate &predicate, uint32_t *keys)
{
    return tree.query(predicate, boost::make_function_output_iterator(
                                     [&](const auto &entry) { *keys++ = entry.second; }));
}

template <size_t Dimensions, class Parameters> class BoostTree final : public FatTree<Dimensions>
{
    using Point = PointIn<Dimensions>;
    using Box = geometry::model::box<Point>;
    using Entry = std::pair<Box, uint32_t>;

    struct SameKey {
        bool operator()(const Entry &a, const Entry &b) const
        {
            return a.second == b.second;
        }
    };

    static Box to_box(const float *box)
    {
        return Box(to_point<Dimensions>(box), to_point<Dimensions>(box + Dimensions));
    }

    std::vector<Entry> entries() const
    {
        std::vector<Entry> all;
        all.reserve(this->count);
        for (uint32_t key = 0; key < this->count; key++) {
            all.emplace_back(to_box(this->indexed(key)), key);
        }
        return all;
    }

    spatial::rtree<Entry, Parameters, spatial::indexable<Entry>, SameKey> tree;

  public:
    explicit BoostTree(const tree_input &input) : FatTree<Dimensions>(input), tree(entries())
    {
    }

    void maintain() override
    {
        this->for_each_escapee([&](uint32_t key, const float *before) {
            tree.remove(Entry(to_box(before), key));
            tree.insert(Entry(to_box(this->indexed(key)), key));
        });
    }

    size_t box(const float *box, uint32_t *keys) override
    {
        return this->keep_exact(box, keys, list(tree, spatial::intersects(to_box(box)), keys));
    }

    size_t nearest(const float *point, size_t k, uint32_t *keys) override
    {
        return list(tree, spatial::nearest(to_point<Dimensions>(point), k), keys);
    }

    double ray(const tree_ray &ray) override
    {
        const geometry::model::segment<Point> segment(to_point<Dimensions>(ray.from),
                                                      to_point<Dimensions>(ray.to));
        double first = INFINITY;
        tree.query(spatial::intersects(segment),
                   boost::make_function_output_iterator([&](const Entry &entry) {
                       float box[2 * Dimensions];
                       static_assert(sizeof box == sizeof entry.first);
                       std::memcpy(box, &entry.first, sizeof box);
                       first = std::min(first, tree_ray_entry(&ray, box, Dimensions));
                   }));
        return first;
    }
};

// Packing gives the same tree under every rule for splitting, so one rule stands for all.
template <size_t Dimensions> class BoostPoints final : public Tree
{
    using Entry = std::pair<PointIn<Dimensions>, uint32_t>;

    static std::vector<Entry> entries(const tree_input &input)
    {
        std::vector<Entry> all;
        all.reserve(input.count);
        for (uint32_t key = 0; key < input.count; key++) {
            all.emplace_back(to_point<Dimensions>(input.boxes + 2 * Dimensions * key), key);
        }
        return all;
    }

    spatial::rtree<Entry, spatial::quadratic<16>> tree;

  public:
    explicit BoostPoints(const tree_input &input) : tree(entries(input))
    {
    }

    size_t nearest(const float *point, size_t k, uint32_t *keys) override
    {
        return list(tree, spatial::nearest(to_point<Dimensions>(point), k), keys);
    }
};

template <class Parameters> constexpr tree_peer describe(const char *name)
{
    return describe_tree<BoostTree<2, Parameters>, BoostTree<3, Parameters>>(name, 3, true);
}

} // namespace

const tree_peer boost_rstar = describe<spatial::rstar<16>>("Boost rstar");
const tree_peer boost_quadratic = describe<spatial::quadratic<16>>("Boost quadratic");
const tree_peer boost_points = describe_tree<BoostPoints<2>, BoostPoints<3>>("Boost", 3, true);
