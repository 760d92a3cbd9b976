/* The open snapshots, listed by stripe in the order of their commits.
 *
 * A list is changed inside its stripe of the latch, or with the latch locked. Only with the latch
 * locked are the lists walked. The census needs no lock. */
#ifndef ORR_TXN_STATE_SNAPSHOTS_H
#define ORR_TXN_STATE_SNAPSHOTS_H

#include "base/stripes.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct orr_snapshot {
    uint64_t sequence; /* It sees this commit and all before. */
    uint64_t position; /* The history's entries of later commits start here. */
    double opened;     /* On the clock of orr_roughly_now(). */
    struct orr_snapshot *older;
    struct orr_snapshot *newer;
    uint32_t stripe;
    bool too_old; /* Its entries were dropped, and it has left the list. */
    bool leaving; /* It ends with the commit in progress, which need log nothing for it. */
} orr_snapshot;

typedef struct orr_snapshot_list {
    _Alignas(ORR_CACHE_LINE) orr_snapshot *oldest;
    orr_snapshot *youngest;
    /* For the census. */
    atomic_size_t count; /* Those that are too old included. */
    _Atomic uint64_t oldest_sequence;
    _Atomic uint64_t oldest_position; /* 0 if there is none. */
    _Atomic double oldest_opened;
} orr_snapshot_list;

/* Zeroed, it is empty. */
typedef struct orr_snapshots {
    orr_stripe_set used;
    orr_snapshot_list lists[ORR_STRIPES];
} orr_snapshots;

/* `snapshot` has all its members but the links. */
void orr_snapshots_add(orr_snapshots *all, orr_snapshot *snapshot);
void orr_snapshots_remove(orr_snapshots *all, orr_snapshot *snapshot);

/* Makes one that is listed too old. It must still be removed. */
void orr_snapshots_expire(orr_snapshots *all, orr_snapshot *snapshot);

/* Of those that are listed, or NULL. The last two pass over those that are leaving. */
orr_snapshot *orr_snapshots_oldest(const orr_snapshots *all);
const orr_snapshot *orr_snapshots_oldest_staying(const orr_snapshots *all);
const orr_snapshot *orr_snapshots_youngest_staying(const orr_snapshots *all);

/* Exact with the latch locked. Otherwise each member was true of some stripe a moment ago. */
typedef struct orr_snapshot_census {
    size_t count;
    /* The least of those that are listed, or UINT64_MAX and infinity. */
    uint64_t sequence;
    uint64_t position;
    double opened;
} orr_snapshot_census;

orr_snapshot_census orr_snapshots_census(const orr_snapshots *all);

#endif
