/* Checks LMDB's own structures with pread(), and finds the values in them.
 *
 * LMDB trusts its file: a bad offset or a missing page is a signal. Once a snapshot has passed the
 * walk, every page, node and value that LMDB can reach from it lies inside the file, keys are in
 * order, and no page is used twice or is both used and free. The layout is LMDB 0.9's. */
#ifndef ORR_STORAGE_DISK_WALK_H
#define ORR_STORAGE_DISK_WALK_H

#include "base/heap.h"
#include "storage/disk/file.h"

typedef struct orr_meta_tree {
    uint32_t page_size; /* In the free list's record only. */
    uint16_t flags;
    uint16_t depth;
    uint64_t page_counts[3];
    uint64_t entries;
    uint64_t root;
} orr_meta_tree;

/* One of the first two pages. Transaction N writes page N % 2. */
typedef struct orr_meta_page {
    uint64_t number;
    uint16_t unused;
    uint16_t flags;
    uint32_t bounds;
    uint32_t magic;
    uint32_t version;
    uint64_t address;
    uint64_t map_size;
    orr_meta_tree free_list;
    orr_meta_tree values;
    uint64_t last_page;
    uint64_t transaction;
} orr_meta_page;

typedef struct orr_meta_pages {
    orr_meta_page pages[2];
    uint64_t newest_transaction;
    uint64_t file_size;
} orr_meta_pages;

/* Reads both meta pages, and checks what LMDB relies on to open the file and begin a transaction.
 * None of that is disturbed by a writer. */
orr_status orr_walk_metas(const orr_file *file, orr_meta_pages *metas);

/* A value: its key, which lasts for the call, and where its bytes are in the file. */
typedef orr_status orr_walk_fn(void *context, const uint8_t *key, size_t key_size, uint64_t offset,
                               uint64_t size);

/* Walks the snapshot of `transaction`, and visits its values in order. If a writer reuses its pages
 * meanwhile, that may show as damage, or only in the values' checksums. */
orr_status orr_walk_pages(orr_heap *heap, const orr_file *file, const orr_meta_pages *metas,
                          uint64_t transaction, orr_walk_fn *callback, void *context);

#endif
