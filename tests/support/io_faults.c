#include "tests/support/io_faults.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { TRACE_SIZE = 256, SECTOR_SIZE = 512, POLL_MICROSECONDS = 100 };

static _Atomic test_io_fault planned_fault;
static atomic_size_t planned_call;
static atomic_size_t calls;
static atomic_size_t bytes_written;
static _Atomic(const test_io_watcher *) watching;
static pthread_mutex_t watch_mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_char trace[TRACE_SIZE];
static atomic_bool skips_flushes;
static atomic_bool is_stalled;
static atomic_size_t stalled_flushes;

void test_io_plan(test_io_fault fault, size_t call)
{
    planned_fault = TEST_IO_NONE;
    calls = bytes_written = 0;
    planned_call = call;
    planned_fault = fault;
}

size_t test_io_calls(void)
{
    return calls;
}

size_t test_io_bytes(void)
{
    return bytes_written;
}

void test_io_watch(const test_io_watcher *watcher)
{
    watching = watcher;
}

static const test_io_watcher *begin_watched(void)
{
    const test_io_watcher *watcher = watching;
    if (watcher != NULL) {
        pthread_mutex_lock(&watch_mutex);
    }
    return watcher;
}

static void end_watched(const test_io_watcher *watcher)
{
    if (watcher != NULL) {
        pthread_mutex_unlock(&watch_mutex);
    }
}

bool test_io_struck(void)
{
    return planned_fault != TEST_IO_NONE && calls >= planned_call;
}

const char *test_io_trace(void)
{
    static char text[TRACE_SIZE + 1];
    size_t length = 0;
    for (; length < calls && length < TRACE_SIZE; length++) {
        text[length] = trace[length];
    }
    text[length] = '\0';
    return text;
}

void test_io_skip_flushes(void)
{
    skips_flushes = true;
}

void test_io_stall(void)
{
    is_stalled = true;
}

void test_io_resume(void)
{
    is_stalled = false;
}

void test_io_await_stalled(void)
{
    while (stalled_flushes == 0) {
        usleep(POLL_MICROSECONDS);
    }
}

/* Counts a call, and gives the fault that it meets, with errno set for a failure. */
static test_io_fault count_call(char letter)
{
    const size_t call = ++calls;
    if (call <= TRACE_SIZE) {
        trace[call - 1] = letter;
    }
    const test_io_fault fault = planned_fault;
    if (fault == TEST_IO_NONE || call < planned_call ||
        (call > planned_call && (fault == TEST_IO_FAIL_ONCE || fault == TEST_IO_FULL_ONCE))) {
        return TEST_IO_NONE;
    }
    errno = fault == TEST_IO_FAIL_ONCE ? EIO : ENOSPC;
    return fault == TEST_IO_FILLS && call > planned_call ? TEST_IO_DISK_FULL : fault;
}

static int strike(test_io_fault fault)
{
    if (fault == TEST_IO_KILL) {
        raise(SIGKILL);
    }
    return -1;
}

static size_t torn(size_t size)
{
    return size / 2 / SECTOR_SIZE * SECTOR_SIZE;
}

/* O_DSYNC cannot be taken off a descriptor, so this opens the file again without it. */
static ssize_t write_unflushed(int file, const void *bytes, size_t size, off_t offset)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    const int plain = open(path, O_WRONLY | O_CLOEXEC);
    const ssize_t written = syscall(SYS_pwrite64, plain >= 0 ? plain : file, bytes, size, offset);
    if (plain >= 0) {
        close(plain);
    }
    return written;
}

static ssize_t store(int file, const void *bytes, size_t size, off_t offset, bool flushes)
{
    const test_io_watcher *watcher = begin_watched();
    const ssize_t written = flushes && skips_flushes
                                ? write_unflushed(file, bytes, size, offset)
                                : syscall(SYS_pwrite64, file, bytes, size, offset);
    bytes_written += written > 0 ? (size_t)written : 0;
    if (watcher != NULL && written > 0) {
        watcher->write(file, bytes, (size_t)written, offset, flushes);
    }
    end_watched(watcher);
    return written;
}

/* It writes by the clock, and nothing of the database's. */
static bool is_publisher(void)
{
    char name[16];
    return prctl(PR_GET_NAME, name) == 0 && strcmp(name, "orrery-figures") == 0;
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    if (is_publisher()) {
        return syscall(SYS_pwrite64, file, bytes, size, offset);
    }
    /* LMDB writes its meta pages, and nothing else, through a descriptor that flushes by itself. */
    const bool is_meta = fcntl(file, F_GETFL) & O_DSYNC;
    const test_io_fault fault = count_call(is_meta ? 'm' : 'w');
    if (fault == TEST_IO_NONE || (fault == TEST_IO_FILLS && torn(size) > 0)) {
        return store(file, bytes, fault == TEST_IO_NONE ? size : torn(size), offset, is_meta);
    }
    if (fault == TEST_IO_KILL) {
        store(file, bytes, torn(size), offset, is_meta);
    }
    return strike(fault);
}

#ifdef __GLIBC__
ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset)
{
    return pwrite(file, bytes, size, offset);
}
#endif

ssize_t writev(int file, const struct iovec *parts, int count)
{
    const test_io_fault fault = count_call('w');
    const bool is_cut = fault == TEST_IO_KILL || (fault == TEST_IO_FILLS && count > 1);
    if (fault != TEST_IO_NONE && !is_cut) {
        return strike(fault);
    }
    const off_t start = lseek(file, 0, SEEK_CUR);
    off_t done = 0;
    for (int part = 0; part < (is_cut ? count / 2 : count); part++) {
        const ssize_t written =
            store(file, parts[part].iov_base, parts[part].iov_len, start + done, false);
        if (written < 0) {
            return -1;
        }
        done += written;
    }
    lseek(file, start + done, SEEK_SET);
    return fault == TEST_IO_KILL ? strike(fault) : done;
}

static int flush(long call, int file)
{
    if (is_stalled) {
        stalled_flushes++;
        while (is_stalled) {
            usleep(POLL_MICROSECONDS);
        }
        stalled_flushes--;
    }
    struct stat status;
    const bool is_folder = fstat(file, &status) == 0 && S_ISDIR(status.st_mode);
    const test_io_fault fault = count_call(is_folder ? 'd' : 'f');
    if (fault != TEST_IO_NONE) {
        return strike(fault);
    }
    const test_io_watcher *watcher = begin_watched();
    if (watcher != NULL) {
        watcher->flush(file);
    }
    end_watched(watcher);
    return skips_flushes ? 0 : (int)syscall(call, file);
}

int fsync(int file)
{
    return flush(SYS_fsync, file);
}

int fdatasync(int file)
{
    return flush(SYS_fdatasync, file);
}

/* SQLite does this when it rolls a journal back. */
int ftruncate64(int file, off64_t size)
{
    const test_io_watcher *watcher = begin_watched();
    if (watcher != NULL && watcher->truncate != NULL) {
        watcher->truncate(file, size);
    }
    const int result = (int)syscall(SYS_ftruncate, file, size);
    end_watched(watcher);
    return result;
}

/* The watcher comes first, while it can still see what the names lead to. */
static int change_name(const char *from, const char *to)
{
    const test_io_watcher *watcher = begin_watched();
    if (watcher != NULL) {
        watcher->rename(from, to);
    }
    const int result =
        to != NULL ? renameat(AT_FDCWD, from, AT_FDCWD, to) : unlinkat(AT_FDCWD, from, 0);
    end_watched(watcher);
    return result;
}

int rename(const char *from, const char *to)
{
    return change_name(from, to);
}

int unlink(const char *path)
{
    return change_name(path, NULL);
}
