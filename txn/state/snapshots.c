#include "txn/state/snapshots.h"

#include "base/assert.h"

#include <math.h>

static void set_oldest(orr_snapshot_list *list, orr_snapshot *oldest)
{
    list->oldest = oldest;
    if (oldest != NULL) {
        ORR_POST(list->oldest_sequence, oldest->sequence);
        ORR_POST(list->oldest_opened, oldest->opened);
    }
    atomic_store_explicit(&list->oldest_position, oldest != NULL ? oldest->position : 0,
                          memory_order_release);
}

void orr_snapshots_add(orr_snapshots *all, orr_snapshot *snapshot)
{
    orr_snapshot_list *list = &all->lists[snapshot->stripe];
    orr_stripe_set_add(&all->used, snapshot->stripe);
    ORR_POST(list->count, ORR_PEEK(list->count) + 1);
    if (snapshot->too_old) {
        return;
    }
    snapshot->newer = NULL;
    snapshot->older = list->youngest;
    while (snapshot->older != NULL && snapshot->older->sequence > snapshot->sequence) {
        snapshot->newer = snapshot->older;
        snapshot->older = snapshot->older->older;
    }
    *(snapshot->newer != NULL ? &snapshot->newer->older : &list->youngest) = snapshot;
    if (snapshot->older != NULL) {
        snapshot->older->newer = snapshot;
    } else {
        set_oldest(list, snapshot);
    }
}

static void unlink_snapshot(orr_snapshot_list *list, const orr_snapshot *snapshot)
{
    *(snapshot->newer != NULL ? &snapshot->newer->older : &list->youngest) = snapshot->older;
    if (snapshot->older != NULL) {
        snapshot->older->newer = snapshot->newer;
    } else {
        set_oldest(list, snapshot->newer);
    }
}

void orr_snapshots_remove(orr_snapshots *all, orr_snapshot *snapshot)
{
    orr_snapshot_list *list = &all->lists[snapshot->stripe];
    ORR_ASSERT(ORR_PEEK(list->count) > 0);
    ORR_POST(list->count, ORR_PEEK(list->count) - 1);
    if (!snapshot->too_old) {
        unlink_snapshot(list, snapshot);
    }
}

void orr_snapshots_expire(orr_snapshots *all, orr_snapshot *snapshot)
{
    ORR_ASSERT(!snapshot->too_old);
    snapshot->too_old = true;
    unlink_snapshot(&all->lists[snapshot->stripe], snapshot);
}

static orr_snapshot *find_oldest(const orr_snapshots *all, bool must_stay)
{
    orr_snapshot *oldest = NULL;
    ORR_EACH_STRIPE (stripe, &all->used) {
        orr_snapshot *one = all->lists[stripe].oldest;
        while (must_stay && one != NULL && one->leaving) {
            one = one->newer;
        }
        oldest = one != NULL && (oldest == NULL || one->sequence < oldest->sequence) ? one : oldest;
    }
    return oldest;
}

orr_snapshot *orr_snapshots_oldest(const orr_snapshots *all)
{
    return find_oldest(all, false);
}

const orr_snapshot *orr_snapshots_oldest_staying(const orr_snapshots *all)
{
    return find_oldest(all, true);
}

const orr_snapshot *orr_snapshots_youngest_staying(const orr_snapshots *all)
{
    const orr_snapshot *youngest = NULL;
    ORR_EACH_STRIPE (stripe, &all->used) {
        const orr_snapshot *one = all->lists[stripe].youngest;
        while (one != NULL && one->leaving) {
            one = one->older;
        }
        if (one != NULL && (youngest == NULL || one->sequence > youngest->sequence)) {
            youngest = one;
        }
    }
    return youngest;
}

orr_snapshot_census orr_snapshots_census(const orr_snapshots *all)
{
    orr_snapshot_census census = {0, UINT64_MAX, UINT64_MAX, INFINITY};
    ORR_EACH_STRIPE (stripe, &all->used) {
        const orr_snapshot_list *list = &all->lists[stripe];
        const uint64_t position = list->oldest_position;
        const uint64_t sequence = ORR_PEEK(list->oldest_sequence);
        const double opened = ORR_PEEK(list->oldest_opened);
        census.count += ORR_PEEK(list->count);
        if (position != 0) {
            census.position = ORR_MIN(census.position, position);
            census.sequence = ORR_MIN(census.sequence, sequence);
            census.opened = ORR_MIN(census.opened, opened);
        }
    }
    return census;
}
