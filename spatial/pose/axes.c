#include "spatial/pose/axes.h"

#include "base/cpu.h"
#include "spatial/pose/rotation.h"

static ORR_NOINLINE void find_units_of_any_length(float (*restrict rotations)[ORR_AXES_LANES],
                                                  float (*restrict units)[ORR_AXES_LANES],
                                                  size_t lanes)
{
    for (size_t lane = 0; lane < lanes; lane++) {
        versor rotation;
        orr_unit_rotation((versor){rotations[0][lane], rotations[1][lane], rotations[2][lane],
                                   rotations[3][lane]},
                          rotation);
        for (size_t at = 0; at < 4; at++) {
            units[at][lane] = rotation[at];
        }
    }
}

/* Each step has a root and a division. In loops of their own, those of several vectors overlap. */
ORR_INLINE void find(float (*restrict rotations)[ORR_AXES_LANES], const float *restrict scales,
                     float (*restrict columns)[3][ORR_AXES_LANES], size_t lanes)
{
    float units[4][ORR_AXES_LANES];
    uint32_t all_in_range = 1;
    for (size_t lane = 0; lane < lanes; lane++) {
        versor rotation;
        all_in_range &= orr_unit_rotation_in_range((versor){rotations[0][lane], rotations[1][lane],
                                                            rotations[2][lane], rotations[3][lane]},
                                                   rotation);
        for (size_t at = 0; at < 4; at++) {
            units[at][lane] = rotation[at];
        }
    }
    if (ORR_UNLIKELY(!all_in_range)) {
        find_units_of_any_length(rotations, units, lanes);
    }
    for (size_t lane = 0; lane < lanes; lane++) {
        mat3 axes;
        glm_quat_mat3((versor){units[0][lane], units[1][lane], units[2][lane], units[3][lane]},
                      axes);
        glm_mat3_scale(axes, scales[lane]);
        for (size_t at = 0; at < 9; at++) {
            columns[at / 3][at % 3][lane] = axes[at / 3][at % 3];
        }
    }
}

static ORR_TARGET_AVX2 void find_avx2(orr_axes_block *block, size_t lanes)
{
    find(block->rotations, block->scales, block->axes, lanes);
}

static ORR_TARGET_AVX512 void find_avx512(orr_axes_block *block, size_t lanes)
{
    find(block->rotations, block->scales, block->axes, lanes);
}

void orr_axes_find(uint32_t vector_path, orr_axes_block *block, size_t lanes)
{
    if (vector_path == ORR_VECTOR_AVX512) {
        find_avx512(block, lanes);
    } else if (vector_path == ORR_VECTOR_AVX2) {
        find_avx2(block, lanes);
    } else {
        find(block->rotations, block->scales, block->axes, lanes);
    }
}
