/* A packet has every member that is due, in the order of their places. Only if they do not all fit
 * are they weighed. */
#include "net/packet.h"

#include "base/cpu.h"
#include "base/sort.h"
#include "net/checksum.h"
#include "net/tracking.h"

enum {
    MOST_RECORDS = UINT16_MAX,
    MOST_MISFITS = 8, /* Records that are tried in vain, before a packet counts as full. */
    SESSION_OFFSET = 6,
    GAP_BYTES = 6
};

/* A member that is due for a full packet. */
typedef struct orr_candidate {
    double urgency;
    uint32_t place;
    uint32_t offset; /* Once it is chosen: of its record among the others, */
    uint32_t bits;   /* and that record's length. */
} candidate;

typedef struct maker {
    const orr_packet_source *source;
    const orr_mirror *mirror;
    orr_sender *sender;
    orr_view *view;
    orr_vec32 due;       /* Places, in the memory's list, */
    uint32_t *due_slots; /* and their slots. */
    orr_packet_memory *memory;
    orr_need need;           /* Of the members that are in step. */
    bool takes_shared;       /* The records of the news can meet that. */
    size_t most_shared_bits; /* That it can use of those: none, or `record_limit`. */
    size_t record_limit;     /* In bytes, less the gap. It leaves half of a packet for a piece. */
    uint32_t count;          /* Records so far. */
    /* The large value that has waited longest, among those that can start. */
    uint32_t queued_place;
    uint32_t queued_index;
    uint64_t queued_since;
} maker;

void orr_packet_memory_free(orr_packet_memory *memory)
{
    orr_due_list_free(&memory->due);
    ORR_VEC_FREE(&memory->packets);
    ORR_VEC_FREE(&memory->candidates);
    ORR_VEC_FREE(&memory->records);
}

static orr_need need_of(const orr_mirror *mirror, const orr_flights *flights)
{
    return (orr_need){flights->needs_repair ? flights->known : mirror->round - 1,
                      .is_near = orr_mirror_is_recent(mirror, flights->known)};
}

/* Whether a slot's record has every change of so many rounds, up to this one. */
ORR_INLINE bool reaches_back(const orr_news *news, uint32_t slot, uint64_t round, uint64_t rounds)
{
    return orr_news_age(news, slot, round) + orr_news_rounds(&news->tallies.items[slot]) >= rounds;
}

static bool can_share(const maker *make, uint32_t slot)
{
    const orr_mirror *mirror = make->mirror;
    const bool fits = orr_news_bits(&mirror->news, slot) - (size_t)1 < make->most_shared_bits;
    const bool reaches =
        reaches_back(&mirror->news, slot, mirror->round, mirror->round - make->need.since);
    return fits & reaches;
}

/* Who is due */

static bool has_lane(const maker *make, const orr_member *member, const orr_large_value *value)
{
    const uint32_t taken = make->sender->transfers.count;
    return taken < ORR_LONG_LANES ||
           (taken < ORR_LANES &&
            orr_cell_bytes(make->mirror,
                           orr_mirror_cell(make->mirror, member->entity, value->index)) <=
                (size_t)ORR_LONG_PACKETS * make->sender->budget);
}

/* A transfer starts only once the client has the entity. */
static void note_large_values(maker *make, uint32_t place)
{
    const orr_member *member = &make->view->members.items[place];
    for (size_t at = 0; at < member->large.count; at++) {
        const orr_large_value *value = &member->large.items[at];
        make->sender->waiting += value->state != ORR_LARGE_ARRIVED;
        if (value->state == ORR_LARGE_QUEUED && member->base != 0 &&
            value->round < make->queued_since && has_lane(make, member, value)) {
            make->queued_place = place;
            make->queued_index = value->index;
            make->queued_since = value->round;
        }
    }
}

static ORR_NOINLINE bool is_tracked_due(maker *make, uint32_t place)
{
    const orr_entity entity = make->view->members.items[place].entity;
    const orr_mirror_row *row = entity != ORR_NONE ? orr_mirror_find(make->mirror, entity) : NULL;
    if (entity != ORR_NONE && row == NULL) {
        /* It is newer than the mirror, so no packet has had it, and the next one will. */
        orr_member_put_off(&make->view->members.items[place], make->mirror->round);
        make->sender->waiting++;
        return false;
    }
    const bool is_due =
        orr_tracked_is_due(make->view, place, &make->sender->flights, make->mirror, row);
    note_large_values(make, place);
    return is_due;
}

/* Keeps those of the listed places that are due. */
static void settle_doubts(maker *make)
{
    const orr_mirror *mirror = make->mirror;
    const bool trusts_marks = mirror->round - make->need.since <= ORR_MARKED_ROUNDS;
    const uint32_t *slots = make->view->slots.items;
    const orr_vec32 due = make->due;
    uint32_t *due_slots = make->due_slots;
    size_t count = 0;
    while (trusts_marks && count < due.count && due_slots[count] != 0) {
        count++;
    }
    for (size_t at = count; at < due.count; at++) {
        const uint32_t place = due.items[at];
        uint32_t slot = due_slots[at];
        bool is_due = true;
        if (ORR_UNLIKELY(slot == 0 || !trusts_marks)) {
            /* A tracked member may turn out to be in step. */
            is_due = slots[place] == ORR_TRACKED && is_tracked_due(make, place);
            slot = slots[place] != ORR_TRACKED ? slots[place] : 0;
            is_due |= orr_news_last_change(&mirror->news, slot, mirror->round) > make->need.since;
        }
        due.items[count] = place;
        due_slots[count] = slot;
        count += is_due;
    }
    make->due.count = count;
}

/* Records */

/* For a packet that needs more than this round's news. */
static void fetch_unshared(const maker *make)
{
    uint32_t slots[ORR_FETCHED_ROWS];
    size_t count = 0;
    for (size_t at = 0; at < make->due.count; at++) {
        ORR_PREFETCH(&make->mirror->news.tallies.items[make->due_slots[at]]);
    }
    for (size_t at = 0; at < make->due.count && count < ORR_FETCHED_ROWS; at++) {
        slots[count] = make->due_slots[at];
        count += !can_share(make, make->due_slots[at]);
    }
    orr_mirror_fetch(make->mirror, slots, count);
}

/* Writes a member's record, less the gap, into `record_limit` bytes and their slack. */
static orr_status write_record(maker *make, uint32_t place, uint8_t *bytes, size_t *bits)
{
    orr_bit_writer out = orr_bits_into(bytes, make->record_limit);
    const uint32_t slot = make->view->slots.items[place];
    if (slot != ORR_TRACKED && can_share(make, slot)) {
        orr_put_news(&out, &make->mirror->news, slot);
    } else if (slot != ORR_TRACKED) {
        orr_put_bits(&out, ORR_UPDATE, 1);
        orr_put_parts(&out, make->mirror, &make->mirror->rows.items[slot], make->need);
        orr_put_bits(&out, 0, 1);
    }
    if (orr_bits_overflowed(&out)) {
        orr_view_track(make->view, place, make->sender->flights.known);
    }
    if (make->view->slots.items[place] == ORR_TRACKED) {
        out = orr_bits_into(bytes, make->record_limit);
        ORR_TRY(orr_put_tracked(&out, &make->view->members.items[place], make->mirror,
                                &make->sender->waiting));
    }
    *bits = orr_bits_written(&out);
    return ORR_OK;
}

static void note_sent(maker *make, uint32_t place)
{
    if (make->view->slots.items[place] == ORR_TRACKED) {
        orr_member_send(&make->view->members.items[place], make->mirror->round);
    }
}

/* Copies the shared records of the due from `at` on, up to the first that has none, or a long one.
 * Gives where. */
ORR_INLINE size_t put_short_news(const maker *make, orr_bit_writer *writer, size_t at,
                                 bool is_repair)
{
    enum { MOST_BYTES = 2 * ORR_MOST_BITS / 8 };
    const orr_vec32 due = make->due;
    const uint32_t *slots = make->due_slots;
    const orr_news news = make->mirror->news;
    const uint64_t round = make->mirror->round, rounds = round - make->need.since;
    const size_t most_bits = make->most_shared_bits;
    orr_bit_writer out = *writer;
    for (uint32_t last = at > 0 ? due.items[at - 1] : UINT32_MAX; at < due.count;
         last = due.items[at++]) {
        const uint32_t slot = slots[at];
        const uint64_t first = news.words[0].items[slot];
        const uint32_t bits = (uint8_t)first;
        ORR_PREFETCH(&news.words[0].items[slots[at + ORR_DUE_AHEAD]]);
        if (ORR_UNLIKELY(bits - (size_t)1 >= most_bits || out.stop - out.at <= MOST_BYTES ||
                         (is_repair && !reaches_back(&news, slot, round, rounds)))) {
            break;
        }
        const orr_word gap = orr_gap_word(due.items[at] - last);
        const uint32_t width = gap.width + bits;
        const uint64_t start = gap.bits | first >> ORR_LENGTH_BITS << gap.width;
        if (width <= ORR_MOST_BITS) {
            orr_put_bits_within(&out, start, width);
            continue;
        }
        if (ORR_UNLIKELY(width > 2 * ORR_MOST_BITS)) {
            break;
        }
        /* A second word that the record does not reach is masked off. */
        ORR_PREFETCH(&news.words[1].items[slots[at + ORR_DUE_AHEAD]]);
        const uint64_t rest = first >> (64 - gap.width) | news.words[1].items[slot] << gap.width;
        orr_put_bits_within(&out, orr_low_bits(start, ORR_MOST_BITS), ORR_MOST_BITS);
        orr_put_bits_within(&out, orr_low_bits(rest, width - ORR_MOST_BITS), width - ORR_MOST_BITS);
    }
    *writer = out;
    return at;
}

ORR_INLINE size_t put_shared(const maker *make, orr_bit_writer *out, size_t at)
{
    return make->need.since + 1 < make->mirror->round ? put_short_news(make, out, at, true)
                                                      : put_short_news(make, out, at, false);
}

/* Nearly all of that loop is shifts by a variable, which the AVX2 path has in one instruction. */
ORR_TARGET_BMI static size_t put_shared_fast(const maker *make, orr_bit_writer *out, size_t at)
{
    return put_shared(make, out, at);
}

/* Gives up once they do not fit. The `*own` places whose records it has written one by one
 * are left at the start of `due_slots`, which it has passed. */
static orr_status put_all(maker *make, orr_bit_writer *out, size_t *own)
{
    const orr_vec32 due = make->due;
    for (size_t at = 0, bits;; at++) {
        at = make->source->plan->vector_path != ORR_VECTOR_PORTABLE ? put_shared_fast(make, out, at)
                                                                    : put_shared(make, out, at);
        if (at == due.count || orr_bits_overflowed(out)) {
            return ORR_OK;
        }
        ORR_TRY(write_record(make, due.items[at], make->memory->records.items, &bits));
        orr_put_gap(out, due.items[at] - (at > 0 ? due.items[at - 1] : UINT32_MAX));
        orr_put_bit_run(out, make->memory->records.items, 0, bits);
        make->due_slots[(*own)++] = due.items[at];
    }
}

/* A full packet */

static bool is_more_urgent(const candidate *a, const candidate *b)
{
    return a->urgency > b->urgency || (a->urgency == b->urgency && a->place < b->place);
}

static bool has_lower_place(const candidate *a, const candidate *b)
{
    return a->place < b->place;
}

ORR_DEFINE_SORT(sort_by_place, candidate, has_lower_place)

/* A heap, since a crowd has far more candidates than a packet has records. */
static void sift(candidate *heap, size_t at, size_t count)
{
    const candidate held = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_more_urgent(&heap[child + 1], &heap[child]);
        if (!is_more_urgent(&heap[child], &held)) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = held;
}

/* The weight is bounded, so whatever waits long enough comes first. */
static double urgency_of(const maker *make, uint32_t place)
{
    const orr_member *member = &make->view->members.items[place];
    const uint64_t waited =
        member->waiting_since != 0 ? make->mirror->round - member->waiting_since : 0;
    double weight = member->weight;
    if (make->source->weigh != NULL && member->entity != ORR_NONE) {
        weight *= make->source->weigh(make->sender->context, member->entity);
    }
    weight =
        weight >= 1.0 / ORR_MAX_WEIGHT ? ORR_MIN(weight, ORR_MAX_WEIGHT) : 1.0 / ORR_MAX_WEIGHT;
    return (double)(waited + 1) * weight;
}

/* No `count` gaps among so many places take more: the logarithm's sum is largest for equal ones. */
static size_t most_gap_bits(size_t count, size_t places)
{
    return count * (2 * orr_bit_length((places + count - 1) / count - 1) + 1);
}

/* Writes the records of the most urgent that fit in `room` bits, and moves those to the end. Gives
 * how many candidates are left before them. */
static orr_status choose(maker *make, size_t room, size_t *left)
{
    candidate *all = make->memory->candidates.items;
    const size_t count = make->due.count;
    size_t heap = count, offset = 0, bits = 0, misfits = 0;
    *left = count;
    for (size_t at = count / 2; at-- > 0;) {
        sift(all, at, count);
    }
    while (heap > 0 && misfits < MOST_MISFITS && count - *left < MOST_RECORDS) {
        candidate first = all[0];
        size_t more;
        all[0] = all[--heap];
        sift(all, 0, heap);
        all[heap] = first;
        ORR_TRY(ORR_VEC_EXTEND(make->mirror->heap, &make->memory->records,
                               offset + make->record_limit + ORR_BITS_SLACK));
        ORR_TRY(write_record(make, first.place, make->memory->records.items + offset, &more));
        if (bits + more + most_gap_bits(count - *left + 1, make->view->slots.count) > room) {
            misfits++;
            continue;
        }
        all[heap] = all[--*left];
        all[*left] = (candidate){first.urgency, first.place, (uint32_t)offset, (uint32_t)more};
        offset += (more + 7) / 8;
        bits += more;
    }
    return ORR_OK;
}

static orr_status put_most_urgent(maker *make, orr_bit_writer *out, size_t room)
{
    const orr_vec32 due = make->due;
    size_t left;
    ORR_TRY(ORR_VEC_RESERVE(make->mirror->heap, &make->memory->candidates, due.count));
    candidate *all = make->memory->candidates.items;
    for (size_t at = 0; at < due.count; at++) {
        all[at] = (candidate){.urgency = urgency_of(make, due.items[at]), .place = due.items[at]};
    }
    ORR_TRY(choose(make, 8 * room, &left));
    for (size_t at = 0; at < left; at++) {
        if (make->view->slots.items[all[at].place] != ORR_TRACKED) {
            orr_view_track(make->view, all[at].place, make->sender->flights.known);
        }
        orr_member_put_off(&make->view->members.items[all[at].place], make->mirror->round);
    }
    sort_by_place(all + left, due.count - left);
    for (size_t at = left, next = 0; at < due.count; next = all[at++].place + 1) {
        orr_put_gap(out, (uint32_t)(all[at].place + 1 - next));
        orr_put_bit_run(out, make->memory->records.items + all[at].offset, 0, all[at].bits);
        note_sent(make, all[at].place);
    }
    make->count = (uint32_t)(due.count - left);
    make->sender->waiting += (uint32_t)left;
    return ORR_OK;
}

/* The packet */

/* Into `room` bytes at `bytes`. Gives how many it has used. */
static orr_status put_records(maker *make, uint8_t *bytes, size_t room, size_t *size)
{
    const orr_vec32 *due = &make->due;
    orr_bit_writer out = orr_bits_into(bytes, room);
    size_t own = 0;
    ORR_TRY(put_all(make, &out, &own));
    if (orr_bits_overflowed(&out) || due->count > MOST_RECORDS) {
        out = orr_bits_into(bytes, room);
        ORR_TRY(put_most_urgent(make, &out, room));
    } else {
        make->count = (uint32_t)due->count;
        for (size_t at = 0; at < own; at++) {
            note_sent(make, make->due_slots[at]);
        }
    }
    ORR_ASSERT(!orr_bits_overflowed(&out));
    *size = orr_put_padding(&out);
    return ORR_OK;
}

static orr_status start_transfer(maker *make)
{
    if (make->queued_since == UINT64_MAX) {
        return ORR_OK;
    }
    const orr_member *member = &make->view->members.items[make->queued_place];
    return orr_transfers_start(&make->sender->transfers, make->source->encodings, make->mirror,
                               member, make->queued_place,
                               orr_member_large(member, make->queued_index));
}

orr_packet_head orr_packet_head_of(uint32_t schema_hash, uint64_t tick)
{
    orr_packet_head head = {0};
    orr_bit_writer out = orr_bits_into(head.bytes, sizeof head.bytes - ORR_BITS_SLACK);
    orr_put_bits(&out, 'P' | ORR_WIRE_VERSION << 8, 16);
    orr_put_bits(&out, schema_hash, 32);
    ORR_ASSERT(orr_bits_written(&out) == (size_t)8 * SESSION_OFFSET);
    orr_put_bits(&out, 0, 32);
    orr_put_number(&out, tick);
    head.size = orr_put_padding(&out) + sizeof(uint16_t);
    return head;
}

static orr_status write_packet(maker *make)
{
    orr_sender *sender = make->sender;
    orr_heap *heap = make->mirror->heap;
    orr_bytes *packets = &make->memory->packets;
    ORR_TRY(ORR_VEC_RESERVE(heap, packets, (size_t)sender->budget + ORR_BITS_SLACK));
    uint8_t *bytes = packets->items + packets->count;
    const size_t head = make->source->head.size;
    const size_t room = sender->budget - head - ORR_CHECK_BYTES;
    size_t piece_room, size;
    memcpy(bytes, make->source->head.bytes, sizeof make->source->head.bytes);
    memcpy(bytes + SESSION_OFFSET, &sender->flights.session, sizeof sender->flights.session);
    /* Enough for an enter with no parts, at the least budget. */
    make->record_limit = room / 2 - GAP_BYTES;
    make->most_shared_bits = make->takes_shared ? 8 * make->record_limit : 0;
    if (!make->takes_shared || make->need.since + 1 < make->mirror->round) {
        fetch_unshared(make);
    }
    ORR_TRY(ORR_VEC_EXTEND(heap, &make->memory->records, make->record_limit + ORR_BITS_SLACK));
    ORR_TRY(orr_transfers_choose(heap, &sender->transfers, &piece_room));
    ORR_TRY(put_records(make, bytes + head, room - ORR_MIN(piece_room, room / 2), &size));
    memcpy(bytes + head - sizeof(uint16_t), &make->count, sizeof(uint16_t));
    if (piece_room > 0) {
        orr_bit_writer out = orr_bits_into(bytes + head + size, room - size);
        orr_transfers_put_piece(&sender->transfers, &out, room - size, make->mirror->round);
        size += orr_put_padding(&out);
    }
    size += head;
    const uint32_t check = orr_crc32c(make->source->plan->vector_path, bytes, size);
    memcpy(bytes + size, &check, ORR_CHECK_BYTES);
    sender->size = (uint32_t)(size + ORR_CHECK_BYTES);
    sender->packets = packets;
    sender->offset = packets->count;
    packets->count += sender->size;
    return ORR_OK;
}

orr_status orr_packet_prepare(const orr_packet_source *source, orr_sender *sender,
                              orr_packet_memory *memory, orr_due_range *due)
{
    const orr_mirror *mirror = source->mirror;
    ORR_TRY(orr_view_tidy(&sender->view, mirror));
    return orr_list_due(mirror, source->plan->vector_path, &sender->view,
                        mirror->round - need_of(mirror, &sender->flights).since, &memory->due, due);
}

orr_status orr_packet_make(const orr_packet_source *source, orr_sender *sender,
                           orr_packet_memory *memory, orr_due_range due)
{
    const orr_mirror *mirror = source->mirror;
    orr_flights *flights = &sender->flights;
    const orr_need need = need_of(mirror, flights);
    maker make = {source,
                  mirror,
                  sender,
                  &sender->view,
                  {memory->due.places.items + due.first, due.count, 0},
                  memory->due.slots.items + due.first,
                  memory,
                  need,
                  .takes_shared = need.is_near,
                  .queued_since = UINT64_MAX};
    sender->waiting = 0;
    orr_transfers_resolve(&sender->transfers, &sender->view, flights, mirror);
    if (due.has_doubts) {
        settle_doubts(&make);
    }
    ORR_TRY(start_transfer(&make));
    ORR_TRY(write_packet(&make));
    orr_flights_send(flights, mirror->round, flights->needs_repair);
    sender->last_busy =
        make.due.count > 0 || sender->waiting > 0 ? mirror->round : sender->last_busy;
    return ORR_OK;
}
