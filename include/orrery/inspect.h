/* Statistics, the state hash and the integrity check. No callback here may call the library. */
#ifndef ORRERY_INSPECT_H
#define ORRERY_INSPECT_H

#include <orrery/common.h>

typedef struct orr_stats {
    uint32_t struct_size;
    uint32_t format_version;
    uint8_t uuid[16];
    uint32_t vector_path; /* The ORR_VECTOR_* in use. */
    uint32_t workers;
    uint64_t tick;
    uint64_t sequence; /* Of the newest commit. */
    uint64_t durable_sequence;
    uint64_t entities;
    uint64_t archetypes; /* Sets of components that have entities. */
    uint64_t chunks;
    uint64_t parent_links;
    uint64_t hierarchy_depth; /* Ancestors of the deepest entity. */
    uint64_t memory_bytes;    /* Held through the allocator. */
    uint64_t history_bytes;   /* Old versions. */
    uint64_t snapshots;       /* Open transactions and command buffers. */
    uint64_t commits;         /* This and the next two count from the opening. */
    uint64_t conflicts;
    uint64_t disk_commits;  /* Flushes of the log. */
    uint64_t journal_bytes; /* Commits since the last checkpoint. */
    uint64_t queued_bytes;  /* Waiting for the writer. */
    uint64_t file_bytes;    /* Of the data file, the log and what is retained. */
    uint64_t logged_bytes;  /* This and the next count from the opening. */
    uint64_t checkpoints;
    uint32_t is_read_only; /* 1 also for a follower, until it is promoted. */
    uint32_t reserved;
    int64_t record_time; /* Of its last record of the log, in microseconds since 1970, or 0. */
} orr_stats;

/* Threads: any. */
ORR_API orr_status orr_get_stats(orr_db *db, orr_stats *stats);

/* What the opening, or the last refresh, found. */
typedef struct orr_recovery {
    uint32_t struct_size;
    uint32_t was_clean;     /* 1 if the database is new or was closed with orr_close(). */
    uint64_t tick;          /* Where it resumes: after the tick of the last commit, ended or not. */
    uint64_t in_place_tick; /* The tick at which in-place writes were last stored; may be older. */
    uint64_t sequence;      /* Of the last commit recovered. */
    uint64_t commits_replayed; /* Those after the last stored fence or checkpoint. */
    uint32_t catalog_rebuilt;  /* 1 if the catalog was missing and was made again. */
    uint32_t reserved;
} orr_recovery;

/* Threads: any. */
ORR_API orr_status orr_get_recovery(orr_db *db, orr_recovery *recovery);

/* The entities that share one set of components, lasting archetype and way of being disabled. It
 * and its array last for the callback. */
typedef struct orr_archetype_stats {
    uint32_t struct_size;
    orr_archetype named; /* The named archetype that they are of, or 0. */
    const orr_component *components;
    size_t component_count;
    uint64_t entities;
    uint64_t chunks;
    uint64_t capacity; /* Rows in those chunks. */
    uint64_t memory_bytes;
    uint32_t disabled; /* As orr_disabled_of() gives for each of them. */
    uint32_t reserved;
} orr_archetype_stats;

typedef void orr_archetype_stats_fn(void *context, const orr_archetype_stats *stats);

/* Lists every set of components that has entities. Threads: any. */
ORR_API orr_status orr_visit_archetypes(orr_db *db, orr_archetype_stats_fn *callback,
                                        void *context);

/* Counts the committed entities that have all of a named archetype's components and more, such as a
 * Player that has gained a tag. They are not of it, so a query or a migration by it passes them
 * over. Those that have all of a larger archetype are counted under that one alone.
 * Threads: any. Statuses: ORR_NOT_FOUND. */
ORR_API orr_status orr_count_passed_over(orr_db *db, orr_archetype archetype, uint64_t *count);

typedef struct orr_tree_stats {
    uint32_t struct_size;
    uint32_t height; /* Levels, the leaves included. */
    uint64_t entries;
    uint64_t nodes;
    uint64_t memory_bytes;
    double fill;        /* Of the leaves, from 0 to 1. */
    double overlap;     /* Volume shared by sibling leaves, over the volume of all leaves. */
    double escape_rate; /* Escaped over checked, lately. */
    uint64_t checked;   /* By maintenance since the opening; 0 for a static tree. */
    uint64_t escaped;
} orr_tree_stats;

/* Of the enabled entities, but `memory_bytes` counts the disabled too.
 * Takes time proportional to the tree, and lets commits and fences by. If they change the tree,
 * `fill` and `overlap` are estimates. Threads: any. Statuses: ORR_NOT_FOUND. */
ORR_API orr_status orr_get_tree_stats(orr_db *db, orr_component component, orr_tree_stats *stats);

/* Level 0 is an entry's fat box, 1 a leaf, and so on up; only level 0 has an entity. `min` and
 * `max` have three coordinates, the last 0 in 2D. Returns false to pass over what is inside. */
typedef bool orr_node_fn(void *context, uint32_t level, const double *min, const double *max,
                         orr_entity entity);

/* Walks a component's tree of enabled entities from the root, as it is at one moment. If a commit
 * or fence waits, it copies the rest of the tree and lets that by. Threads: any. Statuses:
 * ORR_NOT_FOUND. */
ORR_API orr_status orr_visit_tree(orr_db *db, orr_component component, orr_node_fn *callback,
                                  void *context);

/* A hash of the committed ids, component sets, parent links, values, lasting archetypes and
 * who is disabled. It leaves out the tick,
 * LocalToWorld and transient values, and does not depend on the order of rows or of registration.
 * Threads: exclusive. */
ORR_API orr_status orr_hash(orr_db *db, uint64_t *hash);

enum {
    ORR_PROBLEM_DAMAGE = 1,         /* Of a file, or of the structures in memory. */
    ORR_PROBLEM_INVALID_BOUNDS = 2, /* Written in place, so the entity is out of its tree. */
    ORR_PROBLEM_MOVED = 3           /* Since it was placed in a static tree. Reindex it. */
};

/* It and its text last for the callback. */
typedef struct orr_problem {
    uint32_t struct_size;
    uint32_t kind;     /* ORR_PROBLEM_* */
    orr_entity entity; /* ORR_NONE where the problem is not about one. */
    const char *message;
} orr_problem;

typedef void orr_problem_fn(void *context, const orr_problem *problem);

/* Verifies the files' pages, checksums and counts, and in memory the ids, links, trees and indexes.
 * It also names entities that have invalid bounds, or have moved from their place in a static tree.
 * `callback` may be NULL. Threads: exclusive. Statuses: ORR_CORRUPT if it found anything, ORR_IO.
 */
ORR_API orr_status orr_check(orr_db *db, orr_problem_fn *callback, void *context);

#endif
