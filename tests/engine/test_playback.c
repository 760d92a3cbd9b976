/* What playback skips: commands behind an unseen commit, and bad values. */
#include "tests/engine/playback_fixture.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>

/* Unseen commits */

enum { PURSES = 2000 };

typedef struct bank {
    orr_entity purses[PURSES];
    int paid;
} bank;

static void *pay_every_other(void *context)
{
    bank *self = context;
    for (size_t at = 0; at < PURSES; at += 2) {
        self->paid += orr_transact(db, NULL, pay, &(payment){self->purses[at], 1}, NULL) == ORR_OK;
    }
    return NULL;
}

/* Another thread pays after the first chunk has been read, and before the playback. */
static void sweep_empty_purses(orr_batch *batch, void *context)
{
    bank *self = context;
    const int32_t *gold = orr_batch_read(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        if (gold[row] == 100) {
            EXPECT_OK(
                orr_commands_destroy(orr_batch_commands(batch), orr_batch_entities(batch)[row], 0));
        }
    }
    pthread_t payer;
    if (self->paid == 0) {
        EXPECT(pthread_create(&payer, NULL, pay_every_other, self) == 0 &&
               pthread_join(payer, NULL) == 0);
    }
}

START_TEST(a_purse_that_is_paid_into_is_not_destroyed_as_empty)
{
    static bank self;
    start_with(ORR_INIT(orr_options, .workers = 1));
    game_spawn_many(db, MOVER, PURSES, self.purses);
    EXPECT_OK(orr_system_add(db, SYSTEM("sweep", .chunk = sweep_empty_purses, .context = &self,
                                        TERMS({HEALTH, ORR_READ}))));
    EXPECT(tick().commands_skipped == PURSES / 2 && self.paid == PURSES / 2);
    game_expect_note(&skips, "ORR_CONFLICT in sweep on %" PRIu64, self.purses[0]);
    EXPECT_EQ(test_stats(db).entities, self.paid);
    for (size_t at = 0; at < PURSES; at += 2) {
        EXPECT_EQ(gold_of(self.purses[at]), 101);
    }
    game_close(db);
}
END_TEST

START_TEST(a_destroy_is_checked_for_all_that_it_would_take_with_it)
{
    start();
    const orr_entity chest = game_spawn(db, 0), bag = game_spawn(db, 0);
    const orr_entity purse = game_spawn(db, MOVER), gem = game_spawn(db, 0);
    game_reparent(db, bag, chest, 0);
    game_reparent(db, purse, bag, 0);
    begin();
    EXPECT_OK(orr_commands_destroy(commands, chest, 0));
    if (_i == 0) {
        game_write(db, WRITE_TRANSACTION, purse, HEALTH, &(int32_t){7});
    } else if (_i == 1) {
        game_add(db, bag, FROZEN, NULL);
    } else if (_i < 4) {
        game_reparent(db, _i == 2 ? gem : purse, _i == 2 ? bag : gem, 0);
    } else {
        game_write(db, WRITE_TRANSACTION, purse, VELOCITY, (float[3]){1, 2, 3});
    }
    EXPECT_EQ(play().skipped, _i < 4);
    EXPECT_EQ(test_stats(db).entities, _i < 4 ? 4 : 1);
    game_close(db);
}
END_TEST

START_TEST(two_buffers_may_each_add_a_component_to_one_entity)
{
    orr_commands *second;
    start();
    const orr_entity entity = game_spawn(db, 0);
    begin();
    EXPECT_OK(orr_commands_begin(db, &second));
    EXPECT_OK(orr_commands_add(commands, entity, HEALTH, NULL, 0));
    EXPECT_OK(orr_commands_add(second, entity, FROZEN, NULL, 0));
    play();
    EXPECT_OK(orr_commands_play(second, NULL));
    EXPECT(skips.count == 0 && game_has(db, entity, FROZEN) && gold_of(entity) == 100);
    game_close(db);
}
END_TEST

/* Bad values and failed frames */

static void shoot(orr_batch *batch, void *context)
{
    orr_commands *buffer = orr_batch_commands(batch);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const bool is_bad = orr_batch_entities(batch)[row] == 37;
        const Position at = {{is_bad && *(int *)context == 0 ? NAN : 1, 0, 0}, 1};
        Name name = name_of("\xff");
        orr_entity bullet;
        if (!is_bad || *(int *)context == 0) {
            snprintf(name.text, sizeof name.text, "%d", (int)row);
        }
        orr_batch_fail(batch, orr_commands_spawn(buffer, MOVER, &bullet));
        orr_batch_fail(batch, orr_commands_set(buffer, bullet, POSITION, &at, sizeof at));
        orr_batch_fail(batch, orr_commands_add(buffer, bullet, NAME, &name, sizeof name));
    }
}

static orr_status count_run(orr_db *own, double dt, void *runs)
{
    (void)own, (void)dt;
    ++*(int *)runs;
    return ORR_OK;
}

static void start_shooting(uint32_t flags, int *fault, int *runs)
{
    start_with(ORR_INIT(orr_options, .flags = flags));
    game_spawn_many(db, NODE, 100, NULL);
    EXPECT_OK(orr_system_add(db, SYSTEM("count", .serial = count_run, .context = runs)));
    EXPECT_OK(orr_system_add(db, SYSTEM("shoot", .chunk = shoot, .context = fault,
                                        TERMS({ORR_LOCAL_TRANSFORM, ORR_READ}))));
}

START_TEST(one_bad_value_is_one_skip_with_its_spawn_and_the_frame_goes_on)
{
    int fault = _i, runs = 0;
    start_shooting(ORR_OPEN_SKIP_INVALID, &fault, &runs);
    EXPECT(tick().commands_skipped == 1 && runs == 1);
    game_expect_note(&skips, "ORR_INVALID in shoot");
    EXPECT_EQ(test_stats(db).entities, 199);

    const orr_entity mover = game_spawn(db, MOVER);
    EXPECT_OK(orr_on_skip(db, NULL, NULL));
    begin();
    EXPECT_OK(orr_commands_set(commands, mover, POSITION, &(Position){{0, INFINITY}, 1},
                               sizeof(Position)));
    EXPECT_STATUS(orr_commands_set(commands, mover, POSITION, "", 1), ORR_INVALID);
    set_gold(commands, mover, 1);
    EXPECT(play().skipped == 1 && gold_of(mover) == 1);
    game_expect_note(&logged, "Position.at has NaN, infinite or inverted bounds");
    game_close(db);
}
END_TEST

START_TEST(a_failed_tick_is_run_again_unless_a_fence_ends_it)
{
    int fault = 0, runs = 0;
    start_shooting(0, &fault, &runs);
    EXPECT_REFUSED(orr_frame(db, 1.0 / 30, NULL), ORR_INVALID, "system shoot: Position.at");
    EXPECT_STATUS(orr_frame(db, 0, NULL), ORR_INVALID);
    EXPECT(runs == 2 && orr_current_tick(db) == 0 && test_stats(db).entities == 100);

    EXPECT_EQ(game_fence(db).tick, 1);
    EXPECT_OK(orr_system_remove(db, "shoot"));
    /* The failed step's time is still owed. */
    EXPECT_OK(orr_frame(db, 0, NULL));
    EXPECT(runs == 3 && orr_current_tick(db) == 2);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_purse_that_is_paid_into_is_not_destroyed_as_empty);
    test_add_loop(a_destroy_is_checked_for_all_that_it_would_take_with_it, 5);
    test_add(two_buffers_may_each_add_a_component_to_one_entity);
    test_add_loop(one_bad_value_is_one_skip_with_its_spawn_and_the_frame_goes_on, 2);
    test_add(a_failed_tick_is_run_again_unless_a_fence_ends_it);
}
