/* The subscribers of one handle. Each reads the folder's log with a cursor of its own, so it needs
 * none of the database's locks. The mutex guards only the list. */
#ifndef ORR_ENGINE_LOG_FEEDS_H
#define ORR_ENGINE_LOG_FEEDS_H

#include "base/handle.h"
#include "storage/disk/store.h"

/* Zeroed but for its heap and mutex, it is empty. */
typedef struct orr_feeds {
    orr_heap *heap;
    pthread_mutex_t mutex;
    struct orr_subscriber *first;
    orr_handle_table handles;
} orr_feeds;

/* orr_feed_open(), for a position of the store's timeline. */
orr_status orr_feeds_open(orr_feeds *feeds, orr_store *store, const uint8_t uuid[ORR_UUID_SIZE],
                          const orr_position *after, orr_feed **feed);

void orr_feeds_free(orr_feeds *feeds);

#endif
