#include "tests/support/town_db.h"

static orr_db *open_empty(const char *path, orr_options options)
{
    orr_db *db;
    options.struct_size = sizeof options;
    options.flags |= ORR_OPEN_CREATE | ORR_OPEN_ASYNC;
    options.workers += options.workers == 0;
    EXPECT_OK(orr_open(path, &options, &db));
    return db;
}

orr_db *town_open_with(const char *path, orr_options options)
{
    orr_db *db = open_empty(path, options);
    EXPECT_OK(town_register(db, 1));
    return db;
}

orr_db *town_open(const char *path)
{
    return town_open_with(path, (orr_options){0});
}

orr_db *town_open_schema(const orr_schema_desc *schema)
{
    orr_db *db = open_empty(NULL, (orr_options){0});
    EXPECT_OK(orr_register(db, schema));
    return db;
}

orr_db *town_reopen(orr_db *db)
{
    const uint64_t hash = test_hash(db);
    game_close(db);
    db = open_empty(test_path("db"), (orr_options){0});
    EXPECT(test_hash(db) == hash);
    return db;
}

orr_status town_try_put(orr_txn *txn, orr_entity entity, orr_component component, const void *value,
                        size_t size)
{
    const bool has = orr_get(txn, entity, component, NULL, 0) == ORR_OK;
    return (has ? orr_set : orr_add)(txn, entity, component, value, size);
}

orr_status town_try_put_list(orr_txn *txn, orr_entity entity, orr_component component,
                             orr_list list)
{
    return town_try_put(txn, entity, component, &list, sizeof list);
}

static bool is_town_list(orr_component component)
{
    return component >= MARK && town_kind_of(component)->list != 0;
}

orr_status town_try_put_link(orr_txn *txn, orr_entity entity, orr_component component, Link link)
{
    return is_town_list(component) ? town_try_put_list(txn, entity, component, ORR_LIST(&link, 1))
                                   : town_try_put(txn, entity, component, &link, sizeof link);
}

orr_list town_get_list(orr_txn *txn, orr_entity entity, orr_component component)
{
    orr_list list;
    EXPECT_OK(orr_get(txn, entity, component, &list, sizeof list));
    return list;
}

Link town_get_link(orr_txn *txn, orr_entity entity, orr_component component)
{
    Link link;
    if (is_town_list(component)) {
        const orr_list list = town_get_list(txn, entity, component);
        EXPECT(list.count > 0);
        return *(const Link *)list.items;
    }
    EXPECT_OK(orr_get(txn, entity, component, &link, sizeof link));
    return link;
}

void town_expect_list_in(orr_txn *txn, orr_entity entity, orr_component component, orr_list wanted)
{
    const orr_list list = town_get_list(txn, entity, component);
    EXPECT_EQ(list.count, wanted.count);
    if (wanted.count > 0) {
        EXPECT_EQ(list.item_size, wanted.item_size);
        EXPECT(memcmp(list.items, wanted.items, (size_t)list.count * list.item_size) == 0);
    }
}

void town_put_list(orr_db *db, orr_entity entity, orr_component component, orr_list list)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(town_try_put_list(txn, entity, component, list));
    game_commit(txn);
}

void town_put_link(orr_db *db, orr_entity entity, orr_component component, Link link)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(town_try_put_link(txn, entity, component, link));
    game_commit(txn);
}

Link town_link(orr_db *db, orr_entity entity, orr_component component)
{
    orr_txn *txn = game_begin(db);
    const Link link = town_get_link(txn, entity, component);
    orr_txn_rollback(txn);
    return link;
}

void town_expect_list(orr_db *db, orr_entity entity, orr_component component, orr_list wanted)
{
    orr_txn *txn = game_begin(db);
    town_expect_list_in(txn, entity, component, wanted);
    orr_txn_rollback(txn);
}

orr_entity town_spawn_under(orr_db *db, orr_archetype archetype, orr_entity parent)
{
    orr_entity entity;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn(txn, archetype, &entity));
    EXPECT_OK(orr_reparent(txn, entity, parent, 0));
    game_commit(txn);
    return entity;
}

void town_disable(orr_db *db, orr_entity entity)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_disable(txn, entity));
    game_commit(txn);
}

void town_enable(orr_db *db, orr_entity entity)
{
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_enable(txn, entity));
    game_commit(txn);
}

uint32_t town_disabled(orr_db *db, orr_entity entity)
{
    uint32_t disabled;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_disabled_of(txn, entity, &disabled));
    orr_txn_rollback(txn);
    return disabled;
}

orr_archetype town_archetype(orr_db *db, orr_entity entity)
{
    orr_archetype archetype;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_archetype_of(txn, entity, &archetype));
    orr_txn_rollback(txn);
    return archetype;
}

orr_entity town_only_child(orr_txn *txn, orr_entity parent)
{
    orr_entity child = ORR_NONE;
    EXPECT_OK(
        orr_children_of(txn, parent, &ORR_INIT(orr_results, .entities = &child, .capacity = 1)));
    EXPECT(child != ORR_NONE);
    return child;
}

size_t town_count(orr_db *db, orr_txn *txn, orr_archetype archetype, uint32_t flags)
{
    orr_query *query;
    EXPECT_OK(orr_query_create(
        db, &ORR_INIT(orr_query_desc, .archetype = archetype, .flags = flags), &query));
    const size_t count = game_iterate(query, txn, NULL, NULL);
    orr_query_destroy(query);
    return count;
}

orr_commands *town_begin_commands(orr_db *db)
{
    orr_commands *commands;
    EXPECT_OK(orr_commands_begin(db, &commands));
    return commands;
}

void town_play_expecting(orr_db *db, orr_commands *commands, orr_status reason)
{
    game_notes skips = {0};
    EXPECT_OK(orr_on_skip(db, game_note_skip, &skips));
    EXPECT_OK(orr_commands_play(commands, NULL));
    EXPECT_OK(orr_on_skip(db, NULL, NULL));
    EXPECT_MSG(skips.count == (reason != ORR_OK), "the skips are \"%s\"", skips.text);
    if (reason != ORR_OK) {
        game_expect_note(&skips, "%s in", orr_status_name(reason));
    }
}

town_editor town_edit(orr_db *db, orr_component component)
{
    town_editor editor = {.query = QUERY(db, {component, ORR_WRITE | ORR_BY_ID})};
    EXPECT_OK(orr_batch_open(editor.query, NULL, &editor.batch));
    return editor;
}

void town_end_edit(town_editor editor)
{
    EXPECT_OK(orr_batch_close(editor.batch));
    orr_query_destroy(editor.query);
}

bool town_is_listed(const orr_results *results, const orr_entity *wanted, size_t count)
{
    return results->count == count &&
           memcmp(results->entities, wanted, count * sizeof *wanted) == 0;
}
