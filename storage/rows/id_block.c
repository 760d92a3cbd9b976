#include "storage/rows/id_block.h"

enum { WORD_BITS = 64 };

typedef struct coding {
    orr_entity least;   /* The least generation and the least slot. Each id is kept less this. */
    uint32_t slot_bits; /* The low ones of each id's `bits`. */
    uint32_t bits;      /* Below 64, since no id has its top bit. */
} coding;

struct orr_id_block {
    coding head;
    uint64_t words[]; /* With two to spare, so that every id can be read from a pair. */
};

static uint32_t bits_for(uint32_t number)
{
    return number > 0 ? 32 - (uint32_t)__builtin_clz(number) : 0;
}

static coding measure(const orr_entity *ids)
{
    uint32_t least[2] = {UINT32_MAX, UINT32_MAX};
    uint32_t most[2] = {0, 0};
    for (size_t at = 0; at < ORR_BLOCK_IDS; at++) {
        const uint32_t halves[2] = {orr_id_slot(ids[at]), orr_id_generation(ids[at])};
        for (size_t half = 0; half < 2; half++) {
            least[half] = ORR_MIN(least[half], halves[half]);
            most[half] = ORR_MAX(most[half], halves[half]);
        }
    }
    const uint32_t slot_bits = bits_for(most[0] - least[0]);
    return (coding){orr_id_make(least[1], least[0]), slot_bits,
                    slot_bits + bits_for(most[1] - least[1])};
}

orr_id_block *orr_id_block_make(orr_heap *heap, const orr_entity *ids)
{
    const coding head = measure(ids);
    const size_t words = (size_t)ORR_BLOCK_IDS * head.bits / WORD_BITS + 2;
    orr_id_block *block = orr_alloc(heap, sizeof *block + words * sizeof(uint64_t));
    if (block == NULL) {
        return NULL;
    }
    block->head = head;
    uint64_t *out = block->words;
    uint64_t word = 0;
    for (uint32_t at = 0, filled = 0; at < ORR_BLOCK_IDS; at++) {
        const orr_entity above = ids[at] - head.least;
        const uint64_t code =
            (uint64_t)orr_id_generation(above) << head.slot_bits | orr_id_slot(above);
        word |= code << filled;
        filled += head.bits;
        if (filled >= WORD_BITS) {
            *out++ = word;
            filled -= WORD_BITS;
            word = code >> (head.bits - filled);
        }
    }
    out[0] = out[1] = 0;
    return block;
}

orr_entity orr_id_block_at(const orr_id_block *block, size_t position)
{
    const coding head = block->head;
    const uint64_t *words = block->words + position * head.bits / WORD_BITS;
    const size_t shift = position * head.bits % WORD_BITS;
    /* Two steps, since a shift by all 64 bits is undefined. */
    const uint64_t both = words[0] >> shift | words[1] << 1 << (WORD_BITS - 1 - shift);
    const uint64_t code = both & (((uint64_t)1 << head.bits) - 1);
    const uint64_t slot = code & (((uint64_t)1 << head.slot_bits) - 1);
    return head.least + orr_id_make((uint32_t)(code >> head.slot_bits), (uint32_t)slot);
}
