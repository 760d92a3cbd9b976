/* What the suites about dumps share. */
#ifndef ORR_TESTS_DUMP_FIXTURE_H
#define ORR_TESTS_DUMP_FIXTURE_H

#include "tests/support/allocator.h"
#include "tests/support/damage.h"
#include "tests/support/game_db.h"
#include "tests/support/io_faults.h"
#include "tests/support/log_files.h"
#include "tests/support/random_world.h"

#include <sqlite3.h>

/* In memory for a NULL path. `allocator` may be NULL. */
static inline orr_db *open_new(const char *path, test_allocator *allocator)
{
    orr_db *db;
    test_io_skip_flushes();
    EXPECT_OK(orr_open(path,
                       &ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE, .workers = 1,
                                 .allocate = allocator != NULL ? test_allocate : NULL,
                                 .release = allocator != NULL ? test_release : NULL,
                                 .allocator_context = allocator),
                       &db));
    return db;
}

static inline void expect_empty(orr_db *db)
{
    orr_stats stats = ORR_INIT(orr_stats);
    EXPECT_OK(orr_get_stats(db, &stats));
    EXPECT(stats.entities == 0 && stats.tick == 0);
    EXPECT(orr_component_next(db, ORR_PARENT) == 0 && orr_archetype_next(db, 0) == 0);
}

/* Gives whether SQLite ran it. */
static inline bool try_sql(const char *path, const char *script)
{
    sqlite3 *file;
    EXPECT_EQ(sqlite3_open(path, &file), SQLITE_OK);
    sqlite3_exec(file, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF", NULL, NULL, NULL);
    const int code = sqlite3_exec(file, script, NULL, NULL, NULL);
    sqlite3_close(file);
    return code == SQLITE_OK;
}

static inline bool count_change(void *count, const orr_log_change *change)
{
    (void)change;
    ++*(size_t *)count;
    return true;
}

static inline size_t count_differences(orr_db *before, orr_db *after)
{
    size_t count = 0;
    EXPECT_OK(orr_visit_differences(before, after, count_change, &count, NULL));
    return count;
}

static inline void fail_on_damage(void *context, const orr_problem *problem)
{
    (void)context;
    EXPECT_MSG(problem->kind != ORR_PROBLEM_DAMAGE, "%s", problem->message);
}

#endif
