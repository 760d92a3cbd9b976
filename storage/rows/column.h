/* A column: one value for each row of every chunk that has it, addressed by the row's location.
 *
 * Each of its pages has a change stamp. A write to a value stamps that column's page; a row that
 * arrives or moves stamps only the page of ids, which then counts for every column.
 *
 * Pages and stamps are listed directly by chunk. With many columns and many chunks those lists
 * would outweigh the rows, so a column that few chunks have may stop lengthening them. It is then
 * *sparse*: the chunks past their end are in maps. */
#ifndef ORR_STORAGE_ROWS_COLUMN_H
#define ORR_STORAGE_ROWS_COLUMN_H

#include "base/map.h"
#include "base/pages.h"

typedef struct orr_column {
    orr_pages pages;    /* By chunk. A tag's pages only tell that it is there. */
    uint32_t size;      /* Of a value. */
    bool may_be_sparse; /* If not, `pages` is complete, and may be used as it is. */
    orr_vec64 stamps;   /* As long as `pages`. */
    uint64_t newest;    /* No stamp that counts for this column is above it. */
    size_t page_count;
    orr_map sparse_pages; /* These two are by chunk, plus one. */
    orr_map sparse_stamps;
} orr_column;

static inline bool orr_column_is_sparse(const orr_column *column)
{
    return column->sparse_pages.count > 0;
}

/* For the functions below. Each gives NULL for a chunk that is not in the maps. */
ORR_RARE_LOOK_UP uint8_t *orr_column_sparse_page(const orr_column *column, uint32_t chunk);
ORR_RARE_LOOK_UP uint64_t *orr_column_sparse_stamp(const orr_column *column, uint32_t chunk);

/* The page of any chunk, or NULL. */
static inline uint8_t *orr_column_page(const orr_column *column, uint32_t chunk)
{
    if (ORR_LIKELY(chunk < column->pages.count)) {
        return column->pages.items[chunk];
    }
    return orr_column_is_sparse(column) ? orr_column_sparse_page(column, chunk) : NULL;
}

/* The value in a row that has the column. */
static inline void *orr_column_at(const orr_column *column, uint32_t location)
{
    const uint32_t chunk = orr_location_page(location);
    uint8_t *page = ORR_LIKELY(chunk < column->pages.count) ? column->pages.items[chunk]
                                                            : orr_column_sparse_page(column, chunk);
    ORR_ASSERT(page != NULL);
    return page + (size_t)orr_location_row(location) * column->size;
}

/* The value in any row, or NULL. ORR_NO_LOCATION is in no chunk. */
static inline void *orr_column_find(const orr_column *column, uint32_t location)
{
    uint8_t *page = orr_column_page(column, orr_location_page(location));
    return page != NULL ? page + (size_t)orr_location_row(location) * column->size : NULL;
}

/* The stamp of a chunk that has the column. */
static inline uint64_t *orr_column_stamp_of(const orr_column *column, uint32_t chunk)
{
    return ORR_LIKELY(chunk < column->pages.count) ? &column->stamps.items[chunk]
                                                   : orr_column_sparse_stamp(column, chunk);
}

static inline void orr_column_stamp(orr_column *column, uint32_t location, uint64_t stamp)
{
    *orr_column_stamp_of(column, orr_location_page(location)) = stamp;
    column->newest = stamp;
}

/* These two make room for new pages: for any of the first `chunks`, in the direct lists, or for
 * `extra` more, in the maps. */
orr_status orr_column_lengthen(orr_heap *heap, orr_column *column, size_t chunks);
orr_status orr_column_reserve_sparse(orr_heap *heap, orr_column *column, size_t extra);

/* Gives a chunk its page, for which there is room, with a stamp of 0. */
void orr_column_add_page(orr_column *column, uint32_t chunk, uint8_t *page);

/* A chunk's page has moved. */
void orr_column_move_page(orr_column *column, uint32_t chunk, uint8_t *page);

void orr_column_remove_page(orr_column *column, uint32_t chunk);

void orr_column_free(orr_column *column);

#endif
