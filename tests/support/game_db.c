#include "tests/support/game_db.h"

#include "tests/support/records.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static void register_schema(orr_db *db)
{
    static const Box hull = {{-0.5F, -0.5F, -0.5F}, {0.5F, 0.5F, 0.5F}};
    orr_component last_component;
    orr_archetype last_archetype;
    const orr_schema_desc *schema = SCHEMA(
        RECORDS(
            RECORD("Position", .storage = ORR_SINGLE_VERSION,
                   FIELDS(FIELD("at", ORR_VEC3F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1,
                                .category = "category"),
                          FIELD("category", ORR_U32, .default_value = &(uint32_t){1}))),
            RECORD("Velocity", .storage = ORR_SINGLE_VERSION, FIELDS(FIELD("speed", ORR_VEC3F))),
            RECORD("Hull", .storage = ORR_SINGLE_VERSION,
                   FIELDS(FIELD("box", ORR_AABB3F, .spatial = ORR_SPATIAL_DYNAMIC,
                                .space = ORR_SPACE_LOCAL, .margin = 1, .default_value = &hull))),
            RECORD("Hit", .storage = ORR_SINGLE_VERSION, FIELDS(FIELD("by", ORR_I32))),
            RECORD("Scratch", .storage = ORR_TRANSIENT, FIELDS(FIELD("n", ORR_I32))),
            RECORD("Health", FIELDS(FIELD("points", ORR_I32, .default_value = &(int32_t){100}))),
            RECORD("Target", FIELDS(FIELD("entity", ORR_ENTITY))),
            RECORD("Account", FIELDS(FIELD("number", ORR_I32, .index = ORR_INDEX_UNIQUE))),
            RECORD("Frozen", .id = &last_component)),
        ARCHETYPES(ORR_ARCHETYPE("Mover", NULL, "Position", "Velocity", "Health"),
                   ORR_ARCHETYPE("Node", NULL, "LocalTransform"),
                   ORR_ARCHETYPE("Vehicle", NULL, "LocalTransform", "Hull"),
                   ORR_ARCHETYPE("Player", &last_archetype, "Account")));
    EXPECT_OK(orr_register(db, schema));
    EXPECT_EQ(last_component, FROZEN);
    EXPECT_EQ(last_archetype, PLAYER);
}

orr_db *game_open(const char *path, const orr_options *options)
{
    orr_options ours = options != NULL ? *options : ORR_INIT(orr_options);
    orr_db *db;
    ours.flags |= ORR_OPEN_ASYNC | (ours.flags & ORR_OPEN_READ_ONLY ? 0 : ORR_OPEN_CREATE);
    EXPECT_OK(orr_open(path, &ours, &db));
    register_schema(db);
    return db;
}

void game_close(orr_db *db)
{
    EXPECT_OK(orr_check(db, NULL, NULL));
    EXPECT_OK(orr_close(db));
}

orr_txn *game_begin(orr_db *db)
{
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(db, NULL, &txn));
    return txn;
}

void game_commit(orr_txn *txn)
{
    EXPECT_OK(orr_txn_commit(txn, NULL));
}

orr_fence_stats game_fence(orr_db *db)
{
    orr_fence_stats stats = ORR_INIT(orr_fence_stats);
    EXPECT_OK(orr_fence(db, &stats));
    return stats;
}

orr_query *game_query(orr_db *db, const orr_term *terms, size_t count)
{
    orr_query *query;
    EXPECT_OK(orr_query_create(db, &ORR_INIT(orr_query_desc, .terms = terms, .term_count = count),
                               &query));
    return query;
}

size_t game_iterate(orr_query *query, orr_txn *txn, orr_chunk_fn *visit, void *context)
{
    orr_batch *batch;
    size_t rows = 0;
    EXPECT_OK(orr_batch_open(query, txn, &batch));
    while (orr_batch_next(batch)) {
        EXPECT(orr_batch_count(batch) > 0);
        rows += orr_batch_count(batch);
        if (visit != NULL) {
            visit(batch, context);
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    return rows;
}

static size_t size_of(orr_db *db, orr_component component)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    EXPECT_OK(orr_component_describe(db, component, &desc));
    return desc.size;
}

void game_spawn_many(orr_db *db, orr_archetype archetype, size_t count, orr_entity *entities)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn_many(txn, archetype, count, NULL, 0, entities));
    game_commit(txn);
}

orr_entity game_spawn(orr_db *db, orr_archetype archetype)
{
    orr_entity entity;
    game_spawn_many(db, archetype, 1, &entity);
    return entity;
}

void game_destroy(orr_db *db, orr_entity entity)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_destroy(txn, entity, 0));
    game_commit(txn);
}

void game_add(orr_db *db, orr_entity entity, orr_component component, const void *value)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_add(txn, entity, component, value, value != NULL ? size_of(db, component) : 0));
    game_commit(txn);
}

void game_remove(orr_db *db, orr_entity entity, orr_component component)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_remove(txn, entity, component));
    game_commit(txn);
}

void game_reparent(orr_db *db, orr_entity entity, orr_entity parent, uint32_t flags)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_reparent(txn, entity, parent, flags));
    game_commit(txn);
}

void game_read(orr_db *db, orr_entity entity, orr_component component, void *value)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_get(txn, entity, component, value, size_of(db, component)));
    orr_txn_rollback(txn);
}

int32_t game_number(orr_db *db, orr_entity entity, orr_component component)
{
    int32_t number;
    EXPECT_EQ(size_of(db, component), sizeof number);
    game_read(db, entity, component, &number);
    return number;
}

bool game_has(orr_db *db, orr_entity entity, orr_component component)
{
    orr_txn *txn = game_begin(db);
    const orr_status status = orr_get(txn, entity, component, NULL, 0);
    EXPECT(status == ORR_OK || status == ORR_NO_COMPONENT);
    orr_txn_rollback(txn);
    return status == ORR_OK;
}

bool game_is_alive(orr_db *db, orr_entity entity)
{
    orr_txn *txn = game_begin(db);
    const orr_status status = orr_components_of(txn, entity, NULL, 0, NULL);
    EXPECT(status == ORR_OK || status == ORR_NO_ENTITY);
    orr_txn_rollback(txn);
    return status == ORR_OK;
}

orr_entity game_parent(orr_db *db, orr_entity entity)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_parent_of(txn, entity, &entity));
    orr_txn_rollback(txn);
    return entity;
}

orr_entity game_at(orr_db *db, orr_component component, double x, double y, double z)
{
    const double point[3] = {x, y, z};
    orr_entity found = ORR_NONE;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_search_box(txn, component, point, point, NULL,
                             &ORR_INIT(orr_results, .entities = &found, .capacity = 1)));
    orr_txn_rollback(txn);
    return found;
}

typedef struct write_order {
    write_path path;
    orr_entity entity;
    orr_component component;
    const void *value;
    size_t size;
} write_order;

/* Asks to write only in the entity's own chunk, so that no other counts as changed. */
static void write_in_batch(orr_batch *batch, void *context)
{
    const write_order *order = context;
    const orr_entity *entities = orr_batch_entities(batch);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        if (entities[row] != order->entity) {
            continue;
        }
        if (order->path < WRITE_COLUMN) {
            EXPECT_OK(orr_commands_set(orr_batch_commands(batch), order->entity, order->component,
                                       order->value, order->size));
        } else if (order->path == WRITE_BY_ID) {
            memcpy(orr_batch_write_id(batch, 0, order->entity), order->value, order->size);
        } else {
            memcpy((char *)orr_batch_write(batch, 0) + row * order->size, order->value,
                   order->size);
        }
    }
}

static void write_by_iterating(orr_db *db, write_order *order)
{
    const orr_term term = {order->component, (order->path >= WRITE_COLUMN ? ORR_WRITE : 0U) |
                                                 (order->path == WRITE_BY_ID ? ORR_BY_ID : 0U)};
    if (order->path == WRITE_SYSTEM_BUFFER || order->path == WRITE_SYSTEM_COLUMN) {
        EXPECT_OK(orr_system_add(db, SYSTEM("write", .group = ORR_GROUP_FRAME, TERMS(term),
                                            .chunk = write_in_batch, .context = order)));
        EXPECT_OK(orr_frame(db, 0, NULL));
        EXPECT_OK(orr_system_remove(db, "write"));
        return;
    }
    orr_query *query = game_query(db, &term, 1);
    game_iterate(query, NULL, write_in_batch, order);
    orr_query_destroy(query);
    EXPECT_OK(orr_sync(db, NULL));
}

void game_write(orr_db *db, write_path path, orr_entity entity, orr_component component,
                const void *value)
{
    write_order order = {path, entity, component, value, size_of(db, component)};
    if (path == WRITE_TRANSACTION) {
        orr_txn *txn = game_begin(db);
        EXPECT_OK(orr_set(txn, entity, component, value, order.size));
        game_commit(txn);
    } else if (path == WRITE_OWN_BUFFER) {
        orr_commands *commands;
        EXPECT_OK(orr_commands_begin(db, &commands));
        EXPECT_OK(orr_commands_set(commands, entity, component, value, order.size));
        EXPECT_OK(orr_commands_play(commands, NULL));
    } else {
        write_by_iterating(db, &order);
    }
}

void game_note(game_notes *notes, const char *format, ...)
{
    const size_t length = strlen(notes->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(notes->text + length, sizeof notes->text - length, format, arguments);
    va_end(arguments);
    notes->count++;
}

void game_note_log(void *notes, uint32_t level, const char *message)
{
    (void)level;
    game_note(notes, "%s\n", message);
}

void game_note_skip(void *notes, const orr_skip *skip)
{
    EXPECT(skip->message[0] != '\0');
    game_note(notes, "%s in %s on %" PRIu64 "\n", orr_status_name(skip->reason), skip->system,
              skip->entity);
}

void game_expect_note(const game_notes *notes, const char *format, ...)
{
    char wanted[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(wanted, sizeof wanted, format, arguments);
    va_end(arguments);
    EXPECT_MSG(strstr(notes->text, wanted) != NULL, "\"%s\" is not in \"%s\"", wanted, notes->text);
}
