/* Transactions, and the commands that stage changes. Each stages all that it says or nothing. */
#include "cli/commands/commands.h"

#include "cli/commands/assign.h"
#include "cli/model/list.h"
#include "cli/text/number.h"

#include <inttypes.h>

bool run_begin(session *shell, const arguments *given)
{
    const char *note = option_value(given, "--note");
    if (note != NULL) {
        TRY(check_writable(shell, "a note") && (note = session_text(shell, note)) != NULL);
    }
    shell->has_begun =
        session_begin(shell) && (note == NULL || succeeded(orr_txn_note(shell->txn, note)));
    return shell->has_begun;
}

bool run_commit(session *shell, const arguments *given)
{
    (void)given;
    TRY(shell->has_begun || FAIL("no transaction is open"));
    /* A fence inside the transaction did not cover what it staged. */
    shell->has_unfenced |= shell->is_writable;
    return session_commit(shell) || FAIL_HINT("; the transaction has ended");
}

bool run_rollback(session *shell, const arguments *given)
{
    (void)given;
    TRY(shell->has_begun || FAIL("no transaction is open"));
    session_rollback(shell);
    return true;
}

bool run_fence(session *shell, const arguments *given)
{
    (void)given;
    TRY(succeeded(orr_fence(shell->db, NULL)));
    shell->has_unfenced = shell->has_begun;
    return true;
}

bool run_spawn(session *shell, const arguments *given)
{
    char **words = given->words.items;
    size_t count = given->words.count;
    const char *name;
    TRY(take_name(words, &count, &name));
    const subject *archetype = find_archetype(&shell->schema, words[0]);
    assignments fields;
    TRY(archetype != NULL && read_assignments(shell, words + 1, count - 1, archetype, &fields));
    const orr_values *values = assign_to_defaults(shell, &fields, &count);
    orr_entity entity;
    return succeeded(orr_spawn_many(shell->txn, archetype->archetype, 1, values, count, &entity)) &&
           finish_spawning(shell, &entity, 1, name);
}

bool run_set(session *shell, const arguments *given)
{
    orr_entity entity;
    assignments fields;
    return session_entity(shell, given->words.items[0], false, &entity) &&
           read_assignments(shell, given->words.items + 1, given->words.count - 1, NULL, &fields) &&
           assign_to_entity(shell, &fields, entity);
}

bool run_add(session *shell, const arguments *given)
{
    orr_entity entity;
    TRY(session_entity(shell, given->words.items[0], false, &entity));
    const component *added = find_component(&shell->schema, given->words.items[1]);
    assignments fields;
    TRY(added != NULL && read_assignments(shell, given->words.items + 2, given->words.count - 2,
                                          find_subject(&shell->schema, added->desc.name), &fields));
    size_t count;
    const orr_values *values = assign_to_defaults(shell, &fields, &count);
    const orr_values value = count > 0 ? values[0] : (orr_values){0};
    return succeeded(orr_add(shell->txn, entity, added->id, value.values, value.size));
}

bool run_remove(session *shell, const arguments *given)
{
    orr_entity entity;
    TRY(session_entity(shell, given->words.items[0], false, &entity));
    const component *removed = find_component(&shell->schema, given->words.items[1]);
    return removed != NULL && succeeded(orr_remove(shell->txn, entity, removed->id));
}

bool run_destroy(session *shell, const arguments *given)
{
    orr_entity entity;
    const uint32_t flags = has_option(given, "--keep-children") ? ORR_KEEP_CHILDREN : 0;
    return session_entity(shell, given->words.items[0], false, &entity) &&
           succeeded(orr_destroy(shell->txn, entity, flags));
}

bool run_reparent(session *shell, const arguments *given)
{
    orr_entity entity, parent;
    const uint32_t flags = has_option(given, "--keep-world") ? ORR_KEEP_WORLD : 0;
    return session_entity(shell, given->words.items[0], false, &entity) &&
           session_entity(shell, given->words.items[1], true, &parent) &&
           succeeded(orr_reparent(shell->txn, entity, parent, flags));
}

bool run_disable(session *shell, const arguments *given)
{
    orr_entity entity;
    return session_entity(shell, given->words.items[0], false, &entity) &&
           succeeded(orr_disable(shell->txn, entity));
}

bool run_enable(session *shell, const arguments *given)
{
    orr_entity entity;
    uint32_t disabled;
    TRY(session_entity(shell, given->words.items[0], false, &entity) &&
        succeeded(orr_enable(shell->txn, entity)));
    if (orr_disabled_of(shell->txn, entity, &disabled) == ORR_OK && disabled != 0) {
        print_remark("entity %" PRIu64 " stays disabled while an ancestor is", entity);
    }
    return true;
}

/* Edits the list that the first two words name. `text`, if not NULL, has the items to put in. */
static bool splice(session *shell, char **words, size_t at, size_t removed, const char *text)
{
    orr_entity entity;
    TRY(session_entity(shell, words[0], false, &entity));
    const component *list = find_list(&shell->schema, words[1]);
    TRY(list != NULL);
    orr_list added = {0};
    TRY(text == NULL || parse_field(list->fields, text, &shell->names, &shell->scratch, &added) ||
        FAIL_IN("%s", list->desc.name));
    return succeeded(orr_list_splice(shell->txn, entity, list->id, at, removed, added.items,
                                     (size_t)added.count * added.item_size));
}

/* The bound keeps a number from being taken for ORR_LIST_END. */
static bool read_list_number(const char *word, const char *what, size_t *number)
{
    uint64_t read;
    TRY((parse_count(word, &read) &&
         (read <= ORR_MAX_LIST_BYTES || FAIL("%s is past the end of any list", QUOTED(word)))) ||
        FAIL_IN("%s", what));
    *number = (size_t)read;
    return true;
}

bool run_append(session *shell, const arguments *given)
{
    return splice(shell, given->words.items, ORR_LIST_END, 0, given->words.items[2]);
}

bool run_insert(session *shell, const arguments *given)
{
    char **words = given->words.items;
    size_t at;
    return read_list_number(words[2], "POSITION", &at) && splice(shell, words, at, 0, words[3]);
}

bool run_erase(session *shell, const arguments *given)
{
    char **words = given->words.items;
    size_t at, count = 1;
    return read_list_number(words[2], "POSITION", &at) &&
           (given->words.count < 4 || read_list_number(words[3], "COUNT", &count)) &&
           splice(shell, words, at, count, NULL);
}
