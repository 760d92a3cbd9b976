#include "txn/phantoms.h"

#include "storage/rows/field_index.h"

#include <inttypes.h>

enum { BEFORE, AFTER, SIDES };

typedef struct changed_entity {
    orr_entity entity;
    const orr_table *tables[SIDES]; /* NULL while it is not alive. */
    const orr_change *own;          /* The transaction's change to it, or NULL. */
} changed_entity;

/* The changed entities in one index, as they were and as they are. */
typedef struct changed_index {
    orr_private_index sides[SIDES];
} changed_index;

typedef struct checker {
    const orr_transaction *txn;
    const orr_history *history;
    const orr_world *world;
    uint64_t seen;
    ORR_VEC(changed_entity) changed;
    ORR_VEC(changed_entity) contested; /* Those that changed tables, and that it has changed too. */
    orr_map positions;                 /* In `changed`. */
    ORR_VEC(changed_index) indexes;
} checker;

static orr_status list_changed(checker *check)
{
    const orr_history *history = check->history;
    for (uint64_t at = orr_history_from(history, check->txn->snapshot.position);
         at < orr_history_end(history); at += orr_history_at(history, at)->size) {
        const orr_undo *undo = orr_history_at(history, at);
        if (undo != orr_history_newest(history, undo->entity, check->seen)) {
            continue;
        }
        const orr_table *now = orr_world_table_of(check->world, undo->entity);
        const orr_undo *moved = orr_history_find(history, undo->entity, ORR_STRUCTURE, check->seen);
        const orr_table *then =
            moved != NULL ? ((const orr_undo_tables *)(moved + 1))->before : now;
        orr_entity_ref own = {.entity = undo->entity};
        orr_write_set_find(&check->txn->writes, &own);
        const changed_entity one = {undo->entity, {then, now}, own.change};
        if (own.change != NULL && then != now) {
            ORR_TRY(ORR_VEC_APPEND(history->heap, &check->contested, one));
        }
        ORR_TRY(orr_map_set(history->heap, &check->positions, undo->entity, check->changed.count));
        ORR_TRY(ORR_VEC_APPEND(history->heap, &check->changed, one));
    }
    return ORR_OK;
}

/* NULL where it lacks the component. An in-place value has no past, unless it was dropped. */
static const uint8_t *value_of(const checker *check, const changed_entity *one, int side,
                               orr_component component)
{
    if (one->tables[side] == NULL || !orr_table_has(one->tables[side], component)) {
        return NULL;
    }
    const orr_undo *undo =
        side == BEFORE ? orr_history_find(check->history, one->entity, component, check->seen)
                       : NULL;
    if (undo != NULL) {
        return (const uint8_t *)(undo + 1);
    }
    const void *deferred =
        orr_write_set_look_up(&check->txn->versions->deferred.values, one->entity, component);
    return deferred != NULL ? deferred : orr_world_value(check->world, one->entity, component);
}

/* The same, and NULL too where `index` lacks its row. */
static const uint8_t *indexed_value(const checker *check, const changed_entity *one, int side,
                                    const orr_index *index)
{
    return orr_index_covers(index, one->tables[side])
               ? value_of(check, one, side, index->record->id)
               : NULL;
}

static bool came_or_went(const checker *check, orr_entity entity, orr_component component)
{
    return orr_history_changed(check->history, entity, component | ORR_PRESENCE, check->seen);
}

/* Whether an entity may have another entry in `index` than it had. */
static bool has_moved(const checker *check, const changed_entity *one, const orr_index *index)
{
    const uint8_t *before = indexed_value(check, one, BEFORE, index);
    const uint8_t *after = indexed_value(check, one, AFTER, index);
    if (before == NULL || after == NULL) {
        return before != after;
    }
    return index->follows == ORR_FOLLOWS_COMMITS
               ? index->kind->differs(index, before, after)
               : came_or_went(check, one->entity, index->record->id);
}

static orr_status add_entry(const checker *check, orr_private_index *index,
                            const changed_entity *one, int side)
{
    const orr_index *shared = index->shared;
    orr_entry_source source = {.value = indexed_value(check, one, side, shared)};
    if (source.value == NULL) {
        return ORR_OK;
    }
    if (shared->follows != ORR_FOLLOWS_COMMITS &&
        (side == AFTER || !came_or_went(check, one->entity, shared->record->id))) {
        /* Such an index answers by its own entry, which no iteration writes, and not by the value.
         */
        source = (orr_entry_source){.location = orr_world_find(check->world, one->entity),
                                    .is_in_twin = !orr_index_covers(shared, one->tables[AFTER])};
    } else if (shared->matrices != NULL) {
        source.matrix = (const orr_matrix *)value_of(check, one, side, ORR_LOCAL_TO_WORLD);
    }
    return orr_private_index_put(check->txn->heap, index, one->entity, source);
}

/* `has_filters` if the index is asked with filters, which an entity that has only gained or lost
 * other components may pass differently. `*found` lasts until the next call. */
static orr_status index_changes(checker *check, const orr_index *shared, bool has_filters,
                                const changed_index **found)
{
    for (size_t at = 0; at < check->indexes.count; at++) {
        if (check->indexes.items[at].sides[BEFORE].shared == shared) {
            *found = &check->indexes.items[at];
            return ORR_OK;
        }
    }
    const changed_index empty = {{{.shared = shared}, {.shared = shared}}};
    ORR_TRY(ORR_VEC_APPEND(check->txn->heap, &check->indexes, empty));
    changed_index *index = &check->indexes.items[check->indexes.count - 1];
    *found = index;
    for (size_t at = 0; at < check->changed.count; at++) {
        const changed_entity *one = &check->changed.items[at];
        if (has_moved(check, one, shared) ||
            (has_filters && one->tables[BEFORE] != one->tables[AFTER])) {
            ORR_TRY(add_entry(check, &index->sides[BEFORE], one, BEFORE));
            ORR_TRY(add_entry(check, &index->sides[AFTER], one, AFTER));
        }
    }
    return ORR_OK;
}

static orr_status fail_phantom(orr_entity entity, const char *question, const char *name)
{
    return ORR_FAIL(ORR_CONFLICT, "another transaction changed entity %" PRIu64 " within %s%s",
                    entity, question, name);
}

static orr_status check_range(checker *check, const orr_range_read *range)
{
    const orr_index *shared = range->index;
    const uint8_t *low = check->txn->predicates.bytes.items + range->ends;
    const changed_index *index;
    ORR_TRY(index_changes(check, shared, false, &index));
    for (int side = 0; side < SIDES; side++) {
        const orr_btree *entries = orr_private_keys(&index->sides[side]);
        if (entries == NULL) {
            continue;
        }
        orr_btree_cursor first = orr_btree_seek(entries, low);
        if (first.key != NULL && memcmp(first.key, low, entries->width) == 0) {
            orr_btree_next(&first);
        }
        if (first.key != NULL && memcmp(first.key, low + entries->width, entries->width) < 0) {
            return fail_phantom(orr_key_entry_entity(first.key, shared->key->width),
                                "a look-up of ", shared->record->name);
        }
    }
    return ORR_OK;
}

/* An entity that the transaction has itself given or taken components may have matched anything. */
static bool is_reshaped(const changed_entity *one)
{
    return one->own != NULL && one->own->has_moved;
}

static bool accepts(const orr_match *match, const changed_entity *one, int side)
{
    return one->tables[side] != NULL &&
           (is_reshaped(one) || orr_match_accepts(match, one->tables[side]));
}

/* Whether it may pass `match` on one side and not on the other. */
static bool passes_differently(const orr_match *match, const changed_entity *one)
{
    return is_reshaped(one) ? one->tables[BEFORE] != one->tables[AFTER]
                            : accepts(match, one, BEFORE) != accepts(match, one, AFTER);
}

/* Likewise, one whose shape the transaction has written may have been anywhere. */
static orr_status check_own_shapes(const checker *check, const orr_search_read *read)
{
    const orr_record *record = read->index->base.record;
    for (size_t at = 0; at < check->contested.count; at++) {
        const changed_entity *one = &check->contested.items[at];
        if ((is_reshaped(one) ||
             orr_change_staged(&check->txn->writes, one->own, record->id) != NULL) &&
            passes_differently(&read->match, one)) {
            return fail_phantom(one->entity, "a search of ", record->name);
        }
    }
    return ORR_OK;
}

typedef struct search_judge {
    const checker *check;
    const orr_search_read *search;
    int side;
} search_judge;

static orr_verdict admit_change(void *context, orr_entity entity, uint32_t location)
{
    (void)location;
    const search_judge *judge = context;
    const orr_search_read *search = judge->search;

    const changed_entity *one =
        &judge->check->changed.items[*orr_map_find(&judge->check->positions, entity)];
    const bool matters = entity != search->ignore && accepts(&search->match, one, judge->side) &&
                         (passes_differently(&search->match, one) ||
                          has_moved(judge->check, one, &search->index->base));
    return matters ? ORR_KEEP : ORR_SKIP;
}

/* Only the first change in the search's own order is needed, to tell if it is before the end. */
static orr_status check_search(checker *check, const orr_search_read *read)
{
    const orr_record *record = read->index->base.record;
    const orr_filter first = {.flags = ORR_ID_ORDER, .categories = read->categories, .limit = 1};
    const changed_index *index;
    orr_probe probe = read->probe;
    if (probe.kind == ORR_PROBE_FRUSTUM && probe.count > 0) {
        probe.planes = (const orr_plane *)(check->txn->predicates.bytes.items + read->planes);
    }
    if (!read->index->config.is_dynamic && read->index->rebuilds != read->rebuilds) {
        return ORR_FAIL(ORR_CONFLICT, "the static tree of %s was reindexed after a search of it",
                        record->name);
    }
    /* It depends only on the component and the filter, which a loop of searches repeats. */
    if (read == check->txn->predicates.searches.items || read[-1].index->base.record != record ||
        !orr_match_equals(&read[-1].match, &read->match)) {
        ORR_TRY(check_own_shapes(check, read));
    }
    ORR_TRY(index_changes(check, &read->index->base, true, &index));
    for (int side = 0; side < SIDES; side++) {
        orr_entity hit = ORR_NONE;
        double distance = 0;
        orr_results found =
            ORR_INIT(orr_results, .entities = &hit, .distances = &distance, .capacity = 1);
        orr_search search;
        const orr_shape_set *shapes = orr_private_shapes(&index->sides[side]);
        if (shapes == NULL) {
            continue;
        }
        ORR_TRY(orr_search_begin(&search, check->history->heap, &probe, &first, &found));
        orr_search_set(&search, shapes, admit_change, &(search_judge){check, read, side});
        ORR_TRY(orr_search_end(&search));
        const bool is_after_end = read->last != ORR_NONE && hit > read->last &&
                                  (!orr_probe_measures(&probe) || distance == probe.reach);
        if (found.count > 0 && !is_after_end) {
            return fail_phantom(hit, "a search of ", record->name);
        }
    }
    return ORR_OK;
}

static bool changes_iteration(const checker *check, const orr_iteration_read *iteration,
                              const changed_entity *one)
{
    const bool matched = accepts(&iteration->match, one, BEFORE);
    if (passes_differently(&iteration->match, one)) {
        return true;
    }
    ORR_BITSET_EACH (component, &iteration->copied) {
        if (matched && orr_history_changed(check->history, one->entity, component, check->seen)) {
            return true;
        }
    }
    return false;
}

static orr_status check_all(checker *check, const orr_predicates *asked)
{
    ORR_TRY(list_changed(check));
    for (size_t at = 0; at < asked->ranges.count; at++) {
        ORR_TRY(check_range(check, &asked->ranges.items[at]));
    }
    for (size_t at = 0; at < asked->searches.count; at++) {
        ORR_TRY(check_search(check, &asked->searches.items[at]));
    }
    for (size_t at = 0; at < asked->iterations.count; at++) {
        for (size_t each = 0; each < check->changed.count; each++) {
            if (changes_iteration(check, &asked->iterations.items[at],
                                  &check->changed.items[each])) {
                return fail_phantom(check->changed.items[each].entity, "an iteration", "");
            }
        }
    }
    return ORR_OK;
}

orr_status orr_check_phantoms(const orr_transaction *txn)
{
    if (orr_predicates_are_empty(&txn->predicates)) {
        return ORR_OK;
    }
    checker check = {txn, &txn->versions->history, &txn->state->world,
                     .seen = txn->snapshot.sequence};
    const orr_status status = check_all(&check, &txn->predicates);
    for (size_t at = 0; at < check.indexes.count; at++) {
        orr_private_index_free(&check.indexes.items[at].sides[BEFORE]);
        orr_private_index_free(&check.indexes.items[at].sides[AFTER]);
    }
    ORR_VEC_FREE(&check.indexes);
    ORR_VEC_FREE(&check.changed);
    ORR_VEC_FREE(&check.contested);
    orr_map_free(&check.positions);
    return status;
}
