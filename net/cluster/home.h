/* A zone's folder on this machine. It has the database in `world`, and beside that a file that says
 * whose it is, and copies on their way in, out or away.
 * Statuses: ORR_IO, ORR_FULL. */
#ifndef ORR_NET_CLUSTER_HOME_H
#define ORR_NET_CLUSTER_HOME_H

#include "net/cluster/address.h"

#include <limits.h>

#define ORR_WORLD "world"
#define ORR_INCOMING "incoming"
#define ORR_OUTGOING "outgoing"

typedef struct orr_home_path {
    char text[PATH_MAX];
} orr_home_path;

/* Zeroed, it is closed. Once it is open it never changes. */
typedef struct orr_home {
    orr_home_path folder; /* Absolute. */
    bool is_temporary;
} orr_home;

/* Makes the folder if it is missing, or for NULL a temporary one. Statuses: ORR_NOT_FOUND. */
orr_status orr_home_open(orr_home *home, const char *path);

/* Removes a temporary folder. */
void orr_home_discard(const orr_home *home);

/* Keeps other openings out until the descriptor is closed. After that the database's own lock does.
 * Statuses: ORR_BUSY. */
orr_status orr_home_lock(const orr_home *home, int *descriptor);

/* `file` may be NULL for the subfolder itself. */
orr_home_path orr_home_find(const orr_home *home, const char *subfolder, const char *file);

bool orr_home_has(const orr_home *home, const char *name);

/* Removes a subfolder of files, if it is there. */
orr_status orr_home_clear(const orr_home *home, const char *subfolder);

/* Durably renames a subfolder whose files are flushed. */
orr_status orr_home_move(const orr_home *home, const char *from, const char *to);

/* What the folder has been to a zone. Zeroed, nothing. */
typedef struct orr_membership {
    orr_name zone;
    uint64_t identity;    /* The zone's. */
    uint8_t timeline[16]; /* Of the world that it speaks of. */
    uint64_t holder;      /* These two are 0 unless that world was last the writer's. */
    uint64_t epoch;
    uint64_t claimant; /* A later opening's, which may have taken that lease and written nothing. */
} orr_membership;

orr_status orr_home_read(const orr_home *home, orr_membership *membership);
orr_status orr_home_write(const orr_home *home, const orr_membership *membership);

/* Writes at the end of a file, which it makes if it is missing, and then perhaps flushes it. */
orr_status orr_home_append(const orr_home_path *path, const void *bytes, size_t size, bool flushes);

/* Reads up to `*size` bytes, and gives how many there were. Statuses: ORR_NOT_FOUND. */
orr_status orr_home_read_at(const orr_home_path *path, uint64_t offset, void *bytes, size_t *size);

#endif
