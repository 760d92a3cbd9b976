#include "tests/support/workload.h"

#include "base/compiler.h"
#include "tests/support/test.h"

enum { MAX_ACTS = 6, LEADERS = 12, WORLD_SIZE = 100 };

typedef enum step_kind {
    STEP_POPULATE,
    STEP_TRADE, /* Versioned values alone. */
    STEP_TRANSACTION,
    STEP_BUFFER,
    STEP_ROLLBACK,
    STEP_DRIFT,
    STEP_FENCE
} step_kind;

/* One commit in the making. With no `run`, only the model changes. */
typedef struct scene {
    workload *run;
    workload_model *model;
    test_rng rng;
    orr_txn *txn; /* Beside a buffer, it only finds entities. */
    orr_commands *commands;
    orr_status status; /* The first failure, after which nothing more is staged. */
    size_t newborn_count;
    struct {
        uint32_t who;
        orr_entity entity;
    } newborn[MAX_ACTS];
} scene;

static orr_status register_schema(workload *run)
{
    static const orr_field_desc purse[] = {
        ORR_FIELD(Purse, number, ORR_U64, .index = ORR_INDEX_UNIQUE),
        ORR_FIELD(Purse, gold, ORR_I64), ORR_FIELD(Purse, step, ORR_U64)};
    static const orr_field_desc body[] = {
        ORR_FIELD(Body, place, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 1),
        ORR_FIELD(Body, step, ORR_U64, .index = ORR_INDEX_ORDERED)};
    static const orr_field_desc camp[] = {
        ORR_FIELD(Camp, place, ORR_VEC2D, .spatial = ORR_SPATIAL_DYNAMIC)};
    const orr_component_desc components[] = {
        ORR_COMPONENT(Purse, purse, .id = &run->purse),
        ORR_COMPONENT(Body, body, .storage = ORR_SINGLE_VERSION, .id = &run->body),
        ORR_COMPONENT(Camp, camp, .id = &run->camp)};
    const orr_archetype_desc character =
        ORR_ARCHETYPE("Character", &run->character, "Purse", "Body", "LocalTransform");
    return orr_register(run->db, &ORR_INIT(orr_schema_desc, .components = components,
                                           .component_count = ORR_COUNT_OF(components),
                                           .archetypes = &character, .archetype_count = 1));
}

orr_status workload_try_open(workload *run, const char *path, orr_options options,
                             workload_promises *promises)
{
    options.struct_size = sizeof options;
    options.workers += options.workers == 0;
    *run = (workload){.is_async = options.flags & ORR_OPEN_ASYNC, .promises = promises};
    run->max_lag = options.max_lag == ORR_NO_LAG ? 0 : (uint64_t)ORR_MAX(options.max_lag, 1);
    orr_status status = orr_open(path, &options, &run->db);
    if (status == ORR_OK && (status = register_schema(run)) != ORR_OK) {
        orr_close(run->db);
    }
    run->db = status == ORR_OK ? run->db : NULL;
    return status;
}

workload workload_open(const char *path, orr_options options, workload_promises *promises)
{
    workload run;
    EXPECT_OK(workload_try_open(&run, path, options, promises));
    return run;
}

static orr_status find(const workload *run, orr_txn *txn, uint32_t who, orr_entity *entity)
{
    const uint64_t number = who + 1;
    return orr_find(txn, run->purse, "number", &number, sizeof number, entity);
}

static bool is_staging(const scene *act)
{
    return act->run != NULL && act->status == ORR_OK;
}

static orr_entity entity_of(scene *act, uint32_t who)
{
    for (size_t at = act->newborn_count; at-- > 0;) {
        if (act->newborn[at].who == who) {
            return act->newborn[at].entity;
        }
    }
    orr_entity entity = ORR_NONE;
    if (is_staging(act)) {
        act->status = find(act->run, act->txn, who, &entity);
    }
    return entity;
}

/* Makes the call `verb` on a character, through the buffer or else the transaction. */
#define STAGE(act, verb, who, ...)                                                                 \
    do {                                                                                           \
        const orr_entity staged = entity_of((act), (who));                                         \
        if (is_staging(act)) {                                                                     \
            (act)->status = (act)->commands != NULL                                                \
                                ? orr_commands_##verb((act)->commands, staged, __VA_ARGS__)        \
                                : orr_##verb((act)->txn, staged, __VA_ARGS__);                     \
        }                                                                                          \
    } while (0)

static void pay(scene *act, uint32_t who, int64_t gold)
{
    Purse *purse = &act->model->characters[who].purse;
    *purse = (Purse){who + 1, purse->gold + gold, act->model->step};
    STAGE(act, set, who, act->run->purse, purse, sizeof *purse);
}

static Body random_body(test_rng *rng, uint64_t step)
{
    const float x = (float)test_between(rng, 0, WORLD_SIZE);
    return (Body){{x, (float)test_between(rng, 0, WORLD_SIZE)}, step};
}

static void teleport(scene *act, uint32_t who)
{
    Body *body = &act->model->characters[who].body;
    *body = random_body(&act->rng, act->model->step);
    STAGE(act, set, who, act->run->body, body, sizeof *body);
}

static void spawn_one(scene *act, uint32_t who)
{
    act->model->characters[who] = (workload_character){.is_alive = true};
    if (is_staging(act)) {
        orr_entity *entity = &act->newborn[act->newborn_count].entity;
        act->newborn[act->newborn_count++].who = who;
        act->status = act->commands != NULL
                          ? orr_commands_spawn(act->commands, act->run->character, entity)
                          : orr_spawn(act->txn, act->run->character, entity);
    }
    pay(act, who, 100);
    teleport(act, who);
}

static bool descends_from(const workload_model *model, uint32_t who, uint32_t ancestor)
{
    while (who != 0 && who != ancestor) {
        who = model->characters[who].parent;
    }
    return who != 0;
}

static void slay(scene *act, uint32_t who, uint32_t flags)
{
    STAGE(act, destroy, who, flags);
    workload_model *model = act->model;
    for (uint32_t other = 1; other < model->character_count; other++) {
        if (flags != ORR_KEEP_CHILDREN) {
            model->characters[other].is_alive &= !descends_from(model, other, who);
        } else if (model->characters[other].parent == who) {
            model->characters[other].parent = 0;
        }
    }
    model->characters[who].is_alive = false;
}

static void follow(scene *act, uint32_t who, uint32_t leader)
{
    if (!act->model->characters[leader].is_alive || descends_from(act->model, leader, who)) {
        leader = 0;
    }
    act->model->characters[who].parent = leader;
    const orr_entity parent = leader != 0 ? entity_of(act, leader) : ORR_NONE;
    STAGE(act, reparent, who, parent, 0);
}

static void toggle_camp(scene *act, uint32_t who)
{
    workload_character *character = &act->model->characters[who];
    character->has_camp = !character->has_camp;
    if (character->has_camp) {
        character->camp = (Camp){{test_between(&act->rng, 0, WORLD_SIZE), who}};
        STAGE(act, add, who, act->run->camp, &character->camp, sizeof character->camp);
    } else {
        STAGE(act, remove, who, act->run->camp);
    }
}

static uint32_t anyone(scene *act)
{
    const uint32_t among = test_below(&act->rng, 2) ? LEADERS : act->model->character_count;
    return 1 + test_below(&act->rng, among - 1);
}

static void take_one_act(scene *act, bool only_trades)
{
    const uint32_t who = anyone(act);
    const uint32_t other = anyone(act);
    const uint32_t choice = only_trades ? 0 : test_below(&act->rng, 8);
    if (!act->model->characters[who].is_alive) {
        if (!only_trades) {
            spawn_one(act, who);
        }
    } else if (choice == 0 && act->model->characters[other].is_alive) {
        pay(act, who, -(int64_t)other);
        pay(act, other, other);
    } else if (choice == 1) {
        slay(act, who, other % 2 ? ORR_KEEP_CHILDREN : 0);
    } else if (choice == 2) {
        teleport(act, who);
    } else if (choice == 3 || choice == 4) {
        toggle_camp(act, who);
    } else if (choice > 4) {
        follow(act, who, other % LEADERS);
    }
}

static void populate(scene *act)
{
    Purse purses[WORKLOAD_MAX_CHARACTERS];
    Body bodies[WORKLOAD_MAX_CHARACTERS];
    workload_model *model = act->model;
    for (uint32_t who = 0; who < model->character_count; who++) {
        purses[who] = (Purse){who + 1, 100, model->step};
        bodies[who] = random_body(&act->rng, 0);
        model->characters[who] =
            (workload_character){.is_alive = true, .purse = purses[who], .body = bodies[who]};
    }
    if (is_staging(act)) {
        const orr_values columns[] = {{act->run->purse, sizeof *purses, purses},
                                      {act->run->body, sizeof *bodies, bodies}};
        act->status =
            orr_spawn_many(act->txn, act->run->character, model->character_count, columns, 2, NULL);
    }
}

static void stage_commit(scene *act, step_kind kind)
{
    if (kind == STEP_POPULATE) {
        populate(act);
        return;
    }
    for (uint32_t left = 1 + test_below(&act->rng, MAX_ACTS); left > 0; left--) {
        take_one_act(act, kind == STEP_TRADE);
    }
    pay(act, 0, 0);
}

static step_kind kind_of(const workload_model *model, uint64_t step)
{
    static const step_kind kinds[] = {STEP_TRADE,       STEP_TRADE,  STEP_TRANSACTION,
                                      STEP_TRANSACTION, STEP_BUFFER, STEP_ROLLBACK,
                                      STEP_DRIFT,       STEP_FENCE};
    /* Each round of steps has every kind, so that a short run has too. */
    test_rng rng = test_rng_start(~((step - 2) / ORR_COUNT_OF(kinds)));
    const uint64_t stride = test_random(&rng) | 1;
    const step_kind kind = kinds[(step * stride + test_random(&rng)) % ORR_COUNT_OF(kinds)];
    return step == 1                                   ? STEP_POPULATE
           : kind == STEP_FENCE && model->never_fences ? STEP_TRADE
                                                       : kind;
}

static void note_spawns(const scene *act)
{
    workload_promises *promises = act->run->promises;
    for (size_t at = 0; at < act->newborn_count && promises->spawn_count < WORKLOAD_MAX_SPAWNS;
         at++) {
        promises->spawns[promises->spawn_count].entity = act->newborn[at].entity;
        promises->spawns[promises->spawn_count].step = act->model->step;
        promises->spawn_count++;
    }
}

/* Consumes the transaction and the buffer. */
static orr_status finish_commit(scene *act, step_kind kind, uint64_t *sequence)
{
    if (act->status == ORR_OK && kind != STEP_ROLLBACK && act->commands == NULL) {
        if (act->run->promises != NULL) {
            note_spawns(act);
        }
        return orr_txn_commit(act->txn, sequence);
    }
    orr_txn_rollback(act->txn);
    if (act->status != ORR_OK || kind == STEP_ROLLBACK) {
        orr_commands_discard(act->commands);
        return act->status;
    }
    orr_playback playback = ORR_INIT(orr_playback);
    const orr_status status = orr_commands_play(act->commands, &playback);
    EXPECT(status != ORR_OK || playback.skipped == 0);
    *sequence = playback.sequence;
    return status;
}

static size_t size_of(const workload_model *model)
{
    return offsetof(workload_model, characters) +
           model->character_count * sizeof model->characters[0];
}

static orr_status commit(workload *run, workload_model *model, step_kind kind)
{
    workload_model next;
    memcpy(&next, model, size_of(model));
    scene act = {.run = run, .model = &next, .rng = test_rng_start(++next.step)};
    act.status = orr_txn_begin(run->db, NULL, &act.txn);
    if (act.status != ORR_OK) {
        return act.status;
    }
    if (kind == STEP_BUFFER) {
        act.status = orr_commands_begin(run->db, &act.commands);
    }
    stage_commit(&act, kind);
    uint64_t sequence = 0;
    const orr_status status = finish_commit(&act, kind, &sequence);
    if (status != ORR_OK || kind == STEP_ROLLBACK) {
        return status;
    }
    memcpy(model->characters, next.characters,
           model->character_count * sizeof model->characters[0]);
    if (run->promises != NULL) {
        run->promises->committed_step = next.step;
        const bool has_waited = !run->is_async && kind != STEP_BUFFER;
        if (has_waited || orr_durable_sequence(run->db) >= sequence) {
            run->promises->durable_step = next.step;
        }
    }
    return ORR_OK;
}

/* In one in-place write the first character moves, and one in three of the others. */
static void drift(Body *body, uint64_t number, uint64_t step)
{
    if (number == 1 || (number + step) % 3 == 0) {
        const uint64_t mixed = number * 31 + step * 17;
        *body = (Body){{(float)(mixed % WORLD_SIZE), (float)(mixed % 97)}, step};
    }
}

static void drift_model(workload_model *model, uint64_t step)
{
    for (uint32_t who = 0; who < model->character_count; who++) {
        drift(&model->characters[who].body, who + 1, step);
    }
}

static orr_status drift_in_place(const workload *run, uint64_t step)
{
    const orr_term terms[] = {{run->purse, ORR_READ}, {run->body, ORR_WRITE}};
    orr_query *query;
    orr_status status = orr_query_create(
        run->db, &ORR_INIT(orr_query_desc, .terms = terms, .term_count = 2), &query);
    if (status != ORR_OK) {
        return status;
    }
    orr_batch *batch;
    status = orr_batch_open(query, NULL, &batch);
    while (status == ORR_OK && orr_batch_next(batch)) {
        const Purse *purses = orr_batch_read(batch, 0);
        Body *bodies = orr_batch_write(batch, 1);
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            drift(&bodies[row], purses[row].number, step);
        }
    }
    status = status == ORR_OK ? orr_batch_close(batch) : status;
    orr_query_destroy(query);
    return status;
}

static orr_status fence(workload *run, workload_model *model)
{
    const orr_status status = orr_fence(run->db, NULL);
    if (status == ORR_OK) {
        model->tick++;
        if (++run->fences > run->max_lag && run->promises != NULL) {
            run->promises->durable_tick = model->tick - run->max_lag;
        }
    }
    return status;
}

orr_status workload_step(workload *run, workload_model *model)
{
    const uint64_t step = model->step + 1;
    const step_kind kind = kind_of(model, step);
    if (run->promises != NULL) {
        run->promises->started_step = step;
    }
    const orr_status status = kind == STEP_FENCE   ? fence(run, model)
                              : kind == STEP_DRIFT ? drift_in_place(run, step)
                                                   : commit(run, model, kind);
    if (status == ORR_OK && kind == STEP_DRIFT) {
        drift_model(model, step);
    }
    model->step += status == ORR_OK;
    return status;
}

void workload_run(workload *run, workload_model *model, uint64_t last)
{
    while (model->step < last) {
        EXPECT_OK(workload_step(run, model));
    }
}

bool workload_replay_step(workload_model *model, bool keeps_in_place)
{
    const step_kind kind = kind_of(model, ++model->step);
    if (kind == STEP_FENCE) {
        model->tick++;
    } else if (kind == STEP_DRIFT && keeps_in_place) {
        drift_model(model, model->step);
    } else if (kind < STEP_ROLLBACK) {
        stage_commit(&(scene){.model = model, .rng = test_rng_start(model->step)}, kind);
    }
    return kind == STEP_DRIFT;
}

orr_entity workload_find(const workload *run, orr_txn *txn, uint32_t who)
{
    orr_entity entity = ORR_NONE;
    EXPECT_OK(find(run, txn, who, &entity));
    return entity;
}
