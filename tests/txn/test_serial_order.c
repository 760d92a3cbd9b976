/* Random transactions from several threads, replayed one at a time in a second database. A step is
 * a seed and the entities that it names, so the replay takes the same one under its own ids. */
#include "tests/support/sample_db.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

enum {
    THREADS = 4,
    MOST_STEPS = 5,
    MEMORY = 16,
    SIDE = 100,
    REGION_GAP = 10000,
    FIRST_SPAWNS = 12
};

typedef enum {
    SPAWN,
    DESTROY,
    TOGGLE,
    SET,
    REPARENT, /* These stage. */
    GET,
    CHILDREN,
    RANGE,
    BOX,
    RADIUS,
    FRUSTUM,
    NEAREST,
    RAY,
    SWEEP,
    ITERATE,
    STEP_KINDS
} step_kind;

typedef struct step {
    step_kind kind;
    uint64_t seed;
    orr_entity entity; /* For a spawn, the one that it made. */
    orr_entity other;
    orr_status status;
    bool searched_in_place;
    uint64_t digest; /* Of the values and distances. */
    orr_entity *hits;
    size_t hit_count;
} step;

typedef struct logged_txn {
    step steps[MOST_STEPS];
    size_t count;
    int region;
    bool staged;
    uint64_t sequence;
} logged_txn;

typedef struct actor {
    orr_db *db;
    uint32_t flags;
    int region; /* Above 0 if it keeps to one of its own. */
    test_rng rng;
    orr_query *queries[2];
    orr_results found;
    orr_entity memory[MEMORY];
    logged_txn *log;
    size_t logged, attempts;
} actor;

static double place(const actor *self, test_rng *rng, int axis)
{
    return test_between(rng, 0, SIDE) + (axis == 0 ? self->region * REGION_GAP : 0);
}

/* Amounts and places are all but unique, so that no answer hangs on the order of ids. */
static sample_value random_value(const actor *self, test_rng *rng)
{
    sample_value value = {.amount = (int32_t)test_below(rng, 1 << 28) + (self->region << 28)};
    value.at[0] = (float)place(self, rng, 0);
    value.at[1] = (float)place(self, rng, 1);
    value.category = 1 + test_below(rng, 3);
    return value;
}

static orr_status stage(const actor *self, orr_txn *txn, step *next, test_rng *rng)
{
    static const orr_component parts[] = {PURSE, SPOT, SITE, BODY, FLAG};
    const sample_value value = random_value(self, rng);
    const orr_component part = parts[test_below(rng, next->kind == SET ? 2 : LENGTH(parts))];
    switch (next->kind) {
    case SPAWN:
        EXPECT_OK(orr_spawn(txn, 0, &next->entity));
        for (size_t at = 0; at < LENGTH(parts); at++) {
            if (parts[at] != part) {
                EXPECT_OK(orr_add(txn, next->entity, parts[at], &value, sample_size(parts[at])));
            }
        }
        return ORR_OK;
    case DESTROY:
        return orr_destroy(txn, next->entity, test_below(rng, 2) * ORR_KEEP_CHILDREN);
    case TOGGLE:
        return test_below(rng, 2) ? orr_remove(txn, next->entity, part)
                                  : orr_add(txn, next->entity, part, &value, sample_size(part));
    case SET:
        return orr_set(txn, next->entity, part, &value, sizeof value);
    default:
        return orr_reparent(txn, next->entity, next->other, 0);
    }
}

static orr_status search(actor *self, orr_txn *txn, step *next, test_rng *rng)
{
    static const orr_component trees[] = {SPOT, SPOT, SITE, BODY}, flag = FLAG;
    const orr_component tree = trees[test_below(rng, LENGTH(trees))];
    const double x = place(self, rng, 0), y = place(self, rng, 1), size = test_between(rng, 5, 40);
    const double turn = test_between(rng, 0, 7), along[2] = {cos(turn), sin(turn)};
    const double min[2] = {x, y}, max[2] = {x + size, y + size};
    const orr_plane planes[] = {{{1, 0}, -x}, {{0, 1}, -y}, {{-1, -1}, x + y + 2 * size}};
    orr_filter filter =
        ORR_INIT(orr_filter, .required = &flag, .excluded = &flag, .ignore = next->other);
    filter.categories = test_below(rng, 3);
    filter.required_count = test_below(rng, 4) == 0;
    filter.excluded_count = test_below(rng, 4) == 0 && filter.required_count == 0;
    filter.limit = next->kind >= RAY ? test_below(rng, 3) : 0;
    filter.flags = test_below(rng, 6) == 0 ? ORR_COUNT_ONLY : 0;
    next->searched_in_place = tree == BODY;
    switch (next->kind) {
    case BOX:
        return orr_search_box(txn, tree, min, max, &filter, &self->found);
    case RADIUS:
        return orr_search_radius(txn, tree, min, size, &filter, &self->found);
    case FRUSTUM:
        return orr_search_frustum(txn, tree, planes, LENGTH(planes), &filter, &self->found);
    case NEAREST:
        return orr_search_nearest(txn, tree, min, 3, self->region ? SIDE : INFINITY, &filter,
                                  &self->found);
    case RAY:
        return orr_search_ray(txn, tree, min, along, SIDE, &filter, &self->found);
    default:
        /* All that it starts on tie at 0, so those are found by id, and it starts outside. */
        return orr_search_sweep(txn, tree, (double[]){x, -60}, (double[]){x + size, -60 + size},
                                (double[]){along[0] / 4, 1}, 2 * SIDE, &filter, &self->found);
    }
}

static orr_status look_up(actor *self, orr_txn *txn, step *next, test_rng *rng)
{
    const int32_t low = random_value(self, rng).amount;
    const int32_t high = low | (int32_t)test_below(rng, 1 << 28);
    orr_range range =
        ORR_INIT(orr_range, .low = &low, .low_size = 4, .high = &high, .high_size = 4);
    range.flags = test_below(rng, 8);
    range.limit = test_below(rng, 4);
    next->searched_in_place = test_below(rng, 4) == 0;
    return orr_find_range(txn, next->searched_in_place ? BODY : PURSE, "amount", &range,
                          &self->found);
}

/* Takes the step, and notes all that it was told. */
static void take(actor *self, orr_txn *txn, step *next)
{
    test_rng rng = {next->seed};
    sample_value value = {{0}, 0, 0};
    self->found.count = self->found.total = 0;
    if (next->kind < GET) {
        next->status = stage(self, txn, next, &rng);
    } else if (next->kind == GET) {
        next->status =
            orr_get(txn, next->entity, test_below(&rng, 2) ? PURSE : SPOT, &value, sizeof value);
    } else if (next->kind == CHILDREN) {
        next->status = orr_children_of(txn, next->entity, &self->found);
    } else if (next->kind == ITERATE) {
        value.amount = (int32_t)(sample_total(self->queries[test_below(&rng, 2)], txn) % INT32_MAX);
    } else {
        next->status = (next->kind == RANGE ? look_up : search)(self, txn, next, &rng);
    }
    next->digest = (uint64_t)value.amount + self->found.total;
    for (size_t at = 0; next->kind >= NEAREST && at < self->found.count; at++) {
        next->digest += (uint64_t)(self->found.distances[at] * 1e9);
    }
    next->hit_count = self->found.count;
}

static void start_actor(actor *self, orr_db *db)
{
    const orr_term flagged[] = {{SPOT, ORR_READ}, {FLAG, ORR_WITHOUT}};
    self->db = db;
    self->found = ORR_INIT(orr_results);
    self->queries[0] = sample_query(db, PURSE, ORR_READ);
    EXPECT_OK(orr_query_create(db, &ORR_INIT(orr_query_desc, .terms = flagged, .term_count = 2),
                               &self->queries[1]));
}

static void forget(logged_txn *done)
{
    for (size_t at = 0; at < done->count; at++) {
        free(done->steps[at].hits);
    }
}

static void attempt(actor *self, bool only_spawns)
{
    logged_txn *done = &self->log[self->logged];
    orr_txn *txn = sample_begin(self->db, self->flags);
    *done = (logged_txn){.count = 1 + test_below(&self->rng, MOST_STEPS), .region = self->region};
    for (step *next = done->steps; next < done->steps + done->count; next++) {
        const bool stages = next + 1 == done->steps + done->count && test_below(&self->rng, 4) > 0;
        next->kind = only_spawns
                         ? SPAWN
                         : test_below(&self->rng, stages ? GET : STEP_KINDS - (self->region > 0));
        next->seed = test_random(&self->rng);
        next->entity = self->memory[test_below(&self->rng, MEMORY)];
        next->other = self->memory[test_below(&self->rng, MEMORY)];
        take(self, txn, next);
        done->staged |= next->kind < GET && next->status == ORR_OK;
        next->hits = calloc(next->hit_count + 1, sizeof(orr_entity));
        for (size_t at = 0; at < next->hit_count; at++) {
            next->hits[at] = self->memory[test_below(&self->rng, MEMORY)] =
                self->found.entities[at];
        }
        sched_yield();
    }
    const orr_status status = orr_txn_commit(txn, &done->sequence);
    EXPECT(status == ORR_OK || (status == ORR_CONFLICT && done->staged));
    if (status == ORR_OK) {
        self->logged++;
    } else {
        forget(done);
    }
}

static void *act(void *context)
{
    actor *self = context;
    for (size_t at = 0; at < self->attempts; at++) {
        attempt(self, at < FIRST_SPAWNS / THREADS);
    }
    return NULL;
}

/* The replay */

typedef struct replay {
    actor actor;
    orr_entity (*ids)[2]; /* Of the first run, and of this. */
    size_t id_count;
} replay;

static orr_entity translate(const replay *again, orr_entity entity)
{
    for (size_t at = again->id_count; at-- > 0;) {
        if (again->ids[at][0] == entity) {
            return again->ids[at][1];
        }
    }
    return UINT32_MAX;
}

static bool answers_alike(replay *again, orr_txn *txn, const step *first)
{
    const orr_results *found = &again->actor.found;
    step second = {first->kind, first->seed, translate(again, first->entity),
                   .other = translate(again, first->other)};
    take(&again->actor, txn, &second);
    if (first->kind == SPAWN) {
        again->ids[again->id_count][0] = first->entity;
        again->ids[again->id_count++][1] = second.entity;
    }
    size_t shared = 0;
    for (size_t pair = 0; pair < first->hit_count; pair++) {
        const orr_entity hit = translate(again, first->hits[pair]);
        for (size_t at = 0; at < found->count; at++) {
            shared += found->entities[at] == hit;
        }
    }
    return second.status == first->status && second.digest == first->digest &&
           second.hit_count == first->hit_count && shared == first->hit_count;
}

static bool replays_alike(replay *again, const logged_txn *done)
{
    orr_txn *txn = sample_begin(again->actor.db, 0);
    bool is_alike = true;
    again->actor.region = done->region;
    for (const step *next = done->steps; next < done->steps + done->count; next++) {
        /* An in-place index has no past, so it shows a snapshot only to one that is validated. */
        is_alike &= (next->searched_in_place && !done->staged) || answers_alike(again, txn, next);
    }
    sample_commit(txn);
    return is_alike;
}

static void expect_same_world(const replay *again, orr_db *first)
{
    orr_txn *txns[2] = {sample_begin(first, 0), sample_begin(again->actor.db, 0)};
    for (size_t at = 0; at < again->id_count; at++) {
        for (orr_component part = ORR_PARENT; part <= BODY; part++) {
            uint64_t values[2][2] = {{0}};
            const size_t size = part == ORR_PARENT ? sizeof(orr_entity)
                                : part == CARGO    ? 0
                                                   : sample_size(part);
            const orr_status status =
                orr_get(txns[0], again->ids[at][0], part, size ? values[0] : NULL, size);
            EXPECT_STATUS(orr_get(txns[1], again->ids[at][1], part, size ? values[1] : NULL, size),
                          status);
            values[0][0] = part == ORR_PARENT && status == ORR_OK ? translate(again, values[0][0])
                                                                  : values[0][0];
            EXPECT(values[0][0] == values[1][0] && values[0][1] == values[1][1]);
        }
    }
    orr_txn_rollback(txns[0]);
    orr_txn_rollback(txns[1]);
}

/* One that staged nothing comes after the commit that it saw last. */
static int by_commit_order(const void *a, const void *b)
{
    const logged_txn *one = a, *other = b;
    const uint64_t places[2] = {2 * one->sequence + !one->staged,
                                2 * other->sequence + !other->staged};
    return (places[0] > places[1]) - (places[0] < places[1]);
}

typedef struct outcome {
    bool is_serial;
    uint64_t conflicts;
} outcome;

static outcome run_and_replay(uint32_t flags, bool keep_apart, uint64_t stream)
{
    enum { ATTEMPTS = 400 };
    actor actors[THREADS];
    pthread_t threads[THREADS];
    logged_txn *log = calloc((size_t)THREADS * ATTEMPTS, sizeof *log);
    orr_db *db = sample_open(NULL, NULL);
    for (size_t at = 0; at < THREADS; at++) {
        actors[at] = (actor){.flags = flags,
                             .region = keep_apart ? (int)at + 1 : 0,
                             .rng = test_rng_start(stream * THREADS + at),
                             .log = log + at * ATTEMPTS,
                             .attempts = ATTEMPTS};
        for (size_t each = 0; each < MEMORY; each++) {
            actors[at].memory[each] = UINT32_MAX;
        }
        start_actor(&actors[at], db);
        EXPECT(pthread_create(&threads[at], NULL, act, &actors[at]) == 0);
    }
    size_t count = 0;
    for (size_t at = 0; at < THREADS; at++) {
        EXPECT(pthread_join(threads[at], NULL) == 0);
        memmove(log + count, actors[at].log, actors[at].logged * sizeof *log);
        count += actors[at].logged;
        orr_results_free(&actors[at].found);
    }
    qsort(log, count, sizeof *log, by_commit_order);

    replay again = {.ids = calloc(count * MOST_STEPS, sizeof *again.ids)};
    outcome result = {true, test_stats(db).conflicts};
    start_actor(&again.actor, sample_open(NULL, NULL));
    for (size_t at = 0; at < count; at++) {
        result.is_serial = result.is_serial && replays_alike(&again, &log[at]);
        forget(&log[at]);
    }
    if (result.is_serial) {
        expect_same_world(&again, db);
    }
    orr_results_free(&again.actor.found);
    sample_close(again.actor.db);
    sample_close(db);
    free(again.ids);
    free(log);
    return result;
}

START_TEST(replayed_in_commit_order_they_read_the_same_answers_and_give_the_same_world)
{
    uint64_t conflicts = 0;
    for (size_t round = 0; round < test_scale(20); round++) {
        const outcome result = run_and_replay(ORR_TXN_SERIALIZABLE, false, round);
        EXPECT_MSG(result.is_serial, "round %zu reads another answer", round);
        conflicts += result.conflicts;
    }
    EXPECT(conflicts > 0);
}
END_TEST

START_TEST(rivals_in_separate_regions_never_conflict)
{
    for (size_t round = 0; round < test_scale(5); round++) {
        const outcome result = run_and_replay(ORR_TXN_SERIALIZABLE, true, round);
        EXPECT(result.is_serial && result.conflicts == 0);
    }
}
END_TEST

START_TEST(validating_reads_alone_does_not_pass_the_replay)
{
    for (size_t round = 0; run_and_replay(ORR_TXN_VALIDATE_READS, false, round).is_serial;
         round++) {
        EXPECT(round < 200);
    }
}
END_TEST

void test_register(void)
{
    test_add(replayed_in_commit_order_they_read_the_same_answers_and_give_the_same_world);
    test_add(rivals_in_separate_regions_never_conflict);
    test_add(validating_reads_alone_does_not_pass_the_replay);
}
