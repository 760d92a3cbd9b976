/* Looking at a database's log from inside. */
#ifndef ORR_TESTS_LOG_FILES_H
#define ORR_TESTS_LOG_FILES_H

#include "engine/database.h"
#include "storage/disk/folder.h"
#include "tests/support/test.h"

/* Waits for the one under way, if there is one, and gives the health. */
static inline orr_status test_await_checkpoint(orr_db *db)
{
    return orr_checkpointer_wait(&db->durability.store->checkpointer);
}

/* Waits until a handle that writes has nothing left to write. */
static inline void test_settle(orr_db *db)
{
    EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
    EXPECT_OK(test_await_checkpoint(db));
}

/* Where its next frame will go. */
static inline orr_log_place test_log_end(orr_db *db)
{
    test_settle(db);
    return orr_writer_get_state(&db->durability.store->writer).end.place;
}

static inline orr_path test_segment_path(const char *folder, uint64_t number)
{
    const orr_file_name name = orr_series_name(ORR_SEGMENTS, number);
    return orr_path_in(folder, name.text);
}

static inline orr_position test_position(orr_db *db)
{
    orr_position position;
    EXPECT_OK(orr_get_position(db, &position));
    return position;
}

static inline orr_db *test_open(const char *path, uint32_t flags)
{
    orr_db *db;
    EXPECT_OK(orr_open(path, &ORR_INIT(orr_options, .flags = flags, .workers = 1), &db));
    return db;
}

static inline void test_retain(orr_db *db, uint64_t seconds, uint64_t bytes)
{
    EXPECT_OK(orr_set_retention(db, &ORR_INIT(orr_retention, .seconds = seconds, .bytes = bytes)));
}

#endif
