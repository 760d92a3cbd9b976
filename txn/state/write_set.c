#include "txn/state/write_set.h"

#include "base/vacate.h"
#include "schema/value.h"

enum { KEPT_BYTES = 1 << 20, KEPT_GROUPS = 8, ROW_UNIT = 8, VACATED_ROWS = ORR_VACATE_STEP / 256 };

/* The map of entities holds a change's position, or this bit with a spawn's group and row. */
#define SPAWNED ((uint64_t)1 << 63)

void orr_write_set_map_spawn(orr_write_set *set, const orr_spawn_group *spawned, size_t row)
{
    *orr_map_put(&set->entities, orr_spawned_ids(spawned)[row]) =
        SPAWNED | (uint64_t)(spawned - set->spawned.items) << 32 | row;
}

/* Keeping the way back to a savepoint. A failure is remembered there, and the change goes on. */

static void save_bytes(orr_write_set *set, const void *bytes, size_t size)
{
    orr_encoder out = {set->heap, &set->savepoint.saved, set->savepoint.status};
    orr_put(&out, bytes, size);
    set->savepoint.status = out.status;
}

static void save_step(orr_write_set *set, orr_undo_step step, const void *bytes)
{
    save_bytes(set, bytes, bytes != NULL ? step.size : 0);
    if (ORR_VEC_APPEND(set->heap, &set->savepoint.steps, step) != ORR_OK) {
        set->savepoint.status = ORR_NO_MEMORY;
    }
}

static void note_written(orr_write_set *set, orr_entity entity, orr_component aspect)
{
    if (ORR_UNLIKELY(set->savepoint.is_open) &&
        ORR_VEC_APPEND(set->heap, &set->savepoint.written, (orr_aspect){entity, aspect}) !=
            ORR_OK) {
        set->savepoint.status = ORR_NO_MEMORY;
    }
}

/* Comes before some bytes of the set's `values` are overwritten. */
static void save_values(orr_write_set *set, const void *bytes, size_t size)
{
    const size_t at = (size_t)((const uint8_t *)bytes - set->values.items);
    if (ORR_UNLIKELY(set->savepoint.is_open) && at < set->savepoint.values) {
        save_step(set, (orr_undo_step){ORR_RESTORE_VALUES, .at = at, .size = size}, bytes);
    }
}

static size_t group_of(const orr_write_set *set, const orr_spawn_group *spawned)
{
    return (size_t)(spawned - set->spawned.items);
}

static void save_value(orr_write_set *set, const orr_entity_ref *ref, const orr_record *record,
                       const void *value)
{
    if (ref->spawned == NULL) {
        save_values(set, value, record->size);
        return;
    }
    const uint32_t column = 1 + orr_table_position_of(ref->table, record->id);
    save_step(set,
              (orr_undo_step){ORR_RESTORE_SPAWN_VALUE, column, group_of(set, ref->spawned),
                              ref->row, record->size},
              value);
}

static size_t row_bytes(const orr_table *table)
{
    return table->offsets[table->component_count + 1];
}

static void save_spawn(orr_write_set *set, const orr_spawn_group *spawned, size_t row)
{
    for (uint32_t at = 0; at <= spawned->table->component_count; at++) {
        save_bytes(set, orr_spawned_cell(spawned, at, row), spawned->table->columns[at]->size);
    }
    save_step(set,
              (orr_undo_step){ORR_RESTORE_SPAWN, 0, group_of(set, spawned), row,
                              row_bytes(spawned->table)},
              NULL);
}

/* Lists */

orr_status orr_write_set_hold(orr_write_set *set, orr_list list)
{
    if (list.items != NULL) {
        ORR_TRY(ORR_VEC_APPEND(set->heap, &set->blocks, list.items));
        orr_block_retain(list.items);
        atomic_store_explicit(&orr_block_of(list.items)->hint, (uint32_t)set->blocks.count - 1,
                              memory_order_relaxed);
    }
    return ORR_OK;
}

/* Where the set has the only reference to a list's block, or SIZE_MAX. */
static size_t place_of_sole(const orr_write_set *set, orr_list list)
{
    const size_t place =
        list.items != NULL && !orr_block_is_shared(list.items)
            ? atomic_load_explicit(&orr_block_of(list.items)->hint, memory_order_relaxed)
            : SIZE_MAX;
    return place < set->blocks.count && set->blocks.items[place] == list.items ? place : SIZE_MAX;
}

bool orr_write_set_owns(const orr_write_set *set, orr_list list)
{
    const size_t place = place_of_sole(set, list);
    return place != SIZE_MAX && (!set->savepoint.is_open || place >= set->savepoint.blocks);
}

/* Comes before a staged list is overwritten, for which there is room. Giving up the old one early
 * keeps the memory of many edits to that of one. */
static ORR_NOINLINE void replace_list(orr_write_set *set, orr_list old, orr_list list)
{
    if (old.items == list.items) {
        return;
    }
    const size_t place = place_of_sole(set, old);
    if (orr_write_set_owns(set, old)) {
        orr_block_release(old.items);
        set->blocks.items[place] = NULL;
        set->blocks.count -= place + 1 == set->blocks.count;
    } else if (place != SIZE_MAX) {
        (void)ORR_VEC_APPEND(set->heap, &set->savepoint.superseded, (uint32_t)place);
    }
    (void)orr_write_set_hold(set, list);
}

void orr_write_set_cut_blocks(orr_write_set *set, size_t count)
{
    while (set->blocks.count > count) {
        orr_block_release(set->blocks.items[--set->blocks.count]);
    }
}

/* Finding and staging */

static bool found_spawn(orr_entity_ref *ref, orr_spawn_group *spawned, size_t row)
{
    ref->table = spawned->table;
    ref->spawned = spawned;
    ref->row = row;
    return true;
}

bool orr_write_set_find(const orr_write_set *set, orr_entity_ref *ref)
{
    if (set->unmapped > 0) {
        orr_spawn_group *newest = &set->spawned.items[set->last_group];
        if (newest->count > 0 && orr_spawned_ids(newest)[newest->count - 1] == ref->entity) {
            return found_spawn(ref, newest, newest->count - 1);
        }
    }
    const uint64_t *code = orr_map_find(&set->entities, ref->entity);
    if (code == NULL) {
        return false;
    }
    if (*code & SPAWNED) {
        return found_spawn(ref, &set->spawned.items[(*code & ~SPAWNED) >> 32], (uint32_t)*code);
    }
    ref->change = &set->changes.items[*code];
    ref->table = ref->change->to;
    return true;
}

orr_status orr_write_set_map_spawned(orr_write_set *set)
{
    const size_t end = ORR_MIN(set->unmapped_end, set->spawned.count);
    for (size_t group = set->unmapped_first; group < end; group++) {
        orr_spawn_group *spawned = &set->spawned.items[group];
        ORR_TRY(orr_map_reserve(set->heap, &set->entities, spawned->count - spawned->mapped));
        for (; spawned->mapped < spawned->count; spawned->mapped++) {
            orr_write_set_map_spawn(set, spawned, spawned->mapped);
        }
    }
    set->unmapped = set->unmapped_end = 0;
    return ORR_OK;
}

void *orr_write_set_value(const orr_write_set *set, const orr_entity_ref *ref,
                          orr_component component)
{
    if (ref->spawned != NULL) {
        return orr_spawned_cell(ref->spawned, 1 + orr_table_position_of(ref->table, component),
                                ref->row);
    }
    orr_staged *staged = ref->change ? orr_change_staged(set, ref->change, component) : NULL;
    return staged != NULL ? staged + 1 : NULL;
}

static orr_status find_group(orr_write_set *set, orr_table *table, size_t *group)
{
    *group = set->last_group;
    if (*group < set->spawned.count && set->spawned.items[*group].table == table) {
        return ORR_OK;
    }
    const uint64_t *known = orr_map_find(&set->groups, table->id);
    if (known != NULL) {
        *group = *known;
        return ORR_OK;
    }
    *group = set->spawned.count;
    ORR_TRY(ORR_VEC_RESERVE(set->heap, &set->spawned, 1));
    ORR_TRY(orr_map_set(set->heap, &set->groups, table->id, *group));
    orr_spawn_group *spawned = &set->spawned.items[set->spawned.count++];
    if (*group == set->groups_kept) {
        *spawned = (orr_spawn_group){0};
        set->groups_kept++;
    }
    spawned->table = table;
    spawned->count = spawned->mapped = 0;
    spawned->capacity = spawned->bytes / row_bytes(table) / ROW_UNIT * ROW_UNIT;
    return ORR_OK;
}

static orr_status grow_spawned(orr_heap *heap, orr_spawn_group *spawned, size_t needed)
{
    orr_spawn_group grown = *spawned;
    grown.capacity = ORR_ROUND_UP(ORR_MAX(needed, 2 * spawned->capacity), (size_t)ROW_UNIT);
    grown.bytes = orr_array_size(grown.capacity, row_bytes(spawned->table));
    grown.memory = orr_alloc(heap, grown.bytes);
    if (grown.memory == NULL) {
        return ORR_NO_MEMORY;
    }
    for (uint32_t at = 0; spawned->count > 0 && at <= spawned->table->component_count; at++) {
        memcpy(orr_spawned_column(&grown, at), orr_spawned_column(spawned, at),
               spawned->count * spawned->table->columns[at]->size);
    }
    orr_free(spawned->memory);
    *spawned = grown;
    return ORR_OK;
}

static orr_status reserve_touched(orr_write_set *set, size_t count)
{
    return set->keeps_touched ? ORR_VEC_RESERVE(set->heap, &set->touched, count) : ORR_OK;
}

static void touch(orr_write_set *set, orr_entity entity)
{
    if (set->keeps_touched) {
        ORR_VEC_PUSH(&set->touched, entity);
    }
}

orr_status orr_write_set_reserve_overwrite(orr_write_set *set)
{
    ORR_TRY(reserve_touched(set, 1));
    return ORR_VEC_RESERVE(set->heap, &set->blocks, 1);
}

orr_status orr_write_set_reserve_spawned(orr_write_set *set, orr_table *table, size_t count,
                                         orr_spawn_group **spawned)
{
    size_t group;
    ORR_TRY(reserve_touched(set, count));
    ORR_TRY(find_group(set, table, &group));
    *spawned = &set->spawned.items[group];
    const size_t needed = (*spawned)->count + count;
    return needed > (*spawned)->capacity ? grow_spawned(set->heap, *spawned, needed) : ORR_OK;
}

static void count_in(orr_write_set *set, orr_spawn_group *spawned, size_t count)
{
    ORR_ASSERT(spawned->count + count <= spawned->capacity);
    for (size_t row = 0; set->keeps_touched && row < count; row++) {
        touch(set, orr_spawned_ids(spawned)[spawned->count + row]);
    }
    spawned->count += count;
    set->last_group = group_of(set, spawned);
    set->unmapped_first =
        set->unmapped > 0 ? ORR_MIN(set->unmapped_first, set->last_group) : set->last_group;
    set->unmapped_end = ORR_MAX(set->unmapped_end, set->last_group + 1);
    set->unmapped += count;
    set->effects |= ORR_WRITES_ROWS | (spawned->table->disabled != 0 ? ORR_WRITES_DISABLED : 0);
}

void orr_write_set_add_spawned(orr_write_set *set, orr_spawn_group *spawned, size_t count)
{
    if (ORR_UNLIKELY(set->savepoint.is_open)) {
        save_step(set,
                  (orr_undo_step){ORR_DROP_SPAWNS, .group = group_of(set, spawned), .at = count},
                  NULL);
        for (size_t row = 0; row < count; row++) {
            note_written(set, orr_spawned_ids(spawned)[spawned->count + row], 0);
        }
    }
    count_in(set, spawned, count);
}

/* Linking or disabling many new entities moves them out of their group, one by one. */
static ORR_NOINLINE void vacate_spare_rows(const orr_spawn_group *spawned)
{
    /* The nearest are left, for a count that goes up and down. */
    const size_t first = ORR_MIN(spawned->count + VACATED_ROWS / 8, spawned->capacity);
    for (uint32_t at = 0; at <= spawned->table->component_count; at++) {
        orr_vacate(spawned->memory, orr_spawned_cell(spawned, at, first),
                   (spawned->capacity - first) * spawned->table->columns[at]->size);
    }
}

/* The map has room for one more entity. */
static void remove_spawn(orr_write_set *set, orr_spawn_group *spawned, size_t row)
{
    if (ORR_UNLIKELY(set->savepoint.is_open)) {
        save_spawn(set, spawned, row);
    }
    if (set->entities.count > 0) {
        orr_map_remove(&set->entities, orr_spawned_ids(spawned)[row]);
    }
    const size_t last = --spawned->count;
    spawned->mapped = ORR_MIN(spawned->mapped, last);
    if (row != last) {
        for (uint32_t at = 0; at <= spawned->table->component_count; at++) {
            orr_copy_value(orr_spawned_cell(spawned, at, row), orr_spawned_cell(spawned, at, last),
                           spawned->table->columns[at]->size);
        }
        orr_write_set_map_spawn(set, spawned, row);
    }
    if (ORR_UNLIKELY(spawned->bytes >= ORR_VACATE_FROM) && last % VACATED_ROWS == 0) {
        vacate_spare_rows(spawned);
    }
}

ORR_INLINE orr_status reserve(orr_write_set *set, size_t values, size_t bytes)
{
    ORR_TRY(reserve_touched(set, 1));
    ORR_TRY(ORR_VEC_RESERVE(set->heap, &set->changes, values));
    ORR_TRY(orr_map_reserve(set->heap, &set->entities, values));
    return ORR_VEC_RESERVE(set->heap, &set->values, bytes + values * (sizeof(orr_staged) + 7));
}

orr_status orr_write_set_reserve(orr_write_set *set, size_t values, size_t bytes)
{
    return reserve(set, values, bytes);
}

/* Reserving may move the changes, so a ref goes through here to keep its own. */
ORR_INLINE orr_status open_change(orr_write_set *set, orr_entity_ref *ref, size_t values,
                                  size_t bytes)
{
    const size_t position =
        ref->change != NULL ? (size_t)(ref->change - set->changes.items) : set->changes.count;
    ORR_TRY(reserve(set, values, bytes));
    if (position == set->changes.count) {
        ORR_VEC_PUSH(&set->changes, (orr_change){ref->entity, ref->table, .to = ref->table});
        *orr_map_put(&set->entities, ref->entity) = position;
    }
    ref->change = &set->changes.items[position];
    if (ORR_UNLIKELY(set->savepoint.is_open) && position < set->savepoint.changes) {
        save_step(set,
                  (orr_undo_step){ORR_RESTORE_CHANGE, .at = position, .size = sizeof(orr_change)},
                  ref->change);
    }
    touch(set, ref->entity);
    return ORR_OK;
}

static void *add_value(orr_write_set *set, orr_change *change, const orr_record *record, bool added)
{
    orr_staged *staged = (orr_staged *)(set->values.items + set->values.count);
    *staged = (orr_staged){change->first_value, record->id, added};
    change->first_value = set->values.count + sizeof *staged;
    set->values.count = change->first_value + ORR_ROUND_UP(record->size, (size_t)8);
    ORR_ASSERT(set->values.count <= set->values.capacity);
    return staged + 1;
}

static void note_effects(orr_write_set *set, const orr_entity_ref *ref, orr_component component)
{
    if (component == ORR_PARENT) {
        set->effects |= ORR_WRITES_ROWS;
    }
    if (component <= ORR_PARENT && ref->spawned == NULL) {
        set->effects |= ORR_WRITES_POSES;
    }
}

ORR_INLINE orr_status put(orr_write_set *set, orr_entity_ref *ref, const orr_record *record,
                          const void *value, bool is_list)
{
    ORR_ASSERT(ref->table != NULL && orr_table_has(ref->table, record->id));
    void *staged = orr_write_set_value(set, ref, record->id);
    const void *old = staged != NULL ? staged : record->defaults;
    value = value != NULL ? value : record->defaults;
    ORR_TRY(is_list ? ORR_VEC_RESERVE(set->heap, &set->blocks, 1) : ORR_OK);
    if (staged != NULL) {
        ORR_TRY(reserve_touched(set, 1));
        touch(set, ref->entity);
        if (ORR_UNLIKELY(set->savepoint.is_open)) {
            save_value(set, ref, record, staged);
        }
    } else {
        ORR_TRY(open_change(set, ref, 1, record->size));
        staged = add_value(set, ref->change, record, false);
    }
    if (is_list) {
        replace_list(set, orr_list_at(old), orr_list_at(value));
        set->effects |= ref->spawned == NULL ? ORR_WRITES_LISTS : 0;
    }
    orr_copy_value(staged, value, record->size);
    orr_values_canonicalise(record, staged, 1);
    set->effects |= record->storage != ORR_VERSIONED ? ORR_WRITES_ROWS : 0;
    note_effects(set, ref, record->id);
    note_written(set, ref->entity, record->id);
    return ORR_OK;
}

static ORR_NOINLINE orr_status put_list(orr_write_set *set, orr_entity_ref *ref,
                                        const orr_record *record, const void *value)
{
    return put(set, ref, record, value, true);
}

orr_status orr_write_set_put(orr_write_set *set, orr_entity_ref *ref, const orr_record *record,
                             const void *value)
{
    return ORR_LIKELY(record->item == NULL) ? put(set, ref, record, value, false)
                                            : put_list(set, ref, record, value);
}

static orr_status move_spawn(orr_write_set *set, orr_entity_ref *ref, const orr_schema *schema,
                             orr_table *table)
{
    const size_t group = group_of(set, ref->spawned);
    orr_spawn_group *to;
    ORR_TRY(orr_map_reserve(set->heap, &set->entities, 1));
    ORR_TRY(orr_write_set_reserve_spawned(set, table, 1, &to));
    ref->spawned = &set->spawned.items[group];
    orr_spawned_ids(to)[to->count] = ref->entity;
    for (uint32_t at = 0; at < table->component_count; at++) {
        const orr_record *record = schema->components[table->components[at]];
        orr_copy_value(orr_spawned_cell(to, at + 1, to->count),
                       orr_table_has(ref->table, record->id)
                           ? orr_write_set_value(set, ref, record->id)
                           : record->defaults,
                       record->size);
    }
    remove_spawn(set, ref->spawned, ref->row);
    count_in(set, to, 1);
    if (ORR_UNLIKELY(set->savepoint.is_open)) {
        save_step(set, (orr_undo_step){ORR_DROP_MOVED_SPAWN, .group = group_of(set, to), .at = 1},
                  NULL);
    }
    found_spawn(ref, to, to->count - 1);
    return ORR_OK;
}

static orr_status move_change(orr_write_set *set, orr_entity_ref *ref, const orr_schema *schema,
                              orr_table *table)
{
    ORR_TRY(open_change(set, ref, table->component_count + 1, row_bytes(table)));
    for (size_t *link = &ref->change->first_value; *link != 0;) {
        orr_staged *staged = orr_staged_at(set, *link);
        save_values(set, staged, sizeof *staged);
        if (orr_table_has(table, staged->component)) {
            link = &staged->next;
        } else {
            *link = staged->next;
        }
    }
    for (uint32_t at = 0; at < table->component_count; at++) {
        const orr_record *record = schema->components[table->components[at]];
        if (!orr_table_has(ref->table, record->id)) {
            orr_copy_value(add_value(set, ref->change, record, true), record->defaults,
                           record->size);
        }
    }
    ref->table = ref->change->to = table;
    ref->change->has_moved = true;
    set->effects |= ORR_WRITES_ROWS | (table->list_count > 0 ? ORR_WRITES_LISTS : 0);
    return ORR_OK;
}

static void note_gains(orr_write_set *set, orr_entity entity, const orr_table *from,
                       const orr_table *to)
{
    for (uint32_t at = 0; at < to->component_count; at++) {
        if (!orr_table_has(from, to->components[at])) {
            note_written(set, entity, to->components[at]);
        }
    }
}

orr_status orr_write_set_move(orr_write_set *set, orr_entity_ref *ref, const orr_schema *schema,
                              orr_table *table)
{
    const orr_table *from = ref->table;
    ORR_TRY(ref->spawned != NULL ? move_spawn(set, ref, schema, table)
                                 : move_change(set, ref, schema, table));
    if (ORR_UNLIKELY((from->disabled | table->disabled) != 0)) {
        set->effects |= ORR_WRITES_DISABLED;
        if (from->disabled != table->disabled) {
            note_written(set, ref->entity, 0);
        }
    }
    for (orr_component built_in = ORR_LOCAL_TRANSFORM; built_in <= ORR_PARENT; built_in++) {
        if (orr_table_has(from, built_in) != orr_table_has(table, built_in)) {
            note_effects(set, ref, built_in);
        }
    }
    if (ORR_UNLIKELY(set->savepoint.is_open)) {
        note_gains(set, ref->entity, from, table);
        note_gains(set, ref->entity, table, from);
    }
    return ORR_OK;
}

orr_status orr_write_set_destroy(orr_write_set *set, orr_entity_ref *ref)
{
    if (ref->spawned != NULL) {
        ORR_TRY(orr_write_set_reserve(set, 1, 0));
        ORR_TRY(ORR_VEC_APPEND(set->heap, &set->discarded_ids, ref->entity));
        touch(set, ref->entity);
        remove_spawn(set, ref->spawned, ref->row);
        ref->spawned = NULL;
    } else {
        ORR_TRY(open_change(set, ref, 1, 0));
        ref->change->to = NULL;
        ref->change->first_value = 0;
    }
    ref->table = NULL;
    note_written(set, ref->entity, 0);
    set->effects |= ORR_WRITES_ROWS | ORR_WRITES_DESTROYS;
    set->destroys++;
    return ORR_OK;
}

static void recycle_map(orr_map *map)
{
    if (map->capacity * sizeof(orr_map_slot) > KEPT_BYTES) {
        orr_map_free(map);
    } else if (map->count > 0) {
        orr_map_clear(map);
    }
}

void orr_write_set_clear(orr_write_set *set)
{
    for (size_t group = 0; group < set->groups_kept; group++) {
        orr_spawn_group *spawned = &set->spawned.items[group];
        if (group >= KEPT_GROUPS || spawned->bytes > KEPT_BYTES) {
            orr_free(spawned->memory);
            *spawned = (orr_spawn_group){0};
        }
    }
    set->groups_kept = ORR_MIN(set->groups_kept, (size_t)KEPT_GROUPS);
    set->savepoint.is_open = false;
    set->spawned.count = set->last_group = 0;
    set->effects = 0;
    set->unmapped = set->unmapped_end = 0;
    set->keeps_touched = false;
    ORR_VEC_RECYCLE(&set->changes, KEPT_BYTES);
    ORR_VEC_RECYCLE(&set->values, KEPT_BYTES);
    ORR_VEC_RECYCLE(&set->discarded_ids, KEPT_BYTES);
    ORR_VEC_RECYCLE(&set->touched, KEPT_BYTES);
    if (set->savepoint.written.capacity > 0) {
        ORR_VEC_RECYCLE(&set->savepoint.steps, KEPT_BYTES);
        ORR_VEC_RECYCLE(&set->savepoint.saved, KEPT_BYTES);
        ORR_VEC_RECYCLE(&set->savepoint.written, KEPT_BYTES);
    }
    if (set->blocks.capacity > 0) {
        orr_write_set_cut_blocks(set, 0);
        ORR_VEC_RECYCLE(&set->blocks, KEPT_BYTES);
    }
    recycle_map(&set->entities);
    recycle_map(&set->groups);
    recycle_map(&set->parents);
}

void orr_write_set_free(orr_write_set *set)
{
    for (size_t group = 0; group < set->groups_kept; group++) {
        orr_free(set->spawned.items[group].memory);
    }
    orr_write_set_cut_blocks(set, 0);
    ORR_VEC_FREE(&set->blocks);
    ORR_VEC_FREE(&set->savepoint.superseded);
    ORR_VEC_FREE(&set->spawned);
    ORR_VEC_FREE(&set->changes);
    ORR_VEC_FREE(&set->values);
    ORR_VEC_FREE(&set->discarded_ids);
    ORR_VEC_FREE(&set->touched);
    ORR_VEC_FREE(&set->savepoint.steps);
    ORR_VEC_FREE(&set->savepoint.saved);
    ORR_VEC_FREE(&set->savepoint.written);
    orr_map_free(&set->entities);
    orr_map_free(&set->groups);
    orr_map_free(&set->parents);
}
