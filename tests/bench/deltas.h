/* The scene of the delta cases as plain arrays, and the baseline: netcode written by hand. */
#ifndef BENCH_DELTAS_H
#define BENCH_DELTAS_H

#include "bench.h"

/* An acknowledgement reaches the server this many ticks after its packet left. */
enum { DELTAS_ROUND_TRIP = 3, DELTAS_BUDGET = 8192 };

typedef struct Spot {
    float at[3];
} Spot;

typedef struct Facing {
    float rotation[4];
} Facing;

typedef struct Vigour {
    int32_t hp;
} Vigour;

/* By slot. `facings` is NULL where nothing has one. */
typedef struct delta_scene {
    Spot *spots;
    Facing *facings;
    Vigour *vigours;
} delta_scene;

/* The same 5% of packets are lost on both sides. */
static inline bool delta_is_lost(size_t client, uint64_t tick)
{
    return bench_mix(tick << 24 | client) % 20 == 0;
}

typedef struct hand_client hand_client;

/* It has one client for each observer. */
hand_client *hand_clients_make(orr_observer *const *observers, size_t count);
void hand_clients_free(hand_client *clients, size_t count);

/* Makes every packet, on the database's workers, and gives their bytes and the entities in view. */
void hand_clients_update(orr_db *db, hand_client *clients, size_t count, const delta_scene *scene,
                         size_t *bytes, size_t *seen);

#endif
