#include "storage/rows/column.h"

static uint64_t key_of(uint32_t chunk)
{
    return (uint64_t)chunk + 1;
}

static uint8_t *page_in(uint64_t value)
{
    return (uint8_t *)(uintptr_t)value;
}

uint8_t *orr_column_sparse_page(const orr_column *column, uint32_t chunk)
{
    const uint64_t *page = orr_map_find(&column->sparse_pages, key_of(chunk));
    return page != NULL ? page_in(*page) : NULL;
}

uint64_t *orr_column_sparse_stamp(const orr_column *column, uint32_t chunk)
{
    return orr_map_find(&column->sparse_stamps, key_of(chunk));
}

orr_status orr_column_lengthen(orr_heap *heap, orr_column *column, size_t chunks)
{
    /* Both first, so that the lists never cover a chunk that is still in the maps. */
    const size_t extra = chunks - column->pages.count;
    ORR_TRY(ORR_VEC_RESERVE(heap, &column->pages, extra));
    ORR_TRY(ORR_VEC_RESERVE(heap, &column->stamps, extra));
    for (size_t left = extra; left > 0; left--) {
        ORR_VEC_PUSH(&column->pages, NULL);
        ORR_VEC_PUSH(&column->stamps, 0);
    }
    for (size_t at = 0; at < column->sparse_pages.capacity; at++) {
        const orr_map_slot entry = column->sparse_pages.slots[at];
        if (entry.key != 0) {
            ORR_ASSERT(entry.key <= chunks);
            column->pages.items[entry.key - 1] = page_in(entry.value);
            column->stamps.items[entry.key - 1] =
                orr_map_probe(&column->sparse_stamps, entry.key)->value;
        }
    }
    orr_map_free(&column->sparse_pages);
    orr_map_free(&column->sparse_stamps);
    return ORR_OK;
}

orr_status orr_column_reserve_sparse(orr_heap *heap, orr_column *column, size_t extra)
{
    ORR_ASSERT(column->may_be_sparse);
    ORR_TRY(orr_map_reserve(heap, &column->sparse_pages, extra));
    return orr_map_reserve(heap, &column->sparse_stamps, extra);
}

void orr_column_move_page(orr_column *column, uint32_t chunk, uint8_t *page)
{
    if (chunk < column->pages.count) {
        column->pages.items[chunk] = page;
    } else {
        *orr_map_put(&column->sparse_pages, key_of(chunk)) = (uintptr_t)page;
    }
}

void orr_column_add_page(orr_column *column, uint32_t chunk, uint8_t *page)
{
    orr_column_move_page(column, chunk, page);
    *(chunk < column->pages.count ? &column->stamps.items[chunk]
                                  : orr_map_put(&column->sparse_stamps, key_of(chunk))) = 0;
    column->page_count++;
}

void orr_column_remove_page(orr_column *column, uint32_t chunk)
{
    if (chunk < column->pages.count) {
        column->pages.items[chunk] = NULL;
    } else {
        orr_map_remove(&column->sparse_pages, key_of(chunk));
        orr_map_remove(&column->sparse_stamps, key_of(chunk));
    }
    column->page_count--;
}

void orr_column_free(orr_column *column)
{
    ORR_VEC_FREE(&column->pages);
    ORR_VEC_FREE(&column->stamps);
    orr_map_free(&column->sparse_pages);
    orr_map_free(&column->sparse_stamps);
}
