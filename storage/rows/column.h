/* A column: one value for each row of every chunk that has it, addressed by the row's location.
 *
 * Each of its pages has a change stamp. A write to a value stamps that column's page; a row that
 * arrives or moves stamps only the page of ids, which then counts for every column. */
#ifndef ORR_STORAGE_ROWS_COLUMN_H
#define ORR_STORAGE_ROWS_COLUMN_H

#include "base/pages.h"

typedef struct orr_column {
    orr_pages pages;  /* By chunk. A tag's pages only tell that it is there. */
    uint32_t size;    /* Of a value. */
    orr_vec64 stamps; /* By chunk. */
    uint64_t newest;  /* No stamp that counts for this column is above it. */
} orr_column;

static inline uint8_t *orr_column_page(const orr_column *column, uint32_t chunk)
{
    return chunk < column->pages.count ? column->pages.items[chunk] : NULL;
}

/* The value in a row that has the column. */
static inline void *orr_column_at(const orr_column *column, uint32_t location)
{
    return orr_pages_at(&column->pages, location, column->size);
}

/* The value in any row, or NULL. ORR_NO_LOCATION is in no chunk. */
static inline void *orr_column_find(const orr_column *column, uint32_t location)
{
    uint8_t *page = orr_column_page(column, orr_location_page(location));
    return page != NULL ? page + (size_t)orr_location_row(location) * column->size : NULL;
}

static inline void orr_column_stamp(orr_column *column, uint32_t location, uint64_t stamp)
{
    column->stamps.items[orr_location_page(location)] = stamp;
    column->newest = stamp;
}

static inline void orr_column_free(orr_column *column)
{
    ORR_VEC_FREE(&column->pages);
    ORR_VEC_FREE(&column->stamps);
}

#endif
