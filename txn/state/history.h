/* The undo entries that let snapshots see past newer commits.
 *
 * The world holds the newest values. A commit that any other snapshot could see past first logs
 * what it replaces: an entity's table, or one of its values. The log is in commit order, so it is
 * dropped from its front. Closing a snapshot drops nothing: orr_history_trim() does.
 *
 * Reading needs the latch shared or held, and changing needs it locked. */
#ifndef ORR_TXN_STATE_HISTORY_H
#define ORR_TXN_STATE_HISTORY_H

#include "txn/state/snapshots.h"
#include "txn/state/undo_index.h"
#include "txn/state/undo_lists.h"
#include "txn/state/write_set.h"

/* The aspects of an entity, beside ORR_STRUCTURE and the value of each component. */
enum {
    ORR_CHILDREN = ORR_MAX_COMPONENTS + 1,
    ORR_PRESENCE =
        1 << 15 /* With a component, only whether it has that. Alone, whether it lives. */
};

typedef struct orr_undo_tables {
    orr_table *before; /* NULL for a spawn. */
    orr_table *after;  /* NULL for a destroy. */
} orr_undo_tables;

typedef struct orr_history {
    orr_heap *heap;
    uint64_t most_bytes;  /* Of entries: what the limit leaves beside the index and the slack. */
    uint64_t last_logged; /* The sequence of the newest entry. */
    uint64_t last_structural; /* Of the newest logged commit that changed rows or links. */
    uint64_t complete_from;   /* The oldest sequence that a snapshot could be opened at. */
    orr_undo_log log;
    orr_undo_index index;
    orr_undo_lists lists;
    uint64_t draft;  /* Where the entries of the commit in progress start. */
    bool is_drafted; /* It has all that any snapshot needs. */
    orr_snapshots snapshots;
} orr_history;

static inline orr_status orr_fail_too_old(void)
{
    return ORR_FAIL(ORR_TOO_OLD, "the snapshot is too old: its old versions passed history_bytes "
                                 "and were dropped");
}

/* `history` is zeroed. */
void orr_history_init(orr_history *history, orr_heap *heap, uint64_t limit);
void orr_history_free(orr_history *history);

static inline uint64_t orr_history_end(const orr_history *history)
{
    return history->log.end;
}

/* The position of the first entry that is left from `position` on, or the end. */
static inline uint64_t orr_history_from(const orr_history *history, uint64_t position)
{
    return ORR_MAX(position, history->log.front);
}

static inline const orr_undo *orr_history_at(const orr_history *history, uint64_t position)
{
    return orr_undo_log_at(&history->log, position);
}

/* Of the entries from `position` on, which may be past the end. */
static inline uint64_t orr_history_bytes_from(const orr_history *history, uint64_t position)
{
    const uint64_t entries =
        history->log.end - ORR_MIN(orr_history_from(history, position), history->log.end);
    return entries + (history->lists.all.count > 0
                          ? orr_undo_lists_bytes_from(&history->lists, position)
                          : 0);
}

/* Whether what it has dropped still has memory to give back. */
static inline bool orr_history_has_spares(const orr_history *history)
{
    return history->log.spares != NULL || history->lists.released < history->lists.dropped;
}

enum { ORR_UNTIDY_BYTES = 16 << 10 };

/* Whether the end of a snapshot may leave so much memory unused that it should not wait for the
 * next commit or fence. */
static inline bool orr_history_is_kept_by(const orr_history *history, const orr_snapshot *snapshot)
{
    return snapshot->too_old
               ? orr_history_has_spares(history)
               : orr_history_bytes_from(history, snapshot->position) > ORR_UNTIDY_BYTES;
}

/* The steps of a commit. It logs what `set` replaces, if any snapshot will need it, and makes room
 * by ending the oldest snapshots. `deferred` has values that are newer than the world's, as of the
 * commit `merged`. Then it publishes or, after a failure here or later, retracts. */
orr_status orr_history_log(orr_history *history, const orr_world *world,
                           const orr_write_set *deferred, uint64_t merged, const orr_write_set *set,
                           uint64_t sequence);
void orr_history_publish(orr_history *history, const orr_write_set *set, uint64_t sequence);
void orr_history_retract(orr_history *history);

/* Whether there are no entries, and no memory to give back. */
static inline bool orr_history_is_empty(const orr_history *history)
{
    return history->log.front == history->log.end && history->log.spares == NULL &&
           history->lists.all.count == 0;
}

/* Drops the entries that no snapshot needs, unless it is leaving. `sequence` is the newest commit.
 * It gives at most `most_blocks` of their memory to orr_spares_free(), and keeps the rest for the
 * next call. */
orr_spare *orr_history_trim(orr_history *history, uint64_t sequence, size_t most_blocks);

/* An entity's newest entry, if that is of a commit after `sequence`, or NULL. */
const orr_undo *orr_history_newest(const orr_history *history, orr_entity entity,
                                   uint64_t sequence);

/* What the commit `sequence` left of one aspect of an entity, or NULL if it is still so. */
const orr_undo *orr_history_find(const orr_history *history, orr_entity entity,
                                 orr_component aspect, uint64_t sequence);

/* The newest of a component's entries after `sequence`, or NULL. */
const orr_undo *orr_history_find_last(const orr_history *history, orr_entity entity,
                                      orr_component component, uint64_t sequence);

/* Whether an entry is of a change to an aspect other than ORR_CHILDREN. */
bool orr_undo_changes(const orr_undo *undo, orr_component aspect);

/* Whether a commit after `sequence` made such a change. */
bool orr_history_changed(const orr_history *history, orr_entity entity, orr_component aspect,
                         uint64_t sequence);

#endif
