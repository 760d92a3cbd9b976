#include "spatial/past/record.h"

#include "spatial/past/room.h"
#include "spatial/tree/measure.h"

/* What becomes of a row's track. */
enum {
    ENDS = 1,
    BEGINS = 2,
    LEAPS = 4,  /* The one that ends is followed by a leap. */
    GOES_ON = 8 /* With new room. */
};

enum { BATCH = 64 };           /* Rows that are fetched together. */
enum { KEPT_BYTES = 1 << 20 }; /* Of each list, from one tick to the next. */

typedef struct planner {
    orr_past_recorder *recorder;
    const orr_past *past;
    const orr_past_source *source;
    const orr_past_frame *newest;
    const orr_past_frame *next;
    float margin;
} planner;

static orr_past_chunk *chunk_at(const orr_past *past, uint32_t location)
{
    return &past->chunks.items[orr_location_page(location)];
}

static float *room_at(const orr_past *past, uint32_t location, size_t dimensions)
{
    return chunk_at(past, location)->rooms + (size_t)orr_location_row(location) * 2 * dimensions;
}

static orr_anchor *anchor_at(const orr_past *past, uint32_t location)
{
    return &chunk_at(past, location)->anchors[orr_location_row(location)];
}

/* The row's track at the newest tick, or ORR_NO_TRACK. */
static uint32_t track_at(const orr_past *past, uint32_t location)
{
    const orr_past_chunk *chunk = chunk_at(past, location);
    const uint32_t row = orr_location_row(location);
    return row < chunk->count ? chunk->tracks[row] : ORR_NO_TRACK;
}

/* Planning */

/* The entity's row in the next frame, if it has a valid shape there. */
static uint32_t find_next(const planner *self, orr_entity entity)
{
    const uint32_t location = orr_world_find(self->source->world, entity);
    return orr_column_find(&self->source->component->values, location) != NULL &&
                   orr_shape_fault(self->past->config.format,
                                   orr_past_row(self->past, self->next, location)) == NULL
               ? location
               : ORR_STAYS_PUT;
}

static orr_status plan_ending(const planner *self, uint32_t number, orr_row_plan *plan)
{
    const orr_past *past = self->past;
    const orr_shape_format format = past->config.format;
    const orr_track *track = &past->tracks.items[number];
    plan->steps |= ENDS;
    plan->next = find_next(self, track->entity);
    if (plan->next == ORR_STAYS_PUT) {
        return ORR_OK;
    }
    const orr_shape_step step =
        orr_past_step(past, orr_past_row(past, self->newest, track->location),
                      orr_past_row(past, self->next, plan->next));
    if (orr_past_teleports(past, &step)) {
        plan->next = ORR_LEAPS;
        return ORR_OK;
    }
    float box[6];
    orr_step_bound(format, &step, box);
    const orr_node_entry own =
        orr_box_tree_entry(past->trees[orr_past_tree_for(track->table)], number);
    const orr_node_entry leap = orr_node_entry_of(box, format.dimensions, 0, own.categories);
    if (orr_node_entry_contains(&own, &leap, format.dimensions)) {
        return ORR_OK;
    }
    plan->steps |= LEAPS;
    return ORR_VEC_APPEND(past->heap, &self->recorder->arrivals[ORR_PAST_LEAPS], leap);
}

static orr_status plan_beginning(const planner *self, const orr_table *table, orr_row_plan *plan)
{
    const size_t tree = orr_past_tree_for(table);
    plan->steps |= BEGINS;
    orr_rtree_categories(self->source->trees[tree], (orr_row_range){plan->location, 1},
                         &plan->room.categories);
    return ORR_VEC_APPEND(self->past->heap, &self->recorder->arrivals[tree], plan->room);
}

/* A row has another entity or category, or has gained or lost a valid shape. */
static ORR_NOINLINE orr_status plan_break(const planner *self, orr_row_plan *plan)
{
    const orr_past *past = self->past;
    const orr_shape_format format = past->config.format;
    const uint32_t number = track_at(past, plan->location);
    float box[6] = {0};
    ORR_TRY(number != ORR_NO_TRACK ? plan_ending(self, number, plan) : ORR_OK);
    if (orr_location_row(plan->location) >= plan->copy->rows.count ||
        !orr_shape_bound(format, orr_past_row(past, self->next, plan->location), box)) {
        return ORR_OK;
    }
    const orr_node_entry shape = orr_node_entry_of(box, format.dimensions == 2 ? 2 : 3, 0, 0);
    memcpy(plan->corner, shape.min, sizeof plan->corner);
    plan->room = orr_room_around(&shape, format.dimensions, orr_splat4(0),
                                 self->margin / 2 * orr_fat_stagger(plan->location));
    return plan_beginning(self, plan->copy->table, plan);
}

ORR_INLINE orr_float4 lead_of(const planner *self, uint32_t location, const orr_node_entry *shape)
{
    return orr_room_lead(self->past, anchor_at(self->past, location), shape,
                         (uint32_t)self->past->newest + 1, self->margin);
}

/* A long box would be in the way of many searches, and would swell the nodes above it. So a fast
 * mover gets a run of short tracks. `box` is what the track would need to go on. */
static ORR_NOINLINE orr_status plan_long_move(const planner *self, const orr_table *table,
                                              const orr_node_entry *shape,
                                              const orr_node_entry *box, orr_row_plan *plan)
{
    const size_t dimensions = self->past->config.format.dimensions;
    const float leaf_width =
        orr_rtree_leaf_width(self->source->trees[orr_past_tree_for(table)], plan->location);
    const float limit = ORR_MAX(ORR_ROOM_MARGINS * self->margin, leaf_width);
    if (orr_room_excess(box, shape, dimensions) <= limit) {
        return ORR_OK;
    }
    ORR_TRY(plan_ending(self, box->child, plan));
    const float excess = orr_room_excess(&plan->room, shape, dimensions);
    const float part = plan->next == ORR_LEAPS ? 0 : ORR_MIN(limit / excess, 1);
    plan->room = orr_room_around(shape, dimensions, part * lead_of(self, plan->location, shape),
                                 self->margin / 4);
    return plan_beginning(self, table, plan);
}

/* A room holds the ticks since it was given. Only the track's box holds any before those. */
ORR_INLINE bool room_holds_trail(const orr_past *past, uint32_t location)
{
    const uint32_t age = (uint32_t)past->newest - anchor_at(past, location)->tick;
    return (uint64_t)age + 1 >= past->ticks - 1;
}

/* A shape, now within `bounds`, has left its track's room. */
ORR_INLINE orr_status plan_move(size_t dimensions, const planner *self, uint32_t number,
                                const float *bounds, orr_row_plan *plan)
{
    const orr_past *past = self->past;
    const orr_past_chunk *chunk = chunk_at(past, plan->location);
    const size_t row = orr_location_row(plan->location);
    const size_t tree = orr_past_tree_for(chunk->table);
    const uint32_t categories = past->config.has_categories ? chunk->categories[row] : UINT32_MAX;
    const orr_node_entry shape = orr_node_entry_of(bounds, dimensions, number, categories);
    for (size_t axis = 0; axis < dimensions; axis++) {
        plan->corner[axis] = bounds[axis];
    }
    plan->room = orr_room_around(&shape, dimensions, lead_of(self, plan->location, &shape),
                                 self->margin / 4);
    orr_node_entry box = room_holds_trail(past, plan->location)
                             ? orr_node_entry_of(room_at(past, plan->location, dimensions),
                                                 dimensions, number, categories)
                             : orr_box_tree_entry(past->trees[tree], number);
    orr_node_entry_include(&box, &plan->room, dimensions);
    if (ORR_UNLIKELY(orr_room_excess(&box, &shape, dimensions) > ORR_ROOM_MARGINS * self->margin)) {
        ORR_TRY(plan_long_move(self, chunk->table, &shape, &box, plan));
    }
    if (ORR_UNLIKELY(plan->steps & ENDS)) {
        return ORR_OK;
    }
    plan->steps = GOES_ON;
    return ORR_VEC_APPEND(past->heap, &self->recorder->moves[tree], box);
}

ORR_INLINE orr_status plan_row(orr_shape_format format, const planner *self, orr_row_plan *plan)
{
    const orr_past *past = self->past;
    const uint32_t number = track_at(past, plan->location);
    float bounds[6];
    if (number == ORR_NO_TRACK ||
        orr_copy_breaks_track(past, self->source, plan->copy, orr_location_row(plan->location)) ||
        !orr_past_bound_arrival(past, format, orr_past_row(past, self->newest, plan->location),
                                orr_past_row(past, self->next, plan->location), bounds)) {
        return plan_break(self, plan);
    }
    return plan_move(format.dimensions, self, number, bounds, plan);
}

/* Nothing that a row needs is in the cache, so each step of the way is taken for many at once. */
ORR_INLINE void fetch_rows(size_t dimensions, const planner *self, const orr_row_plan *plans,
                           size_t count)
{
    const orr_past *past = self->past;
    for (const orr_row_plan *plan = plans; plan < plans + count; plan++) {
        const orr_past_chunk *chunk = chunk_at(past, plan->location);
        const uint32_t row = orr_location_row(plan->location);
        if (row < plan->copy->rows.count) {
            ORR_PREFETCH(orr_past_row(past, self->next, plan->location));
            ORR_PREFETCH(&chunk->tracks[row]);
            ORR_PREFETCH_WRITE(&chunk->anchors[row]);
            ORR_PREFETCH_WRITE(room_at(past, plan->location, dimensions));
            if (plan->copy->may_have_others) {
                ORR_PREFETCH(&chunk->entities[row]);
                ORR_PREFETCH(orr_world_ids_at(self->source->world, plan->location));
            }
        }
    }
    for (const orr_row_plan *plan = plans; plan < plans + count; plan++) {
        const uint32_t number = track_at(past, plan->location);
        if (number != ORR_NO_TRACK) {
            ORR_PREFETCH(orr_row_lane_id(past->trees[ORR_PAST_ENABLED], number));
            if (plan->copy->may_have_others) {
                ORR_PREFETCH_WRITE(&past->tracks.items[number]);
            }
        }
    }
    for (const orr_row_plan *plan = plans; plan < plans + count; plan++) {
        const uint32_t number = track_at(past, plan->location);
        if (number != ORR_NO_TRACK && !room_holds_trail(past, plan->location)) {
            const size_t tree = orr_past_tree_for(chunk_at(past, plan->location)->table);
            orr_box_tree_prefetch(past->trees[tree], number, dimensions);
        }
    }
}

ORR_INLINE orr_status plan_rows(orr_shape_format format, const planner *self)
{
    orr_row_plan *plans = self->recorder->rows.items;
    const size_t count = self->recorder->rows.count;
    for (size_t at = 0; at < count; at++) {
        if (at % BATCH == 0) {
            fetch_rows(format.dimensions, self, plans + at, ORR_MIN(count - at, BATCH));
        }
        ORR_TRY(plan_row(format, self, &plans[at]));
    }
    return ORR_OK;
}

static orr_status list_marked_rows(orr_past_recorder *recorder, const orr_chunk_copy *copy)
{
    for (size_t word = 0; word < ORR_COUNT_OF(copy->marks); word++) {
        ORR_EACH_BIT (bit, copy->marks[word]) {
            const uint32_t location = copy->rows.first + (uint32_t)(word * 64 + bit);
            ORR_TRY(ORR_VEC_APPEND(recorder->past.heap, &recorder->rows,
                                   (orr_row_plan){copy, .location = location}));
        }
    }
    return ORR_OK;
}

static orr_status plan_tick(orr_past_recorder *recorder, const orr_past_source *source)
{
    orr_past *past = &recorder->past;
    const planner self = {recorder,
                          past,
                          source,
                          orr_past_frame_of(past, past->newest),
                          orr_past_frame_of(past, past->newest + 1),
                          past->config.is_dynamic ? (float)fmin(past->config.margin, FLT_MAX) : 0};
    /* Stamps do not say which field was written, nor whether a static tree followed. */
    const bool is_as_it_was = recorder->stamp != 0 && recorder->next_versions == recorder->versions;
    ORR_TRY(orr_past_copy(past, source, is_as_it_was ? UINT64_MAX : recorder->stamp,
                          &recorder->copies));
    for (size_t at = 0; at < recorder->copies.count; at++) {
        ORR_TRY(list_marked_rows(recorder, &recorder->copies.items[at]));
    }
    ORR_WITH_FIXED_FORMAT(past->config.format, ORR_TRY(plan_rows(fixed, &self)))
    size_t arrivals = 0;
    for (size_t tree = 0; tree < ORR_PAST_TREES; tree++) {
        arrivals += recorder->arrivals[tree].count;
        ORR_TRY(orr_rtree_reserve(past->trees[tree], recorder->arrivals[tree].count, 0));
    }
    return orr_past_reserve_tracks(past, arrivals);
}

orr_status orr_past_prepare(orr_past_recorder *recorder, const orr_past_source *source,
                            uint64_t tick, uint64_t stamp)
{
    orr_past *past = &recorder->past;
    ORR_ASSERT(!recorder->is_prepared && (past->kept == 0 || past->newest + 1 == tick));
    past->newest = tick - 1;
    past->edition++; /* Reserving moves nodes and tracks. */
    orr_past_shrink(past);
    recorder->is_prepared = true;
    recorder->next_stamp = stamp;
    recorder->next_versions = orr_rtree_version(source->trees[ORR_PAST_ENABLED]) +
                              orr_rtree_version(source->trees[ORR_PAST_DISABLED]);
    const orr_status status = plan_tick(recorder, source);
    if (status != ORR_OK) {
        orr_past_cancel(recorder);
    }
    return status;
}

static void forget_plan(orr_past_recorder *recorder, size_t kept_bytes)
{
    ORR_VEC_RECYCLE(&recorder->copies, kept_bytes);
    ORR_VEC_RECYCLE(&recorder->rows, kept_bytes);
    for (size_t tree = 0; tree < ORR_PAST_TREES; tree++) {
        ORR_VEC_RECYCLE(&recorder->arrivals[tree], kept_bytes);
    }
    for (size_t tree = 0; tree < ORR_COUNT_OF(recorder->moves); tree++) {
        ORR_VEC_RECYCLE(&recorder->moves[tree], kept_bytes);
    }
    recorder->is_prepared = false;
}

void orr_past_cancel(orr_past_recorder *recorder)
{
    const orr_past *past = &recorder->past;
    if (recorder->is_prepared) {
        orr_past_drop_pages(orr_past_frame_of(past, past->newest + 1),
                            orr_past_frame_of(past, past->newest));
    }
    forget_plan(recorder, 0);
}

/* Publishing */

static void list_as_ended(orr_past *past, size_t tree, uint32_t number)
{
    uint32_t *first = &orr_past_frame_of(past, past->newest)->ended[tree];
    past->tracks.items[number].link = *first;
    *first = number;
}

/* `arrived` counts the arrivals of each tree that have their tracks. */
static void end_track(orr_past_recorder *recorder, const orr_row_plan *plan, size_t *arrived)
{
    orr_past *past = &recorder->past;
    const uint32_t number = track_at(past, plan->location);
    orr_track *track = &past->tracks.items[number];
    track->last = past->newest;
    track->next = plan->next;
    if (plan->steps & LEAPS) {
        const uint32_t leap = orr_past_add_track(past, track);
        past->tracks.items[leap].first = past->newest;
        recorder->arrivals[ORR_PAST_LEAPS].items[arrived[ORR_PAST_LEAPS]++].child = leap;
        list_as_ended(past, ORR_PAST_LEAPS, leap);
        track->next = ORR_LEAPS;
    }
    list_as_ended(past, orr_past_tree_for(track->table), number);
}

static void give_room(const orr_past *past, const orr_row_plan *plan)
{
    const size_t dimensions = past->config.format.dimensions;
    orr_anchor *anchor = anchor_at(past, plan->location);
    float *room = room_at(past, plan->location, dimensions);
    for (size_t axis = 0; axis < dimensions; axis++) {
        room[axis] = plan->room.min[axis];
        room[dimensions + axis] = plan->room.max[axis];
    }
    memcpy(anchor->corner, plan->corner, sizeof anchor->corner);
    anchor->tick = (uint32_t)past->newest + 1;
}

/* Sets what the past knows of a row that the world has, and whose old track has ended. */
static void renew_row(orr_past_recorder *recorder, const orr_past_source *source,
                      const orr_row_plan *plan, size_t *arrived)
{
    orr_past *past = &recorder->past;
    orr_past_chunk *chunk = chunk_at(past, plan->location);
    const uint32_t row = orr_location_row(plan->location);
    const orr_track track = {*orr_world_ids_at(source->world, plan->location),
                             orr_world_table_at(source->world, plan->location), past->newest + 1,
                             ORR_STILL_OPEN, .location = plan->location};
    const size_t tree = orr_past_tree_for(track.table);
    chunk->entities[row] = track.entity;
    if (past->config.has_categories) {
        orr_rtree_categories(source->trees[tree], (orr_row_range){plan->location, 1},
                             &chunk->categories[row]);
    }
    if (plan->steps & BEGINS) {
        chunk->tracks[row] = orr_past_add_track(past, &track);
        recorder->arrivals[tree].items[arrived[tree]++].child = chunk->tracks[row];
        give_room(past, plan);
    } else {
        const size_t dimensions = past->config.format.dimensions;
        chunk->tracks[row] = ORR_NO_TRACK;
        memset(room_at(past, plan->location, dimensions), 0xff, 2 * dimensions * sizeof(float));
    }
}

static void publish_row(orr_past_recorder *recorder, const orr_past_source *source,
                        const orr_row_plan *plan, size_t *arrived)
{
    if (plan->steps & ENDS) {
        end_track(recorder, plan, arrived);
    }
    if (plan->steps & GOES_ON) {
        give_room(&recorder->past, plan);
    } else if (orr_location_row(plan->location) < plan->copy->rows.count) {
        renew_row(recorder, source, plan, arrived);
    }
}

static void publish_chunk(const orr_past *past, const orr_chunk_copy *copy)
{
    orr_past_chunk *chunk = chunk_at(past, copy->rows.first);
    chunk->table = copy->table;
    chunk->resized = chunk->count != copy->rows.count ? past->newest + 1 : chunk->resized;
    chunk->count = copy->rows.count;
    if (chunk->count == 0) {
        orr_free(chunk->rooms);
        *chunk = (orr_past_chunk){0};
    }
}

void orr_past_publish(orr_past_recorder *recorder, const orr_past_source *source)
{
    orr_past *past = &recorder->past;
    size_t arrived[ORR_PAST_TREES] = {0};
    ORR_ASSERT(recorder->is_prepared);
    for (size_t at = 0; at < recorder->rows.count; at++) {
        publish_row(recorder, source, &recorder->rows.items[at], arrived);
    }
    for (size_t at = 0; at < recorder->copies.count; at++) {
        publish_chunk(past, &recorder->copies.items[at]);
    }
    for (size_t tree = 0; tree < ORR_PAST_TREES; tree++) {
        ORR_ASSERT(arrived[tree] == recorder->arrivals[tree].count);
        orr_box_tree_insert(past->trees[tree], recorder->arrivals[tree].items, arrived[tree]);
    }
    orr_past_advance(past);
    for (size_t tree = 0; tree < ORR_COUNT_OF(recorder->moves); tree++) {
        orr_box_tree_move(past->trees[tree], recorder->moves[tree].items,
                          recorder->moves[tree].count);
    }
    recorder->stamp = recorder->next_stamp;
    recorder->versions = recorder->next_versions;
    forget_plan(recorder, KEPT_BYTES);
}

orr_status orr_past_recorder_create(orr_heap *heap, const orr_rtree_config *config, uint32_t ticks,
                                    double teleport_distance, orr_past_recorder **recorder)
{
    orr_past_recorder *made = ORR_NEW(heap, orr_past_recorder);
    const orr_status status =
        made != NULL ? orr_past_init(&made->past, heap, config, ticks, teleport_distance)
                     : ORR_NO_MEMORY;
    if (status != ORR_OK) {
        orr_past_recorder_destroy(made);
        return status;
    }
    *recorder = made;
    return ORR_OK;
}

void orr_past_recorder_destroy(orr_past_recorder *recorder)
{
    if (recorder != NULL) {
        orr_past_cancel(recorder);
        orr_past_free(&recorder->past);
        orr_free(recorder);
    }
}
