/* Making one client's packet. Each client is used by one worker at a time. */
#ifndef ORR_NET_PACKET_H
#define ORR_NET_PACKET_H

#include "net/due.h"
#include "net/transfers.h"

/* What is kept for one client. What the caller asks for between rounds is close together: the end
 * of the view, up to the start of the flights. */
typedef struct orr_sender {
    void *context;
    orr_transfers transfers;
    orr_view view;
    const orr_bytes *packets; /* That its own is among, */
    size_t offset;            /* and where. */
    uint32_t size;
    uint32_t budget;
    uint32_t waiting;   /* As in orr_packet. */
    uint64_t last_busy; /* The last round in which anything was due. */
    orr_flights flights;
} orr_sender;

/* One worker's working memory. Zeroed, it is ready. */
typedef struct orr_packet_memory {
    orr_bytes packets; /* All that it has made in this round. */
    orr_due_list due;
    ORR_VEC(struct orr_candidate) candidates;
    orr_bytes records;
} orr_packet_memory;

void orr_packet_memory_free(orr_packet_memory *memory);

/* How every packet of a round starts, with zeros for the session and the count of records. */
typedef struct orr_packet_head {
    uint8_t bytes[32];
    size_t size;
} orr_packet_head;

orr_packet_head orr_packet_head_of(uint32_t schema_hash, uint64_t tick);

/* What all packets of a round are made from. */
typedef struct orr_packet_source {
    const orr_mirror *mirror;
    const orr_flight_plan *plan;
    orr_weigh_fn *weigh;
    orr_encodings *encodings;
    orr_packet_head head;
} orr_packet_source;

/* A packet takes two steps, and a worker takes the first for several clients before the second. The
 * first follows orr_flights_begin(), and adds to `memory->due`. A failure of either counts as a
 * packet that is lost. Statuses: ORR_LIMIT. */
orr_status orr_packet_prepare(const orr_packet_source *source, orr_sender *sender,
                              orr_packet_memory *memory, orr_due_range *due);
orr_status orr_packet_make(const orr_packet_source *source, orr_sender *sender,
                           orr_packet_memory *memory, orr_due_range due);

#endif
