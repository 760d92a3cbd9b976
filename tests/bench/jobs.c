#include "jobs.h"

#include <stdlib.h>

const job *job_at(size_t number)
{
    const job *const lists[] = {hierarchy_jobs, history_jobs, key_jobs,     list_jobs,  query_jobs,
                                reference_jobs, space_jobs,   subtree_jobs, table_jobs, dump_jobs};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (const job *one = lists[list]; one->name != NULL; one++) {
            if (number-- == 0) {
                return one;
            }
        }
    }
    return NULL;
}

static void register_components(job_world *world, double margin)
{
    const orr_field_desc key =
        ORR_INIT(orr_field_desc, .name = "key", .type = ORR_I64, .index = ORR_INDEX_ORDERED);
    const orr_field_desc gold = ORR_INIT(orr_field_desc, .name = "gold", .type = ORR_I64);
    const orr_field_desc at = ORR_INIT(orr_field_desc, .name = "at", .type = ORR_VEC2D,
                                       .spatial = ORR_SPATIAL_DYNAMIC, .margin = margin);
    const orr_component_desc components[] = {
        ORR_INIT(orr_component_desc, .name = "Key", .fields = &key, .field_count = 1,
                 .id = &world->key),
        ORR_INIT(orr_component_desc, .name = "Gold", .fields = &gold, .field_count = 1,
                 .id = &world->gold),
        ORR_INIT(orr_component_desc, .name = "Spot", .fields = &at, .field_count = 1,
                 .id = &world->spot),
        ORR_INIT(orr_component_desc, .name = "Body", .fields = &at, .field_count = 1,
                 .storage = ORR_SINGLE_VERSION, .id = &world->body),
        ORR_TAG("Tag", .id = &world->tag)};
    const orr_archetype_desc thing =
        ORR_ARCHETYPE("Thing", &world->thing, "Key", "Gold", "Spot", "Body");
    MUST(orr_register(world->db, &ORR_INIT(orr_schema_desc, .components = components,
                                           .component_count = COUNT_OF(components),
                                           .archetypes = &thing, .archetype_count = 1)));
}

job_world job_open(orr_db *db, size_t size, double margin)
{
    job_world world = {db, size, .entities = calloc(size, sizeof(orr_entity)),
                       .results = ORR_INIT(orr_results)};
    JOB_EXPECT(world.entities != NULL);
    register_components(&world, margin);
    return world;
}

job_world job_prepare(const job *one, size_t size, uint32_t vector_path)
{
    orr_db *db;
    MUST(orr_open(NULL, &ORR_INIT(orr_options, .workers = 1, .vector_path = vector_path), &db));
    job_world world = job_open(db, size, 0);
    if (one->prepare != NULL) {
        one->prepare(&world);
    }
    return world;
}

void job_finish(job_world *world)
{
    orr_results_free(&world->results);
    orr_query_destroy(world->query);
    orr_txn_rollback(world->txn);
    MUST(orr_close(world->other));
    MUST(orr_close(world->db));
    free(world->entities);
}

orr_txn *job_begin(const job_world *world)
{
    orr_txn *txn;
    MUST(orr_txn_begin(world->db, NULL, &txn));
    return txn;
}

void job_register_link(job_world *world, uint32_t storage, uint32_t rule, size_t list_max)
{
    const orr_field_desc to =
        ORR_INIT(orr_field_desc, .name = "to", .type = ORR_ENTITY, .on_destroy = rule);
    const orr_component_desc link =
        ORR_INIT(orr_component_desc, .name = "Link", .fields = &to, .field_count = 1,
                 .storage = storage, .list_max = (uint32_t)list_max, .id = &world->link);
    MUST(orr_register(world->db,
                      &ORR_INIT(orr_schema_desc, .components = &link, .component_count = 1)));
}

void job_spawn_bare(job_world *world)
{
    orr_txn *txn = job_begin(world);
    MUST(orr_spawn_many(txn, 0, world->size, NULL, 0, world->entities));
    MUST(orr_txn_commit(txn, NULL));
}

void job_stage_all(job_world *world, orr_txn *txn)
{
    int64_t *numbers = calloc(world->size, sizeof *numbers);
    double(*points)[2] = calloc(world->size, sizeof *points);
    JOB_EXPECT(numbers != NULL && points != NULL);
    for (size_t at = 0; at < world->size; at++) {
        numbers[at] = (int64_t)at;
        job_place(at, points[at]);
    }
    const orr_values columns[] = {{world->key, sizeof *numbers, numbers},
                                  {world->gold, sizeof *numbers, numbers},
                                  {world->spot, sizeof *points, points},
                                  {world->body, sizeof *points, points}};
    MUST(orr_spawn_many(txn, world->thing, world->size, columns, COUNT_OF(columns),
                        world->entities));
    free(points);
    free(numbers);
}

void job_populate(job_world *world)
{
    orr_txn *txn = job_begin(world);
    job_stage_all(world, txn);
    MUST(orr_txn_commit(txn, NULL));
    MUST(orr_fence(world->db, NULL));
}
