#include "net/cluster/home.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMBERSHIP "zone"
#define NEW_MEMBERSHIP "zone.new"

/* What a subfolder and a file add to the folder's path. */
enum { LONGEST_TAIL = 2 * sizeof(orr_name) + 2, OPEN_FOLDERS = 4 };

_Static_assert(sizeof(orr_membership) == 112, "it is stored as it lies in memory");

orr_home_path orr_home_find(const orr_home *home, const char *subfolder, const char *file)
{
    orr_home_path path;
    snprintf(path.text, sizeof path.text, "%.*s/%.*s%s%.*s", PATH_MAX - LONGEST_TAIL,
             home->folder.text, ORR_MAX_NAME, subfolder, file != NULL ? "/" : "", ORR_MAX_NAME,
             file != NULL ? file : "");
    return path;
}

bool orr_home_has(const orr_home *home, const char *name)
{
    const orr_home_path path = orr_home_find(home, name, NULL);
    return access(path.text, F_OK) == 0;
}

static orr_status fail_on(const char *action, const char *path)
{
    const int number = errno;
    const orr_status status = orr_fail_system(number, "could not %s %s", action, path);
    return number == ENOENT ? ORR_NOT_FOUND : status;
}

/* Closes the descriptor of a step that `has_worked`, or not. */
static orr_status finish(int descriptor, bool has_worked, const char *action, const char *path)
{
    const orr_status status = has_worked ? ORR_OK : fail_on(action, path);
    if (descriptor >= 0) {
        close(descriptor);
    }
    return status;
}

static orr_status flush_folder(const char *path)
{
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return finish(folder, folder >= 0 && fsync(folder) == 0, "flush", path);
}

orr_status orr_home_open(orr_home *home, const char *path)
{
    orr_home_path temporary;
    orr_home_path found;
    const bool is_temporary = path == NULL;
    if (is_temporary) {
        const char *parent = secure_getenv("TMPDIR");
        snprintf(temporary.text, sizeof temporary.text, "%s/orrery-zone-XXXXXX",
                 parent != NULL && parent[0] != '\0' ? parent : "/var/tmp");
        path = temporary.text;
    }
    const bool is_made = is_temporary ? mkdtemp(temporary.text) != NULL : mkdir(path, 0777) == 0;
    if ((!is_made && errno != EEXIST) || realpath(path, found.text) == NULL) {
        return fail_on("make", path);
    }
    if (strlen(found.text) >= PATH_MAX - LONGEST_TAIL) {
        return ORR_FAIL(ORR_LIMIT, "a zone's folder has a path of fewer than %d bytes",
                        PATH_MAX - LONGEST_TAIL);
    }
    *home = (orr_home){found, is_temporary};
    if (orr_home_has(home, "data.mdb")) {
        return ORR_FAIL(ORR_INVALID,
                        "%s is a database; a zone's folder has that as its subfolder " ORR_WORLD,
                        path);
    }
    const orr_home_path parent = orr_home_find(home, "..", NULL);
    return is_made ? flush_folder(parent.text) : ORR_OK;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about;
    (void)kind;
    (void)place;
    return remove(path);
}

static bool remove_tree(const char *path)
{
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): it is unsafe only with FTW_CHDIR. */
    return nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT;
}

void orr_home_discard(const orr_home *home)
{
    if (home->is_temporary) {
        remove_tree(home->folder.text);
    }
}

orr_status orr_home_clear(const orr_home *home, const char *subfolder)
{
    const orr_home_path path = orr_home_find(home, subfolder, NULL);
    return remove_tree(path.text) ? ORR_OK : fail_on("remove", path.text);
}

orr_status orr_home_lock(const orr_home *home, int *descriptor)
{
    const char *path = home->folder.text;
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0) {
        *descriptor = folder;
        return ORR_OK;
    }
    if (errno == EWOULDBLOCK) {
        close(folder);
        return ORR_FAIL(ORR_BUSY, "another process is opening %s", path);
    }
    return finish(folder, false, "lock", path);
}

static orr_status rename_durably(const orr_home *home, const char *from, const char *to)
{
    const orr_home_path old = orr_home_find(home, from, NULL);
    const orr_home_path next = orr_home_find(home, to, NULL);
    return rename(old.text, next.text) == 0 ? flush_folder(home->folder.text)
                                            : fail_on("rename", old.text);
}

orr_status orr_home_move(const orr_home *home, const char *from, const char *to)
{
    const orr_home_path path = orr_home_find(home, from, NULL);
    ORR_TRY(flush_folder(path.text));
    return rename_durably(home, from, to);
}

orr_status orr_home_append(const orr_home_path *path, const void *bytes, size_t size, bool flushes)
{
    const int file = open(path->text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    bool has_worked = file >= 0;
    for (size_t done = 0; has_worked && done < size;) {
        const ssize_t written = write(file, (const uint8_t *)bytes + done, size - done);
        has_worked = written >= 0 || errno == EINTR;
        done += (size_t)ORR_MAX(written, 0);
    }
    return finish(file, has_worked && (!flushes || fsync(file) == 0), "write", path->text);
}

orr_status orr_home_read_at(const orr_home_path *path, uint64_t offset, void *bytes, size_t *size)
{
    const int file = open(path->text, O_RDONLY | O_CLOEXEC);
    const size_t wanted = *size;
    ssize_t got = file >= 0 ? 1 : -1;
    for (*size = 0; got > 0 && *size < wanted; *size += (size_t)ORR_MAX(got, 0)) {
        got = pread(file, (uint8_t *)bytes + *size, wanted - *size, (off_t)(offset + *size));
    }
    return finish(file, got >= 0, "read", path->text);
}

orr_status orr_home_read(const orr_home *home, orr_membership *membership)
{
    const orr_home_path path = orr_home_find(home, MEMBERSHIP, NULL);
    size_t size = sizeof *membership;
    const orr_status status = orr_home_read_at(&path, 0, membership, &size);
    if (size < sizeof *membership) {
        *membership = (orr_membership){0};
    }
    membership->zone.text[ORR_MAX_NAME] = '\0';
    return status == ORR_NOT_FOUND ? ORR_OK : status;
}

orr_status orr_home_write(const orr_home *home, const orr_membership *membership)
{
    const orr_home_path path = orr_home_find(home, NEW_MEMBERSHIP, NULL);
    ORR_TRY(orr_home_clear(home, NEW_MEMBERSHIP));
    ORR_TRY(orr_home_append(&path, membership, sizeof *membership, true));
    return rename_durably(home, NEW_MEMBERSHIP, MEMBERSHIP);
}
