/* on_destroy rules, and looking up who refers to an entity. */
#include "tests/support/damage.h"
#include "tests/support/log_files.h"
#include "tests/support/town_db.h"

#include <pthread.h>

static const orr_component clearing[] = {MEMBER, BAG, AIM, TRAIL, SEEN};
static const orr_component destroying[] = {OWNED, LEASH, HOSTS};
static const orr_component refusing[] = {BOND, PLEDGES, GRIP};

static orr_db *db;
static orr_entity a, b, c;

static void start(const char *path)
{
    db = town_open(path);
    a = game_spawn(db, FOLK);
    b = game_spawn(db, FOLK);
    c = game_spawn(db, FOLK);
}

static void refer(orr_entity from, orr_component component, orr_entity to)
{
    town_put_link(db, from, component, (Link){to, .rank = 7});
}

static bool is_versioned(orr_component component)
{
    return town_kind_of(component)->storage == ORR_VERSIONED;
}

/* The status of the call or else of its commit. */
static orr_status try_destroy(orr_entity entity)
{
    orr_txn *txn = game_begin(db);
    const orr_status status = orr_destroy(txn, entity, 0);
    const orr_status committed = status == ORR_OK ? orr_txn_commit(txn, NULL) : status;
    orr_txn_rollback(txn);
    return committed;
}

static bool count_destroy(void *counts, const orr_log_change *change)
{
    if (change->kind == ORR_CHANGE_DESTROY && change->component == 0) {
        ((int *)counts)[change->entity == b]++;
    }
    return true;
}

START_TEST(two_that_refer_to_each_other_are_both_gone_with_one_event_each)
{
    int counts[2] = {0};
    start(test_path("db"));
    test_retain(db, 3600, 0);
    refer(b, destroying[_i % 3], a);
    refer(a, clearing[_i % 5], b);
    game_destroy(db, a);
    EXPECT(!game_is_alive(db, a) && !game_is_alive(db, b) && game_is_alive(db, c));
    test_settle(db);
    EXPECT_OK(orr_visit_changes(db, 0, ORR_NONE, count_destroy, counts));
    EXPECT(counts[0] == 1 && counts[1] == 1);
    game_close(db);
}
END_TEST

START_TEST(a_refusing_referrer_that_is_gone_does_not_haunt_its_slot)
{
    start(NULL);
    refer(a, refusing[_i], b);
    EXPECT_REFUSED(try_destroy(b), ORR_REFERENCED, town_kind_of(refusing[_i])->name);
    game_destroy(db, a);
    bool is_reused = false;
    for (int round = 0; round < 1000 && !is_reused; round++) {
        game_fence(db);
        const orr_entity next = game_spawn(db, FOLK);
        refer(next, refusing[_i], c);
        is_reused = orr_id_slot(next) == orr_id_slot(a);
    }
    EXPECT(is_reused);
    EXPECT_OK(try_destroy(b));
    game_close(db);
}
END_TEST

START_TEST(a_destroy_and_a_new_reference_at_once_leave_no_dead_id)
{
    const orr_component component = clearing[_i / 2];
    start(NULL);
    orr_txn *txns[] = {game_begin(db), game_begin(db)};
    EXPECT_OK(orr_destroy(txns[0], b, 0));
    EXPECT_OK(town_try_put_link(txns[1], a, component, (Link){.target = b}));
    game_commit(txns[_i % 2]);
    if (_i % 2 == 0) {
        EXPECT_STATUS(orr_txn_commit(txns[1], NULL), ORR_CONFLICT);
    } else {
        game_commit(txns[0]);
        EXPECT_EQ(town_link(db, a, component).target, ORR_NONE);
    }
    EXPECT(!game_is_alive(db, b));
    game_close(db);
}
END_TEST

/* A destroy never takes an entity that has changed unseen, so there it has to run again. */
START_TEST(a_reference_that_was_made_meanwhile_has_its_rule_applied)
{
    start(NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_destroy(txn, b, 0));
    refer(a, destroying[_i], b);
    const orr_entity child = town_spawn_under(db, HERO, a);
    refer(c, clearing[_i], child);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    game_destroy(db, b);
    EXPECT(!game_is_alive(db, a) && !game_is_alive(db, child));
    EXPECT_EQ(town_link(db, c, clearing[_i]).target, ORR_NONE);

    txn = game_begin(db);
    EXPECT_OK(orr_destroy(txn, c, 0));
    refer(game_spawn(db, 0), refusing[_i], c);
    const uint64_t hash = test_hash(db);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_REFERENCED);
    EXPECT(test_hash(db) == hash);
    game_close(db);
}
END_TEST

START_TEST(clear_keeps_the_item_and_its_other_fields)
{
    const orr_component component = _i == 0 ? BAG : TRAIL;
    start(test_path("db"));
    const orr_list cleared = LINKS({ORR_NONE, 1, 2}, {c, 3, 4}, {ORR_NONE, 5, 6});
    town_put_list(db, a, component, LINKS({b, 1, 2}, {c, 3, 4}, {b, 5, 6}));
    orr_txn *old = game_begin(db), *txn = game_begin(db);
    EXPECT_OK(orr_destroy(txn, b, 0));
    EXPECT_EQ(town_get_link(txn, a, component).target, _i == 0 ? ORR_NONE : b);
    game_commit(txn);
    town_expect_list(db, a, component, cleared);
    EXPECT_EQ(town_get_link(old, a, component).target, _i == 0 ? b : ORR_NONE);
    db = town_reopen(db);
    town_expect_list(db, a, component, cleared);
    game_close(db);
}
END_TEST

START_TEST(every_element_of_an_array_follows_the_rule_and_other_fields_do_not)
{
    orr_component party;
    orr_entity read[4];
    start(NULL);
    EXPECT_OK(orr_register(
        db, SCHEMA(RECORDS(RECORD(
                "Party", .id = &party,
                FIELDS(FIELD("members", ORR_ENTITY, .count = 3, .on_destroy = ORR_ON_DESTROY_CLEAR),
                       FIELD("founder", ORR_ENTITY)))))));
    game_add(db, a, party, (orr_entity[]){b, c, b, b});
    game_destroy(db, b);
    game_read(db, a, party, read);
    EXPECT(read[0] == ORR_NONE && read[1] == c && read[2] == ORR_NONE && read[3] == b);
    game_close(db);
}
END_TEST

START_TEST(a_refusal_changes_nothing_and_the_transaction_goes_on)
{
    start(NULL);
    const orr_entity child = town_spawn_under(db, FOLK, a);
    refer(b, OWNED, a);
    refer(c, MEMBER, a);
    refer(c, refusing[_i], child);
    const uint64_t hash = test_hash(db);
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(orr_destroy(txn, a, 0), ORR_REFERENCED, "target");
    game_commit(txn);
    EXPECT(test_hash(db) == hash);
    txn = game_begin(db);
    EXPECT_STATUS(orr_destroy(txn, a, 0), ORR_REFERENCED);
    EXPECT_OK(orr_remove(txn, c, refusing[_i]));
    EXPECT_OK(orr_destroy(txn, a, 0));
    game_commit(txn);
    EXPECT_EQ(test_stats(db).entities, 1);
    game_close(db);
}
END_TEST

START_TEST(a_destroy_that_takes_the_referrer_too_is_not_refused)
{
    start(NULL);
    const orr_entity child = town_spawn_under(db, FOLK, a);
    refer(a, refusing[_i], a);
    refer(child, refusing[_i], a);
    refer(b, refusing[_i], child);
    refer(b, OWNED, a);
    orr_txn *txn = game_begin(db);
    const orr_status status = orr_destroy(txn, a, ORR_KEEP_CHILDREN);
    EXPECT_STATUS(is_versioned(refusing[_i]) ? status : orr_txn_commit(txn, NULL), ORR_REFERENCED);
    orr_txn_rollback(txn);
    EXPECT_OK(try_destroy(a));
    EXPECT_EQ(test_stats(db).entities, 1);
    game_close(db);
}
END_TEST

START_TEST(a_long_ring_of_referrers_is_destroyed_whole)
{
    enum { COUNT = 30000 };
    static orr_entity ring[COUNT];
    start(NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn_many(txn, 0, COUNT, NULL, 0, ring));
    for (size_t at = 0; at < COUNT; at++) {
        const orr_component component = destroying[_i < 2 ? (size_t)_i : at % 3];
        EXPECT_OK(
            town_try_put_link(txn, ring[at], component, (Link){.target = ring[(at + 1) % COUNT]}));
    }
    game_commit(txn);
    game_destroy(db, ring[0]);
    EXPECT_EQ(test_stats(db).entities, 3);
    game_close(db);
}
END_TEST

START_TEST(a_rule_reaches_disabled_referrers)
{
    start(NULL);
    refer(a, destroying[_i], b);
    refer(c, clearing[_i], b);
    town_disable(db, a);
    town_disable(db, c);
    game_destroy(db, b);
    EXPECT(!game_is_alive(db, a));
    EXPECT_EQ(town_link(db, c, clearing[_i]).target, ORR_NONE);
    game_close(db);
}
END_TEST

START_TEST(a_reference_to_a_dead_entity_cannot_be_staged)
{
    start(NULL);
    game_destroy(db, b);
    const Link dead = {.target = b};
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(town_try_put_link(txn, a, clearing[_i], dead), ORR_NO_ENTITY, "target");
    EXPECT_STATUS(orr_list_append(txn, a, BAG, &dead, sizeof dead), ORR_NO_ENTITY);
    const orr_list bag = ORR_LIST(&dead, 1);
    EXPECT_STATUS(orr_spawn_many(txn, FOLK, 1, &(orr_values){BAG, sizeof bag, &bag}, 1, NULL),
                  ORR_NO_ENTITY);
    EXPECT_OK(town_try_put_link(txn, a, MARK, dead));
    game_commit(txn);
    game_close(db);
}
END_TEST

/* Spawns an entity that refers to `b`, whose destroy comes first or last. */
static void play_spawn_and_destroy(orr_component component, bool destroys_first, orr_status skip)
{
    const Link link = {b, .rank = 7};
    const orr_list list = ORR_LIST(&link, 1);
    const bool is_list = town_kind_of(component)->list != 0;
    orr_entity made;
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(destroys_first ? orr_commands_destroy(commands, b, 0) : ORR_OK);
    EXPECT_OK(orr_commands_spawn(commands, 0, &made));
    EXPECT_OK(orr_commands_reparent(commands, made, a, 0));
    EXPECT_OK(orr_commands_add(commands, made, component, is_list ? (const void *)&list : &link,
                               is_list ? sizeof list : sizeof link));
    EXPECT_OK(destroys_first ? ORR_OK : orr_commands_destroy(commands, b, 0));
    town_play_expecting(db, commands, skip);
}

START_TEST(a_buffered_value_is_kept_and_cleared_whenever_its_target_dies)
{
    start(NULL);
    play_spawn_and_destroy(clearing[_i % 5], _i % 2, ORR_OK);
    const Link link = town_link(db, town_only_child(game_begin(db), a), clearing[_i % 5]);
    EXPECT(link.target == ORR_NONE && link.rank == 7);
    game_close(db);
}
END_TEST

START_TEST(a_buffered_spawn_does_not_outlive_what_it_was_to_be_destroyed_with)
{
    start(NULL);
    play_spawn_and_destroy(destroying[_i % 3], _i % 2, _i % 2 ? ORR_NO_ENTITY : ORR_OK);
    EXPECT_EQ(test_stats(db).entities, 2);
    game_close(db);
}
END_TEST

START_TEST(an_in_place_value_can_be_written_back_though_its_target_is_newer_than_the_snapshot)
{
    start(NULL);
    refer(a, AIM, b);
    orr_txn *txn = game_begin(db);
    const orr_entity newer = game_spawn(db, 0);
    refer(a, AIM, newer);
    EXPECT_OK(town_try_put_link(txn, a, AIM, town_get_link(txn, a, AIM)));
    game_commit(txn);
    EXPECT_EQ(town_link(db, a, AIM).target, newer);
    game_close(db);
}
END_TEST

START_TEST(a_refused_destroy_in_a_buffer_is_one_skip)
{
    start(NULL);
    refer(a, refusing[_i], b);
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_destroy(commands, b, 0));
    EXPECT_OK(orr_commands_destroy(commands, c, 0));
    town_play_expecting(db, commands, ORR_REFERENCED);
    EXPECT(game_is_alive(db, b) && !game_is_alive(db, c));
    game_close(db);
}
END_TEST

START_TEST(a_reference_to_a_withdrawn_spawn_is_not_left_behind)
{
    const Link seat = {.rank = 1};
    Link link = {0};
    start(NULL);
    town_put_link(db, b, SEAT, seat);
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_spawn(commands, FOLK, &link.target));
    EXPECT_OK(orr_commands_add(commands, link.target, SEAT, &seat, sizeof seat));
    EXPECT_OK(orr_commands_add(commands, a, OWNED, &link, sizeof link));
    EXPECT_OK(orr_commands_list_append(commands, a, BAG, &link, sizeof link));
    EXPECT_OK(orr_commands_play(commands, NULL));
    EXPECT(test_stats(db).entities == 3 && !game_has(db, a, OWNED));
    town_expect_list(db, a, BAG, (orr_list){0});
    game_close(db);
}
END_TEST

static void aim_in_place(orr_entity from, orr_component component, orr_entity to)
{
    const town_editor editor = town_edit(db, component);
    void *link = NULL;
    if (town_kind_of(component)->list != 0) {
        EXPECT_OK(orr_batch_list_write(editor.batch, 0, from, &link));
    } else {
        link = orr_batch_write_id(editor.batch, 0, from);
    }
    ((Link *)link)->target = to;
    town_end_edit(editor);
}

START_TEST(a_reference_written_in_place_counts_with_no_fence_between)
{
    start(NULL);
    refer(a, destroying[1 + _i], b);
    game_fence(db);
    aim_in_place(a, destroying[1 + _i], c);
    game_destroy(db, b);
    EXPECT(game_is_alive(db, a));
    game_destroy(db, c);
    EXPECT(!game_is_alive(db, a));
    game_close(db);
}
END_TEST

START_TEST(a_dead_id_written_in_place_is_cleared_by_the_fence_whatever_the_rule)
{
    static const orr_component in_place[] = {AIM, TRAIL, SEEN, LEASH, HOSTS, GRIP};
    start(NULL);
    refer(a, in_place[_i], ORR_NONE);
    game_destroy(db, b);
    const orr_entity dead[] = {b, c + 100000, UINT64_MAX};
    for (size_t at = 0; at < LENGTH(dead); at++) {
        aim_in_place(a, in_place[_i], dead[at]);
        game_fence(db);
        EXPECT_EQ(town_link(db, a, in_place[_i]).target, ORR_NONE);
    }
    game_close(db);
}
END_TEST

START_TEST(a_dead_id_that_a_crash_brings_back_is_cleared_by_the_fence)
{
    static const orr_component stored[] = {AIM, TRAIL, LEASH, HOSTS};
    start(test_path("db"));
    refer(a, stored[_i], b);
    aim_in_place(a, stored[_i], c);
    game_destroy(db, b);
    test_settle(db);
    test_folder_copy(test_path("db"), test_path("killed"));
    game_close(db);
    db = town_open(test_path("killed"));
    EXPECT_OK(orr_check(db, NULL, NULL));
    game_fence(db);
    EXPECT_EQ(town_link(db, a, stored[_i]).target, ORR_NONE);
    game_close(db);
}
END_TEST

START_TEST(an_in_place_reference_that_is_staged_after_the_destroy_is_still_cleared)
{
    start(test_path("db"));
    refer(a, TRAIL, b);
    orr_entity holder = a;
    const orr_list same = LINKS({.target = b});
    if (_i < 3) {
        orr_txn *txn = game_begin(db);
        EXPECT_OK(orr_destroy(txn, b, 0));
        EXPECT_OK(_i == 0   ? orr_list_append(txn, a, TRAIL, &(Link){.target = c}, sizeof(Link))
                  : _i == 1 ? orr_set(txn, a, TRAIL, &same, sizeof same)
                            : orr_copy(txn, a, 1, NULL, &holder));
        game_commit(txn);
    } else {
        orr_commands *commands = town_begin_commands(db);
        EXPECT_OK(orr_commands_destroy(commands, b, 0));
        EXPECT_OK(orr_commands_set(commands, a, TRAIL, &same, sizeof same));
        EXPECT_OK(orr_commands_play(commands, NULL));
    }
    EXPECT_EQ(town_link(db, a, TRAIL).target, ORR_NONE);
    EXPECT_EQ(town_link(db, holder, TRAIL).target, ORR_NONE);
    game_close(town_reopen(db));
}
END_TEST

static orr_status register_friend(uint32_t revision, uint32_t storage, uint32_t rule)
{
    return orr_register(
        db, SCHEMA(RECORDS(RECORD("Friend", .revision = revision, .number = 9, .storage = storage,
                                  FIELDS(FIELD("who", ORR_ENTITY, .on_destroy = rule))))));
}

START_TEST(a_migration_adds_a_rule_clears_what_dangles_and_can_drop_it_again)
{
    const uint32_t storage = (uint32_t)_i;
    orr_entity read;
    start(test_path("db"));
    EXPECT_OK(register_friend(1, storage, 0));
    game_add(db, a, 9, &b);
    game_add(db, c, 9, &a);
    game_destroy(db, b);
    EXPECT_STATUS(register_friend(1, storage, ORR_ON_DESTROY_REFUSE), ORR_SCHEMA);
    EXPECT_OK(register_friend(2, storage, ORR_ON_DESTROY_REFUSE));
    EXPECT_STATUS(try_destroy(a), ORR_REFERENCED);
    game_fence(db);
    db = town_reopen(db);
    game_read(db, a, 9, &read);
    EXPECT_EQ(read, ORR_NONE);
    EXPECT_STATUS(try_destroy(a), ORR_REFERENCED);
    EXPECT_OK(register_friend(3, storage, 0));
    game_destroy(db, a);
    game_read(db, c, 9, &read);
    EXPECT_EQ(read, a);
    game_close(db);
}
END_TEST

#define TRY_FIELD(...) orr_register(db, SCHEMA(RECORDS(RECORD("New", FIELDS(FIELD(__VA_ARGS__))))))

START_TEST(a_rule_that_could_not_be_kept_is_refused)
{
    enum { CLEAR = ORR_ON_DESTROY_CLEAR };
    start(NULL);
    EXPECT_REFUSED(TRY_FIELD("n", ORR_U64, .on_destroy = CLEAR), ORR_INVALID, "New.n");
    EXPECT_REFUSED(TRY_FIELD("who", ORR_ENTITY, .on_destroy = 4), ORR_INVALID, "New.who");
    EXPECT_REFUSED(TRY_FIELD("who", ORR_ENTITY, .on_destroy = CLEAR, .default_value = &a),
                   ORR_INVALID, "default");
    EXPECT_REFUSED(TRY_FIELD("who", ORR_ENTITY, .on_destroy = CLEAR, .index = ORR_INDEX_UNIQUE),
                   ORR_INVALID, "who");
    const orr_index_desc second = ORR_INDEX("key", ORR_INDEX_UNIQUE_UNLESS_DEFAULT, "n", "who");
    EXPECT_REFUSED(orr_register(db, SCHEMA(RECORDS(RECORD(
                                        "New", .indexes = &second, .index_count = 1,
                                        FIELDS(FIELD("n", ORR_I32),
                                               FIELD("who", ORR_ENTITY, .on_destroy = CLEAR)))))),
                   ORR_INVALID, "who");
    EXPECT_OK(TRY_FIELD("who", ORR_ENTITY, .on_destroy = CLEAR,
                        .index = ORR_INDEX_UNIQUE_UNLESS_DEFAULT));
    game_add(db, a, 4, &b);
    game_add(db, c, 4, NULL);
    game_destroy(db, b);
    game_close(db);
}
END_TEST

START_TEST(referrers_are_listed_once_each_in_id_order)
{
    orr_results found = ORR_INIT(orr_results);
    start(NULL);
    town_put_list(db, c, BAG, LINKS({.target = b}, {.target = b}));
    refer(c, AIM, b);
    refer(a, MEMBER, b);
    refer(b, MARK, b);
    town_disable(db, a);
    orr_txn *txn = game_begin(db);
    game_remove(db, a, MEMBER);
    EXPECT_OK(orr_referrers(txn, b, 0, NULL, &found));
    EXPECT_LISTED(&found, a, c);
    EXPECT_OK(orr_referrers(txn, b, BAG, "target", &found));
    EXPECT_LISTED(&found, c);
    EXPECT_OK(orr_list_remove(txn, c, BAG, 0, 1));
    EXPECT_OK(orr_list_append(txn, b, BAG, &(Link){.target = b}, sizeof(Link)));
    EXPECT_OK(orr_referrers(txn, b, BAG, NULL, &found));
    EXPECT_LISTED(&found, b, c);
    EXPECT_OK(orr_referrers(txn, a, 0, NULL, &found));
    EXPECT_EQ(found.count, 0);
    EXPECT_REFUSED(orr_referrers(txn, b, MARK, NULL, &found), ORR_INVALID, "Mark");
    EXPECT_REFUSED(orr_referrers(txn, b, BAG, "rank", &found), ORR_INVALID, "rank");
    EXPECT_STATUS(orr_referrers(txn, b, BAG, "nothing", &found), ORR_NOT_FOUND);
    orr_results small = ORR_INIT(orr_results, .entities = &(orr_entity){0}, .capacity = 1);
    EXPECT_STATUS(orr_referrers(txn, b, 0, NULL, &small), ORR_OVERFLOW);
    EXPECT(small.total == 3 && small.entities[0] == a);
    orr_results_free(&found);
    game_close(db);
}
END_TEST

START_TEST(a_serializable_look_up_of_referrers_conflicts_only_with_a_new_one)
{
    orr_results found = ORR_INIT(orr_results);
    orr_txn *txn;
    start(NULL);
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE), &txn));
    EXPECT_OK(orr_referrers(txn, b, 0, NULL, &found));
    EXPECT_OK(orr_spawn(txn, 0, &(orr_entity){0}));
    refer(a, clearing[_i % 2], _i < 2 ? b : c);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), _i < 2 ? ORR_CONFLICT : ORR_OK);
    orr_results_free(&found);
    game_close(db);
}
END_TEST

START_TEST(references_survive_the_shrinking_of_a_world)
{
    enum { COUNT = 40000, STRIDE = 400 };
    static orr_entity crowd[COUNT];
    start(NULL);
    game_spawn_many(db, HERO, COUNT, crowd);
    orr_txn *txn = game_begin(db);
    for (size_t at = 0; at < COUNT; at++) {
        const orr_list both = LINKS({.target = crowd[(at + 1) % COUNT]}, {.target = b});
        EXPECT_OK(town_try_put_list(txn, crowd[at], _i == 0 ? BAG : TRAIL, both));
        EXPECT_OK(at % 3 == 0 ? orr_disable(txn, crowd[at]) : ORR_OK);
    }
    game_commit(txn);
    const uint64_t full = test_stats(db).memory_bytes;
    txn = game_begin(db);
    for (size_t at = 0; at < COUNT; at++) {
        EXPECT_OK(at % STRIDE != 0 ? orr_destroy(txn, crowd[at], 0) : ORR_OK);
    }
    game_commit(txn);
    for (int fence = 0; fence < 100; fence++) {
        game_fence(db);
    }
    EXPECT_MSG(test_stats(db).memory_bytes < full / 4, "%llu of %llu bytes stay",
               (unsigned long long)test_stats(db).memory_bytes, (unsigned long long)full);
    game_destroy(db, b);
    for (size_t at = 0; at < COUNT; at += STRIDE) {
        town_expect_list(db, crowd[at], _i == 0 ? BAG : TRAIL, LINKS({0}, {0}));
    }
    game_close(db);
}
END_TEST

/* Threads. Each guild hangs from `a`, and each member from `b`. */

static orr_entity any_child(orr_txn *txn, orr_entity parent, test_rng *rng)
{
    orr_results children = ORR_INIT(orr_results);
    EXPECT_OK(orr_children_of(txn, parent, &children));
    const orr_entity child =
        children.count > 0 ? children.entities[test_below(rng, children.count)] : ORR_NONE;
    orr_results_free(&children);
    return child;
}

static orr_status found_join_or_disband(void *rng, orr_txn *txn)
{
    static const orr_component ruled[] = {MEMBER, BAG, AIM, TRAIL, OWNED, LEASH, HOSTS};
    const orr_entity guild = any_child(txn, a, rng), member = any_child(txn, b, rng);
    const uint32_t choice = test_below(rng, 16);
    orr_entity spawned;
    if (guild == ORR_NONE || member == ORR_NONE || choice < 4) {
        EXPECT_OK(orr_spawn(txn, FOLK, &spawned));
        return orr_reparent(txn, spawned, guild == ORR_NONE || choice < 2 ? a : b, 0);
    }
    if (choice < 8) {
        return choice < 7 ? orr_destroy(txn, guild, 0)
                          : (test_below(rng, 2) ? orr_disable : orr_enable)(txn, b);
    }
    return town_try_put_link(txn, member, ruled[test_below(rng, LENGTH(ruled))],
                             (Link){.target = guild});
}

static void expect_no_dead_id(void)
{
    test_rng rng = test_rng_start(test_stats(db).sequence);
    orr_txn *txn = game_begin(db);
    const orr_entity member = any_child(txn, b, &rng);
    for (orr_component component = MEMBER; member != 0 && component <= OWNED; component++) {
        Link link = {0};
        orr_get(txn, member, component, &link, sizeof link);
        EXPECT(link.target == ORR_NONE || orr_get(txn, link.target, MARK, NULL, 0) == ORR_OK);
    }
    orr_txn_rollback(txn);
}

static void *live_in_guilds(void *rng)
{
    for (size_t round = 0; round < test_scale(400); round++) {
        const orr_txn_options options = ORR_INIT(orr_txn_options, .max_attempts = 10000,
                                                 .flags = round % 2 ? ORR_TXN_SERIALIZABLE : 0);
        EXPECT_OK(orr_transact(db, &options, found_join_or_disband, rng, NULL));
        expect_no_dead_id();
        EXPECT_OK(round % 16 == 0 ? orr_fence(db, NULL) : ORR_OK);
        EXPECT_OK(round % 16 == 8 ? orr_check(db, NULL, NULL) : ORR_OK);
    }
    return NULL;
}

START_TEST(no_snapshot_has_a_dead_id_while_threads_refer_destroy_and_disable)
{
    pthread_t threads[4];
    test_rng rngs[LENGTH(threads)];
    start(NULL);
    for (size_t at = 0; at < LENGTH(threads); at++) {
        rngs[at] = test_rng_start(at);
        EXPECT_EQ(pthread_create(&threads[at], NULL, live_in_guilds, &rngs[at]), 0);
    }
    for (size_t at = 0; at < LENGTH(threads); at++) {
        EXPECT_EQ(pthread_join(threads[at], NULL), 0);
    }
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add_loop(two_that_refer_to_each_other_are_both_gone_with_one_event_each, 6);
    test_add_loop(a_refusing_referrer_that_is_gone_does_not_haunt_its_slot, 3);
    test_add_loop(a_destroy_and_a_new_reference_at_once_leave_no_dead_id, 10);
    test_add_loop(a_reference_that_was_made_meanwhile_has_its_rule_applied, 3);
    test_add_loop(clear_keeps_the_item_and_its_other_fields, 2);
    test_add(every_element_of_an_array_follows_the_rule_and_other_fields_do_not);
    test_add_loop(a_refusal_changes_nothing_and_the_transaction_goes_on, 2);
    test_add_loop(a_destroy_that_takes_the_referrer_too_is_not_refused, 3);
    test_add_loop(a_long_ring_of_referrers_is_destroyed_whole, 3);
    test_add_loop(a_rule_reaches_disabled_referrers, 3);
    test_add_loop(a_reference_to_a_dead_entity_cannot_be_staged, 5);
    test_add_loop(a_buffered_value_is_kept_and_cleared_whenever_its_target_dies, 10);
    test_add_loop(a_buffered_spawn_does_not_outlive_what_it_was_to_be_destroyed_with, 6);
    test_add(an_in_place_value_can_be_written_back_though_its_target_is_newer_than_the_snapshot);
    test_add_loop(a_refused_destroy_in_a_buffer_is_one_skip, 3);
    test_add(a_reference_to_a_withdrawn_spawn_is_not_left_behind);
    test_add_loop(a_reference_written_in_place_counts_with_no_fence_between, 2);
    test_add_loop(a_dead_id_written_in_place_is_cleared_by_the_fence_whatever_the_rule, 6);
    test_add_loop(a_dead_id_that_a_crash_brings_back_is_cleared_by_the_fence, 4);
    test_add_loop(an_in_place_reference_that_is_staged_after_the_destroy_is_still_cleared, 4);
    test_add_loop(a_migration_adds_a_rule_clears_what_dangles_and_can_drop_it_again, 2);
    test_add(a_rule_that_could_not_be_kept_is_refused);
    test_add_loop(references_survive_the_shrinking_of_a_world, 2);
    test_add(no_snapshot_has_a_dead_id_while_threads_refer_destroy_and_disable);
    test_add(referrers_are_listed_once_each_in_id_order);
    test_add_loop(a_serializable_look_up_of_referrers_conflicts_only_with_a_new_one, 4);
}
