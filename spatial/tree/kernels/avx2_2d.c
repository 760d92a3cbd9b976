#define KERNELS orr_kernels_avx2_2d
#define VECTOR_WIDTH 8
#define DIMENSIONS 2
#include "spatial/tree/kernels/table.h"
