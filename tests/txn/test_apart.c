/* Threads that only read write no cache line in common.
 *
 * All of the database's memory is in one arena, which is compared with a copy of itself at each
 * step of a transaction, and in the middle of a read. A word that is put back within one step is
 * not seen, but the `readers` benchmark would show it. */
#include "base/compiler.h"
#include "tests/support/sample_db.h"

#include <pthread.h>
#include <semaphore.h>

enum { LINES = 1 << 15, READERS = 2, ROUNDS = 12 };

static _Alignas(ORR_CACHE_LINE) uint8_t arena[LINES][ORR_CACHE_LINE];
static uint8_t copy[LINES][ORR_CACHE_LINE];
static uint8_t writers[LINES]; /* A bit for each reader. */
static size_t used;

static orr_db *db;
static orr_entity trader, walker;
static sem_t turns[READERS];
static _Thread_local size_t own;
static bool is_watching;

static void *allocate(void *context, size_t size)
{
    (void)context;
    const size_t first = used;
    used += (size + ORR_CACHE_LINE - 1) / ORR_CACHE_LINE;
    EXPECT(used <= LINES);
    return arena[first];
}

static void release(void *context, void *memory, size_t size)
{
    (void)context;
    (void)memory;
    (void)size;
}

static void look(void)
{
    for (size_t line = 0; line < used; line++) {
        if (memcmp(arena[line], copy[line], ORR_CACHE_LINE) != 0) {
            writers[line] |= (uint8_t)(is_watching << own);
            memcpy(copy[line], arena[line], ORR_CACHE_LINE);
        }
    }
}

static orr_verdict look_from_filter(void *context, orr_entity entity)
{
    (void)context;
    (void)entity;
    look();
    return ORR_KEEP;
}

static void read_all_ways(orr_results *results)
{
    const orr_filter looking = ORR_INIT(orr_filter, .callback = look_from_filter);
    orr_txn *txn = sample_begin(db, ORR_TXN_READ_ONLY);
    look();
    EXPECT_OK(orr_search_radius(txn, SPOT, (double[]){10, 0}, 1, &looking, results));
    EXPECT_OK(orr_search_radius(txn, BODY, (double[]){1, 0}, 1, &looking, results));
    EXPECT_OK(orr_search_nearest(txn, BODY, (double[]){1, 0}, 1, 5, NULL, results));
    EXPECT_EQ(results->count, 1);
    EXPECT_EQ(sample_get(txn, walker, BODY), 1);
    EXPECT_EQ(sample_get(txn, trader, PURSE), 10);
    EXPECT_OK(orr_find_range(txn, PURSE, "amount", NULL, results));
    look();
    sample_commit(txn);
    look();
}

/* They take turns. In the first of them, each takes the memory that it goes on using. */
static void *read_in_turns(void *number)
{
    orr_results results = ORR_INIT(orr_results);
    own = *(const size_t *)number;
    for (int round = 0; round < ROUNDS; round++) {
        sem_wait(&turns[own]);
        is_watching = round >= 2;
        read_all_ways(&results);
        if (round == ROUNDS - 1) {
            is_watching = false;
            orr_results_free(&results);
        } else if (round == ROUNDS / 2) {
            /* So that they earn their passes again. */
            is_watching = false;
            sample_set_now(db, trader, SPOT, 10);
        }
        look();
        sem_post(&turns[(own + 1) % READERS]);
    }
    return NULL;
}

START_TEST(two_threads_that_begin_read_and_end_write_no_line_in_common)
{
    pthread_t threads[READERS];
    size_t numbers[READERS], written[READERS] = {0};
    db = sample_open(
        NULL, &ORR_INIT(orr_options, .workers = 1, .allocate = allocate, .release = release));
    trader = sample_spawn_now(db, TRADER, 10);
    walker = sample_spawn_now(db, WALKER, 1);
    for (size_t at = 0; at < READERS; at++) {
        numbers[at] = at;
        sem_init(&turns[at], 0, at == 0);
    }
    for (size_t at = 0; at < READERS; at++) {
        EXPECT_EQ(pthread_create(&threads[at], NULL, read_in_turns, &numbers[at]), 0);
    }
    for (size_t at = 0; at < READERS; at++) {
        EXPECT_EQ(pthread_join(threads[at], NULL), 0);
    }
    for (size_t line = 0; line < used; line++) {
        EXPECT_MSG(writers[line] != 3, "both wrote line %zu", line);
        written[0] += writers[line] == 1;
        written[1] += writers[line] == 2;
    }
    EXPECT(written[0] > 3 && written[1] > 3);
    sample_close(db);
}
END_TEST

void test_register(void)
{
    test_add(two_threads_that_begin_read_and_end_write_no_line_in_common);
}
