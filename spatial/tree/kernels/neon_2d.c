#define KERNELS orr_kernels_neon_2d
#define VECTOR_WIDTH 4
#define VECTOR_NEON
#define DIMENSIONS 2
#include "spatial/tree/kernels/table.h"
