#define KERNELS orr_kernels_avx512_3d
#define VECTOR_WIDTH 16
#define DIMENSIONS 3
#include "spatial/tree/kernels/table.h"
