#include "storage/disk/folder.h"

#include "storage/disk/format.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_ROOM = 32, FOLDER_MODE = 0777 };

enum {
    HAS_DATA = 1,
    HAS_WRITER = 2,
    HAS_READERS = 4,
    HAS_CATALOG = 8,
    HAS_NEW = 16,
    HAS_OTHER = 32
};

orr_path orr_folder_file(const char *folder, const char *name)
{
    orr_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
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
    if (strlen(folder->text) + NAME_ROOM > sizeof folder->text) {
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
        {ORR_CATALOG_FILE, HAS_CATALOG},
        {ORR_NEW_FILE, HAS_NEW},
    };
    for (size_t at = 0; at < ORR_COUNT_OF(known); at++) {
        if (strcmp(name, known[at].name) == 0) {
            return known[at].flag;
        }
    }
    return HAS_OTHER;
}

static orr_folder_content classify_folder(unsigned found)
{
    if (found & HAS_DATA) {
        return found & (HAS_WRITER | HAS_CATALOG) ? ORR_FOLDER_DATABASE : ORR_FOLDER_BARE_DATA;
    }
    if (!(found & HAS_WRITER)) {
        return found == 0 ? ORR_FOLDER_EMPTY : ORR_FOLDER_FOREIGN;
    }
    if (found & (HAS_READERS | HAS_CATALOG)) {
        return ORR_FOLDER_LOST_DATA;
    }
    return found & HAS_OTHER ? ORR_FOLDER_FOREIGN : ORR_FOLDER_UNFINISHED;
}

orr_status orr_folder_inspect(const char *folder, orr_folder_content *content)
{
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return fail_to_find("list", folder);
    }
    unsigned found = 0;
    errno = 0;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this call's own. */
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        found |= classify_name(entry->d_name);
    }
    const orr_status status = errno == 0 ? ORR_OK : fail_to_find("list", folder);
    closedir(listing);
    *content = classify_folder(found);
    return status;
}

/* Opens and locks `path`. Gives 0 or an errno. */
static int take_lock(const char *path, int flags, int operation, int *lock)
{
    *lock = open(path, flags | O_CLOEXEC | O_NONBLOCK, ORR_FILE_MODE);
    if (*lock < 0) {
        return errno;
    }
    while (flock(*lock, operation) != 0) {
        const int number = errno;
        if (number != EINTR) {
            orr_folder_release(lock);
            return number;
        }
    }
    return 0;
}

static orr_status lock_status(int number, const char *folder)
{
    return number == 0 ? ORR_OK : orr_fail_system(number, "could not lock %s", folder);
}

orr_status orr_folder_lock(const char *folder, int *folder_lock)
{
    return lock_status(take_lock(folder, O_RDONLY | O_DIRECTORY, LOCK_EX, folder_lock), folder);
}

orr_status orr_folder_exclude_writers(const char *folder, int *folder_lock)
{
    ORR_TRY(lock_status(take_lock(folder, O_RDONLY | O_DIRECTORY, LOCK_SH, folder_lock), folder));
    const orr_path path = orr_folder_file(folder, ORR_WRITER_FILE);
    int lock;
    const int number = take_lock(path.text, O_RDONLY, LOCK_SH | LOCK_NB, &lock);
    orr_folder_release(&lock);
    if (number == 0 || number == ENOENT) {
        return ORR_OK;
    }
    orr_folder_release(folder_lock);
    if (number == EWOULDBLOCK) {
        return ORR_FAIL(ORR_BUSY,
                        "%s has a writer, and to read beside one takes permission to write "
                        "to " ORR_READERS_FILE,
                        folder);
    }
    return lock_status(number, folder);
}

orr_status orr_folder_lock_writer(const char *folder, int *lock)
{
    const orr_path path = orr_folder_file(folder, ORR_WRITER_FILE);
    const int number = take_lock(path.text, O_RDWR | O_CREAT, LOCK_EX | LOCK_NB, lock);
    if (number == EWOULDBLOCK) {
        return ORR_FAIL(ORR_BUSY,
                        "%s is already open for writing: close it there, or open it read-only",
                        folder);
    }
    return lock_status(number, folder);
}

void orr_folder_release(int *lock)
{
    if (*lock != ORR_NO_FILE) {
        /* Closing alone would leave the lock with any child forked meanwhile. */
        flock(*lock, LOCK_UN);
        close(*lock);
        *lock = ORR_NO_FILE;
    }
}

orr_status orr_folder_flush(const char *folder)
{
    const int file = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A parent may be closed to us, and some file systems have no flush for folders. */
    const bool is_done = file < 0 ? errno == EACCES : fsync(file) == 0 || errno == EINVAL;
    const orr_status status =
        is_done ? ORR_OK : orr_fail_system(errno, "could not flush the folder %s", folder);
    if (file >= 0) {
        close(file);
    }
    return status;
}

orr_status orr_folder_publish(const char *folder, const char *name)
{
    const orr_path parent = orr_folder_file(folder, "..");
    const orr_path from = orr_folder_file(folder, name);
    const orr_path to = orr_folder_file(folder, ORR_DATA_FILE);
    ORR_TRY(orr_folder_flush(parent.text));
    if (rename(from.text, to.text) != 0) {
        return orr_fail_system(errno, "could not rename %s", from.text);
    }
    return orr_folder_flush(folder);
}
