#include "tests/fuzz/stored.h"

#include "engine/database.h"
#include "engine/recovery.h"
#include "storage/migrate.h"
#include "txn/state/journal.h"

#include <ftw.h>
#include <string.h>

enum { HEADER_SIZE = 10, MOST_PIECES = 64, LARGEST_ALLOCATION = 4 << 20, ENTITIES = 6 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

typedef struct Body {
    float at[3];
    int32_t rank;
} Body;

typedef struct Item {
    char name[4];
    float box[4];
} Item;

typedef struct recording {
    uint8_t bytes[4096];
    size_t size;
} recording;

static recording image, journal;
static orr_db *host; /* In memory; it lends its heap and its pool. */

/* A count that is merely large is refused for lack of memory, not left to exhaust the fuzzer's. */
static void *allocate_modestly(void *context, size_t size)
{
    (void)context;
    void *memory;
    return size <= LARGEST_ALLOCATION && posix_memalign(&memory, 64, size) == 0 ? memory : NULL;
}

static void release(void *context, void *memory, size_t size)
{
    (void)context, (void)size;
    free(memory);
}

static orr_status record(recording *to, uint64_t key, const void *bytes, size_t size)
{
    REQUIRE(to->size + HEADER_SIZE + size <= sizeof to->bytes);
    memcpy(to->bytes + to->size, &key, sizeof key);
    memcpy(to->bytes + to->size + sizeof key, &(uint16_t){(uint16_t)size}, sizeof(uint16_t));
    memcpy(to->bytes + to->size + HEADER_SIZE, bytes, size);
    to->size += HEADER_SIZE + size;
    return ORR_OK;
}

static orr_status record_block(void *context, uint64_t key, const void *bytes, size_t size)
{
    (void)context;
    return record(&image, key, bytes, size);
}

static orr_status record_commit(void *context, uint64_t sequence, const void *bytes, size_t size)
{
    (void)context;
    return record(&journal, sequence, bytes, size);
}

static orr_status end_blocks(void *context)
{
    (void)context;
    return ORR_OK;
}

typedef struct sample {
    orr_component body, item, mark;
    orr_archetype unit;
    orr_entity entities[ENTITIES];
} sample;

static void register_sample(orr_db *db, sample *ids)
{
    const orr_field_desc body[] = {
        ORR_FIELD(Body, at, ORR_VEC3F, .spatial = ORR_SPATIAL_DYNAMIC, .space = ORR_SPACE_LOCAL),
        ORR_FIELD(Body, rank, ORR_I32, .index = ORR_INDEX_ORDERED)};
    const orr_field_desc item[] = {ORR_FIELD(Item, name, ORR_STRING, .index = ORR_INDEX_UNIQUE),
                                   ORR_FIELD(Item, box, ORR_AABB2F, .spatial = ORR_SPATIAL_STATIC)};
    const orr_component_desc components[] = {
        ORR_COMPONENT(Body, body, .storage = ORR_SINGLE_VERSION, .id = &ids->body),
        ORR_COMPONENT(Item, item, .id = &ids->item),
        ORR_INIT(orr_component_desc, .name = "Mark", .storage = ORR_TRANSIENT, .id = &ids->mark)};
    const orr_archetype_desc unit = ORR_ARCHETYPE("Unit", &ids->unit, "Body", "LocalTransform");
    REQUIRE(
        orr_register(db, &ORR_INIT(orr_schema_desc, .components = components, .component_count = 3,
                                   .archetypes = &unit, .archetype_count = 1)) == ORR_OK);
}

static orr_status populate(void *context, orr_txn *txn)
{
    sample *ids = context;
    ORR_TRY(orr_spawn_many(txn, ids->unit, ENTITIES, NULL, 0, ids->entities));
    ORR_TRY(orr_reparent(txn, ids->entities[1], ids->entities[0], 0));
    ORR_TRY(orr_reparent(txn, ids->entities[2], ids->entities[1], 0));
    return orr_add(txn, ids->entities[3], ids->item, &(Item){"a", {0, 0, 1, 1}}, sizeof(Item));
}

static orr_status thin_out(void *context, orr_txn *txn)
{
    return orr_destroy(txn, ((const sample *)context)->entities[5], 0);
}

static orr_status rearrange(void *context, orr_txn *txn)
{
    const sample *ids = context;
    orr_entity spawned;
    ORR_TRY(orr_spawn(txn, ids->unit, &spawned));
    ORR_TRY(orr_reparent(txn, ids->entities[0], spawned, 0));
    ORR_TRY(orr_add(txn, spawned, ids->mark, NULL, 0));
    ORR_TRY(orr_set(txn, ids->entities[4], ids->body, &(Body){{1, 2, 3}, 4}, sizeof(Body)));
    return orr_add(txn, ids->entities[2], ids->item, &(Item){"b", {2, 2, 3, 3}}, sizeof(Item));
}

static orr_status behead(void *context, orr_txn *txn)
{
    return orr_destroy(txn, ((const sample *)context)->entities[1], ORR_KEEP_CHILDREN);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void make_sample(void)
{
    char folder[] = "/tmp/orrery-fuzz-XXXXXX";
    const orr_options options =
        ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE, .workers = 1, .max_lag = ORR_NO_LAG);
    orr_db *db;
    sample ids;
    REQUIRE(mkdtemp(folder) != NULL && orr_open(folder, &options, &db) == ORR_OK);
    register_sample(db, &ids);
    orr_txn_fn *const steps[] = {populate, thin_out, NULL, rearrange, behead};
    for (size_t at = 0; at < ORR_COUNT_OF(steps); at++) {
        REQUIRE((steps[at] != NULL ? orr_transact(db, NULL, steps[at], &ids, NULL)
                                   : orr_fence(db, NULL)) == ORR_OK);
    }
    const orr_store_visitor visitor = {record_block, end_blocks, record_commit, NULL};
    orr_store_extent extent;
    REQUIRE(orr_store_read(db->durability.store, &visitor, &extent) == ORR_OK &&
            orr_close(db) == ORR_OK);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS); /* NOLINT(concurrency-mt-unsafe) */
}

stored_world stored_sample(void)
{
    const bool is_first = host == NULL;
    if (is_first) {
        make_sample();
        REQUIRE(orr_open(NULL,
                         &ORR_INIT(orr_options, .workers = 1, .allocate = allocate_modestly,
                                   .release = release),
                         &host) == ORR_OK);
    }
    const stored_world whole = {{image.bytes, image.size}, {journal.bytes, journal.size}};
    REQUIRE(!is_first || (journal.size > 0 && stored_recover(whole)));
    return whole;
}

/* Each piece gets an allocation of its own, so that a read past its end is caught. */
static size_t split(pieces from, bool needs_order, orr_block *blocks)
{
    size_t count = 0;
    for (size_t at = 0; count < MOST_PIECES && from.size - at > HEADER_SIZE;) {
        uint64_t key;
        uint16_t stated;
        memcpy(&key, from.bytes + at, sizeof key);
        memcpy(&stated, from.bytes + at + sizeof key, sizeof stated);
        at += HEADER_SIZE;
        const size_t size = ORR_MIN(stated, from.size - at);
        if (size > 0 && (!needs_order || count == 0 || key > blocks[count - 1].key)) {
            uint8_t *bytes = malloc(size);
            REQUIRE(bytes != NULL);
            blocks[count++] = (orr_block){key, memcpy(bytes, from.bytes + at, size), size};
        }
        at += size;
    }
    return count;
}

static orr_status replay(orr_state *state, const orr_block *records, size_t count)
{
    orr_applier applier = {0};
    orr_write_set set = {.heap = &host->heap};
    orr_status status = ORR_OK;
    for (size_t at = 0; status == ORR_OK && at < count; at++) {
        uint64_t tick;
        status =
            orr_journal_replay(&applier, state, &set, records[at].bytes, records[at].size, &tick);
    }
    orr_applier_free(&applier);
    orr_write_set_free(&set);
    return status;
}

static void ignore_problem(void *context, uint32_t kind, orr_entity entity)
{
    (void)context, (void)kind, (void)entity;
}

/* A repeated unique key does not keep a world shut: orr_check() names it, to be repaired. */
static void check_sound(orr_world *world)
{
    const bool has_duplicate = orr_migration_check_keys(world) == ORR_DUPLICATE;
    orr_row_ranges rows = {0};
    uint64_t hash;
    REQUIRE(orr_world_validate(world) != ORR_CORRUPT);
    REQUIRE(orr_world_hash(world, &hash) != ORR_CORRUPT);
    for (size_t id = 0; id < ORR_COUNT_OF(world->components); id++) {
        ORR_EACH_INDEX (index, world->components[id]) {
            REQUIRE(orr_index_rows(world->heap, world->components[id], index, 0, &rows) == ORR_OK);
            REQUIRE(index->kind->validate(index, &rows,
                                          &(orr_problem_sink){ignore_problem, NULL}) == ORR_OK ||
                    (has_duplicate && index->field->index == ORR_INDEX_UNIQUE));
        }
    }
    ORR_VEC_FREE(&rows);
}

bool stored_recover(stored_world stored)
{
    orr_block blocks[2 * MOST_PIECES];
    const size_t block_count = split(stored.image, true, blocks);
    const size_t record_count = split(stored.journal, false, blocks + block_count);
    orr_image_reader reader = {.blocks = {blocks, block_count, block_count}};
    const orr_schema *schema = NULL;
    orr_state *state = NULL;
    const bool is_accepted =
        orr_image_load_schema(&host->heap, &reader, &schema) == ORR_OK &&
        orr_state_create(&host->heap, schema, host->options.vector_path, NULL, &state) == ORR_OK &&
        orr_image_load_world(&reader, &state->world) == ORR_OK &&
        replay(state, blocks + block_count, record_count) == ORR_OK &&
        orr_ids_reclaim(&host->heap, &state->world.allocator, &state->world.slots) == ORR_OK &&
        orr_state_derive(state) == ORR_OK;
    if (is_accepted) {
        check_sound(&state->world);
    }
    orr_state_destroy(state);
    orr_schema_release(schema);
    for (size_t at = 0; at < block_count + record_count; at++) {
        free((void *)blocks[at].bytes);
    }
    return is_accepted;
}

size_t mutate_from(pieces start, uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    if (seed % 8 == 0 && start.size <= capacity) {
        memcpy(data, start.bytes, start.size);
        size = start.size;
    }
    /* Most changes of length only upset the pieces, so half of the time the length is kept. */
    return LLVMFuzzerMutate(data, size, seed & 8 && size > 0 ? size : capacity);
}
