#include "txn/search_slots.h"

#include "txn/search_host.h"

enum { WORD = 64, SLICE_SLOTS = 4 * WORD };

static void test_slots(orr_slot_scan *scan, size_t first, size_t end)
{
    orr_searcher *self = scan->searcher;
    const orr_spatial_index *index = self->index;
    for (size_t slot = first; slot < ORR_MIN(end, index->slots->limit); slot++) {
        const orr_entity entity = orr_slots_entity(index->slots, (uint32_t)slot);
        const uint32_t location = orr_spatial_locate(index, entity);
        if (location != ORR_NO_LOCATION && !orr_overlay_hides(self->overlay, NULL, entity)) {
            scan->tested.items[slot / WORD] |= (uint64_t)1 << slot % WORD;
            orr_search_row(self->search, index->tree, location, scan->admit, self);
        }
    }
}

orr_status orr_scan_slots(orr_slot_scan *scan)
{
    orr_searcher *self = scan->searcher;
    /* An entity in a later slot is newer than the snapshot. */
    const size_t count = ORR_ROUND_UP(self->index->slots->limit, (size_t)SLICE_SLOTS);
    ORR_TRY(ORR_VEC_EXTEND(self->txn->heap, &scan->tested, count / WORD));
    for (size_t first = 0; first < count && !self->search->stopped; first += SLICE_SLOTS) {
        test_slots(scan, first, first + SLICE_SLOTS);
        /* A merge would take a row that was passed over as hidden out of the overlays too. */
        if (!self->search->stopped && orr_txn_is_awaited(self->txn) &&
            !orr_searcher_reads_deferred(self)) {
            ORR_TRY(orr_searcher_give_way(self));
            ORR_TRY(orr_searcher_look(self));
        }
    }
    return ORR_OK;
}

orr_verdict orr_admit_untested(void *context, orr_entity entity, uint32_t location)
{
    const orr_slot_scan *scan = context;
    const size_t slot = orr_id_slot(entity);
    return slot / WORD < scan->tested.count && (scan->tested.items[slot / WORD] >> slot % WORD & 1)
               ? ORR_SKIP
               : scan->admit(scan->searcher, entity, location);
}
