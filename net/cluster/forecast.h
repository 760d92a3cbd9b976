/* Coding each of a series of byte strings as its difference from a forecast: that every 32-bit word
 * changes as it did the last time. Most of a fence is movers, for which that is right or nearly so.
 *
 * It knows nothing of records. Where bytes have come or gone, it finds its place in the last string
 * again by the words' high bits, which change slowly. docs/file-format.md has the layout.
 *
 * What always holds: after the same strings, an encoder and a decoder have the same `last` and
 * `guess`, which are of one size. A call that fails leaves them as they were. */
#ifndef ORR_NET_CLUSTER_FORECAST_H
#define ORR_NET_CLUSTER_FORECAST_H

#include "base/bytes.h"

enum { ORR_LARGEST_FORECAST = 256 << 20 };

/* Zeroed but for its heap, it is at the start of a series. One thread at a time uses it. */
typedef struct orr_forecast {
    orr_heap *heap;
    orr_bytes last;
    orr_bytes guess; /* What each word of `last` will be. */
    /* Working memory. */
    orr_bytes next_guess;
    orr_bytes steps;
    orr_vec32 landmarks; /* Offsets in `last`, by the hash of what is there. */
} orr_forecast;

/* Appends the code of the next string to `out`. Statuses: ORR_NO_MEMORY. */
orr_status orr_forecast_encode(orr_forecast *forecast, const uint8_t *bytes, size_t size,
                               orr_bytes *out);

/* Appends the next string to `out`, from any code. Statuses: ORR_CORRUPT, ORR_NO_MEMORY. */
orr_status orr_forecast_decode(orr_forecast *forecast, orr_byte_reader code, orr_bytes *out);

/* Leaves it at the start of a series. */
void orr_forecast_free(orr_forecast *forecast);

#endif
