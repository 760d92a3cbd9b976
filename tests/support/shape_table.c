#include "tests/support/shape_table.h"

#include "base/cpu.h"
#include "spatial/shapes/exact.h"

#include <stdlib.h>

static void *allocate(size_t count, size_t size)
{
    const size_t bytes = ORR_ROUND_UP(count * size + 1, (size_t)ORR_CACHE_LINE);
    void *memory = aligned_alloc(ORR_CACHE_LINE, bytes);
    EXPECT(memory != NULL);
    return memset(memory, 0xa5, bytes);
}

uint32_t shape_path(uint32_t wanted)
{
    return orr_cpu_has(wanted) ? wanted : ORR_VECTOR_PORTABLE;
}

static orr_shape_rows read_rows(void *context, orr_row_range range, void *scratch)
{
    const shape_table *table = context;
    const shape_row *rows = table->current + range.first;
    orr_shape_rows found = {rows->shape, sizeof *rows, &rows->category, sizeof *rows};
    if (table->reads_dense) {
        found.shapes = scratch;
        found.stride = table->config.format.size;
        for (size_t row = 0; row < range.count; row++) {
            memcpy((uint8_t *)scratch + row * found.stride, rows[row].shape, found.stride);
        }
    }
    return found;
}

shape_table *shape_table_create(orr_rtree_config config, size_t capacity)
{
    shape_table *table = allocate(1, sizeof *table);
    EXPECT_OK(orr_cpu_choose(config.vector_path, &config.vector_path));
    *table = (shape_table){.heap = TEST_HEAP(&table->allocator),
                           .config = config,
                           .capacity = capacity,
                           .current = allocate(capacity, sizeof(shape_row)),
                           .recorded = allocate(capacity, sizeof(shape_row)),
                           .sizes = {sizeof(orr_entity)}};
    table->column_count = 1 + orr_rtree_side_columns(&config, table->sizes + 1);
    orr_rtree_table source = {.entities = table->columns, .read = read_rows, .context = table};
    for (size_t column = 0; column < table->column_count; column++) {
        orr_pages *pages = &table->columns[column];
        pages->count = (capacity + ORR_PAGE_ROWS - 1) / ORR_PAGE_ROWS;
        pages->items = allocate(pages->count, sizeof(uint8_t *));
        for (size_t page = 0; page < pages->count; page++) {
            pages->items[page] = allocate(ORR_PAGE_ROWS, table->sizes[column]);
        }
        if (column > 0) {
            source.sides[column - 1] = pages;
        }
    }
    EXPECT_OK(orr_rtree_create(&table->heap, &config, &source, &table->tree));
    return table;
}

void shape_table_destroy(shape_table *table)
{
    orr_rtree_destroy(table->tree);
    EXPECT_EQ(table->allocator.live_bytes, 0);
    for (size_t column = 0; column < table->column_count; column++) {
        for (size_t page = 0; page < table->columns[column].count; page++) {
            free(table->columns[column].items[page]);
        }
        free((void *)table->columns[column].items);
    }
    free(table->current);
    free(table->recorded);
    free(table);
}

shape_row shape_row_of(orr_shape_format format, orr_solid solid, uint32_t category)
{
    double wide[7];
    float narrow[7];
    for (size_t axis = 0; axis < format.dimensions; axis++) {
        wide[axis] = solid.min[axis];
        wide[format.dimensions + axis] =
            format.kind == ORR_SHAPE_BOX ? solid.max[axis] : solid.radius;
    }
    for (size_t at = 0; at < (size_t)2 * format.dimensions; at++) {
        narrow[at] = (float)wide[at];
    }
    shape_row row = {.category = category};
    memcpy(row.shape, format.is_double ? (const void *)wide : narrow, format.size);
    return row;
}

orr_status shape_set_put(orr_shape_set *set, orr_entity entity, const void *shape, size_t size,
                         uint32_t category)
{
    orr_world_shape placed = {.category = category};
    memcpy(placed.shape, shape, size);
    return orr_shape_set_put(set, entity, &placed);
}

orr_entity shape_table_entity(const shape_table *table, size_t location)
{
    return *(orr_entity *)orr_pages_at(table->columns, (uint32_t)location, sizeof(orr_entity));
}

orr_entity shape_table_append(shape_table *table, shape_row row)
{
    EXPECT(table->count < table->capacity);
    const orr_entity entity = ++table->spawned * 0x9e3779b97f4a7c15u & INT64_MAX;
    *(orr_entity *)orr_pages_at(table->columns, (uint32_t)table->count, sizeof entity) = entity;
    table->current[table->count++] = row;
    return entity;
}

static size_t ranges_from(const shape_table *table, size_t first, orr_row_range **ranges)
{
    *ranges = allocate(table->count / ORR_PAGE_ROWS + 2, sizeof **ranges);
    size_t count = 0;
    while (first < table->count) {
        const size_t end = ORR_MIN((first / ORR_PAGE_ROWS + 1) * ORR_PAGE_ROWS, table->count);
        (*ranges)[count++] = (orr_row_range){(uint32_t)first, (uint32_t)(end - first)};
        first = end;
    }
    return count;
}

static orr_status record(shape_table *table, size_t first, size_t end, orr_status status)
{
    if (status == ORR_OK) {
        memcpy(table->recorded + first, table->current + first, (end - first) * sizeof(shape_row));
    }
    return status;
}

orr_status shape_table_insert(shape_table *table, size_t first)
{
    ORR_TRY(orr_rtree_reserve(table->tree, table->count - first, 0));
    orr_row_range *ranges;
    const size_t count = ranges_from(table, first, &ranges);
    const size_t calls = table->allocator.calls;
    orr_rtree_insert(table->tree, ranges, count);
    EXPECT_EQ(table->allocator.calls, calls);
    free(ranges);
    return record(table, first, table->count, ORR_OK);
}

orr_status shape_table_maintain(shape_table *table, orr_rtree_report *report)
{
    orr_row_range *ranges;
    const size_t count = ranges_from(table, 0, &ranges);
    const orr_status status = orr_rtree_maintain(table->tree, ranges, count, report);
    free(ranges);
    return record(table, 0, table->config.is_dynamic ? table->count : 0, status);
}

orr_status shape_table_rebuild(shape_table *table)
{
    orr_row_range *ranges;
    const size_t count = ranges_from(table, 0, &ranges);
    const orr_status status = orr_rtree_rebuild(table->tree, ranges, count);
    free(ranges);
    return record(table, 0, table->count, status);
}

orr_status shape_table_update(shape_table *table, size_t location)
{
    ORR_TRY(orr_rtree_reserve(table->tree, 0, 1));
    const size_t calls = table->allocator.calls;
    orr_rtree_update(table->tree, (uint32_t)location);
    EXPECT_EQ(table->allocator.calls, calls);
    return record(table, location, location + 1, ORR_OK);
}

orr_entity shape_table_add(shape_table *table, orr_solid solid)
{
    const orr_entity entity =
        shape_table_append(table, shape_row_of(table->config.format, solid, 1));
    EXPECT_OK(shape_table_insert(table, table->count - 1));
    return entity;
}

void shape_table_close_gap(shape_table *table, size_t location)
{
    const size_t last = --table->count;
    if (location == last) {
        return;
    }
    for (size_t column = 0; column < table->column_count; column++) {
        const size_t size = table->sizes[column];
        memcpy(orr_pages_at(&table->columns[column], (uint32_t)location, size),
               orr_pages_at(&table->columns[column], (uint32_t)last, size), size);
    }
    table->current[location] = table->current[last];
    table->recorded[location] = table->recorded[last];
    orr_rtree_relocate(table->tree, (uint32_t)location);
}

void shape_table_remove(shape_table *table, size_t location)
{
    orr_rtree_remove(table->tree, (uint32_t)location);
    shape_table_close_gap(table, location);
}

orr_status shape_table_search(const shape_table *table, const orr_probe *probe,
                              const orr_filter *filter, orr_results *results, size_t *visited)
{
    orr_heap heap = {0};
    orr_search search;
    ORR_TRY(orr_search_begin(&search, &heap, probe, filter, results));
    orr_search_tree(&search, table->tree, NULL, NULL);
    if (visited != NULL) {
        *visited += search.visited;
    }
    return orr_search_end(&search);
}

static bool is_hit(const orr_probe *probe, const orr_solid *solid, shape_hit *hit)
{
    if (probe->kind == ORR_PROBE_FRUSTUM) {
        return orr_exact_frustum(probe, solid);
    }
    if (probe->kind == ORR_PROBE_SWEEP) {
        return orr_exact_sweep(probe, solid, &hit->distance, &hit->contact) &&
               hit->distance <= probe->reach;
    }
    const double distance = orr_exact_distance(probe, solid, probe->dimensions);
    if (probe->kind == ORR_PROBE_NEAREST) {
        hit->distance = distance;
    } else if (probe->kind == ORR_PROBE_AROUND) {
        hit->entity = hit->entity << 1 | (distance <= probe->inner_reach);
    }
    return distance <= probe->reach;
}

static int compare_hits(const void *left, const void *right)
{
    const shape_hit *a = left;
    const shape_hit *b = right;
    if (a->distance != b->distance) {
        return a->distance < b->distance ? -1 : 1;
    }
    return (a->entity > b->entity) - (a->entity < b->entity);
}

size_t shape_table_scan(const shape_table *table, const orr_probe *probe, uint32_t categories,
                        shape_hit *hits)
{
    size_t count = 0;
    for (size_t location = 0; location < table->count; location++) {
        const shape_row *row = &table->recorded[location];
        const orr_solid solid = orr_solid_of(table->config.format, row->shape);
        hits[count] = (shape_hit){.entity = shape_table_entity(table, location)};
        count +=
            orr_solid_is_valid(&solid, 3) &&
            (categories == 0 || !table->config.has_categories || (row->category & categories)) &&
            is_hit(probe, &solid, &hits[count]);
    }
    qsort(hits, count, sizeof *hits, compare_hits);
    return count;
}

size_t shape_table_expect_scan(const shape_table *table, const orr_probe *probe)
{
    EXPECT_OK(orr_rtree_validate(table->tree));
    shape_hit *hits = allocate(table->count + 1, sizeof *hits);
    size_t count = shape_table_scan(table, probe, 0, hits);
    count = probe->kind == ORR_PROBE_NEAREST ? ORR_MIN(count, probe->count) : count;
    const orr_filter filter =
        ORR_INIT(orr_filter, .flags = probe->kind >= ORR_PROBE_NEAREST ? 0 : ORR_ID_ORDER);
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(shape_table_search(table, probe, &filter, &results, NULL));
    EXPECT_EQ(results.count, count);
    for (size_t at = 0; at < count; at++) {
        EXPECT_EQ(results.entities[at], hits[at].entity);
    }
    orr_results_free(&results);
    free(hits);
    return count;
}

size_t shape_table_expect_all(const shape_table *table)
{
    orr_probe everything;
    EXPECT_OK(orr_probe_frustum(&everything, table->config.format.dimensions, NULL, 0));
    EXPECT_EQ(orr_rtree_rows(table->tree), table->count);
    return shape_table_expect_scan(table, &everything);
}
