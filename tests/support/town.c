/* The steps: the library's call for each operation, beside the model's. */
#include "tests/support/town.h"

#include "base/compiler.h"
#include "base/error.h"
#include "tests/support/game_db.h"

enum { MOST_OPS = 8, MOST_BODY_OPS = 3 };

static bool is_fault(const town *run, orr_status status)
{
    return run->faults != NULL &&
           (status == ORR_NO_MEMORY || status == ORR_IO || status == ORR_FULL);
}

/* Gives a fault, or else ORR_OK. */
static orr_status agree(const town *run, orr_status status, town_refusals refusals,
                        const town_op *op)
{
    if (is_fault(run, status)) {
        return status;
    }
    EXPECT_MSG(status == ORR_OK ? refusals == 0 : status < 32 && refusals >> status & 1,
               "verb %d on %s of %llu gave %s \"%s\", and the model's refusals are %#x",
               op != NULL ? (int)op->verb : -1, op != NULL ? town_kind_of(op->component)->name : "",
               op != NULL ? (unsigned long long)op->entity : 0, orr_status_name(status),
               status == ORR_OK ? "" : orr_error_message(), refusals);
    return ORR_OK;
}

/* Gives the allocations that were left before the failing one, or 0. */
static size_t pause_faults(const town *run)
{
    if (run->faults == NULL || run->faults->fail_at <= run->faults->calls) {
        return 0;
    }
    return atomic_exchange(&run->faults->fail_at, 0) - run->faults->calls;
}

static void resume_faults(const town *run, size_t left)
{
    if (left > 0) {
        run->faults->fail_at = run->faults->calls + left;
    }
}

static void bind(town *run, orr_txn *txn, orr_entity id)
{
    Link mark;
    EXPECT_OK(orr_get(txn, id, MARK, &mark, sizeof mark));
    TOWN_EACH_CELL (cell, &run->view) {
        if (!town_is_bound(cell->id) && TOWN_VALUE(cell, MARK)->links->rank == mark.rank) {
            town_rename(&run->view, cell->id, id);
            run->past[(uint32_t)mark.rank % ORR_COUNT_OF(run->past)] = id;
            return;
        }
    }
    EXPECT_MSG(false, "the model has no entity %llu", (unsigned long long)id);
}

static void bind_subtree(town *run, orr_txn *txn, orr_entity root)
{
    orr_entity ids[TOWN_CELLS];
    orr_results children = ORR_INIT(orr_results, .entities = ids, .capacity = TOWN_CELLS);
    bind(run, txn, root);
    EXPECT_OK(orr_children_of(txn, root, &children));
    for (size_t at = 0; at < children.count; at++) {
        bind_subtree(run, txn, ids[at]);
    }
}

/* The view has been committed. Of the in-place values, that stores only those that it staged. */
static void accept_view(town *run)
{
    town_assign(&run->scratch, &run->stored);
    town_assign(&run->stored, &run->view);
    TOWN_EACH_CELL (cell, &run->stored) {
        const town_cell *old = town_cell_of(&run->scratch, cell->id);
        TOWN_EACH_COMPONENT (component) {
            if (town_kind_of(component)->storage != ORR_VERSIONED &&
                (cell->has & ~cell->staged & TOWN_BIT(component))) {
                *TOWN_VALUE(cell, component) = *TOWN_VALUE(old, component);
            }
        }
    }
    TOWN_EACH_CELL (cell, &run->view) {
        cell->staged = 0;
    }
    town_assign(&run->now, &run->view);
    run->changes++;
    run->is_fenced = false;
}

/* The arguments of an operation, as the library takes them. */
typedef struct arguments {
    orr_list list;
    const void *value;
    size_t size, items_size;
    orr_copy_options options;
} arguments;

static void spell(const town_op *op, arguments *to)
{
    const size_t item_size = town_item_size(op->component);
    *to = (arguments){.list = {op->value.bytes, (uint32_t)op->value.count, (uint32_t)item_size},
                      .items_size = op->value.count * item_size,
                      .options = ORR_INIT(orr_copy_options, .flags = op->flags,
                                          .parent = op->parent, .outside = op->outside)};
    if (op->component != BADGE) {
        to->value = town_kind_of(op->component)->list != 0 ? &to->list : to->list.items;
        to->size = sizeof(Link);
    }
}

/* Transactions */

static orr_status repack(orr_txn *txn, orr_entity root, const orr_copy_options *options,
                         orr_entity *made)
{
    orr_parcel parcel = ORR_INIT(orr_parcel);
    orr_status status = orr_pack(txn, root, &parcel);
    status = status == ORR_OK ? orr_unpack(txn, parcel.bytes, parcel.size, options, made) : status;
    orr_parcel_free(&parcel);
    return status;
}

static orr_status stage(const town *run, orr_txn *txn, const town_op *op, orr_entity *made)
{
    arguments with;
    spell(op, &with);
    switch (op->verb) {
    case TOWN_SPAWN:
        ORR_TRY(orr_spawn(txn, run->archetypes[op->archetype], made));
        return (op->archetype != 0 ? orr_set : orr_add)(txn, *made, MARK, with.value, with.size);
    case TOWN_DESTROY:
        return orr_destroy(txn, op->entity, op->flags);
    case TOWN_ADD:
        return orr_add(txn, op->entity, op->component, with.value, with.size);
    case TOWN_REMOVE:
        return orr_remove(txn, op->entity, op->component);
    case TOWN_SET:
        return orr_set(txn, op->entity, op->component, with.value, with.size);
    case TOWN_SPLICE:
        return orr_list_splice(txn, op->entity, op->component, op->at, op->removed, op->value.bytes,
                               with.items_size);
    case TOWN_REPARENT:
        return orr_reparent(txn, op->entity, op->parent, 0);
    case TOWN_DISABLE:
        return orr_disable(txn, op->entity);
    case TOWN_ENABLE:
        return orr_enable(txn, op->entity);
    case TOWN_COPY:
        return orr_copy(txn, op->entity, op->copies, &with.options, made);
    default:
        return repack(txn, op->entity, &with.options, made);
    }
}

static void take_choice(town *run, const town_op *op, town_refusals refusals)
{
    (refusals == 0 ? run->taken : run->refused)[op->verb]++;
    if (refusals == 0) {
        town_assign(&run->view, &run->after);
    }
}

/* A call that ran out of memory has either ended the transaction or left it as it was. */
static void expect_undone(town *run, orr_txn *txn, const town_op *op)
{
    const orr_status status = orr_components_of(txn, op->entity, NULL, 0, NULL);
    if (status != ORR_NO_MEMORY && op->verb != TOWN_SPAWN) {
        town_expect_in(run, txn, &run->view, TOWN_IN_PLACE);
    }
}

static orr_status stage_one(town *run, orr_txn *txn, bool must_commit)
{
    town_op op;
    orr_entity made[2] = {ORR_NONE, ORR_NONE};
    const town_refusals refusals = town_choose(run, TOWN_IN_TRANSACTION, must_commit, &op);
    const orr_status fault = agree(run, stage(run, txn, &op, made), refusals, &op);
    if (fault != ORR_OK) {
        expect_undone(run, txn, &op);
        return fault;
    }
    take_choice(run, &op, refusals);
    const size_t left = pause_faults(run);
    for (size_t at = 0; refusals == 0 && at < 2 && made[at] != ORR_NONE; at++) {
        bind_subtree(run, txn, made[at]);
    }
    resume_faults(run, left);
    return ORR_OK;
}

void town_stage(town *run, orr_txn *txn, size_t count)
{
    town_assign(&run->view, &run->now);
    while (count-- > 0) {
        EXPECT_OK(stage_one(run, txn, true));
    }
    EXPECT_EQ(town_apply_commit(&run->view), 0);
    accept_view(run);
}

/* Now and then many, so that they build on each other. */
static uint32_t some_ops(town *run)
{
    const bool is_long = run->faults == NULL && test_below(&run->rng, 20) == 0;
    return 1 + test_below(&run->rng, is_long ? 10 * MOST_OPS : MOST_OPS);
}

static orr_status stage_several(town *run, orr_txn *txn)
{
    const bool must_commit = test_below(&run->rng, 3) != 0;
    for (uint32_t left = some_ops(run); left > 0; left--) {
        ORR_TRY(stage_one(run, txn, must_commit));
        if (test_below(&run->rng, 5) == 0 && run->faults == NULL) {
            town_expect_in(run, txn, &run->view, TOWN_IN_PLACE);
        }
    }
    return ORR_OK;
}

orr_status town_transact(town *run)
{
    const uint32_t flags = test_below(&run->rng, 3) == 0 ? ORR_TXN_SERIALIZABLE : 0;
    orr_txn *txn;
    ORR_TRY(orr_txn_begin(run->db, &ORR_INIT(orr_txn_options, .flags = flags), &txn));
    town_assign(&run->view, &run->now);
    const orr_status fault = stage_several(run, txn);
    if (fault != ORR_OK || test_below(&run->rng, 10) == 0) {
        orr_txn_rollback(txn);
        return fault;
    }
    const town_refusals refusals = town_apply_commit(&run->view);
    ORR_TRY(agree(run, orr_txn_commit(txn, NULL), refusals, NULL));
    run->refused_commits |= refusals;
    if (refusals == 0) {
        accept_view(run);
    }
    return ORR_OK;
}

void town_start_rival(town *run, town_rival *rival, uint32_t flags)
{
    town_assign(&run->view, &run->now);
    rival->changes = run->changes;
    EXPECT_OK(orr_txn_begin(run->db, &ORR_INIT(orr_txn_options, .flags = flags), &rival->txn));
    /* What stages nothing cannot conflict, and a copy takes the in-place values of its moment. */
    while (town_choose(run, TOWN_IN_TRANSACTION, false, &rival->op) != 0 ||
           rival->op.verb == TOWN_SPAWN || rival->op.verb >= TOWN_COPY ||
           town_digest(&run->after) == town_digest(&run->view)) {
    }
    EXPECT_OK(stage(run, rival->txn, &rival->op, NULL));
}

orr_status town_commit_rival(town *run, town_rival *rival)
{
    const orr_status status = orr_txn_commit(rival->txn, NULL);
    rival->txn = NULL;
    if (status == ORR_CONFLICT) {
        EXPECT(run->changes != rival->changes);
        return status;
    }
    town_assign(&run->view, &run->now);
    town_refusals refusals = town_apply(&run->view, &rival->op, TOWN_IN_BODY);
    refusals = refusals == 0 ? town_apply_commit(&run->view) : refusals;
    EXPECT_OK(agree(run, status, refusals, &rival->op));
    if (status == ORR_OK) {
        accept_view(run);
    }
    return status;
}

/* Command buffers */

static orr_status record(const town *run, orr_commands *buffer, const town_op *op, orr_entity *made)
{
    arguments with;
    spell(op, &with);
    switch (op->verb) {
    case TOWN_SPAWN:
        ORR_TRY(orr_commands_spawn(buffer, run->archetypes[op->archetype], made));
        return orr_commands_add(buffer, *made, MARK, with.value, with.size);
    case TOWN_DESTROY:
        return orr_commands_destroy(buffer, op->entity, op->flags);
    case TOWN_ADD:
        return orr_commands_add(buffer, op->entity, op->component, with.value, with.size);
    case TOWN_REMOVE:
        return orr_commands_remove(buffer, op->entity, op->component);
    case TOWN_SET:
        return orr_commands_set(buffer, op->entity, op->component, with.value, with.size);
    case TOWN_SPLICE:
        return orr_commands_list_splice(buffer, op->entity, op->component, op->at, op->removed,
                                        op->value.bytes, with.items_size);
    case TOWN_REPARENT:
        return orr_commands_reparent(buffer, op->entity, op->parent, 0);
    case TOWN_DISABLE:
        return orr_commands_disable(buffer, op->entity);
    case TOWN_ENABLE:
        return orr_commands_enable(buffer, op->entity);
    default:
        return orr_commands_copy(buffer, op->entity, &with.options, made);
    }
}

/* The root of what the view has gained since it had `count` entities. */
static orr_entity new_root(const town_world *view, uint32_t count)
{
    const town_cell *root = &view->cells[count];
    for (const town_cell *above = root; above != NULL && above >= view->cells + count;
         above = town_cell_of(view, root->parent)) {
        root = above;
    }
    return root->id;
}

static orr_status record_one(town *run, orr_commands *buffer, size_t *skips)
{
    town_op op;
    orr_entity made = ORR_NONE;
    const uint32_t count = run->view.count;
    const town_refusals refusals = town_choose(run, TOWN_IN_BUFFER, true, &op);
    const orr_status status = record(run, buffer, &op, &made);
    if (status != ORR_OK) {
        return agree(run, status, refusals, &op);
    }
    *skips += refusals != 0;
    take_choice(run, &op, refusals);
    if (refusals == 0 && made != ORR_NONE) {
        town_rename(&run->view, new_root(&run->view, count), made);
    }
    return ORR_OK;
}

typedef struct body {
    const town *run;
    orr_status outcome;
    town_op ops[MOST_BODY_OPS];
    town_refusals refusals[MOST_BODY_OPS];
} body;

static orr_status run_body(void *context, orr_txn *txn)
{
    const body *plan = context;
    for (size_t at = 0; at < MOST_BODY_OPS; at++) {
        const town_op *op = &plan->ops[at];
        ORR_TRY(
            agree(plan->run, stage(plan->run, txn, op, &(orr_entity){0}), plan->refusals[at], op));
    }
    return plan->outcome;
}

static orr_status record_body(town *run, orr_commands *buffer, size_t *skips)
{
    static town_world before;
    body plan = {.run = run, .outcome = test_below(&run->rng, 2) ? ORR_OK : ORR_USER};
    /* A body that runs out of memory is a skip, so under faults only that outcome is certain. */
    plan.outcome = run->faults != NULL ? ORR_USER : plan.outcome;
    town_assign(&before, &run->view);
    for (size_t at = 0; at < MOST_BODY_OPS; at++) {
        plan.refusals[at] = town_choose(run, TOWN_IN_BODY, true, &plan.ops[at]);
        take_choice(run, &plan.ops[at], plan.refusals[at]);
    }
    if (plan.outcome != ORR_OK) {
        town_assign(&run->view, &before);
        ++*skips;
    }
    return orr_commands_transact(buffer, run_body, &plan, sizeof plan);
}

static void bind_played(town *run)
{
    orr_entity ids[TOWN_CELLS];
    const size_t left = pause_faults(run);
    orr_txn *txn = game_begin(run->db);
    const size_t count = town_list(run->db, txn, ids);
    EXPECT_EQ(count, run->view.count);
    for (size_t at = 0; at < count; at++) {
        if (town_cell_of(&run->view, ids[at]) == NULL) {
            bind(run, txn, ids[at]);
        }
    }
    orr_txn_rollback(txn);
    resume_faults(run, left);
}

orr_status town_play(town *run)
{
    orr_commands *buffer;
    orr_playback playback = ORR_INIT(orr_playback);
    orr_status status = ORR_OK;
    size_t skips = 0;
    ORR_TRY(orr_commands_begin(run->db, &buffer));
    town_assign(&run->view, &run->now);
    for (uint32_t left = some_ops(run); left > 0 && status == ORR_OK; left--) {
        status = (test_below(&run->rng, 5) == 0 ? record_body : record_one)(run, buffer, &skips);
    }
    if (status != ORR_OK) {
        orr_commands_discard(buffer);
        return status;
    }
    ORR_TRY(orr_commands_play(buffer, &playback));
    EXPECT_EQ(playback.skipped, skips);
    EXPECT_EQ(town_apply_commit(&run->view), 0);
    bind_played(run);
    accept_view(run);
    return ORR_OK;
}

/* In place */

/* `given` is where the batch has the entity's value. */
static orr_status edit(town *run, orr_batch *batch, town_op *op, const void *given, Link *record)
{
    town_cell *cell = town_cell_of(&run->now, op->entity);
    town_value edited = *TOWN_VALUE(cell, op->component);
    town_expect_value(cell, op->component, given);
    if (record != NULL) {
        edited.links[0] = *record = op->value.links[0];
    } else if (op->at < edited.count && op->value.count == 1 && town_holds_links(op->component)) {
        void *items;
        ORR_TRY(orr_batch_list_write(batch, 0, op->entity, &items));
        edited.links[op->at] = ((Link *)items)[op->at] = op->value.links[0];
    } else {
        const town_refusals refusals = town_splice(&edited, op, run->now.revision);
        if (!(refusals & TOWN_UNFIT)) {
            const size_t size = op->value.count * town_item_size(op->component);
            ORR_TRY(agree(run,
                          orr_batch_list_splice(batch, 0, op->entity, op->at, op->removed,
                                                op->value.bytes, size),
                          refusals, op));
        }
    }
    *TOWN_VALUE(cell, op->component) = edited;
    town_expect_value(cell, op->component, given);
    return ORR_OK;
}

static orr_status edit_batch(town *run, orr_batch *batch, orr_term term, bool writes_dead_ids)
{
    const bool is_list = town_kind_of(term.component)->list != 0;
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        town_op op = {TOWN_SPLICE, orr_batch_entities(batch)[row], .component = term.component};
        if (!(town_cell_of(&run->now, op.entity)->has & TOWN_BIT(term.component)) ||
            test_below(&run->rng, 3) == 0) {
            continue;
        }
        town_choose_value(run, &run->now, TOWN_IN_TRANSACTION, &op);
        for (size_t at = 0; town_holds_links(op.component) && at < op.value.count; at++) {
            orr_entity *target = &op.value.links[at].target;
            *target = writes_dead_ids || town_cell_of(&run->now, *target) != NULL ? *target : 0;
        }
        const bool is_by_id = term.flags & ORR_BY_ID;
        const void *given = is_by_id ? orr_batch_read_id(batch, 0, op.entity)
                                     : (const Link *)orr_batch_read(batch, 0) + row;
        Link *record = is_list    ? NULL
                       : is_by_id ? orr_batch_write_id(batch, 0, op.entity)
                                  : (Link *)orr_batch_write(batch, 0) + row;
        if (!is_list && record == NULL) {
            return ORR_OK; /* Closing the batch tells why. */
        }
        ORR_TRY(edit(run, batch, &op, given, record));
    }
    return ORR_OK;
}

static orr_status write_in_place(town *run, bool writes_dead_ids)
{
    static const orr_component in_place[] = {TRAIL, TRAIL, SEEN,  HOSTS, CHAT,
                                             NOISE, AIM,   LEASH, GRIP};
    orr_term terms[] = {{in_place[test_below(&run->rng, ORR_COUNT_OF(in_place))], ORR_WRITE},
                        {MARK, ORR_READ}};
    terms[0].flags |= test_below(&run->rng, 2) ? ORR_BY_ID : 0;
    orr_query *query;
    orr_batch *batch = NULL;
    ORR_TRY(orr_query_create(
        run->db,
        &ORR_INIT(orr_query_desc, .terms = terms, .term_count = 2, .flags = ORR_WITH_DISABLED),
        &query));
    run->changes++;
    run->is_fenced = false;
    orr_status status = orr_batch_open(query, NULL, &batch);
    while (status == ORR_OK && orr_batch_next(batch)) {
        status = edit_batch(run, batch, terms[0], writes_dead_ids);
    }
    const orr_status closed = orr_batch_close(batch);
    orr_query_destroy(query);
    return status != ORR_OK ? status : closed;
}

orr_status town_write_in_place(town *run)
{
    return write_in_place(run, false);
}

void town_note_stored(town *run)
{
    town_assign(&run->stored, &run->now);
}

orr_status town_fence(town *run)
{
    /* Until the fence, the headers leave open whether those are still there. */
    if (test_below(&run->rng, 3) == 0 && run->faults == NULL) {
        EXPECT_OK(write_in_place(run, true));
    }
    ORR_TRY(orr_fence(run->db, NULL));
    town_clear_dead(&run->now);
    town_note_stored(run);
    run->is_fenced = true;
    return ORR_OK;
}

/* The schema */

static void find_archetypes(town *run)
{
    for (size_t at = FOLK; run->now.revision > 0 && at < TOWN_ARCHETYPES; at++) {
        EXPECT_OK(orr_archetype_find(run->db, town_archetype_names[at], &run->archetypes[at]));
    }
}

void town_note_migration(town *run)
{
    town_apply_migration(&run->now);
    town_apply_migration(&run->stored);
    run->is_fenced = false;
}

orr_status town_catch_up_schema(town *run)
{
    ORR_TRY(town_register(run->db, run->now.revision));
    find_archetypes(run);
    return ORR_OK;
}

orr_status town_migrate(town *run)
{
    ORR_TRY(town_register(run->db, run->now.revision + 1));
    town_note_migration(run);
    find_archetypes(run);
    return ORR_OK;
}

bool town_attach(town *run, orr_db *db, uint64_t stream)
{
    memset(run, 0, offsetof(town, now));
    run->db = db;
    run->rng = test_rng_start(stream);
    town_read(db, &run->now);
    town_note_stored(run);
    find_archetypes(run);
    return town_clear_dead(&run->now);
}
