/* Vectors of four floats. Every 64-bit CPU has them, so code that uses them is the same on every
 * vector path. */
#ifndef ORR_BASE_FLOAT4_H
#define ORR_BASE_FLOAT4_H

#include "base/compiler.h"

#include <stdint.h>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

typedef float orr_float4 __attribute__((vector_size(4 * sizeof(float))));
typedef int32_t orr_int4 __attribute__((vector_size(4 * sizeof(int32_t))));

ORR_INLINE orr_float4 orr_splat4(float value)
{
    return (orr_float4){value, value, value, value};
}

/* These two give `b` where either is NaN. */
ORR_INLINE orr_float4 orr_lesser4(orr_float4 a, orr_float4 b)
{
#if defined(__SSE2__)
    return _mm_min_ps(a, b);
#else
    return (orr_float4)(((a < b) & (orr_int4)a) | (~(a < b) & (orr_int4)b));
#endif
}

ORR_INLINE orr_float4 orr_greater4(orr_float4 a, orr_float4 b)
{
#if defined(__SSE2__)
    return _mm_max_ps(a, b);
#else
    return (orr_float4)(((a > b) & (orr_int4)a) | (~(a > b) & (orr_int4)b));
#endif
}

#endif
