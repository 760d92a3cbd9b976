/* A client. It links only the decoder, and all that it knows of the world is the decoder's copy. */
#ifndef ARENA_BOT_H
#define ARENA_BOT_H

#include "game.h"
#include "link.h"

#include <orrery_decoder.h>

typedef struct bot {
    udp_link link;
    uint16_t server_port;
    welcome joined;
    orr_decoder *decoder; /* NULL until it is welcomed. */
    orr_decoder_component body, fighter, crate;

    uint64_t random, sequence, next_shot;
    float heading; /* Radians. */

    uint64_t applied, ignored, refused; /* Packets. */
} bot;

bot bot_start(uint16_t server_port, weather conditions, uint64_t seed);
void bot_stop(bot *self);

/* Reads what has come, decides what to do, and tells the server. */
void bot_tick(bot *self);

#endif
