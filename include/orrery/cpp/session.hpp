/* What C++ keeps beside an orr_db: its systems' lambdas, and whether it is still open. */
#ifndef ORRERY_CPP_SESSION_HPP
#define ORRERY_CPP_SESSION_HPP

#include <orrery/cpp/batch.hpp>

#include <cstring>
#include <mutex>
#include <new>
#include <thread>

namespace orr::detail
{

inline orr_status out_of_memory()
{
    return orr_fail(ORR_NO_MEMORY, "out of memory");
}

/* A system's lambda, which is its context. */
struct kept_system {
    virtual ~kept_system() = default;

    kept_system *next = nullptr;
    exception_slot *thrown = nullptr;
    char name[ORR_MAX_NAME + 1] = {};
};

template <class Fn, class... Columns> struct chunk_system final : kept_system {
    chunk_system(const term_list &its_terms, Fn &&its_fn)
        : declared(its_terms), fn(std::move(its_fn))
    {
    }

    static void run(orr_batch *handle, void *context)
    {
        const auto &self = *static_cast<chunk_system *>(static_cast<kept_system *>(context));
        detail::visit<Columns...>(self.thrown, self.fn, batch(handle, self.declared, self.thrown));
    }

    term_list declared;
    Fn fn;
};

template <class Fn> struct serial_system final : kept_system {
    explicit serial_system(Fn &&its_fn) : fn(std::move(its_fn)) {}

    static orr_status run(orr_db *, double dt, void *context)
    {
        auto &self = *static_cast<serial_system *>(static_cast<kept_system *>(context));
        return guarded(self.thrown, self.fn, dt);
    }

    Fn fn;
};

/* It lasts through any number of openings, until its database and the handles that hold it have
 * all gone. So a handle can always ask whether orr_close() has freed what it stands for. */
class session
{
public:
    orr_db *db() const { return db_; }
    uint64_t closings() const { return closings_; }

    /* Of systems and recorded transactions, for the call that ran them. */
    exception_slot &thrown() { return thrown_; }

    /* For a handle, while the database is there. It gives what to pass to release(). */
    size_t hold()
    {
        const uint64_t thread = std::hash<std::thread::id>()(std::this_thread::get_id());
        const size_t stripe = (thread * 0x9E3779B97F4A7C15 >> 32) % STRIPES;
        stripes_[stripe].holders++;
        return stripe;
    }

    void release(size_t stripe) { drop(--stripes_[stripe].holders == 0); }

    /* For the database, which holds every stripe. */
    void release_all()
    {
        size_t emptied = 0;
        for (stripe_count &each : stripes_) {
            emptied += --each.holders == 0;
        }
        drop(emptied);
    }

    void start(orr_db *opened, void *owner, orr_status (*close_owner)(void *))
    {
        db_ = opened;
        owner_ = owner;
        close_ = close_owner;
    }

    orr_status close()
    {
        const orr_status status = db_ != nullptr ? close_(owner_) : ORR_OK;
        if (status != ORR_ITERATING && status != ORR_INVALID) {
            db_ = nullptr;
            closings_++;
            free_systems(std::exchange(systems_, nullptr));
        }
        return status;
    }

    /* Takes `kept`, which may be NULL for want of memory, whatever the status. */
    orr_status add_system(orr_system_desc desc, kept_system *kept)
    {
        if (kept == nullptr) {
            return out_of_memory();
        }
        desc.context = kept;
        kept->thrown = &thrown_;
        std::unique_lock<std::mutex> lock(mutex_);
        const orr_status status = orr_system_add(db_, &desc);
        if (status == ORR_OK) {
            std::snprintf(kept->name, sizeof kept->name, "%s", desc.name);
            kept->next = std::exchange(systems_, kept);
        } else {
            lock.unlock();
            delete kept;
        }
        return status;
    }

    orr_status remove_system(const char *name)
    {
        std::unique_lock<std::mutex> lock(mutex_);
        const orr_status status = orr_system_remove(db_, name);
        for (kept_system **link = &systems_; status == ORR_OK && *link; link = &(*link)->next) {
            if (std::strcmp((*link)->name, name) == 0) {
                kept_system *removed = std::exchange(*link, (*link)->next);
                lock.unlock();
                delete removed;
                break;
            }
        }
        return status;
    }

private:
    /* Threads begin transactions side by side, so their counts are a cache line apart. */
    static constexpr size_t STRIPES = 64;
    struct stripe_count {
        std::atomic<size_t> holders{1};
        char apart[56];
    };

    void drop(size_t emptied)
    {
        if (emptied > 0 && (held_stripes_ -= emptied) == 0) {
            delete this;
        }
    }

    static void free_systems(kept_system *first)
    {
        while (first != nullptr) {
            delete std::exchange(first, first->next);
        }
    }

    orr_db *db_ = nullptr;
    void *owner_ = nullptr;
    orr_status (*close_)(void *) = nullptr;
    uint64_t closings_ = 0;
    exception_slot thrown_;
    std::mutex mutex_; /* Keeps the list in step with the library's. No lambda is freed under it. */
    kept_system *systems_ = nullptr;
    std::atomic<size_t> held_stripes_{STRIPES};
    stripe_count stripes_[STRIPES];
};

} // namespace orr::detail

#endif
