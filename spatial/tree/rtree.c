#include "spatial/tree/box_tree.h"
#include "spatial/tree/journal.h"
#include "spatial/tree/pack.h"
#include "spatial/tree/rows.h"

enum { INSERT_BATCH = 64, SMALLEST_BULK = 64, PREFETCH_BATCH = 32 };

/* The side columns, in their order. A tree has the first and any of the others. */
static bool has_shapes(const orr_rtree_config *config)
{
    return config->is_dynamic || config->has_obbs || !orr_shape_fits_floats(config->format);
}

uint32_t orr_rtree_side_columns(const orr_rtree_config *config,
                                uint32_t sizes[ORR_MAX_SIDE_COLUMNS])
{
    uint32_t count = 0;
    sizes[count++] = sizeof(uint32_t);
    if (has_shapes(config)) {
        sizes[count++] = config->format.size;
    }
    if (config->is_dynamic) {
        sizes[count++] = 2u * config->format.dimensions * (uint32_t)sizeof(float);
    }
    if (config->is_dynamic && config->has_categories) {
        sizes[count++] = sizeof(uint32_t);
    }
    if (config->has_obbs) {
        sizes[count++] = (uint32_t)orr_obb_size(config->format);
    }
    return count;
}

static const orr_kernels *kernels_for(const orr_rtree_config *config)
{
    const bool flat = config->format.dimensions == 2;
#if defined(__x86_64__)
    if (config->vector_path == ORR_VECTOR_AVX512) {
        return flat ? &orr_kernels_avx512_2d : &orr_kernels_avx512_3d;
    }
    if (config->vector_path == ORR_VECTOR_AVX2) {
        return flat ? &orr_kernels_avx2_2d : &orr_kernels_avx2_3d;
    }
#elif defined(__aarch64__)
    if (config->vector_path == ORR_VECTOR_NEON) {
        return flat ? &orr_kernels_neon_2d : &orr_kernels_neon_3d;
    }
#endif
    return flat ? &orr_kernels_portable_2d : &orr_kernels_portable_3d;
}

orr_status orr_rtree_create(orr_heap *heap, const orr_rtree_config *config,
                            const orr_rtree_table *table, orr_rtree **tree)
{
    *tree = ORR_NEW(heap, orr_rtree);
    if (*tree == NULL) {
        return ORR_NO_MEMORY;
    }
    uint32_t sizes[ORR_MAX_SIDE_COLUMNS];
    const uint32_t side_count = orr_rtree_side_columns(config, sizes);
    const size_t planes = 2u * config->format.dimensions + 1 + config->has_categories;
    **tree = (orr_rtree){
        .node_floats = planes * ORR_NODE_LANES,
        .kernels = kernels_for(config),
        .format = config->format,
        .is_dynamic = config->is_dynamic,
        .has_categories = config->has_categories,
        .margin = orr_float_ceiling(fmin(config->margin, FLT_MAX)),
        .entities = table->entities,
        .lane_ids = table->sides[0],
        .shapes = has_shapes(config) ? table->sides[1] : NULL,
        .fat_boxes = config->is_dynamic ? table->sides[2] : NULL,
        .categories = config->is_dynamic && config->has_categories ? table->sides[3] : NULL,
        .obbs = config->has_obbs ? table->sides[side_count - 1] : NULL,
        .read = table->read,
        .read_obbs = table->read_obbs,
        .context = table->context,
        .journal = &(*tree)->own_journal,
        .notes = &(*tree)->own_notes,
        .heap = heap,
        .pool = config->pool,
    };
    orr_nodes_reset(*tree);
    return ORR_OK;
}

orr_status orr_box_tree_create(orr_heap *heap, const orr_rtree_config *config,
                               const orr_pages *lane_ids, orr_rtree **tree)
{
    const orr_rtree_config bare = {
        .format = orr_shape_format_make(ORR_SHAPE_BOX, config->format.dimensions, false),
        .has_categories = config->has_categories,
        .vector_path = config->vector_path,
        .pool = config->pool};
    return orr_rtree_create(heap, &bare, &(orr_rtree_table){.sides = {lane_ids}}, tree);
}

void orr_rtree_destroy(orr_rtree *tree)
{
    if (tree != NULL) {
        ORR_VEC_FREE(&tree->scratch);
        orr_free(tree->journal->moves);
        orr_free(tree->nodes);
        orr_free(tree->links);
        orr_free((void *)tree->notes->by_node);
        orr_free(tree);
    }
}

/* One insertion costs about as much as packing four entries. */
static bool is_bulk(const orr_rtree *tree, size_t inserts)
{
    return inserts >= SMALLEST_BULK && inserts >= tree->entries / 3;
}

/* Makes room to pack `count` entries in place of the present ones, and then take `spare` nodes. */
static orr_status reserve_packing(orr_rtree *tree, size_t count, size_t spare)
{
    ORR_TRY(orr_scratch_reserve(tree, count));
    const size_t nodes = orr_nodes_for_packing(count) + spare;
    return orr_nodes_reserve(tree, nodes - ORR_MIN(nodes, tree->node_count));
}

orr_status orr_rtree_reserve(orr_rtree *tree, size_t inserts, size_t updates)
{
    orr_scratch_trim(tree);
    if (!is_bulk(tree, inserts)) {
        ORR_TRY(orr_repack(tree, inserts + updates));
        return orr_nodes_reserve(
            tree, orr_nodes_for_inserts(inserts + updates, tree->node_count, tree->height));
    }
    /* Updates may come before the load or after it. Each may bring back a row that was left out. */
    const size_t count = tree->rows + inserts;
    const size_t nodes = ORR_MAX(orr_nodes_for_packing(count), tree->node_count);
    tree->spare_nodes = orr_nodes_for_inserts(updates, nodes, ORR_MAX_HEIGHT);
    ORR_TRY(reserve_packing(tree, count, tree->spare_nodes));
    ORR_TRY(orr_nodes_reserve(tree, tree->spare_nodes));
    tree->bulk_inserts = inserts;
    return ORR_OK;
}

static size_t rows_in(const orr_row_range *ranges, size_t range_count)
{
    size_t rows = 0;
    for (size_t range = 0; range < range_count; range++) {
        rows += ranges[range].count;
    }
    return rows;
}

static void insert_singly(orr_rtree *tree, orr_row_range range)
{
    orr_node_entry entries[INSERT_BATCH];
    for (uint32_t done = 0; done < range.count; done += INSERT_BATCH) {
        const orr_row_range batch = {range.first + done,
                                     ORR_MIN(range.count - done, (uint32_t)INSERT_BATCH)};
        const size_t count = orr_rows_capture(tree, batch, entries);
        for (size_t at = 0; at < count; at++) {
            orr_nodes_insert(tree, &entries[at], 0);
        }
        tree->entries += count;
    }
}

/* A reservation for a bulk load has few nodes to spare, so it serves a smaller batch, too, by
 * loading when they run short. */
static bool should_load(const orr_rtree *tree, size_t inserts)
{
    if (tree->bulk_inserts == 0 || inserts == 0) {
        return false;
    }
    const size_t needed = orr_nodes_for_inserts(inserts, tree->node_count, tree->height);
    return is_bulk(tree, inserts) ||
           needed + tree->spare_nodes > tree->node_capacity - tree->node_count;
}

static void count_inserts(orr_rtree *tree, size_t inserts)
{
    tree->version += inserts;
    tree->rows += inserts;
    if (inserts >= tree->bulk_inserts) {
        orr_scratch_trim(tree);
    } else {
        tree->bulk_inserts -= inserts;
    }
}

void orr_rtree_insert(orr_rtree *tree, const orr_row_range *ranges, size_t range_count)
{
    const size_t inserts = rows_in(ranges, range_count);
    if (should_load(tree, inserts)) {
        orr_pack_all(tree, orr_unpack_root(tree, 0), ranges, range_count);
    } else {
        for (size_t range = 0; range < range_count; range++) {
            insert_singly(tree, ranges[range]);
        }
    }
    for (size_t range = 0; range < range_count; range++) {
        for (uint32_t row = 0; row < ranges[range].count && orr_journal_is_open(tree); row++) {
            orr_journal_note_row(tree, ranges[range].first + row, true);
        }
    }
    count_inserts(tree, inserts);
}

void orr_box_tree_insert(orr_rtree *tree, const orr_node_entry *entries, size_t count)
{
    if (should_load(tree, count)) {
        const size_t kept = orr_unpack_root(tree, 0);
        memcpy(tree->scratch.items + kept, entries, count * sizeof *entries);
        orr_pack_all(tree, kept + count, NULL, 0);
    } else {
        for (size_t at = 0; at < count; at++) {
            orr_nodes_insert(tree, &entries[at], 0);
        }
        tree->entries += count;
    }
    count_inserts(tree, count);
}

orr_status orr_rtree_rebuild(orr_rtree *tree, const orr_row_range *ranges, size_t range_count)
{
    const size_t rows = rows_in(ranges, range_count);
    const orr_status status = reserve_packing(tree, ORR_MAX(rows, 1), 0);
    if (status == ORR_OK) {
        orr_pack_all(tree, 0, ranges, range_count);
        tree->rows = rows;
        tree->version++;
        tree->departures++;
        orr_journal_fill(tree);
    }
    orr_scratch_trim(tree);
    return status;
}

void orr_rtree_remove(orr_rtree *tree, uint32_t location)
{
    const uint32_t lane_id = *orr_row_lane_id(tree, location);
    if (orr_journal_is_open(tree)) {
        orr_journal_note_row(tree, location, false);
    }
    tree->version++;
    tree->departures++;
    if (lane_id != ORR_NOWHERE) {
        orr_leaf_count_change(tree, lane_id / ORR_NODE_LANES, ORR_WEIGHT_REMOVAL);
        orr_nodes_remove(tree, lane_id);
        tree->entries--;
    }
    tree->rows--;
}

void orr_rtree_remove_many(orr_rtree *tree, const uint32_t *locations, size_t count)
{
    for (size_t first = 0; first < count; first += PREFETCH_BATCH) {
        const size_t end = ORR_MIN(first + PREFETCH_BATCH, count);
        for (size_t at = first; at < end; at++) {
            const uint32_t lane_id = *orr_row_lane_id(tree, locations[at]);
            if (lane_id != ORR_NOWHERE) {
                ORR_PREFETCH_WRITE(&tree->links[lane_id / ORR_NODE_LANES]);
                ORR_PREFETCH_WRITE(orr_lane_floats(tree, lane_id));
            }
        }
        for (size_t at = first; at < end; at++) {
            orr_rtree_remove(tree, locations[at]);
        }
    }
}

void orr_rtree_relocate(orr_rtree *tree, uint32_t location)
{
    const uint32_t lane_id = *orr_row_lane_id(tree, location);
    if (lane_id != ORR_NOWHERE) {
        *orr_children(orr_lane_floats(tree, lane_id), tree->format.dimensions) = location;
    }
    /* It may be in another table now, which filters can tell. */
    if (orr_journal_is_open(tree)) {
        orr_journal_note_row(tree, location, true);
    }
    tree->version++;
    tree->departures++;
}

uint64_t orr_rtree_version(const orr_rtree *tree)
{
    return tree->version;
}

uint64_t orr_rtree_departures(const orr_rtree *tree)
{
    return tree->departures;
}

size_t orr_rtree_rows(const orr_rtree *tree)
{
    return tree->rows;
}
