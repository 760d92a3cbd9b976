/* What calls take and give: spans, points, options and results. */
#ifndef ORRERY_CPP_VALUES_HPP
#define ORRERY_CPP_VALUES_HPP

#include <orrery/orrery.h>

#include <type_traits>
#include <utility>

namespace orr
{

/* An array that is somebody else's. It is made from an array or a container, as std::span is. */
template <class T> class span
{
    template <class Item>
    using if_ours = std::enable_if_t<std::is_convertible_v<Item (*)[], T (*)[]>>;

public:
    span() = default;
    span(T *items, size_t count) : items_(items), count_(count) {}
    template <size_t Count> span(T (&items)[Count]) : span(items, Count) {}
    template <class Container,
              class = if_ours<std::remove_pointer_t<decltype(std::declval<Container &>().data())>>>
    span(Container &&items) : span(items.data(), items.size())
    {
    }

    T *data() const { return items_; }
    size_t size() const { return count_; }
    bool empty() const { return count_ == 0; }
    T &operator[](size_t at) const { return items_[at]; }
    T *begin() const { return items_; }
    T *end() const { return items_ + count_; }

private:
    T *items_ = nullptr;
    size_t count_ = 0;
};

/* A point or a direction: {x, y}, {x, y, z}, or an array of 2 or 3 numbers such as a field. */
struct point {
    double at[3];

    point(double x, double y, double z = 0) : at{x, y, z} {}
    template <class Array, size_t Count = std::extent_v<Array>,
              class = std::enable_if_t<Count == 2 || Count == 3>>
    point(const Array &numbers) : at{}
    {
        for (size_t axis = 0; axis < Count; axis++) {
            at[axis] = static_cast<double>(numbers[axis]);
        }
    }
};

/* An argument that may be left out, where C takes a pointer that may be NULL. */
template <class T> class optional_arg
{
public:
    optional_arg() = default;
    optional_arg(const T &given) : given_(&given) {}

    const T *raw() const { return given_; }

private:
    const T *given_ = nullptr;
};

/* The answer of a search or a look-up: a range of entities. It keeps its memory for the next call,
 * and may outlive the database. */
class results
{
public:
    results() = default;
    results(results &&other) noexcept { std::swap(raw_, other.raw_); }
    results &operator=(results other) noexcept
    {
        std::swap(raw_, other.raw_);
        return *this;
    }
    ~results() { orr_results_free(&raw_); }

    orr_results *raw() { return &raw_; }
    size_t size() const { return raw_.count; }
    bool empty() const { return raw_.count == 0; }
    size_t total() const { return raw_.total; }
    orr_entity operator[](size_t at) const { return raw_.entities[at]; }
    const orr_entity *begin() const { return raw_.entities; }
    const orr_entity *end() const { return raw_.entities + raw_.count; }

    /* Only after a nearest, ray or sweep search. */
    double distance(size_t at) const { return raw_.distances[at]; }

    /* Only after a ray or sweep search. */
    const orr_contact &contact(size_t at) const { return raw_.contacts[at]; }

private:
    orr_results raw_ = ORR_INIT(orr_results);
};

} // namespace orr

#endif
