#define KERNELS orr_kernels_avx2_3d
#define VECTOR_WIDTH 8
#define DIMENSIONS 3
#include "spatial/tree/kernels/table.h"
