#include "spatial/tree/rows.h"

/* Rows are taken a piece at a time, so that what is computed from them stays on the stack and in
 * the first-level cache. */
enum { PIECE = 256, WORD = 64 };

typedef struct piece_scratch {
    _Alignas(ORR_CACHE_LINE) uint8_t shapes[PIECE * ORR_MAX_SHAPE_SIZE];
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

ORR_INLINE void write_entry(orr_node_entry *entry, const float *box, size_t dimensions,
                            uint32_t location, uint32_t categories)
{
    for (size_t axis = 0; axis < 3; axis++) {
        entry->min[axis] = axis < dimensions ? box[axis] : 0;
        entry->max[axis] = axis < dimensions ? box[dimensions + axis] : 0;
    }
    entry->child = location;
    entry->categories = categories;
}

/* Gives whether the shape is valid. A finite box gets a finite fat box, so that the sweep finds an
 * infinite coordinate without looking for one. */
ORR_INLINE bool fatten(orr_shape_format format, const void *shape, float margin, float *fat_box)
{
    float box[6];
    const bool valid = orr_shape_bound(format, shape, box);
    for (size_t axis = 0; axis < format.dimensions; axis++) {
        const float low = box[axis];
        const float high = box[format.dimensions + axis];
        const float lowest = ORR_MIN(low, -FLT_MAX);
        const float highest = ORR_MAX(high, FLT_MAX);
        fat_box[axis] = ORR_MAX(low - margin, lowest);
        fat_box[format.dimensions + axis] = ORR_MIN(high + margin, highest);
    }
    if (ORR_UNLIKELY(!valid)) {
        fat_box[0] = NAN;
    }
    return valid;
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

/* Gives a piece's current values, and copies its OBBs, which have no part in its entries. */
static orr_shape_rows read_piece(const orr_rtree *tree, orr_row_range piece, piece_scratch *scratch)
{
    if (tree->obbs != NULL) {
        tree->read_obbs(tree->context, piece, orr_row_obb(tree, piece.first));
    }
    return tree->read(tree->context, piece, scratch->shapes);
}

ORR_INLINE size_t capture_piece(orr_shape_format format, const orr_rtree *tree, orr_row_range piece,
                                const orr_shape_rows *rows, orr_node_entry *entries)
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
        if (tree->is_dynamic ? fatten(format, shape, tree->margin, box)
                             : orr_shape_bound(format, shape, box)) {
            write_entry(&entries[count++], box, format.dimensions, location, category);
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
        const orr_shape_rows rows = read_piece(tree, piece, &scratch);
        ORR_WITH_FIXED_FORMAT(tree->format,
                              count += capture_piece(fixed, tree, piece, &rows, entries + count))
    }
    return count;
}

/* Copies the shapes, and sets the bit of each row that is not valid or has left its fat box. */
ORR_INLINE void find_escapees(orr_shape_format format, const orr_rtree *tree, orr_row_range piece,
                              const orr_shape_rows *rows, float *boxes, uint8_t *escaped)
{
    uint8_t *indexed = orr_pages_at(tree->shapes, piece.first, format.size);
    const float *fat_boxes = orr_row_fat_box(tree, piece.first, format.dimensions);
    const bool is_float_box = format.kind == ORR_SHAPE_BOX && !format.is_double;
    if (is_float_box && rows->stride == format.size) {
        tree->kernels->find_escapees(rows->shapes, fat_boxes, piece.count, indexed, escaped);
        return;
    }
    copy_shapes(format, rows, piece.count, indexed);
    for (size_t row = 0; !is_float_box && row < piece.count; row++) {
        /* The kernel sees for itself what is wrong with a point of floats. */
        float *box = boxes + row * 2 * format.dimensions;
        if (!orr_shape_bound(format, indexed + row * format.size, box) &&
            !orr_shape_fits_floats(format)) {
            box[0] = NAN;
        }
    }
    tree->kernels->find_escapees(is_float_box ? (const void *)indexed : boxes, fat_boxes,
                                 piece.count, NULL, escaped);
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

ORR_INLINE size_t sweep_piece(orr_shape_format format, const orr_rtree *tree, orr_row_range piece,
                              piece_scratch *scratch, orr_node_entry *entries,
                              uint32_t *escaped_count)
{
    const orr_shape_rows rows = read_piece(tree, piece, scratch);
    uint64_t escaped[PIECE / WORD] = {0};
    uint64_t changed[PIECE / WORD] = {0};
    find_escapees(format, tree, piece, &rows, scratch->boxes, (uint8_t *)escaped);
    if (tree->has_categories) {
        find_new_categories(tree, piece, &rows, changed);
    }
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
                const uint8_t *shape = (const uint8_t *)rows.shapes + row * rows.stride;
                moved += fatten(format, shape, margin, fat_box);
            }
            write_entry(&entries[count++], fat_box, format.dimensions, piece.first + (uint32_t)row,
                        category_of(tree, &rows, row));
        }
    }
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
