/* Growable arrays. A zeroed one is empty. The macros may evaluate their arguments twice. */
#ifndef ORR_BASE_VEC_H
#define ORR_BASE_VEC_H

#include "base/assert.h"
#include "base/heap.h"

#define ORR_VEC(type)                                                                              \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type. */                             \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

typedef ORR_VEC(uint32_t) orr_vec32;
typedef ORR_VEC(uint64_t) orr_vec64;

/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items may be pointers. */
#define ORR_VEC_ITEM_SIZE(vec) sizeof(*(vec)->items)

/* Makes room for `extra` more items. Gives a status. */
#define ORR_VEC_RESERVE(heap, vec, extra)                                                          \
    (ORR_LIKELY((vec)->capacity - (vec)->count >= (extra))                                         \
         ? ORR_OK                                                                                  \
         : orr_vec_grow((heap), &(vec)->items, &(vec)->capacity, (vec)->count, (extra),            \
                        ORR_VEC_ITEM_SIZE(vec)))

/* Adds an item for which there is room. */
#define ORR_VEC_PUSH(vec, ...)                                                                     \
    (ORR_ASSERT((vec)->count < (vec)->capacity),                                                   \
     (void)((vec)->items[(vec)->count++] = (__VA_ARGS__)))

/* Makes room and adds an item. Gives a status. */
#define ORR_VEC_APPEND(heap, vec, ...)                                                             \
    (ORR_VEC_RESERVE(heap, vec, 1) == ORR_OK ? (ORR_VEC_PUSH(vec, __VA_ARGS__), ORR_OK)            \
                                             : ORR_NO_MEMORY)

/* Lengthens the array with zeroed items to at least `wanted`. Gives a status. */
#define ORR_VEC_EXTEND(heap, vec, wanted)                                                          \
    (ORR_LIKELY((vec)->count >= (wanted))                                                          \
         ? ORR_OK                                                                                  \
         : orr_vec_extend((heap), &(vec)->items, &(vec)->capacity, &(vec)->count, (wanted),        \
                          ORR_VEC_ITEM_SIZE(vec)))

#define ORR_VEC_FREE(vec)                                                                          \
    ((void)(orr_free((void *)(vec)->items), (vec)->items = NULL, (vec)->count = 0,                 \
            (vec)->capacity = 0))

/* Empties the array, and keeps its memory for the next use only up to `keep` bytes. */
#define ORR_VEC_RECYCLE(vec, keep)                                                                 \
    ((vec)->capacity * ORR_VEC_ITEM_SIZE(vec) > (keep) ? ORR_VEC_FREE(vec)                         \
                                                       : (void)((vec)->count = 0))

/* For the macros above. `items` is the address of the array's pointer. */
orr_status orr_vec_grow(orr_heap *heap, void *items, size_t *capacity, size_t count, size_t extra,
                        size_t item_size);
orr_status orr_vec_extend(orr_heap *heap, void *items, size_t *capacity, size_t *count,
                          size_t wanted, size_t item_size);

#endif
