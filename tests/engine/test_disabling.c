/* Disabled entities in queries, systems, indexes and the hierarchy. */
#include "tests/support/town_db.h"

enum { ITSELF = ORR_DISABLED_ITSELF, BY_ANCESTOR = ORR_DISABLED_BY_ANCESTOR };

static orr_db *db;
static orr_entity root, child, grandchild, other;

static void start(const char *path)
{
    db = town_open(path);
    root = game_spawn(db, HERO);
    child = town_spawn_under(db, FOLK, root);
    grandchild = town_spawn_under(db, FOLK, child);
    other = game_spawn(db, FOLK);
}

static void expect_counts(orr_txn *txn, size_t enabled, size_t disabled)
{
    EXPECT_EQ(town_count(db, txn, 0, 0), enabled);
    EXPECT_EQ(town_count(db, txn, 0, ORR_ONLY_DISABLED), disabled);
    EXPECT_EQ(town_count(db, txn, 0, ORR_WITH_DISABLED), enabled + disabled);
}

START_TEST(a_disabled_subtree_keeps_everything_and_leaves_the_queries)
{
    start(test_path("db"));
    town_put_list(db, child, CHAT, TEXT("away"));
    const uint64_t hash = test_hash(db);
    orr_txn *old = game_begin(db), *txn = game_begin(db);
    EXPECT_OK(orr_disable(txn, root));
    expect_counts(txn, 1, 3);
    expect_counts(NULL, 4, 0);
    game_commit(txn);
    expect_counts(old, 4, 0);
    EXPECT(test_hash(db) != hash);
    db = town_reopen(db);
    expect_counts(NULL, 1, 3);
    EXPECT(town_count(db, NULL, FOLK, 0) == 1 &&
           town_count(db, NULL, HERO, ORR_ONLY_DISABLED) == 1);
    EXPECT(town_disabled(db, root) == ITSELF && town_disabled(db, grandchild) == BY_ANCESTOR);
    EXPECT(town_archetype(db, grandchild) == FOLK && game_parent(db, child) == root);
    EXPECT_EQ(test_stats(db).entities, 4);
    town_expect_list(db, child, CHAT, TEXT("away"));
    town_enable(db, root);
    EXPECT(test_hash(db) == hash);
    game_close(db);
}
END_TEST

START_TEST(enabling_leaves_out_a_descendant_that_was_disabled_itself)
{
    start(NULL);
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_disable(commands, child));
    EXPECT_OK(orr_commands_disable(commands, root));
    EXPECT_OK(orr_commands_disable(commands, root));
    EXPECT_OK(orr_commands_enable(commands, grandchild));
    town_play_expecting(db, commands, ORR_OK);
    EXPECT_EQ(town_disabled(db, child), ITSELF | BY_ANCESTOR);
    town_enable(db, root);
    EXPECT(town_disabled(db, child) == ITSELF && town_disabled(db, grandchild) == BY_ANCESTOR);
    expect_counts(NULL, 2, 2);
    game_close(db);
}
END_TEST

START_TEST(a_subtree_is_disabled_and_enabled_by_where_it_is_attached)
{
    start(NULL);
    town_disable(db, other);
    game_reparent(db, child, other, 0);
    expect_counts(NULL, 1, 3);
    game_reparent(db, child, _i == 0 ? root : ORR_NONE, 0);
    expect_counts(NULL, 3, 1);
    game_reparent(db, child, other, 0);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_destroy(txn, other, _i == 0 ? ORR_KEEP_CHILDREN : 0));
    game_commit(txn);
    expect_counts(NULL, _i == 0 ? 3 : 1, 0);
    game_close(db);
}
END_TEST

START_TEST(a_deep_chain_is_disabled_and_enabled_whole)
{
    enum { COUNT = 30000 };
    static orr_entity chain[COUNT];
    start(NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn_many(txn, 0, COUNT, NULL, 0, chain));
    for (size_t at = 1; at < COUNT; at++) {
        EXPECT_OK(orr_reparent(txn, chain[at], chain[at - 1], 0));
    }
    game_commit(txn);
    town_disable(db, chain[0]);
    expect_counts(NULL, 4, COUNT);
    town_enable(db, chain[0]);
    expect_counts(NULL, 4 + COUNT, 0);
    game_close(db);
}
END_TEST

START_TEST(an_attachment_and_a_change_of_being_disabled_at_once_conflict)
{
    const bool enables = _i / 2 % 2;
    orr_entity attached;
    start(NULL);
    if (enables) {
        town_disable(db, root);
    }
    orr_txn *txns[] = {game_begin(db), game_begin(db)};
    EXPECT_OK((enables ? orr_enable : orr_disable)(txns[0], root));
    attached = other;
    EXPECT_OK(_i < 4 ? ORR_OK : orr_spawn(txns[1], FOLK, &attached));
    EXPECT_OK(orr_reparent(txns[1], attached, grandchild, 0));
    game_commit(txns[_i % 2]);
    EXPECT_STATUS(orr_txn_commit(txns[1 - _i % 2], NULL), ORR_CONFLICT);
    game_close(db);
}
END_TEST

/* Each of the two is harmless alone. Either one conflicts, or both count. */
START_TEST(two_changes_in_one_subtree_at_once_leave_it_consistent)
{
    start(NULL);
    town_disable(db, child);
    orr_txn *txns[] = {game_begin(db), game_begin(db)};
    EXPECT_OK(orr_disable(txns[0], root));
    EXPECT_OK(_i < 2 ? orr_enable(txns[1], child) : orr_reparent(txns[1], grandchild, other, 0));
    game_commit(txns[_i % 2]);
    const orr_status status = orr_txn_commit(txns[1 - _i % 2], NULL);
    EXPECT(status == ORR_OK || status == ORR_CONFLICT);
    const orr_entity below[] = {child, grandchild};
    for (size_t at = 0; at < LENGTH(below); at++) {
        EXPECT_EQ((town_disabled(db, below[at]) & BY_ANCESTOR) != 0,
                  town_disabled(db, game_parent(db, below[at])) != 0);
    }
    game_close(db);
}
END_TEST

START_TEST(a_write_to_a_value_survives_the_disabling_of_its_entity_meanwhile)
{
    start(NULL);
    orr_txn *txns[] = {game_begin(db), game_begin(db)};
    EXPECT_OK(orr_disable(txns[0], root));
    EXPECT_OK(town_try_put_link(txns[1], child, BAG, (Link){.rank = 5}));
    game_commit(txns[_i]);
    game_commit(txns[1 - _i]);
    EXPECT(town_link(db, child, BAG).rank == 5 && town_disabled(db, child) == BY_ANCESTOR);
    game_close(db);
}
END_TEST

START_TEST(a_serializable_transaction_conflicts_if_what_it_saw_is_disabled)
{
    orr_results found = ORR_INIT(orr_results);
    orr_txn *txn;
    start(NULL);
    town_put_link(db, child, MEMBER, (Link){.rank = 1});
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE), &txn));
    if (_i == 0) {
        EXPECT_OK(orr_disabled_of(txn, child, &(uint32_t){0}));
    } else if (_i < 3) {
        EXPECT_EQ(town_count(db, txn, FOLK, _i == 1 ? 0 : ORR_ONLY_DISABLED), _i == 1 ? 2 : 0);
    } else {
        const orr_range range = ORR_INIT(orr_range, .flags = _i == 3 ? 0 : ORR_ONLY_DISABLED);
        EXPECT_OK(orr_find_range(txn, MEMBER, "by_place", &range, &found));
    }
    EXPECT_OK(orr_spawn(txn, 0, &(orr_entity){0}));
    town_disable(db, root);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    orr_results_free(&found);
    game_close(db);
}
END_TEST

static void append_dot(orr_batch *batch, void *context)
{
    for (size_t row = 0; row < orr_batch_count(batch); row++) {
        EXPECT_OK(orr_batch_list_append(batch, 0, orr_batch_entities(batch)[row], context, 1));
    }
}

START_TEST(a_system_sees_disabled_entities_only_if_it_asks)
{
    static const uint32_t flags[] = {0, ORR_ONLY_DISABLED, ORR_WITH_DISABLED};
    static char names[][2] = {"e", "o", "w"};
    start(NULL);
    town_put_list(db, child, CHAT, TEXT(""));
    town_put_list(db, other, CHAT, TEXT(""));
    town_disable(db, root);
    for (size_t at = 0; at < LENGTH(flags); at++) {
        EXPECT_OK(orr_system_add(db, SYSTEM(names[at], .group = ORR_GROUP_FRAME, .flags = flags[at],
                                            .chunk = append_dot, .context = names[at],
                                            TERMS({CHAT, ORR_WRITE}))));
    }
    EXPECT_OK(orr_frame(db, 0, NULL));
    town_expect_list(db, other, CHAT, TEXT("ew"));
    town_expect_list(db, child, CHAT, TEXT("ow"));
    const town_editor editor = town_edit(db, CHAT);
    EXPECT(orr_batch_read_id(editor.batch, 0, child) != NULL);
    town_end_edit(editor);
    game_close(db);
}
END_TEST

START_TEST(an_entity_that_is_enabled_counts_as_changed)
{
    start(NULL);
    town_disable(db, root);
    orr_query *changed = QUERY(db, {MARK, ORR_CHANGED});
    EXPECT_EQ(game_iterate(changed, NULL, NULL, NULL), 1);
    town_enable(db, root);
    EXPECT(game_iterate(changed, NULL, NULL, NULL) >= 3);
    game_close(db);
}
END_TEST

static void expect_range(orr_txn *txn, orr_component component, uint32_t flags, orr_entity first,
                         size_t count)
{
    orr_results found = ORR_INIT(orr_results);
    EXPECT_OK(
        orr_find_range(txn, component, "by_place", &ORR_INIT(orr_range, .flags = flags), &found));
    EXPECT(found.count == count && found.entities[0] == first);
    orr_results_free(&found);
}

START_TEST(ranges_leave_disabled_entities_out_from_the_commit_on)
{
    const orr_component component = _i == 0 ? MEMBER : AIM;
    const Link key = {.rank = 1};
    orr_entity found;
    start(NULL);
    town_put_link(db, child, component, key);
    town_put_link(db, other, component, key);
    town_put_link(db, root, component, (Link){.rank = 2});
    town_disable(db, root);
    orr_txn *txn = game_begin(db);
    expect_range(txn, component, 0, other, 1);
    expect_range(txn, component, ORR_ONLY_DISABLED | ORR_DESCENDING, root, 2);
    expect_range(txn, component, ORR_WITH_DISABLED, child, 3);
    EXPECT_OK(orr_find(txn, component, "by_place", &key, sizeof key, &found));
    EXPECT_EQ(found, other);
    EXPECT_OK(orr_enable(txn, root));
    game_commit(txn);
    expect_range(game_begin(db), component, 0, child, 3);
    game_close(db);
}
END_TEST

START_TEST(a_disabled_entity_keeps_its_unique_key_and_is_found_by_it)
{
    const Link key = {.rank = 1};
    orr_entity found;
    start(test_path("db"));
    town_put_link(db, child, SEAT, key);
    town_disable(db, root);
    db = _i == 0 ? db : town_reopen(db);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_find(txn, SEAT, "by_place", &key, sizeof key, &found));
    EXPECT_EQ(found, child);
    EXPECT_OK(town_try_put_link(txn, other, SEAT, key));
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_DUPLICATE);
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_add(commands, other, SEAT, &key, sizeof key));
    town_play_expecting(db, commands, ORR_DUPLICATE);
    game_close(db);
}
END_TEST

START_TEST(a_transaction_finds_the_first_key_that_it_gives_a_disabled_entity)
{
    const Link key = {.rank = 1};
    orr_entity found;
    start(NULL);
    town_disable(db, root);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(town_try_put_link(txn, child, SEAT, key));
    if (_i == 0) {
        expect_range(txn, SEAT, ORR_WITH_DISABLED, child, 1);
        EXPECT_OK(orr_find(txn, SEAT, "by_place", &key, sizeof key, &found));
        EXPECT_EQ(found, child);
    }
    EXPECT_OK(town_try_put_link(txn, _i == 1 ? other : root, SEAT, key));
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_DUPLICATE);
    game_close(db);
}
END_TEST

static void tally(void *counts, const orr_archetype_stats *stats)
{
    ((uint64_t *)counts)[stats->disabled] += stats->entities;
    for (size_t at = 0; at < stats->component_count; at++) {
        const orr_component component = stats->components[at];
        EXPECT(component == ORR_PARENT || component == MARK || component == BAG);
    }
    EXPECT(stats->named == FOLK || stats->named == HERO);
}

START_TEST(being_disabled_or_lasting_is_no_component)
{
    uint64_t counts[4] = {0};
    size_t registered = 0;
    start(NULL);
    town_disable(db, root);
    town_disable(db, child);
    EXPECT_OK(orr_visit_archetypes(db, tally, counts));
    EXPECT(counts[0] == 1 && counts[1] == 1 && counts[2] == 1 && counts[3] == 1);
    for (orr_component id = 0; (id = orr_component_next(db, id)) != 0;) {
        registered++;
    }
    EXPECT_EQ(registered, 3 + TOWN_KINDS);
    game_close(db);
}
END_TEST

START_TEST(disabling_refuses_what_other_changes_do)
{
    const uint32_t both = ORR_WITH_DISABLED | ORR_ONLY_DISABLED;
    orr_query *query;
    orr_txn *txn;
    start(NULL);
    game_destroy(db, other);
    EXPECT_STATUS(orr_query_create(db, &ORR_INIT(orr_query_desc, .flags = both), &query),
                  ORR_INVALID);
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), &txn));
    EXPECT_STATUS(orr_disable(txn, root), ORR_READ_ONLY);
    EXPECT_STATUS(orr_disabled_of(txn, other, &(uint32_t){0}), ORR_NO_ENTITY);
    EXPECT_STATUS(orr_disabled_of(txn, root, NULL), ORR_INVALID);
    EXPECT_STATUS(orr_find_range(txn, SEAT, "by_place", &ORR_INIT(orr_range, .flags = both),
                                 &ORR_INIT(orr_results, .entities = &other, .capacity = 1)),
                  ORR_INVALID);
    EXPECT_STATUS(orr_enable(game_begin(db), other), ORR_NO_ENTITY);
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_disable(commands, other));
    town_play_expecting(db, commands, ORR_NO_ENTITY);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(a_disabled_subtree_keeps_everything_and_leaves_the_queries);
    test_add(enabling_leaves_out_a_descendant_that_was_disabled_itself);
    test_add_loop(a_subtree_is_disabled_and_enabled_by_where_it_is_attached, 2);
    test_add(a_deep_chain_is_disabled_and_enabled_whole);
    test_add_loop(an_attachment_and_a_change_of_being_disabled_at_once_conflict, 8);
    test_add_loop(two_changes_in_one_subtree_at_once_leave_it_consistent, 4);
    test_add_loop(a_write_to_a_value_survives_the_disabling_of_its_entity_meanwhile, 2);
    test_add_loop(a_serializable_transaction_conflicts_if_what_it_saw_is_disabled, 5);
    test_add(a_system_sees_disabled_entities_only_if_it_asks);
    test_add(an_entity_that_is_enabled_counts_as_changed);
    test_add_loop(ranges_leave_disabled_entities_out_from_the_commit_on, 2);
    test_add_loop(a_disabled_entity_keeps_its_unique_key_and_is_found_by_it, 2);
    test_add_loop(a_transaction_finds_the_first_key_that_it_gives_a_disabled_entity, 3);
    test_add(being_disabled_or_lasting_is_no_component);
    test_add(disabling_refuses_what_other_changes_do);
}
