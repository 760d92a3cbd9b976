/* What one subscriber has chosen, and its part of what the shadow and a comparison know. */
#ifndef ORR_ENGINE_EVENTS_SELECTION_H
#define ORR_ENGINE_EVENTS_SELECTION_H

#include "engine/events/compare.h"

typedef struct orr_selection {
    orr_bitset components;
    bool has_every_entity;
} orr_selection;

/* Whether its part of the comparison is all of the comparison's own diff. */
bool orr_selection_takes_all(const orr_selection *selection, const orr_comparison *comparison);

/* These two fill an empty diff: with its part of a comparison, */
orr_status orr_select_changes(const orr_selection *selection, const orr_comparison *comparison,
                              orr_diff *diff);

/* or with the events that add all that it has chosen of a shadow. */
orr_status orr_select_everything(const orr_selection *selection, const orr_shadow *shadow,
                                 orr_diff *diff);

#endif
