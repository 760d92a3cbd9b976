/* Transfers: one client's large values, each sent in pieces until all have arrived.
 *
 * A transfer lasts only while its member lists it. So one whose entity has left, or has changed its
 * owner, sends no more. */
#ifndef ORR_NET_TRANSFERS_H
#define ORR_NET_TRANSFERS_H

#include "net/bits.h"
#include "net/encodings.h"
#include "net/flights.h"
#include "net/view.h"

/* A value of many packets takes no lane beyond the second number, so shorter ones get by. */
enum { ORR_LANES = 8, ORR_LONG_LANES = 6, ORR_LONG_PACKETS = 8 };

typedef struct orr_piece {
    uint32_t offset;
    uint32_t size;
    uint64_t round; /* In which it was sent, or 0 if it is due. */
} orr_piece;

typedef struct orr_transfer {
    uint64_t serial; /* 0 in a free lane. */
    uint32_t place;
    uint32_t index;
    uint32_t size; /* Of its record: the place's gap, the encoding, and zeros up to a byte. */
    orr_encoding *encoding;
    ORR_VEC(orr_piece) missing; /* All that is not known to have arrived. */
} orr_transfer;

/* Zeroed, it has none. */
typedef struct orr_transfers {
    uint32_t count;
    uint32_t next_lane; /* To send a piece. */
    uint64_t serial;
    orr_transfer *lanes; /* NULL until the first. */
} orr_transfers;

void orr_transfers_free(orr_transfers *transfers);

/* First in each round: ends those that have arrived or are not wanted, and makes lost pieces due.
 */
void orr_transfers_resolve(orr_transfers *transfers, orr_view *view, const orr_flights *flights,
                           const orr_mirror *mirror);

/* Starts one for a queued value. There is a free lane. */
orr_status orr_transfers_start(orr_transfers *transfers, orr_encodings *encodings,
                               const orr_mirror *mirror, const orr_member *member, uint32_t place,
                               orr_large_value *value);

/* Chooses the lane of the next piece, and gives the most room that it could use, or 0 for none. */
orr_status orr_transfers_choose(orr_heap *heap, orr_transfers *transfers, size_t *bytes);

/* Then writes as much of it as fits in `room` bytes, which is more than the head of a piece. */
void orr_transfers_put_piece(orr_transfers *transfers, orr_bit_writer *out, size_t room,
                             uint64_t round);

#endif
