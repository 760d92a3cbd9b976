#include "net/tracking.h"

/* What is left of a cell for a record, given the changes after `since`. False for nothing. */
static bool find_need(const orr_member *member, const orr_mirror *mirror, const orr_cell *cell,
                      uint64_t since, orr_need *need)
{
    const orr_large_value *large = orr_member_large(member, cell->index);
    if (large != NULL && large->state != ORR_LARGE_ARRIVED) {
        return false;
    }
    since = large != NULL ? ORR_MAX(since, large->round) : since;
    *need = (orr_need){since, member->is_owned, orr_mirror_is_recent(mirror, since)};
    return orr_cell_has_news(mirror, cell, *need);
}

static bool has_news(const orr_member *member, const orr_mirror *mirror, const orr_mirror_row *row,
                     uint64_t since)
{
    if (row == NULL || (!member->is_owned && member->large.count == 0)) {
        return row != NULL && orr_news_last_change(&mirror->news, ORR_SLOT_OF(member->entity),
                                                   mirror->round) > since;
    }
    orr_need need;
    const orr_cell *cell = row->cells;
    while (cell != NULL && !find_need(member, mirror, cell, since, &need)) {
        cell = cell->next;
    }
    return cell != NULL;
}

/* Only two records are remembered, so that a member which is sent in every round still moves on. */
static void count_arrivals(orr_member *member, const orr_flights *flights, uint64_t now)
{
    while (member->first_sent != 0 && member->first_sent <= flights->resolved) {
        if (orr_flight_has_arrived(flights, member->first_sent, now)) {
            member->base = ORR_MAX(member->base, member->first_sent);
        }
        member->first_sent = member->last_sent > member->first_sent ? member->last_sent : 0;
    }
}

/* A large value that has arrived stays listed until no record could take it for news. */
static void forget_arrived(orr_member *member, uint64_t known)
{
    size_t kept = 0;
    for (size_t at = 0; at < member->large.count; at++) {
        const orr_large_value value = member->large.items[at];
        member->large.items[kept] = value;
        kept += value.state != ORR_LARGE_ARRIVED || value.round > ORR_MIN(member->base, known);
    }
    member->large.count = kept;
    if (kept == 0) {
        ORR_VEC_FREE(&member->large);
    }
}

bool orr_tracked_is_due(orr_view *view, uint32_t place, const orr_flights *flights,
                        const orr_mirror *mirror, const orr_mirror_row *row)
{
    orr_member *member = &view->members.items[place];
    count_arrivals(member, flights, mirror->round);
    member->is_doubted |= flights->needs_repair;
    if (member->base == 0) {
        return member->is_doubted || has_news(member, mirror, row, member->last_sent);
    }
    if (!has_news(member, mirror, row, member->base)) {
        member->base = mirror->round;
        member->waiting_since = 0;
    }
    if (member->large.capacity > 0) {
        forget_arrived(member, flights->known);
    }
    /* Since `base` it has been in every packet that a member in step would have been in. */
    if (member->put_off <= member->base && flights->known > 0 && !member->is_owned &&
        member->large.count == 0) {
        view->slots.items[place] = ORR_SLOT_OF(member->entity);
        if (row != NULL) {
            ORR_POST(mirror->news.seen.items[ORR_SLOT_OF(member->entity)], true);
        }
        return false;
    }
    return has_news(member, mirror, row,
                    member->is_doubted ? member->base : ORR_MAX(member->base, member->last_sent));
}

static orr_status queue_large(orr_member *member, const orr_mirror *mirror, uint32_t index)
{
    const orr_large_value queued = {index, ORR_LARGE_QUEUED, mirror->round, 0};
    orr_large_value *known = orr_member_large(member, index);
    if (known == NULL) {
        return ORR_VEC_APPEND(mirror->heap, &member->large, queued);
    }
    *known = queued;
    return ORR_OK;
}

/* Gives NULL if they fit, and otherwise the largest. That one goes by a transfer, so that a long
 * text does not keep a position out. */
static const orr_cell *put_parts(orr_bit_writer *out, const orr_member *member,
                                 const orr_mirror *mirror)
{
    const orr_cell *largest = NULL;
    for (const orr_cell *cell = mirror->rows.items[ORR_SLOT_OF(member->entity)].cells; cell != NULL;
         cell = cell->next) {
        orr_need need;
        if (find_need(member, mirror, cell, member->base, &need)) {
            orr_put_part(out, mirror, cell, need);
            largest =
                largest == NULL || orr_cell_bytes(mirror, cell) > orr_cell_bytes(mirror, largest)
                    ? cell
                    : largest;
        }
    }
    orr_put_bits(out, 0, 1);
    return orr_bits_overflowed(out) ? largest : NULL;
}

orr_status orr_put_tracked(orr_bit_writer *out, orr_member *member, const orr_mirror *mirror,
                           uint32_t *waiting)
{
    if (member->entity == ORR_NONE) {
        orr_put_bits(out, ORR_LEAVE, 2);
        return ORR_OK;
    }
    if (member->base == 0) {
        orr_put_bits(out, ORR_ENTER, 2);
        orr_put_id(out, member->entity);
    } else {
        orr_put_bits(out, ORR_UPDATE, 1);
    }
    for (const orr_bit_writer start = *out;; *out = start) {
        const orr_cell *largest = put_parts(out, member, mirror);
        if (largest == NULL) {
            return ORR_OK;
        }
        ORR_TRY(queue_large(member, mirror, largest->index));
        ++*waiting;
    }
}

void orr_member_send(orr_member *member, uint64_t round)
{
    member->first_sent = member->first_sent != 0 ? member->first_sent : round;
    member->last_sent = round;
    member->is_doubted = false;
    member->waiting_since = 0;
}

void orr_member_put_off(orr_member *member, uint64_t round)
{
    member->put_off = round;
    member->waiting_since = member->waiting_since != 0 ? member->waiting_since : round;
}
