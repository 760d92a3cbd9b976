/* Large values, each encoded once for all the clients that are being sent it. Any thread may call.
 */
#ifndef ORR_NET_ENCODINGS_H
#define ORR_NET_ENCODINGS_H

#include "base/map.h"
#include "net/mirror.h"

#include <pthread.h>

/* An update record, less its gap, that has one component whole. */
typedef struct orr_encoding {
    struct orr_encodings *owner;
    uint64_t key;
    orr_entity entity;
    uint64_t round; /* Whose value it has. */
    size_t references;
    size_t bits;
    uint8_t bytes[]; /* With a writer's slack. */
} orr_encoding;

typedef struct orr_encodings {
    pthread_mutex_t mutex;
    orr_map newest; /* By slot, component and audience. */
} orr_encodings;

/* Gives a reference to one of a cell's present value. */
orr_status orr_encoding_take(orr_encodings *encodings, const orr_mirror *mirror, orr_entity entity,
                             const orr_cell *cell, bool is_owner, orr_encoding **encoding);

/* NULL is harmless. */
void orr_encoding_release(orr_encoding *encoding);

#endif
