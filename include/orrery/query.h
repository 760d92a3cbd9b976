/* Queries, and iteration over the chunks that match them. */
#ifndef ORRERY_QUERY_H
#define ORRERY_QUERY_H

#include <orrery/common.h>

typedef struct orr_query orr_query;
typedef struct orr_batch orr_batch;

/* How a term uses its component. With no flag, it is required and read. */
enum {
    ORR_READ = 0,
    ORR_WRITE = 1,    /* Written in place, so not versioned and not LocalToWorld. */
    ORR_OPTIONAL = 2, /* Chunks match with or without it. */
    ORR_WITHOUT = 4,  /* Only chunks that lack it match. */
    ORR_CHANGED = 8,  /* Only chunks where one such term may have changed since the last run. */
    ORR_BY_ID = 16    /* No part in matching: declares access to any entity by id. */
};

typedef struct orr_term {
    orr_component component;
    uint32_t flags;
} orr_term;

#define ORR_MAX_TERMS 64

typedef struct orr_query_desc {
    uint32_t struct_size;
    orr_archetype archetype; /* If not 0, only entities of this named archetype. */
    const orr_term *terms;
    size_t term_count;
    uint32_t flags; /* ORR_WITH_DISABLED or ORR_ONLY_DISABLED */
    uint32_t reserved;
} orr_query_desc;

/* Threads: any. The query lasts until orr_query_destroy() or orr_close().
 * Statuses: ORR_NOT_FOUND, ORR_LIMIT. */
ORR_API orr_status orr_query_create(orr_db *db, const orr_query_desc *desc, orr_query **query);

/* Closes its batch, if one is open. NULL is harmless. Threads: owner. */
ORR_API void orr_query_destroy(orr_query *query);

/* Starts an iteration, before the first batch. A query has one open at a time.
 *
 * With `txn` NULL the batches are the stored columns themselves, and may be written. Until the
 * iteration closes no entity is spawned, destroyed or moved, and its versioned values stand still.
 * It waits for other threads' iterations that write what it reads or touch what it writes.
 *
 * With a transaction, the batches are read-only copies of what that transaction sees. They hold up
 * nobody, and the transaction may stage changes meanwhile. Close the batch before it ends.
 *
 * Threads: owner, and the thread that opens a batch closes it.
 * Statuses: ORR_BUSY, ORR_NOT_FOUND, ORR_READ_ONLY, ORR_TOO_OLD, and ORR_ITERATING if the thread
 * has an iteration open and this one would have to wait. */
ORR_API orr_status orr_batch_open(orr_query *query, orr_txn *txn, orr_batch **batch);

/* Moves to the next batch, which is never empty. False at the end, and after a failure that
 * orr_batch_close() will report. Threads: owner. */
ORR_API bool orr_batch_next(orr_batch *batch);

/* Ends the iteration, early or not. NULL is harmless. Threads: owner.
 * Statuses: the iteration's first failure, such as ORR_UNDECLARED or ORR_TOO_OLD, after which its
 * in-place writes stand and its commands are dropped. */
ORR_API orr_status orr_batch_close(orr_batch *batch);

/* The calls below are for the thread that holds the batch. What they return lasts until the next
 * batch. `term` is a position in the query's terms. Access that the term does not declare returns
 * NULL and fails the iteration with ORR_UNDECLARED. */

ORR_API size_t orr_batch_count(const orr_batch *batch);
ORR_API const orr_entity *orr_batch_entities(const orr_batch *batch);

/* A column of orr_batch_count() values, aligned to 64 bytes, or NULL where an optional component is
 * absent. For a tag it only tells that. Asking to write marks the column as changed. A list's
 * column is of orr_list, and is written only by the calls of list.h. */
ORR_API const void *orr_batch_read(orr_batch *batch, size_t term);
ORR_API void *orr_batch_write(orr_batch *batch, size_t term);

/* The value of any entity, through an ORR_BY_ID term, or NULL if it is dead or lacks the component.
 * Not for an iteration in a transaction, which has orr_get(). */
ORR_API const void *orr_batch_read_id(orr_batch *batch, size_t term, orr_entity entity);
ORR_API void *orr_batch_write_id(orr_batch *batch, size_t term, orr_entity entity);

/* Sets each of `count` `values` to what orr_batch_read_id() gives for its entity. This is faster
 * for a list such as a search's results, because the waits for memory overlap. It is best at up to
 * a few hundred ids a call. A NULL array fails the iteration with ORR_INVALID. */
ORR_API void orr_batch_read_ids(orr_batch *batch, size_t term, size_t count,
                                const orr_entity *entities, const void **values);

/* The seconds that a chunk system's run stands for; in any other batch, the fixed step. */
ORR_API float orr_batch_dt(const orr_batch *batch);

/* Which of the database's workers runs this batch of a system or a join, from 0, and otherwise 0.
 * It can pick a system's scratch memory or partial sum. */
ORR_API uint32_t orr_batch_worker(const orr_batch *batch);

/* Fails the iteration, or the chunk system and its frame, with `status` and the message of the call
 * that gave it. ORR_OK does nothing, so any call's result can be passed. */
ORR_API void orr_batch_fail(orr_batch *batch, orr_status status);

/* A transaction for searches, look-ups and reads during the iteration. It sees what the iteration
 * sees, takes no lock, is read-only and is never committed or rolled back. It searches the trees
 * and indexes of any term's component, and reads the values of ORR_BY_ID terms. For an iteration in
 * a transaction, this is that transaction. */
ORR_API orr_txn *orr_batch_txn(orr_batch *batch);

#endif
