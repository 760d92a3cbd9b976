/* Cutting a long call into slices, so that a commit or fence never waits long for it.
 *
 * A call counts its steps, each about one cache miss, and gives way after a slice of them if it is
 * awaited. Long work on its own memory it does with no lock at all. Either way, what is said at
 * orr_txn_yield() applies afterwards. A call that is not free to give way just goes on.
 *
 * A call that has to catch up with the commits that it lets by may never get there. So after a few
 * setbacks it keeps the latch to the end. Statuses: ORR_TOO_OLD. */
#ifndef ORR_TXN_SLICER_H
#define ORR_TXN_SLICER_H

#include "txn/transaction.h"

/* The steps of a slice, and the number of items from which it takes long to move or sort them all.
 * They are small in a checked build, so that small tests give way. */
#ifdef ORR_CHECKED
enum { ORR_SLICE_STEPS = 4, ORR_MANY_ITEMS = 16 };
#else
enum { ORR_SLICE_STEPS = 64, ORR_MANY_ITEMS = 512 };
#endif

enum { ORR_MOST_SETBACKS = 4 };

/* Zeroed but for `txn`, it is at its start. */
typedef struct orr_slicer {
    orr_transaction *txn;
    size_t steps;       /* In this lap. */
    size_t slice_start; /* Among those. */
    size_t last_lap;    /* Its steps and one, or 0 before the first has ended. */
    uint32_t setbacks;
    bool has_given_way;
    bool has_let_go;
} orr_slicer;

static inline bool orr_slicer_may_give_way(const orr_slicer *slicer)
{
    return orr_txn_may_give_way(slicer->txn) && slicer->setbacks < ORR_MOST_SETBACKS;
}

/* Counts steps. True if they end a slice. */
static inline bool orr_slicer_count(orr_slicer *slicer, size_t steps)
{
    slicer->steps += steps;
    if (ORR_LIKELY(slicer->steps - slicer->slice_start < ORR_SLICE_STEPS)) {
        return false;
    }
    slicer->slice_start = slicer->steps;
    return true;
}

static inline bool orr_slicer_is_awaited(const orr_slicer *slicer)
{
    return slicer->setbacks < ORR_MOST_SETBACKS && orr_txn_is_awaited(slicer->txn);
}

static inline orr_status orr_slicer_give_way(orr_slicer *slicer)
{
    slicer->has_given_way = true;
    return orr_txn_yield(slicer->txn);
}

/* All three, for a caller that holds no pointer into the world. */
static inline orr_status orr_slicer_step(orr_slicer *slicer, size_t steps)
{
    return orr_slicer_count(slicer, steps) && orr_slicer_is_awaited(slicer)
               ? orr_slicer_give_way(slicer)
               : ORR_OK;
}

/* Starts private work on so many items. If they are many, it lets go of its locks. */
static inline void orr_slicer_let_go(orr_slicer *slicer, size_t items)
{
    if (ORR_UNLIKELY(items >= ORR_MANY_ITEMS) && orr_slicer_may_give_way(slicer)) {
        slicer->has_let_go = slicer->has_given_way = true;
        orr_txn_unlock(slicer->txn);
    }
}

/* Ends that work, and passes its status on. */
static inline orr_status orr_slicer_resume(orr_slicer *slicer, orr_status status)
{
    if (ORR_LIKELY(!slicer->has_let_go)) {
        return status;
    }
    slicer->has_let_go = false;
    const orr_status relocked = orr_txn_relock(slicer->txn);
    return relocked != ORR_OK ? relocked : status;
}

/* Ends one round of catching up. It is a setback unless it was clearly shorter than the last. */
static inline void orr_slicer_end_lap(orr_slicer *slicer)
{
    const size_t lap = slicer->steps + 1;
    slicer->setbacks += slicer->last_lap != 0 && lap + lap / 8 >= slicer->last_lap;
    slicer->last_lap = lap;
    slicer->steps = slicer->slice_start = 0;
}

/* For one pass over what were `items` at its start, which commits may lengthen as it goes. */
static inline void orr_slicer_bound(orr_slicer *slicer, size_t items)
{
    if (slicer->steps > (items + ORR_SLICE_STEPS) * ORR_MOST_SETBACKS) {
        slicer->setbacks = ORR_MOST_SETBACKS;
    }
}

/* orr_map_reserve() for a private map, which moves every key when it grows. */
static inline orr_status orr_txn_reserve_map(orr_transaction *txn, orr_map *map, size_t extra)
{
    if (ORR_LIKELY(extra <= map->capacity / 2 - map->count)) {
        return ORR_OK;
    }
    orr_slicer slicer = {.txn = txn};
    orr_slicer_let_go(&slicer, map->count);
    return orr_slicer_resume(&slicer, orr_map_grow(txn->heap, map, extra));
}

#endif
