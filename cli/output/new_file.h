/* A file that appears whole or not at all: it is written beside its place and renamed into it. */
#ifndef CLI_OUTPUT_NEW_FILE_H
#define CLI_OUTPUT_NEW_FILE_H

#include "cli/text/memory.h"

#include <stdio.h>

typedef struct new_file {
    FILE *file;
    char *path;
    buffer temporary; /* Empty for standard output, a pipe or a device: each is written directly. */
} new_file;

/* Refuses to replace a file in the folder `database`, which may be NULL. */
bool new_file_open(new_file *target, const char *path, const char *database);

/* Puts the file in place if `keep`, and else removes it. Gives whether it is in place. */
bool new_file_close(new_file *target, bool keep);

/* Both at once, for a file that is ready in memory. */
bool new_file_write(const char *path, const char *database, const void *bytes, size_t size);

#endif
