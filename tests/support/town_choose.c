/* Random operations. Keys are few and lists often full, so that refusals are common. */
#include "tests/support/town.h"

#include "base/compiler.h"

static bool one_in(town *run, size_t count)
{
    return test_below(&run->rng, count) == 0;
}

/* Only a buffer's own commands can name a placeholder. */
static orr_entity anyone(town *run, const town_world *world, town_manner manner)
{
    const orr_entity past = run->past[test_below(&run->rng, ORR_COUNT_OF(run->past))];
    if (world->count == 0 || one_in(run, 16)) {
        return past;
    }
    /* The newest are the most likely to meet what the same transaction has staged. */
    const uint32_t among = one_in(run, 3) ? ORR_MIN(world->count, 3) : world->count;
    const orr_entity id = world->cells[world->count - 1 - test_below(&run->rng, among)].id;
    return town_is_bound(id) || (manner == TOWN_IN_BUFFER && id < TOWN_PROVISIONAL) ? id : past;
}

static Link any_link(town *run, const town_world *world, town_manner manner, const town_op *op)
{
    const uint32_t rule = town_kind_of(op->component)->rule;
    const town_cell *cell = town_cell_of(world, op->entity);
    Link link = {.rank = (int32_t)test_below(&run->rng, 5) - 2};
    link.slot = (int32_t)test_below(&run->rng, 4);
    if (op->component == MARK) {
        link.rank = (int32_t)test_below(&run->rng, INT32_MAX);
    } else if (one_in(run, rule > ORR_ON_DESTROY_CLEAR && op->value.count > 1 ? 6 : 1)) {
        link.target = anyone(run, world, manner);
        /* These two are inside a subtree that is copied. */
        if (cell != NULL && one_in(run, 3)) {
            link.target = town_is_bound(cell->parent) && one_in(run, 2) ? cell->parent : cell->id;
        }
    }
    return link;
}

static void choose_bytes(town *run, town_op *op)
{
    const bool is_text = town_kind_of(op->component)->list == ORR_LIST_TEXT;
    uint8_t *bytes = op->value.bytes;
    for (size_t at = 0; at < op->value.count; at++) {
        bytes[at] = (uint8_t)(is_text ? 'a' + test_below(&run->rng, 26) : test_random(&run->rng));
        if (is_text && at + 1 < op->value.count && one_in(run, 6)) {
            bytes[at++] = 0xc3;
            bytes[at] = 0xa9;
        }
    }
    if (op->value.count > 0 && one_in(run, 20)) {
        bytes[op->value.count - 1] = one_in(run, 2) ? 0 : 0xff;
    }
}

void town_choose_value(town *run, const town_world *world, town_manner manner, town_op *op)
{
    const uint32_t most = town_list_max(op->component, world->revision);
    const town_cell *cell = town_cell_of(world, op->entity);
    const size_t length = cell != NULL ? TOWN_VALUE(cell, op->component)->count : 0;
    op->value = (town_value){.count = op->component != BADGE};
    if (most > 0) {
        op->value.count = test_below(&run->rng, one_in(run, 4) ? most + 2 : most / 4 + 1);
        op->at = one_in(run, 2) ? ORR_LIST_END : test_below(&run->rng, length + 2);
        op->removed = one_in(run, 8) ? ORR_LIST_END : test_below(&run->rng, one_in(run, 2) ? 1 : 4);
    }
    if (!town_holds_links(op->component)) {
        choose_bytes(run, op);
        return;
    }
    for (size_t at = 0; at < op->value.count; at++) {
        op->value.links[at] = any_link(run, world, manner, op);
    }
}

static void choose_copy(town *run, town_manner manner, town_op *op)
{
    op->flags = test_below(&run->rng, 4);
    op->outside = test_below(&run->rng, 4);
    op->copies = op->verb == TOWN_COPY && manner == TOWN_IN_TRANSACTION && one_in(run, 3) ? 2 : 1;
    if (!(op->flags & ORR_COPY_DETACH) && one_in(run, 2)) {
        op->parent = anyone(run, &run->view, manner);
    }
}

static town_op any_op(town *run, town_manner manner, bool prefers_spawns)
{
    static const town_verb verbs[] = {
        TOWN_SPAWN,    TOWN_SPAWN,    TOWN_DESTROY, TOWN_DESTROY, TOWN_ADD,    TOWN_ADD,
        TOWN_ADD,      TOWN_ADD,      TOWN_ADD,     TOWN_ADD,     TOWN_ADD,    TOWN_REMOVE,
        TOWN_SET,      TOWN_SET,      TOWN_SET,     TOWN_SET,     TOWN_SPLICE, TOWN_SPLICE,
        TOWN_SPLICE,   TOWN_SPLICE,   TOWN_SPLICE,  TOWN_SPLICE,  TOWN_SPLICE, TOWN_SPLICE,
        TOWN_REPARENT, TOWN_REPARENT, TOWN_DISABLE, TOWN_ENABLE,  TOWN_ENABLE, TOWN_COPY,
        TOWN_REPACK};
    const town_world *world = &run->view;
    town_op op = {.verb = verbs[test_below(&run->rng, ORR_COUNT_OF(verbs))], .component = MARK};
    op.entity = anyone(run, world, manner);
    op.verb = prefers_spawns && (op.entity == ORR_NONE || world->count < 4) ? TOWN_SPAWN : op.verb;
    if (op.verb == TOWN_SPAWN) {
        op.archetype = test_below(&run->rng, TOWN_ARCHETYPES);
    } else if (op.verb == TOWN_DESTROY) {
        op.flags = one_in(run, 3) ? ORR_KEEP_CHILDREN : 0;
    } else if (op.verb == TOWN_REPARENT) {
        op.parent = one_in(run, 5) ? ORR_NONE : anyone(run, world, manner);
    } else if (op.verb >= TOWN_COPY) {
        choose_copy(run, manner, &op);
    } else if (op.verb == TOWN_SPLICE) {
        op.component = BAG + test_below(&run->rng, NOISE - BAG + 1);
    } else if (op.verb == TOWN_SET) {
        op.component = MARK + test_below(&run->rng, BADGE - MARK);
    } else if (op.verb <= TOWN_REMOVE) {
        op.component = BAG + test_below(&run->rng, TOWN_END - BAG);
    }
    if (op.verb != TOWN_REMOVE) {
        town_choose_value(run, world, manner, &op);
    }
    return op;
}

static bool would_commit(town *run)
{
    town_assign(&run->scratch, &run->after);
    return town_apply_commit(&run->scratch) == 0;
}

town_refusals town_choose(town *run, town_manner manner, bool must_commit, town_op *op)
{
    for (size_t tries = 0;; tries++) {
        /* A small world grows, unless no spawn will do, as when it has a repeated key. */
        *op = any_op(run, manner, tries < 1000);
        if (op->verb == TOWN_REPACK && manner == TOWN_IN_BUFFER) {
            continue;
        }
        town_assign(&run->after, &run->view);
        const town_refusals refusals = town_apply(&run->after, op, manner);
        if (refusals != 0) {
            const size_t odds = refusals & TOWN_REFUSAL(ORR_NO_COMPONENT) ? 16 : 2;
            if (!(refusals & TOWN_UNFIT) && one_in(run, odds)) {
                return refusals;
            }
        } else if ((manner == TOWN_IN_TRANSACTION || town_can_bind(&run->after)) &&
                   (!must_commit || would_commit(run))) {
            return 0;
        }
    }
}
