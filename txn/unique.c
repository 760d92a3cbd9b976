#include "txn/unique.h"

#include "txn/key_walk.h"

/* Whether `holder` has come by `key` since the commit `seen`. */
static bool took_key_since(const orr_history *history, orr_entity holder, orr_component component,
                           const orr_key_spec *spec, const uint8_t *key, uint64_t seen)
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
    orr_key_of_value(spec, written + 1, old);
    return memcmp(old, key, spec->width) != 0;
}

/* Appends to the scratch those who have `key` in one index, until it holds `limit`. */
static orr_status add_holders(orr_transaction *txn, const orr_field_index *index,
                              const uint8_t *key, size_t limit)
{
    const uint32_t width = index->base.key->width;
    orr_key_walk walk;
    orr_key_entry_set_entity(memcpy(walk.low, key, width), width, 0);
    orr_key_entry_set_entity(memcpy(walk.high, key, width), width, UINT64_MAX);
    ORR_TRY(orr_key_walk_start(&walk, txn, index, false));
    for (orr_entity holder; txn->scratch.count < limit;) {
        ORR_TRY(orr_key_walk_next(&walk, &holder));
        if (holder == ORR_NONE) {
            break;
        }
        ORR_TRY(ORR_VEC_APPEND(txn->heap, &txn->scratch, holder));
    }
    return ORR_OK;
}

orr_status orr_list_holders(orr_transaction *txn, const orr_record *record,
                            const orr_key_spec *spec, const uint8_t *key, size_t limit)
{
    const orr_field_index *index =
        orr_field_index_of(txn->state->world.components[record->id], spec);
    txn->scratch.count = 0;
    ORR_TRY(add_holders(txn, index, key, limit));
    return orr_view_has_disabled(txn, record->id)
               ? add_holders(txn, orr_field_index_twin(index), key, limit)
               : ORR_OK;
}

void orr_explain_duplicate(const orr_record *record, const orr_key_spec *spec, orr_entity holder,
                           orr_entity entity)
{
    orr_set_message("%s.%s is unique, and entities %" PRIu64 " and %" PRIu64 " would have the same",
                    record->name, spec->name, holder, entity);
}

orr_status orr_check_unique(orr_transaction *txn, orr_entity entity, const orr_record *record,
                            const void *value, uint64_t seen)
{
    const orr_vec64 *holders = &txn->scratch;
    ORR_EACH_KEY (spec, record) {
        uint8_t key[ORR_MAX_KEY_LENGTH];
        if (!orr_key_is_unique(spec)) {
            continue;
        }
        orr_key_of_value(spec, value, key);
        if (!orr_key_is_exclusive(record, spec, key)) {
            continue;
        }
        ORR_TRY(orr_list_holders(txn, record, spec, key, 2));
        const size_t other = holders->count > 0 && holders->items[0] == entity;
        if (other < holders->count) {
            orr_explain_duplicate(record, spec, holders->items[other], entity);
            return took_key_since(&txn->versions->history, holders->items[other], record->id, spec,
                                  key, seen)
                       ? ORR_CONFLICT
                       : ORR_DUPLICATE;
        }
    }
    return ORR_OK;
}
