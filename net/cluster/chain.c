#include "net/cluster/chain.h"

#define IS_CODED ((uint64_t)1 << 63)

/* A smaller fence is mostly its head, and would only put an end to a good forecast. */
enum { LEAST_CODED = 1024 };

void orr_chain_start(orr_chain *chain, uint64_t first)
{
    orr_chain_free(chain);
    chain->first = first;
}

/* Both sides write a size, and then fill it in once what follows is there. */
static void set_size(orr_bytes *bytes, size_t start, uint64_t flags)
{
    const uint64_t size = (bytes->count - start - sizeof size) | flags;
    memcpy(bytes->items + start, &size, sizeof size);
}

static orr_status put_plain(orr_heap *heap, const void *bytes, size_t size, orr_bytes *to)
{
    orr_encoder out = {heap, to, ORR_OK};
    orr_put_u64(&out, size);
    orr_put(&out, bytes, size);
    return out.status;
}

orr_status orr_chain_put(orr_chain *chain, const orr_log_record *record, orr_bytes *batch)
{
    orr_heap *heap = chain->forecast.heap;
    if (record->kind != ORR_RECORD_FENCE || record->size < LEAST_CODED ||
        record->size > ORR_LARGEST_FORECAST) {
        return put_plain(heap, record->bytes, record->size, batch);
    }
    const size_t start = batch->count;
    ORR_TRY(put_plain(heap, NULL, 0, batch));
    ORR_TRY(orr_forecast_encode(&chain->forecast, record->bytes, record->size, batch));
    set_size(batch, start, IS_CODED);
    chain->fences++;
    return ORR_OK;
}

orr_status orr_chain_take(orr_chain *chain, orr_byte_reader *batch, orr_bytes *records)
{
    orr_heap *heap = chain->forecast.heap;
    const uint64_t head = orr_take_u64(batch);
    const size_t size = head & ~IS_CODED;
    const uint8_t *bytes = orr_take(batch, size);
    if (batch->overrun) {
        return ORR_FAIL(ORR_CORRUPT, "its row in PostgreSQL is cut short");
    }
    if (!(head & IS_CODED)) {
        return put_plain(heap, bytes, size, records);
    }
    const size_t start = records->count;
    ORR_TRY(put_plain(heap, NULL, 0, records));
    ORR_TRY(orr_forecast_decode(&chain->forecast, (orr_byte_reader){bytes, size, false}, records));
    set_size(records, start, 0);
    chain->fences++;
    return ORR_OK;
}

void orr_chain_free(orr_chain *chain)
{
    orr_forecast_free(&chain->forecast);
    chain->first = chain->fences = 0;
}
