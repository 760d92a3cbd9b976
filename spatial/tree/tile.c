/* Tiling needs entries only on the right side of each cut, not in order. So one counting sort into
 * fine buckets does nearly all of it, and only the buckets that a cut falls in are looked at again.
 */
#include "base/float4.h"
#include "spatial/tree/pack.h"

#include <stddef.h>

enum {
    FEW = 32,      /* A run of up to this many is sorted outright. */
    CACHED = 4096, /* One of up to this many stays in the caches, with its spare. */
    BLOCK = 256,   /* A longer one is taken in blocks. */
    WRITE_AHEAD = 16,
    MAX_BUCKETS = 256,
    SAMPLES = 32,
    WIDTH = 4 /* Of a vector. */
};

/* Of the entries' positions, which are twice their centres. */
typedef struct spread {
    float min[3];
    float max[3];
} spread;

/* Positions in a run, rising, at which it is to be cut. */
typedef struct cuts {
    size_t at[ORR_NODE_LANES];
    size_t count;
} cuts;

typedef struct span {
    size_t first;
    size_t end;
} span;

static float position_of(const orr_node_entry *entry, size_t axis)
{
    return entry->min[axis] + entry->max[axis];
}

/* Three coordinates, and 0 for the member that follows them. */
ORR_INLINE orr_float4 corner_at(const orr_node_entry *entry, size_t offset)
{
    orr_int4 bits;
    memcpy(&bits, (const uint8_t *)entry + offset, sizeof bits);
    return (orr_float4)(bits & (orr_int4){-1, -1, -1, 0});
}

/* Of the entries from `first` on. Past the end of the run, the last one stands in. */
ORR_INLINE orr_float4 positions_from(orr_run run, size_t first, size_t axis)
{
    const orr_node_entry *entries = run.entries + first;
    const size_t last = run.count - 1 - first;
    if (ORR_LIKELY(last >= 3)) {
        return (orr_float4){position_of(entries, axis), position_of(entries + 1, axis),
                            position_of(entries + 2, axis), position_of(entries + 3, axis)};
    }
    return (orr_float4){position_of(entries, axis), position_of(entries + ORR_MIN(last, 1), axis),
                        position_of(entries + last, axis), position_of(entries + last, axis)};
}

/* Of every `step`th entry. */
static spread spread_of(const orr_node_entry *entries, size_t count, size_t step)
{
    orr_float4 min = orr_splat4(FLT_MAX);
    orr_float4 max = orr_splat4(-FLT_MAX);
    for (size_t at = 0; at < count; at += step) {
        const orr_float4 position = corner_at(&entries[at], offsetof(orr_node_entry, min)) +
                                    corner_at(&entries[at], offsetof(orr_node_entry, max));
        min = orr_lesser4(position, min);
        max = orr_greater4(position, max);
    }
    min = orr_greater4(min, orr_splat4(-FLT_MAX));
    max = orr_lesser4(max, orr_splat4(FLT_MAX));
    return (spread){{min[0], min[1], min[2]}, {max[0], max[1], max[2]}};
}

static double width_of(const spread *positions, size_t axis)
{
    const double width = (double)positions->max[axis] - positions->min[axis];
    return ORR_MAX(width, 0);
}

/* Copies a run of at most FEW to its spare, in order. Each entry goes to the place given by the
 * number of lesser ones. That is quadratic, but has no branch to mispredict. */
static void sort_few(orr_run run, size_t axis)
{
    enum { GROUP = 4 }; /* Vectors that are counted for together. */
    orr_float4 positions[FEW / WIDTH] = {{0}};
    int32_t lesser_counts[FEW];
    for (size_t at = 0; at < run.count; at += WIDTH) {
        positions[at / WIDTH] = orr_greater4(positions_from(run, at, axis), orr_splat4(-INFINITY));
    }
    for (size_t first = 0; first < run.count; first += (size_t)GROUP * WIDTH) {
        orr_int4 counts[GROUP] = {{0}};
        for (size_t other = 0; other < run.count; other++) {
            const orr_float4 position = orr_splat4(orr_load_float(positions, other));
            for (size_t at = 0; at < GROUP; at++) {
                counts[at] -= position < positions[first / WIDTH + at];
            }
        }
        memcpy(lesser_counts + first, counts, sizeof counts);
    }
    uint8_t equals_placed[FEW] = {0};
    for (size_t at = 0; at < run.count; at++) {
        const int32_t place = lesser_counts[at];
        run.spare[place + equals_placed[place]++] = run.entries[at];
    }
}

/* The buckets of one axis. */
typedef struct ruler {
    size_t axis;
    float origin;
    float scale;
    float last;
} ruler;

/* Finds the buckets of up to `most` entries from `first`, and gives their number. Done apart from
 * their use, this runs as vectors, and no load has to wait for the address of an earlier store. The
 * position of a shape beyond the range of floats may be infinite or NaN. */
static size_t find_buckets(orr_run run, size_t first, size_t most, ruler marks, int32_t *buckets)
{
    const size_t count = ORR_MIN(run.count - first, most);
    for (size_t at = 0; at < count; at += WIDTH) {
        const orr_float4 scaled =
            (positions_from(run, first + at, marks.axis) - marks.origin) * marks.scale;
        const orr_int4 found = __builtin_convertvector(
            orr_lesser4(orr_greater4(scaled, orr_splat4(0)), orr_splat4(marks.last)), orr_int4);
        memcpy(buckets + at, &found, sizeof found);
    }
    return count;
}

/* Copies a long run to its spare, given where each of its MAX_BUCKETS starts. The buckets between
 * two that hold cuts are filled as one, since memory takes a few streams of writes much faster than
 * many. */
static void scatter_long(orr_run run, ruler marks, const uint32_t *starts, const cuts *wanted)
{
    uint8_t stream_of[MAX_BUCKETS];
    uint32_t next[2 * ORR_NODE_LANES + 1] = {0};
    bool follows_cut = false;
    for (size_t bucket = 0, cut = 0, stream = 0; bucket < MAX_BUCKETS; bucket++) {
        bool holds_cut = false;
        for (; cut < wanted->count && wanted->at[cut] < starts[bucket + 1]; cut++) {
            holds_cut = true;
        }
        if (holds_cut || follows_cut) {
            next[++stream] = starts[bucket];
        }
        follows_cut = holds_cut;
        stream_of[bucket] = (uint8_t)stream;
    }
    const size_t last = run.count - 1;
    for (size_t first = 0; first < run.count; first += BLOCK) {
        int32_t buckets[BLOCK];
        const size_t count = find_buckets(run, first, BLOCK, marks, buckets);
        const orr_node_entry *coming = run.entries + ORR_MIN(first + BLOCK, run.count - count);
        for (size_t at = 0; at < count; at++) {
            const size_t target = next[stream_of[buckets[at]]]++;
            ORR_PREFETCH(coming + at);
            ORR_PREFETCH_WRITE(run.spare + ORR_MIN(target + WRITE_AHEAD, last));
            run.spare[target] = run.entries[first + at];
        }
    }
}

/* Copies the run to its spare, so that the bucket of each cut lies between the lesser ones and the
 * greater. Sets where those buckets lie. */
static ORR_NOINLINE void distribute(orr_run run, size_t axis, const spread *positions,
                                    const cuts *wanted, span *holders)
{
    const size_t bucket_count = ORR_MIN(run.count, MAX_BUCKETS);
    const double scale = (double)bucket_count / ORR_MAX(width_of(positions, axis), FLT_TRUE_MIN);
    const ruler marks = {axis, positions->min[axis], (float)ORR_MIN(scale, FLT_MAX),
                         (float)(bucket_count - 1)};
    int32_t buckets[CACHED];
    uint32_t next[MAX_BUCKETS + 1];
    memset(next, 0, (bucket_count + 1) * sizeof *next);
    for (size_t first = 0; first < run.count; first += CACHED) {
        const size_t count = find_buckets(run, first, CACHED, marks, buckets);
        for (size_t at = 0; at < count; at++) {
            next[buckets[at] + 1]++;
        }
    }
    for (size_t bucket = 1; bucket <= bucket_count; bucket++) {
        next[bucket] += next[bucket - 1];
    }
    for (size_t cut = 0; cut < wanted->count; cut++) {
        size_t bucket = 0;
        for (size_t left = bucket_count; left > 1; left -= left / 2) {
            bucket += next[bucket + left / 2] <= wanted->at[cut] ? left / 2 : 0;
        }
        holders[cut] = (span){next[bucket], next[bucket + 1]};
    }
    if (run.count > CACHED) {
        scatter_long(run, marks, next, wanted);
        return;
    }
    for (size_t at = 0; at < run.count; at++) {
        run.spare[next[buckets[at]]++] = run.entries[at];
    }
}

/* Copies the run to its spare so that no entry before a cut lies beyond one after it. The
 * `positions` may be a guess. Each further level of recursion narrows them at least 33 times, which
 * floats allow some 55 times. */
static void cut_run(orr_run run, size_t axis, const spread *positions, bool is_guess,
                    const cuts *wanted)
{
    if (run.count <= FEW) {
        sort_few(run, axis);
        return;
    }
    span holders[ORR_NODE_LANES];
    distribute(run, axis, positions, wanted, holders);
    for (size_t cut = 0; cut < wanted->count;) {
        const span holder = holders[cut];
        const orr_run bucket = {run.spare + holder.first, run.entries + holder.first,
                                holder.end - holder.first};
        cuts inside = {.count = 0};
        for (; cut < wanted->count && wanted->at[cut] < holder.end; cut++) {
            inside.at[inside.count] = wanted->at[cut] - holder.first;
            inside.count += wanted->at[cut] > holder.first;
        }
        if (inside.count > 0 && (is_guess || bucket.count < run.count)) {
            const spread narrower = spread_of(bucket.entries, bucket.count, 1);
            cut_run(bucket, axis, &narrower, false, &inside);
            memcpy(bucket.entries, bucket.spare, bucket.count * sizeof(orr_node_entry));
        }
    }
}

/* Into how many slabs to cut the widest axis so that `tiles` tiles come out square, whether the
 * entries fill a line, a plane or a volume. */
static size_t slab_count(const spread *positions, size_t axis, size_t tiles)
{
    const double width = width_of(positions, axis);
    const double one = width_of(positions, (axis + 1) % 3);
    const double other = width_of(positions, (axis + 2) % 3);
    size_t slabs = 2;
    for (; slabs < tiles; slabs++) {
        const double more = (double)slabs + 0.5;
        if (more * more * ORR_MAX(one, other) >= (double)tiles * width ||
            more * more * more * one * other >= (double)tiles * width * width) {
            break;
        }
    }
    return slabs;
}

/* Cuts `run`, which is the tiles from `first` to `end` of the `count` that `total` entries make. */
static void tile_part(orr_run run, span part, size_t total, size_t count, orr_run *tiles)
{
    const size_t width = part.end - part.first;
    if (width == 1) {
        tiles[part.first] = run;
        return;
    }
    const spread positions = spread_of(run.entries, run.count, run.count / SAMPLES + 1);
    size_t axis = width_of(&positions, 1) > width_of(&positions, 0);
    axis = width_of(&positions, 2) > width_of(&positions, axis) ? 2 : axis;
    const size_t slabs = slab_count(&positions, axis, width);
    const size_t before = orr_tile_start(total, count, part.first);
    cuts wanted = {.count = slabs - 1};
    for (size_t slab = 0; slab < slabs; slab++) {
        const size_t through = part.first + width * (slab + 1) / slabs;
        wanted.at[slab] = orr_tile_start(total, count, through) - before;
    }
    cut_run(run, axis, &positions, true, &wanted);
    for (size_t slab = 0, first = 0, done = part.first; slab < slabs; slab++) {
        const size_t through = part.first + width * (slab + 1) / slabs;
        tile_part((orr_run){run.spare + first, run.entries + first, wanted.at[slab] - first},
                  (span){done, through}, total, count, tiles);
        first = wanted.at[slab];
        done = through;
    }
}

void orr_tile(orr_run run, size_t count, orr_run *tiles)
{
    tile_part(run, (span){0, count}, run.count, count, tiles);
}
