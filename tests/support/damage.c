#include "tests/support/damage.h"

#include "tests/support/test.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

enum { NOBODY = 65534, POLL_MICROSECONDS = 100 };

size_t test_file_size(const char *path)
{
    struct stat status;
    EXPECT_MSG(stat(path, &status) == 0, "%s is missing", path);
    return (size_t)status.st_size;
}

bool test_file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

uint8_t *test_file_load(const char *path, size_t *size)
{
    *size = test_file_size(path);
    uint8_t *bytes = malloc(*size + 1);
    FILE *file = fopen(path, "rb");
    EXPECT(bytes != NULL && file != NULL);
    EXPECT(fread(bytes, 1, *size, file) == *size && fclose(file) == 0);
    return bytes;
}

void test_file_save(const char *path, const void *bytes, size_t size)
{
    /* Not O_TRUNC, after which ext4 flushes the file on closing it. */
    const int file = open(path, O_WRONLY | O_CREAT, 0644);
    EXPECT(file >= 0 && write(file, bytes, size) == (ssize_t)size);
    EXPECT(ftruncate(file, (off_t)size) == 0 && close(file) == 0);
}

void test_file_flip(const char *path, size_t offset, uint8_t mask)
{
    const int file = open(path, O_RDWR);
    uint8_t byte = 0;
    EXPECT(file >= 0 && pread(file, &byte, 1, (off_t)offset) == 1);
    byte ^= mask;
    EXPECT(lseek(file, (off_t)offset, SEEK_SET) >= 0 && write(file, &byte, 1) == 1);
    EXPECT(close(file) == 0);
}

void test_folder_each(const char *folder, void (*visit)(void *context, const char *name),
                      void *context)
{
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, alphasort);
    EXPECT_MSG(count >= 0, "%s cannot be listed", folder);
    for (int at = 0; at < count; at++) {
        if (entries[at]->d_name[0] != '.' && strcmp(entries[at]->d_name, "live.figures") != 0) {
            visit(context, entries[at]->d_name);
        }
        free(entries[at]);
    }
    free(entries);
}

typedef struct folder_walk {
    const char *from;
    const char *to;
    uint64_t digest;
} folder_walk;

static void take_file(void *context, const char *name)
{
    folder_walk *walk = context;
    char path[PATH_MAX];
    size_t size = 0;
    snprintf(path, sizeof path, "%s/%s", walk->from, name);
    /* An empty one may be the lock file, and closing that would end this process's lock. */
    uint8_t *bytes = test_file_size(path) > 0 ? test_file_load(path, &size) : NULL;
    walk->digest =
        XXH3_64bits_withSeed(bytes, size, XXH3_64bits_withSeed(name, strlen(name), walk->digest));
    if (walk->to != NULL) {
        snprintf(path, sizeof path, "%s/%s", walk->to, name);
        test_file_save(path, size > 0 ? (void *)bytes : "", size);
    }
    free(bytes);
}

void test_folder_copy(const char *from, const char *to)
{
    test_remove(to);
    EXPECT(mkdir(to, 0755) == 0);
    test_folder_each(from, take_file, &(folder_walk){from, to, 0});
}

uint64_t test_folder_digest(const char *folder)
{
    folder_walk walk = {.from = folder};
    test_folder_each(folder, take_file, &walk);
    return walk.digest;
}

void *test_shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(memory != MAP_FAILED);
    return memory;
}

pid_t test_child_start(void (*body)(void *context), void *context)
{
    const pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body(context);
        _exit(EXIT_SUCCESS);
    }
    return child;
}

bool test_child_wait(pid_t child)
{
    int status = 0;
    EXPECT(waitpid(child, &status, 0) == child);
    if (WIFEXITED(status) && WEXITSTATUS(status) != EXIT_SUCCESS) {
        _exit(EXIT_FAILURE); /* The child has given Check its message, which this would replace. */
    }
    EXPECT_MSG(WIFEXITED(status) || WTERMSIG(status) == SIGKILL, "a child died by signal %d",
               WTERMSIG(status));
    return WIFSIGNALED(status);
}

bool test_child_kill(pid_t child)
{
    EXPECT(kill(child, SIGKILL) == 0);
    return test_child_wait(child);
}

void test_await_count(const _Atomic uint64_t *counter, uint64_t value)
{
    while (*counter < value) {
        usleep(POLL_MICROSECONDS);
    }
}

void test_drop_privileges(void)
{
    EXPECT(geteuid() != 0 || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0));
}
