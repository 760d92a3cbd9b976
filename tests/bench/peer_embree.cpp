// Embree's bounding volume hierarchy, for rays at static boxes. Each box is one user-defined
// primitive, which is faster here than its faces as quads or triangles.
#include "peers.h"

#include <embree3/rtcore.h>

namespace
{

// In 2D the boxes are so tall that the builder weighs them by their perimeter, as a flat ray does.
constexpr float half_height = 1024;

struct Scene {
    RTCDevice device;
    RTCScene scene;
    const float *boxes;
    size_t dimensions;
};

// Embree hands the context, and so all of this, to intersect().
struct Cast {
    RTCIntersectContext context;
    const tree_ray *ray;
    double first;
};

// The padding covers the rounding of Embree's floats, which would lose a ray that grazes a box.
void bound(const RTCBoundsFunctionArguments *arguments)
{
    const Scene *self = static_cast<const Scene *>(arguments->geometryUserPtr);
    const size_t dimensions = self->dimensions;
    const float *box = self->boxes + 2 * dimensions * arguments->primID;
    float low[3] = {0, 0, -half_height};
    float high[3] = {0, 0, half_height};
    for (size_t axis = 0; axis < dimensions; axis++) {
        const float padding = (fabsf(box[axis]) + 256) * 0x1p-21F;
        low[axis] = box[axis] - padding;
        high[axis] = box[dimensions + axis] + padding;
    }
    *arguments->bounds_o = {low[0], low[1], low[2], 0, high[0], high[1], high[2], 0};
}

template <size_t Dimensions> void intersect(const RTCIntersectFunctionNArguments *arguments)
{
    const Scene *self = static_cast<const Scene *>(arguments->geometryUserPtr);
    Cast *cast = reinterpret_cast<Cast *>(arguments->context);
    const double entry =
        tree_ray_entry(cast->ray, self->boxes + 2 * Dimensions * arguments->primID, Dimensions);
    if (entry < cast->first) {
        cast->first = entry;
        reinterpret_cast<RTCRayHit *>(arguments->rayhit)->ray.tfar = static_cast<float>(entry);
    }
}

void *create(const tree_input *input)
{
    RTCDevice device = rtcNewDevice("frequency_level=simd512");
    Scene *self = new Scene{device, rtcNewScene(device), input->boxes, input->dimensions};
    RTCGeometry geometry = rtcNewGeometry(device, RTC_GEOMETRY_TYPE_USER);
    rtcSetGeometryUserPrimitiveCount(geometry, static_cast<unsigned>(input->count));
    rtcSetGeometryUserData(geometry, self);
    rtcSetGeometryBoundsFunction(geometry, bound, nullptr);
    rtcSetGeometryIntersectFunction(geometry, input->dimensions == 2 ? intersect<2> : intersect<3>);
    rtcSetGeometryBuildQuality(geometry, RTC_BUILD_QUALITY_HIGH);
    rtcCommitGeometry(geometry);
    rtcAttachGeometry(self->scene, geometry);
    rtcReleaseGeometry(geometry);
    rtcSetSceneBuildQuality(self->scene, RTC_BUILD_QUALITY_HIGH);
    rtcCommitScene(self->scene);
    return self;
}

void destroy(void *tree)
{
    Scene *self = static_cast<Scene *>(tree);
    rtcReleaseScene(self->scene);
    rtcReleaseDevice(self->device);
    delete self;
}

double cast_ray(void *tree, const tree_ray *ray)
{
    const Scene *self = static_cast<const Scene *>(tree);
    const bool is_flat = self->dimensions == 2;
    Cast cast = {{}, ray, INFINITY};
    rtcInitIntersectContext(&cast.context);
    RTCRayHit query;
    query.ray = {};
    query.ray.org_x = ray->from[0];
    query.ray.org_y = ray->from[1];
    query.ray.org_z = is_flat ? 0 : ray->from[2];
    query.ray.dir_x = ray->to[0] - ray->from[0];
    query.ray.dir_y = ray->to[1] - ray->from[1];
    query.ray.dir_z = is_flat ? 0 : ray->to[2] - ray->from[2];
    query.ray.tfar = 1;
    query.ray.mask = UINT32_MAX;
    query.hit.geomID = RTC_INVALID_GEOMETRY_ID;
    rtcIntersect1(self->scene, &cast.context, &query);
    return cast.first;
}

} // namespace

const tree_peer embree_tree = {"Embree", 3,       false,   create,  destroy,
                               nullptr,  nullptr, nullptr, cast_ray};
