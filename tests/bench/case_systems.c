/* Each archetype has 4 of 10 components, and each system adds a part of one component to another in
 * every archetype that has both. */
#include "case_systems.h"

#include "bench.h"
#include "peers.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    COMPONENTS = 10,
    COMPONENTS_EACH = 4,
    ARCHETYPES = 200,
    SYSTEMS = 50,
    ENTITIES = 100000,
    FRAMES_PER_ROUND = 100
};

typedef struct rule {
    size_t written;
    size_t read;
    float factor;
} rule;

/* One system's loop over one archetype. */
typedef struct loop {
    vector3 *written;
    const vector3 *read;
    float factor;
} loop;

typedef struct crowd {
    size_t rows; /* Of each archetype. */
    rule rules[SYSTEMS];

    orr_db *db;
    orr_component components[COMPONENTS];

    vector3 *arrays[ARCHETYPES][COMPONENTS]; /* NULL where the archetype lacks the component. */
    loop loops[SYSTEMS * ARCHETYPES];        /* In the order of a frame. */
    size_t loop_count;
} crowd;

/* Orrery's chunks and the plain arrays go through this same code. */
static __attribute__((noinline)) void
add_part(vector3 *restrict written, const vector3 *restrict read, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++) {
        written[i].x += read[i].x * factor;
        written[i].y += read[i].y * factor;
        written[i].z += read[i].z * factor;
    }
}

static void apply_rule(orr_batch *batch, void *context)
{
    const rule *own = context;
    add_part(orr_batch_write(batch, 0), orr_batch_read(batch, 1), orr_batch_count(batch),
             own->factor);
}

static vector3 *invent_values(uint64_t *random, size_t count)
{
    vector3 *values = bench_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i].x = (float)bench_uniform(random);
        values[i].y = (float)bench_uniform(random);
        values[i].z = (float)bench_uniform(random);
    }
    return values;
}

static void make_arrays(crowd *all)
{
    uint64_t random = 9;
    for (unsigned set = 0, archetype = 0; archetype < ARCHETYPES; set++) {
        if (__builtin_popcount(set) != COMPONENTS_EACH) {
            continue;
        }
        for (size_t component = 0; component < COMPONENTS; component++) {
            if (set >> component & 1) {
                all->arrays[archetype][component] = invent_values(&random, all->rows);
            }
        }
        archetype++;
    }
}

/* Each five systems in a row share no component, and so make one stage. */
static void make_rules(crowd *all)
{
    for (size_t system = 0; system < SYSTEMS; system++) {
        const size_t stage = system / 5;
        const size_t written = (2 * system + stage) % COMPONENTS;
        const size_t read = (written + 1 + stage / 2 * 2) % COMPONENTS;
        const rule own = {written, read, (system % 3 ? 1.0F : -2.0F) / 1024};
        all->rules[system] = own;
        for (size_t archetype = 0; archetype < ARCHETYPES; archetype++) {
            vector3 *const *arrays = all->arrays[archetype];
            if (arrays[written] && arrays[read]) {
                all->loops[all->loop_count++] = (loop){arrays[written], arrays[read], own.factor};
            }
        }
    }
}

static void spawn_archetype(const crowd *all, size_t archetype, char names[COMPONENTS][16])
{
    const char *members[COMPONENTS_EACH];
    orr_values columns[COMPONENTS_EACH];
    for (size_t component = 0, count = 0; component < COMPONENTS; component++) {
        if (all->arrays[archetype][component]) {
            members[count] = names[component];
            columns[count++] = (orr_values){all->components[component], sizeof(vector3),
                                            all->arrays[archetype][component]};
        }
    }
    char name[16];
    orr_archetype id;
    snprintf(name, sizeof name, "Kind%zu", archetype);
    const orr_archetype_desc desc =
        ORR_ARCHETYPE(name, &id, members[0], members[1], members[2], members[3]);
    MUST(orr_register(all->db,
                      &ORR_INIT(orr_schema_desc, .archetypes = &desc, .archetype_count = 1)));
    bench_spawn(all->db, id, all->rows, columns, COMPONENTS_EACH, NULL);
}

static void make_database(crowd *all, uint32_t workers)
{
    all->db = bench_open(NULL, workers, ORR_VECTOR_BEST);
    const orr_field_desc field = ORR_INIT(orr_field_desc, .name = "value", .type = ORR_VEC3F);
    char names[COMPONENTS][16];
    orr_component_desc components[COMPONENTS];
    for (size_t i = 0; i < COMPONENTS; i++) {
        snprintf(names[i], sizeof names[i], "Value%zu", i);
        components[i] =
            ORR_INIT(orr_component_desc, .name = names[i], .storage = ORR_SINGLE_VERSION,
                     .fields = &field, .field_count = 1, .id = &all->components[i]);
    }
    MUST(orr_register(all->db, &ORR_INIT(orr_schema_desc, .components = components,
                                         .component_count = COMPONENTS)));
    for (size_t archetype = 0; archetype < ARCHETYPES; archetype++) {
        spawn_archetype(all, archetype, names);
    }
    for (size_t system = 0; system < SYSTEMS; system++) {
        rule *own = &all->rules[system];
        const orr_term terms[] = {{all->components[own->written], ORR_WRITE},
                                  {all->components[own->read], ORR_READ}};
        char name[16];
        snprintf(name, sizeof name, "rule%02zu", system);
        MUST(orr_system_add(all->db, &ORR_INIT(orr_system_desc, .name = name, .chunk = apply_rule,
                                               .context = own, .terms = terms, .term_count = 2)));
    }
}

static bench_lap frames_round(void *state, size_t round)
{
    (void)round;
    const crowd *all = state;
    bench_lap lap = {0};
    for (size_t frame = 0; frame < FRAMES_PER_ROUND; frame++) {
        lap.seconds += bench_frame(all->db) / FRAMES_PER_ROUND;
    }
    for (size_t i = 0; i < COMPONENTS; i++) {
        lap.digest +=
            (i + 1) * bench_digest_component(all->db, all->components[i], sizeof(vector3));
    }
    return lap;
}

static bench_lap loops_round(void *state, size_t round)
{
    (void)round;
    const crowd *all = state;
    const double start = bench_now();
    for (size_t frame = 0; frame < FRAMES_PER_ROUND; frame++) {
        for (const loop *next = all->loops; next < all->loops + all->loop_count; next++) {
            add_part(next->written, next->read, all->rows, next->factor);
        }
    }
    bench_lap lap = {(bench_now() - start) / FRAMES_PER_ROUND, 0, 0};
    for (size_t archetype = 0; archetype < ARCHETYPES; archetype++) {
        for (size_t i = 0; i < COMPONENTS; i++) {
            const vector3 *values = all->arrays[archetype][i];
            lap.digest += values ? (i + 1) * bench_digest(values, all->rows, sizeof *values) : 0;
        }
    }
    return lap;
}

static void run_variant(const char *variant, uint32_t workers)
{
    if (!bench_wants("systems", variant)) {
        return;
    }
    crowd *all = bench_allocate(1, sizeof *all);
    all->rows = bench_size(ENTITIES) / ARCHETYPES;
    make_arrays(all);
    make_rules(all);
    make_database(all, workers);
    bench_contest contest = {.name = "systems", .variant = variant, .unit = "us", .rounds = 15};
    bench_enter(&contest, "Orrery", frames_round, all);
    bench_enter(&contest, "Plain arrays", loops_round, all);
    bench_run(&contest);
    MUST(orr_close(all->db));
    for (size_t archetype = 0; archetype < ARCHETYPES; archetype++) {
        for (size_t component = 0; component < COMPONENTS; component++) {
            free(all->arrays[archetype][component]);
        }
    }
    free(all);
}

void bench_systems(void)
{
    run_variant("100k", 1);
    run_variant("100k-all-cores", 0);
}
