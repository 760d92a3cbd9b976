#include "net/transfers.h"

#include "net/parts.h"

/* A piece's lane, a serial number below 2^56, and two numbers up to 2^27. */
enum { MOST_HEAD_BYTES = 1 + 8 + 4 + 4 };

static void end_transfer(orr_transfers *transfers, orr_transfer *transfer)
{
    transfers->count -= transfer->serial != 0;
    transfer->serial = 0;
    orr_encoding_release(transfer->encoding);
    transfer->encoding = NULL;
    ORR_VEC_FREE(&transfer->missing);
}

void orr_transfers_free(orr_transfers *transfers)
{
    for (size_t lane = 0; transfers->lanes != NULL && lane < ORR_LANES; lane++) {
        end_transfer(transfers, &transfers->lanes[lane]);
    }
    orr_free(transfers->lanes);
}

static void resolve_pieces(orr_transfer *transfer, const orr_flights *flights, uint64_t now)
{
    size_t kept = 0;
    for (size_t at = 0; at < transfer->missing.count; at++) {
        orr_piece piece = transfer->missing.items[at];
        if (piece.round != 0 && piece.round <= flights->resolved) {
            if (orr_flight_has_arrived(flights, piece.round, now)) {
                continue;
            }
            piece.round = 0;
        }
        transfer->missing.items[kept++] = piece;
    }
    transfer->missing.count = kept;
}

/* The records that were sent meanwhile left the value out. If it has changed since it was copied,
 * none of them may count as having every change. */
static void note_arrival(orr_member *member, orr_large_value *value, const orr_mirror *mirror)
{
    const orr_cell *cell = orr_mirror_cell(mirror, member->entity, value->index);
    const orr_need need = {value->round, .is_owner = member->is_owned};
    value->state = ORR_LARGE_ARRIVED;
    if (cell != NULL && orr_cell_has_news(mirror, cell, need)) {
        member->base = ORR_MIN(member->base, value->round);
        member->first_sent = member->last_sent = 0;
        member->put_off = mirror->round;
        member->is_doubted = true;
    }
}

void orr_transfers_resolve(orr_transfers *transfers, orr_view *view, const orr_flights *flights,
                           const orr_mirror *mirror)
{
    for (size_t lane = 0; transfers->count > 0 && lane < ORR_LANES; lane++) {
        orr_transfer *transfer = &transfers->lanes[lane];
        if (transfer->serial == 0) {
            continue;
        }
        orr_member *member = &view->members.items[transfer->place];
        orr_large_value *value = orr_member_large(member, transfer->index);
        const bool is_wanted = value != NULL && value->serial == transfer->serial;
        resolve_pieces(transfer, flights, mirror->round);
        if (is_wanted && transfer->missing.count == 0) {
            note_arrival(member, value, mirror);
        }
        if (!is_wanted || transfer->missing.count == 0) {
            end_transfer(transfers, transfer);
        }
    }
}

static size_t gap_bits(const orr_transfer *transfer)
{
    return 2 * (size_t)orr_bit_length(transfer->place + 1) - 1;
}

static orr_status fill(orr_transfer *transfer, orr_encodings *encodings, const orr_mirror *mirror,
                       const orr_member *member)
{
    ORR_TRY(orr_encoding_take(encodings, mirror, member->entity,
                              orr_mirror_cell(mirror, member->entity, transfer->index),
                              member->is_owned, &transfer->encoding));
    transfer->size = (uint32_t)((gap_bits(transfer) + transfer->encoding->bits + 7) / 8);
    return ORR_VEC_APPEND(mirror->heap, &transfer->missing, (orr_piece){.size = transfer->size});
}

orr_status orr_transfers_start(orr_transfers *transfers, orr_encodings *encodings,
                               const orr_mirror *mirror, const orr_member *member, uint32_t place,
                               orr_large_value *value)
{
    if (transfers->lanes == NULL) {
        transfers->lanes = ORR_NEW_ARRAY(mirror->heap, orr_transfer, ORR_LANES);
        ORR_TRY(transfers->lanes != NULL ? ORR_OK : ORR_NO_MEMORY);
    }
    orr_transfer *transfer = transfers->lanes;
    while (transfer->serial != 0) {
        transfer++;
    }
    *transfer = (orr_transfer){.place = place, .index = value->index};
    const orr_status status = fill(transfer, encodings, mirror, member);
    if (status != ORR_OK) {
        end_transfer(transfers, transfer);
        return status;
    }
    transfer->serial = ++transfers->serial;
    transfers->count++;
    *value = (orr_large_value){value->index, ORR_LARGE_SENDING, mirror->round, transfer->serial};
    return ORR_OK;
}

static orr_piece *due_piece(const orr_transfer *transfer)
{
    for (size_t at = 0; at < transfer->missing.count; at++) {
        if (transfer->missing.items[at].round == 0) {
            return &transfer->missing.items[at];
        }
    }
    return NULL;
}

orr_status orr_transfers_choose(orr_heap *heap, orr_transfers *transfers, size_t *bytes)
{
    *bytes = 0;
    for (size_t tried = 0; transfers->count > 0 && tried < ORR_LANES; tried++) {
        transfers->next_lane = (transfers->next_lane + 1) % ORR_LANES;
        orr_transfer *transfer = &transfers->lanes[transfers->next_lane];
        const orr_piece *piece = due_piece(transfer);
        if (piece != NULL) {
            *bytes = MOST_HEAD_BYTES + piece->size;
            return ORR_VEC_RESERVE(heap, &transfer->missing, 1);
        }
    }
    return ORR_OK;
}

/* The bits of its record from `first` to below `end`. */
static void put_slice(orr_bit_writer *out, const orr_transfer *transfer, size_t first, size_t end)
{
    uint8_t gap[8 + ORR_BITS_SLACK] = {0};
    orr_bit_writer head = orr_bits_into(gap, 8);
    orr_put_gap(&head, transfer->place + 1);
    const size_t start = gap_bits(transfer);
    const size_t split = ORR_MAX(first, ORR_MIN(start, end));
    orr_put_bit_run(out, gap, first, split - first);
    if (split < end) {
        orr_put_bit_run(out, transfer->encoding->bytes, split - start,
                        ORR_MIN(end, start + transfer->encoding->bits) - split);
    }
    orr_put_padding(out);
}

void orr_transfers_put_piece(orr_transfers *transfers, orr_bit_writer *out, size_t room,
                             uint64_t round)
{
    orr_transfer *transfer = &transfers->lanes[transfers->next_lane];
    orr_piece *piece = due_piece(transfer);
    const size_t start = orr_put_padding(out);
    ORR_ASSERT(piece != NULL && room > MOST_HEAD_BYTES);
    orr_put_bits(out, transfers->next_lane, 8);
    orr_put_number(out, transfer->serial);
    orr_put_number(out, transfer->size);
    orr_put_number(out, piece->offset);
    const uint32_t size = (uint32_t)ORR_MIN(piece->size, room - (orr_put_padding(out) - start));
    put_slice(out, transfer, 8 * (size_t)piece->offset, 8 * ((size_t)piece->offset + size));
    if (size < piece->size) {
        ORR_VEC_PUSH(&transfer->missing, (orr_piece){piece->offset + size, piece->size - size, 0});
    }
    *piece = (orr_piece){piece->offset, size, round};
}
