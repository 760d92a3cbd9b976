#include "tests/support/plain_copy.h"

#include <stdlib.h>
#include <xxhash.h>

typedef struct plain_value {
    bool is_there;
    uint64_t digest;
} plain_value;

typedef struct plain_row {
    orr_entity entity;
    bool is_disabled;
    uint64_t lost_in; /* The poll in which it last lost a component. */
    plain_value values[PLAIN_COMPONENTS];
} plain_row;

void plain_copy_start(plain_copy *copy, orr_db *db, orr_subscriber_desc desc)
{
    *copy = (plain_copy){.db = db, .desc = desc};
    EXPECT(desc.component_count <= PLAIN_COMPONENTS);
    for (size_t at = 0; at < desc.component_count; at++) {
        copy->components[at] = desc.components[at];
    }
    copy->desc.struct_size = sizeof desc;
    EXPECT_OK(orr_subscriber_create(db, &copy->desc, &copy->subscriber));
}

void plain_copy_end(plain_copy *copy)
{
    orr_subscriber_destroy(copy->subscriber);
    free(copy->rows);
}

static orr_component_desc describe(orr_db *db, orr_component component)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    EXPECT_OK(orr_component_describe(db, component, &desc));
    return desc;
}

static uint64_t digest_of(const orr_component_desc *desc, const void *value)
{
    EXPECT((value == NULL) == (desc->size == 0) && (uintptr_t)value % 8 == 0);
    if (desc->list == 0 || value == NULL) {
        return XXH3_64bits(value, desc->size);
    }
    const orr_list *list = value;
    EXPECT(list->count == 0 || list->item_size == desc->size);
    return XXH3_64bits(list->items, (size_t)list->count * desc->size);
}

static plain_row *row_of(plain_copy *copy, orr_entity entity)
{
    const size_t slot = ORR_SLOT_OF(entity);
    if (slot >= copy->row_count) {
        plain_row *rows = realloc(copy->rows, (2 * slot + 1) * sizeof *rows);
        EXPECT(rows != NULL);
        memset(rows + copy->row_count, 0, (2 * slot + 1 - copy->row_count) * sizeof *rows);
        copy->rows = rows;
        copy->row_count = 2 * slot + 1;
    }
    return &copy->rows[slot];
}

static bool has_any(const plain_row *row)
{
    bool has = false;
    for (size_t at = 0; at < PLAIN_COMPONENTS; at++) {
        has |= row->values[at].is_there;
    }
    return has;
}

static void apply_to_value(plain_copy *copy, const orr_change_event *event, uint64_t poll)
{
    const orr_component_desc desc = describe(copy->db, event->component);
    plain_row *row = row_of(copy, event->entity);
    size_t at = 0;
    while (copy->components[at] != event->component) {
        EXPECT(++at < copy->desc.component_count);
    }
    if (!(copy->desc.flags & ORR_EVERY_ENTITY) && !has_any(row)) {
        row->entity = event->entity;
    }
    plain_value *value = &row->values[at];
    EXPECT(row->entity == event->entity && value->is_there == (event->kind != ORR_CHANGE_ADD));
    EXPECT(value->is_there ? value->digest == digest_of(&desc, event->before)
                           : event->before == NULL);
    const plain_value old = *value;
    value->is_there = event->kind != ORR_CHANGE_REMOVE;
    value->digest = value->is_there ? digest_of(&desc, event->after) : 0;
    EXPECT(value->is_there || event->after == NULL);
    EXPECT(old.is_there != value->is_there || old.digest != value->digest);
    row->lost_in = value->is_there ? row->lost_in : poll;
    copy->digest += value->digest;
}

static void apply_to_entity(plain_copy *copy, const orr_change_event *event, uint64_t poll)
{
    plain_row *row = row_of(copy, event->entity);
    const bool has_every_entity = copy->desc.flags & ORR_EVERY_ENTITY;
    EXPECT(event->before == NULL && event->after == NULL);
    EXPECT(row->entity == (event->kind == ORR_CHANGE_SPAWN ? ORR_NONE : event->entity));
    EXPECT(has_every_entity || (event->kind == ORR_CHANGE_DESTROY && row->lost_in == poll));
    if (event->kind == ORR_CHANGE_SPAWN || event->kind == ORR_CHANGE_DESTROY) {
        EXPECT(!has_any(row));
        *row = (plain_row){.entity = event->kind == ORR_CHANGE_SPAWN ? event->entity : ORR_NONE};
    } else {
        EXPECT(event->kind == (row->is_disabled ? ORR_CHANGE_ENABLE : ORR_CHANGE_DISABLE));
        row->is_disabled = !row->is_disabled;
    }
}

static int rank_of(const orr_change_event *event)
{
    return event->kind == ORR_CHANGE_REMOVE    ? 0
           : event->kind == ORR_CHANGE_DESTROY ? 1
           : event->component == 0             ? 2
                                               : 3;
}

orr_status plain_copy_try_poll(plain_copy *copy, orr_change_events *events)
{
    *events = ORR_INIT(orr_change_events);
    const orr_status status = orr_subscriber_poll(copy->subscriber, events);
    if (events->resynchronise) {
        copy->restarts++;
        free(copy->rows);
        copy->rows = NULL;
        copy->row_count = 0;
    }
    for (size_t at = 0; at < events->count; at++) {
        const orr_change_event *event = &events->events[at];
        EXPECT(event->kind < PLAIN_KINDS && (at == 0 || rank_of(event - 1) <= rank_of(event)));
        copy->counts[event->kind]++;
        copy->digest =
            XXH3_64bits_withSeed(event, offsetof(orr_change_event, before), copy->digest);
        (event->component != 0 ? apply_to_value : apply_to_entity)(copy, event, events->tick);
    }
    return status;
}

orr_change_events plain_copy_poll(plain_copy *copy)
{
    orr_change_events events;
    EXPECT_OK(plain_copy_try_poll(copy, &events));
    return events;
}

/* Gives how many entities have the component, or for no component, how many there are. */
static size_t expect_column(const plain_copy *copy, size_t at)
{
    const bool is_entity = at == copy->desc.component_count;
    const orr_component_desc desc =
        is_entity ? ORR_INIT(orr_component_desc) : describe(copy->db, copy->components[at]);
    const size_t size = desc.list != 0 ? sizeof(orr_list) : desc.size;
    orr_query *query;
    orr_batch *batch;
    size_t count = 0;
    EXPECT_OK(orr_query_create(
        copy->db,
        &ORR_INIT(orr_query_desc, .flags = ORR_WITH_DISABLED,
                  .terms = &(orr_term){is_entity ? 0 : copy->components[at], ORR_READ},
                  .term_count = !is_entity),
        &query));
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
        for (size_t row = 0; row < orr_batch_count(batch); row++, count++) {
            const orr_entity entity = orr_batch_entities(batch)[row];
            EXPECT(ORR_SLOT_OF(entity) < copy->row_count);
            const plain_row *held = &copy->rows[ORR_SLOT_OF(entity)];
            EXPECT(held->entity == entity);
            if (is_entity) {
                uint32_t disabled;
                EXPECT_OK(orr_disabled_of(orr_batch_txn(batch), entity, &disabled));
                EXPECT_EQ(held->is_disabled, disabled != 0);
                continue;
            }
            uint64_t value[16];
            EXPECT(size <= sizeof value && held->values[at].is_there);
            if (size > 0) {
                memcpy(value, (const uint8_t *)orr_batch_read(batch, 0) + row * size, size);
                EXPECT(held->values[at].digest == digest_of(&desc, value));
            }
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
    return count;
}

void plain_copy_expect(const plain_copy *copy)
{
    const size_t count = copy->desc.component_count;
    for (size_t at = 0; at < count + ((copy->desc.flags & ORR_EVERY_ENTITY) != 0); at++) {
        size_t held = 0;
        for (size_t slot = 0; slot < copy->row_count; slot++) {
            held += at < count ? copy->rows[slot].values[at].is_there
                               : copy->rows[slot].entity != ORR_NONE;
        }
        EXPECT_EQ(expect_column(copy, at), held);
    }
}
