/* The baseline for movers: a flat 2D grid, rebuilt by counting sort at every tick.
 *
 * Its maker knows the arena and the search radius. A shape is filed under its lower corner, and the
 * shapes are copied out cell by cell, so a search tests one run of memory for each row of cells,
 * a vector at a time. Large boxes have coarser tiers of their own. */
#ifndef BENCH_GRID_H
#define BENCH_GRID_H

#include "bench.h"

#include <math.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

enum { GRID_TIERS = 3, GRID_LANES = 16 };

typedef struct grid_tier {
    float cells_per_unit;
    float largest; /* Of its shapes. */
    int side;      /* In cells. */
    uint32_t base; /* Its first cell. */
} grid_tier;

typedef struct grid {
    size_t count;
    bool has_boxes; /* Or points, which have only the lower planes. */
    grid_tier tiers[GRID_TIERS];
    size_t tier_count;
    size_t cell_count;
    uint8_t *tier_by_key;
    uint32_t *cell_by_key;
    uint32_t *firsts; /* By cell. */
    uint32_t *keys;   /* These are in the order of the cells. */
    float *low[2];
    float *high[2];
} grid;

/* For each mask of 8 bits, the numbers of those that are set. grid_make() fills it. */
extern uint8_t grid_set_lanes[256][8];

/* `shapes` are boxes or points, by key. They may move, but keep their sizes. */
grid grid_make(const float *shapes, size_t count, bool has_boxes, float arena_side, float cell);
void grid_rebuild(const grid *cells, const float *shapes);
void grid_free(grid *cells);

static inline int grid_index(const grid_tier *tier, float coordinate)
{
    const int index = (int)(coordinate * tier->cells_per_unit);
    return index < 0 ? 0 : index < tier->side ? index : tier->side - 1;
}

/* What lies within `radius` of a box, and is at `skip` or later in the grid's order. */
typedef struct grid_question {
    float low[2];
    float high[2];
    float radius;
    uint32_t skip;
    /* These are constants where the search is inlined. */
    bool has_boxes;
    bool marks; /* List twice each key, plus 1 if it is within `inner_radius`, and not positions. */
    float inner_radius;
} grid_question;

#define GRID_INLINE static inline __attribute__((always_inline))

#ifdef __AVX512F__

GRID_INLINE size_t grid_scan(const grid *cells, const grid_question *ask, uint32_t at, uint32_t end,
                             uint32_t *out)
{
    const __m512i lanes = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    size_t count = 0;
    for (; at < end; at += GRID_LANES) {
        __m512 squares[2];
        for (size_t axis = 0; axis < 2; axis++) {
            __m512 gap = _mm512_loadu_ps(cells->low[axis] + at) - ask->high[axis];
            if (ask->has_boxes) {
                gap = _mm512_max_ps(gap, ask->low[axis] - _mm512_loadu_ps(cells->high[axis] + at));
                gap = _mm512_max_ps(gap, _mm512_setzero_ps());
            }
            squares[axis] = gap * gap;
        }
        const __m512 squared = squares[0] + squares[1];
        __m512i listed = _mm512_add_epi32(lanes, _mm512_set1_epi32((int)at));
        const __mmask16 hits =
            _mm512_mask_cmp_ps_mask(_mm512_cmplt_epu32_mask(listed, _mm512_set1_epi32((int)end)),
                                    squared, _mm512_set1_ps(ask->radius * ask->radius), _CMP_LE_OQ);
        if (ask->marks) {
            const __mmask16 inner = _mm512_cmp_ps_mask(
                squared, _mm512_set1_ps(ask->inner_radius * ask->inner_radius), _CMP_LE_OQ);
            listed = _mm512_slli_epi32(_mm512_loadu_si512(cells->keys + at), 1);
            listed = _mm512_mask_add_epi32(listed, inner, listed, _mm512_set1_epi32(1));
        }
        _mm512_storeu_si512(out + count, _mm512_maskz_compress_epi32(hits, listed));
        count += (size_t)__builtin_popcount(hits);
    }
    return count;
}

#elif defined(__AVX2__)

GRID_INLINE size_t grid_scan(const grid *cells, const grid_question *ask, uint32_t at, uint32_t end,
                             uint32_t *out)
{
    size_t count = 0;
    for (; at < end; at += 8) {
        __m256 squares[2];
        for (size_t axis = 0; axis < 2; axis++) {
            __m256 gap = _mm256_loadu_ps(cells->low[axis] + at) - ask->high[axis];
            if (ask->has_boxes) {
                gap = _mm256_max_ps(gap, ask->low[axis] - _mm256_loadu_ps(cells->high[axis] + at));
                gap = _mm256_max_ps(gap, _mm256_setzero_ps());
            }
            squares[axis] = gap * gap;
        }
        const __m256 squared = squares[0] + squares[1];
        const uint32_t in_run = (1U << (end - at < 8 ? end - at : 8)) - 1;
        const uint32_t hits =
            in_run & (uint32_t)_mm256_movemask_ps((__m256)(squared <= ask->radius * ask->radius));
        const __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadu_si64(grid_set_lanes[hits]));
        __m256i listed = _mm256_add_epi32(lanes, _mm256_set1_epi32((int)at));
        if (ask->marks) {
            const __m256i keys = _mm256_loadu_si256((const __m256i *)(cells->keys + at));
            const __m256i inner = (__m256i)(squared <= ask->inner_radius * ask->inner_radius);
            listed = _mm256_permutevar8x32_epi32(
                _mm256_sub_epi32(_mm256_slli_epi32(keys, 1), inner), lanes);
        }
        _mm256_storeu_si256((__m256i *)(out + count), listed);
        count += (size_t)__builtin_popcount(hits);
    }
    return count;
}

#else

GRID_INLINE size_t grid_scan(const grid *cells, const grid_question *ask, uint32_t at, uint32_t end,
                             uint32_t *out)
{
    size_t count = 0;
    for (; at < end; at++) {
        float squared = 0;
        for (size_t axis = 0; axis < 2; axis++) {
            float gap = cells->low[axis][at] - ask->high[axis];
            if (ask->has_boxes) {
                const float other = ask->low[axis] - cells->high[axis][at];
                gap = gap > other ? gap : other;
                gap = (gap + fabsf(gap)) / 2;
            }
            squared += gap * gap;
        }
        const bool is_inner = squared <= ask->inner_radius * ask->inner_radius;
        out[count] = ask->marks ? 2 * cells->keys[at] + is_inner : at;
        count += squared <= ask->radius * ask->radius;
    }
    return count;
}

#endif

/* `out` has room for GRID_LANES more than are found. In a grid of points, ask about a point. */
GRID_INLINE size_t grid_search(const grid *cells, grid_question ask, uint32_t *out)
{
    const grid own = *cells;
    size_t count = 0;
    for (size_t at = 0; at < (ask.has_boxes ? own.tier_count : 1); at++) {
        const grid_tier *tier = &cells->tiers[at];
        const float behind = ask.radius + tier->largest;
        const int first = grid_index(tier, ask.low[0] - behind);
        const int last = grid_index(tier, ask.high[0] + ask.radius);
        const int last_row = grid_index(tier, ask.high[1] + ask.radius);
        for (int row = grid_index(tier, ask.low[1] - behind); row <= last_row; row++) {
            const uint32_t *firsts = own.firsts + tier->base + (ptrdiff_t)row * tier->side;
            const uint32_t start = firsts[first] > ask.skip ? firsts[first] : ask.skip;
            count += grid_scan(&own, &ask, start, firsts[last + 1], out + count);
        }
    }
    return count;
}

#endif
