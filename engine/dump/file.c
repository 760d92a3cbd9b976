#include "engine/dump/file.h"

#include "base/uuid.h"
#include "storage/disk/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <orrery/schema.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* SQLite takes 512 bytes of path, and must be able to add "-journal" to the partial file's. */
enum { PATH_LIMIT = 480 };

/* SQLite keeps this at byte 68 of its header, as the application's id. */
#define MARK "OrrD"
#define MARK_AS_NUMBER "0x4f727244"
enum { MARK_OFFSET = 68 };

static const orr_sql_words words = {"dump", "not valid", ""};

static orr_status fail_to_find(const char *what, const char *path)
{
    if (errno == ENOENT || errno == ENOTDIR) {
        return ORR_FAIL(ORR_NOT_FOUND, "there is no %s %s", what, path);
    }
    return orr_fail_system(errno, "cannot find the %s %s", what, path);
}

static orr_status check_length(size_t length, const char *path)
{
    return length <= PATH_LIMIT
               ? ORR_OK
               : ORR_FAIL(ORR_LIMIT, "a dump has a full path of at most %d bytes: %s", PATH_LIMIT,
                          path);
}

/* Reading */

static orr_status find_file(const char *path, orr_path *found)
{
    struct stat about;
    if (realpath(path, found->text) == NULL || stat(found->text, &about) != 0) {
        return fail_to_find("file", path);
    }
    if (!S_ISREG(about.st_mode)) {
        return ORR_FAIL(ORR_NOT_DATABASE, "%s is not a dump, which is a regular file", path);
    }
    return check_length(strlen(found->text), path);
}

void orr_dump_file_open(orr_dump_file *file, const char *path)
{
    orr_sql *sql = &file->sql;
    *file = (orr_dump_file){0};
    if (!orr_sql_keep(sql, find_file(path, &file->path))) {
        return;
    }
    orr_sql_open(sql, &words, file->path.text, true);
    sql->path = path;
    if (sql->code == SQLITE_NOTADB) {
        sql->status = ORR_FAIL(ORR_NOT_DATABASE, "%s is not a dump, which is an SQLite file", path);
    } else if (sql->status == ORR_OK) {
        /* No row is longer than the longest list and its key. */
        sqlite3_limit(sql->connection, SQLITE_LIMIT_LENGTH, 2 * ORR_MAX_LIST_BYTES);
        orr_sql_script(sql, "BEGIN");
    }
}

/* Writing */

static orr_path folder_of(const char *path)
{
    orr_path folder;
    const char *slash = strrchr(path, '/');
    snprintf(folder.text, sizeof folder.text, "%.*s", slash != NULL ? (int)(slash + 1 - path) : 1,
             slash != NULL ? path : ".");
    return folder;
}

/* For a file that need not exist. A link to one is followed. */
static orr_status find_place(const char *path, orr_path *place)
{
    if (realpath(path, place->text) != NULL) {
        return check_length(strlen(place->text), path);
    }
    const orr_path folder = folder_of(path);
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    if (realpath(folder.text, place->text) == NULL) {
        return fail_to_find("folder", folder.text);
    }
    if (name[0] == '\0') {
        return ORR_FAIL(ORR_INVALID, "a dump needs a file's name");
    }
    const size_t length = strlen(place->text);
    ORR_TRY(check_length(length + 1 + strlen(name), path));
    stpcpy(stpcpy(place->text + length, "/"), name);
    return ORR_OK;
}

static orr_status check_is_dump(const char *place, const struct stat *old, const char *path)
{
    char mark[sizeof MARK] = "";
    if (S_ISREG(old->st_mode) && old->st_size == 0) {
        return ORR_OK;
    }
    if (S_ISREG(old->st_mode)) {
        /* To write as well, so that a file which is kept from that is not replaced either. */
        const int descriptor = open(place, O_RDWR | O_CLOEXEC | O_NONBLOCK);
        if (descriptor < 0) {
            return orr_fail_system(errno, "cannot replace %s", path);
        }
        const ssize_t got = pread(descriptor, mark, strlen(MARK), MARK_OFFSET);
        close(descriptor);
        if (got > 0 && strcmp(mark, MARK) == 0) {
            return ORR_OK;
        }
    }
    return ORR_FAIL(ORR_EXISTS, "%s exists and is not a dump, so it is not replaced", path);
}

/* SQLite would apply these to the new file, and so damage it. */
static orr_status check_has_no_journal(const char *place, const char *path)
{
    static const char *const endings[] = {"-journal", "-wal"};
    for (size_t at = 0; at < ORR_COUNT_OF(endings); at++) {
        orr_path journal;
        struct stat about;
        stpcpy(stpcpy(journal.text, place), endings[at]);
        if (stat(journal.text, &about) == 0 && about.st_size > 0) {
            return ORR_FAIL(ORR_BUSY,
                            "%s%s shows that an edit of that file has not ended; end it, or use "
                            "another name",
                            path, endings[at]);
        }
    }
    return ORR_OK;
}

static orr_status make_partial(orr_dump_file *file, const char *path)
{
    const char *place = file->path.text;
    struct stat old;
    uint8_t random[ORR_UUID_SIZE];
    ORR_TRY(find_place(path, &file->path));
    const bool replaces = stat(place, &old) == 0;
    ORR_TRY(replaces ? check_is_dump(place, &old, path) : ORR_OK);
    ORR_TRY(check_has_no_journal(place, path));
    ORR_TRY(orr_uuid_generate(random));
    /* A database in memory has not done this. */
    orr_reserve_standard_descriptors();
    orr_path partial;
    sprintf(stpcpy(partial.text, place), ".%02x%02x%02x%02x.partial", random[0], random[1],
            random[2], random[3]);
    const mode_t mode = replaces ? old.st_mode & 0777 : ORR_FILE_MODE;
    file->descriptor = open(partial.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->descriptor < 0) {
        return orr_fail_system(errno, "cannot write %s", path);
    }
    file->partial = partial;
    if (replaces) {
        /* Past the umask. A file system without modes may refuse, and has none to keep. */
        (void)fchmod(file->descriptor, mode);
    }
    return ORR_OK;
}

void orr_dump_file_create(orr_dump_file *file, const char *path)
{
    orr_sql *sql = &file->sql;
    *file = (orr_dump_file){0};
    if (orr_sql_keep(sql, make_partial(file, path))) {
        orr_sql_open(sql, &words, file->partial.text, false);
        sql->path = path;
        /* A failure removes the file, so there is nothing to roll back. */
        orr_sql_script(sql, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;"
                            "PRAGMA application_id = " MARK_AS_NUMBER);
    }
}

static orr_status put_in_place(const orr_dump_file *file)
{
    if (fsync(file->descriptor) != 0 || rename(file->partial.text, file->path.text) != 0) {
        return orr_fail_system(errno, "cannot write %s", file->sql.path);
    }
    return orr_folder_flush(folder_of(file->path.text).text);
}

orr_status orr_dump_file_close(orr_dump_file *file)
{
    orr_status status = orr_sql_finish(&file->sql);
    orr_sql_close(&file->sql);
    if (file->partial.text[0] != '\0') {
        status = status == ORR_OK ? put_in_place(file) : status;
        close(file->descriptor);
        if (status != ORR_OK) {
            unlink(file->partial.text);
        }
    }
    return status;
}
