/* Copying a subtree. */
#include "tests/support/town_db.h"

static orr_db *db;
static orr_entity holder, root, child, outsider;

#define OPTIONS(...) (&ORR_INIT(orr_copy_options, __VA_ARGS__))

static void start(const char *path)
{
    db = town_open(path);
    holder = game_spawn(db, FOLK);
    outsider = game_spawn(db, FOLK);
    root = town_spawn_under(db, HERO, holder);
    child = town_spawn_under(db, FOLK, root);
    town_put_list(db, root, BAG, LINKS({child, .rank = 1}, {outsider, .rank = 2}));
    town_put_link(db, child, GRIP, (Link){root, .rank = 3});
    town_put_link(db, child, MEMBER, (Link){outsider, .rank = 4});
    town_put_list(db, child, CHAT, TEXT("hello"));
}

static void expect_copy(orr_txn *txn, orr_entity copy, orr_entity outside)
{
    const orr_entity its_child = town_only_child(txn, copy);
    orr_archetype archetype;
    EXPECT(copy != root && its_child != child);
    town_expect_list_in(txn, copy, BAG, LINKS({its_child, .rank = 1}, {outside, .rank = 2}));
    town_expect_list_in(txn, its_child, CHAT, TEXT("hello"));
    EXPECT_EQ(town_get_link(txn, its_child, GRIP).target, copy);
    EXPECT_EQ(town_get_link(txn, its_child, MEMBER).target, outside);
    EXPECT_OK(orr_archetype_of(txn, copy, &archetype));
    EXPECT_EQ(archetype, HERO);
}

static orr_entity copy_now(const orr_copy_options *options)
{
    orr_entity copy;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_copy(txn, root, 1, options, &copy));
    game_commit(txn);
    return copy;
}

START_TEST(a_copy_refers_to_its_own_child_and_the_same_outsider_in_any_order_of_registration)
{
    orr_component pet, enemy;
    const orr_component_desc records[] = {
        RECORD("Pet", .id = &pet, FIELDS(FIELD("who", ORR_ENTITY))),
        RECORD("Enemy", .id = &enemy, FIELDS(FIELD("who", ORR_ENTITY)))};
    orr_entity read;
    db = town_open_schema(SCHEMA(RECORDS(records[_i], records[1 - _i])));
    child = game_spawn(db, 0);
    root = game_spawn(db, 0);
    outsider = game_spawn(db, 0);
    game_reparent(db, child, root, 0);
    game_add(db, root, pet, &child);
    game_add(db, root, enemy, &outsider);
    const orr_entity copy = copy_now(NULL);
    game_read(db, copy, pet, &read);
    EXPECT(read != child && game_parent(db, read) == copy);
    game_read(db, copy, enemy, &read);
    EXPECT_EQ(read, outsider);
    game_close(db);
}
END_TEST

START_TEST(many_copies_are_made_in_one_call_and_share_nothing)
{
    enum { COUNT = 700 };
    orr_entity copies[COUNT];
    start(NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_copy(txn, root, 0, NULL, NULL));
    EXPECT_OK(orr_copy(txn, root, COUNT, NULL, copies));
    EXPECT_OK(orr_list_remove(txn, copies[0], BAG, 0, 1));
    EXPECT_OK(orr_list_append(txn, town_only_child(txn, copies[0]), CHAT, "!", 1));
    expect_copy(txn, copies[1], outsider);
    game_commit(txn);
    game_destroy(db, root);
    txn = game_begin(db);
    for (size_t at = 1; at < COUNT; at++) {
        expect_copy(txn, copies[at], outsider);
        EXPECT_EQ(game_parent(db, copies[at]), holder);
    }
    EXPECT_EQ(test_stats(db).entities, 2 + 2 * COUNT);
    game_destroy(db, outsider);
    expect_copy(game_begin(db), copies[COUNT - 1], ORR_NONE);
    game_close(db);
}
END_TEST

START_TEST(a_disabled_subtree_that_is_copied_and_enabled_is_a_prefab)
{
    start(test_path("db"));
    town_disable(db, root);
    EXPECT_EQ(town_disabled(db, copy_now(NULL)), ORR_DISABLED_ITSELF);
    copy_now(OPTIONS(.flags = ORR_COPY_ENABLE));
    EXPECT_EQ(town_count(db, NULL, 0, 0), 4);
    town_disable(db, child);
    town_disable(db, holder);
    EXPECT_EQ(town_disabled(db, copy_now(OPTIONS(.flags = ORR_COPY_ENABLE, .parent = holder))),
              ORR_DISABLED_BY_ANCESTOR);
    const orr_entity free = copy_now(OPTIONS(.flags = ORR_COPY_ENABLE));
    db = town_reopen(db);
    EXPECT(town_disabled(db, free) == 0 && game_parent(db, free) == ORR_NONE);
    EXPECT_EQ(town_disabled(db, town_only_child(game_begin(db), free)), ORR_DISABLED_ITSELF);
    game_close(db);
}
END_TEST

START_TEST(a_copy_has_its_place_in_the_world_and_in_trees)
{
    orr_matrix matrix;
    db = game_open(NULL, NULL);
    holder = game_spawn(db, NODE);
    root = game_spawn(db, NODE);
    child = town_spawn_under(db, VEHICLE, root);
    game_write(db, WRITE_TRANSACTION, holder, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(100, 0, 0));
    game_write(db, WRITE_COLUMN, child, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(5, 0, 0));
    const orr_entity copy = copy_now(OPTIONS(.parent = holder));
    game_fence(db);
    const orr_entity found = game_at(db, HULL, 105, 0, 0);
    EXPECT(game_parent(db, found) == copy && game_at(db, HULL, 5, 0, 0) == child);
    game_read(db, found, ORR_LOCAL_TO_WORLD, &matrix);
    EXPECT(matrix.m[12] == 105);
    game_close(db);
}
END_TEST

START_TEST(a_copy_is_of_what_the_transaction_sees_and_may_go_under_the_original)
{
    orr_entity copies[2];
    start(NULL);
    orr_txn *txn = game_begin(db);
    town_put_list(db, root, BAG, (orr_list){0});
    EXPECT_OK(orr_copy(txn, root, 2, OPTIONS(.parent = child), copies));
    expect_copy(txn, copies[1], outsider);
    EXPECT_OK(orr_copy(txn, root, 1, NULL, NULL));
    game_commit(txn);
    EXPECT_EQ(test_stats(db).entities, 2 + 6 + 6);
    game_close(db);
}
END_TEST

typedef struct mapping {
    orr_status outcome;
    orr_entity to;
    int calls;
} mapping;

static orr_status map_outsider(void *context, orr_txn *txn, orr_entity *entity)
{
    mapping *map = context;
    map->calls++;
    EXPECT_EQ(*entity, outsider);
    if (map->to == ORR_NONE) {
        EXPECT_OK(orr_spawn(txn, FOLK, &map->to));
    }
    *entity = map->to;
    return map->outcome;
}

START_TEST(the_caller_says_what_becomes_of_references_that_point_out)
{
    mapping map = {0};
    orr_entity copies[2];
    start(NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_copy(txn, root, 1, OPTIONS(.outside = ORR_OUTSIDE_CLEAR), copies));
    expect_copy(txn, copies[0], ORR_NONE);
    EXPECT_OK(orr_copy(txn, copies[0], 1, OPTIONS(.outside = ORR_OUTSIDE_REFUSE), NULL));
    EXPECT_OK(orr_copy(txn, root, 2, OPTIONS(.map = map_outsider, .context = &map), copies));
    EXPECT_EQ(map.calls, 1);
    expect_copy(txn, copies[1], map.to);
    game_commit(txn);
    game_close(db);
}
END_TEST

START_TEST(a_copy_that_is_refused_stages_nothing)
{
    start(NULL);
    const orr_entity dead = game_spawn(db, 0);
    game_destroy(db, dead);
    mapping failing = {ORR_USER, .to = holder}, to_dead = {.to = dead};
    const uint64_t hash = test_hash(db);
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(orr_copy(txn, root, 2, OPTIONS(.outside = ORR_OUTSIDE_REFUSE), NULL),
                   ORR_INVALID, "outside");
    EXPECT_STATUS(orr_copy(txn, root, 2, OPTIONS(.map = map_outsider, .context = &failing), NULL),
                  ORR_USER);
    EXPECT_STATUS(orr_copy(txn, root, 2, OPTIONS(.map = map_outsider, .context = &to_dead), NULL),
                  ORR_NO_ENTITY);
    EXPECT_STATUS(orr_copy(txn, dead, 1, NULL, NULL), ORR_NO_ENTITY);
    EXPECT_STATUS(orr_copy(txn, root, 1, OPTIONS(.parent = dead), NULL), ORR_NO_ENTITY);
    EXPECT_STATUS(orr_copy(txn, root, 1, OPTIONS(.outside = 4), NULL), ORR_INVALID);
    EXPECT_STATUS(orr_copy(txn, root, 1, OPTIONS(.flags = 64), NULL), ORR_INVALID);
    EXPECT_STATUS(orr_copy(txn, root, SIZE_MAX / 2 + 1, NULL, NULL), ORR_LIMIT);
    game_commit(txn);
    EXPECT(test_hash(db) == hash);
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), &txn));
    EXPECT_STATUS(orr_copy(txn, root, 1, NULL, NULL), ORR_READ_ONLY);
    game_close(db);
}
END_TEST

START_TEST(a_unique_key_is_copied_and_must_be_changed_before_the_commit)
{
    orr_entity copy;
    start(NULL);
    town_put_link(db, root, SEAT, (Link){.rank = 1});
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_copy(txn, root, 1, NULL, &copy));
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_DUPLICATE);
    txn = game_begin(db);
    EXPECT_OK(orr_copy(txn, root, 1, NULL, &copy));
    EXPECT_OK(town_try_put_link(txn, copy, SEAT, (Link){.rank = 2}));
    game_commit(txn);
    EXPECT_EQ(test_stats(db).entities, 6);
    game_close(db);
}
END_TEST

START_TEST(a_copy_conflicts_if_what_it_refers_to_or_hangs_from_has_died)
{
    start(NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_copy(txn, root, 1, NULL, NULL));
    game_destroy(db, _i == 0 ? outsider : holder);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    game_close(db);
}
END_TEST

START_TEST(a_serializable_copy_conflicts_with_a_change_to_the_original)
{
    orr_txn *txn;
    start(NULL);
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE), &txn));
    EXPECT_OK(orr_copy(txn, root, 1, NULL, NULL));
    if (_i == 0) {
        town_spawn_under(db, FOLK, child);
    } else {
        town_put_link(db, child, _i == 1 ? MEMBER : SEAT, (Link){.rank = 9});
    }
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    game_close(db);
}
END_TEST

START_TEST(a_buffer_copies_the_subtree_as_playback_finds_it)
{
    Link parent = {0}, copy = {0};
    start(NULL);
    town_put_list(db, child, CHAT, TEXT("hell"));
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_list_append(commands, child, CHAT, "o", 1));
    EXPECT_OK(orr_commands_spawn(commands, TWIN, &parent.target));
    EXPECT_STATUS(orr_commands_copy(commands, root, OPTIONS(.map = map_outsider), &copy.target),
                  ORR_INVALID);
    EXPECT_OK(orr_commands_copy(commands, root, OPTIONS(.parent = parent.target), &copy.target));
    EXPECT_OK(orr_commands_set(commands, holder, MARK, &copy, sizeof copy));
    EXPECT_OK(orr_commands_add(commands, copy.target, BADGE, NULL, 0));
    town_play_expecting(db, commands, ORR_OK);
    copy = town_link(db, holder, MARK);
    expect_copy(game_begin(db), copy.target, outsider);
    EXPECT(town_archetype(db, game_parent(db, copy.target)) == TWIN &&
           game_has(db, copy.target, BADGE));
    game_close(db);
}
END_TEST

START_TEST(a_buffered_copy_whose_key_is_taken_is_withdrawn_whole)
{
    orr_entity copy;
    start(NULL);
    town_put_link(db, _i == 0 ? root : child, SEAT, (Link){.rank = 1});
    const uint64_t hash = test_hash(db);
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_copy(commands, root, NULL, &copy));
    EXPECT_OK(orr_commands_add(commands, copy, BADGE, NULL, 0));
    town_play_expecting(db, commands, ORR_DUPLICATE);
    EXPECT(test_hash(db) == hash);
    game_close(db);
}
END_TEST

START_TEST(a_withdrawn_copy_takes_no_key_from_another_command)
{
    const Link taken = {.rank = 1}, wanted = {.rank = 2};
    orr_entity copy;
    start(NULL);
    town_put_link(db, root, SEAT, (Link){0});
    town_put_link(db, child, SEAT, taken);
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_copy(commands, root, NULL, &copy));
    EXPECT_OK(orr_commands_set(commands, copy, SEAT, &wanted, sizeof wanted));
    EXPECT_OK(orr_commands_add(commands, outsider, SEAT, &wanted, sizeof wanted));
    town_play_expecting(db, commands, ORR_DUPLICATE);
    EXPECT_EQ(town_link(db, outsider, SEAT).rank, 2);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add_loop(a_copy_refers_to_its_own_child_and_the_same_outsider_in_any_order_of_registration,
                  2);
    test_add(many_copies_are_made_in_one_call_and_share_nothing);
    test_add(a_disabled_subtree_that_is_copied_and_enabled_is_a_prefab);
    test_add(a_copy_has_its_place_in_the_world_and_in_trees);
    test_add(a_copy_is_of_what_the_transaction_sees_and_may_go_under_the_original);
    test_add(the_caller_says_what_becomes_of_references_that_point_out);
    test_add(a_copy_that_is_refused_stages_nothing);
    test_add(a_unique_key_is_copied_and_must_be_changed_before_the_commit);
    test_add_loop(a_copy_conflicts_if_what_it_refers_to_or_hangs_from_has_died, 2);
    test_add_loop(a_serializable_copy_conflicts_with_a_change_to_the_original, 3);
    test_add(a_buffer_copies_the_subtree_as_playback_finds_it);
    test_add_loop(a_buffered_copy_whose_key_is_taken_is_withdrawn_whole, 2);
    test_add(a_withdrawn_copy_takes_no_key_from_another_command);
}
