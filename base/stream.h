/* Copying to memory that will not be read soon. Where the CPU can, that passes the caches by, so it
 * neither loads the lines that it overwrites nor evicts others. */
#ifndef ORR_BASE_STREAM_H
#define ORR_BASE_STREAM_H

#include "base/compiler.h"

#include <stdint.h>
#include <string.h>

#if defined(__SSE2__) && !defined(ORR_SANITIZED) /* A sanitizer would not see the stores. */
#include <emmintrin.h>

/* `to` is aligned to a cache line. */
ORR_INLINE void orr_stream(uint8_t *to, const uint8_t *from, size_t size)
{
    size_t done = 0;
    for (; done + ORR_CACHE_LINE <= size; done += ORR_CACHE_LINE) {
#pragma GCC unroll 4
        for (size_t at = 0; at < ORR_CACHE_LINE; at += sizeof(__m128i)) {
            _mm_stream_si128((__m128i *)(to + done + at),
                             _mm_loadu_si128((const __m128i *)(from + done + at)));
        }
    }
    if (done < size) {
        memcpy(to + done, from + done, size - done);
    }
}

/* No lock orders those copies for other threads until this has been called. */
ORR_INLINE void orr_stream_end(void)
{
    _mm_sfence();
}

#else

ORR_INLINE void orr_stream(uint8_t *to, const uint8_t *from, size_t size)
{
    memcpy(to, from, size);
}

ORR_INLINE void orr_stream_end(void)
{
}

#endif

#endif
