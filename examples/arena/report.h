/* What the run came to. Only this part looks at both ends. */
#ifndef ARENA_REPORT_H
#define ARENA_REPORT_H

#include "bot.h"
#include "server.h"

/* Milliseconds, for each tick of play. */
typedef struct tick_times {
    double *simulating, *making, *sending;
    size_t count;
} tick_times;

/* It sorts the times. */
void report_play(const server *host, const bot *bots, tick_times *times);

/* Compares each bot's copy with the server's world, and returns whether they all agree. */
bool report_copies(server *host, const bot *bots);

#endif
