#include "tests/support/workload.h"

#include "base/compiler.h"
#include "tests/support/test.h"

#define SEARCHED_SIZE 50.0

static void expect_character(const workload *run, orr_txn *txn, const workload_model *model,
                             uint32_t who)
{
    const workload_character *wanted = &model->characters[who];
    const orr_entity entity = workload_find(run, txn, who);
    EXPECT_EQ(entity != ORR_NONE, wanted->is_alive);
    if (!wanted->is_alive) {
        return;
    }
    workload_character found = {0};
    EXPECT_OK(orr_get(txn, entity, run->purse, &found.purse, sizeof found.purse));
    EXPECT_EQ(found.purse.gold, wanted->purse.gold);
    EXPECT_EQ(found.purse.step, wanted->purse.step);
    EXPECT_OK(orr_get(txn, entity, run->body, &found.body, sizeof found.body));
    EXPECT_EQ(found.body.step, wanted->body.step);
    EXPECT_STATUS(orr_get(txn, entity, run->camp, &found.camp, sizeof found.camp),
                  wanted->has_camp ? ORR_OK : ORR_NO_COMPONENT);
    for (int axis = 0; axis < 2; axis++) {
        EXPECT(found.body.place[axis] == wanted->body.place[axis]);
        EXPECT(!wanted->has_camp || found.camp.place[axis] == wanted->camp.place[axis]);
    }
    orr_entity parent = ORR_NONE;
    EXPECT_OK(orr_parent_of(txn, entity, &parent));
    EXPECT_EQ(parent, wanted->parent != 0 ? workload_find(run, txn, wanted->parent) : ORR_NONE);
}

void workload_expect(const workload *run, const workload_model *model)
{
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(run->db, NULL, &txn));
    size_t alive = 0;
    size_t links = 0;
    for (uint32_t who = 0; who < model->character_count; who++) {
        expect_character(run, txn, model, who);
        alive += model->characters[who].is_alive;
        links += model->characters[who].is_alive && model->characters[who].parent != 0;
    }
    orr_txn_rollback(txn);
    orr_stats stats = ORR_INIT(orr_stats);
    EXPECT_OK(orr_get_stats(run->db, &stats));
    EXPECT_EQ(stats.entities, alive);
    EXPECT_EQ(stats.parent_links, links);
    EXPECT_EQ(stats.tick, model->tick);
}

static size_t count_in_corner(orr_txn *txn, orr_component component)
{
    orr_results results = ORR_INIT(orr_results);
    EXPECT_OK(orr_search_box(txn, component, (double[]){0, 0},
                             (double[]){SEARCHED_SIZE, SEARCHED_SIZE}, NULL, &results));
    const size_t count = results.count;
    orr_results_free(&results);
    return count;
}

static void expect_indexes(const workload *run, const workload_model *model)
{
    const uint64_t recent = model->step - ORR_MIN(model->step, 10);
    size_t bodies = 0;
    size_t camps = 0;
    size_t moved = 0;
    for (const workload_character *one = model->characters;
         one < model->characters + model->character_count; one++) {
        if (one->is_alive) {
            bodies += ORR_MAX(one->body.place[0], one->body.place[1]) <= SEARCHED_SIZE;
            camps +=
                one->has_camp && ORR_MAX(one->camp.place[0], one->camp.place[1]) <= SEARCHED_SIZE;
            moved += one->body.step >= recent;
        }
    }
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(run->db, NULL, &txn));
    EXPECT_EQ(count_in_corner(txn, run->body), bodies);
    EXPECT_EQ(count_in_corner(txn, run->camp), camps);
    orr_results results = ORR_INIT(orr_results);
    const orr_range range = ORR_INIT(orr_range, .low = &recent, .low_size = sizeof recent);
    EXPECT_OK(orr_find_range(txn, run->body, "step", &range, &results));
    EXPECT_EQ(results.count, moved);
    orr_results_free(&results);
    orr_txn_rollback(txn);
}

static workload_character read_stamps(const workload *run)
{
    workload_character stamps = {0};
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(run->db, NULL, &txn));
    const orr_entity entity = workload_find(run, txn, 0);
    if (entity != ORR_NONE) {
        EXPECT_OK(orr_get(txn, entity, run->purse, &stamps.purse, sizeof stamps.purse));
        EXPECT_OK(orr_get(txn, entity, run->body, &stamps.body, sizeof stamps.body));
    }
    orr_txn_rollback(txn);
    return stamps;
}

/* Replays every commit up to the stamped one, and every in-place write up to the stamped one. */
static void replay(workload_model *model, const workload_character *stamps,
                   const orr_recovery *recovery)
{
    while (model->step < ORR_MAX(stamps->purse.step, stamps->body.step)) {
        const bool is_kept = model->step < stamps->body.step;
        if (workload_replay_step(model, is_kept)) {
            EXPECT(is_kept ? model->tick <= recovery->in_place_tick
                           : model->tick >= recovery->in_place_tick);
        }
        if (model->step == stamps->purse.step && recovery->commits_replayed > 0) {
            EXPECT_EQ(recovery->tick, model->tick + 1);
        }
    }
    EXPECT(recovery->tick >= model->tick && recovery->tick >= recovery->in_place_tick);
    model->tick = recovery->tick;
}

void workload_expect_recovered(const workload *run, workload_model *model,
                               const workload_promises *promises)
{
    orr_recovery recovery = ORR_INIT(orr_recovery);
    EXPECT_OK(orr_get_recovery(run->db, &recovery));
    const workload_character stamps = read_stamps(run);
    if (promises != NULL) {
        EXPECT(stamps.purse.step >= promises->durable_step);
        EXPECT(recovery.in_place_tick >= promises->durable_tick);
        EXPECT(ORR_MAX(stamps.purse.step, stamps.body.step) <=
               ORR_MAX(model->step, promises->started_step));
    }
    replay(model, &stamps, &recovery);
    workload_expect(run, model);
    expect_indexes(run, model);
}
