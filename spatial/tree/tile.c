/* Tiling needs entries only on the right side of each cut, not in order. So one counting sort into
 * fine buckets does nearly all of it, and only the buckets that a cut falls in are looked at again.
 */
#include "spatial/tree/pack.h"

enum { MAX_BUCKETS = 256, BLOCK = 256, FEW = 12, SAMPLES = 32 };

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

/* Of every `step`th entry. */
static spread spread_of(const orr_node_entry *entries, size_t count, size_t step)
{
    spread found = {{FLT_MAX, FLT_MAX, FLT_MAX}, {-FLT_MAX, -FLT_MAX, -FLT_MAX}};
    for (size_t at = 0; at < count; at += step) {
        for (size_t axis = 0; axis < 3; axis++) {
            const float position = position_of(&entries[at], axis);
            found.min[axis] = ORR_MIN(position, found.min[axis]);
            found.max[axis] = ORR_MAX(position, found.max[axis]);
        }
    }
    for (size_t axis = 0; axis < 3; axis++) {
        found.min[axis] = ORR_MAX(found.min[axis], -FLT_MAX);
        found.max[axis] = ORR_MIN(found.max[axis], FLT_MAX);
    }
    return found;
}

static double width_of(const spread *positions, size_t axis)
{
    const double width = (double)positions->max[axis] - positions->min[axis];
    return ORR_MAX(width, 0);
}

static void sort_few(orr_node_entry *entries, size_t count, size_t axis)
{
    for (size_t next = 1; next < count; next++) {
        const orr_node_entry held = entries[next];
        const float position = position_of(&entries[next], axis);
        size_t at = next;
        for (; at > 0 && position < position_of(&entries[at - 1], axis); at--) {
            entries[at] = entries[at - 1];
        }
        entries[at] = held;
    }
}

/* The buckets of one axis. */
typedef struct ruler {
    size_t axis;
    float origin;
    float scale;
    float last;
} ruler;

/* Finds the buckets of the block of entries from `first`, and gives its size. Done apart from their
 * use, this runs as vectors, and no load has to wait for the address of an earlier store. The
 * position of a shape beyond the range of floats may be infinite or NaN. */
static size_t find_buckets(orr_run run, size_t first, ruler marks, int32_t buckets[BLOCK])
{
    const size_t count = ORR_MIN(run.count - first, BLOCK);
    float scaled[BLOCK];
    for (size_t at = 0; at < count; at++) {
        scaled[at] = position_of(&run.entries[first + at], marks.axis);
    }
    for (size_t at = 0; at < count; at++) {
        const float bucket = (scaled[at] - marks.origin) * marks.scale;
        const float positive = ORR_MAX(bucket, 0.0f);
        scaled[at] = ORR_MIN(positive, marks.last);
    }
    for (size_t at = 0; at < count; at++) {
        buckets[at] = (int32_t)scaled[at];
    }
    return count;
}

/* Copies the run to its spare, bucket by bucket. Sets, for each cut, the bucket that it is in. */
static ORR_NOINLINE void distribute(orr_run run, size_t axis, const spread *positions,
                                    const cuts *wanted, span *holders)
{
    const size_t bucket_count = ORR_MIN(run.count, MAX_BUCKETS);
    const double scale = (double)bucket_count / ORR_MAX(width_of(positions, axis), FLT_TRUE_MIN);
    const ruler marks = {axis, positions->min[axis], (float)ORR_MIN(scale, FLT_MAX),
                         (float)(bucket_count - 1)};
    int32_t buckets[BLOCK];
    uint32_t next[MAX_BUCKETS + 1];
    memset(next, 0, (bucket_count + 1) * sizeof *next);
    for (size_t first = 0; first < run.count; first += BLOCK) {
        for (size_t at = 0, count = find_buckets(run, first, marks, buckets); at < count; at++) {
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
    for (size_t first = 0; first < run.count; first += BLOCK) {
        const size_t count =
            run.count > BLOCK ? find_buckets(run, first, marks, buckets) : run.count;
        uint32_t targets[BLOCK];
        for (size_t at = 0; at < count; at++) {
            targets[at] = next[buckets[at]]++;
        }
        for (size_t at = 0; at < count; at++) {
            run.spare[targets[at]] = run.entries[first + at];
        }
    }
}

/* Copies the run to its spare so that no entry before a cut lies beyond one after it. The
 * `positions` may be a guess. Each further level of recursion narrows them at least 13 times, which
 * floats allow some 75 times. */
static void cut_run(orr_run run, size_t axis, const spread *positions, bool is_guess,
                    const cuts *wanted)
{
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
        if (inside.count > 0 && bucket.count <= FEW) {
            sort_few(bucket.entries, bucket.count, axis);
        } else if (inside.count > 0 && (is_guess || bucket.count < run.count)) {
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
