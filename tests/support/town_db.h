/* One-line ways to change and read a database of town_schema.h, beside those of game_db.h. Every
 * call here fails the test unless it succeeds. */
#ifndef ORR_TESTS_TOWN_DB_H
#define ORR_TESTS_TOWN_DB_H

#include "tests/support/game_db.h"
#include "tests/support/records.h"
#include "tests/support/town_schema.h"

/* In memory for a NULL path, with one worker unless `options` says otherwise. */
orr_db *town_open_with(const char *path, orr_options options);
orr_db *town_open(const char *path);

/* An empty database in memory, with the given records. */
orr_db *town_open_schema(const orr_schema_desc *schema);

/* Closes the database in test_path("db") and opens it, and expects the same hash. */
orr_db *town_reopen(orr_db *db);

/* LINKS({bob}, {.rank = 2}) and TEXT("hello") are lists. */
#define LINKS(...) ORR_LIST(((const Link[]){__VA_ARGS__}), TEST_ARRAY_COUNT(Link, __VA_ARGS__))
#define TEXT(text) ORR_LIST((text), strlen(text))

/* These stage a value, and add the component if the entity lacks it. */
orr_status town_try_put(orr_txn *txn, orr_entity entity, orr_component component, const void *value,
                        size_t size);
orr_status town_try_put_list(orr_txn *txn, orr_entity entity, orr_component component,
                             orr_list list);

/* As the record, or as a list's only item. */
orr_status town_try_put_link(orr_txn *txn, orr_entity entity, orr_component component, Link link);

orr_list town_get_list(orr_txn *txn, orr_entity entity, orr_component component);

/* The record, or a list's first item. */
Link town_get_link(orr_txn *txn, orr_entity entity, orr_component component);

void town_expect_list_in(orr_txn *txn, orr_entity entity, orr_component component, orr_list wanted);

/* Each of these is one transaction. */
void town_put_list(orr_db *db, orr_entity entity, orr_component component, orr_list list);
void town_put_link(orr_db *db, orr_entity entity, orr_component component, Link link);
Link town_link(orr_db *db, orr_entity entity, orr_component component);
void town_expect_list(orr_db *db, orr_entity entity, orr_component component, orr_list wanted);
orr_entity town_spawn_under(orr_db *db, orr_archetype archetype, orr_entity parent);
void town_disable(orr_db *db, orr_entity entity);
void town_enable(orr_db *db, orr_entity entity);
uint32_t town_disabled(orr_db *db, orr_entity entity);
orr_archetype town_archetype(orr_db *db, orr_entity entity);

orr_entity town_only_child(orr_txn *txn, orr_entity parent);

/* The rows of a query with no terms. */
size_t town_count(orr_db *db, orr_txn *txn, orr_archetype archetype, uint32_t flags);

orr_commands *town_begin_commands(orr_db *db);

/* Plays a buffer, and expects one skip for `reason`, or for ORR_OK none. */
void town_play_expecting(orr_db *db, orr_commands *commands, orr_status reason);

/* An open iteration whose term 0 writes `component` by id. */
typedef struct town_editor {
    orr_query *query;
    orr_batch *batch;
} town_editor;

town_editor town_edit(orr_db *db, orr_component component);
void town_end_edit(town_editor editor);

/* EXPECT_LISTED(&results, a, b): just these, in this order. */
#define EXPECT_LISTED(results, ...)                                                                \
    EXPECT(town_is_listed((results), (const orr_entity[]){__VA_ARGS__},                            \
                          TEST_ARRAY_COUNT(orr_entity, __VA_ARGS__)))
bool town_is_listed(const orr_results *results, const orr_entity *wanted, size_t count);

#endif
