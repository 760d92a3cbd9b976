/* What the zone stores. */
#include "zone.h"

#include <inttypes.h>

static const orr_field_desc account_fields[] = {
    ORR_FIELD(Account, name, ORR_STRING, .index = ORR_INDEX_UNIQUE),
#ifdef ZONE_NEXT
    ORR_FIELD(Account, gold, ORR_I64),
    ORR_FIELD(Account, founder, ORR_BOOL),
#else
    ORR_FIELD(Account, gold, ORR_I32),
#endif
};
static const orr_field_desc trade_fields[] = {
    ORR_FIELD(Trade, payer, ORR_ENTITY),
    ORR_FIELD(Trade, payee, ORR_ENTITY),
    ORR_FIELD(Trade, gold, ORR_I32),
};
static const orr_field_desc item_fields[] = {
    ORR_FIELD(Item, kind, ORR_U32),
    ORR_FIELD(Item, count, ORR_U32),
};
static const orr_field_desc chest_fields[] = {ORR_FIELD(Chest, lantern, ORR_ENTITY)};
static const orr_field_desc lantern_fields[] = {ORR_FIELD(Lantern, colour, ORR_U32)};
static const orr_field_desc depot_fields[] = {
    ORR_FIELD(Depot, name, ORR_STRING, .index = ORR_INDEX_UNIQUE),
    ORR_FIELD(Depot, prefab, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_REFUSE),
    ORR_FIELD(Depot, dropped, ORR_U64),
};
/* To delete a player would disband the guild that they lead, and that would free its members. */
static const orr_field_desc guild_fields[] = {
    ORR_FIELD(Guild, name, ORR_STRING, .index = ORR_INDEX_UNIQUE),
    ORR_FIELD(Guild, leader, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_DESTROY),
};
static const orr_field_desc member_fields[] = {
    ORR_FIELD(Member, guild, ORR_ENTITY, .on_destroy = ORR_ON_DESTROY_CLEAR),
};
static const orr_field_desc body_fields[] = {
    ORR_FIELD(Body, circle, ORR_SPHERE2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 2,
              .space = ORR_SPACE_LOCAL, .category = "kind"),
    ORR_FIELD(Body, kind, ORR_U32),
};
static const orr_field_desc motion_fields[] = {ORR_FIELD(Motion, velocity, ORR_VEC2F)};
static const orr_field_desc fighter_fields[] = {
    ORR_FIELD(Fighter, reload, ORR_F32),
    ORR_FIELD(Fighter, wounds, ORR_U32),
};
static const orr_field_desc shot_fields[] = {
    ORR_FIELD(Shot, shooter, ORR_ENTITY),
    ORR_FIELD(Shot, at, ORR_VEC2D),
    ORR_FIELD(Shot, direction, ORR_VEC2D),
    ORR_FIELD(Shot, life, ORR_F32),
};

#ifdef ZONE_NEXT
/* Widening `gold` needs no code. `founder` does, since it differs from a new account's default. */
static orr_status mark_founder(void *context, orr_entity entity, const orr_old_value *old,
                               void *value)
{
    (void)context;
    (void)entity;
    ((Account *)value)->founder = orr_old_revision(old) < 2;
    return ORR_OK;
}
#endif

static void print_step(void *context, const orr_plan_step *step)
{
    (void)context;
    if (step->entities > 0) {
        printf("migrating %s: %s, in %" PRIu64 " entities\n", step->subject, step->change,
               step->entities);
    }
}

orr_status zone_register(zone *world)
{
    const orr_component_desc components[] = {
#ifdef ZONE_NEXT
        ORR_COMPONENT(Account, account_fields, .id = &world->account, .revision = 2,
                      .migrate = mark_founder),
#else
        ORR_COMPONENT(Account, account_fields, .id = &world->account),
#endif
        ORR_COMPONENT(Trade, trade_fields, .id = &world->trade),
        ORR_COMPONENT(Body, body_fields, .id = &world->body, .storage = ORR_SINGLE_VERSION),
        ORR_COMPONENT(Motion, motion_fields, .id = &world->motion, .storage = ORR_SINGLE_VERSION),
        ORR_COMPONENT(Fighter, fighter_fields, .id = &world->fighter,
                      .storage = ORR_SINGLE_VERSION),
        ORR_COMPONENT(Shot, shot_fields, .id = &world->shot, .storage = ORR_TRANSIENT),
        ORR_INIT(orr_component_desc, .name = "Inventory", .list_max = ITEM_KINDS,
                 .size = sizeof(Item), .fields = item_fields, .field_count = COUNT_OF(item_fields),
                 .id = &world->inventory),
        ORR_COMPONENT(Chest, chest_fields, .id = &world->chest),
        ORR_COMPONENT(Lantern, lantern_fields, .id = &world->lantern),
        ORR_COMPONENT(Depot, depot_fields, .id = &world->depot),
        ORR_COMPONENT(Guild, guild_fields, .id = &world->guild),
        ORR_COMPONENT(Member, member_fields, .id = &world->member),
    };
    const orr_archetype_desc archetypes[] = {
        /* Revision 1 was not lasting and had no Inventory. Its players migrate, with empty ones. */
        ORR_LASTING("Player", 2, &world->players, "Account", "Inventory", "Fighter", "Body",
                    "Motion", "LocalTransform"),
        ORR_ARCHETYPE("Vehicle", &world->vehicles, "Body", "Motion", "LocalTransform"),
        ORR_ARCHETYPE("LedgerLine", &world->trades, "Trade"),
        ORR_ARCHETYPE("Projectile", &world->shots, "Shot"),
        ORR_ARCHETYPE("TreasureChest", &world->chests, "Chest", "Inventory", "Body",
                      "LocalTransform"),
        ORR_ARCHETYPE("ChestLantern", &world->lanterns, "Lantern", "LocalTransform"),
    };
    return orr_register(world->db,
                        &ORR_INIT(orr_schema_desc, .components = components,
                                  .component_count = COUNT_OF(components), .archetypes = archetypes,
                                  .archetype_count = COUNT_OF(archetypes), .plan = print_step));
}
