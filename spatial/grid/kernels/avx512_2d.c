#define KERNELS orr_grid_avx512_2d
#define VECTOR_WIDTH 16
#define DIMENSIONS 2
#include "spatial/grid/kernels/table.h"
