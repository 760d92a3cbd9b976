#define KERNELS orr_kernels_avx512_2d
#define VECTOR_WIDTH 16
#define DIMENSIONS 2
#include "spatial/tree/kernels/table.h"
