/* The parts of a record: what has changed of an entity's components since some round. */
#ifndef ORR_NET_PARTS_H
#define ORR_NET_PARTS_H

#include "net/bits.h"
#include "net/mirror.h"

/* The kinds of record, lowest bit first. */
enum { ORR_UPDATE = 0, ORR_ENTER = 1, ORR_LEAVE = 3 };

/* The choices of a part, likewise. */
enum { ORR_PATCH = 0, ORR_WHOLE = 1, ORR_REMOVE = 3 };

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

/* The same for a component that the client has, and that is no list, given its body. */
void orr_put_patch(orr_bit_writer *out, const orr_mirror *mirror, uint32_t index,
                   const orr_field_age *ages, orr_need need);

/* The part of each cell that has news. */
void orr_put_parts(orr_bit_writer *out, const orr_mirror *mirror, const orr_mirror_row *row,
                   orr_need need);

/* How a part starts. */
ORR_INLINE orr_word orr_part_head(const orr_layout *layout, uint32_t index, uint32_t choice)
{
    return (orr_word){1 | index << 1 | choice << (1 + layout->index_bits),
                      layout->index_bits + (choice == ORR_PATCH ? 2 : 3)};
}

/* How a stepped field starts: a bit for near, and then its width. */
enum { ORR_WIDTH_BITS = 6, ORR_RAW_WIDTH = 31 };

/* Gives those bits, from the widths that the numbers and their travel need. */
ORR_INLINE uint32_t orr_choose_width(uint32_t far_width, uint32_t near_width)
{
    return ORR_MIN(near_width, far_width) << 1 | (near_width < far_width);
}

/* A number takes as many bits, with its sign, as this has. */
ORR_INLINE uint32_t orr_fold_sign(int32_t number)
{
    return 2 * (uint32_t)(number ^ number >> 31) + (number != 0);
}

#endif
