/* The catalog's table of send rules, for catalog_rows.c. It is made when first needed. A generation
 * that changes any rule has them all, or one row with no component if none is left. */
#ifndef ORR_SCHEMA_CATALOG_SEND_H
#define ORR_SCHEMA_CATALOG_SEND_H

#include "schema/schema.h"
#include "schema/sql.h"

void orr_send_rows_delete_above(orr_sql *sql, uint64_t generation);
void orr_send_rows_write(orr_sql *sql, const orr_schema *schema);

/* Whether the table, as of its generation, has the rules of `schema`. */
bool orr_send_rows_hold(orr_sql *sql, const orr_schema *schema);

#endif
