/* Components that know the type of their values. */
#ifndef ORRERY_CPP_COMPONENT_HPP
#define ORRERY_CPP_COMPONENT_HPP

#include <orrery/cpp/values.hpp>

#include <cstdio>
#include <string_view>

namespace orr
{

/* The id of a component whose value is a T. Register it with `.id = &health.id`, or get it from
 * database::find(). It serves wherever C takes an orr_component. A tag is a plain orr_component. */
template <class T> struct component {
    static_assert(std::is_trivially_copyable_v<T>, "a component's value is copied as bytes");
    using value_type = T;

    orr_component id = 0;

    constexpr operator orr_component() const { return id; }
};

constexpr component<orr_transform> local_transform{ORR_LOCAL_TRANSFORM};
constexpr component<orr_matrix> local_to_world{ORR_LOCAL_TO_WORLD};
constexpr component<orr_entity> parent{ORR_PARENT};

/* The value of a list component, which is an orr_list. It does not own its items: list.h says how
 * long they last. */
template <class Item, class View = span<const Item>> class list
{
public:
    using view_type = View;

    list() = default;
    template <class Items, class = std::enable_if_t<std::is_convertible_v<const Items &, View>>>
    list(const Items &items)
    {
        const View given = items;
        raw_.items = given.data();
        /* Too many for the count are too many for any list, and are refused as such. */
        raw_.count = given.size() < UINT32_MAX ? static_cast<uint32_t>(given.size()) : UINT32_MAX;
    }

    const orr_list &raw() const { return raw_; }
    View view() const { return View(begin(), size()); }
    size_t size() const { return raw_.count; }
    bool empty() const { return raw_.count == 0; }
    const Item &operator[](size_t at) const { return begin()[at]; }
    const Item *begin() const { return static_cast<const Item *>(raw_.items); }
    const Item *end() const { return begin() + size(); }

private:
    orr_list raw_ = {nullptr, 0, sizeof(Item)};
};

using text = list<char, std::string_view>;
using bytes = list<uint8_t>;

namespace detail
{

/* The type of a parameter that follows a component, and so is converted to and not deduced. */
template <class T> using value_of = typename component<T>::value_type;
template <class List> using items_of = typename List::view_type;

template <class View> size_t bytes_in(View items)
{
    return items.size() * sizeof *items.data();
}

/* What can be checked of a type. A size of 0 stands for no type. */
struct layout {
    uint32_t size; /* Of a value, or of a list's item. */
    bool is_list;
};

template <class T> struct layout_of {
    static constexpr uint32_t size = sizeof(T);
    static constexpr bool is_list = false;
};

template <class Item, class View> struct layout_of<list<Item, View>> {
    static constexpr uint32_t size = sizeof(Item);
    static constexpr bool is_list = true;
};

template <class T> constexpr layout layout_for()
{
    return {layout_of<T>::size, layout_of<T>::is_list};
}

inline orr_status check_layout(orr_db *db, orr_component id, layout type)
{
    orr_component_desc stored = ORR_INIT(orr_component_desc);
    const orr_status status = orr_component_describe(db, id, &stored);
    if (status != ORR_OK || (stored.size == type.size && (stored.list != 0) == type.is_list)) {
        return status;
    }
    char message[256];
    std::snprintf(message, sizeof message, "%s has %s of %u bytes, but its C++ type has %s of %u",
                  stored.name, stored.list != 0 ? "items" : "values", stored.size,
                  type.is_list ? "items" : "values", type.size);
    return orr_fail(ORR_INVALID, message);
}

} // namespace detail
} // namespace orr

#endif
