/* The explorer's copies of the world: read-only handles, which requests borrow.
 *
 * Any number may read a copy at once, but it can move to another moment only while none does. So
 * there is usually one for the present and one for the past, and another only while a slow request
 * holds one back. Nothing waits for a slow request for longer than a blink. */
#ifndef CLI_EXPLORE_COPIES_H
#define CLI_EXPLORE_COPIES_H

#include <orrery/common.h>
#include <pthread.h>

enum { MOST_COPIES = 4 };

/* A moment is this, or microseconds since 1970. */
#define LIVE ((uint64_t)0)

/* The last uses only the handle's folder, so the copy may move meanwhile. */
typedef enum copy_use { READS_BRIEFLY, READS_SLOWLY, READS_LOG, COPY_USES } copy_use;

typedef struct world_copy {
    orr_db *db;      /* NULL in a free place, and until its first move has ended. */
    uint64_t moment; /* Where it is, or is going. */
    uint64_t left;   /* Where it was before. */
    bool is_moving;
    bool is_spoiled; /* A move failed, so it is closed once nobody has it. */
    size_t users[COPY_USES];
    double moved_at, used_at;
} world_copy;

typedef struct copies {
    const char *path;
    pthread_mutex_t mutex; /* Guards the rest. No handle is opened, moved or closed under it. */
    pthread_cond_t has_changed;
    world_copy all[MOST_COPIES];
} copies;

typedef struct lease {
    orr_db *db;
    world_copy *copy;
    copy_use use;
} lease;

void copies_start(copies *worlds, const char *path);
void copies_free(copies *worlds);

/* Lends a copy as of `moment`. A live one was refreshed within `most_age` seconds, unless slow
 * requests hold every copy. */
bool copies_lend(copies *worlds, uint64_t moment, double most_age, copy_use use, lease *lent);
void copies_take_back(copies *worlds, const lease *lent);

/* So that with no page open, the explorer holds no memory, and the server keeps no log for it. */
void copies_close_idle(copies *worlds);

#endif
