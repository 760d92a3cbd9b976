/* One client, and what all of a database's clients share. */
#ifndef ORR_NET_CLIENT_H
#define ORR_NET_CLIENT_H

#include "base/handle.h"
#include "net/packet.h"

#include <orrery/events.h>

/* They lie side by side in slabs, since every round goes through them all several times. */
typedef struct orr_client_state {
    _Alignas(ORR_CACHE_LINE) orr_clients *owner;
    size_t position;        /* In its owner's list. */
    orr_observer *observer; /* Or NULL. */
    orr_events events;      /* Polled, and not yet in its view. */
    uint64_t view_tick; /* In which its observer last changed. Only a later fence has run that. */
    orr_handle *handle;
    orr_sender sender;
} orr_client_state;

struct orr_clients {
    orr_heap *heap;
    orr_db *db; /* NULL once that is closed. */
    orr_weigh_fn *weigh;
    orr_subscriber *subscriber;
    orr_change_events events; /* Polled, and not yet in the mirror. */
    orr_layout layout;
    orr_mirror mirror;
    orr_encodings encodings;
    orr_flight_plan plan;
    ORR_VEC(orr_client_state *) all;
    ORR_VEC(orr_client_state *) slabs;
    ORR_VEC(orr_client_state *) unused; /* It has room for all. */
    orr_handle_table handles;
    size_t places; /* In all views, as of the last poll. */
    uint32_t last_session;
    bool was_read_only;
    bool is_outdated; /* The schema has sent something else than `layout`. */
    bool is_updating;
    bool has_packets; /* The last update made some. */
    struct orr_packet_worker *workers;
    uint32_t worker_count;
};

/* Starts the public function `call`. */
orr_status orr_clients_check_usable(const orr_clients *clients, const char *call);

void orr_client_free(orr_client_state *client);

/* Fetches the byte at `offset` of a client that soon follows. Most are made, and then used, in the
 * order in which they lie. This reads nothing, so other threads may be making clients. */
ORR_INLINE void orr_client_prefetch_later(const orr_client_state *client, size_t offset)
{
    enum { AHEAD = 12 };
    ORR_PREFETCH((const void *)((uintptr_t)client + AHEAD * sizeof *client + offset));
}

#endif
