/* Rows that hold another entity than before are matched up by id, one by one. So are the values
 * that commits have noted. All other values that may have changed are compared where they lie, a
 * chunk at a time, on the workers. */
#include "engine/events/compare.h"

enum {
    JOBS_PER_TASK = 4,
    PARALLEL_ROWS = 32 << 10, /* For fewer, waking the workers costs more than the work. */
    ROWS_PER_EVENT = 4,       /* Writing an event costs as much as comparing so many. */
    KEPT_BYTES = 1 << 20
};

/* One column of one chunk. */
typedef struct orr_compare_job {
    const orr_shadow_column *column;
    orr_row_range rows;
    uint32_t position; /* Of its first row. */
    uint32_t changed;
    size_t first_event;
    size_t first_byte;
    uint64_t bits[ORR_PAGE_ROWS / 64];
} compare_job;

/* One that a commit has written, in a row that has not moved. */
typedef struct orr_noted_value {
    orr_entity entity;
    const orr_shadow_column *column;
    uint32_t position;
    uint32_t location;
} noted_value;

/* Whether rows have come to a chunk, or moved in it. */
static bool has_moved_rows(const orr_shadow *shadow, uint32_t location)
{
    return *orr_column_stamp_of(&shadow->world->ids, orr_location_page(location)) > shadow->stamp;
}

/* Rows that hold another entity */

static orr_status displace(orr_comparison *comparison, orr_entity entity, orr_displaced **found)
{
    const orr_world *world = comparison->shadow->world;
    ORR_TRY(orr_map_reserve(world->heap, &comparison->by_entity, 1));
    uint64_t *number = orr_map_put(&comparison->by_entity, entity);
    if (*number == 0) {
        ORR_TRY(ORR_VEC_APPEND(world->heap, &comparison->displaced,
                               (orr_displaced){entity, .to = orr_world_table_of(world, entity),
                                               .location = orr_world_find(world, entity)}));
        *number = comparison->displaced.count;
    }
    *found = &comparison->displaced.items[*number - 1];
    return ORR_OK;
}

static orr_status displace_from(orr_comparison *comparison, orr_shadow_table *table,
                                size_t position)
{
    orr_displaced *left;
    ORR_TRY(displace(comparison, table->ids[position], &left));
    left->from = table;
    left->from_position = (uint32_t)position;
    return ORR_OK;
}

static orr_status compare_ids(orr_comparison *comparison, orr_shadow_table *table)
{
    const orr_shadow *shadow = comparison->shadow;
    for (size_t chunk = 0; chunk < orr_table_chunk_count(table->table); chunk++) {
        const orr_row_range rows = orr_table_chunk(table->table, chunk);
        if (!has_moved_rows(shadow, rows.first)) {
            continue;
        }
        const orr_entity *ids = orr_world_ids_at(shadow->world, rows.first);
        for (size_t row = 0, position = chunk << table->table->chunk_shift; row < rows.count;
             row++, position++) {
            if (ORR_UNLIKELY(position >= table->count || ids[row] != table->ids[position])) {
                orr_displaced *arrived;
                ORR_TRY(position < table->count ? displace_from(comparison, table, position)
                                                : ORR_OK);
                ORR_TRY(displace(comparison, ids[row], &arrived));
            }
        }
    }
    for (size_t position = table->table->count; position < table->count; position++) {
        ORR_TRY(displace_from(comparison, table, position));
    }
    return ORR_OK;
}

/* The next table whose rows have changed and that has a shadow, or NULL. */
static orr_shadow_table *next_restructured(const orr_shadow *shadow, size_t *at)
{
    const orr_world *world = shadow->world;
    while (world->ids.newest > shadow->stamp && *at < world->tables.count) {
        const orr_table *table = world->tables.items[(*at)++];
        if (table->stamp > shadow->stamp && orr_shadow_of(shadow, table) != NULL) {
            return orr_shadow_of(shadow, table);
        }
    }
    return NULL;
}

/* The values stay where they are until the diff is sealed. */
static orr_status tell(orr_comparison *comparison, orr_entity entity, uint32_t kind,
                       const orr_shadow_column *column, const void *before, const void *after)
{
    return ORR_VEC_APPEND(
        comparison->shadow->world->heap, &comparison->diff->events,
        (orr_change_event){entity, column->component->record->id, kind, before, after});
}

static orr_status tell_removals(orr_comparison *comparison, const orr_displaced *one)
{
    for (uint32_t at = 0; one->from != NULL && at < one->from->column_count; at++) {
        const orr_shadow_column *column = &one->from->columns[at];
        if (one->to == NULL || !orr_table_has(one->to, column->component->record->id)) {
            ORR_TRY(tell(comparison, one->entity, ORR_CHANGE_REMOVE, column,
                         orr_shadow_value(column, one->from_position), NULL));
        }
    }
    return ORR_OK;
}

static orr_status tell_adds_and_sets(orr_comparison *comparison, const orr_displaced *one)
{
    const orr_shadow_table *to =
        one->to != NULL ? orr_shadow_of(comparison->shadow, one->to) : NULL;
    for (uint32_t at = 0; to != NULL && at < to->column_count; at++) {
        const orr_shadow_column *column = &to->columns[at];
        const orr_record *record = column->component->record;
        const orr_shadow_column *old =
            one->from != NULL ? orr_shadow_column_of(one->from, record->id) : NULL;
        const void *before = old != NULL ? orr_shadow_value(old, one->from_position) : NULL;
        const void *after =
            record->size > 0 ? orr_column_at(&column->component->values, one->location) : NULL;
        if (old == NULL || !orr_values_are_equal(record, before, after)) {
            ORR_TRY(tell(comparison, one->entity, old != NULL ? ORR_CHANGE_SET : ORR_CHANGE_ADD,
                         column, before, after));
        }
    }
    return ORR_OK;
}

static orr_status compare_displaced(orr_comparison *comparison)
{
    orr_shadow_table *table;
    for (size_t at = 0; (table = next_restructured(comparison->shadow, &at)) != NULL;) {
        ORR_TRY(compare_ids(comparison, table));
    }
    for (size_t at = 0; at < comparison->displaced.count; at++) {
        ORR_TRY(tell_removals(comparison, &comparison->displaced.items[at]));
    }
    comparison->removals = comparison->diff->events.count;
    for (size_t at = 0; at < comparison->displaced.count; at++) {
        ORR_TRY(tell_adds_and_sets(comparison, &comparison->displaced.items[at]));
    }
    return ORR_OK;
}

static orr_status copy_displaced(const orr_comparison *comparison)
{
    const orr_shadow *shadow = comparison->shadow;
    orr_shadow_table *table;
    for (size_t at = 0; (table = next_restructured(shadow, &at)) != NULL;) {
        ORR_TRY(orr_shadow_resize(shadow->world->heap, table));
    }
    for (size_t at = 0; at < comparison->displaced.count; at++) {
        const orr_displaced *one = &comparison->displaced.items[at];
        table = one->to != NULL ? orr_shadow_of(shadow, one->to) : NULL;
        if (table != NULL) {
            orr_shadow_copy_row(table, orr_world_position(shadow->world, one->location));
        }
    }
    return ORR_OK;
}

/* Values that commits have noted */

/* Lists each once. A row can also get a value by arriving, which is not noted, so a chunk in which
 * rows have moved is left to be compared whole. */
static orr_status list_noted(orr_comparison *comparison, const orr_component_data *component)
{
    const orr_shadow *shadow = comparison->shadow;
    const orr_world *world = shadow->world;
    const orr_vec64 written = component->written;
    const orr_table *table = NULL;
    const orr_shadow_column *column = NULL;
    orr_map_clear(&comparison->noted_entities);
    ORR_TRY(orr_map_reserve(world->heap, &comparison->noted_entities, written.count));
    ORR_TRY(ORR_VEC_RESERVE(world->heap, &comparison->noted, written.count));
    for (size_t at = 0; at < written.count; at++) {
        const orr_entity entity = written.items[at];
        const uint32_t location = orr_world_find(world, entity);
        if (location == ORR_NO_LOCATION || has_moved_rows(shadow, location) ||
            (*orr_map_put(&comparison->noted_entities, entity))++ > 0) {
            continue;
        }
        if (column == NULL || orr_world_table_at(world, location) != table) {
            table = orr_world_table_at(world, location);
            column = orr_shadow_column_of(orr_shadow_of(shadow, table), component->record->id);
        }
        const noted_value value = {entity, column, (uint32_t)orr_world_position(world, location),
                                   location};
        ORR_PREFETCH_WRITE(orr_shadow_value(column, value.position));
        ORR_PREFETCH(orr_column_at(&component->values, location));
        ORR_VEC_PUSH(&comparison->noted, value);
    }
    return ORR_OK;
}

/* A list that has moved may still have the same items. */
static orr_status tell_if_changed(orr_comparison *comparison, noted_value value)
{
    const orr_component_data *component = value.column->component;
    const void *before = orr_shadow_value(value.column, value.position);
    const void *after = orr_column_at(&component->values, value.location);
    return orr_values_are_equal(component->record, before, after)
               ? ORR_OK
               : tell(comparison, value.entity, ORR_CHANGE_SET, value.column, before, after);
}

/* Chunks */

static orr_status list_chunks(orr_comparison *comparison, orr_component_data *component,
                              const orr_table *table, bool has_notes)
{
    const orr_shadow *shadow = comparison->shadow;
    orr_shadow_table *copy = orr_shadow_of(shadow, table);
    const orr_shadow_column *column = orr_shadow_column_of(copy, component->record->id);
    const size_t shared = ORR_MIN(copy->count, table->count);
    for (size_t position = 0; position < shared; position += orr_table_chunk_rows(table)) {
        const orr_row_range rows = orr_table_range(table, position, shared);
        if (has_notes ? has_moved_rows(shadow, rows.first)
                      : orr_chunk_changed(table, &component->values, orr_location_page(rows.first),
                                          shadow->stamp)) {
            ORR_TRY(ORR_VEC_APPEND(shadow->world->heap, &comparison->jobs,
                                   (compare_job){column, rows, .position = (uint32_t)position}));
        }
    }
    return ORR_OK;
}

/* Lists the noted values and the jobs. */
static orr_status list_suspects(orr_comparison *comparison)
{
    const orr_shadow *shadow = comparison->shadow;
    ORR_BITSET_EACH (id, &shadow->components) {
        orr_component_data *component = shadow->world->components[id];
        if (component == NULL || component->values.size == 0 ||
            component->values.newest <= shadow->stamp) {
            continue;
        }
        const bool has_notes = component->written.count < component->written.capacity;
        ORR_TRY(has_notes ? list_noted(comparison, component) : ORR_OK);
        for (size_t at = 0; at < component->tables.count; at++) {
            const orr_table *table = component->tables.items[at];
            if (!has_notes || table->stamp > shadow->stamp) {
                ORR_TRY(list_chunks(comparison, component, table, has_notes));
            }
        }
    }
    return ORR_OK;
}

static void compare_chunk(const orr_comparison *comparison, compare_job *job)
{
    const orr_shadow *shadow = comparison->shadow;
    const size_t size = job->column->component->values.size;
    const uint8_t *values = orr_column_at(&job->column->component->values, job->rows.first);
    const uint8_t *copies = orr_shadow_value(job->column, job->position);
    const orr_entity *ids = orr_world_ids_at(shadow->world, job->rows.first);
    const orr_entity *old_ids =
        orr_shadow_of(shadow, orr_world_table_at(shadow->world, job->rows.first))->ids +
        job->position;
    const bool has_moved = has_moved_rows(shadow, job->rows.first);
    for (size_t first = 0; first < job->rows.count; first += 64) {
        const size_t rows = ORR_MIN(job->rows.count - first, (size_t)64);
        uint64_t bits =
            orr_differing_rows(values + first * size, copies + first * size, size, rows);
        if (has_moved && bits != 0) {
            bits &= ~orr_differing_rows(ids + first, old_ids + first, sizeof *ids, rows);
        }
        job->bits[first / 64] = bits;
        job->changed += (uint32_t)__builtin_popcountll(bits);
    }
}

static bool is_of_lists(const compare_job *job)
{
    return job->column->component->record->item != NULL;
}

static orr_status tell_lists(orr_comparison *comparison, const compare_job *job)
{
    const orr_entity *ids = orr_world_ids_at(comparison->shadow->world, job->rows.first);
    for (size_t first = 0; first < job->rows.count; first += 64) {
        ORR_EACH_BIT (bit, job->bits[first / 64]) {
            const size_t row = first + bit;
            ORR_TRY(tell_if_changed(comparison, (noted_value){ids[row], job->column,
                                                              job->position + (uint32_t)row,
                                                              job->rows.first + (uint32_t)row}));
        }
    }
    return ORR_OK;
}

/* The old values come first, and then the new, since many subscribers read only those. */
ORR_INLINE void tell_sets(const orr_comparison *comparison, const compare_job *job, size_t size)
{
    enum { ROWS_AHEAD = 96, EVENTS_AHEAD = 32 };
    const orr_component id = job->column->component->record->id;
    const orr_entity *ids = orr_world_ids_at(comparison->shadow->world, job->rows.first);
    const uint8_t *values = orr_column_at(&job->column->component->values, job->rows.first);
    uint8_t *copies = orr_shadow_value(job->column, job->position);
    orr_change_event *event = comparison->diff->events.items + job->first_event;
    const size_t stride = ORR_ROUND_UP(size, sizeof(uint64_t));
    uint8_t *before = comparison->diff->values.items + job->first_byte;
    uint8_t *after = before + job->changed * stride;
    const bool is_dense = 8 * job->changed > job->rows.count;
    for (size_t first = 0; first < job->rows.count; first += 64) {
        ORR_EACH_BIT (bit, job->bits[first / 64]) {
            const size_t row = first + bit;
            if (is_dense) {
                ORR_PREFETCH(ids + row + ROWS_AHEAD);
                ORR_PREFETCH(values + (row + ROWS_AHEAD) * size);
                ORR_PREFETCH_WRITE(copies + (row + ROWS_AHEAD) * size);
                ORR_PREFETCH_WRITE(event + EVENTS_AHEAD);
                ORR_PREFETCH_WRITE(before + EVENTS_AHEAD * stride);
                ORR_PREFETCH_WRITE(after + EVENTS_AHEAD * stride);
            }
            *event++ = (orr_change_event){ids[row], id, ORR_CHANGE_SET, before, after};
            orr_copy_value(before, copies + row * size, size);
            orr_copy_value(after, values + row * size, size);
            orr_copy_value(copies + row * size, values + row * size, size);
            before += stride;
            after += stride;
        }
    }
}

/* Writes the events that are not told yet, and brings the shadow up. */
static void take_chunk(const orr_comparison *comparison, compare_job *job)
{
    const size_t size = job->column->component->values.size;
    if (job->changed == 0 || is_of_lists(job)) {
        for (size_t first = 0; first < job->rows.count; first += 64) {
            ORR_EACH_BIT (bit, job->bits[first / 64]) {
                const size_t row = first + bit;
                orr_shadow_copy_value(job->column, job->position + row,
                                      job->rows.first + (uint32_t)row);
            }
        }
    } else if (size == 12) {
        tell_sets(comparison, job, 12);
    } else if (size == 16) {
        tell_sets(comparison, job, 16);
    } else {
        tell_sets(comparison, job, size);
    }
}

typedef struct job_loop {
    const orr_comparison *comparison;
    void (*step)(const orr_comparison *comparison, compare_job *job);
} job_loop;

static void run_some(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const job_loop *loop = context;
    const size_t end = ORR_MIN((task + 1) * JOBS_PER_TASK, loop->comparison->jobs.count);
    for (size_t at = task * JOBS_PER_TASK; at < end; at++) {
        loop->step(loop->comparison, &loop->comparison->jobs.items[at]);
    }
}

static void run_jobs(job_loop loop, orr_pool *pool, size_t rows)
{
    orr_pool_run(rows >= PARALLEL_ROWS ? pool : NULL,
                 (loop.comparison->jobs.count + JOBS_PER_TASK - 1) / JOBS_PER_TASK, run_some,
                 &loop);
}

static size_t bytes_to_take(const compare_job *job)
{
    const size_t stride = ORR_ROUND_UP(job->column->component->values.size, sizeof(uint64_t));
    return is_of_lists(job) ? 0 : 2 * stride * job->changed;
}

/* Seals the diff, and gives each job its part of what follows. */
static orr_status place_jobs(orr_comparison *comparison)
{
    const orr_world *world = comparison->shadow->world;
    orr_diff *diff = comparison->diff;
    size_t events = 0, bytes = 0;
    for (size_t at = 0; at < comparison->jobs.count; at++) {
        const compare_job *job = &comparison->jobs.items[at];
        ORR_TRY(is_of_lists(job) ? tell_lists(comparison, job) : ORR_OK);
        events += is_of_lists(job) ? 0 : job->changed;
        bytes += bytes_to_take(job);
    }
    ORR_TRY(orr_diff_seal(world->heap, diff, orr_world_schema(world), bytes));
    ORR_TRY(ORR_VEC_RESERVE(world->heap, &diff->events, events));
    for (size_t at = 0; at < comparison->jobs.count; at++) {
        compare_job *job = &comparison->jobs.items[at];
        job->first_event = diff->events.count;
        job->first_byte = diff->values.count;
        diff->events.count += is_of_lists(job) ? 0 : job->changed;
        diff->values.count += bytes_to_take(job);
    }
    return ORR_OK;
}

orr_status orr_compare(orr_comparison *comparison, orr_shadow *shadow, orr_pool *pool,
                       orr_diff *diff)
{
    size_t compared_rows = 0;
    comparison->shadow = shadow;
    comparison->diff = diff;
    comparison->jobs.count = 0;
    ORR_VEC_RECYCLE(&comparison->displaced, KEPT_BYTES);
    ORR_VEC_RECYCLE(&comparison->noted, KEPT_BYTES);
    orr_map_clear(&comparison->by_entity);
    ORR_TRY(orr_shadow_add_tables(shadow));

    ORR_TRY(compare_displaced(comparison));
    ORR_TRY(list_suspects(comparison));
    for (size_t at = 0; at < comparison->noted.count; at++) {
        ORR_TRY(tell_if_changed(comparison, comparison->noted.items[at]));
    }
    for (size_t at = 0; at < comparison->jobs.count; at++) {
        compared_rows += comparison->jobs.items[at].rows.count;
    }
    run_jobs((job_loop){comparison, compare_chunk}, pool, compared_rows);

    /* The shadow changes only once the diff has its own copy of the old values. */
    ORR_TRY(place_jobs(comparison));
    run_jobs((job_loop){comparison, take_chunk}, pool, diff->events.count * ROWS_PER_EVENT);
    for (size_t at = 0; at < comparison->noted.count; at++) {
        const noted_value *value = &comparison->noted.items[at];
        orr_shadow_copy_value(value->column, value->position, value->location);
    }
    ORR_TRY(copy_displaced(comparison));
    orr_shadow_settle(shadow);
    return ORR_OK;
}

void orr_comparison_free(orr_comparison *comparison)
{
    ORR_VEC_FREE(&comparison->displaced);
    ORR_VEC_FREE(&comparison->jobs);
    ORR_VEC_FREE(&comparison->noted);
    orr_map_free(&comparison->noted_entities);
    orr_map_free(&comparison->by_entity);
}
