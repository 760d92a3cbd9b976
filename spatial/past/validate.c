#include "spatial/past/past.h"

#include <inttypes.h>

static orr_status fault(const orr_track *track, const char *what)
{
    return ORR_FAIL(ORR_CORRUPT, "the past of entity %" PRIu64 " %s", track->entity, what);
}

static bool holds(const orr_past *past, const orr_node_entry *outer, const float *box)
{
    const size_t dimensions = past->config.format.dimensions;
    const orr_node_entry inner = orr_node_entry_of(box, dimensions, 0, 0);
    return orr_node_entry_contains(outer, &inner, dimensions);
}

static orr_status validate_track(const orr_past *past, size_t tree, uint32_t number)
{
    const orr_track *track = &past->tracks.items[number];
    const orr_node_entry entry = orr_box_tree_entry(past->trees[tree], number);
    if (entry.child != number) {
        return fault(track, "is not in its tree");
    }
    for (uint64_t tick = ORR_MAX(track->first, orr_past_oldest(past));
         tick <= ORR_MIN(track->last, past->newest); tick++) {
        const uint32_t next = tick < track->last ? track->location : track->next;
        const uint8_t *from = orr_past_row(past, orr_past_frame_of(past, tick), track->location);
        const uint8_t *to = tick == past->newest || next >= ORR_LEAPS
                                ? from
                                : orr_past_row(past, orr_past_frame_of(past, tick + 1), next);
        const orr_shape_step step = orr_past_step(past, from, to);
        float box[6];
        orr_step_bound(past->config.format, &step, box);
        if (!holds(past, &entry, box)) {
            return fault(track, "leaves its box");
        }
    }
    return ORR_OK;
}

static orr_status validate_row(const orr_past *past, uint32_t location, size_t *counts)
{
    const orr_past_chunk *chunk = &past->chunks.items[orr_location_page(location)];
    const size_t dimensions = past->config.format.dimensions;
    const size_t row = orr_location_row(location);
    const uint8_t *shape = orr_past_row(past, orr_past_frame_of(past, past->newest), location);
    float box[6];
    const bool is_valid = orr_shape_bound(past->config.format, shape, box);
    if (is_valid != (chunk->tracks[row] != ORR_NO_TRACK)) {
        return fault(&(orr_track){.entity = chunk->entities[row]}, "disagrees with its shape");
    }
    if (!is_valid) {
        return ORR_OK;
    }
    const orr_track *track = &past->tracks.items[chunk->tracks[row]];
    const orr_node_entry room =
        orr_node_entry_of(chunk->rooms + row * 2 * dimensions, dimensions, 0, 0);
    if (track->entity != chunk->entities[row] || track->location != location ||
        track->table != chunk->table || track->last != ORR_STILL_OPEN || !holds(past, &room, box)) {
        return fault(track, "disagrees with its row");
    }
    counts[orr_past_tree_for(chunk->table)]++;
    return validate_track(past, orr_past_tree_for(chunk->table), chunk->tracks[row]);
}

static orr_status validate_frame(const orr_past *past, uint64_t tick, size_t *counts)
{
    for (size_t tree = 0; tree < ORR_PAST_TREES; tree++) {
        for (uint32_t number = orr_past_frame_of(past, tick)->ended[tree]; number != ORR_NO_TRACK;
             number = past->tracks.items[number].link, counts[tree]++) {
            if (past->tracks.items[number].last != tick) {
                return fault(&past->tracks.items[number], "is listed under the wrong tick");
            }
            ORR_TRY(validate_track(past, tree, number));
        }
    }
    return ORR_OK;
}

orr_status orr_past_validate(const orr_past *past)
{
    size_t counts[ORR_PAST_TREES] = {0};
    size_t total = past->free_count;
    for (uint32_t chunk = 0; chunk < past->chunks.count; chunk++) {
        for (uint32_t row = 0; row < past->chunks.items[chunk].count; row++) {
            ORR_TRY(validate_row(past, orr_location(chunk, row), counts));
        }
    }
    for (uint64_t tick = orr_past_oldest(past); tick <= past->newest; tick++) {
        ORR_TRY(validate_frame(past, tick, counts));
    }
    bool are_in_trees = true;
    for (size_t tree = 0; tree < ORR_PAST_TREES; tree++) {
        are_in_trees &= counts[tree] == orr_rtree_rows(past->trees[tree]);
        total += counts[tree];
    }
    return are_in_trees && total == past->tracks.count
               ? ORR_OK
               : ORR_FAIL(ORR_CORRUPT, "the past has lost count of its tracks");
}
