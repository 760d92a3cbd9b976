/* The last ticks of one spatial field. It shares nothing with the field's trees, so commits never
 * touch it, and only a fence changes it.
 *
 * Each kept tick has a *frame*: a copy of the shapes that the trees answered by, in a page for each
 * chunk. A chunk that has not changed shares its page with the frame before.
 *
 * A *track* says that an entity had one row, table and category over a run of ticks. Its box, in a
 * tree of tracks, holds the entity's shape at each of those ticks that is kept, and on its way from
 * each to the next. So a search asks that tree, passes over the tracks of other ticks, and tests
 * the rest by their shapes in one frame. A track that is still *open* has *room* in its box, in
 * which the shape can move without the tree's changing.
 *
 * A step that ends a track may leave its box. It then has a track of its own, a *leap*, in a tree
 * that only searches between two ticks ask. A teleport has none.
 *
 * Invariants, checked by orr_past_validate():
 *   - each valid shape of the newest frame has one open track, and lies within its room;
 *   - every other track is listed by the frame of its last tick;
 *   - each track is in its tree, with such a box.
 *
 * Any number of threads may make the calls that take a const past. The others need exclusive
 * access. */
#ifndef ORR_SPATIAL_PAST_PAST_H
#define ORR_SPATIAL_PAST_PAST_H

#include "spatial/shapes/between.h"
#include "spatial/tree/box_tree.h"
#include "storage/rows/table.h"

enum { ORR_PAST_ENABLED, ORR_PAST_DISABLED, ORR_PAST_LEAPS, ORR_PAST_TREES };

#define ORR_NO_TRACK UINT32_MAX
#define ORR_STILL_OPEN UINT64_MAX

/* For `next` below. They are in the page of ORR_NO_LOCATION, which no row has. */
#define ORR_STAYS_PUT ORR_NO_LOCATION /* The entity has no shape at the next tick. */
#define ORR_LEAPS (ORR_NO_LOCATION - 1)

typedef struct orr_track {
    orr_entity entity;
    const orr_table *table;
    uint64_t first;
    uint64_t last; /* Or ORR_STILL_OPEN. */
    uint32_t location;
    uint32_t next; /* The entity's row at the tick after the last. */
    uint32_t link; /* The next track that its frame lists, or the next free one. */
} orr_track;

typedef struct orr_past_frame {
    orr_pages pages;                /* By chunk. Each row is a shape, and then any OBB. */
    uint32_t ended[ORR_PAST_TREES]; /* The first of the tracks whose last tick this is. */
} orr_past_frame;

/* Where a shape's lower corner was when its track was given its room, and when. */
typedef struct orr_anchor {
    float corner[3];
    uint32_t tick; /* It wraps, which can only make a room seem younger than it is. */
} orr_anchor;

/* The rows of a chunk at the newest tick. Its arrays are one block, which starts with `rooms`. */
typedef struct orr_past_chunk {
    const orr_table *table;
    uint32_t count;
    uint32_t capacity;
    float *rooms; /* Lower and then upper floats. NaN first in a row that has no track. */
    orr_anchor *anchors;
    orr_entity *entities;
    uint32_t *tracks;
    uint32_t *categories;
    uint64_t resized; /* The first tick at which it had `count` rows. */
    uint8_t *spare;   /* A page for so many, which the last fence has dropped. Or NULL. */
} orr_past_chunk;

typedef struct orr_past {
    /* Fixed. */
    orr_heap *heap;
    orr_rtree_config config; /* Of the field's trees. */
    size_t row_size;
    uint32_t ticks; /* To keep. */
    double teleport_distance;

    uint64_t edition; /* Raised by every change. */
    uint64_t newest;
    uint32_t kept;
    orr_past_frame *frames; /* By tick, in a ring with a place for the next. */
    size_t newest_frame;
    ORR_VEC(orr_track) tracks;
    uint32_t free_track;
    size_t free_count;
    orr_pages lane_ids; /* By track. */
    orr_rtree *trees[ORR_PAST_TREES];
    ORR_VEC(orr_past_chunk) chunks;
} orr_past;

/* `ticks` is not 0. The past is to be freed, also after a failure. */
orr_status orr_past_init(orr_past *past, orr_heap *heap, const orr_rtree_config *config,
                         uint32_t ticks, double teleport_distance);
void orr_past_free(orr_past *past);

static inline uint64_t orr_past_oldest(const orr_past *past)
{
    return past->newest + 1 - past->kept;
}

/* The frame of a kept tick, or of the next. */
static inline orr_past_frame *orr_past_frame_of(const orr_past *past, uint64_t tick)
{
    const size_t places = (size_t)past->ticks + 1;
    const size_t at = past->newest_frame + places + (size_t)(tick - past->newest);
    return &past->frames[at % places];
}

/* The page of any chunk, or NULL. */
static inline uint8_t *orr_past_page(const orr_past_frame *frame, size_t chunk)
{
    return chunk < frame->pages.count ? frame->pages.items[chunk] : NULL;
}

static inline const uint8_t *orr_past_row(const orr_past *past, const orr_past_frame *frame,
                                          uint32_t location)
{
    return orr_pages_at(&frame->pages, location, past->row_size);
}

static inline const void *orr_past_obb(const orr_past *past, const uint8_t *row)
{
    return past->config.has_obbs ? row + past->config.format.size : NULL;
}

static inline orr_shape_step orr_past_step(const orr_past *past, const uint8_t *from,
                                           const uint8_t *to)
{
    return (orr_shape_step){{from, to}, {orr_past_obb(past, from), orr_past_obb(past, to)}};
}

static inline bool orr_past_teleports(const orr_past *past, const orr_shape_step *step)
{
    return orr_step_length(past->config.format, step) > past->teleport_distance;
}

/* The tree for the tracks of a table. */
static inline size_t orr_past_tree_for(const orr_table *table)
{
    return table->disabled != 0 ? ORR_PAST_DISABLED : ORR_PAST_ENABLED;
}

/* For spatial/past/record.c. */

/* Empties a frame, and frees the pages that it does not share with the one beside it. */
void orr_past_drop_pages(orr_past_frame *frame, const orr_past_frame *beside);

/* Makes room for `extra` more tracks. Statuses: ORR_LIMIT. */
orr_status orr_past_reserve_tracks(orr_past *past, size_t extra);

/* Gives the number of a copy of `track`, for which there is room. */
uint32_t orr_past_add_track(orr_past *past, const orr_track *track);

/* Makes the next frame the newest, and drops the oldest with its tracks if there are too many. */
void orr_past_advance(orr_past *past);

/* Gives back the room of the tracks, if most of it is unused. With no memory it does nothing. */
void orr_past_shrink(orr_past *past);

/* ORR_CORRUPT, with a message, if an invariant does not hold. */
orr_status orr_past_validate(const orr_past *past);

#endif
