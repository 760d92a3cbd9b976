#include "storage/rows/table.h"

#include "base/bytes.h"
#include "base/sort.h"

enum {
    FIRST_CHUNK_ROWS = 8,
    GROUP_BYTES = 4 << 20,
    MAX_CHUNKS = (1 << (32 - ORR_PAGE_SHIFT)) - 1 /* The page of ORR_NO_LOCATION is never used. */
};

/* A column's direct lists may be DIRECT_SHARE times as long as it has pages. All columns together
 * may go beyond that by FREE_ENTRIES, and one more for every ROWS_PER_ENTRY rows of the world. So
 * only a world of many components and many small tables has sparse columns. */
#ifdef ORR_CHECKED
/* The small worlds of the suites must have them too. */
enum { DIRECT_SHARE = 2, FREE_ENTRIES = 8, ROWS_PER_ENTRY = 4096 };
#else
enum { DIRECT_SHARE = 8, FREE_ENTRIES = 128 << 10, ROWS_PER_ENTRY = 2 };
#endif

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
    if (a->component_count != b->component_count) {
        return a->component_count < b->component_count;
    }
    return a->lasting != b->lasting ? a->lasting < b->lasting : a->disabled < b->disabled;
}

ORR_DEFINE_SORT(sort_tables, table_pointer, has_lower_components)

void orr_tables_sort(orr_table_list *tables)
{
    sort_tables(tables->items, tables->count);
}

size_t orr_tables_rank(const orr_table_list *tables, size_t count, orr_table *table)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (has_lower_components(&tables->items[middle], &table)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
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

/* Makes room in a column for `count` more pages, whose chunks are among the first `total`. */
static orr_status reserve_pages(orr_heap *heap, orr_chunk_directory *directory, orr_column *column,
                                size_t count, size_t total)
{
    if (total <= column->pages.count) {
        return ORR_OK;
    }
    if (!column->may_be_sparse || total <= DIRECT_SHARE * (column->page_count + count)) {
        return orr_column_lengthen(heap, column, total);
    }
    const size_t entries = directory->spent_entries + (total - column->pages.count);
    if (entries > FREE_ENTRIES + directory->capacity / ROWS_PER_ENTRY) {
        directory->has_been_sparse = true;
        return orr_column_reserve_sparse(heap, column, count);
    }
    ORR_TRY(orr_column_lengthen(heap, column, total));
    directory->spent_entries = entries;
    return ORR_OK;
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
        ORR_TRY(reserve_pages(heap, directory, table->columns[at], count, total));
    }
    return ORR_OK;
}

static void set_capacity(orr_chunk_directory *directory, orr_table *table, size_t capacity)
{
    directory->capacity += capacity - table->capacity;
    table->capacity = capacity;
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
            orr_column_add_page(column, table->chunks.items[chunk], memory);
            memory += page_bytes(column, rows);
        }
    }
    set_capacity(directory, table, table->capacity + chunk_count * rows);
    return ORR_OK;
}

static orr_chunk_group *last_group(const orr_table *table)
{
    return &table->groups.items[table->groups.count - 1];
}

/* Gives back the ids of the last chunks, which are empty. */
static void drop_chunks(orr_chunk_directory *directory, orr_table *table, size_t count)
{
    for (; count > 0; count--) {
        const uint32_t id = table->chunks.items[--table->chunks.count];
        for (uint32_t at = 0; at < table->column_count; at++) {
            orr_column_remove_page(table->columns[at], id);
        }
        directory->chunks.items[id].table = NULL;
        ORR_VEC_PUSH(&directory->free, id);
    }
}

static void drop_last_group(orr_chunk_directory *directory, orr_table *table)
{
    drop_chunks(directory, table, last_group(table)->chunk_count);
    orr_discard(last_group(table)->memory);
    table->groups.count--;
    set_capacity(directory, table, table->chunks.count << table->chunk_shift);
}

/* Moves the last group to new memory, as its first `chunk_count` chunks with room for `rows` each.
 * Locations and stamps stay. */
static orr_status resize_last_group(orr_heap *heap, orr_chunk_directory *directory,
                                    orr_table *table, size_t chunk_count, size_t rows)
{
    const size_t bytes = chunk_count * chunk_bytes(table, rows);
    uint8_t *memory = orr_alloc(heap, bytes);
    if (memory == NULL) {
        return ORR_NO_MEMORY;
    }
    drop_chunks(directory, table, last_group(table)->chunk_count - chunk_count);
    uint8_t *page = memory;
    for (uint32_t at = 0; at < table->column_count; at++) {
        orr_column *column = table->columns[at];
        for (size_t chunk = table->chunks.count - chunk_count; chunk < table->chunks.count;
             chunk++) {
            const uint32_t id = table->chunks.items[chunk];
            if (chunk < orr_table_chunk_count(table)) {
                memcpy(page, orr_column_page(column, id),
                       (size_t)orr_table_chunk(table, chunk).count * column->size);
            }
            orr_column_move_page(column, id, page);
            page += page_bytes(column, rows);
        }
    }
    orr_free(last_group(table)->memory);
    *last_group(table) = (orr_chunk_group){memory, bytes, (uint32_t)chunk_count};
    set_capacity(directory, table, table->chunks.count * rows);
    return ORR_OK;
}

/* The room that a table's only chunk gets for `needed` rows. */
static size_t first_chunk_rows(const orr_table *table, size_t needed)
{
    size_t rows = FIRST_CHUNK_ROWS;
    while (rows < needed && rows < orr_table_chunk_rows(table)) {
        rows *= 2;
    }
    return rows;
}

orr_status orr_table_reserve(orr_heap *heap, orr_chunk_directory *directory, orr_table *table,
                             size_t extra)
{
    const size_t needed = table->count + extra;
    const size_t whole = orr_table_chunk_rows(table);
    if (needed > table->capacity && table->capacity < whole) {
        const size_t rows = first_chunk_rows(table, needed);
        ORR_TRY(table->capacity == 0 ? add_group(heap, directory, table, 1, rows)
                                     : resize_last_group(heap, directory, table, 1, rows));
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
        const size_t rows = (size_t)last_group(table)->chunk_count << table->chunk_shift;
        /* The slack keeps a population that hovers at a boundary from allocating every tick. */
        if (table->count + rows + ORR_MIN(rows, table->count) > table->capacity) {
            return;
        }
        drop_last_group(directory, table);
    }
}

void orr_table_shrink(orr_heap *heap, orr_chunk_directory *directory, orr_table *table)
{
    const size_t wanted = ORR_MAX(table->count + table->count / 2, 1);
    const size_t rows = first_chunk_rows(table, wanted);
    const size_t chunks = (wanted + rows - 1) / rows;
    if (table->capacity < 2 * chunks * rows) {
        return;
    }
    while (table->chunks.count - last_group(table)->chunk_count >= chunks) {
        drop_last_group(directory, table);
    }
    const size_t kept = last_group(table)->chunk_count - (table->chunks.count - chunks);
    if (table->capacity > chunks * rows) {
        (void)resize_last_group(heap, directory, table, kept, rows);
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
    return orr_column_page(column, table->chunks.items[offset / page]) + offset % page;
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
