/* What can be done in a transaction: the calls of txn.h, list.h, hierarchy.h, disable.h, copy.h,
 * find.h and spatial.h. */
#ifndef ORRERY_CPP_TXN_HPP
#define ORRERY_CPP_TXN_HPP

#include <orrery/cpp/boundary.hpp>
#include <orrery/cpp/component.hpp>

namespace orr
{
namespace detail
{

/* The methods of orr::txn and orr::unique_txn. */
template <class Self> class txn_calls
{
public:
    /* Entities */

    [[nodiscard]] orr_status spawn(orr_archetype archetype, orr_entity &entity) const
    {
        return orr_spawn(handle(), archetype, &entity);
    }

    [[nodiscard]] orr_status copy(orr_entity root, orr_entity &made,
                                  optional_arg<orr_copy_options> options = {}) const
    {
        return orr_copy(handle(), root, 1, options.raw(), &made);
    }

    [[nodiscard]] orr_status destroy(orr_entity entity, uint32_t flags = 0) const
    {
        return orr_destroy(handle(), entity, flags);
    }

    [[nodiscard]] orr_status disable(orr_entity entity) const
    {
        return orr_disable(handle(), entity);
    }
    [[nodiscard]] orr_status enable(orr_entity entity) const
    {
        return orr_enable(handle(), entity);
    }

    /* Components */

    /* Adds a tag, or a component with its defaults. */
    [[nodiscard]] orr_status add(orr_entity entity, orr_component id) const
    {
        return orr_add(handle(), entity, id, nullptr, 0);
    }

    template <class T>
    [[nodiscard]] orr_status add(orr_entity entity, component<T> id, const value_of<T> &value) const
    {
        return orr_add(handle(), entity, id, &value, sizeof value);
    }

    [[nodiscard]] orr_status remove(orr_entity entity, orr_component id) const
    {
        return orr_remove(handle(), entity, id);
    }

    template <class T>
    [[nodiscard]] orr_status set(orr_entity entity, component<T> id, const value_of<T> &value) const
    {
        return orr_set(handle(), entity, id, &value, sizeof value);
    }

    template <class T>
    [[nodiscard]] orr_status get(orr_entity entity, component<T> id, T &value) const
    {
        const orr_status status = orr_get(handle(), entity, id, &value, sizeof value);
        if constexpr (layout_of<T>::is_list) {
            if (status == ORR_OK && !value.empty() && value.raw().item_size != layout_of<T>::size) {
                value = T();
                return orr_fail(ORR_INVALID, "the list's items are not the size of its C++ type's");
            }
        }
        return status;
    }

    /* A component that is absent is an answer, and no failure. */
    [[nodiscard]] orr_status has(orr_entity entity, orr_component id, bool &answer) const
    {
        const orr_status status = orr_get(handle(), entity, id, nullptr, 0);
        answer = status == ORR_OK;
        return status == ORR_NO_COMPONENT ? ORR_OK : status;
    }

    /* Lists */

    template <class List>
    [[nodiscard]] orr_status list_append(orr_entity entity, component<List> id,
                                         items_of<List> items) const
    {
        return orr_list_append(handle(), entity, id, items.data(), bytes_in(items));
    }

    template <class List>
    [[nodiscard]] orr_status list_splice(orr_entity entity, component<List> id, size_t at,
                                         size_t removed, items_of<List> items = {}) const
    {
        return orr_list_splice(handle(), entity, id, at, removed, items.data(), bytes_in(items));
    }

    /* The hierarchy */

    [[nodiscard]] orr_status reparent(orr_entity entity, orr_entity to, uint32_t flags = 0) const
    {
        return orr_reparent(handle(), entity, to, flags);
    }

    [[nodiscard]] orr_status parent_of(orr_entity entity, orr_entity &found) const
    {
        return orr_parent_of(handle(), entity, &found);
    }

    [[nodiscard]] orr_status children_of(orr_entity entity, results &found) const
    {
        return orr_children_of(handle(), entity, found.raw());
    }

    [[nodiscard]] orr_status world_pose(orr_entity entity, orr_matrix &matrix) const
    {
        return orr_world_pose(handle(), entity, &matrix);
    }

    /* Look-ups */

    /* `key` is text, a value of the field's own type, or for an orr_index_desc a whole value. */
    template <class Key>
    [[nodiscard]] orr_status find(orr_component id, const char *field, const Key &key,
                                  orr_entity &found) const
    {
        if constexpr (std::is_same_v<std::remove_extent_t<Key>, char> && std::is_array_v<Key>) {
            /* A string field that is full has no NUL. */
            const std::string_view whole(key, sizeof key);
            return find(id, field, whole.substr(0, whole.find('\0')), found);
        } else if constexpr (std::is_convertible_v<const Key &, std::string_view>) {
            const std::string_view word = key;
            return orr_find(handle(), id, field, word.empty() ? "" : word.data(), word.size(),
                            &found);
        } else {
            static_assert(std::is_trivially_copyable_v<Key> && !std::is_pointer_v<Key>,
                          "a key is text or a plain value");
            return orr_find(handle(), id, field, &key, sizeof key, &found);
        }
    }

    [[nodiscard]] orr_status find_range(orr_component id, const char *field, results &found,
                                        optional_arg<orr_range> range = {}) const
    {
        return orr_find_range(handle(), id, field, range.raw(), found.raw());
    }

    [[nodiscard]] orr_status referrers(orr_entity target, results &found, orr_component id = 0,
                                       const char *field = nullptr) const
    {
        return orr_referrers(handle(), target, id, field, found.raw());
    }

    /* Searches. `keep` is `bool(orr_entity)`, and takes the place of the filter's callback. */

    template <class Keep = std::nullptr_t>
    [[nodiscard]] orr_status search_box(orr_component id, point min, point max, results &found,
                                        optional_arg<orr_filter> filter = {},
                                        Keep keep = nullptr) const
    {
        return search(filter.raw(), keep, [&](const orr_filter *whole) {
            return orr_search_box(handle(), id, min.at, max.at, whole, found.raw());
        });
    }

    template <class Keep = std::nullptr_t>
    [[nodiscard]] orr_status search_radius(orr_component id, point centre, double radius,
                                           results &found, optional_arg<orr_filter> filter = {},
                                           Keep keep = nullptr) const
    {
        return search(filter.raw(), keep, [&](const orr_filter *whole) {
            return orr_search_radius(handle(), id, centre.at, radius, whole, found.raw());
        });
    }

    template <class Keep = std::nullptr_t>
    [[nodiscard]] orr_status search_nearest(orr_component id, point from, size_t k, double range,
                                            results &found, optional_arg<orr_filter> filter = {},
                                            Keep keep = nullptr) const
    {
        return search(filter.raw(), keep, [&](const orr_filter *whole) {
            return orr_search_nearest(handle(), id, from.at, k, range, whole, found.raw());
        });
    }

    template <class Keep = std::nullptr_t>
    [[nodiscard]] orr_status
    search_ray(orr_component id, point origin, point direction, double length, results &found,
               optional_arg<orr_filter> filter = {}, Keep keep = nullptr) const
    {
        return search(filter.raw(), keep, [&](const orr_filter *whole) {
            return orr_search_ray(handle(), id, origin.at, direction.at, length, whole,
                                  found.raw());
        });
    }

    template <class Keep = std::nullptr_t>
    [[nodiscard]] orr_status
    search_sweep(orr_component id, point min, point max, point direction, double length,
                 results &found, optional_arg<orr_filter> filter = {}, Keep keep = nullptr) const
    {
        return search(filter.raw(), keep, [&](const orr_filter *whole) {
            return orr_search_sweep(handle(), id, min.at, max.at, direction.at, length, whole,
                                    found.raw());
        });
    }

private:
    orr_txn *handle() const { return static_cast<const Self &>(*this).raw(); }

    template <class Keep, class Search>
    static orr_status search(const orr_filter *filter, [[maybe_unused]] Keep &keep, Search run)
    {
        if constexpr (std::is_null_pointer_v<Keep>) {
            return run(filter);
        } else {
            static_assert(std::is_same_v<decltype(keep(ORR_NONE)), bool>, "`keep` returns a bool");
            auto judge = [&](orr_entity entity, orr_verdict &verdict) {
                verdict = keep(entity) ? ORR_KEEP : ORR_SKIP;
            };
            using lent_judge = loan<decltype(judge)>;
            lent_judge lent{judge};
            orr_filter whole = filter != nullptr ? *filter : ORR_INIT(orr_filter);
            whole.context = &lent;
            whole.callback = [](void *context, orr_entity entity) {
                orr_verdict verdict = ORR_SKIP;
                return lent_judge::call(context, entity, verdict) == ORR_OK ? verdict
                                                                            : ORR_SKIP_AND_STOP;
            };
            return lent.thrown.rethrow_or(run(&whole));
        }
    }
};

} // namespace detail

/* A transaction that somebody else ends, as a lambda is given. It is passed by value. One of your
 * own is a unique_txn. */
class txn : public detail::txn_calls<txn>
{
public:
    txn() = default;
    explicit txn(orr_txn *lent) : raw_(lent) {}

    orr_txn *raw() const { return raw_; }

private:
    orr_txn *raw_ = nullptr;
};

} // namespace orr

#endif
