/* The undo log and its index, against a plain list. */
#include "tests/support/allocator.h"
#include "tests/support/test.h"
#include "txn/state/undo_index.h"

#include <stdlib.h>

typedef struct entry {
    uint64_t position;
    orr_undo undo;
} entry;

typedef struct trial {
    test_rng rng;
    orr_heap heap;
    orr_undo_log log;
    orr_undo_index index;
    entry *entries; /* Those from `first` on are kept. */
    size_t first;
    size_t count;
    uint64_t sequence;
    size_t entities;
} trial;

/* Some are neighbours, some a power of two apart, and some one slot in several generations. */
static orr_entity any_entity(trial *self)
{
    const uint64_t number = 1 + test_below(&self->rng, 1 + test_below(&self->rng, self->entities));
    return number << (number % 3 * 16);
}

static void append(trial *self)
{
    const bool is_large = test_below(&self->rng, 300) == 0;
    const size_t words = test_below(&self->rng, is_large ? ORR_MAX_COMPONENT_SIZE / 8 + 1 : 4);
    const orr_undo undo = {
        self->sequence + 1, any_entity(self), .size = (sizeof undo + 8 * words) & 0x7fff,
        .component = test_below(&self->rng, 3) & 3, .dropped = test_below(&self->rng, 8) == 0};
    self->entries[self->count++] = (entry){self->log.end, undo};
    orr_undo *stored = orr_undo_log_add(&self->heap, &self->log, undo.size);
    EXPECT(stored != NULL);
    *stored = undo;
    memset(stored + 1, (int)(undo.entity % 251), 8 * words);
}

static void commit(trial *self, size_t count)
{
    const uint64_t start = self->log.end;
    for (size_t at = 0; at < count; at++) {
        append(self);
    }
    EXPECT_OK(orr_undo_index_reserve(&self->heap, &self->index, &self->log));
    if (test_below(&self->rng, 10) == 0) {
        orr_undo_log_cut(&self->log, start);
        self->count -= count;
    } else {
        orr_undo_index_add(&self->index, &self->log, start);
        self->sequence++;
    }
}

static void drop(trial *self)
{
    const size_t kept = self->count - self->first;
    self->first += test_below(&self->rng, 3) == 0 ? kept - ORR_MIN(kept, test_below(&self->rng, 3))
                                                  : test_below(&self->rng, kept / 2 + 1);
    orr_undo_log_drop(&self->log, self->first < self->count ? self->entries[self->first].position
                                                            : self->log.end);
    orr_undo_index_shrink(&self->heap, &self->index, &self->log);
    orr_spares_free(orr_undo_log_take_spares(&self->log, test_below(&self->rng, 3)));
}

static size_t chain_of(const orr_undo *undo)
{
    return 2 * (size_t)undo->component + undo->dropped;
}

static void expect_same_chains(trial *self)
{
    const orr_undo_search search = {&self->index, &self->log, any_entity(self),
                                    self->sequence -
                                        test_below(&self->rng, self->sequence / 4 + 1)};
    uint64_t newest[6] = {0}, oldest[6] = {0}, last = UINT64_MAX;
    for (size_t at = self->first; at < self->count; at++) {
        const entry *one = &self->entries[at];
        if (one->undo.entity == search.entity && one->undo.sequence > search.sequence) {
            const size_t chain = chain_of(&one->undo);
            newest[chain] = one->position;
            oldest[chain] = oldest[chain] != 0 ? oldest[chain] : one->position;
        }
    }
    ORR_EACH_UNDO_HEAD (head, &search) {
        const orr_undo *undo = orr_undo_log_at(&self->log, head);
        EXPECT(head < last);
        EXPECT_EQ(head, newest[chain_of(undo)]);
        EXPECT_EQ(orr_undo_oldest(&search, head), oldest[chain_of(undo)]);
        EXPECT(undo->size == sizeof *undo ||
               ((const uint8_t *)undo)[undo->size - 1] == undo->entity % 251);
        newest[chain_of(undo)] = 0;
        last = head;
    }
    for (size_t chain = 0; chain < 6; chain++) {
        EXPECT_EQ(newest[chain], 0);
    }
}

static void expect_overhang(const orr_undo_log *log)
{
    const size_t usual = ((size_t)1 << log->shift) + 1024;
    size_t overhang = 0;
    for (size_t at = 0; at < log->extents.count; at++) {
        overhang +=
            log->extents.items[at].capacity - ORR_MIN(log->extents.items[at].capacity, usual);
    }
    EXPECT_EQ(log->overhang, overhang);
}

/* An entry that is taken back leaves a spare of just the size that the same entry then needs. */
START_TEST(an_extent_that_is_used_again_counts_as_it_did)
{
    enum { LARGE = 8032 };
    orr_heap heap = {0};
    orr_undo_log log;
    orr_undo_log_init(&log, 1 << 20);
    for (int at = 0; at < 8; at++) {
        EXPECT(orr_undo_log_add(&heap, &log, LARGE) != NULL);
    }
    const uint64_t last = log.end;
    for (int again = 0; again < 3; again++) {
        EXPECT(orr_undo_log_add(&heap, &log, LARGE) != NULL);
        EXPECT(log.overhang > 0);
        expect_overhang(&log);
        orr_undo_log_drop(&log, last);
        orr_undo_log_cut(&log, last);
        EXPECT_EQ(log.overhang, 0);
    }
    orr_undo_log_free(&log);
}
END_TEST

START_TEST(every_chain_is_that_of_a_plain_list)
{
    enum { MOST_IN_COMMIT = 6000 };
    static const size_t entities[] = {2, 40, 20000};
    const size_t total = test_scale(150000);
    test_allocator allocator = {0};
    trial self = {test_rng_start((uint64_t)_i), TEST_HEAP(&allocator),
                  .entries = calloc(total + MOST_IN_COMMIT, sizeof(entry)),
                  .entities = entities[_i]};
    EXPECT(self.entries != NULL);
    orr_undo_log_init(&self.log, 4 << 20);
    orr_undo_index_init(&self.index, 4 << 20);
    while (self.count < total) {
        commit(&self, 1 + test_below(&self.rng, test_below(&self.rng, 50) ? 20 : MOST_IN_COMMIT));
        if (test_below(&self.rng, 150) == 0) {
            drop(&self);
        }
        expect_same_chains(&self);
        expect_overhang(&self.log);
    }
    orr_undo_index_free(&self.index);
    orr_undo_log_free(&self.log);
    EXPECT_EQ(allocator.live_bytes, 0);
    free(self.entries);
}
END_TEST

void test_register(void)
{
    test_add(an_extent_that_is_used_again_counts_as_it_did);
    test_add_loop(every_chain_is_that_of_a_plain_list, 3);
}
