/* The commands that read entities: by id, by name, by parent and by place. */
#include "cli/commands/commands.h"

#include "cli/session/search.h"
#include "cli/text/number.h"
#include "cli/text/progress.h"

/* Columns that `get` has only where they apply. */
typedef struct fact {
    const char *column, *text;
} fact;

static bool put_entity_with(session *shell, orr_entity entity, const fact *facts, size_t count)
{
    add_columns(&shell->out, "entity");
    for (size_t at = 0; at < count; at++) {
        if (facts[at].text != NULL) {
            add_column(&shell->out, facts[at].column, NULL);
        }
    }
    add_shown_columns(shell, "disabled");
    put_entity(&shell->out, entity);
    for (size_t at = 0; at < count; at++) {
        if (facts[at].text != NULL) {
            put_text(&shell->out, facts[at].text);
        }
    }
    return put_shown(shell, entity) && end_row(&shell->out);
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
    const subject *lasting;
    uint32_t disabled;
    TRY(lasting_archetype_of(shell, entity, &lasting) &&
        succeeded(orr_disabled_of(shell->txn, entity, &disabled)));
    /* A tag has no field, so only a person is shown it. */
    const fact facts[] = {{"lasting", lasting != NULL ? lasting->name : NULL},
                          {"disabled", disabled_name(disabled)},
                          {"tags", shell->format == OUTPUT_TABLE ? tags.bytes : NULL}};
    return put_entity_with(shell, entity, facts, COUNT_OF(facts));
}

bool run_list(session *shell, const arguments *given)
{
    size_t limit, count;
    const subject *listed = find_subject(&shell->schema, given->words.items[0]);
    TRY(listed != NULL && option_limit(given, &limit));
    TRY(select_subject(shell, listed, shell->disabled_flags, &shell->entities, &count));
    for (size_t at = 0; at < listed->components.count; at++) {
        add_fields(&shell->shown, listed->components.items[at]);
    }
    add_columns(&shell->out, "entity");
    add_shown_columns(shell, "disabled");
    return put_entities(shell, shell->entities.items, least(count, limit));
}

bool run_count(session *shell, const arguments *given)
{
    size_t count;
    const subject *counted = find_subject(&shell->schema, given->words.items[0]);
    TRY(counted != NULL && select_subject(shell, counted, shell->disabled_flags, NULL, &count));
    add_columns(&shell->out, "count");
    put_count(&shell->out, count);
    return end_row(&shell->out);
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
        /* An enabled root may have disabled descendants. */
        const orr_query_desc roots =
            ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1,
                     .flags = shell->disabled_flags != 0 ? ORR_WITH_DISABLED : 0);
        TRY(select_entities(shell, &roots, &shell->entities, &count));
        push_all(stack, shell->entities.items, count, 0);
        return true;
    }
    orr_entity root;
    uint32_t disabled;
    TRY(session_entity(shell, given->words.items[0], false, &root) &&
        succeeded(orr_depth_of(shell->txn, root, &depth)) &&
        succeeded(orr_disabled_of(shell->txn, root, &disabled)));
    /* To name a disabled entity is to ask for it, and all below it is disabled too. */
    shell->disabled_flags = disabled != 0 ? ORR_WITH_DISABLED : shell->disabled_flags;
    push_all(stack, &root, 1, depth);
    return true;
}

static bool walk(session *shell, visit_stack *stack, size_t limit)
{
    while (stack->count > 0 && shell->out.rows < limit) {
        const visit next = stack->items[--stack->count];
        uint32_t disabled;
        TRY(keep_going() && succeeded(orr_disabled_of(shell->txn, next.entity, &disabled)));
        if (disabled != 0 && shell->disabled_flags == 0) {
            continue;
        }
        if (disabled != 0 || shell->disabled_flags != ORR_ONLY_DISABLED) {
            put_entity(&shell->out, next.entity);
            put_count(&shell->out, next.depth);
            TRY(put_shown(shell, next.entity) && end_row(&shell->out));
        }
        TRY(succeeded(orr_children_of(shell->txn, next.entity, &shell->results)));
        push_all(stack, shell->results.entities, shell->results.count, next.depth + 1);
    }
    return true;
}

bool run_tree(session *shell, const arguments *given)
{
    size_t limit;
    add_columns(&shell->out, "entity depth");
    TRY(option_limit(given, &limit));
    visit_stack stack = {0};
    const bool ok = push_roots(shell, given, &stack) && add_show_option(shell, given) &&
                    walk(shell, &stack, limit);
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
    note_values_read(shell, of);
    add_columns(&shell->out, kind->has_distances ? "entity distance" : "entity");
    TRY(option_limit(given, &limit) && add_show_option(shell, given));
    const orr_results *hits = &shell->results;
    TRY(run_search(shell->txn, kind, of, numbers, limit < SIZE_MAX ? limit : 0,
                   shell->disabled_flags, &shell->results));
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
