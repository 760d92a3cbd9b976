/* The files of page/, which the build compiles in. */
#ifndef CLI_EXPLORE_PAGE_FILES_H
#define CLI_EXPLORE_PAGE_FILES_H

#include <stddef.h>

typedef struct page_file {
    const char *name;
    const unsigned char *bytes;
    size_t size;
} page_file;

/* Ends with a NULL name. */
extern const page_file PAGE_FILES[];

#endif
