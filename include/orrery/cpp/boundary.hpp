/* Where C calls a lambda. No exception gets past here. */
#ifndef ORRERY_CPP_BOUNDARY_HPP
#define ORRERY_CPP_BOUNDARY_HPP

#include <orrery/common.h>

#include <atomic>
#include <exception>
#include <type_traits>
#include <utility>

namespace orr::detail
{

/* Calls a lambda that may return nothing. */
template <class Fn, class... Args> orr_status status_of(Fn &fn, Args &&...args)
{
    using result = decltype(fn(std::forward<Args>(args)...));
    static_assert(std::is_void_v<result> || std::is_same_v<result, orr_status>,
                  "the lambda must return nothing, or an orr_status");
    if constexpr (std::is_void_v<result>) {
        fn(std::forward<Args>(args)...);
        return ORR_OK;
    } else {
        return fn(std::forward<Args>(args)...);
    }
}

/* Holds the first exception of any number of threads until the C call has returned. It is the same
 * with -fno-exceptions, so a program may have files of both kinds. */
class exception_slot
{
public:
    /* From a catch block. */
    void keep_current() noexcept
    {
        if (claim(EMPTY)) {
            exception_ = std::current_exception();
            state_ = FULL;
        }
    }

    /* Throws what it holds, or else gives `status`. */
    orr_status rethrow_or(orr_status status)
    {
        if (state_ == FULL && claim(FULL)) {
            const std::exception_ptr taken = std::exchange(exception_, nullptr);
            state_ = EMPTY;
            std::rethrow_exception(taken);
        }
        return status;
    }

private:
    enum state { EMPTY, CLAIMED, FULL };

    bool claim(state expected) { return state_.compare_exchange_strong(expected, CLAIMED); }

    std::atomic<state> state_{EMPTY};
    std::exception_ptr exception_;
};

/* As status_of(), but an exception goes to `slot`, unless that is NULL, and leaves its message. */
template <class Fn, class... Args>
orr_status guarded([[maybe_unused]] exception_slot *slot, Fn &&fn, Args &&...args) noexcept
{
#ifdef __cpp_exceptions
    const auto cancel = [slot](const char *message) {
        if (slot != nullptr) {
            slot->keep_current();
        }
        return orr_fail(ORR_CANCELLED, message);
    };
    try {
        return status_of(fn, std::forward<Args>(args)...);
    } catch (const std::exception &thrown) {
        return cancel(thrown.what());
    } catch (...) {
        return cancel("a lambda threw an exception");
    }
#else
    return status_of(fn, std::forward<Args>(args)...);
#endif
}

/* A lambda that is lent to one C call, as its context. */
template <class Fn> struct loan {
    Fn &fn;
    exception_slot thrown{};

    template <class... Args> static orr_status call(void *context, Args &&...args) noexcept
    {
        loan &lent = *static_cast<loan *>(context);
        return guarded(&lent.thrown, lent.fn, std::forward<Args>(args)...);
    }
};

} // namespace orr::detail

#endif
