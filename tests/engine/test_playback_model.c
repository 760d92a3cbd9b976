/* The same random steps through a command buffer and through a transaction, beside a model that
 * says which of them are skipped. The two databases give out different ids, so steps name entities
 * by their labels. */
#include "tests/support/game_db.h"
#include "tests/support/playback_model.h"
#include "tests/support/records.h"

/* The databases */

static orr_db *open_labelled(void)
{
    orr_db *db;
    EXPECT_OK(orr_open(NULL, &ORR_INIT(orr_options, .workers = 1), &db));
    const orr_schema_desc *schema =
        SCHEMA(RECORDS(RECORD("Gold", FIELDS(FIELD("n", ORR_I64))),
                       RECORD("Key", FIELDS(FIELD("n", ORR_I64, .index = ORR_INDEX_UNIQUE))),
                       RECORD("Link", FIELDS(FIELD("to", ORR_ENTITY))),
                       RECORD("Mood", .storage = ORR_SINGLE_VERSION, FIELDS(FIELD("n", ORR_I64))),
                       RECORD("Label", FIELDS(FIELD("n", ORR_I32, .index = ORR_INDEX_ORDERED,
                                                    .default_value = &(int32_t){NOBODY})))),
               ARCHETYPES(ORR_ARCHETYPE("Thing", NULL, "Label", "Gold"),
                          ORR_ARCHETYPE("Holder", NULL, "Label", "Gold", "Key")));
    EXPECT_OK(orr_register(db, schema));
    return db;
}

/* An id that is never alive stands for a label that is not. */
static orr_entity find(orr_txn *txn, int label)
{
    orr_entity entity = ORR_NONE;
    if (label >= 0) {
        EXPECT_OK(orr_find(txn, LABEL, "n", &label, sizeof label, &entity));
    }
    return label < 0 || entity != ORR_NONE ? entity : 1U << 30;
}

static orr_status stage(orr_txn *txn, const step *next)
{
    orr_entity entity = find(txn, next->label);
    const orr_component component = (orr_component)(FIRST + next->part);
    const uint64_t value = next->part == LINK ? find(txn, next->value) : (uint64_t)next->value;
    switch (next->kind) {
    case SPAWN:
        EXPECT_OK(orr_spawn(txn, (orr_archetype)next->value, &entity));
        return orr_set(txn, entity, LABEL, &next->label, sizeof next->label);
    case DESTROY:
        return orr_destroy(txn, entity, (uint32_t)next->value);
    case ADD:
        return next->value == DEFAULT ? orr_add(txn, entity, component, NULL, 0)
                                      : orr_add(txn, entity, component, &value, sizeof value);
    case REMOVE:
        return orr_remove(txn, entity, component);
    case SET:
        return orr_set(txn, entity, component, &value, sizeof value);
    default:
        return orr_reparent(txn, entity, find(txn, next->value), 0);
    }
}

static orr_status stage_inner(void *context, orr_txn *txn)
{
    const command *whole = context;
    orr_status status = ORR_OK;
    for (int at = 0; status == ORR_OK && at < whole->inner_count; at++) {
        status = stage(txn, &whole->inner[at]);
    }
    return status == ORR_OK && whole->step.value ? ORR_USER : status;
}

static orr_status record(orr_commands *commands, const command *given, orr_entity *ids)
{
    const step *next = &given->step;
    orr_entity *entity = &ids[next->label];
    const orr_component component = (orr_component)(FIRST + next->part);
    const orr_entity named = next->value >= 0 ? ids[next->value] : ORR_NONE;
    const uint64_t value = next->part == LINK ? named : (uint64_t)next->value;
    switch (next->kind) {
    case SPAWN:
        EXPECT_OK(orr_commands_spawn(commands, (orr_archetype)next->value, entity));
        return orr_commands_set(commands, *entity, LABEL, &next->label, sizeof next->label);
    case DESTROY:
        return orr_commands_destroy(commands, *entity, (uint32_t)next->value);
    case ADD:
        return next->value == DEFAULT
                   ? orr_commands_add(commands, *entity, component, NULL, 0)
                   : orr_commands_add(commands, *entity, component, &value, sizeof value);
    case REMOVE:
        return orr_commands_remove(commands, *entity, component);
    case SET:
        return orr_commands_set(commands, *entity, component, &value, sizeof value);
    case REPARENT:
        return orr_commands_reparent(commands, *entity, named, 0);
    default:
        return orr_commands_transact(commands, stage_inner, given, sizeof *given);
    }
}

static void expect_world(orr_db *db, const world *state)
{
    orr_txn *txn = game_begin(db);
    uint64_t alive = 0;
    for (int label = 0; label < LABELS; label++) {
        const thing *it = &state->things[label];
        alive += it->alive;
        for (int part = 0; part < PARTS; part++) {
            uint64_t value;
            EXPECT_STATUS(orr_get(txn, find(txn, label),
                                  part == PARENT ? ORR_PARENT : (orr_component)(FIRST + part),
                                  &value, sizeof value),
                          it->has[part] ? ORR_OK
                          : it->alive   ? ORR_NO_COMPONENT
                                        : ORR_NO_ENTITY);
            if (it->has[part] && part != LINK && part != PARENT) {
                EXPECT_EQ(value, it->value[part]);
            } else if (it->has[part] && it->value[part] != NOBODY &&
                       state->things[it->value[part]].alive) {
                EXPECT_EQ(value, find(txn, it->value[part]));
            }
        }
    }
    orr_txn_rollback(txn);
    EXPECT_EQ(test_stats(db).entities, alive);
}

/* The trial */

typedef struct trial {
    test_rng rng;
    orr_db *buffered, *transacted;
    world state;
    int labels; /* Used so far. */
    int known[LABELS];
    int known_count; /* Labels that the next step may name. */
    orr_status skips[MOST_STEPS];
    int skip_count;
    size_t reasons[ORR_NO_COMPONENT + 1], rounds, at_snapshot, lone_conflicts;
} trial;

static int pick(trial *run)
{
    return run->known[test_below(&run->rng, (size_t)run->known_count)];
}

static step random_step(trial *run, bool may_name_spawn)
{
    static const step_kind kinds[] = {SPAWN, SPAWN, SPAWN, DESTROY, ADD,      ADD,     REMOVE,
                                      SET,   SET,   SET,   SET,     REPARENT, REPARENT};
    static const int parts[] = {GOLD, KEY, KEY, KEY, LINK, MOOD};
    step next = {kinds[test_below(&run->rng, LENGTH(kinds))], 0,
                 parts[test_below(&run->rng, LENGTH(parts))], (int)test_below(&run->rng, KEYS)};
    if (run->known_count == 0 || (next.kind == SPAWN && run->labels < LABELS)) {
        next = (step){SPAWN, run->labels++, GOLD, THING + next.value % 2};
        run->known[run->known_count] = next.label;
        run->known_count += may_name_spawn || run->known_count == 0;
        return next;
    }
    next.kind = next.kind == SPAWN ? SET : next.kind;
    next.label = pick(run);
    if (next.kind == DESTROY) {
        next.value = next.value < 2 ? ORR_KEEP_CHILDREN : 0;
    } else if (next.kind == REMOVE || (next.kind == ADD && next.value == 1)) {
        next.value = DEFAULT;
    } else if (next.kind == REPARENT || next.part == LINK) {
        next.part = next.kind == REPARENT ? PARENT : LINK;
        next.value = next.value == 0 ? NOBODY : pick(run);
    }
    return next;
}

static void invent_commands(trial *run, playback *play)
{
    *play = (playback){
        .count = test_below(&run->rng, 3) ? 1 + (int)test_below(&run->rng, MOST_STEPS) : 1};
    for (command *next = play->commands; next < play->commands + play->count; next++) {
        if (run->known_count == 0 || test_below(&run->rng, 7) > 0) {
            next->step = random_step(run, true);
            continue;
        }
        next->step = (step){.kind = TRANSACT, .value = test_below(&run->rng, 4) == 0};
        for (int left = 1 + (int)test_below(&run->rng, MOST_INNER); left > 0; left--) {
            next->inner[next->inner_count++] = random_step(run, false);
        }
    }
}

/* Gives how many were made. An entity's parent changes at most once. */
static int commit_others(trial *run, unseen *changes)
{
    int made = 0;
    for (int left = (int)test_below(&run->rng, 5); left > 0; left--) {
        command other = {.inner = {random_step(run, false)}, .inner_count = 1};
        const world before = run->state;
        if (other.inner->kind == REPARENT && changes->parts[other.inner->label][PARENT]) {
            continue;
        }
        const orr_status status = model_apply_whole(&run->state, other.inner, 1, ORR_OK);
        EXPECT_STATUS(orr_transact(run->buffered, NULL, stage_inner, &other, NULL), status);
        EXPECT_STATUS(orr_transact(run->transacted, NULL, stage_inner, &other, NULL), status);
        if (status == ORR_OK) {
            model_note_unseen(changes, &before, &run->state, other.inner);
            made++;
        }
    }
    return made;
}

/* Whether a step builds on an unseen commit, as a recorded transaction or a lenient command may. */
static bool needs_newest(const playback *play, world *old, const step *next, bool is_inner)
{
    const unseen *changes = &play->changes;
    const world before = *old;
    bool needs = model_apply(old, next) != ORR_OK ||
                 (is_inner && model_loses_unseen(&before, changes, next)) ||
                 (next->kind > DESTROY && changes->parts[next->label][next->part]);
    for (int label = 0; label < LABELS; label++) {
        needs |= changes->structure[label] &&
                 (memcmp(before.things[label].has, old->things[label].has, PARTS) != 0);
    }
    return needs ||
           (next->kind == REPARENT && next->value != NOBODY && changes->anything[next->value]);
}

/* Commits the steps that were not skipped, on the buffer's own snapshot wherever they allow it. */
static void transact_the_rest(trial *run, const playback *play, world old, orr_txn *txn)
{
    step steps[MOST_STEPS * MOST_INNER];
    int count = 0;
    bool is_newest = false;
    for (int at = 0; at < play->count; at++) {
        const command *given = &play->commands[at];
        const bool is_inner = given->step.kind == TRANSACT;
        for (int each = 0; play->applies[at] && each < (is_inner ? given->inner_count : 1);
             each++) {
            steps[count] = is_inner ? given->inner[each] : play->applied[at];
            is_newest |= needs_newest(play, &old, &steps[count++], is_inner);
        }
    }
    if (is_newest) {
        orr_txn_rollback(txn);
        txn = game_begin(run->transacted);
    }
    for (int at = 0; at < count; at++) {
        EXPECT_OK(stage(txn, &steps[at]));
    }
    game_commit(txn);
    run->at_snapshot += !is_newest;
}

static void note_skip(void *context, const orr_skip *skip)
{
    trial *run = context;
    EXPECT(run->skip_count < MOST_STEPS);
    run->skips[run->skip_count++] = skip->reason;
}

static void expect_skips(trial *run, const playback *play)
{
    int expected = 0;
    for (int at = 0; at < play->count; at++) {
        if (play->reasons[at] != ORR_OK) {
            EXPECT_MSG(expected < run->skip_count && run->skips[expected] == play->reasons[at],
                       "command %d of round %zu is not skipped with %s", at, run->rounds,
                       orr_status_name(play->reasons[at]));
            run->reasons[play->reasons[at] % ORR_USER]++;
            expected++;
        }
    }
    EXPECT_EQ(run->skip_count, expected);
}

static void run_round(trial *run)
{
    static playback play;
    orr_entity ids[LABELS];
    orr_commands *commands;
    const world old = run->state;
    orr_txn *txn = game_begin(run->buffered);
    run->known_count = run->skip_count = 0;
    for (int label = 0; label < LABELS; label++) {
        ids[label] = find(txn, label);
        run->known[run->known_count] = label;
        run->known_count += old.things[label].alive;
    }
    orr_txn_rollback(txn);
    const int alive = run->known_count;
    invent_commands(run, &play);
    EXPECT_OK(orr_commands_begin(run->buffered, &commands));
    for (int at = 0; at < play.count; at++) {
        EXPECT_OK(record(commands, &play.commands[at], ids));
    }
    txn = game_begin(run->transacted);

    run->known_count = alive;
    const int others = alive > 0 ? commit_others(run, &play.changes) : 0;
    model_play(&play, &run->state);
    EXPECT_OK(orr_commands_play(commands, NULL));
    expect_skips(run, &play);
    /* A lone conflict is one for a transaction too, but for detaching a root, which stages nothing.
     */
    if (play.count == 1 && others == 1 && play.reasons[0] == ORR_CONFLICT) {
        EXPECT(stage(txn, &play.commands->step) != ORR_OK ||
               orr_txn_commit(txn, NULL) == ORR_CONFLICT ||
               (play.commands->step.kind == REPARENT && play.commands->step.value == NOBODY));
        orr_txn_rollback(txn);
        run->lone_conflicts++;
    } else {
        transact_the_rest(run, &play, old, txn);
    }
    expect_world(run->buffered, &run->state);
    expect_world(run->transacted, &run->state);
    run->rounds++;
}

START_TEST(a_buffer_and_a_transaction_give_one_world_less_the_expected_skips)
{
    trial run = {.rng = test_rng_start(0)};
    for (size_t left = test_scale(300); left > 0; left--) {
        run.buffered = open_labelled();
        run.transacted = open_labelled();
        run.state = (world){0};
        EXPECT_OK(orr_on_skip(run.buffered, note_skip, &run));
        for (run.labels = 0; run.labels < LABELS;) {
            run_round(&run);
        }
        game_close(run.buffered);
        game_close(run.transacted);
    }
    const orr_status met[] = {ORR_NO_ENTITY, ORR_NO_COMPONENT, ORR_CONFLICT, ORR_DUPLICATE,
                              ORR_CYCLE,     ORR_EXISTS,       ORR_OK};
    for (size_t at = 0; at < LENGTH(met); at++) {
        EXPECT_MSG(run.reasons[met[at]] >= 20, "few skips of %s", orr_status_name(met[at]));
    }
    EXPECT(run.at_snapshot > run.rounds * 3 / 4 && run.lone_conflicts > 0);
}
END_TEST

void test_register(void)
{
    test_add(a_buffer_and_a_transaction_give_one_world_less_the_expected_skips);
}
