#include "storage/disk/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

orr_path orr_path_in(const char *folder, const char *name)
{
    orr_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

void orr_reserve_standard_descriptors(void)
{
    int descriptor;
    do {
        descriptor = open("/", O_PATH | O_CLOEXEC);
    } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0) {
        close(descriptor);
    }
}

static orr_status fail(const orr_file *file, const char *action)
{
    return orr_fail_system(errno, "could not %s %s/%s", action, file->folder, file->name.text);
}

orr_status orr_file_open(orr_file *file, const char *folder, const char *name, int flags)
{
    const orr_path path = orr_path_in(folder, name);
    *file = (orr_file){.folder = folder};
    snprintf(file->name.text, sizeof file->name.text, "%s", name);
    orr_reserve_standard_descriptors();
    /* Not blocking, in case it is a pipe. */
    const int descriptor = open(path.text, flags | O_CLOEXEC | O_NONBLOCK, ORR_FILE_MODE);
    if (descriptor < 0 && errno != EISDIR) {
        const bool is_missing = errno == ENOENT;
        const orr_status status = fail(file, "open");
        return is_missing ? ORR_NOT_FOUND : status;
    }
    file->descriptor = ORR_MAX(descriptor, 0);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        orr_file_close(file);
        return ORR_DAMAGED(file, "it is not a regular file");
    }
    return ORR_OK;
}

void orr_file_close(orr_file *file)
{
    if (orr_file_is_open(file)) {
        /* Closing alone would leave its pins with any child that was forked meanwhile. */
        fcntl(file->descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
        close(file->descriptor);
        file->descriptor = 0;
    }
}

bool orr_file_is_in_place(const orr_file *file)
{
    const orr_path path = orr_path_in(file->folder, file->name.text);
    struct stat named;
    struct stat opened;
    return orr_file_is_open(file) && stat(path.text, &named) == 0 &&
           fstat(file->descriptor, &opened) == 0 && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}

void orr_describe_damage(const orr_file *file, const char *format, ...)
{
    char text[ORR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    orr_set_message("%s/%s is damaged: %s", file->folder, file->name.text, text);
}

orr_status orr_file_read_some(const orr_file *file, void *out, size_t size, uint64_t offset,
                              size_t *got)
{
    for (*got = 0; *got < size;) {
        const ssize_t part =
            pread(file->descriptor, (uint8_t *)out + *got, size - *got, (off_t)(offset + *got));
        if (part == 0) {
            break;
        }
        if (part < 0 && errno != EINTR) {
            return fail(file, "read");
        }
        *got += part > 0 ? (size_t)part : 0;
    }
    return ORR_OK;
}

orr_status orr_file_read(const orr_file *file, void *out, size_t size, uint64_t offset)
{
    size_t got;
    ORR_TRY(orr_file_read_some(file, out, size, offset, &got));
    return got == size ? ORR_OK
                       : ORR_DAMAGED(file, "it is truncated before byte %" PRIu64, offset + size);
}

orr_status orr_file_write(const orr_file *file, const void *bytes, size_t size, uint64_t offset)
{
    /* A write that is cut short has no reason, and the next one gives it. */
    for (size_t done = 0; done < size;) {
        const ssize_t part = pwrite(file->descriptor, (const uint8_t *)bytes + done, size - done,
                                    (off_t)(offset + done));
        if (part < 0 && errno != EINTR) {
            return fail(file, "write to");
        }
        done += part > 0 ? (size_t)part : 0;
    }
    return ORR_OK;
}

orr_status orr_file_flush(const orr_file *file)
{
    /* A file system that cannot be written to has nothing to flush, and may say so. */
    const bool is_done = fdatasync(file->descriptor) == 0 ||
                         ((errno == EROFS || errno == EINVAL) &&
                          (fcntl(file->descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY);
    return is_done ? ORR_OK : fail(file, "flush");
}

orr_status orr_file_size(const orr_file *file, uint64_t *size)
{
    struct stat status = {0};
    const bool is_known = fstat(file->descriptor, &status) == 0;
    *size = (uint64_t)status.st_size;
    return is_known ? ORR_OK : fail(file, "read");
}

static struct flock control_pin(const orr_file *file, int command, short type, uint64_t number)
{
    struct flock lock = {.l_type = type, .l_start = (off_t)(number & INT64_MAX), .l_len = 1};
    if (!orr_file_is_open(file) || fcntl(file->descriptor, command, &lock) != 0) {
        lock.l_type = F_UNLCK;
    }
    return lock;
}

void orr_file_pin(const orr_file *file, uint64_t number)
{
    control_pin(file, F_OFD_SETLK, F_RDLCK, number);
}

void orr_file_unpin(const orr_file *file, uint64_t number)
{
    control_pin(file, F_OFD_SETLK, F_UNLCK, number);
}

bool orr_file_is_pinned(const orr_file *file, uint64_t number)
{
    return control_pin(file, F_OFD_GETLK, F_WRLCK, number).l_type != F_UNLCK;
}
