/* What can be recorded in a command buffer: the calls of commands.h and their like. */
#ifndef ORRERY_CPP_COMMANDS_HPP
#define ORRERY_CPP_COMMANDS_HPP

#include <orrery/cpp/txn.hpp>

#include <cstddef>

namespace orr
{
namespace detail
{

/* The methods of orr::commands and orr::unique_commands. */
template <class Self> class command_calls
{
public:
    void sort_key(uint64_t key) const { orr_commands_sort_key(handle(), key); }

    orr_status spawn(orr_archetype archetype, orr_entity &placeholder) const
    {
        return orr_commands_spawn(handle(), archetype, &placeholder);
    }

    orr_status copy(orr_entity root, orr_entity &placeholder,
                    optional_arg<orr_copy_options> options = {}) const
    {
        return orr_commands_copy(handle(), root, options.raw(), &placeholder);
    }

    orr_status destroy(orr_entity entity, uint32_t flags = 0) const
    {
        return orr_commands_destroy(handle(), entity, flags);
    }

    orr_status disable(orr_entity entity) const { return orr_commands_disable(handle(), entity); }
    orr_status enable(orr_entity entity) const { return orr_commands_enable(handle(), entity); }

    /* Adds a tag, or a component with its defaults. */
    orr_status add(orr_entity entity, orr_component id) const
    {
        return orr_commands_add(handle(), entity, id, nullptr, 0);
    }

    template <class T>
    orr_status add(orr_entity entity, component<T> id, const value_of<T> &value) const
    {
        return orr_commands_add(handle(), entity, id, &value, sizeof value);
    }

    orr_status remove(orr_entity entity, orr_component id) const
    {
        return orr_commands_remove(handle(), entity, id);
    }

    template <class T>
    orr_status set(orr_entity entity, component<T> id, const value_of<T> &value) const
    {
        return orr_commands_set(handle(), entity, id, &value, sizeof value);
    }

    template <class List>
    orr_status list_append(orr_entity entity, component<List> id, items_of<List> items) const
    {
        return orr_commands_list_append(handle(), entity, id, items.data(), bytes_in(items));
    }

    template <class List>
    orr_status list_splice(orr_entity entity, component<List> id, size_t at, size_t removed,
                           items_of<List> items = {}) const
    {
        return orr_commands_list_splice(handle(), entity, id, at, removed, items.data(),
                                        bytes_in(items));
    }

    orr_status reparent(orr_entity entity, orr_entity to, uint32_t flags = 0) const
    {
        return orr_commands_reparent(handle(), entity, to, flags);
    }

    /* `body` is `(orr::txn)`. It is copied as bytes and runs at playback, so it captures by value
     * whatever ends before then. If it throws, it is one skip, and the exception comes out of the
     * call that played it. */
    template <class Body> orr_status transact(const Body &body) const
    {
        static_assert(
            std::is_trivially_copy_constructible_v<Body> &&
                std::is_trivially_destructible_v<Body> &&
                alignof(Body) <= alignof(std::max_align_t),
            "a recorded transaction is copied as bytes, so it captures only plain values");
        struct recorded {
            Body body;
            exception_slot *thrown;

            static orr_status run(void *context, orr_txn *lent)
            {
                const recorded &step = *static_cast<const recorded *>(context);
                return guarded(step.thrown, step.body, txn(lent));
            }
        };
        const recorded argument{body, static_cast<const Self &>(*this).thrown()};
        return orr_commands_transact(handle(), recorded::run, &argument, sizeof argument);
    }

private:
    orr_commands *handle() const { return static_cast<const Self &>(*this).raw(); }
};

} // namespace detail

/* A buffer that somebody else plays, as a batch has. It is passed by value. One of your own is a
 * unique_commands.
 *
 * A failure in a batch's buffer fails the iteration too, so these statuses may be ignored there. */
class commands : public detail::command_calls<commands>
{
public:
    commands() = default;
    explicit commands(orr_commands *lent, detail::exception_slot *its_thrown = nullptr)
        : raw_(lent), thrown_(its_thrown)
    {
    }

    orr_commands *raw() const { return raw_; }

private:
    friend command_calls;

    detail::exception_slot *thrown() const { return thrown_; }

    orr_commands *raw_ = nullptr;
    detail::exception_slot *thrown_ = nullptr;
};

} // namespace orr

#endif
