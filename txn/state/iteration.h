/* An open iteration: it holds still the rows, and the columns that it reads or writes, so that its
 * threads can use them with no latch. It belongs to the thread that began it. */
#ifndef ORR_TXN_STATE_ITERATION_H
#define ORR_TXN_STATE_ITERATION_H

#include "txn/state/durability.h"

typedef struct orr_iteration {
    orr_access access; /* The caller sets it. */
    orr_gate_request request;
    orr_gate_scope scope;
    orr_snapshot snapshot; /* Of the versioned values that it sees. */
} orr_iteration;

/* With no lock. Statuses: ORR_ITERATING, and for one that writes, those of
 * orr_durability_check_writable(). */
orr_status orr_iteration_begin(orr_iteration *iteration, orr_locks *locks,
                               orr_durability *durability);

void orr_iteration_end(orr_iteration *iteration, orr_locks *locks);

#endif
