#include "base/heap.h"

#include "base/callback.h"
#include "base/vacate.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Large blocks are mapped on a huge-page boundary: with small pages, a random read of a big column
 * misses the TLB as well as the cache. Sanitizers only watch what malloc() hands out. */
#ifdef ORR_SANITIZED
#define MAP_FROM SIZE_MAX
#else
#define MAP_FROM HUGE_PAGE
#endif
#define HUGE_PAGE ((size_t)2 << 20)
#define MAP_UNIT ((size_t)64 << 10)     /* A multiple of every page size. */
#define DISCARD_FROM ((size_t)16 << 10) /* Less is not worth a system call. */
#define LARGEST_BLOCK ((size_t)1 << 46)

typedef struct header {
    _Alignas(ORR_CACHE_LINE) orr_heap *heap;
    size_t size; /* With this header. */
} header;

static bool is_mapped(const orr_heap *heap, size_t size)
{
    return heap->allocate == NULL && size >= MAP_FROM;
}

static void *map_aligned(size_t size)
{
    uint8_t *start =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    const size_t before = ORR_ROUND_UP((uintptr_t)start, HUGE_PAGE) - (uintptr_t)start;
    if (before > 0) {
        munmap(start, before);
    }
    munmap(start + before + size, HUGE_PAGE - before);
    madvise(start + before, size, MADV_HUGEPAGE);
    return start + before;
}

static size_t block_size(const orr_heap *heap, size_t size)
{
    const size_t total = ORR_ROUND_UP(size + sizeof(header), (size_t)ORR_CACHE_LINE);
    /* Faulting in half a huge page's worth of small ones costs several times the whole of it. */
    const size_t unit = total % HUGE_PAGE >= HUGE_PAGE / 2 ? HUGE_PAGE : MAP_UNIT;
    return is_mapped(heap, total) ? ORR_ROUND_UP(total, unit) : total;
}

static void *refuse(size_t size)
{
    orr_set_message("out of memory: could not allocate %zu bytes", size);
    return NULL;
}

void *orr_heap_call_allocate(const orr_heap *heap, size_t size)
{
    orr_callback_scope scope = {heap, "the allocator", .is_hook = true};
    orr_callback_enter(&scope);
    void *memory = heap->allocate(heap->context, size);
    orr_callback_leave(&scope);
    return memory;
}

static void call_release(const orr_heap *heap, void *memory, size_t size)
{
    orr_callback_scope scope = {heap, "the allocator", .is_hook = true};
    orr_callback_enter(&scope);
    heap->release(heap->context, memory, size);
    orr_callback_leave(&scope);
}

void *orr_alloc(orr_heap *heap, size_t size)
{
    if (size > LARGEST_BLOCK) {
        return refuse(size);
    }
    const size_t total = block_size(heap, size);
    header *block;
    if (heap->allocate != NULL) {
        block = orr_heap_call_allocate(heap, total);
    } else {
        block = is_mapped(heap, total) ? map_aligned(total) : aligned_alloc(ORR_CACHE_LINE, total);
    }
    if (block == NULL) {
        return refuse(size);
    }
    block->heap = heap;
    block->size = total;
    atomic_fetch_add_explicit(&heap->bytes, total, memory_order_relaxed);
    return block + 1;
}

void *orr_alloc_zeroed(orr_heap *heap, size_t size)
{
    void *memory = orr_alloc(heap, size);
    if (memory != NULL && !is_mapped(heap, block_size(heap, size))) {
        memset(memory, 0, size);
    }
    return memory;
}

/* Moves the pages instead of the bytes, so that a growing table never stalls a tick. */
static bool remap(header *from, header *to)
{
    const header kept = *to;
    const size_t size = from->size;
    if (mremap(from, size, kept.size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == MAP_FAILED) {
        return false;
    }
    *to = kept;
    atomic_fetch_sub_explicit(&kept.heap->bytes, size, memory_order_relaxed);
    return true;
}

void *orr_realloc(orr_heap *heap, void *memory, size_t size)
{
    header *grown = orr_alloc(heap, size);
    if (grown == NULL || memory == NULL) {
        return grown;
    }
    header *from = (header *)memory - 1;
    header *to = grown - 1;
    if (!(is_mapped(heap, from->size) && is_mapped(heap, to->size) && remap(from, to))) {
        memcpy(grown, memory, ORR_MIN(size, from->size - sizeof(header)));
        orr_free(memory);
    }
    return grown;
}

static void drop_whole_pages(header *block, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t before = ORR_ROUND_UP((uintptr_t)block, page) - (uintptr_t)block;
    if (before + page <= size) {
        madvise((uint8_t *)block + before, (size - before) / page * page, MADV_DONTNEED);
    }
}

ORR_INLINE void free_block(void *memory, bool discards)
{
    if (memory == NULL) {
        return;
    }
    header *block = (header *)memory - 1;
    orr_heap *heap = block->heap;
    const size_t size = block->size;
    atomic_fetch_sub_explicit(&heap->bytes, size, memory_order_relaxed);
    if (heap->allocate != NULL) {
        call_release(heap, block, size);
    } else if (is_mapped(heap, size)) {
        munmap(block, size);
    } else {
        if (size >= DISCARD_FROM &&
            (discards || atomic_load_explicit(&heap->is_shrinking, memory_order_relaxed))) {
            drop_whole_pages(block, size);
        }
        free(block);
    }
}

void orr_free(void *memory)
{
    free_block(memory, false);
}

void orr_discard(void *memory)
{
    free_block(memory, true);
}

void orr_vacate(void *memory, void *bytes, size_t size)
{
#ifdef ORR_CHECKED
    memset((uint8_t *)bytes + size - ORR_MIN(size, (size_t)ORR_VACATE_STEP), 0xdb,
           ORR_MIN(size, (size_t)ORR_VACATE_STEP));
#endif
    const header *block = (header *)memory - 1;
    const size_t before = ORR_ROUND_UP((uintptr_t)bytes, HUGE_PAGE) - (uintptr_t)bytes;
    if (is_mapped(block->heap, block->size) && before + HUGE_PAGE <= size) {
        madvise((uint8_t *)bytes + before, (size - before) / HUGE_PAGE * HUGE_PAGE, MADV_DONTNEED);
    }
}

/* It comes straight from the hooks, which are only ever asked for whole cache lines. */
#define HEAP_BYTES ORR_ROUND_UP(sizeof(orr_heap), ORR_CACHE_LINE)

orr_status orr_heap_create(orr_allocate_fn *allocate, orr_release_fn *release, void *context,
                           const char *name, orr_heap **heap)
{
    if ((allocate == NULL) != (release == NULL)) {
        return ORR_FAIL(ORR_INVALID, "%s needs both `allocate` and `release`, or neither", name);
    }
    *heap = allocate != NULL ? allocate(context, HEAP_BYTES) : malloc(sizeof **heap);
    if (*heap == NULL) {
        refuse(HEAP_BYTES);
        return ORR_NO_MEMORY;
    }
    **heap = (orr_heap){allocate, release, .context = context};
    return ORR_OK;
}

void orr_heap_destroy(orr_heap *heap)
{
    if (heap->release != NULL) {
        heap->release(heap->context, heap, HEAP_BYTES);
    } else {
        free(heap);
    }
}
