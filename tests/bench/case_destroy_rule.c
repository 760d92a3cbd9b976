/* destroy_rule: the same destroys among 1M referring rows and among 10k. A ratio of 1 means that
 * the size of the world costs nothing, and a scan of it would give 0.01. */
#include "bench.h"

#include <stdlib.h>

enum { SMALL_WORLD = 10000, LARGE_WORLD = 1000000, REFERRERS = 10, DESTROYS = 100, ROUNDS = 9 };

/* A list has the reference between two empty ones. */
enum { LIST_LENGTH = 3, PLACE_IN_LIST = 1 };

/* A prime, so that its multiples visit each target once, all over the world. */
enum { STRIDE = 7919 };

typedef struct variant {
    const char *name;
    uint32_t rule;
    uint32_t storage;
    bool is_list;
} variant;

/* Row i refers to target i % `count`, so a target's referrers lie far apart. */
typedef struct crowd {
    size_t count;
    orr_entity *targets;
    orr_entity *rows;
} crowd;

typedef struct side {
    const variant *form;
    orr_db *db;
    orr_component link;
    orr_archetype archetype;
    crowd first;
    size_t destroyed;
} side;

static crowd spawn_crowd(const side *one, size_t count)
{
    const size_t rows = count * REFERRERS;
    const crowd made = {count, bench_allocate(count, sizeof(orr_entity)),
                        bench_allocate(rows, sizeof(orr_entity))};
    orr_entity *links = bench_allocate(rows, sizeof *links);
    orr_entity(*items)[LIST_LENGTH] = bench_allocate(count, sizeof *items);
    orr_list *lists = bench_allocate(rows, sizeof *lists);
    bench_spawn(one->db, 0, count, NULL, 0, made.targets);
    for (size_t i = 0; i < rows; i++) {
        links[i] = items[i % count][PLACE_IN_LIST] = made.targets[i % count];
        lists[i] = ORR_LIST(items[i % count], LIST_LENGTH);
    }
    const orr_values column = one->form->is_list ? (orr_values){one->link, sizeof *lists, lists}
                                                 : (orr_values){one->link, sizeof *links, links};
    bench_spawn(one->db, one->archetype, rows, &column, 1, made.rows);
    MUST(orr_fence(one->db, NULL));
    free(lists);
    free(items);
    free(links);
    return made;
}

static void crowd_free(crowd made)
{
    free(made.targets);
    free(made.rows);
}

static side side_open(const variant *form, size_t rows)
{
    side one = {.form = form, .db = bench_open(NULL, 1, ORR_VECTOR_BEST)};
    const orr_field_desc to =
        ORR_INIT(orr_field_desc, .name = "to", .type = ORR_ENTITY, .on_destroy = form->rule);
    one.archetype = bench_register_one(
        one.db, &ORR_INIT(orr_component_desc, .name = "Link", .fields = &to, .field_count = 1,
                          .storage = form->storage, .list_max = form->is_list ? LIST_LENGTH : 0,
                          .id = &one.link));
    one.first = spawn_crowd(&one, bench_size(rows) / REFERRERS);
    return one;
}

/* The target that is destroyed in that turn. */
static size_t victim(const side *one, size_t turn)
{
    return turn * STRIDE % one->first.count;
}

static orr_entity read_link(const side *one, orr_txn *txn, orr_entity row)
{
    orr_list list;
    orr_entity to;
    if (one->form->is_list) {
        MUST(orr_get(txn, row, one->link, &list, sizeof list));
        return ((const orr_entity *)list.items)[PLACE_IN_LIST];
    }
    MUST(orr_get(txn, row, one->link, &to, sizeof to));
    return to;
}

/* The rule was applied to the referrers of those turns that are past, and to no others. */
static void check_turns(const side *one, size_t from, size_t to)
{
    orr_txn *txn;
    MUST(orr_txn_begin(one->db, NULL, &txn));
    for (size_t turn = from; turn < to; turn++) {
        const size_t target = victim(one, turn);
        const orr_entity expected = turn < one->destroyed ? ORR_NONE : one->first.targets[target];
        const bool must_be_gone = expected == ORR_NONE && one->form->rule == ORR_ON_DESTROY_DESTROY;
        for (size_t i = 0; i < REFERRERS; i++) {
            const orr_entity row = one->first.rows[target + i * one->first.count];
            if (must_be_gone ? orr_get(txn, row, one->link, NULL, 0) != ORR_NO_ENTITY
                             : read_link(one, txn, row) != expected) {
                bench_fail("destroy_rule %s: a referrer is not as its rule says", one->form->name);
            }
        }
    }
    orr_txn_rollback(txn);
}

static bench_lap destroy_round(void *state, size_t round)
{
    (void)round;
    side *one = state;
    const size_t count = bench_size(DESTROYS);
    const double start = bench_now();
    for (size_t i = 0; i < count; i++) {
        orr_txn *txn;
        MUST(orr_txn_begin(one->db, NULL, &txn));
        MUST(orr_destroy(txn, one->first.targets[victim(one, one->destroyed++)], 0));
        MUST(orr_txn_commit(txn, NULL));
    }
    const double seconds = bench_now() - start;
    check_turns(one, one->destroyed - count, one->destroyed);
    /* As many again, so that the world keeps its number of references. */
    crowd_free(spawn_crowd(one, count));
    return (bench_lap){.seconds = seconds / (double)count};
}

static void side_close(const side *one)
{
    check_turns(one, 0, one->first.count);
    MUST(orr_close(one->db));
    crowd_free(one->first);
}

void bench_destroy_rule(void)
{
    static const variant variants[] = {
        {"clear", ORR_ON_DESTROY_CLEAR, ORR_VERSIONED, false},
        {"clear-single", ORR_ON_DESTROY_CLEAR, ORR_SINGLE_VERSION, false},
        {"clear-lists", ORR_ON_DESTROY_CLEAR, ORR_VERSIONED, true},
        {"clear-single-lists", ORR_ON_DESTROY_CLEAR, ORR_SINGLE_VERSION, true},
        {"destroy", ORR_ON_DESTROY_DESTROY, ORR_VERSIONED, false},
        {"destroy-single", ORR_ON_DESTROY_DESTROY, ORR_SINGLE_VERSION, false},
        {"destroy-lists", ORR_ON_DESTROY_DESTROY, ORR_VERSIONED, true},
        {"destroy-single-lists", ORR_ON_DESTROY_DESTROY, ORR_SINGLE_VERSION, true}};
    for (const variant *form = variants; form < variants + COUNT_OF(variants); form++) {
        bench_contest contest = {
            .name = "destroy_rule", .variant = form->name, .unit = "us", .rounds = ROUNDS};
        if (bench_wants(contest.name, contest.variant)) {
            side large = side_open(form, LARGE_WORLD);
            side small = side_open(form, SMALL_WORLD);
            bench_enter(&contest, "Orrery", destroy_round, &large);
            bench_enter(&contest, "10k referring rows", destroy_round, &small);
            bench_run(&contest);
            side_close(&large);
            side_close(&small);
        }
    }
}
