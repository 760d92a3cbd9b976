/* The pose kernels for one vector path. Each element of a matrix comes from the same operations in
 * the same order as in orr_pose_matrix(), and so has the same bits.
 *
 * A quad is four floats, and a register holds WIDTH / 4 of them. The file that includes this
 * defines KERNELS, PATH, TARGET, WIDTH, the type `floats`, and:
 *   gather()      a quad from the transform of every fourth job
 *   repeat()      one quad, in every place of a register
 *   transpose()   four registers, as a 4 by 4 matrix for each place
 *   spread()      a row of a matrix, each element over the quad of its column
 *   add_to_last() adds only where the register holds a matrix's last column
 *   overwrite()   stores a matrix, and gives whether its bits have changed */
#ifndef ORR_SPATIAL_POSE_UPDATE_KERNEL_H
#define ORR_SPATIAL_POSE_UPDATE_KERNEL_H

#include <string.h>

#define UNROLLED _Pragma("GCC unroll 16")

enum {
    PARTS = 16 / WIDTH, /* The registers of a matrix. */
    PREFETCH_ROWS = 64
};

typedef struct workspace {
    orr_axes_block block;
    floats positions[3][ORR_AXES_LANES / WIDTH];
    /* The three upper rows of each local matrix, for the lanes of one register. */
    floats matrix_rows[3][4];
    orr_job_rows rows[ORR_AXES_LANES];
} workspace;

ORR_INLINE TARGET floats *lanes_at(float *plane, size_t lane)
{
    return (floats *)(plane + lane);
}

/* Turns the transforms of a register's worth of lanes into a register for each member. */
ORR_INLINE TARGET void load_locals(workspace *work, size_t lane)
{
    floats head[4];
    floats rotation[4];
    UNROLLED
    for (size_t at = 0; at < 4; at++) {
        head[at] = gather(work->rows + lane + at, offsetof(orr_transform, position));
        rotation[at] = gather(work->rows + lane + at, offsetof(orr_transform, rotation));
    }
    transpose(head);
    transpose(rotation);
    UNROLLED
    for (size_t at = 0; at < 4; at++) {
        *lanes_at(work->block.rotations[at], lane) = rotation[at];
    }
    UNROLLED
    for (size_t axis = 0; axis < 3; axis++) {
        work->positions[axis][lane / WIDTH] = head[axis];
    }
    *lanes_at(work->block.scales, lane) = head[3];
}

/* Turns them back, into a quad for each row of each lane's local matrix. */
ORR_INLINE TARGET void find_matrix_rows(workspace *work, size_t lane)
{
    UNROLLED
    for (size_t row = 0; row < 3; row++) {
        floats *quads = work->matrix_rows[row];
        UNROLLED
        for (size_t axis = 0; axis < 3; axis++) {
            quads[axis] = *lanes_at(work->block.axes[axis][row], lane);
        }
        quads[3] = work->positions[row][lane / WIDTH];
        transpose(quads);
    }
}

/* The first row of a local matrix, by its lane's place in the register. The others follow at steps
 * of ROW_STRIDE floats. */
enum { ROW_STRIDE = 4 * WIDTH };

ORR_INLINE TARGET const float *first_row(const workspace *work, size_t place)
{
    return (const float *)work->matrix_rows + place % 4 * WIDTH + place / 4 * 4;
}

/* Gives whether the bits of `world` have changed. */
ORR_INLINE TARGET bool multiply(const orr_matrix *parent, const float *rows, size_t stride,
                                orr_matrix *world)
{
    floats product[PARTS];
    UNROLLED
    for (size_t row = 0; row < 3; row++) {
        const floats above = repeat(parent->m + 4 * row);
        const floats local = repeat(rows + row * stride);
        UNROLLED
        for (size_t part = 0; part < PARTS; part++) {
            if (row == 0) {
                product[part] = above * spread(local, part);
            } else {
                product[part] += above * spread(local, part);
            }
        }
        if (row == 0) {
            product[PARTS - 1] = add_to_last(product[PARTS - 1], parent);
        }
    }
    return overwrite(world, product);
}

/* Computes the axes of a block. Lanes past the last job repeat it, to fill their register. */
ORR_INLINE TARGET void start_block(workspace *work, size_t lanes)
{
    const size_t filled = ORR_ROUND_UP(lanes, (size_t)WIDTH);
    for (size_t lane = lanes; lane < filled; lane++) {
        work->rows[lane] = work->rows[lanes - 1];
    }
    for (size_t lane = 0; lane < filled; lane += WIDTH) {
        load_locals(work, lane);
    }
    orr_axes_find(PATH, &work->block, filled);
}

static TARGET void update(orr_pages locals, orr_pages matrices, const orr_pose_job *jobs,
                          size_t count, uint8_t *changed)
{
    workspace work;
    for (size_t lane = 0; lane < ORR_MIN(count, (size_t)ORR_AXES_LANES); lane++) {
        work.rows[lane] = orr_find_job_rows(&locals, &matrices, jobs[lane]);
    }
    for (size_t first = 0; first < count; first += WIDTH) {
        const size_t lane = first % ORR_AXES_LANES;
        const size_t left = count - first;
        orr_job_rows *rows = work.rows + lane;
        if (lane == 0) {
            start_block(&work, ORR_MIN(left, (size_t)ORR_AXES_LANES));
        }
        find_matrix_rows(&work, lane);
        UNROLLED
        for (size_t place = 0; place < WIDTH; place++) {
            if (place == left) {
                break;
            }
            changed[first + place] = multiply(rows[place].parent, first_row(&work, place),
                                              ROW_STRIDE, rows[place].world);
            if (place + ORR_AXES_LANES < left) {
                rows[place] =
                    orr_find_job_rows(&locals, &matrices, jobs[first + place + ORR_AXES_LANES]);
            }
        }
    }
}

static TARGET void expand(orr_pages locals, const orr_pose_job *jobs, size_t count,
                          orr_local_matrix *expanded)
{
    workspace work;
    for (size_t first = 0; first < count; first += ORR_AXES_LANES) {
        const size_t lanes = ORR_MIN(count - first, (size_t)ORR_AXES_LANES);
        for (size_t lane = 0; lane < lanes; lane++) {
            const uint32_t location = jobs[first + lane].location;
            work.rows[lane] =
                (orr_job_rows){.local = orr_pages_at(&locals, location, sizeof(orr_transform))};
        }
        start_block(&work, lanes);
        for (size_t lane = 0; lane < lanes; lane++) {
            if (lane % WIDTH == 0) {
                find_matrix_rows(&work, lane);
            }
            for (size_t row = 0; row < 3; row++) {
                memcpy(expanded[first + lane].rows[row],
                       first_row(&work, lane % WIDTH) + row * ROW_STRIDE, sizeof(orr_quad));
            }
        }
    }
}

/* The address may be past the end of its array, so it is worked out as a number. */
ORR_INLINE void prefetch_ahead(const void *rows, size_t row, size_t size)
{
    ORR_PREFETCH((const void *)((uintptr_t)rows + (row + PREFETCH_ROWS) * size));
}

static TARGET orr_pose_tally propagate(const orr_local_matrix *expanded, orr_pages matrices,
                                       const orr_pose_job *jobs, size_t count, uint8_t *outcomes)
{
    orr_matrix *page = (orr_matrix *)matrices.items[orr_location_page(jobs[0].location)];
    const size_t start = orr_location_row(jobs[0].location);
    size_t skipped = 0;
    unsigned seen = 0;
    for (size_t at = 0; at < count; at++) {
        const orr_pose_job job = jobs[at];
        if (ORR_UNLIKELY(job.parent_location == ORR_NO_LOCATION ||
                         outcomes[job.parent_location] != ORR_POSE_CHANGED)) {
            outcomes[job.location] = ORR_POSE_SKIPPED;
            skipped++;
            continue;
        }
        orr_matrix *world = page + orr_location_row(job.location);
        const orr_matrix *parent = orr_pages_at(&matrices, job.parent_location, sizeof *parent);
        prefetch_ahead(page, start + at, sizeof *page);
        prefetch_ahead(expanded, at, sizeof *expanded);
        const unsigned outcome = multiply(parent, (const float *)&expanded[at], 4, world)
                                     ? ORR_POSE_CHANGED
                                     : ORR_POSE_SAME;
        outcomes[job.location] = (uint8_t)outcome;
        seen |= outcome;
    }
    return (orr_pose_tally){count - skipped, (seen & ORR_POSE_CHANGED) != 0};
}

const orr_pose_kernels KERNELS = {update, expand, propagate};

#endif
