#define KERNELS orr_kernels_neon_3d
#define VECTOR_WIDTH 4
#define VECTOR_NEON
#define DIMENSIONS 3
#include "spatial/tree/kernels/table.h"
