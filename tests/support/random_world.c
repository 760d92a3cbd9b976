#include "tests/support/random_world.h"

#include "tests/support/game_db.h"
#include "tests/support/records.h"

#include <stdio.h>

enum { FIELDS_EACH = 4, MOST_ITEMS = 3, TYPES = ORR_SPHERE3D };

/* Names that SQL, SQLite or the dump might have had a use for. */
static const char *const component_names[] = {"table",     "Order",       "main",
                                              "json_each", "dbstat",      "entities",
                                              "Bag.items", "Bag",         "temp.select",
                                              "Items_Bag", "Text",        "pragma_table_info",
                                              "x",         "more_1_Wide", "orrery.cluster.Parcel"};
static const char *const field_names[] = {"entity", "Item", "rowid", "oid",  "_rowid_", "select",
                                          "at",     "at_x", "index", "NaN_", "orr_dump"};

static const uint64_t odd_bits[] = {0,
                                    UINT64_MAX,
                                    (uint64_t)1 << 63,
                                    INT64_MAX,
                                    0x8000000080000000,
                                    0x7ff8000000000000,
                                    0x7ff0000000000001,
                                    0xfff0000000000000,
                                    0x7fc000007fc00000,
                                    0x7f8000017f800001,
                                    0x7f800000ff800000,
                                    0x0000000100000001,
                                    0x4014000040a00000};

static void fill_with_bits(test_rng *rng, uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        const uint64_t bits =
            test_below(rng, 2) ? odd_bits[test_below(rng, LENGTH(odd_bits))] : test_random(rng);
        memcpy(bytes + at, &bits, size - at < sizeof bits ? size - at : sizeof bits);
    }
}

/* Texts that SQLite might take for a number, or for SQL. One may fill its room. */
static void fill_with_text(test_rng *rng, uint8_t *bytes, size_t size)
{
    static const char *const texts[] = {"", "007", "1e3", "NaN", "');--\"", "\xc3\xa9\n"};
    const char *text = texts[test_below(rng, LENGTH(texts))];
    const bool fills = strlen(text) >= size || test_below(rng, 3) == 0;
    memset(bytes, 'w', size);
    if (!fills) {
        memcpy(bytes, text, strlen(text) + 1);
    }
}

static void make_admissible(test_rng *rng, const orr_field_desc *field, uint8_t *bytes)
{
    for (size_t at = 0; field->type == ORR_BOOL && at < field->size; at++) {
        bytes[at] &= 1;
    }
    for (size_t at = 0; field->type == ORR_STRING && at < field->size; at += field->length) {
        fill_with_text(rng, bytes + at, field->length);
    }
    /* No id has its top bit set. */
    for (size_t at = 0; field->type == ORR_ENTITY && at < field->size; at += sizeof(orr_entity)) {
        bytes[at + sizeof(orr_entity) - 1] &= 0x7f;
    }
    if (field->spatial != 0 || field->on_destroy != 0) {
        memset(bytes, 0, field->size);
    }
}

/* The schema */

static void add_random_component(random_world *world, uint32_t number)
{
    test_rng *rng = &world->rng;
    static uint8_t defaults[FIELDS_EACH][256];
    orr_field_desc fields[FIELDS_EACH];
    const uint32_t first_name = test_below(rng, LENGTH(field_names));
    const uint32_t shift = (uint32_t)(world->rng.state % TYPES);
    orr_component_desc desc = RECORD(component_names[number], .revision = 1 + test_below(rng, 3),
                                     .storage = number % 7 == 6 ? ORR_TRANSIENT : number % 2,
                                     .number = number % 4 == 3 ? 500 - number : 0,
                                     .renamed_from = number == 5 ? "Former" : NULL);
    if (number >= 12) {
        desc.list = number == 14 ? ORR_LIST_BYTES : ORR_LIST_TEXT;
        desc.list_max = 9;
    } else if (number != 11) {
        desc.list_max = number % 3 == 1 ? MOST_ITEMS : 0;
        desc.fields = fields;
        desc.field_count = FIELDS_EACH;
    }
    for (uint32_t at = 0; at < desc.field_count; at++) {
        orr_field_desc *field = &fields[at];
        orr_type_info type = ORR_INIT(orr_type_info);
        *field = (orr_field_desc)FIELD(field_names[(first_name + at) % LENGTH(field_names)],
                                       1 + (at == 0 ? shift : number * 3 + at) % TYPES,
                                       .count = test_below(rng, 3) == 0 ? 3 : 1,
                                       .renamed_from = at == 2 ? "former" : NULL);
        EXPECT_OK(orr_type_describe(field->type, &type));
        field->length = field->type == ORR_STRING ? 1 + test_below(rng, 9) : 0;
        field->size = field->count * (field->length > 0 ? field->length : type.size);
        field->on_destroy = field->type == ORR_ENTITY ? test_below(rng, 2) : 0;
        if (at == 1 && type.dimensions > 0 && field->count == 1 && desc.list_max == 0) {
            field->spatial = 1 + test_below(rng, 2);
            field->margin = field->spatial == ORR_SPATIAL_DYNAMIC ? 0.1 : 0;
        }
        memset(defaults[at], 0, sizeof defaults[at]);
        fill_with_bits(rng, defaults[at], field->size);
        make_admissible(rng, field, defaults[at]);
        field->default_value = defaults[at];
    }
    EXPECT_OK(orr_register(world->db, SCHEMA(.components = &desc, .component_count = 1)));
}

static void add_schema(random_world *world, bool is_wide)
{
    for (uint32_t number = 0; number < LENGTH(component_names); number++) {
        add_random_component(world, number);
    }
    const orr_index_desc by_both = ORR_INDEX("by_both", ORR_INDEX_ORDERED, "rank", "kinds");
    const orr_schema_desc *rest = SCHEMA(
        RECORDS(RECORD("Hull", .storage = ORR_SINGLE_VERSION, .indexes = &by_both, .index_count = 1,
                       FIELDS(FIELD("box", ORR_AABB3F, .spatial = ORR_SPATIAL_DYNAMIC,
                                    .space = ORR_SPACE_LOCAL, .category = "kinds"),
                              FIELD("kinds", ORR_U32),
                              FIELD("rank", ORR_I16, .index = ORR_INDEX_ORDERED),
                              FIELD("aim", ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_CLEAR)))),
        ARCHETYPES(ORR_ARCHETYPE("Node", NULL, "LocalTransform", "Hull"),
                   ORR_LASTING("Keeper", 2, NULL, "table")),
        SENDS(ORR_SEND("LocalTransform", .step = 0.01), ORR_SEND("Hull"),
              ORR_SEND("Hull", .field = "rank", .to = ORR_SEND_OWNER)));
    EXPECT_OK(orr_register(world->db, rest));
    if (is_wide) {
        EXPECT_OK(orr_register(
            world->db, SCHEMA(RECORDS(RECORD("Wide", FIELDS(FIELD("cells", ORR_U8, .count = 2100),
                                                            FIELD("entity", ORR_F64))),
                                      RECORD("Long", .list_max = MOST_ITEMS,
                                             FIELDS(FIELD("path", ORR_VEC2F, .count = 501)))))));
    }
}

/* Entities */

static void add_random_value(random_world *world, orr_txn *txn, orr_entity entity, orr_component id)
{
    static _Alignas(8) uint8_t bytes[MOST_ITEMS * ORR_MAX_COMPONENT_SIZE];
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    EXPECT_OK(orr_component_describe(world->db, id, &desc));
    orr_list list = {bytes, desc.list != 0 ? test_below(&world->rng, desc.list_max + 1) : 1,
                     desc.size};
    fill_with_bits(&world->rng, bytes, (size_t)list.count * desc.size);
    if (desc.list == ORR_LIST_TEXT) {
        fill_with_text(&world->rng, bytes, desc.list_max);
        list.count = (uint32_t)strnlen((const char *)bytes, desc.list_max);
    }
    for (size_t at = 0; at < desc.field_count * list.count; at++) {
        orr_field_desc field = ORR_INIT(orr_field_desc);
        EXPECT_OK(orr_field_describe(world->db, id, at % desc.field_count, &field));
        make_admissible(&world->rng, &field,
                        bytes + at / desc.field_count * desc.size + field.offset);
    }
    const orr_status status =
        desc.list != 0 ? orr_add(txn, entity, id, &list, sizeof list)
                       : orr_add(txn, entity, id, desc.size > 0 ? bytes : NULL, desc.size);
    EXPECT_MSG(status == ORR_OK || status == ORR_EXISTS, "%s", orr_error_message());
}

static void spawn_some(random_world *world, size_t end)
{
    test_rng *rng = &world->rng;
    orr_txn *txn = game_begin(world->db);
    const size_t first = world->count;
    for (; world->count < end; world->count++) {
        orr_entity *entity = &world->entities[world->count];
        EXPECT_OK(orr_spawn(txn, test_below(rng, 3), entity));
        for (orr_component id = ORR_PARENT; (id = orr_component_next(world->db, id)) != 0;) {
            if (test_below(rng, 3) == 0 && world->count % 8 != 0) {
                add_random_value(world, txn, *entity, id);
            }
        }
        if (world->count > first && test_below(rng, 2) == 0) {
            const orr_entity parent =
                world->entities[first + test_below(rng, world->count - first)];
            EXPECT_OK(orr_reparent(txn, *entity, parent, 0));
        }
        EXPECT_OK(test_below(rng, 6) == 0 ? orr_disable(txn, *entity) : ORR_OK);
    }
    game_commit(txn);
}

static void scribble_in_place(random_world *world, orr_component id)
{
    orr_component_desc desc = ORR_INIT(orr_component_desc);
    orr_batch *batch;
    EXPECT_OK(orr_component_describe(world->db, id, &desc));
    if (desc.storage != ORR_SINGLE_VERSION || desc.size == 0) {
        return;
    }
    orr_query *query = QUERY(world->db, {id, ORR_WRITE});
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
        void *values = NULL;
        size_t count = 1;
        if (desc.list == 0) {
            values = orr_batch_write(batch, 0);
        } else if ((count = ((const orr_list *)orr_batch_read(batch, 0))->count) > 0) {
            EXPECT_OK(orr_batch_list_write(batch, 0, orr_batch_entities(batch)[0], &values));
        }
        fill_with_bits(&world->rng, values, test_below(&world->rng, 2) * count * desc.size);
    }
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
}

void random_world_fill(random_world *world, orr_db *db, uint64_t stream, bool is_wide)
{
    *world = (random_world){.db = db, .rng = test_rng_start(stream)};
    add_schema(world, is_wide);
    spawn_some(world, RANDOM_WORLD_MOST / 2);
    game_fence(db);
    for (size_t at = world->count / 2; at < world->count; at += 2) {
        if (game_is_alive(db, world->entities[at])) {
            game_destroy(db, world->entities[at]);
        }
    }
    game_fence(db);
    spawn_some(world, RANDOM_WORLD_MOST);
    game_destroy(db, world->entities[RANDOM_WORLD_MOST - 1]);
    for (orr_component id = 0; (id = orr_component_next(db, id)) != 0;) {
        scribble_in_place(world, id);
    }
}
