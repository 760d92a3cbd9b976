// EnTT, with and without an owning group, through its storages so that no call looks one up.
#include "peers.h"

#include <algorithm>
#include <entt/entity/registry.hpp>
#include <vector>

namespace
{

struct Position {
    vector3 value;
};

struct Velocity {
    vector3 value;
};

struct Store {
    entt::registry registry;
    entt::storage_for_t<Position> &positions = registry.storage<Position>();
    entt::storage_for_t<Velocity> &velocities = registry.storage<Velocity>();
};

template <bool Grouped> void *create()
{
    auto *store = new Store;
    if (Grouped) {
        (void)store->registry.group<Position, Velocity>();
    }
    return store;
}

void destroy(void *store)
{
    delete static_cast<Store *>(store);
}

void spawn(void *context, size_t count, const vector3 *positions, const vector3 *velocities)
{
    Store &store = *static_cast<Store *>(context);
    std::vector<entt::entity> entities(count);
    store.registry.storage<entt::entity>().reserve(count);
    store.positions.reserve(count);
    store.velocities.reserve(count);
    store.registry.create(entities.begin(), entities.end());
    store.positions.insert(entities.begin(), entities.end(),
                           reinterpret_cast<const Position *>(positions));
    store.velocities.insert(entities.begin(), entities.end(),
                            reinterpret_cast<const Velocity *>(velocities));
}

void churn(void *context, size_t count, const uint64_t *victims, const vector3 *positions,
           const vector3 *velocities)
{
    Store &store = *static_cast<Store *>(context);
    for (size_t i = 0; i < count; i++) {
        store.registry.destroy(static_cast<entt::entity>(victims[i]));
    }
    for (size_t i = 0; i < count; i++) {
        const entt::entity entity = store.registry.create();
        store.positions.emplace(entity, positions[i]);
        store.velocities.emplace(entity, velocities[i]);
    }
}

uint64_t get(void *context, size_t count, const uint64_t *entities)
{
    const auto &positions = static_cast<Store *>(context)->positions;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        const auto entity = static_cast<entt::entity>(entities[i]);
        if (positions.contains(entity)) {
            sum += float_bits(positions.get(entity).value.x);
        }
    }
    return sum;
}

size_t list(void *context, uint64_t *entities, vector3 *positions, vector3 *velocities)
{
    size_t count = 0;
    static_cast<Store *>(context)->registry.view<Position, Velocity>().each(
        [&](entt::entity entity, const Position &position, const Velocity &velocity) {
            const auto slot = static_cast<size_t>(position.value.z);
            entities[slot] = entt::to_integral(entity);
            positions[slot] = position.value;
            velocities[slot] = velocity.value;
            count++;
        });
    return count;
}

struct Bounds {
    float box[4];
};

void *create_herd(size_t count, const float *boxes, const Motion *motions)
{
    auto *registry = new entt::registry;
    std::vector<entt::entity> entities(count);
    (void)registry->group<Bounds, Motion>();
    registry->create(entities.begin(), entities.end());
    registry->insert<Bounds>(entities.begin(), entities.end(),
                             reinterpret_cast<const Bounds *>(boxes));
    registry->insert<Motion>(entities.begin(), entities.end(), motions);
    return registry;
}

void destroy_herd(void *herd)
{
    delete static_cast<entt::registry *>(herd);
}

// The group keeps both storages in one order, so their pages are parallel arrays.
void each_page(void *herd, herd_fn *visit, void *context)
{
    auto &bounds = static_cast<entt::registry *>(herd)->storage<Bounds>();
    auto &motions = static_cast<entt::registry *>(herd)->storage<Motion>();
    constexpr size_t page = ENTT_PACKED_PAGE;
    for (size_t first = 0; first < bounds.size(); first += page) {
        visit(context, reinterpret_cast<float *>(bounds.raw()[first / page]),
              motions.raw()[first / page], std::min(page, bounds.size() - first));
    }
}

} // namespace

const store_peer entt_view = {"EnTT view", create<false>, destroy, spawn, churn, get, list};
const store_peer entt_group = {"EnTT group", create<true>, destroy, spawn, churn, get, list};
const herd_peer entt_herd = {create_herd, destroy_herd, each_page};
