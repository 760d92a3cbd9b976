/* Client deltas: for each client and tick, one packet that brings its copy up to what it sees.
 *
 * The schema's send rules say what is sent. The transport is the caller's, and may lose, repeat and
 * reorder. orrery_decoder.h is the other end.
 *
 * Threads: owner of the orr_clients, for every call on it or on one of its clients. But between
 * updates, each client may be used by a thread of its own. */
#ifndef ORRERY_CLIENTS_H
#define ORRERY_CLIENTS_H

#include <orrery/database.h>
#include <orrery/interest.h>

typedef struct orr_clients orr_clients;
typedef struct orr_client orr_client;

#define ORR_MIN_PACKET 64
#define ORR_MAX_PACKET 65535
#define ORR_MAX_VIEW 1048576 /* Entities that one client sees. */
#define ORR_MAX_WEIGHT 1024  /* The least is 1 over this. */

/* Copies out the description of what is sent, from which a decoder is made. It depends on the send
 * rules and their components, and not on ids or the order of registration. With `bytes` NULL, it
 * gives only the size. Threads: any. Statuses: ORR_OVERFLOW. */
ORR_API orr_status orr_describe_wire(orr_db *db, void *bytes, size_t capacity, size_t *size);

/* How urgent an entity is for the client whose context is given, where 1 is usual. It is asked only
 * when a packet is full, on the workers, and must not call the library. */
typedef double orr_weigh_fn(void *context, orr_entity entity);

typedef struct orr_clients_desc {
    uint32_t struct_size;
    /* Moves take fewer bits for a client that has acknowledged one of its last so many packets. Set
     * it to twice a usual round trip or more. Default 16. */
    uint32_t recent_packets;
    orr_weigh_fn *weigh;
    orr_allocate_fn *allocate; /* As in orr_options. */
    orr_release_fn *release;
    void *allocator_context;
} orr_clients_desc;

/* Makes what a database's clients share. `desc` may be NULL. Threads: any. It lasts until
 * orr_clients_destroy(). After orr_close(), that is the only call that works.
 * Statuses: ORR_NOT_FOUND if the schema sends nothing. */
ORR_API orr_status orr_clients_create(orr_db *db, const orr_clients_desc *desc,
                                      orr_clients **clients);

/* Ends its clients too. NULL is harmless. */
ORR_API void orr_clients_destroy(orr_clients *clients);

/* Makes every client's packet for the last fence, on the database's workers. Call it after each
 * frame, or less often to send less often. With no fence since the last call, there are no packets.
 * It holds no lock meanwhile. After a failure some clients have no packet, and later ones make up
 * for it. Statuses: ORR_SCHEMA from when what is sent has changed: make the clients again;
 * ORR_LIMIT if a client sees more than ORR_MAX_VIEW entities, which costs only that client. */
ORR_API orr_status orr_clients_update(orr_clients *clients);

typedef struct orr_client_desc {
    uint32_t struct_size;
    uint32_t budget; /* The most bytes in a packet. Default 1,200. */
    /* What it sees. With NULL, only the entities that are always relevant to it. */
    const orr_observer_desc *view;
    void *context; /* For `weigh`. */
    /* Tells its packets from others'. By default they count up from a random number. */
    uint32_t session;
    uint32_t reserved;
} orr_client_desc;

/* A client is for one decoder: make a new one when a player reconnects. It lasts until
 * orr_client_destroy() or its owner's end. Statuses: those of orr_observer_create(), and
 * ORR_READ_ONLY for a view of a database that has no fences. */
ORR_API orr_status orr_client_create(orr_clients *clients, const orr_client_desc *desc,
                                     orr_client **client);

/* These replace what orr_client_desc gave. Statuses: as for orr_client_create(). */
ORR_API orr_status orr_client_set_budget(orr_client *client, uint32_t budget);
ORR_API orr_status orr_client_set_view(orr_client *client, const orr_observer_desc *view);

/* NULL is harmless. Threads: owner of the orr_clients. */
ORR_API void orr_client_destroy(orr_client *client);

enum {
    ORR_ALWAYS_RELEVANT = 1, /* The client sees the entity wherever it is, disabled or not. */
    ORR_OWNED = 2            /* While the client sees it, it gets the values for an owner too. */
};

/* Says what an entity is to a client, in place of anything said before, until the entity is
 * destroyed. When a packet is full, entities go by how long they have waited times their `weight`,
 * for which 0 stands for 1. Statuses: ORR_NO_ENTITY, also until its spawn has committed. */
ORR_API orr_status orr_client_relate(orr_client *client, orr_entity entity, uint32_t flags,
                                     double weight);

typedef struct orr_packet {
    uint32_t struct_size;
    uint32_t session;
    const void *bytes;          /* They last until the next update. */
    size_t size;                /* 0 if there is no packet. */
    uint64_t tick;              /* orr_current_tick() after the fence that it tells of. */
    uint64_t acknowledged_tick; /* Of the newest packet that is known to have arrived, or 0. */
    uint64_t lost;              /* Packets so far. */
    uint32_t entities;          /* That the client sees. */
    uint32_t waiting;           /* Entities and large values that the budget has put off. */
    uint32_t is_settled;        /* 1 if the client is known to have all that it sees. */
    uint32_t reserved;
} orr_packet;

/* Gives what the last update made for a client. */
ORR_API orr_status orr_client_packet(orr_client *client, orr_packet *packet);

/* Takes any bytes that the client sent as an acknowledgement. An old or repeated one does nothing.
 * Statuses: ORR_CORRUPT if it is cut or damaged, or names a packet that was never made;
 * ORR_NEWER_FORMAT; ORR_SCHEMA if the client has another description; ORR_DIVERGED if it is another
 * session's. */
ORR_API orr_status orr_client_acknowledge(orr_client *client, const void *bytes, size_t size);

#endif
