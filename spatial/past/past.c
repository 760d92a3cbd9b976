#include "spatial/past/past.h"

/* Tracks are moved into less memory once they fill one part in so many of more than a page. */
enum { SHRINK_RATIO = 4 };

orr_status orr_past_init(orr_past *past, orr_heap *heap, const orr_rtree_config *config,
                         uint32_t ticks, double teleport_distance)
{
    const size_t row_size =
        config->format.size + (config->has_obbs ? orr_obb_size(config->format) : 0);
    *past =
        (orr_past){heap, *config, row_size, ticks, teleport_distance, .free_track = ORR_NO_TRACK};
    for (size_t tree = 0; tree < ORR_PAST_TREES; tree++) {
        ORR_TRY(orr_box_tree_create(heap, config, &past->lane_ids, &past->trees[tree]));
    }
    past->frames = ORR_NEW_ARRAY(heap, orr_past_frame, (size_t)ticks + 1);
    return past->frames != NULL ? ORR_OK : ORR_NO_MEMORY;
}

void orr_past_drop_pages(orr_past_frame *frame, const orr_past_frame *beside)
{
    for (size_t chunk = 0; chunk < frame->pages.count; chunk++) {
        if (frame->pages.items[chunk] != orr_past_page(beside, chunk)) {
            orr_free(frame->pages.items[chunk]);
        }
    }
    frame->pages.count = 0;
}

static void keep_lane_ids(orr_past *past, size_t pages)
{
    while (past->lane_ids.count > pages) {
        orr_free(past->lane_ids.items[--past->lane_ids.count]);
    }
}

void orr_past_free(orr_past *past)
{
    for (uint64_t tick = orr_past_oldest(past); tick <= past->newest; tick++) {
        orr_past_drop_pages(orr_past_frame_of(past, tick), orr_past_frame_of(past, tick + 1));
    }
    for (size_t at = 0; past->frames != NULL && at <= past->ticks; at++) {
        ORR_VEC_FREE(&past->frames[at].pages);
    }
    for (size_t chunk = 0; chunk < past->chunks.count; chunk++) {
        orr_free(past->chunks.items[chunk].rooms);
        orr_free(past->chunks.items[chunk].spare);
    }
    for (size_t tree = 0; tree < ORR_PAST_TREES; tree++) {
        orr_rtree_destroy(past->trees[tree]);
    }
    keep_lane_ids(past, 0);
    ORR_VEC_FREE(&past->lane_ids);
    ORR_VEC_FREE(&past->chunks);
    ORR_VEC_FREE(&past->tracks);
    orr_free(past->frames);
}

orr_status orr_past_reserve_tracks(orr_past *past, size_t extra)
{
    const size_t missing = extra - ORR_MIN(extra, past->free_count);
    if (missing >= ORR_NO_TRACK - past->tracks.count) {
        return ORR_FAIL(ORR_LIMIT, "the past has too many changes to keep; keep fewer ticks");
    }
    ORR_TRY(ORR_VEC_RESERVE(past->heap, &past->tracks, missing));
    while (past->lane_ids.count * ORR_PAGE_ROWS < past->tracks.count + missing) {
        ORR_TRY(ORR_VEC_RESERVE(past->heap, &past->lane_ids, 1));
        uint8_t *page = orr_alloc(past->heap, ORR_PAGE_ROWS * sizeof(uint32_t));
        if (page == NULL) {
            return ORR_NO_MEMORY;
        }
        ORR_VEC_PUSH(&past->lane_ids, page);
    }
    return ORR_OK;
}

uint32_t orr_past_add_track(orr_past *past, const orr_track *track)
{
    const uint32_t number = past->free_track;
    if (number == ORR_NO_TRACK) {
        ORR_VEC_PUSH(&past->tracks, *track);
        return (uint32_t)past->tracks.count - 1;
    }
    past->free_track = past->tracks.items[number].link;
    past->free_count--;
    past->tracks.items[number] = *track;
    return number;
}

/* Takes from the oldest frame those of its own pages that would do for the next tick. */
static void keep_spares(const orr_past *past, orr_past_frame *frame, const orr_past_frame *beside)
{
    for (size_t id = 0; id < frame->pages.count; id++) {
        orr_past_chunk *chunk = &past->chunks.items[id];
        if (chunk->count > 0 && chunk->resized <= orr_past_oldest(past) &&
            frame->pages.items[id] != orr_past_page(beside, id)) {
            ORR_ASSERT(chunk->spare == NULL);
            chunk->spare = frame->pages.items[id];
            frame->pages.items[id] = NULL;
        }
    }
}

static void drop_oldest(orr_past *past)
{
    const uint64_t oldest = orr_past_oldest(past);
    orr_past_frame *frame = orr_past_frame_of(past, oldest);
    keep_spares(past, frame, orr_past_frame_of(past, oldest + 1));
    orr_past_drop_pages(frame, orr_past_frame_of(past, oldest + 1));
    for (size_t tree = 0; tree < ORR_PAST_TREES; tree++) {
        for (uint32_t number = frame->ended[tree], next; number != ORR_NO_TRACK; number = next) {
            orr_track *track = &past->tracks.items[number];
            next = track->link;
            orr_rtree_remove(past->trees[tree], number);
            *track = (orr_track){.link = past->free_track};
            past->free_track = number;
            past->free_count++;
        }
    }
    past->kept--;
}

void orr_past_advance(orr_past *past)
{
    if (past->kept == past->ticks) {
        drop_oldest(past);
    }
    orr_past_frame *next = orr_past_frame_of(past, past->newest + 1);
    memset(next->ended, 0xff, sizeof next->ended);
    past->newest_frame = (size_t)(next - past->frames);
    past->newest++;
    past->kept++;
    past->edition++;
}

/* Moves the track that `*number` names to a free place below `limit`, if it is not there. */
static void move_below(orr_past *past, size_t limit, size_t tree, uint32_t *number)
{
    if (*number >= limit) {
        const uint32_t lane_id = *orr_row_lane_id(past->trees[tree], *number);
        *number = orr_past_add_track(past, &past->tracks.items[*number]);
        *orr_row_lane_id(past->trees[tree], *number) = lane_id;
        orr_rtree_relocate(past->trees[tree], *number);
    }
}

static void pack_tracks(orr_past *past, size_t count)
{
    past->free_track = ORR_NO_TRACK;
    past->free_count = 0;
    for (uint32_t number = 0; number < count; number++) {
        if (past->tracks.items[number].entity == ORR_NONE) {
            past->tracks.items[number].link = past->free_track;
            past->free_track = number;
            past->free_count++;
        }
    }
    for (size_t at = 0; at < past->chunks.count; at++) {
        const orr_past_chunk *chunk = &past->chunks.items[at];
        for (size_t row = 0; row < chunk->count; row++) {
            if (chunk->tracks[row] != ORR_NO_TRACK) {
                move_below(past, count, orr_past_tree_for(chunk->table), &chunk->tracks[row]);
            }
        }
    }
    for (uint64_t tick = orr_past_oldest(past); tick <= past->newest; tick++) {
        for (size_t tree = 0; tree < ORR_PAST_TREES; tree++) {
            uint32_t *number = &orr_past_frame_of(past, tick)->ended[tree];
            for (; *number != ORR_NO_TRACK; number = &past->tracks.items[*number].link) {
                move_below(past, count, tree, number);
            }
        }
    }
    ORR_ASSERT(past->free_count == 0);
    past->tracks.count = count;
}

void orr_past_shrink(orr_past *past)
{
    const size_t count = past->tracks.count - past->free_count;
    if (past->tracks.count <= ORR_PAGE_ROWS || count * SHRINK_RATIO > past->tracks.count) {
        return;
    }
    pack_tracks(past, count);
    orr_track *smaller = orr_realloc(past->heap, past->tracks.items, (count + 1) * sizeof *smaller);
    if (smaller != NULL) {
        past->tracks.items = smaller;
        past->tracks.capacity = count + 1;
    }
    keep_lane_ids(past, ORR_ROUND_UP(count, ORR_PAGE_ROWS) / ORR_PAGE_ROWS);
    for (size_t tree = 0; tree < ORR_PAST_TREES; tree++) {
        orr_rtree_shrink(past->trees[tree]);
    }
    past->edition++;
}
