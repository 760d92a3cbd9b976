/* A fixed number of ids, each in as few bits as the spread of their slots and generations needs.
 * A block never changes, and is freed with orr_free(). */
#ifndef ORR_STORAGE_ROWS_ID_BLOCK_H
#define ORR_STORAGE_ROWS_ID_BLOCK_H

#include "storage/rows/slots.h"

enum { ORR_BLOCK_IDS = 2048 };

typedef struct orr_id_block orr_id_block;

/* Packs ORR_BLOCK_IDS ids. NULL if there is no memory. */
orr_id_block *orr_id_block_make(orr_heap *heap, const orr_entity *ids);

orr_entity orr_id_block_at(const orr_id_block *block, size_t position);

#endif
