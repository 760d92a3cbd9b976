/* Snapshots, and the undo entries that let them see past newer commits.
 *
 * The world holds the newest values. A commit that any other snapshot could see past first logs
 * what it replaces: an entity's table, or one of its values. The log is in commit order, so it is
 * dropped from its front as snapshots end, and each entity's entries are chained newest first.
 *
 * Reading needs the latch shared. Opening and closing snapshots needs it held; the rest, locked. */
#ifndef ORR_TXN_STATE_HISTORY_H
#define ORR_TXN_STATE_HISTORY_H

#include "txn/state/write_set.h"

typedef struct orr_snapshot {
    uint64_t sequence; /* It sees this commit and all before. */
    uint64_t position; /* No entry that it needs is before this. */
    struct orr_snapshot *older;
    struct orr_snapshot *newer;
    bool too_old; /* Its entries were dropped, and it has left the list. */
    bool leaving; /* It ends with the commit in progress, which need log nothing for it. */
} orr_snapshot;

/* The aspects of an entity, beside the value of each component. */
enum {
    ORR_STRUCTURE = 0, /* Which components it has, if any. */
    ORR_CHILDREN = ORR_MAX_COMPONENTS + 1,
    ORR_PRESENCE =
        1 << 15 /* With a component, only whether it has that. Alone, whether it lives. */
};

/* Followed by the old value, or for ORR_STRUCTURE by an orr_undo_tables. */
typedef struct orr_undo {
    uint64_t sequence; /* Of the commit that replaced it. */
    orr_entity entity;
    uint64_t older; /* The position of the entity's entry before this. */
    uint16_t component;
    bool dropped;  /* The entity lost the component. */
    uint32_t size; /* With what follows. */
} orr_undo;

typedef struct orr_undo_tables {
    orr_table *before; /* NULL for a spawn. */
    orr_table *after;  /* NULL for a destroy. */
} orr_undo_tables;

/* A position counts bytes since the log began, so it stays good while the front is dropped. */
typedef struct orr_history {
    orr_heap *heap;
    uint64_t limit; /* On the bytes of entries. */
    orr_bytes log;
    uint64_t base;            /* The position of the log's first byte. */
    uint64_t front;           /* Of its oldest entry. */
    orr_map newest;           /* From an entity to the position of its newest entry. */
    uint64_t last_logged;     /* The sequence of the newest entry. */
    uint64_t last_structural; /* Of the newest logged commit that changed rows or links. */
    uint64_t complete_from;   /* The oldest sequence that a snapshot could be opened at. */
    orr_snapshot *oldest;
    orr_snapshot *youngest;
    size_t snapshot_count; /* Those that are too old included. */
} orr_history;

static inline orr_status orr_fail_too_old(void)
{
    return ORR_FAIL(ORR_TOO_OLD, "the snapshot is too old: its old versions passed history_bytes "
                                 "and were dropped");
}

void orr_history_init(orr_history *history, orr_heap *heap, uint64_t limit);
void orr_history_free(orr_history *history);

/* `sequence` may be below the newest commit's; if its entries are gone, it is too old at once. */
void orr_history_open(orr_history *history, orr_snapshot *snapshot, uint64_t sequence);
void orr_history_close(orr_history *history, orr_snapshot *snapshot);

static inline uint64_t orr_history_end(const orr_history *history)
{
    return history->base + history->log.count;
}

static inline uint64_t orr_history_bytes(const orr_history *history)
{
    return orr_history_end(history) - history->front;
}

static inline const orr_undo *orr_history_at(const orr_history *history, uint64_t position)
{
    ORR_ASSERT(position >= history->front && position <= orr_history_end(history));
    return (const orr_undo *)(history->log.items + (position - history->base));
}

/* Logs what `set` replaces, if any snapshot will need it. `deferred` has values that are newer than
 * the world's, as of the commit `merged`. After a failure here or later, orr_history_retract(). */
orr_status orr_history_log(orr_history *history, const orr_world *world,
                           const orr_write_set *deferred, uint64_t merged, const orr_write_set *set,
                           uint64_t sequence);

/* Takes back the entries from `position` on. */
void orr_history_retract(orr_history *history, uint64_t position);

/* Whether orr_history_trim() would drop anything. */
bool orr_history_can_trim(const orr_history *history);

/* Drops the entries that no snapshot needs, and the oldest snapshots while it is past its limit.
 * It follows every commit; `sequence` is the newest. */
void orr_history_trim(orr_history *history, uint64_t sequence);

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
