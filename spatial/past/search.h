/* Searching a past. */
#ifndef ORR_SPATIAL_PAST_SEARCH_H
#define ORR_SPATIAL_PAST_SEARCH_H

#include "spatial/past/past.h"
#include "storage/rows/index.h"

/* As orr_admit_fn, with the table that the entity had. */
typedef orr_verdict orr_past_admit_fn(void *context, orr_entity entity, const orr_table *table);

typedef struct orr_past_question {
    uint64_t tick; /* It is kept. So is the next, unless `fraction` is 0. */
    double fraction;
    orr_rows_wanted rows;
    orr_past_admit_fn *admit; /* May be NULL. */
    void *context;
} orr_past_question;

/* As orr_search_tree(). If the search's host lets the past change, it must stop the search. */
void orr_search_past(orr_search *search, const orr_past *past, const orr_past_question *question);

#endif
