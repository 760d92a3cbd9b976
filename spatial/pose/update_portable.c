/* The portable and NEON paths of the pose kernels: a register holds one column of a matrix. */
#include "base/cpu.h"
#include "spatial/pose/update.h"

#define KERNELS orr_pose_kernels_portable
#define PATH ORR_VECTOR_PORTABLE
#define TARGET
#define WIDTH 4

typedef orr_quad floats;
typedef uint64_t bits __attribute__((vector_size(sizeof(floats)), may_alias));
typedef int32_t ints __attribute__((vector_size(sizeof(floats))));

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ints){__VA_ARGS__})
#endif

ORR_INLINE floats gather(const orr_job_rows *rows, size_t offset)
{
    return orr_job_quad(rows, offset);
}

ORR_INLINE floats repeat(const float *quad)
{
    return *(const floats *)quad;
}

ORR_INLINE void transpose(floats four[4])
{
    const floats low[] = {SHUFFLE(four[0], four[1], 0, 4, 1, 5),
                          SHUFFLE(four[2], four[3], 0, 4, 1, 5)};
    const floats high[] = {SHUFFLE(four[0], four[1], 2, 6, 3, 7),
                           SHUFFLE(four[2], four[3], 2, 6, 3, 7)};
    four[0] = SHUFFLE(low[0], low[1], 0, 1, 4, 5);
    four[1] = SHUFFLE(low[0], low[1], 2, 3, 6, 7);
    four[2] = SHUFFLE(high[0], high[1], 0, 1, 4, 5);
    four[3] = SHUFFLE(high[0], high[1], 2, 3, 6, 7);
}

ORR_INLINE floats spread(floats row, size_t part)
{
    /* As integers, since SSE2 can shuffle only those without a copy first. */
    const int32_t element = ((ints)row)[part];
    return (floats)(ints){element, element, element, element};
}

ORR_INLINE floats add_to_last(floats column, const orr_matrix *parent)
{
    return repeat(parent->m + 12) + column;
}

ORR_INLINE bool overwrite(orr_matrix *stored, const floats fresh[4])
{
    bits *columns = (bits *)stored;
    bits differences = {0};
    for (size_t at = 0; at < 4; at++) {
        differences |= columns[at] ^ (bits)fresh[at];
        columns[at] = (bits)fresh[at];
    }
    return (differences[0] | differences[1]) != 0;
}

#include "spatial/pose/update_kernel.h"
