/* Sorting in place, with the comparison inlined. qsort() calls through a pointer, and allocates
 * behind the allocator hook. */
#ifndef ORR_BASE_SORT_H
#define ORR_BASE_SORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void orr_sort_u64(uint64_t *items, size_t count);

/* Defines `static void name(type *items, size_t count)`, an unstable introsort: O(n log n) time and
 * O(log n) stack for any input. `less` takes two pointers to const items.
 * NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define ORR_DEFINE_SORT(name, type, less)                                                          \
    static void name##_swap(type *a, type *b)                                                      \
    {                                                                                              \
        type held = *a;                                                                            \
        *a = *b;                                                                                   \
        *b = held;                                                                                 \
    }                                                                                              \
    static void name##_sift(type *items, size_t at, size_t count)                                  \
    {                                                                                              \
        for (size_t child; (child = 2 * at + 1) < count; at = child) {                             \
            child += child + 1 < count && less(&items[child], &items[child + 1]);                  \
            if (!less(&items[at], &items[child])) {                                                \
                return;                                                                            \
            }                                                                                      \
            name##_swap(&items[at], &items[child]);                                                \
        }                                                                                          \
    }                                                                                              \
    static void name##_by_heap(type *items, size_t count)                                          \
    {                                                                                              \
        for (size_t at = count / 2; at-- > 0;) {                                                   \
            name##_sift(items, at, count);                                                         \
        }                                                                                          \
        while (count-- > 1) {                                                                      \
            name##_swap(&items[0], &items[count]);                                                 \
            name##_sift(items, 0, count);                                                          \
        }                                                                                          \
    }                                                                                              \
    static void name##_by_insertion(type *items, size_t count)                                     \
    {                                                                                              \
        for (size_t next = 1; next < count; next++) {                                              \
            type held = items[next];                                                               \
            size_t at = next;                                                                      \
            for (; at > 0 && less(&held, &items[at - 1]); at--) {                                  \
                items[at] = items[at - 1];                                                         \
            }                                                                                      \
            items[at] = held;                                                                      \
        }                                                                                          \
    }                                                                                              \
    static size_t name##_partition(type *items, size_t count)                                      \
    {                                                                                              \
        type three[3] = {items[count / 4], items[count / 2], items[count - 1 - count / 4]};        \
        name##_by_insertion(three, 3);                                                             \
        for (size_t low = 0, high = count - 1;; low++, high--) {                                   \
            while (less(&items[low], &three[1])) {                                                 \
                low++;                                                                             \
            }                                                                                      \
            while (less(&three[1], &items[high])) {                                                \
                high--;                                                                            \
            }                                                                                      \
            if (low >= high) {                                                                     \
                return high + 1;                                                                   \
            }                                                                                      \
            name##_swap(&items[low], &items[high]);                                                \
        }                                                                                          \
    }                                                                                              \
    static void name##_within(type *items, size_t count, int depth)                                \
    {                                                                                              \
        while (count > 16) {                                                                       \
            if (depth-- == 0) {                                                                    \
                name##_by_heap(items, count);                                                      \
                return;                                                                            \
            }                                                                                      \
            const size_t split = name##_partition(items, count);                                   \
            name##_within(items + split, count - split, depth);                                    \
            count = split;                                                                         \
        }                                                                                          \
        name##_by_insertion(items, count);                                                         \
    }                                                                                              \
    static void name(type *items, size_t count)                                                    \
    {                                                                                              \
        name##_within(items, count, 2 * (64 - __builtin_clzll(count | 1)));                        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
