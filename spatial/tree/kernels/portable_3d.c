#define KERNELS orr_kernels_portable_3d
#define VECTOR_WIDTH 4
#define DIMENSIONS 3
#include "spatial/tree/kernels/table.h"
