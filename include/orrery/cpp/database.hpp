/* A database: opening it, its schema, its transactions and its tick. */
#ifndef ORRERY_CPP_DATABASE_HPP
#define ORRERY_CPP_DATABASE_HPP

#include <orrery/cpp/session.hpp>

#include <initializer_list>

namespace orr
{

/* A system's name, or an orr_system_desc that also has its `group`, `before` or `after`. */
struct system_desc : orr_system_desc {
    system_desc(const char *its_name) : system_desc(ORR_INIT(orr_system_desc, .name = its_name)) {}
    system_desc(const orr_system_desc &desc) : orr_system_desc(desc) {}
};

/* It closes itself, but only close() tells whether everything was stored.
 *
 * An exception from a system or a recorded transaction comes out of the next frame(), fence(),
 * sync(), close() or unique_commands::play() to return, which is normally the one that ran it. Of
 * several it is the first. */
class database
{
public:
    database() = default;
    database(database &&other) noexcept : session_(std::exchange(other.session_, nullptr)) {}
    database &operator=(database other) noexcept
    {
        std::swap(session_, other.session_);
        return *this;
    }
    ~database()
    {
        /* From one of its own lambdas it cannot be closed, and they must then stay too. */
        if (session_ != nullptr && (session_->close(), session_->db() == nullptr)) {
            session_->release_all();
        }
    }

    orr_db *raw() const { return session_ != nullptr ? session_->db() : nullptr; }
    explicit operator bool() const { return raw() != nullptr; }

    /* Statuses: also ORR_BUSY if this is open already. */
    [[nodiscard]] orr_status open(const char *path, optional_arg<orr_options> options = {})
    {
        orr_db *opened = nullptr;
        orr_status status = prepare();
        status = status == ORR_OK ? orr_open(path, options.raw(), &opened) : status;
        return status == ORR_OK ? adopt<orr_close>(opened, opened) : status;
    }

    /* Takes over a database that `Close(owner)` closes, with the statuses of orr_close():
     *
     *     db.adopt<orr_zone_close>(orr_zone_db(zone), zone)
     *
     * After a failure, which may be ORR_BUSY as above, it is still the caller's. */
    template <auto Close, class Owner> [[nodiscard]] orr_status adopt(orr_db *opened, Owner *owner)
    {
        if (opened == nullptr) {
            return orr_fail(ORR_INVALID, "there is no database to adopt");
        }
        const orr_status status = prepare();
        if (status == ORR_OK && session_ != nullptr) {
            session_->start(opened, owner,
                            [](void *given) { return Close(static_cast<Owner *>(given)); });
        }
        return status;
    }

    /* It also ends the other handles, which may be destroyed before or after it. */
    [[nodiscard]] orr_status close()
    {
        return session_ != nullptr ? rethrow_or(session_->close()) : ORR_OK;
    }

    [[nodiscard]] orr_status wait_durable(uint64_t sequence = ORR_EVERYTHING) const
    {
        return orr_wait_durable(raw(), sequence);
    }

    /* The schema */

    [[nodiscard]] orr_status register_schema(const orr_schema_desc &schema) const
    {
        return orr_register(raw(), &schema);
    }

    [[nodiscard]] orr_status
    register_schema(std::initializer_list<orr_component_desc> components,
                    std::initializer_list<orr_archetype_desc> archetypes = {}) const
    {
        return register_schema(ORR_INIT(
            orr_schema_desc, .components = components.begin(), .component_count = components.size(),
            .archetypes = archetypes.begin(), .archetype_count = archetypes.size()));
    }

    /* Statuses: ORR_NOT_FOUND, and ORR_INVALID if the component is not the size of T. */
    template <class T> [[nodiscard]] orr_status find(const char *name, component<T> &found) const
    {
        orr_component id = 0;
        orr_status status = orr_component_find(raw(), name, &id);
        status = status == ORR_OK ? check_layout(raw(), id, detail::layout_for<T>()) : status;
        found.id = status == ORR_OK ? id : 0;
        return status;
    }

    /* Transactions. `body` is `(orr::txn)`, and is run again after a conflict. */

    template <class Body> [[nodiscard]] orr_status transact(Body &&body) const
    {
        return transact({}, body);
    }

    template <class Body>
    [[nodiscard]] orr_status transact(optional_arg<orr_txn_options> options, Body &&body,
                                      uint64_t *sequence = nullptr) const
    {
        using loan = detail::loan<Body>;
        loan lent{body};
        const auto run = [](void *context, orr_txn *handle) {
            return loan::call(context, txn(handle));
        };
        return lent.thrown.rethrow_or(orr_transact(raw(), options.raw(), run, &lent, sequence));
    }

    /* Systems. The database keeps each lambda until its system is removed, or until it closes. */

    /* `fn` is `(orr::row, Columns &...)`. It runs on several threads at once, so it is not mutable.
     * Statuses: also ORR_INVALID if a component is not the size of its type. */
    template <class... Columns, class Fn>
    [[nodiscard]] orr_status add_system(system_desc desc, const terms<Columns...> &declared, Fn fn)
    {
        return add_batch_system(desc, declared, detail::each_row<Fn>{std::move(fn)});
    }

    /* The same, where `fn` is `(orr::batch, orr::span<Columns>...)`. */
    template <class... Columns, class Fn>
    [[nodiscard]] orr_status add_batch_system(system_desc desc, const terms<Columns...> &declared,
                                              Fn fn)
    {
        using kept = detail::chunk_system<Fn, Columns...>;
        desc.chunk = kept::run;
        const orr_status status = *this ? declared.describe(raw(), desc) : not_open();
        return status == ORR_OK
                   ? session_->add_system(desc, new (std::nothrow) kept(declared, std::move(fn)))
                   : status;
    }

    /* `fn` is `(double dt)`. */
    template <class Fn> [[nodiscard]] orr_status add_serial_system(system_desc desc, Fn fn)
    {
        using kept = detail::serial_system<Fn>;
        desc.serial = kept::run;
        return *this ? session_->add_system(desc, new (std::nothrow) kept(std::move(fn)))
                     : not_open();
    }

    [[nodiscard]] orr_status remove_system(const char *name)
    {
        return *this ? session_->remove_system(name) : not_open();
    }

    /* The tick */

    [[nodiscard]] orr_status frame(double dt, orr_frame_stats *stats = nullptr) const
    {
        return rethrow_or(orr_frame(raw(), dt, stats));
    }

    [[nodiscard]] orr_status fence(orr_fence_stats *stats = nullptr) const
    {
        return rethrow_or(orr_fence(raw(), stats));
    }

    [[nodiscard]] orr_status sync(orr_playback *playback = nullptr) const
    {
        return rethrow_or(orr_sync(raw(), playback));
    }

    uint64_t current_tick() const { return orr_current_tick(raw()); }

private:
    friend detail::session *session_of(const database &db) { return db.session_; }

    static orr_status not_open() { return orr_fail(ORR_INVALID, "the database is not open"); }

    orr_status prepare()
    {
        if (*this) {
            return orr_fail(ORR_BUSY, "this orr::database is open already; close it first");
        }
        session_ = session_ != nullptr ? session_ : new (std::nothrow) detail::session;
        return session_ != nullptr ? ORR_OK : detail::out_of_memory();
    }

    orr_status rethrow_or(orr_status status) const
    {
        return session_ != nullptr ? session_->thrown().rethrow_or(status) : status;
    }

    detail::session *session_ = nullptr;
};

} // namespace orr

#endif
