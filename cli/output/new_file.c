#include "cli/output/new_file.h"

#include "cli/text/failure.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_in_folder(const char *real_path, const char *folder)
{
    char *real_folder = folder != NULL ? realpath(folder, NULL) : NULL;
    const size_t length = (size_t)(strrchr(real_path, '/') - real_path);
    const bool is_inside = real_folder != NULL && strlen(real_folder) == length &&
                           strncmp(real_path, real_folder, length) == 0;
    free(real_folder);
    return is_inside;
}

static bool is_standard_output(const struct stat *file)
{
    struct stat own;
    return fstat(STDOUT_FILENO, &own) == 0 && own.st_dev == file->st_dev &&
           own.st_ino == file->st_ino;
}

static bool create(new_file *target, const char *path, const char *database)
{
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (exists && (is_standard_output(&old) || !S_ISREG(old.st_mode))) {
        target->file =
            is_standard_output(&old) ? fdopen(dup(STDOUT_FILENO), "w") : fopen(path, "we");
        return target->file != NULL || FAIL_SYSTEM("write", path);
    }
    target->path = exists ? realpath(path, NULL) : copy_text(path);
    TRY((target->path != NULL && (!exists || access(path, W_OK) == 0)) ||
        FAIL_SYSTEM("write", path));
    if (exists && is_in_folder(target->path, database)) {
        return FAIL("%s is in the database's folder, where no file is replaced", path);
    }
    buffer_format(&target->temporary, "%s.%ld.partial", target->path, (long)getpid());
    target->file = fopen(target->temporary.bytes, "wxe");
    TRY(target->file != NULL || FAIL_SYSTEM("write", path));
    if (exists) {
        /* A file system without modes may refuse, and then there are none to keep. */
        (void)fchmod(fileno(target->file), old.st_mode & 0777);
    }
    return true;
}

static void release(new_file *target)
{
    free(target->path);
    buffer_free(&target->temporary);
}

bool new_file_open(new_file *target, const char *path, const char *database)
{
    *target = (new_file){0};
    const bool ok = create(target, path, database);
    if (!ok) {
        release(target);
    }
    return ok;
}

bool new_file_close(new_file *target, bool keep)
{
    const bool is_direct = target->temporary.length == 0;
    if (keep && (fflush(target->file) != 0 || ferror(target->file) ||
                 (!is_direct && (fsync(fileno(target->file)) != 0 ||
                                 rename(target->temporary.bytes, target->path) != 0)))) {
        keep = FAIL_SYSTEM("write", is_direct ? "the file" : target->path);
    }
    fclose(target->file);
    if (!keep && !is_direct) {
        unlink(target->temporary.bytes);
    }
    release(target);
    return keep;
}

bool new_file_write(const char *path, const char *database, const void *bytes, size_t size)
{
    new_file target;
    TRY(new_file_open(&target, path, database));
    const bool is_written =
        fwrite(bytes, 1, size, target.file) == size || FAIL_SYSTEM("write", path);
    return new_file_close(&target, is_written);
}
