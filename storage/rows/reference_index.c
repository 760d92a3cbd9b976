#include "storage/rows/reference_index.h"

#include <inttypes.h>

enum { KEY_WIDTH = sizeof(orr_entity), ENTRY_WIDTH = 2 * KEY_WIDTH, REPEAT_WIDTH = 3 * KEY_WIDTH };

typedef struct reference_index {
    orr_field_index keyed;
    /* Where a row names an entity n times, its entry followed by each of 1 to n - 1. */
    orr_btree repeats;
    orr_key_spec key;
    const orr_world *world;
} reference_index;

static void make_entry(orr_entity target, orr_entity referrer, uint8_t *entry)
{
    orr_key_entry_set_entity(entry, 0, target);
    orr_key_entry_set_entity(entry, KEY_WIDTH, referrer);
}

void orr_reference_bound(orr_entity target, bool is_last, uint8_t entry[ENTRY_WIDTH])
{
    make_entry(target, is_last ? UINT64_MAX : 0, entry);
}

static bool is_dead(const orr_world *world, orr_entity target)
{
    return target != ORR_NONE && orr_world_find(world, target) == ORR_NO_LOCATION;
}

static orr_references references_of(const orr_index *base, const void *value)
{
    return orr_references_in(base->record, base->field, orr_items_of(base->record, value));
}

static orr_references indexed_at(const orr_field_index *index, uint32_t location)
{
    const void *copy = orr_column_at(index->keys, location);
    const uint32_t count = index->base.field->count;
    return index->base.record->item != NULL ? references_of(&index->base, copy)
                                            : (orr_references){copy, count, sizeof(orr_entity), 1};
}

/* How many references at each end two values have in common. */
typedef struct common_ends {
    size_t front;
    size_t back;
} common_ends;

static common_ends find_common(const orr_references *a, const orr_references *b)
{
    const size_t shorter = ORR_MIN(a->count, b->count);
    common_ends ends = {a->first == b->first ? shorter : 0, 0};
    while (ends.front < shorter &&
           orr_reference_at(a, ends.front) == orr_reference_at(b, ends.front)) {
        ends.front++;
    }
    while (ends.front + ends.back < shorter && orr_reference_at(a, a->count - 1 - ends.back) ==
                                                   orr_reference_at(b, b->count - 1 - ends.back)) {
        ends.back++;
    }
    return ends;
}

static bool are_different(orr_references a, orr_references b)
{
    return a.count != b.count || find_common(&a, &b).front < a.count;
}

/* A set of entries, and their repeats. */
typedef struct entry_trees {
    orr_btree *entries;
    orr_btree *repeats;
} entry_trees;

/* How many times beyond the first a row names an entity. `entry` has room for a repeat's. */
static uint64_t count_repeats(entry_trees trees, uint8_t *entry)
{
    orr_key_entry_set_entity(entry, ENTRY_WIDTH, UINT64_MAX);
    const uint8_t *last = orr_btree_seek_back(trees.repeats, entry).key;
    return last != NULL && memcmp(last, entry, ENTRY_WIDTH) == 0
               ? orr_key_entry_entity(last, ENTRY_WIDTH)
               : 0;
}

static void add_entry(entry_trees trees, orr_entity target, orr_entity referrer)
{
    uint8_t entry[REPEAT_WIDTH];
    make_entry(target, referrer, entry);
    if (target != ORR_NONE && !orr_btree_insert(trees.entries, entry)) {
        orr_key_entry_set_entity(entry, ENTRY_WIDTH, count_repeats(trees, entry) + 1);
        orr_btree_insert(trees.repeats, entry);
    }
}

static void remove_entry(entry_trees trees, orr_entity target, orr_entity referrer)
{
    uint8_t entry[REPEAT_WIDTH];
    if (target == ORR_NONE) {
        return;
    }
    make_entry(target, referrer, entry);
    const uint64_t repeats = count_repeats(trees, entry);
    orr_key_entry_set_entity(entry, ENTRY_WIDTH, repeats);
    const bool was_there = orr_btree_remove(repeats > 0 ? trees.repeats : trees.entries, entry);
    ORR_ASSERT(was_there);
}

static size_t count_gained(const orr_references *now, common_ends ends)
{
    size_t count = 0;
    for (size_t at = ends.front; at < now->count - ends.back; at++) {
        count += orr_reference_at(now, at) != ORR_NONE;
    }
    return count;
}

static orr_status reserve_entries(entry_trees trees, const orr_index *base, size_t inserts)
{
    const bool can_repeat = base->record->item != NULL || base->field->count > 1;
    ORR_TRY(orr_btree_reserve(trees.entries, inserts));
    return orr_btree_reserve(trees.repeats, can_repeat ? inserts : 0);
}

/* There is room for what is gained. */
static void change_entries(entry_trees trees, orr_entity referrer, const orr_references *old,
                           const orr_references *now, common_ends ends)
{
    for (size_t at = ends.front; at < old->count - ends.back; at++) {
        remove_entry(trees, orr_reference_at(old, at), referrer);
    }
    for (size_t at = ends.front; at < now->count - ends.back; at++) {
        add_entry(trees, orr_reference_at(now, at), referrer);
    }
}

static entry_trees trees_of(reference_index *index)
{
    return (entry_trees){&index->keyed.entries, &index->repeats};
}

/* Takes a row from the entries that it has, if any, to those of `value`, which may be NULL. */
static void change_row(reference_index *index, uint32_t location, bool has_entries,
                       const void *value)
{
    const orr_index *base = &index->keyed.base;
    const orr_entity referrer = orr_entity_at(orr_column_at(index->keyed.ids, location));
    const orr_references old =
        has_entries ? indexed_at(&index->keyed, location) : (orr_references){0};
    const orr_references now = value != NULL ? references_of(base, value) : (orr_references){0};
    change_entries(trees_of(index), referrer, &old, &now, find_common(&old, &now));
    index->keyed.changes++;

    void *copy = orr_column_at(index->keyed.keys, location);
    if (base->record->item != NULL) {
        orr_block_retain(value != NULL ? orr_list_at(value).items : NULL);
        orr_block_release(has_entries ? orr_list_at(copy).items : NULL);
    }
    const void *kept = base->record->item != NULL ? value : now.first;
    if (kept != NULL) {
        memcpy(copy, kept, index->keyed.keys->size);
    }
}

/* The shared index */

static void destroy(orr_index *base)
{
    orr_btree_clear(&((reference_index *)base)->keyed.entries);
    orr_btree_clear(&((reference_index *)base)->repeats);
}

static bool differs(const orr_index *base, const void *a, const void *b)
{
    return are_different(references_of(base, a), references_of(base, b));
}

static size_t count_arrivals(const orr_index *base, uint32_t location, const void *value)
{
    const orr_references now = references_of(base, value);
    const orr_references old = location != ORR_NO_LOCATION
                                   ? indexed_at((const orr_field_index *)base, location)
                                   : (orr_references){0};
    return count_gained(&now, find_common(&old, &now));
}

static orr_status reserve(orr_index *base, size_t inserts, size_t updates)
{
    (void)updates;
    return reserve_entries(trees_of((reference_index *)base), base, inserts);
}

static void trim(reference_index *index)
{
    orr_btree_trim(&index->keyed.entries);
    orr_btree_trim(&index->repeats);
}

static void remove_rows(orr_index *base, const orr_vec32 *rows)
{
    for (size_t at = 0; at < rows->count; at++) {
        change_row((reference_index *)base, rows->items[at], true, NULL);
    }
}

static void update(orr_index *base, uint32_t location)
{
    change_row((reference_index *)base, location, true, orr_column_at(base->values, location));
}

static void insert_rows(orr_index *base, const orr_row_ranges *rows)
{
    for (size_t at = 0; at < rows->count; at++) {
        const orr_row_range range = rows->items[at];
        for (uint32_t location = range.first; location < range.first + range.count; location++) {
            change_row((reference_index *)base, location, false,
                       orr_column_at(base->values, location));
        }
    }
    trim((reference_index *)base);
}

/* A list counts whenever it is another, so that the index lets go of the old one. */
bool orr_reference_index_is_stale(const orr_field_index *index, uint32_t location)
{
    const uint8_t *value = orr_column_at(index->base.values, location);
    return orr_value_differs(index->base.record->item != NULL ? value
                                                              : value + index->base.field->offset,
                             orr_column_at(index->keys, location), index->keys->size);
}

bool orr_reference_index_gains_dead(const orr_field_index *index, uint32_t location)
{
    const orr_world *world = ((const reference_index *)index)->world;
    const orr_references old = indexed_at(index, location);
    const orr_references now =
        references_of(&index->base, orr_column_at(index->base.values, location));
    const common_ends ends = find_common(&old, &now);
    bool has_dead = false;
    for (size_t at = ends.front; !has_dead && at < now.count - ends.back; at++) {
        has_dead = is_dead(world, orr_reference_at(&now, at));
    }
    return has_dead;
}

static orr_status follow_row(orr_index *base, uint32_t location, bool has_entries)
{
    const void *value = orr_column_at(base->values, location);
    ORR_TRY(
        reserve(base, count_arrivals(base, has_entries ? location : ORR_NO_LOCATION, value), 0));
    change_row((reference_index *)base, location, has_entries, value);
    return ORR_OK;
}

orr_status orr_reference_index_follow(orr_field_index *index, uint32_t location)
{
    return orr_reference_index_is_stale(index, location) ? follow_row(&index->base, location, true)
                                                         : ORR_OK;
}

static orr_status follow_rows(orr_index *base, const orr_row_ranges *rows, bool have_entries)
{
    for (size_t at = 0; at < rows->count; at++) {
        const orr_row_range range = rows->items[at];
        for (uint32_t location = range.first; location < range.first + range.count; location++) {
            ORR_TRY(have_entries ? orr_reference_index_follow((orr_field_index *)base, location)
                                 : follow_row(base, location, false));
        }
    }
    trim((reference_index *)base);
    return ORR_OK;
}

static orr_status refresh(orr_index *base, const orr_row_ranges *rows, const orr_logger *logger,
                          orr_fence_stats *stats)
{
    (void)logger, (void)stats;
    return follow_rows(base, rows, true);
}

/* It is built only once, so no row has a list to let go of. */
static orr_status rebuild(orr_index *base, const orr_row_ranges *rows)
{
    ORR_ASSERT(((orr_field_index *)base)->changes == 0);
    return follow_rows(base, rows, false);
}

static size_t shrink(orr_index *base)
{
    trim((reference_index *)base);
    return 0;
}

static orr_status validate_row(const reference_index *index, uint32_t location, size_t *count)
{
    const orr_index *base = &index->keyed.base;
    const orr_entity referrer = orr_entity_at(orr_column_at(index->keyed.ids, location));
    const orr_references indexed = indexed_at(&index->keyed, location);
    const bool must_be_current = base->follows == ORR_FOLLOWS_COMMITS;
    bool is_right = !must_be_current || !orr_reference_index_is_stale(&index->keyed, location);
    for (size_t at = 0; at < indexed.count; at++) {
        const orr_entity target = orr_reference_at(&indexed, at);
        uint8_t entry[ENTRY_WIDTH];
        make_entry(target, referrer, entry);
        *count += target != ORR_NONE;
        is_right &= target == ORR_NONE || orr_btree_contains(&index->keyed.entries, entry);
        if (must_be_current && is_dead(index->world, target)) {
            return ORR_FAIL(ORR_CORRUPT,
                            "%s.%s of entity %" PRIu64 " refers to %" PRIu64 ", which is dead",
                            base->record->name, base->field->name, referrer, target);
        }
    }
    return is_right ? ORR_OK
                    : ORR_FAIL(ORR_CORRUPT, "the references by %s.%s lack those of %" PRIu64,
                               base->record->name, base->field->name, referrer);
}

static orr_status validate(const orr_index *base, const orr_row_ranges *rows,
                           const orr_problem_sink *problems)
{
    (void)problems;
    const reference_index *index = (const reference_index *)base;
    size_t count = 0;
    ORR_TRY(orr_btree_validate(&index->keyed.entries));
    ORR_TRY(orr_btree_validate(&index->repeats));
    for (size_t at = 0; at < rows->count; at++) {
        for (uint32_t row = 0; row < rows->items[at].count; row++) {
            ORR_TRY(validate_row(index, rows->items[at].first + row, &count));
        }
    }
    if (count != index->keyed.entries.count + index->repeats.count) {
        return ORR_FAIL(ORR_CORRUPT, "%s.%s has %zu references, and its index has others",
                        base->record->name, base->field->name, count);
    }
    return ORR_OK;
}

/* Private entries. An entity's note is where its run starts in `targets`: the run's room, its
 * count, and then the targets as its value lists them. */

typedef struct private_references {
    orr_btree entries; /* First, for orr_private_keys(). */
    orr_btree repeats;
    orr_vec64 targets;
} private_references;

enum { RUN_ROOM = -2, RUN_COUNT = -1 };

static orr_status create_private(orr_heap *heap, const orr_index *base, void **entries)
{
    (void)base;
    private_references *made = ORR_NEW(heap, private_references);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    orr_btree_init(&made->entries, heap, ENTRY_WIDTH);
    orr_btree_init(&made->repeats, heap, REPEAT_WIDTH);
    *entries = made;
    return ORR_OK;
}

static void remove_private(void *entries, orr_entity entity, uint64_t start)
{
    private_references *own = entries;
    for (uint64_t *run = start != 0 ? own->targets.items + start : NULL;
         run != NULL && run[RUN_COUNT] > 0;) {
        remove_entry((entry_trees){&own->entries, &own->repeats}, run[--run[RUN_COUNT]], entity);
    }
}

/* Moves an entity's run to where it has room for `count`, if it lacks that. */
static orr_status make_run(private_references *own, size_t count, uint64_t *start)
{
    if (*start != 0 && own->targets.items[*start - 2] >= count) {
        return ORR_OK;
    }
    const size_t room = *start != 0 ? 2 * count : count;
    const size_t moved = own->targets.count + 2;
    ORR_TRY(ORR_VEC_EXTEND(own->entries.heap, &own->targets, moved + room));
    uint64_t *run = own->targets.items + moved;
    if (*start != 0) {
        const uint64_t *old = own->targets.items + *start;
        memcpy(run + RUN_COUNT, old + RUN_COUNT, (old[RUN_COUNT] + 1) * sizeof *old);
    }
    run[RUN_ROOM] = room;
    *start = moved;
    return ORR_OK;
}

static orr_status put_private(void *entries, const orr_index *base, orr_entity entity,
                              orr_entry_source source, uint64_t *start)
{
    private_references *own = entries;
    const orr_references now = source.value != NULL
                                   ? references_of(base, source.value)
                                   : indexed_at((const orr_field_index *)base, source.location);
    ORR_TRY(make_run(own, now.count, start));
    uint64_t *run = own->targets.items + *start;
    const orr_references old = {(const uint8_t *)run, run[RUN_COUNT], sizeof *run, 1};
    const entry_trees trees = {&own->entries, &own->repeats};
    const common_ends ends = find_common(&old, &now);
    ORR_TRY(reserve_entries(trees, base, count_gained(&now, ends)));
    change_entries(trees, entity, &old, &now, ends);
    memmove(run + now.count - ends.back, run + old.count - ends.back,
            old.count != now.count ? ends.back * sizeof *run : 0);
    for (size_t at = ends.front; at < now.count - ends.back; at++) {
        run[at] = orr_reference_at(&now, at);
    }
    run[RUN_COUNT] = now.count;
    return ORR_OK;
}

static void destroy_private(void *entries)
{
    private_references *own = entries;
    orr_btree_clear(&own->entries);
    orr_btree_clear(&own->repeats);
    ORR_VEC_FREE(&own->targets);
    orr_free(own);
}

static const orr_index_kind reference_index_kind = {
    .destroy = destroy,
    .differs = differs,
    .count_arrivals = count_arrivals,
    .reserve = reserve,
    .remove = remove_rows,
    .update = update,
    .insert = insert_rows,
    .refresh = refresh,
    .rebuild = rebuild,
    .shrink = shrink,
    .validate = validate,
    .private_entries = {create_private, put_private, remove_private, destroy_private},
};

orr_status orr_reference_index_add(orr_world *world, orr_component_data *component,
                                   const orr_field *field)
{
    const orr_record *record = component->record;
    const orr_index head = {.kind = &reference_index_kind,
                            .field = field,
                            .follows = record->storage == ORR_VERSIONED ? ORR_FOLLOWS_COMMITS
                                                                        : ORR_FOLLOWS_DESTROYS};
    reference_index *index = orr_component_add_index(world->heap, component, head, sizeof *index);
    if (index == NULL) {
        return ORR_NO_MEMORY;
    }
    index->key = (orr_key_spec){field->name, ORR_INDEX_ORDERED, .width = KEY_WIDTH};
    index->keyed.base.key = &index->key;
    index->keyed.ids = &world->ids;
    index->world = world;
    orr_btree_init(&index->keyed.entries, world->heap, ENTRY_WIDTH);
    orr_btree_init(&index->repeats, world->heap, REPEAT_WIDTH);
    index->keyed.keys = orr_component_add_side(world->heap, component,
                                               record->item != NULL ? record->size : field->size);
    return index->keyed.keys != NULL ? ORR_OK : ORR_NO_MEMORY;
}

/* Dead references */

/* Counts them, and clears them if asked. */
static size_t find_dead(const orr_world *world, const orr_record *record, const void *value,
                        bool clears)
{
    size_t dead = 0;
    for (uint32_t rule = 0; rule < record->rule_count; rule++) {
        const orr_references all =
            orr_references_in(record, record->ruled[rule], orr_items_of(record, value));
        for (size_t at = 0; at < all.count; at++) {
            if (is_dead(world, orr_reference_at(&all, at))) {
                memset((uint8_t *)orr_reference_address(&all, at), 0,
                       clears ? sizeof(orr_entity) : 0);
                dead++;
            }
        }
    }
    return dead;
}

bool orr_value_dangles(const orr_world *world, const orr_record *record, const void *value)
{
    return find_dead(world, record, value, false) > 0;
}

orr_status orr_value_clear_dead(const orr_world *world, const orr_record *record, void *value)
{
    ORR_TRY(record->item != NULL ? orr_list_unshare(world->lists, record, value) : ORR_OK);
    find_dead(world, record, value, true);
    return ORR_OK;
}
