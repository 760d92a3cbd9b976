/* The clients: what they see, and what they ask for. */
#include "zone.h"

#include <math.h>

enum { WALKING_SPEED = 4, DRIVING_SPEED = 12, REACH = 8, TICKS_BETWEEN_INPUTS = 16 };

/* Of so many inputs on foot, one is a logout and three concern a guild. */
enum { INPUT_KINDS = 8, GUILD_INPUTS = 3 };

/* What a transaction's body is given, and what it did. It may run again, so it counts nothing. */
typedef struct request {
    const zone *world;
    orr_entity player;
    deed done;
} request;

static orr_status steer(const zone *world, orr_txn *txn, orr_entity entity, float speed)
{
    const float angle = (float)(zone_random(entity, orr_current_tick(world->db)) % 628) / 100;
    const Motion motion = {{speed * cosf(angle), speed * sinf(angle)}};
    return orr_set(txn, entity, world->motion, &motion, sizeof motion);
}

/* Gives the nearest body of that kind if it is in reach, and otherwise ORR_NONE. */
static orr_status find_in_reach(const request *input, orr_txn *txn, uint32_t kind,
                                orr_entity *nearest)
{
    orr_matrix pose;
    double distance;
    orr_results found =
        ORR_INIT(orr_results, .entities = nearest, .distances = &distance, .capacity = 1);
    TRY(orr_world_pose(txn, input->player, &pose));
    TRY(orr_search_nearest(txn, input->world->body, (double[]){pose.m[12], pose.m[13]}, 1, REACH,
                           &ORR_INIT(orr_filter, .categories = kind), &found));
    if (found.count == 0) {
        *nearest = ORR_NONE;
    }
    return ORR_OK;
}

/* Gives the nearest vehicle if it is in reach and has no rider, and otherwise ORR_NONE. One thread
 * does all mounting: two transactions that each gave a vehicle a child would not conflict. */
static orr_status find_ride(const request *input, orr_txn *txn, orr_entity *vehicle)
{
    orr_results riders = ORR_INIT(orr_results);
    TRY(find_in_reach(input, txn, VEHICLE, vehicle));
    const orr_status status =
        *vehicle != ORR_NONE ? orr_children_of(txn, *vehicle, &riders) : ORR_OK;
    if (riders.count > 0) {
        *vehicle = ORR_NONE;
    }
    orr_results_free(&riders);
    return status;
}

static orr_status explore(request *input, orr_txn *txn)
{
    const zone *world = input->world;
    orr_entity vehicle, chest;
    TRY(find_ride(input, txn, &vehicle));
    if (vehicle != ORR_NONE) {
        input->done = MOUNTED;
        const orr_transform seat = ORR_TRANSFORM_AT(0, 1, 0);
        TRY(orr_reparent(txn, input->player, vehicle, 0));
        TRY(orr_set(txn, input->player, ORR_LOCAL_TRANSFORM, &seat, sizeof seat));
        return steer(world, txn, vehicle, DRIVING_SPEED);
    }
    TRY(find_in_reach(input, txn, CHEST, &chest));
    input->done = chest != ORR_NONE ? LOOTED : NOTHING;
    return chest != ORR_NONE ? zone_loot(world, txn, input->player, chest)
                             : steer(world, txn, input->player, WALKING_SPEED);
}

static orr_status apply_input(void *context, orr_txn *txn)
{
    request *input = context;
    const zone *world = input->world;
    orr_entity vehicle;
    TRY(orr_parent_of(txn, input->player, &vehicle));
    if (vehicle != ORR_NONE) {
        input->done = DISMOUNTED;
        TRY(steer(world, txn, vehicle, 0));
        return orr_reparent(txn, input->player, ORR_NONE, ORR_KEEP_WORLD);
    }
    const uint32_t wish = zone_random(orr_current_tick(world->db), input->player) % INPUT_KINDS;
    if (wish == 0) {
        input->done = LOGGED_OUT;
        return ORR_OK;
    }
    return wish <= GUILD_INPUTS ? zone_visit_guild(world, txn, input->player, &input->done)
                                : explore(input, txn);
}

static orr_status take_input(zone *world, client *user)
{
    if (user->view == NULL) {
        world->deeds[CAME_BACK]++;
        return zone_log_in(world, user);
    }
    request input = {.world = world, .player = user->player};
    TRY(zone_transact(world, apply_input, &input));
    world->deeds[input.done]++;
    return input.done == LOGGED_OUT ? zone_log_out(world, user) : ORR_OK;
}

/* With sockets, each event would become a packet that shows or hides an entity. */
static orr_status send_view(client *user)
{
    orr_events news = ORR_INIT(orr_events);
    TRY(orr_observer_poll(user->view, &news));
    size_t in_view = news.resynchronise ? 0 : user->in_view;
    for (size_t at = 0; at < news.count; at++) {
        in_view = news.events[at].kind == ORR_ENTERED ? in_view + 1 : in_view - 1;
    }
    user->in_view = in_view;
    return ORR_OK;
}

orr_status zone_serve_clients(orr_db *db, double dt, void *context)
{
    (void)dt;
    zone *world = context;
    for (size_t at = 0; at < CLIENTS; at++) {
        client *user = &world->clients[at];
        if (user->view != NULL) {
            TRY(send_view(user));
        }
        if ((orr_current_tick(db) + at) % TICKS_BETWEEN_INPUTS == 0) {
            TRY(take_input(world, user));
        }
    }
    return ORR_OK;
}
