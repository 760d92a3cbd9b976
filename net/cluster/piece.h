/* A piece: bytes as one row of PostgreSQL holds them, with a checksum, and compressed where that
 * pays. docs/file-format.md has the layout. */
#ifndef ORR_NET_CLUSTER_PIECE_H
#define ORR_NET_CLUSTER_PIECE_H

#include "base/bytes.h"

#include <zstd.h>

enum { ORR_LARGEST_PIECE = 16 << 20 };

/* Zeroed but for its heap, it is ready. One thread at a time uses it. */
typedef struct orr_packer {
    orr_heap *heap;
    orr_bytes planes;
    orr_bytes piece; /* The last that was made. */
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *expander;
} orr_packer;

/* `seed` ties a piece to its place. */
orr_status orr_piece_make(orr_packer *packer, const void *bytes, size_t size, uint64_t seed);

/* Appends what a piece holds to `out`, from any bytes. Statuses: ORR_CORRUPT. */
orr_status orr_piece_open(orr_packer *packer, orr_byte_reader piece, uint64_t seed, orr_bytes *out);

static inline uint64_t orr_piece_seed(uint64_t number, uint64_t part)
{
    return number << 20 ^ part;
}

void orr_packer_free(orr_packer *packer);

#endif
