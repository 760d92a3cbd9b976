/* Reading the tables of a dump that nobody vouches for.
 *
 * A table is only ever read straight through, with no index, sorting or expression of the file's.
 * So the file runs no code, and the work is bounded by its size. A refusal stays in the connection,
 * and names the table and the row. After one, every call here does nothing and gives zeros. */
#ifndef ORR_ENGINE_DUMP_SCAN_H
#define ORR_ENGINE_DUMP_SCAN_H

#include "base/map.h"
#include "engine/dump/progress.h"
#include "engine/dump/tables.h"
#include "schema/sql.h"

/* Zeroed but for the first three, it is ready for orr_dump_list_tables(). */
typedef struct orr_dump_reader {
    orr_heap *heap;
    orr_sql *sql;
    orr_meter *progress;
    orr_map tables; /* From the hash of each one's name to whether it has been read. */
} orr_dump_reader;

static inline bool orr_dump_is_sound(const orr_dump_reader *reader)
{
    return reader->sql->status == ORR_OK;
}

/* A map's key for a name. */
uint64_t orr_name_hash(const char *name);

void orr_dump_list_tables(orr_dump_reader *reader);
bool orr_dump_has_table(const orr_dump_reader *reader, const char *name);

/* The format that the file claims, whatever other columns that has, or 0. */
uint64_t orr_dump_read_format(orr_dump_reader *reader);

/* Refuses a table that nothing has read, so that no data is left out in silence. */
void orr_dump_check_all_read(orr_dump_reader *reader);

/* Refuses a row that has been read, by the column and the value of its key. */
void orr_dump_refuse(orr_dump_reader *reader, const char *table, const char *key, uint64_t value,
                     const char *format, ...) ORR_PRINTF(5, 6);

/* Makes a failed call's message such a refusal, unless memory was what failed. True for ORR_OK. */
bool orr_dump_check(orr_dump_reader *reader, const char *table, const char *key, uint64_t value,
                    orr_status status);

typedef struct orr_scan {
    orr_dump_reader *reader;
    const orr_dump_table *table;
    sqlite3_stmt *row;
    uint64_t rows;   /* So far, with this one. */
    int64_t keys[2]; /* From orr_scan_next_in_order(). */
} orr_scan;

/* Checks the table's columns, and reads the first `column_count`. Close it even after a failure. */
orr_scan orr_scan_open(orr_dump_reader *reader, const orr_dump_table *table, int column_count);
void orr_scan_close(orr_scan *scan);

static inline orr_scan orr_scan_own(orr_dump_reader *reader, orr_own_table table)
{
    return orr_scan_open(reader, &orr_own_tables[table], orr_own_tables[table].column_count);
}

/* False at the end, and after any failure. `done` is for the progress. */
bool orr_scan_next(orr_scan *scan, uint64_t done);

/* The same for a table whose keys are integers, which must rise. */
bool orr_scan_next_in_order(orr_scan *scan, uint64_t done);

/* Refuses the row. It gives false. */
bool orr_scan_refuse(orr_scan *scan, const char *format, ...) ORR_PRINTF(2, 3);

/* As orr_dump_check(), for the row or, unless `column` is -1, for one cell. */
bool orr_scan_check(orr_scan *scan, int column, orr_status status);

/* A cell that must be so. A name is NULL for NULL, and lasts as the row does. */
uint64_t orr_scan_number(orr_scan *scan, int column, uint64_t least, uint64_t most);
double orr_scan_real(orr_scan *scan, int column);
const char *orr_scan_name(orr_scan *scan, int column);
uint32_t orr_scan_choice(orr_scan *scan, int column, orr_choice choice);

static inline uint32_t orr_scan_u32(orr_scan *scan, int column, uint32_t least, uint32_t most)
{
    return (uint32_t)orr_scan_number(scan, column, least, most);
}

#endif
