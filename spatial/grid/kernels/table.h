/* Defines KERNELS, the table for one VECTOR_WIDTH and number of DIMENSIONS. */
#include "spatial/grid/ask.h"

#if defined(VECTOR_NEON) ? defined(__aarch64__) : VECTOR_WIDTH == 4 || defined(__x86_64__)

#include "spatial/grid/kernels/filing.h"
#include "spatial/grid/kernels/find.h"
#include "spatial/grid/kernels/huddle.h"

const orr_grid_kernels KERNELS = {
    .find = find, .find_huddled = find_huddled, .may_pair = may_pair, .file = file, .space = space};

#endif
