/* A reading as the public sees it: figures with names, and their text for Prometheus. */
#ifndef ORR_ENGINE_FIGURES_NAMES_H
#define ORR_ENGINE_FIGURES_NAMES_H

#include "base/bytes.h"
#include "engine/figures/reading.h"

#include <orrery/figures.h>

/* The one histogram. Its figures are this with "_bucket", "_sum" and "_count". */
#define ORR_TICK_HISTOGRAM "tick_seconds"

/* An orr_figures' memory. */
typedef struct orr_figure_set {
    orr_heap *heap;
    orr_reading reading; /* The figures point to its systems' names. */
    ORR_VEC(orr_figure) figures;
    orr_bytes text;
} orr_figure_set;

/* Checks a caller's struct, empties it, and gives its memory. */
orr_status orr_figures_begin(orr_figures *figures, orr_figure_set **set);

/* Names the set's reading, from any values, and fills in the caller's struct. */
orr_status orr_figures_finish(orr_figures *figures, uint32_t state);

#endif
