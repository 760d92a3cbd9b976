#include "storage/disk/walk.h"

#include "base/bytes.h"

#include <inttypes.h>
#include <lmdb.h>

#define META_MAGIC 0xBEEFC0DEu
#define NO_PAGE UINT64_MAX

enum { PAGE_BRANCH = 1, PAGE_LEAF = 2, PAGE_OVERFLOW = 4, PAGE_META = 8 };
enum { NODE_OVERFLOWS = 1, META_VERSION = 1, META_COUNT = 2, MAX_DEPTH = 32 };
enum { SMALLEST_PAGE = 4096, LARGEST_PAGE = 32768 };

typedef struct page_header {
    uint64_t number;
    uint16_t unused;
    uint16_t flags;
    uint16_t lower; /* The end of the node offsets. With `upper`, an overflow run's page count. */
    uint16_t upper; /* The start of the nodes. */
} page_header;

typedef struct node_header {
    uint16_t low; /* A leaf's data size. With `flags`, a branch's child page. */
    uint16_t high;
    uint16_t flags;
    uint16_t key_size;
} node_header;

typedef struct key_span {
    const uint8_t *bytes; /* NULL for no bound. */
    size_t size;
} key_span;

typedef struct page_node {
    key_span key;
    uint64_t data_size;
    uint64_t page; /* The child, the overflow run, or NO_PAGE where the data follows the key. */
    size_t start;
    size_t end;
} page_node;

typedef struct walker {
    orr_heap *heap;
    const orr_file *file;
    orr_walk_fn *callback;
    void *context;
    const orr_meta_page *meta;
    size_t page_size;
    uint64_t file_pages;
    uint64_t *claimed;   /* A bit for each page. */
    uint16_t *node_ends; /* By the start of each node of one page, halved. */
    uint8_t *levels;     /* A page for each level of the tree. */
    orr_bytes overflow;
    const orr_meta_tree *tree;
    uint64_t entries;
} walker;

static bool is_meta(const orr_meta_page *meta)
{
    const uint32_t page_size = meta->free_list.page_size;
    return meta->flags == PAGE_META && meta->magic == META_MAGIC && meta->version == META_VERSION &&
           page_size >= SMALLEST_PAGE && page_size <= LARGEST_PAGE &&
           (page_size & (page_size - 1)) == 0;
}

/* A healthy file may end before its last page, if the rest is free. Naming each of those pages in
 * the free list takes eight bytes of the file. */
static orr_status check_last_page(const orr_meta_page *meta, uint64_t file_size,
                                  const orr_file *file)
{
    if (meta->last_page < META_COUNT - 1 || meta->last_page > file_size / sizeof(uint64_t)) {
        return ORR_DAMAGED(file, "it is truncated, or its last page is not %" PRIu64,
                           meta->last_page);
    }
    return ORR_OK;
}

orr_status orr_walk_metas(const orr_file *file, orr_meta_pages *metas)
{
    uint64_t page_size = 0;
    for (unsigned at = 0; at < META_COUNT; at++) {
        orr_meta_page *meta = &metas->pages[at];
        ORR_TRY(orr_file_read(file, meta, sizeof *meta, page_size));
        if (!is_meta(meta) || (at > 0 && meta->free_list.page_size != page_size)) {
            return ORR_DAMAGED(file, "meta page %u is malformed", at);
        }
        page_size = meta->free_list.page_size;
    }
    ORR_TRY(orr_file_size(file, &metas->file_size));
    const orr_meta_page *newest =
        &metas->pages[metas->pages[0].transaction < metas->pages[1].transaction];
    metas->newest_transaction = newest->transaction;

    return check_last_page(newest, metas->file_size, file);
}

static orr_status bad_page(const walker *walk, uint64_t page, const char *problem)
{
    return ORR_DAMAGED(walk->file, "page %" PRIu64 " %s", page, problem);
}

static bool is_claimed(const walker *walk, uint64_t page)
{
    return (walk->claimed[page / 64] >> (page % 64)) & 1;
}

static orr_status claim(walker *walk, uint64_t page)
{
    if (page < META_COUNT || page > walk->meta->last_page) {
        return bad_page(walk, page, "is referred to but does not exist");
    }
    if (is_claimed(walk, page)) {
        return bad_page(walk, page, "is used twice");
    }
    walk->claimed[page / 64] |= (uint64_t)1 << (page % 64);
    return ORR_OK;
}

static orr_status claim_stored(walker *walk, uint64_t page)
{
    ORR_TRY(claim(walk, page));
    return page < walk->file_pages ? ORR_OK
                                   : bad_page(walk, page, "is lost: the file is truncated");
}

/* Claims a page, and reads its first `size` bytes. */
static orr_status load(walker *walk, uint64_t page, uint16_t flags, void *out, size_t size)
{
    ORR_TRY(claim_stored(walk, page));
    ORR_TRY(orr_file_read(walk->file, out, size, page * walk->page_size));
    const page_header *header = out;
    if (header->number != page || header->flags != flags) {
        return bad_page(walk, page, "has the wrong header");
    }
    return ORR_OK;
}

static bool in_free_list(const walker *walk)
{
    return walk->tree == &walk->meta->free_list;
}

static uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static bool precedes(const walker *walk, key_span a, key_span b)
{
    if (in_free_list(walk)) {
        return word_at(a.bytes) < word_at(b.bytes);
    }
    const int order = memcmp(a.bytes, b.bytes, ORR_MIN(a.size, b.size));
    return order < 0 || (order == 0 && a.size < b.size);
}

/* False unless the node lies inside its page. */
static bool parse_node(const walker *walk, const page_header *page, size_t index, page_node *node)
{
    const uint8_t *bytes = (const uint8_t *)page;
    const size_t start = ((const uint16_t *)(page + 1))[index];
    if (start % 2 != 0 || start < page->upper || start + sizeof(node_header) > walk->page_size) {
        return false;
    }
    node_header header;
    memcpy(&header, bytes + start, sizeof header);
    const uint64_t number = header.low | (uint64_t)header.high << 16;
    size_t end = start + sizeof header + header.key_size;
    *node =
        (page_node){{bytes + start + sizeof header, header.key_size}, number, NO_PAGE, start, 0};
    if (page->flags == PAGE_BRANCH) {
        node->page = number | (uint64_t)header.flags << 32;
    } else if (header.flags == 0) {
        end += number;
    } else if (header.flags == NODE_OVERFLOWS && end + sizeof node->page <= walk->page_size) {
        node->page = word_at(bytes + end);
        end += sizeof node->page;
        if (node->page == NO_PAGE) {
            return false;
        }
    } else {
        return false;
    }
    node->end = end + end % 2;
    return node->end <= walk->page_size;
}

static size_t node_count(const page_header *page)
{
    return (page->lower - sizeof *page) / sizeof(uint16_t);
}

/* LMDB moves nodes by their sizes when it edits a page, so they must fill it without overlap. */
static bool nodes_tile(walker *walk, const page_header *page)
{
    const size_t least = page->flags == PAGE_BRANCH && !in_free_list(walk) ? 2 : 1;
    if (page->lower < sizeof *page + least * sizeof(uint16_t) || page->lower % 2 != 0 ||
        page->lower > page->upper || page->upper % 2 != 0 || page->upper > walk->page_size) {
        return false;
    }
    memset(walk->node_ends, 0, walk->page_size);
    for (size_t index = 0; index < node_count(page); index++) {
        page_node node;
        if (!parse_node(walk, page, index, &node)) {
            return false;
        }
        walk->node_ends[node.start / 2] = (uint16_t)node.end;
    }
    size_t found = 0;
    size_t at = page->upper;
    for (; at != 0 && at < walk->page_size; at = walk->node_ends[at / 2]) {
        found++;
    }
    return at != 0 && found == node_count(page);
}

/* A node of a page that has passed nodes_tile(). */
static page_node node_at(const walker *walk, const page_header *page, size_t index)
{
    page_node node = {0};
    parse_node(walk, page, index, &node);
    return node;
}

/* The keys rise from `low`, and stay below `high`. A branch's first key is never compared. */
static bool keys_in_order(const walker *walk, const page_header *page, key_span low, key_span high)
{
    key_span previous = {0};
    for (size_t index = page->flags == PAGE_BRANCH; index < node_count(page); index++) {
        const key_span key = node_at(walk, page, index).key;
        if (key.size == 0 || (in_free_list(walk) && key.size != sizeof(uint64_t)) ||
            (previous.bytes != NULL && !precedes(walk, previous, key)) ||
            (low.bytes != NULL && precedes(walk, key, low)) ||
            (high.bytes != NULL && !precedes(walk, key, high))) {
            return false;
        }
        previous = key;
    }
    return true;
}

static orr_status walk_overflow(walker *walk, const page_node *node)
{
    page_header header;
    ORR_TRY(load(walk, node->page, PAGE_OVERFLOW, &header, sizeof header));
    const uint64_t pages = header.lower | (uint64_t)header.upper << 16;
    if (pages * walk->page_size < sizeof header + node->data_size) {
        return bad_page(walk, node->page, "is too short for its value");
    }
    for (uint64_t at = 1; at < pages; at++) {
        ORR_TRY(claim_stored(walk, node->page + at));
    }
    return ORR_OK;
}

/* An entry of the free list: under a transaction's id, a count and that many pages, falling. */
static orr_status walk_freed(walker *walk, uint64_t leaf, const page_node *node)
{
    const uint8_t *data = node->key.bytes + node->key.size;
    if (node->page != NO_PAGE) {
        ORR_TRY(ORR_VEC_EXTEND(walk->heap, &walk->overflow, node->data_size));
        ORR_TRY(orr_file_read(walk->file, walk->overflow.items, node->data_size,
                              node->page * walk->page_size + sizeof(page_header)));
        data = walk->overflow.items;
    }
    const uint64_t transaction = word_at(node->key.bytes);
    const uint64_t words = node->data_size / sizeof(uint64_t);
    if (transaction == 0 || transaction > walk->meta->transaction || words == 0 ||
        word_at(data) >= words) {
        return bad_page(walk, leaf, "has a malformed list of free pages");
    }
    uint64_t previous = NO_PAGE;
    for (uint64_t at = 1, count = word_at(data); at <= count; at++) {
        const uint64_t page = word_at(data + at * sizeof page);
        ORR_TRY(claim(walk, page));
        if (page > previous) {
            return bad_page(walk, leaf, "has free pages out of order");
        }
        previous = page;
    }
    return ORR_OK;
}

static orr_status walk_page(walker *walk, uint64_t number, size_t level, key_span low,
                            key_span high)
{
    const bool is_leaf = level + 1 == walk->tree->depth;
    page_header *page = (page_header *)(walk->levels + level * walk->page_size);
    ORR_TRY(load(walk, number, is_leaf ? PAGE_LEAF : PAGE_BRANCH, page, walk->page_size));
    if (!nodes_tile(walk, page)) {
        return bad_page(walk, number, "has malformed nodes");
    }
    if (!keys_in_order(walk, page, low, high)) {
        return bad_page(walk, number, "has keys out of order");
    }
    for (size_t index = 0, count = node_count(page); index < count; index++) {
        const page_node node = node_at(walk, page, index);
        if (!is_leaf) {
            ORR_TRY(walk_page(walk, node.page, level + 1, index > 0 ? node.key : low,
                              index + 1 < count ? node_at(walk, page, index + 1).key : high));
            continue;
        }
        walk->entries++;
        if (node.page != NO_PAGE) {
            ORR_TRY(walk_overflow(walk, &node));
        }
        if (in_free_list(walk)) {
            ORR_TRY(walk_freed(walk, number, &node));
        } else {
            const uint64_t offset =
                node.page != NO_PAGE
                    ? node.page * walk->page_size + sizeof *page
                    : number * walk->page_size + node.start + sizeof(node_header) + node.key.size;
            ORR_TRY(walk->callback(walk->context, node.key.bytes, node.key.size, offset,
                                   node.data_size));
        }
    }
    return ORR_OK;
}

static orr_status walk_tree(walker *walk, const orr_meta_tree *tree)
{
    walk->tree = tree;
    walk->entries = 0;
    if (tree->root != NO_PAGE) {
        ORR_TRY(walk_page(walk, tree->root, 0, (key_span){0}, (key_span){0}));
    }
    if (walk->entries != tree->entries) {
        return ORR_DAMAGED(walk->file, "a tree has %" PRIu64 " entries, not %" PRIu64,
                           walk->entries, tree->entries);
    }
    return ORR_OK;
}

static orr_status walk_file(walker *walk)
{
    ORR_TRY(walk_tree(walk, &walk->meta->values));
    ORR_TRY(walk_tree(walk, &walk->meta->free_list));
    for (uint64_t page = walk->file_pages; page <= walk->meta->last_page; page++) {
        if (!is_claimed(walk, page)) {
            return bad_page(walk, page, "is neither in the file nor free");
        }
    }
    return ORR_OK;
}

static bool is_tree(const orr_meta_tree *tree, unsigned flags)
{
    /* The free list's flags also record how the file was first opened. */
    return (tree->flags & ~(unsigned)MDB_NOSUBDIR) == flags && tree->depth <= MAX_DEPTH &&
           (tree->depth == 0) == (tree->root == NO_PAGE);
}

orr_status orr_walk_pages(orr_heap *heap, const orr_file *file, const orr_meta_pages *metas,
                          uint64_t transaction, orr_walk_fn *callback, void *context)
{
    const orr_meta_page *meta = &metas->pages[transaction % META_COUNT];
    if (meta->transaction != transaction || !is_tree(&meta->values, 0) ||
        !is_tree(&meta->free_list, MDB_INTEGERKEY)) {
        return ORR_DAMAGED(file, "the meta page of transaction %" PRIu64 " is malformed",
                           transaction);
    }
    ORR_TRY(check_last_page(meta, metas->file_size, file));

    const size_t page_size = meta->free_list.page_size;
    const size_t depth = ORR_MAX(meta->values.depth, meta->free_list.depth);
    walker walk = {.heap = heap,
                   .file = file,
                   .callback = callback,
                   .context = context,
                   .meta = meta,
                   .page_size = page_size,
                   .file_pages = metas->file_size / page_size,
                   .claimed = ORR_NEW_ARRAY(heap, uint64_t, meta->last_page / 64 + 1),
                   .node_ends = orr_alloc(heap, page_size),
                   .levels = orr_alloc(heap, depth * page_size)};
    const bool has_memory = walk.claimed != NULL && walk.node_ends != NULL && walk.levels != NULL;
    const orr_status status = has_memory ? walk_file(&walk) : ORR_NO_MEMORY;
    orr_free(walk.claimed);
    orr_free(walk.node_ends);
    orr_free(walk.levels);
    ORR_VEC_FREE(&walk.overflow);
    return status;
}
