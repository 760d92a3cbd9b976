#include "net/cluster/piece.h"

#include <xxhash.h>

enum { PLAIN = 0, PLANES = 1 };
enum { LEAST_COMPRESSED = 4096, LEVEL = 1, PLANE_COUNT = 4 };

typedef struct piece_head {
    uint32_t method;
    uint32_t size;
    uint64_t checksum;
} piece_head;

/* Most of a world is floats and small integers, whose high bytes are alike from one to the next. */
static void split_planes(uint8_t *restrict planes, const uint8_t *restrict bytes, size_t size)
{
    const size_t words = size / PLANE_COUNT;
    for (size_t word = 0; word < words; word++) {
        for (size_t plane = 0; plane < PLANE_COUNT; plane++) {
            planes[plane * words + word] = bytes[word * PLANE_COUNT + plane];
        }
    }
    memcpy(planes + words * PLANE_COUNT, bytes + words * PLANE_COUNT, size % PLANE_COUNT);
}

static void join_planes(uint8_t *restrict bytes, const uint8_t *restrict planes, size_t size)
{
    const size_t words = size / PLANE_COUNT;
    for (size_t word = 0; word < words; word++) {
        for (size_t plane = 0; plane < PLANE_COUNT; plane++) {
            bytes[word * PLANE_COUNT + plane] = planes[plane * words + word];
        }
    }
    memcpy(bytes + words * PLANE_COUNT, planes + words * PLANE_COUNT, size % PLANE_COUNT);
}

/* Gives the size of what it has put at `out`, or 0 if that would not save an eighth. */
static size_t compress(orr_packer *packer, const void *bytes, size_t size, uint8_t *out)
{
    if (size < LEAST_COMPRESSED || ORR_VEC_RESERVE(packer->heap, &packer->planes, size) != ORR_OK) {
        return 0;
    }
    packer->compressor = packer->compressor != NULL ? packer->compressor : ZSTD_createCCtx();
    if (packer->compressor == NULL) {
        return 0;
    }
    split_planes(packer->planes.items, bytes, size);
    const size_t made = ZSTD_compressCCtx(packer->compressor, out, size - size / 8,
                                          packer->planes.items, size, LEVEL);
    return ZSTD_isError(made) ? 0 : made;
}

orr_status orr_piece_make(orr_packer *packer, const void *bytes, size_t size, uint64_t seed)
{
    ORR_ASSERT(size <= ORR_LARGEST_PIECE);
    packer->piece.count = 0;
    ORR_TRY(ORR_VEC_RESERVE(packer->heap, &packer->piece, sizeof(piece_head) + size));
    uint8_t *body = packer->piece.items + sizeof(piece_head);
    const size_t compressed = compress(packer, bytes, size, body);
    const piece_head head = {compressed > 0 ? PLANES : PLAIN, (uint32_t)size,
                             XXH3_64bits_withSeed(bytes, size, seed)};
    memcpy(packer->piece.items, &head, sizeof head);
    orr_copy_value(body, bytes, compressed > 0 ? 0 : size);
    packer->piece.count = sizeof head + (compressed > 0 ? compressed : size);
    return ORR_OK;
}

static orr_status damaged(void)
{
    return ORR_FAIL(ORR_CORRUPT, "its bytes in PostgreSQL are damaged");
}

static orr_status expand(orr_packer *packer, orr_byte_reader body, uint8_t *out, size_t size)
{
    ORR_TRY(ORR_VEC_RESERVE(packer->heap, &packer->planes, size + 1));
    packer->expander = packer->expander != NULL ? packer->expander : ZSTD_createDCtx();
    if (packer->expander == NULL) {
        return ORR_FAIL(ORR_NO_MEMORY, "out of memory in zstd");
    }
    if (ZSTD_decompressDCtx(packer->expander, packer->planes.items, size, body.at, body.left) !=
        size) {
        return damaged();
    }
    join_planes(out, packer->planes.items, size);
    return ORR_OK;
}

orr_status orr_piece_open(orr_packer *packer, orr_byte_reader piece, uint64_t seed, orr_bytes *out)
{
    piece_head head;
    orr_take_into(&piece, &head, sizeof head);
    if (piece.overrun || head.size > ORR_LARGEST_PIECE ||
        (head.method != PLANES && (head.method != PLAIN || piece.left != head.size))) {
        return damaged();
    }
    ORR_TRY(ORR_VEC_RESERVE(packer->heap, out, (size_t)head.size + 1));
    uint8_t *bytes = out->items + out->count;
    if (head.method == PLAIN) {
        memcpy(bytes, piece.at, head.size);
    } else {
        ORR_TRY(expand(packer, piece, bytes, head.size));
    }
    if (XXH3_64bits_withSeed(bytes, head.size, seed) != head.checksum) {
        return damaged();
    }
    out->count += head.size;
    return ORR_OK;
}

void orr_packer_free(orr_packer *packer)
{
    ORR_VEC_FREE(&packer->planes);
    ORR_VEC_FREE(&packer->piece);
    ZSTD_freeCCtx(packer->compressor);
    ZSTD_freeDCtx(packer->expander);
}
