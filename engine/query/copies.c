/* Iteration inside a transaction. It copies, so that it can outlast any commit and hold up none. */
#include "base/sort.h"
#include "engine/query/query.h"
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

static orr_status list_stored(const orr_query_state *query, orr_copies *copies)
{
    const orr_world *world = &copies->txn->state->world;
    orr_vec64 *entities = &copies->entities;
    for (size_t at = 0; at < query->tables.count; at++) {
        const orr_table *table = query->tables.items[at];
        ORR_TRY(ORR_VEC_RESERVE(world->heap, entities, table->count));
        if (table->count > 0) {
            orr_table_read(table, &world->ids, 0, entities->items + entities->count,
                           table->count * sizeof(orr_entity));
            entities->count += table->count;
        }
    }
    return ORR_OK;
}

/* Adds the entities that match for the transaction but not in the world. Those that match only in
 * the world are passed over as they are copied. */
static orr_status list_moved(const orr_query_state *query, orr_copies *copies)
{
    orr_vec64 *entities = &copies->entities;
    const size_t first = entities->count;
    ORR_TRY(orr_view_list_moved(copies->txn, entities));
    const size_t end = entities->count;
    if (end > first) {
        orr_sort_u64(entities->items + first, end - first);
    }
    entities->count = first;
    orr_entity before = ORR_NONE;
    for (size_t at = first; at < end; before = entities->items[at++]) {
        const orr_entity entity = entities->items[at];
        const orr_table *stored = orr_world_table_of(&copies->txn->state->world, entity);
        if (entity != before && (stored == NULL || !orr_match_accepts(&query->match, stored))) {
            ORR_VEC_PUSH(entities, entity);
        }
    }
    return ORR_OK;
}

/* An entity that comes to match later, by the transaction's own changes, is not visited. */
static orr_status drop_unseen(const orr_query_state *query, orr_copies *copies)
{
    orr_vec64 *entities = &copies->entities;
    size_t kept = 0;
    for (size_t at = 0; at < entities->count; at++) {
        orr_entity_ref ref;
        ORR_TRY(orr_view_look(copies->txn, entities->items[at], &ref));
        entities->items[kept] = ref.entity;
        kept += ref.table != NULL && orr_match_accepts(&query->match, ref.table);
    }
    entities->count = kept;
    return ORR_OK;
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
    copies->entities.count = copies->next = 0;
    if (orr_txn_is_serializable(txn)) {
        ORR_TRY(note_iteration(batch->query, txn));
    }
    ORR_TRY(lay_out(batch->query, copies));
    ORR_TRY(list_stored(batch->query, copies));
    if (orr_view_rows_are_plain(txn)) {
        return ORR_OK;
    }
    ORR_TRY(list_moved(batch->query, copies));
    return drop_unseen(batch->query, copies);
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
        }
    }
    return ORR_OK;
}

static orr_status copy_rows(const orr_query_state *query, orr_copies *copies, uint32_t *count)
{
    const orr_table *table = NULL;
    uint32_t rows = 0;
    for (; rows < copies->capacity && copies->next < copies->entities.count; copies->next++) {
        orr_entity_ref ref;
        ORR_TRY(orr_view_look(copies->txn, copies->entities.items[copies->next], &ref));
        if (rows == 0 || ref.table != table) {
            if (ref.table == NULL || !orr_match_accepts(&query->match, ref.table)) {
                continue;
            }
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
    batch->copies.txn = txn;
    ORR_TRY(orr_txn_enter(txn, values_read(batch->query, orr_txn_schema(txn))));
    return orr_txn_leave(txn, copy_rows(batch->query, &batch->copies, &batch->rows.count));
}
