/* What the server and its clients agree on: the components that are sent, and the game's messages.
 */
#ifndef ARENA_GAME_H
#define ARENA_GAME_H

#include <stdint.h>

enum { TICKS_A_SECOND = 30, GUN_RANGE = 25, RELOAD_TICKS = 10 };

/* Of a fighter, or of a crate of ammunition, which also has the tag Crate. */
typedef struct Body {
    float circle[3]; /* x, y and the radius, in metres. */
} Body;

typedef struct Fighter {
    int32_t health;
    uint32_t kills;
    uint32_t ammunition; /* Only its own player is sent this, */
    uint64_t loaded_at;  /* and nobody this. */
} Fighter;

/* Every datagram starts with one of these bytes. The structs travel as they are, which a game for
 * several kinds of machine would not let them. */
enum {
    JOIN = 'j',    /* From a client, until it is welcomed. */
    WELCOME = 'w', /* A `welcome`, then the bytes that the client makes its decoder from. */
    PACKET = 'p',  /* Orrery's packet. */
    INPUT = 'i'    /* An `input`, then the decoder's acknowledgement. */
};

typedef struct welcome {
    uint64_t fighter;
    uint32_t session;
    float side; /* The arena is the square from 0 to this. */
} welcome;

typedef struct input {
    uint64_t sequence;  /* So that a late input does not undo a newer one. */
    uint64_t seen_tick; /* For a shot, the tick of the copy that it was aimed in. Otherwise 0. */
    float aim[2];       /* A point. */
    float run[2];       /* A direction. */
} input;

/* A number from 0 to below 1. Any state will do to start with. */
static inline float random_unit(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 31) * 0xd1342543de82ef95u;
    bits = (bits ^ bits >> 29) * 0xd1342543de82ef95u;
    return (float)(bits >> 40) * 0x1p-24F;
}

#endif
