/* One scalar as one cell of a dump, and back, with every bit kept. docs/dump.md has the forms. */
#ifndef ORR_ENGINE_DUMP_CELLS_H
#define ORR_ENGINE_DUMP_CELLS_H

#include "schema/record.h"
#include "schema/value.h"

#include <sqlite3.h>

/* A number, a bool, an id or a string, somewhere in a value. */
typedef struct orr_scalar {
    const orr_field *field;
    uint32_t position; /* Among its field's scalars. */
    uint32_t type;     /* ORR_F32 for a part of an ORR_VEC3F. */
    uint32_t offset;   /* In the value. */
    uint32_t size;
} orr_scalar;

uint32_t orr_field_scalar_count(const orr_field *field);
orr_scalar orr_field_scalar(const orr_field *field, uint32_t position);

/* The type to declare its column with, after a space, or "". */
const char *orr_cell_declaration(const orr_scalar *scalar);

/* These two give SQLite's result code. The bytes must last until the statement has run. */
int orr_cell_bind(sqlite3_stmt *statement, int parameter, const orr_scalar *scalar,
                  const uint8_t *value);
int orr_cell_bind_bytes(sqlite3_stmt *statement, int parameter, orr_items bytes, bool may_be_text);

/* Reads a cell into its place in `value`. The message says what the cell should be, as in "must be
 * an integer". Statuses: ORR_INVALID. */
orr_status orr_cell_read(sqlite3_stmt *row, int column, const orr_scalar *scalar, uint8_t *value);

/* Likewise for a text or a blob, which lasts as the row does. */
orr_status orr_cell_read_bytes(sqlite3_stmt *row, int column, size_t most, orr_items *bytes);

#endif
