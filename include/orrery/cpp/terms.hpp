/* The terms of a query or a system. */
#ifndef ORRERY_CPP_TERMS_HPP
#define ORRERY_CPP_TERMS_HPP

#include <orrery/cpp/component.hpp>

namespace orr
{
namespace detail
{

/* Terms without their types. */
class term_list
{
public:
    /* The desc points into this. Each type is checked here, so that no batch need do it. */
    template <class Desc> orr_status describe(orr_db *db, Desc &desc) const
    {
        if (count_ > ORR_MAX_TERMS) {
            return orr_fail(ORR_LIMIT, "there are more terms than ORR_MAX_TERMS");
        }
        desc.terms = terms_;
        desc.term_count = count_;
        desc.archetype = archetype_ != 0 ? archetype_ : desc.archetype;
        desc.flags |= flags_;
        orr_status status = ORR_OK;
        for (size_t at = 0; at < count_ && status == ORR_OK; at++) {
            status =
                types_[at].size != 0 ? check_layout(db, terms_[at].component, types_[at]) : ORR_OK;
        }
        return status;
    }

    /* The position of a component's column, or of its ORR_BY_ID term, or else ORR_MAX_TERMS. */
    size_t find(orr_component id, uint32_t by_id) const
    {
        for (size_t at = 0; at < count_ && at < ORR_MAX_TERMS; at++) {
            if (terms_[at].component == id &&
                (terms_[at].flags & (ORR_BY_ID | ORR_WITHOUT)) == by_id) {
                return at;
            }
        }
        return ORR_MAX_TERMS;
    }

protected:
    void add(orr_component id, uint32_t flags, layout type)
    {
        if (count_ < ORR_MAX_TERMS) {
            terms_[count_] = {id, flags};
            types_[count_] = type;
        }
        count_++;
    }

    orr_term terms_[ORR_MAX_TERMS] = {};
    layout types_[ORR_MAX_TERMS] = {};
    size_t count_ = 0;
    orr_archetype archetype_ = 0;
    uint32_t flags_ = 0;
};

} // namespace detail

/* The columns are what the lambda is handed. A const one is read, and any other is written:
 *
 *     orr::terms<Position, const Velocity>(position, velocity).without(frozen)
 *
 * Each method gives a copy with one more condition. */
template <class... Columns> class terms : public detail::term_list
{
    static_assert(!(detail::layout_of<Columns>::is_list || ...),
                  "a list's column is const: edit one through with(list, ORR_WRITE)");

public:
    terms(component<std::remove_const_t<Columns>>... columns)
    {
        (add(columns, std::is_const_v<Columns> ? ORR_READ : ORR_WRITE,
             detail::layout_for<std::remove_const_t<Columns>>()),
         ...);
    }

    /* A term that is no column of the lambda's, and is reached through the batch. `flags` are an
     * orr_term's, such as ORR_OPTIONAL or ORR_BY_ID | ORR_WRITE. */
    template <class T> [[nodiscard]] terms with(component<T> id, uint32_t flags = ORR_READ) const
    {
        terms more = *this;
        more.add(id, flags, detail::layout_for<T>());
        return more;
    }

    [[nodiscard]] terms with(orr_component tag, uint32_t flags = ORR_READ) const
    {
        terms more = *this;
        more.add(tag, flags, {});
        return more;
    }

    [[nodiscard]] terms without(orr_component id) const { return with(id, ORR_WITHOUT); }

    /* Gives ORR_CHANGED to a component's term, which is added if there is none. */
    [[nodiscard]] terms changed(orr_component id) const
    {
        const size_t at = find(id, 0);
        if (at == ORR_MAX_TERMS) {
            return with(id, ORR_CHANGED);
        }
        terms more = *this;
        more.terms_[at].flags |= ORR_CHANGED;
        return more;
    }

    [[nodiscard]] terms of_archetype(orr_archetype archetype) const
    {
        terms more = *this;
        more.archetype_ = archetype;
        return more;
    }

    /* ORR_WITH_DISABLED or ORR_ONLY_DISABLED. */
    [[nodiscard]] terms with_flags(uint32_t flags) const
    {
        terms more = *this;
        more.flags_ |= flags;
        return more;
    }
};

} // namespace orr

#endif
