#include "storage/disk/folder.h"

#include "base/sort.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_MODE = 0777 };

enum {
    HAS_DATA = 1,
    HAS_WRITER = 2,
    HAS_READERS = 4,
    HAS_COMPANION = 8, /* A file that only a database with a data file has. */
    HAS_NEW = 16,
    HAS_OTHER = 32,
    HAS_COPY = 64
};

static const struct {
    const char *prefix;
    const char *suffix;
} series_names[] = {[ORR_SEGMENTS] = {"log-", ".seg"}, [ORR_BASES] = {"base-", ".mdb"}};

orr_file_name orr_series_name(orr_series series, uint64_t number)
{
    orr_file_name name;
    snprintf(name.text, sizeof name.text, "%s%012" PRIu64 "%s", series_names[series].prefix, number,
             series_names[series].suffix);
    return name;
}

static bool is_of_series(orr_series series, const char *name, uint64_t *number)
{
    const size_t length = strlen(series_names[series].prefix);
    if (strncmp(name, series_names[series].prefix, length) != 0) {
        return false;
    }
    *number = strtoull(name + length, NULL, 10);
    const orr_file_name spelt = orr_series_name(series, *number);
    return strcmp(name, spelt.text) == 0;
}

static bool is_of_any_series(const char *name)
{
    uint64_t number;
    return is_of_series(ORR_SEGMENTS, name, &number) || is_of_series(ORR_BASES, name, &number);
}

static orr_status fail_to_find(const char *action, const char *path)
{
    const int number = errno;
    const orr_status status = orr_fail_system(number, "could not %s the folder %s", action, path);
    return number == ENOENT || number == ENOTDIR ? ORR_NOT_FOUND : status;
}

orr_status orr_folder_find(const char *path, bool *made, orr_path *folder)
{
    if (made != NULL) {
        *made = mkdir(path, FOLDER_MODE) == 0;
        if (!*made && errno != EEXIST) {
            return fail_to_find("make", path);
        }
    }
    struct stat status;
    if (realpath(path, folder->text) == NULL || stat(folder->text, &status) != 0) {
        return fail_to_find("find", path);
    }
    if (!S_ISDIR(status.st_mode)) {
        return ORR_FAIL(ORR_NOT_DATABASE, "%s is a file, and a database is a folder", path);
    }
    if (strlen(folder->text) + ORR_FILE_NAME_SIZE >= sizeof folder->text) {
        return orr_fail_system(ENAMETOOLONG, "could not use the folder");
    }
    return ORR_OK;
}

static unsigned classify_name(const char *name)
{
    static const struct {
        const char *name;
        unsigned flag;
    } known[] = {
        {".", 0},
        {"..", 0},
        {"lost+found", 0}, /* The folder may be the root of a volume. */
        {ORR_DATA_FILE, HAS_DATA},
        {ORR_WRITER_FILE, HAS_WRITER},
        {ORR_READERS_FILE, HAS_READERS},
        {ORR_CATALOG_FILE, HAS_COMPANION},
        {ORR_TIP_FILE, HAS_COMPANION},
        {ORR_NEW_FILE, HAS_NEW},
        {ORR_COPY_FILE, HAS_COPY},
    };
    for (size_t at = 0; at < ORR_COUNT_OF(known); at++) {
        if (strcmp(name, known[at].name) == 0) {
            return known[at].flag;
        }
    }
    return is_of_any_series(name) ? HAS_COMPANION : HAS_OTHER;
}

static orr_folder_content classify_folder(unsigned found)
{
    if (found & HAS_DATA) {
        return found & (HAS_WRITER | HAS_COMPANION) ? ORR_FOLDER_DATABASE : ORR_FOLDER_BARE_DATA;
    }
    if (!(found & HAS_WRITER) || (found & HAS_COPY)) {
        return found == 0 ? ORR_FOLDER_EMPTY : ORR_FOLDER_FOREIGN;
    }
    if (found & (HAS_READERS | HAS_COMPANION)) {
        return ORR_FOLDER_LOST_DATA;
    }
    return found & HAS_OTHER ? ORR_FOLDER_FOREIGN : ORR_FOLDER_UNFINISHED;
}

typedef orr_status entry_fn(void *context, const char *name);

static orr_status visit_entries(const char *folder, entry_fn *callback, void *context)
{
    orr_reserve_standard_descriptors();
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return fail_to_find("list", folder);
    }
    orr_status status = ORR_OK;
    for (const struct dirent *entry = NULL; status == ORR_OK;) {
        errno = 0;
        entry = readdir(listing); /* NOLINT(concurrency-mt-unsafe): this call's own stream. */
        if (entry == NULL) {
            status = errno == 0 ? ORR_OK : fail_to_find("list", folder);
            break;
        }
        status = callback(context, entry->d_name);
    }
    closedir(listing);
    return status;
}

static orr_status note_entry(void *found, const char *name)
{
    *(unsigned *)found |= classify_name(name);
    return ORR_OK;
}

orr_status orr_folder_inspect(const char *folder, orr_folder_content *content)
{
    unsigned found = 0;
    ORR_TRY(visit_entries(folder, note_entry, &found));
    /* A listing can miss a file that is renamed into place meanwhile. */
    *content =
        classify_folder(found | (orr_folder_file_bytes(folder, ORR_DATA_FILE) ? HAS_DATA : 0));
    return ORR_OK;
}

typedef struct series_listing {
    orr_heap *heap;
    orr_series series;
    orr_vec64 *numbers;
} series_listing;

static orr_status list_entry(void *context, const char *name)
{
    const series_listing *list = context;
    uint64_t number;
    return is_of_series(list->series, name, &number)
               ? ORR_VEC_APPEND(list->heap, list->numbers, number)
               : ORR_OK;
}

orr_status orr_folder_list(orr_heap *heap, const char *folder, orr_series series,
                           orr_vec64 *numbers)
{
    numbers->count = 0;
    ORR_TRY(visit_entries(folder, list_entry, &(series_listing){heap, series, numbers}));
    orr_sort_u64(numbers->items, numbers->count);
    return ORR_OK;
}

uint64_t orr_folder_file_bytes(const char *folder, const char *name)
{
    const orr_path path = orr_path_in(folder, name);
    struct stat status;
    return stat(path.text, &status) == 0 ? (uint64_t)status.st_size : 0;
}

typedef struct size_total {
    const char *folder;
    uint64_t bytes;
} size_total;

static orr_status add_size(void *context, const char *name)
{
    size_total *total = context;
    total->bytes += is_of_any_series(name) ? orr_folder_file_bytes(total->folder, name) : 0;
    return ORR_OK;
}

uint64_t orr_folder_bytes(const char *folder)
{
    size_total total = {folder, orr_folder_file_bytes(folder, ORR_DATA_FILE)};
    visit_entries(folder, add_size, &total);
    return total.bytes;
}

orr_status orr_folder_provide(orr_file *file, const char *folder, const char *name)
{
    const orr_status status = orr_file_open(file, folder, name, O_RDWR);
    if (status != ORR_NOT_FOUND) {
        return status;
    }
    ORR_TRY(orr_file_open(file, folder, name, O_RDWR | O_CREAT | O_EXCL));
    const orr_path path = orr_path_in(folder, ORR_DATA_FILE);
    struct stat model;
    /* Anyone but root can give it the group at most, and must still be able to open it. */
    if (stat(path.text, &model) == 0 &&
        (fchown(file->descriptor, model.st_uid, model.st_gid) == 0 ||
         fchown(file->descriptor, (uid_t)-1, model.st_gid) == 0)) {
        fchmod(file->descriptor, (model.st_mode & 0666) | S_IRUSR | S_IWUSR);
    }
    return ORR_OK;
}

static int open_folder(const char *folder)
{
    orr_reserve_standard_descriptors();
    return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

orr_status orr_folder_lock(const char *folder, int *folder_lock)
{
    *folder_lock = open_folder(folder);
    int result = *folder_lock;
    while (*folder_lock >= 0 && (result = flock(*folder_lock, LOCK_EX)) != 0 && errno == EINTR) {
    }
    if (result == 0) {
        return ORR_OK;
    }
    const orr_status status = orr_fail_system(errno, "could not lock %s", folder);
    if (*folder_lock >= 0) {
        close(*folder_lock);
    }
    return status;
}

void orr_folder_unlock(int folder_lock)
{
    /* Closing alone would leave the lock with any child that was forked meanwhile. */
    flock(folder_lock, LOCK_UN);
    close(folder_lock);
}

orr_status orr_folder_remove(const char *folder, const char *name)
{
    const orr_path path = orr_path_in(folder, name);
    return unlink(path.text) == 0 || errno == ENOENT
               ? ORR_OK
               : orr_fail_system(errno, "could not remove %s", path.text);
}

orr_status orr_folder_rename(const char *folder, const char *from, const char *to)
{
    const orr_path old_path = orr_path_in(folder, from);
    const orr_path new_path = orr_path_in(folder, to);
    return rename(old_path.text, new_path.text) == 0
               ? ORR_OK
               : orr_fail_system(errno, "could not rename %s", old_path.text);
}

orr_status orr_folder_flush(const char *folder)
{
    const int file = open_folder(folder);
    /* A parent may be closed to us, and some file systems have no flush for folders. */
    const bool is_done = file < 0 ? errno == EACCES : fsync(file) == 0 || errno == EINVAL;
    const orr_status status =
        is_done ? ORR_OK : orr_fail_system(errno, "could not flush the folder %s", folder);
    if (file >= 0) {
        close(file);
    }
    return status;
}
