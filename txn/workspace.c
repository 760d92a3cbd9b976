#include "txn/workspace.h"

enum { KEPT_ITEMS = 4096, KEPT_BYTES = 256 << 10 };

orr_status orr_workspace_take(orr_heap *heap, orr_workspace **kept, orr_workspace **taken)
{
    *taken = *kept != NULL ? *kept : ORR_NEW(heap, orr_workspace);
    *kept = NULL;
    return *taken != NULL ? ORR_OK : ORR_NO_MEMORY;
}

static bool is_large(const orr_workspace *self)
{
    const orr_subtree *subtree = &self->subtree;
    return self->doom.entities.count + self->doom.referrals.count + subtree->positions.count +
                   subtree->inner.count + subtree->outside.count + subtree->ids.capacity >
               KEPT_ITEMS ||
           subtree->bytes.capacity + self->value.capacity > KEPT_BYTES;
}

orr_status orr_workspace_return(orr_workspace **kept, orr_workspace *taken, orr_status status)
{
    orr_doom *doom = &taken->doom;
    orr_subtree *subtree = &taken->subtree;
    while (subtree->blocks.count > 0) {
        orr_block_release(subtree->blocks.items[--subtree->blocks.count]);
    }
    if (*kept != NULL || is_large(taken)) {
        orr_workspace_free(taken);
        return status;
    }
    doom->entities.count = doom->referrals.count = 0;
    subtree->nodes.count = subtree->bytes.count = subtree->inner.count = 0;
    orr_map_clear(&doom->members);
    orr_map_clear(&doom->cleared);
    orr_map_clear(&subtree->positions);
    orr_map_clear(&subtree->outside);
    *kept = taken;
    return status;
}

void orr_workspace_free(orr_workspace *workspace)
{
    if (workspace == NULL) {
        return;
    }
    ORR_VEC_FREE(&workspace->doom.entities);
    orr_map_free(&workspace->doom.members);
    orr_map_free(&workspace->doom.cleared);
    ORR_VEC_FREE(&workspace->doom.referrals);
    ORR_VEC_FREE(&workspace->doom.referrers);
    ORR_VEC_FREE(&workspace->subtree.nodes);
    ORR_VEC_FREE(&workspace->subtree.bytes);
    orr_map_free(&workspace->subtree.positions);
    ORR_VEC_FREE(&workspace->subtree.blocks);
    ORR_VEC_FREE(&workspace->subtree.inner);
    orr_map_free(&workspace->subtree.outside);
    ORR_VEC_FREE(&workspace->subtree.ids);
    ORR_VEC_FREE(&workspace->value);
    orr_free(workspace);
}
