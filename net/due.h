/* Listing the members of views that may be due for a packet: the tracked, and those whose marks
 * are recent. */
#ifndef ORR_NET_DUE_H
#define ORR_NET_DUE_H

#include "net/view.h"

/* So many slots past the end of a list can be read, to fetch ahead. */
enum { ORR_DUE_AHEAD = 48 };

/* Those of several views, one after another, so that a packet can fetch ahead for the next. Zeroed,
 * it is empty. */
typedef struct orr_due_list {
    orr_vec32 places;
    orr_vec32 slots;       /* 0 for a tracked member. */
    size_t count;          /* Of both, which are longer. */
    const uint32_t *later; /* The slots of a view that is listed soon, or NULL. */
    /* The first few of the tracked, for orr_due_fetch_tracked(). */
    const orr_member *tracked[ORR_FETCHED_ROWS];
    size_t tracked_count;
} orr_due_list;

/* One view's part. */
typedef struct orr_due_range {
    size_t first;
    size_t count;
    bool has_doubts; /* Some may not be due. */
} orr_due_range;

void orr_due_list_free(orr_due_list *list);

/* Adds a view's, given how many rounds its client needs, with this one. */
orr_status orr_list_due(const orr_mirror *mirror, uint32_t vector_path, const orr_view *view,
                        uint64_t rounds, orr_due_list *list, orr_due_range *range);

/* Brings in what the tracked will need. Each step of the way is taken for all of them at once. */
void orr_due_fetch_tracked(const orr_due_list *list, const orr_mirror *mirror);

#endif
