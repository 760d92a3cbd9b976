#include "txn/scan.h"

#include "base/results.h"
#include "base/sized.h"
#include "storage/rows/field_index.h"
#include "txn/view_index.h"

#include <orrery/find.h>

typedef struct layer {
    const orr_index_overlay *overlay; /* NULL for the shared index. */
    orr_btree_cursor cursor;
} layer;

/* The shared index and its overlays, merged. Both ends are entries that no entity has,
 * with an id of all zeros or all ones, so that one comparison serves open and closed bounds. */
typedef struct scan {
    const orr_field *field;
    const orr_index_overlay *overlay;
    bool descending;
    layer layers[1 + ORR_MAX_OVERLAYS];
    size_t layer_count;
    const uint8_t *last; /* The entry that was last given. */
    uint8_t low[ORR_BTREE_MAX_WIDTH];
    uint8_t high[ORR_BTREE_MAX_WIDTH];
} scan;

static orr_status start(scan *run, orr_transaction *txn, const orr_record *record)
{
    const orr_field_index *index =
        orr_field_index_of(txn->state->world.components[record->id], run->field);
    orr_btree_cursor (*seek)(const orr_btree *, const void *) =
        run->descending ? orr_btree_seek_back : orr_btree_seek;
    const uint8_t *first = run->descending ? run->high : run->low;
    ORR_TRY(orr_view_index(txn, &index->base, &run->overlay));
    run->layers[0] = (layer){NULL, seek(&index->entries, first)};
    run->layer_count = 1;
    for (const orr_index_overlay *overlay = run->overlay; overlay != NULL;
         overlay = overlay->below) {
        const orr_btree *entries = orr_private_keys(&overlay->index);
        if (entries != NULL) {
            run->layers[run->layer_count++] = (layer){overlay, seek(entries, first)};
        }
    }
    return ORR_OK;
}

/* Whether `a` comes before `b` in the scan's direction. */
static bool precedes(const scan *run, const uint8_t *a, const uint8_t *b)
{
    const int order = memcmp(a, b, orr_index_key_width(run->field) + sizeof(orr_entity));
    return run->descending ? order > 0 : order < 0;
}

static orr_entity next(scan *run)
{
    for (;;) {
        layer *first = run->layers;
        for (layer *other = first + 1; other < run->layers + run->layer_count; other++) {
            if (other->cursor.key != NULL &&
                (first->cursor.key == NULL ||
                 precedes(run, other->cursor.key, first->cursor.key))) {
                first = other;
            }
        }
        orr_btree_cursor *cursor = &first->cursor;
        if (cursor->key == NULL ||
            !precedes(run, cursor->key, run->descending ? run->low : run->high)) {
            return ORR_NONE;
        }
        run->last = cursor->key;
        const orr_entity entity =
            orr_key_entry_entity(cursor->key, orr_index_key_width(run->field));
        (run->descending ? orr_btree_previous : orr_btree_next)(cursor);
        if (!orr_overlay_hides(run->overlay, first->overlay, entity)) {
            return entity;
        }
    }
}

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

/* Starts a scan of the one key that is in `low`. */
static orr_status start_at_key(scan *run, orr_transaction *txn, const orr_record *record)
{
    const uint32_t width = orr_index_key_width(run->field);
    memcpy(run->high, run->low, width);
    orr_key_entry_set_entity(run->high, width, UINT64_MAX);
    return start(run, txn, record);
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
        scan run = {.field = record->indexed[at]};
        orr_index_key_of_value(run.field, value, run.low);
        ORR_TRY(start_at_key(&run, txn, record));
        orr_entity holder = next(&run);
        holder = holder == entity ? next(&run) : holder;
        if (holder != ORR_NONE) {
            orr_explain_duplicate(record, run.field, holder, entity);
            return took_key_since(&txn->versions->history, holder, record->id, run.field, run.low,
                                  seen)
                       ? ORR_CONFLICT
                       : ORR_DUPLICATE;
        }
    }
    return ORR_OK;
}

orr_status orr_list_holders(orr_transaction *txn, const orr_record *record, const orr_field *field,
                            const uint8_t *key)
{
    scan run = {.field = field};
    memcpy(run.low, key, orr_index_key_width(field));
    ORR_TRY(start_at_key(&run, txn, record));
    txn->scratch.count = 0;
    for (orr_entity holder; (holder = next(&run)) != ORR_NONE;) {
        ORR_TRY(ORR_VEC_APPEND(txn->heap, &txn->scratch, holder));
    }
    return ORR_OK;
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
static orr_status note_range(scan *run, orr_transaction *txn, const orr_record *record,
                             size_t limit, const orr_results *results)
{
    if (results->total == limit) {
        const uint32_t width = orr_index_key_width(run->field);
        const orr_entity last = orr_key_entry_entity(run->last, width);
        uint8_t *end = run->descending ? run->low : run->high;
        memcpy(end, run->last, width);
        orr_key_entry_set_entity(end, width, run->descending ? last - 1 : last + 1);
    }

    return orr_predicates_add_range(txn->heap, &txn->predicates, record, run->field, run->low,
                                    run->high);
}

static orr_status list(scan *run, orr_transaction *txn, const orr_record *record, size_t limit,
                       orr_results *results)
{
    ORR_TRY(start(run, txn, record));
    for (orr_entity entity; results->total < limit && (entity = next(run)) != ORR_NONE;) {
        ORR_TRY(orr_results_add(results, txn->heap, entity));
        /* Once an entity has left an in-place index, the history cannot tell which key it had
         * there. */
        if (record->storage != ORR_VERSIONED) {
            ORR_TRY(orr_txn_note_learned(txn, entity, record->id | ORR_PRESENCE));
        }
    }
    if (orr_txn_is_serializable(txn)) {
        ORR_TRY(note_range(run, txn, record, limit, results));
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
    scan run = {.field = orr_record_field(record, field),
                .descending = ours.flags & ORR_DESCENDING};
    if (run.field == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "%s has no field %.*s", record->name, ORR_MAX_NAME, field);
    }
    if (run.field->index == 0) {
        return ORR_FAIL(ORR_INVALID, "%s.%s has no index; give it a unique or an ordered one",
                        record->name, field);
    }
    ORR_TRY(set_bound(record, run.field, ours.low, ours.low_size, false, ours.flags & ORR_ABOVE_LOW,
                      run.low));
    ORR_TRY(set_bound(record, run.field, ours.high, ours.high_size, true,
                      ours.flags & ORR_BELOW_HIGH, run.high));
    const orr_component_data *data = txn->state->world.components[component];
    ORR_TRY(orr_txn_enter_index(txn, &orr_field_index_of(data, run.field)->base, ORR_NO_VALUES));
    return orr_txn_leave(txn, list(&run, txn, record, ours.limit ? ours.limit : SIZE_MAX, results));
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
