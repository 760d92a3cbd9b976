/* A dump's file: opening one to read, and putting a new one in its place whole or not at all. */
#ifndef ORR_ENGINE_DUMP_FILE_H
#define ORR_ENGINE_DUMP_FILE_H

#include "schema/sql.h"
#include "storage/disk/file.h"

typedef struct orr_dump_file {
    orr_sql sql;
    orr_path path;    /* Absolute, so that SQLite cannot take it for a URI. */
    orr_path partial; /* What is written until it is whole. Empty unless that file is ours. */
    int descriptor;   /* Of that file. */
} orr_dump_file;

/* Both begin a transaction, and leave a failure in `sql`. Close the file even then. */

/* Statuses: ORR_NOT_FOUND, ORR_NOT_DATABASE, ORR_LIMIT, and the connection's. */
void orr_dump_file_open(orr_dump_file *file, const char *path);

/* Statuses: ORR_EXISTS, ORR_BUSY, ORR_NOT_FOUND, ORR_LIMIT, and the connection's. */
void orr_dump_file_create(orr_dump_file *file, const char *path);

/* Gives the first failure. With none, a new file is flushed and takes its name. */
orr_status orr_dump_file_close(orr_dump_file *file);

#endif
