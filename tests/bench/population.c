#include "population.h"

#include <stdlib.h>

enum { LIST_LENGTH = 64 };

typedef struct population {
    orr_db *db;
    orr_component position, velocity;
    orr_archetype body;
    orr_query *listing;
    orr_query *moving; /* NULL if the positions are versioned. */

    /* The job of the reading system, and its answer. */
    const uint64_t *wanted;
    size_t wanted_count;
    uint64_t sum;
} population;

/* The first chunk does all the reading, so that the others cost only their calls. */
static void read_by_id(orr_batch *batch, void *context)
{
    population *store = context;
    const uint64_t *wanted = store->wanted;
    uint64_t sum = 0;
    for (size_t i = 0, count = store->wanted_count; i < count; i++) {
        const vector3 *position = orr_batch_read_id(batch, 1, wanted[i]);
        if (position) {
            sum += float_bits(position->x);
        }
    }
    store->sum += sum;
    store->wanted_count = 0;
}

static void read_lists(orr_batch *batch, void *context)
{
    population *store = context;
    uint64_t sum = 0;
    for (size_t first = 0; first < store->wanted_count; first += LIST_LENGTH) {
        const void *positions[LIST_LENGTH];
        const size_t left = store->wanted_count - first;
        const size_t count = left < LIST_LENGTH ? left : LIST_LENGTH;
        orr_batch_read_ids(batch, 1, count, store->wanted + first, positions);
        for (size_t i = 0; i < count; i++) {
            const vector3 *position = positions[i];
            if (position) {
                sum += float_bits(position->x);
            }
        }
    }
    store->sum += sum;
    store->wanted_count = 0;
}

static void *create_reading(orr_chunk_fn *read, uint32_t storage)
{
    population *store = bench_allocate(1, sizeof *store);
    store->db = bench_open(NULL, 1, ORR_VECTOR_BEST);
    const orr_field_desc field = ORR_INIT(orr_field_desc, .name = "value", .type = ORR_VEC3F);
    const orr_component_desc components[] = {
        ORR_INIT(orr_component_desc, .name = "Position", .storage = storage, .fields = &field,
                 .field_count = 1, .id = &store->position),
        ORR_INIT(orr_component_desc, .name = "Velocity", .storage = ORR_SINGLE_VERSION,
                 .fields = &field, .field_count = 1, .id = &store->velocity)};
    const orr_archetype_desc body = ORR_ARCHETYPE("Body", &store->body, "Position", "Velocity");
    MUST(orr_register(store->db, &ORR_INIT(orr_schema_desc, .components = components,
                                           .component_count = COUNT_OF(components),
                                           .archetypes = &body, .archetype_count = 1)));
    const orr_term moving[] = {{store->position, ORR_WRITE}, {store->velocity, ORR_READ}};
    const orr_term listing[] = {{store->position, ORR_READ}, {store->velocity, ORR_READ}};
    store->listing = bench_query(store->db, listing, COUNT_OF(listing));
    if (storage != ORR_VERSIONED) {
        store->moving = bench_query(store->db, moving, COUNT_OF(moving));
    }
    const orr_term reading[] = {{store->velocity, ORR_READ}, {store->position, ORR_BY_ID}};
    MUST(orr_system_add(store->db,
                        &ORR_INIT(orr_system_desc, .name = "read", .chunk = read, .context = store,
                                  .terms = reading, .term_count = COUNT_OF(reading))));
    return store;
}

static void *create(void)
{
    return create_reading(read_by_id, ORR_SINGLE_VERSION);
}

static void *create_versioned(void)
{
    return create_reading(read_by_id, ORR_VERSIONED);
}

static void *create_for_lists(void)
{
    return create_reading(read_lists, ORR_SINGLE_VERSION);
}

static void destroy(void *context)
{
    population *store = context;
    MUST(orr_close(store->db));
    free(store);
}

static void spawn(void *context, size_t count, const vector3 *positions, const vector3 *velocities)
{
    const population *store = context;
    const orr_values columns[] = {{store->position, sizeof(vector3), positions},
                                  {store->velocity, sizeof(vector3), velocities}};
    bench_spawn(store->db, store->body, count, columns, COUNT_OF(columns), NULL);
}

static orr_commands *record_destroys(const population *store, size_t count, const uint64_t *victims)
{
    orr_commands *commands;
    MUST(orr_commands_begin(store->db, &commands));
    for (size_t i = 0; i < count; i++) {
        MUST(orr_commands_destroy(commands, victims[i], 0));
    }
    return commands;
}

static void churn(void *context, size_t count, const uint64_t *victims, const vector3 *positions,
                  const vector3 *velocities)
{
    const population *store = context;
    orr_commands *commands = record_destroys(store, count, victims);
    for (size_t i = 0; i < count; i++) {
        orr_entity entity;
        MUST(orr_commands_spawn(commands, store->body, &entity));
        MUST(orr_commands_set(commands, entity, store->position, &positions[i], sizeof(vector3)));
        MUST(orr_commands_set(commands, entity, store->velocity, &velocities[i], sizeof(vector3)));
    }
    MUST(orr_commands_play(commands, NULL));
}

static uint64_t get(void *context, size_t count, const uint64_t *entities)
{
    population *store = context;
    store->wanted = entities;
    store->wanted_count = count;
    store->sum = 0;
    bench_frame(store->db);
    return store->sum;
}

static uint64_t get_in_txn(void *context, size_t count, const uint64_t *entities)
{
    const population *store = context;
    const orr_component component = store->position;
    orr_txn *begun;
    MUST(orr_txn_begin(store->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), &begun));
    orr_txn *const txn = begun;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        vector3 position;
        if (orr_get(txn, entities[i], component, &position, sizeof position) == ORR_OK) {
            sum += float_bits(position.x);
        }
    }
    orr_txn_rollback(txn);
    return sum;
}

static size_t list(void *context, uint64_t *entities, vector3 *positions, vector3 *velocities)
{
    const population *store = context;
    size_t count = 0;
    orr_batch *batch;
    MUST(orr_batch_open(store->listing, NULL, &batch));
    while (orr_batch_next(batch)) {
        const orr_entity *ids = orr_batch_entities(batch);
        const vector3 *position = orr_batch_read(batch, 0);
        const vector3 *velocity = orr_batch_read(batch, 1);
        for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++, count++) {
            const size_t slot = (size_t)position[row].z;
            entities[slot] = ids[row];
            positions[slot] = position[row];
            velocities[slot] = velocity[row];
        }
    }
    MUST(orr_batch_close(batch));
    return count;
}

const store_peer orrery_store = {"Orrery", create, destroy, spawn, churn, get, list};
const store_peer orrery_list_store = {"Orrery", create_for_lists, destroy, spawn, churn, get, list};
const store_peer orrery_txn_store = {"Orrery", create, destroy, spawn, churn, get_in_txn, list};
const store_peer orrery_versioned_store = {"Orrery", create_versioned, destroy, spawn, churn, get,
                                           list};
const store_peer orrery_versioned_txn_store = {"Orrery", create_versioned, destroy, spawn,
                                               churn,    get_in_txn,       list};

__attribute__((noinline)) void population_integrate_arrays(vector3 *restrict positions,
                                                           const vector3 *restrict velocities,
                                                           size_t count)
{
    const float dt = 1.0F / 32;
    for (size_t i = 0; i < count; i++) {
        positions[i].x += velocities[i].x * dt;
        positions[i].y += velocities[i].y * dt;
        positions[i].z += velocities[i].z * dt;
    }
}

static void integrate_batch(orr_batch *batch, void *context)
{
    (void)context;
    population_integrate_arrays(orr_batch_write(batch, 0), orr_batch_read(batch, 1),
                                orr_batch_count(batch));
}

void population_integrate(void *context)
{
    const population *store = context;
    bench_iterate(store->moving, integrate_batch, NULL);
}

orr_db *population_db(void *context)
{
    const population *store = context;
    return store->db;
}

void population_destroy_singly(void *context, size_t count, const uint64_t *victims)
{
    const population *store = context;
    for (size_t i = 0; i < count; i++) {
        orr_txn *txn;
        MUST(orr_txn_begin(store->db, NULL, &txn));
        MUST(orr_destroy(txn, victims[i], 0));
        MUST(orr_txn_commit(txn, NULL));
    }
}

void population_destroy_buffered(void *context, size_t count, const uint64_t *victims)
{
    MUST(orr_commands_play(record_destroys(context, count, victims), NULL));
}
