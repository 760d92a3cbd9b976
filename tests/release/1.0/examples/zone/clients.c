/* The clients: logging in, seeing, steering, mounting and dismounting. */
#include "zone.h"

#include <math.h>
#include <string.h>

enum { WALKING_SPEED = 4, DRIVING_SPEED = 12, REACH = 8, TICKS_BETWEEN_INPUTS = 16 };

/* What a transaction's body is given, and what it did. It may run again, so it counts nothing. */
typedef struct request {
    const zone *world;
    const char *name;
    orr_entity player;
    enum { NOTHING, SIGNED_UP, MOUNTED, DISMOUNTED } outcome;
} request;

static orr_status spawn_body(const zone *world, orr_txn *txn, orr_archetype archetype, Body body,
                             orr_entity *entity)
{
    TRY(orr_spawn(txn, archetype, entity));
    const float x = (float)(zone_random(*entity, 0) % (2 * HALF_SIDE)) - HALF_SIDE;
    const float y = (float)(zone_random(*entity, 1) % (2 * HALF_SIDE)) - HALF_SIDE;
    const orr_transform pose = ORR_TRANSFORM_AT(x, y, 0);
    TRY(orr_set(txn, *entity, ORR_LOCAL_TRANSFORM, &pose, sizeof pose));
    return orr_set(txn, *entity, world->body, &body, sizeof body);
}

static orr_status park_vehicles(void *context, orr_txn *txn)
{
    const zone *world = context;
    orr_results parked = ORR_INIT(orr_results);
    const orr_filter filter = ORR_INIT(orr_filter, .categories = VEHICLE, .flags = ORR_COUNT_ONLY);
    TRY(orr_search_radius(txn, world->body, (double[]){0, 0}, 4 * HALF_SIDE, &filter, &parked));
    for (size_t count = parked.total; count < VEHICLES; count++) {
        orr_entity vehicle;
        TRY(spawn_body(world, txn, world->vehicles, (Body){{0, 0, 2}, VEHICLE}, &vehicle));
    }
    return ORR_OK;
}

static orr_status log_in(void *context, orr_txn *txn)
{
    request *login = context;
    const zone *world = login->world;
    TRY(orr_find(txn, world->account, "name", login->name, strlen(login->name), &login->player));
    login->outcome = login->player == ORR_NONE ? SIGNED_UP : NOTHING;
    if (login->outcome == NOTHING) {
        return ORR_OK;
    }
    Account account = {.gold = STARTING_GOLD};
    snprintf(account.name, sizeof account.name, "%s", login->name);
    TRY(spawn_body(world, txn, world->players, (Body){{0, 0, 0.5f}, PLAYER}, &login->player));
    return orr_set(txn, login->player, world->account, &account, sizeof account);
}

orr_status zone_admit(zone *world)
{
    const orr_txn_options async = ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC);
    TRY(orr_transact(world->db, &async, park_vehicles, world, NULL));
    for (int at = 0; at < CLIENTS; at++) {
        char name[24];
        snprintf(name, sizeof name, "player%d", at);
        request login = {.world = world, .name = name};
        TRY(orr_transact(world->db, &async, log_in, &login, NULL));
        world->new_accounts += login.outcome == SIGNED_UP;
        world->clients[at].player = login.player;
        /* The gap between the radii keeps an entity at the edge from flickering in and out. */
        TRY(orr_observer_create(world->db,
                                &ORR_INIT(orr_observer_desc, .component = world->body,
                                          .follow = login.player, .enter_radius = 20,
                                          .leave_radius = 24),
                                &world->clients[at].view));
    }
    return orr_wait_durable(world->db, ORR_EVERYTHING); /* One wait for all of the logins. */
}

static orr_status steer(const zone *world, orr_txn *txn, orr_entity entity, float speed)
{
    const float angle = (float)(zone_random(entity, orr_current_tick(world->db)) % 628) / 100;
    const Motion motion = {{speed * cosf(angle), speed * sinf(angle)}};
    return orr_set(txn, entity, world->motion, &motion, sizeof motion);
}

/* Gives the nearest vehicle if it is in reach and has no rider, and otherwise ORR_NONE. One thread
 * does all mounting: two transactions that each gave a vehicle a child would not conflict. */
static orr_status find_ride(const zone *world, orr_txn *txn, orr_entity player, orr_entity *vehicle)
{
    orr_matrix pose;
    double distance;
    orr_results found =
        ORR_INIT(orr_results, .entities = vehicle, .distances = &distance, .capacity = 1);
    TRY(orr_world_pose(txn, player, &pose));
    TRY(orr_search_nearest(txn, world->body, (double[]){pose.m[12], pose.m[13]}, 1, REACH,
                           &ORR_INIT(orr_filter, .categories = VEHICLE), &found));
    orr_results riders = ORR_INIT(orr_results);
    const orr_status status = found.count > 0 ? orr_children_of(txn, *vehicle, &riders) : ORR_OK;
    if (found.count == 0 || riders.count > 0) {
        *vehicle = ORR_NONE;
    }
    orr_results_free(&riders);
    return status;
}

static orr_status apply_input(void *context, orr_txn *txn)
{
    request *input = context;
    const zone *world = input->world;
    orr_entity vehicle;
    TRY(orr_parent_of(txn, input->player, &vehicle));
    if (vehicle != ORR_NONE) {
        input->outcome = DISMOUNTED;
        TRY(steer(world, txn, vehicle, 0));
        return orr_reparent(txn, input->player, ORR_NONE, ORR_KEEP_WORLD);
    }
    TRY(find_ride(world, txn, input->player, &vehicle));
    if (vehicle == ORR_NONE) {
        input->outcome = NOTHING;
        return steer(world, txn, input->player, WALKING_SPEED);
    }
    input->outcome = MOUNTED;
    const orr_transform seat = ORR_TRANSFORM_AT(0, 1, 0);
    TRY(orr_reparent(txn, input->player, vehicle, 0));
    TRY(orr_set(txn, input->player, ORR_LOCAL_TRANSFORM, &seat, sizeof seat));
    return steer(world, txn, vehicle, DRIVING_SPEED);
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
    /* By default a commit waits for the disk, which a tick has no time for. */
    const orr_txn_options async = ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC);
    for (size_t at = 0; at < CLIENTS; at++) {
        TRY(send_view(&world->clients[at]));
        if ((orr_current_tick(db) + at) % TICKS_BETWEEN_INPUTS == 0) {
            request input = {.world = world, .player = world->clients[at].player};
            TRY(orr_transact(db, &async, apply_input, &input, NULL));
            world->mounts += input.outcome == MOUNTED;
            world->dismounts += input.outcome == DISMOUNTED;
        }
    }
    return ORR_OK;
}
