#include "storage/disk/piece.h"

void orr_pieces_push(orr_pieces *list, orr_piece *piece)
{
    piece->next = NULL;
    orr_pieces_join(list, &(orr_pieces){piece, piece});
}

orr_piece *orr_pieces_pop(orr_pieces *list)
{
    orr_piece *piece = list->first;
    if (piece != NULL) {
        *list = piece->next != NULL ? (orr_pieces){piece->next, list->last} : (orr_pieces){0};
    }
    return piece;
}

void orr_pieces_join(orr_pieces *list, orr_pieces *other)
{
    if (other->first != NULL) {
        *(list->last != NULL ? &list->last->next : &list->first) = other->first;
        list->last = other->last;
        *other = (orr_pieces){0};
    }
}

void orr_pieces_free(orr_pieces *list)
{
    while (list->first != NULL) {
        orr_free(orr_pieces_pop(list));
    }
}

orr_piece *orr_spares_take(orr_spares *spares, orr_heap *heap, size_t size)
{
    const size_t units = (size + ORR_PIECE_UNIT - 1) / ORR_PIECE_UNIT;
    orr_piece *piece = orr_pieces_pop(&spares->by_units[units]);
    if (piece != NULL) {
        spares->bytes -= orr_piece_footprint(piece);
    } else if ((piece = orr_alloc(heap, sizeof *piece + units * ORR_PIECE_UNIT)) == NULL) {
        return NULL;
    }
    *piece = (orr_piece){.size = size, .units = units};
    return piece;
}

void orr_spares_keep(orr_spares *spares, orr_pieces *pieces)
{
    for (orr_piece *piece; (piece = orr_pieces_pop(pieces)) != NULL;) {
        spares->bytes += orr_piece_footprint(piece);
        orr_pieces_push(&spares->by_units[piece->units], piece);
    }
}

void orr_spares_join(orr_spares *spares, orr_spares *other)
{
    for (size_t units = 0; units < ORR_PIECE_SIZES; units++) {
        orr_pieces_join(&spares->by_units[units], &other->by_units[units]);
    }
    spares->bytes += other->bytes;
    other->bytes = 0;
}

void orr_spares_trim(orr_spares *spares, size_t bytes)
{
    for (size_t units = 0; units < ORR_PIECE_SIZES && spares->bytes > bytes; units++) {
        orr_pieces *list = &spares->by_units[units];
        while (spares->bytes > bytes && list->first != NULL) {
            spares->bytes -= orr_piece_footprint(list->first);
            orr_free(orr_pieces_pop(list));
        }
    }
}
