/* Each client has an array of what it was last sent, which is compared with the world in each tick.
 * A packet is a tick, then a 4-byte id and each changed component for each entity. Its top bits say
 * which components follow, and none is a leave. What was in a lost packet is sent again. */
#include "deltas.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SEEN = 512, MOST_LEAVES = 256, CLIENTS_PER_TASK = 32, MASK_SHIFT = 29 };
enum { AHEAD = 16 };
enum { SPOT = 1, VIGOUR = 2, FACING = 4, RING = DELTAS_ROUND_TRIP + 1 };

typedef struct sent_values {
    uint64_t xy;
    uint32_t z;
    int32_t hp;
} sent_values;

struct hand_client {
    orr_observer *observer;
    orr_events events;
    uint32_t count, leave_count, size;
    uint32_t slots[MOST_SEEN];
    uint8_t forced[MOST_SEEN];
    uint8_t masks[RING][MOST_SEEN]; /* What the last packets had. */
    sent_values sent[MOST_SEEN];
    Facing sent_facings[MOST_SEEN];
    struct {
        uint32_t slot;
        uint64_t tick;
    } leaves[MOST_LEAVES];
    uint8_t packet[4 + 36 * MOST_SEEN + 4 * MOST_LEAVES];
};

hand_client *hand_clients_make(orr_observer *const *observers, size_t count)
{
    hand_client *clients = bench_allocate_huge(count, sizeof *clients);
    for (size_t at = 0; at < count; at++) {
        clients[at].observer = observers[at];
        clients[at].events = ORR_INIT(orr_events);
    }
    return clients;
}

void hand_clients_free(hand_client *clients, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        orr_observer_destroy(clients[at].observer);
    }
    free(clients);
}

static void follow(hand_client *client, const orr_event *event, uint64_t tick)
{
    const uint32_t slot = ORR_SLOT_OF(event->entity);
    if (client->count == MOST_SEEN || client->leave_count == MOST_LEAVES) {
        bench_fail("a client of the baseline sees too much");
    }
    if (event->kind == ORR_ENTERED) {
        client->slots[client->count] = slot;
        client->forced[client->count++] = SPOT | VIGOUR | FACING;
        return;
    }
    uint32_t at = 0;
    while (client->slots[at] != slot) {
        at++;
    }
    const uint32_t last = --client->count;
    client->slots[at] = client->slots[last];
    client->forced[at] = client->forced[last];
    client->sent[at] = client->sent[last];
    client->sent_facings[at] = client->sent_facings[last];
    for (size_t ring = 0; ring < RING; ring++) {
        client->masks[ring][at] = client->masks[ring][last];
    }
    client->leaves[client->leave_count].slot = slot;
    client->leaves[client->leave_count++].tick = tick;
}

static uint8_t *put_leaves(hand_client *client, uint8_t *out, uint64_t tick, bool has_lost)
{
    uint32_t kept = 0;
    for (uint32_t at = 0; at < client->leave_count; at++) {
        const bool is_heard_of = client->leaves[at].tick + DELTAS_ROUND_TRIP == tick;
        client->leaves[at].tick = is_heard_of && has_lost ? tick : client->leaves[at].tick;
        if (client->leaves[at].tick == tick) {
            out = mempcpy(out, &client->leaves[at].slot, sizeof(uint32_t));
        }
        client->leaves[kept] = client->leaves[at];
        kept += !is_heard_of || has_lost;
    }
    client->leave_count = kept;
    return out;
}

/* Every value is written, and the end moves on only past those that differ. So there is no branch.
 */
static inline uint8_t *put_changes(hand_client *client, const delta_scene *scene, uint8_t *out,
                                   uint8_t *masks, bool has_facings)
{
    const delta_scene world = *scene;
    const uint32_t count = client->count;
    for (uint32_t at = 0; at < count; at++) {
        const uint32_t slot = client->slots[at];
        const uint32_t ahead = client->slots[(at + AHEAD) % MOST_SEEN];
        __builtin_prefetch(&world.spots[ahead]);
        __builtin_prefetch(&world.vigours[ahead]);
        if (has_facings) {
            __builtin_prefetch(&world.facings[ahead]);
        }
        sent_values *sent = &client->sent[at];
        sent_values now;
        memcpy(&now.xy, &world.spots[slot].at[0], sizeof now.xy);
        memcpy(&now.z, &world.spots[slot].at[2], sizeof now.z);
        now.hp = world.vigours[slot].hp;
        uint32_t mask = (client->forced[at] & (has_facings ? 7 : 3)) |
                        (((sent->xy ^ now.xy) | (sent->z ^ now.z)) != 0) |
                        (uint32_t)(sent->hp != now.hp) << 1;
        uint8_t *next = out + sizeof slot;
        memcpy(next, &now.xy, sizeof now.xy);
        memcpy(next + sizeof now.xy, &now.z, sizeof now.z);
        next += sizeof(Spot) * (mask & SPOT);
        memcpy(next, &now.hp, sizeof now.hp);
        next += sizeof(Vigour) / VIGOUR * (mask & VIGOUR);
        if (has_facings) {
            uint64_t was[2], is[2];
            memcpy(was, &client->sent_facings[at], sizeof was);
            memcpy(is, &world.facings[slot], sizeof is);
            mask |= (uint32_t)(((was[0] ^ is[0]) | (was[1] ^ is[1])) != 0) << 2;
            memcpy(&client->sent_facings[at], is, sizeof is);
            memcpy(next, is, sizeof is);
            next += sizeof(Facing) / FACING * (mask & FACING);
        }
        const uint32_t id = slot | mask << MASK_SHIFT;
        memcpy(out, &id, sizeof id);
        out += (size_t)(next - out) * (mask != 0);
        *sent = now;
        client->forced[at] = 0;
        masks[at] = (uint8_t)mask;
    }
    return out;
}

typedef struct update {
    hand_client *clients;
    size_t count;
    const delta_scene *scene;
    uint64_t tick;
} update;

static inline __attribute__((always_inline)) void prefetch(const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 64) {
        __builtin_prefetch((const uint8_t *)bytes + at, 1);
    }
}

/* Nothing of a client is still in the cache from the last tick. */
static inline __attribute__((always_inline)) void prefetch_client(const update *all, size_t number)
{
    const hand_client *client = &all->clients[number];
    prefetch(client + 1, 64);
    prefetch(client->slots, client->count * sizeof *client->slots);
    prefetch(client->forced, client->count);
    prefetch(client->masks[all->tick % RING], client->count);
    prefetch(client->sent, client->count * sizeof *client->sent);
    prefetch(client->sent_facings,
             all->scene->facings != NULL ? client->count * sizeof(Facing) : 0);
    prefetch(client->packet, client->size);
}

static void make_packet(const update *all, size_t number)
{
    hand_client *client = &all->clients[number];
    const uint64_t heard = all->tick - DELTAS_ROUND_TRIP;
    const bool has_lost = delta_is_lost(number, heard);
    for (uint32_t at = 0; has_lost && at < client->count; at++) {
        client->forced[at] |= client->masks[heard % RING][at];
    }
    for (size_t at = 0; at < client->events.count; at++) {
        follow(client, &client->events.events[at], all->tick);
    }
    uint8_t *out = mempcpy(client->packet, &all->tick, sizeof(uint32_t));
    uint8_t *masks = client->masks[all->tick % RING];
    out = put_leaves(client, out, all->tick, has_lost);
    out = all->scene->facings != NULL ? put_changes(client, all->scene, out, masks, true)
                                      : put_changes(client, all->scene, out, masks, false);
    client->size = (uint32_t)(out - client->packet);
}

static void make_packets(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const update *all = context;
    for (size_t at = task * CLIENTS_PER_TASK; at < (task + 1) * CLIENTS_PER_TASK && at < all->count;
         at++) {
        if ((at + 1) % CLIENTS_PER_TASK != 0 && at + 1 < all->count) {
            prefetch_client(all, at + 1);
        }
        make_packet(all, at);
    }
}

void hand_clients_update(orr_db *db, hand_client *clients, size_t count, const delta_scene *scene,
                         size_t *bytes, size_t *seen)
{
    update all = {clients, count, scene, orr_current_tick(db)};
    for (size_t at = 0; at < count; at++) {
        MUST(orr_observer_poll(clients[at].observer, &clients[at].events));
    }
    MUST(orr_run_tasks(db, (count + CLIENTS_PER_TASK - 1) / CLIENTS_PER_TASK, make_packets, &all));
    *bytes = *seen = 0;
    for (size_t at = 0; at < count; at++) {
        *bytes += clients[at].size;
        *seen += clients[at].count;
    }
}
