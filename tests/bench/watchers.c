#include "watchers.h"

#include "grid.h"

#include <stdlib.h>
#include <string.h>

typedef struct key_set {
    uint32_t *keys;
    uint32_t count;
    uint32_t capacity;
} key_set;

struct watchers {
    size_t count;
    key_set *sets;
    uint8_t *marks; /* By key. All 0 between updates. */
    uint32_t *hits;
    uint32_t *changed;
};

watchers *watchers_make(size_t count, size_t key_count)
{
    const watchers all = {count, bench_allocate_huge(count, sizeof(key_set)),
                          bench_allocate_huge(key_count, 1),
                          bench_allocate_huge(key_count + GRID_LANES, sizeof(uint32_t)),
                          bench_allocate_huge(key_count + 1, sizeof(uint32_t))};
    return bench_copy(&all, 1, sizeof all);
}

void watchers_free(watchers *all)
{
    for (size_t at = 0; at < all->count; at++) {
        free(all->sets[at].keys);
    }
    free(all->sets);
    free(all->marks);
    free(all->hits);
    free(all->changed);
    free(all);
}

uint32_t *watchers_hits(const watchers *all)
{
    return all->hits;
}

/* It depends on the order of the events. */
static uint64_t digest_event(uint64_t digest, size_t observer, uint64_t key, uint32_t kind)
{
    return digest * 1000003 + (observer << 34 | key << 2 | kind);
}

static int compare_keys(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void sort_keys(uint32_t *keys, size_t count)
{
    if (count > 64) {
        qsort(keys, count, sizeof *keys, compare_keys);
        return;
    }
    for (size_t next = 1; next < count; next++) {
        const uint32_t key = keys[next];
        size_t at = next;
        for (; at > 0 && keys[at - 1] > key; at--) {
            keys[at] = keys[at - 1];
        }
        keys[at] = key;
    }
}

static uint64_t digest_keys(uint64_t digest, size_t observer, uint32_t *keys, size_t count,
                            uint32_t kind)
{
    sort_keys(keys, count);
    for (size_t at = 0; at < count; at++) {
        digest = digest_event(digest, observer, keys[at], kind);
    }
    return digest;
}

uint64_t watchers_update(watchers *all, size_t observer, size_t count, uint64_t digest)
{
    const key_set before = all->sets[observer];
    uint8_t *restrict marks = all->marks;
    uint32_t *restrict hits = all->hits;
    uint32_t *restrict changed = all->changed;
    for (size_t at = 0; at < before.count; at++) {
        marks[before.keys[at]] = 1;
    }
    uint32_t members = 0;
    size_t entered = 0;
    for (size_t at = 0; at < count; at++) {
        const uint32_t key = hits[at] >> 1;
        const uint32_t is_inner = hits[at] & 1;
        const uint32_t was_member = marks[key];
        marks[key] = 0;
        hits[members] = key;
        members += was_member | is_inner;
        if (__builtin_expect(was_member < is_inner, 0)) {
            changed[entered++] = key;
        }
    }
    const size_t left = before.count + entered - members;
    for (size_t at = 0, found = 0; found < left; at++) {
        if (marks[before.keys[at]]) {
            marks[before.keys[at]] = 0;
            changed[entered + found++] = before.keys[at];
        }
    }
    if (entered + left == 0) {
        return digest;
    }
    key_set *after = &all->sets[observer];
    if (members > after->capacity) {
        free(after->keys);
        after->capacity = members + members / 2;
        after->keys = bench_allocate(after->capacity, sizeof(uint32_t));
    }
    after->count = members;
    memcpy(after->keys, hits, members * sizeof *hits);
    digest = digest_keys(digest, observer, changed + entered, left, ORR_LEFT);
    return digest_keys(digest, observer, changed, entered, ORR_ENTERED);
}

uint64_t watchers_poll(orr_observer *const *observers, size_t count, orr_entity first,
                       uint64_t digest)
{
    for (size_t observer = 0; observer < count; observer++) {
        orr_events polled = ORR_INIT(orr_events);
        MUST(orr_observer_poll(observers[observer], &polled));
        for (size_t at = 0; at < polled.count; at++) {
            const orr_event *event = &polled.events[at];
            digest = digest_event(digest, observer, event->entity - first, event->kind);
        }
    }
    return digest;
}
