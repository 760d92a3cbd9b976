/* The tick: the clients' input, then movement, firing and the flight of shots. */
#include "zone.h"

#include <math.h>

enum { GUN_RANGE = 15, SHOT_SPEED = 60 };

static void move(orr_batch *batch, void *context)
{
    (void)context;
    orr_transform *poses = orr_batch_write(batch, 0);
    Motion *motions = orr_batch_write(batch, 1);
    const float dt = orr_batch_dt(batch);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        for (int axis = 0; axis < 2; axis++) {
            float *at = &poses[row].position[axis], *speed = &motions[row].velocity[axis];
            if (fabsf(*at) > HALF_SIDE) {
                *speed = copysignf(*speed, -*at);
            }
            *at += *speed * dt;
        }
    }
}

/* Records a shot at the nearest other player, if one is in range. */
static orr_status shoot(const zone *world, orr_batch *batch, orr_entity shooter,
                        const orr_matrix *pose)
{
    Shot shot = {shooter, {pose->m[12], pose->m[13]}, .life = (float)GUN_RANGE / SHOT_SPEED};
    orr_entity target, placeholder;
    double distance;
    orr_results found =
        ORR_INIT(orr_results, .entities = &target, .distances = &distance, .capacity = 1);
    const orr_filter others = ORR_INIT(orr_filter, .categories = PLAYER, .ignore = shooter);
    /* A search from there would be refused, and one lost player should not stop the zone. */
    if (!isfinite(shot.at[0] + shot.at[1])) {
        return ORR_OK;
    }
    TRY(orr_search_nearest(orr_batch_txn(batch), world->body, shot.at, 1, GUN_RANGE, &others,
                           &found));
    if (found.count == 0 || distance == 0) {
        return ORR_OK;
    }
    const orr_matrix *mark = orr_batch_read_id(batch, 2, target);
    const double x = mark->m[12] - shot.at[0], y = mark->m[13] - shot.at[1];
    shot.direction[0] = x / hypot(x, y);
    shot.direction[1] = y / hypot(x, y);
    orr_commands *commands = orr_batch_commands(batch);
    TRY(orr_commands_spawn(commands, world->shots, &placeholder));
    return orr_commands_set(commands, placeholder, world->shot, &shot, sizeof shot);
}

static void fire(orr_batch *batch, void *context)
{
    Fighter *fighters = orr_batch_write(batch, 0);
    const orr_matrix *poses = orr_batch_read(batch, 1);
    const orr_entity *entities = orr_batch_entities(batch);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        fighters[row].reload -= orr_batch_dt(batch);
        if (fighters[row].reload <= 0) {
            fighters[row].reload = 0.3f + (float)(zone_random(entities[row], 2) % 50) / 100;
            orr_batch_fail(batch, shoot(context, batch, entities[row], &poses[row]));
        }
    }
}

/* A ray over the whole of the step, so that a fast shot cannot pass through a thin target. */
static orr_status advance(zone *world, orr_batch *batch, Shot *shot)
{
    const double step = SHOT_SPEED * (double)orr_batch_dt(batch);
    orr_entity struck;
    double distance;
    orr_results found =
        ORR_INIT(orr_results, .entities = &struck, .distances = &distance, .capacity = 1);
    const orr_filter first =
        ORR_INIT(orr_filter, .categories = PLAYER, .limit = 1, .ignore = shot->shooter);
    TRY(orr_search_ray(orr_batch_txn(batch), world->body, shot->at, shot->direction, step, &first,
                       &found));
    shot->at[0] += shot->direction[0] * step;
    shot->at[1] += shot->direction[1] * step;
    shot->life -= orr_batch_dt(batch);
    if (found.count == 0) {
        return ORR_OK;
    }
    /* A system that writes by id gets its chunks one at a time, so neither sum can race. */
    ((Fighter *)orr_batch_write_id(batch, 1, struck))->wounds++;
    world->hits++;
    shot->life = 0;
    return zone_record_bounty(world, orr_batch_commands(batch), struck, shot->shooter);
}

static void fly(orr_batch *batch, void *context)
{
    Shot *shots = orr_batch_write(batch, 0);
    const orr_entity *entities = orr_batch_entities(batch);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        orr_batch_fail(batch, shots[row].life > 0 ? advance(context, batch, &shots[row])
                                                  : orr_commands_destroy(orr_batch_commands(batch),
                                                                         entities[row], 0));
    }
}

orr_status zone_add_systems(zone *world)
{
    /* A rider has a Parent, and is moved by the vehicle alone. */
    const orr_term movers[] = {
        {ORR_LOCAL_TRANSFORM, ORR_WRITE}, {world->motion, ORR_WRITE}, {ORR_PARENT, ORR_WITHOUT}};
    const orr_term guns[] = {{world->fighter, ORR_WRITE},
                             {ORR_LOCAL_TO_WORLD, ORR_READ},
                             {ORR_LOCAL_TO_WORLD, ORR_BY_ID},
                             {world->body, ORR_READ}};
    const orr_term shots[] = {{world->shot, ORR_WRITE},
                              {world->fighter, ORR_BY_ID | ORR_WRITE},
                              {world->body, ORR_BY_ID}};
    const orr_system_desc systems[] = {
        ORR_INIT(orr_system_desc, .name = "clients", .serial = zone_serve_clients,
                 .context = world),
        ORR_INIT(orr_system_desc, .name = "move", .after = "clients", .chunk = move,
                 .terms = movers, .term_count = COUNT_OF(movers)),
        ORR_INIT(orr_system_desc, .name = "fire", .after = "clients", .chunk = fire, .terms = guns,
                 .term_count = COUNT_OF(guns), .context = world),
        ORR_INIT(orr_system_desc, .name = "fly", .after = "fire", .chunk = fly, .terms = shots,
                 .term_count = COUNT_OF(shots), .context = world),
    };
    for (size_t at = 0; at < COUNT_OF(systems); at++) {
        TRY(orr_system_add(world->db, &systems[at]));
    }
    return ORR_OK;
}
