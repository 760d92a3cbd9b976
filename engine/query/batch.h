/* A batch: one thread's window on an iteration, over the stored chunks or over copies. It takes no
 * lock: its iteration holds still what it reads. */
#ifndef ORR_ENGINE_QUERY_BATCH_H
#define ORR_ENGINE_QUERY_BATCH_H

#include "engine/query/picked.h"
#include "txn/commands/commands.h"

typedef struct orr_query_state orr_query_state;

typedef struct orr_bound_term {
    orr_component component;
    uint32_t flags;
    orr_column *column;
    const orr_record *record; /* As it last was. Schemas last until closing. */
    bool is_list;
} orr_bound_term;

typedef struct orr_chunk_walk {
    size_t table;
    size_t chunk;
    uint64_t since;
} orr_chunk_walk;

/* An iteration in a transaction: the entities that matched at its start, copied a few at a time. */
typedef struct orr_copies {
    orr_txn *handle;      /* NULL for an iteration over the stored chunks. */
    orr_transaction *txn; /* Good only in a call that has checked the handle. */
    uint64_t present;     /* A bit for each term whose component the rows of the batch have. */
    size_t capacity;      /* Rows. */
    orr_bytes memory;
    size_t offsets[ORR_MAX_TERMS]; /* Of each term's column; the ids come first. */
} orr_copies;

/* A copy of what a read by id needs, which stands still while an iteration is open. Random reads
 * are as fast as the number of them that fit the CPU's window while their cache misses are pending,
 * so each member is an array by term, and costs the read one instruction. */
typedef struct orr_by_id {
    uint32_t slot_counts[ORR_MAX_TERMS]; /* 0 for a term that may not be read so. */
    size_t page_counts[ORR_MAX_TERMS];
    uint32_t sizes[ORR_MAX_TERMS];
    uint8_t *const *pages[ORR_MAX_TERMS];
} orr_by_id;

/* A read by id has no time to go through a handle, so the caller holds the batch itself. Its memory
 * therefore stays a batch, open or ended, until the database closes. */
struct orr_batch {
    _Alignas(ORR_CACHE_LINE) orr_direct_slots slots;
    const orr_bound_term *terms;
    uint64_t by_id;    /* A bit for each term that may be reached so. */
    uint64_t readable; /* Likewise for whole pages, which `reads` then has too. */
    uint64_t writable;
    orr_row_range rows;
    uint64_t stamp;
    orr_picked *picked; /* NULL but in a join's batch, whose `rows` have only a count. */

    orr_query_state *query; /* NULL once it has ended. */
    orr_batch *next_spare;
    const char *system; /* NULL outside a system. */
    float dt;
    uint32_t worker;
    bool is_sparse; /* The slots are, or a column that is reached by id. */
    size_t chunk;   /* Its index in the query. */
    orr_chunk_walk walk;
    const uint32_t *next_chunks;  /* Of the table that it is in, and which `walk` has passed. */
    size_t rows_left;             /* In those. */
    orr_command_buffer *commands; /* NULL until it is asked for. */
    double seconds;               /* Spent in its system. */
    orr_failure failure;
    orr_by_id reads;
    orr_transaction direct;
    orr_handle direct_handle;
    orr_copies copies;
};

/* Readies an ended batch for a bound query whose iteration is held. */
void orr_batch_start(orr_batch *batch, orr_query_state *query, const char *system, float dt,
                     uint64_t stamp);

/* For a started batch whose rows will be whole stored chunks: makes its columns quicker to find. */
void orr_batch_use_chunks(orr_batch *batch);

void orr_batch_enter_chunk(orr_batch *batch, orr_row_range rows, size_t chunk);

static inline bool orr_batch_is_open(const orr_batch *batch)
{
    return batch != NULL && batch->query != NULL;
}

/* Fails the iteration for a `use` of a term that needs other `flags`. Gives NULL. */
void *orr_batch_undeclared(orr_batch *batch, size_t term, const char *use, const char *flags);

/* Makes every later call on it, and on its transaction, give nothing or a status. */
void orr_batch_end(orr_batch *batch);

/* Ends one worker's batch, and queues its commands beside those of `*sibling`, which starts as
 * NULL. With no `iteration` they are dropped. */
void orr_batch_hand_over(orr_batch *batch, const orr_iteration *iteration,
                         const orr_command_buffer **sibling);

/* Ended batches, the oldest first. Zeroed but for its mutex, it is empty. */
typedef struct orr_batch_pool {
    pthread_mutex_t mutex;
    orr_batch *first;
    orr_batch *last;
} orr_batch_pool;

/* An ended batch, or NULL if there is no memory. */
orr_batch *orr_batch_take(orr_heap *heap, orr_batch_pool *pool);

/* NULL is harmless. */
void orr_batch_give_back(orr_batch_pool *pool, orr_batch *batch);

void orr_batch_pool_free(orr_batch_pool *pool);

/* Lists what `txn` sees of the batch's query. */
orr_status orr_copies_open(orr_batch *batch, orr_transaction *txn);

/* Ends that, if its transaction has not ended. */
void orr_copies_close(orr_batch *batch);

/* Copies the next rows. At the end there are none. */
orr_status orr_copies_next(orr_batch *batch);

#endif
