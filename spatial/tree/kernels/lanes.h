/* The few operations that differ between vector paths. The file that includes this defines
 * VECTOR_WIDTH, the floats in a register, and DIMENSIONS; and for that path, VECTOR_NEON.
 *
 * A plane of 16 lanes is PARTS registers, and a mask has a bit for each lane. Comparisons with NaN
 * are false, and lesser() and greater() then give their second argument. */
#ifndef ORR_SPATIAL_TREE_KERNELS_LANES_H
#define ORR_SPATIAL_TREE_KERNELS_LANES_H

#include "spatial/tree/nodes.h"

#if VECTOR_WIDTH == 16
#include <immintrin.h>
#define TARGET __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,bmi,bmi2,popcnt")))
#elif VECTOR_WIDTH == 8
#include <immintrin.h>
#define TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))
#elif defined(VECTOR_NEON)
#include <arm_neon.h>
#define TARGET
#elif defined(__SSE2__)
#include <emmintrin.h>
#define TARGET
#else
#define TARGET
#endif

#define KERNEL ORR_INLINE_LARGE TARGET

enum { PARTS = ORR_NODE_LANES / VECTOR_WIDTH, ALL_LANES = (1 << ORR_NODE_LANES) - 1 };

typedef float floats __attribute__((vector_size(4 * VECTOR_WIDTH)));
typedef int32_t ints __attribute__((vector_size(4 * VECTOR_WIDTH)));

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared. */
#define EACH_PART(part) _Pragma("GCC unroll 4") for (size_t part = 0; part < PARTS; part++)
#define EACH_AXIS(axis) _Pragma("GCC unroll 3") for (size_t axis = 0; axis < DIMENSIONS; axis++)
/* NOLINTEND(bugprone-macro-parentheses) */

KERNEL floats load(const void *from)
{
    floats loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

KERNEL floats lower(const float *node, size_t axis, size_t part)
{
    return load(node + axis * ORR_NODE_LANES + part * VECTOR_WIDTH);
}

KERNEL floats upper(const float *node, size_t axis, size_t part)
{
    return lower(node, DIMENSIONS + axis, part);
}

/* Subtracting zero changes no value, so it compiles to a bare broadcast. */
KERNEL floats splat(float value)
{
    return value - (floats){0};
}

KERNEL ints choose_ints(ints condition, ints chosen, ints otherwise)
{
    return (condition & chosen) | (~condition & otherwise);
}

#if VECTOR_WIDTH == 16

KERNEL floats lesser(floats a, floats b)
{
    return _mm512_min_ps(a, b);
}

KERNEL floats greater(floats a, floats b)
{
    return _mm512_max_ps(a, b);
}

typedef uint32_t verdicts;

KERNEL verdicts ordered(floats a, floats b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

KERNEL uint32_t mask_of(verdicts condition)
{
    return condition;
}

KERNEL uint32_t not_zero(ints values)
{
    return _mm512_test_epi32_mask((__m512i)values, (__m512i)values);
}

KERNEL ints lesser_ints(ints a, ints b)
{
    return (ints)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

KERNEL int32_t least_int(ints values)
{
    return _mm512_reduce_min_epi32((__m512i)values);
}

/* Every lane moved up by one, with the top lane of `below` coming in. */
KERNEL floats shift_up(floats values, floats below)
{
    return (floats)_mm512_alignr_epi32((__m512i)values, (__m512i)below, 15);
}

#elif VECTOR_WIDTH == 8

KERNEL floats lesser(floats a, floats b)
{
    return _mm256_min_ps(a, b);
}

KERNEL floats greater(floats a, floats b)
{
    return _mm256_max_ps(a, b);
}

KERNEL uint32_t mask_of(ints condition)
{
    return (uint32_t)_mm256_movemask_ps((floats)condition);
}

KERNEL uint32_t not_zero(ints values)
{
    return mask_of(values != 0);
}

KERNEL ints lesser_ints(ints a, ints b)
{
    return (ints)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

KERNEL int32_t least_int(ints values)
{
    __m128i least = _mm_min_epi32(_mm256_castsi256_si128((__m256i)values),
                                  _mm256_extracti128_si256((__m256i)values, 1));
    least = _mm_min_epi32(least, _mm_shuffle_epi32(least, 0x4e));
    return _mm_cvtsi128_si32(_mm_min_epi32(least, _mm_shuffle_epi32(least, 0xb1)));
}

KERNEL floats shift_up(floats values, floats below)
{
    return _mm256_permutevar8x32_ps(_mm256_blend_ps(values, below, 0x80),
                                    _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6));
}

#elif defined(VECTOR_NEON)

KERNEL uint32_t mask_of(ints condition)
{
    return vaddvq_u32((uint32x4_t)(condition & (ints){1, 2, 4, 8}));
}

/* NEON's own minimum and maximum treat NaN and the sign of zero in other ways. */
KERNEL floats lesser(floats a, floats b)
{
    return vbslq_f32(vcltq_f32(a, b), a, b);
}

KERNEL floats greater(floats a, floats b)
{
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

KERNEL uint32_t not_zero(ints values)
{
    return mask_of((ints)vtstq_s32(values, values));
}

KERNEL ints lesser_ints(ints a, ints b)
{
    return vminq_s32(a, b);
}

KERNEL int32_t least_int(ints values)
{
    return vminvq_s32(values);
}

KERNEL floats shift_up(floats values, floats below)
{
    return vextq_f32(below, values, 3);
}

#else

KERNEL uint32_t mask_of(ints condition)
{
#if defined(__SSE2__)
    return (uint32_t)_mm_movemask_ps((floats)condition);
#else
    const ints bits = condition & (ints){1, 2, 4, 8};
    return (uint32_t)(bits[0] + bits[1] + bits[2] + bits[3]);
#endif
}

KERNEL floats lesser(floats a, floats b)
{
    return (floats)choose_ints(a < b, (ints)a, (ints)b);
}

KERNEL floats greater(floats a, floats b)
{
    return (floats)choose_ints(a > b, (ints)a, (ints)b);
}

KERNEL uint32_t not_zero(ints values)
{
    return mask_of(values != 0);
}

KERNEL ints lesser_ints(ints a, ints b)
{
    return choose_ints(a < b, a, b);
}

KERNEL int32_t least_int(ints values)
{
    return ORR_MIN(ORR_MIN(values[0], values[1]), ORR_MIN(values[2], values[3]));
}

KERNEL floats shift_up(floats values, floats below)
{
    return (floats){below[3], values[0], values[1], values[2]};
}

#endif

/* Verdicts combine with &. Short of AVX-512 they are vectors, and each trip to a mask costs as much
 * as a comparison, so a test of a box makes only one. */
#if VECTOR_WIDTH != 16
typedef ints verdicts;

KERNEL verdicts ordered(floats a, floats b)
{
    return a <= b;
}
#endif

KERNEL uint32_t at_most(floats a, floats b)
{
    return mask_of(ordered(a, b));
}

#if VECTOR_WIDTH == 8
/* AVX2 cannot compress, and a loop over the mask's bits is mispredicted at nearly every node. So
 * for each mask this lists its set lanes, in 4 bits each, for a permutation. */
#define LANE(mask, lane)                                                                           \
    (((mask) >> (lane)&1u) * (lane) << 4 * __builtin_popcount((mask) % (1u << (lane))))
#define LANES_1(m)                                                                                 \
    (LANE(m, 1) | LANE(m, 2) | LANE(m, 3) | LANE(m, 4) | LANE(m, 5) | LANE(m, 6) | LANE(m, 7))
#define LANES_4(m) LANES_1(m), LANES_1((m) + 1), LANES_1((m) + 2), LANES_1((m) + 3)
#define LANES_16(m) LANES_4(m), LANES_4((m) + 4), LANES_4((m) + 8), LANES_4((m) + 12)
#define LANES_64(m) LANES_16(m), LANES_16((m) + 16), LANES_16((m) + 32), LANES_16((m) + 48)
static const uint32_t set_lanes[256] = {LANES_64(0u), LANES_64(64u), LANES_64(128u),
                                        LANES_64(192u)};
#elif defined(VECTOR_NEON)
/* Nor can NEON. For each mask this lists the bytes of its set lanes, for a table look-up. */
enum { BYTES_0 = 0x03020100, BYTES_1 = 0x07060504, BYTES_2 = 0x0b0a0908, BYTES_3 = 0x0f0e0d0c };
static const uint32x4_t set_lanes[16] = {
    [0x1] = {BYTES_0},
    [0x2] = {BYTES_1},
    [0x3] = {BYTES_0, BYTES_1},
    [0x4] = {BYTES_2},
    [0x5] = {BYTES_0, BYTES_2},
    [0x6] = {BYTES_1, BYTES_2},
    [0x7] = {BYTES_0, BYTES_1, BYTES_2},
    [0x8] = {BYTES_3},
    [0x9] = {BYTES_0, BYTES_3},
    [0xa] = {BYTES_1, BYTES_3},
    [0xb] = {BYTES_0, BYTES_1, BYTES_3},
    [0xc] = {BYTES_2, BYTES_3},
    [0xd] = {BYTES_0, BYTES_2, BYTES_3},
    [0xe] = {BYTES_1, BYTES_2, BYTES_3},
    [0xf] = {BYTES_0, BYTES_1, BYTES_2, BYTES_3},
};
#endif

/* As append_lanes(), for one part. */
KERNEL size_t append_part(void *list, size_t count, const void *lanes, uint32_t mask)
{
    uint32_t *out = list;
#if VECTOR_WIDTH == 16
    _mm512_storeu_si512(out + count,
                        _mm512_maskz_compress_epi32((__mmask16)mask, _mm512_loadu_si512(lanes)));
    return count + (size_t)__builtin_popcount(mask);
#elif VECTOR_WIDTH == 8
    const __m256i order = _mm256_srlv_epi32(_mm256_set1_epi32((int)set_lanes[mask]),
                                            _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    const floats chosen = _mm256_permutevar8x32_ps(load(lanes), order);
    memcpy(out + count, &chosen, sizeof chosen);
    return count + (size_t)__builtin_popcount(mask);
#elif defined(VECTOR_NEON)
    /* Its count of bits is a trip to the vector unit and back, so each digit here is a mask's. */
    const uint64_t counts = 0x4332322132212110;
    vst1q_u8((uint8_t *)(out + count), vqtbl1q_u8(vld1q_u8(lanes), (uint8x16_t)set_lanes[mask]));
    return count + (counts >> 4 * mask & 0xf);
#else
    ORR_EACH_BIT (lane, mask) {
        memcpy(&out[count++], (const uint32_t *)lanes + lane, sizeof *out);
    }
    return count;
#endif
}

/* Appends the lanes of `mask` to a list that has room for all 16. Gives its new length. */
KERNEL size_t append_lanes(void *list, size_t count, const void *lanes, uint32_t mask)
{
#if VECTOR_WIDTH == 8
    count = append_part(list, count, lanes, (uint8_t)mask);
    return append_part(list, count, (const uint32_t *)lanes + VECTOR_WIDTH,
                       (uint8_t)(mask >> VECTOR_WIDTH));
#elif defined(VECTOR_NEON)
    EACH_PART (part) {
        const size_t first = part * VECTOR_WIDTH;
        count = append_part(list, count, (const uint32_t *)lanes + first, mask >> first & 0xf);
    }
    return count;
#else
    return append_part(list, count, lanes, mask);
#endif
}

/* All ones in the lanes that are in use. */
KERNEL ints in_use(const float *node, size_t part)
{
    return lower(node, 0, part) <= splat(INFINITY);
}

/* The categories to test for in this tree; 0 if there is nothing to test. */
KERNEL uint32_t wanted_categories(const orr_search *search, const orr_rtree *tree)
{
    return tree->has_categories ? search->categories : 0;
}

KERNEL ints shared_categories(const float *node, size_t part, uint32_t wanted)
{
    return (ints)load(orr_children(node, DIMENSIONS) + ORR_NODE_LANES + part * VECTOR_WIDTH) &
           (int32_t)wanted;
}

KERNEL void prefetch_node(const float *node, uint32_t categories)
{
#pragma GCC unroll 7
    for (size_t plane = 0; plane <= (size_t)2 * DIMENSIONS; plane++) {
        ORR_PREFETCH(node + plane * ORR_NODE_LANES);
    }
    if (categories != 0) {
        ORR_PREFETCH(orr_children(node, DIMENSIONS) + ORR_NODE_LANES);
    }
}

#endif
