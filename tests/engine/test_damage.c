/* Truncated files and flipped bytes give the right data or an error: no signal, no wrong value. */
#include "base/compiler.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/test.h"
#include "tests/support/workload.h"

#include <stdlib.h>
#include <unistd.h>

enum { CAST_SIZE = 100, STEPS = 60 };
enum { DATA, CATALOG, READERS, FILES };

static const char *const names[FILES] = {"db/data.mdb", "db/catalog.sqlite", "db/lock.mdb"};

typedef struct specimen {
    workload_model whole;
    workload_model before; /* Without the last LMDB commit. */
    uint8_t *bytes[FILES];
    size_t sizes[FILES];
} specimen;

/* Leaves a checkpoint and a journal, whose last commit has an LMDB transaction to itself. */
static void run_and_vanish(void *context)
{
    specimen *sample = context;
    workload_model *model = &sample->whole;
    *model = (workload_model){.character_count = CAST_SIZE};
    workload run = workload_open(test_path("db"), (orr_options){.flags = ORR_OPEN_CREATE}, NULL);
    workload_run(&run, model, STEPS);
    EXPECT_OK(orr_fence(run.db, NULL));
    for (int64_t gold = 1; gold <= 20; gold++) {
        EXPECT_OK(orr_wait_durable(run.db, ORR_EVERYTHING));
        model->tick = orr_current_tick(run.db) + 1;
        sample->before = *model;
        orr_txn *txn;
        EXPECT_OK(orr_txn_begin(run.db, NULL, &txn));
        Purse *purse = &model->characters[0].purse;
        purse->gold = gold;
        EXPECT_OK(orr_set(txn, workload_find(&run, txn, 0), run.purse, purse, sizeof *purse));
        EXPECT_OK(orr_txn_commit(txn, NULL));
    }
}

static specimen *make_specimen(void)
{
    specimen *sample = test_shared_memory(sizeof *sample);
    EXPECT(!test_child_wait(test_child_start(run_and_vanish, sample)));
    for (int file = 0; file < FILES; file++) {
        sample->bytes[file] = test_file_load(test_path(names[file]), &sample->sizes[file]);
    }
    return sample;
}

static void restore(const specimen *sample)
{
    for (int file = 0; file < FILES; file++) {
        test_file_save(test_path(names[file]), sample->bytes[file], sample->sizes[file]);
    }
}

static void free_specimen(specimen *sample)
{
    for (int file = 0; file < FILES; file++) {
        free(sample->bytes[file]);
    }
}

static int64_t first_gold(const workload *run)
{
    orr_txn *txn;
    Purse purse = {0};
    EXPECT_OK(orr_txn_begin(run->db, NULL, &txn));
    EXPECT_OK(orr_get(txn, workload_find(run, txn, 0), run->purse, &purse, sizeof purse));
    orr_txn_rollback(txn);
    return purse.gold;
}

/* True if the database was refused. */
static bool expect_right_or_refused(const specimen *sample, int file, uint32_t flags,
                                    bool may_be_older)
{
    workload run;
    const orr_status status =
        workload_try_open(&run, test_path("db"), (orr_options){.flags = flags}, NULL);
    if (status != ORR_OK) {
        /* The catalog's header has a version and an owner, and no checksum. */
        const bool is_other =
            file == CATALOG && (status == ORR_NEWER_FORMAT || status == ORR_NOT_DATABASE);
        EXPECT_REFUSED(status, is_other ? status : ORR_CORRUPT, names[file]);
        return true;
    }
    const bool is_older =
        may_be_older && first_gold(&run) != sample->whole.characters[0].purse.gold;
    workload_expect(&run, is_older ? &sample->before : &sample->whole);
    EXPECT_OK(orr_close(run.db));
    return false;
}

START_TEST(a_truncated_file_gives_the_right_data_or_an_error)
{
    specimen *sample = make_specimen();
    size_t refusals = 0;
    const size_t stride = ORR_MAX(sample->sizes[_i] / test_scale(20), 1);
    for (size_t size = 0; size < sample->sizes[_i]; size += size < 100 ? 33 : stride) {
        for (uint32_t flags = 0; flags <= ORR_OPEN_READ_ONLY; flags += ORR_OPEN_READ_ONLY) {
            restore(sample);
            EXPECT(truncate(test_path(names[_i]), (off_t)size) == 0);
            refusals +=
                expect_right_or_refused(sample, _i, flags | (flags ? 0 : ORR_OPEN_CREATE), false);
        }
    }
    EXPECT(_i != DATA || refusals > 0);
    EXPECT(_i != READERS || refusals == 0);
    free_specimen(sample);
}
END_TEST

/* Most of a file is free or padding, so most flips go to a byte that is not zero. */
static size_t choose_offset(test_rng *rng, const specimen *sample, int file)
{
    const bool takes_any = test_below(rng, 4) == 0;
    for (;;) {
        const size_t offset = test_below(rng, sample->sizes[file]);
        if (takes_any || sample->bytes[file][offset] != 0) {
            return offset;
        }
    }
}

START_TEST(a_flipped_byte_gives_the_right_data_or_an_error)
{
    static const size_t flips[FILES] = {[DATA] = 1000, [CATALOG] = 300, [READERS] = 20};
    const size_t meta_pages_end = 2 * (size_t)sysconf(_SC_PAGESIZE);
    test_rng rng = test_rng_start((uint64_t)_i);
    specimen *sample = make_specimen();
    size_t refusals = 0;
    for (size_t flip = 0; flip < test_scale(flips[_i]); flip++) {
        const size_t offset = choose_offset(&rng, sample, _i);
        const uint8_t mask = (uint8_t)(1 + test_below(&rng, 255));
        const bool writes = flip % 10 == 0;
        test_file_flip(test_path(names[_i]), offset, mask);
        refusals += expect_right_or_refused(sample, _i, writes ? 0 : ORR_OPEN_READ_ONLY,
                                            _i == DATA && offset < meta_pages_end);
        if (writes) {
            restore(sample);
        } else {
            test_file_flip(test_path(names[_i]), offset, mask);
        }
    }
    EXPECT(_i != DATA || refusals > 0);
    EXPECT(_i != READERS || refusals == 0);
    free_specimen(sample);
}
END_TEST

static void note_problem(void *context, const orr_problem *problem)
{
    *(bool *)context |= problem->entity == ORR_NONE && strstr(problem->message, "checksum") != NULL;
}

START_TEST(check_finds_damage_done_after_the_opening)
{
    specimen *sample = make_specimen();
    workload run = workload_open(test_path("db"), (orr_options){.flags = ORR_OPEN_READ_ONLY}, NULL);
    EXPECT_OK(orr_check(run.db, NULL, NULL));
    const Purse *purse = &sample->whole.characters[0].purse;
    for (size_t at = 0; at + sizeof *purse <= sample->sizes[DATA]; at++) {
        if (memcmp(sample->bytes[DATA] + at, purse, sizeof *purse) == 0) {
            test_file_flip(test_path(names[DATA]), at, 1);
        }
    }
    bool is_named = false;
    EXPECT_STATUS(orr_check(run.db, note_problem, &is_named), ORR_CORRUPT);
    EXPECT(is_named);
    EXPECT_STATUS(orr_backup(run.db, test_path("copy")), ORR_CORRUPT);
    workload_expect(&run, &sample->whole);
    EXPECT_OK(orr_close(run.db));
    free_specimen(sample);
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add_loop(a_truncated_file_gives_the_right_data_or_an_error, FILES);
    test_add_loop(a_flipped_byte_gives_the_right_data_or_an_error, FILES);
    test_add(check_finds_damage_done_after_the_opening);
}
