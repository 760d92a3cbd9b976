/* Transactions, and the commands that stage changes. Each stages all that it says or nothing. */
#include "cli/commands/commands.h"

#include <string.h>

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

bool check_assignable(const field *target, const subject *within)
{
    if (!is_assignable(target->owner)) {
        return FAIL("%s cannot be given a value; %s", target->key,
                    target->owner->id == ORR_PARENT ? "reparent and --parent make links"
                                                    : "it is computed from LocalTransform");
    }
    return within == NULL || subject_has(within, target->owner) ||
           FAIL("%s is not a field of %s", target->key, within->name);
}

/* The values that a command builds, one for each component that it mentions. */
typedef struct draft {
    orr_entity entity;     /* Whose values are the starting point; with none, the defaults are. */
    const subject *within; /* NULL allows any component. */
    orr_values *values;
    char **bytes; /* Each value, followed by what it was at first. */
    size_t count;
} draft;

static char *draft_value(session *shell, draft *work, const component *owner)
{
    for (size_t at = 0; at < work->count; at++) {
        if (work->values[at].component == owner->id) {
            return work->bytes[at];
        }
    }
    const uint32_t size = owner->desc.size;
    char *value = session_scratch(shell, 2, size);
    memcpy(value, owner->defaults, size);
    if (work->entity != ORR_NONE &&
        !succeeded(orr_get(shell->txn, work->entity, owner->id, value, size))) {
        return NULL;
    }
    memcpy(value + size, value, size);
    work->bytes[work->count] = value;
    work->values[work->count++] = (orr_values){owner->id, size, value};
    return value;
}

static bool draft_fill(session *shell, draft *work, char **words, size_t count)
{
    work->values = session_scratch(shell, count, sizeof *work->values);
    work->bytes = session_scratch(shell, count, sizeof(char *));
    for (size_t at = 0; at < count; at++) {
        const char *text;
        const field *target = find_assignment(&shell->schema, words[at], &text);
        TRY(target != NULL && check_assignable(target, work->within));
        for (size_t earlier = 0; earlier < at; earlier++) {
            TRY(strcmp(words[earlier], words[at]) != 0 || FAIL("%s is given twice", target->key));
        }
        char *value = draft_value(shell, work, target->owner);
        TRY(value != NULL);
        TRY(parse_value(&target->type, text, &shell->names, value + target->desc.offset) ||
            FAIL_IN("%s", target->key));
    }
    return true;
}

bool run_spawn(session *shell, const arguments *given)
{
    char **words = given->words.items;
    size_t count = given->words.count;
    const char *name = NULL;
    if (count >= 3 && strcmp(words[count - 2], "as") == 0) {
        name = words[count - 1] + (words[count - 1][0] == '$');
        count -= 2;
        TRY((name[0] != '\0' && strpbrk(name, "\",=$") == NULL) ||
            FAIL("%s cannot be a name; leave out quotes, commas, = and $", QUOTED(name)));
    }
    draft work = {.within = find_archetype(&shell->schema, words[0])};
    TRY(work.within != NULL && draft_fill(shell, &work, words + 1, count - 1));
    orr_entity entity;
    TRY(succeeded(
        orr_spawn_many(shell->txn, work.within->archetype, 1, work.values, work.count, &entity)));
    /* The name must not move to an entity whose commit then fails. */
    TRY(shell->has_begun || session_commit(shell));
    if (name != NULL) {
        map_put(&shell->names, name, entity);
    }
    add_columns(&shell->out, "entity");
    put_entity(&shell->out, entity);
    return end_row(&shell->out);
}

static void undo_sets(session *shell, const draft *work, size_t count)
{
    for (size_t at = 0; at < count && shell->has_begun; at++) {
        const orr_values *value = &work->values[at];
        if (orr_set(shell->txn, work->entity, value->component, work->bytes[at] + value->size,
                    value->size) != ORR_OK) {
            session_rollback(shell);
            failure_append("; the transaction was rolled back");
        }
    }
}

bool run_set(session *shell, const arguments *given)
{
    draft work = {0};
    TRY(session_entity(shell, given->words.items[0], false, &work.entity));
    TRY(draft_fill(shell, &work, given->words.items + 1, given->words.count - 1));
    for (size_t at = 0; at < work.count; at++) {
        const orr_values *value = &work.values[at];
        if (!succeeded(
                orr_set(shell->txn, work.entity, value->component, value->values, value->size))) {
            undo_sets(shell, &work, at);
            return false;
        }
    }
    return true;
}

bool run_add(session *shell, const arguments *given)
{
    orr_entity entity;
    TRY(session_entity(shell, given->words.items[0], false, &entity));
    const component *added = find_component(&shell->schema, given->words.items[1]);
    TRY(added != NULL);
    draft work = {.within = find_subject(&shell->schema, added->desc.name)};
    TRY(draft_fill(shell, &work, given->words.items + 2, given->words.count - 2));
    const orr_values value = work.count > 0 ? work.values[0] : (orr_values){0};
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
