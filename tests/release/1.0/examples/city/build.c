/* The city's schema, and its first population. */
#include "city.h"

#include <stdio.h>
#include <string.h>

static const orr_field_desc building_fields[] = {
    ORR_FIELD(Building, footprint, ORR_AABB2F, .spatial = ORR_SPATIAL_STATIC),
};
static const orr_field_desc body_fields[] = {
    ORR_FIELD(Body, box, ORR_AABB2F, .spatial = ORR_SPATIAL_DYNAMIC, .space = ORR_SPACE_LOCAL,
              .margin = 3, .category = "kind"),
    ORR_FIELD(Body, kind, ORR_U32),
};
static const orr_field_desc route_fields[] = {
    ORR_FIELD(Route, junction, ORR_I32, .count = 2),
    ORR_FIELD(Route, heading, ORR_U32),
    ORR_FIELD(Route, progress, ORR_F32),
    ORR_FIELD(Route, speed, ORR_F32),
    ORR_FIELD(Route, lane, ORR_F32),
};
static const orr_field_desc turret_fields[] = {ORR_FIELD(Turret, reload, ORR_F32)};
static const orr_field_desc flare_fields[] = {
    ORR_FIELD(Flare, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC),
    ORR_FIELD(Flare, life, ORR_F32),
};
static const orr_field_desc account_fields[] = {
    ORR_FIELD(Account, name, ORR_STRING, .index = ORR_INDEX_UNIQUE),
    ORR_FIELD(Account, gold, ORR_I64),
};

static orr_status register_schema(city *town)
{
    const orr_component_desc components[] = {
        ORR_COMPONENT(Building, building_fields, .id = &town->building),
        ORR_COMPONENT(Account, account_fields, .id = &town->account),
        ORR_COMPONENT(Body, body_fields, .storage = ORR_SINGLE_VERSION, .id = &town->body),
        ORR_COMPONENT(Route, route_fields, .storage = ORR_SINGLE_VERSION, .id = &town->route),
        ORR_COMPONENT(Flare, flare_fields, .storage = ORR_SINGLE_VERSION, .id = &town->flare),
        ORR_COMPONENT(Turret, turret_fields, .storage = ORR_TRANSIENT, .id = &town->turret),
    };
    const orr_archetype_desc archetypes[] = {
        ORR_ARCHETYPE("Buildings", &town->buildings, "Building"),
        ORR_ARCHETYPE("Travellers", &town->travellers, "LocalTransform", "Body", "Route"),
        ORR_ARCHETYPE("Turrets", &town->turrets, "LocalTransform", "Body", "Turret"),
        ORR_ARCHETYPE("Players", &town->players, "LocalTransform", "Body", "Route", "Account"),
        ORR_ARCHETYPE("Flares", &town->flares, "Flare"),
    };
    return orr_register(town->db,
                        &ORR_INIT(orr_schema_desc, .components = components,
                                  .component_count = COUNT_OF(components), .archetypes = archetypes,
                                  .archetype_count = COUNT_OF(archetypes)));
}

/* Up to nine buildings, each somewhere inside its own lot. */
static orr_status build_block(const city *town, orr_txn *txn, uint32_t block)
{
    Building buildings[9];
    size_t count = 0;
    for (uint32_t lot = 0; lot < COUNT_OF(buildings); lot++) {
        const uint32_t bits = city_random(block, lot);
        const uint32_t x = block % BLOCKS * BLOCK_SIDE + 9 + lot % 3 * 14;
        const uint32_t y = block / BLOCKS * BLOCK_SIDE + 9 + lot / 3 * 14;
        if (bits % 7 != 0 && city_random(block, 99) % 12 != 0) {
            buildings[count++] = (Building){
                {(float)(x + (bits >> 8) % 3), (float)(y + (bits >> 12) % 3),
                 (float)(x + 13 - (bits >> 16) % 4), (float)(y + 13 - (bits >> 20) % 4)}};
        }
    }
    const orr_values column = {town->building, sizeof(Building), buildings};
    return orr_spawn_many(txn, town->buildings, count, &column, 1, NULL);
}

static orr_status spawn_traveller(const city *town, orr_txn *txn, uint32_t kind, uint32_t number,
                                  orr_entity *entity)
{
    const uint32_t place = city_random(kind, number);
    const float pace = 1 + (float)(city_random(place, 1) % 100) / 100;
    const Body body = kind == VEHICLE ? (Body){{-2.2F, -1, 2.2F, 1}, kind}
                                      : (Body){{-0.4F, -0.4F, 0.4F, 0.4F}, kind};
    Route route = {.junction = {(int32_t)(place % BLOCKS), (int32_t)(place / BLOCKS % BLOCKS)},
                   .progress = (float)(city_random(place, 2) % BLOCK_SIDE),
                   .speed = kind == VEHICLE ? 7 * pace : pace,
                   .lane = kind == VEHICLE ? 2.5F : 5 + pace};
    route_turn(&route, city_random(place, 3));
    const orr_transform pose = route_pose(&route);
    const orr_values columns[] = {{town->body, sizeof body, &body},
                                  {town->route, sizeof route, &route},
                                  {ORR_LOCAL_TRANSFORM, sizeof pose, &pose}};
    return orr_spawn_many(txn, kind == PLAYER ? town->players : town->travellers, 1, columns,
                          COUNT_OF(columns), entity);
}

static orr_status mount_turret(const city *town, orr_txn *txn, orr_entity vehicle)
{
    const Body body = {{-0.6F, -0.6F, 0.6F, 0.6F}, TURRET};
    orr_entity turret;
    TRY(orr_spawn(txn, town->turrets, &turret));
    TRY(orr_set(txn, turret, town->body, &body, sizeof body));
    TRY(orr_set(txn, turret, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(-1, 0, 2),
                sizeof(orr_transform)));
    return orr_reparent(txn, turret, vehicle, 0);
}

static orr_status build_city(const city *town, orr_txn *txn)
{
    orr_entity entity;
    for (uint32_t block = 0; block < BLOCKS * BLOCKS; block++) {
        TRY(build_block(town, txn, block));
    }
    for (uint32_t number = 0; number < WALKERS; number++) {
        TRY(spawn_traveller(town, txn, WALKER, number, &entity));
    }
    for (uint32_t number = 0; number < VEHICLES; number++) {
        TRY(spawn_traveller(town, txn, VEHICLE, number, &entity));
        if (number % 2 == 0) {
            TRY(mount_turret(town, txn, entity));
        }
    }
    return ORR_OK;
}

/* One transaction, so that a crash leaves the whole city or none of it. */
static orr_status log_players_in(void *context, orr_txn *txn)
{
    city *town = context;
    for (uint32_t number = 0; number < PLAYERS; number++) {
        orr_entity *player = &town->player_ids[number];
        Account account = {.gold = 100};
        snprintf(account.name, sizeof account.name, "player%u", number);
        TRY(orr_find(txn, town->account, "name", account.name, strlen(account.name), player));
        if (*player != ORR_NONE) {
            continue;
        }
        if (number == 0) {
            TRY(build_city(town, txn));
        }
        TRY(spawn_traveller(town, txn, PLAYER, number, player));
        TRY(orr_set(txn, *player, town->account, &account, sizeof account));
    }
    return ORR_OK;
}

orr_status city_prepare(city *town)
{
    TRY(register_schema(town));
    TRY(orr_transact(town->db, NULL, log_players_in, town, NULL));
    for (size_t at = 0; at < PLAYERS; at++) {
        const orr_observer_desc view =
            ORR_INIT(orr_observer_desc, .component = town->body, .follow = town->player_ids[at],
                     .enter_radius = 80, .leave_radius = 90);
        TRY(orr_observer_create(town->db, &view, &town->views[at]));
    }
    return ORR_OK;
}
