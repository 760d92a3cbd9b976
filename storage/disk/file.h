/* A file of the database's folder. Each call does all of its job or fails, and names the file. */
#ifndef ORR_STORAGE_DISK_FILE_H
#define ORR_STORAGE_DISK_FILE_H

#include "base/error.h"

#include <limits.h>

enum { ORR_FILE_MODE = 0666, ORR_FILE_NAME_SIZE = 32 };

typedef struct orr_path {
    char text[PATH_MAX];
} orr_path;

typedef struct orr_file_name {
    char text[ORR_FILE_NAME_SIZE];
} orr_file_name;

/* `folder` comes from orr_folder_find(), which leaves room for any name. */
orr_path orr_path_in(const char *folder, const char *name);

/* Zeroed, it is closed: no file gets one of the standard descriptors. */
typedef struct orr_file {
    int descriptor;
    const char *folder; /* It must outlive the file. */
    orr_file_name name;
} orr_file;

/* Fills whichever of the descriptors 0 to 2 are closed with ones that cannot be used, so that what
 * the program prints later does not land in a database. Call it before anything opens a file. */
void orr_reserve_standard_descriptors(void);

/* `flags` are those of open(). The name is set even after a failure.
 * Statuses: ORR_NOT_FOUND, ORR_CORRUPT for something that is no regular file, ORR_IO, ORR_FULL. */
orr_status orr_file_open(orr_file *file, const char *folder, const char *name, int flags);

/* Harmless if it is closed. */
void orr_file_close(orr_file *file);

static inline bool orr_file_is_open(const orr_file *file)
{
    return file->descriptor != 0;
}

/* Whether its name still leads to it. */
bool orr_file_is_in_place(const orr_file *file);

/* `return ORR_DAMAGED(file, "page %d is ...", page)` names the file and what is wrong with it. */
#define ORR_DAMAGED(file, ...) (orr_describe_damage((file), __VA_ARGS__), ORR_CORRUPT)

__attribute__((cold)) void orr_describe_damage(const orr_file *file, const char *format, ...)
    ORR_PRINTF(2, 3);

/* Reads `size` bytes, or to the end of the file. */
orr_status orr_file_read_some(const orr_file *file, void *out, size_t size, uint64_t offset,
                              size_t *got);

/* The end of the file is ORR_CORRUPT. */
orr_status orr_file_read(const orr_file *file, void *out, size_t size, uint64_t offset);

orr_status orr_file_write(const orr_file *file, const void *bytes, size_t size, uint64_t offset);
orr_status orr_file_flush(const orr_file *file);
orr_status orr_file_size(const orr_file *file, uint64_t *size);

/* Pins: a reader's request that the writer leave something alone for a while. Each is a shared lock
 * on the byte `number`, so it takes no write access, works across containers and ends with its
 * process. The writer may overrule one, so a pin that cannot be set is no failure. */
void orr_file_pin(const orr_file *file, uint64_t number);
void orr_file_unpin(const orr_file *file, uint64_t number);

/* Whether another opening of the file has pinned `number`. */
bool orr_file_is_pinned(const orr_file *file, uint64_t number);

#endif
