/* Short ways to call the library, for the cases. */
#include "bench.h"

#include <string.h>

orr_db *bench_open(const char *path, uint32_t workers, uint32_t vector_path)
{
    const orr_options options =
        ORR_INIT(orr_options, .flags = path ? ORR_OPEN_CREATE : 0, .workers = workers,
                 .vector_path = vector_path, .fixed_step = BENCH_STEP);
    orr_db *db;
    MUST(orr_open(path, &options, &db));
    return db;
}

orr_archetype bench_register_one(orr_db *db, const orr_component_desc *component)
{
    orr_archetype id;
    const orr_archetype_desc archetype = ORR_ARCHETYPE("Thing", &id, component->name);
    MUST(orr_register(db, &ORR_INIT(orr_schema_desc, .components = component, .component_count = 1,
                                    .archetypes = &archetype, .archetype_count = 1)));
    return id;
}

void bench_spawn(orr_db *db, orr_archetype archetype, size_t count, const orr_values *columns,
                 size_t column_count, orr_entity *entities)
{
    orr_txn *txn;
    MUST(orr_txn_begin(db, NULL, &txn));
    MUST(orr_spawn_many(txn, archetype, count, columns, column_count, entities));
    MUST(orr_txn_commit(txn, NULL));
}

orr_stats bench_stats(orr_db *db)
{
    orr_stats stats = ORR_INIT(orr_stats);
    MUST(orr_get_stats(db, &stats));
    return stats;
}

orr_query *bench_query(orr_db *db, const orr_term *terms, size_t term_count)
{
    const orr_query_desc desc = ORR_INIT(orr_query_desc, .terms = terms, .term_count = term_count);
    orr_query *query;
    MUST(orr_query_create(db, &desc, &query));
    return query;
}

void bench_iterate(orr_query *query, orr_chunk_fn *visit, void *context)
{
    orr_batch *batch;
    MUST(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
        visit(batch, context);
    }
    MUST(orr_batch_close(batch));
}

typedef struct listing {
    orr_entity *entities;
    size_t room, count;
} listing;

static void list_batch(orr_batch *batch, void *context)
{
    listing *list = context;
    const size_t count = orr_batch_count(batch);
    if (list->count + count <= list->room) {
        memcpy(list->entities + list->count, orr_batch_entities(batch), count * sizeof(orr_entity));
    }
    list->count += count;
}

orr_entity *bench_entities_with(orr_db *db, orr_component component, size_t count)
{
    listing list = {bench_allocate(count, sizeof(orr_entity)), count, 0};
    orr_query *query = bench_query(db, &(orr_term){component, ORR_READ}, 1);
    bench_iterate(query, list_batch, &list);
    orr_query_destroy(query);
    if (list.count != count) {
        bench_fail("component %u has %zu entities, and not %zu", component, list.count, count);
    }
    return list.entities;
}

double bench_fence(orr_db *db)
{
    const double start = bench_now();
    MUST(orr_fence(db, NULL));
    return bench_now() - start;
}

double bench_frame(orr_db *db)
{
    const double start = bench_now();
    MUST(orr_frame(db, BENCH_STEP, NULL));
    return bench_now() - start;
}

typedef struct digesting {
    size_t size;
    uint64_t digest;
} digesting;

static void digest_batch(orr_batch *batch, void *context)
{
    digesting *total = context;
    total->digest += bench_digest(orr_batch_read(batch, 0), orr_batch_count(batch), total->size);
}

uint64_t bench_digest_component(orr_db *db, orr_component component, size_t size)
{
    digesting total = {size, 0};
    orr_query *query = bench_query(db, &(orr_term){component, ORR_READ}, 1);
    bench_iterate(query, digest_batch, &total);
    orr_query_destroy(query);
    return total.digest;
}
