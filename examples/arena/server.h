/* The server's end of the network: players join, send inputs, and get a packet in each tick. */
#ifndef ARENA_SERVER_H
#define ARENA_SERVER_H

#include "link.h"
#include "world.h"

/* A player sees what comes this near, until it goes that far. */
enum { ENTER_RADIUS = 35, LEAVE_RADIUS = 40 };

typedef struct player {
    uint16_t port; /* A server on a real network would go by the address too, and by a password. */
    uint32_t session;
    orr_entity fighter;
    orr_client *client;
    input wish;
    orr_packet packet; /* The last. */
    uint64_t packets, bytes, largest;
} player;

typedef struct server {
    world arena;
    udp_link link;
    orr_clients *clients;
    uint32_t budget;
    player *players;
    size_t player_count, seats;
    bool is_over; /* Nobody may move or shoot any more. */
} server;

/* The server must stay where it is until it stops. */
void server_start(server *host, size_t seats, uint32_t budget, weather conditions, uint64_t seed);
void server_stop(server *host);

/* Returns NULL if nobody has joined from there. */
player *server_find(const server *host, uint16_t port);

/* The parts of a tick, in order. */
void server_receive(server *host);
void server_simulate(server *host);
void server_make_packets(server *host);
void server_send(server *host);

#endif
