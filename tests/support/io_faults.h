/* Faults in writes and flushes, LMDB's and SQLite's included.
 *
 * A suite that calls any of these gets its own pwrite(), pwrite64(), writev(), fsync(),
 * fdatasync(), ftruncate64(), rename() and unlink(), which count the writes and flushes of all
 * threads. A forked child inherits the plan. */
#ifndef ORR_TESTS_IO_FAULTS_H
#define ORR_TESTS_IO_FAULTS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef enum test_io_fault {
    TEST_IO_NONE,
    TEST_IO_FAIL_ONCE, /* That call fails with EIO. */
    TEST_IO_FULL_ONCE, /* That call fails with ENOSPC: a large file did not fit, and small ones do.
                        */
    TEST_IO_DISK_FULL, /* That call and all after it fail with ENOSPC. */
    TEST_IO_FILLS,     /* The same, but that write still stores its first half. */
    TEST_IO_KILL       /* The process dies by SIGKILL, with half of a large write done. */
} test_io_fault;

/* Starts the count again, with `fault` at the call numbered `call` from 1. */
void test_io_plan(test_io_fault fault, size_t call);

size_t test_io_calls(void);

/* Written since the plan. */
size_t test_io_bytes(void);

/* Whether the planned call has come. */
bool test_io_struck(void);

/* A letter for each of the first calls since the plan: `w` a write, `m` a write of an LMDB meta
 * page, `f` a file's flush, `d` a folder's. Read it while no thread writes. */
const char *test_io_trace(void);

/* From now on flushes are counted, and can fail or stall, but do not reach the disk. Only a loss of
 * power could tell, and a test that makes hundreds of databases runs ten times as fast. */
void test_io_skip_flushes(void);

/* A disk that hangs: from the first call to the second, every flush waits. */
void test_io_stall(void);
void test_io_resume(void);

/* Waits until a flush is stalled. */
void test_io_await_stalled(void);

/* Told of each call, with no other under way. A name is an absolute path. */
typedef struct test_io_watcher {
    void (*write)(int file, const void *bytes, size_t size, off_t offset, bool flushes);
    void (*flush)(int file);
    void (*rename)(const char *from, const char *to); /* `to` is NULL for an unlink. */
    void (*truncate)(int file, off_t size);           /* It may be NULL. */
} test_io_watcher;

/* NULL stops the watching. */
void test_io_watch(const test_io_watcher *watcher);

#endif
