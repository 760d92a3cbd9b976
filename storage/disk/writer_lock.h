/* The lock that lets one handle, in one process, write to a folder.
 *
 * It is a POSIX record lock, which a forked child does not share and so cannot keep alive. That
 * kind does not keep out its own process, and ends when the process closes any descriptor of the
 * file. So the process also lists the locks that it holds, and only this module opens the file.
 * Another copy of the library, as in a plug-in, has a list of its own. For that one, the writer
 * pins its process's number on the folder.
 *
 * A writer of format 1 takes a flock instead, and the two kinds ignore each other. */
#ifndef ORR_STORAGE_DISK_WRITER_LOCK_H
#define ORR_STORAGE_DISK_WRITER_LOCK_H

#include "storage/disk/file.h"

#include <sys/types.h>

/* Zeroed, it is not held. It must not move while it is. */
typedef struct orr_writer_lock {
    orr_file file, pinned_folder;
    struct orr_writer_lock *next;
    pid_t process; /* A forked child inherits the list, but not the locks. */
    dev_t device;
    ino_t inode;
} orr_writer_lock;

/* Takes both kinds of lock. The caller holds the folder lock. Statuses: ORR_BUSY, ORR_IO. */
orr_status orr_writer_lock_take(orr_writer_lock *lock, const char *folder);

/* Drops the flock. For once format 2 is durable, when an old writer refuses the folder itself. */
void orr_writer_lock_drop_flock(orr_writer_lock *lock);

/* Harmless if it is not held. */
void orr_writer_lock_release(orr_writer_lock *lock);

/* Whether another process holds the flock. */
bool orr_has_old_writer(const char *folder);

#endif
