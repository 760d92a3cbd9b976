/* Iteration inside a transaction. It copies, so that it can outlast any commit and hold up none. */
#include "engine/query/query.h"
#include "txn/listing.h"
#include "txn/poses.h"

enum { MOST_ROWS = 256, MOST_BYTES = 256 << 10 };

static bool is_copied(const orr_bound_term *term)
{
    return !(term->flags & (ORR_WITHOUT | ORR_BY_ID));
}

static orr_status lay_out(const orr_query_state *query, orr_copies *copies)
{
    size_t row_bytes = sizeof(orr_entity);
    for (uint32_t at = 0; at < query->term_count; at++) {
        if (is_copied(&query->terms[at])) {
            ORR_TRY(orr_txn_may_read(copies->txn, query->terms[at].component));
            row_bytes += query->terms[at].column->size;
        }
    }
    copies->capacity = ORR_MIN(MOST_BYTES / row_bytes + 1, (size_t)MOST_ROWS);
    size_t end = copies->capacity * sizeof(orr_entity);
    for (uint32_t at = 0; at < query->term_count; at++) {
        copies->offsets[at] = end = ORR_ROUND_UP(end, (size_t)ORR_CACHE_LINE);
        end += is_copied(&query->terms[at]) ? copies->capacity * query->terms[at].column->size : 0;
    }
    return ORR_VEC_RESERVE(copies->txn->heap, &copies->memory, end);
}

/* An entity that comes to match later, by the transaction's own changes, is not visited. */
static orr_status list_matches(orr_batch *batch, orr_transaction *txn)
{
    orr_query_state *query = batch->query;
    orr_slicer slicer = {.txn = txn};
    orr_listing *listing;
    ORR_TRY(orr_listing_take(txn, batch, &query->match, &listing));
    for (;;) {
        bool is_done;
        ORR_TRY(orr_listing_catch_up(&slicer, listing, &query->tables, &is_done));
        if (is_done) {
            return ORR_OK;
        }
        ORR_TRY(orr_query_bind(query));
    }
}

static orr_status note_iteration(const orr_query_state *query, orr_transaction *txn)
{
    orr_iteration_read iteration = {.match = query->match};
    for (uint32_t at = 0; at < query->term_count; at++) {
        if (is_copied(&query->terms[at])) {
            orr_bitset_add(&iteration.copied, query->terms[at].component);
        }
    }
    return orr_predicates_add_iteration(txn->heap, &txn->predicates, &iteration);
}

orr_status orr_copies_open(orr_batch *batch, orr_transaction *txn)
{
    orr_copies *copies = &batch->copies;
    copies->handle = orr_txn_handle(txn);
    copies->txn = txn;
    if (orr_txn_is_serializable(txn)) {
        ORR_TRY(note_iteration(batch->query, txn));
    }
    ORR_TRY(lay_out(batch->query, copies));
    return list_matches(batch, txn);
}

void orr_copies_close(orr_batch *batch)
{
    if (orr_handle_is_live(batch->copies.handle)) {
        orr_transaction *txn = orr_handle_object(batch->copies.handle, __func__, "txn");
        orr_listing_give_back(txn, batch);
        orr_unpin_batch(&txn->pins, &batch->copies);
    }
}

static uint64_t terms_present(const orr_query_state *query, const orr_table *table)
{
    uint64_t present = 0;
    for (uint32_t at = 0; at < query->term_count; at++) {
        if (is_copied(&query->terms[at]) && orr_table_has(table, query->terms[at].component)) {
            present |= (uint64_t)1 << at;
        }
    }
    return present;
}

static orr_status copy_row(const orr_query_state *query, orr_copies *copies,
                           const orr_entity_ref *ref, size_t row)
{
    ((orr_entity *)copies->memory.items)[row] = ref->entity;
    for (uint32_t at = 0; at < query->term_count; at++) {
        const orr_bound_term *term = &query->terms[at];
        if (is_copied(term) && orr_table_has(ref->table, term->component)) {
            uint8_t *value = copies->memory.items + copies->offsets[at] + row * term->column->size;
            ORR_TRY(orr_view_copy(copies->txn, ref, term->component, value));
            /* A direct transaction's iteration keeps its lists in memory. */
            if (ORR_UNLIKELY(term->is_list) && copies->txn->declared == NULL) {
                ORR_TRY(orr_pin_for_batch(copies->txn->heap, &copies->txn->pins, copies,
                                          orr_list_at(value)));
            }
        }
    }
    return ORR_OK;
}

/* Passes over the entities that have ceased to match since the iteration began. `table` is known to
 * match, or NULL. At the end, the ref has no table. */
ORR_INLINE orr_status find_next(const orr_query_state *query, orr_slicer *slicer,
                                orr_listing *listing, const orr_table *table, orr_entity_ref *ref)
{
    for (orr_entity entity; (entity = orr_listing_entity(listing)) != ORR_NONE;) {
        ORR_TRY(orr_view_seek(slicer->txn, entity, ref));
        if (ref->table != NULL &&
            (ref->table == table || orr_match_accepts(&query->match, ref->table))) {
            return ORR_OK;
        }
        orr_listing_advance(listing);
        ORR_TRY(orr_slicer_step(slicer, 1));
    }
    ref->table = NULL;
    return ORR_OK;
}

static orr_status copy_rows(const orr_query_state *query, orr_copies *copies, orr_listing *listing,
                            uint32_t *count)
{
    orr_slicer slicer = {.txn = copies->txn};
    const orr_table *table = NULL;
    uint32_t rows = 0;
    for (; rows < copies->capacity; orr_listing_advance(listing)) {
        orr_entity_ref ref;
        ORR_TRY(find_next(query, &slicer, listing, table, &ref));
        if (ref.table == NULL) {
            break;
        }
        if (ref.table != table) {
            const uint64_t present = terms_present(query, ref.table);
            if (rows > 0 && present != copies->present) {
                break;
            }
            copies->present = present;
            table = ref.table;
        }
        ORR_TRY(copy_row(query, copies, &ref, rows++));
    }
    *count = rows;
    return ORR_OK;
}

static orr_component values_read(const orr_query_state *query, const orr_schema *schema)
{
    orr_component read = ORR_NO_VALUES;
    for (uint32_t at = 0; at < query->term_count; at++) {
        const orr_component own = orr_in_place_read(schema->components[query->terms[at].component]);
        if (is_copied(&query->terms[at]) && own != ORR_NO_VALUES) {
            read = read == ORR_NO_VALUES || read == own ? own : ORR_ALL_VALUES;
        }
    }
    return read;
}

orr_status orr_copies_next(orr_batch *batch)
{
    orr_transaction *txn;
    ORR_TRY(orr_txn_resolve(batch->copies.handle, "orr_batch_next", &txn));
    orr_listing *listing = orr_listing_of(txn, batch);
    if (listing == NULL) {
        return ORR_FAIL(ORR_INVALID, "the batch's transaction has ended");
    }
    batch->copies.txn = txn;
    orr_unpin_batch(&txn->pins, &batch->copies);
    ORR_TRY(orr_txn_enter(txn, values_read(batch->query, orr_txn_schema(txn))));
    return orr_txn_leave(txn, copy_rows(batch->query, &batch->copies, listing, &batch->rows.count));
}
