/* Buffers of up to a block on their way to the disk, and their reuse.
 *
 * They link to each other, so that queueing and merging them never allocates. */
#ifndef ORR_STORAGE_DISK_PIECE_H
#define ORR_STORAGE_DISK_PIECE_H

#include "storage/disk/store.h"

typedef struct orr_piece {
    struct orr_piece *next;
    uint64_t key;
    uint64_t last_key; /* Of a deletion. */
    size_t size;
    size_t units; /* Of room. */
    _Alignas(ORR_CACHE_LINE) uint8_t bytes[];
} orr_piece;

/* Zeroed, it is empty. */
typedef struct orr_pieces {
    orr_piece *first;
    orr_piece *last;
} orr_pieces;

void orr_pieces_push(orr_pieces *list, orr_piece *piece);

/* Takes the first piece, or gives NULL. */
orr_piece *orr_pieces_pop(orr_pieces *list);

/* Moves all of `other` to the end of `list`. */
void orr_pieces_join(orr_pieces *list, orr_pieces *other);

void orr_pieces_free(orr_pieces *list);

enum { ORR_PIECE_UNIT = 512, ORR_PIECE_SIZES = ORR_BLOCK_MAX / ORR_PIECE_UNIT + 2 };

/* Pieces kept for reuse, by their room. Zeroed, it is empty. */
typedef struct orr_spares {
    orr_pieces by_units[ORR_PIECE_SIZES];
    size_t bytes;
} orr_spares;

/* The memory that a piece takes. */
static inline size_t orr_piece_footprint(const orr_piece *piece)
{
    return sizeof *piece + piece->units * ORR_PIECE_UNIT;
}

/* A piece of `size` bytes: a spare one, a new one, or NULL. */
orr_piece *orr_spares_take(orr_spares *spares, orr_heap *heap, size_t size);

/* Both empty their second argument. */
void orr_spares_keep(orr_spares *spares, orr_pieces *pieces);
void orr_spares_join(orr_spares *spares, orr_spares *other);

/* Frees pieces until at most `bytes` are kept. */
void orr_spares_trim(orr_spares *spares, size_t bytes);

#endif
