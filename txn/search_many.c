/* The public calls that make many searches at once. */
#include "base/results.h"
#include "txn/searcher.h"

enum { SAMPLED = 8 }; /* The first searches of a call stand for the rest. */

/* Searches between two chances to give way. A call with fewer had better not wait for a fence. */
enum { SLICE = 64 };

/* The caller's arguments. Those that a kind does not use are NULL. */
typedef struct questions {
    orr_probe_kind kind;
    size_t count;
    const double *points;
    const double *vectors; /* The boxes' maxes, or the rays' directions. */
    const double *reaches;
    size_t k;
} questions;

typedef struct answers {
    orr_results *results;
    size_t *starts;
    bool lists;
    size_t done;     /* Searches. */
    orr_results one; /* Of the search in progress. */
} answers;

ORR_INLINE orr_status probe_of(const questions *asked, size_t at, uint32_t dimensions,
                               orr_probe *probe)
{
    const double *point = asked->points + at * dimensions;
    switch (asked->kind) {
    case ORR_PROBE_BOX:
        return orr_probe_box(probe, dimensions, point, asked->vectors + at * dimensions);
    case ORR_PROBE_RADIUS:
        return orr_probe_radius(probe, dimensions, point, asked->reaches[at]);
    case ORR_PROBE_NEAREST:
        return orr_probe_nearest(probe, dimensions, point, asked->k, asked->reaches[at]);
    default:
        return orr_probe_ray(probe, dimensions, point, asked->vectors + at * dimensions,
                             asked->reaches[at]);
    }
}

/* Of the first few, the least, since a grid serves wider searches better than narrower ones. */
static double reach_of(const questions *asked, uint32_t dimensions)
{
    double least = INFINITY;
    for (size_t at = 0; at < ORR_MIN(asked->count, SAMPLED); at++) {
        const size_t first = at * dimensions;
        const double reach = asked->kind == ORR_PROBE_RADIUS
                                 ? asked->reaches[at]
                                 : (asked->vectors[first] - asked->points[first]) / 2;
        least = reach >= 0 && reach < least ? reach : least;
    }
    return least;
}

/* Counts `count` more hits, and gives how many of them there is room to list. */
ORR_INLINE orr_status make_room(orr_heap *heap, answers *out, size_t count, size_t *listed)
{
    orr_results *results = out->results;
    if (out->lists && ORR_UNLIKELY(results->count + count > results->capacity)) {
        ORR_TRY(orr_results_reserve(results, heap, results->count + count));
    }
    *listed = out->lists ? ORR_MIN(count, results->capacity - results->count) : 0;
    results->total += count;
    return ORR_OK;
}

static orr_status answer_singly(orr_searcher *searcher, orr_probe *probe, answers *out)
{
    orr_results *results = out->results;
    const orr_results *one = &out->one;
    size_t listed;
    ORR_TRY(orr_searcher_run(searcher, probe, &out->one));
    ORR_TRY(make_room(searcher->txn->heap, out, one->total, &listed));
    for (size_t at = 0; at < listed; at++, results->count++) {
        results->entities[results->count] = one->entities[at];
        if (orr_probe_measures(probe)) {
            results->distances[results->count] = one->distances[at];
        }
        if (probe->kind == ORR_PROBE_SWEEP && results->contacts != NULL) {
            results->contacts[results->count] = one->contacts[at];
        }
    }
    return ORR_OK;
}

/* Whether a grid's hits are the answer just as they come. */
static bool is_plain(const orr_searcher *searcher)
{
    const orr_filter *filter = searcher->filter;
    return searcher->grid != NULL && !searcher->judges && !orr_txn_is_serializable(searcher->txn) &&
           searcher->overlay == NULL &&
           (searcher->twin == NULL ||
            (searcher->twin_overlay == NULL && orr_rtree_rows(searcher->twin->tree) == 0)) &&
           (filter == NULL || (filter->flags & ~(uint32_t)ORR_COUNT_ONLY) == 0);
}

/* Consecutive searches that are put to a grid together. */
typedef struct volley {
    const orr_searcher *searcher;
    const questions *asked;
    size_t first;
} volley;

static orr_ring measure(const void *context, size_t aim, uint32_t place)
{
    const volley *self = context;
    const orr_searcher *searcher = self->searcher;
    orr_probe probe;
    (void)probe_of(self->asked, self->first + aim, orr_searcher_dimensions(searcher), &probe);
    return orr_measure_probe(searcher->index->tree, searcher->grid, &probe, place);
}

/* Gives how many it has made, stopping at one that a grid cannot be asked. */
ORR_INLINE size_t take_aim(const questions *asked, size_t first, orr_ask_kind kind,
                           size_t dimensions, orr_aim *aims)
{
    const size_t most = ORR_MIN(asked->count - first, ORR_MOST_AIMS);
    const double *mins = asked->points + first * dimensions;
    const double *maxes = kind == ORR_ASK_BOX ? asked->vectors + first * dimensions : mins;
    size_t count = 0;
    while (count < most && orr_aim_box(&aims[count], kind, dimensions, mins + count * dimensions,
                                       maxes + count * dimensions,
                                       kind == ORR_ASK_BOX ? 0 : asked->reaches[first + count])) {
        count++;
    }
    return count;
}

/* Answers the next searches, for as long as the grid can and nobody waits. */
static orr_status answer_in_grid(const orr_searcher *searcher, const questions *asked, answers *out)
{
    size_t *next = &out->done;
    const orr_grid *grid = searcher->grid;
    const bool is_round = asked->kind == ORR_PROBE_RADIUS;
    volley self = {searcher, asked, *next};
    const orr_ask ask = {.kind = is_round ? ORR_ASK_ROUND : ORR_ASK_BOX,
                         .is_point = is_round,
                         .wants_entities = out->lists,
                         .categories = searcher->filter != NULL ? searcher->filter->categories : 0,
                         .measure = measure,
                         .context = &self};
    orr_aim aims[ORR_MOST_AIMS];
    orr_found_memory memory;
    orr_found found = orr_found_in(&memory);
    orr_results *results = out->results;
    for (size_t aimed = 0, done = 0;; self.first = *next) {
        if (done == aimed) {
            if (aimed > 0 && orr_txn_is_awaited(searcher->txn)) {
                return ORR_OK;
            }
            done = 0;
            aimed = grid->dimensions == 2
                        ? (is_round ? take_aim(asked, *next, ORR_ASK_ROUND, 2, aims)
                                    : take_aim(asked, *next, ORR_ASK_BOX, 2, aims))
                        : take_aim(asked, *next, ask.kind, 3, aims);
        }
        const size_t count =
            aimed > 0 ? grid->kernels->find(grid, &ask, aims + done, aimed - done, &found) : 0;
        if (count == 0) {
            return ORR_OK;
        }
        for (size_t at = 0; at < count; at++) {
            out->starts[*next + at + 1] = results->total + memory.ends[at];
        }
        size_t listed;
        ORR_TRY(make_room(searcher->txn->heap, out, memory.ends[count - 1], &listed));
        if (listed > 0) {
            orr_grid_entities(grid, memory.places, listed, results->entities + results->count);
        }
        results->count += listed;
        done += count;
        *next += count;
    }
}

static bool are_regions(const questions *asked)
{
    return asked->kind <= ORR_PROBE_RADIUS && asked->count > 0;
}

/* Answers the next searches, until it has given way or should. Statuses: ORR_START_AGAIN, for the
 * next one. */
static orr_status answer_some(orr_searcher *searcher, const questions *asked, answers *out,
                              orr_searches coming)
{
    const size_t first_chance = out->done + SLICE;
    while (!searcher->gave_way) {
        orr_probe probe;
        ORR_TRY(is_plain(searcher) ? answer_in_grid(searcher, asked, out) : ORR_OK);
        const size_t at = out->done;
        if (at == asked->count) {
            break;
        }
        if (ORR_UNLIKELY(at >= first_chance && orr_txn_is_awaited(searcher->txn))) {
            return orr_searcher_give_way(searcher);
        }
        if (probe_of(asked, at, orr_searcher_dimensions(searcher), &probe) != ORR_OK) {
            return ORR_FAIL(ORR_INVALID, "search %zu: %s", at, orr_error_message());
        }
        ORR_TRY(answer_singly(searcher, &probe, out));
        out->starts[++out->done] = out->results->total;
        searcher->attempt = ORR_FIRST_ATTEMPT;
        if (at < SAMPLED && are_regions(asked) && searcher->grid == NULL) {
            ORR_TRY(orr_searcher_expect_more(searcher, coming,
                                             searcher->excess * (asked->count / SAMPLED)));
        }
    }
    return ORR_OK;
}

/* Finds the grid and the overlays for the next searches, of which `count` are not yet counted. */
static orr_status resume(orr_searcher *searcher, const questions *asked, orr_searches coming,
                         size_t count)
{
    coming.count = count;
    ORR_TRY(orr_searcher_return(searcher));
    ORR_TRY(are_regions(asked) ? orr_searcher_expect(searcher, coming) : ORR_OK);
    return orr_searcher_look(searcher);
}

/* Each search is of the index as it then is, just as if it were made singly. */
static orr_status answer_all(orr_searcher *searcher, const questions *asked, answers *out)
{
    const orr_searches coming = {
        asked->count, are_regions(asked) ? reach_of(asked, orr_searcher_dimensions(searcher)) : 0,
        .may_allocate = true};
    ORR_TRY(resume(searcher, asked, coming, asked->count));
    for (;;) {
        const orr_status status = answer_some(searcher, asked, out, coming);
        if (status == ORR_OK ? out->done == asked->count : status != ORR_START_AGAIN) {
            return status;
        }
        searcher->attempt += status == ORR_START_AGAIN;
        ORR_TRY(resume(searcher, asked, coming, 0));
    }
}

static orr_status answer(orr_searcher *searcher, const questions *asked, answers *out)
{
    const uint32_t arrays = (asked->kind >= ORR_PROBE_NEAREST ? ORR_WITH_DISTANCES : 0) |
                            (asked->kind == ORR_PROBE_SWEEP ? ORR_WITH_CONTACTS : 0);
    out->lists = searcher->filter == NULL || !(searcher->filter->flags & ORR_COUNT_ONLY);
    ORR_TRY(out->lists ? orr_results_begin(out->results, searcher->txn->heap, arrays) : ORR_OK);
    return answer_all(searcher, asked, out);
}

static orr_status check_arrays(const char *call, const questions *asked, const size_t *starts)
{
    const bool has_vectors = asked->kind == ORR_PROBE_BOX || asked->kind == ORR_PROBE_SWEEP;
    if (starts == NULL ||
        (asked->count > 0 && (asked->points == NULL || (has_vectors && asked->vectors == NULL) ||
                              (asked->kind != ORR_PROBE_BOX && asked->reaches == NULL)))) {
        return ORR_FAIL(ORR_INVALID, "%s: %s is NULL", call,
                        starts == NULL ? "`starts`" : "an array of arguments");
    }
    return ORR_OK;
}

static orr_status open_and_answer(orr_txn *handle, const char *call, orr_component component,
                                  const questions *asked, const orr_filter *filter, answers *out)
{
    orr_searcher searcher;
    ORR_TRY(orr_searcher_open(&searcher, handle, call, component, out->results));
    ORR_TRY(orr_results_clear(out->results));
    ORR_TRY(check_arrays(call, asked, out->starts));
    ORR_TRY(orr_searcher_enter(&searcher, filter));
    out->starts[0] = 0;
    const orr_status status = orr_searcher_leave(&searcher, answer(&searcher, asked, out));
    if (status != ORR_OK) {
        out->results->count = out->results->total = 0;
    }
    return status;
}

static orr_status search_many(orr_txn *handle, const char *call, orr_component component,
                              const questions *asked, const orr_filter *filter,
                              orr_results *results, size_t *starts)
{
    answers out = {results, starts, .one = ORR_INIT(orr_results)};
    const orr_status status = open_and_answer(handle, call, component, asked, filter, &out);
    orr_results_free(&out.one);
    if (status != ORR_OK && starts != NULL) {
        /* So that no earlier answer is taken for this one. */
        memset(starts, 0, (asked->count + 1) * sizeof *starts);
    }
    return status == ORR_OK && out.lists ? orr_results_end(results) : status;
}

orr_status orr_search_box_many(orr_txn *txn, orr_component component, size_t count,
                               const double *mins, const double *maxes, const orr_filter *filter,
                               orr_results *results, size_t *starts)
{
    const questions asked = {ORR_PROBE_BOX, count, mins, .vectors = maxes};
    return search_many(txn, __func__, component, &asked, filter, results, starts);
}

orr_status orr_search_radius_many(orr_txn *txn, orr_component component, size_t count,
                                  const double *centres, const double *radii,
                                  const orr_filter *filter, orr_results *results, size_t *starts)
{
    const questions asked = {ORR_PROBE_RADIUS, count, centres, .reaches = radii};
    return search_many(txn, __func__, component, &asked, filter, results, starts);
}

orr_status orr_search_nearest_many(orr_txn *txn, orr_component component, size_t count,
                                   const double *points, size_t k, const double *ranges,
                                   const orr_filter *filter, orr_results *results, size_t *starts)
{
    const questions asked = {ORR_PROBE_NEAREST, count, points, .reaches = ranges, .k = k};
    return search_many(txn, __func__, component, &asked, filter, results, starts);
}

orr_status orr_search_ray_many(orr_txn *txn, orr_component component, size_t count,
                               const double *origins, const double *directions,
                               const double *lengths, const orr_filter *filter,
                               orr_results *results, size_t *starts)
{
    const questions asked = {ORR_PROBE_SWEEP, count, origins, directions, .reaches = lengths};
    return search_many(txn, __func__, component, &asked, filter, results, starts);
}
