/* What has become of one client's packets.
 *
 * An ordinary packet tells of its own round. After a loss, one *repair* tells of every round since
 * `known`. So a value that is sent stays due until some packet that has it is acknowledged, and no
 * list of what each packet held is needed. */
#ifndef ORR_NET_FLIGHTS_H
#define ORR_NET_FLIGHTS_H

#include "base/error.h"

/* A packet that is not heard of for so many rounds counts as lost. */
enum { ORR_FLIGHTS = 256 };

/* What all clients' packets share. */
typedef struct orr_flight_plan {
    uint32_t schema_hash;
    uint32_t vector_path;
    uint64_t round;              /* The last for which packets were made. */
    uint64_t ticks[ORR_FLIGHTS]; /* By round, modulo their number. */
} orr_flight_plan;

typedef struct orr_flights {
    uint32_t session;
    bool needs_repair;
    bool keeps_repairing; /* A repair was lost, so every packet is one until one arrives. */
    uint64_t known;       /* The client has all that was sent up to this round. 0 at first. */
    uint64_t resolved;    /* Up to this round, each packet has arrived or counts as lost. */
    uint64_t repaired;    /* The round of the last repair. */
    uint64_t acknowledged_tick;
    uint64_t round_trip; /* In ticks, as of the newest acknowledgement. */
    uint64_t lost;
    uint8_t states[ORR_FLIGHTS]; /* Like the ticks. */
} orr_flights;

void orr_flights_init(orr_flights *flights, const orr_flight_plan *plan, uint32_t session);

/* In each round, for each client: the first, and then the second if a packet was made. */
void orr_flights_begin(orr_flights *flights, const orr_flight_plan *plan);
void orr_flights_send(orr_flights *flights, uint64_t round, bool is_repair);

/* For a packet that is resolved, as of the round `now`. */
bool orr_flight_has_arrived(const orr_flights *flights, uint64_t round, uint64_t now);

/* orr_client_acknowledge(). */
orr_status orr_flights_acknowledge(orr_flights *flights, const orr_flight_plan *plan,
                                   const void *bytes, size_t size);

#endif
