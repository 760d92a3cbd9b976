#include "txn/state/write_set.h"

#include "schema/value.h"

enum { KEPT_BYTES = 1 << 20, KEPT_GROUPS = 8, ROW_UNIT = 8 };

/* The map of entities holds a change's position, or this bit with a birth's group and row. */
#define BIRTH ((uint64_t)1 << 63)

void orr_write_set_map_birth(orr_write_set *set, const orr_births *births, size_t row)
{
    *orr_map_put(&set->entities, orr_births_ids(births)[row]) =
        BIRTH | (uint64_t)(births - set->births.items) << 32 | row;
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

static size_t group_of(const orr_write_set *set, const orr_births *births)
{
    return (size_t)(births - set->births.items);
}

static void save_value(orr_write_set *set, const orr_place *place, const orr_record *record,
                       const void *value)
{
    if (place->births == NULL) {
        save_values(set, value, record->size);
        return;
    }
    const uint32_t column = 1 + orr_table_position_of(place->table, record->id);
    save_step(set,
              (orr_undo_step){ORR_RESTORE_BIRTH_VALUE, column, group_of(set, place->births),
                              place->row, record->size},
              value);
}

static size_t row_bytes(const orr_table *table)
{
    return table->offsets[table->component_count + 1];
}

static void save_birth(orr_write_set *set, const orr_births *births, size_t row)
{
    for (uint32_t at = 0; at <= births->table->component_count; at++) {
        save_bytes(set, orr_births_cell(births, at, row), births->table->columns[at]->size);
    }
    save_step(
        set,
        (orr_undo_step){ORR_RESTORE_BIRTH, 0, group_of(set, births), row, row_bytes(births->table)},
        NULL);
}

/* Finding and staging */

static bool found_birth(orr_place *place, orr_births *births, size_t row)
{
    place->table = births->table;
    place->births = births;
    place->row = row;
    return true;
}

bool orr_write_set_find(const orr_write_set *set, orr_place *place)
{
    if (set->has_unmapped) {
        orr_births *newest = &set->births.items[set->last_group];
        if (newest->count > 0 && orr_births_ids(newest)[newest->count - 1] == place->entity) {
            return found_birth(place, newest, newest->count - 1);
        }
    }
    const uint64_t *code = orr_map_find(&set->entities, place->entity);
    if (code == NULL) {
        return false;
    }
    if (*code & BIRTH) {
        return found_birth(place, &set->births.items[(*code & ~BIRTH) >> 32], (uint32_t)*code);
    }
    place->change = &set->changes.items[*code];
    place->table = place->change->to;
    return true;
}

orr_status orr_write_set_map_births(orr_write_set *set)
{
    for (size_t group = 0; group < set->births.count; group++) {
        orr_births *births = &set->births.items[group];
        ORR_TRY(orr_map_reserve(set->heap, &set->entities, births->count - births->mapped));
        for (; births->mapped < births->count; births->mapped++) {
            orr_write_set_map_birth(set, births, births->mapped);
        }
    }
    set->has_unmapped = false;
    return ORR_OK;
}

void *orr_write_set_value(const orr_write_set *set, const orr_place *place, orr_component component)
{
    if (place->births != NULL) {
        return orr_births_cell(place->births, 1 + orr_table_position_of(place->table, component),
                               place->row);
    }
    orr_staged *staged = place->change ? orr_change_staged(set, place->change, component) : NULL;
    return staged != NULL ? staged + 1 : NULL;
}

static orr_status find_group(orr_write_set *set, orr_table *table, size_t *group)
{
    *group = set->last_group;
    if (*group < set->births.count && set->births.items[*group].table == table) {
        return ORR_OK;
    }
    const uint64_t *known = orr_map_find(&set->groups, table->id);
    if (known != NULL) {
        *group = *known;
        return ORR_OK;
    }
    *group = set->births.count;
    ORR_TRY(ORR_VEC_RESERVE(set->heap, &set->births, 1));
    ORR_TRY(orr_map_set(set->heap, &set->groups, table->id, *group));
    orr_births *births = &set->births.items[set->births.count++];
    if (*group == set->groups_kept) {
        *births = (orr_births){0};
        set->groups_kept++;
    }
    births->table = table;
    births->count = births->mapped = 0;
    births->capacity = births->bytes / row_bytes(table) / ROW_UNIT * ROW_UNIT;
    return ORR_OK;
}

static orr_status grow_births(orr_heap *heap, orr_births *births, size_t needed)
{
    orr_births grown = *births;
    grown.capacity = ORR_ROUND_UP(ORR_MAX(needed, 2 * births->capacity), (size_t)ROW_UNIT);
    grown.bytes = orr_array_size(grown.capacity, row_bytes(births->table));
    grown.memory = orr_alloc(heap, grown.bytes);
    if (grown.memory == NULL) {
        return ORR_NO_MEMORY;
    }
    for (uint32_t at = 0; births->count > 0 && at <= births->table->component_count; at++) {
        memcpy(orr_births_column(&grown, at), orr_births_column(births, at),
               births->count * births->table->columns[at]->size);
    }
    orr_free(births->memory);
    *births = grown;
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

orr_status orr_write_set_reserve_births(orr_write_set *set, orr_table *table, size_t count,
                                        orr_births **births)
{
    size_t group;
    ORR_TRY(reserve_touched(set, count));
    ORR_TRY(find_group(set, table, &group));
    *births = &set->births.items[group];
    const size_t needed = (*births)->count + count;
    return needed > (*births)->capacity ? grow_births(set->heap, *births, needed) : ORR_OK;
}

static void count_in(orr_write_set *set, orr_births *births, size_t count)
{
    for (size_t row = 0; set->keeps_touched && row < count; row++) {
        touch(set, orr_births_ids(births)[births->count + row]);
    }
    births->count += count;
    set->last_group = group_of(set, births);
    set->has_unmapped = true;
    set->effects |= ORR_WRITES_ROWS;
}

void orr_write_set_add_births(orr_write_set *set, orr_births *births, size_t count)
{
    if (ORR_UNLIKELY(set->savepoint.is_open)) {
        save_step(set,
                  (orr_undo_step){ORR_DROP_SPAWNS, .group = group_of(set, births), .at = count},
                  NULL);
        for (size_t row = 0; row < count; row++) {
            note_written(set, orr_births_ids(births)[births->count + row], 0);
        }
    }
    count_in(set, births, count);
}

/* The map has room for one more entity. */
static void remove_birth(orr_write_set *set, orr_births *births, size_t row)
{
    if (ORR_UNLIKELY(set->savepoint.is_open)) {
        save_birth(set, births, row);
    }
    if (set->entities.count > 0) {
        orr_map_remove(&set->entities, orr_births_ids(births)[row]);
    }
    const size_t last = --births->count;
    births->mapped = ORR_MIN(births->mapped, last);
    if (row != last) {
        for (uint32_t at = 0; at <= births->table->component_count; at++) {
            orr_copy_value(orr_births_cell(births, at, row), orr_births_cell(births, at, last),
                           births->table->columns[at]->size);
        }
        orr_write_set_map_birth(set, births, row);
    }
}

orr_status orr_write_set_reserve(orr_write_set *set, size_t values, size_t bytes)
{
    ORR_TRY(reserve_touched(set, 1));
    ORR_TRY(ORR_VEC_RESERVE(set->heap, &set->changes, values));
    ORR_TRY(orr_map_reserve(set->heap, &set->entities, values));
    return ORR_VEC_RESERVE(set->heap, &set->values, bytes + values * (sizeof(orr_staged) + 7));
}

/* Reserving may move the changes, so a place goes through here to keep its own. */
static orr_status open_change(orr_write_set *set, orr_place *place, size_t values, size_t bytes)
{
    const size_t position =
        place->change != NULL ? (size_t)(place->change - set->changes.items) : set->changes.count;
    ORR_TRY(orr_write_set_reserve(set, values, bytes));
    if (position == set->changes.count) {
        ORR_VEC_PUSH(&set->changes, (orr_change){place->entity, place->table, .to = place->table});
        *orr_map_put(&set->entities, place->entity) = position;
    }
    place->change = &set->changes.items[position];
    if (ORR_UNLIKELY(set->savepoint.is_open) && position < set->savepoint.changes) {
        save_step(set,
                  (orr_undo_step){ORR_RESTORE_CHANGE, .at = position, .size = sizeof(orr_change)},
                  place->change);
    }
    touch(set, place->entity);
    return ORR_OK;
}

static void *add_value(orr_write_set *set, orr_change *change, const orr_record *record, bool added)
{
    orr_staged *staged = (orr_staged *)(set->values.items + set->values.count);
    *staged = (orr_staged){change->first_value, record->id, added};
    change->first_value = set->values.count + sizeof *staged;
    set->values.count = change->first_value + ORR_ROUND_UP(record->size, (size_t)8);
    return staged + 1;
}

static void note_effects(orr_write_set *set, const orr_place *place, orr_component component)
{
    if (component == ORR_PARENT) {
        set->effects |= ORR_WRITES_ROWS | ORR_WRITES_LINKS;
    }
    if (component <= ORR_PARENT && place->births == NULL) {
        set->effects |= ORR_WRITES_POSES;
    }
}

orr_status orr_write_set_put(orr_write_set *set, orr_place *place, const orr_record *record,
                             const void *value)
{
    void *staged = orr_write_set_value(set, place, record->id);
    if (staged != NULL) {
        ORR_TRY(reserve_touched(set, 1));
        touch(set, place->entity);
        if (ORR_UNLIKELY(set->savepoint.is_open)) {
            save_value(set, place, record, staged);
        }
    } else {
        ORR_TRY(open_change(set, place, 1, record->size));
        staged = add_value(set, place->change, record, false);
    }
    orr_copy_value(staged, value != NULL ? value : record->defaults, record->size);
    orr_values_canonicalise(record, staged, 1);
    set->effects |= record->storage != ORR_VERSIONED ? ORR_WRITES_ROWS : 0;
    note_effects(set, place, record->id);
    note_written(set, place->entity, record->id);
    return ORR_OK;
}

static orr_status move_birth(orr_write_set *set, orr_place *place, const orr_schema *schema,
                             orr_table *table)
{
    const size_t group = group_of(set, place->births);
    orr_births *to;
    ORR_TRY(orr_map_reserve(set->heap, &set->entities, 1));
    ORR_TRY(orr_write_set_reserve_births(set, table, 1, &to));
    place->births = &set->births.items[group];
    orr_births_ids(to)[to->count] = place->entity;
    for (uint32_t at = 0; at < table->component_count; at++) {
        const orr_record *record = schema->components[table->components[at]];
        orr_copy_value(orr_births_cell(to, at + 1, to->count),
                       orr_table_has(place->table, record->id)
                           ? orr_write_set_value(set, place, record->id)
                           : record->defaults,
                       record->size);
    }
    remove_birth(set, place->births, place->row);
    count_in(set, to, 1);
    if (ORR_UNLIKELY(set->savepoint.is_open)) {
        save_step(set, (orr_undo_step){ORR_DROP_MOVED_BIRTH, .group = group_of(set, to), .at = 1},
                  NULL);
    }
    found_birth(place, to, to->count - 1);
    return ORR_OK;
}

static orr_status move_change(orr_write_set *set, orr_place *place, const orr_schema *schema,
                              orr_table *table)
{
    ORR_TRY(open_change(set, place, table->component_count + 1, row_bytes(table)));
    for (size_t *link = &place->change->first_value; *link != 0;) {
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
        if (!orr_table_has(place->table, record->id)) {
            orr_copy_value(add_value(set, place->change, record, true), record->defaults,
                           record->size);
        }
    }
    place->table = place->change->to = table;
    place->change->has_moved = true;
    set->effects |= ORR_WRITES_ROWS;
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

orr_status orr_write_set_move(orr_write_set *set, orr_place *place, const orr_schema *schema,
                              orr_table *table)
{
    const orr_table *from = place->table;
    ORR_TRY(place->births != NULL ? move_birth(set, place, schema, table)
                                  : move_change(set, place, schema, table));
    for (orr_component built_in = ORR_LOCAL_TRANSFORM; built_in <= ORR_PARENT; built_in++) {
        if (orr_table_has(from, built_in) != orr_table_has(table, built_in)) {
            note_effects(set, place, built_in);
        }
    }
    if (ORR_UNLIKELY(set->savepoint.is_open)) {
        note_gains(set, place->entity, from, table);
        note_gains(set, place->entity, table, from);
    }
    return ORR_OK;
}

orr_status orr_write_set_destroy(orr_write_set *set, orr_place *place)
{
    if (place->births != NULL) {
        ORR_TRY(orr_write_set_reserve(set, 1, 0));
        ORR_TRY(ORR_VEC_APPEND(set->heap, &set->burnt, place->entity));
        touch(set, place->entity);
        remove_birth(set, place->births, place->row);
        place->births = NULL;
    } else {
        ORR_TRY(open_change(set, place, 1, 0));
        place->change->to = NULL;
        place->change->first_value = 0;
    }
    place->table = NULL;
    note_written(set, place->entity, 0);
    set->effects |= ORR_WRITES_ROWS;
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
        orr_births *births = &set->births.items[group];
        if (group >= KEPT_GROUPS || births->bytes > KEPT_BYTES) {
            orr_free(births->memory);
            *births = (orr_births){0};
        }
    }
    set->groups_kept = ORR_MIN(set->groups_kept, (size_t)KEPT_GROUPS);
    set->savepoint.is_open = false;
    set->births.count = set->last_group = 0;
    set->effects = 0;
    set->has_unmapped = set->keeps_touched = false;
    ORR_VEC_RECYCLE(&set->changes, KEPT_BYTES);
    ORR_VEC_RECYCLE(&set->values, KEPT_BYTES);
    ORR_VEC_RECYCLE(&set->burnt, KEPT_BYTES);
    ORR_VEC_RECYCLE(&set->touched, KEPT_BYTES);
    ORR_VEC_RECYCLE(&set->savepoint.steps, KEPT_BYTES);
    ORR_VEC_RECYCLE(&set->savepoint.saved, KEPT_BYTES);
    ORR_VEC_RECYCLE(&set->savepoint.written, KEPT_BYTES);
    recycle_map(&set->entities);
    recycle_map(&set->groups);
    recycle_map(&set->parents);
}

void orr_write_set_free(orr_write_set *set)
{
    for (size_t group = 0; group < set->groups_kept; group++) {
        orr_free(set->births.items[group].memory);
    }
    ORR_VEC_FREE(&set->births);
    ORR_VEC_FREE(&set->changes);
    ORR_VEC_FREE(&set->values);
    ORR_VEC_FREE(&set->burnt);
    ORR_VEC_FREE(&set->touched);
    ORR_VEC_FREE(&set->savepoint.steps);
    ORR_VEC_FREE(&set->savepoint.saved);
    ORR_VEC_FREE(&set->savepoint.written);
    orr_map_free(&set->entities);
    orr_map_free(&set->groups);
    orr_map_free(&set->parents);
}
