/* The catalog: every revision of every record, as SQLite tables that any tool can read.
 *
 * LMDB's copy of the schema decides what is live. A generation is written here first, and its rows
 * never change; one above LMDB's is the orphan of a registration that did not finish, which readers
 * ignore and a writer deletes. The file is open only during a call. Any thread may call. */
#ifndef ORR_SCHEMA_CATALOG_H
#define ORR_SCHEMA_CATALOG_H

#include "schema/schema.h"

#define ORR_CATALOG_FILE "catalog.sqlite"

typedef struct orr_catalog orr_catalog;

typedef struct orr_catalog_options {
    const char *folder; /* NULL for a database in memory. */
    uint8_t uuid[16];
    uint32_t format_version;
    bool read_only; /* Never writes, and does without a catalog that is missing. */
} orr_catalog_options;

/* Compares the catalog with `live`, which LMDB holds. A writer deletes orphans, and makes a missing
 * catalog (a new database's too) or completes a stale one, which sets `rebuilt`.
 * Statuses: ORR_CORRUPT, ORR_NEWER_FORMAT, ORR_BUSY, ORR_IO, ORR_FULL. */
orr_status orr_catalog_open(orr_heap *heap, const orr_catalog_options *options,
                            const orr_schema *live, orr_catalog **catalog, bool *rebuilt);

/* NULL is harmless. */
void orr_catalog_close(orr_catalog *catalog);

/* Compares as the opening does, and changes nothing. */
orr_status orr_catalog_check(orr_catalog *catalog, const orr_schema *live);

/* Durably adds the generation `next`, which follows `live`. If LMDB then does not switch to it,
 * nothing needs undoing. */
orr_status orr_catalog_append(orr_catalog *catalog, const orr_schema *live, const orr_schema *next);

/* orr_visit_revisions(), up to the generation of `live`. The built-in components are left out. */
orr_status orr_catalog_history(orr_catalog *catalog, const orr_schema *live,
                               orr_revision_fn *callback, void *context);

/* Writes a flushed catalog for `live`, with its history, into `folder`, which exists. */
orr_status orr_catalog_copy(orr_catalog *catalog, const orr_schema *live, const char *folder);

/* Refuses a folder, made yet or not, whose path is too long for SQLite. Statuses: ORR_LIMIT. */
orr_status orr_catalog_check_folder(const char *folder);

#endif
