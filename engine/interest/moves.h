/* What has changed in one watched tree since the last fence, if that is little. An observer that
 * has not moved then needs no search unless one of those changes crosses one of its two edges. */
#ifndef ORR_ENGINE_INTEREST_MOVES_H
#define ORR_ENGINE_INTEREST_MOVES_H

#include "engine/interest/observer.h"
#include "spatial/grids.h"

/* Zeroed, it is ready. */
typedef struct orr_moves {
    bool are_known; /* If not, anything may have changed. */
    const orr_move *list;
    size_t count;
    bool are_exact; /* Their bounds are the shapes themselves. */
    bool has_ends;  /* Some row has arrived or left. */
    orr_grid grid;  /* Of a box round each whole move. */
    ORR_VEC(float) boxes;
    orr_row_ranges ranges;
    orr_pages pages;
} orr_moves;

/* Reads the tree's journal, for observers that reach about so far. They last until it is started
 * again. */
orr_status orr_moves_read(orr_moves *moves, const orr_spatial_index *index, double reach);

/* Observers that have not moved, collected by one thread to be checked together. */
typedef struct orr_lookouts {
    size_t count;
    const orr_moves *moves;
    const orr_interest *interests[ORR_MOST_AIMS];
    uint32_t *are_due[ORR_MOST_AIMS];
    orr_aim aims[ORR_MOST_AIMS];
} orr_lookouts;

/* Sets `*is_due` if a move may cross one of its edges: at once, or by the next orr_lookouts_ask().
 */
void orr_lookouts_add(orr_lookouts *lookouts, const orr_moves *moves, const orr_interest *interest,
                      uint32_t *is_due);

void orr_lookouts_ask(orr_lookouts *lookouts);

/* Starts the tree's journal for the next fence. Without memory for it, that fence knows no moves.
 */
void orr_moves_start(const orr_spatial_index *index);

void orr_moves_free(orr_moves *moves);

#endif
