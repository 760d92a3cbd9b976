/* The last resort of a long search in a tree that commits keep changing.
 *
 * No place in such a tree lasts from one slice to the next, but an entity's slot does. So the
 * search tests every entity in the order of the slots, and gives way as often as it is asked to. It
 * is for a tree that follows commits, where a row that no overlay hides is the snapshot's at any
 * moment. One that an overlay comes to hide after it was tested must not be found there again. */
#ifndef ORR_TXN_SEARCH_SLOTS_H
#define ORR_TXN_SEARCH_SLOTS_H

#include "txn/searcher.h"

/* Zeroed but for its first two members, it is ready. Its user frees `tested`. */
typedef struct orr_slot_scan {
    orr_searcher *searcher;
    orr_admit_fn *admit; /* It takes the searcher. */
    orr_vec64 tested;    /* A bit for each slot. */
} orr_slot_scan;

/* In place of the shared tree, for the search in progress. It leaves `overlay` good. */
orr_status orr_scan_slots(orr_slot_scan *scan);

/* For the overlays after that. It takes the scan. */
orr_admit_fn orr_admit_untested;

#endif
