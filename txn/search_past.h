/* What a searcher does for a filter that has `as_of`.
 *
 * The past is the same for every transaction and never changes, so such a search has no overlay, no
 * grid and nothing to validate. It waits for a fence that is keeping a tick. */
#ifndef ORR_TXN_SEARCH_PAST_H
#define ORR_TXN_SEARCH_PAST_H

#include "txn/searcher.h"

/* As orr_txn_enter_index(). */
orr_status orr_searcher_enter_past(orr_searcher *self, orr_component in_place);

#endif
