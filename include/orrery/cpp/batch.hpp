/* What the lambda of a query or a system is handed: a batch, or one row of it. */
#ifndef ORRERY_CPP_BATCH_HPP
#define ORRERY_CPP_BATCH_HPP

#include <orrery/cpp/commands.hpp>
#include <orrery/cpp/terms.hpp>

namespace orr
{

/* The values of any entities, through an ORR_BY_ID term. It lasts as long as its batch. */
template <class T> class by_id
{
public:
    by_id(orr_batch *handle, size_t term) : batch_(handle), term_(term) {}

    /* NULL if the entity is dead or lacks the component. */
    T *find(orr_entity entity) const
    {
        if constexpr (std::is_const_v<T>) {
            return static_cast<T *>(orr_batch_read_id(batch_, term_, entity));
        } else {
            return static_cast<T *>(orr_batch_write_id(batch_, term_, entity));
        }
    }

private:
    orr_batch *batch_;
    size_t term_;
};

/* It and all that it gives last until the lambda returns. Asking for a component that the terms do
 * not declare gives nothing, and fails the iteration with ORR_UNDECLARED. */
class batch
{
public:
    batch(orr_batch *handle, const detail::term_list &declared, detail::exception_slot *thrown)
        : raw_(handle), terms_(&declared), thrown_(thrown),
          entities_(orr_batch_entities(handle), orr_batch_count(handle)), dt_(orr_batch_dt(handle))
    {
    }

    orr_batch *raw() const { return raw_; }
    size_t size() const { return entities_.size(); }
    span<const orr_entity> entities() const { return entities_; }
    float dt() const { return dt_; }
    uint32_t worker() const { return orr_batch_worker(raw_); }
    orr::txn txn() const { return orr::txn(orr_batch_txn(raw_)); }

    /* Asking for them in a transaction, or of a read-only database, fails the iteration. */
    orr::commands commands() const
    {
        orr_commands *buffer = orr_batch_commands(raw_);
        if (buffer == nullptr) {
            orr_batch_fail(raw_, orr_fail(ORR_READ_ONLY, "an iteration in a transaction, or of a "
                                                         "read-only database, has no commands"));
        }
        return orr::commands(buffer, thrown_);
    }

    /* Whether this batch's entities have an optional component or tag. */
    bool has(orr_component id) const { return orr_batch_read(raw_, term(id)) != nullptr; }

    /* A column, which is empty where an optional component is absent. */
    template <class T> span<const T> read(component<T> id) const
    {
        return column<const T>(term(id));
    }

    template <class T> span<T> write(component<T> id) const { return column<T>(term(id)); }

    /* The same by its position among the terms, with no check of its type. */
    template <class T> span<T> column(size_t position) const
    {
        T *values;
        if constexpr (std::is_const_v<T>) {
            values = static_cast<T *>(orr_batch_read(raw_, position));
        } else {
            values = static_cast<T *>(orr_batch_write(raw_, position));
        }
        return {values, values != nullptr ? size() : 0};
    }

    template <class T> by_id<const T> read_by_id(component<T> id) const
    {
        return {raw_, term(id, ORR_BY_ID)};
    }

    template <class T> by_id<T> write_by_id(component<T> id) const
    {
        return {raw_, term(id, ORR_BY_ID)};
    }

    /* The position of a component's term, for the calls of query.h and list.h. `kind` is 0 for a
     * column's, or ORR_BY_ID. */
    size_t term(orr_component id, uint32_t kind = 0) const
    {
        const size_t position = terms_->find(id, kind);
        if (position == ORR_MAX_TERMS) {
            char message[96];
            std::snprintf(message, sizeof message, "component %u is used, but has no term %s", id,
                          kind != 0 ? "with ORR_BY_ID" : "for its column");
            orr_batch_fail(raw_, orr_fail(ORR_UNDECLARED, message));
        }
        return position;
    }

private:
    orr_batch *raw_;
    const detail::term_list *terms_;
    detail::exception_slot *thrown_;
    span<const orr_entity> entities_;
    float dt_;
};

/* One entity of a batch. */
class row : public batch
{
public:
    row(const batch &whole, size_t position) : batch(whole), index_(position) {}

    size_t index() const { return index_; }
    orr_entity entity() const { return entities()[index_]; }

private:
    size_t index_;
};

namespace detail
{

/* Calls `fn(rows, extra..., columns...)`. A column is missing only once the batch has failed. */
template <class... Columns, size_t... Term, class Fn, class... Extra>
orr_status with_columns(std::index_sequence<Term...>, Fn &fn, const batch &rows,
                        const Extra &...extra)
{
    return [&](span<Columns>... columns) {
        return (columns.empty() || ...) ? ORR_OK : status_of(fn, rows, extra..., columns...);
    }(rows.column<Columns>(Term)...);
}

/* Runs a lambda on one batch, and tells whether it succeeded. If not, the iteration has failed. */
template <class... Columns, class Fn, class... Extra>
bool visit(exception_slot *thrown, Fn &fn, const batch &rows, const Extra &...extra)
{
    const orr_status status = guarded(thrown, [&] {
        return with_columns<Columns...>(std::index_sequence_for<Columns...>(), fn, rows, extra...);
    });
    if (status != ORR_OK) {
        orr_batch_fail(rows.raw(), status);
    }
    return status == ORR_OK;
}

/* Makes a lambda for batches out of one for rows. */
template <class Fn> struct each_row {
    Fn fn;

    /* The batch is a copy, so that no write to a column can be taken to change it. */
    template <class... Columns> orr_status operator()(batch rows, span<Columns>... columns) const
    {
        for (size_t at = 0; at < rows.size(); at++) {
            const orr_status status = status_of(fn, row(rows, at), columns[at]...);
            if (status != ORR_OK) {
                return status;
            }
        }
        return ORR_OK;
    }
};

} // namespace detail
} // namespace orr

#endif
