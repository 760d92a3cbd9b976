#include "engine/log/link_check.h"

#include <inttypes.h>

typedef struct link_checker {
    const orr_world *world;
    const orr_write_set *set;
    bool moves_old; /* Unless an existing entity gets a new parent, none of those is in a cycle. */
    orr_map walks;  /* From an entity to the number of the walk up that first met it. */
    uint64_t walk;
} link_checker;

/* The entity as the set leaves it. */
static orr_entity_ref look_up(const link_checker *check, orr_entity entity)
{
    orr_entity_ref ref = {.entity = entity};
    if (entity != ORR_NONE && !orr_write_set_find(check->set, &ref)) {
        ref.table = orr_world_table_of(check->world, entity);
    }
    return ref;
}

static const orr_entity *parent_of(const link_checker *check, const orr_entity_ref *ref)
{
    if (ref->table == NULL || !orr_table_has(ref->table, ORR_PARENT)) {
        return NULL;
    }
    const orr_entity *staged = orr_write_set_value(check->set, ref, ORR_PARENT);
    return staged != NULL ? staged : orr_world_value(check->world, ref->entity, ORR_PARENT);
}

static orr_status walk_up(link_checker *check, orr_entity start)
{
    orr_entity_ref ref = look_up(check, start);
    check->walk++; /* Two may have one start: a child that moves out, and whose parent goes. */
    for (const orr_entity *parent; (parent = parent_of(check, &ref)) != NULL;) {
        const uint64_t *walk = orr_map_find(&check->walks, ref.entity);
        if (walk != NULL) {
            return *walk != check->walk
                       ? ORR_OK
                       : ORR_FAIL(ORR_CORRUPT, "a commit makes %" PRIu64 " its own ancestor",
                                  ref.entity);
        }
        ORR_TRY(orr_map_set(check->world->heap, &check->walks, ref.entity, check->walk));
        const orr_entity_ref child = ref;
        ref = look_up(check, *parent);
        if (ref.table == NULL) {
            return ORR_FAIL(ORR_CORRUPT, "a commit leaves %" PRIu64 " with a dead parent",
                            child.entity);
        }
        ORR_TRY(orr_check_inherits(child.entity, child.table, ref.table));
        if (!check->moves_old && ref.spawned == NULL) {
            break;
        }
    }
    return ORR_OK;
}

static orr_status check_change(link_checker *check, const orr_change *change)
{
    const orr_world *world = check->world;
    const bool is_remarked = change->to != NULL && change->to->disabled != change->from->disabled;
    if (is_remarked || orr_change_staged(check->set, change, ORR_PARENT) != NULL) {
        ORR_TRY(walk_up(check, change->entity));
    }
    if (change->to != NULL && !is_remarked) {
        return ORR_OK;
    }
    ORR_EACH_CHILD (child, &world->links, orr_id_slot(change->entity)) {
        ORR_TRY(walk_up(check, orr_slots_entity(&world->slots, child)));
    }
    return ORR_OK;
}

static orr_status check_all(link_checker *check)
{
    const orr_write_set *set = check->set;
    for (size_t at = 0; at < set->changes.count; at++) {
        ORR_TRY(check_change(check, &set->changes.items[at]));
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        const orr_spawn_group *spawned = &set->spawned.items[group];
        for (size_t row = 0; orr_table_has(spawned->table, ORR_PARENT) && row < spawned->count;
             row++) {
            ORR_TRY(walk_up(check, orr_spawned_ids(spawned)[row]));
        }
    }
    return ORR_OK;
}

orr_status orr_check_links(const orr_world *world, orr_write_set *set)
{
    link_checker check = {world, .set = set};
    bool has_links = false;
    for (size_t at = 0; at < set->changes.count; at++) {
        check.moves_old |= orr_change_staged(set, &set->changes.items[at], ORR_PARENT) != NULL;
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        has_links |= orr_table_has(set->spawned.items[group].table, ORR_PARENT);
    }
    ORR_TRY(has_links || check.moves_old ? orr_write_set_map_spawned(set) : ORR_OK);
    const orr_status status = check_all(&check);
    orr_map_free(&check.walks);
    return status;
}
