#include "tests/fuzz/stored.h"

#include "engine/database.h"
#include "engine/log/changes.h"
#include "storage/migrate.h"

#include <ftw.h>
#include <string.h>

enum { HEADER_SIZE = 10, MOST_PIECES = 64, LARGEST_ALLOCATION = 4 << 20, ENTITIES = 10 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

typedef struct Body {
    float at[3];
    int32_t rank;
} Body;

typedef struct Item {
    char name[4];
    float box[4];
} Item;

typedef struct Slot {
    orr_entity holds;
    char label[8];
} Slot;

typedef struct recording {
    uint8_t bytes[16384];
    size_t size;
} recording;

static recording image, records;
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

static void record(recording *to, uint64_t key, const void *bytes, size_t size)
{
    REQUIRE(to->size + HEADER_SIZE + size <= sizeof to->bytes);
    memcpy(to->bytes + to->size, &key, sizeof key);
    memcpy(to->bytes + to->size + sizeof key, &(uint16_t){(uint16_t)size}, sizeof(uint16_t));
    memcpy(to->bytes + to->size + HEADER_SIZE, bytes, size);
    to->size += HEADER_SIZE + size;
}

static orr_status record_blocks(void *context, const orr_head *head, orr_block_source *blocks)
{
    (void)context, (void)head;
    for (size_t at = 0; at < blocks->list.count; at++) {
        const uint8_t *bytes;
        ORR_TRY(blocks->read(blocks->context, &blocks->list.items[at], &bytes));
        record(&image, blocks->list.items[at].key, bytes, blocks->list.items[at].size);
    }
    return ORR_OK;
}

static void record_log(orr_cursor *cursor)
{
    orr_cursor_look(cursor);
    for (orr_stored_record next; orr_cursor_peek(cursor, &next) == ORR_OK && next.kind != 0;) {
        REQUIRE(records.size + next.size <= sizeof records.bytes);
        memcpy(records.bytes + records.size, next.bytes, next.size);
        records.size += next.size;
        orr_cursor_take(cursor, &next);
    }
}

typedef struct sample {
    orr_component body, item, mark, bag, chat, owner;
    orr_archetype unit, hero;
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

static void register_data_model(orr_db *db, sample *ids, uint32_t revision)
{
    const orr_field_desc slot[] = {
        ORR_FIELD(Slot, holds, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_CLEAR),
        ORR_FIELD(Slot, label, ORR_STRING)};
    const orr_field_desc owner[] = {
        ORR_FIELD(Slot, holds, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_DESTROY), slot[1]};
    const orr_index_desc index =
        ORR_INDEX("key", ORR_INDEX_UNIQUE_UNLESS_DEFAULT, "holds", "label");
    const orr_component_desc components[] = {
        ORR_COMPONENT(Slot, slot, .list_max = 3, .number = 40, .id = &ids->bag),
        ORR_TEXT(revision == 1 ? "Chat" : "Talk", 60, .storage = ORR_SINGLE_VERSION,
                 .revision = revision, .renamed_from = revision == 1 ? NULL : "Chat",
                 .id = &ids->chat),
        ORR_INIT(orr_component_desc, .name = "Owner", .fields = owner, .field_count = 2,
                 .indexes = &index, .index_count = 1, .id = &ids->owner)};
    const orr_archetype_desc hero = ORR_LASTING("Hero", revision, &ids->hero, "Slot");
    REQUIRE(
        orr_register(db, &ORR_INIT(orr_schema_desc, .components = components, .component_count = 3,
                                   .archetypes = &hero, .archetype_count = 1)) == ORR_OK);
}

static orr_status add_hero(void *context, orr_txn *txn)
{
    sample *ids = context;
    const Slot slots[] = {{ids->entities[5], "a"}, {ids->entities[1], "b"}};
    const char *line = "a line that is long enough to be spliced \xc3\xa9";
    orr_entity *hero = &ids->entities[ENTITIES - 1];
    ORR_TRY(orr_spawn(txn, ids->hero, hero));
    ORR_TRY(orr_list_append(txn, *hero, ids->bag, slots, sizeof slots));
    ORR_TRY(orr_add(txn, *hero, ids->chat, &ORR_LIST(line, strlen(line)), sizeof(orr_list)));
    ORR_TRY(orr_add(txn, ids->entities[6], ids->owner, &slots[1], sizeof(Slot)));
    ORR_TRY(orr_reparent(txn, ids->entities[7], *hero, 0));
    return orr_disable(txn, *hero);
}

static orr_status use_hero(void *context, orr_txn *txn)
{
    const sample *ids = context;
    const orr_entity hero = ids->entities[ENTITIES - 1];
    ORR_TRY(orr_copy(txn, hero, 1, NULL, NULL));
    ORR_TRY(orr_enable(txn, hero));
    ORR_TRY(orr_list_insert(txn, hero, ids->chat, 2, "new ", 4));
    return orr_list_append(txn, hero, ids->bag, &(Slot){hero, "c"}, sizeof(Slot));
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

/* The largest table is stored as a run, and the others as single rows. */
static void move_in_place(orr_db *db, const sample *ids)
{
    const orr_term terms[] = {{ids->body, ORR_WRITE}, {ids->chat, ORR_WRITE | ORR_BY_ID}};
    orr_query *query;
    orr_batch *batch;
    REQUIRE(orr_query_create(db, &ORR_INIT(orr_query_desc, .terms = terms, .term_count = 2),
                             &query) == ORR_OK);
    REQUIRE(orr_batch_open(query, NULL, &batch) == ORR_OK);
    REQUIRE(orr_batch_list_append(batch, 1, ids->entities[ENTITIES - 1], "!", 1) == ORR_OK);
    while (orr_batch_next(batch)) {
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            ((Body *)orr_batch_write(batch, 0))[row].at[0]++;
        }
    }
    REQUIRE(orr_batch_close(batch) == ORR_OK && orr_fence(db, NULL) == ORR_OK);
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
    register_data_model(db, &ids, 1);
    REQUIRE(orr_transact(db, NULL, populate, &ids, NULL) == ORR_OK &&
            orr_transact(db, NULL, add_hero, &ids, NULL) == ORR_OK &&
            orr_transact(db, NULL, thin_out, &ids, NULL) == ORR_OK);
    orr_reader reader = orr_db_side_reader(db);
    REQUIRE(orr_compact(db) == ORR_OK &&
            orr_reader_load(&reader, &(orr_log_visitor){.checkpoint = record_blocks}) == ORR_OK);
    REQUIRE(orr_transact(db, NULL, rearrange, &ids, NULL) == ORR_OK &&
            orr_transact(db, NULL, use_hero, &ids, NULL) == ORR_OK &&
            orr_transact(db, NULL, behead, &ids, NULL) == ORR_OK);
    move_in_place(db, &ids);
    const orr_component_desc later = ORR_INIT(orr_component_desc, .name = "Later");
    const orr_send_rule rules[] = {
        ORR_SEND("LocalTransform", .step = 0.5),
        ORR_SEND("LocalTransform", .field = "scale", .to = ORR_SEND_OWNER)};
    REQUIRE(orr_register(db, &ORR_INIT(orr_schema_desc, .send_rules = rules, .send_rule_count = 2,
                                       .components = &later, .component_count = 1)) == ORR_OK);
    register_data_model(db, &ids, 2);
    move_in_place(db, &ids);
    record_log(&reader.cursor);
    orr_reader_close(&reader);
    REQUIRE(orr_close(db) == ORR_OK);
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
    const stored_world whole = {{image.bytes, image.size}, {records.bytes, records.size}};
    REQUIRE(!is_first || (records.size > 0 && stored_recover(whole)));
    return whole;
}

/* An allocation of its own, so that a read past its end is caught. */
static uint8_t *isolate(const void *bytes, size_t size)
{
    uint8_t *copy = malloc(size + (size == 0));
    REQUIRE(copy != NULL);
    return memcpy(copy, bytes, size);
}

typedef struct block_store {
    orr_block blocks[MOST_PIECES];
    uint8_t *bytes[MOST_PIECES];
} block_store;

static orr_status read_block(void *context, const orr_block *block, const uint8_t **bytes)
{
    *bytes = ((const block_store *)context)->bytes[block->offset];
    return ORR_OK;
}

static size_t split(pieces from, block_store *store)
{
    size_t count = 0;
    for (orr_byte_reader in = {from.bytes, from.size, false};
         count < MOST_PIECES && in.left > HEADER_SIZE;) {
        const uint64_t key = orr_take_u64(&in);
        const size_t stated = orr_take_u16(&in), size = ORR_MIN(stated, in.left);
        const void *bytes = orr_take(&in, size);
        if (size > 0 && (count == 0 || key > store->blocks[count - 1].key)) {
            store->blocks[count] = (orr_block){key, count, size};
            store->bytes[count++] = isolate(bytes, size);
        }
    }
    return count;
}

static size_t read_value(const orr_component_desc *desc, const void *value)
{
    size_t sum = 0;
    if (value != NULL) {
        const orr_list list = desc->list != 0 ? *(const orr_list *)value : (orr_list){value, 1, 0};
        REQUIRE(desc->list == 0 || list.count <= desc->list_max);
        for (size_t at = 0; at < (size_t)list.count * desc->size; at++) {
            sum += ((const uint8_t *)list.items)[at];
        }
    }
    return sum;
}

static bool read_change(void *context, const orr_log_change *change)
{
    size_t *sum = context;
    *sum += strlen(change->record->note);
    *sum += change->lasting != NULL ? strlen(change->lasting) : 0;
    if (change->desc != NULL) {
        *sum += read_value(change->desc, change->before) + read_value(change->desc, change->after);
    }
    return true;
}

/* A record that is refused must change nothing. */
static bool replay_one(orr_replay *replay, orr_change_teller *teller, orr_state **state,
                       const orr_stored_record *next)
{
    uint64_t before, after;
    const bool is_derived = (*state)->is_derived;
    REQUIRE(orr_world_hash(&(*state)->world, &before) == ORR_OK);
    REQUIRE(orr_teller_prepare(&host->heap, teller, orr_world_schema(&(*state)->world)) == ORR_OK);
    if (orr_replay_prepare(replay, *state, next) != ORR_OK) {
        REQUIRE(orr_world_hash(&(*state)->world, &after) == ORR_OK && before == after);
        return false;
    }
    if (is_derived && replay->next != NULL && orr_state_derive(replay->next) != ORR_OK) {
        orr_replay_cancel(replay, *state);
        return false;
    }
    orr_tell_changes(teller, replay, &(*state)->world);
    orr_state *migrated = orr_replay_publish(replay, *state);
    if (migrated != NULL) {
        orr_state_destroy(*state);
        *state = migrated;
    }
    return true;
}

/* Gives whether every record was taken. */
static bool replay_all(orr_state **state, pieces log)
{
    size_t sum = 0;
    orr_replay replay = {0};
    orr_change_teller teller = {.callback = read_change, .context = &sum};
    orr_byte_reader in = {log.bytes, log.size, false};
    bool is_taken = true;
    for (orr_stored_record next; orr_record_take(&in, &next);) {
        next.position = (orr_position){0};
        next.body = isolate(next.body, next.body_size);
        is_taken &= replay_one(&replay, &teller, state, &next);
        free((void *)next.body);
    }
    orr_teller_free(&teller);
    orr_replay_free(&replay);
    return is_taken;
}

static void ignore_problem(void *context, uint32_t kind, orr_entity entity)
{
    (void)context, (void)kind, (void)entity;
}

/* Neither a repeated unique key nor a reference to a dead entity keeps a world shut: orr_check()
 * names them, to be repaired. */
static bool is_repairable(const orr_index *index, bool has_duplicate)
{
    return (has_duplicate && index->key != NULL && index->key->kind != ORR_INDEX_ORDERED) ||
           (index->field->on_destroy != 0 && strstr(orr_error_message(), "which is dead") != NULL);
}

static void check_sound(orr_world *world)
{
    const bool has_duplicate = orr_migration_check_keys(world) == ORR_DUPLICATE;
    orr_row_ranges rows = {0};
    uint64_t hash;
    REQUIRE(orr_world_validate(world) != ORR_CORRUPT);
    REQUIRE(orr_world_hash(world, &hash) != ORR_CORRUPT);
    for (size_t id = 0; id < ORR_COUNT_OF(world->components); id++) {
        ORR_EACH_INDEX_AND_TWIN (index, world->components[id]) {
            REQUIRE(orr_index_rows(world->heap, world->components[id], index, 0, &rows) == ORR_OK);
            REQUIRE(index->kind->validate(index, &rows,
                                          &(orr_problem_sink){ignore_problem, NULL}) == ORR_OK ||
                    is_repairable(index, has_duplicate));
        }
    }
    ORR_VEC_FREE(&rows);
}

/* A recovery derives its state after the records, and a follower before them. */
static bool recover(const orr_block_source *blocks, pieces log, bool follows)
{
    const orr_state_config config = orr_db_state_config(host);
    orr_image_head head;
    orr_state *state;
    bool is_accepted = orr_state_load(&config, blocks, NULL, &head, &state) == ORR_OK &&
                       (!follows || orr_state_derive(state) == ORR_OK);
    const bool is_whole = is_accepted && replay_all(&state, log);
    is_accepted = is_accepted && orr_ids_reclaim(&host->heap, &state->world.allocator,
                                                 &state->world.slots) == ORR_OK;
    if (is_accepted && follows) {
        orr_versions versions = {.state = state};
        orr_fence_state fence = {.logger = &host->logger,
                                 .locks = host->fence.locks,
                                 .observers = host->fence.observers,
                                 .commands = host->fence.commands,
                                 .durability = host->fence.durability,
                                 .versions = &versions};
        orr_latch_lock(&fence.locks->latch);
        is_accepted = orr_fence_settle(&fence) == ORR_OK;
        orr_latch_unlock(&fence.locks->latch);
        orr_fence_forget(&fence);
    } else if (is_accepted) {
        is_accepted = orr_state_derive(state) == ORR_OK;
    }
    if (is_accepted) {
        check_sound(&state->world);
    }
    orr_state_destroy(state);
    return is_accepted && is_whole;
}

bool stored_recover(stored_world stored)
{
    block_store store;
    const size_t count = split(stored.image, &store);
    const orr_block_source blocks = {{store.blocks, count, count}, read_block, &store};
    const bool is_accepted = recover(&blocks, stored.log, false);
    const bool is_followed = stored.log.size == 0 || recover(&blocks, stored.log, true);
    for (size_t at = 0; at < count; at++) {
        free(store.bytes[at]);
    }
    return is_accepted && is_followed;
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
