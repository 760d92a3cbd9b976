/* The blocks of a checkpoint, wherever they are kept, for one who reads them once and in order. */
#ifndef ORR_STORAGE_DISK_BLOCKS_H
#define ORR_STORAGE_DISK_BLOCKS_H

#include "storage/disk/format.h"

typedef struct orr_block {
    uint64_t key;
    uint64_t offset; /* For the source, to find it by. */
    size_t size;
} orr_block;

typedef ORR_VEC(orr_block) orr_block_list;

typedef struct orr_block_source {
    orr_block_list list; /* By key. */
    /* Gives checked, unaligned bytes, which last until the next call. */
    orr_status (*read)(void *context, const orr_block *block, const uint8_t **bytes);
    void *context;
} orr_block_source;

#endif
