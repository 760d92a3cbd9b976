/* A chain: batches of records in a row, whose fences are each coded against those before.
 *
 * So a batch can be read only after the earlier ones of its chain. docs/file-format.md has the
 * layout. */
#ifndef ORR_NET_CLUSTER_CHAIN_H
#define ORR_NET_CLUSTER_CHAIN_H

#include "net/cluster/forecast.h"

#include <orrery/log.h>

/* Zeroed but for its forecast's heap, it is no chain. After a failure it must be started again. */
typedef struct orr_chain {
    uint64_t first; /* Its first record, or 0. */
    size_t fences;  /* That were coded. */
    orr_forecast forecast;
} orr_chain;

void orr_chain_start(orr_chain *chain, uint64_t first);

/* Appends the next record to a batch. Statuses: ORR_NO_MEMORY. */
orr_status orr_chain_put(orr_chain *chain, const orr_log_record *record, orr_bytes *batch);

/* Moves the next record from any batch to `records`. Statuses: ORR_CORRUPT, ORR_NO_MEMORY. */
orr_status orr_chain_take(orr_chain *chain, orr_byte_reader *batch, orr_bytes *records);

/* Takes one of those records: each is a u64 size and the feed's bytes. */
static inline orr_byte_reader orr_take_shipped(orr_byte_reader *records)
{
    const size_t size = orr_take_u64(records);
    return (orr_byte_reader){orr_take(records, size), size, records->overrun};
}

void orr_chain_free(orr_chain *chain);

#endif
