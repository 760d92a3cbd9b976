#include "spatial/join.h"

#include "spatial/join_aims.h"
#include "spatial/join_crowd.h"
#include "spatial/join_exact.h"
#include "spatial/join_lists.h"

/* A grid gets its usual patience, and a step more for every so many matches that it found last.
 * Beyond that it is the wrong tool, as beside a pile of shapes that do not match, and the tree is
 * asked. */
enum { MATCHES_PER_STEP = 4 };

/* The most that a huddle makes room for, unless it has one point. */
enum { HUDDLE_MATCHES = 1 << 16 };

/* The entities whose matches are sought. */
typedef struct asker {
    const orr_spatial_join *join;
    const uint32_t *places;
    const orr_aim *aims;
    orr_vec32 *matches;
    size_t crowd; /* orr_crowd_size() */
} asker;

/* Entities come in the order of their places, so one that follows a crowd is likely to be in it. */
ORR_INLINE bool is_in_crowd(const asker *self, const orr_join_cursor *cursor, uint32_t place)
{
    return ORR_UNLIKELY(cursor->last_count > self->crowd) && orr_crowd_can_match(self->join, place);
}

static orr_ring measure(const void *context, size_t aim, uint32_t place)
{
    const asker *self = context;
    return orr_join_reaches(self->join, self->places[aim], place) ? ORR_OUTER : ORR_BEYOND;
}

/* Gives the grid its patience, and room for that after the end of `list`. */
static orr_status make_room(orr_heap *heap, orr_join_cursor *cursor, orr_vec32 *list,
                            orr_found *found)
{
    found->patience = ORR_PATIENCE + cursor->last_count / MATCHES_PER_STEP;
    ORR_TRY(ORR_VEC_RESERVE(heap, list, (found->patience + 1) * ORR_STEP_PLACES));
    ORR_TRY(ORR_VEC_RESERVE(heap, &cursor->steps, found->patience + ORR_SPARE_STEPS));
    found->steps = cursor->steps.items;
    found->places = list->items + list->count;
    return ORR_OK;
}

/* For the first of the entities, which the grid has given up on. If there is a limit to what is
 * sifted, as much as the grid has patience for may still fill the list. */
static ORR_NOINLINE bool fills_list(const asker *self, const orr_ask *ask, orr_found *found)
{
    const orr_spatial_join *join = self->join;
    const orr_grid *grid = join->other.grid;
    orr_ask partial = *ask;
    partial.enough = join->limit;
    return ask->enough == 0 && join->limit != SIZE_MAX && !join->is_by_id &&
           grid->kernels->find(grid, &partial, self->aims, 1, found) > 0 &&
           orr_join_sift(join, self->places[0], found->places, found->ends[0]) >= join->limit;
}

/* Does the first of the entities, and as many more of the `tame` as it can; or none, if it finds
 * that the first is in a crowd. */
static orr_status match_aimed(asker *self, const orr_ask *ask, orr_join_cursor *cursor, size_t tame,
                              uint32_t *ends, size_t *count)
{
    const orr_grid *grid = self->join->other.grid;
    orr_vec32 *matches = self->matches;
    const size_t first = matches->count;
    orr_found found = {.ends = ends};
    ORR_TRY(make_room(self->join->own.index->heap, cursor, matches, &found));
    *count = tame > 0 ? grid->kernels->find(grid, ask, self->aims, tame, &found) : 0;
    if (ORR_UNLIKELY(*count == 0) && tame > 0 && fills_list(self, ask, &found)) {
        ends[(*count)++] = (uint32_t)self->join->limit;
    } else if (ORR_UNLIKELY(*count == 0)) {
        if (self->crowd != SIZE_MAX && orr_crowd_can_match(self->join, self->places[0])) {
            cursor->last_count = self->crowd + 1;
            return ORR_OK;
        }
        ORR_TRY(orr_join_ask_tree(self->join, self->places[0], self->aims, matches));
        ends[(*count)++] = (uint32_t)(matches->count - first);
        matches->count = first;
    }
    cursor->last_count =
        ask->enough == 0 ? ends[*count - 1] / *count : ORR_MIN(ends[0], ask->enough);
    return orr_join_keep_lists(self->join, self->places, *count, matches, ends);
}

/* Does some of `*count` entities, at least one unless that is in a crowd, and leaves there how
 * many. */
static orr_status match_singly(asker *self, const orr_ask *ask, orr_join_cursor *cursor,
                               size_t *count, uint32_t *ends)
{
    const orr_spatial_join *join = self->join;
    const uint32_t *places = self->places;
    const size_t most = ORR_MIN(*count, ORR_MOST_AIMS);
    const size_t enough = self->matches->count + HUDDLE_MATCHES / 8;
    /* An exact point is its own centre, and halving it could lose a bit. */
    const bool centres = ask->is_point && !orr_join_aims_exactly(join);
    orr_aim aims[ORR_MOST_AIMS];
    size_t tame;
    const size_t aimed = join->own.grid->dimensions == 2
                             ? orr_join_aim(join, centres, 2, places, most, aims, &tame)
                             : orr_join_aim(join, centres, 3, places, most, aims, &tame);
    orr_status status = ORR_OK;
    for (*count = 0; status == ORR_OK && *count < aimed && self->matches->count < enough &&
                     !is_in_crowd(self, cursor, places[*count]);) {
        size_t some = 0;
        self->places = places + *count;
        self->aims = aims + *count;
        status = match_aimed(self, ask, cursor, tame - *count, ends + *count, &some);
        *count += some;
    }
    self->aims = NULL;
    return status;
}

/* The same as match_singly(), for neighbours, but it may do none. */
static orr_status match_huddle(asker *self, const orr_ask *ask, orr_join_cursor *cursor,
                               size_t *count, uint32_t *ends)
{
    static const orr_ask round = {.kind = ORR_ASK_ROUND};
    const orr_spatial_join *join = self->join;
    const orr_grid *grid = join->other.grid;
    orr_heap *heap = join->own.index->heap;
    orr_huddle huddle;
    orr_aim aim;
    uint32_t near_count;
    orr_found found = {.ends = &near_count};
    const bool is_huddle = grid->dimensions == 2
                               ? orr_join_huddle_up(join, 2, self->places, *count, &huddle, &aim)
                               : orr_join_huddle_up(join, 3, self->places, *count, &huddle, &aim);
    *count = 0;
    ORR_TRY(make_room(heap, cursor, &cursor->near, &found));
    if (!is_huddle || grid->kernels->find(grid, &round, &aim, 1, &found) == 0) {
        return ORR_OK;
    }
    const size_t padded = (size_t)near_count + ORR_STEP_PLACES;
    *count = huddle.count = ORR_MIN(huddle.count, HUDDLE_MATCHES / padded + 1);
    ORR_TRY(ORR_VEC_RESERVE(heap, &cursor->planes, 6 * padded));
    ORR_TRY(ORR_VEC_RESERVE(heap, self->matches, huddle.count * padded));
    huddle.near_count = near_count;
    huddle.near = found.places;
    huddle.planes = cursor->planes.items;
    grid->kernels->find_huddled(grid, ask, &huddle, self->matches->items + self->matches->count,
                                ends);
    cursor->last_count = ends[huddle.count - 1] / huddle.count;
    return orr_join_keep_lists(join, self->places, huddle.count, self->matches, ends);
}

/* Does some of `*count` entities by the grid, and leaves there how many. */
static orr_status match_some(asker *self, const orr_ask *ask, orr_join_cursor *cursor,
                             size_t *count, uint32_t *ends)
{
    if (!self->join->is_pairs && ask->kind == ORR_ASK_ROUND && ask->enough == 0) {
        const size_t wanted = *count;
        ORR_TRY(match_huddle(self, ask, cursor, count, ends));
        if (*count > 0) {
            return ORR_OK;
        }
        *count = ORR_MIN(wanted, ORR_LEAST_HUDDLE);
    }
    return match_singly(self, ask, cursor, count, ends);
}

orr_status orr_join_match(const orr_spatial_join *join, orr_join_cursor *cursor,
                          const uint32_t *places, size_t *count, size_t enough, uint32_t *ends)
{
    const bool is_point = !join->is_pairs || join->own.index->config.format.kind == ORR_SHAPE_POINT;
    const bool is_exact = orr_join_aims_exactly(join);
    asker self = {join, .matches = &cursor->matches, .crowd = orr_crowd_size(join)};
    const orr_ask ask = {
        .kind = join->radius == 0 && (is_exact || !is_point) ? ORR_ASK_BOX : ORR_ASK_ROUND,
        .is_point = is_point,
        .is_rough = !is_exact && !is_point,
        .enough =
            orr_join_sifts(join) || join->is_by_id || join->limit == SIZE_MAX ? 0 : join->limit,
        .measure = measure,
        .context = &self};
    size_t done = 0;
    size_t unlisted = 0;
    while (done < *count && cursor->matches.count + unlisted < enough) {
        size_t some = 1;
        if (is_in_crowd(&self, cursor, places[done])) {
            ORR_TRY(orr_crowd_match(join, cursor, places[done], &unlisted));
            ends[done] = (uint32_t)cursor->matches.count;
        } else {
            some = *count - done;
            self.places = places + done;
            ORR_TRY(match_some(&self, &ask, cursor, &some, ends + done));
        }
        for (size_t at = done; ORR_UNLIKELY(unlisted > 0) && at < done + some; at++) {
            ends[at] += (uint32_t)unlisted;
        }
        done += some;
    }
    *count = done;
    return ORR_OK;
}

void orr_join_cursor_free(orr_join_cursor *cursor)
{
    ORR_VEC_FREE(&cursor->matches);
    ORR_VEC_FREE(&cursor->steps);
    ORR_VEC_FREE(&cursor->near);
    ORR_VEC_FREE(&cursor->planes);
    ORR_VEC_FREE(&cursor->lowest);
    orr_piles_destroy(cursor->piles);
    cursor->piles = NULL;
}

size_t orr_join_candidates(const orr_spatial_join *join, uint32_t first, uint32_t end,
                           uint32_t *places)
{
    const orr_grid *grid = join->own.grid;
    const float margin = orr_float_ceiling(join->radius * (1 + 0x1p-20));
    size_t count = 0;
    for (uint32_t at = first; at < end; at += ORR_STEP_PLACES) {
        uint32_t lanes =
            join->is_symmetric ? grid->kernels->may_pair(grid, at, margin) : UINT32_MAX;
        for (lanes &= (1U << ORR_MIN(end - at, ORR_STEP_PLACES)) - 1; lanes != 0;
             lanes &= lanes - 1) {
            const uint32_t place = at + (uint32_t)__builtin_ctz(lanes);
            places[count] = place;
            count += place >= grid->first &&
                     (join->own.takes_part == NULL || join->own.takes_part[place]);
        }
    }
    return count;
}
