#include "engine/events/backlog.h"

/* What an entry is about, if not a component. */
enum { EXISTENCE = 0, DISABLED = ORR_MAX_COMPONENTS + 1 };

/* Something that an entity had or lacked at first, and has or lacks now. */
typedef struct orr_backlog_entry {
    orr_entity entity;
    uint32_t about;
    bool had, has;
    size_t earlier; /* The entity's entry before this one, plus one. */
    size_t before;  /* These two are offsets in the values. */
    size_t after;
    size_t after_room;
} backlog_entry;

static bool gains(uint32_t kind)
{
    return kind == ORR_CHANGE_ADD || kind == ORR_CHANGE_SPAWN || kind == ORR_CHANGE_DISABLE;
}

static orr_status store(orr_heap *heap, orr_backlog *backlog, const orr_record *record,
                        const void *value, size_t *offset)
{
    const size_t size = orr_diff_value_size(record, value);
    ORR_TRY(ORR_VEC_RESERVE(heap, &backlog->values, size));
    *offset = backlog->values.count;
    orr_diff_copy_value(record, backlog->values.items + *offset, value);
    backlog->values.count += size;
    return ORR_OK;
}

static orr_status find_entry(orr_heap *heap, orr_backlog *backlog, const orr_record *record,
                             const orr_change_event *event, backlog_entry **found)
{
    const bool is_flip = event->kind == ORR_CHANGE_DISABLE || event->kind == ORR_CHANGE_ENABLE;
    const uint32_t about = is_flip ? DISABLED : event->component;
    ORR_TRY(orr_map_reserve(heap, &backlog->by_entity, 1));
    uint64_t *newest = orr_map_put(&backlog->by_entity, event->entity);
    for (size_t number = *newest; number != 0; number = (*found)->earlier) {
        *found = &backlog->entries.items[number - 1];
        if ((*found)->about == about) {
            return ORR_OK;
        }
    }
    backlog_entry entry = {event->entity, about, .had = !gains(event->kind), .earlier = *newest};
    ORR_TRY(event->before != NULL ? store(heap, backlog, record, event->before, &entry.before)
                                  : ORR_OK);
    ORR_TRY(ORR_VEC_APPEND(heap, &backlog->entries, entry));
    *newest = backlog->entries.count;
    *found = &backlog->entries.items[*newest - 1];
    return ORR_OK;
}

static orr_status add_event(orr_heap *heap, orr_backlog *backlog, const orr_record *record,
                            const orr_change_event *event)
{
    backlog_entry *entry;
    ORR_TRY(find_entry(heap, backlog, record, event, &entry));
    entry->has = gains(event->kind) || event->kind == ORR_CHANGE_SET;
    if (event->after == NULL) {
        return ORR_OK;
    }
    const size_t size = orr_diff_value_size(record, event->after);
    if (size > entry->after_room) {
        /* Twice the room, so that a list which keeps growing leaves little behind. */
        entry->after_room = ORR_MAX(size, 2 * entry->after_room);
        ORR_TRY(ORR_VEC_RESERVE(heap, &backlog->values, entry->after_room));
        entry->after = backlog->values.count;
        backlog->values.count += entry->after_room;
    }
    orr_diff_copy_value(record, backlog->values.items + entry->after, event->after);
    return ORR_OK;
}

orr_status orr_backlog_add(orr_heap *heap, orr_backlog *backlog, const orr_schema *schema,
                           const orr_diff *diff, uint64_t max_bytes)
{
    for (size_t at = 0; at < diff->events.count; at++) {
        const orr_change_event *event = &diff->events.items[at];
        ORR_TRY(add_event(heap, backlog, schema->components[event->component], event));
        if (backlog->entries.count * sizeof(backlog_entry) + backlog->values.count +
                backlog->by_entity.capacity * sizeof(orr_map_slot) >
            max_bytes) {
            return ORR_LIMIT;
        }
    }
    return ORR_OK;
}

/* Whether any of an entity's entries passes a test. */
static bool any_entry(const orr_backlog *backlog, orr_entity entity,
                      bool (*test)(const backlog_entry *entry))
{
    const uint64_t *newest = orr_map_find(&backlog->by_entity, entity);
    size_t number = newest != NULL ? *newest : 0;
    while (number != 0 && !test(&backlog->entries.items[number - 1])) {
        number = backlog->entries.items[number - 1].earlier;
    }
    return number != 0;
}

static bool had_component(const backlog_entry *entry)
{
    return entry->had && entry->about != EXISTENCE && entry->about != DISABLED;
}

static bool is_destroy(const backlog_entry *entry)
{
    return entry->about == EXISTENCE && !entry->has;
}

/* Its `kind` is 0 if nothing is left to tell. */
static orr_change_event event_of_entity(const orr_backlog *backlog, const backlog_entry *entry,
                                        bool has_every_entity)
{
    orr_change_event event = {.entity = entry->entity};
    if (entry->had == entry->has) {
        return event;
    }
    if (entry->about == DISABLED) {
        const uint32_t kind = entry->has ? ORR_CHANGE_DISABLE : ORR_CHANGE_ENABLE;
        event.kind = any_entry(backlog, entry->entity, is_destroy) ? 0 : kind;
    } else if (has_every_entity || any_entry(backlog, entry->entity, had_component)) {
        event.kind = entry->has ? ORR_CHANGE_SPAWN : ORR_CHANGE_DESTROY;
    }
    return event;
}

static const void *value_at(orr_backlog *backlog, const orr_record *record, bool has, size_t offset)
{
    if (!has || record->size == 0) {
        return NULL;
    }
    orr_diff_mend_value(record, backlog->values.items + offset);
    return backlog->values.items + offset;
}

/* Likewise. */
static orr_change_event event_of_value(orr_backlog *backlog, const backlog_entry *entry,
                                       const orr_record *record)
{
    orr_change_event event = {entry->entity, entry->about, 0,
                              value_at(backlog, record, entry->had, entry->before),
                              value_at(backlog, record, entry->has, entry->after)};
    if (entry->had != entry->has) {
        event.kind = entry->has ? ORR_CHANGE_ADD : ORR_CHANGE_REMOVE;
    } else if (entry->has && !orr_values_are_equal(record, event.before, event.after)) {
        event.kind = ORR_CHANGE_SET;
    }
    return event;
}

/* Where each kind comes in a poll. Kind 0 is last, and is cut off. */
enum { RANKS = 6 };
static const uint8_t ranks[] = {[0] = 5,
                                [ORR_CHANGE_REMOVE] = 0,
                                [ORR_CHANGE_DESTROY] = 1,
                                [ORR_CHANGE_SPAWN] = 2,
                                [ORR_CHANGE_DISABLE] = 3,
                                [ORR_CHANGE_ENABLE] = 3,
                                [ORR_CHANGE_ADD] = 4,
                                [ORR_CHANGE_SET] = 4};

orr_status orr_backlog_take(orr_heap *heap, orr_backlog *backlog, const orr_schema *schema,
                            bool has_every_entity, orr_diff *diff)
{
    const size_t count = backlog->entries.count;
    size_t next[RANKS + 1] = {0};
    ORR_TRY(ORR_VEC_RESERVE(heap, &diff->events, 2 * count));
    orr_change_event *unsorted = diff->events.items + count;
    for (size_t at = 0; at < count; at++) {
        const backlog_entry *entry = &backlog->entries.items[at];
        unsorted[at] = entry->about == EXISTENCE || entry->about == DISABLED
                           ? event_of_entity(backlog, entry, has_every_entity)
                           : event_of_value(backlog, entry, schema->components[entry->about]);
        next[ranks[unsorted[at].kind] + 1]++;
    }
    for (size_t rank = 0; rank < RANKS; rank++) {
        next[rank + 1] += next[rank];
    }
    diff->events.count = next[ranks[0]];
    for (size_t at = 0; at < count; at++) {
        diff->events.items[next[ranks[unsorted[at].kind]]++] = unsorted[at];
    }
    const orr_bytes unused = diff->values;
    diff->values = backlog->values;
    backlog->values = unused;
    return ORR_OK;
}

void orr_backlog_free(orr_backlog *backlog)
{
    ORR_VEC_FREE(&backlog->entries);
    ORR_VEC_FREE(&backlog->values);
    orr_map_free(&backlog->by_entity);
}
