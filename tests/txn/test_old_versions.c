/* The memory of old versions: it stays within history_bytes, and goes back a little at a time. */
#include "base/compiler.h"
#include "tests/support/allocator.h"
#include "tests/support/records.h"
#include "tests/support/sample_db.h"

enum { HAULERS = 400, MIB = 1 << 20 };

static test_allocator allocator;
static size_t peak;
static orr_db *db;
static orr_entity haulers[HAULERS];

static void *allocate(void *context, size_t size)
{
    void *memory = test_allocate(context, size);
    peak = ORR_MAX(peak, allocator.live_bytes);
    return memory;
}

static void write_some(orr_component component, size_t count, int32_t amount)
{
    orr_txn *txn = sample_begin(db, 0);
    for (size_t at = 0; at < count; at++) {
        sample_set(txn, haulers[at], component, amount);
    }
    sample_commit(txn);
}

/* A snapshot that has seen the last values makes the commit keep them. */
static void write_watched(orr_component component, size_t count, int32_t amount)
{
    orr_txn *watcher = sample_begin(db, ORR_TXN_READ_ONLY);
    write_some(component, count, amount);
    orr_txn_rollback(watcher);
}

static void start(uint64_t limit)
{
    db = sample_open(NULL, &ORR_INIT(orr_options, .workers = 1, .history_bytes = limit,
                                     .allocate = allocate, .release = test_release,
                                     .allocator_context = &allocator));
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_OK(orr_spawn_many(txn, HAULER, HAULERS, NULL, 0, haulers));
    sample_commit(txn);
    /* So that any of the three transactions has all the memory that it will need. */
    orr_txn *txns[3];
    for (size_t at = 0; at < 3; at++) {
        txns[at] = sample_begin(db, 0);
        for (size_t hauler = 0; hauler < HAULERS; hauler++) {
            sample_set(txns[at], haulers[hauler], CARGO, 0);
        }
    }
    for (size_t at = 0; at < 3; at++) {
        orr_txn_rollback(txns[at]);
    }
    EXPECT_OK(orr_fence(db, NULL));
}

static bool is_too_old(orr_txn *txn)
{
    sample_value value;
    const orr_status status = orr_get(txn, haulers[0], PURSE, &value, sizeof value);
    EXPECT(status == ORR_TOO_OLD || (status == ORR_OK && value.amount == 0));
    return status == ORR_TOO_OLD;
}

/* With small values and large, and with commits that are small or larger than the limit. */
START_TEST(memory_never_passes_the_limit_and_most_of_it_is_used)
{
    static const struct {
        size_t limit;
        orr_component component;
        size_t count;
    } cases[] = {{(size_t)4 * MIB, PURSE, 100},
                 {(size_t)4 * MIB, CARGO, 10},
                 {(size_t)4 * MIB, CARGO, HAULERS},
                 {300 << 10, CARGO, HAULERS}};
    start(cases[_i].limit);
    /* The peak of the same commits with no snapshot to keep anything for. */
    peak = 0;
    write_some(cases[_i].component, cases[_i].count, 0);
    const size_t before = peak;
    orr_txn *forgotten = sample_begin(db, ORR_TXN_READ_ONLY);
    uint64_t most_used = 0;
    for (int32_t amount = 1; !is_too_old(forgotten); amount++) {
        most_used = test_stats(db).history_bytes;
        write_watched(cases[_i].component, cases[_i].count, amount);
    }
    EXPECT(peak <= before + cases[_i].limit);
    EXPECT(most_used + 1100 * cases[_i].count >= cases[_i].limit / 4 * 3);
    EXPECT_EQ(test_stats(db).history_bytes, 0);
    orr_txn_rollback(forgotten);
    sample_close(db);
}
END_TEST

START_TEST(the_largest_values_stay_within_the_limit_too)
{
    const size_t limit = (size_t)4 * MIB;
    static uint8_t bytes[ORR_MAX_COMPONENT_SIZE];
    orr_component vault;
    start(limit);
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD("Vault", .id = &vault,
                                  FIELDS(FIELD("bytes", ORR_U8, .count = sizeof bytes)))))));
    orr_txn *txn = sample_begin(db, 0);
    EXPECT_OK(orr_add(txn, haulers[0], vault, NULL, 0));
    sample_commit(txn);
    const size_t before = peak = allocator.live_bytes;
    for (orr_txn *forgotten = sample_begin(db, 0); !is_too_old(forgotten);) {
        orr_txn *watcher = sample_begin(db, ORR_TXN_READ_ONLY);
        txn = sample_begin(db, 0);
        EXPECT_OK(orr_set(txn, haulers[0], vault, bytes, sizeof bytes));
        sample_commit(txn);
        orr_txn_rollback(watcher);
    }
    EXPECT(peak <= before + limit && peak > before + limit / 4 * 3);
    EXPECT_OK(orr_close(db));
}
END_TEST

START_TEST(fences_give_the_memory_of_a_forgotten_snapshot_back_in_small_parts)
{
    const size_t limit = (size_t)16 * MIB;
    start(limit);
    const size_t before = allocator.live_bytes;
    orr_txn *forgotten = sample_begin(db, ORR_TXN_READ_ONLY);
    for (int32_t amount = 1; !is_too_old(forgotten); amount++) {
        write_watched(CARGO, HAULERS, amount);
    }
    EXPECT(allocator.live_bytes > before + limit / 2);
    for (int fence = 0; fence < 30; fence++) {
        const size_t held = allocator.live_bytes;
        EXPECT_OK(orr_fence(db, NULL));
        EXPECT(allocator.live_bytes + limit / 4 > held);
    }
    EXPECT(allocator.live_bytes < before + MIB);
    orr_txn_rollback(forgotten);
    sample_close(db);
}
END_TEST

/* The room is made in the middle of a commit, which the younger snapshot must still see past. */
START_TEST(only_as_many_snapshots_end_as_must)
{
    enum { SNAPSHOTS = 40 };
    test_rng rng = test_rng_start(0);
    orr_txn *txns[SNAPSHOTS] = {0};
    int32_t now[HAULERS] = {0}, seen[SNAPSHOTS][HAULERS];
    size_t checked = 0, ended = 0;
    start(MIB);
    for (size_t round = 0; round < test_scale(200); round++) {
        const size_t count = 1 + test_below(&rng, test_below(&rng, 4) ? 20 : HAULERS);
        orr_txn_rollback(txns[round % SNAPSHOTS]);
        txns[round % SNAPSHOTS] = sample_begin(db, ORR_TXN_READ_ONLY);
        memcpy(seen[round % SNAPSHOTS], now, sizeof now);
        write_some(CARGO, count, (int32_t)round + 1);
        for (size_t at = 0; at < count; at++) {
            now[at] = (int32_t)round + 1;
        }
        for (size_t age = 0; age <= ORR_MIN(round, SNAPSHOTS - 1); age++) {
            const size_t which = (round - age) % SNAPSHOTS;
            const size_t hauler = test_below(&rng, HAULERS);
            if (is_too_old(txns[which])) {
                EXPECT(age > 1);
                ended++;
                break;
            }
            EXPECT_EQ(sample_get(txns[which], haulers[hauler], CARGO), seen[which][hauler]);
            checked++;
        }
    }
    EXPECT(ended > 0 && checked > 5 * ended);
    EXPECT_OK(orr_close(db));
}
END_TEST

void test_register(void)
{
    test_add_loop(memory_never_passes_the_limit_and_most_of_it_is_used, 4);
    test_add(the_largest_values_stay_within_the_limit_too);
    test_add(fences_give_the_memory_of_a_forgotten_snapshot_back_in_small_parts);
    test_add(only_as_many_snapshots_end_as_must);
}
