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

template <size_t Dimensions, class Parameters> class BoostTree final : public FatTree<Dimensions>
{
    using Point = geometry::model::point<float, Dimensions, geometry::cs::cartesian>;
    using Box = geometry::model::box<Point>;
    using Entry = std::pair<Box, uint32_t>;

    struct SameKey {
        bool operator()(const Entry &a, const Entry &b) const
        {
            return a.second == b.second;
        }
    };

    static Point to_point(const float *at)
    {
        if constexpr (Dimensions == 2) {
            return Point(at[0], at[1]);
        } else {
            return Point(at[0], at[1], at[2]);
        }
    }

    static Box to_box(const float *box)
    {
        return Box(to_point(box), to_point(box + Dimensions));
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

    template <class Predicate> size_t list(const Predicate &predicate, uint32_t *keys) const
    {
        return tree.query(predicate, boost::make_function_output_iterator(
                                         [&](const Entry &entry) { *keys++ = entry.second; }));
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
        return this->keep_exact(box, keys, list(spatial::intersects(to_box(box)), keys));
    }

    size_t nearest(const float *point, uint32_t *keys) override
    {
        return list(spatial::nearest(to_point(point), TREE_NEAREST), keys);
    }

    double ray(const tree_ray &ray) override
    {
        const geometry::model::segment<Point> segment(to_point(ray.from), to_point(ray.to));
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

template <class Parameters> constexpr tree_peer describe(const char *name)
{
    return describe_tree<BoostTree<2, Parameters>, BoostTree<3, Parameters>>(name, 3, true);
}

} // namespace

const tree_peer boost_rstar = describe<spatial::rstar<16>>("Boost rstar");
const tree_peer boost_quadratic = describe<spatial::quadratic<16>>("Boost quadratic");
