#include "txn/scan.h"

#include "base/results.h"
#include "base/sized.h"
#include "txn/key_walk.h"

#include <orrery/find.h>

/* Whether `holder` has come by `key` since the commit `seen`. */
static bool took_key_since(const orr_history *history, orr_entity holder, orr_component component,
                           const orr_field *field, const uint8_t *key, uint64_t seen)
{
    const orr_undo *moved = orr_history_find(history, holder, ORR_STRUCTURE, seen);
    if (moved != NULL) {
        const orr_table *before = ((const orr_undo_tables *)(moved + 1))->before;
        if (before == NULL || !orr_table_has(before, component)) {
            return true;
        }
    }
    const orr_undo *written = orr_history_find(history, holder, component, seen);
    if (written == NULL) {
        return false;
    }
    uint8_t old[ORR_MAX_KEY_LENGTH];
    orr_index_key_of_value(field, written + 1, old);
    return memcmp(old, key, orr_index_key_width(field)) != 0;
}

/* Starts a walk over the entries of one key. */
static orr_status start_at_key(orr_key_walk *walk, orr_transaction *txn, const orr_record *record,
                               const orr_field *field, const uint8_t *key)
{
    const uint32_t width = orr_index_key_width(field);
    memcpy(walk->low, key, width);
    memcpy(walk->high, key, width);
    orr_key_entry_set_entity(walk->low, width, 0);
    orr_key_entry_set_entity(walk->high, width, UINT64_MAX);
    return orr_key_walk_start(
        walk, txn, orr_field_index_of(txn->state->world.components[record->id], field), false);
}

void orr_explain_duplicate(const orr_record *record, const orr_field *field, orr_entity holder,
                           orr_entity entity)
{
    orr_set_message("%s.%s is unique, and entities %" PRIu64 " and %" PRIu64 " would have the same",
                    record->name, field->name, holder, entity);
}

orr_status orr_check_unique(orr_transaction *txn, orr_entity entity, const orr_record *record,
                            const void *value, uint64_t seen)
{
    for (uint32_t at = 0; at < record->index_count; at++) {
        if (record->indexed[at]->index != ORR_INDEX_UNIQUE) {
            continue;
        }
        const orr_field *field = record->indexed[at];
        uint8_t key[ORR_MAX_KEY_LENGTH];
        orr_key_walk walk;
        orr_entity holder;
        orr_index_key_of_value(field, value, key);
        ORR_TRY(start_at_key(&walk, txn, record, field, key));
        ORR_TRY(orr_key_walk_next(&walk, &holder));
        ORR_TRY(holder == entity ? orr_key_walk_next(&walk, &holder) : ORR_OK);
        if (holder != ORR_NONE) {
            orr_explain_duplicate(record, field, holder, entity);
            return took_key_since(&txn->versions->history, holder, record->id, field, key, seen)
                       ? ORR_CONFLICT
                       : ORR_DUPLICATE;
        }
    }
    return ORR_OK;
}

orr_status orr_list_holders(orr_transaction *txn, const orr_record *record, const orr_field *field,
                            const uint8_t *key)
{
    orr_key_walk walk;
    ORR_TRY(start_at_key(&walk, txn, record, field, key));
    txn->scratch.count = 0;
    for (;;) {
        orr_entity holder;
        ORR_TRY(orr_key_walk_next(&walk, &holder));
        if (holder == ORR_NONE) {
            return ORR_OK;
        }
        ORR_TRY(ORR_VEC_APPEND(txn->heap, &txn->scratch, holder));
    }
}

static orr_status set_bound(const orr_record *record, const orr_field *field, const void *argument,
                            size_t size, bool is_high, bool is_open, uint8_t *entry)
{
    const uint32_t width = orr_index_key_width(field);
    bool beyond = false;
    if (argument == NULL) {
        memset(entry, is_high ? 0xff : 0, width + sizeof(orr_entity));
        return ORR_OK;
    }
    ORR_TRY(orr_index_key_of_argument(record, field, argument, size, entry, &beyond));
    orr_key_entry_set_entity(entry, width, beyond || is_high != is_open ? UINT64_MAX : 0);
    return ORR_OK;
}

/* An answer that has reached its limit ends just after its last hit. */
static orr_status note_range(orr_key_walk *walk, bool is_cut_short)
{
    orr_transaction *txn = walk->slicer.txn;
    const orr_index *index = &walk->index->base;
    if (is_cut_short) {
        const uint32_t width = orr_index_key_width(index->field);
        const orr_entity last = orr_key_entry_entity(walk->last, width);
        uint8_t *end = walk->descending ? walk->low : walk->high;
        memcpy(end, walk->last, width);
        orr_key_entry_set_entity(end, width, walk->descending ? last - 1 : last + 1);
    }
    return orr_predicates_add_range(txn->heap, &txn->predicates, index->record, index->field,
                                    walk->low, walk->high);
}

/* Growing the results moves them all. */
static orr_status make_room(orr_key_walk *walk, orr_results *results)
{
    orr_key_walk_let_go(walk);
    return orr_key_walk_resume(
        walk, orr_results_reserve(results, walk->slicer.txn->heap, results->count + 1));
}

static orr_status list_once(orr_key_walk *walk, size_t limit, orr_results *results)
{
    orr_transaction *txn = walk->slicer.txn;
    const orr_record *record = walk->index->base.record;
    while (results->total < limit) {
        orr_entity entity;
        if (results->count == results->capacity && results->count >= ORR_MANY_ITEMS &&
            orr_results_can_grow(results)) {
            ORR_TRY(make_room(walk, results));
        }
        ORR_TRY(orr_key_walk_next(walk, &entity));
        if (entity == ORR_NONE) {
            break;
        }
        ORR_TRY(orr_results_add(results, txn->heap, entity));
        /* Once an entity has left an in-place index, the history cannot tell which key it had
         * there. */
        if (record->storage != ORR_VERSIONED) {
            ORR_TRY(orr_txn_note_learned(txn, entity, record->id | ORR_PRESENCE));
        }
    }
    return ORR_OK;
}

static orr_status list(orr_key_walk *walk, size_t limit, orr_results *results)
{
    orr_transaction *txn = walk->slicer.txn;
    const size_t reads = txn->reads.count;
    ORR_TRY(list_once(walk, limit, results));
    while (ORR_UNLIKELY(walk->is_spoiled)) {
        results->count = results->total = 0;
        txn->reads.count = reads;
        ORR_TRY(orr_key_walk_restart(walk));
        ORR_TRY(list_once(walk, limit, results));
    }
    ORR_TRY(orr_key_walk_end(walk));
    if (orr_txn_is_serializable(txn)) {
        ORR_TRY(note_range(walk, results->total == limit));
    }
    return orr_results_end(results);
}

orr_status orr_find_range(orr_txn *handle, orr_component component, const char *field,
                          const orr_range *range, orr_results *results)
{
    orr_transaction *txn;
    const orr_record *record;
    orr_range ours;
    ORR_TRY(orr_txn_resolve(handle, __func__, &txn));
    ORR_REQUIRE(field);
    ORR_REQUIRE(results);
    ORR_TRY(orr_results_begin(results, txn->heap, 0));
    ORR_TRY(ORR_SIZED_READ(orr_range, &ours, range));
    ORR_TRY(
        orr_check_flags(ours.flags, ORR_ABOVE_LOW | ORR_BELOW_HIGH | ORR_DESCENDING, "orr_range"));
    ORR_TRY(orr_find_record(orr_txn_schema(txn), component, &record));
    ORR_TRY(orr_txn_may_search(txn, component));
    const orr_field *indexed = orr_record_field(record, field);
    if (indexed == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "%s has no field %.*s", record->name, ORR_MAX_NAME, field);
    }
    if (indexed->index == 0) {
        return ORR_FAIL(ORR_INVALID, "%s.%s has no index; give it a unique or an ordered one",
                        record->name, field);
    }
    orr_key_walk walk;
    ORR_TRY(set_bound(record, indexed, ours.low, ours.low_size, false, ours.flags & ORR_ABOVE_LOW,
                      walk.low));
    ORR_TRY(set_bound(record, indexed, ours.high, ours.high_size, true, ours.flags & ORR_BELOW_HIGH,
                      walk.high));
    const orr_field_index *index =
        orr_field_index_of(txn->state->world.components[component], indexed);
    ORR_TRY(orr_txn_enter_index(txn, &index->base, ORR_NO_VALUES));
    const orr_status status = orr_key_walk_start(&walk, txn, index, ours.flags & ORR_DESCENDING);
    return orr_txn_leave(
        txn, status == ORR_OK ? list(&walk, ours.limit ? ours.limit : SIZE_MAX, results) : status);
}

orr_status orr_find(orr_txn *handle, orr_component component, const char *field, const void *key,
                    size_t size, orr_entity *entity)
{
    ORR_REQUIRE(key);
    ORR_REQUIRE(entity);
    const orr_range equal = ORR_INIT(orr_range, .low = key, .low_size = size, .high = key,
                                     .high_size = size, .limit = 1);
    orr_entity found = ORR_NONE;
    ORR_TRY(orr_find_range(handle, component, field, &equal,
                           &ORR_INIT(orr_results, .entities = &found, .capacity = 1)));
    *entity = found;
    return ORR_OK;
}
