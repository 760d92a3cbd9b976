/* boids: birds steer by their neighbours, which one join finds for all of them in each tick.
 *
 * It fails unless the join agrees with a plain double loop, the birds come to fly alike, and the
 * world is the same on one worker as on four. */
#include <inttypes.h>
#include <math.h>
#include <orrery/orrery.h>
#include <stdio.h>
#include <stdlib.h>

enum { BIRDS = 2000, TICKS = 150, TICKS_A_SECOND = 30, SKY = 200, SIGHT = 8, SPEED = 6 };

typedef struct Bird {
    float at[2];
    float heading[2]; /* Of unit length. */
    uint32_t neighbours;
} Bird;

static const orr_field_desc bird_fields[] = {
    ORR_FIELD(Bird, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 2),
    ORR_FIELD(Bird, heading, ORR_VEC2F), ORR_FIELD(Bird, neighbours, ORR_U32)};

typedef struct flock {
    orr_component bird;
    orr_query *query;
    orr_entity entities[BIRDS];
    double first_order; /* The mean cosine between the headings of neighbours. */
    double last_order;
} flock;

static void require(bool holds, const char *complaint)
{
    if (!holds) {
        fprintf(stderr, "boids: %s\n", complaint);
        _Exit(1);
    }
}

static void must(orr_status status)
{
    require(status == ORR_OK, orr_error_message());
}

static void turn(Bird *bird, const float pull[2], float dt)
{
    const float x = bird->heading[0] + pull[0] * dt;
    const float y = bird->heading[1] + pull[1] * dt;
    const float length = sqrtf(x * x + y * y);
    if (length > 0) {
        bird->heading[0] = x / length;
        bird->heading[1] = y / length;
    }
}

/* `others` are copies from before the join, so no bird sees another's new heading. */
static bool steer_some(orr_batch *batch, const orr_matches *matches, void *context)
{
    (void)context;
    Bird *birds = orr_batch_write(batch, 0);
    const Bird *others = matches->values;
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        Bird *bird = &birds[row];
        float pull[2] = {0, 0};
        bird->neighbours = matches->starts[row + 1] - matches->starts[row];
        for (uint32_t at = matches->starts[row]; at < matches->starts[row + 1]; at++) {
            const Bird *other = &others[matches->indexes[at]];
            const float to[2] = {other->at[0] - bird->at[0], other->at[1] - bird->at[1]};
            /* Toward those that are far, and away from those that are close. */
            const float liking = 0.1F - 2 / (0.1F + to[0] * to[0] + to[1] * to[1]);
            for (size_t axis = 0; axis < 2; axis++) {
                pull[axis] +=
                    (4 * other->heading[axis] + liking * to[axis]) / (float)bird->neighbours;
            }
        }
        turn(bird, pull, orr_batch_dt(batch));
    }
    return true;
}

/* A join spreads itself over the workers, so its system is a serial one. */
static orr_status steer(orr_db *db, double dt, void *context)
{
    (void)db;
    (void)dt;
    const flock *all = context;
    const orr_join_desc neighbours =
        ORR_INIT(orr_join_desc, .kind = ORR_JOIN_NEIGHBOURS, .component = all->bird,
                 .radius = SIGHT, .carried = all->bird);
    return orr_join(all->query, &neighbours, steer_some, NULL);
}

static void fly(orr_batch *batch, void *context)
{
    (void)context;
    Bird *birds = orr_batch_write(batch, 0);
    const float step = SPEED * orr_batch_dt(batch);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        birds[row].at[0] += birds[row].heading[0] * step;
        birds[row].at[1] += birds[row].heading[1] * step;
    }
}

/* In the first tick and the last, finds the neighbours again the slow way. */
static orr_status check(orr_db *db, double dt, void *context)
{
    (void)dt;
    flock *all = context;
    const uint64_t tick = orr_current_tick(db);
    if (tick != 0 && tick != TICKS - 1) {
        return ORR_OK;
    }
    static Bird birds[BIRDS];
    orr_txn *txn;
    must(orr_txn_begin(db, NULL, &txn));
    for (size_t at = 0; at < BIRDS; at++) {
        must(orr_get(txn, all->entities[at], all->bird, &birds[at], sizeof(Bird)));
    }
    orr_txn_rollback(txn);

    double cosines = 0;
    double pairs = 0;
    for (const Bird *bird = birds; bird < birds + BIRDS; bird++) {
        uint32_t neighbours = 0;
        for (const Bird *other = birds; other < birds + BIRDS; other++) {
            const double x = (double)other->at[0] - bird->at[0];
            const double y = (double)other->at[1] - bird->at[1];
            if (other != bird && sqrt(x * x + y * y) <= SIGHT) {
                neighbours++;
                cosines +=
                    bird->heading[0] * other->heading[0] + bird->heading[1] * other->heading[1];
            }
        }
        require(neighbours == bird->neighbours, "the join and the double loop disagree");
        pairs += neighbours;
    }
    *(tick == 0 ? &all->first_order : &all->last_order) = cosines / pairs;
    return ORR_OK;
}

/* From 0 to below 1. */
static float draw(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (float)(*state >> 40) * 0x1p-24F;
}

static void hatch(orr_db *db, flock *all)
{
    const orr_component_desc record =
        ORR_COMPONENT(Bird, bird_fields, .storage = ORR_SINGLE_VERSION, .id = &all->bird);
    must(orr_register(db, &ORR_INIT(orr_schema_desc, .components = &record, .component_count = 1)));
    uint64_t seed = 1;
    orr_txn *txn;
    must(orr_txn_begin(db, NULL, &txn));
    for (size_t at = 0; at < BIRDS; at++) {
        Bird bird = {0};
        bird.at[0] = SKY * draw(&seed);
        bird.at[1] = SKY * draw(&seed);
        const float angle = 6.2831853F * draw(&seed);
        bird.heading[0] = cosf(angle);
        bird.heading[1] = sinf(angle);
        must(orr_spawn(txn, 0, &all->entities[at]));
        must(orr_add(txn, all->entities[at], all->bird, &bird, sizeof bird));
    }
    must(orr_txn_commit(txn, NULL));
}

/* Gives the hash of the world at the end. */
static uint64_t simulate(uint32_t workers)
{
    orr_db *db;
    flock all = {0};
    const double step = 1.0 / TICKS_A_SECOND;
    must(orr_open(NULL, &ORR_INIT(orr_options, .workers = workers, .fixed_step = step), &db));
    hatch(db, &all);

    const orr_term birds = {all.bird, ORR_WRITE};
    must(orr_query_create(db, &ORR_INIT(orr_query_desc, .terms = &birds, .term_count = 1),
                          &all.query));
    /* A join matches by the positions of the last fence, and carries the current values. The two
     * are the same until the birds fly. */
    must(orr_system_add(
        db, &ORR_INIT(orr_system_desc, .name = "steer", .serial = steer, .context = &all)));
    must(orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "check", .serial = check,
                                      .context = &all, .after = "steer")));
    must(orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "fly", .chunk = fly, .terms = &birds,
                                      .term_count = 1, .after = "check")));
    while (orr_current_tick(db) < TICKS) {
        must(orr_frame(db, step, NULL));
    }

    uint64_t hash;
    must(orr_hash(db, &hash));
    must(orr_close(db));
    printf("workers %" PRIu32 ": order rose from %.2f to %.2f, and the hash is %016" PRIx64 "\n",
           workers, all.first_order, all.last_order, hash);
    require(all.first_order < 0.2 && all.last_order > 0.8, "the birds did not form flocks");
    return hash;
}

int main(void)
{
    const uint64_t alone = simulate(1);
    require(simulate(4) == alone, "the number of workers changed the world");
    return 0;
}
