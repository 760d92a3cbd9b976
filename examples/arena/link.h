/* A UDP socket on 127.0.0.1 that loses and delays what it sends, as a real network would. Times are
 * milliseconds of the game's clock. A failure of the system ends the program. */
#ifndef ARENA_LINK_H
#define ARENA_LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_DATAGRAM = 1472 }; /* What fits an Ethernet frame. */

typedef struct datagram {
    uint16_t port; /* The other end's. */
    size_t size;
    uint8_t bytes[MAX_DATAGRAM];
} datagram;

typedef struct weather {
    double loss;   /* From 0 to 1. */
    double delay;  /* One way. */
    double jitter; /* Up to this much more, so datagrams overtake each other. */
} weather;

typedef struct udp_link {
    int socket;
    uint16_t port;
    weather weather;
    uint64_t random;
    double now;
    struct held *held;
    size_t held_count, held_capacity;
} udp_link;

/* Starts a datagram with its kind. */
void datagram_start(datagram *message, uint16_t port, uint8_t kind);
void datagram_add(datagram *message, const void *bytes, size_t size);

/* The system chooses the port. */
udp_link link_open(weather conditions, uint64_t seed);
void link_close(udp_link *link);

void link_send(udp_link *link, const datagram *message);

/* Moves the clock on, and lets go of what has been held for long enough. */
void link_advance(udp_link *link, double now);

/* Gives false if nothing is waiting. A datagram is never empty. */
bool link_receive(udp_link *link, datagram *message);

#endif
