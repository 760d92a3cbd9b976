#include "spatial/join_crowd.h"

#include "spatial/join_aims.h"
#include "spatial/join_exact.h"
#include "spatial/join_lists.h"

enum { LEAST_CROWD = 256, CROWD_PER_LISTED = 4 };

/* An entity is in a pile if so many of the places around its own have its corner. Several piles may
 * share a cell, and their places are then mixed. */
enum { LEAST_ALIKE = 5, KEPT_PILES = 32 };

/* The matches of one shape that take part, with its own entities among them. */
typedef struct pile {
    orr_world_shape shape;
    orr_vec32 places; /* Rising. */
    size_t strangers; /* Not among those: the halves of pairs that cannot list the pair. */
    orr_vec32 lowest; /* By id, and up to the limit: the lowest of the first `sifted` places. */
    size_t sifted;
} pile;

typedef struct orr_piles {
    size_t made;
    pile kept[KEPT_PILES];
} orr_piles;

/* Two turned boxes are measured from one side or the other, by the order of their places. */
static bool equals_match_alike(const orr_spatial_join *join)
{
    return !(join->is_pairs && join->own.index->config.has_obbs);
}

size_t orr_crowd_size(const orr_spatial_join *join)
{
    if (join->only_counts) {
        return equals_match_alike(join) ? LEAST_CROWD : SIZE_MAX;
    }
    return join->is_by_id && join->limit < join->other.grid->end / CROWD_PER_LISTED
               ? LEAST_CROWD + CROWD_PER_LISTED * join->limit
               : SIZE_MAX;
}

static bool is_piled(const orr_spatial_join *join, uint32_t place)
{
    const orr_grid *grid = join->own.grid;
    const float *x = grid->lower[0];
    const float *y = grid->lower[1];
    const float *z = grid->lower[grid->dimensions - 1];
    size_t alike = 0;
    for (uint32_t at = place - ORR_GRID_PADDING; at < place + ORR_GRID_PADDING; at++) {
        alike += x[at] == x[place] && y[at] == y[place] && z[at] == z[place];
    }
    return alike >= LEAST_ALIKE;
}

bool orr_crowd_can_match(const orr_spatial_join *join, uint32_t place)
{
    return !join->only_counts || is_piled(join, place);
}

static bool has_pairs_within(const orr_spatial_join *join)
{
    return join->is_pairs && join->own.grid == join->other.grid;
}

static orr_status list_pile(const orr_spatial_join *join, uint32_t place, pile *made)
{
    const uint8_t *owns = has_pairs_within(join) ? join->own.takes_part : NULL;
    const uint8_t *others = join->other.takes_part;
    orr_vec32 *places = &made->places;
    places->count = made->strangers = made->lowest.count = made->sifted = 0;
    ORR_TRY(orr_join_ask_tree(join, place, &(orr_aim){.before = UINT32_MAX}, places));
    size_t kept = 0;
    for (size_t at = 0; at < places->count; at++) {
        const uint32_t match = places->items[at];
        if (others == NULL || others[match]) {
            places->items[kept] = match;
            kept += owns == NULL || owns[match];
            made->strangers += owns != NULL && !owns[match];
        }
    }
    places->count = kept;
    return ORR_OK;
}

static orr_status find_pile(const orr_spatial_join *join, orr_join_cursor *cursor, uint32_t place,
                            pile **found)
{
    const orr_spatial_index *index = join->own.index;
    if (cursor->piles == NULL && (cursor->piles = ORR_NEW(index->heap, orr_piles)) == NULL) {
        return ORR_NO_MEMORY;
    }
    orr_piles *piles = cursor->piles;
    orr_world_shape shape = {0};
    orr_rtree_indexed_shape(orr_join_tree_at(&join->own, place), join->own.grid->locations[place],
                            &shape);
    shape.category = 0;
    for (size_t age = 1; age <= ORR_MIN(piles->made, KEPT_PILES); age++) {
        *found = &piles->kept[(piles->made - age) % KEPT_PILES];
        if (memcmp(&(*found)->shape, &shape, sizeof shape) == 0) {
            return ORR_OK;
        }
    }
    pile *made = &piles->kept[piles->made++ % KEPT_PILES];
    made->shape = shape;
    *found = made;
    return list_pile(join, place, made);
}

static size_t count_before(const orr_vec32 *places, uint32_t place)
{
    size_t low = 0;
    for (size_t high = places->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (places->items[middle] < place) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* As many as orr_join_sift() would keep. */
static size_t count_in(const orr_spatial_join *join, const pile *shared, uint32_t place)
{
    const orr_vec32 *places = &shared->places;
    const uint32_t itself = orr_join_place_among_others(join, place);
    const size_t before = count_before(places, itself);
    const bool is_among = before < places->count && places->items[before] == itself;
    const uint8_t *others = join->other.takes_part;
    const bool shares = has_pairs_within(join) && (others == NULL || others[place]);
    return shared->strangers + (shares ? before : places->count - is_among);
}

/* For pairs that are each listed by their later place. The tree knows nothing of places, so it
 * would read all the later ones that have lower ids. A worker's places mostly rise, and it then
 * only adds to the list that it made last. */
static orr_status list_lowest_before(const orr_spatial_join *join, pile *shared, uint32_t place,
                                     orr_vec32 *matches)
{
    const orr_entity *entities = join->other.grid->entities;
    const size_t end = count_before(&shared->places, place);
    orr_vec32 *lowest = &shared->lowest;
    if (end < shared->sifted) {
        lowest->count = shared->sifted = 0;
    }
    ORR_TRY(ORR_VEC_RESERVE(join->own.index->heap, lowest, join->limit + 1 - lowest->count));
    ORR_TRY(ORR_VEC_RESERVE(join->own.index->heap, matches, join->limit));
    for (; shared->sifted < end; shared->sifted++) {
        const uint32_t match = shared->places.items[shared->sifted];
        size_t at = lowest->count;
        for (; at > 0 && entities[lowest->items[at - 1]] > entities[match]; at--) {
            lowest->items[at] = lowest->items[at - 1];
        }
        lowest->items[at] = match;
        lowest->count += lowest->count < join->limit;
    }
    for (size_t at = 0; at < lowest->count; at++) {
        ORR_VEC_PUSH(matches, lowest->items[at]);
    }
    return ORR_OK;
}

typedef struct seeker {
    const orr_spatial_join *join;
    uint32_t own_place;
    uint32_t itself;
} seeker;

static orr_verdict admit_match(void *context, orr_entity entity, uint32_t location)
{
    (void)entity;
    const seeker *self = context;
    const orr_spatial_join *join = self->join;
    uint32_t place = orr_grid_place(join->other.grid, location);
    return place != self->itself && orr_join_sift(join, self->own_place, &place, 1) > 0 &&
                   (!join->is_pairs || orr_join_reaches(join, self->own_place, place))
               ? ORR_KEEP
               : ORR_SKIP;
}

static orr_status list_lowest(const orr_spatial_join *join, orr_join_cursor *cursor, uint32_t place)
{
    const orr_spatial_index *index = join->other.index;
    const orr_probe probe = orr_join_probe(join, place);
    const orr_filter lowest = ORR_INIT(orr_filter, .flags = ORR_ID_ORDER, .limit = join->limit);
    ORR_TRY(ORR_VEC_RESERVE(index->heap, &cursor->lowest, join->limit));
    ORR_TRY(ORR_VEC_RESERVE(index->heap, &cursor->matches, join->limit));
    orr_results found =
        ORR_INIT(orr_results, .entities = cursor->lowest.items, .capacity = join->limit);
    orr_search search;
    ORR_TRY(orr_search_begin(&search, index->heap, &probe, &lowest, &found));
    seeker self = {join, place, orr_join_place_among_others(join, place)};
    orr_search_crowd(&search, index->tree, admit_match, &self);
    if (join->other.twin_tree != NULL) {
        orr_search_crowd(&search, join->other.twin_tree, admit_match, &self);
    }
    ORR_TRY(orr_search_end(&search));
    for (size_t at = 0; at < found.count; at++) {
        const uint32_t location = orr_slots_find(index->slots, found.entities[at]);
        ORR_VEC_PUSH(&cursor->matches, orr_grid_place(join->other.grid, location));
    }
    return ORR_OK;
}

orr_status orr_crowd_match(const orr_spatial_join *join, orr_join_cursor *cursor, uint32_t place,
                           size_t *unlisted)
{
    if (!join->only_counts &&
        !(join->is_symmetric && equals_match_alike(join) && is_piled(join, place))) {
        return list_lowest(join, cursor, place);
    }
    pile *shared;
    ORR_TRY(find_pile(join, cursor, place, &shared));
    if (!join->only_counts) {
        return list_lowest_before(join, shared, place, &cursor->matches);
    }
    const size_t count = count_in(join, shared, place);
    *unlisted += ORR_MIN(count, join->limit);
    return ORR_OK;
}

void orr_piles_destroy(orr_piles *piles)
{
    for (size_t at = 0; piles != NULL && at < KEPT_PILES; at++) {
        ORR_VEC_FREE(&piles->kept[at].places);
        ORR_VEC_FREE(&piles->kept[at].lowest);
    }
    orr_free(piles);
}
