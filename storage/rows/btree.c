/* Every node is an array of entries that begin with a key. A branch's entry goes on with a child,
 * and its key is that child's separator. The first entry of a branch repeats the separator that the
 * branch has in its own parent, and is never searched. So entries of both kinds move between
 * siblings as they are, and one set of routines splits, merges and balances every level. */
#include "storage/rows/btree.h"

#include "base/assert.h"

#include <string.h>

enum { SMALLEST_NODE = 1024, LEAST_CAPACITY = 16, KEPT_SPARES = ORR_BTREE_MAX_HEIGHT };

struct orr_btree_node {
    orr_btree_node *next; /* In its level, or among the spares. */
    orr_btree_node *previous;
    uint32_t count;
    uint32_t stride;
    uint8_t entries[];
};

#define CHILD_SIZE ((uint32_t)sizeof(void *))

/* The nodes from the root to a leaf, by level, and the entry taken in each. */
typedef struct path {
    orr_btree_node *nodes[ORR_BTREE_MAX_HEIGHT];
    uint32_t positions[ORR_BTREE_MAX_HEIGHT];
} path;

static uint8_t *entry_at(const orr_btree_node *node, uint32_t position)
{
    return (uint8_t *)node->entries + (size_t)position * node->stride;
}

static orr_btree_node *child_at(const orr_btree_node *branch, uint32_t position)
{
    orr_btree_node *child;
    memcpy(&child, entry_at(branch, position + 1) - CHILD_SIZE, CHILD_SIZE);
    return child;
}

static uint32_t capacity_at(const orr_btree *tree, uint32_t level)
{
    return level == 0 ? tree->leaf_capacity : tree->branch_capacity;
}

/* The first position from `low` whose key is above `key`. */
static uint32_t upper_bound(const orr_btree_node *node, uint32_t low, const uint8_t *key,
                            uint32_t width)
{
    for (uint32_t high = node->count; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (orr_btree_is_below(key, entry_at(node, middle), width)) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

/* The tree must have a root. The leaf's position is that of the first key above `key`. True if the
 * key is there, just before it. */
static bool descend(const orr_btree *tree, const uint8_t *key, path *way)
{
    orr_btree_node *node = tree->root;
    for (uint32_t level = tree->height - 1; level > 0; level--) {
        way->nodes[level] = node;
        way->positions[level] = upper_bound(node, 1, key, tree->width) - 1;
        node = child_at(node, way->positions[level]);
    }
    const uint32_t position = upper_bound(node, 0, key, tree->width);
    way->nodes[0] = node;
    way->positions[0] = position;
    return position > 0 && memcmp(entry_at(node, position - 1), key, tree->width) == 0;
}

void orr_btree_init(orr_btree *tree, orr_heap *heap, uint32_t width)
{
    ORR_ASSERT(width >= 1 && width <= ORR_BTREE_MAX_WIDTH);
    const uint32_t header = sizeof(orr_btree_node);
    const uint32_t room = ORR_MAX(SMALLEST_NODE - header, LEAST_CAPACITY * (width + CHILD_SIZE));
    *tree = (orr_btree){.heap = heap,
                        .width = width,
                        .node_size = header + room,
                        .leaf_capacity = room / width,
                        .branch_capacity = room / (width + CHILD_SIZE)};
}

static void push_spare(orr_btree *tree, orr_btree_node *node)
{
    node->next = tree->spares;
    tree->spares = node;
    tree->spare_count++;
}

static orr_btree_node *pop_spare(orr_btree *tree)
{
    orr_btree_node *node = tree->spares;
    ORR_ASSERT(node != NULL);
    tree->spares = node->next;
    tree->spare_count--;
    return node;
}

static void free_spares(orr_btree *tree, size_t keep)
{
    while (tree->spare_count > keep) {
        orr_free(pop_spare(tree));
    }
}

void orr_btree_trim(orr_btree *tree)
{
    free_spares(tree, KEPT_SPARES);
}

void orr_btree_clear(orr_btree *tree)
{
    for (orr_btree_node *first = tree->root; tree->height > 0;) {
        orr_btree_node *node = first;
        first = --tree->height > 0 ? child_at(node, 0) : NULL;
        tree->nodes[tree->height] = 0;
        while (node != NULL) {
            orr_btree_node *next = node->next;
            orr_free(node);
            node = next;
        }
    }
    free_spares(tree, 0);
    tree->root = NULL;
    tree->count = 0;
}

/* Two bounds hold for each level, whatever is removed meanwhile: an insertion adds at most one node
 * to it, and it never has more nodes than the entries below it can half fill. A removal's nodes
 * become spares, so the greatest size of each level is all that matters. */
static size_t spares_needed(const orr_btree *tree, size_t inserts)
{
    size_t needed = 0;
    size_t entries = tree->count + inserts;
    for (uint32_t level = 0; level == 0 || entries > 1; level++) {
        const size_t most = ORR_MAX(entries / (capacity_at(tree, level) / 2), 1);
        entries = ORR_MIN(most, tree->nodes[level] + inserts);
        needed += entries - tree->nodes[level];
    }
    return needed;
}

orr_status orr_btree_reserve(orr_btree *tree, size_t inserts)
{
    /* Past any memory, and short of overflowing the sums. */
    if (inserts > (size_t)1 << 48) {
        return ORR_FAIL(ORR_NO_MEMORY, "cannot make room for %zu keys in an index", inserts);
    }
    const size_t had = tree->spare_count;
    for (const size_t needed = spares_needed(tree, inserts); tree->spare_count < needed;) {
        orr_btree_node *node = orr_alloc(tree->heap, tree->node_size);
        if (node == NULL) {
            free_spares(tree, had);
            return ORR_NO_MEMORY;
        }
        push_spare(tree, node);
    }
    return ORR_OK;
}

/* An empty node, after `previous` if there is one. */
static orr_btree_node *add_node(orr_btree *tree, uint32_t level, orr_btree_node *previous)
{
    orr_btree_node *node = pop_spare(tree);
    *node = (orr_btree_node){.next = previous != NULL ? previous->next : NULL,
                             .previous = previous,
                             .stride = tree->width + (level > 0 ? CHILD_SIZE : 0)};
    if (previous != NULL) {
        previous->next = node;
    }
    if (node->next != NULL) {
        node->next->previous = node;
    }
    tree->nodes[level]++;
    return node;
}

static void drop_node(orr_btree *tree, uint32_t level, orr_btree_node *node)
{
    if (node->previous != NULL) {
        node->previous->next = node->next;
    }
    if (node->next != NULL) {
        node->next->previous = node->previous;
    }
    tree->nodes[level]--;
    push_spare(tree, node);
}

/* Opens a gap of `count` entries, and gives its start. */
static uint8_t *open_gap(orr_btree_node *node, uint32_t position, uint32_t count)
{
    memmove(entry_at(node, position + count), entry_at(node, position),
            (size_t)(node->count - position) * node->stride);
    node->count += count;
    return entry_at(node, position);
}

static void close_gap(orr_btree_node *node, uint32_t position, uint32_t count)
{
    node->count -= count;
    memmove(entry_at(node, position), entry_at(node, position + count),
            (size_t)(node->count - position) * node->stride);
}

/* Moves entries between neighbours until `left` has `count`. */
static void shift(orr_btree_node *left, orr_btree_node *right, uint32_t count)
{
    if (count < left->count) {
        const uint32_t moved = left->count - count;
        memcpy(open_gap(right, 0, moved), entry_at(left, count), (size_t)moved * left->stride);
    } else {
        const uint32_t moved = count - left->count;
        memcpy(entry_at(left, left->count), right->entries, (size_t)moved * left->stride);
        close_gap(right, 0, moved);
    }
    left->count = count;
}

/* `child` is NULL in a leaf. */
static void put_entry(const orr_btree *tree, orr_btree_node *node, uint32_t position,
                      const uint8_t *key, const orr_btree_node *child)
{
    uint8_t *entry = open_gap(node, position, 1);
    memcpy(entry, key, tree->width);
    if (child != NULL) {
        memcpy(entry + tree->width, &child, CHILD_SIZE);
    }
}

bool orr_btree_insert(orr_btree *tree, const void *key)
{
    if (tree->root == NULL) {
        tree->root = add_node(tree, 0, NULL);
        tree->height = 1;
    }
    path way;
    if (descend(tree, key, &way)) {
        return false;
    }
    tree->count++;
    const orr_btree_node *child = NULL;
    for (uint32_t level = 0; level < tree->height; level++) {
        orr_btree_node *node = way.nodes[level];
        const uint32_t position = way.positions[level] + (level > 0);
        if (node->count < capacity_at(tree, level)) {
            put_entry(tree, node, position, key, child);
            return true;
        }
        orr_btree_node *right = add_node(tree, level, node);
        shift(node, right, node->count / 2);
        if (position <= node->count) {
            put_entry(tree, node, position, key, child);
        } else {
            put_entry(tree, right, position - node->count, key, child);
        }
        key = right->entries;
        child = right;
    }
    orr_btree_node *root = add_node(tree, tree->height++, NULL);
    put_entry(tree, root, 0, tree->root->entries, tree->root);
    put_entry(tree, root, 1, key, child);
    tree->root = root;
    return true;
}

/* Evens out the children at `position` and the one before, or merges them if they are too few. */
static void rebalance(orr_btree *tree, uint32_t level, orr_btree_node *parent, uint32_t position)
{
    orr_btree_node *left = child_at(parent, position - 1);
    orr_btree_node *right = child_at(parent, position);
    const uint32_t total = left->count + right->count;
    if (total / 2 >= capacity_at(tree, level) / 2) {
        shift(left, right, total / 2);
        memcpy(entry_at(parent, position), right->entries, tree->width);
    } else {
        shift(left, right, total);
        drop_node(tree, level, right);
        close_gap(parent, position, 1);
    }
}

bool orr_btree_remove(orr_btree *tree, const void *key)
{
    path way;
    if (tree->root == NULL || !descend(tree, key, &way)) {
        return false;
    }
    close_gap(way.nodes[0], way.positions[0] - 1, 1);
    tree->count--;
    for (uint32_t level = 0;
         level + 1 < tree->height && way.nodes[level]->count < capacity_at(tree, level) / 2;
         level++) {
        rebalance(tree, level, way.nodes[level + 1], ORR_MAX(way.positions[level + 1], 1));
    }
    orr_btree_node *root = tree->root;
    if (root->count == (tree->height > 1 ? 1 : 0)) {
        tree->root = tree->height > 1 ? child_at(root, 0) : NULL;
        drop_node(tree, --tree->height, root);
    }
    return true;
}

bool orr_btree_contains(const orr_btree *tree, const void *key)
{
    path way;
    return tree->root != NULL && descend(tree, key, &way);
}

/* Puts the cursor at `position` of `leaf`, which may be one past either of its ends. */
static void settle(orr_btree_cursor *cursor, const orr_btree_node *leaf, int64_t position)
{
    if (position < 0) {
        leaf = leaf->previous;
        position = leaf != NULL ? leaf->count - 1 : 0;
    } else if (position == leaf->count) {
        leaf = leaf->next;
        position = 0;
    }
    cursor->leaf = leaf;
    cursor->position = (uint32_t)position;
    cursor->key = leaf != NULL ? entry_at(leaf, cursor->position) : NULL;
}

static orr_btree_cursor seek(const orr_btree *tree, const void *key, bool backward)
{
    orr_btree_cursor cursor = {0};
    if (tree->root == NULL) {
        return cursor;
    }
    uint8_t extreme[ORR_BTREE_MAX_WIDTH];
    path way;
    const bool found =
        descend(tree, key != NULL ? key : memset(extreme, backward ? 0xff : 0, tree->width), &way);
    settle(&cursor, way.nodes[0], (int64_t)way.positions[0] - (found || backward));
    return cursor;
}

orr_btree_cursor orr_btree_seek(const orr_btree *tree, const void *key)
{
    return seek(tree, key, false);
}

orr_btree_cursor orr_btree_seek_back(const orr_btree *tree, const void *key)
{
    return seek(tree, key, true);
}

void orr_btree_next(orr_btree_cursor *cursor)
{
    settle(cursor, cursor->leaf, (int64_t)cursor->position + 1);
}

void orr_btree_previous(orr_btree_cursor *cursor)
{
    settle(cursor, cursor->leaf, (int64_t)cursor->position - 1);
}

/* What a walk in key order has met so far. */
typedef struct audit {
    const orr_btree_node *last_node[ORR_BTREE_MAX_HEIGHT];
    size_t nodes[ORR_BTREE_MAX_HEIGHT];
    const uint8_t *last_key;
    size_t keys;
} audit;

/* `separator` is NULL at the left edge. Gives what is wrong, or NULL. */
static const char *audit_node(const orr_btree *tree, const orr_btree_node *node, uint32_t level,
                              const uint8_t *separator, audit *seen)
{
    const uint32_t least = node != tree->root ? capacity_at(tree, level) / 2 : level > 0 ? 2 : 1;
    if (node->count < least || node->count > capacity_at(tree, level) ||
        node->stride != tree->width + (level > 0 ? CHILD_SIZE : 0)) {
        return "a node has the wrong size";
    }
    const orr_btree_node *last = seen->last_node[level];
    if (node->previous != last || (last != NULL && last->next != node)) {
        return "a node is not linked to its neighbour";
    }
    seen->last_node[level] = node;
    seen->nodes[level]++;
    if (separator != NULL &&
        (!orr_btree_is_below(seen->last_key, separator, tree->width) ||
         orr_btree_is_below(node->entries, separator, tree->width) ||
         (level > 0 && orr_btree_is_below(separator, node->entries, tree->width)))) {
        return "a separator is out of order";
    }
    const char *fault = NULL;
    for (uint32_t position = 0; position < node->count && fault == NULL; position++) {
        const uint8_t *key = entry_at(node, position);
        if (level > 0) {
            fault = audit_node(tree, child_at(node, position), level - 1,
                               position > 0 ? key : separator, seen);
        } else if (seen->keys++ > 0 && !orr_btree_is_below(seen->last_key, key, tree->width)) {
            fault = "its keys are out of order";
        } else {
            seen->last_key = key;
        }
    }
    return fault;
}

orr_status orr_btree_validate(const orr_btree *tree)
{
    audit seen = {0};
    const char *fault =
        tree->root != NULL ? audit_node(tree, tree->root, tree->height - 1, NULL, &seen) : NULL;
    size_t spares = 0;
    for (const orr_btree_node *node = tree->spares; node != NULL; node = node->next) {
        spares++;
    }
    if (fault == NULL && (seen.keys != tree->count || spares != tree->spare_count ||
                          memcmp(seen.nodes, tree->nodes, sizeof seen.nodes) != 0)) {
        fault = "its counts are wrong";
    }
    return fault == NULL ? ORR_OK : ORR_FAIL(ORR_CORRUPT, "an index is damaged: %s", fault);
}
