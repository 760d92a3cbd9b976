#define KERNELS orr_grid_avx2_2d
#define VECTOR_WIDTH 8
#define DIMENSIONS 2
#include "spatial/grid/kernels/table.h"
