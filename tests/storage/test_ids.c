/* Entity ids: never given out twice, and the same after a reopening as without one. */
#include "engine/database.h"
#include "tests/support/allocator.h"
#include "tests/support/records.h"
#include "tests/support/sample_db.h"

static const orr_options *asynchronous(void)
{
    static orr_options options;
    options = ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC);
    return &options;
}

static bool is_alive_now(orr_db *db, orr_entity entity)
{
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    const bool is_alive = sample_is_alive(txn, entity);
    sample_commit(txn);
    return is_alive;
}

static void churn(orr_db *db, orr_entity dead, size_t rounds)
{
    for (size_t round = 0; round < rounds; round++) {
        const orr_entity entity = sample_spawn_now(db, 0, 0);
        EXPECT(entity != dead && entity >> 63 == 0 && !is_alive_now(db, dead));
        sample_destroy_now(db, entity);
    }
}

START_TEST(a_dead_id_never_lives_again)
{
    orr_db *db = sample_open(NULL, NULL);
    const orr_entity dead = sample_spawn_now(db, TRADER, 1);
    sample_destroy_now(db, dead);
    churn(db, dead, 70000);
    EXPECT_EQ(orr_id_slot(sample_spawn_now(db, 0, 0)), orr_id_slot(dead));
    sample_close(db);
}
END_TEST

START_TEST(a_slot_is_retired_at_the_generation_limit)
{
    orr_db *db = sample_open(test_path("db"), asynchronous());
    const orr_entity first = sample_spawn_now(db, TRADER, 1);
    sample_destroy_now(db, first);
    /* In place of two thousand million spawns. */
    db->versions.state->world.allocator.free.items[0] =
        orr_id_make(ORR_LAST_GENERATION - 1, orr_id_slot(first));
    churn(db, first, 1);
    const orr_entity last = sample_spawn_now(db, TRADER, 1);
    EXPECT_EQ(last, orr_id_make(ORR_LAST_GENERATION, orr_id_slot(first)));
    sample_destroy_now(db, last);
    EXPECT_OK(orr_backup(db, test_path("journal")));
    churn(db, last, 100);
    sample_close(db);
    for (int from_journal = 0; from_journal < 2; from_journal++) {
        db = sample_open(test_path(from_journal ? "journal" : "db"), asynchronous());
        churn(db, first, 100);
        for (int round = 0; round < 10; round++) {
            EXPECT(orr_id_slot(sample_spawn_now(db, 0, 0)) != orr_id_slot(first));
        }
        sample_close(db);
    }
}
END_TEST

START_TEST(a_reference_to_a_recycled_slot_resolves_in_a_backup)
{
    orr_db *db = sample_open(_i ? test_path("db") : NULL, asynchronous());
    orr_component target;
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Target", .id = &target, FIELDS(FIELD("of", ORR_ENTITY)))))));
    const orr_entity hunter = sample_spawn_now(db, 0, 0);
    const orr_entity dead = sample_spawn_now(db, TRADER, 1);
    sample_destroy_now(db, dead);
    orr_txn *txn = sample_begin(db, 0);
    const orr_entity prey = sample_spawn(txn, TRADER, 2);
    EXPECT_EQ(orr_id_slot(prey), orr_id_slot(dead));
    EXPECT_OK(orr_add(txn, hunter, target, &prey, sizeof prey));
    sample_commit(txn);
    EXPECT_OK(orr_backup(db, test_path("backup")));
    sample_close(db);

    db = sample_open(test_path("backup"), NULL);
    txn = sample_begin(db, 0);
    orr_entity found;
    EXPECT_OK(orr_get(txn, hunter, target, &found, sizeof found));
    EXPECT_EQ(sample_get(txn, found, PURSE), 2);
    EXPECT(!sample_is_alive(txn, dead));
    sample_commit(txn);
    sample_close(db);
}
END_TEST

/* More than fit in one stored block of free ids. */
enum { MOST_ALIVE = 6000 };

typedef struct herd {
    orr_db *db;
    test_rng rng;
    orr_entity alive[MOST_ALIVE];
    size_t count;
} herd;

static void change_herd(herd *self)
{
    const size_t wanted = test_below(&self->rng, MOST_ALIVE);
    orr_txn *txn = sample_begin(self->db, 0);
    EXPECT_OK(orr_spawn_many(txn, TRADER, test_below(&self->rng, 5), NULL, 0, NULL));
    orr_txn_rollback(txn);
    txn = sample_begin(self->db, 0);
    while (self->count > wanted) {
        orr_entity *victim = &self->alive[test_below(&self->rng, self->count)];
        EXPECT_OK(orr_destroy(txn, *victim, 0));
        *victim = self->alive[--self->count];
    }
    EXPECT_OK(orr_spawn_many(txn, test_below(&self->rng, 2) ? TRADER : 0, wanted - self->count,
                             NULL, 0, self->alive + self->count));
    self->count = wanted;
    sample_commit(txn);
    EXPECT_OK(orr_fence(self->db, NULL));
}

START_TEST(reopening_changes_neither_the_next_ids_nor_the_order_of_rows)
{
    static herd kept;
    static herd reopened;
    kept = (herd){.db = sample_open(NULL, NULL), .rng = test_rng_start(0)};
    reopened = (herd){.db = sample_open(test_path("db"), asynchronous()), .rng = kept.rng};
    for (size_t round = 0; round < test_scale(30); round++) {
        change_herd(&kept);
        change_herd(&reopened);
        if (round % 3 == 0) {
            sample_close(reopened.db);
            reopened.db = sample_open(test_path("db"), asynchronous());
        }
        EXPECT(memcmp(kept.alive, reopened.alive, sizeof kept.alive) == 0);
        EXPECT(sample_row_order(kept.db) == sample_row_order(reopened.db));
        EXPECT(test_hash(kept.db) == test_hash(reopened.db));
    }
    sample_close(kept.db);
    sample_close(reopened.db);
}
END_TEST

START_TEST(the_id_of_an_unfinished_spawn_is_used_up_across_a_reopening)
{
    orr_db *db = sample_open(test_path("db"), NULL);
    const orr_entity unfinished = sample_spawn(sample_begin(db, 0), TRADER, 1);
    sample_close(db);
    db = sample_open(test_path("db"), asynchronous());
    churn(db, unfinished, 3);
    sample_close(db);
}
END_TEST

START_TEST(more_ids_than_there_are_slots_are_refused)
{
    orr_heap heap = {0};
    orr_id_allocator ids;
    orr_entity entity = ORR_NONE;
    orr_ids_init(&ids);
    EXPECT_REFUSED(orr_ids_take(&heap, &ids, (size_t)1 << 31, &entity), ORR_LIMIT, "entities");
    EXPECT_STATUS(orr_ids_take(&heap, &ids, SIZE_MAX, &entity), ORR_LIMIT);
    EXPECT_OK(orr_ids_take(&heap, &ids, 1, &entity));
    EXPECT_EQ(entity, 1);
    orr_ids_free(&ids);
}
END_TEST

START_TEST(bounds_that_there_is_no_memory_for_are_not_taken_on)
{
    test_allocator allocator = {.fail_at = 1};
    orr_heap heap = TEST_HEAP(&allocator);
    orr_id_allocator ids;
    orr_id_allocator recovered;
    orr_ids_init(&ids);
    orr_ids_init(&recovered);
    EXPECT_OK(orr_ids_advance(&recovered, (orr_id_bounds){1000, 1}));
    EXPECT_STATUS(orr_ids_copy(&heap, &recovered, &ids), ORR_NO_MEMORY);
    EXPECT_EQ(orr_ids_bounds(&ids).slots, 1);
    allocator.fail_at = allocator.calls + 1;
    EXPECT_STATUS(orr_ids_reclaim(&heap, &recovered, &(orr_slots){0}), ORR_NO_MEMORY);
    EXPECT_EQ(orr_ids_free_count(&recovered), 0);
    orr_ids_free(&recovered);
    orr_ids_free(&ids);
}
END_TEST

START_TEST(a_block_gives_back_ids_of_every_spread)
{
    test_rng rng = test_rng_start(0);
    orr_heap heap = {0};
    orr_entity ids[ORR_BLOCK_IDS];
    for (uint32_t slot_bits = 0; slot_bits < 32; slot_bits++) {
        for (uint32_t generation_bits = 0; generation_bits < 32; generation_bits++) {
            for (size_t at = 0; at < ORR_BLOCK_IDS; at++) {
                ids[at] = orr_id_make(ORR_LAST_GENERATION - test_below(&rng, 1U << generation_bits),
                                      1 + test_below(&rng, 1U << slot_bits));
            }
            orr_id_block *block = orr_id_block_make(&heap, ids);
            EXPECT(heap.bytes <= ORR_BLOCK_IDS * (slot_bits + generation_bits) / 8 + 128);
            for (size_t at = 0; at < ORR_BLOCK_IDS; at++) {
                EXPECT_EQ(orr_id_block_at(block, at), ids[at]);
            }
            orr_free(block);
        }
    }
}
END_TEST

void test_register(void)
{
    test_add(a_dead_id_never_lives_again);
    test_add(a_slot_is_retired_at_the_generation_limit);
    test_add_loop(a_reference_to_a_recycled_slot_resolves_in_a_backup, 2);
    test_add(reopening_changes_neither_the_next_ids_nor_the_order_of_rows);
    test_add(the_id_of_an_unfinished_spawn_is_used_up_across_a_reopening);
    test_add(more_ids_than_there_are_slots_are_refused);
    test_add(bounds_that_there_is_no_memory_for_are_not_taken_on);
    test_add(a_block_gives_back_ids_of_every_spread);
}
