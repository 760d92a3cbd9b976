/* server FOLDER ENTITIES MOVERS: a world of towns, ticking at 30 Hz on one worker, for the explorer
 * to look at. For each line of its input it prints the mean seconds of the ticks since the last
 * line. It stops at the input's end. */
#include <math.h>
#include <orrery/orrery.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { TOWNS = 40, SIDE = 20000, TICKS_A_SECOND = 30 };

typedef struct Position {
    float at[2];
} Position;

typedef struct Velocity {
    float along[2];
} Velocity;

typedef struct Team {
    uint8_t number;
} Team;

static const orr_field_desc position_fields[] = {
    ORR_FIELD(Position, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1)};
static const orr_field_desc velocity_fields[] = {ORR_FIELD(Velocity, along, ORR_VEC2F)};
static const orr_field_desc team_fields[] = {ORR_FIELD(Team, number, ORR_U8)};
static orr_component position, velocity, team;
static orr_archetype mover, stayer;

static void must(orr_status status)
{
    if (status != ORR_OK) {
        fprintf(stderr, "server: %s\n", orr_error_message());
        _Exit(1);
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* From 0 up to 1. */
static double next_share(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (double)(*seed >> 11) * 0x1p-53;
}

/* The first town is in the middle, and a fifth of the entities are between the towns. */
static void spawn_all(orr_db *db, size_t entities, size_t movers)
{
    uint64_t seed = 1;
    double towns[TOWNS][2] = {{0}};
    orr_txn *txn;
    for (size_t at = 1; at < TOWNS; at++) {
        towns[at][0] = (next_share(&seed) - 0.5) * 0.8 * SIDE;
        towns[at][1] = (next_share(&seed) - 0.5) * 0.8 * SIDE;
    }
    must(orr_txn_begin(db, NULL, &txn));
    for (size_t at = 0; at < entities; at++) {
        const double *town = towns[at / 5 % TOWNS];
        const double angle = next_share(&seed) * 2 * M_PI,
                     out = sqrt(-log(1 - next_share(&seed))) * SIDE / 40;
        const double x =
            at % 5 == 0 ? (next_share(&seed) - 0.5) * SIDE : town[0] + out * cos(angle);
        const double y =
            at % 5 == 0 ? (next_share(&seed) - 0.5) * SIDE : town[1] + out * sin(angle);
        const orr_values columns[] = {
            {position, sizeof(Position), &(Position){{(float)x, (float)y}}},
            {team, sizeof(Team), &(Team){(uint8_t)(at / 5 % 4)}},
            {velocity, sizeof(Velocity),
             &(Velocity){{(float)(-3 * sin(angle)), (float)(3 * cos(angle))}}}};
        must(orr_spawn_many(txn, at < movers ? mover : stayer, 1, columns, at < movers ? 3 : 2,
                            NULL));
    }
    must(orr_txn_commit(txn, NULL));
}

static void move(orr_batch *batch, void *context)
{
    (void)context;
    Position *positions = orr_batch_write(batch, 0);
    const Velocity *velocities = orr_batch_read(batch, 1);
    const float dt = orr_batch_dt(batch);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        positions[row].at[0] += velocities[row].along[0] * dt;
        positions[row].at[1] += velocities[row].along[1] * dt;
    }
}

static void run(orr_db *db)
{
    double busy = 0, ticks = 0;
    for (char letter = '\n';;) {
        const double start = now();
        must(orr_frame(db, 1.0 / TICKS_A_SECOND, NULL));
        const double took = now() - start;
        busy += took;
        ticks++;
        const int spare = (int)fmax(1000 * (1.0 / TICKS_A_SECOND - took), 0);
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, spare) > 0) {
            if (read(STDIN_FILENO, &letter, 1) != 1) {
                return;
            }
            printf("%.9f\n", busy / ticks);
            fflush(stdout);
            busy = ticks = 0;
        }
    }
}

int main(int count, char **words)
{
    if (count != 4) {
        fputs("usage: server FOLDER ENTITIES MOVERS\n", stderr);
        return 2;
    }
    orr_db *db;
    const orr_component_desc components[] = {
        ORR_COMPONENT(Position, position_fields, .storage = ORR_SINGLE_VERSION, .id = &position),
        ORR_COMPONENT(Velocity, velocity_fields, .id = &velocity),
        ORR_COMPONENT(Team, team_fields, .id = &team)};
    const orr_archetype_desc archetypes[] = {
        ORR_ARCHETYPE("Mover", &mover, "Position", "Team", "Velocity"),
        ORR_ARCHETYPE("Stayer", &stayer, "Position", "Team")};
    must(orr_open(words[1],
                  &ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE, .workers = 1, .max_lag = 8),
                  &db));
    must(orr_register(db, &ORR_INIT(orr_schema_desc, .components = components, .component_count = 3,
                                    .archetypes = archetypes, .archetype_count = 2)));
    if (orr_current_tick(db) == 0) {
        spawn_all(db, strtoul(words[2], NULL, 10), strtoul(words[3], NULL, 10));
    }
    const orr_term terms[] = {{position, ORR_WRITE}, {velocity, ORR_READ}};
    must(orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "move", .chunk = move,
                                      .terms = terms, .term_count = 2)));
    run(db);
    must(orr_close(db));
    return 0;
}
