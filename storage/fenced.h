/* Fenced values: a copy of each in-place value as of the last stored fence, which commits write
 * too.
 *
 * They are what the log adds up to. So a fence finds its changes by comparing with them, and a
 * checkpoint in mid-tick stores them and not the half-written tick. Only a writer keeps them.
 * Others may read the world during a call, but not change it. docs/file-format.md has the layout of
 * the changes. */
#ifndef ORR_STORAGE_FENCED_H
#define ORR_STORAGE_FENCED_H

#include "base/pool.h"
#include "storage/rows/world.h"

enum { ORR_FENCED_ROWS = 1, ORR_FENCED_RUN = 2, ORR_FENCED_LISTS = 3 };

/* What each entry starts with. */
typedef struct orr_fenced_entry {
    uint16_t kind;
    uint16_t component;
    uint32_t count;
} orr_fenced_entry;

/* Gives a component that no table has yet room for fenced values, if it is of a kind to have any.
 */
orr_status orr_fenced_add(orr_heap *heap, orr_component_data *component);

/* Starts keeping them, from the values as they are. */
void orr_fenced_start(orr_world *world);

/* One column of one chunk. */
typedef struct orr_fenced_job {
    orr_component_data *component;
    orr_row_range rows;
    uint32_t changed;    /* Rows. */
    bool is_run;         /* It is stored whole, with no ids. */
    uint32_t opens_rows; /* If it comes first in an entry of rows, that entry's count. */
    size_t offset;
    uint64_t bits[ORR_PAGE_ROWS / 64];
} orr_fenced_job;

/* One row's list. */
typedef struct orr_fenced_list {
    orr_component_data *component;
    uint32_t location;
    orr_list list;
} orr_fenced_list;

typedef ORR_VEC(orr_fenced_list) orr_fenced_lists;

/* Working memory, kept from fence to fence. Zeroed, it is ready. */
typedef struct orr_fenced_changes {
    ORR_VEC(orr_fenced_job) jobs;
    orr_fenced_lists lists; /* Those that are not their fenced ones, */
    orr_bytes list_entries; /* and how they differ. */
    size_t size;            /* Of the entries. */
    size_t run_bytes;       /* The part of that which is runs. */
    size_t compared_bytes;
    uint64_t stamp;
    orr_world *world;
    uint8_t *out;
} orr_fenced_changes;

void orr_fenced_changes_free(orr_fenced_changes *changes);

/* Finds the values that differ from the fenced ones, and changes nothing. */
orr_status orr_fenced_find(orr_fenced_changes *changes, orr_world *world, orr_pool *pool);

/* Writes their `changes->size` bytes of entries, and makes them the fenced values. */
void orr_fenced_take(orr_fenced_changes *changes, orr_pool *pool, uint8_t *out);

/* Some rows of one chunk, and their new values, which are not aligned. */
typedef void orr_fenced_fn(void *context, orr_component_data *component, orr_row_range rows,
                           const uint8_t *values);

/* A fence's entries, once they have been checked. Zeroed, it is empty. */
typedef struct orr_fenced_reading {
    orr_byte_reader entries;
    orr_fenced_lists lists; /* Those that they make, each with a reference. */
    size_t run_bytes;
} orr_fenced_reading;

/* Checks any bytes against the world. Statuses: ORR_CORRUPT. */
orr_status orr_fenced_prepare(orr_fenced_reading *reading, const orr_world *world,
                              orr_byte_reader in);

/* Then gives the rows, while the world has the same. A list's value is its orr_list. */
void orr_fenced_visit(const orr_fenced_reading *reading, const orr_world *world,
                      orr_fenced_fn *callback, void *context);

/* Empties it, before its world ends. */
void orr_fenced_reading_free(orr_fenced_reading *reading);

#endif
