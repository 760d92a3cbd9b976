/* The world's tables, its hash, and that the check notices each kind of damage in memory. */
#include "engine/database.h"
#include "storage/rows/field_index.h"
#include "tests/support/records.h"
#include "tests/support/sample_db.h"

#include <stdio.h>

START_TEST(a_table_gives_its_chunks_back_as_it_shrinks)
{
    enum { COUNT = 5000 };
    static orr_entity haulers[COUNT];
    orr_db *db = sample_open(NULL, NULL);
    uint64_t emptied[2];
    for (size_t round = 0; round < 2; round++) {
        orr_txn *txn = sample_begin(db, 0);
        EXPECT_OK(orr_spawn_many(txn, HAULER, COUNT, NULL, 0, haulers));
        sample_commit(txn);
        const orr_stats full = test_stats(db);
        EXPECT(full.chunks > 20 && full.memory_bytes > COUNT * sizeof(sample_cargo));
        txn = sample_begin(db, 0);
        for (size_t at = 0; at < COUNT; at++) {
            EXPECT_OK(orr_destroy(txn, haulers[at], 0));
        }
        sample_commit(txn);
        emptied[round] = test_stats(db).memory_bytes;
        EXPECT(emptied[round] < full.memory_bytes - COUNT * sizeof(sample_cargo) / 2);
    }
    EXPECT(emptied[1] <= emptied[0] + 4096);
    sample_close(db);
}
END_TEST

START_TEST(too_many_sets_of_components_are_refused_and_nothing_is_lost)
{
    enum { TAGS = 17 };
    orr_db *db = sample_open(NULL, NULL);
    orr_component tags[TAGS];
    for (int at = 0; at < TAGS; at++) {
        char name[16];
        snprintf(name, sizeof name, "Tag%d", at);
        EXPECT_OK(orr_register(db, SCHEMA(RECORDS(RECORD(name, .id = &tags[at])))));
    }
    const orr_entity trader = sample_spawn_now(db, TRADER, 7);
    orr_txn *txn = sample_begin(db, 0);
    orr_status status = ORR_OK;
    uint32_t sets = 0;
    while (status == ORR_OK) {
        /* A Gray code: each step makes a new set. */
        const orr_component tag = tags[__builtin_ctz(++sets)];
        status = orr_get(txn, trader, tag, NULL, 0) == ORR_OK ? orr_remove(txn, trader, tag)
                                                              : orr_add(txn, trader, tag, NULL, 0);
    }
    EXPECT_REFUSED(status, ORR_LIMIT, "sets of components");
    EXPECT_EQ(sets, ORR_MAX_TABLES);
    sample_commit(txn);
    EXPECT_EQ(sample_get_now(db, trader, PURSE), 7);
    sample_close(db);
}
END_TEST

START_TEST(the_hash_follows_the_state_and_nothing_else)
{
    orr_db *db = sample_open(NULL, NULL);
    const orr_entity first = sample_spawn_now(db, WALKER, 1);
    const orr_entity second = sample_spawn_now(db, WALKER, 2);
    const uint64_t hash = test_hash(db);
    const uint64_t order = sample_row_order(db);
    for (int undo = 0; undo < 2; undo++) {
        orr_txn *txn = sample_begin(db, 0);
        EXPECT_OK(undo ? orr_remove(txn, first, FLAG) : orr_add(txn, first, FLAG, NULL, 0));
        sample_commit(txn);
        EXPECT_EQ(test_hash(db) == hash, undo);
    }
    EXPECT(sample_row_order(db) != order);
    sample_set_now(db, first, MOOD, 9);
    EXPECT_OK(orr_fence(db, NULL));
    EXPECT(test_hash(db) == hash);
    sample_set_now(db, first, BODY, 2);
    sample_set_now(db, second, BODY, 1);
    EXPECT(test_hash(db) != hash);
    sample_close(db);
}
END_TEST

static sample_value *stored(orr_world *world, orr_entity entity, orr_component component)
{
    return orr_world_value(world, entity, component);
}

/* Gives words of the message that must name the damage. */
static const char *damage(int kind, orr_world *world, orr_entity parent, orr_entity child)
{
    orr_entity *link = orr_world_value(world, child, ORR_PARENT);
    switch (kind) {
    case 0:
        world->slots.direct.items[orr_id_slot(parent)].generation++;
        return "not in its row";
    case 1:
        world->entity_count++;
        return "rows";
    case 2:
        ORR_VEC_PUSH(&world->allocator.free, child);
        return "free id";
    case 3:
        *link = parent + orr_id_make(1, 0);
        return "is dead";
    case 4:
        orr_links_detach(&world->links, orr_id_slot(child));
        return "parent's children";
    case 5:
        orr_links_detach(&world->links, orr_id_slot(child));
        orr_links_attach(&world->links, orr_id_slot(child), orr_id_slot(child));
        *link = child;
        return "lead to a root";
    case 6:
        stored(world, child, ACCOUNT)->amount++;
        return "index on amount";
    case 7:
        stored(world, child, ACCOUNT)->amount = stored(world, parent, ACCOUNT)->amount;
        orr_field_index_kind.update(world->components[ACCOUNT]->indexes.items[0],
                                    orr_world_find(world, child));
        return "share one Account.amount";
    default:
        stored(world, child, SPOT)->at[0] = 99;
        return "Spot.at";
    }
}

static void count_problem(void *context, const orr_problem *problem)
{
    EXPECT_EQ(problem->kind, ORR_PROBLEM_DAMAGE);
    ++*(int *)context;
}

START_TEST(the_check_names_damage_in_memory)
{
    orr_db *db = sample_open(NULL, NULL);
    orr_txn *txn = sample_begin(db, 0);
    const orr_entity parent = sample_spawn(txn, PLAYER, 1);
    const orr_entity child = sample_spawn(txn, PLAYER, 2);
    EXPECT_OK(orr_add(txn, child, SPOT, NULL, 0));
    EXPECT_OK(orr_reparent(txn, child, parent, 0));
    sample_commit(txn);
    int problems = 0;
    EXPECT_OK(orr_check(db, count_problem, &problems));
    const char *words = damage(_i, &db->versions.state->world, parent, child);
    EXPECT_REFUSED(orr_check(db, count_problem, &problems), ORR_CORRUPT, words);
    EXPECT_EQ(problems, 1);
    EXPECT_OK(orr_close(db));
}
END_TEST

void test_register(void)
{
    test_add(a_table_gives_its_chunks_back_as_it_shrinks);
    test_add(too_many_sets_of_components_are_refused_and_nothing_is_lost);
    test_add(the_hash_follows_the_state_and_nothing_else);
    test_add_loop(the_check_names_damage_in_memory, 9);
}
