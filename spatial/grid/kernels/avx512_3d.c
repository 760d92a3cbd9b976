#define KERNELS orr_grid_avx512_3d
#define VECTOR_WIDTH 16
#define DIMENSIONS 3
#include "spatial/grid/kernels/table.h"
