#define KERNELS orr_kernels_portable_2d
#define VECTOR_WIDTH 4
#define DIMENSIONS 2
#include "spatial/tree/kernels/table.h"
