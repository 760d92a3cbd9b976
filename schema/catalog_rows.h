/* The catalog's tables, for catalog.c. Failures stay in the connection.
 *
 * A generation has rows only for what it changes. An id means what its newest row says, and a row
 * with no name says that it was dropped. */
#ifndef ORR_SCHEMA_CATALOG_ROWS_H
#define ORR_SCHEMA_CATALOG_ROWS_H

#include "base/vec.h"
#include "schema/schema.h"
#include "schema/sql.h"

void orr_rows_create_tables(orr_sql *sql);

void orr_rows_delete_above(orr_sql *sql, uint64_t generation);

/* Adds the generation of `schema`, with rows for all in which it differs from the tables. `stored`
 * may be NULL; otherwise the tables are known to hold it, which saves most of the comparing. */
void orr_rows_write(orr_sql *sql, orr_heap *heap, const orr_schema *stored,
                    const orr_schema *schema);

/* Fails unless the tables, as of its generation, hold `schema`. */
void orr_rows_compare(orr_sql *sql, orr_heap *heap, const orr_schema *schema);

typedef struct orr_past_record {
    const orr_record *record; /* A reference of the list's own. */
    int64_t registered_at;
} orr_past_record;

typedef ORR_VEC(orr_past_record) orr_past_records;

/* Appends every record up to `generation`, oldest first, each validated and checksummed. */
void orr_rows_read(orr_sql *sql, orr_heap *heap, uint64_t generation, orr_past_records *records);

void orr_past_records_free(orr_past_records *records);

#endif
