/* Hits are appended to the results until those are full. If a later hit can be a better one, the
 * list then becomes a heap with the worst on top. It is put in order once, at the end. */
#include "base/results.h"
#include "spatial/tree/box_tree.h"
#include "spatial/tree/hits.h"
#include "spatial/tree/measure.h"

enum { FEW = 24 };

/* A search that ends this soon had better not give way, and so wait for a whole fence. */
enum { UNPAUSED_NODES = 256 };

/* The careful walk takes over at so much waste, and so much more for each hit. */
enum { LEAST_WASTE = 128, WASTE_PER_HIT = 16 };

/* The arrays that are in use, and the order that they are compared in. */
typedef struct listing {
    orr_entity *entities;
    double *distances;
    orr_contact *contacts;
    const double *order; /* The distances, or NULL to go by id alone. */
} listing;

static listing listing_of(const orr_search *search)
{
    const orr_results *results = search->results;
    double *distances = orr_probe_measures(search->probe) ? results->distances : NULL;
    orr_contact *contacts = search->probe->kind == ORR_PROBE_SWEEP ? results->contacts : NULL;
    return (listing){results->entities, distances, contacts, distances};
}

ORR_INLINE bool comes_before(const listing *list, size_t a, size_t b)
{
    if (list->order != NULL && list->order[a] != list->order[b]) {
        return list->order[a] < list->order[b];
    }
    return list->entities[a] < list->entities[b];
}

ORR_INLINE void write_hit(const listing *list, size_t at, orr_entity entity, double distance,
                          const orr_contact *contact)
{
    list->entities[at] = entity;
    if (list->distances != NULL) {
        list->distances[at] = distance;
    }
    if (list->contacts != NULL && contact != NULL) {
        list->contacts[at] = *contact;
    }
}

ORR_INLINE void swap_hits(const listing *list, size_t a, size_t b)
{
    const orr_entity entity = list->entities[a];
    list->entities[a] = list->entities[b];
    list->entities[b] = entity;
    if (list->distances != NULL) {
        const double distance = list->distances[a];
        list->distances[a] = list->distances[b];
        list->distances[b] = distance;
    }
    if (list->contacts != NULL) {
        const orr_contact contact = list->contacts[a];
        list->contacts[a] = list->contacts[b];
        list->contacts[b] = contact;
    }
}

static void sift_down(const listing *list, size_t at, size_t count)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(list, child, child + 1);
        if (!comes_before(list, at, child)) {
            return;
        }
        swap_hits(list, at, child);
    }
}

static void make_heap(const listing *list, size_t count)
{
    for (size_t at = count / 2; at-- > 0;) {
        sift_down(list, at, count);
    }
}

static void sort_hits(const listing *list, size_t count)
{
    if (count <= FEW) {
        for (size_t next = 1; next < count; next++) {
            for (size_t at = next; at > 0 && comes_before(list, at, at - 1); at--) {
                swap_hits(list, at, at - 1);
            }
        }
    } else {
        make_heap(list, count);
        while (count-- > 1) {
            swap_hits(list, 0, count);
            sift_down(list, 0, count);
        }
    }
}

orr_status orr_search_begin(orr_search *search, orr_heap *heap, const orr_probe *probe,
                            const orr_filter *filter, orr_results *results)
{
    const uint32_t flags = filter != NULL ? filter->flags : 0;
    ORR_TRY(orr_check_flags(flags, ORR_ID_ORDER | ORR_COUNT_ONLY | ORR_ANY_HITS | ORR_MOVES_INTO,
                            "the filter"));
    const bool sweeps = probe->kind == ORR_PROBE_SWEEP;
    const bool lists = !(flags & ORR_COUNT_ONLY);
    const uint32_t arrays =
        (orr_probe_measures(probe) ? ORR_WITH_DISTANCES : 0) | (sweeps ? ORR_WITH_CONTACTS : 0);
    ORR_TRY(lists ? orr_results_begin(results, heap, arrays) : orr_results_clear(results));
    size_t limit = filter != NULL && filter->limit != 0 ? filter->limit : SIZE_MAX;
    if (probe->kind == ORR_PROBE_NEAREST) {
        limit = ORR_MIN(limit, probe->count);
    }
    const size_t capacity = orr_results_can_grow(results) ? SIZE_MAX : results->capacity;
    const size_t room = lists ? ORR_MIN(limit, capacity) : 0;
    /* Member by member: gcc would first clear a literal with a string instruction, which is slow.
     */
    search->visited = search->measured = 0;
    search->host = NULL;
    search->shows_ties = filter != NULL && filter->callback != NULL;
    search->probe = probe;
    search->results = results;
    search->heap = heap;
    search->admit = NULL;
    search->context = NULL;
    search->kernels = NULL;
    search->limit = limit;
    search->room = room;
    search->matched = 0;
    search->horizon = probe->reach;
    search->flags = flags;
    search->categories = filter != NULL ? filter->categories : 0;
    search->status = ORR_OK;
    search->keeps_best = orr_probe_is_ordered(probe, flags) && room > 0;
    search->is_heap = false;
    search->stopped = limit == 0;
    return ORR_OK;
}

void orr_search_tree(orr_search *search, const orr_rtree *tree, orr_admit_fn *admit, void *context)
{
    if (orr_search_turn_to(search, tree, admit, context)) {
        tree->kernels->search[search->probe->kind](search, tree);
    }
}

void orr_box_tree_search(orr_search *search, const orr_rtree *tree, orr_candidates_fn *test,
                         void *context)
{
    if (orr_search_turn_to(search, tree, NULL, NULL)) {
        tree->kernels->search_candidates(search, tree, test, context);
    }
}

void orr_search_row(orr_search *search, const orr_rtree *tree, uint32_t location,
                    orr_admit_fn *admit, void *context)
{
    const uint32_t lane_id = *orr_row_lane_id(tree, location);
    double distance;
    orr_contact contact;
    if (lane_id != ORR_NOWHERE && orr_search_turn_to(search, tree, admit, context) &&
        (search->categories == 0 || (search->categories & orr_rtree_category(tree, location))) &&
        tree->kernels->meets(search, tree, lane_id, &distance, &contact) &&
        distance <= search->horizon) {
        orr_hits_offer(search, tree, location, distance,
                       search->probe->kind == ORR_PROBE_SWEEP ? &contact : NULL);
    }
}

bool orr_search_pause(orr_search *search)
{
    search->checkpoint = search->visited + search->waste + ORR_CHECKPOINT;
    if (!search->stopped && search->host != NULL && search->visited >= UNPAUSED_NODES) {
        search->status = search->host->pause(search->host_context);
        search->stopped = search->status != ORR_OK;
    }
    return !search->stopped;
}

bool orr_search_goes_on(orr_search *search)
{
    /* The walk lists hits in another order, so it is slower to take a search that has none. */
    const size_t waste = orr_search_uses_notes(search) ? search->waste : search->hidden;
    const size_t hits = ORR_MIN(search->matched, search->limit);
    return orr_search_pause(search) && waste < LEAST_WASTE + WASTE_PER_HIT * hits;
}

static bool make_room(orr_search *search, size_t count)
{
    if (ORR_UNLIKELY(count > search->results->capacity)) {
        search->status = orr_results_reserve(search->results, search->heap, count);
        search->stopped |= search->status != ORR_OK;
    }
    return search->status == ORR_OK;
}

ORR_INLINE listing as_heap(orr_search *search)
{
    const listing list = listing_of(search);
    if (!search->is_heap) {
        make_heap(&list, search->room);
        search->is_heap = true;
    }
    return list;
}

orr_entity orr_hits_last(orr_search *search)
{
    return as_heap(search).entities[0];
}

static void displace_worst(orr_search *search, orr_entity entity, double distance,
                           const orr_contact *contact)
{
    const listing list = as_heap(search);
    const double worst = list.distances != NULL ? list.distances[0] : distance;
    search->waste += distance == worst ? ORR_SURE_WASTE : 0;
    if (distance == worst ? entity < list.entities[0] : distance < worst) {
        write_hit(&list, 0, entity, distance, contact);
        sift_down(&list, 0, search->room);
    }
}

/* Enough hits are in hand: only better ones matter now, if any do. */
static void close_in(orr_search *search)
{
    if (!search->keeps_best) {
        search->stopped = true;
    } else if (orr_probe_measures(search->probe)) {
        const double *distances = search->results->distances;
        double worst = distances[0];
        for (size_t at = 1; !search->is_heap && at < search->room; at++) {
            worst = ORR_MAX(distances[at], worst);
        }
        search->horizon = worst;
    }
}

/* Gives whether the verdict keeps its row. */
ORR_INLINE bool obey(orr_search *search, orr_verdict verdict)
{
    search->stopped |= verdict == ORR_SKIP_AND_STOP || verdict == ORR_KEEP_AND_STOP;
    return verdict == ORR_KEEP || verdict == ORR_KEEP_AND_STOP;
}

ORR_INLINE bool is_admitted(orr_search *search, orr_entity entity, uint32_t location)
{
    return search->admit == NULL || obey(search, search->admit(search->context, entity, location));
}

ORR_INLINE void keep(orr_search *search, orr_entity entity, double distance,
                     const orr_contact *contact)
{
    orr_results *results = search->results;
    if (results->count < search->room) {
        if (!make_room(search, results->count + 1)) {
            return;
        }
        const listing list = listing_of(search);
        write_hit(&list, results->count++, entity, distance, contact);
    } else if (search->keeps_best) {
        displace_worst(search, entity, distance, contact);
    }
    if (++search->matched >= search->limit) {
        close_in(search);
    }
}

void orr_search_settle(orr_search *search, orr_verdict verdict, orr_entity entity, double distance,
                       const orr_contact *contact)
{
    if (obey(search, verdict)) {
        keep(search, entity, distance, contact);
    }
}

void orr_hits_offer(orr_search *search, const orr_rtree *tree, uint32_t location, double distance,
                    const orr_contact *contact)
{
    const orr_entity entity = *orr_row_entity(tree, location);
    if (search->admit != NULL) {
        search->offered_distance = distance;
        search->offered_contact = contact;
    }
    if (is_admitted(search, entity, location)) {
        keep(search, entity, distance, contact);
    }
}

void orr_hits_offer_many(orr_search *search, const orr_rtree *tree, const uint32_t *locations,
                         const double *distances, size_t count)
{
    orr_results *results = search->results;
    size_t at = 0;
    if (search->admit == NULL) {
        /* All but the hit that fills the list, or its arrays, need only be written down. */
        const size_t room = ORR_MIN(search->room, results->capacity);
        const size_t first = results->count;
        for (; at < count && first + at + 1 < room && distances[at] <= search->horizon; at++) {
            results->entities[first + at] = *orr_row_entity(tree, locations[at]);
            results->distances[first + at] = distances[at];
        }
        results->count += at;
        search->matched += at;
    }
    for (; at < count && !search->stopped; at++) {
        if (distances[at] <= search->horizon) {
            orr_hits_offer(search, tree, locations[at], distances[at], NULL);
        } else {
            search->waste++;
        }
    }
}

static ORR_NOINLINE void take_singly(orr_search *search, const orr_rtree *tree,
                                     const uint32_t *locations, size_t count, bool is_inner)
{
    const bool marks = search->probe->kind == ORR_PROBE_AROUND;
    search->offered_distance = 0;
    search->offered_contact = NULL;
    for (size_t at = 0; at < count; at++) {
        ORR_PREFETCH(orr_row_entity(tree, locations[at]));
    }
    for (size_t at = 0; at < count && !search->stopped; at++) {
        const orr_entity entity = *orr_row_entity(tree, locations[at]);
        if (is_admitted(search, entity, locations[at])) {
            keep(search, marks ? entity << 1 | is_inner : entity, 0, NULL);
        }
    }
}

void orr_hits_take(orr_search *search, const orr_rtree *tree, const uint32_t *locations,
                   size_t count, bool is_inner)
{
    orr_results *results = search->results;
    const bool is_plain = search->admit == NULL && count < search->limit - search->matched &&
                          search->matched < search->limit;
    if (is_plain && search->room == 0) {
        search->matched += count;
    } else if (!is_plain || count > search->room - results->count) {
        take_singly(search, tree, locations, count, is_inner);
    } else if (make_room(search, results->count + count)) {
        orr_entity *out = results->entities + results->count;
        const orr_pages entities = *tree->entities;
        for (size_t at = 0; at < count; at++) {
            out[at] = *(const orr_entity *)orr_pages_at(&entities, locations[at], sizeof *out);
        }
        for (size_t at = 0; search->probe->kind == ORR_PROBE_AROUND && at < count; at++) {
            out[at] = out[at] << 1 | is_inner;
        }
        results->count += count;
        search->matched += count;
    }
}

orr_status orr_search_end(orr_search *search)
{
    orr_results *results = search->results;
    if (ORR_UNLIKELY(search->status != ORR_OK)) {
        results->count = 0;
        return search->status;
    }
    results->total = ORR_MIN(search->matched, search->limit);
    const bool by_id = search->flags & ORR_ID_ORDER;
    if (by_id && results->count > 1 && !orr_probe_measures(search->probe)) {
        search->kernels->sort_ids(results->entities, results->count);
    } else if ((by_id || search->keeps_best) && results->count > 1) {
        listing list = listing_of(search);
        list.order = by_id ? NULL : list.order;
        sort_hits(&list, results->count);
    }
    return results->count == results->total || (search->flags & ORR_COUNT_ONLY)
               ? ORR_OK
               : orr_results_end(results);
}
