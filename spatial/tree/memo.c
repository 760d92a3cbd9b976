#include "spatial/tree/memo.h"

#include "base/bitset.h"
#include "base/map.h"
#include "spatial/tree/nodes.h"

#include <string.h>

enum { QUESTIONS = 8 };

/* All that decides whether a row is a hit, and how far it is. It has no padding. */
typedef struct question {
    uint32_t kind;
    uint32_t categories;
    double min[3];
    double max[3];
    double direction[3];
    double reach;
    double touch_slack;
    orr_bitset required;
    orr_bitset excluded;
    uint64_t plane_count;
    orr_plane planes[ORR_MAX_PLANES];
} question;

/* What is known of one node. Its `best` is of the question with this number, and of no other. */
typedef struct record {
    orr_standing best;
    uint64_t number;
    orr_entity lowest; /* Only in the first of a node's records. */
} record;

struct orr_search_memo {
    orr_heap *heap;
    uint64_t edition;
    uint64_t reveals;
    bool rules_out;    /* A question has named components. */
    orr_map positions; /* In `records`, by key_of(). */
    ORR_VEC(record) records;
    uint64_t asked; /* Questions so far. They are numbered from 1, and take the slots in turn. */
    size_t slot;    /* Of the search in progress. */
    uint64_t numbers[QUESTIONS];
    question questions[QUESTIONS];
};

orr_search_memo *orr_memo_create(orr_heap *heap)
{
    orr_search_memo *memo = ORR_NEW(heap, orr_search_memo);
    if (memo != NULL) {
        memo->heap = heap;
    }
    return memo;
}

void orr_memo_destroy(orr_search_memo *memo)
{
    if (memo != NULL) {
        orr_map_free(&memo->positions);
        ORR_VEC_FREE(&memo->records);
        orr_free(memo);
    }
}

/* Gives how many of its bytes are set. */
static size_t describe(const orr_search *search, const orr_filter *filter, question *asked)
{
    const orr_probe *probe = search->probe;
    memset(asked, 0, offsetof(question, planes));
    asked->kind = probe->kind;
    asked->categories = search->categories;
    asked->reach = probe->reach;
    memcpy(asked->min, probe->min, sizeof asked->min);
    memcpy(asked->max, probe->max, sizeof asked->max);
    for (size_t at = 0; filter != NULL && at < filter->required_count; at++) {
        orr_bitset_add(&asked->required, filter->required[at]);
    }
    for (size_t at = 0; filter != NULL && at < filter->excluded_count; at++) {
        orr_bitset_add(&asked->excluded, filter->excluded[at]);
    }
    if (probe->kind == ORR_PROBE_SWEEP) {
        memcpy(asked->direction, probe->direction, sizeof asked->direction);
        asked->touch_slack = probe->touch_slack;
    }
    for (; probe->kind == ORR_PROBE_FRUSTUM && asked->plane_count < probe->count;
         asked->plane_count++) {
        orr_plane *plane = &asked->planes[asked->plane_count];
        *plane = probe->planes[asked->plane_count];
        plane->normal[2] = probe->dimensions == 3 ? plane->normal[2] : 0;
    }
    return offsetof(question, planes) + asked->plane_count * sizeof(orr_plane);
}

static void clear(orr_search_memo *memo)
{
    orr_map_clear(&memo->positions);
    memo->records.count = 0;
}

void orr_memo_begin(orr_search_memo *memo, const orr_search *search, const orr_filter *filter,
                    const orr_rtree *tree, uint64_t reveals)
{
    if (memo->edition != orr_rtree_edition(tree) || memo->reveals != reveals) {
        memo->edition = orr_rtree_edition(tree);
        memo->reveals = reveals;
        clear(memo);
    }
    memo->rules_out |= filter != NULL && filter->required_count + filter->excluded_count > 0;
    question asked;
    const size_t size = describe(search, filter, &asked);
    for (memo->slot = 0; memo->slot < ORR_MIN(memo->asked, QUESTIONS); memo->slot++) {
        if (memcmp((const uint8_t *)&memo->questions[memo->slot], &asked, size) == 0) {
            return;
        }
    }
    memo->slot = memo->asked++ % QUESTIONS;
    memo->numbers[memo->slot] = memo->asked;
    memcpy(&memo->questions[memo->slot], &asked, size);
}

/* A node has a record for each slot that has needed one, and always one for the first. */
static uint64_t key_of(uint32_t node, size_t slot)
{
    return (uint64_t)node * QUESTIONS + slot + 1;
}

static record *find(const orr_search_memo *memo, uint32_t node, size_t slot)
{
    const uint64_t *position = orr_map_find(&memo->positions, key_of(node, slot));
    return position != NULL ? &memo->records.items[*position] : NULL;
}

bool orr_memo_prepare_to_forget(orr_search_memo *memo, size_t rows)
{
    /* Learning it all again then costs less than the changes did. */
    if (memo->rules_out && rows >= memo->records.count) {
        clear(memo);
    }
    return memo->rules_out && memo->records.count > 0;
}

void orr_memo_forget_row(orr_search_memo *memo, const orr_rtree *tree, uint32_t location)
{
    for (uint32_t lane_id = *orr_row_lane_id(tree, location); lane_id != ORR_NOWHERE;
         lane_id = tree->links[lane_id / ORR_NODE_LANES].parent) {
        for (size_t slot = 0; slot < ORR_MIN(memo->asked, QUESTIONS); slot++) {
            record *known = find(memo, lane_id / ORR_NODE_LANES, slot);
            if (known != NULL) {
                known->number = 0;
            }
        }
    }
}

orr_outlook orr_memo_read(const orr_search_memo *memo, uint32_t node)
{
    const record *first = find(memo, node, 0);
    if (first == NULL) {
        return (orr_outlook){0};
    }
    const record *own = memo->slot == 0 ? first : find(memo, node, memo->slot);
    const bool is_current = own != NULL && own->number == memo->numbers[memo->slot];
    return (orr_outlook){is_current ? own->best : (orr_standing){0}, first->lowest};
}

/* There is room. */
static record *find_or_add(orr_search_memo *memo, uint32_t node, size_t slot)
{
    const size_t known = memo->positions.count;
    uint64_t *position = orr_map_put(&memo->positions, key_of(node, slot));
    if (memo->positions.count > known) {
        *position = memo->records.count;
        ORR_VEC_PUSH(&memo->records, (record){0});
    }
    return &memo->records.items[*position];
}

void orr_memo_write(orr_search_memo *memo, uint32_t node, const orr_outlook *outlook)
{
    if (orr_map_reserve(memo->heap, &memo->positions, 2) == ORR_OK &&
        ORR_VEC_RESERVE(memo->heap, &memo->records, 2) == ORR_OK) {
        find_or_add(memo, node, 0)->lowest = outlook->lowest;
        record *own = find_or_add(memo, node, memo->slot);
        own->best = outlook->best;
        own->number = memo->numbers[memo->slot];
    }
}
