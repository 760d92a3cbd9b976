#include "storage/rows/table.h"

#include "base/bytes.h"
#include "base/sort.h"

enum {
    FIRST_CHUNK_ROWS = 8,
    GROUP_BYTES = 4 << 20,
    MAX_CHUNKS = (1 << (32 - ORR_PAGE_SHIFT)) - 1 /* The page of ORR_NO_LOCATION is never used. */
};

typedef orr_table *table_pointer;

static bool has_lower_components(const table_pointer *first, const table_pointer *second)
{
    const orr_table *a = *first;
    const orr_table *b = *second;
    const uint32_t shared = ORR_MIN(a->component_count, b->component_count);
    for (uint32_t at = 0; at < shared; at++) {
        if (a->components[at] != b->components[at]) {
            return a->components[at] < b->components[at];
        }
    }
    return a->component_count < b->component_count;
}

ORR_DEFINE_SORT(sort_tables, table_pointer, has_lower_components)

void orr_tables_sort(orr_table_list *tables)
{
    sort_tables(tables->items, tables->count);
}

static size_t page_bytes(const orr_column *column, size_t rows)
{
    return ORR_ROUND_UP(rows * column->size, (size_t)ORR_CACHE_LINE);
}

static size_t chunk_bytes(const orr_table *table, size_t rows)
{
    size_t bytes = 0;
    for (uint32_t at = 0; at < table->column_count; at++) {
        bytes += page_bytes(table->columns[at], rows);
    }
    return bytes;
}

/* Makes room for `count` more chunks in every list that will name them. */
static orr_status reserve_chunk_ids(orr_heap *heap, orr_chunk_directory *directory,
                                    orr_table *table, size_t count)
{
    const size_t fresh = count - ORR_MIN(count, directory->free.count);
    const size_t total = directory->chunks.count + fresh;
    if (total > MAX_CHUNKS) {
        return ORR_FAIL(ORR_LIMIT, "a database holds at most %d chunks", MAX_CHUNKS);
    }
    ORR_TRY(ORR_VEC_RESERVE(heap, &directory->chunks, fresh));
    ORR_TRY(ORR_VEC_RESERVE(heap, &directory->free, total - directory->free.count));
    ORR_TRY(ORR_VEC_RESERVE(heap, &table->chunks, count));
    ORR_TRY(ORR_VEC_RESERVE(heap, &table->groups, 1));
    for (uint32_t at = 0; at < table->column_count; at++) {
        ORR_TRY(ORR_VEC_EXTEND(heap, &table->columns[at]->pages, total));
        ORR_TRY(ORR_VEC_EXTEND(heap, &table->columns[at]->stamps, total));
    }
    return ORR_OK;
}

static orr_status add_group(orr_heap *heap, orr_chunk_directory *directory, orr_table *table,
                            size_t chunk_count, size_t rows)
{
    ORR_TRY(reserve_chunk_ids(heap, directory, table, chunk_count));
    const size_t bytes = chunk_count * chunk_bytes(table, rows);
    uint8_t *memory = orr_alloc(heap, bytes);
    if (memory == NULL) {
        return ORR_NO_MEMORY;
    }
    ORR_VEC_PUSH(&table->groups, (orr_chunk_group){memory, bytes, (uint32_t)chunk_count});
    const size_t first = table->chunks.count;
    for (size_t at = 0; at < chunk_count; at++) {
        const uint32_t id = directory->free.count > 0
                                ? directory->free.items[--directory->free.count]
                                : (uint32_t)directory->chunks.count++;
        directory->chunks.items[id] = (orr_chunk){table, (uint32_t)table->chunks.count};
        ORR_VEC_PUSH(&table->chunks, id);
    }
    for (uint32_t at = 0; at < table->column_count; at++) {
        orr_column *column = table->columns[at];
        for (size_t chunk = first; chunk < table->chunks.count; chunk++) {
            column->pages.items[table->chunks.items[chunk]] = memory;
            column->stamps.items[table->chunks.items[chunk]] = 0;
            memory += page_bytes(column, rows);
        }
    }
    table->capacity += chunk_count * rows;
    return ORR_OK;
}

static orr_status widen_first_chunk(orr_heap *heap, orr_table *table, size_t rows)
{
    const size_t bytes = chunk_bytes(table, rows);
    uint8_t *memory = orr_alloc(heap, bytes);
    if (memory == NULL) {
        return ORR_NO_MEMORY;
    }
    uint8_t *page = memory;
    for (uint32_t at = 0; at < table->column_count; at++) {
        orr_column *column = table->columns[at];
        uint8_t **place = &column->pages.items[table->chunks.items[0]];
        *place = memcpy(page, *place, table->count * column->size);
        page += page_bytes(column, rows);
    }
    orr_free(table->groups.items[0].memory);
    table->groups.items[0] = (orr_chunk_group){memory, bytes, 1};
    table->capacity = rows;
    return ORR_OK;
}

orr_status orr_table_reserve(orr_heap *heap, orr_chunk_directory *directory, orr_table *table,
                             size_t extra)
{
    const size_t needed = table->count + extra;
    const size_t whole = orr_table_chunk_rows(table);
    if (needed > table->capacity && table->capacity < whole) {
        size_t rows = ORR_MIN((size_t)FIRST_CHUNK_ROWS, whole);
        while (rows < needed && rows < whole) {
            rows *= 2;
        }
        ORR_TRY(table->capacity == 0 ? add_group(heap, directory, table, 1, rows)
                                     : widen_first_chunk(heap, table, rows));
    }
    while (needed > table->capacity) {
        const size_t missing = (needed - table->capacity + whole - 1) / whole;
        const size_t most = GROUP_BYTES / (chunk_bytes(table, whole) + 1) + 1;
        const size_t wanted = ORR_MAX(missing, table->chunks.count / 2);
        ORR_TRY(add_group(heap, directory, table, ORR_MIN(wanted, most), whole));
    }
    return ORR_OK;
}

void orr_table_trim(orr_chunk_directory *directory, orr_table *table)
{
    while (table->groups.count > 1) {
        const orr_chunk_group *last = &table->groups.items[table->groups.count - 1];
        const size_t rows = (size_t)last->chunk_count << table->chunk_shift;
        /* The slack keeps a population that hovers at a boundary from allocating every tick. */
        if (table->count + rows + ORR_MIN(rows, table->count) > table->capacity) {
            return;
        }
        for (uint32_t left = last->chunk_count; left > 0; left--) {
            const uint32_t id = table->chunks.items[--table->chunks.count];
            for (uint32_t at = 0; at < table->column_count; at++) {
                table->columns[at]->pages.items[id] = NULL;
            }
            directory->chunks.items[id].table = NULL;
            ORR_VEC_PUSH(&directory->free, id);
        }
        orr_free(last->memory);
        table->groups.count--;
        table->capacity -= rows;
    }
}

void orr_table_free(orr_table *table)
{
    if (table != NULL) {
        for (size_t at = 0; at < table->groups.count; at++) {
            orr_free(table->groups.items[at].memory);
        }
        ORR_VEC_FREE(&table->groups);
        ORR_VEC_FREE(&table->chunks);
        orr_free(table);
    }
}

/* The column's bytes from `offset`, and how many of `wanted` lie there in one piece. */
static uint8_t *piece_at(const orr_table *table, const orr_column *column, size_t offset,
                         size_t wanted, size_t *size)
{
    const size_t page = (size_t)column->size << table->chunk_shift;
    *size = ORR_MIN(wanted, page - offset % page);
    return column->pages.items[table->chunks.items[offset / page]] + offset % page;
}

void orr_table_write(const orr_table *table, const orr_column *column, size_t offset,
                     const void *bytes, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        uint8_t *to = piece_at(table, column, offset + done, size - done, &piece);
        memcpy(to, (const uint8_t *)bytes + done, piece);
    }
}

void orr_table_read(const orr_table *table, const orr_column *column, size_t offset, void *bytes,
                    size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        const uint8_t *from = piece_at(table, column, offset + done, size - done, &piece);
        memcpy((uint8_t *)bytes + done, from, piece);
    }
}

void orr_table_fill(const orr_table *table, const orr_column *column, size_t position, size_t end,
                    const void *value)
{
    while (position < end) {
        const orr_row_range range = orr_table_range(table, position, end);
        orr_repeat_value(orr_column_at(column, range.first), value, column->size, range.count);
        position += range.count;
    }
}
