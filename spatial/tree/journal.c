#include "spatial/tree/journal.h"

orr_status orr_rtree_start_journal(orr_rtree *tree, size_t capacity)
{
    orr_journal *journal = tree->journal;
    if (capacity > journal->capacity || capacity <= journal->capacity / 4) {
        orr_free(journal->moves);
        journal->moves =
            capacity > 0 ? orr_alloc(tree->heap, orr_array_size(capacity, sizeof(orr_move))) : NULL;
        journal->capacity = journal->moves != NULL ? capacity : 0;
    }
    journal->count = 0;
    return journal->capacity >= capacity ? ORR_OK : ORR_NO_MEMORY;
}

const orr_move *orr_rtree_journal(const orr_rtree *tree, size_t *count)
{
    *count = tree->journal->count;
    return orr_journal_is_open(tree) ? tree->journal->moves : NULL;
}

static void bound(orr_shape_format format, const void *shape, float *box)
{
    if (shape == NULL || !orr_shape_bound(format, shape, box)) {
        box[0] = NAN;
    }
}

void orr_journal_note(const orr_rtree *tree, const void *before, const void *after)
{
    orr_journal *journal = tree->journal;
    const size_t at = atomic_fetch_add_explicit(&journal->count, 1, memory_order_relaxed);
    if (at < journal->capacity) {
        bound(tree->format, before, journal->moves[at].before);
        bound(tree->format, after, journal->moves[at].after);
    }
}

void orr_journal_note_row(const orr_rtree *tree, uint32_t location, bool arrives)
{
    orr_world_shape indexed;
    if (orr_rtree_indexed_shape(tree, location, &indexed)) {
        orr_journal_note(tree, arrives ? NULL : indexed.shape, arrives ? indexed.shape : NULL);
    }
}
