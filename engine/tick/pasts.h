/* The fence's pass for the components that keep their past. Each call needs sole access, with
 * ORR_PENDING_PAST marked. */
#ifndef ORR_ENGINE_TICK_PASTS_H
#define ORR_ENGINE_TICK_PASTS_H

#include "txn/state/state.h"

/* After the trees have been brought up to `tick`. Statuses: ORR_LIMIT. */
orr_status orr_pasts_prepare(orr_state *state, uint64_t tick);

/* At the end of the passes, whether or not they came that far. */
void orr_pasts_finish(orr_state *state, bool has_tick_ended);

#endif
