/* The handles that a database gives out. Each starts empty, can be moved but not copied, and ends
 * what it has when it is reset, made again or destroyed. */
#ifndef ORRERY_CPP_HANDLES_HPP
#define ORRERY_CPP_HANDLES_HPP

#include <orrery/cpp/database.hpp>

namespace orr
{
namespace detail
{

/* Owns a C handle, which it leaves alone once orr_close() has freed it. */
template <class Raw, void (*End)(Raw *)> class owner
{
public:
    owner() = default;
    owner(owner &&other) noexcept : held_(std::exchange(other.held_, {})) {}
    owner &operator=(owner &&other) noexcept
    {
        owner taken(std::move(other));
        std::swap(held_, taken.held_);
        return *this;
    }
    ~owner() { reset(); }

    Raw *raw() const
    {
        return held_.from != nullptr && held_.from->closings() == held_.closings ? held_.raw
                                                                                 : nullptr;
    }

    explicit operator bool() const { return raw() != nullptr; }

    void reset()
    {
        if (Raw *live = raw()) {
            End(live);
        }
        forget();
    }

protected:
    /* `make` is the C function, whose last argument receives the handle. */
    template <class Make, class... Args>
    orr_status open(const database &db, Make make, Args... args)
    {
        reset();
        Raw *made = nullptr;
        const orr_status status = make(db.raw(), args..., &made);
        if (session *from = status == ORR_OK ? session_of(db) : nullptr) {
            held_ = {made, from, from->closings(), from->hold()};
        }
        return status;
    }

    /* For a handle that has ended. */
    void forget()
    {
        if (const holding ended = std::exchange(held_, {}); ended.from != nullptr) {
            ended.from->release(ended.stripe);
        }
    }

    exception_slot *thrown() const
    {
        return held_.from != nullptr ? &held_.from->thrown() : nullptr;
    }

private:
    struct holding {
        Raw *raw;
        session *from;
        uint64_t closings;
        size_t stripe;
    } held_ = {};
};

/* A poll's struct, as a range. */
template <class Raw> struct event_range : Raw {
    event_range() : Raw(ORR_INIT(Raw)) {}

    auto begin() const { return this->events; }
    auto end() const { return this->events + this->count; }
};

} // namespace detail

/* A transaction that rolls back unless it is committed. */
class unique_txn : public detail::owner<orr_txn, orr_txn_rollback>,
                   public detail::txn_calls<unique_txn>
{
public:
    /* Lends it. */
    operator txn() const & { return txn(raw()); }

    [[nodiscard]] orr_status begin(const database &db, optional_arg<orr_txn_options> options = {})
    {
        return open(db, orr_txn_begin, options.raw());
    }

    [[nodiscard]] orr_status commit(uint64_t *sequence = nullptr)
    {
        const orr_status status = orr_txn_commit(raw(), sequence);
        if (status == ORR_OK) {
            forget();
        } else {
            reset();
        }
        return status;
    }

    void rollback() { reset(); }
};

/* A command buffer that is discarded unless it is played. */
class unique_commands : public detail::owner<orr_commands, orr_commands_discard>,
                        public detail::command_calls<unique_commands>
{
    friend command_calls;

public:
    /* Lends it. */
    operator commands() const & { return commands(raw(), thrown()); }

    [[nodiscard]] orr_status begin(const database &db) { return open(db, orr_commands_begin); }

    [[nodiscard]] orr_status play(orr_playback *playback = nullptr)
    {
        /* While it is open, the database itself holds the slot. */
        detail::exception_slot *slot = *this ? thrown() : nullptr;
        const orr_status status = orr_commands_play(raw(), playback);
        if (status != ORR_ITERATING) {
            reset();
        }
        return slot != nullptr ? slot->rethrow_or(status) : status;
    }
};

/* A lambda that fails ends the iteration, whose commands are then dropped. With a transaction, an
 * iteration is over read-only copies of what that sees. */
template <class... Columns> class query : public detail::owner<orr_query, orr_query_destroy>
{
public:
    /* Statuses: also ORR_INVALID if a component is not the size of its type. */
    [[nodiscard]] orr_status create(const database &db, const terms<Columns...> &declared)
    {
        reset();
        terms_ = declared;
        orr_query_desc desc = ORR_INIT(orr_query_desc);
        const orr_status status = terms_.describe(db.raw(), desc);
        return status == ORR_OK ? open(db, orr_query_create, &desc) : status;
    }

    /* `fn` is `(orr::row, Columns &...)`. */
    template <class Fn> [[nodiscard]] orr_status each(Fn &&fn)
    {
        return each_batch(detail::each_row<Fn &>{fn});
    }

    template <class Fn> [[nodiscard]] orr_status each(txn within, Fn &&fn)
    {
        return each_batch(within, detail::each_row<Fn &>{fn});
    }

    /* `fn` is `(orr::batch, orr::span<Columns>...)`. */
    template <class Fn> [[nodiscard]] orr_status each_batch(Fn &&fn) { return run(nullptr, fn); }

    template <class Fn> [[nodiscard]] orr_status each_batch(txn within, Fn &&fn)
    {
        return within.raw() != nullptr ? run(within.raw(), fn)
                                       : orr_fail(ORR_INVALID, "the transaction is not open");
    }

    /* `fn` is `(orr::batch, const orr_matches &, orr::span<Columns>...)`. It runs on several
     * threads at once, so it is not mutable. */
    template <class Fn> [[nodiscard]] orr_status join(const orr_join_desc &desc, const Fn &fn)
    {
        struct context {
            const query &self;
            const Fn &fn;
            detail::exception_slot thrown;
        } lent{*this, fn, {}};
        const auto visit = [](orr_batch *handle, const orr_matches *matches, void *given) {
            context &own = *static_cast<context *>(given);
            return detail::visit<Columns...>(&own.thrown, own.fn, own.self.wrap(handle), *matches);
        };
        return lent.thrown.rethrow_or(orr_join(raw(), &desc, visit, &lent));
    }

private:
    batch wrap(orr_batch *handle) const { return batch(handle, terms_, thrown()); }

    template <class Fn> orr_status run(orr_txn *within, Fn &fn)
    {
        orr_batch *handle;
        const orr_status status = orr_batch_open(raw(), within, &handle);
        if (status != ORR_OK) {
            return status;
        }
        detail::exception_slot caught;
        while (orr_batch_next(handle)) {
            detail::visit<Columns...>(&caught, fn, wrap(handle));
        }
        return caught.rethrow_or(orr_batch_close(handle));
    }

    detail::term_list terms_;
};

/* An orr_events and an orr_change_events that are also ranges. */
using events = detail::event_range<orr_events>;
using change_events = detail::event_range<orr_change_events>;

class observer : public detail::owner<orr_observer, orr_observer_destroy>
{
public:
    [[nodiscard]] orr_status create(const database &db, const orr_observer_desc &desc)
    {
        return open(db, orr_observer_create, &desc);
    }

    [[nodiscard]] orr_status change(const orr_observer_desc &desc)
    {
        return orr_observer_change(raw(), &desc);
    }

    [[nodiscard]] orr_status poll(events &found) { return orr_observer_poll(raw(), &found); }
};

class subscriber : public detail::owner<orr_subscriber, orr_subscriber_destroy>
{
public:
    [[nodiscard]] orr_status create(const database &db, const orr_subscriber_desc &desc)
    {
        return open(db, orr_subscriber_create, &desc);
    }

    [[nodiscard]] orr_status create(const database &db, std::initializer_list<orr_component> chosen,
                                    uint32_t flags = 0)
    {
        return create(db, ORR_INIT(orr_subscriber_desc, .flags = flags,
                                   .components = chosen.begin(), .component_count = chosen.size()));
    }

    [[nodiscard]] orr_status poll(change_events &found)
    {
        return orr_subscriber_poll(raw(), &found);
    }
};

/* An event's values, or NULL if it has none or is about another component. */
template <class T> const T *before(const orr_change_event &event, component<T> id)
{
    return event.component == id ? static_cast<const T *>(event.before) : nullptr;
}

template <class T> const T *after(const orr_change_event &event, component<T> id)
{
    return event.component == id ? static_cast<const T *>(event.after) : nullptr;
}

} // namespace orr

#endif
