#include "storage/fenced.h"

enum {
    PROBES = 16, /* If so many rows all differ, the rest are not compared. */
    JOBS_PER_TASK = 16,
    PARALLEL_BYTES = 512 << 10 /* Below this, waking the workers costs more than the work. */
};

#define RUN_HEAD (sizeof(orr_fenced_entry) + 2 * sizeof(orr_entity))

orr_status orr_fenced_add(orr_heap *heap, orr_component_data *component)
{
    if (component->record->storage != ORR_SINGLE_VERSION || component->values.size == 0) {
        return ORR_OK;
    }
    component->fenced = orr_component_add_side(heap, component, component->values.size);
    return component->fenced != NULL ? ORR_OK : ORR_NO_MEMORY;
}

static void copy_column(const orr_component_data *component)
{
    const orr_column *values = &component->values;
    orr_column *fenced = component->fenced;
    for (size_t at = 0; at < component->tables.count; at++) {
        const orr_table *table = component->tables.items[at];
        for (size_t chunk = 0; chunk < orr_table_chunk_count(table); chunk++) {
            const orr_row_range rows = orr_table_chunk(table, chunk);
            const uint32_t page = orr_location_page(rows.first);
            memcpy(orr_column_page(fenced, page), orr_column_page(values, page),
                   (size_t)rows.count * values->size);
            for (uint32_t row = 0; component->record->item != NULL && row < rows.count; row++) {
                orr_block_retain(orr_list_at(orr_column_at(fenced, rows.first + row)).items);
            }
            /* The next checkpoint must still see what has changed since the last. */
            *orr_column_stamp_of(fenced, page) = *orr_column_stamp_of(values, page);
        }
    }
    fenced->newest = values->newest;
}

void orr_fenced_start(orr_world *world)
{
    for (orr_component id = 1; id < orr_world_schema(world)->component_limit; id++) {
        if (world->components[id] != NULL && world->components[id]->fenced != NULL) {
            copy_column(world->components[id]);
        }
    }
    world->fenced_at = orr_world_stamp(world);
}

/* Finding */

/* The probes move from fence to fence, so that no pattern of rows can always fool them. */
static bool seems_all_changed(const orr_fenced_job *job, const uint8_t *values,
                              const uint8_t *fenced, uint64_t stamp)
{
    const size_t size = job->component->values.size;
    uint64_t random = stamp << 32 | job->rows.first;
    for (size_t probe = 0; probe < PROBES; probe++) {
        random = (random ^ random >> 29) * 0x9e3779b97f4a7c15 + 1;
        const size_t at = ((random >> 32) * job->rows.count >> 32) * size;
        if (!orr_value_differs(values + at, fenced + at, size)) {
            return false;
        }
    }
    return true;
}

static void compare(orr_fenced_job *job, uint64_t stamp)
{
    const size_t size = job->component->values.size;
    const size_t count = job->rows.count;
    const uint8_t *values = orr_column_at(&job->component->values, job->rows.first);
    const uint8_t *fenced = orr_column_at(job->component->fenced, job->rows.first);
    if (count > PROBES && seems_all_changed(job, values, fenced, stamp)) {
        job->is_run = true;
        return;
    }
    for (size_t first = 0; first < count; first += 64, values += 64 * size, fenced += 64 * size) {
        const size_t rows = ORR_MIN(count - first, (size_t)64);
        const uint64_t bits = orr_differing_rows(values, fenced, size, rows);
        job->bits[first / 64] = bits;
        job->changed += (uint32_t)__builtin_popcountll(bits);
    }
    job->is_run = RUN_HEAD + count * size < job->changed * (sizeof(orr_entity) + size);
}

static void compare_some(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const orr_fenced_changes *changes = context;
    const size_t end = ORR_MIN((task + 1) * JOBS_PER_TASK, changes->jobs.count);
    for (size_t at = task * JOBS_PER_TASK; at < end; at++) {
        compare(&changes->jobs.items[at], changes->stamp);
    }
}

static void run_jobs(orr_fenced_changes *changes, orr_pool *pool, size_t bytes, orr_task_fn *task)
{
    orr_pool_run(bytes >= PARALLEL_BYTES ? pool : NULL,
                 (changes->jobs.count + JOBS_PER_TASK - 1) / JOBS_PER_TASK, task, changes);
}

/* A chunk whose rows have changed counts too, since a written row may have moved into it. */
static orr_status list_jobs(orr_fenced_changes *changes, orr_component_data *component)
{
    const orr_world *world = changes->world;
    for (size_t at = 0; at < component->tables.count; at++) {
        const orr_table *table = component->tables.items[at];
        for (size_t chunk = 0; chunk < orr_table_chunk_count(table); chunk++) {
            if (orr_chunk_changed(table, &component->values, table->chunks.items[chunk],
                                  world->fenced_at)) {
                const orr_row_range rows = orr_table_chunk(table, chunk);
                ORR_TRY(ORR_VEC_APPEND(world->heap, &changes->jobs,
                                       (orr_fenced_job){component, .rows = rows}));
                changes->compared_bytes += (size_t)rows.count * component->values.size;
            }
        }
    }
    return ORR_OK;
}

/* Lists differ in size, so their entry is made as they are found. It takes the place of the jobs
 * from `first` on. */
static orr_status find_lists(orr_fenced_changes *changes, orr_component_data *component,
                             size_t first)
{
    orr_bytes *bytes = &changes->list_entries;
    orr_encoder out = {changes->world->heap, bytes, ORR_OK};
    orr_fenced_entry entry = {ORR_FENCED_LISTS, (uint16_t)component->record->id, 0};
    const size_t start = bytes->count;
    orr_put(&out, &entry, sizeof entry);
    for (size_t job = first; job < changes->jobs.count; job++) {
        const orr_row_range rows = changes->jobs.items[job].rows;
        const orr_list *lists = orr_column_at(&component->values, rows.first);
        const orr_list *fenced = orr_column_at(component->fenced, rows.first);
        for (uint32_t row = 0; row < rows.count; row++) {
            if (orr_list_is_same(lists[row], fenced[row])) {
                continue;
            }
            const size_t before = bytes->count;
            ORR_TRY(ORR_VEC_APPEND(out.heap, &changes->lists,
                                   (orr_fenced_list){component, rows.first + row, lists[row]}));
            orr_put_u64(&out, *orr_world_ids_at(changes->world, rows.first + row));
            const bool differs = orr_put_list_change(&out, fenced[row], lists[row]);
            bytes->count = differs ? bytes->count : before;
            entry.count += differs;
        }
    }
    ORR_TRY(out.status);
    memcpy(bytes->items + start, &entry, sizeof entry);
    bytes->count = entry.count > 0 ? bytes->count : start;
    changes->jobs.count = first;
    return ORR_OK;
}

/* Places the jobs of one component: one entry with all its single rows, and then its runs. */
static void place(orr_fenced_changes *changes, orr_fenced_job *first, const orr_fenced_job *end)
{
    const size_t size = first->component->values.size;
    orr_fenced_job *opener = NULL;
    for (orr_fenced_job *job = first; job < end; job++) {
        if (!job->is_run && job->changed > 0) {
            job->offset = changes->size;
            changes->size += opener == NULL ? sizeof(orr_fenced_entry) : 0;
            changes->size += job->changed * (sizeof(orr_entity) + size);
            opener = opener != NULL ? opener : job;
            opener->opens_rows += job->changed;
        }
    }
    for (orr_fenced_job *job = first; job < end; job++) {
        if (job->is_run) {
            job->offset = changes->size;
            changes->size += RUN_HEAD + job->rows.count * size;
            changes->run_bytes += job->rows.count * size;
        }
    }
}

orr_status orr_fenced_find(orr_fenced_changes *changes, orr_world *world, orr_pool *pool)
{
    ORR_ASSERT(world->fenced_at != 0);
    changes->world = world;
    changes->stamp = orr_world_stamp(world);
    changes->jobs.count = changes->size = changes->run_bytes = changes->compared_bytes = 0;
    changes->lists.count = changes->list_entries.count = 0;
    for (orr_component id = 1; id < orr_world_schema(world)->component_limit; id++) {
        orr_component_data *component = world->components[id];
        if (component != NULL && component->fenced != NULL &&
            component->written_in_place > world->fenced_at) {
            const size_t first = changes->jobs.count;
            ORR_TRY(list_jobs(changes, component));
            ORR_TRY(component->record->item != NULL ? find_lists(changes, component, first)
                                                    : ORR_OK);
        }
    }
    run_jobs(changes, pool, changes->compared_bytes, compare_some);
    orr_fenced_job *jobs = changes->jobs.items;
    for (size_t first = 0, end = 0; first < changes->jobs.count; first = end) {
        while (end < changes->jobs.count && jobs[end].component == jobs[first].component) {
            end++;
        }
        place(changes, jobs + first, jobs + end);
    }
    changes->size += changes->list_entries.count;
    return ORR_OK;
}

/* Taking */

static uint8_t *put_entry(uint8_t *out, const orr_fenced_job *job, uint16_t kind, uint32_t count)
{
    const orr_fenced_entry entry = {kind, (uint16_t)job->component->record->id, count};
    return mempcpy(out, &entry, sizeof entry);
}

static void take(const orr_fenced_changes *changes, const orr_fenced_job *job)
{
    const size_t size = job->component->values.size;
    const orr_entity *ids = orr_world_ids_at(changes->world, job->rows.first);
    const uint8_t *values = orr_column_at(&job->component->values, job->rows.first);
    uint8_t *fenced = orr_column_at(job->component->fenced, job->rows.first);
    uint8_t *out = changes->out + job->offset;
    *orr_column_stamp_of(job->component->fenced, orr_location_page(job->rows.first)) =
        changes->stamp;
    if (job->is_run) {
        out = put_entry(out, job, ORR_FENCED_RUN, job->rows.count);
        out = mempcpy(out, ids, sizeof *ids);
        out = mempcpy(out, ids + job->rows.count - 1, sizeof *ids);
        memcpy(out, values, job->rows.count * size);
        memcpy(fenced, values, job->rows.count * size);
        return;
    }
    out = job->opens_rows > 0 ? put_entry(out, job, ORR_FENCED_ROWS, job->opens_rows) : out;
    for (size_t word = 0; word * 64 < job->rows.count; word++) {
        for (uint64_t bits = job->bits[word]; bits != 0; bits &= bits - 1) {
            const size_t row = word * 64 + (size_t)__builtin_ctzll(bits);
            memcpy(out, ids + row, sizeof *ids);
            orr_copy_value(out + sizeof *ids, values + row * size, size);
            orr_copy_value(fenced + row * size, values + row * size, size);
            out += sizeof *ids + size;
        }
    }
}

static bool has_changes(const orr_fenced_job *job)
{
    return job->is_run || job->changed > 0;
}

static void take_some(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const orr_fenced_changes *changes = context;
    const size_t end = ORR_MIN((task + 1) * JOBS_PER_TASK, changes->jobs.count);
    for (size_t at = task * JOBS_PER_TASK; at < end; at++) {
        if (has_changes(&changes->jobs.items[at])) {
            take(changes, &changes->jobs.items[at]);
        }
    }
}

void orr_fenced_take(orr_fenced_changes *changes, orr_pool *pool, uint8_t *out)
{
    changes->out = out;
    run_jobs(changes, pool, changes->size, take_some);
    for (size_t at = 0; at < changes->jobs.count; at++) {
        if (has_changes(&changes->jobs.items[at])) {
            changes->jobs.items[at].component->fenced->newest = changes->stamp;
        }
    }
    orr_copy_value(out + changes->size - changes->list_entries.count, changes->list_entries.items,
                   changes->list_entries.count);
    for (size_t at = 0; at < changes->lists.count; at++) {
        const orr_fenced_list *one = &changes->lists.items[at];
        orr_world_put_list(changes->world, one->component, one->component->fenced, one->location,
                           one->list, false);
    }
    changes->world->fenced_at = changes->stamp;
}

void orr_fenced_changes_free(orr_fenced_changes *changes)
{
    ORR_VEC_FREE(&changes->jobs);
    ORR_VEC_FREE(&changes->lists);
    ORR_VEC_FREE(&changes->list_entries);
}
