/* Changes to the blocks: ranges of keys to delete, and then blocks to put. Nothing here allocates.
 *
 * Once sorted, both lists rise by key, no key is put twice and no ranges overlap. So however many
 * sets are merged into one, it holds at most one version of each block. */
#ifndef ORR_STORAGE_DISK_EDITS_H
#define ORR_STORAGE_DISK_EDITS_H

#include "storage/disk/buffer.h"
#include "storage/disk/update.h"

/* Zeroed, it is empty. */
typedef struct orr_edits {
    orr_buffers deletions;
    orr_buffers puts;
    uint64_t bytes; /* Of the puts. */
} orr_edits;

/* Sorts edits that were listed in the order of their making. Those outdone go to `unused`. */
void orr_edits_sort(orr_edits *edits, orr_buffers *unused);

/* Makes `edits` do what it did and then what `later` did, which is emptied. Both are sorted. */
void orr_edits_merge(orr_edits *edits, orr_edits *later, orr_buffers *unused);

void orr_edits_apply(const orr_edits *edits, orr_update *update);

/* Empties the edits. */
void orr_edits_clear(orr_edits *edits, orr_buffers *unused);

#endif
