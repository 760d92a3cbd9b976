#include "scene.h"

#include <stdlib.h>

static orr_component_desc describe_box(const char *name, const orr_field_desc *field,
                                       orr_component *id)
{
    return ORR_INIT(orr_component_desc, .name = name, .storage = ORR_SINGLE_VERSION,
                    .fields = field, .field_count = 1, .id = id);
}

scene scene_open(orr_db *db, arena space)
{
    scene world = {.db = db, .arena = space};
    const uint32_t type = space.dimensions == 2 ? ORR_AABB2F : ORR_AABB3F;
    const orr_field_desc dynamic = ORR_INIT(orr_field_desc, .name = "box", .type = type,
                                            .spatial = ORR_SPATIAL_DYNAMIC, .margin = TREE_MARGIN);
    const orr_field_desc fixed =
        ORR_INIT(orr_field_desc, .name = "box", .type = type, .spatial = ORR_SPATIAL_STATIC);
    const orr_field_desc motion_fields[] = {
        ORR_FIELD(Motion, velocity, ORR_VEC3F), ORR_FIELD(Motion, key, ORR_U32),
        ORR_FIELD(Motion, first_tick, ORR_U32), ORR_FIELD(Motion, seen, ORR_U32)};
    const orr_component_desc components[] = {
        describe_box("Bounds", &dynamic, &world.bounds), describe_box("Wall", &fixed, &world.wall),
        ORR_COMPONENT(Motion, motion_fields, .storage = ORR_SINGLE_VERSION, .id = &world.motion)};
    const orr_archetype_desc archetypes[] = {
        ORR_ARCHETYPE("Mover", &world.mover, "Bounds", "Motion"),
        ORR_ARCHETYPE("Scenery", &world.scenery, "Wall")};
    MUST(orr_register(db,
                      &ORR_INIT(orr_schema_desc, .components = components,
                                .component_count = COUNT_OF(components), .archetypes = archetypes,
                                .archetype_count = COUNT_OF(archetypes))));
    const orr_term terms[] = {{world.bounds, ORR_WRITE}, {world.motion, ORR_WRITE}};
    world.moving = bench_query(db, terms, COUNT_OF(terms));
    return world;
}

void scene_close(scene *world)
{
    MUST(orr_close(world->db));
    free(world->movers);
}

void scene_add_movers(scene *world, const movers *crowd)
{
    const orr_values columns[] = {
        {world->bounds, (uint32_t)movers_box_bytes(world->arena.dimensions), crowd->boxes},
        {world->motion, sizeof(Motion), crowd->motions}};
    world->movers = bench_allocate(crowd->count, sizeof(orr_entity));
    bench_spawn(world->db, world->mover, crowd->count, columns, COUNT_OF(columns), world->movers);
}

void scene_add_walls(scene *world, const movers *crowd)
{
    const orr_values column = {world->wall, (uint32_t)movers_box_bytes(world->arena.dimensions),
                               crowd->boxes};
    bench_spawn(world->db, world->scenery, crowd->count, &column, 1, NULL);
}

void scene_move_batch(orr_batch *batch, void *context)
{
    const scene *world = context;
    movers_move(&world->arena, orr_batch_write(batch, 0), orr_batch_write(batch, 1),
                orr_batch_count(batch));
}

void scene_move(scene *world)
{
    bench_iterate(world->moving, scene_move_batch, world);
    world->arena.tick++;
}

double scene_run(scene *world, size_t ticks)
{
    double seconds = 0;
    for (size_t tick = 0; tick < ticks; tick++) {
        scene_move(world);
        seconds += bench_fence(world->db);
    }
    return seconds / (double)ticks;
}

orr_txn *scene_read(const scene *world)
{
    orr_txn *txn;
    MUST(orr_txn_begin(world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), &txn));
    return txn;
}

void scene_search_box(orr_txn *txn, orr_component component, size_t dimensions, const float *box,
                      orr_results *results)
{
    const float *high = box + dimensions;
    const double min[3] = {box[0], box[1], box[dimensions - 1]};
    const double max[3] = {high[0], high[1], high[dimensions - 1]};
    MUST(orr_search_box(txn, component, min, max, NULL, results));
}

double scene_cast(orr_txn *txn, orr_component component, const tree_ray *ray, orr_results *results)
{
    static const orr_filter first_hit = {.struct_size = sizeof(orr_filter), .limit = 1};
    const double from[3] = {ray->from[0], ray->from[1], ray->from[2]};
    const double along[3] = {ray->to[0] - from[0], ray->to[1] - from[1], ray->to[2] - from[2]};
    const double length = sqrt(along[0] * along[0] + along[1] * along[1] + along[2] * along[2]);
    MUST(orr_search_ray(txn, component, from, along, length, &first_hit, results));
    return results->count ? results->distances[0] / length : INFINITY;
}
