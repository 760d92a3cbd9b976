#include "txn/state/apply.h"

#include "base/vacate.h"

enum { KEPT_BYTES = 1 << 20, PREFETCH_AHEAD = 16 };

static bool is_indexed(const orr_state *state, orr_component component)
{
    return state->is_derived && state->world.components[component]->indexes.count > 0;
}

/* Reserving */

ORR_INLINE orr_status expect(orr_applier *applier, orr_state *state, orr_index *index,
                             orr_index_work more)
{
    orr_index_work *work = &index->work;
    if (work->serial != state->sets_reserved) {
        ORR_TRY(ORR_VEC_APPEND(state->world.heap, &applier->indexes, index));
        *work = (orr_index_work){.serial = state->sets_reserved};
    }
    work->inserts += more.inserts;
    work->updates += more.updates;
    work->removals += more.removals;
    work->entries += more.entries;
    return ORR_OK;
}

ORR_INLINE size_t arrivals_of(const orr_index *index, uint32_t location, const void *value)
{
    return index->kind->count_arrivals != NULL ? index->kind->count_arrivals(index, location, value)
                                               : 0;
}

/* For the indexes of a component that the entity has before or after. `staged` is its value, or
 * NULL. */
ORR_INLINE orr_status expect_in_indexes(orr_applier *applier, orr_state *state,
                                        const orr_change *change, orr_component component,
                                        const orr_staged *staged)
{
    const bool is_added = staged != NULL && staged->added;
    const bool had = !is_added || orr_table_has(change->from, component);
    const bool has = change->to != NULL && (staged != NULL || orr_table_has(change->to, component));
    const bool turns = has && (change->from->disabled != 0) != (change->to->disabled != 0);
    if (has && !turns && staged == NULL) {
        return ORR_OK;
    }
    ORR_EACH_INDEX (index, state->world.components[component]) {
        const bool moves = !has || is_added || (turns && index->twin != NULL);
        if (moves && had) {
            ORR_TRY(expect(applier, state, orr_index_for(index, change->from),
                           (orr_index_work){.removals = 1}));
        }
        if (moves ? has : staged != NULL && orr_index_takes_writes(index)) {
            const size_t entries =
                staged != NULL
                    ? arrivals_of(index, moves ? ORR_NO_LOCATION : change->location, staged + 1)
                    : 0;
            ORR_TRY(
                expect(applier, state, orr_index_for(index, change->to),
                       (orr_index_work){.inserts = moves, .updates = !moves, .entries = entries}));
        }
    }
    return ORR_OK;
}

static orr_status expect_rows(orr_applier *applier, orr_heap *heap, orr_table *table, size_t count)
{
    if (table->arriving == 0) {
        ORR_TRY(ORR_VEC_APPEND(heap, &applier->tables, table));
    }
    table->arriving += count;
    return ORR_OK;
}

static orr_status reserve_change(orr_applier *applier, orr_state *state, const orr_write_set *set,
                                 orr_change *change)
{
    orr_world *world = &state->world;
    change->location = orr_world_find(world, change->entity);
    ORR_ASSERT(change->location != ORR_NO_LOCATION &&
               orr_world_table_at(world, change->location) == change->from);
    if (change->to != change->from && change->to != NULL) {
        ORR_TRY(expect_rows(applier, world->heap, change->to, 1));
    }
    if (!state->is_derived) {
        return ORR_OK;
    }
    for (uint32_t at = 0; change->to != change->from && at < change->from->indexed_count; at++) {
        if (orr_change_staged(set, change, change->from->indexed[at]) == NULL) {
            ORR_TRY(expect_in_indexes(applier, state, change, change->from->indexed[at], NULL));
        }
    }
    ORR_EACH_STAGED (staged, set, change) {
        if (staged->component == ORR_PARENT) {
            ORR_TRY(orr_links_reserve(world->heap, &world->links, orr_id_slot(change->entity),
                                      orr_id_slot(*(const orr_entity *)(staged + 1))));
        } else if (is_indexed(state, staged->component)) {
            ORR_TRY(expect_in_indexes(applier, state, change, staged->component, staged));
        }
    }
    return ORR_OK;
}

static orr_status expect_spawned(orr_applier *applier, orr_state *state,
                                 const orr_spawn_group *spawned, orr_index *index)
{
    orr_index_work more = {.inserts = spawned->count};
    const uint8_t *values = orr_spawned_values(spawned, index->record->id);
    for (size_t row = 0; index->kind->count_arrivals != NULL && row < spawned->count; row++) {
        more.entries += arrivals_of(index, ORR_NO_LOCATION, values + row * index->record->size);
    }
    return expect(applier, state, index, more);
}

/* `arrivals` counts this group and those before it. */
static orr_status reserve_spawned(orr_applier *applier, orr_state *state,
                                  const orr_spawn_group *spawned, size_t arrivals)
{
    orr_world *world = &state->world;
    const orr_entity *ids = orr_spawned_ids(spawned);
    uint32_t highest = 0;
    for (size_t row = 0; row < spawned->count; row++) {
        highest = ORR_MAX(highest, orr_id_slot(ids[row]));
    }
    ORR_TRY(orr_slots_reserve(world->heap, &world->slots, (size_t)highest + 1, arrivals));
    ORR_TRY(expect_rows(applier, world->heap, spawned->table, spawned->count));
    if (!state->is_derived) {
        return ORR_OK;
    }
    for (uint32_t at = 0; at < spawned->table->indexed_count; at++) {
        ORR_EACH_INDEX (index, world->components[spawned->table->indexed[at]]) {
            ORR_TRY(expect_spawned(applier, state, spawned, orr_index_for(index, spawned->table)));
        }
    }
    if (orr_table_has(spawned->table, ORR_PARENT)) {
        const orr_entity *parents = orr_spawned_values(spawned, ORR_PARENT);
        for (size_t row = 0; row < spawned->count; row++) {
            ORR_TRY(orr_links_reserve(world->heap, &world->links, orr_id_slot(ids[row]),
                                      orr_id_slot(parents[row])));
        }
    }
    return ORR_OK;
}

static orr_status reserve(orr_applier *applier, orr_state *state, orr_write_set *set)
{
    orr_world *world = &state->world;
    size_t ranges = set->changes.count;

    for (size_t at = 0; at < set->changes.count; at++) {
        if (at + PREFETCH_AHEAD < set->changes.count) {
            orr_slots_prefetch(&world->slots, set->changes.items[at + PREFETCH_AHEAD].entity);
        }
        ORR_TRY(reserve_change(applier, state, set, &set->changes.items[at]));
    }
    for (size_t group = 0, arrivals = 0; group < set->spawned.count; group++) {
        const orr_spawn_group *spawned = &set->spawned.items[group];
        if (spawned->count > 0) {
            arrivals += spawned->count;
            ORR_TRY(reserve_spawned(applier, state, spawned, arrivals));
            ranges += (spawned->count >> spawned->table->chunk_shift) + 2;
        }
    }
    for (size_t at = 0; at < applier->tables.count; at++) {
        orr_table *table = applier->tables.items[at];
        ORR_TRY(orr_world_reserve(world, table, table->arriving));
    }
    for (size_t at = 0; at < applier->indexes.count; at++) {
        orr_index *index = applier->indexes.items[at];
        const orr_index_work *work = &index->work;
        ORR_TRY(index->kind->reserve(
            index, index->kind->count_arrivals != NULL ? work->entries : work->inserts,
            work->updates));
    }
    ORR_TRY(ORR_VEC_RESERVE(world->heap, &applier->ranges, ranges));
    return ORR_VEC_RESERVE(world->heap, &applier->locations, set->changes.count);
}

orr_status orr_apply_reserve(orr_applier *applier, orr_state *state, orr_write_set *set)
{
    applier->indexes.count = 0;
    state->sets_reserved++;
    const orr_status status = reserve(applier, state, set);
    while (applier->tables.count > 0) {
        applier->tables.items[--applier->tables.count]->arriving = 0;
    }
    return status;
}

/* Publishing */

static void leave_index(orr_applier *applier, const orr_write_set *set, orr_index *index)
{
    orr_vec32 *locations = &applier->locations;
    for (size_t at = 0; at < set->changes.count; at++) {
        if (orr_change_leaves(set, &set->changes.items[at], index)) {
            ORR_VEC_PUSH(locations, set->changes.items[at].location);
        }
    }
    index->kind->remove(index, locations);
    locations->count = 0;
}

/* The spawned entities are the last rows of their tables. */
static void enter_index(orr_applier *applier, const orr_write_set *set, orr_index *index)
{
    orr_row_ranges *ranges = &applier->ranges;
    for (size_t at = 0; at < set->changes.count; at++) {
        if (orr_change_enters(set, &set->changes.items[at], index)) {
            ORR_VEC_PUSH(ranges, (orr_row_range){set->changes.items[at].location, 1});
        }
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        const orr_table *table = set->spawned.items[group].table;
        size_t left = orr_index_covers(index, table) ? set->spawned.items[group].count : 0;
        while (left > 0) {
            const orr_row_range range = orr_table_range(table, table->count - left, table->count);
            ORR_VEC_PUSH(ranges, range);
            left -= range.count;
        }
    }
    index->kind->insert(index, ranges);
    ranges->count = 0;
}

/* For a write to a component that the entity had. */
static void update_indexes(orr_state *state, const orr_change *change, orr_component component)
{
    ORR_EACH_INDEX (each, state->world.components[component]) {
        orr_index *index = orr_index_for(each, change->to);
        if (orr_index_takes_writes(index) && orr_table_is_among(change->from, index->rows)) {
            index->kind->update(index, change->location);
        }
    }
}

/* Tells the indexes that a row has moved to `location`: all of them, or those that `change` stays
 * in. */
static void relocate(orr_state *state, const orr_table *table, uint32_t location,
                     const orr_write_set *set, const orr_change *change)
{
    for (uint32_t at = 0; state->is_derived && at < table->indexed_count; at++) {
        ORR_EACH_INDEX (each, state->world.components[table->indexed[at]]) {
            orr_index *index = orr_index_for(each, table);
            if (index->kind->relocate != NULL &&
                (change == NULL || (orr_index_covers(index, change->from) &&
                                    !orr_change_adds(set, change, table->indexed[at])))) {
                index->kind->relocate(index, location);
            }
        }
    }
}

/* An entity that gains or loses its transform moves its children, whose own rows do not change. */
static void stamp_children(orr_world *world, orr_entity parent, uint64_t stamp)
{
    orr_column *transforms = &world->components[ORR_LOCAL_TRANSFORM]->values;
    ORR_EACH_CHILD (child, &world->links, orr_id_slot(parent)) {
        const uint32_t location = orr_slots_location(&world->slots, child);
        if (orr_column_find(transforms, location) != NULL) {
            orr_column_stamp(transforms, location, stamp);
        }
    }
}

static void relink(orr_world *world, const orr_write_set *set, const orr_change *change,
                   uint64_t stamp)
{
    const orr_staged *link = orr_change_staged(set, change, ORR_PARENT);
    if (orr_table_has(change->from, ORR_PARENT) &&
        (link != NULL || orr_change_drops(set, change, ORR_PARENT))) {
        orr_links_detach(&world->links, orr_id_slot(change->entity));
    }
    if (change->to != NULL && (orr_change_drops(set, change, ORR_LOCAL_TRANSFORM) ||
                               orr_change_adds(set, change, ORR_LOCAL_TRANSFORM))) {
        stamp_children(world, change->entity, stamp);
    }
    if (link != NULL) {
        orr_links_attach(&world->links, orr_id_slot(change->entity),
                         orr_id_slot(*(const orr_entity *)(link + 1)));
    }
}

ORR_INLINE void write_value(orr_column *column, uint32_t location, const void *value,
                            uint64_t stamp)
{
    orr_copy_value(orr_column_at(column, location), value, column->size);
    orr_column_stamp(column, location, stamp);
}

static ORR_NOINLINE void write_list(orr_world *world, orr_component_data *component,
                                    uint32_t location, orr_list list, bool is_new)
{
    const orr_column *fenced = orr_world_fenced(world, component);
    orr_world_put_list(world, component, &component->values, location, list, is_new);
    if (fenced != NULL) {
        orr_world_put_list(world, component, fenced, location, list, is_new);
    }
}

/* Empties the lists that a row is about to lose. */
static ORR_NOINLINE void drop_lists(orr_world *world, const orr_change *change)
{
    for (uint32_t at = 0; at < change->from->list_count; at++) {
        orr_component_data *component = world->components[change->from->lists[at]];
        if (change->to == NULL || !orr_table_has(change->to, component->record->id)) {
            write_list(world, component, change->location, orr_list_at(component->record->defaults),
                       false);
        }
    }
}

static void publish_change(orr_applier *applier, orr_state *state, const orr_write_set *set,
                           orr_change *change, uint64_t stamp)
{
    orr_world *world = &state->world;
    if (change->to != change->from) {
        ORR_VEC_PUSH(&applier->locations, change->location);
        if (ORR_UNLIKELY(change->from->list_count > 0)) {
            drop_lists(world, change);
        }
        if (change->to == NULL) {
            orr_world_erase(world, change->entity, change->location);
            return;
        }
        change->location = orr_world_move(world, change->location, change->to, stamp);
        relocate(state, change->to, change->location, set, change);
    }
    ORR_EACH_STAGED (staged, set, change) {
        orr_component_data *component = world->components[staged->component];
        orr_column *fenced = orr_world_fenced(world, component);
        if (ORR_UNLIKELY(component->record->item != NULL)) {
            write_list(world, component, change->location, orr_list_at(staged + 1),
                       !orr_table_has(change->from, staged->component));
        }
        write_value(&component->values, change->location, staged + 1, stamp);
        if (component->written.count < component->written.capacity) {
            ORR_VEC_PUSH(&component->written, change->entity);
        }
        if (fenced != NULL) {
            write_value(fenced, change->location, staged + 1, stamp);
        }
        if (!staged->added && is_indexed(state, staged->component)) {
            update_indexes(state, change, staged->component);
        }
    }
}

/* Appends `count` of a group's rows, from `first` on, to its table. */
static void append_rows(orr_world *world, const orr_spawn_group *spawned, size_t first,
                        size_t count, uint64_t stamp)
{
    orr_table *table = spawned->table;
    const size_t start = table->count;
    orr_world_append(world, table, orr_spawned_ids(spawned) + first, count, stamp);
    for (uint32_t at = 1; at <= table->component_count; at++) {
        const orr_column *column = table->columns[at];
        const orr_column *fenced =
            orr_world_fenced(world, world->components[table->components[at - 1]]);
        const void *values = orr_spawned_cell(spawned, at, first);
        orr_table_write(table, column, start * column->size, values, count * column->size);
        if (fenced != NULL) {
            orr_table_write(table, fenced, start * column->size, values, count * column->size);
        }
    }
}

/* A large group gives its pages back as the table takes its own. Lists and links are read again. */
static ORR_NOINLINE void move_rows(orr_world *world, const orr_spawn_group *spawned, uint64_t stamp)
{
    const orr_table *table = spawned->table;
    const size_t step = 1 + ORR_VACATE_STEP / (spawned->bytes / spawned->capacity);
    for (size_t done = 0; done < spawned->count;) {
        const size_t count = ORR_MIN(step, spawned->count - done);
        append_rows(world, spawned, done, count, stamp);
        done += count;
        for (uint32_t at = 1; at <= table->component_count; at++) {
            const orr_record *record = world->components[table->components[at - 1]]->record;
            if (record->item == NULL && record->id != ORR_PARENT) {
                orr_vacate(spawned->memory, orr_spawned_column(spawned, at), done * record->size);
            }
        }
    }
}

static void publish_spawned(orr_state *state, const orr_spawn_group *spawned, uint64_t stamp)
{
    orr_world *world = &state->world;
    orr_table *table = spawned->table;
    const size_t start = table->count;
    if (ORR_UNLIKELY(spawned->bytes >= ORR_VACATE_FROM)) {
        move_rows(world, spawned, stamp);
    } else {
        append_rows(world, spawned, 0, spawned->count, stamp);
    }
    for (uint32_t at = 0; at < table->list_count; at++) {
        const orr_list *lists = orr_spawned_values(spawned, table->lists[at]);
        for (size_t row = 0; row < spawned->count; row++) {
            write_list(world, world->components[table->lists[at]],
                       orr_table_location(table, start + row), lists[row], true);
        }
    }
    if (state->is_derived && orr_table_has(table, ORR_PARENT)) {
        const orr_entity *parents = orr_spawned_values(spawned, ORR_PARENT);
        for (size_t row = 0; row < spawned->count; row++) {
            orr_links_attach(&world->links, orr_id_slot(orr_spawned_ids(spawned)[row]),
                             orr_id_slot(parents[row]));
        }
    }
}

static void prefetch_row(const orr_world *world, uint32_t location)
{
    const orr_table *table = orr_world_table_at(world, location);
    for (uint32_t at = 0; at < table->column_count; at++) {
        const orr_column *column = table->columns[at];
        ORR_PREFETCH_WRITE(orr_pages_at(&column->pages, location, column->size));
    }
}

static void close_holes(orr_applier *applier, orr_state *state, const orr_write_set *set,
                        uint64_t stamp)
{
    orr_world *world = &state->world;
    const orr_vec32 *holes = &applier->locations;
    /* Finding a sparse page would cost about what the prefetch saves. */
    const size_t prefetched = world->directory.has_been_sparse || holes->count < PREFETCH_AHEAD
                                  ? 0
                                  : holes->count - PREFETCH_AHEAD;
    for (size_t at = 0; at < holes->count; at++) {
        if (at < prefetched) {
            prefetch_row(world, holes->items[at + PREFETCH_AHEAD]);
        }
        const uint32_t location = holes->items[at];
        if (orr_world_close_hole(world, location, stamp)) {
            relocate(state, orr_world_table_at(world, location), location, NULL, NULL);
        }
    }
    const orr_table *trimmed = NULL;
    for (size_t at = 0; holes->count > 0 && at < set->changes.count; at++) {
        if (set->changes.items[at].from != trimmed) {
            trimmed = set->changes.items[at].from;
            orr_table_trim(&world->directory, set->changes.items[at].from);
        }
    }
}

void orr_apply_publish(orr_applier *applier, orr_state *state, orr_write_set *set)
{
    orr_world *world = &state->world;
    const uint64_t stamp = orr_world_stamp(world);
    orr_index *const *indexes = applier->indexes.items;
    /* Links first, while each child that must be stamped is still in its old row. */
    if (state->is_derived && (set->effects & ORR_WRITES_ROWS)) {
        for (size_t at = 0; at < set->changes.count; at++) {
            relink(world, set, &set->changes.items[at], stamp);
        }
        world->poses_stale |= (set->effects & ORR_WRITES_POSES) != 0;
    }
    /* Rows leave their indexes before they move, since a move drops the side columns of what is
     * lost. */
    for (size_t at = 0; at < applier->indexes.count; at++) {
        if (indexes[at]->work.removals > 0) {
            leave_index(applier, set, indexes[at]);
        }
    }
    for (size_t at = 0; at < set->changes.count; at++) {
        if (at + PREFETCH_AHEAD < set->changes.count) {
            const orr_change *ahead = &set->changes.items[at + PREFETCH_AHEAD];
            ORR_PREFETCH_WRITE(orr_world_ids_at(world, ahead->location));
            orr_slots_prefetch(&world->slots, ahead->entity);
        }
        publish_change(applier, state, set, &set->changes.items[at], stamp);
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        if (set->spawned.items[group].count > 0) {
            publish_spawned(state, &set->spawned.items[group], stamp);
        }
    }
    /* All of a component's new rows enter at once, so that a tree can bulk load them. */
    for (size_t at = 0; at < applier->indexes.count; at++) {
        if (indexes[at]->work.inserts > 0) {
            enter_index(applier, set, indexes[at]);
        }
    }
    /* Last, because closing a hole moves another row, and every step above names rows by location.
     */
    close_holes(applier, state, set, stamp);
    ORR_VEC_RECYCLE(&applier->locations, KEPT_BYTES);
    ORR_VEC_RECYCLE(&applier->ranges, KEPT_BYTES);
}

void orr_applier_trim(orr_applier *applier)
{
    ORR_VEC_FREE(&applier->tables);
    ORR_VEC_FREE(&applier->locations);
    ORR_VEC_FREE(&applier->ranges);
}

void orr_applier_free(orr_applier *applier)
{
    orr_applier_trim(applier);
    ORR_VEC_FREE(&applier->indexes);
}
