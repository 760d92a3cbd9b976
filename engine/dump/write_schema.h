/* Writing a schema into a dump's tables, for write.c. Failures stay in the connection. */
#ifndef ORR_ENGINE_DUMP_WRITE_SCHEMA_H
#define ORR_ENGINE_DUMP_WRITE_SCHEMA_H

#include "schema/schema.h"
#include "schema/sql.h"

void orr_dump_write_schema(orr_sql *sql, const orr_schema *schema);

#endif
