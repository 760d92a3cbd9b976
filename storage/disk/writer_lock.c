#include "storage/disk/writer_lock.h"

#include "storage/disk/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* State outside any handle, because the kernel's record locks belong to the process too. */
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static orr_writer_lock *held;

/* If it cannot be opened it stays closed, and then has no pins. */
static orr_file open_for_pins(const char *folder)
{
    orr_reserve_standard_descriptors();
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (orr_file){.descriptor = ORR_MAX(descriptor, 0), .folder = folder};
}

static bool is_pinned_here(const char *folder)
{
    orr_file opened = open_for_pins(folder);
    const bool is_pinned = orr_file_is_pinned(&opened, (uint64_t)getpid());
    orr_file_close(&opened);
    return is_pinned;
}

static bool is_held_here(const char *folder)
{
    const orr_path path = orr_path_in(folder, ORR_WRITER_FILE);
    struct stat status;
    for (const orr_writer_lock *lock = stat(path.text, &status) == 0 ? held : NULL; lock != NULL;
         lock = lock->next) {
        if (lock->process == getpid() && lock->device == status.st_dev &&
            lock->inode == status.st_ino) {
            return true;
        }
    }
    return is_pinned_here(folder);
}

static orr_status refuse(const char *folder)
{
    return ORR_FAIL(ORR_BUSY,
                    "%s is already open for writing: close it there, or open it read-only", folder);
}

static orr_status take(orr_writer_lock *lock, const char *folder)
{
    if (is_held_here(folder)) {
        return refuse(folder);
    }
    ORR_TRY(orr_folder_provide(&lock->file, folder, ORR_WRITER_FILE));
    const int descriptor = lock->file.descriptor;
    struct stat status;
    if (fstat(descriptor, &status) != 0 ||
        fcntl(descriptor, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 ||
        flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        const orr_status failure = errno == EAGAIN || errno == EACCES
                                       ? refuse(folder)
                                       : orr_fail_system(errno, "could not lock %s", folder);
        orr_file_close(&lock->file);
        return failure;
    }
    *lock = (orr_writer_lock){lock->file, open_for_pins(folder), held,
                              getpid(),   status.st_dev,         status.st_ino};
    orr_file_pin(&lock->pinned_folder, (uint64_t)getpid());
    held = lock;
    return ORR_OK;
}

orr_status orr_writer_lock_take(orr_writer_lock *lock, const char *folder)
{
    pthread_mutex_lock(&list_mutex);
    const orr_status status = take(lock, folder);
    pthread_mutex_unlock(&list_mutex);
    return status;
}

void orr_writer_lock_drop_flock(orr_writer_lock *lock)
{
    flock(lock->file.descriptor, LOCK_UN);
}

void orr_writer_lock_release(orr_writer_lock *lock)
{
    if (!orr_file_is_open(&lock->file)) {
        return;
    }
    pthread_mutex_lock(&list_mutex);
    orr_writer_lock **link = &held;
    while (*link != lock) {
        link = &(*link)->next;
    }
    *link = lock->next;
    orr_writer_lock_drop_flock(lock);
    orr_file_close(&lock->file);
    /* A forked child shares the pin, so closing would not end it. */
    orr_file_unpin(&lock->pinned_folder, (uint64_t)getpid());
    orr_file_close(&lock->pinned_folder);
    pthread_mutex_unlock(&list_mutex);
}

bool orr_has_old_writer(const char *folder)
{
    orr_file file = {0};
    int folder_lock;
    /* Writers take their flock inside the folder lock, so none of them meets this trial. */
    if (orr_folder_lock(folder, &folder_lock) != ORR_OK) {
        return false;
    }
    pthread_mutex_lock(&list_mutex);
    bool is_locked = false;
    if (!is_held_here(folder) &&
        orr_file_open(&file, folder, ORR_WRITER_FILE, O_RDONLY) == ORR_OK) {
        is_locked = flock(file.descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        flock(file.descriptor, LOCK_UN);
        orr_file_close(&file);
    }
    pthread_mutex_unlock(&list_mutex);
    orr_folder_unlock(folder_lock);
    return is_locked;
}
