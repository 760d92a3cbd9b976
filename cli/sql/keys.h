/* Between SQLite's values and a field's. */
#ifndef CLI_SQL_KEYS_H
#define CLI_SQL_KEYS_H

#include "cli/model/value.h"

#include <sqlite3.h>

const char *sql_declared_type(const value_type *type);

/* An f32 becomes the double that its digits stand for, so that 0.1 equals 0.1. A u64 that SQLite's
 * integers cannot hold becomes text, which compares as a number and prints exactly. A
 * list of records becomes JSON. */
void sql_result(sqlite3_context *context, const value_type *type, const void *scalar);

/* A whole array, as JSON text. */
void sql_result_json(sqlite3_context *context, const value_type *type, const void *value);

/* The collation by which a u64's texts sort as numbers. */
#define SQL_U64_ORDER "u64"
int sql_add_collation(sqlite3 *sql);

/* Prepared once, this is the `echo` through which the two below read a text as SQLite would. */
#define SQL_ECHO "SELECT ?1"

/* Makes an inclusive bound for an index from one side of a comparison. The bound may let extra rows
 * through, since SQLite tests each again, but never loses one. False where there is no such bound.
 */
bool sql_bound(sqlite3_stmt *echo, const value_type *type, sqlite3_value *value, bool is_upper,
               void *key);

/* The entity whose id equals `value`, or ORR_NONE if no id does. */
orr_entity sql_entity(sqlite3_stmt *echo, sqlite3_value *value);

#endif
