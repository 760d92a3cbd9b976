#include "txn/state/undo_index.h"

enum {
    RUN = 64, /* Neighbouring slots get neighbouring buckets, so a sweep misses the cache less. */
    BYTES_PER_BUCKET = 64,
    KEPT_BUCKETS = 1024,
    REBUILT_BYTES = 256 << 10, /* A log this short is indexed again in a moment. */
    WORD = 8
};

static size_t power_below(uint64_t number)
{
    return (size_t)1 << (63 - __builtin_clzll(number));
}

void orr_undo_index_init(orr_undo_index *index, uint64_t most_bytes)
{
    *index =
        (orr_undo_index){.most_buckets = power_below(ORR_MAX(most_bytes / BYTES_PER_BUCKET, RUN))};
}

void orr_undo_index_free(orr_undo_index *index)
{
    ORR_VEC_FREE(&index->buckets);
}

/* Linear hashing: the buckets that have been split are told apart by one more bit. */
static uint64_t *bucket_of(const orr_undo_index *index, orr_entity entity)
{
    uint64_t hash = entity / RUN * 0x9e3779b97f4a7c15u;
    hash = ((hash ^ hash >> 32) * 0xd6e8feb86659fd93u >> 32) + entity % RUN;
    const size_t round = power_below(index->buckets.count);
    const size_t bucket = hash & (2 * round - 1);
    return &index->buckets.items[bucket < index->buckets.count ? bucket : bucket - round];
}

static uint64_t if_kept(const orr_undo_log *log, uint64_t position)
{
    return position >= log->front ? position : 0;
}

static uint64_t follow(const orr_undo_log *log, uint64_t from, uint32_t link)
{
    return link != 0 ? if_kept(log, from - (uint64_t)link * WORD) : 0;
}

static uint32_t link_to(uint64_t from, uint64_t to)
{
    ORR_ASSERT(to == 0 || (to < from && from - to < ORR_MOST_UNDO_BYTES));
    return to != 0 ? (uint32_t)((from - to) / WORD) : 0;
}

/* Makes `position` follow the entry `before` in a bucket, or start it. */
static void put_after(const orr_undo_log *log, uint64_t *bucket, uint64_t before, uint64_t position)
{
    if (before != 0) {
        orr_undo_log_at(log, before)->next = link_to(before, position);
    } else {
        *bucket = position;
    }
}

static void split_next_bucket(orr_undo_index *index, const orr_undo_log *log)
{
    orr_vec64 *buckets = &index->buckets;
    uint64_t *halves[2] = {&buckets->items[buckets->count - power_below(buckets->count)],
                           &buckets->items[buckets->count]};
    uint64_t lasts[2] = {0, 0};
    ORR_VEC_PUSH(buckets, 0);
    for (uint64_t at = if_kept(log, *halves[0]), next; at != 0; at = next) {
        const orr_undo *undo = orr_undo_log_at(log, at);
        const bool half = bucket_of(index, undo->entity) == halves[1];
        next = follow(log, at, undo->next);
        put_after(log, halves[half], lasts[half], at);
        lasts[half] = at;
    }
    put_after(log, halves[0], lasts[0], 0);
    put_after(log, halves[1], lasts[1], 0);
}

/* A jump of level n passes 2^n - 1 entries, and two equal jumps in a row make one of the next. */
static void extend_chain(const orr_undo_log *log, uint64_t position, uint64_t head)
{
    orr_undo *undo = orr_undo_log_at(log, position);
    const orr_undo *older = orr_undo_log_at(log, head);
    const uint64_t middle = follow(log, head, older->jump);
    undo->older = undo->jump = link_to(position, head);
    if (middle != 0 && orr_undo_log_at(log, middle)->level == older->level) {
        undo->jump = link_to(position, follow(log, middle, orr_undo_log_at(log, middle)->jump));
        undo->level = (older->level + 1u) & 63;
    }
}

static void add_entry(orr_undo_index *index, const orr_undo_log *log, uint64_t position)
{
    orr_undo *undo = orr_undo_log_at(log, position);
    uint64_t *bucket = bucket_of(index, undo->entity);
    undo->older = undo->jump = 0;
    undo->level = 1;
    for (uint64_t at = if_kept(log, *bucket), before = 0, next; at != 0; before = at, at = next) {
        const orr_undo *head = orr_undo_log_at(log, at);
        next = follow(log, at, head->next);
        if (head->entity == undo->entity && head->component == undo->component &&
            head->dropped == undo->dropped) {
            put_after(log, bucket, before, next);
            extend_chain(log, position, at);
            break;
        }
    }
    undo->next = link_to(position, if_kept(log, *bucket));
    *bucket = position;
}

static size_t buckets_wanted(const orr_undo_index *index, const orr_undo_log *log)
{
    const size_t wanted = ORR_MAX(orr_undo_log_bytes(log) / BYTES_PER_BUCKET, RUN);
    return ORR_MIN(wanted, index->most_buckets);
}

orr_status orr_undo_index_reserve(orr_heap *heap, orr_undo_index *index, const orr_undo_log *log)
{
    const size_t wanted = buckets_wanted(index, log);
    if (wanted > index->buckets.capacity) {
        const size_t capacity = 2 * power_below(wanted - 1);
        uint64_t *items = orr_realloc(heap, index->buckets.items, capacity * sizeof *items);
        if (items == NULL) {
            return ORR_NO_MEMORY;
        }
        index->buckets.items = items;
        index->buckets.capacity = capacity;
    }
    return ORR_OK;
}

void orr_undo_index_add(orr_undo_index *index, const orr_undo_log *log, uint64_t position)
{
    const size_t wanted = buckets_wanted(index, log);
    if (position == log->front) {
        /* It holds nothing, so no bucket need be split. */
        while (index->buckets.count < wanted) {
            ORR_VEC_PUSH(&index->buckets, 0);
        }
    }
    while (index->buckets.count < wanted) {
        split_next_bucket(index, log);
    }
    for (; position < log->end; position += orr_undo_log_at(log, position)->size) {
        add_entry(index, log, position);
    }
}

void orr_undo_index_shrink(orr_heap *heap, orr_undo_index *index, orr_undo_log *log)
{
    const uint64_t bytes = orr_undo_log_bytes(log);
    if (index->buckets.capacity <= KEPT_BUCKETS || bytes > REBUILT_BYTES ||
        index->buckets.capacity < 16 * buckets_wanted(index, log)) {
        return;
    }
    orr_undo_index smaller = {.most_buckets = index->most_buckets};
    if (bytes > 0) {
        if (orr_undo_index_reserve(heap, &smaller, log) != ORR_OK) {
            return;
        }
        orr_undo_index_add(&smaller, log, log->front);
    }
    orr_undo_log_retire(log, index->buckets.items, index->buckets.capacity * sizeof(uint64_t));
    *index = smaller;
}

/* `position`, if it is of a commit that the search asks about. */
static uint64_t if_later(const orr_undo_search *search, uint64_t position)
{
    return position != 0 && orr_undo_log_at(search->log, position)->sequence > search->sequence
               ? position
               : 0;
}

static uint64_t first_own_from(const orr_undo_search *search, uint64_t position)
{
    while (if_later(search, position) != 0) {
        const orr_undo *undo = orr_undo_log_at(search->log, position);
        if (undo->entity == search->entity) {
            return position;
        }
        position = follow(search->log, position, undo->next);
    }
    return 0;
}

uint64_t orr_undo_first_head(const orr_undo_search *search)
{
    return search->index->buckets.count > 0
               ? first_own_from(search,
                                if_kept(search->log, *bucket_of(search->index, search->entity)))
               : 0;
}

uint64_t orr_undo_next_head(const orr_undo_search *search, uint64_t head)
{
    return first_own_from(search,
                          follow(search->log, head, orr_undo_log_at(search->log, head)->next));
}

uint64_t orr_undo_oldest(const orr_undo_search *search, uint64_t head)
{
    for (uint64_t at = head, next;; at = next) {
        const orr_undo *undo = orr_undo_log_at(search->log, at);
        next = if_later(search, follow(search->log, at, undo->jump));
        next = next != 0 ? next : if_later(search, follow(search->log, at, undo->older));
        if (next == 0) {
            return at;
        }
    }
}
