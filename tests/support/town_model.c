#include "tests/support/town_model.h"

#include "base/compiler.h"

#include <string.h>
#include <xxhash.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `link`. */
#define EACH_LINK(link, cell, component)                                                           \
    for (Link *link = (Link *)TOWN_VALUE(cell, component)->links;                                  \
         town_holds_links(component) &&                                                            \
         (link) < TOWN_VALUE(cell, component)->links + TOWN_VALUE(cell, component)->count;         \
         (link)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static town_refusals refuse_if(bool condition, orr_status status)
{
    return condition ? TOWN_REFUSAL(status) : 0;
}

void town_assign(town_world *to, const town_world *from)
{
    memcpy(to, from, offsetof(town_world, cells) + from->count * sizeof(town_cell));
}

town_cell *town_cell_of(const town_world *world, orr_entity id)
{
    TOWN_EACH_CELL (cell, world) {
        if (cell->id == id) {
            return cell;
        }
    }
    return NULL;
}

static bool is_dead(const town_world *world, orr_entity id)
{
    return id != ORR_NONE && town_cell_of(world, id) == NULL;
}

static bool is_within(const town_world *world, orr_entity id, orr_entity root)
{
    const town_cell *cell = town_cell_of(world, id);
    return cell != NULL && (id == root || is_within(world, cell->parent, root));
}

static uint32_t listed_by(uint32_t archetype, uint32_t revision)
{
    const bool has_motto = archetype == HERO && town_hero_has_motto(revision);
    return TOWN_BIT(MARK) | (archetype != 0 ? TOWN_BIT(BAG) : 0) |
           (has_motto ? TOWN_BIT(MOTTO) : 0);
}

uint32_t town_archetype_of(const town_cell *cell)
{
    return cell->lasting != 0 ? cell->lasting : cell->has == listed_by(FOLK, 1) ? FOLK : 0;
}

bool town_refers(const town_cell *cell, orr_component component, orr_entity target)
{
    EACH_LINK (link, cell, component) {
        if (link->target == target) {
            return true;
        }
    }
    return false;
}

static void inherit_disabled(town_world *world)
{
    TOWN_EACH_CELL (cell, world) {
        cell->disabled &= ORR_DISABLED_ITSELF;
        for (const town_cell *above = cell; (above = town_cell_of(world, above->parent)) != NULL;) {
            cell->disabled |= above->disabled & ORR_DISABLED_ITSELF ? ORR_DISABLED_BY_ANCESTOR : 0;
        }
    }
}

/* Rules */

/* Whether a field with `rule` holds a dead id. Those with ORR_ON_DESTROY_CLEAR are cleared. */
static bool meets_rule(const town_world *world, town_cell *cell, uint32_t rule, bool sees_in_place)
{
    bool is_met = false;
    TOWN_EACH_COMPONENT (component) {
        const town_kind *kind = town_kind_of(component);
        if (kind->rule != rule || !(sees_in_place || kind->storage == ORR_VERSIONED ||
                                    cell->staged & TOWN_BIT(component))) {
            continue;
        }
        EACH_LINK (link, cell, component) {
            if (is_dead(world, link->target)) {
                is_met = true;
                link->target = rule == ORR_ON_DESTROY_CLEAR ? ORR_NONE : link->target;
            }
        }
    }
    return is_met;
}

/* An in-place value that is not staged is cleared only by the commit, also in playback. */
static town_refusals apply_rules(town_world *world, bool sees_in_place)
{
    for (uint32_t at = 0; at < world->count;) {
        town_cell *cell = &world->cells[at++];
        if (is_dead(world, cell->parent) ||
            meets_rule(world, cell, ORR_ON_DESTROY_DESTROY, sees_in_place)) {
            memmove(cell, &world->cells[--world->count], sizeof *cell);
            at = 0;
        }
    }
    town_refusals refusals = 0;
    TOWN_EACH_CELL (cell, world) {
        meets_rule(world, cell, ORR_ON_DESTROY_CLEAR, false);
        refusals |= refuse_if(meets_rule(world, cell, ORR_ON_DESTROY_REFUSE, sees_in_place),
                              ORR_REFERENCED);
    }
    return refusals;
}

static bool clear_dead(const town_world *world, town_cell *cell)
{
    bool was_dead = false;
    TOWN_EACH_COMPONENT (component) {
        const town_kind *kind = town_kind_of(component);
        EACH_LINK (link, cell, component) {
            if (kind->rule != 0 && kind->storage != ORR_VERSIONED && is_dead(world, link->target)) {
                link->target = ORR_NONE;
                was_dead = true;
            }
        }
    }
    return was_dead;
}

bool town_clear_dead(town_world *world)
{
    bool was_dead = false;
    TOWN_EACH_CELL (cell, world) {
        was_dead |= clear_dead(world, cell);
    }
    return was_dead;
}

static bool dangles(const town_world *world, const town_cell *cell)
{
    town_cell copy = *cell;
    return clear_dead(world, &copy);
}

static town_refusals check_keys(const town_world *world)
{
    town_refusals refusals = 0;
    TOWN_EACH_CELL (cell, world) {
        const Link *seat = TOWN_VALUE(cell, SEAT)->links;
        for (const town_cell *other = world->cells; seat->rank != 0 && other < cell; other++) {
            const Link *taken = TOWN_VALUE(other, SEAT)->links;
            refusals |=
                refuse_if(taken->rank == seat->rank && taken->slot == seat->slot, ORR_DUPLICATE);
        }
    }
    return refusals;
}

town_refusals town_apply_commit(town_world *world)
{
    const town_refusals by_rules = apply_rules(world, true);
    town_clear_dead(world);
    return by_rules | check_keys(world);
}

/* Values */

static bool splits_character(const town_value *text, size_t at)
{
    return at < text->count && (text->bytes[at] & 0xc0) == 0x80;
}

/* The only faults that operations put into their text. */
static town_refusals check_text(const town_op *op)
{
    return refuse_if(town_kind_of(op->component)->list == ORR_LIST_TEXT &&
                         (memchr(op->value.bytes, 0, op->value.count) != NULL ||
                          memchr(op->value.bytes, 0xff, op->value.count) != NULL),
                     ORR_INVALID);
}

town_refusals town_splice(town_value *value, const town_op *op, uint32_t revision)
{
    const size_t size = town_item_size(op->component), added = op->value.count;
    const size_t at = op->at == ORR_LIST_END ? value->count : op->at;
    const size_t left = value->count - ORR_MIN(at, value->count);
    const size_t removed = op->removed == ORR_LIST_END ? left : op->removed;
    const bool is_text = town_kind_of(op->component)->list == ORR_LIST_TEXT;
    if (added + removed == 0 || (is_text && splits_character(value, at) && removed > 0)) {
        return TOWN_UNFIT;
    }
    const uint32_t most = town_list_max(op->component, revision);
    const town_refusals refusals =
        check_text(op) | refuse_if(at > value->count || removed > left, ORR_INVALID) |
        refuse_if(is_text && splits_character(value, at + removed), ORR_INVALID) |
        refuse_if(added > most || value->count + added > most + removed, ORR_LIMIT);
    if (refusals == 0) {
        town_value made = {.count = value->count + added - removed};
        memcpy(made.bytes, value->bytes, at * size);
        memcpy(made.bytes + at * size, op->value.bytes, added * size);
        memcpy(made.bytes + (at + added) * size, value->bytes + (at + removed) * size,
               (left - removed) * size);
        *value = made;
    }
    return refusals;
}

static town_refusals check_items(const town_world *world, const town_op *op, town_manner manner)
{
    const town_kind *kind = town_kind_of(op->component);
    town_refusals refusals = check_text(op);
    refusals |= refuse_if(kind->list != 0 &&
                              op->value.count > town_list_max(op->component, world->revision),
                          ORR_LIMIT);
    const bool is_cleared = manner == TOWN_IN_BUFFER && kind->rule == ORR_ON_DESTROY_CLEAR;
    for (size_t at = 0; kind->rule != 0 && !is_cleared && at < op->value.count; at++) {
        if (is_dead(world, op->value.links[at].target)) {
            /* Such a field may be given what the transaction has itself destroyed. */
            const bool is_lenient =
                kind->storage != ORR_VERSIONED && kind->rule == ORR_ON_DESTROY_CLEAR;
            /* This model withdraws no spawns. */
            const bool withdraws = manner == TOWN_IN_BUFFER && !town_is_bound(op->entity);
            refusals |= is_lenient || withdraws ? TOWN_UNFIT : TOWN_REFUSAL(ORR_NO_ENTITY);
        }
    }
    return refusals;
}

static town_refusals change(town_world *world, town_cell *cell, const town_op *op,
                            town_manner manner)
{
    const uint32_t bit = TOWN_BIT(op->component);
    town_value *value = TOWN_VALUE(cell, op->component);
    const town_refusals refusals =
        op->verb == TOWN_ADD ? refuse_if(cell->has & bit && manner != TOWN_IN_BUFFER, ORR_EXISTS)
                             : refuse_if(!(cell->has & bit), ORR_NO_COMPONENT);
    cell->staged |= bit;
    if (op->verb == TOWN_SPLICE) {
        return dangles(world, cell) ? TOWN_UNFIT
                                    : refusals | town_splice(value, op, world->revision);
    }
    if (op->verb == TOWN_REMOVE) {
        const uint32_t listed = cell->lasting != 0 ? listed_by(cell->lasting, world->revision) : 0;
        cell->has &= ~bit;
        *value = (town_value){0};
        return refusals | refuse_if(listed & bit, ORR_INVALID);
    }
    cell->has |= bit;
    *value = op->value;
    return refusals;
}

/* Entities */

static town_refusals spawn(town_world *world, const town_op *op)
{
    if (world->count == TOWN_CELLS) {
        return TOWN_UNFIT;
    }
    const uint32_t has = listed_by(op->archetype, world->revision);
    world->cells[world->count++] = (town_cell){.id = TOWN_PROVISIONAL + world->spawned++,
                                               .lasting = op->archetype >= HERO ? op->archetype : 0,
                                               .has = has,
                                               .staged = has,
                                               .values = {op->value}};
    return 0;
}

static town_refusals destroy(town_world *world, town_cell *cell, const town_op *op,
                             town_manner manner)
{
    TOWN_EACH_CELL (child, world) {
        if (child->parent == op->entity && op->flags & ORR_KEEP_CHILDREN) {
            child->parent = ORR_NONE;
        }
    }
    memmove(cell, &world->cells[--world->count], sizeof *cell);
    return apply_rules(world, manner != TOWN_IN_TRANSACTION);
}

static int32_t mark_of(const town_cell *cell)
{
    return TOWN_VALUE(cell, MARK)->links->rank;
}

/* The copy of the cell at position N has the id `first` + N. */
static orr_entity copy_of(const town_world *world, orr_entity id, orr_entity first)
{
    return first + (uint64_t)(town_cell_of(world, id) - world->cells);
}

static town_refusals redirect(const town_world *world, town_cell *copy, const town_op *op,
                              orr_entity first)
{
    const uint32_t usual = op->verb == TOWN_COPY ? ORR_OUTSIDE_KEEP : ORR_OUTSIDE_REFUSE;
    const uint32_t outside = op->outside != 0 ? op->outside : usual;
    town_refusals refusals = 0;
    TOWN_EACH_COMPONENT (component) {
        const town_kind *kind = town_kind_of(component);
        if (op->verb == TOWN_REPACK && kind->storage == ORR_TRANSIENT) {
            *TOWN_VALUE(copy, component) =
                (town_value){.count = kind->list == 0 && copy->has & TOWN_BIT(component)};
        }
        EACH_LINK (link, copy, component) {
            if (is_within(world, link->target, op->entity)) {
                link->target = copy_of(world, link->target, first);
            } else if (link->target != ORR_NONE && outside != ORR_OUTSIDE_KEEP) {
                refusals |= refuse_if(outside == ORR_OUTSIDE_REFUSE, ORR_INVALID);
                link->target = ORR_NONE;
            }
        }
    }
    return refusals;
}

static town_refusals copy_once(town_world *world, const town_op *op, uint32_t originals)
{
    const orr_entity first = TOWN_PROVISIONAL + world->spawned;
    const uint32_t start = world->count;
    town_refusals refusals = 0;
    world->spawned += originals;
    for (const town_cell *cell = world->cells; cell < world->cells + originals; cell++) {
        if (!is_within(world, cell->id, op->entity)) {
            continue;
        }
        for (uint32_t at = start; at < world->count; at++) {
            refusals |= mark_of(&world->cells[at]) == mark_of(cell) ? TOWN_UNFIT : 0;
        }
        if (world->count == TOWN_CELLS || dangles(world, cell)) {
            return TOWN_UNFIT;
        }
        town_cell copy = *cell;
        copy.id = copy_of(world, cell->id, first);
        copy.staged = copy.has;
        refusals |= redirect(world, &copy, op, first);
        if (cell->id != op->entity) {
            copy.parent = copy_of(world, cell->parent, first);
        } else {
            const bool is_detached =
                op->flags & ORR_COPY_DETACH ||
                (op->flags & ORR_COPY_ENABLE && cell->disabled & ORR_DISABLED_BY_ANCESTOR);
            const bool keeps_parent = op->verb == TOWN_COPY && op->parent == 0 && !is_detached;
            copy.parent = keeps_parent ? cell->parent : op->parent;
            copy.disabled = op->flags & ORR_COPY_ENABLE ? 0 : cell->disabled;
        }
        world->cells[world->count++] = copy;
    }
    return refusals;
}

static town_refusals apply_to(town_world *world, town_cell *cell, const town_op *op,
                              town_manner manner)
{
    town_refusals refusals = 0;
    switch (op->verb) {
    case TOWN_DESTROY:
        return destroy(world, cell, op, manner);
    case TOWN_REPARENT:
        refusals = refuse_if(is_within(world, op->parent, op->entity), ORR_CYCLE);
        cell->parent = op->parent;
        return refusals;
    case TOWN_DISABLE:
    case TOWN_ENABLE:
        cell->disabled = op->verb == TOWN_DISABLE ? ORR_DISABLED_ITSELF : 0;
        return 0;
    case TOWN_COPY:
    case TOWN_REPACK:
        for (uint32_t originals = world->count, made = 0; made < op->copies; made++) {
            refusals |= copy_once(world, op, originals);
        }
        return refusals;
    default:
        refusals = change(world, cell, op, manner);
        if (manner == TOWN_IN_BUFFER) {
            meets_rule(world, cell, ORR_ON_DESTROY_CLEAR, false);
        }
        return refusals;
    }
}

town_refusals town_apply(town_world *world, const town_op *op, town_manner manner)
{
    if (op->verb == TOWN_SPAWN) {
        return spawn(world, op);
    }
    town_cell *cell = town_cell_of(world, op->entity);
    town_refusals refusals = check_items(world, op, manner);
    refusals |= refuse_if(cell == NULL || is_dead(world, op->parent), ORR_NO_ENTITY);
    refusals |= cell != NULL ? apply_to(world, cell, op, manner) : 0;
    if (refusals == 0) {
        inherit_disabled(world);
    }
    return refusals;
}

static void migrate_list(town_value *value, uint32_t most)
{
    value->count = ORR_MIN(value->count, most);
    for (size_t at = 0; at < ORR_COUNT_OF(value->links); at++) {
        value->links[at].slot++;
        value->links[at] = at < value->count ? value->links[at] : (Link){0};
    }
}

void town_apply_migration(town_world *world)
{
    const bool had_motto = town_hero_has_motto(world->revision++);
    TOWN_EACH_CELL (cell, world) {
        migrate_list(TOWN_VALUE(cell, BAG), town_list_max(BAG, world->revision));
        migrate_list(TOWN_VALUE(cell, TRAIL), town_list_max(TRAIL, world->revision));
        if (cell->lasting == HERO && had_motto) {
            cell->has &= ~TOWN_BIT(MOTTO);
            *TOWN_VALUE(cell, MOTTO) = (town_value){0};
        } else if (cell->lasting == HERO) {
            cell->has |= listed_by(HERO, world->revision);
        }
    }
}

/* Ids */

bool town_can_bind(const town_world *world)
{
    bool can = true;
    TOWN_EACH_CELL (cell, world) {
        for (const town_cell *other = world->cells; other < cell; other++) {
            can &= town_is_bound(cell->id) || town_is_bound(other->id) ||
                   mark_of(cell) != mark_of(other);
        }
        const orr_entity unruled = TOWN_VALUE(cell, SEAT)->links->target;
        can &= town_is_bound(unruled) || !is_dead(world, unruled);
    }
    return can;
}

void town_rename(town_world *world, orr_entity from, orr_entity to)
{
    TOWN_EACH_CELL (cell, world) {
        cell->id = cell->id == from ? to : cell->id;
        cell->parent = cell->parent == from ? to : cell->parent;
        TOWN_EACH_COMPONENT (component) {
            EACH_LINK (link, cell, component) {
                link->target = link->target == from ? to : link->target;
            }
        }
    }
}

uint64_t town_digest(const town_world *world)
{
    uint64_t digest = world->revision;
    TOWN_EACH_CELL (cell, world) {
        town_cell kept = *cell;
        kept.staged = 0;
        clear_dead(world, &kept);
        TOWN_EACH_COMPONENT (component) {
            if (town_kind_of(component)->storage == ORR_TRANSIENT) {
                *TOWN_VALUE(&kept, component) = (town_value){0};
            }
        }
        digest += XXH3_64bits(&kept, sizeof kept);
    }
    return digest;
}
