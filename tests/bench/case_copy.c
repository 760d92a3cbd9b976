/* copy: a prefab of 10 entities is copied, beside spawning and linking the same. */
#include "bench.h"

#include <stdlib.h>

/* A monster is a root with three limbs, each of which has two claws. The limbs are its first parts.
 * A round makes WAVES waves of them. */
enum { LIMBS = 3, PARTS = 9, MONSTERS = 1000, WAVES = 10 };

typedef struct Health {
    int32_t points, most;
} Health;

typedef struct Look {
    uint32_t mesh, material;
} Look;

typedef struct Brain {
    orr_entity weapon; /* The monster's own last part. */
    float sight;
    uint32_t faction;
} Brain;

/* The values of a wave's roots, or of its parts, ready for orr_spawn_many(). */
typedef struct columns {
    orr_transform *poses;
    Health *healths;
    Look *looks;
} columns;

typedef struct side side;
typedef void make_fn(side *one, orr_txn *txn, size_t count, orr_entity *roots);

typedef struct variant {
    const char *name;
    size_t per_call;
    size_t per_commit;
} variant;

struct side {
    make_fn *make;
    size_t per_call, per_commit;
    orr_db *db;
    orr_component health, look, brain;
    orr_archetype root, part;
    orr_entity prefab;
    columns root_values, part_values;
    Brain *brains;
    orr_entity *parts;
    orr_entity *roots;
};

/* Each monster has `each` of these entities, numbered from `first`. */
static columns columns_make(size_t monsters, size_t first, size_t each)
{
    const size_t count = monsters * each;
    const columns made = {bench_allocate(count, sizeof(orr_transform)),
                          bench_allocate(count, sizeof(Health)),
                          bench_allocate(count, sizeof(Look))};
    for (size_t i = 0; i < count; i++) {
        const uint32_t number = (uint32_t)(first + i % each);
        made.poses[i] = ORR_TRANSFORM_AT((float)number, 1, 0);
        made.healths[i] = (Health){(int32_t)(10 + number), 100};
        made.looks[i] = (Look){number, 7};
    }
    return made;
}

static void columns_free(const columns *made)
{
    free(made->poses);
    free(made->healths);
    free(made->looks);
}

/* The parts come first, so that the roots are spawned with their references. */
static void spawn_monsters(side *one, orr_txn *txn, size_t count, orr_entity *roots)
{
    const orr_values of_parts[] = {
        {ORR_LOCAL_TRANSFORM, sizeof(orr_transform), one->part_values.poses},
        {one->health, sizeof(Health), one->part_values.healths},
        {one->look, sizeof(Look), one->part_values.looks}};
    const orr_values of_roots[] = {
        {ORR_LOCAL_TRANSFORM, sizeof(orr_transform), one->root_values.poses},
        {one->health, sizeof(Health), one->root_values.healths},
        {one->look, sizeof(Look), one->root_values.looks},
        {one->brain, sizeof(Brain), one->brains}};
    MUST(orr_spawn_many(txn, one->part, count * PARTS, of_parts, COUNT_OF(of_parts), one->parts));
    for (size_t i = 0; i < count; i++) {
        one->brains[i] = (Brain){one->parts[i * PARTS + PARTS - 1], 30, 2};
    }
    MUST(orr_spawn_many(txn, one->root, count, of_roots, COUNT_OF(of_roots), roots));
    for (size_t i = 0; i < count; i++) {
        const orr_entity *parts = one->parts + i * PARTS;
        for (size_t at = 0; at < PARTS; at++) {
            MUST(orr_reparent(txn, parts[at], at < LIMBS ? roots[i] : parts[at % LIMBS], 0));
        }
    }
}

static void copy_monsters(side *one, orr_txn *txn, size_t count, orr_entity *roots)
{
    MUST(orr_copy(txn, one->prefab, count, &ORR_INIT(orr_copy_options, .flags = ORR_COPY_ENABLE),
                  roots));
}

static void register_monsters(side *one)
{
    static const orr_field_desc health[] = {ORR_FIELD(Health, points, ORR_I32),
                                            ORR_FIELD(Health, most, ORR_I32)};
    static const orr_field_desc look[] = {ORR_FIELD(Look, mesh, ORR_U32),
                                          ORR_FIELD(Look, material, ORR_U32)};
    static const orr_field_desc brain[] = {ORR_FIELD(Brain, weapon, ORR_ENTITY),
                                           ORR_FIELD(Brain, sight, ORR_F32),
                                           ORR_FIELD(Brain, faction, ORR_U32)};
    const orr_component_desc components[] = {
        ORR_COMPONENT(Health, health, .id = &one->health, .storage = ORR_SINGLE_VERSION),
        ORR_COMPONENT(Look, look, .id = &one->look),
        ORR_COMPONENT(Brain, brain, .id = &one->brain)};
    const orr_archetype_desc archetypes[] = {
        ORR_ARCHETYPE("Monster", &one->root, "LocalTransform", "Health", "Look", "Brain"),
        ORR_ARCHETYPE("Part", &one->part, "LocalTransform", "Health", "Look")};
    MUST(orr_register(one->db,
                      &ORR_INIT(orr_schema_desc, .components = components,
                                .component_count = COUNT_OF(components), .archetypes = archetypes,
                                .archetype_count = COUNT_OF(archetypes))));
}

static void open_with_prefab(side *one)
{
    orr_txn *txn;
    one->db = bench_open(NULL, 1, ORR_VECTOR_BEST);
    register_monsters(one);
    MUST(orr_txn_begin(one->db, NULL, &txn));
    spawn_monsters(one, txn, 1, &one->prefab);
    MUST(orr_disable(txn, one->prefab));
    MUST(orr_txn_commit(txn, NULL));
    MUST(orr_fence(one->db, NULL));
}

/* A digest of the values, which the world matrices make one of the links too. */
static uint64_t digest_monsters(const side *one, size_t count)
{
    orr_txn *txn;
    uint64_t digest = bench_digest_component(one->db, one->health, sizeof(Health)) +
                      bench_digest_component(one->db, one->look, sizeof(Look)) +
                      bench_digest_component(one->db, ORR_LOCAL_TO_WORLD, sizeof(orr_matrix));
    MUST(orr_txn_begin(one->db, NULL, &txn));
    for (size_t i = 0; i < count; i++) {
        Brain brain;
        Look look;
        orr_entity limb, root;
        MUST(orr_get(txn, one->roots[i], one->brain, &brain, sizeof brain));
        MUST(orr_get(txn, brain.weapon, one->look, &look, sizeof look));
        MUST(orr_parent_of(txn, brain.weapon, &limb));
        MUST(orr_parent_of(txn, limb, &root));
        if (root != one->roots[i] || look.mesh != PARTS) {
            bench_fail("copy: a monster's weapon is not its own last part");
        }
        brain.weapon = ORR_NONE;
        digest += bench_digest(&brain, 1, sizeof brain);
    }
    orr_txn_rollback(txn);
    return digest;
}

static bench_lap make_round(void *state, size_t round)
{
    (void)round;
    side *one = state;
    const size_t count = WAVES * bench_size(MONSTERS);
    open_with_prefab(one);
    const double start = bench_now();
    for (size_t made = 0; made < count;) {
        orr_txn *txn;
        MUST(orr_txn_begin(one->db, NULL, &txn));
        for (const size_t end = made + one->per_commit; made < end; made += one->per_call) {
            one->make(one, txn, one->per_call, one->roots + made);
        }
        MUST(orr_txn_commit(txn, NULL));
    }
    const double seconds = bench_now() - start;
    MUST(orr_fence(one->db, NULL));
    const bench_lap lap = {seconds / (double)count, digest_monsters(one, count), 0};
    MUST(orr_close(one->db));
    return lap;
}

static side side_open(make_fn *make, const variant *which)
{
    const size_t monsters = bench_size(MONSTERS);
    return (side){.make = make,
                  .per_call = bench_size(which->per_call),
                  .per_commit = bench_size(which->per_commit),
                  .root_values = columns_make(monsters, 0, 1),
                  .part_values = columns_make(monsters, 1, PARTS),
                  .brains = bench_allocate(monsters, sizeof(Brain)),
                  .parts = bench_allocate(monsters * PARTS, sizeof(orr_entity)),
                  .roots = bench_allocate(monsters * WAVES, sizeof(orr_entity))};
}

static void side_close(const side *one)
{
    columns_free(&one->root_values);
    columns_free(&one->part_values);
    free(one->brains);
    free(one->parts);
    free(one->roots);
}

void bench_prefabs(void)
{
    static const variant variants[] = {
        {"1000-a-call", MONSTERS, MONSTERS}, {"1-a-call", 1, MONSTERS}, {"1-a-commit", 1, 1}};
    for (const variant *which = variants; which < variants + COUNT_OF(variants); which++) {
        bench_contest contest = {.name = "copy", .variant = which->name, .unit = "us", .rounds = 9};
        if (bench_wants(contest.name, contest.variant)) {
            side copying = side_open(copy_monsters, which);
            side spawning = side_open(spawn_monsters, which);
            bench_enter(&contest, "Orrery", make_round, &copying);
            bench_enter(&contest, "Spawning the same", make_round, &spawning);
            bench_run(&contest);
            side_close(&copying);
            side_close(&spawning);
        }
    }
}
