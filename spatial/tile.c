/* Tiling needs entries only on the right side of each cut, not in order. So one counting sort into
 * fine buckets does nearly all of it, and only the buckets that a cut falls in are looked at again.
 */
#include "spatial/pack.h"

enum { MAX_BUCKETS = 256, FEW = 12, SAMPLES = 32 };

/* Of the entries' positions, which are twice their centres. */
typedef struct spread {
    float min[3];
    float max[3];
} spread;

/* Positions in a run, rising, at which it is to be cut. */
typedef struct cuts {
    size_t at[ORR_SLOTS];
    size_t count;
} cuts;

typedef struct span {
    size_t first;
    size_t end;
} span;

static float position_of(const orr_entry *entry, size_t axis)
{
    return entry->min[axis] + entry->max[axis];
}

/* Of every `step`th entry. */
static spread spread_of(const orr_entry *entries, size_t count, size_t step)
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
    return fmax((double)positions->max[axis] - positions->min[axis], 0);
}

static void sort_few(orr_entry *entries, size_t count, size_t axis)
{
    for (size_t next = 1; next < count; next++) {
        const orr_entry held = entries[next];
        const float position = position_of(&entries[next], axis);
        size_t at = next;
        for (; at > 0 && position < position_of(&entries[at - 1], axis); at--) {
            entries[at] = entries[at - 1];
        }
        entries[at] = held;
    }
}

/* The position of a shape beyond the range of floats may be infinite or NaN. */
ORR_INLINE int32_t bucket_of(float position, float origin, float scale, float last)
{
    const float bucket = (ORR_MAX(position, origin) - origin) * scale;
    return (int32_t)ORR_MIN(bucket, last);
}

/* Copies the run to its spare, bucket by bucket. Sets, for each cut, the bucket that it is in. */
static ORR_NOINLINE void distribute(orr_run run, size_t axis, const spread *positions,
                                    const cuts *wanted, span *holders)
{
    const size_t buckets = ORR_MIN(run.count, MAX_BUCKETS);
    const float origin = positions->min[axis];
    const float scale =
        (float)fmin((double)buckets / fmax(width_of(positions, axis), DBL_MIN), FLT_MAX);
    const float last = (float)(buckets - 1);
    uint32_t next[MAX_BUCKETS + 1];
    memset(next, 0, (buckets + 1) * sizeof *next);
    for (size_t at = 0; at < run.count; at++) {
        next[bucket_of(position_of(&run.entries[at], axis), origin, scale, last) + 1]++;
    }
    for (size_t bucket = 1; bucket <= buckets; bucket++) {
        next[bucket] += next[bucket - 1];
    }
    for (size_t cut = 0; cut < wanted->count; cut++) {
        size_t bucket = 0;
        for (size_t left = buckets; left > 1; left -= left / 2) {
            bucket += next[bucket + left / 2] <= wanted->at[cut] ? left / 2 : 0;
        }
        holders[cut] = (span){next[bucket], next[bucket + 1]};
    }
    for (size_t at = 0; at < run.count; at++) {
        const orr_entry *entry = &run.entries[at];
        run.spare[next[bucket_of(position_of(entry, axis), origin, scale, last)]++] = *entry;
    }
}

/* Copies the run to its spare so that no entry before a cut lies beyond one after it. The
 * `positions` may be a guess. Each further level of recursion narrows them at least 13 times, which
 * floats allow some 75 times. */
static void cut_run(orr_run run, size_t axis, const spread *positions, bool is_guess,
                    const cuts *wanted)
{
    span holders[ORR_SLOTS];
    distribute(run, axis, positions, wanted, holders);
    for (size_t cut = 0; cut < wanted->count;) {
        const span holder = holders[cut];
        const orr_run bucket = {run.spare + holder.first, run.entries + holder.first,
                                holder.end - holder.first};
        cuts inside;
        for (inside.count = 0; cut < wanted->count && wanted->at[cut] < holder.end; cut++) {
            inside.at[inside.count] = wanted->at[cut] - holder.first;
            inside.count += wanted->at[cut] > holder.first;
        }
        if (inside.count > 0 && bucket.count <= FEW) {
            sort_few(bucket.entries, bucket.count, axis);
        } else if (inside.count > 0 && (is_guess || bucket.count < run.count)) {
            const spread narrower = spread_of(bucket.entries, bucket.count, 1);
            cut_run(bucket, axis, &narrower, false, &inside);
            memcpy(bucket.entries, bucket.spare, bucket.count * sizeof(orr_entry));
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

void orr_tile(orr_run run, size_t count, orr_run *tiles)
{
    if (count == 1) {
        *tiles = run;
        return;
    }
    const spread positions = spread_of(run.entries, run.count, run.count / SAMPLES + 1);
    size_t axis = width_of(&positions, 1) > width_of(&positions, 0);
    axis = width_of(&positions, 2) > width_of(&positions, axis) ? 2 : axis;
    const size_t slabs = slab_count(&positions, axis, count);
    cuts wanted;
    wanted.count = slabs - 1;
    for (size_t slab = 0; slab < slabs; slab++) {
        wanted.at[slab] = run.count * (count * (slab + 1) / slabs) / count;
    }
    cut_run(run, axis, &positions, true, &wanted);
    for (size_t slab = 0, first = 0, done = 0; slab < slabs; slab++) {
        const size_t through = count * (slab + 1) / slabs;
        orr_tile((orr_run){run.spare + first, run.entries + first, wanted.at[slab] - first},
                 through - done, tiles + done);
        first = wanted.at[slab];
        done = through;
    }
}
