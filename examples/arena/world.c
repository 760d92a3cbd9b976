#include "world.h"

#include <math.h>

enum { SPEED = 7, FULL_HEALTH = 100, DAMAGE = 20, FULL_GUN = 8 };

/* A shot that is older than a second is refused. A fighter who comes back to life somewhere else
 * teleports. */
enum { KEPT_TICKS = TICKS_A_SECOND, TELEPORT_DISTANCE = 2 };

typedef struct Motion {
    float velocity[2];
} Motion;

static const orr_field_desc body_fields[] = {
    ORR_FIELD(Body, circle, ORR_SPHERE2F, .spatial = ORR_SPATIAL_DYNAMIC),
};
static const orr_field_desc fighter_fields[] = {
    ORR_FIELD(Fighter, health, ORR_I32),
    ORR_FIELD(Fighter, kills, ORR_U32),
    ORR_FIELD(Fighter, ammunition, ORR_U32),
    ORR_FIELD(Fighter, loaded_at, ORR_U64),
};
static const orr_field_desc motion_fields[] = {ORR_FIELD(Motion, velocity, ORR_VEC2F)};

/* Motion has no rule, so it stays on the server. */
static const orr_send_rule send_rules[] = {
    ORR_SEND("Body", .step = BODY_STEP),
    ORR_SEND("Crate"),
    ORR_SEND("Fighter"),
    ORR_SEND("Fighter", .field = "ammunition", .to = ORR_SEND_OWNER),
    ORR_SEND("Fighter", .field = "loaded_at", .to = ORR_SEND_NOBODY),
};

static void register_schema(world *arena)
{
    const orr_component_desc components[] = {
        ORR_COMPONENT(Body, body_fields, .storage = ORR_SINGLE_VERSION, .id = &arena->body),
        ORR_COMPONENT(Motion, motion_fields, .storage = ORR_TRANSIENT, .id = &arena->motion),
        ORR_COMPONENT(Fighter, fighter_fields, .id = &arena->fighter),
        ORR_TAG("Crate", .id = &arena->crate),
    };
    const orr_archetype_desc archetypes[] = {
        ORR_ARCHETYPE("Fighters", &arena->fighters, "Body", "Motion", "Fighter"),
        ORR_ARCHETYPE("Crates", &arena->crates, "Body", "Crate"),
    };
    must(orr_register(arena->db,
                      &ORR_INIT(orr_schema_desc, .components = components,
                                .component_count = COUNT_OF(components), .archetypes = archetypes,
                                .archetype_count = COUNT_OF(archetypes), .send_rules = send_rules,
                                .send_rule_count = COUNT_OF(send_rules))));
}

static void move(orr_batch *batch, void *context)
{
    const world *arena = context;
    Body *bodies = orr_batch_write(batch, 0);
    const Motion *motions = orr_batch_read(batch, 1);
    const float dt = orr_batch_dt(batch);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        for (size_t axis = 0; axis < 2; axis++) {
            const float next = bodies[row].circle[axis] + motions[row].velocity[axis] * dt;
            bodies[row].circle[axis] = fminf(fmaxf(next, 0), arena->side);
        }
    }
}

static void put_anywhere(world *arena, orr_txn *txn, orr_entity entity)
{
    Body body = {{0, 0, 0.5F}};
    body.circle[0] = arena->side * random_unit(&arena->random);
    body.circle[1] = arena->side * random_unit(&arena->random);
    must(orr_set(txn, entity, arena->body, &body, sizeof body));
}

static orr_entity spawn_anywhere(world *arena, orr_txn *txn, orr_archetype archetype)
{
    orr_entity entity;
    must(orr_spawn(txn, archetype, &entity));
    put_anywhere(arena, txn, entity);
    return entity;
}

void world_open(world *arena, size_t fighters, uint64_t seed)
{
    *arena = (world){
        .side = 20 + 10 * sqrtf((float)fighters), .random = seed, .found = ORR_INIT(orr_results)};
    must(orr_open(NULL, &ORR_INIT(orr_options, .fixed_step = 1.0 / TICKS_A_SECOND), &arena->db));
    register_schema(arena);
    must(orr_keep_past(arena->db, arena->body, KEPT_TICKS, TELEPORT_DISTANCE));
    const orr_term terms[] = {{arena->body, ORR_WRITE}, {arena->motion, ORR_READ}};
    must(orr_system_add(arena->db,
                        &ORR_INIT(orr_system_desc, .name = "move", .chunk = move, .context = arena,
                                  .terms = terms, .term_count = COUNT_OF(terms))));
    orr_txn *txn;
    must(orr_txn_begin(arena->db, NULL, &txn));
    for (size_t crate = 0; crate <= fighters / 2; crate++) {
        spawn_anywhere(arena, txn, arena->crates);
    }
    must(orr_txn_commit(txn, NULL));
}

void world_close(world *arena)
{
    orr_results_free(&arena->found);
    must(orr_close(arena->db));
}

orr_entity world_add_fighter(world *arena)
{
    const Fighter fresh = {.health = FULL_HEALTH, .ammunition = FULL_GUN};
    orr_txn *txn;
    must(orr_txn_begin(arena->db, NULL, &txn));
    const orr_entity fighter = spawn_anywhere(arena, txn, arena->fighters);
    must(orr_set(txn, fighter, arena->fighter, &fresh, sizeof fresh));
    must(orr_txn_commit(txn, NULL));
    return fighter;
}

/* One fighter's part in a tick. */
typedef struct turn {
    world *arena;
    orr_txn *txn;
    orr_entity entity;
    Fighter fighter;
    double at[2];
} turn;

/* Who is first along the line as of a tick, or now if that is 0. */
static orr_entity first_hit(const turn *shooter, const double line[2], uint64_t as_of)
{
    world *arena = shooter->arena;
    const orr_filter filter =
        ORR_INIT(orr_filter, .as_of = as_of, .limit = 1, .ignore = shooter->entity,
                 .required = &arena->fighter, .required_count = 1);
    must(orr_search_ray(shooter->txn, arena->body, shooter->at, line, GUN_RANGE, &filter,
                        &arena->found));
    return arena->found.count > 0 ? arena->found.entities[0] : ORR_NONE;
}

/* Fighters are never destroyed here. If they were, a hit in the past could be ORR_NO_ENTITY now. */
static void wound(turn *shooter, orr_entity entity)
{
    world *arena = shooter->arena;
    Fighter victim;
    must(orr_get(shooter->txn, entity, arena->fighter, &victim, sizeof victim));
    victim.health -= DAMAGE;
    if (victim.health <= 0) {
        victim.health = FULL_HEALTH;
        put_anywhere(arena, shooter->txn, entity);
        shooter->fighter.kills++;
        arena->kills++;
    }
    must(orr_set(shooter->txn, entity, arena->fighter, &victim, sizeof victim));
}

/* The shot leaves from where the shooter is now, and meets the others where the shooter saw them.
 */
static void shoot(turn *shooter, const input *wish)
{
    world *arena = shooter->arena;
    const double line[2] = {wish->aim[0] - shooter->at[0], wish->aim[1] - shooter->at[1]};
    const uint64_t now = orr_current_tick(arena->db);
    if (shooter->fighter.ammunition == 0 || now < shooter->fighter.loaded_at ||
        !isnormal(hypot(line[0], line[1]))) {
        return;
    }
    uint64_t oldest, newest;
    must(orr_kept_ticks(arena->db, arena->body, &oldest, &newest));
    if (wish->seen_tick < oldest || wish->seen_tick > newest) {
        arena->late_shots++;
        return;
    }
    shooter->fighter.ammunition--;
    shooter->fighter.loaded_at = now + RELOAD_TICKS;
    const orr_entity victim = first_hit(shooter, line, wish->seen_tick);
    arena->shots++;
    arena->hits += victim != ORR_NONE;
    arena->hits_without_rewind += first_hit(shooter, line, 0) != ORR_NONE; /* For the report. */
    if (victim != ORR_NONE) {
        wound(shooter, victim);
    }
}

static void take_crate(turn *taker)
{
    world *arena = taker->arena;
    const orr_filter crates = ORR_INIT(orr_filter, .required = &arena->crate, .required_count = 1);
    must(orr_search_nearest(taker->txn, arena->body, taker->at, 1, 1, &crates, &arena->found));
    if (arena->found.count > 0) {
        must(orr_destroy(taker->txn, arena->found.entities[0], 0));
        spawn_anywhere(arena, taker->txn, arena->crates);
        taker->fighter.ammunition = FULL_GUN;
        arena->crates_taken++;
    }
}

static Motion motion_along(const float direction[2])
{
    const float length = hypotf(direction[0], direction[1]);
    return isnormal(length)
               ? (Motion){{direction[0] / length * SPEED, direction[1] / length * SPEED}}
               : (Motion){{0, 0}};
}

void world_obey(world *arena, orr_txn *txn, orr_entity fighter, const input *wish)
{
    const Motion motion = motion_along(wish->run);
    must(orr_set(txn, fighter, arena->motion, &motion, sizeof motion));

    Body body;
    must(orr_get(txn, fighter, arena->body, &body, sizeof body));
    turn its = {arena, txn, fighter, .at = {body.circle[0], body.circle[1]}};
    must(orr_get(txn, fighter, arena->fighter, &its.fighter, sizeof its.fighter));
    if (wish->seen_tick != 0) {
        shoot(&its, wish);
    }
    if (its.fighter.ammunition == 0) {
        take_crate(&its);
    }
    must(orr_set(txn, fighter, arena->fighter, &its.fighter, sizeof its.fighter));
}
