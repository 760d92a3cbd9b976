/* Giving back the pages of a large block while the rest of it is still in use, so that bytes which
 * move from one block to another do not take their room twice. It is a part of base/heap.c. */
#ifndef ORR_BASE_VACATE_H
#define ORR_BASE_VACATE_H

#include <stddef.h>

/* A block is worth vacating from ORR_VACATE_FROM bytes on, in steps of about ORR_VACATE_STEP. A
 * library with assertions starts early, and overwrites the last step of what is vacated. */
#ifdef ORR_CHECKED
enum { ORR_VACATE_FROM = 16 << 10, ORR_VACATE_STEP = 4 << 10 };
#else
enum { ORR_VACATE_FROM = 32 << 20, ORR_VACATE_STEP = 8 << 20 };
#endif

/* Says that `size` bytes at `bytes`, within `memory` from orr_alloc(), will be written before they
 * are read again. Only whole huge pages go, so a caller that works through a range names all that
 * it has done so far. Blocks from an application's allocator keep their pages. */
void orr_vacate(void *memory, void *bytes, size_t size);

#endif
