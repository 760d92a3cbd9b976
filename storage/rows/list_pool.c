#include "storage/rows/list_pool.h"

#include "base/assert.h"
#include "base/error.h"

#include <pthread.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

/* With their heads. A larger block has a slab to itself. */
static const uint32_t block_sizes[] = {32,  48,  64,  80,  96,  112,  128,  160, 192,
                                       256, 320, 384, 512, 768, 1024, 1536, 2048};

enum { LARGE = ORR_COUNT_OF(block_sizes), FEWEST_BLOCKS = 8, MOST_SLAB_BYTES = 32 << 10 };

typedef struct slab {
    _Alignas(ORR_CACHE_LINE) struct size_class *owner;
    struct slab *next;
    struct slab **link; /* What points to it. */
    uint32_t block_size;
    uint32_t end;        /* This and the next two are offsets. */
    uint32_t unused;     /* The blocks from here on have never been given out. */
    uint32_t first_free; /* Or 0. A free block's `used` names the next. */
    uint32_t live;
} slab;

typedef struct size_class {
    _Alignas(ORR_CACHE_LINE) pthread_mutex_t mutex;
    slab *lists[2]; /* Those that have room, and the full ones. */
    size_t bytes;
} size_class;

struct orr_list_pool {
    orr_heap *heap;
    size_class classes[LARGE + 1];
};

orr_status orr_list_pool_create(orr_heap *heap, orr_list_pool **pool)
{
    *pool = ORR_NEW(heap, orr_list_pool);
    if (*pool == NULL) {
        return ORR_NO_MEMORY;
    }
    (*pool)->heap = heap;
    for (size_t at = 0; at <= LARGE; at++) {
        pthread_mutex_init(&(*pool)->classes[at].mutex, NULL);
    }
    return ORR_OK;
}

static void free_slab(slab *spent)
{
    ASAN_UNPOISON_MEMORY_REGION(spent, spent->end);
    orr_free(spent);
}

void orr_list_pool_destroy(orr_list_pool *pool)
{
    for (size_t at = 0; pool != NULL && at <= LARGE; at++) {
        for (size_t list = 0; list < 2; list++) {
            for (slab *next, *each = pool->classes[at].lists[list]; each != NULL; each = next) {
                next = each->next;
                free_slab(each);
            }
        }
        pthread_mutex_destroy(&pool->classes[at].mutex);
    }
    orr_free(pool);
}

static bool is_full(const slab *self)
{
    return self->first_free == 0 && self->unused == self->end;
}

static void unlist(const slab *self)
{
    *self->link = self->next;
    if (self->next != NULL) {
        self->next->link = self->link;
    }
}

static void enlist(slab *self)
{
    self->link = &self->owner->lists[is_full(self)];
    self->next = *self->link;
    if (self->next != NULL) {
        self->next->link = &self->next;
    }
    *self->link = self;
}

static orr_list_block *block_at(const slab *self, uint32_t offset)
{
    return (orr_list_block *)((uint8_t *)self + offset);
}

static slab *slab_of(const void *items)
{
    return (slab *)((uint8_t *)orr_block_of(items) - orr_block_of(items)->slab_offset);
}

/* Slabs grow with their class, so that a few lists take little memory. */
static slab *add_slab(orr_heap *heap, size_class *owner, size_t block_size, bool is_large)
{
    const size_t wanted = ORR_MIN(owner->bytes / 2, (size_t)MOST_SLAB_BYTES) / block_size;
    const size_t size =
        sizeof(slab) + block_size * (is_large ? 1 : ORR_MAX(wanted, (size_t)FEWEST_BLOCKS));
    slab *made = orr_alloc(heap, size);
    if (made != NULL) {
        *made = (slab){owner, .block_size = (uint32_t)block_size, .end = (uint32_t)size,
                       .unused = sizeof(slab)};
        owner->bytes += size;
        enlist(made);
    }
    return made;
}

static orr_list_block *take_block(slab *self)
{
    const uint32_t offset = self->first_free != 0 ? self->first_free : self->unused;
    orr_list_block *block = block_at(self, offset);
    if (self->first_free != 0) {
        self->first_free = atomic_load_explicit(&block->used, memory_order_relaxed);
    } else {
        self->unused += self->block_size;
    }
    self->live++;
    if (is_full(self)) {
        unlist(self);
        enlist(self);
    }
    ASAN_UNPOISON_MEMORY_REGION(block, self->block_size);
    block->slab_offset = offset;
    return block;
}

uint8_t *orr_block_allocate(orr_list_pool *pool, size_t used, size_t room)
{
    ORR_ASSERT(used > 0 && used <= room && room < INT32_MAX);
    const size_t needed = sizeof(orr_list_block) + room;
    size_t at = 0;
    while (at < LARGE && block_sizes[at] < needed) {
        at++;
    }
    size_class *owner = &pool->classes[at];
    pthread_mutex_lock(&owner->mutex);
    slab *open =
        owner->lists[0] != NULL
            ? owner->lists[0]
            : add_slab(pool->heap, owner,
                       at < LARGE ? block_sizes[at] : ORR_ROUND_UP(needed, (size_t)ORR_CACHE_LINE),
                       at == LARGE);
    orr_list_block *block = open != NULL ? take_block(open) : NULL;
    pthread_mutex_unlock(&owner->mutex);
    if (block == NULL) {
        return NULL;
    }
    atomic_store_explicit(&block->references, 1, memory_order_relaxed);
    atomic_store_explicit(&block->used, (uint32_t)used, memory_order_relaxed);
    atomic_store_explicit(&block->hint, UINT32_MAX, memory_order_relaxed);
    return (uint8_t *)(block + 1);
}

size_t orr_block_room(const void *items)
{
    return slab_of(items)->block_size - sizeof(orr_list_block);
}

/* With the class's mutex. True if the slab is now to be freed. The last small one with room stays,
 * so that one list which comes and goes does not allocate each time. */
static bool give_back(slab *self, orr_list_block *block)
{
    const bool was_full = is_full(self);
    atomic_store_explicit(&block->used, self->first_free, memory_order_relaxed);
    self->first_free = block->slab_offset;
    ASAN_POISON_MEMORY_REGION(block + 1, self->block_size - sizeof *block);
    if (--self->live == 0 && (was_full || self->owner->lists[0]->next != NULL)) {
        unlist(self);
        self->owner->bytes -= self->end;
        return true;
    }
    if (was_full) {
        unlist(self);
        enlist(self);
    }
    return false;
}

void orr_block_release(const void *items)
{
    if (items == NULL) {
        return;
    }
    orr_list_block *block = orr_block_of(items);
    const uint32_t references =
        atomic_fetch_sub_explicit(&block->references, 1, memory_order_acq_rel);
    ORR_ASSERT(references > 0);
    if (references > 1) {
        return;
    }
    slab *self = slab_of(items);
    size_class *owner = self->owner;
    pthread_mutex_lock(&owner->mutex);
    const bool is_spent = give_back(self, block);
    pthread_mutex_unlock(&owner->mutex);
    if (is_spent) {
        free_slab(self);
    }
}

size_t orr_list_pool_references(const orr_list_pool *pool)
{
    size_t sum = 0;
    for (size_t at = 0; pool != NULL && at < 2 * ORR_COUNT_OF(pool->classes); at++) {
        for (const slab *each = pool->classes[at / 2].lists[at % 2]; each != NULL;
             each = each->next) {
            for (uint32_t offset = sizeof(slab); offset < each->unused;
                 offset += each->block_size) {
                sum += block_at(each, offset)->references;
            }
        }
    }
    return sum;
}
