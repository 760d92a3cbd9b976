/* A transaction's short cut for reading by id, while what it sees is just what the world holds.
 *
 * It is a copy of where the slots and a few columns are, made by a read that passed every check.
 * It is good only while the transaction's pass to the latch stays valid, since nothing in the world
 * has changed for that long. The transaction forgets it when it takes the latch without the pass,
 * when it stages, and when it ends. */
#ifndef ORR_TXN_PLAIN_READS_H
#define ORR_TXN_PLAIN_READS_H

#include "storage/rows/world.h"

enum { ORR_PLAIN_COLUMNS = 16 };

/* Zeroed, it knows nothing. The arrays are by component, modulo their length. */
typedef struct orr_plain_reads {
    size_t slot_count; /* 0 once it is forgotten. */
    const orr_slot *slots;
    orr_component components[ORR_PLAIN_COLUMNS];
    size_t sizes[ORR_PLAIN_COLUMNS];
    size_t page_counts[ORR_PLAIN_COLUMNS];
    uint8_t *const *pages[ORR_PLAIN_COLUMNS];
    const orr_world *world; /* For what is sparse, and so in none of those. */
} orr_plain_reads;

static inline void orr_plain_forget(orr_plain_reads *plain)
{
    plain->slot_count = 0;
}

static inline void orr_plain_remember(orr_plain_reads *plain, const orr_world *world,
                                      orr_component component)
{
    const orr_column *column = &world->components[component]->values;
    const size_t at = component % ORR_PLAIN_COLUMNS;
    if (plain->slot_count == 0) {
        memset(plain->page_counts, 0, sizeof plain->page_counts);
        plain->slot_count = world->slots.direct.count;
        plain->slots = world->slots.direct.items;
        plain->world = world;
    }
    plain->components[at] = component;
    plain->sizes[at] = column->size;
    plain->page_counts[at] = column->pages.count;
    plain->pages[at] = column->pages.items;
}

/* During a glance: copies a value of `size` bytes. False wherever a full read must decide. */
ORR_INLINE bool orr_plain_read(const orr_plain_reads *plain, orr_entity entity,
                               orr_component component, void *value, size_t size)
{
    const size_t at = component % ORR_PLAIN_COLUMNS;
    if (ORR_UNLIKELY(plain->components[at] != component || plain->sizes[at] != size ||
                     orr_id_slot(entity) >= plain->slot_count)) {
        return false;
    }
    const uint64_t location = orr_slot_locate(&plain->slots[orr_id_slot(entity)], entity);
    if (ORR_UNLIKELY(location >> ORR_PAGE_SHIFT >= plain->page_counts[at])) {
        return false;
    }
    const uint8_t *page = plain->pages[at][location >> ORR_PAGE_SHIFT];
    if (ORR_UNLIKELY(page == NULL)) {
        return false;
    }
    orr_copy_value(value, page + orr_location_row((uint32_t)location) * size, size);
    return true;
}

/* The same for an entity whose slot or page is sparse. */
static inline bool orr_plain_read_sparse(const orr_plain_reads *plain, orr_entity entity,
                                         orr_component component, void *value, size_t size)
{
    const size_t at = component % ORR_PLAIN_COLUMNS;
    if (plain->slot_count == 0 || plain->page_counts[at] == 0 ||
        plain->components[at] != component || plain->sizes[at] != size) {
        return false;
    }
    const void *found = orr_world_value(plain->world, entity, component);
    if (found != NULL) {
        orr_copy_value(value, found, size);
    }
    return found != NULL;
}

#endif
