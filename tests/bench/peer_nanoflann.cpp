// nanoflann's k-d tree over static points, with the dimensions fixed at compile time and the metric
// that its manual gives for few of them.
#include "peer_tree.hpp"

#include <nanoflann.hpp>

namespace
{

// Small trees are as fast with any size from 8 to 32, and large ones are fastest from 16 on.
constexpr size_t leaf_size = 20;

template <size_t Dimensions> class KdTree final : public Tree
{
    struct Cloud {
        std::vector<float> coordinates;

        explicit Cloud(const tree_input &input) : coordinates(input.count * Dimensions)
        {
            for (size_t key = 0; key < input.count; key++) {
                std::copy_n(input.boxes + 2 * Dimensions * key, Dimensions,
                            &coordinates[Dimensions * key]);
            }
        }

        size_t kdtree_get_point_count() const
        {
            return coordinates.size() / Dimensions;
        }

        float kdtree_get_pt(size_t key, size_t axis) const
        {
            return coordinates[Dimensions * key + axis];
        }

        template <class Box> bool kdtree_get_bbox(Box &) const
        {
            return false;
        }
    };

    using Metric = nanoflann::L2_Simple_Adaptor<float, Cloud>;

    Cloud cloud;
    nanoflann::KDTreeSingleIndexAdaptor<Metric, Cloud, Dimensions, uint32_t> tree;

  public:
    explicit KdTree(const tree_input &input)
        : cloud(input),
          tree(Dimensions, cloud, nanoflann::KDTreeSingleIndexAdaptorParams(leaf_size))
    {
    }

    size_t nearest(const float *point, size_t k, uint32_t *keys) override
    {
        float squares[TREE_NEAREST];
        return tree.knnSearch(point, k, keys, squares);
    }
};

} // namespace

const tree_peer nanoflann_points = describe_tree<KdTree<2>, KdTree<3>>("nanoflann", 3, false);
