#include "crash.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TINY_STEPS = 5,
    COMMITS_BETWEEN_LOOKS = 32,
    ROWS_ONE_IN = 200 /* Each tick also puts back those of the last. */
};

typedef struct scribbler {
    scene *world;
    const movers *walls;
    crash_log log;
    orr_query *query;
    orr_entity *entities;
    size_t row;
    size_t step;
    bool is_last;
} scribbler;

static size_t box_bytes(const scribbler *self)
{
    return movers_box_bytes(self->walls->arena.dimensions);
}

static const uint8_t *box_of(const scribbler *self, size_t row)
{
    return (const uint8_t *)self->walls->boxes + row * box_bytes(self);
}

static void scribble(orr_batch *batch, void *context)
{
    scribbler *self = context;
    uint8_t *boxes = orr_batch_write(batch, 0);
    for (size_t i = 0; i < orr_batch_count(batch); i++, self->row++) {
        uint8_t *box =
            memcpy(boxes + i * box_bytes(self), box_of(self, self->row), box_bytes(self));
        const bool changes =
            self->log == CRASH_CHUNKS || bench_mix(self->row << 20 | self->step) % ROWS_ONE_IN == 0;
        box[0] ^= changes && !self->is_last ? (uint8_t)(1 + self->step % 2) : 0;
        self->entities[self->row] = orr_batch_entities(batch)[i];
    }
}

static void commit_one(const scribbler *self)
{
    const size_t row = bench_mix(self->step) % self->walls->count;
    orr_txn *txn;
    MUST(orr_txn_begin(self->world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC), &txn));
    MUST(orr_set(txn, self->entities[row], self->world->wall, box_of(self, row), box_bytes(self)));
    MUST(orr_txn_commit(txn, NULL));
}

static void take_step(scribbler *self)
{
    if (self->log == CRASH_COMMITS) {
        commit_one(self);
    } else {
        self->row = 0;
        bench_iterate(self->query, scribble, self);
        MUST(orr_fence(self->world->db, NULL));
    }
    self->step++;
}

/* Reopens, which leaves no log, and makes one commit, which the next checkpoint takes off the
 * count. */
static void start_log(scribbler *self, const char *path)
{
    scene_close(self->world);
    *self->world = scene_open(bench_open(path, 0, ORR_VECTOR_BEST), self->walls->arena);
    self->query = bench_query(self->world->db, &(orr_term){self->world->wall, ORR_WRITE}, 1);
    self->row = self->step = 0;
    self->is_last = true;
    bench_iterate(self->query, scribble, self);
    MUST(orr_compact(self->world->db));
    commit_one(self);
    self->is_last = false;
}

void crash_make(scene *world, const movers *walls, crash_log log, const char *path,
                const char *crashed)
{
    scribbler self = {world, walls, log,
                      .entities = bench_allocate(walls->count, sizeof(orr_entity))};
    start_log(&self, path);
    const size_t stride = log == CRASH_COMMITS ? COMMITS_BETWEEN_LOOKS : 1;
    for (bool is_cut = false; !is_cut;) {
        const uint64_t before = bench_stats(world->db).journal_bytes;
        for (size_t i = 0; i < stride; i++) {
            take_step(&self);
        }
        is_cut = bench_stats(world->db).journal_bytes < before ||
                 (bench_is_tiny() && self.step == TINY_STEPS * stride);
    }
    const size_t longest = self.step - stride;
    start_log(&self, path);
    const uint64_t checkpoints = bench_stats(world->db).checkpoints;
    while (self.step < longest) {
        self.is_last = self.step + 1 == longest;
        take_step(&self);
    }
    MUST(orr_wait_durable(world->db, ORR_EVERYTHING));
    if (bench_stats(world->db).checkpoints > checkpoints ||
        bench_stats(world->db).journal_bytes == 0) {
        bench_fail("open: a checkpoint has cut the log short");
    }
    crash_copy_folder(path, crashed);
    free(self.entities);
}

static void copy_file(int from_folder, int to_folder, const char *name)
{
    static char piece[1 << 20];
    const int from = openat(from_folder, name, O_RDONLY | O_CLOEXEC);
    const int to = openat(to_folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ssize_t size;
    while ((size = read(from, piece, sizeof piece)) > 0 && write(to, piece, (size_t)size) == size) {
    }
    if (size != 0 || fsync(to) != 0) {
        bench_fail("cannot copy %s", name);
    }
    close(from);
    close(to);
}

void crash_copy_folder(const char *from, const char *to)
{
    bench_remove(to);
    DIR *source = opendir(from);
    const int target = mkdir(to, 0700) == 0 ? open(to, O_RDONLY | O_CLOEXEC) : -1;
    if (!source || target < 0) {
        bench_fail("cannot copy %s", from);
    }
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream. */
    for (const struct dirent *entry; (entry = readdir(source));) {
        /* Closing a descriptor of the lock file would end the writer's lock. */
        if (entry->d_name[0] != '.' && strcmp(entry->d_name, "writer.lock") != 0) {
            copy_file(dirfd(source), target, entry->d_name);
        }
    }
    fsync(target);
    close(target);
    closedir(source);
}
