/* What each storage mode, each id and the tick are after a kill or a clean close. */
#include "base/compiler.h"
#include "tests/support/damage.h"
#include "tests/support/test.h"

#include <signal.h>
#include <stdio.h>

typedef struct Number {
    uint64_t value;
} Number;

/* Shared with the child that is killed. */
typedef struct game {
    orr_db *db;
    orr_component bag; /* Versioned, and holds an entity. */
    orr_component health;
    orr_component mood; /* Transient, and 5 by default. */
    orr_archetype hero;
    orr_entity first;
    orr_entity second;
    uint64_t sequence;
    void (*script)(struct game *);
} game;

static void open_game(game *play, const char *name, uint32_t flags)
{
    static const uint64_t five = 5;
    const orr_field_desc entity[] = {ORR_FIELD(Number, value, ORR_ENTITY)};
    const orr_field_desc number[] = {ORR_FIELD(Number, value, ORR_U64, .default_value = &five)};
    orr_component_desc components[] = {
        ORR_COMPONENT(Number, entity, .id = &play->bag),
        ORR_COMPONENT(Number, number, .storage = ORR_SINGLE_VERSION, .id = &play->health),
        ORR_COMPONENT(Number, number, .storage = ORR_TRANSIENT, .id = &play->mood)};
    components[0].name = "Bag";
    components[1].name = "Health";
    components[2].name = "Mood";
    const orr_archetype_desc hero = ORR_ARCHETYPE("Hero", &play->hero, "Bag", "Health", "Mood");
    EXPECT_OK(
        orr_open(test_path(name), &ORR_INIT(orr_options, .flags = flags, .workers = 1), &play->db));
    EXPECT_OK(orr_register(play->db, &ORR_INIT(orr_schema_desc, .components = components,
                                               .component_count = ORR_COUNT_OF(components),
                                               .archetypes = &hero, .archetype_count = 1)));
}

static orr_txn *begin(const game *play)
{
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(play->db, NULL, &txn));
    return txn;
}

static orr_entity spawn(game *play)
{
    orr_txn *txn = begin(play);
    orr_entity entity;
    EXPECT_OK(orr_spawn(txn, play->hero, &entity));
    EXPECT_OK(orr_txn_commit(txn, &play->sequence));
    return entity;
}

static void destroy(game *play, orr_entity entity)
{
    orr_txn *txn = begin(play);
    EXPECT_OK(orr_destroy(txn, entity, 0));
    EXPECT_OK(orr_txn_commit(txn, &play->sequence));
}

static void set(game *play, orr_entity entity, orr_component component, uint64_t value)
{
    orr_txn *txn = begin(play);
    EXPECT_OK(orr_set(txn, entity, component, &value, sizeof value));
    EXPECT_OK(orr_txn_commit(txn, &play->sequence));
}

static void set_in_place(const game *play, orr_component component, uint64_t value)
{
    orr_query *query;
    orr_batch *batch;
    const orr_term term = {component, ORR_WRITE};
    EXPECT_OK(orr_query_create(play->db, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1),
                               &query));
    EXPECT_OK(orr_batch_open(query, NULL, &batch));
    while (orr_batch_next(batch)) {
        Number *numbers = orr_batch_write(batch, 0);
        for (size_t row = 0; row < orr_batch_count(batch); row++) {
            numbers[row].value = value;
        }
    }
    EXPECT_OK(orr_batch_close(batch));
    orr_query_destroy(query);
}

static uint64_t get(const game *play, orr_entity entity, orr_component component)
{
    orr_txn *txn = begin(play);
    uint64_t value = 0;
    EXPECT_OK(orr_get(txn, entity, component, &value, sizeof value));
    orr_txn_rollback(txn);
    return value;
}

static bool is_alive(const game *play, orr_entity entity)
{
    orr_txn *txn = begin(play);
    size_t count;
    const orr_status status = orr_components_of(txn, entity, NULL, 0, &count);
    orr_txn_rollback(txn);
    return status == ORR_OK;
}

static orr_recovery recovery_of(const game *play)
{
    orr_recovery recovery = ORR_INIT(orr_recovery);
    EXPECT_OK(orr_get_recovery(play->db, &recovery));
    return recovery;
}

static void play_and_die(void *context)
{
    game *play = context;
    open_game(play, "db", ORR_OPEN_CREATE);
    play->first = spawn(play);
    play->script(play);
    raise(SIGKILL);
}

/* Spawns a first hero, runs `script`, is killed, and reopens. */
static game *recover_from(void (*script)(game *))
{
    game *play = test_shared_memory(sizeof *play);
    play->script = script;
    EXPECT(test_child_wait(test_child_start(play_and_die, play)));
    open_game(play, "db", 0);
    EXPECT(!recovery_of(play).was_clean);
    return play;
}

static void spawn_and_destroy_a_second(game *play)
{
    play->second = spawn(play);
    destroy(play, play->second);
}

START_TEST(an_id_that_a_durable_commit_gave_out_is_not_given_again)
{
    game *play = recover_from(spawn_and_destroy_a_second);
    EXPECT_EQ(recovery_of(play).sequence, play->sequence);
    for (int round = 0; round < 100; round++) {
        const orr_entity third = spawn(play);
        EXPECT(third != play->first && third != play->second);
    }
    EXPECT(is_alive(play, play->first) && !is_alive(play, play->second));
    EXPECT_OK(orr_close(play->db));
}
END_TEST

static void pick_up_an_item(game *play)
{
    play->second = spawn(play);
    EXPECT_OK(orr_fence(play->db, NULL));
    orr_txn *txn = begin(play);
    EXPECT_OK(orr_destroy(txn, play->second, 0));
    EXPECT_OK(orr_set(txn, play->first, play->bag, &play->second, sizeof play->second));
    EXPECT_OK(orr_txn_commit(txn, NULL));
}

START_TEST(an_item_moved_into_a_bag_before_the_fence_exists_exactly_once)
{
    game *play = recover_from(pick_up_an_item);
    EXPECT(!is_alive(play, play->second));
    EXPECT_EQ(get(play, play->first, play->bag), play->second);
    EXPECT_OK(orr_close(play->db));
}
END_TEST

static void heal_in_place_and_fence(game *play)
{
    set(play, play->first, play->health, 1);
    set_in_place(play, play->health, 7);
    set_in_place(play, play->mood, 7);
    EXPECT_OK(orr_fence(play->db, NULL));
    EXPECT_OK(orr_wait_durable(play->db, ORR_EVERYTHING));
}

START_TEST(a_durable_fence_outdoes_the_commits_before_it)
{
    game *play = recover_from(heal_in_place_and_fence);
    EXPECT_EQ(get(play, play->first, play->health), 7);
    EXPECT_EQ(get(play, play->first, play->mood), 5);
    const orr_recovery recovery = recovery_of(play);
    EXPECT(recovery.tick == 1 && recovery.in_place_tick == 1 && recovery.commits_replayed == 0);
    EXPECT_OK(orr_close(play->db));
}
END_TEST

static void commit_in_the_next_tick(game *play)
{
    heal_in_place_and_fence(play);
    play->second = spawn(play);
    set_in_place(play, play->health, 8);
    set(play, play->second, play->health, 9);
    set(play, play->second, play->mood, 9);
}

START_TEST(the_world_resumes_after_the_tick_of_the_last_commit)
{
    game *play = recover_from(commit_in_the_next_tick);
    const orr_recovery recovery = recovery_of(play);
    EXPECT(recovery.tick == 2 && recovery.in_place_tick == 1 && recovery.commits_replayed == 3);
    for (int opening = 0; opening < 2; opening++) {
        EXPECT_EQ(orr_current_tick(play->db), 2);
        EXPECT_EQ(get(play, play->first, play->health), 7);
        EXPECT_EQ(get(play, play->second, play->health), 9);
        EXPECT_EQ(get(play, play->second, play->mood), 5);
        EXPECT_OK(orr_close(play->db));
        open_game(play, "db", 0);
    }
    EXPECT_OK(orr_close(play->db));
}
END_TEST

static void commit_asynchronously_and_wait(game *play)
{
    orr_txn *txn;
    EXPECT_OK(orr_txn_begin(play->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC), &txn));
    EXPECT_OK(orr_spawn(txn, play->hero, &play->second));
    EXPECT_OK(orr_txn_commit(txn, &play->sequence));
    EXPECT_OK(orr_wait_durable(play->db, play->sequence));
    EXPECT(orr_durable_sequence(play->db) >= play->sequence);
}

START_TEST(an_asynchronous_commit_that_was_waited_for_survives)
{
    game *play = recover_from(commit_asynchronously_and_wait);
    EXPECT(is_alive(play, play->second));
    EXPECT_OK(orr_close(play->db));
}
END_TEST

static void do_nothing(game *play)
{
    (void)play;
}

START_TEST(a_clean_close_keeps_in_place_writes_and_ends_no_tick)
{
    game play;
    open_game(&play, "db", ORR_OPEN_CREATE | ORR_OPEN_ASYNC);
    EXPECT(recovery_of(&play).was_clean);
    play.first = spawn(&play);
    set_in_place(&play, play.health, 3);
    EXPECT_OK(orr_close(play.db));
    open_game(&play, "db", 0);
    const orr_recovery recovery = recovery_of(&play);
    EXPECT(recovery.was_clean && recovery.tick == 0 && recovery.commits_replayed == 0);
    EXPECT_EQ(get(&play, play.first, play.health), 3);
    EXPECT_OK(orr_close(play.db));
    EXPECT_OK(orr_close(recover_from(do_nothing)->db));
}
END_TEST

START_TEST(a_reference_to_a_recycled_slot_resolves_in_a_backup)
{
    game play;
    open_game(&play, "db", ORR_OPEN_CREATE);
    play.first = spawn(&play);
    spawn_and_destroy_a_second(&play);
    EXPECT_OK(orr_fence(play.db, NULL));
    const orr_entity heir = spawn(&play);
    set(&play, heir, play.health, 42);
    set(&play, play.first, play.bag, heir);
    EXPECT_OK(orr_backup(play.db, test_path("copy")));
    EXPECT_OK(orr_close(play.db));
    open_game(&play, "copy", 0);
    EXPECT_EQ(get(&play, get(&play, play.first, play.bag), play.health), 42);
    EXPECT(!is_alive(&play, play.second));
    EXPECT_OK(orr_close(play.db));
}
END_TEST

START_TEST(a_lost_catalog_is_rebuilt_and_another_databases_is_refused)
{
    game play;
    open_game(&play, "other", ORR_OPEN_CREATE);
    EXPECT_OK(orr_close(play.db));
    open_game(&play, "db", ORR_OPEN_CREATE);
    play.first = spawn(&play);
    EXPECT_OK(orr_close(play.db));
    EXPECT(rename(test_path("other/catalog.sqlite"), test_path("db/catalog.sqlite")) == 0);
    EXPECT_REFUSED(orr_open(test_path("db"), NULL, &play.db), ORR_CORRUPT, "catalog.sqlite");
    test_remove(test_path("db/catalog.sqlite"));
    for (int opening = 0; opening < 2; opening++) {
        open_game(&play, "db", 0);
        EXPECT_EQ(recovery_of(&play).catalog_rebuilt, opening == 0);
        EXPECT(is_alive(&play, play.first));
        EXPECT_OK(orr_close(play.db));
    }
}
END_TEST

void test_register(void)
{
    test_add(an_id_that_a_durable_commit_gave_out_is_not_given_again);
    test_add(an_item_moved_into_a_bag_before_the_fence_exists_exactly_once);
    test_add(a_durable_fence_outdoes_the_commits_before_it);
    test_add(the_world_resumes_after_the_tick_of_the_last_commit);
    test_add(an_asynchronous_commit_that_was_waited_for_survives);
    test_add(a_clean_close_keeps_in_place_writes_and_ends_no_tick);
    test_add(a_reference_to_a_recycled_slot_resolves_in_a_backup);
    test_add(a_lost_catalog_is_rebuilt_and_another_databases_is_refused);
}
