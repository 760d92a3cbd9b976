/* Subscribers: single cases, and random runs against a plain copy. */
#include "tests/support/plain_copy.h"
#include "tests/support/town.h"
#include "tests/support/town_db.h"

#include <pthread.h>

#define CHOSEN(...)                                                                                \
    .components = (const orr_component[]){__VA_ARGS__},                                            \
    .component_count = TEST_ARRAY_COUNT(orr_component, __VA_ARGS__)

static orr_change_events tick(plain_copy *copy)
{
    game_fence(copy->db);
    const orr_change_events events = plain_copy_poll(copy);
    plain_copy_expect(copy);
    EXPECT_EQ(events.tick, orr_current_tick(copy->db));
    return events;
}

static void set_number(orr_db *db, orr_entity entity, orr_component component, int32_t number)
{
    game_write(db, WRITE_TRANSACTION, entity, component, &number);
}

static void finish(plain_copy *copy)
{
    plain_copy_end(copy);
    game_close(copy->db);
}

START_TEST(each_way_to_destroy_gives_removals_with_the_last_values)
{
    orr_entity entities[300];
    plain_copy copy;
    orr_db *db = game_open(_i ? test_path("db") : NULL, NULL);
    const orr_entity root = game_spawn(db, NODE);
    game_spawn_many(db, MOVER, LENGTH(entities), entities);
    for (int32_t at = 0; at < 300; at++) {
        set_number(db, entities[at], HEALTH, at);
        game_reparent(db, entities[at], at >= 200 ? root : ORR_NONE, 0);
    }
    plain_copy_start(&copy, db, (orr_subscriber_desc){CHOSEN(HEALTH)});
    EXPECT(tick(&copy).resynchronise);

    orr_commands *commands = town_begin_commands(db);
    for (size_t at = 0; at < 100; at++) {
        game_destroy(db, entities[at]);
        EXPECT_OK(orr_commands_destroy(commands, entities[100 + at], 0));
    }
    town_play_expecting(db, commands, ORR_OK);
    game_destroy(db, root);
    const orr_change_events events = tick(&copy);
    EXPECT(events.count == 600 && !events.resynchronise);
    EXPECT(copy.counts[ORR_CHANGE_REMOVE] == 300 && copy.counts[ORR_CHANGE_DESTROY] == 300);
    for (size_t at = 0; at < 300; at++) {
        EXPECT(entities[*(const int32_t *)events.events[at].before] == events.events[at].entity);
    }
    finish(&copy);
}
END_TEST

START_TEST(each_way_to_write_gives_before_and_after_in_each_mode)
{
    static const orr_component modes[] = {HEALTH, HIT, SCRATCH};
    plain_copy copy;
    orr_db *db = game_open(NULL, NULL);
    const orr_entity entity = game_spawn(db, 0);
    int32_t number = 0;
    game_add(db, entity, modes[_i], &number);
    plain_copy_start(&copy, db, (orr_subscriber_desc){CHOSEN(modes[_i])});
    EXPECT_EQ(plain_copy_poll(&copy).tick, 0);
    EXPECT_EQ(tick(&copy).count, 1);
    for (write_path path = 0; path < (modes[_i] == HEALTH ? WRITE_COLUMN : WRITE_PATHS); path++) {
        number++;
        game_write(db, path, entity, modes[_i], &number);
        const orr_change_events events = tick(&copy);
        EXPECT(events.count == 1 && events.events->kind == ORR_CHANGE_SET);
        EXPECT_EQ(*(const int32_t *)events.events->before, number - 1);
        EXPECT_EQ(*(const int32_t *)events.events->after, number);
    }
    finish(&copy);
}
END_TEST

/* With `_i`, fences come between the changes and their undoing. */
START_TEST(a_change_that_is_undone_gives_no_event)
{
    plain_copy copy;
    orr_db *db = game_open(NULL, NULL);
    const orr_entity entity = game_spawn(db, MOVER);
    plain_copy_start(
        &copy, db,
        (orr_subscriber_desc){.flags = ORR_EVERY_ENTITY, CHOSEN(HEALTH, FROZEN, POSITION)});
    tick(&copy);
    const orr_entity brief = game_spawn(db, MOVER);
    set_number(db, entity, HEALTH, 5);
    game_add(db, entity, FROZEN, NULL);
    game_remove(db, entity, POSITION);
    town_disable(db, entity);
    town_disable(db, brief);
    for (int fence = 0; fence < 2 * _i; fence++) {
        game_fence(db);
    }
    game_destroy(db, brief);
    set_number(db, entity, HEALTH, 100);
    game_remove(db, entity, FROZEN);
    game_add(db, entity, POSITION, NULL);
    town_enable(db, entity);
    EXPECT_EQ(tick(&copy).count, 0);
    finish(&copy);
}
END_TEST

START_TEST(each_fence_can_be_polled_by_itself)
{
    plain_copy copy;
    orr_db *db = game_open(NULL, NULL);
    const orr_entity entity = game_spawn(db, MOVER);
    plain_copy_start(&copy, db, (orr_subscriber_desc){.flags = ORR_EACH_FENCE, CHOSEN(HEALTH)});
    tick(&copy);
    for (int32_t number = 2; number <= 4; number++) {
        set_number(db, entity, HEALTH, number);
        game_fence(db);
    }
    for (int32_t number = 2; number <= 4; number++) {
        const orr_change_events events = plain_copy_poll(&copy);
        EXPECT(events.count == 1 && events.tick == (uint64_t)number &&
               events.has_more == (number < 4));
        EXPECT_EQ(*(const int32_t *)events.events->after, number);
    }
    finish(&copy);
}
END_TEST

START_TEST(a_subscriber_that_overruns_starts_again_and_costs_others_nothing)
{
    static orr_entity entities[2000];
    plain_copy slow, calm;
    orr_db *db = game_open(NULL, NULL);
    game_spawn_many(db, MOVER, LENGTH(entities), entities);
    plain_copy_start(&slow, db, (orr_subscriber_desc){CHOSEN(HEALTH), .max_bytes = 4096});
    plain_copy_start(&calm, db, (orr_subscriber_desc){CHOSEN(HIT), .max_bytes = 4096});
    tick(&slow);
    tick(&calm);

    /* One fence is never too much, and nor is one value that keeps changing. */
    for (size_t at = 0; at < 1000; at++) {
        set_number(db, entities[at], HEALTH, 1);
    }
    EXPECT_EQ(tick(&slow).count, 1000);
    for (int32_t number = 2; number < 500; number++) {
        set_number(db, entities[0], HEALTH, number);
        game_fence(db);
    }
    EXPECT_EQ(tick(&slow).count, 1);

    game_add(db, entities[0], HIT, NULL);
    uint64_t memory = 0;
    for (size_t at = 0; at < LENGTH(entities); at++) {
        set_number(db, entities[at], HEALTH, -1);
        game_fence(db);
        memory = at == 200 ? test_stats(db).memory_bytes : memory;
    }
    EXPECT(test_stats(db).memory_bytes <= memory + 4096);
    const orr_change_events events = tick(&slow);
    EXPECT(events.resynchronise && events.count == LENGTH(entities));
    EXPECT(tick(&calm).count == 1 && calm.restarts == 1);
    plain_copy_end(&calm);
    finish(&slow);
}
END_TEST

START_TEST(the_copy_goes_with_the_last_subscriber)
{
    static orr_entity entities[20000];
    plain_copy copy;
    orr_db *db = game_open(NULL, NULL);
    game_spawn_many(db, MOVER, LENGTH(entities), entities);
    game_fence(db);
    const uint64_t without = test_stats(db).memory_bytes;
    plain_copy_start(&copy, db, (orr_subscriber_desc){CHOSEN(HEALTH)});
    game_fence(db);
    plain_copy_poll(&copy);
    EXPECT(test_stats(db).memory_bytes > without + LENGTH(entities) * 12);
    plain_copy_end(&copy);
    game_fence(db);
    EXPECT(test_stats(db).memory_bytes < without + (64 << 10));
    game_close(db);
}
END_TEST

START_TEST(a_read_only_handle_finds_events_at_each_refresh)
{
    plain_copy copy;
    orr_db *reader;
    orr_db *db = game_open(test_path("db"), NULL);
    const orr_entity entity = game_spawn(db, MOVER);
    EXPECT_OK(
        orr_open(test_path("db"), &ORR_INIT(orr_options, .flags = ORR_OPEN_READ_ONLY), &reader));
    plain_copy_start(&copy, reader, (orr_subscriber_desc){CHOSEN(HEALTH, POSITION)});
    for (int32_t round = 0; round < 3; round++) {
        set_number(db, entity, HEALTH, round);
        game_write(db, WRITE_COLUMN, entity, POSITION, &(Position){{(float)round}, 1});
        game_fence(db);
        EXPECT_OK(orr_wait_durable(db, ORR_EVERYTHING));
        EXPECT_OK(orr_refresh(reader));
        EXPECT_EQ(plain_copy_poll(&copy).count, 2);
        plain_copy_expect(&copy);
    }
    EXPECT(copy.restarts == 1 && copy.counts[ORR_CHANGE_SET] == 4);
    plain_copy_end(&copy);
    EXPECT_OK(orr_close(reader));
    game_close(db);
}
END_TEST

static void call_from_task(void *context, size_t task, uint32_t worker)
{
    plain_copy *copy = context;
    EXPECT(task == 0 && worker < 2);
    EXPECT_REFUSED(orr_subscriber_poll(copy->subscriber, &ORR_INIT(orr_change_events)), ORR_INVALID,
                   "from a task");
    copy->restarts++;
}

START_TEST(bad_arguments_are_refused)
{
    plain_copy copy;
    orr_subscriber *subscriber;
    orr_db *db = game_open(NULL, &ORR_INIT(orr_options, .workers = 2));
    EXPECT_REFUSED(orr_subscriber_create(db, &ORR_INIT(orr_subscriber_desc), &subscriber),
                   ORR_INVALID, "needs `components`");
    EXPECT_STATUS(
        orr_subscriber_create(db, &ORR_INIT(orr_subscriber_desc, CHOSEN(HEALTH, 900)), &subscriber),
        ORR_NOT_FOUND);
    EXPECT_REFUSED(
        orr_subscriber_create(db, &ORR_INIT(orr_subscriber_desc, .flags = 4), &subscriber),
        ORR_INVALID, "unknown flags");
    plain_copy_start(&copy, db, (orr_subscriber_desc){.flags = ORR_EVERY_ENTITY});
    EXPECT_STATUS(orr_subscriber_poll(copy.subscriber, &(orr_change_events){0}), ORR_INVALID);
    EXPECT_OK(orr_run_tasks(db, 1, call_from_task, &copy));
    EXPECT_EQ(copy.restarts, 1);
    plain_copy_end(&copy);
    EXPECT_REFUSED(orr_subscriber_poll(copy.subscriber, &ORR_INIT(orr_change_events)), ORR_INVALID,
                   "ended");
    orr_subscriber_destroy(copy.subscriber);

    /* Closing frees one that has events and a backlog. */
    EXPECT_OK(
        orr_subscriber_create(db, &ORR_INIT(orr_subscriber_desc, CHOSEN(HEALTH)), &subscriber));
    for (int round = 0; round < 4; round++) {
        game_spawn(db, MOVER);
        game_fence(db);
        EXPECT_OK(round < 2 ? orr_subscriber_poll(subscriber, &ORR_INIT(orr_change_events))
                            : ORR_OK);
    }
    game_close(db);
}
END_TEST

/* Random runs */

static town run;

static void subscribe_at_random(plain_copy *copy)
{
    orr_component components[TOWN_KINDS + 1] = {ORR_PARENT};
    size_t count = 1;
    const uint32_t share = 1 + test_below(&run.rng, 4);
    TOWN_EACH_COMPONENT (component) {
        components[count] = component;
        count += test_below(&run.rng, share) == 0;
    }
    plain_copy_start(copy, run.db,
                     (orr_subscriber_desc){.flags = test_below(&run.rng, 4),
                                           .components = components,
                                           .component_count = count,
                                           .max_bytes = test_below(&run.rng, 3) == 0 ? 3000 : 0});
}

static void start_town(const char *path, orr_options options)
{
    orr_db *db;
    options.struct_size = sizeof options;
    options.flags = ORR_OPEN_CREATE | ORR_OPEN_ASYNC;
    EXPECT_OK(orr_open(path, &options, &db));
    town_attach(&run, db, 18);
    EXPECT_OK(town_migrate(&run));
}

static void change_town(void)
{
    for (uint32_t step = test_below(&run.rng, 5); step > 0; step--) {
        const uint32_t choice = test_below(&run.rng, 200);
        EXPECT_OK((choice < 1     ? town_migrate
                   : choice < 60  ? town_write_in_place
                   : choice < 120 ? town_play
                                  : town_transact)(&run));
    }
}

/* The first polls at every tick, and the others ever more seldom. */
START_TEST(events_applied_to_a_plain_copy_give_the_whole_data_model)
{
    plain_copy copies[3];
    size_t kinds[PLAIN_KINDS] = {0};
    start_town(_i ? test_path("db") : NULL, (orr_options){.workers = 1});
    for (size_t at = 0; at < LENGTH(copies); at++) {
        subscribe_at_random(&copies[at]);
    }
    for (size_t round = 0; round < test_scale(500); round++) {
        change_town();
        EXPECT_OK(town_fence(&run));
        for (uint32_t at = 0; at < LENGTH(copies); at++) {
            if (test_below(&run.rng, 1 + 4 * at) == 0) {
                orr_change_events events = plain_copy_poll(&copies[at]);
                while (events.has_more) {
                    const uint64_t before = events.tick;
                    events = plain_copy_poll(&copies[at]);
                    EXPECT((copies[at].desc.flags & ORR_EACH_FENCE) && events.tick > before);
                }
                plain_copy_expect(&copies[at]);
                for (size_t event = 0; event < events.count; event++) {
                    kinds[events.events[event].kind] += !events.resynchronise;
                }
            }
            if (test_below(&run.rng, 40) == 0) {
                plain_copy_end(&copies[at]);
                subscribe_at_random(&copies[at]);
            }
        }
    }
    for (size_t kind = ORR_CHANGE_SPAWN; kind < PLAIN_KINDS; kind++) {
        EXPECT((kinds[kind] > 0) == (kind != ORR_CHANGE_SCHEMA && kind != ORR_CHANGE_NOTE));
    }
    plain_copy_end(&copies[1]);
    plain_copy_end(&copies[2]);
    finish(&copies[0]);
}
END_TEST

START_TEST(running_out_of_memory_costs_only_a_new_start)
{
    static test_allocator allocator;
    plain_copy copy;
    orr_change_events events;
    start_town(NULL, (orr_options){.workers = 1,
                                   .allocate = test_allocate,
                                   .release = test_release,
                                   .allocator_context = &allocator});
    plain_copy_start(
        &copy, run.db,
        (orr_subscriber_desc){.flags = ORR_EVERY_ENTITY, CHOSEN(MARK, BAG, CHAT, AIM, BADGE)});
    for (size_t round = 0; round < test_scale(600); round++) {
        change_town();
        allocator.fail_at = allocator.calls + 1 + test_below(&run.rng, 1 + round % 40);
        const orr_status fenced = orr_fence(run.db, NULL);
        const orr_status polled = round % 3 == 0 ? plain_copy_try_poll(&copy, &events) : ORR_OK;
        allocator.fail_at = 0;
        EXPECT((fenced == ORR_OK || fenced == ORR_NO_MEMORY) &&
               (polled == ORR_OK || polled == ORR_NO_MEMORY));
        EXPECT_OK(town_fence(&run));
        if (round % 3 == 0) {
            plain_copy_poll(&copy);
            plain_copy_expect(&copy);
        }
    }
    EXPECT(allocator.failures > 20 && copy.restarts > 10);
    finish(&copy);
    EXPECT_EQ(allocator.live_bytes, 0);
}
END_TEST

/* A crowd, large enough for the workers and for several chunks */

enum { CROWD = 12000 };

static void drift(orr_batch *batch, void *context)
{
    const uint64_t now = orr_current_tick(context);
    Position *positions = orr_batch_write(batch, 0);
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        const orr_entity entity = orr_batch_entities(batch)[row];
        positions[row].at[0] += (entity + now) % 4 != 0 ? (float)(entity % 7) : 0;
        if ((entity * 31 + now) % 997 == 0) {
            orr_commands_set(orr_batch_commands(batch), entity, HEALTH, &(int32_t){(int32_t)now},
                             4);
        }
    }
}

/* Few commits or many, with or without moving rows, so that notes are used, overflow and are stale.
 */
static void stir_crowd(orr_db *db, test_rng *rng, orr_entity *entities)
{
    const bool moves_rows = test_below(rng, 2);
    orr_txn *txn = game_begin(db);
    for (uint32_t step = test_below(rng, 3) == 0 ? 2000 : 20; step > 0; step--) {
        orr_entity *entity = &entities[test_below(rng, CROWD)];
        const uint32_t choice = moves_rows ? test_below(rng, 40) : 2;
        if (choice == 0) {
            EXPECT_OK(orr_destroy(txn, *entity, 0));
            EXPECT_OK(orr_spawn(txn, MOVER, entity));
        } else if (choice == 1 && orr_add(txn, *entity, FROZEN, NULL, 0) == ORR_EXISTS) {
            EXPECT_OK(orr_remove(txn, *entity, FROZEN));
        } else {
            EXPECT_OK(orr_set(txn, *entity, HEALTH, &(int32_t){(int32_t)test_below(rng, 3)}, 4));
        }
    }
    game_commit(txn);
}

static orr_db *open_crowd(uint32_t workers, orr_entity *entities)
{
    orr_db *db = game_open(NULL, &ORR_INIT(orr_options, .workers = workers, .fixed_step = 1));
    game_spawn_many(db, MOVER, CROWD, entities);
    EXPECT_OK(orr_system_add(
        db, SYSTEM("drift", .chunk = drift, .context = db, TERMS({POSITION, ORR_WRITE}))));
    return db;
}

static uint64_t run_crowd(uint32_t workers)
{
    static orr_entity entities[CROWD];
    plain_copy copy;
    test_rng rng = test_rng_start(1);
    orr_db *db = open_crowd(workers, entities);
    plain_copy_start(&copy, db, (orr_subscriber_desc){CHOSEN(POSITION, HEALTH, FROZEN)});
    for (size_t round = 0; round < test_scale(12); round++) {
        stir_crowd(db, &rng, entities);
        stir_crowd(db, &rng, entities);
        EXPECT_OK(orr_frame(db, 1, NULL));
        plain_copy_poll(&copy);
        plain_copy_expect(&copy);
    }
    EXPECT_EQ(copy.restarts, 1);
    finish(&copy);
    return copy.digest;
}

START_TEST(events_are_the_same_on_1_2_and_8_workers)
{
    const uint64_t digest = run_crowd(1);
    EXPECT(run_crowd(2) == digest && run_crowd(8) == digest);
}
END_TEST

static atomic_bool has_ended;

static void *keep_polling(void *copy)
{
    while (!has_ended) {
        plain_copy_poll(copy);
        sched_yield();
    }
    return NULL;
}

START_TEST(another_thread_may_poll_beside_the_fences)
{
    static orr_entity entities[CROWD];
    plain_copy copy;
    pthread_t thread;
    test_rng rng = test_rng_start(2);
    orr_db *db = open_crowd(2, entities);
    plain_copy_start(&copy, db, (orr_subscriber_desc){.flags = ORR_EVERY_ENTITY, CHOSEN(HEALTH)});
    EXPECT_EQ(pthread_create(&thread, NULL, keep_polling, &copy), 0);
    for (size_t round = 0; round < test_scale(20); round++) {
        stir_crowd(db, &rng, entities);
        EXPECT_OK(orr_frame(db, 1, NULL));
    }
    has_ended = true;
    pthread_join(thread, NULL);
    tick(&copy);
    finish(&copy);
}
END_TEST

void test_register(void)
{
    test_add_loop(each_way_to_destroy_gives_removals_with_the_last_values, 2);
    test_add_loop(each_way_to_write_gives_before_and_after_in_each_mode, 3);
    test_add_loop(a_change_that_is_undone_gives_no_event, 2);
    test_add(each_fence_can_be_polled_by_itself);
    test_add(a_subscriber_that_overruns_starts_again_and_costs_others_nothing);
    test_add(the_copy_goes_with_the_last_subscriber);
    test_add(a_read_only_handle_finds_events_at_each_refresh);
    test_add(bad_arguments_are_refused);
    test_add_loop(events_applied_to_a_plain_copy_give_the_whole_data_model, 2);
    test_add(running_out_of_memory_costs_only_a_new_start);
    test_add(events_are_the_same_on_1_2_and_8_workers);
    test_add(another_thread_may_poll_beside_the_fences);
}
