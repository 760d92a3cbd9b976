/* Damaged files, and child processes that die. */
#ifndef ORR_TESTS_DAMAGE_H
#define ORR_TESTS_DAMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

size_t test_file_size(const char *path);
bool test_file_exists(const char *path);

/* The whole file, from malloc(). */
uint8_t *test_file_load(const char *path, size_t *size);

/* Makes the file hold just these bytes. */
void test_file_save(const char *path, const void *bytes, size_t size);

/* Inverts the bits of `mask` in one byte, so that a second call undoes the first. */
void test_file_flip(const char *path, size_t offset, uint8_t mask);

/* Calls `visit` with the name of each entry of a folder, in order. It leaves out the published
 * figures, which change by the clock and are no part of the database. */
void test_folder_each(const char *folder, void (*visit)(void *context, const char *name),
                      void *context);

/* Replaces the folder `to` with what a kill would leave of `from` now. No write may be under way.
 */
void test_folder_copy(const char *from, const char *to);

/* Of the names and bytes of all its files. */
uint64_t test_folder_digest(const char *folder);

/* Zeroed memory that children share with their parent, until the test ends. */
void *test_shared_memory(size_t size);

/* Runs `body` in a child. Fork with no database open for writing: threads do not survive it. */
pid_t test_child_start(void (*body)(void *context), void *context);

/* Waits for the child. True if SIGKILL ended it and false if `body` returned; all else fails. */
bool test_child_wait(pid_t child);

/* Sends SIGKILL, and then waits as above. */
bool test_child_kill(pid_t child);

/* Sleeps until another thread or process has made `counter` at least `value`. */
void test_await_count(const _Atomic uint64_t *counter, uint64_t value);

/* Root ignores permissions, so it becomes a user who owns nothing. For a child. */
void test_drop_privileges(void);

#endif
