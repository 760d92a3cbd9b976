/* A batch of rows from anywhere. A column is copied out when it is first asked for, and copied back
 * after the batch if it was asked for to write. */
#ifndef ORR_ENGINE_QUERY_PICKED_H
#define ORR_ENGINE_QUERY_PICKED_H

#include "storage/rows/column.h"

#include <orrery/query.h>

typedef struct orr_picked {
    const uint32_t *locations; /* All have the same of the terms' components. */
    const orr_entity *entities;
    size_t count;
    uint8_t *memory;
    const size_t *offsets; /* Of each term's column in that. */
    uint64_t copied;       /* These two have a bit for each term. */
    uint64_t written;
    size_t last_found; /* The row of the last list that was edited. */
} orr_picked;

/* NULL if the rows lack the column. */
void *orr_picked_column(orr_picked *rows, size_t term, const orr_column *column, bool writes);

void orr_picked_write_back(const orr_picked *rows, size_t term, orr_column *column, uint64_t stamp);

/* Copies `size` bytes from `offset` of each row's value, densely. A row that is not `present` is
 * passed over; NULL stands for all. */
void orr_column_gather(const orr_column *column, size_t offset, size_t size,
                       const uint32_t *locations, const uint8_t *present, size_t count,
                       uint8_t *out);

#endif
