#include "cli/commands/assign.h"

#include "cli/model/list.h"

#include <string.h>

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

static bool read_words(session *shell, char **words, size_t count, bool assigns,
                       const subject *within, assignments *read)
{
    *read = (assignments){session_scratch(shell, count, sizeof *read->items), count};
    for (size_t at = 0; at < count; at++) {
        const char *text;
        const field *target = find_assignment(&shell->schema, words[at], &text);
        TRY(target != NULL && (!assigns || check_assignable(target, within)));
        for (size_t earlier = 0; earlier < at; earlier++) {
            TRY(read->items[earlier].target != target || FAIL("%s is given twice", target->key));
        }
        read->items[at] = (assignment){target, session_scratch(shell, 1, target->desc.size)};
        TRY(parse_field(target, text, &shell->names, &shell->scratch, read->items[at].value) ||
            FAIL_IN("%s", target->key));
    }
    return true;
}

bool read_conditions(session *shell, char **words, size_t count, assignments *read)
{
    return read_words(shell, words, count, false, NULL, read);
}

bool read_assignments(session *shell, char **words, size_t count, const subject *within,
                      assignments *read)
{
    return read_words(shell, words, count, true, within, read);
}

/* The component of an assignment that is the first to mention it, or else NULL. */
static const component *first_mention(const assignments *given, size_t position)
{
    const component *owner = given->items[position].target->owner;
    for (size_t earlier = 0; earlier < position; earlier++) {
        if (given->items[earlier].target->owner == owner) {
            return NULL;
        }
    }
    return owner;
}

/* A copy of `start` with the fields that are given for its component. */
static orr_values assigned(arena *memory, const assignments *given, const component *owner,
                           const void *start)
{
    char *value = arena_keep(memory, allocate(1, owner->desc.size));
    memcpy(value, start, owner->desc.size);
    for (size_t at = 0; at < given->count; at++) {
        const field *target = given->items[at].target;
        if (target->owner == owner) {
            memcpy(value + target->desc.offset, given->items[at].value, target->desc.size);
        }
    }
    return (orr_values){owner->id, owner->desc.size, value};
}

orr_values *assign_to_defaults(session *shell, const assignments *given, size_t *count)
{
    orr_values *values = session_scratch(shell, given->count, sizeof *values);
    *count = 0;
    for (size_t at = 0; at < given->count; at++) {
        const component *owner = first_mention(given, at);
        if (owner != NULL) {
            values[(*count)++] = assigned(&shell->scratch, given, owner, owner->defaults);
        }
    }
    return values;
}

/* Stages one component's fields, and gives the value that it had. */
static bool assign_component(session *shell, const assignments *given, orr_entity entity,
                             const component *owner, arena *memory, orr_values *before)
{
    void *old = arena_keep(memory, allocate(1, owner->desc.size));
    TRY(succeeded(orr_get(shell->txn, entity, owner->id, old, owner->desc.size)));
    if (is_list(owner)) {
        buffer items = {0};
        keep_items(owner->record, old, &items);
        arena_keep(memory, items.bytes);
    }
    *before = (orr_values){owner->id, owner->desc.size, old};
    const orr_values after = assigned(memory, given, owner, old);
    return succeeded(orr_set(shell->txn, entity, owner->id, after.values, after.size));
}

bool assign_to_entity(session *shell, const assignments *given, orr_entity entity)
{
    arena memory = {0};
    orr_values *before = arena_keep(&memory, allocate(given->count, sizeof *before));
    size_t staged = 0;
    bool ok = true;
    for (size_t at = 0; ok && at < given->count; at++) {
        const component *owner = first_mention(given, at);
        if (owner != NULL) {
            ok = assign_component(shell, given, entity, owner, &memory, &before[staged]);
            staged += ok;
        }
    }
    for (size_t at = 0; !ok && at < staged && shell->has_begun; at++) {
        if (orr_set(shell->txn, entity, before[at].component, before[at].values, before[at].size) !=
            ORR_OK) {
            session_abandon(shell);
        }
    }
    arena_free(&memory);
    return ok;
}

bool take_name(char **words, size_t *count, const char **name)
{
    *name = NULL;
    if (*count < 3 || strcmp(words[*count - 2], "as") != 0) {
        return true;
    }
    *name = words[*count - 1] + (words[*count - 1][0] == '$');
    *count -= 2;
    return (**name != '\0' && strpbrk(*name, "\",=$") == NULL) ||
           FAIL("%s cannot be a name; leave out quotes, commas, = and $", QUOTED(*name));
}

bool finish_spawning(session *shell, const orr_entity *entities, size_t count, const char *name)
{
    /* The name must not move to an entity whose commit then fails. */
    TRY(shell->has_begun || session_commit(shell));
    if (name != NULL) {
        map_put(&shell->names, name, entities[0]);
    }
    add_columns(&shell->out, "entity");
    for (size_t at = 0; at < count; at++) {
        put_entity(&shell->out, entities[at]);
        TRY(end_row(&shell->out));
    }
    return true;
}
