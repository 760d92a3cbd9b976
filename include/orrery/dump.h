/* Whole worlds: writing one as a plain SQLite file, loading such a file, and comparing two.
 *
 * A dump and a comparison each work on a private copy of the rows, as orr_hash() would see them at
 * one moment. Commits and fences wait only while that is copied, and reads go on. */
#ifndef ORRERY_DUMP_H
#define ORRERY_DUMP_H

#include <orrery/log.h>

/* Each call here takes NULL for the defaults. */
typedef struct orr_dump_options {
    uint32_t struct_size;
    uint32_t reserved;
    orr_progress_fn *progress; /* Called on the caller's thread, every few thousand rows. */
    void *context;             /* For `progress`. */
} orr_dump_options;

/* Writes the schema and every entity into the file `path`, and flushes it. An older dump there is
 * replaced only once the new one is whole, and any other file is refused. It needs the memory for
 * two more copies of the rows.
 * Threads: exclusive. Statuses: ORR_EXISTS, ORR_BUSY if the older dump is being edited,
 * ORR_NOT_FOUND for a missing folder, ORR_LIMIT, ORR_CANCELLED, ORR_IO, ORR_FULL. */
ORR_API orr_status orr_dump(orr_db *db, const char *path, const orr_dump_options *options);

/* Fills a new database from a dump, whole or not at all, and returns once that is durable. It then
 * has the dump's schema, ids and hash, and its tick unless that has passed. To the log, followers
 * and subscribers this is a migration. The file need not be trusted.
 * After a failed write, only reopening shows whether the world was stored.
 * Threads: exclusive. Statuses: ORR_EXISTS if the database has a schema or has given out an id,
 * ORR_CORRUPT with the table and row at fault, ORR_NOT_FOUND, ORR_NOT_DATABASE for a file that is
 * no dump, ORR_NEWER_FORMAT, ORR_BUSY, ORR_READ_ONLY, ORR_LIMIT, ORR_CANCELLED, ORR_IO, ORR_FULL.
 */
ORR_API orr_status orr_load(orr_db *db, const char *path, const orr_dump_options *options);

/* Tells `callback` of the changes that would make the world of `before` that of `after`, as a log
 * would, in order of entity. There are none exactly if the two have the same hash. Components are
 * matched by name, and a change's `record` is NULL. A lasting archetype that differs is an
 * ORR_CHANGE_SET with no component. It needs the memory for two more copies of each one's rows.
 * Threads: exclusive, for one database and then the other. Statuses: ORR_CANCELLED. */
ORR_API orr_status orr_visit_differences(orr_db *before, orr_db *after, orr_log_change_fn *callback,
                                         void *context, const orr_dump_options *options);

#endif
