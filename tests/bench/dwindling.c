#include "dwindling.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROW = 1000, PER_OBSERVER = 2000, FAMILY = 4, KINDS = 200, TAGS = 8, COMPONENTS = 1000 };

typedef struct box {
    float min[2];
    float max[2];
} box;

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (memory == NULL) {
        bench_fail("out of memory");
    }
    return memory;
}

dwindling dwindling_make(dwindling_plan plan)
{
    dwindling world = {.plan = plan, .entities = allocate(plan.count, sizeof(orr_entity))};
    world.observers = (orr_observer **)allocate(plan.count / PER_OBSERVER, sizeof(void *));
    /* Written now, so that it is resident before the database is measured. */
    for (size_t at = 0; at < plan.count; at++) {
        world.entities[at] = ~ORR_NONE;
    }
    return world;
}

void dwindling_free(dwindling *world)
{
    free(world->entities);
    free((void *)world->observers);
}

/* The tags' ids follow the box's. */
static orr_archetype register_scene(dwindling *world)
{
    const dwindling_scene scene = world->plan.scene;
    const bool is_dynamic = scene == SCENE_DYNAMIC || scene == SCENE_OBSERVED;
    const orr_field_desc bounds =
        ORR_INIT(orr_field_desc, .name = "box", .type = ORR_AABB2F,
                 .spatial = is_dynamic ? ORR_SPATIAL_DYNAMIC
                                       : (scene == SCENE_STATIC ? ORR_SPATIAL_STATIC : 0));
    const orr_field_desc keyed[] = {
        ORR_INIT(orr_field_desc, .name = "x", .type = ORR_F32, .index = ORR_INDEX_ORDERED),
        ORR_INIT(orr_field_desc, .name = "y", .type = ORR_F32),
        ORR_INIT(orr_field_desc, .name = "max", .type = ORR_VEC2F)};
    orr_component_desc components[1 + TAGS] = {
        ORR_INIT(orr_component_desc, .name = "Box", .storage = ORR_SINGLE_VERSION,
                 .fields = scene == SCENE_INDEXED ? keyed : &bounds,
                 .field_count = scene == SCENE_INDEXED ? COUNT_OF(keyed) : 1, .id = &world->box)};
    char names[TAGS][8];
    for (size_t tag = 0; tag < TAGS; tag++) {
        snprintf(names[tag], sizeof names[tag], "Tag%zu", tag);
        components[1 + tag] = (orr_component_desc)ORR_TAG(names[tag]);
    }
    orr_archetype plain;
    orr_archetype placed;
    const orr_archetype_desc archetypes[] = {
        ORR_ARCHETYPE("Plain", &plain, "Box"),
        ORR_ARCHETYPE("Placed", &placed, "Box", "LocalTransform")};
    MUST(orr_register(world->db, &ORR_INIT(orr_schema_desc, .components = components,
                                           .component_count = COUNT_OF(components),
                                           .archetypes = archetypes, .archetype_count = 2)));
    return scene == SCENE_TRANSFORMS ? placed : plain;
}

static bool has_families(const dwindling *world)
{
    return world->plan.scene == SCENE_FAMILIES || world->plan.scene == SCENE_TRANSFORMS;
}

static void spawn_row(dwindling *world, orr_txn *txn, orr_archetype archetype, size_t row)
{
    orr_entity *entities = world->entities + row * ROW;
    box boxes[ROW];
    for (size_t at = 0; at < ROW; at++) {
        boxes[at] = (box){{(float)at, (float)row}, {(float)at + 0.5F, (float)row + 0.5F}};
    }
    MUST(orr_spawn_many(txn, archetype, ROW, &(orr_values){world->box, sizeof *boxes, boxes}, 1,
                        entities));
    for (size_t at = 0; has_families(world) && at < ROW; at++) {
        MUST(at % FAMILY > 0 ? orr_reparent(txn, entities[at], entities[at - 1], 0) : ORR_OK);
    }
    for (size_t at = 0; world->plan.scene == SCENE_TABLES && at < ROW; at++) {
        for (orr_component tag = 0; tag < TAGS; tag++) {
            MUST(at % KINDS >> tag & 1 ? orr_add(txn, entities[at], world->box + 1 + tag, NULL, 0)
                                       : ORR_OK);
        }
    }
}

static void add_observers(dwindling *world)
{
    for (; world->observer_count < world->plan.count / PER_OBSERVER; world->observer_count++) {
        const double x = (double)(world->observer_count * 37 % ROW);
        const double y = (double)(world->observer_count * PER_OBSERVER) / ROW;
        MUST(orr_observer_create(world->db,
                                 &ORR_INIT(orr_observer_desc, .component = world->box,
                                           .centre = {x, y}, .enter_radius = 20),
                                 &world->observers[world->observer_count]));
    }
}

/* A family stays together, so that the survivors have links. */
static void put_in_order(dwindling *world)
{
    const size_t size = has_families(world) ? FAMILY : 1;
    const size_t groups = world->plan.count / size;
    orr_entity *entities = world->entities;
    uint64_t random = 1;
    for (size_t group = 0; world->plan.order != OLDEST_FIRST && group < groups; group++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        const size_t other = world->plan.order == AT_RANDOM
                                 ? group + (random >> 33) % (groups - group)
                                 : (group < groups / 2 ? groups - 1 - group : group);
        for (size_t at = 0; at < size; at++) {
            const orr_entity kept = entities[group * size + at];
            entities[group * size + at] = entities[other * size + at];
            entities[other * size + at] = kept;
        }
    }
}

void dwindling_populate(dwindling *world, orr_db *db)
{
    orr_txn *txn;
    world->db = db;
    const orr_archetype archetype = register_scene(world);
    MUST(orr_txn_begin(db, NULL, &txn));
    for (size_t row = 0; row < world->plan.count / ROW; row++) {
        spawn_row(world, txn, archetype, row);
    }
    MUST(orr_txn_commit(txn, NULL));
    if (world->plan.scene == SCENE_OBSERVED) {
        add_observers(world);
    }
    put_in_order(world);
    dwindling_tick(world);
    dwindling_tick(world);
}

void dwindling_destroy(dwindling *world, size_t count)
{
    orr_txn *txn = NULL;
    orr_commands *commands = NULL;
    /* Children go before their parents. */
    const size_t last_of_family = has_families(world) ? FAMILY - 1 : 0;
    MUST(world->plan.by_commands ? orr_commands_begin(world->db, &commands)
                                 : orr_txn_begin(world->db, NULL, &txn));
    for (; count > 0; count--) {
        const orr_entity entity = world->entities[world->destroyed++ ^ last_of_family];
        MUST(txn != NULL ? orr_destroy(txn, entity, 0) : orr_commands_destroy(commands, entity, 0));
    }
    MUST(txn != NULL ? orr_txn_commit(txn, NULL) : orr_commands_play(commands, NULL));
}

void dwindling_tick(dwindling *world)
{
    MUST(orr_fence(world->db, NULL));
    for (size_t at = 0; at < world->observer_count; at++) {
        MUST(orr_observer_poll(world->observers[at], &ORR_INIT(orr_events)));
    }
}

void dwindling_run(dwindling *world)
{
    const size_t doomed = world->plan.count / 100 * 99;
    for (size_t tick = 1; tick <= world->plan.ticks; tick++) {
        dwindling_destroy(world, doomed * tick / world->plan.ticks - world->destroyed);
        dwindling_tick(world);
    }
    for (size_t fence = 0; fence < DWINDLING_FENCES; fence++) {
        dwindling_tick(world);
    }
}

void spawn_lone_archetypes(orr_db *db, size_t count)
{
    static orr_component_desc components[COMPONENTS];
    static orr_component ids[COMPONENTS];
    static char names[COMPONENTS][8];
    const orr_field_desc field = ORR_INIT(orr_field_desc, .name = "number", .type = ORR_U64);
    for (size_t at = 0; at < COMPONENTS; at++) {
        snprintf(names[at], sizeof names[at], "C%zu", at);
        components[at] = ORR_INIT(orr_component_desc, .name = names[at], .fields = &field,
                                  .field_count = 1, .id = &ids[at]);
    }
    MUST(orr_register(
        db, &ORR_INIT(orr_schema_desc, .components = components, .component_count = COMPONENTS)));
    for (uint64_t number = 0; number < count; number++) {
        const size_t steps[] = {0, 1, 2 + number / COMPONENTS};
        orr_txn *txn;
        orr_entity entity;
        MUST(orr_txn_begin(db, NULL, &txn));
        MUST(orr_spawn(txn, 0, &entity));
        for (size_t at = 0; at < COUNT_OF(steps); at++) {
            MUST(orr_add(txn, entity, ids[(number + steps[at]) % COMPONENTS], &number,
                         sizeof number));
        }
        MUST(orr_txn_commit(txn, NULL));
    }
    MUST(orr_fence(db, NULL));
}
