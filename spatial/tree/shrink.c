/* Moving a tree that has lost most of its rows into less memory. */
#include "spatial/tree/pack.h"

/* It is packed whole, so it waits until that is a small part of what building it took. */
enum { SHRINK_RATIO = 16 };

/* Packing an entry takes about as long as copying this many bytes. */
enum { BYTES_PER_ENTRY = 256 };

static orr_status pack_into_new_nodes(orr_rtree *tree, size_t capacity)
{
    ORR_TRY(orr_scratch_reserve(tree, ORR_MAX(tree->entries, 1)));
    orr_node_link *links = orr_alloc(tree->heap, capacity * sizeof *links);
    float *nodes = orr_alloc(tree->heap, capacity * tree->node_floats * sizeof *nodes);
    if (links == NULL || nodes == NULL) {
        orr_free(links);
        orr_free(nodes);
        return ORR_NO_MEMORY;
    }
    /* From the lanes and not the rows, so that each row answers by the same shape as before. */
    const size_t count = orr_unpack_root(tree, 0);
    orr_free(tree->links);
    orr_free(tree->nodes);
    tree->links = links;
    tree->nodes = nodes;
    tree->node_capacity = (uint32_t)capacity;
    orr_pack_all(tree, count, NULL, 0);
    /* Without the memory to move them, the notes only have more room than they need. */
    void *notes = orr_realloc(tree->heap, (void *)tree->notes->by_node, capacity);
    tree->notes->by_node = notes != NULL ? notes : (void *)tree->notes->by_node;
    tree->version++;
    return ORR_OK;
}

size_t orr_rtree_shrink(orr_rtree *tree)
{
    const size_t capacity = orr_nodes_for_packing(tree->rows);
    const bool has_packed = capacity * SHRINK_RATIO <= tree->node_capacity &&
                            pack_into_new_nodes(tree, capacity) == ORR_OK;
    orr_scratch_trim(tree);
    ORR_VEC_FREE(&tree->scratch);
    return has_packed ? tree->entries * BYTES_PER_ENTRY : 0;
}
