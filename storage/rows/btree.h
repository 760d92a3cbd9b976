/* A B+tree: a set of keys of one width, in memcmp() order. Knows nothing of entities.
 *
 * Invariants, checked by orr_btree_validate():
 *   - all leaves are at one depth, and are linked both ways in key order;
 *   - every node but the root is at least half full;
 *   - a separator is above every key to its left, and not above any to its right;
 *   - the counts of keys, nodes and spare nodes are right.
 *
 * Any number of threads may read; a change needs exclusive access and ends every cursor. Reserving
 * and trimming touch only the spare nodes, so they may run beside readers. */
#ifndef ORR_STORAGE_ROWS_BTREE_H
#define ORR_STORAGE_ROWS_BTREE_H

#include "base/heap.h"

#include <orrery/schema.h>
#include <string.h>

enum { ORR_BTREE_MAX_WIDTH = ORR_MAX_KEY_LENGTH + 8, ORR_BTREE_MAX_HEIGHT = 24 };

typedef struct orr_btree_node orr_btree_node;

typedef struct orr_btree {
    orr_heap *heap;
    orr_btree_node *root; /* NULL when it is empty. */
    size_t count;         /* Keys. */
    uint32_t width;
    uint32_t height;
    uint32_t node_size;
    uint32_t leaf_capacity;   /* Keys. */
    uint32_t branch_capacity; /* Children. */
    orr_btree_node *spares;
    size_t spare_count;
    size_t nodes[ORR_BTREE_MAX_HEIGHT]; /* By level, the leaves first. */
} orr_btree;

ORR_INLINE uint64_t orr_btree_word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return __builtin_bswap64(word);
}

/* memcmp(a, b) < 0. The first word settles most comparisons, without the call. */
ORR_INLINE bool orr_btree_is_below(const uint8_t *a, const uint8_t *b, uint32_t width)
{
    if (width >= sizeof(uint64_t) && orr_btree_word_at(a) != orr_btree_word_at(b)) {
        return orr_btree_word_at(a) < orr_btree_word_at(b);
    }
    return memcmp(a, b, width) < 0;
}

/* Allocates nothing. `width` is from 1 to ORR_BTREE_MAX_WIDTH. */
void orr_btree_init(orr_btree *tree, orr_heap *heap, uint32_t width);

/* Frees every node, spare ones too. The tree stays usable. A zeroed one is harmless. */
void orr_btree_clear(orr_btree *tree);

/* Makes room for the next `inserts` insertions, with any removals between them. Calls do not add
 * up, and none takes room away. */
orr_status orr_btree_reserve(orr_btree *tree, size_t inserts);

/* Ends a reservation, and frees all but a few spare nodes. */
void orr_btree_trim(orr_btree *tree);

/* There must be room. False if the key is there already. */
bool orr_btree_insert(orr_btree *tree, const void *key);

/* Needs no room. False if the key is not there. */
bool orr_btree_remove(orr_btree *tree, const void *key);

bool orr_btree_contains(const orr_btree *tree, const void *key);

typedef struct orr_btree_cursor {
    const uint8_t *key; /* NULL past either end, where the cursor may not be moved. */
    const orr_btree_node *leaf;
    uint32_t position;
} orr_btree_cursor;

/* At the least key that is `key` or above; for NULL, at the first. */
orr_btree_cursor orr_btree_seek(const orr_btree *tree, const void *key);

/* At the greatest key that is `key` or below; for NULL, at the last. */
orr_btree_cursor orr_btree_seek_back(const orr_btree *tree, const void *key);

void orr_btree_next(orr_btree_cursor *cursor);
void orr_btree_previous(orr_btree_cursor *cursor);

/* Statuses: ORR_CORRUPT. */
orr_status orr_btree_validate(const orr_btree *tree);

#endif
