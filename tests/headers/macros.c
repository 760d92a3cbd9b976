/* Every macro of the public headers, in the part of C that is also C++. As either, main() finds the
 * same values in what they make. */
#include <orrery/cluster.h>
#include <orrery/orrery.h>
#include <orrery_decoder.h>
#include <stdio.h>
#include <string.h>

typedef struct Item {
    orr_entity owner;
    uint32_t slot;
    float at[3];
} Item;

static orr_component item;
static orr_archetype chest;

static const orr_field_desc item_fields[] = {
    ORR_FIELD(Item, owner, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_CLEAR),
    ORR_FIELD(Item, slot, ORR_U32),
    ORR_FIELD(Item, at, ORR_VEC3F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 2),
};
static const orr_index_desc indexes[] = {ORR_INDEX("by_slot", ORR_INDEX_UNIQUE, "owner", "slot")};
static const orr_component_desc components[] = {
    ORR_COMPONENT(Item, item_fields, .revision = 2, .storage = ORR_TRANSIENT, .id = &item,
                  .indexes = indexes, .index_count = 1),
    ORR_COMPONENT(Item, item_fields),
    ORR_TAG("Frozen"),
    ORR_TEXT("Bio", 500, .revision = 3),
    ORR_BYTES("Skin", 64),
    ORR_INITIALIZER(orr_component_desc, .name = "game.Mark"),
};
static const orr_archetype_desc archetypes[] = {
    ORR_ARCHETYPE("Chest", &chest, "Item"),
    ORR_LASTING("Player", 4, NULL, "Item", "Bio", "Skin"),
};
static const orr_send_rule rules[] = {ORR_SEND("Item"), ORR_SEND("Item", .field = "at", .step = 1)};

static int failures;

static void check(bool holds, int line)
{
    if (!holds) {
        fprintf(stderr, "macros.c:%d: not so\n", line);
        failures++;
    }
}

#define CHECK(condition) check(condition, __LINE__)
#define SAME(a, b) (strcmp(a, b) == 0)

static void check_records(void)
{
    CHECK(item_fields[0].on_destroy == ORR_ON_DESTROY_CLEAR && item_fields[1].spatial == 0);
    CHECK(item_fields[2].struct_size == sizeof(orr_field_desc) && SAME(item_fields[2].name, "at"));
    CHECK(item_fields[2].offset == 12 && item_fields[2].size == 12 && item_fields[2].margin > 1);
    CHECK(indexes[0].field_count == 2 && SAME(indexes[0].fields[1], "slot"));
    for (size_t at = 0; at < sizeof components / sizeof components[0]; at++) {
        CHECK(components[at].struct_size == sizeof(orr_component_desc));
    }
    CHECK(SAME(components[0].name, "Item") && components[0].size == sizeof(Item));
    CHECK(components[0].fields == item_fields && components[0].field_count == 3);
    CHECK(components[0].revision == 2 && components[0].storage == ORR_TRANSIENT);
    CHECK(components[0].id == &item && components[0].indexes == indexes && !components[1].id);
    CHECK(SAME(components[2].name, "Frozen") && components[2].field_count == 0);
    CHECK(components[3].list == ORR_LIST_TEXT && components[3].list_max == 500);
    CHECK(components[3].revision == 3 && components[4].list == ORR_LIST_BYTES);
    CHECK(archetypes[0].id == &chest && archetypes[0].component_count == 1);
    CHECK(archetypes[1].component_count == 3 && SAME(archetypes[1].components[2], "Skin"));
    CHECK(archetypes[1].flags == ORR_ARCHETYPE_LASTING && archetypes[1].revision == 4);
    CHECK(SAME(rules[0].component, "Item") && !rules[0].field && SAME(rules[1].field, "at"));
}

/* C++ compilers warn of other things in a template. */
#ifdef __cplusplus
template <class = void>
#endif
static void check_values(uint32_t workers, short x)
{
    orr_component local = ORR_PARENT;
    const orr_component_desc tag = ORR_TAG("Local", .id = &local);
    const orr_archetype_desc here[] = {ORR_ARCHETYPE("Here", NULL, "Local", "Frozen")};
    const orr_options options = ORR_INIT(orr_options, .flags = ORR_OPEN_CREATE, .workers = workers);
    const orr_observer_desc view = ORR_INIT(orr_observer_desc, .centre = {1, 2, 3});
    const orr_filter filter = ORR_INIT(orr_filter, .flags = ORR_ID_ORDER | ORR_WITH_DISABLED);
    const orr_zone_state state = ORR_INIT(orr_zone_state);
    const orr_decoder_options decoding = ORR_DECODER_INIT(orr_decoder_options, .session = 7);
    const orr_decoder_stats stats = ORR_DECODER_INIT(orr_decoder_stats);
    const orr_transform pose = ORR_TRANSFORM_AT(x, 0.5, 2);
    const Item items[2] = {{ORR_NONE, 0, {0, 0, 0}}, {0x300000005, 0, {0, 0, 0}}};
    const orr_list list = ORR_LIST(items, x);

    CHECK(tag.id == &local && here[0].component_count == 2 &&
          SAME(here[0].components[1], "Frozen"));
    CHECK(options.struct_size == sizeof options && options.workers == workers && !options.pool);
    CHECK(view.centre[2] > 2 && filter.flags == 1025 && state.struct_size == sizeof state);
    CHECK(decoding.struct_size == sizeof decoding && decoding.session == 7 && stats.bytes == 0);
    CHECK(pose.position[0] > 1 && pose.position[1] > 0 && pose.scale > 0 && pose.rotation[3] > 0);
    CHECK(list.items == items && list.count == 2 && list.item_size == sizeof(Item));
    CHECK(ORR_SLOT_OF(items[1].owner) == 5 && ORR_LOCAL_TRANSFORM + ORR_LOCAL_TO_WORLD == local);
    CHECK(ORR_LIST_END == SIZE_MAX && ORR_EVERYTHING == UINT64_MAX && ORR_NO_LAG < 0);
}

int main(void)
{
    check_records();
    check_values(4, 2);
    return failures;
}
