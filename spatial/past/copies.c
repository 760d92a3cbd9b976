#include "spatial/past/copies.h"

#include "base/bytes.h"
#include "base/stream.h"
#include "spatial/tree/measure.h"

enum {
    WORD = 64,
    PIECE = 256,
    SHARED_CHUNKS = 256 /* Fewer do not repay waking the workers. */
};

typedef struct copying {
    const orr_past *past;
    const orr_past_source *source;
    const orr_past_frame *newest;
    orr_past_frame *next;
    orr_chunk_copies *copies;
} copying;

static const orr_rtree *tree_of(const orr_past_source *source, const orr_chunk_copy *copy)
{
    return source->trees[orr_past_tree_for(copy->table)];
}

static const orr_past_chunk *chunk_of(const orr_past *past, const orr_chunk_copy *copy)
{
    return &past->chunks.items[orr_location_page(copy->rows.first)];
}

/* The rows that the chunk had and still has. */
static uint32_t lasting_rows(const orr_past_chunk *chunk, const orr_chunk_copy *copy)
{
    return chunk->table == copy->table ? ORR_MIN(chunk->count, copy->rows.count) : 0;
}

bool orr_copy_breaks_track(const orr_past *past, const orr_past_source *source,
                           const orr_chunk_copy *copy, uint32_t row)
{
    const orr_past_chunk *chunk = chunk_of(past, copy);
    const orr_row_range one = {copy->rows.first + row, 1};
    uint32_t category;
    if (row >= lasting_rows(chunk, copy) ||
        (copy->may_have_others &&
         chunk->entities[row] != *orr_world_ids_at(source->world, one.first))) {
        return true;
    }
    if (!past->config.has_categories) {
        return false;
    }
    orr_rtree_categories(tree_of(source, copy), one, &category);
    return category != chunk->categories[row];
}

/* On the workers */

static void mark_unequal(const void *a, const void *b, size_t size, size_t count, uint64_t *marks)
{
    for (size_t first = 0; first < count; first += WORD) {
        marks[first / WORD] |=
            orr_differing_rows((const uint8_t *)a + first * size, (const uint8_t *)b + first * size,
                               size, ORR_MIN(count - first, WORD));
    }
}

ORR_INLINE void bound_arrivals(orr_shape_format format, const orr_past *past, const uint8_t *before,
                               const uint8_t *after, size_t count, float *box)
{
    for (size_t at = 0; at < count * past->row_size; at += past->row_size) {
        if (!orr_past_bound_arrival(past, format, before + at, after + at, box)) {
            box[0] = NAN;
        }
        box += (size_t)2 * format.dimensions;
    }
}

/* For a piece, whose `marks` come zeroed. */
static void mark_escapees(const orr_past *past, const float *rooms, const uint8_t *before,
                          const uint8_t *after, size_t count, uint8_t *marks)
{
    const orr_shape_format format = past->config.format;
    const orr_kernels *kernels = past->trees[ORR_PAST_ENABLED]->kernels;
    if (orr_shape_fits_floats(format) && !past->config.has_obbs) {
        (format.kind == ORR_SHAPE_BOX ? kernels->find_escapees
                                      : kernels->find_escaped_points)(after, rooms, count, marks);
        return;
    }
    float boxes[PIECE * 6];
    ORR_WITH_FIXED_FORMAT(format, bound_arrivals(fixed, past, before, after, count, boxes))
    kernels->find_escapees(boxes, rooms, count, marks);
}

/* Fills the page of a chunk that has rows, or gives it the one before if that has the same. */
static void copy_shapes(const copying *work, orr_chunk_copy *copy)
{
    const orr_past *past = work->past;
    const orr_past_chunk *chunk = chunk_of(past, copy);
    const size_t count = copy->rows.count;
    const size_t lasting = lasting_rows(chunk, copy);
    uint8_t *before = orr_past_page(work->newest, orr_location_page(copy->rows.first));
    uint8_t **page = &work->next->pages.items[orr_location_page(copy->rows.first)];
    const uint8_t *rows = orr_rtree_rows_as_indexed(tree_of(work->source, copy), copy->rows, *page);
    if (count == chunk->count && memcmp(before, rows, count * past->row_size) == 0) {
        orr_free(*page);
        *page = before;
        return;
    }
    /* By pieces, so that each is copied while it is in the first-level cache. */
    for (size_t first = 0; first < count; first += PIECE) {
        const size_t offset = first * past->row_size;
        if (first < lasting) {
            mark_escapees(past, chunk->rooms + first * 2 * past->config.format.dimensions,
                          before + offset, rows + offset, ORR_MIN(lasting - first, PIECE),
                          (uint8_t *)&copy->marks[first / WORD]);
        }
        if (rows != *page) {
            orr_stream(*page + offset, rows + offset,
                       ORR_MIN(count - first, PIECE) * past->row_size);
        }
    }
    orr_stream_end();
}

static void copy_chunk(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const copying *work = context;
    const orr_past *past = work->past;
    orr_chunk_copy *copy = &work->copies->items[task];
    const orr_past_chunk *chunk = chunk_of(past, copy);
    const uint32_t lasting = lasting_rows(chunk, copy);
    if (task + 1 < work->copies->count) {
        /* It was streamed, so it is in no cache. */
        ORR_PREFETCH(orr_past_page(work->newest, orr_location_page(copy[1].rows.first)));
    }
    if (copy->rows.count > 0) {
        copy_shapes(work, copy);
    }
    if (lasting > 0 && copy->may_have_others) {
        mark_unequal(chunk->entities, orr_world_ids_at(work->source->world, copy->rows.first),
                     sizeof(orr_entity), lasting, copy->marks);
    }
    if (lasting > 0 && past->config.has_categories) {
        uint32_t categories[ORR_PAGE_ROWS];
        orr_rtree_categories(tree_of(work->source, copy),
                             (orr_row_range){copy->rows.first, lasting}, categories);
        mark_unequal(chunk->categories, categories, sizeof *categories, lasting, copy->marks);
    }
    for (size_t row = lasting; row < ORR_MAX(chunk->count, copy->rows.count); row++) {
        copy->marks[row / WORD] |= (uint64_t)1 << row % WORD;
    }
}

/* Before them */

static orr_status reserve_rows(const orr_past *past, orr_past_chunk *chunk, uint32_t count)
{
    if (count <= chunk->capacity) {
        return ORR_OK;
    }
    const size_t floats = (size_t)2 * past->config.format.dimensions;
    const size_t has_categories = past->config.has_categories;
    orr_past_chunk grown = *chunk;
    grown.capacity = 2;
    while (grown.capacity < count) {
        grown.capacity *= 2;
    }
    grown.rooms = orr_alloc(past->heap, grown.capacity * (floats * sizeof(float) +
                                                          sizeof(orr_anchor) + sizeof(orr_entity) +
                                                          (1 + has_categories) * sizeof(uint32_t)));
    if (grown.rooms == NULL) {
        return ORR_NO_MEMORY;
    }
    grown.anchors = (orr_anchor *)(grown.rooms + grown.capacity * floats);
    grown.entities = (orr_entity *)(grown.anchors + grown.capacity);
    grown.tracks = (uint32_t *)(grown.entities + grown.capacity);
    grown.categories = grown.tracks + grown.capacity;
    if (chunk->count > 0) {
        memcpy(grown.rooms, chunk->rooms, chunk->count * floats * sizeof(float));
        memcpy(grown.anchors, chunk->anchors, chunk->count * sizeof(orr_anchor));
        memcpy(grown.entities, chunk->entities, chunk->count * sizeof(orr_entity));
        memcpy(grown.tracks, chunk->tracks, chunk->count * sizeof(uint32_t));
        memcpy(grown.categories, chunk->categories,
               has_categories * chunk->count * sizeof(uint32_t));
    }
    orr_free(chunk->rooms);
    *chunk = grown;
    return ORR_OK;
}

/* The component's rows in any chunk. With none, there is no table. */
static orr_row_range rows_in(const orr_past_source *source, uint32_t id, const orr_table **table)
{
    if (orr_column_page(&source->component->values, id) != NULL) {
        const orr_chunk chunk = source->world->directory.chunks.items[id];
        if (chunk.position < orr_table_chunk_count(chunk.table)) {
            *table = chunk.table;
            return orr_table_chunk(chunk.table, chunk.position);
        }
    }
    *table = NULL;
    return (orr_row_range){orr_location(id, 0), 0};
}

static bool is_stamped(const orr_column *column, uint32_t id, uint64_t stamp)
{
    return column != NULL && orr_column_page(column, id) != NULL &&
           *orr_column_stamp_of(column, id) > stamp;
}

static uint8_t *take_spare(orr_past_chunk *chunk)
{
    uint8_t *page = chunk->spare;
    chunk->spare = NULL;
    return page;
}

static orr_status list_chunk(const copying *work, orr_past_chunk *chunk, uint32_t id,
                             uint64_t stamp)
{
    const orr_past *past = work->past;
    const orr_past_source *source = work->source;
    const orr_table *table;
    const orr_row_range rows = rows_in(source, id, &table);
    const bool has_others = table != chunk->table || rows.count != chunk->count ||
                            (table != NULL && is_stamped(&source->world->ids, id, stamp));
    if (!has_others && (table == NULL || !(is_stamped(&source->component->values, id, stamp) ||
                                           is_stamped(source->matrices, id, stamp)))) {
        ORR_VEC_PUSH(&work->next->pages, orr_past_page(work->newest, id));
        return ORR_OK;
    }
    ORR_TRY(reserve_rows(past, chunk, rows.count));
    ORR_TRY(ORR_VEC_APPEND(past->heap, work->copies,
                           (orr_chunk_copy){rows, table, .may_have_others = has_others}));
    uint8_t *page = rows.count == chunk->count ? take_spare(chunk) : NULL;
    if (page == NULL && rows.count > 0) {
        page = orr_alloc(past->heap, rows.count * past->row_size);
    }
    ORR_VEC_PUSH(&work->next->pages, page);
    return page != NULL || rows.count == 0 ? ORR_OK : ORR_NO_MEMORY;
}

orr_status orr_past_copy(orr_past *past, const orr_past_source *source, uint64_t stamp,
                         orr_chunk_copies *copies)
{
    copying work = {past, source, orr_past_frame_of(past, past->newest),
                    orr_past_frame_of(past, past->newest + 1), copies};
    orr_pages *pages = &work.next->pages;
    ORR_ASSERT(pages->count == 0 && copies->count == 0);
    ORR_TRY(ORR_VEC_EXTEND(past->heap, &past->chunks, source->component->values.pages.count));
    ORR_TRY(ORR_VEC_RESERVE(past->heap, pages, past->chunks.count));
    for (uint32_t id = 0; id < past->chunks.count; id++) {
        ORR_TRY(list_chunk(&work, &past->chunks.items[id], id, stamp));
        orr_free(take_spare(&past->chunks.items[id]));
    }
    orr_pool_run(copies->count >= SHARED_CHUNKS ? past->config.pool : NULL, copies->count,
                 copy_chunk, &work);
    return ORR_OK;
}
