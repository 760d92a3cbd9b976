#include "spatial/tree/rows.h"

#include "spatial/tree/fat_box.h"
#include "spatial/tree/journal.h"

/* Rows are taken a piece at a time, so that what is computed from them stays on the stack and in
 * the first-level cache. */
enum { PIECE = 256, WORD = 64 };

/* So many rows that arrive together get fat boxes of different sizes. */
enum { CROWD = 32 };

typedef struct piece_scratch {
    _Alignas(ORR_CACHE_LINE) uint8_t shapes[PIECE * ORR_MAX_SHAPE_SIZE];
    _Alignas(ORR_CACHE_LINE) uint8_t dense[PIECE * ORR_MAX_SHAPE_SIZE];
    float boxes[PIECE * 6];
} piece_scratch;

static orr_row_range piece_of(orr_row_range range, uint32_t done)
{
    return (orr_row_range){range.first + done, ORR_MIN(range.count - done, (uint32_t)PIECE)};
}

ORR_INLINE uint32_t category_of(const orr_rtree *tree, const orr_shape_rows *rows, size_t row)
{
    uint32_t category = UINT32_MAX;
    if (tree->has_categories) {
        memcpy(&category, (const uint8_t *)rows->categories + row * rows->category_stride,
               sizeof category);
    }
    return category;
}

ORR_INLINE void copy_shapes(orr_shape_format format, const orr_shape_rows *rows, size_t count,
                            uint8_t *indexed)
{
    const uint8_t *shapes = rows->shapes;
    const size_t stride = rows->stride;
    for (size_t row = 0; row < count; row++) {
        memcpy(indexed + row * format.size, shapes + row * stride, format.size);
    }
}

ORR_INLINE_LARGE size_t capture_piece(orr_shape_format format, const orr_rtree *tree,
                                      orr_row_range piece, const orr_shape_rows *rows,
                                      orr_node_entry *entries)
{
    if (tree->shapes != NULL) {
        copy_shapes(format, rows, piece.count,
                    orr_pages_at(tree->shapes, piece.first, format.size));
    }
    memset(orr_row_lane_id(tree, piece.first), 0xff, piece.count * sizeof(uint32_t));
    size_t count = 0;
    for (uint32_t row = 0; row < piece.count; row++) {
        const uint32_t location = piece.first + row;
        const uint8_t *shape = (const uint8_t *)rows->shapes + row * rows->stride;
        const uint32_t category = category_of(tree, rows, row);
        if (tree->categories != NULL) {
            *(uint32_t *)orr_pages_at(tree->categories, location, sizeof category) = category;
        }
        float own_box[6];
        float *box =
            tree->is_dynamic ? orr_row_fat_box(tree, location, format.dimensions) : own_box;
        const float margin = tree->margin * (piece.count >= CROWD ? orr_fat_stagger(location) : 1);
        if (tree->is_dynamic ? orr_fatten(format, shape, NULL, margin, box)
                             : orr_shape_bound(format, shape, box)) {
            orr_node_entry_write(&entries[count++], box, format.dimensions, location, category);
        }
    }
    return count;
}

size_t orr_rows_capture(const orr_rtree *tree, orr_row_range range, orr_node_entry *entries)
{
    piece_scratch scratch;
    size_t count = 0;
    for (uint32_t done = 0; done < range.count; done += PIECE) {
        const orr_row_range piece = piece_of(range, done);
        const orr_shape_rows rows = tree->read(tree->context, piece, scratch.shapes);
        if (tree->obbs != NULL) {
            tree->read_obbs(tree->context, piece, orr_row_obb(tree, piece.first));
        }
        ORR_WITH_FIXED_FORMAT(tree->format,
                              count += capture_piece(fixed, tree, piece, &rows, entries + count))
    }
    return count;
}

/* Sets the bit of each of the dense `shapes` that is not valid or has left its fat box. */
ORR_INLINE void find_escapees(orr_shape_format format, const orr_rtree *tree, orr_row_range piece,
                              const uint8_t *shapes, float *boxes, uint8_t *escaped)
{
    const float *fat_boxes = orr_row_fat_box(tree, piece.first, format.dimensions);
    if (orr_shape_fits_floats(format)) {
        (format.kind == ORR_SHAPE_BOX
             ? tree->kernels->find_escapees
             : tree->kernels->find_escaped_points)(shapes, fat_boxes, piece.count, escaped);
        return;
    }
    for (size_t row = 0; row < piece.count; row++) {
        float *box = boxes + row * 2 * format.dimensions;
        if (!orr_shape_bound(format, shapes + row * format.size, box)) {
            box[0] = NAN;
        }
    }
    tree->kernels->find_escapees(boxes, fat_boxes, piece.count, escaped);
}

/* Copies the OBBs. For an open journal, sets the bit of each row that has a new one. */
static void follow_obbs(const orr_rtree *tree, orr_row_range piece, uint64_t *turned)
{
    const size_t size = orr_obb_size(tree->format);
    uint8_t *indexed = orr_row_obb(tree, piece.first);
    if (!orr_journal_is_open(tree)) {
        tree->read_obbs(tree->context, piece, indexed);
        return;
    }
    uint8_t current[WORD * ORR_MAX_OBB_SIZE];
    for (uint32_t first = 0; first < piece.count; first += WORD) {
        const orr_row_range part = {piece.first + first,
                                    ORR_MIN(piece.count - first, (uint32_t)WORD)};
        tree->read_obbs(tree->context, part, current);
        for (size_t row = 0; row < part.count; row++, indexed += size) {
            turned[first / WORD] |= (uint64_t)(memcmp(indexed, current + row * size, size) != 0)
                                    << row;
            memcpy(indexed, current + row * size, size);
        }
    }
}

/* Notes the rows whose shapes differ, and those of `turned` and `recategorised`. */
ORR_INLINE void note_moves(size_t size, const orr_rtree *tree, const uint8_t *before,
                           const uint8_t *after, size_t count, const uint64_t *turned,
                           const uint64_t *recategorised)
{
    for (size_t first = 0; first < count && orr_journal_is_open(tree); first += WORD) {
        uint64_t moved = turned[first / WORD];
        for (size_t row = first; row < ORR_MIN(first + WORD, count); row++) {
            moved |= (uint64_t)(memcmp(before + row * size, after + row * size, size) != 0)
                     << row % WORD;
        }
        ORR_EACH_BIT (bit, moved | recategorised[first / WORD]) {
            const size_t offset = (first + bit) * size;
            if (recategorised[first / WORD] >> bit & 1) {
                orr_journal_note(tree, before + offset, NULL);
                orr_journal_note(tree, NULL, after + offset);
            } else {
                orr_journal_note(tree, before + offset, after + offset);
            }
        }
    }
}

/* Copies the categories, and sets the bit of each row that has a new one. */
static void find_new_categories(const orr_rtree *tree, orr_row_range piece,
                                const orr_shape_rows *rows, uint64_t *changed)
{
    uint32_t *indexed = orr_pages_at(tree->categories, piece.first, sizeof *indexed);
    for (size_t row = 0; row < piece.count; row++) {
        const uint32_t category = category_of(tree, rows, row);
        if (ORR_UNLIKELY(category != indexed[row])) {
            indexed[row] = category;
            changed[row / WORD] |= (uint64_t)1 << row % WORD;
        }
    }
}

ORR_INLINE_LARGE size_t sweep_piece(orr_shape_format format, const orr_rtree *tree,
                                    orr_row_range piece, piece_scratch *scratch,
                                    orr_node_entry *entries, uint32_t *escaped_count)
{
    const orr_shape_rows rows = tree->read(tree->context, piece, scratch->shapes);
    const uint8_t *shapes = rows.shapes;
    uint8_t *indexed = orr_pages_at(tree->shapes, piece.first, format.size);
    for (size_t offset = 0; offset < (size_t)piece.count * format.size; offset += ORR_CACHE_LINE) {
        ORR_PREFETCH_WRITE(indexed + offset);
    }
    if (rows.stride != format.size) {
        copy_shapes(format, &rows, piece.count, scratch->dense);
        shapes = scratch->dense;
    }
    uint64_t turned[PIECE / WORD] = {0};
    uint64_t escaped[PIECE / WORD] = {0};
    uint64_t changed[PIECE / WORD] = {0};
    find_escapees(format, tree, piece, shapes, scratch->boxes, (uint8_t *)escaped);
    if (tree->obbs != NULL) {
        follow_obbs(tree, piece, turned);
    }
    if (tree->has_categories) {
        find_new_categories(tree, piece, &rows, changed);
    }
    note_moves(format.size, tree, indexed, shapes, piece.count, turned, changed);
    const uint32_t *lane_ids = orr_row_lane_id(tree, piece.first);
    float *fat_boxes = orr_row_fat_box(tree, piece.first, format.dimensions);
    const float margin = tree->margin;
    size_t count = 0;
    uint32_t moved = 0;
    for (size_t word = 0; word * WORD < piece.count; word++) {
        ORR_EACH_BIT (bit, escaped[word] | changed[word]) {
            const size_t row = word * WORD + bit;
            float *fat_box = fat_boxes + row * 2 * format.dimensions;
            ORR_PREFETCH(&lane_ids[row]);
            if (ORR_LIKELY(escaped[word] >> bit & 1)) {
                moved += orr_fatten(format, shapes + row * format.size, indexed + row * format.size,
                                    margin, fat_box);
            }
            orr_node_entry_write(&entries[count++], fat_box, format.dimensions,
                                 piece.first + (uint32_t)row, category_of(tree, &rows, row));
        }
    }
    memcpy(indexed, shapes, (size_t)piece.count * format.size);
    *escaped_count += moved;
    return count;
}

size_t orr_rows_sweep(const orr_rtree *tree, orr_row_range range, orr_node_entry *entries,
                      uint32_t *escaped)
{
    piece_scratch scratch;
    size_t count = 0;
    for (uint32_t done = 0; done < range.count; done += PIECE) {
        ORR_WITH_FIXED_FORMAT(tree->format,
                              count += sweep_piece(fixed, tree, piece_of(range, done), &scratch,
                                                   entries + count, escaped))
    }
    return count;
}
