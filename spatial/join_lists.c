#include "spatial/join_lists.h"

#include "base/sort.h"

/* A pair that both of its entities could list is listed by the one in the later place. */
size_t orr_join_sift(const orr_spatial_join *join, uint32_t place, uint32_t *matches, size_t count)
{
    const uint8_t *owns = join->own.takes_part;
    const uint8_t *others = join->other.takes_part;
    const bool shares =
        join->is_pairs && join->own.grid == join->other.grid && (others == NULL || others[place]);
    size_t kept = 0;
    for (size_t at = 0; at < count; at++) {
        const uint32_t match = matches[at];
        matches[kept] = match;
        kept += (others == NULL || others[match]) &&
                !(shares && match > place && (owns == NULL || owns[match]));
    }
    return kept;
}

typedef struct named_place {
    orr_entity entity;
    uint32_t place;
} named_place;

static bool has_lower_id(const named_place *a, const named_place *b)
{
    return a->entity < b->entity;
}

ORR_DEFINE_SORT(sort_by_id, named_place, has_lower_id)

static orr_status order_by_id(const orr_spatial_join *join, uint32_t *matches, size_t count)
{
    named_place few[256];
    named_place *named =
        count <= ORR_COUNT_OF(few) ? few : orr_alloc(join->own.index->heap, count * sizeof *named);
    if (named == NULL) {
        return ORR_NO_MEMORY;
    }
    for (size_t at = 0; at < count; at++) {
        named[at] = (named_place){join->other.grid->entities[matches[at]], matches[at]};
    }
    sort_by_id(named, count);
    for (size_t at = 0; at < count; at++) {
        matches[at] = named[at].place;
    }
    orr_free(named != few ? named : NULL);
    return ORR_OK;
}

orr_status orr_join_keep_lists(const orr_spatial_join *join, const uint32_t *places, size_t count,
                               orr_vec32 *matches, uint32_t *ends)
{
    const uint32_t base = (uint32_t)matches->count;
    if (!orr_join_sifts(join) && !join->is_by_id && join->limit == SIZE_MAX) {
        for (size_t at = 0; at < count; at++) {
            ends[at] += base;
        }
        matches->count = ends[count - 1];
        return ORR_OK;
    }
    for (size_t at = 0, start = 0; at < count; at++) {
        uint32_t *list = matches->items + base + start;
        size_t length = ends[at] - start;
        start = ends[at];
        length = orr_join_sifts(join) ? orr_join_sift(join, places[at], list, length) : length;
        ORR_TRY(join->is_by_id ? order_by_id(join, list, length) : ORR_OK);
        length = ORR_MIN(length, join->limit);
        memmove(matches->items + matches->count, list, length * sizeof *list);
        matches->count += length;
        ends[at] = (uint32_t)matches->count;
    }
    return ORR_OK;
}
