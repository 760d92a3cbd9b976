/* One seeded simulation, run under every setting that must not matter. */
#include "tests/support/game_db.h"

#include <math.h>
#include <stdlib.h>

#ifdef ORR_SANITIZED
enum { TICKS = 40 };
#else
enum { TICKS = 120 };
#endif

enum { ENTITIES = 5000, SIDE = 120, LONG_TICKS = 1000, MINUTE_TICKS = 1800 };

typedef struct setting {
    uint32_t workers;
    uint32_t vector_path;
    int rate; /* Frames a second. */
    bool reopens;
} setting;

typedef struct simulation {
    uint64_t seed;
    size_t entities; /* Spawns keep up this many. */
    orr_db *db;
    uint64_t *hashes; /* At the start of each tick. */
    uint64_t skips;
    uint64_t most_links;
} simulation;

/* Systems keep no state, so their luck comes from the seed, the tick and the entity. */
static test_rng luck(const simulation *run, orr_entity entity, uint64_t purpose)
{
    test_rng rng = {run->seed ^ orr_current_tick(run->db) << 8 ^ purpose};
    rng.state = test_random(&rng) ^ entity;
    return rng;
}

static void integrate(orr_batch *batch, void *context)
{
    (void)context;
    Position *positions = orr_batch_write(batch, 0);
    float(*speeds)[3] = orr_batch_write(batch, 1);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        for (int axis = 0; axis < 2; axis++) {
            float *at = &positions[row].at[axis];
            *at += speeds[row][axis] * orr_batch_dt(batch);
            speeds[row][axis] *= *at < 0 || *at > SIDE ? -1.0F : 1.0F;
        }
    }
}

static void record_spawn(orr_commands *commands, test_rng *rng)
{
    const Position position = {
        {(float)test_between(rng, 0, SIDE), (float)test_between(rng, 0, SIDE), 0}, 1};
    const float speed[3] = {(float)test_between(rng, -9, 9), (float)test_between(rng, -9, 9), 0};
    orr_entity mover, turret;
    EXPECT_OK(orr_commands_spawn(commands, MOVER, &mover));
    EXPECT_OK(orr_commands_set(commands, mover, POSITION, &position, sizeof position));
    EXPECT_OK(orr_commands_set(commands, mover, VELOCITY, speed, sizeof speed));
    if (test_below(rng, 2)) {
        const orr_transform mount = {{1, 0, 0}, 1.5F, {0, 0, speed[0], speed[1]}};
        EXPECT_OK(orr_commands_add(commands, mover, ORR_LOCAL_TRANSFORM, NULL, 0));
        EXPECT_OK(orr_commands_spawn(commands, VEHICLE, &turret));
        EXPECT_OK(orr_commands_set(commands, turret, ORR_LOCAL_TRANSFORM, &mount, sizeof mount));
        EXPECT_OK(orr_commands_reparent(commands, turret, mover, 0));
        EXPECT_OK(orr_commands_add(commands, turret, TARGET, &mover, sizeof mover));
    }
}

/* Takes health from one and, by a search, gives it to another. A few turn back at the end. */
static orr_status rob(void *context, orr_txn *txn)
{
    test_rng rng = *(test_rng *)context;
    const double spot[3] = {test_between(&rng, 0, SIDE), test_between(&rng, 0, SIDE), 0};
    orr_entity pair[2], witness;
    double distances[2];
    orr_results found =
        ORR_INIT(orr_results, .entities = pair, .distances = distances, .capacity = 2);
    EXPECT_OK(orr_search_nearest(txn, POSITION, spot, 2, INFINITY, NULL, &found));
    for (size_t at = 0; at < found.count; at++) {
        int32_t health;
        EXPECT_OK(orr_get(txn, pair[at], HEALTH, &health, sizeof health));
        health += at == 0 ? -7 : 7;
        EXPECT_OK(orr_set(txn, pair[at], HEALTH, &health, sizeof health));
    }
    EXPECT_OK(orr_spawn(txn, PLAYER, &witness));
    EXPECT_OK(
        orr_set(txn, witness, ACCOUNT, &(int32_t){(int32_t)test_below(&rng, 20)}, sizeof(int32_t)));
    if (test_below(&rng, 4) > 0) {
        EXPECT_OK(orr_reparent(txn, witness, pair[0], 0));
    } else {
        EXPECT_OK(orr_destroy(txn, witness, 0));
    }
    return test_below(&rng, 8) == 0 ? ORR_USER : ORR_OK;
}

/* Many of these collide with another chunk's, so the order of playback decides the outcome. */
static void record_deed(orr_batch *batch, test_rng *rng, orr_entity self, orr_entity other)
{
    orr_commands *commands = orr_batch_commands(batch);
    const int32_t *health = orr_batch_read_id(batch, 1, other);
    const int32_t left = *health - (int32_t)test_below(rng, 30);
    switch (test_below(rng, 10)) {
    case 0:
    case 1:
        EXPECT_OK(
            orr_commands_destroy(commands, other, test_below(rng, 8) ? ORR_KEEP_CHILDREN : 0));
        record_spawn(commands, rng);
        break;
    case 2:
        EXPECT_OK(orr_commands_reparent(commands, other, self, ORR_KEEP_WORLD));
        break;
    case 3:
        EXPECT_OK(orr_commands_reparent(commands, self, ORR_NONE, 0));
        break;
    case 4:
        EXPECT_OK(orr_commands_add(commands, other, FROZEN, NULL, 0));
        EXPECT_OK(orr_commands_remove(commands, self, FROZEN));
        break;
    case 5:
        EXPECT_OK(orr_commands_transact(commands, rob, rng, sizeof *rng));
        break;
    case 6:
        EXPECT_OK(orr_commands_add(commands, other, ACCOUNT, &left, sizeof left));
        break;
    default:
        orr_commands_sort_key(commands, test_below(rng, 3));
        EXPECT_OK(orr_commands_set(commands, other, HEALTH, &left, sizeof left));
    }
}

static void fight(orr_batch *batch, void *context)
{
    const Position *positions = orr_batch_read(batch, 0);
    orr_entity near[2];
    double distances[2];
    orr_results found =
        ORR_INIT(orr_results, .entities = near, .distances = distances, .capacity = 2);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const orr_entity self = orr_batch_entities(batch)[row];
        const double here[3] = {positions[row].at[0], positions[row].at[1], 0};
        test_rng rng = luck(context, self, 1);
        if (test_below(&rng, 16) == 0) {
            EXPECT_OK(orr_search_nearest(orr_batch_txn(batch), POSITION, here, 2, INFINITY, NULL,
                                         &found));
            record_deed(batch, &rng, self, near[found.count - 1]);
        }
    }
}

static void carry(orr_batch *batch, void *context)
{
    (void)context;
    orr_transform *locals = orr_batch_write(batch, 0);
    const Position *positions = orr_batch_read(batch, 1);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        memcpy(locals[row].position, positions[row].at, sizeof positions[row].at);
        locals[row].rotation[2] += 0.01F;
    }
}

/* Feeds world matrices, and the tree that is placed by them, back into hashed values. */
static void aim(orr_batch *batch, void *context)
{
    orr_transform *locals = orr_batch_write(batch, 0);
    const orr_matrix *matrices = orr_batch_read(batch, 1);
    const orr_filter first = ORR_INIT(orr_filter, .limit = 3, .flags = ORR_ID_ORDER);
    orr_results found = ORR_INIT(orr_results);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const float *m = matrices[row].m;
        const double muzzle[3] = {m[12] + 3 * m[0], m[13] + 3 * m[1], 0};
        const double ahead[3] = {m[0], m[1], 0};
        test_rng rng = luck(context, orr_batch_entities(batch)[row], 2);
        locals[row].rotation[3] += m[1] / 64;
        if (test_below(&rng, 16) == 0) {
            orr_txn *txn = orr_batch_txn(batch);
            EXPECT_OK(test_below(&rng, 2)
                          ? orr_search_radius(txn, HULL, muzzle, 5, &first, &found)
                          : orr_search_ray(txn, HULL, muzzle, ahead, 9, NULL, &found));
            if (found.count > 0) {
                EXPECT_OK(orr_commands_destroy(orr_batch_commands(batch), found.entities[0], 0));
            }
        }
    }
    orr_results_free(&found);
}

static orr_status begin_tick(orr_db *db, double dt, void *context)
{
    (void)dt;
    simulation *run = context;
    const orr_stats stats = test_stats(db);
    test_rng rng = luck(run, ORR_NONE, 3);
    orr_commands *commands;
    run->hashes[stats.tick] = test_hash(db);
    run->most_links = stats.parent_links > run->most_links ? stats.parent_links : run->most_links;
    EXPECT_OK(orr_commands_begin(db, &commands));
    for (size_t count = stats.entities; count < run->entities; count++) {
        record_spawn(commands, &rng);
    }
    return orr_commands_play(commands, NULL);
}

static void count_skip(void *context, const orr_skip *skip)
{
    (void)skip;
    ((simulation *)context)->skips++;
}

static void open_simulation(simulation *run, const setting *how)
{
    const orr_system_desc *systems[] = {
        SYSTEM("begin", .serial = begin_tick, .context = run, .before = "aim carry fight move"),
        SYSTEM("move", .chunk = integrate,
               TERMS({POSITION, ORR_WRITE}, {VELOCITY, ORR_WRITE}, {FROZEN, ORR_WITHOUT})),
        SYSTEM("fight", .chunk = fight, .context = run,
               TERMS({POSITION, ORR_READ}, {HEALTH, ORR_BY_ID})),
        SYSTEM("carry", .chunk = carry, .after = "move",
               TERMS({ORR_LOCAL_TRANSFORM, ORR_WRITE}, {POSITION, ORR_READ},
                     {ORR_PARENT, ORR_WITHOUT})),
        SYSTEM("aim", .chunk = aim, .context = run,
               TERMS({ORR_LOCAL_TRANSFORM, ORR_WRITE}, {ORR_LOCAL_TO_WORLD, ORR_READ},
                     {HULL, ORR_READ}))};
    run->db = game_open(how->reopens ? test_path("db") : NULL,
                        &ORR_INIT(orr_options, .workers = how->workers,
                                  .vector_path = how->vector_path, .max_lag = 1000));
    EXPECT_OK(orr_on_skip(run->db, count_skip, run));
    for (size_t at = 0; at < LENGTH(systems); at++) {
        EXPECT_OK(orr_system_add(run->db, systems[(at + how->workers) % LENGTH(systems)]));
    }
}

static simulation simulate(const setting *how, size_t entities, size_t ticks)
{
    simulation run = {.seed = test_rng_start(0).state, .entities = entities};
    run.hashes = calloc(ticks + 1, sizeof *run.hashes);
    open_simulation(&run, how);
    for (bool reopens = how->reopens; orr_current_tick(run.db) < ticks;) {
        EXPECT_OK(orr_frame(run.db, 1.0 / how->rate, NULL));
        if (reopens && orr_current_tick(run.db) == ticks / 2) {
            game_close(run.db);
            open_simulation(&run, how);
            reopens = false;
        }
    }
    run.hashes[ticks] = test_hash(run.db);
    game_close(run.db);
    test_remove(test_path("db"));
    return run;
}

static bool can_run(uint32_t vector_path)
{
    orr_db *db;
    const orr_status status =
        orr_open(NULL, &ORR_INIT(orr_options, .vector_path = vector_path), &db);
    EXPECT(status == ORR_OK || status == ORR_UNSUPPORTED);
    EXPECT_OK(orr_close(db));
    return status == ORR_OK;
}

/* Compares each setting with the first. */
static void expect_all_alike(const setting *settings, size_t count, size_t entities, size_t ticks)
{
    const simulation first = simulate(&settings[0], entities, ticks);
    EXPECT(first.skips > 0 && first.most_links > 0);
    for (size_t tick = 1; tick <= ticks; tick++) {
        EXPECT(first.hashes[tick] != first.hashes[tick - 1]);
    }
    for (size_t at = 1; at < count; at++) {
        if (!can_run(settings[at].vector_path)) {
            continue;
        }
        const simulation other = simulate(&settings[at], entities, ticks);
        for (size_t tick = 0; tick <= ticks; tick++) {
            EXPECT_MSG(other.hashes[tick] == first.hashes[tick], "setting %zu differs at tick %zu",
                       at, tick);
        }
        EXPECT_EQ(other.skips, first.skips);
        free(other.hashes);
    }
    free(first.hashes);
}

START_TEST(every_tick_has_one_hash_whatever_the_workers_vectors_frames_and_reopening)
{
    static const setting settings[] = {{1, ORR_VECTOR_PORTABLE, 30, false},
                                       {2, ORR_VECTOR_AVX2, 60, false},
                                       {8, ORR_VECTOR_AVX512, 144, false},
                                       {8, ORR_VECTOR_PORTABLE, 60, true},
                                       {2, ORR_VECTOR_BEST, 144, true}};
    expect_all_alike(settings, LENGTH(settings), ENTITIES, test_scale(TICKS));
}
END_TEST

START_TEST(a_thousand_ticks_have_the_same_hashes_on_1_2_and_8_workers)
{
    static const setting settings[] = {{1, 0, 30, false}, {2, 0, 30, false}, {8, 0, 30, true}};
    expect_all_alike(settings, LENGTH(settings), 100, test_scale(LONG_TICKS));
}
END_TEST

START_TEST(a_minute_has_the_same_hashes_at_30_60_and_144_frames_a_second)
{
    static const setting settings[] = {{1, 0, 30, false}, {1, 0, 60, false}, {1, 0, 144, false}};
    expect_all_alike(settings, LENGTH(settings), 60, MINUTE_TICKS);
}
END_TEST

void test_register(void)
{
    test_add(every_tick_has_one_hash_whatever_the_workers_vectors_frames_and_reopening);
    test_add(a_thousand_ticks_have_the_same_hashes_on_1_2_and_8_workers);
    test_add(a_minute_has_the_same_hashes_at_30_60_and_144_frames_a_second);
}
