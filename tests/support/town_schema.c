#include "tests/support/town_schema.h"

#include "tests/support/records.h"

#include <stdio.h>

static const town_kind kinds[TOWN_KINDS] = {
    {.name = "Mark"},
    {"Bag", .list = ORR_LIST_RECORDS, .rule = ORR_ON_DESTROY_CLEAR},
    {"Trail", ORR_SINGLE_VERSION, ORR_LIST_RECORDS, .rule = ORR_ON_DESTROY_CLEAR},
    {"Seen", ORR_TRANSIENT, ORR_LIST_RECORDS, .rule = ORR_ON_DESTROY_CLEAR},
    {"Pledges", .list = ORR_LIST_RECORDS, .rule = ORR_ON_DESTROY_REFUSE},
    {"Hosts", ORR_SINGLE_VERSION, ORR_LIST_RECORDS, .rule = ORR_ON_DESTROY_DESTROY},
    {"Motto", .list = ORR_LIST_TEXT},
    {"Chat", ORR_SINGLE_VERSION, .list = ORR_LIST_TEXT},
    {"Blob", .list = ORR_LIST_BYTES},
    {"Noise", ORR_TRANSIENT, .list = ORR_LIST_BYTES},
    {"Member", .rule = ORR_ON_DESTROY_CLEAR, .index = ORR_INDEX_ORDERED},
    {"Owned", .rule = ORR_ON_DESTROY_DESTROY},
    {"Bond", .rule = ORR_ON_DESTROY_REFUSE},
    {"Aim", ORR_SINGLE_VERSION, .rule = ORR_ON_DESTROY_CLEAR, .index = ORR_INDEX_ORDERED},
    {"Leash", ORR_SINGLE_VERSION, .rule = ORR_ON_DESTROY_DESTROY},
    {"Grip", ORR_TRANSIENT, .rule = ORR_ON_DESTROY_REFUSE},
    {"Seat", .index = ORR_INDEX_UNIQUE_UNLESS_DEFAULT},
    {.name = "Badge"}};

const char *const town_archetype_names[TOWN_ARCHETYPES] = {NULL, "Folk", "Hero", "Twin"};

const town_kind *town_kind_of(orr_component component)
{
    return &kinds[component - MARK];
}

bool town_holds_links(orr_component component)
{
    return component != BADGE && town_kind_of(component)->list <= ORR_LIST_RECORDS;
}

size_t town_item_size(orr_component component)
{
    return town_holds_links(component) ? sizeof(Link) : component != BADGE;
}

static bool is_revised(orr_component component)
{
    return component == BAG || component == TRAIL;
}

uint32_t town_list_max(orr_component component, uint32_t revision)
{
    if (town_kind_of(component)->list != ORR_LIST_RECORDS) {
        return town_kind_of(component)->list != 0 ? TOWN_MOST_BYTES : 0;
    }
    return is_revised(component) && revision % 2 == 0 ? TOWN_MOST_LINKS / 3 : TOWN_MOST_LINKS;
}

bool town_hero_has_motto(uint32_t revision)
{
    return revision % 3 == 2;
}

static orr_status next_slot(void *context, orr_entity entity, const orr_old_value *old, void *value)
{
    (void)context, (void)entity, (void)old;
    ((Link *)value)->slot++;
    return ORR_OK;
}

typedef struct record_parts {
    orr_field_desc fields[3];
    orr_index_desc index;
} record_parts;

static orr_component_desc describe(orr_component component, uint32_t revision, record_parts *parts)
{
    static const char *const place[] = {"rank", "slot"};
    const town_kind *kind = town_kind_of(component);
    const bool has_fields = town_holds_links(component);
    *parts = (record_parts){{ORR_FIELD(Link, target, ORR_ENTITY, .on_destroy = kind->rule),
                             ORR_FIELD(Link, rank, ORR_I32), ORR_FIELD(Link, slot, ORR_I32)},
                            {sizeof(orr_index_desc), kind->index, "by_place", place, 2}};
    return ORR_INIT(orr_component_desc, .name = kind->name, .number = component,
                    .revision = is_revised(component) ? revision : 1, .storage = kind->storage,
                    .migrate = is_revised(component) ? next_slot : NULL,
                    .fields = has_fields ? parts->fields : NULL, .field_count = has_fields ? 3 : 0,
                    .list = kind->list, .list_max = town_list_max(component, revision),
                    .indexes = kind->index != 0 ? &parts->index : NULL,
                    .index_count = kind->index != 0);
}

typedef struct description {
    record_parts parts[TOWN_KINDS];
    orr_component_desc records[TOWN_KINDS];
    char bag[16], old_bag[16];
} description;

/* The result points into `room`. */
static orr_schema_desc describe_all(uint32_t revision, description *room)
{
    for (orr_component at = 0; at < TOWN_KINDS; at++) {
        room->records[at] = describe(MARK + at, revision, &room->parts[at]);
    }
    snprintf(room->bag, sizeof room->bag, "Bag%u", revision);
    snprintf(room->old_bag, sizeof room->old_bag, "Bag%u", revision - 1);
    room->records[BAG - MARK].name = room->bag;
    room->records[BAG - MARK].renamed_from = revision > 1 ? room->old_bag : NULL;
    return ORR_INIT(orr_schema_desc, .components = room->records, .component_count = TOWN_KINDS);
}

const orr_schema_desc *town_migrations(uint32_t revision)
{
    static description room;
    static orr_schema_desc schema;
    schema = describe_all(revision, &room);
    return &schema;
}

orr_status town_register(orr_db *db, uint32_t revision)
{
    description room;
    orr_schema_desc schema = describe_all(revision, &room);
    orr_archetype_desc archetypes[] = {
        ORR_ARCHETYPE("Folk", NULL, "Mark", room.bag),
        ORR_LASTING("Hero", revision, NULL, "Mark", room.bag, "Motto"),
        ORR_LASTING("Twin", 1, NULL, "Mark", room.bag)};
    archetypes[1].component_count -= !town_hero_has_motto(revision);
    schema.flags = ORR_SCHEMA_ALLOW_LOSS;
    schema.archetypes = archetypes;
    schema.archetype_count = 3;
    return orr_register(db, &schema);
}
