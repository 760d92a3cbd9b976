#include "txn/phantoms.h"

#include "schema/value.h"
#include "spatial/tree/shape_set.h"

#include <inttypes.h>

enum { BEFORE, AFTER, SIDES };

typedef struct changed_entity {
    orr_entity entity;
    const orr_table *tables[SIDES]; /* NULL while it is not alive. */
    const orr_change *own;          /* The transaction's change to it, or NULL. */
} changed_entity;

/* The changed entities in one field's index or tree. */
typedef struct changed_index {
    const orr_field *field;
    orr_btree entries;            /* Of both sides, for those whose keys differ. */
    orr_shape_set *shapes[SIDES]; /* NULL while they are empty. */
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
    for (uint64_t at = ORR_MAX(check->txn->snapshot.position, history->front);
         at < orr_history_end(history); at += orr_history_at(history, at)->size) {
        const orr_undo *undo = orr_history_at(history, at);
        if (undo != orr_history_newest(history, undo->entity, check->seen)) {
            continue;
        }
        const orr_table *now = orr_world_table_of(check->world, undo->entity);
        const orr_undo *moved = orr_history_find(history, undo->entity, ORR_STRUCTURE, check->seen);
        const orr_table *then =
            moved != NULL ? ((const orr_undo_tables *)(moved + 1))->before : now;
        orr_place own = {.entity = undo->entity};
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
    const void *overlaid =
        orr_write_set_look_up(&check->txn->core->overlay, one->entity, component);
    return overlaid != NULL ? overlaid : orr_world_value(check->world, one->entity, component);
}

static bool came_or_went(const checker *check, orr_entity entity, orr_component component)
{
    return orr_history_changed(check->history, entity, component | ORR_PRESENCE, check->seen);
}

/* Whether an entity may stand elsewhere in the index of `field`, or in the tree. */
static bool has_moved(const checker *check, const changed_entity *one, const orr_record *record,
                      const orr_field *field)
{
    const uint8_t *before = value_of(check, one, BEFORE, record->id);
    const uint8_t *after = value_of(check, one, AFTER, record->id);
    if (before == NULL || after == NULL) {
        return before != after;
    }
    if (record->storage != ORR_VERSIONED || field->spatial == ORR_SPATIAL_STATIC) {
        return came_or_went(check, one->entity, record->id);
    }
    return orr_field_differs(field, before, after) ||
           (field->spatial != 0 && orr_field_differs(record->category, before, after));
}

static orr_status add_entries(const checker *check, changed_index *index, const orr_record *record,
                              const changed_entity *one)
{
    const orr_field *field = index->field;
    ORR_TRY(orr_btree_reserve(&index->entries, SIDES));
    for (int side = 0; side < SIDES; side++) {
        const uint8_t *value = value_of(check, one, side, record->id);
        uint8_t entry[ORR_BTREE_MAX_WIDTH];
        if (value == NULL) {
            continue;
        }
        if (side == AFTER && record->storage != ORR_VERSIONED) {
            const orr_column *keys =
                check->world->components[record->id]->indexes[field->index_slot].keys;
            memcpy(entry, orr_column_at(keys, orr_world_find(check->world, one->entity)),
                   keys->size);
        } else {
            orr_index_key_of_value(field, value, entry);
        }
        orr_entry_set_entity(entry, orr_index_key_width(field), one->entity);
        orr_btree_insert(&index->entries, entry);
    }
    return ORR_OK;
}

/* A tree that does not follow commits answers by what it has recorded, which no iteration writes.
 * False if the entity is not in the tree on that side. */
static bool place_shape(const checker *check, const orr_spatial_index *tree,
                        const changed_entity *one, int side, orr_placed_shape *placed)
{
    const orr_component component = tree->component->record->id;
    const uint8_t *value = value_of(check, one, side, component);
    if (value == NULL) {
        return false;
    }
    if (!orr_spatial_follows_commits(tree) &&
        (side == AFTER || !came_or_went(check, one->entity, component))) {
        return orr_rtree_recorded(tree->tree, orr_world_find(check->world, one->entity), placed);
    }
    const void *matrix =
        tree->matrices != NULL ? value_of(check, one, side, ORR_LOCAL_TO_WORLD) : NULL;
    orr_spatial_place(tree, value, matrix, placed);
    return true;
}

static orr_status add_shapes(const checker *check, changed_index *index,
                             const orr_spatial_index *tree, const changed_entity *one)
{
    for (int side = 0; side < SIDES; side++) {
        orr_placed_shape placed;
        if (!place_shape(check, tree, one, side, &placed)) {
            continue;
        }
        if (index->shapes[side] == NULL) {
            ORR_TRY(
                orr_shape_set_create(check->history->heap, &tree->config, &index->shapes[side]));
        }
        ORR_TRY(orr_shape_set_put(index->shapes[side], one->entity, &placed));
    }
    return ORR_OK;
}

/* `*found` lasts until the next call. */
static orr_status index_changes(checker *check, const orr_record *record, const orr_field *field,
                                const changed_index **found)
{
    for (size_t at = 0; at < check->indexes.count; at++) {
        if (check->indexes.items[at].field == field) {
            *found = &check->indexes.items[at];
            return ORR_OK;
        }
    }
    ORR_TRY(ORR_VEC_APPEND(check->history->heap, &check->indexes, (changed_index){.field = field}));
    changed_index *index = &check->indexes.items[check->indexes.count - 1];
    *found = index;
    if (field->spatial == 0) {
        orr_btree_init(&index->entries, check->history->heap,
                       orr_index_key_width(field) + (uint32_t)sizeof(orr_entity));
    }
    for (size_t at = 0; at < check->changed.count; at++) {
        const changed_entity *one = &check->changed.items[at];
        const bool moved = has_moved(check, one, record, field);
        if (field->spatial == 0) {
            ORR_TRY(moved ? add_entries(check, index, record, one) : ORR_OK);
        } else if (moved || one->tables[BEFORE] != one->tables[AFTER]) {
            /* One that has only gained or lost components may pass a filter differently. */
            ORR_TRY(add_shapes(check, index, check->txn->state->trees[record->id], one));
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
    const changed_index *index;
    ORR_TRY(index_changes(check, range->record, range->field, &index));
    const uint32_t width = index->entries.width;
    const uint8_t *low = check->txn->predicates.bytes.items + range->ends;
    orr_btree_cursor first = orr_btree_seek(&index->entries, low);
    if (first.key != NULL && memcmp(first.key, low, width) == 0) {
        orr_btree_next(&first);
    }
    if (first.key != NULL && memcmp(first.key, low + width, width) < 0) {
        return fail_phantom(orr_entry_entity(first.key, orr_index_key_width(range->field)),
                            "a look-up of ", range->record->name);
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
    const orr_record *record = read->index->component->record;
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

static orr_verdict admit_change(void *context, orr_entity entity, uint32_t key)
{
    (void)key;
    const search_judge *judge = context;
    const orr_search_read *search = judge->search;
    const orr_record *record = search->index->component->record;
    const changed_entity *one =
        &judge->check->changed.items[*orr_map_find(&judge->check->positions, entity)];
    const bool matters = entity != search->ignore && accepts(&search->match, one, judge->side) &&
                         (passes_differently(&search->match, one) ||
                          has_moved(judge->check, one, record, record->spatial));
    return matters ? ORR_KEEP : ORR_SKIP;
}

/* Only the first change in the search's own order is needed, to tell if it is before the end. */
static orr_status check_search(checker *check, const orr_search_read *read)
{
    const orr_record *record = read->index->component->record;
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
    ORR_TRY(check_own_shapes(check, read));
    ORR_TRY(index_changes(check, record, record->spatial, &index));
    for (int side = 0; side < SIDES; side++) {
        orr_entity hit = ORR_NONE;
        double distance = 0;
        orr_results found =
            ORR_INIT(orr_results, .entities = &hit, .distances = &distance, .capacity = 1);
        orr_search search;
        if (index->shapes[side] == NULL) {
            continue;
        }
        ORR_TRY(orr_search_begin(&search, check->history->heap, &probe, &first, &found));
        orr_search_set(&search, index->shapes[side], admit_change,
                       &(search_judge){check, read, side});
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
    checker check = {txn, &txn->core->history, &txn->state->world, .seen = txn->snapshot.sequence};
    const orr_status status = check_all(&check, &txn->predicates);
    for (size_t at = 0; at < check.indexes.count; at++) {
        orr_btree_clear(&check.indexes.items[at].entries);
        orr_shape_set_destroy(check.indexes.items[at].shapes[BEFORE]);
        orr_shape_set_destroy(check.indexes.items[at].shapes[AFTER]);
    }
    ORR_VEC_FREE(&check.indexes);
    ORR_VEC_FREE(&check.changed);
    ORR_VEC_FREE(&check.contested);
    orr_map_free(&check.positions);
    return status;
}
