/* The first step of keeping a tick: copying the chunks that have changed into the next frame, and
 * finding the few rows whose tracks must change. Workers share it. */
#ifndef ORR_SPATIAL_PAST_COPIES_H
#define ORR_SPATIAL_PAST_COPIES_H

#include "spatial/past/past.h"
#include "storage/rows/world.h"

/* What a past is of. */
typedef struct orr_past_source {
    const orr_world *world;
    const orr_component_data *component;
    const orr_column *matrices; /* If the field is in local space. */
    const orr_rtree *trees[2];  /* ORR_PAST_ENABLED and ORR_PAST_DISABLED. */
} orr_past_source;

typedef struct orr_chunk_copy {
    orr_row_range rows; /* It may have none left. */
    const orr_table *table;
    bool may_have_others; /* Its entities may not be those of the newest tick. */
    /* A bit for each row that it has or had, if that has another entity or category than it had, or
     * has a shape that is not within its room. */
    uint64_t marks[ORR_PAGE_ROWS / 64];
} orr_chunk_copy;

typedef ORR_VEC(orr_chunk_copy) orr_chunk_copies;

/* Fills the next frame, which is empty, and lists the chunks that may have changed after `stamp`;
 * for 0, all. Each has room for its rows in the past's `chunks`. After a failure the frame may have
 * some pages of its own. */
orr_status orr_past_copy(orr_past *past, const orr_past_source *source, uint64_t stamp,
                         orr_chunk_copies *copies);

/* Whether a row is marked for the first of those reasons, or is new or gone. */
bool orr_copy_breaks_track(const orr_past *past, const orr_past_source *source,
                           const orr_chunk_copy *copy, uint32_t row);

/* Bounds a row of the next frame, which follows `before`. Gives whether it is valid. A box around
 * this and the same for `before` holds the whole step. */
ORR_INLINE bool orr_past_bound_arrival(const orr_past *past, orr_shape_format format,
                                       const uint8_t *before, const uint8_t *after, float *box)
{
    const bool is_valid = orr_shape_bound(format, after, box);
    if (format.kind == ORR_SHAPE_BOX && past->config.has_obbs && is_valid) {
        const orr_shape_step step = orr_past_step(past, before, after);
        if (orr_step_may_turn(format, &step)) {
            orr_step_bound(format, &step, box);
        }
    }
    return is_valid;
}

#endif
