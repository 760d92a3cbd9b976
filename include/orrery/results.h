/* Where spatial searches, index look-ups and child lists put their answers. */
#ifndef ORRERY_RESULTS_H
#define ORRERY_RESULTS_H

#include <orrery/common.h>

/* Where a ray or a swept box meets a shape. `point` is the ray's position, or the box's centre, at
 * that moment. `normal` is the unit normal of the surface there, and zero for a start inside. */
typedef struct orr_contact {
    double point[3];
    double normal[3];
} orr_contact;

/* Left as ORR_INIT(orr_results), it grows to fit, keeps its memory for the next call, and is given
 * back with orr_results_free().
 *
 * With `entities` and `capacity` set, the caller's arrays are used and nothing is allocated,
 * except as working memory by the calls that make many searches.
 * `distances` must then be set too for a search that measures, and `contacts` may be. If more
 * match than fit, the call returns ORR_OVERFLOW, with the arrays full and `total` right.
 *
 * One call at a time may use it. The arrays hold their answer until the next. */
typedef struct orr_results {
    uint32_t struct_size;
    uint32_t reserved;
    orr_entity *entities;
    double *distances;     /* Written by nearest, ray and sweep searches. */
    orr_contact *contacts; /* Written by ray and sweep searches. */
    size_t capacity;
    size_t count; /* Out: how many are listed. */
    size_t total; /* Out: how many matched, up to the limit that was asked for. */
    void *memory; /* The library's own. */
} orr_results;

/* Frees what the library allocated for `results`, if anything, before or after orr_close(). It can
 * then be used again. NULL is harmless. From the callback of a search that is filling `results`, it
 * does nothing. Threads: owner. */
ORR_API void orr_results_free(orr_results *results);

#endif
