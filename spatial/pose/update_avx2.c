/* The AVX2 path of the pose kernels: a register holds two columns of a matrix. */
#include "base/cpu.h"
#include "spatial/pose/update.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define KERNELS orr_pose_kernels_avx2
#define PATH ORR_VECTOR_AVX2
#define TARGET ORR_TARGET_AVX2
#define WIDTH 8

typedef __m256 floats;

ORR_INLINE TARGET floats gather(const orr_job_rows *rows, size_t offset)
{
    return _mm256_insertf128_ps(_mm256_castps128_ps256(orr_job_quad(rows, offset)),
                                orr_job_quad(rows + 4, offset), 1);
}

ORR_INLINE TARGET floats repeat(const float *quad)
{
    return _mm256_broadcast_ps((const __m128 *)quad);
}

ORR_INLINE TARGET void transpose(floats four[4])
{
    const floats low[] = {_mm256_unpacklo_ps(four[0], four[1]),
                          _mm256_unpacklo_ps(four[2], four[3])};
    const floats high[] = {_mm256_unpackhi_ps(four[0], four[1]),
                           _mm256_unpackhi_ps(four[2], four[3])};
    four[0] = _mm256_shuffle_ps(low[0], low[1], _MM_SHUFFLE(1, 0, 1, 0));
    four[1] = _mm256_shuffle_ps(low[0], low[1], _MM_SHUFFLE(3, 2, 3, 2));
    four[2] = _mm256_shuffle_ps(high[0], high[1], _MM_SHUFFLE(1, 0, 1, 0));
    four[3] = _mm256_shuffle_ps(high[0], high[1], _MM_SHUFFLE(3, 2, 3, 2));
}

ORR_INLINE TARGET floats spread(floats row, size_t part)
{
    return _mm256_permutevar_ps(row, part == 0 ? _mm256_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1)
                                               : _mm256_setr_epi32(2, 2, 2, 2, 3, 3, 3, 3));
}

ORR_INLINE TARGET floats add_to_last(floats columns, const orr_matrix *parent)
{
    return _mm256_blend_ps(columns, _mm256_load_ps(parent->m + 8) + columns, 0xf0);
}

ORR_INLINE TARGET bool overwrite(orr_matrix *stored, const floats fresh[2])
{
    const __m256i differences =
        _mm256_castps_si256(_mm256_or_ps(_mm256_xor_ps(fresh[0], _mm256_load_ps(stored->m)),
                                         _mm256_xor_ps(fresh[1], _mm256_load_ps(stored->m + 8))));
    _mm256_store_ps(stored->m, fresh[0]);
    _mm256_store_ps(stored->m + 8, fresh[1]);
    return !_mm256_testz_si256(differences, differences);
}

#include "spatial/pose/update_kernel.h"

#endif
