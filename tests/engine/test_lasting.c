/* Lasting archetypes, their revisions and their migrations. */
#include "tests/support/log_files.h"
#include "tests/support/town_db.h"

static orr_db *db;

static orr_status revise(uint32_t flags, orr_archetype_desc archetype)
{
    return orr_register(db, SCHEMA(.flags = flags, .archetypes = &archetype, .archetype_count = 1));
}

#define LASTING(revision, ...)                                                                     \
    ((orr_archetype_desc)ORR_LASTING("Knight", revision, NULL, __VA_ARGS__))
#define PLAIN(...) ((orr_archetype_desc)ORR_ARCHETYPE("Knight", NULL, __VA_ARGS__))

enum { KNIGHT = TOWN_ARCHETYPES };

START_TEST(an_entity_stays_of_its_lasting_archetype_whatever_it_gains)
{
    uint64_t passed_over;
    orr_component components[8];
    size_t count;
    db = town_open(test_path("db"));
    const orr_entity hero = game_spawn(db, HERO);
    game_add(db, hero, BADGE, NULL);
    game_add(db, hero, ORR_LOCAL_TRANSFORM, NULL);
    game_reparent(db, hero, game_spawn(db, 0), 0);
    db = town_reopen(db);
    EXPECT_EQ(town_archetype(db, hero), HERO);
    EXPECT_EQ(town_count(db, NULL, HERO, 0), 1);
    EXPECT_OK(orr_count_passed_over(db, HERO, &passed_over));
    EXPECT_EQ(passed_over, 0);
    EXPECT_OK(orr_count_passed_over(db, FOLK, &passed_over));
    EXPECT_EQ(passed_over, 0);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_components_of(txn, hero, components, LENGTH(components), &count));
    EXPECT(count == 6 && components[0] == ORR_LOCAL_TRANSFORM && components[5] == BADGE);
    game_close(db);
}
END_TEST

START_TEST(archetypes_with_the_same_components_are_distinct_once_one_is_lasting)
{
    uint64_t hashes[TOWN_ARCHETYPES];
    for (orr_archetype spawned = FOLK; spawned < TOWN_ARCHETYPES; spawned++) {
        db = town_open(NULL);
        EXPECT_EQ(town_archetype(db, game_spawn(db, spawned)), spawned);
        orr_txn *txn = game_begin(db);
        EXPECT_OK(orr_spawn(txn, spawned, &(orr_entity){0}));
        for (orr_archetype asked = FOLK; asked < TOWN_ARCHETYPES; asked++) {
            EXPECT_EQ(town_count(db, NULL, asked, 0), asked == spawned);
            EXPECT_EQ(town_count(db, txn, asked, 0), asked == spawned ? 2 : 0);
        }
        hashes[spawned] = test_hash(db);
        game_close(db);
    }
    EXPECT(hashes[FOLK] != hashes[HERO] && hashes[HERO] != hashes[TWIN]);
}
END_TEST

START_TEST(the_hash_does_not_depend_on_the_order_of_lasting_archetypes)
{
    const orr_archetype_desc both[] = {ORR_LASTING("A", 1, NULL, "Tag"),
                                       ORR_LASTING("B", 1, NULL, "Tag")};
    uint64_t hashes[2];
    for (size_t first = 0; first < 2; first++) {
        db = town_open_schema(
            SCHEMA(RECORDS(ORR_TAG("Tag")), ARCHETYPES(both[first], both[!first])));
        game_spawn(db, 1 + (orr_archetype)first);
        hashes[first] = test_hash(db);
        game_close(db);
    }
    EXPECT(hashes[0] == hashes[1]);
}
END_TEST

START_TEST(a_listed_component_cannot_be_removed_but_a_gained_one_can)
{
    db = town_open(NULL);
    const orr_entity hero = game_spawn(db, HERO);
    game_add(db, hero, BADGE, NULL);
    orr_txn *txn = game_begin(db);
    EXPECT_REFUSED(orr_remove(txn, hero, MARK), ORR_INVALID, "Hero");
    EXPECT_OK(orr_remove(txn, hero, BADGE));
    game_commit(txn);
    orr_commands *commands = town_begin_commands(db);
    EXPECT_OK(orr_commands_remove(commands, hero, BAG));
    town_play_expecting(db, commands, ORR_INVALID);
    EXPECT(game_has(db, hero, MARK) && game_has(db, hero, BAG) && !game_has(db, hero, BADGE));
    game_close(db);
}
END_TEST

static void count_rows(orr_batch *batch, void *count)
{
    *(size_t *)count += orr_batch_count(batch);
}

START_TEST(a_system_by_archetype_runs_on_those_that_gained_a_tag)
{
    size_t count = 0;
    db = town_open(NULL);
    EXPECT_OK(orr_system_add(db, SYSTEM("heroes", .group = ORR_GROUP_FRAME, .archetype = HERO,
                                        .chunk = count_rows, .context = &count)));
    game_spawn(db, TWIN);
    game_spawn(db, HERO);
    game_add(db, game_spawn(db, HERO), BADGE, NULL);
    EXPECT_OK(orr_frame(db, 0, NULL));
    EXPECT_EQ(count, 2);
    game_close(db);
}
END_TEST

START_TEST(an_old_build_cannot_undo_the_migration_of_a_lasting_archetype)
{
    orr_archetype_desc desc = ORR_INIT(orr_archetype_desc);
    db = town_open(test_path("db"));
    EXPECT_OK(revise(0, LASTING(1, "Mark")));
    const orr_entity knight = game_spawn(db, KNIGHT);
    EXPECT_REFUSED(revise(0, LASTING(1, "Mark", "Seat")), ORR_SCHEMA, "Knight");
    EXPECT_OK(revise(0, LASTING(2, "Mark", "Seat")));
    db = town_reopen(db);
    EXPECT_REFUSED(revise(ORR_SCHEMA_ALLOW_LOSS, LASTING(1, "Mark")), ORR_SCHEMA, "Knight");
    EXPECT_STATUS(revise(0, LASTING(1, "Mark", "Seat")), ORR_SCHEMA);
    EXPECT_STATUS(revise(ORR_SCHEMA_ALLOW_LOSS, PLAIN("Mark")), ORR_SCHEMA);
    EXPECT_STATUS(revise(0, PLAIN("Mark", "Seat")), ORR_SCHEMA);
    EXPECT_OK(revise(0, LASTING(2, "Seat", "Mark")));
    EXPECT_OK(orr_archetype_describe(db, KNIGHT, &desc));
    EXPECT(desc.flags == ORR_ARCHETYPE_LASTING && desc.revision == 2 && desc.component_count == 2);
    EXPECT(game_has(db, knight, SEAT));
    game_close(db);
}
END_TEST

START_TEST(a_migration_adds_and_removes_listed_components_and_keeps_gained_ones)
{
    test_steps plan = {0};
    db = town_open(test_path("db"));
    EXPECT_OK(revise(0, LASTING(1, "Mark", "Bag1")));
    const orr_entity bare = game_spawn(db, KNIGHT), laden = game_spawn(db, KNIGHT);
    const orr_entity folk = game_spawn(db, FOLK), twin = game_spawn(db, TWIN);
    game_add(db, laden, BADGE, NULL);
    town_put_list(db, laden, MOTTO, TEXT("gained early"));
    town_disable(db, laden);
    EXPECT_OK(orr_register(db, SCHEMA(.flags = ORR_SCHEMA_DRY_RUN, .plan = test_note_step,
                                      .context = &plan, ARCHETYPES(LASTING(2, "Mark", "Motto")))));
    EXPECT_MSG(strstr(plan.text, "2!") != NULL, "%s", plan.text);
    EXPECT_REFUSED(revise(0, LASTING(2, "Mark", "Motto")), ORR_WOULD_LOSE, "Bag");
    EXPECT_OK(revise(ORR_SCHEMA_ALLOW_LOSS, LASTING(2, "Mark", "Motto")));
    db = town_reopen(db);
    town_expect_list(db, bare, MOTTO, (orr_list){0});
    town_expect_list(db, laden, MOTTO, TEXT("gained early"));
    EXPECT(!game_has(db, bare, BAG) && !game_has(db, laden, BAG) && game_has(db, laden, BADGE));
    EXPECT(town_archetype(db, laden) == KNIGHT && town_disabled(db, laden) == ORR_DISABLED_ITSELF);
    EXPECT(town_archetype(db, folk) == FOLK && game_has(db, twin, BAG) &&
           !game_has(db, twin, MOTTO));
    EXPECT_STATUS(orr_remove(game_begin(db), laden, MOTTO), ORR_INVALID);
    game_close(db);
}
END_TEST

START_TEST(a_migration_of_a_plain_archetype_leaves_lasting_entities_alone)
{
    db = town_open(NULL);
    const orr_entity folk = game_spawn(db, FOLK), hero = game_spawn(db, HERO);
    town_disable(db, folk);
    EXPECT_OK(revise(0, (orr_archetype_desc)ORR_ARCHETYPE("Folk", NULL, "Mark", "Bag1", "Badge")));
    EXPECT(game_has(db, folk, BADGE) && !game_has(db, hero, BADGE));
    game_close(db);
}
END_TEST

START_TEST(an_archetype_that_becomes_lasting_takes_in_those_that_no_other_claims)
{
    db = town_open(test_path("db"));
    EXPECT_OK(revise(0, PLAIN("Mark")));
    const orr_entity exact = game_spawn(db, KNIGHT), tagged = game_spawn(db, KNIGHT);
    const orr_entity folk = game_spawn(db, FOLK), tagged_folk = game_spawn(db, FOLK);
    const orr_entity hero = game_spawn(db, HERO), empty = game_spawn(db, 0);
    game_add(db, tagged, BADGE, NULL);
    game_add(db, tagged_folk, BADGE, NULL);
    EXPECT_OK(revise(0, LASTING(2, "Mark")));
    db = town_reopen(db);
    EXPECT(town_archetype(db, exact) == KNIGHT && town_archetype(db, tagged) == KNIGHT);
    EXPECT(town_archetype(db, folk) == FOLK && town_archetype(db, tagged_folk) == 0);
    EXPECT(town_archetype(db, hero) == HERO && town_archetype(db, empty) == 0);
    game_close(db);
}
END_TEST

START_TEST(a_new_lasting_archetype_takes_in_nobody_and_needs_no_pause)
{
    db = town_open(NULL);
    const orr_entity folk = game_spawn(db, FOLK);
    orr_txn *txn = game_begin(db);
    EXPECT_OK(revise(0, LASTING(1, "Mark", "Bag1")));
    EXPECT_OK(orr_spawn(txn, KNIGHT, &(orr_entity){0}));
    game_commit(txn);
    EXPECT(town_archetype(db, folk) == FOLK && town_count(db, NULL, KNIGHT, 0) == 1);
    game_close(db);
}
END_TEST

START_TEST(entities_outlive_their_lasting_archetype_and_do_not_join_the_next)
{
    orr_archetype next;
    db = test_open(test_path("db"), ORR_OPEN_CREATE | ORR_OPEN_ASYNC);
    EXPECT_OK(orr_register(db, SCHEMA(RECORDS(ORR_TAG("Tag")), ARCHETYPES(LASTING(1, "Tag")))));
    const orr_entity knight = game_spawn(db, 1);
    EXPECT_OK(orr_register(
        db, SCHEMA(.flags = ORR_SCHEMA_COMPLETE | ORR_SCHEMA_ALLOW_LOSS, RECORDS(ORR_TAG("Tag")))));
    EXPECT_OK(revise(0, (orr_archetype_desc)ORR_LASTING("Next", 1, &next, "Tag")));
    db = town_reopen(db);
    EXPECT(town_archetype(db, knight) == 0 && town_count(db, NULL, next, 0) == 0);
    game_remove(db, knight, 4);
    game_close(db);
}
END_TEST

void test_register(void)
{
    test_add(an_entity_stays_of_its_lasting_archetype_whatever_it_gains);
    test_add(archetypes_with_the_same_components_are_distinct_once_one_is_lasting);
    test_add(the_hash_does_not_depend_on_the_order_of_lasting_archetypes);
    test_add(a_listed_component_cannot_be_removed_but_a_gained_one_can);
    test_add(a_system_by_archetype_runs_on_those_that_gained_a_tag);
    test_add(an_old_build_cannot_undo_the_migration_of_a_lasting_archetype);
    test_add(a_migration_adds_and_removes_listed_components_and_keeps_gained_ones);
    test_add(a_migration_of_a_plain_archetype_leaves_lasting_entities_alone);
    test_add(an_archetype_that_becomes_lasting_takes_in_those_that_no_other_claims);
    test_add(a_new_lasting_archetype_takes_in_nobody_and_needs_no_pause);
    test_add(entities_outlive_their_lasting_archetype_and_do_not_join_the_next);
}
