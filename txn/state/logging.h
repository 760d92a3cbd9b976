/* Making each kind of record, and queueing it. docs/file-format.md has the layouts.
 *
 * A commit needs the latch locked, and the others sole access. After a failure nothing is
 * queued. In memory there is nothing to queue, and each call succeeds. */
#ifndef ORR_TXN_STATE_LOGGING_H
#define ORR_TXN_STATE_LOGGING_H

#include "txn/state/durability.h"

/* `body` is from orr_commit_encode(), and is used up by a success. `note` is empty or ends in its
 * NUL. */
orr_status orr_log_commit(orr_durability *durability, uint64_t tick, orr_bytes *body,
                          const orr_bytes *note);

/* A fence or a close, with the in-place changes since the last. `bytes` may be NULL. */
orr_status orr_log_in_place(orr_durability *durability, orr_world *world, uint32_t kind,
                            uint64_t tick, uint64_t *bytes);

/* A writer's first record. From here on the world keeps its fenced values. */
orr_status orr_log_opening(orr_durability *durability, orr_world *world, uint64_t tick);

/* `next` extends the world's schema. */
orr_status orr_log_schema(orr_durability *durability, orr_world *world, const orr_schema *next,
                          uint64_t tick);

/* `world` is about to replace the live one. It starts a checkpoint too. Statuses: ORR_FULL. */
orr_status orr_log_migration(orr_durability *durability, orr_world *world, uint64_t tick);

#endif
