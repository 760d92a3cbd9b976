/* The baseline for observers: each keeps an unsorted set of keys, and compares it with a new search
 * through a table of marks. Only the differences are sorted. */
#ifndef BENCH_WATCHERS_H
#define BENCH_WATCHERS_H

#include "bench.h"

typedef struct watchers watchers;

/* `count` observers of entities with `key_count` keys. */
watchers *watchers_make(size_t count, size_t key_count);
void watchers_free(watchers *all);

/* Where a search lists its hits: twice the key, plus 1 if it is near enough to enter. */
uint32_t *watchers_hits(const watchers *all);

/* Brings one observer up to `count` hits. Gives `digest` with its events added. */
uint64_t watchers_update(watchers *all, size_t observer, size_t count, uint64_t digest);

/* Polls Orrery's observers, whose entities have consecutive ids, into the same digest. */
uint64_t watchers_poll(orr_observer *const *observers, size_t count, orr_entity first,
                       uint64_t digest);

#endif
