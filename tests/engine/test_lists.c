/* List components: their calls, their refusals, and what concurrent changes do to them. */
#include "tests/support/town_db.h"

static const orr_component lists[] = {BAG, TRAIL, SEEN};
static const orr_component texts[] = {MOTTO, CHAT};

static orr_db *db;
static orr_entity owner;

static void start(const char *path, orr_component component, orr_list list)
{
    db = town_open(path);
    owner = game_spawn(db, 0);
    town_put_list(db, owner, component, list);
}

/* Every way to edit a list. A versioned one takes only the first two. */
typedef enum way { BY_TRANSACTION, BY_BUFFER, IN_PLACE, WAYS } way;

typedef struct editing {
    way way;
    orr_component component;
    orr_txn *txn;
    orr_commands *commands;
    town_editor editor;
} editing;

static editing begin_editing(way how, orr_component component)
{
    return (editing){how, component, how == BY_TRANSACTION ? game_begin(db) : NULL,
                     how == BY_BUFFER ? town_begin_commands(db) : NULL,
                     how == IN_PLACE ? town_edit(db, component) : (town_editor){0}};
}

/* EDIT(edit, append, items, size) makes that call of list.h, in the way of `edit`. */
#define EDIT(edit, verb, ...)                                                                      \
    ((edit).way == BY_TRANSACTION                                                                  \
         ? orr_list_##verb((edit).txn, owner, (edit).component, __VA_ARGS__)                       \
     : (edit).way == BY_BUFFER                                                                     \
         ? orr_commands_list_##verb((edit).commands, owner, (edit).component, __VA_ARGS__)         \
         : orr_batch_list_##verb((edit).editor.batch, 0, owner, __VA_ARGS__))

static void end_editing(editing edit, orr_status skip)
{
    if (edit.way == BY_TRANSACTION) {
        game_commit(edit.txn);
    } else if (edit.way == BY_BUFFER) {
        town_play_expecting(db, edit.commands, skip);
    } else {
        town_end_edit(edit.editor);
    }
}

/* A buffer may refuse at once, or skip at playback. */
static void expect_splice_refused(way how, orr_component component, size_t at, size_t removed,
                                  orr_list items, orr_status wanted)
{
    const uint64_t hash = test_hash(db);
    const editing edit = begin_editing(how, component);
    const orr_status status =
        EDIT(edit, splice, at, removed, items.items, (size_t)items.count * items.item_size);
    if (status != ORR_OK || how != BY_BUFFER) {
        EXPECT_REFUSED(status, wanted, town_kind_of(component)->name);
    }
    end_editing(edit, status == ORR_OK ? wanted : ORR_OK);
    EXPECT(test_hash(db) == hash);
}

START_TEST(appending_a_lists_own_first_item_a_thousand_times_gives_equal_values)
{
    const way how = (way)(_i % WAYS);
    const int64_t first = 0x0102030405060708;
    orr_component numbers;
    db = town_open_schema(
        SCHEMA(RECORDS(RECORD("Numbers", .id = &numbers, .list_max = 1001,
                              .storage = (uint32_t)(_i + 1) / WAYS, FIELDS(FIELD("n", ORR_I64))))));
    owner = game_spawn(db, 0);
    town_put_list(db, owner, numbers, ORR_LIST(&first, 1));
    orr_txn *reader = game_begin(db);
    const editing edit = begin_editing(how, numbers);
    for (int round = 0; round < 1000; round++) {
        const orr_list own =
            how == IN_PLACE ? *(const orr_list *)orr_batch_read_id(edit.editor.batch, 0, owner)
                            : town_get_list(how == BY_BUFFER ? reader : edit.txn, owner, numbers);
        EXPECT_OK(EDIT(edit, append, own.items, sizeof first));
    }
    end_editing(edit, ORR_OK);
    orr_txn_rollback(reader);
    reader = game_begin(db);
    const orr_list list = town_get_list(reader, owner, numbers);
    EXPECT_EQ(list.count, 1001);
    for (size_t at = 0; at < list.count; at++) {
        EXPECT_EQ(((const int64_t *)list.items)[at], first);
    }
    orr_txn_rollback(reader);
    game_close(db);
}
END_TEST

START_TEST(items_are_appended_inserted_removed_and_spliced_in_order)
{
    const orr_component component = lists[(_i + 1) / WAYS];
    const Link items[] = {{.rank = 1}, {.rank = 2}, {.rank = 3}, {.rank = 4}};
    start(test_path("db"), component, (orr_list){0});
    const editing edit = begin_editing((way)(_i % WAYS), component);
    EXPECT_OK(EDIT(edit, append, items, sizeof items));
    EXPECT_OK(EDIT(edit, insert, 0, &items[3], sizeof(Link)));                /* 4 1 2 3 4 */
    EXPECT_OK(EDIT(edit, remove, 2, 2));                                      /* 4 1 4 */
    EXPECT_OK(EDIT(edit, insert, ORR_LIST_END, &items[1], 2 * sizeof(Link))); /* 4 1 4 2 3 */
    EXPECT_OK(EDIT(edit, splice, 2, 1, items, 2 * sizeof(Link)));             /* 4 1 1 2 2 3 */
    EXPECT_OK(EDIT(edit, remove, 4, ORR_LIST_END));
    EXPECT_OK(EDIT(edit, append, NULL, 0));
    end_editing(edit, ORR_OK);
    const orr_list wanted = LINKS(items[3], items[0], items[0], items[1]);
    town_expect_list(db, owner, component, wanted);
    db = town_reopen(db);
    town_expect_list(db, owner, component, component == SEEN ? (orr_list){0} : wanted);
    game_close(db);
}
END_TEST

START_TEST(a_list_may_be_spliced_into_the_middle_of_itself)
{
    start(NULL, CHAT, TEXT("abcd"));
    const editing edit = begin_editing(_i == 0 ? BY_TRANSACTION : IN_PLACE, CHAT);
    for (int round = 0; round < 2; round++) {
        const orr_list own =
            _i == 0 ? town_get_list(edit.txn, owner, CHAT)
                    : *(const orr_list *)orr_batch_read_id(edit.editor.batch, 0, owner);
        EXPECT_OK(EDIT(edit, splice, 1, 1, own.items, own.count));
    }
    end_editing(edit, ORR_OK);
    town_expect_list(db, owner, CHAT, TEXT("aaabcdcdbcdcd"));
    game_close(db);
}
END_TEST

START_TEST(an_edit_past_the_maximum_or_the_end_is_refused_and_names_the_list)
{
    const way how = (way)(_i % WAYS);
    const orr_component component = lists[(_i + 1) / WAYS];
    const Link items[TOWN_MOST_LINKS] = {{0}};
    start(NULL, component, ORR_LIST(items, 2));
    expect_splice_refused(how, component, 0, 1, ORR_LIST(items, TOWN_MOST_LINKS), ORR_LIMIT);
    expect_splice_refused(how, component, 3, 0, ORR_LIST(items, 1), ORR_INVALID);
    expect_splice_refused(how, component, 1, 2, ORR_LIST(items, 1), ORR_INVALID);
    expect_splice_refused(how, component, 1, SIZE_MAX - 1, ORR_LIST(items, 1), ORR_INVALID);
    expect_splice_refused(how, component, 0, 0, TEXT("half"), ORR_INVALID);
    town_expect_list(db, owner, component, ORR_LIST(items, 2));
    const editing edit = begin_editing(how, component);
    EXPECT_STATUS(EDIT(edit, append, NULL, sizeof(Link)), ORR_INVALID);
    EXPECT_OK(EDIT(edit, splice, 0, 2, items, sizeof items));
    end_editing(edit, ORR_OK);
    town_expect_list(db, owner, component, ORR_LIST(items, TOWN_MOST_LINKS));
    game_close(db);
}
END_TEST

START_TEST(text_never_becomes_anything_but_utf8)
{
    static const char *const faulty[] = {"\xff", "\xc3", "\xc0\xaf", "\xed\xa0\x80", "a\xa9"};
    const way how = (way)(_i % WAYS);
    const orr_component component = texts[(_i + 1) / WAYS];
    start(NULL, component, TEXT("a\xe2\x82\xacz"));
    for (size_t at = 0; at < LENGTH(faulty); at++) {
        expect_splice_refused(how, component, ORR_LIST_END, 0, TEXT(faulty[at]), ORR_INVALID);
    }
    expect_splice_refused(how, component, 0, 0, ORR_LIST("a\0b", 3), ORR_INVALID);
    expect_splice_refused(how, component, 2, 0, TEXT("x"), ORR_INVALID);
    expect_splice_refused(how, component, 0, 2, TEXT(""), ORR_INVALID);
    expect_splice_refused(how, component, 3, ORR_LIST_END, TEXT(""), ORR_INVALID);
    const editing edit = begin_editing(how, component);
    EXPECT_OK(EDIT(edit, splice, 1, 3, "\xc3\xa9", 2));
    end_editing(edit, ORR_OK);
    town_expect_list(db, owner, component, TEXT("a\xc3\xa9z"));
    game_close(db);
}
END_TEST

START_TEST(a_whole_value_is_checked_as_its_edits_are)
{
    const Link items[TOWN_MOST_LINKS + 1] = {{0}};
    orr_list list;
    start(NULL, MOTTO, TEXT("kept"));
    town_put_link(db, owner, MARK, items[0]);
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(town_try_put_list(txn, owner, MOTTO, TEXT("\xff")), ORR_INVALID, "UTF-8");
    EXPECT_REFUSED(town_try_put_list(txn, owner, BAG, ORR_LIST(items, LENGTH(items))), ORR_LIMIT,
                   "12");
    EXPECT_REFUSED(town_try_put_list(txn, owner, BAG, TEXT("sixteen bytes...")), ORR_INVALID,
                   "Bag");
    EXPECT_STATUS(town_try_put_list(txn, owner, BAG, (orr_list){NULL, 1, sizeof(Link)}),
                  ORR_INVALID);
    EXPECT_STATUS(orr_get(txn, owner, MOTTO, &list, 4), ORR_INVALID);
    EXPECT_REFUSED(orr_list_append(txn, owner, MARK, items, sizeof(Link)), ORR_INVALID, "Mark");
    EXPECT_STATUS(orr_list_append(txn, owner, BAG, items, sizeof(Link)), ORR_NO_COMPONENT);
    EXPECT_STATUS(orr_list_append(txn, owner + 1, BAG, items, sizeof(Link)), ORR_NO_ENTITY);
    EXPECT_STATUS(orr_list_append(txn, owner, 99, items, sizeof(Link)), ORR_NOT_FOUND);
    EXPECT_OK(orr_add(txn, owner, BLOB, NULL, 0));
    EXPECT_OK(orr_list_append(txn, owner, BLOB, "\0\xff", 2));
    game_commit(txn);
    town_expect_list(db, owner, MOTTO, TEXT("kept"));
    town_expect_list(db, owner, BLOB, ORR_LIST("\0\xff", 2));
    EXPECT(!game_has(db, owner, BAG));
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), &txn));
    EXPECT_STATUS(orr_list_remove(txn, owner, MOTTO, 0, 1), ORR_READ_ONLY);
    game_close(db);
}
END_TEST

START_TEST(each_item_is_checked_and_its_padding_does_not_count)
{
    typedef struct Line {
        uint8_t is_sent;
        char text[5];
        int32_t time;
    } Line;
    orr_component lines;
    Line items[2];
    db = town_open_schema(SCHEMA(
        RECORDS(RECORD("Lines", .id = &lines, .list_max = 4,
                       FIELDS(FIELD("is_sent", ORR_BOOL), FIELD("text", ORR_STRING, .length = 5),
                              FIELD("time", ORR_I32))))));
    owner = game_spawn(db, 0);
    uint64_t hashes[2];
    for (int noise = 0; noise < 2; noise++) {
        memset(items, noise, sizeof items);
        for (Line *item = items; item < items + 2; item++) {
            item->is_sent = 1;
            item->time = 7;
            memcpy(item->text, "hi", 3);
        }
        town_put_list(db, owner, lines, ORR_LIST(items, 1));
        const editing edit = begin_editing(BY_TRANSACTION, lines);
        EXPECT_OK(EDIT(edit, append, &items[1], sizeof(Line)));
        items[1].is_sent = 2;
        EXPECT_REFUSED(EDIT(edit, append, items, sizeof items), ORR_INVALID, "is_sent");
        end_editing(edit, ORR_OK);
        hashes[noise] = test_hash(db);
    }
    EXPECT(hashes[0] == hashes[1]);
    game_close(db);
}
END_TEST

START_TEST(many_entities_are_spawned_with_lists_of_their_own)
{
    Link items[] = {{.rank = 1}, {.rank = 2}};
    orr_list values[] = {ORR_LIST(items, 2), {0}, ORR_LIST(items, 1)};
    orr_entity spawned[3];
    db = town_open(NULL);
    orr_txn *txn = game_begin(db);
    const orr_values column = {BAG, sizeof(orr_list), values};
    EXPECT_OK(orr_spawn_many(txn, FOLK, 3, &column, 1, spawned));
    items[0].rank = 9;
    values[2].count = TOWN_MOST_LINKS + 1;
    EXPECT_STATUS(orr_spawn_many(txn, FOLK, 3, &column, 1, NULL), ORR_LIMIT);
    EXPECT_OK(orr_list_append(txn, spawned[1], BAG, items, sizeof(Link)));
    game_commit(txn);
    EXPECT_EQ(test_stats(db).entities, 3);
    town_expect_list(db, spawned[0], BAG, LINKS({.rank = 1}, {.rank = 2}));
    town_expect_list(db, spawned[1], BAG, LINKS({.rank = 9}));
    town_expect_list(db, spawned[2], BAG, LINKS({.rank = 1}));
    game_close(db);
}
END_TEST

START_TEST(items_that_were_read_last_while_others_change_and_destroy_the_list)
{
    const orr_component component = texts[_i];
    start(NULL, component, TEXT("the first text"));
    orr_txn *reader = game_begin(db);
    const orr_list read = town_get_list(reader, owner, component);
    for (int round = 0; round < 20; round++) {
        const editing edit = begin_editing(_i == 0 ? BY_TRANSACTION : IN_PLACE, component);
        EXPECT_OK(EDIT(edit, splice, 0, 4, "later ", 6));
        end_editing(edit, ORR_OK);
        game_fence(db);
    }
    game_destroy(db, owner);
    town_put_list(db, game_spawn(db, 0), component, TEXT("takes its room"));
    game_fence(db);
    EXPECT(read.count == 14 && memcmp(read.items, "the first text", 14) == 0);
    EXPECT_EQ(town_get_list(reader, owner, component).count, _i == 0 ? 14 : 54);
    game_close(db);
}
END_TEST

START_TEST(an_edit_conflicts_with_any_change_of_that_list_since)
{
    const orr_component component = texts[(_i + 1) / WAYS];
    start(NULL, component, TEXT("a"));
    const editing mine = begin_editing(BY_TRANSACTION, component);
    EXPECT_OK(EDIT(mine, append, "b", 1));
    const editing theirs = begin_editing((way)(_i % WAYS), component);
    EXPECT_OK(EDIT(theirs, splice, 0, 1, "c", 1));
    end_editing(theirs, ORR_OK);
    EXPECT_STATUS(orr_txn_commit(mine.txn, NULL), ORR_CONFLICT);
    town_expect_list(db, owner, component, TEXT("c"));
    game_close(db);
}
END_TEST

START_TEST(an_edit_does_not_conflict_with_a_change_of_its_neighbour)
{
    start(NULL, CHAT, TEXT("a"));
    const orr_entity neighbour = game_spawn(db, 0);
    town_put_list(db, neighbour, CHAT, TEXT("x"));
    const editing mine = begin_editing(BY_TRANSACTION, CHAT);
    EXPECT_OK(EDIT(mine, append, "b", 1));
    const town_editor theirs = town_edit(db, CHAT);
    EXPECT_OK(orr_batch_list_append(theirs.batch, 0, neighbour, "y", 1));
    town_end_edit(theirs);
    game_fence(db);
    end_editing(mine, ORR_OK);
    town_expect_list(db, owner, CHAT, TEXT("ab"));
    game_close(db);
}
END_TEST

START_TEST(a_serializable_read_of_a_list_conflicts_with_an_append)
{
    orr_txn *txn;
    start(NULL, MOTTO, TEXT("a"));
    EXPECT_OK(orr_txn_begin(db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_SERIALIZABLE), &txn));
    town_expect_list_in(txn, owner, MOTTO, TEXT("a"));
    EXPECT_OK(orr_spawn(txn, 0, &(orr_entity){0}));
    const editing theirs = begin_editing(BY_TRANSACTION, MOTTO);
    EXPECT_OK(EDIT(theirs, append, "b", 1));
    end_editing(theirs, ORR_OK);
    EXPECT_STATUS(orr_txn_commit(txn, NULL), ORR_CONFLICT);
    game_close(db);
}
END_TEST

START_TEST(a_buffered_edit_is_skipped_only_if_a_commit_changed_its_versioned_list)
{
    const orr_component component = texts[_i];
    start(NULL, component, TEXT("a"));
    const editing buffered = begin_editing(BY_BUFFER, component);
    EXPECT_OK(EDIT(buffered, insert, 1, "b", 1));
    town_put_list(db, owner, component, TEXT("c"));
    end_editing(buffered, component == MOTTO ? ORR_CONFLICT : ORR_OK);
    town_expect_list(db, owner, component, TEXT(component == MOTTO ? "c" : "cb"));
    game_close(db);
}
END_TEST

static void append_letter(orr_batch *batch, void *letter)
{
    EXPECT_OK(orr_commands_list_append(orr_batch_commands(batch), owner, MOTTO, letter, 1));
}

START_TEST(the_appends_of_many_systems_all_count)
{
    start(NULL, MOTTO, TEXT(">"));
    EXPECT_OK(orr_system_add(
        db, SYSTEM("a", .chunk = append_letter, .context = "a", TERMS({MOTTO, ORR_READ}))));
    EXPECT_OK(orr_system_add(
        db, SYSTEM("b", .chunk = append_letter, .context = "b", TERMS({MOTTO, ORR_READ}))));
    EXPECT_OK(orr_frame(db, 2.5 / 30, NULL));
    town_expect_list(db, owner, MOTTO, TEXT(">abab"));
    orr_fence_stats stats = ORR_INIT(orr_fence_stats);
    EXPECT_OK(orr_get_fence_stats(db, &stats));
    EXPECT_EQ(stats.commands_skipped + stats.commands_overwritten, 0);
    game_close(db);
}
END_TEST

START_TEST(a_placeholder_in_an_item_becomes_the_new_id_only_in_a_buffer)
{
    Link link = {0};
    start(NULL, lists[_i], (orr_list){0});
    const editing buffered = begin_editing(BY_BUFFER, lists[_i]);
    EXPECT_OK(orr_commands_spawn(buffered.commands, HERO, &link.target));
    EXPECT_OK(EDIT(buffered, append, &link, sizeof link));
    const editing staged = begin_editing(BY_TRANSACTION, lists[_i]);
    EXPECT_STATUS(EDIT(staged, append, &link, sizeof link), ORR_INVALID);
    end_editing(staged, ORR_OK);
    end_editing(buffered, ORR_OK);
    EXPECT_EQ(town_archetype(db, town_link(db, owner, lists[_i]).target), HERO);
    game_close(db);
}
END_TEST

START_TEST(a_bad_item_is_a_skip_where_bad_values_are)
{
    db = town_open_with(NULL, (orr_options){.flags = ORR_OPEN_SKIP_INVALID});
    owner = game_spawn(db, 0);
    town_put_list(db, owner, MOTTO, TEXT("a"));
    const editing edit = begin_editing(BY_BUFFER, MOTTO);
    EXPECT_OK(EDIT(edit, append, "\xff", 1));
    EXPECT_OK(EDIT(edit, append, "b", 1));
    end_editing(edit, ORR_INVALID);
    town_expect_list(db, owner, MOTTO, TEXT("ab"));
    game_close(db);
}
END_TEST

START_TEST(an_edit_in_place_needs_a_term_that_writes)
{
    orr_batch *batch;
    void *items;
    start(NULL, CHAT, TEXT("a"));
    const orr_entity elsewhere = game_spawn(db, FOLK);
    town_put_list(db, elsewhere, CHAT, TEXT("b"));
    EXPECT_OK(orr_batch_open(QUERY(db, {CHAT, ORR_READ}), NULL, &batch));
    EXPECT(orr_batch_next(batch));
    EXPECT_STATUS(orr_batch_list_append(batch, 0, owner, "x", 1), ORR_UNDECLARED);
    EXPECT_STATUS(orr_batch_close(batch), ORR_UNDECLARED);

    EXPECT_OK(orr_batch_open(QUERY(db, {CHAT, ORR_WRITE}, {MARK, ORR_WITHOUT}), NULL, &batch));
    EXPECT(orr_batch_next(batch));
    EXPECT_STATUS(orr_batch_list_write(batch, 0, owner, &items), ORR_INVALID);
    EXPECT(orr_batch_list_append(batch, 0, elsewhere, "x", 1) != ORR_OK);
    orr_batch_close(batch);

    EXPECT_OK(orr_batch_open(QUERY(db, {CHAT, ORR_WRITE}), NULL, &batch));
    EXPECT(orr_batch_next(batch) && orr_batch_write(batch, 0) == NULL);
    EXPECT(orr_batch_close(batch) != ORR_OK);
    town_expect_list(db, owner, CHAT, TEXT("a"));
    town_expect_list(db, elsewhere, CHAT, TEXT("b"));
    game_close(db);
}
END_TEST

START_TEST(an_edit_in_place_counts_as_a_change_for_queries)
{
    void *items;
    start(test_path("db"), TRAIL, LINKS({.rank = 1}));
    orr_query *changed = QUERY(db, {TRAIL, ORR_CHANGED});
    game_fence(db);
    EXPECT_EQ(game_iterate(changed, NULL, NULL, NULL), 1);
    EXPECT_EQ(game_iterate(changed, NULL, NULL, NULL), 0);
    const editing edit = begin_editing(IN_PLACE, TRAIL);
    if (_i == 0) {
        EXPECT_OK(orr_batch_list_write(edit.editor.batch, 0, owner, &items));
        ((Link *)items)->rank = 2;
    } else {
        EXPECT_OK(EDIT(edit, splice, 0, 1, &(Link){.rank = 2}, sizeof(Link)));
    }
    end_editing(edit, ORR_OK);
    EXPECT_EQ(game_iterate(changed, NULL, NULL, NULL), 1);
    db = town_reopen(db);
    town_expect_list(db, owner, TRAIL, LINKS({.rank = 2}));
    game_close(db);
}
END_TEST

START_TEST(the_hash_tells_where_one_list_ends_and_the_next_begins)
{
    start(NULL, MOTTO, TEXT("ab"));
    town_put_list(db, owner, CHAT, TEXT("c"));
    const uint64_t hash = test_hash(db);
    town_put_list(db, owner, MOTTO, TEXT("a"));
    town_put_list(db, owner, CHAT, TEXT("bc"));
    EXPECT(test_hash(db) != hash);
    town_put_list(db, owner, MOTTO, TEXT("ab"));
    town_put_list(db, owner, CHAT, TEXT("c"));
    EXPECT(test_hash(db) == hash);
    game_close(db);
}
END_TEST

START_TEST(buffered_appends_all_count_whatever_was_committed_meanwhile)
{
    start(NULL, texts[_i], TEXT("a"));
    const editing first = begin_editing(BY_BUFFER, texts[_i]),
                  second = begin_editing(BY_BUFFER, texts[_i]);
    EXPECT_OK(EDIT(first, append, "1", 1));
    EXPECT_OK(EDIT(second, append, "2", 1));
    town_put_list(db, owner, texts[_i], TEXT("c"));
    end_editing(first, ORR_OK);
    end_editing(second, ORR_OK);
    town_expect_list(db, owner, texts[_i], TEXT("c12"));
    game_close(db);
}
END_TEST

START_TEST(two_who_read_a_list_cannot_both_take_its_first_item)
{
    start(NULL, texts[_i], TEXT("abc"));
    const editing mine = begin_editing(BY_TRANSACTION, texts[_i]),
                  theirs = begin_editing(BY_TRANSACTION, texts[_i]);
    town_expect_list_in(mine.txn, owner, texts[_i], TEXT("abc"));
    EXPECT_OK(EDIT(theirs, remove, 0, 1));
    end_editing(theirs, ORR_OK);
    EXPECT_OK(EDIT(mine, remove, 0, 1));
    EXPECT_STATUS(orr_txn_commit(mine.txn, NULL), ORR_CONFLICT);
    town_expect_list(db, owner, texts[_i], TEXT("bc"));
    game_close(db);
}
END_TEST

void test_register(void)
{
    /* These loops run over the storage modes and the ways, less a versioned list in place. */
    test_add_loop(appending_a_lists_own_first_item_a_thousand_times_gives_equal_values, 8);
    test_add_loop(items_are_appended_inserted_removed_and_spliced_in_order, 8);
    test_add_loop(an_edit_past_the_maximum_or_the_end_is_refused_and_names_the_list, 8);
    test_add_loop(text_never_becomes_anything_but_utf8, 5);
    test_add_loop(an_edit_conflicts_with_any_change_of_that_list_since, 5);

    test_add_loop(a_list_may_be_spliced_into_the_middle_of_itself, 2);
    test_add(a_whole_value_is_checked_as_its_edits_are);
    test_add(each_item_is_checked_and_its_padding_does_not_count);
    test_add(many_entities_are_spawned_with_lists_of_their_own);
    test_add_loop(items_that_were_read_last_while_others_change_and_destroy_the_list, 2);
    test_add(an_edit_does_not_conflict_with_a_change_of_its_neighbour);
    test_add(a_serializable_read_of_a_list_conflicts_with_an_append);
    test_add_loop(a_buffered_edit_is_skipped_only_if_a_commit_changed_its_versioned_list, 2);
    test_add(the_appends_of_many_systems_all_count);
    test_add_loop(a_placeholder_in_an_item_becomes_the_new_id_only_in_a_buffer, 3);
    test_add(a_bad_item_is_a_skip_where_bad_values_are);
    test_add(an_edit_in_place_needs_a_term_that_writes);
    test_add_loop(an_edit_in_place_counts_as_a_change_for_queries, 2);
    test_add(the_hash_tells_where_one_list_ends_and_the_next_begins);
    test_add_loop(buffered_appends_all_count_whatever_was_committed_meanwhile, 2);
    test_add_loop(two_who_read_a_list_cannot_both_take_its_first_item, 2);
}
