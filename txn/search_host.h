/* What a searcher does for a search that turns out long: it gives way, and lends its transaction's
 * memo of the tree. */
#ifndef ORR_TXN_SEARCH_HOST_H
#define ORR_TXN_SEARCH_HOST_H

#include "txn/searcher.h"

/* Its context is an orr_searcher. */
extern const orr_search_host orr_searcher_host;

/* Whether its overlays include that of the deferred commits. */
bool orr_searcher_reads_deferred(const orr_searcher *self);

/* Whether the filter names components, and the transaction's own changes have left the entity with
 * others. The shared tree still has it, so it is as good as hidden from searches of this kind. */
static inline bool orr_searcher_has_ruled_out(const orr_searcher *self, const orr_entity_ref *ref)
{
    return ref->change != NULL && ref->table != NULL &&
           !orr_filter_takes_table(self->filter, ref->table);
}

/* Sets `grid` to a new one for `reach`. It leaves it NULL if there is no memory, or if it gave way
 * and the tree changed. */
orr_status orr_searcher_build_grid(orr_searcher *self);

#endif
