/* What happens in the city at each tick. */
#include "city.h"

#include <math.h>

static const int32_t step_x[4] = {1, 0, -1, 0};
static const int32_t step_y[4] = {0, 1, 0, -1};

orr_transform route_pose(const Route *route)
{
    static const float half_sine[4] = {0, 0.70710678F, 1, 0.70710678F};
    static const float half_cosine[4] = {1, 0.70710678F, 0, -0.70710678F};
    const float x = (float)step_x[route->heading];
    const float y = (float)step_y[route->heading];
    return (orr_transform){
        .position = {(float)(route->junction[0] * BLOCK_SIDE) + x * route->progress +
                         y * route->lane,
                     (float)(route->junction[1] * BLOCK_SIDE) + y * route->progress -
                         x * route->lane},
        .scale = 1,
        .rotation = {0, 0, half_sine[route->heading], half_cosine[route->heading]}};
}

void route_turn(Route *route, uint32_t random)
{
    for (route->heading = random % 4;; route->heading = (route->heading + 1) % 4) {
        const int32_t x = route->junction[0] + step_x[route->heading];
        const int32_t y = route->junction[1] + step_y[route->heading];
        if (x >= 0 && x <= BLOCKS && y >= 0 && y <= BLOCKS) {
            return;
        }
    }
}

static void travel(orr_batch *batch, void *context)
{
    const city *town = context;
    const orr_entity *entities = orr_batch_entities(batch);
    Route *routes = orr_batch_write(batch, 0);
    orr_transform *poses = orr_batch_write(batch, 1);
    const float dt = orr_batch_dt(batch);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        Route *route = &routes[row];
        route->progress += route->speed * dt;
        if (route->progress >= BLOCK_SIDE) {
            route->progress -= BLOCK_SIDE;
            route->junction[0] += step_x[route->heading];
            route->junction[1] += step_y[route->heading];
            route_turn(route, city_random(entities[row], orr_current_tick(town->db)));
        }
        poses[row] = route_pose(route);
    }
}

enum { AIM_TURRET, AIM_MATRIX, AIM_BODY, AIM_BUILDING, AIM_TARGET };

/* The nearest person within range that no building hides, if there is one. */
static const orr_matrix *find_target(const city *town, orr_batch *batch, const double eye[2])
{
    orr_txn *txn = orr_batch_txn(batch);
    orr_entity people[4];
    double distances[4];
    orr_results near = ORR_INIT(orr_results, .entities = people, .distances = distances,
                                .capacity = COUNT_OF(people));
    /* A search from there would be refused, and one lost turret should not stop the city. */
    if (!isfinite(eye[0] + eye[1])) {
        return NULL;
    }
    orr_batch_fail(batch,
                   orr_search_nearest(txn, town->body, eye, COUNT_OF(people), 40,
                                      &ORR_INIT(orr_filter, .categories = WALKER | PLAYER), &near));
    const orr_filter any = ORR_INIT(orr_filter, .flags = ORR_ANY_HITS | ORR_COUNT_ONLY, .limit = 1);
    for (size_t at = 0; at < near.count; at++) {
        const orr_matrix *target = orr_batch_read_id(batch, AIM_TARGET, people[at]);
        const double line[2] = {target->m[12] - eye[0], target->m[13] - eye[1]};
        orr_results walls = ORR_INIT(orr_results);
        if (distances[at] == 0) {
            continue;
        }
        orr_batch_fail(batch, orr_search_ray(txn, town->building, eye, line,
                                             hypot(line[0], line[1]), &any, &walls));
        if (walls.total == 0) {
            return target;
        }
    }
    return NULL;
}

/* A bad value is skipped and any other failure to record fails the frame, so the statuses need no
 * check here. */
static void aim(orr_batch *batch, void *context)
{
    const city *town = context;
    Turret *turrets = orr_batch_write(batch, AIM_TURRET);
    const orr_matrix *matrices = orr_batch_read(batch, AIM_MATRIX);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        turrets[row].reload -= orr_batch_dt(batch);
        if (turrets[row].reload > 0) {
            continue;
        }
        const orr_matrix *target =
            find_target(town, batch, (double[]){matrices[row].m[12], matrices[row].m[13]});
        turrets[row].reload = 1 + (float)(orr_batch_entities(batch)[row] % 64) / 16;
        if (target != NULL) {
            orr_commands *commands = orr_batch_commands(batch);
            const Flare flare = {{target->m[12], target->m[13]}, 1.5F};
            orr_entity placeholder = ORR_NONE;
            orr_commands_spawn(commands, town->flares, &placeholder);
            orr_commands_set(commands, placeholder, town->flare, &flare, sizeof flare);
        }
    }
}

static void burn(orr_batch *batch, void *context)
{
    (void)context;
    Flare *flares = orr_batch_write(batch, 0);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        flares[row].life -= orr_batch_dt(batch);
        if (flares[row].life <= 0) {
            orr_commands_destroy(orr_batch_commands(batch), orr_batch_entities(batch)[row], 0);
        }
    }
}

/* A player gives a tenth of their gold to each other player who comes into view. */
static orr_status give(city *town, orr_txn *txn, orr_entity giver, orr_entity taker)
{
    Account from;
    Account to;
    if (giver == taker || orr_get(txn, taker, town->account, NULL, 0) != ORR_OK) {
        return ORR_OK;
    }
    TRY(orr_get(txn, giver, town->account, &from, sizeof from));
    TRY(orr_get(txn, taker, town->account, &to, sizeof to));
    to.gold += from.gold / 10;
    from.gold -= from.gold / 10;
    town->gifts++;
    TRY(orr_txn_note(txn, "gifts between players who met"));
    TRY(orr_set(txn, giver, town->account, &from, sizeof from));
    return orr_set(txn, taker, town->account, &to, sizeof to);
}

/* Nothing else writes accounts, so this is never run again after a conflict. */
static orr_status greet_all(void *context, orr_txn *txn)
{
    city *town = context;
    for (size_t player = 0; player < PLAYERS; player++) {
        orr_events seen = ORR_INIT(orr_events);
        TRY(orr_observer_poll(town->views[player], &seen));
        for (size_t at = 0; at < seen.count; at++) {
            if (seen.events[at].kind == ORR_ENTERED) {
                town->sightings++;
                TRY(give(town, txn, town->player_ids[player], seen.events[at].entity));
            }
        }
    }
    return ORR_OK;
}

static orr_status greet(orr_db *db, double dt, void *context)
{
    (void)dt;
    return orr_transact(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC), greet_all, context,
                        NULL);
}

orr_status city_add_systems(city *town)
{
    const orr_term travel_terms[] = {{town->route, ORR_WRITE}, {ORR_LOCAL_TRANSFORM, ORR_WRITE}};
    const orr_term aim_terms[] = {[AIM_TURRET] = {town->turret, ORR_WRITE},
                                  [AIM_MATRIX] = {ORR_LOCAL_TO_WORLD, ORR_READ},
                                  [AIM_BODY] = {town->body, ORR_BY_ID},
                                  [AIM_BUILDING] = {town->building, ORR_BY_ID},
                                  [AIM_TARGET] = {ORR_LOCAL_TO_WORLD, ORR_BY_ID}};
    const orr_system_desc systems[] = {
        ORR_INIT(orr_system_desc, .name = "travel", .chunk = travel, .context = town,
                 .terms = travel_terms, .term_count = COUNT_OF(travel_terms)),
        ORR_INIT(orr_system_desc, .name = "aim", .chunk = aim, .context = town, .terms = aim_terms,
                 .term_count = COUNT_OF(aim_terms)),
        ORR_INIT(orr_system_desc, .name = "burn", .chunk = burn,
                 .terms = &(orr_term){town->flare, ORR_WRITE}, .term_count = 1),
        ORR_INIT(orr_system_desc, .name = "greet", .serial = greet, .context = town,
                 .after = "travel aim burn"),
    };
    for (size_t at = 0; at < COUNT_OF(systems); at++) {
        TRY(orr_system_add(town->db, &systems[at]));
    }
    return ORR_OK;
}
