/* How much room a track's box leaves its shape. No result depends on it.
 *
 * A box holds a shape's trail as well as its room. So that the trail of one room can be let go when
 * the next is given, a room should last for as many ticks as are kept. */
#ifndef ORR_SPATIAL_PAST_ROOM_H
#define ORR_SPATIAL_PAST_ROOM_H

#include "spatial/past/past.h"
#include "spatial/tree/fat_box.h"

#define ORR_LEAST_ROOM_TICKS 32.0F
#define ORR_LEAST_ROOM_LEAD 3.5F /* In margins. */
#define ORR_ROOM_GROWTH 4.0F     /* A course is trusted for so many times as long as it has held. */
#define ORR_ROOM_SIDE 0.0625F    /* Of the lead, for a course that bends. */
#define ORR_ROOM_MARGINS 16.0F   /* A box may always be so much longer than its shape. */

/* How far ahead of `shape` its room should reach at `tick`, on each axis. One that has only just
 * set off has a low mean speed, so it goes by the margin. */
ORR_INLINE orr_float4 orr_room_lead(const orr_past *past, const orr_anchor *anchor,
                                    const orr_node_entry *shape, uint32_t tick, float margin)
{
    const orr_float4 corner = {shape->min[0], shape->min[1], shape->min[2], 0};
    const orr_float4 way =
        corner - (orr_float4){anchor->corner[0], anchor->corner[1], anchor->corner[2], 0};
    const orr_float4 lengths = orr_greater4(way, -way);
    const float longest = ORR_MAX(ORR_MAX(lengths[0], lengths[1]), lengths[2]);
    const float wanted = ORR_MAX((float)past->ticks, ORR_LEAST_ROOM_TICKS);
    const float by_speed = ORR_MIN(wanted / (float)(tick - anchor->tick), ORR_ROOM_GROWTH);
    const float by_margin = ORR_LEAST_ROOM_LEAD * margin / (longest + FLT_MIN);
    return ORR_MAX(by_speed, by_margin) * (0.3F + orr_fat_stretch(corner)) * way;
}

/* `shape` with `side` all round it and `lead` ahead of it. A lead that is NaN counts as none. */
ORR_INLINE orr_node_entry orr_room_around(const orr_node_entry *shape, size_t dimensions,
                                          orr_float4 lead, float side)
{
    const orr_float4 none = orr_splat4(0);
    const orr_float4 up = orr_lesser4(orr_greater4(lead, none), orr_splat4(FLT_MAX));
    const orr_float4 down = orr_lesser4(orr_greater4(-lead, none), orr_splat4(FLT_MAX));
    const orr_float4 lengths = ORR_ROOM_SIDE * (up + down);
    const float around = side + lengths[0] + lengths[1] + lengths[2];
    orr_node_entry room = *shape;
    /* A finite box stays so, for the sweep to find an infinite coordinate without looking. */
    for (size_t axis = 0; axis < dimensions; axis++) {
        const float low = shape->min[axis] - down[axis] - around;
        const float high = shape->max[axis] + up[axis] + around;
        room.min[axis] = low >= -FLT_MAX ? low : room.min[axis];
        room.max[axis] = high <= FLT_MAX ? high : room.max[axis];
    }
    return room;
}

/* The most by which `box` is longer than `shape` on any axis. */
ORR_INLINE float orr_room_excess(const orr_node_entry *box, const orr_node_entry *shape,
                                 size_t dimensions)
{
    float most = 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        const float excess =
            (box->max[axis] - shape->max[axis]) + (shape->min[axis] - box->min[axis]);
        most = excess > most ? excess : most;
    }
    return most;
}

#endif
