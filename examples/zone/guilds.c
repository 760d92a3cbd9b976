/* Guilds. A guild keeps no list of its members: they refer to it, and Orrery knows who does. */
#include "zone.h"

#include <string.h>

orr_status zone_guild_of(const zone *world, orr_txn *txn, orr_entity player, orr_entity *guild)
{
    Member member = {ORR_NONE};
    const orr_status status = orr_get(txn, player, world->member, &member, sizeof member);
    *guild = member.guild;
    return status == ORR_NO_COMPONENT ? ORR_OK : status;
}

orr_status zone_count_members(const zone *world, orr_txn *txn, orr_entity guild, size_t *count)
{
    orr_results members = ORR_INIT(orr_results);
    const orr_status status = orr_referrers(txn, guild, world->member, "guild", &members);
    *count = members.count;
    orr_results_free(&members);
    return status;
}

/* A player gains Member with their first guild. Player is lasting, so they are still one. */
static orr_status enrol(const zone *world, orr_txn *txn, orr_entity player, orr_entity guild)
{
    const Member member = {guild};
    const orr_status status = orr_add(txn, player, world->member, &member, sizeof member);
    return status == ORR_EXISTS ? orr_set(txn, player, world->member, &member, sizeof member)
                                : status;
}

/* One thread does all joining. With more, a guild could grow past GUILD_SIZE unless the
 * transaction were ORR_TXN_SERIALIZABLE. */
static orr_status join_or_found(const zone *world, orr_txn *txn, orr_entity player, deed *done)
{
    Guild wanted = {.leader = player};
    orr_entity guild;
    size_t members;
    snprintf(wanted.name, sizeof wanted.name, "guild%u",
             zone_random(player, orr_current_tick(world->db)) % GUILD_NAMES);
    TRY(orr_find(txn, world->guild, "name", wanted.name, strlen(wanted.name), &guild));
    if (guild == ORR_NONE) {
        TRY(orr_spawn(txn, 0, &guild));
        TRY(orr_add(txn, guild, world->guild, &wanted, sizeof wanted));
    }
    TRY(zone_count_members(world, txn, guild, &members));
    *done = members < GUILD_SIZE ? JOINED : NOTHING;
    return members < GUILD_SIZE ? enrol(world, txn, player, guild) : ORR_OK;
}

orr_status zone_visit_guild(const zone *world, orr_txn *txn, orr_entity player, deed *done)
{
    orr_entity entity;
    Guild guild;
    TRY(zone_guild_of(world, txn, player, &entity));
    if (entity == ORR_NONE) {
        return join_or_found(world, txn, player, done);
    }
    TRY(orr_get(txn, entity, world->guild, &guild, sizeof guild));
    *done = guild.leader == player ? DISBANDED : NOTHING;
    /* The rule on Member.guild frees every member in this commit, the logged-out ones too. */
    return guild.leader == player ? orr_destroy(txn, entity, 0) : ORR_OK;
}
