/* The tables in PostgreSQL: making them, and checking their version. docs/file-format.md describes
 * them. Statuses: those of postgres.h. */
#ifndef ORR_NET_CLUSTER_TABLES_H
#define ORR_NET_CLUSTER_TABLES_H

#include "net/cluster/postgres.h"

/* Statuses: ORR_NEWER_FORMAT, and ORR_NOT_FOUND if there are none. */
orr_status orr_tables_check(orr_pg *pg);

/* Makes whatever is missing of the schema, the shared tables and a zone with no checkpoint. */
orr_status orr_tables_add_zone(orr_pg *pg, const char *name);

/* Removes the connection's zone. Statuses: ORR_CONFLICT if it has a writer. */
orr_status orr_tables_drop_zone(orr_pg *pg);

#endif
