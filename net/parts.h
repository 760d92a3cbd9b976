/* The parts of a record: what has changed of an entity's components since some round. */
#ifndef ORR_NET_PARTS_H
#define ORR_NET_PARTS_H

#include "net/bits.h"
#include "net/mirror.h"

/* The kinds of record, lowest bit first. */
enum { ORR_UPDATE = 0, ORR_ENTER = 1, ORR_LEAVE = 3 };

/* What one client needs of a cell. */
typedef struct orr_need {
    uint64_t since; /* The changes after this round. For 0, the value if there is one. */
    bool is_owner;
    bool is_near; /* Whatever it holds is of a recent round, so a move may be sent as low bits. */
} orr_need;

bool orr_cell_has_news(const orr_mirror *mirror, const orr_cell *cell, orr_need need);

/* For a cell that has news. */
void orr_put_part(orr_bit_writer *out, const orr_mirror *mirror, const orr_cell *cell,
                  orr_need need);

/* The same, but whole or removed, whatever has changed. */
void orr_put_whole_part(orr_bit_writer *out, const orr_mirror *mirror, const orr_cell *cell,
                        bool is_owner);

/* A whole update record, less its gap, for a client that has the entity. */
void orr_put_update(orr_bit_writer *out, const orr_mirror *mirror, const orr_mirror_row *row,
                    orr_need need);

/* Adds this round's news of a cell to the row's shared record, which has `bits` so far, or 0. */
void orr_share_part(const orr_mirror *mirror, orr_mirror_row *row, const orr_cell *cell,
                    size_t bits);

/* Writes that record afresh. */
void orr_share_all_parts(const orr_mirror *mirror, orr_mirror_row *row);

#endif
