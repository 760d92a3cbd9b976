/* The AVX-512 path of the pose kernels: a register holds a whole matrix. */
#include "base/cpu.h"
#include "spatial/pose/update.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define KERNELS orr_pose_kernels_avx512
#define PATH ORR_VECTOR_AVX512
#define TARGET ORR_TARGET_AVX512
#define WIDTH 16

typedef __m512 floats;

ORR_INLINE TARGET floats gather(const orr_job_rows *rows, size_t offset)
{
    floats quads = _mm512_castps128_ps512(orr_job_quad(rows, offset));
    quads = _mm512_insertf32x4(quads, orr_job_quad(rows + 4, offset), 1);
    quads = _mm512_insertf32x4(quads, orr_job_quad(rows + 8, offset), 2);
    return _mm512_insertf32x4(quads, orr_job_quad(rows + 12, offset), 3);
}

ORR_INLINE TARGET floats repeat(const float *quad)
{
    return _mm512_broadcast_f32x4(_mm_load_ps(quad));
}

ORR_INLINE TARGET void transpose(floats four[4])
{
    const floats low[] = {_mm512_unpacklo_ps(four[0], four[1]),
                          _mm512_unpacklo_ps(four[2], four[3])};
    const floats high[] = {_mm512_unpackhi_ps(four[0], four[1]),
                           _mm512_unpackhi_ps(four[2], four[3])};
    four[0] = _mm512_shuffle_ps(low[0], low[1], _MM_SHUFFLE(1, 0, 1, 0));
    four[1] = _mm512_shuffle_ps(low[0], low[1], _MM_SHUFFLE(3, 2, 3, 2));
    four[2] = _mm512_shuffle_ps(high[0], high[1], _MM_SHUFFLE(1, 0, 1, 0));
    four[3] = _mm512_shuffle_ps(high[0], high[1], _MM_SHUFFLE(3, 2, 3, 2));
}

ORR_INLINE TARGET floats spread(floats row, size_t part)
{
    (void)part;
    return _mm512_permutevar_ps(row,
                                _mm512_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3));
}

ORR_INLINE TARGET floats add_to_last(floats columns, const orr_matrix *parent)
{
    return _mm512_mask_add_ps(columns, 0xf000, _mm512_load_ps(parent->m), columns);
}

ORR_INLINE TARGET bool overwrite(orr_matrix *stored, const floats fresh[1])
{
    const __mmask16 differences =
        _mm512_cmpneq_epi32_mask(_mm512_castps_si512(fresh[0]), _mm512_load_si512(stored));
    _mm512_store_ps(stored->m, fresh[0]);
    return differences != 0;
}

#include "spatial/pose/update_kernel.h"

#endif
