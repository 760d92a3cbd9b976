/* A commit as a journal record. docs/file-format.md has the layout. */
#ifndef ORR_TXN_STATE_JOURNAL_H
#define ORR_TXN_STATE_JOURNAL_H

#include "txn/state/apply.h"

/* Replaces `journal_record` with the set, less its transient values. The tick is left for later,
 * since a commit does not know it until it has the latch. */
orr_status orr_journal_encode(orr_world *world, const orr_write_set *set,
                              orr_bytes *journal_record);

void orr_journal_set_tick(orr_bytes *journal_record, uint64_t tick);

/* Applies a record, from any bytes, to a state that is not derived. `set` is working memory.
 * Statuses: ORR_CORRUPT, ORR_LIMIT. After a failure the state is only fit to be freed. */
orr_status orr_journal_replay(orr_applier *applier, orr_state *state, orr_write_set *set,
                              const void *journal_record, size_t size, uint64_t *tick);

#endif
