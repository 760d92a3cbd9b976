/* Truncated files and flipped bytes give the right data or an error: no signal, no wrong value. */
#include "base/compiler.h"
#include "storage/disk/lmdb_file.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"
#include "tests/support/test.h"
#include "tests/support/workload.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CAST_SIZE = 100, STEPS = 60 };
enum { DATA, CATALOG, SEGMENT, TIP, FILES };

static const char *const names[FILES] = {"db/data.mdb", "db/catalog.sqlite",
                                         "db/log-000000000002.seg", "db/log.tip"};

typedef struct specimen {
    workload_model whole;
    uint8_t *bytes[FILES];
    size_t sizes[FILES];
} specimen;

/* Leaves a checkpoint, and one segment with commits after it. */
static void run_and_vanish(void *context)
{
    specimen *sample = context;
    workload_model *model = &sample->whole;
    *model = (workload_model){.character_count = CAST_SIZE};
    workload run = workload_open(test_path("db"), (orr_options){.flags = ORR_OPEN_CREATE}, NULL);
    workload_run(&run, model, STEPS);
    EXPECT_OK(orr_fence(run.db, NULL));
    EXPECT_OK(orr_compact(run.db));
    for (int64_t gold = 1; gold <= 20; gold++) {
        model->tick = orr_current_tick(run.db) + 1;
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
    test_remove(test_path("db"));
    EXPECT(mkdir(test_path("db"), 0755) == 0);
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

/* True if the database was refused. */
static bool expect_right_or_refused(const specimen *sample, int file, uint32_t flags)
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
    workload_expect(&run, &sample->whole);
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
            refusals += expect_right_or_refused(sample, _i, flags | (flags ? 0 : ORR_OPEN_CREATE));
        }
    }
    EXPECT((_i != DATA && _i != SEGMENT) || refusals > 0);
    EXPECT(_i != TIP || refusals == 0);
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
    static const size_t flips[FILES] = {
        [DATA] = 1000, [CATALOG] = 300, [SEGMENT] = 200, [TIP] = 20};
    test_rng rng = test_rng_start((uint64_t)_i);
    specimen *sample = make_specimen();
    size_t refusals = 0;
    for (size_t flip = 0; flip < test_scale(flips[_i]); flip++) {
        const size_t offset = choose_offset(&rng, sample, _i);
        const uint8_t mask = (uint8_t)(1 + test_below(&rng, 255));
        const bool writes = flip % 10 == 0;
        test_file_flip(test_path(names[_i]), offset, mask);
        refusals += expect_right_or_refused(sample, _i, writes ? 0 : ORR_OPEN_READ_ONLY);
        if (writes) {
            restore(sample);
        } else {
            test_file_flip(test_path(names[_i]), offset, mask);
        }
    }
    EXPECT((_i != DATA && _i != SEGMENT) || refusals > 0);
    EXPECT(_i != TIP || refusals == 0);
    free_specimen(sample);
}
END_TEST

static void note_problem(void *context, const orr_problem *problem)
{
    *(bool *)context |=
        problem->entity == ORR_NONE && strstr(problem->message, "is damaged") != NULL;
}

START_TEST(check_finds_damage_done_after_the_opening)
{
    specimen *sample = make_specimen();
    workload run = workload_open(test_path("db"), (orr_options){.flags = ORR_OPEN_READ_ONLY}, NULL);
    EXPECT_OK(orr_check(run.db, NULL, NULL));
    const Purse *purse = &sample->whole.characters[0].purse;
    const int file = _i == 0 ? DATA : SEGMENT;
    const Body *body = &sample->whole.characters[0].body;
    const void *wanted = _i == 0 ? (const void *)body : purse;
    for (size_t at = 0; at + sizeof *body <= sample->sizes[file]; at++) {
        if (memcmp(sample->bytes[file] + at, wanted, sizeof *body) == 0) {
            test_file_flip(test_path(names[file]), at, 1);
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

START_TEST(a_closed_databases_data_file_alone_opens_even_after_lmdb_has_compacted_it)
{
    workload_model model = {.character_count = CAST_SIZE};
    workload run = workload_open(test_path("old"), (orr_options){.flags = ORR_OPEN_CREATE}, NULL);
    workload_run(&run, &model, STEPS);
    EXPECT_OK(orr_close(run.db));
    MDB_env *lmdb;
    EXPECT(mkdir(test_path("db"), 0755) == 0);
    EXPECT_EQ(orr_lmdb_open(test_path("old"), MDB_RDONLY, 1 << 20, &lmdb), MDB_SUCCESS);
    EXPECT_EQ(mdb_env_copy2(lmdb, test_path("db"), MDB_CP_COMPACT), MDB_SUCCESS);
    mdb_env_close(lmdb);
    for (int session = 0; session < 2; session++) {
        run = workload_open(test_path("db"), (orr_options){0}, NULL);
        workload_expect(&run, &model);
        workload_run(&run, &model, model.step + STEPS);
        EXPECT_OK(orr_close(run.db));
    }
}
END_TEST

void test_register(void)
{
    test_io_skip_flushes();
    test_add(a_closed_databases_data_file_alone_opens_even_after_lmdb_has_compacted_it);
    test_add_loop(a_truncated_file_gives_the_right_data_or_an_error, FILES);
    test_add_loop(a_flipped_byte_gives_the_right_data_or_an_error, FILES);
    test_add_loop(check_finds_damage_done_after_the_opening, 2);
}
