/* A world with every kind of thing that can be sent, and a client of it: the server's end, a
 * decoder, and a network between them that loses, repeats and reorders. */
#ifndef ORR_TESTS_REMOTE_H
#define ORR_TESTS_REMOTE_H

#include "tests/support/town_db.h"

#include <orrery_decoder.h>

typedef struct Place {
    float at[3]; /* To PLACE_STEP. */
} Place;

typedef struct Vitals {
    uint64_t secret; /* For the owner. */
    uint64_t hidden; /* For nobody. */
    orr_entity rival;
    int64_t score;
    int32_t hp;
    float exact;
    int16_t small[2];
    char name[10];
    bool is_awake;
    int8_t mood;
} Vitals;

typedef struct Stance {
    double aim[2];     /* To 0.000001. */
    float rotation[4]; /* To 0.001. */
} Stance;

typedef struct Item {
    orr_entity maker;
    float weight; /* To 0.1. */
    uint16_t kind;
    uint16_t hidden; /* For nobody. */
} Item;

#define PLACE_STEP 0.01

enum {
    PLACE = 100, /* single_version, with a tree. */
    VITALS,      /* single_version. */
    STANCE,      /* transient. */
    PURSE,       /* uint64_t; versioned, and for the owner. */
    BIO,         /* Text. */
    ITEMS,       /* A list of Item. */
    DIARY,       /* Bytes, for the owner. */
    FLAGGED,     /* A tag. */
    UNSENT,      /* int32_t. */
    REMOTE_END
};

enum { WALKER = 1 /* Place, Vitals */ };

/* In memory. Parent is sent too. */
orr_db *remote_open(orr_options options);

/* Migrates Unsent, which is at revision 1. */
orr_status remote_try_migrate(orr_db *db, uint32_t revision);

orr_clients *remote_clients(orr_db *db);
orr_decoder *remote_decoder(orr_db *db);

typedef struct remote_message {
    uint8_t *bytes;
    size_t size;
    uint64_t due;
} remote_message;

typedef struct remote_queue {
    remote_message messages[256];
    size_t count;
} remote_queue;

typedef struct remote {
    orr_db *db;
    orr_client *client;
    orr_decoder *decoder;
    uint32_t budget;
    /* Of each message in each direction. Ticks are counted by remote_exchange(). */
    uint32_t percent_lost, percent_repeated, delay, jitter;
    uint32_t quiet_ticks; /* Between acknowledgements. */
    test_rng rng;
    /* If not NULL, it is told of each packet that is applied. */
    void (*on_packet)(struct remote *peer);

    uint64_t now;
    uint64_t bytes, digest; /* Of the packets so far. */
    remote_queue down, up;
} remote;

/* With a perfect network. */
void remote_start(remote *peer, orr_db *db, orr_clients *clients, orr_client_desc desc);
void remote_end(remote *peer);

orr_packet remote_packet(const remote *peer);

/* After an update: sends the packet, and delivers all that is due at either end. */
void remote_exchange(remote *peer);

/* The same in single steps, which must succeed. */
void remote_receive(remote *peer);
void remote_acknowledge(remote *peer);

orr_decoder_component remote_component(const remote *peer, orr_component component);

/* The client's value, which it must have. */
const void *remote_value(const remote *peer, orr_entity entity, orr_component component);

/* The client has just what the send rules give it of an entity, to their precision. */
void remote_expect_entity(const remote *peer, orr_txn *txn, orr_entity entity, bool is_owner);

#endif
