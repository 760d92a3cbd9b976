/* The commands that read entities: by id, by name, by value, by parent and by place. */
#include "cli/commands/commands.h"

#include "cli/session/search.h"
#include "cli/text/number.h"
#include "cli/text/progress.h"

#include <string.h>

static bool read_limit(const arguments *given, size_t *limit)
{
    *limit = SIZE_MAX;
    return option_count(given, "--limit", limit);
}

bool run_get(session *shell, const arguments *given)
{
    orr_entity entity;
    orr_component ids[ORR_MAX_COMPONENTS];
    size_t count;
    TRY(session_entity(shell, given->words.items[0], false, &entity));
    TRY(succeeded(orr_components_of(shell->txn, entity, ids, COUNT_OF(ids), &count)));
    buffer tags = {0};
    for (size_t at = 0; at < count; at++) {
        const component *member = catalog_component(&shell->schema, ids[at]);
        add_fields(&shell->shown, member);
        if (member->desc.field_count == 0) {
            buffer_join(&tags, ", ", member->desc.name);
        }
    }
    arena_keep(&shell->scratch, tags.bytes);
    /* A tag has no field, so only a person is shown it. */
    const bool shows_tags = tags.length > 0 && shell->format == OUTPUT_TABLE;
    add_columns(&shell->out, shows_tags ? "entity tags" : "entity");
    add_shown_columns(shell);
    put_entity(&shell->out, entity);
    if (shows_tags) {
        put_text(&shell->out, tags.bytes);
    }
    return put_shown(shell, entity) && end_row(&shell->out);
}

bool run_list(session *shell, const arguments *given)
{
    size_t limit, count;
    const subject *listed = find_subject(&shell->schema, given->words.items[0]);
    TRY(listed != NULL && read_limit(given, &limit));
    TRY(select_subject(shell, listed, &shell->entities, &count));
    for (size_t at = 0; at < listed->components.count; at++) {
        add_fields(&shell->shown, listed->components.items[at]);
    }
    add_columns(&shell->out, "entity");
    add_shown_columns(shell);
    return put_entities(shell, shell->entities.items, least(count, limit));
}

bool run_count(session *shell, const arguments *given)
{
    size_t count;
    const subject *counted = find_subject(&shell->schema, given->words.items[0]);
    TRY(counted != NULL && select_subject(shell, counted, NULL, &count));
    add_columns(&shell->out, "count");
    put_count(&shell->out, count);
    return end_row(&shell->out);
}

static bool find_by_scan(session *shell, const field *target, const void *wanted, size_t limit)
{
    const component *owner = target->owner;
    size_t count, found = 0;
    TRY(select_subject(shell, find_subject(&shell->schema, owner->desc.name), &shell->entities,
                       &count));
    char *value = session_scratch(shell, 1, owner->desc.size);
    orr_entity *entities = shell->entities.items;
    for (size_t at = 0; at < count && found < limit; at++) {
        TRY(progress_step("scanning", at, count) &&
            succeeded(orr_get(shell->txn, entities[at], owner->id, value, owner->desc.size)));
        if (values_equal(&target->type, value + target->desc.offset, wanted)) {
            entities[found++] = entities[at];
        }
    }
    return put_entities(shell, entities, found);
}

bool run_find(session *shell, const arguments *given)
{
    const char *text;
    size_t limit;
    const field *target = find_assignment(&shell->schema, given->words.items[0], &text);
    TRY(target != NULL && read_limit(given, &limit));
    void *key = session_scratch(shell, 1, target->desc.size);
    TRY(parse_value(&target->type, text, &shell->names, key) || FAIL_IN("%s", target->key));
    add_columns(&shell->out, "entity");
    TRY(add_show_option(shell, given));
    if (!index_is_current(shell, target)) {
        return find_by_scan(shell, target, key, limit);
    }
    const size_t size = key_size(target, key);
    const orr_range range = ORR_INIT(orr_range, .low = key, .low_size = size, .high = key,
                                     .high_size = size, .limit = limit < SIZE_MAX ? limit : 0);
    TRY(succeeded(
        orr_find_range(shell->txn, target->owner->id, target->desc.name, &range, &shell->results)));
    return put_entities(shell, shell->results.entities, least(shell->results.count, limit));
}

typedef struct visit {
    orr_entity entity;
    size_t depth;
} visit;

typedef LIST(visit) visit_stack;

/* In reverse, so that they come off the stack in id order. */
static void push_all(visit_stack *stack, const orr_entity *entities, size_t count, size_t depth)
{
    while (count > 0) {
        LIST_ADD(stack, (visit){entities[--count], depth});
    }
}

static bool push_roots(session *shell, const arguments *given, visit_stack *stack)
{
    size_t count, depth;
    if (given->words.count == 0) {
        const orr_term term = {ORR_PARENT, ORR_WITHOUT};
        TRY(select_entities(shell, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1),
                            &shell->entities, &count));
        push_all(stack, shell->entities.items, count, 0);
        return true;
    }
    orr_entity root;
    TRY(session_entity(shell, given->words.items[0], false, &root) &&
        succeeded(orr_depth_of(shell->txn, root, &depth)));
    push_all(stack, &root, 1, depth);
    return true;
}

static bool walk(session *shell, visit_stack *stack, size_t limit)
{
    for (size_t rows = 0; stack->count > 0 && rows < limit; rows++) {
        const visit next = stack->items[--stack->count];
        put_entity(&shell->out, next.entity);
        put_count(&shell->out, next.depth);
        TRY(put_shown(shell, next.entity) && end_row(&shell->out));
        TRY(succeeded(orr_children_of(shell->txn, next.entity, &shell->results)));
        push_all(stack, shell->results.entities, shell->results.count, next.depth + 1);
    }
    return true;
}

bool run_tree(session *shell, const arguments *given)
{
    size_t limit;
    add_columns(&shell->out, "entity depth");
    TRY(read_limit(given, &limit) && add_show_option(shell, given));
    visit_stack stack = {0};
    const bool ok = push_roots(shell, given, &stack) && walk(shell, &stack, limit);
    free(stack.items);
    return ok;
}

static bool read_numbers(const search_kind *kind, const component *of, char **words,
                         double *numbers)
{
    const size_t dimensions = of->spatial->type.dimensions;
    const value_type vector = value_type_of(ORR_F64, 0, dimensions);
    for (size_t at = 0; at < kind->vectors; at++) {
        TRY(parse_value(&vector, words[at], NULL, numbers + at * dimensions) ||
            FAIL_IN("%s is %zuD", of->desc.name, dimensions));
    }
    return kind->scalar == NULL ||
           parse_real(words[kind->vectors], false, numbers + kind->vectors * dimensions) ||
           FAIL_IN("%s", kind->scalar);
}

static bool search(session *shell, const arguments *given, const search_kind *kind)
{
    double numbers[MAX_SEARCH_NUMBERS];
    size_t limit;
    const component *of = find_spatial(&shell->schema, given->words.items[0]);
    TRY(of != NULL && read_numbers(kind, of, given->words.items + 1, numbers));
    add_columns(&shell->out, kind->has_distances ? "entity distance" : "entity");
    TRY(read_limit(given, &limit) && add_show_option(shell, given));
    const orr_results *hits = &shell->results;
    TRY(run_search(shell->txn, kind, of, numbers, limit < SIZE_MAX ? limit : 0, &shell->results));
    for (size_t at = 0; at < least(hits->count, limit); at++) {
        put_entity(&shell->out, hits->entities[at]);
        if (kind->has_distances) {
            put_real(&shell->out, hits->distances[at]);
        }
        TRY(put_shown(shell, hits->entities[at]) && end_row(&shell->out));
    }
    return true;
}

bool run_box(session *shell, const arguments *given)
{
    return search(shell, given, &SEARCHES[SEARCH_BOX]);
}

bool run_near(session *shell, const arguments *given)
{
    return search(shell, given, &SEARCHES[SEARCH_NEAR]);
}

bool run_nearest(session *shell, const arguments *given)
{
    return search(shell, given, &SEARCHES[SEARCH_NEAREST]);
}

bool run_ray(session *shell, const arguments *given)
{
    return search(shell, given, &SEARCHES[SEARCH_RAY]);
}
