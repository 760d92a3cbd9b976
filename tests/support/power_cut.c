#include "tests/support/power_cut.h"

#include "base/bytes.h"
#include "tests/support/damage.h"
#include "tests/support/io_faults.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { SECTOR = 512, NAME_SIZE = 32, MOST_NAMES = 512 };

typedef enum event_kind {
    WRITE,
    TRUNCATE, /* To `offset`. */
    FLUSH_WRITE,
    FLUSH_FILE,
    NAME,
    FLUSH_FOLDER,
    FLUSH_PARENT
} event_kind;

typedef struct event {
    event_kind kind;
    uint32_t file;
    size_t offset;
    size_t size;
    char from[NAME_SIZE]; /* Empty for a new file. */
    char to[NAME_SIZE];   /* Empty for a removal. For a write, the file's first name. */
    power_label label;
    uint8_t *bytes;
} event;

typedef struct known_file {
    ino_t inode;
    int holder; /* Keeps the inode's number from going to another file. */
    char first_name[NAME_SIZE];
} known_file;

static orr_heap heap;
static const char *folder;
static ORR_VEC(event) events;
static ORR_VEC(known_file) files;
static size_t preamble; /* The events that stand for what was there at the start. */
static power_label current_label;
static pthread_mutex_t label_mutex = PTHREAD_MUTEX_INITIALIZER;

/* Recording */

static event *add_event(event_kind kind, uint32_t file)
{
    pthread_mutex_lock(&label_mutex);
    EXPECT_OK(ORR_VEC_APPEND(&heap, &events, (event){kind, file, .label = current_label}));
    pthread_mutex_unlock(&label_mutex);
    return &events.items[events.count - 1];
}

static bool find_file(ino_t inode, uint32_t *file)
{
    for (*file = 0; *file < files.count && files.items[*file].inode != inode; ++*file) {
    }
    return *file < files.count;
}

static void copy_name(char to[NAME_SIZE], const char *name)
{
    EXPECT(snprintf(to, NAME_SIZE, "%s", name) < NAME_SIZE);
}

static void note_if_new(void *context, const char *name)
{
    (void)context;
    char path[PATH_MAX];
    struct stat status;
    uint32_t file;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    if (stat(path, &status) == 0 && !find_file(status.st_ino, &file)) {
        EXPECT_OK(ORR_VEC_APPEND(
            &heap, &files, (known_file){status.st_ino, .holder = open(path, O_PATH | O_CLOEXEC)}));
        copy_name(files.items[file].first_name, name);
        copy_name(add_event(NAME, file)->to, name);
    }
}

/* A file is made by open(), and is noticed at the next event. */
static void note_new_files(void)
{
    if (test_file_exists(folder)) {
        test_folder_each(folder, note_if_new, NULL);
    }
}

static void add_write(uint32_t file, const void *bytes, size_t size, size_t offset)
{
    event *made = add_event(WRITE, file);
    made->offset = offset;
    made->size = size;
    made->bytes = memcpy(malloc(size + 1), bytes, size);
    copy_name(made->to, files.items[file].first_name);
}

static void note_write(int descriptor, const void *bytes, size_t size, off_t offset, bool flushes)
{
    struct stat status;
    uint32_t file;
    note_new_files();
    if (fstat(descriptor, &status) == 0 && find_file(status.st_ino, &file)) {
        add_write(file, bytes, size, (size_t)offset);
        if (flushes) {
            add_event(FLUSH_WRITE, file);
        }
    }
}

static void note_truncate(int descriptor, off_t size)
{
    struct stat status;
    uint32_t file;
    note_new_files();
    if (fstat(descriptor, &status) == 0 && find_file(status.st_ino, &file)) {
        add_event(TRUNCATE, file)->offset = (size_t)size;
    }
}

static bool is_path_of(const char *suffix, const struct stat *wanted)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s%s", folder, suffix);
    return stat(path, &status) == 0 && status.st_ino == wanted->st_ino;
}

static void note_flush(int descriptor)
{
    struct stat status;
    uint32_t file;
    note_new_files();
    EXPECT(fstat(descriptor, &status) == 0);
    if (find_file(status.st_ino, &file)) {
        add_event(FLUSH_FILE, file);
    } else if (is_path_of("", &status) || is_path_of("/..", &status)) {
        add_event(is_path_of("", &status) ? FLUSH_FOLDER : FLUSH_PARENT, 0);
    }
}

static void note_rename(const char *from, const char *to)
{
    struct stat status;
    uint32_t file;
    note_new_files();
    if (stat(from, &status) == 0 && find_file(status.st_ino, &file)) {
        event *made = add_event(NAME, file);
        copy_name(made->from, strrchr(from, '/') + 1);
        copy_name(made->to, to != NULL ? strrchr(to, '/') + 1 : "");
    }
}

void power_note(power_label label)
{
    pthread_mutex_lock(&label_mutex);
    current_label = label;
    pthread_mutex_unlock(&label_mutex);
}

void power_start(const char *path)
{
    static const test_io_watcher watcher = {note_write, note_flush, note_rename, note_truncate};
    power_forget();
    folder = path;
    note_new_files();
    for (uint32_t file = 0; file < files.count; file++) {
        char name[PATH_MAX];
        size_t size;
        snprintf(name, sizeof name, "%s/%s", folder, files.items[file].first_name);
        uint8_t *bytes = test_file_load(name, &size);
        add_write(file, bytes, size, 0);
        add_event(FLUSH_FILE, file);
        free(bytes);
    }
    if (files.count > 0) {
        add_event(FLUSH_FOLDER, 0);
        add_event(FLUSH_PARENT, 0);
    }
    preamble = events.count;
    test_io_skip_flushes();
    test_io_watch(&watcher);
}

/* Cutting. With no `rng`, all that was written is kept. */

/* One past the last such event before `end`, or 0. */
static size_t after_last(event_kind kind, uint32_t file, size_t end)
{
    while (end > 0 && (events.items[end - 1].kind != kind || events.items[end - 1].file != file)) {
        end--;
    }
    return end;
}

static void store_bytes(orr_bytes *content, const event *write, size_t start, size_t end)
{
    EXPECT_OK(ORR_VEC_EXTEND(&heap, content, end));
    if (write->kind == TRUNCATE) {
        content->count = end;
    } else if (end > start) {
        memcpy(content->items + start, write->bytes + (start - write->offset), end - start);
    }
}

static void store_unflushed(orr_bytes *content, const event *write, test_rng *rng)
{
    enum { LOST, ONLY_ITS_SIZE, TORN, WHOLE };
    const size_t end = write->offset + write->size;
    const uint32_t fate = test_below(rng, 6);
    if (write->kind == TRUNCATE && fate >= WHOLE) {
        store_bytes(content, write, end, end);
    } else if (fate == ONLY_ITS_SIZE) {
        EXPECT_OK(ORR_VEC_EXTEND(&heap, content, end));
    }
    for (size_t start = write->offset, next; fate >= TORN && start < end; start = next) {
        next = ORR_MIN((start / SECTOR + 1) * SECTOR, end);
        if (fate >= WHOLE || test_below(rng, 2)) {
            store_bytes(content, write, start, next);
        }
    }
}

static void save_file(uint32_t file, size_t end, test_rng *rng, const char *path)
{
    const size_t flushed = rng != NULL ? after_last(FLUSH_FILE, file, end) : end;
    orr_bytes content = {0};
    orr_vec64 unflushed = {0};
    for (size_t at = 0; at < end; at++) {
        const event *write = &events.items[at];
        if ((write->kind != WRITE && write->kind != TRUNCATE) || write->file != file) {
            continue;
        }
        if (at < flushed || (at + 1 < end && write[1].kind == FLUSH_WRITE)) {
            store_bytes(&content, write, write->offset, write->offset + write->size);
        } else {
            EXPECT_OK(ORR_VEC_APPEND(&heap, &unflushed, at));
        }
    }
    const bool reorders = unflushed.count > 1 && test_below(rng, 3) == 0;
    for (size_t at = 0; at < unflushed.count; at++) {
        const size_t next = at + (reorders ? test_below(rng, unflushed.count - at) : 0);
        store_unflushed(&content, &events.items[unflushed.items[next]], rng);
        unflushed.items[next] = unflushed.items[at];
    }
    test_file_save(path, content.count > 0 ? (void *)content.items : "", content.count);
    ORR_VEC_FREE(&content);
    ORR_VEC_FREE(&unflushed);
}

/* `names` are the events that gave each its name. */
static void change_names(const event **names, size_t *count, const event *change)
{
    size_t kept = 0;
    for (size_t at = 0; at < *count; at++) {
        if (strcmp(names[at]->to, change->from) != 0 && strcmp(names[at]->to, change->to) != 0) {
            names[kept++] = names[at];
        }
    }
    EXPECT(kept < MOST_NAMES);
    names[kept] = change;
    *count = kept + (change->to[0] != '\0');
}

void power_cut(size_t count, test_rng *rng, const char *to)
{
    const size_t end = preamble + count;
    const size_t flushed = rng != NULL ? after_last(FLUSH_FOLDER, 0, end) : end;
    const event *names[MOST_NAMES];
    size_t name_count = 0;
    test_remove(to);
    if (rng != NULL && after_last(FLUSH_PARENT, 0, end) == 0 && test_below(rng, 4) == 0) {
        return;
    }
    for (size_t at = 0; at < end; at++) {
        if (events.items[at].kind == NAME && (at < flushed || test_below(rng, 2))) {
            change_names(names, &name_count, &events.items[at]);
        }
    }
    EXPECT(mkdir(to, 0755) == 0);
    for (size_t at = 0; at < name_count; at++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", to, names[at]->to);
        save_file(names[at]->file, end, rng, path);
    }
}

size_t power_stop(void)
{
    test_io_watch(NULL);
    note_new_files();
    power_cut(events.count - preamble, NULL, test_path("uncut"));
    EXPECT_MSG(test_folder_digest(test_path("uncut")) == test_folder_digest(folder),
               "the folder has changed in a way that was not recorded");
    return events.count - preamble;
}

power_moment power_moment_at(size_t count)
{
    const size_t end = preamble + count;
    power_moment moment = {.label = end < events.count ? events.items[end].label : current_label};
    for (size_t at = after_last(FLUSH_FOLDER, 0, end); at < end; at++) {
        moment.is_recycling |=
            strstr(events.items[at].from, ".seg") != NULL && events.items[at].to[0] != '\0';
    }
    moment.has_unflushed_checkpoint = count > 0 && events.items[end - 1].kind == WRITE &&
                                      strncmp(events.items[end - 1].to, "data.", 5) == 0;
    return moment;
}

uint64_t power_shape(void)
{
    uint64_t shape = 0;
    for (size_t at = 0; at < events.count; at++) {
        const event *one = &events.items[at];
        const uint64_t numbers[] = {one->kind, one->file, one->offset, one->size};
        shape = XXH3_64bits_withSeed(numbers, sizeof numbers, shape);
        shape = XXH3_64bits_withSeed(one->to, strlen(one->to), shape);
    }
    return shape;
}

void power_forget(void)
{
    for (size_t at = 0; at < events.count; at++) {
        free(events.items[at].bytes);
    }
    for (size_t at = 0; at < files.count; at++) {
        close(files.items[at].holder);
    }
    ORR_VEC_FREE(&events);
    ORR_VEC_FREE(&files);
}
