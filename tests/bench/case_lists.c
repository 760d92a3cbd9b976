/* lists: a pass over many short lists, as they were built or after random edits. */
#include "bench.h"
#include "peers.h"

#include <stdlib.h>

enum { BAGS = 100000, EDITS_PER_BAG = 10, EDITS_PER_COMMIT = 1000, PASSES = 20 };

typedef struct our_bags {
    orr_db *db;
    orr_component component;
    orr_entity *entities;
    orr_query *query;
} our_bags;

static void *create_bags(uint32_t storage, size_t count, const bag *contents)
{
    static const orr_field_desc fields[] = {ORR_FIELD(Stack, item, ORR_U32),
                                            ORR_FIELD(Stack, amount, ORR_U32)};
    our_bags *bags = bench_allocate(1, sizeof *bags);
    bags->db = bench_open(NULL, 1, ORR_VECTOR_BEST);
    bags->entities = bench_allocate(count, sizeof(orr_entity));
    const orr_component_desc record = ORR_COMPONENT(Stack, fields, .id = &bags->component,
                                                    .storage = storage, .list_max = BAG_ROOM);
    const orr_archetype archetype = bench_register_one(bags->db, &record);
    orr_list *lists = bench_allocate(count, sizeof *lists);
    for (size_t i = 0; i < count; i++) {
        lists[i] = ORR_LIST(contents[i].stacks, contents[i].count);
    }
    bench_spawn(bags->db, archetype, count, &(orr_values){bags->component, sizeof *lists, lists}, 1,
                bags->entities);
    free(lists);
    MUST(orr_fence(bags->db, NULL));
    bags->query = bench_query(bags->db, &(orr_term){bags->component, ORR_READ}, 1);
    return bags;
}

static void *create_versioned(size_t count, const bag *contents)
{
    return create_bags(ORR_VERSIONED, count, contents);
}

static void *create_single_version(size_t count, const bag *contents)
{
    return create_bags(ORR_SINGLE_VERSION, count, contents);
}

static void destroy_bags(void *store)
{
    our_bags *bags = store;
    MUST(orr_close(bags->db));
    free(bags->entities);
    free(bags);
}

static void edit_bags(void *store, size_t count, const bag_edit *edits)
{
    const our_bags *bags = store;
    orr_txn *txn;
    MUST(orr_txn_begin(bags->db, NULL, &txn));
    for (const bag_edit *one = edits; one < edits + count; one++) {
        const orr_entity entity = bags->entities[one->bag];
        if (one->removes) {
            MUST(orr_list_remove(txn, entity, bags->component, one->at, 1));
        } else {
            MUST(orr_list_insert(txn, entity, bags->component, one->at, &one->stack,
                                 sizeof one->stack));
        }
    }
    MUST(orr_txn_commit(txn, NULL));
    MUST(orr_fence(bags->db, NULL));
}

static void sum_batch(orr_batch *batch, void *context)
{
    const orr_list *lists = orr_batch_read(batch, 0);
    uint64_t total = 0;
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        total += bag_sum(lists[row].items, lists[row].count);
    }
    *(uint64_t *)context += total;
}

static uint64_t sum_bags(void *store)
{
    uint64_t total = 0;
    bench_iterate(((our_bags *)store)->query, sum_batch, &total);
    return total;
}

static const bag_peer versioned_bags = {"Orrery", create_versioned, destroy_bags, edit_bags,
                                        sum_bags};
static const bag_peer single_version_bags = {"Orrery", create_single_version, destroy_bags,
                                             edit_bags, sum_bags};

/* What the lists start with, the edits that follow, and the sum after those. */
typedef struct script {
    size_t count;
    bag *contents;
    size_t edit_count;
    bag_edit *edits;
    uint64_t sum;
} script;

static Stack invent_stack(uint64_t *random)
{
    const uint64_t bits = bench_random(random);
    return (Stack){(uint32_t)(bits >> 32), (uint32_t)bits % 1000};
}

/* Makes the edit to `held`, which is bag `number`. Removing more often from a fuller bag would
 * bunch the lengths, so an edit that does not fit is left out instead, and they stay even. */
static bool invent_edit(uint64_t *random, uint32_t number, bag *held, bag_edit *edit)
{
    const bool removes = bench_random(random) % 2 == 0;
    if (held->count == (removes ? 0 : BAG_ROOM)) {
        return false;
    }
    const uint32_t at = (uint32_t)(bench_random(random) % (held->count + !removes));
    *edit = (bag_edit){number, at, removes, invent_stack(random)};
    Stack *place = held->stacks + at;
    if (removes) {
        memmove(place, place + 1, (--held->count - at) * sizeof *place);
    } else {
        memmove(place + 1, place, (held->count++ - at) * sizeof *place);
        *place = edit->stack;
    }
    return true;
}

static script write_script(size_t count, size_t edit_count)
{
    script plan = {count, bench_allocate(count, sizeof(bag)), edit_count,
                   bench_allocate(edit_count, sizeof(bag_edit)), 0};
    uint64_t random = 17;
    for (bag *one = plan.contents; one < plan.contents + count; one++) {
        one->count = (uint32_t)(bench_random(&random) % (BAG_ROOM + 1));
        for (size_t at = 0; at < one->count; at++) {
            one->stacks[at] = invent_stack(&random);
        }
    }
    bag *model = bench_copy(plan.contents, count, sizeof *model);
    for (size_t made = 0; made < edit_count;) {
        const uint32_t number = (uint32_t)(bench_uniform(&random) * (double)count);
        made += invent_edit(&random, number, &model[number], &plan.edits[made]);
    }
    for (size_t i = 0; i < count; i++) {
        plan.sum += bag_sum(model[i].stacks, model[i].count);
    }
    free(model);
    return plan;
}

typedef struct side {
    const bag_peer *peer;
    const script *plan;
    void *store;
} side;

static side side_open(const bag_peer *peer, const script *plan)
{
    const side one = {peer, plan, peer->create(plan->count, plan->contents)};
    const size_t step = bench_size(EDITS_PER_COMMIT);
    for (size_t at = 0; at < plan->edit_count; at += step) {
        peer->edit(one.store, step, plan->edits + at);
    }
    return one;
}

static bench_lap sum_round(void *state, size_t round)
{
    (void)round;
    const side *one = state;
    uint64_t sum = 0;
    const double start = bench_now();
    for (size_t pass = 0; pass < PASSES; pass++) {
        sum += one->peer->sum(one->store);
    }
    const double seconds = bench_now() - start;
    if (sum != PASSES * one->plan->sum) {
        bench_fail("lists: %s has the wrong sum", one->peer->name);
    }
    return (bench_lap){seconds / (double)(PASSES * one->plan->count), sum, 0};
}

static void run_variant(const char *variant, const bag_peer *ours, size_t edits_per_bag)
{
    const bag_peer *const peers[] = {
        ours,
#ifdef BENCH_VECTOR
        &vector_bags,
#endif
    };
    if (!bench_wants("lists", variant)) {
        return;
    }
    bench_contest contest = {
        .name = "lists", .variant = variant, .unit = "ns", .rounds = BENCH_MAX_ROUNDS};
    const script plan = write_script(bench_size(BAGS), edits_per_bag * bench_size(BAGS));
    side sides[COUNT_OF(peers)];
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        if (i == 0 || bench_wants_peer(peers[i]->name)) {
            sides[contest.side_count] = side_open(peers[i], &plan);
            bench_enter(&contest, peers[i]->name, sum_round, &sides[contest.side_count]);
        }
    }
    bench_run(&contest);
    for (size_t i = 0; i < contest.side_count; i++) {
        sides[i].peer->destroy(sides[i].store);
    }
    free(plan.edits);
    free(plan.contents);
}

void bench_lists(void)
{
    run_variant("100k", &versioned_bags, 0);
    run_variant("100k-edited", &versioned_bags, EDITS_PER_BAG);
    run_variant("100k-single", &single_version_bags, 0);
    run_variant("100k-single-edited", &single_version_bags, EDITS_PER_BAG);
}
