/* Reading a database into the model's form, and comparing its answers with the model's. */
#include "tests/support/town.h"

#include "base/compiler.h"
#include "tests/support/game_db.h"

#include <stdlib.h>

static const uint32_t sights[] = {0, ORR_WITH_DISABLED, ORR_ONLY_DISABLED};

typedef union any_value {
    orr_list list;
    Link link;
} any_value;

_Static_assert(sizeof(orr_list) == sizeof(Link), "every value but a tag's has one size");

town_value town_value_from(orr_component component, const void *bytes)
{
    const size_t size = town_item_size(component);
    const orr_list list = town_kind_of(component)->list != 0
                              ? *(const orr_list *)bytes
                              : (orr_list){bytes, size > 0, (uint32_t)size};
    town_value value = {.count = list.count};
    if (list.count > 0) {
        EXPECT(list.item_size == size && list.count * size <= sizeof value.bytes);
        memcpy(value.bytes, list.items, list.count * size);
    }
    return value;
}

static void expect_same(const town_cell *cell, orr_component component, const town_value *found)
{
    const town_value *wanted = TOWN_VALUE(cell, component);
    size_t at = 0;
    while (at < TOWN_MOST_LINKS &&
           memcmp(&found->links[at], &wanted->links[at], sizeof(Link)) == 0) {
        at++;
    }
    const Link *got = &found->links[at], *link = &wanted->links[at];
    EXPECT_MSG(found->count == wanted->count && at == TOWN_MOST_LINKS,
               "%s of %llu has %d items, not %d, or {%llu %d %d} at %zu, not {%llu %d %d}",
               town_kind_of(component)->name, (unsigned long long)cell->id, (int)found->count,
               (int)wanted->count, (unsigned long long)got->target, got->rank, got->slot, at,
               (unsigned long long)link->target, link->rank, link->slot);
}

void town_expect_value(const town_cell *cell, orr_component component, const void *bytes)
{
    const town_value found = town_value_from(component, bytes);
    expect_same(cell, component, &found);
}

size_t town_list(orr_db *db, orr_txn *txn, orr_entity entities[TOWN_CELLS])
{
    size_t count = 0;
    orr_query *query;
    orr_batch *batch;
    EXPECT_OK(orr_query_create(
        db, &ORR_INIT(orr_query_desc, TERMS({MARK, ORR_READ}), .flags = ORR_WITH_DISABLED),
        &query));
    EXPECT_OK(orr_batch_open(query, txn, &batch));
    while (orr_batch_next(batch)) {
        EXPECT(count + orr_batch_count(batch) <= TOWN_CELLS);
        memcpy(entities + count, orr_batch_entities(batch),
               orr_batch_count(batch) * sizeof *entities);
        count += orr_batch_count(batch);
    }
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
    return count;
}

/* Gives its named archetype. */
static uint32_t read_cell(orr_db *db, orr_txn *txn, orr_entity id, town_cell *cell)
{
    orr_archetype archetype, named;
    *cell = (town_cell){.id = id};
    EXPECT_OK(orr_parent_of(txn, id, &cell->parent));
    EXPECT_OK(orr_disabled_of(txn, id, &cell->disabled));
    TOWN_EACH_COMPONENT (component) {
        any_value value;
        const size_t size = component == BADGE ? 0 : sizeof value;
        const orr_status status = orr_get(txn, id, component, size > 0 ? &value : NULL, size);
        if (status != ORR_NO_COMPONENT) {
            EXPECT_OK(status);
            cell->has |= TOWN_BIT(component);
            *TOWN_VALUE(cell, component) = town_value_from(component, &value);
        }
    }
    EXPECT_OK(orr_archetype_of(txn, id, &archetype));
    for (uint32_t which = FOLK; which < TOWN_ARCHETYPES; which++) {
        EXPECT_OK(orr_archetype_find(db, town_archetype_names[which], &named));
        if (named == archetype) {
            cell->lasting = which >= HERO ? which : 0;
            return which;
        }
    }
    EXPECT_EQ(archetype, 0);
    return 0;
}

void town_read(orr_db *db, town_world *world)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    orr_entity ids[TOWN_CELLS];
    world->revision = world->count = 0;
    if (orr_component_describe(db, BAG, &desc) == ORR_OK) {
        orr_txn *txn = game_begin(db);
        world->revision = desc.revision;
        world->count = (uint32_t)town_list(db, txn, ids);
        for (uint32_t at = 0; at < world->count; at++) {
            read_cell(db, txn, ids[at], &world->cells[at]);
        }
        orr_txn_rollback(txn);
    }
}

uint64_t town_digest_of(orr_db *db)
{
    static town_world world;
    town_read(db, &world);
    return town_digest(&world);
}

static bool is_compared(orr_component component, town_depth depth, town_depth needed)
{
    return depth >= needed || town_kind_of(component)->storage == ORR_VERSIONED;
}

static void expect_cells(const town *run, orr_txn *txn, const town_world *world, town_depth depth)
{
    orr_entity ids[TOWN_CELLS];
    EXPECT_EQ(town_list(run->db, txn, ids), world->count);
    TOWN_EACH_CELL (cell, world) {
        town_cell found;
        EXPECT_EQ(read_cell(run->db, txn, cell->id, &found), town_archetype_of(cell));
        EXPECT_EQ(found.parent, cell->parent);
        EXPECT_EQ(found.disabled, cell->disabled);
        EXPECT_EQ(found.has, cell->has);
        TOWN_EACH_COMPONENT (component) {
            if (cell->has & TOWN_BIT(component) && is_compared(component, depth, TOWN_IN_PLACE)) {
                expect_same(cell, component, TOWN_VALUE(&found, component));
            }
        }
    }
}

static bool is_seen(const town_cell *cell, orr_component component, uint32_t sight)
{
    return cell->has & TOWN_BIT(component) &&
           (sight == ORR_WITH_DISABLED || (cell->disabled != 0) == (sight == ORR_ONLY_DISABLED));
}

static void expect_query(const town *run, orr_txn *txn, const town_world *world, town_depth depth,
                         test_rng *rng)
{
    const orr_component component = MARK + test_below(rng, BADGE - MARK);
    const uint32_t sight = sights[test_below(rng, 3)];
    const uint32_t archetype = test_below(rng, 2) ? test_below(rng, TOWN_ARCHETYPES) : 0;
    uint64_t left = 0;
    TOWN_EACH_CELL (cell, world) {
        const bool is_of = archetype == 0 || archetype == town_archetype_of(cell);
        left |= (uint64_t)(is_of && is_seen(cell, component, sight)) << (cell - world->cells);
    }
    orr_query *query;
    orr_batch *batch;
    EXPECT_OK(orr_query_create(run->db,
                               &ORR_INIT(orr_query_desc, TERMS({component, ORR_READ}),
                                         .flags = sight, .archetype = run->archetypes[archetype]),
                               &query));
    EXPECT_OK(orr_batch_open(query, txn, &batch));
    while (orr_batch_next(batch)) {
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            const town_cell *cell = town_cell_of(world, orr_batch_entities(batch)[row]);
            EXPECT(cell != NULL && left >> (cell - world->cells) & 1);
            left ^= (uint64_t)1 << (cell - world->cells);
            if (is_compared(component, depth, TOWN_IN_PLACE)) {
                town_expect_value(cell, component,
                                  (const any_value *)orr_batch_read(batch, 0) + row);
            }
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
    EXPECT_EQ(left, 0);
}

/* Their `target` is the entity itself. */
static int by_place(const void *left, const void *right)
{
    const Link *a = left, *b = right;
    return a->rank != b->rank   ? a->rank - b->rank
           : a->slot != b->slot ? a->slot - b->slot
                                : (a->target > b->target) - (a->target < b->target);
}

static size_t list_range(const town_world *world, orr_component component, const orr_range *range,
                         Link *listed)
{
    size_t count = 0;
    TOWN_EACH_CELL (cell, world) {
        const Link *key = TOWN_VALUE(cell, component)->links, *low = range->low;
        const int order = by_place(
            &(Link){.rank = key->rank, .slot = key->slot},
            &(Link){.rank = low->rank, .slot = range->key_fields == 1 ? key->slot : low->slot});
        if (is_seen(cell, component, range->flags & (ORR_WITH_DISABLED | ORR_ONLY_DISABLED)) &&
            order >= (range->flags & ORR_ABOVE_LOW ? 1 : 0)) {
            listed[count++] = (Link){cell->id, key->rank, key->slot};
        }
    }
    qsort(listed, count, sizeof *listed, by_place);
    return count;
}

static void expect_pages(orr_txn *txn, const town_world *world, orr_component component,
                         test_rng *rng)
{
    Link listed[TOWN_CELLS], low = {.rank = (int32_t)test_below(rng, 4) - 3};
    orr_paging paging = {0};
    orr_results page = ORR_INIT(orr_results);
    orr_range range = ORR_INIT(orr_range, .low = &low, .low_size = sizeof low, .paging = &paging);
    low.slot = (int32_t)test_below(rng, 4);
    range.flags = sights[test_below(rng, 3)];
    range.flags |= test_below(rng, 8) & (ORR_ABOVE_LOW | ORR_DESCENDING);
    range.limit = 1 + test_below(rng, 4);
    range.key_fields = test_below(rng, 3);
    const size_t count = list_range(world, component, &range, listed);
    size_t seen = 0;
    while (!paging.is_at_end) {
        EXPECT_OK(orr_find_range(txn, component, "by_place", &range, &page));
        EXPECT_MSG(page.count == ORR_MIN(range.limit, count - seen),
                   "a page of %s with flags %#x has %zu, after %zu of %zu",
                   town_kind_of(component)->name, range.flags, page.count, seen, count);
        EXPECT_EQ(paging.is_at_end, page.count < range.limit);
        for (size_t at = 0; at < page.count; at++, seen++) {
            EXPECT_EQ(page.entities[at],
                      listed[range.flags & ORR_DESCENDING ? count - 1 - seen : seen].target);
        }
    }
    orr_results_free(&page);
}

/* `only` may be 0 for all components. */
static void expect_referrers(orr_txn *txn, const town_world *world, orr_entity target,
                             orr_component only)
{
    orr_results found = ORR_INIT(orr_results);
    Link listed[TOWN_CELLS];
    size_t count = 0;
    TOWN_EACH_CELL (cell, world) {
        bool refers = false;
        TOWN_EACH_COMPONENT (component) {
            refers |= (only == 0 || only == component) && town_kind_of(component)->rule != 0 &&
                      town_refers(cell, component, target);
        }
        if (refers) {
            listed[count++] = (Link){.target = cell->id};
        }
    }
    qsort(listed, count, sizeof *listed, by_place);
    EXPECT_OK(orr_referrers(txn, target, only, NULL, &found));
    EXPECT_EQ(found.count, count);
    for (size_t at = 0; at < count; at++) {
        EXPECT_EQ(found.entities[at], listed[at].target);
    }
    orr_results_free(&found);
}

void town_expect_in(const town *run, orr_txn *txn, const town_world *world, town_depth depth)
{
    static const orr_component ruled[] = {BAG, PLEDGES, MEMBER, OWNED, BOND};
    /* Looking does not change which steps follow. */
    test_rng rng = test_rng_start(run->rng.state);
    expect_cells(run, txn, world, depth);
    if (world->count == 0) {
        return;
    }
    expect_query(run, txn, world, depth, &rng);
    expect_pages(txn, world, test_below(&rng, 2) ? MEMBER : SEAT, &rng);
    for (size_t at = 0; at < ORR_COUNT_OF(ruled); at++) {
        const orr_entity target = world->cells[test_below(&rng, world->count)].id;
        expect_referrers(txn, world, target, depth == TOWN_FENCED && at > 0 ? 0 : ruled[at]);
    }
    if (depth == TOWN_FENCED) {
        expect_pages(txn, world, AIM, &rng);
    }
}

void town_expect(const town *run)
{
    test_rng rng = test_rng_start(~run->rng.state);
    orr_txn *txn = game_begin(run->db);
    town_expect_in(run, txn, &run->now, run->is_fenced ? TOWN_FENCED : TOWN_IN_PLACE);
    orr_txn_rollback(txn);
    expect_query(run, NULL, &run->now, TOWN_IN_PLACE, &rng);
}
