/* The records that clients share, in a world that is never still. They have every length, are put
 * together from one fence or from several, and also serve clients that have missed packets. */
#include "tests/support/remote.h"

#include <math.h>

enum { MOVERS = 1100, KINDS = 5, PEERS = 2, ROUNDS = 230 };

typedef struct Flat {
    float at[2];
} Flat;

typedef struct Pair {
    float at[3], more;
} Pair;

/* A value of any kind. */
typedef struct Floats {
    float at[4];
} Floats;

static const char *const names[KINDS] = {"Flat", "Pair", "Solid", "Turn", "Wide"};
static const size_t sizes[KINDS] = {2, 4, 3, 4, 4};
static const double steps[KINDS] = {0x1p-4, 0x1p-6, 0x1p-7, 0x1p-9, 0x1p-16};
enum { PAIR = 1, TURN = 3 };

static struct {
    orr_db *db;
    test_rng rng;
    orr_component ids[KINDS];
    orr_entity movers[MOVERS];
    Floats values[MOVERS][KINDS];
    uint8_t habits[MOVERS]; /* A bit for each kind that it changes. */
} world;

static void build_world(orr_options options)
{
    static const orr_field_desc fields[KINDS][2] = {
        {ORR_FIELD(Flat, at, ORR_VEC2F)},
        {ORR_FIELD(Pair, at, ORR_VEC3F), ORR_FIELD(Pair, more, ORR_F32)},
        {ORR_FIELD(Pair, at, ORR_VEC3F)},
        {ORR_FIELD(Floats, at, ORR_QUATF)},
        {ORR_FIELD(Floats, at, ORR_F32, .count = 4)}};
    orr_component_desc components[KINDS];
    orr_send_rule rules[KINDS];
    orr_archetype mover;
    const orr_archetype_desc archetype =
        ORR_ARCHETYPE("Mover", &mover, "Flat", "Pair", "Solid", "Turn", "Wide");
    memset(&world, 0, sizeof world);
    world.rng = test_rng_start(0);
    for (size_t kind = 0; kind < KINDS; kind++) {
        components[kind] = ORR_INIT(orr_component_desc, .name = names[kind],
                                    .size = (uint32_t)(sizes[kind] * sizeof(float)),
                                    .fields = fields[kind], .field_count = kind == PAIR ? 2 : 1,
                                    .id = &world.ids[kind], .storage = ORR_SINGLE_VERSION);
        rules[kind] = (orr_send_rule)ORR_SEND(names[kind], .step = steps[kind]);
    }
    options.struct_size = sizeof options;
    EXPECT_OK(orr_open(NULL, &options, &world.db));
    EXPECT_OK(orr_register(world.db, &ORR_INIT(orr_schema_desc, .components = components,
                                               .component_count = KINDS, .archetypes = &archetype,
                                               .archetype_count = 1, .send_rules = rules,
                                               .send_rule_count = KINDS)));
    for (size_t at = 0; at < MOVERS; at++) {
        world.movers[at] = game_spawn(world.db, mover);
    }
}

static void change_value(size_t mover, size_t kind)
{
    float *at = world.values[mover][kind].at;
    const double speed = ldexp(steps[kind], (int)(mover % 13) - 1);
    /* Of the two fields of a pair, mostly both. */
    const size_t count = sizes[kind] - (kind == PAIR && test_below(&world.rng, 4) == 0);
    for (size_t axis = 0; axis < count; axis++) {
        at[axis] += (float)test_between(&world.rng, -speed, speed);
    }
    at[0] = kind == TURN                        ? 0.75f
            : test_below(&world.rng, 2000) == 0 ? (float)test_between(&world.rng, -1e5, 1e5)
                                                : at[0];
}

/* Most keep to their habits for a while, and some are still for a long time. */
static void step_world(bool moves_all)
{
    orr_txn *txn = game_begin(world.db);
    for (size_t at = 0; at < MOVERS; at++) {
        if (test_below(&world.rng, at % 2 ? 8 : 150) == 0) {
            world.habits[at] = (uint8_t)test_below(&world.rng, 1 << KINDS);
        } else if (at % 4 == 0) {
            world.habits[at] = 0;
        }
        for (size_t kind = 0; kind < KINDS; kind++) {
            if ((world.habits[at] >> kind & 1) || (moves_all && kind == TURN)) {
                change_value(at, kind);
                EXPECT_OK(orr_set(txn, world.movers[at], world.ids[kind], &world.values[at][kind],
                                  sizes[kind] * sizeof(float)));
            }
        }
    }
    game_commit(txn);
    game_fence(world.db);
}

static void expect_copy(const remote *peer)
{
    size_t wrong = 0;
    for (size_t kind = 0; kind < KINDS; kind++) {
        orr_decoder_component component;
        EXPECT_EQ(orr_decoder_find_component(peer->decoder, names[kind],
                                             sizes[kind] * sizeof(float), &component, NULL),
                  ORR_DECODER_OK);
        for (size_t at = 0; at < MOVERS; at++) {
            const float *copy = orr_decoder_get(peer->decoder, world.movers[at], component);
            for (size_t axis = 0; axis < sizes[kind]; axis++) {
                wrong += copy == NULL ||
                         fabsf(copy[axis] - world.values[at][kind].at[axis]) > steps[kind] / 2;
            }
        }
    }
    EXPECT_EQ(wrong, 0);
}

/* The first client loses packets at random, and the second hears nothing for most of the time.
 * Gives a digest of all packets. */
static uint64_t play(orr_options options)
{
    static remote peers[PEERS];
    size_t arrived[PEERS] = {0}, checks[PEERS] = {0};
    uint64_t digest = 0;
    build_world(options);
    orr_clients *clients = remote_clients(world.db);
    for (size_t peer = 0; peer < PEERS; peer++) {
        remote_start(&peers[peer], world.db, clients,
                     (orr_client_desc){.session = 7, .budget = ORR_MAX_PACKET});
        for (size_t at = 0; at < MOVERS; at++) {
            EXPECT_OK(
                orr_client_relate(peers[peer].client, world.movers[at], ORR_ALWAYS_RELEVANT, 0));
        }
    }
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t fence = 0; fence < (round % 8 == 5 ? 3 : 1); fence++) {
            step_world(round == 0 || round == 9);
        }
        EXPECT_OK(orr_clients_update(clients));
        for (size_t peer = 0; peer < PEERS; peer++) {
            const orr_packet packet = remote_packet(&peers[peer]);
            for (size_t at = 0; at < packet.size; at++) {
                digest = digest * 1000003 + ((const uint8_t *)packet.bytes)[at];
            }
            if (peer == 0 ? test_below(&world.rng, 4) == 0 : round > 10 && round < ROUNDS - 10) {
                arrived[peer] = 0;
                continue;
            }
            remote_receive(&peers[peer]);
            remote_acknowledge(&peers[peer]);
            /* The first acknowledgement tells of the loss, and the next packet repairs it. */
            if (++arrived[peer] >= 2) {
                expect_copy(&peers[peer]);
                checks[peer]++;
            }
        }
    }
    for (size_t peer = 0; peer < PEERS; peer++) {
        EXPECT(checks[peer] > 10);
        remote_end(&peers[peer]);
    }
    orr_clients_destroy(clients);
    game_close(world.db);
    return digest;
}

START_TEST(a_repair_makes_the_copy_whole_and_every_path_writes_the_same_packets)
{
    EXPECT_EQ(play((orr_options){.workers = 1, .vector_path = ORR_VECTOR_PORTABLE}),
              play((orr_options){.workers = 3}));
}
END_TEST

void test_register(void)
{
    test_add(a_repair_makes_the_copy_whole_and_every_path_writes_the_same_packets);
}
